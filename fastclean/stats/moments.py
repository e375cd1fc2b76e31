"""Counts, means and centred products, merged so that large offsets cost no digits."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastclean.columns.axis import Axis, Floats, Numbers, with_validity
from fastclean.engine.questions import Reduction
from fastclean.engine.table import Chunk
from fastclean.kernels import wants_kernel
lazy from fastclean.kernels.moments import lane_sums

_LANES = 256
_Validity = NDArray[np.uint8] | None


@dataclass(frozen=True)
class Spread:
    count: int
    mean: float
    squares: float

    @property
    def sd(self) -> float:
        return float(np.sqrt(self.squares / (self.count - 1))) if self.count > 1 else 0.0


@dataclass(frozen=True)
class Moments(Reduction[Spread]):
    values: Numbers
    squares: bool = True
    """Without them, each chunk is read only once, and the spread is NaN."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.values.columns

    def reduce(self, chunk: Chunk) -> Spread:
        if isinstance(self.values, Axis) and wants_kernel(chunk.frame.height):
            values, validity = with_validity(self.values.series(chunk.frame))
        else:
            values, validity = self.values.numbers(chunk.frame), None
        pivot = _first(values[:_LANES], validity)
        if pivot is None and (pivot := _first(values, validity)) is None:
            return Spread(0, 0.0, 0.0)
        with np.errstate(over="ignore", invalid="ignore"):
            # Measuring from one of the values gives a constant column no spread at all.
            count, total, _ = _lane_sums(values, validity, pivot).sum(axis=1)
            mean = float(pivot + total / count)
            if not self.squares:
                return Spread(int(count), mean, math.nan)
            _, rest, squares = _lane_sums(values, validity, mean).sum(axis=1)
            return Spread(int(count), mean, max(float(squares - rest * rest / count), 0.0))

    def merge(self, earlier: Spread, later: Spread) -> Spread:
        if not (earlier.count and later.count):
            return earlier if earlier.count else later
        count, step = earlier.count + later.count, later.mean - earlier.mean
        share = later.count / count
        squares = earlier.squares + later.squares + step * step * earlier.count * share
        return Spread(count, earlier.mean + step * share, squares)


def _first(values: Floats, validity: _Validity) -> float | None:
    """The first finite value."""
    usable = np.isfinite(values)
    if validity is not None:
        usable &= np.unpackbits(validity, count=len(values), bitorder="little").view(bool)
    return values.item(usable.argmax()) if usable.any() else None


def _lane_sums(values: Floats, validity: _Validity, centre: float) -> Floats:
    """Value i goes to lane i mod `_LANES`, which fixes the order of additions in both forms."""
    if validity is not None or wants_kernel(len(values)):
        return lane_sums(values, validity, centre, _LANES)
    rows = np.concatenate([values, np.full(-len(values) % _LANES, np.nan)]).reshape(-1, _LANES)
    usable = np.isfinite(rows)
    distances = np.where(usable, rows - centre, 0.0)
    return np.array([each.sum(axis=0) for each in [usable, distances, distances * distances]])


def finite(values: Floats) -> Floats:
    kept: Floats = values[np.isfinite(values)]
    return kept
