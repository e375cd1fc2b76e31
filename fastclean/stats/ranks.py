"""The definitions of a quantile, a hinge and a median."""

from dataclasses import dataclass

import numpy as np

from fastclean.columns.axis import Floats, Integers


@dataclass(frozen=True)
class Quantile:
    """Linear interpolation, as NumPy's default and R's type 7."""

    share: float

    def position(self, sizes: Integers) -> Floats:
        """Where it lies among this many sorted values, from 0."""
        return (sizes - 1) * float(self.share)

    def between(self, low: Floats, high: Floats, fraction: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            gap = high - low
            value = np.where(fraction < 0.5, low + gap * fraction, high - gap * (1 - fraction))
            return np.where(np.isinf(gap), low * (1 - fraction) + high * fraction, value)


@dataclass(frozen=True)
class Hinge(Quantile):
    """Tukey's: the median, and the medians of the two halves. `share` is 0.25, 0.5 or 0.75."""

    def position(self, sizes: Integers) -> Floats:
        depth = (sizes + 3) // 2 / 2
        if self.share == 0.5:
            return (sizes - 1) / 2
        return depth - 1 if self.share < 0.5 else sizes - depth

    def between(self, low: Floats, high: Floats, fraction: Floats) -> Floats:
        return np.where(low == high, low, low / 2 + high / 2)


MEDIAN = Hinge(0.5)


def neighbours(quantile: Quantile, sizes: Integers) -> tuple[Integers, Integers, Floats]:
    """The ranks on either side of a quantile, and how far it lies from one to the other."""
    position = quantile.position(sizes)
    low = np.floor(position)
    return low.astype(np.int64), np.ceil(position).astype(np.int64), position - low
