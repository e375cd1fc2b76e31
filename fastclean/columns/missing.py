"""What "missing" means: null, and NaN."""

import functools
import math

import polars as pl

from fastclean.columns.names import col


def is_missing(name: str, dtype: pl.DataType) -> pl.Expr:
    return col(name).is_nan().fill_null(True) if dtype.is_float() else col(name).is_null()


def is_label(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def as_key(name: str, dtype: pl.DataType) -> pl.Expr:
    """The column in a form to group or join on: one kind of missing, and labels as text."""
    if dtype.is_float():
        return col(name).fill_nan(None)
    return col(name).cast(pl.String) if is_label(dtype) else col(name)


def nulls_as_nan(series: pl.Series) -> pl.Series:
    """A float series with one kind of missing. Other series stay as they are."""
    if not (series.has_nulls() and series.dtype.is_float()):
        return series
    present = series == series  # null counts as false, and `is_not_null` would start a query
    return series.zip_with(present, _nan(series.dtype))


@functools.cache
def _nan(dtype: pl.DataType) -> pl.Series:
    return pl.Series([math.nan], dtype=dtype)
