"""Measuring several columns at once, overall and by group."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fastclean.columns.axis import EXACT_BELOW, Axis, Floats, Numbers, unit_of
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, Sample, ask, gather
from fastclean.errors import DataError
from fastclean.rules.constants import Constants
from fastclean.stats.groups import measure_groups
from fastclean.stats.moments import finite
from fastclean.stats.population import Measure, Measured


@dataclass(frozen=True)
class Logarithm:
    """Values that are not positive have none, and are skipped."""

    values: Numbers

    @property
    def columns(self) -> tuple[str, ...]:
        return self.values.columns

    def numbers(self, frame: pl.DataFrame) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            logarithms = np.log(self.values.numbers(frame))
        logarithms.flags.writeable = False
        return logarithms


def axis_of(column: str, context: Context) -> Fit[Axis]:
    """The column's axis, with its origin among the values if they are too large for floats."""
    dtype = context.schema[column]
    axis = Axis(column, unit_of(dtype))
    if not is_wide(dtype):
        return axis
    sample = yield from ask(Sample((column,)))
    values = finite(axis.numbers(sample.frame))
    if len(values) and np.abs(values).max() >= EXACT_BELOW:
        axis = moved(axis, float(np.partition(values, len(values) // 2)[len(values) // 2]))
    return axis


def is_wide(dtype: pl.DataType) -> bool:
    return dtype in (pl.Int64, pl.UInt64, pl.Int128, pl.UInt128, pl.Datetime, pl.Duration)


def moved(axis: Axis, offset: float) -> Axis:
    """The axis with its origin near `offset`, unless floats are exact that far out.

    The origin is even, so that ties round to even, and coarse, so that it does not depend on
    which rows were sampled.
    """
    if not abs(offset) >= EXACT_BELOW:
        return axis
    if abs(offset) >= 2.0**127:  # origins are Int128
        raise DataError(f"column {axis.column!r} holds integers near 2^127. Cast it to Float64.")
    return replace(axis, origin=axis.origin + round(offset / 2**40) * 2**40)


def measure_columns(
    columns: Sequence[Numbers],
    measure: Measure,
    context: Context,
    by: Sequence[str] = (),
    min_group_rows: int = 1,
) -> Fit[Constants]:
    """Constants under each column's name. Smaller groups are left to use the overall ones."""
    names = [values.columns[0] for values in columns]
    groupings = [(), tuple(by)] if by else [()]
    results = yield from gather(measure_groups(columns, measure, context, g) for g in groupings)
    overall = {
        name: {key: value.item() for key, value in found.items() if not math.isnan(value[0])}
        for name, found in zip(names, results[0][1])
    }
    if not by:
        return Constants(overall)
    keys, measured = results[-1]
    grouped = {name: _own(found, min_group_rows) for name, found in zip(names, measured)}
    return Constants(overall, keys, grouped)


def _own(measured: Measured, min_group_rows: int) -> dict[str, pl.Series]:
    """The groups' statistics. A group that is too small has only its count."""
    too_small = measured["count"] < min_group_rows
    return {
        name: pl.Series(np.where(too_small & (name != "count"), np.nan, values), nan_to_null=True)
        for name, values in measured.items()
    }
