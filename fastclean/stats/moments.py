"""Counts, means and centred products, merged so that large offsets cost no digits."""

from dataclasses import dataclass

import numpy as np

from fastclean.columns.axis import Floats, Numbers
from fastclean.engine.questions import Reduction
from fastclean.engine.table import Chunk
from fastclean.kernels import wants_kernel

_LANES = 256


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

    @property
    def columns(self) -> tuple[str, ...]:
        return self.values.columns

    def reduce(self, chunk: Chunk) -> Spread:
        values = self.values.numbers(chunk.frame)
        if not len(some := finite(values[:_LANES])) and not len(some := finite(values)):
            return Spread(0, 0.0, 0.0)
        with np.errstate(over="ignore", invalid="ignore"):
            # Measuring from one of the values gives a constant column no spread at all.
            count, total, _ = _lane_sums(values, some[0]).sum(axis=1)
            _, rest, squares = _lane_sums(values, mean := some[0] + total / count).sum(axis=1)
            return Spread(int(count), float(mean), max(float(squares - rest * rest / count), 0.0))

    def merge(self, earlier: Spread, later: Spread) -> Spread:
        if not (earlier.count and later.count):
            return earlier if earlier.count else later
        count, step = earlier.count + later.count, later.mean - earlier.mean
        share = later.count / count
        squares = earlier.squares + later.squares + step * step * earlier.count * share
        return Spread(count, earlier.mean + step * share, squares)


def _lane_sums(values: Floats, centre: float) -> Floats:
    """Value i goes to lane i mod `_LANES`, which fixes the order of additions in both forms."""
    if wants_kernel(len(values)):
        from fastclean.kernels.moments import lane_sums

        return lane_sums(values, centre, _LANES)
    rows = np.concatenate([values, np.full(-len(values) % _LANES, np.nan)]).reshape(-1, _LANES)
    usable = np.isfinite(rows)
    distances = np.where(usable, rows - centre, 0.0)
    return np.array([each.sum(axis=0) for each in [usable, distances, distances * distances]])


def finite(values: Floats) -> Floats:
    kept: Floats = values[np.isfinite(values)]
    return kept
