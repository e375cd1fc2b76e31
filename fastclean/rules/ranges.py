"""Values outside bounds that the user gave.

Learned bounds are floats on an `Axis`. These are compared in the column's own dtype, since no
one axis is exact at both 0 and 2^63, nor at a Decimal's 38th digit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
import polars as pl

from fastclean.columns.axis import Axis, Rounding, literal, unit_of
from fastclean.columns.missing import is_label
from fastclean.columns.names import by_dtype, col
from fastclean.errors import ColumnError
from fastclean.rules.base import Change, Edit, Rule, Statistic, any_of, flag_or_drop
from fastclean.rules.bounds import Action
from fastclean.rules.fill import as_cells


class Range(Rule, frozen=True):
    limits: dict[str, tuple[pl.Series, pl.Series]]
    """By column: the lower and the upper bound, each one cell, which is null if there is none."""
    action: Action
    suffix: str

    def edits(self, schema: pl.Schema) -> list[Edit]:
        return [self._act(name, schema[name], *ends) for name, ends in self.ends(schema).items()]

    def ends(self, schema: pl.Schema) -> dict[str, list[pl.Expr | None]]:
        """Each column's bounds in its dtype. Raises if they do not suit it."""
        return by_dtype(self.limits, schema, _ends)

    def statistics(self) -> Iterator[Statistic]:
        for name, (lower, upper) in self.limits.items():
            yield from (Statistic(name, "lower", lower), Statistic(name, "upper", upper))

    def _act(
        self, name: str, dtype: pl.DataType, floor: pl.Expr | None, ceiling: pl.Expr | None
    ) -> Edit:
        value = col(name)
        tests = [] if floor is None else [value < floor]
        if ceiling is not None:  # to Polars, NaN is the largest number
            above = value > ceiling
            tests.append(above & value.is_not_nan() if dtype.is_float() else above)
        outside = any_of(tests or [value.is_not_null()])
        if self.action == "clip":
            return Change(name, outside, value.clip(floor, ceiling) if tests else value)
        if self.action == "null":
            return Change.to_null(name, outside)
        return flag_or_drop(name, outside, name + self.suffix if self.action == "flag" else None)


def nearest_cell(given: pl.Series, name: str, dtype: pl.DataType, rounding: Rounding) -> pl.Series:
    """The value of `dtype` next to a given number, date or duration, or to a date as text.

    Floats take the nearest, so that 0.1 in a Float32 column is equal to a given 0.1.
    """
    zoned = isinstance(dtype, pl.Datetime) and dtype.time_zone and given.dtype.is_temporal()
    if is_label(given.dtype) or zoned:
        given = as_cells(given, name, dtype)
    axis = Axis(name, unit_of(given.dtype))
    if axis.unit.split(":")[0] != unit_of(dtype).split(":")[0]:
        raise ColumnError(
            f"column {name!r} is {dtype}, which cannot be compared with {given[0]!r}. "
            "Give a value of its kind, or cast the column."
        )
    if dtype.is_float():
        return given.cast(pl.Float64).cast(dtype)
    exact = Fraction(str((given.to_physical() if dtype.is_temporal() else given)[0]))
    return replace(axis, origin=exact).cells(np.zeros(1), dtype, rounding)  # type: ignore[arg-type]


def _ends(limits: Sequence[pl.Series], name: str, dtype: pl.DataType) -> list[pl.Expr | None]:
    low, high = _inward(limits[0], name, dtype, "up"), _inward(limits[1], name, dtype, "down")
    if low is not None and high is not None and (low > high).item():
        raise _no_room(name, dtype)
    return [None if cell is None else literal(cell) for cell in (low, high)]


def _inward(
    bound: pl.Series, name: str, dtype: pl.DataType, rounding: Rounding
) -> pl.Series | None:
    if bound.has_nulls() or dtype == pl.Null:
        return None
    cell = nearest_cell(bound, name, dtype, rounding)
    if dtype.is_integer() or dtype.is_decimal():
        excess = Fraction(cell[0]) - Fraction(str(bound[0]))
        if excess < 0 if rounding == "up" else excess > 0:  # the dtype ends short of the bound
            raise _no_room(name, dtype)
    return cell


def _no_room(name: str, dtype: pl.DataType) -> ColumnError:
    return ColumnError(
        f"column {name!r} is {dtype}, which has no value from lower to upper. "
        "Check the bounds, or cast the column."
    )
