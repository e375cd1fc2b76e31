"""Gaps filled with a constant."""

import math
import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from fastclean.columns.axis import EXACT_BELOW, Axis, Floats, to_floats
from fastclean.columns.missing import is_label, is_missing
from fastclean.columns.names import col
from fastclean.errors import ColumnError, OptionError
from fastclean.rules.base import Add, Change, Edit, Refuse, Rule, Statistic
from fastclean.rules.constants import Constants, Lookup


class FillNumber(Rule, frozen=True):
    axes: tuple[Axis, ...]
    constants: Constants
    statistic: str
    keep_dtype: bool
    indicator: str | None = None
    """The suffix of the columns that show which cells were filled."""

    def edits(self, schema: pl.Schema) -> list[Edit]:
        # Most rows have no gap. For more columns than two, one join for them all is as quick.
        lookup, edits = Lookup(self.constants.keys, schema, in_place=len(self.axes) <= 2), []
        for axis in self.axes:
            values = self.constants.values(axis.column, self.statistic)
            given = schema[axis.column]
            dtype = axis.dtype if given == pl.Null else filled_dtype(given, self.keep_dtype)
            value = None if math.isnan(values[0]) else self._value(axis, values, dtype, lookup)
            edits += fill(axis.column, given, value, dtype, self.indicator)
        return [*lookup.edits(), *edits]

    def statistics(self) -> Iterator[Statistic]:
        for axis in self.axes:
            yield from self.constants.statistics(axis)

    def _value(self, axis: Axis, values: Floats, dtype: pl.DataType, lookup: Lookup) -> pl.Expr:
        if dtype == pl.Float64:
            return lookup.floats(values + axis.origin)
        if not axis.spans(values, dtype):
            raise ColumnError(
                f"column {axis.column!r} is {dtype}, which cannot hold the {self.statistic} that "
                "was fitted. Cast it to a wider dtype, or fit again."
            )
        return lookup(axis.cells(values, dtype, "nearest"))


class FillValue(Rule, frozen=True):
    values: dict[str, pl.Series]
    """By column: the overall value, then one for each row of `keys`. Null where there is none."""
    statistic: str
    keys: pl.DataFrame | None = None
    indicator: str | None = None

    def edits(self, schema: pl.Schema) -> list[Edit]:
        lookup, edits = Lookup(self.keys, schema), []
        for name, values in self.values.items():
            dtype = values.dtype if schema[name] == pl.Null else schema[name]
            value = None if values.is_null()[0] else lookup(as_cells(values, name, dtype))
            edits += fill(name, schema[name], value, dtype, self.indicator)
        return [*lookup.edits(), *edits]

    def statistics(self) -> Iterator[Statistic]:
        for name, values in self.values.items():
            yield Statistic(name, self.statistic, values.head(1))
            if self.keys is not None:
                yield Statistic(name, self.statistic, values.slice(1), self.keys)


def filled_dtype(dtype: pl.DataType, keep_dtype: bool) -> pl.DataType:
    """Rounding would bias means and predictions, so integers take them as floats."""
    return pl.Float64() if dtype == pl.Null or (dtype.is_integer() and not keep_dtype) else dtype


def fill(
    name: str,
    dtype: pl.DataType,
    value: pl.Expr | None,
    result: pl.DataType,
    indicator: str | None = None,
    where: pl.Expr | None = None,
) -> list[Edit]:
    """Put `value`, of dtype `result`, in the gaps, or only in those `where` that holds."""
    gaps = is_missing(name, dtype) if where is None else is_missing(name, dtype) & where
    filled = col(name) if dtype == result else col(name).cast(result)
    if value is None:
        gaps, filled, result = gaps & pl.lit(False), col(name), dtype
    else:
        filled = pl.when(gaps).then(value).otherwise(filled)
    edits = [*_refuse_lossy(name, dtype, result), Change(name, gaps, filled)]
    return edits if indicator is None else [*edits, Add(name + indicator, gaps.fill_null(False))]


def as_cells(values: pl.Series, name: str, dtype: pl.DataType) -> pl.Series:
    """The values in a column's dtype, if that can hold them."""
    if values.dtype == dtype:
        return values
    given = values.dtype
    if given == pl.String and dtype in (pl.Date, pl.Datetime):
        _refuse_ambiguous(values, name)
    try:
        if given == pl.String and dtype.is_temporal():
            cast = values.str.strptime(dtype)  # type: ignore[arg-type]
        elif isinstance(dtype, pl.Datetime) and dtype.time_zone and given.is_temporal():
            naive = getattr(given, "time_zone", None) is None
            cast = (
                values.cast(pl.Datetime(dtype.time_unit)).dt.replace_time_zone(dtype.time_zone)
                if naive
                else values.cast(dtype)
            )
        else:
            cast = values.cast(dtype)
        if is_label(given):
            fits = is_label(dtype) or dtype.is_temporal()
        elif given.is_numeric() and dtype.is_float():
            fits = np.isinf(to_floats(cast)).sum() == np.isinf(to_floats(values)).sum()
        else:
            same_kind = given.is_numeric() == dtype.is_numeric() and not is_label(dtype)
            zoned = getattr(dtype, "time_zone", None) is not None
            fits = same_kind and (zoned or cast.cast(given).equals(values))
    except pl.exceptions.PolarsError, ValueError:
        fits = False
    if not fits:
        raise ColumnError(
            f"column {name!r} is {dtype}, which cannot hold {values[0]!r}. "
            "Give a value that it can hold, or cast the column."
        )
    return cast


def _refuse_ambiguous(dates: pl.Series, name: str) -> None:
    for text in dates.to_list():
        start = re.match(r"\s*(0?[1-9]|1[012])[-/. ](0?[1-9]|1[012])[-/. ]", text or "")
        if start and int(start[1]) != int(start[2]):
            raise OptionError(
                f"{text!r}, for column {name!r}, could be day-first or month-first. "
                "Write it as YYYY-MM-DD."
            )


def _refuse_lossy(name: str, dtype: pl.DataType, result: pl.DataType) -> list[Edit]:
    if dtype == result or dtype not in (pl.Int64, pl.UInt64, pl.Int128, pl.UInt128):
        return []
    exact = col(name).is_between(-2 * EXACT_BELOW * dtype.is_signed_integer(), 2 * EXACT_BELOW)
    message = (
        f"column {name!r} holds integers above 2^53, which would change as Float64. "
        "Pass keep_dtype=True to round the fills instead."
    )
    return [Refuse(name, ~exact, message)]
