"""Rows far from every cluster centre."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from fastclean.columns.axis import Axis, to_floats
from fastclean.columns.names import HIDDEN
from fastclean.rules.base import Add, Drop, Edit, Flag, Let, Rule, Statistic
lazy from fastclean.kernels.centres import distances

_DISTANCE = HIDDEN + "distance"


class Centres(Rule, frozen=True):
    axes: tuple[Axis, ...]
    mean: tuple[float, ...]
    scale: tuple[float, ...]
    centres: tuple[tuple[float, ...], ...]
    """In standard units, without those that were set aside."""
    sizes: tuple[int, ...]
    inertia: float
    threshold: float
    name: str | None
    """What the two new columns' names start with, or None to drop the outliers."""

    def __post_init__(self) -> None:
        if any(len(row) != len(self.axes) for row in [self.mean, self.scale, *self.centres]):
            raise ValueError("means, scales and centres must have one value for each column")

    def edits(self, schema: pl.Schema) -> list[Edit]:
        features = [axis.expr(schema[axis.column]) for axis in self.axes]
        measure = pl.map_batches(features, self._distances, pl.Float64, is_elementwise=True)
        distance = pl.col(_DISTANCE)
        far = distance > self.threshold
        if self.name is None:
            return [Let(_DISTANCE, measure), Drop(None, far)]
        return [
            Let(_DISTANCE, measure),
            Add(f"{self.name}_distance", distance),
            Flag(None, far, f"{self.name}_outlier"),
        ]

    def _distances(self, features: Sequence[pl.Series]) -> pl.Series:
        if not self.centres:
            return pl.repeat(None, len(features[0]), dtype=pl.Float64, eager=True)
        model = (np.array(values) for values in [self.mean, self.scale, self.centres])
        found = distances([to_floats(feature) for feature in features], *model)
        return pl.Series(found, nan_to_null=math.isnan(found.sum()))

    def statistics(self) -> Iterator[Statistic]:
        yield Statistic(None, "threshold", self.threshold)
        yield Statistic(None, "inertia", self.inertia)
        yield from (Statistic(None, f"size_{i}", size) for i, size in enumerate(self.sizes))
        for j, axis in enumerate(self.axes):
            mean = self.mean[j] + axis.origin
            yield Statistic(axis.column, "mean", mean)
            yield Statistic(axis.column, "sd", self.scale[j])
            for i, centre in enumerate(self.centres):
                yield Statistic(axis.column, f"centre_{i}", mean + centre[j] * self.scale[j])
