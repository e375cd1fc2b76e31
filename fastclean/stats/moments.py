"""Counts, means and centred products, merged so that large offsets cost no digits."""

from dataclasses import dataclass

import numpy as np

from fastclean.columns.axis import Floats, Numbers
from fastclean.engine.questions import Reduction
from fastclean.engine.table import Chunk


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
        from fastclean.kernels.moments import centred_products

        count, means, products = centred_products([self.values.numbers(chunk.frame)])
        return Spread(count, float(means[0]), float(products[0, 0]))

    def merge(self, earlier: Spread, later: Spread) -> Spread:
        if not (earlier.count and later.count):
            return earlier if earlier.count else later
        count, step = earlier.count + later.count, later.mean - earlier.mean
        share = later.count / count
        squares = earlier.squares + later.squares + step * step * earlier.count * share
        return Spread(count, earlier.mean + step * share, squares)


def finite(values: Floats) -> Floats:
    kept: Floats = values[np.isfinite(values)]
    return kept
