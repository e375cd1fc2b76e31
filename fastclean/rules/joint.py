"""Rows far from one point."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fastclean.columns.axis import Axis, Floats, to_floats
from fastclean.kernels import wants_kernel
from fastclean.rules.base import Edit, Rule, Statistic, flag_or_drop
from fastclean.rules.blocks import map_blocks
lazy from fastclean.kernels.distance import distances_from
lazy from fastclean.kernels.jit import addresses


@dataclass(frozen=True)
class Distance:
    """Euclidean, from `centre`, in units of `scale`. NaN for a row with a gap."""

    axes: tuple[Axis, ...]
    centre: tuple[float, ...]
    scale: tuple[float, ...]

    def __post_init__(self) -> None:
        if not len(self.axes) == len(self.centre) == len(self.scale):
            raise ValueError("there must be one centre and one scale for each column")

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(axis.column for axis in self.axes)

    def numbers(self, frame: pl.DataFrame) -> Floats:
        found = self.of([axis.numbers(frame) for axis in self.axes])
        found.flags.writeable = False
        return found

    def of(self, features: Sequence[Floats]) -> Floats:
        """Both ways do the same arithmetic, so chunk sizes do not show in the result."""
        centre, factors = np.array(self.centre), 1 / np.array(self.scale)
        if wants_kernel(len(features) * len(features[0])):
            return distances_from(addresses(features), len(features[0]), centre, factors)
        with np.errstate(over="ignore", invalid="ignore"):
            squares = (((x - at) * by) ** 2 for x, at, by in zip(features, centre, factors))
            found: Floats = np.sqrt(sum(squares))
        return found


class Ball(Rule, frozen=True):
    distance: Distance
    median_distance: float | None
    radius: float | None
    """Rows beyond it are outliers. There is none if there was nothing to learn from."""
    flag: str | None

    def edits(self, schema: pl.Schema) -> list[Edit]:
        features = [axis.expr(schema[axis.column]) for axis in self.distance.axes]
        return [flag_or_drop(None, map_blocks(features, self._beyond, pl.Boolean()), self.flag)]

    def statistics(self) -> Iterator[Statistic]:
        if self.radius is None:
            return
        for axis, at, by in zip(self.distance.axes, self.distance.centre, self.distance.scale):
            yield Statistic(axis.column, "median", at + axis.origin)
            if any(scale != 1 for scale in self.distance.scale):
                yield Statistic(axis.column, "mad", by)
        yield Statistic(None, "median_distance", self.median_distance)
        yield Statistic(None, "upper", self.radius)

    def _beyond(self, *features: pl.Series) -> pl.Series:
        radius = np.inf if self.radius is None else min(self.radius, np.finfo(np.float64).max)
        return pl.Series(self.distance.of([*map(to_floats, features)]) > radius)
