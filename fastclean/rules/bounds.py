"""Values outside a lower and an upper bound."""

import math
import sys
from collections.abc import Iterator
from typing import Literal

import msgspec
import numpy as np
import polars as pl

from fastclean.columns.axis import EXACT_BELOW, Axis, Floats, unit_of
from fastclean.columns.names import col
from fastclean.rules.base import Add, Change, Drop, Edit, Flag, Rule, Statistic, any_of
from fastclean.rules.constants import Constants, Lookup

Action = Literal["flag", "null", "clip", "drop"]


class Score(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`factor` × the distance beyond the `low` to `high` statistics, over the `spread` one."""

    suffix: str
    low: str
    high: str
    spread: str
    factor: float
    log: bool


class Bounds(Rule, frozen=True):
    """Uses the constants `lower` and `upper`. An infinite one catches only infinite values."""

    axes: tuple[Axis, ...]
    constants: Constants
    action: Action
    suffix: str
    score: Score | None = None
    side: Literal["both", "lower", "upper"] = "both"

    def __post_init__(self) -> None:
        needed = {"lower", "upper"} if self.side == "both" else {self.side}
        for column, found in self.constants.overall.items():
            if found.get("count") and (absent := needed - found.keys()):
                raise ValueError(f"column {column!r} has no {min(absent)} bound")

    def edits(self, schema: pl.Schema) -> list[Edit]:
        lookup = Lookup(self.constants.keys, schema)
        edits = []
        for axis in self.axes:
            if not self.constants.overall[axis.column].get("count"):  # then any unit will do
                axis = Axis(axis.column, unit_of(schema[axis.column]))
            edits += self._act(axis, schema[axis.column], lookup)
            if self.score:
                edits.append(self._score(self.score, axis, schema[axis.column], lookup))
        return [*lookup.edits(), *edits]

    def statistics(self) -> Iterator[Statistic]:
        for axis in self.axes:
            yield from self.constants.statistics(axis)

    def _act(self, axis: Axis, dtype: pl.DataType, lookup: Lookup) -> list[Edit]:
        name = axis.column
        lower, upper = (self.constants.values(name, side) for side in ["lower", "upper"])
        if self.action == "clip":
            return [_clip(axis, dtype, lower, upper, lookup)]
        value, largest = axis.expr(dtype), sys.float_info.max
        beyond = []
        if not math.isnan(upper[0]):
            above = value > lookup.floats(np.minimum(upper, largest))
            # To Polars, NaN is the largest number.
            beyond.append(above & value.is_not_nan() if dtype.is_float() else above)
        if not math.isnan(lower[0]):
            beyond.append(value < lookup.floats(np.maximum(lower, -largest)))
        outside = any_of(beyond or [pl.lit(False) & value.is_null()])
        if self.action == "null":
            return [Change.to_null(name, outside)]
        return [
            Drop(name, outside)
            if self.action == "drop"
            else Flag(name, outside, name + self.suffix)
        ]

    def _score(self, score: Score, axis: Axis, dtype: pl.DataType, lookup: Lookup) -> Edit:
        lows, highs, spreads = (
            self.constants.values(axis.column, name)
            for name in [score.low, score.high, score.spread]
        )
        # Polars divides a long chunk by way of the reciprocal, and a single row directly.
        with np.errstate(divide="ignore", over="ignore"):
            reciprocals = 1 / spreads
        low, high, per_spread = map(lookup.floats, [lows, highs, reciprocals])
        value = axis.expr(dtype)
        if score.log:
            value = value.clip(lower_bound=0.0).log()
        distance = value - (low if score.low == score.high else value.clip(low, high))
        scores = pl.when(per_spread.is_finite()).then(score.factor * distance * per_spread)
        return Add(axis.column + score.suffix, scores.fill_nan(None))


def _clip(axis: Axis, dtype: pl.DataType, lower: Floats, upper: Floats, lookup: Lookup) -> Change:
    value = col(axis.column)
    if dtype == pl.Null:
        return Change(axis.column, value.is_not_null(), value)
    lowest, highest = np.fmax(lower, -np.inf), np.fmin(upper, np.inf)  # in place of NaN
    if dtype == pl.Float64:
        floor, ceiling = (lookup.floats(bound + axis.origin) for bound in [lowest, highest])
    else:
        low, high = axis.cells(lowest, dtype, "up"), axis.cells(highest, dtype, "down")
        ordered = low <= high  # not so where no value of the dtype lies between the bounds
        floor, ceiling = lookup(low.zip_with(ordered, high)), lookup(high.zip_with(ordered, low))
    below, above = value < floor, value > ceiling
    if dtype.is_float():
        above &= value.is_not_nan()
    elif _is_far(np.concatenate([lower, upper])):
        # So far out a bound is rounded, and a value that rounds to it must stay as it is.
        below &= axis.expr(dtype) < lookup.floats(lower)
        above &= axis.expr(dtype) > lookup.floats(upper)
    # Polars' own `clip` is several times slower than this where there are nulls.
    clipped = pl.when(below).then(floor).when(above).then(ceiling).otherwise(value)
    return Change(axis.column, below | above, clipped)


def _is_far(bounds: Floats) -> bool:
    return bool((np.abs(bounds[np.isfinite(bounds)]) >= EXACT_BELOW).any())
