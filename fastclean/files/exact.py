"""Finding the values that a dtype would silently change."""

from decimal import Decimal
from typing import Any

import polars as pl

EXACT_LIMIT = 2**53
"""From here on, Float64 lacks some integers."""


def is_vast(values: pl.Series) -> bool:
    """Whether it holds floats so large that one may be a rounded integer."""
    if values.dtype != pl.Float64:
        return False
    ends: list[Any] = [values.min(), values.max()]
    return any(abs(end or 0) >= EXACT_LIMIT for end in ends)


def loses_digits(integer: str) -> bool:
    """As a Float64. A float that was written without an exponent loses none."""
    return Decimal(integer) not in (Decimal(nearest := float(integer)), Decimal(repr(nearest)))


def finer_than(dtype: pl.DataType) -> str:
    """A pattern for times with more digits than it can hold."""
    digits = {"ms": 3, "us": 6, "ns": 9}[getattr(dtype, "time_unit", "ns")]
    return f":[0-9]{{2}}[.,][0-9]{{{digits}}}0*[1-9]"
