"""The finite values of a column, or of each of its groups, and what can be asked of them.

A step's statistics are written once against `Population`. Each answer is an array with one entry
for each group, which is NaN where a group has no values.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from fastclean.columns.axis import Floats, Integers
from fastclean.engine.questions import Fit
from fastclean.stats.ranks import MEDIAN, Quantile

Measured = dict[str, Floats]
"""Statistics by name, with one entry for each group. One of them is "count"."""
Measure = Callable[["Population"], Fit[Measured]]
"""Must pickle, since groups are measured on the workers."""

_SHRINK = 2.0**-600  # so that sums of squares of the largest floats are finite
_TINY = 1e-130


class Population(ABC):
    @abstractmethod
    def quantiles(self, quantiles: Sequence[Quantile]) -> Fit[tuple[Integers, list[Floats]]]:
        """The count, and each quantile."""

    @abstractmethod
    def moments(self) -> Fit[tuple[Integers, Floats, Floats]]:
        """The count, mean and standard deviation."""

    @abstractmethod
    def deviations(self, centre: Floats, *, nonzero: bool = False) -> Population:
        """The absolute deviations from `centre`, or only those that are not zero."""

    def _mean(self) -> Fit[tuple[Integers, Floats]]:
        """The count and mean, which need not be finite if a sum overflowed."""
        return (yield from self.moments())[:2]

    def mean(self) -> Fit[tuple[Integers, Floats]]:
        count, mean = yield from self._mean()
        if (lost := (count > 0) & ~np.isfinite(mean)).any():
            mean[lost] = (yield from self.moments())[1][lost]
        return count, mean

    def median_and_mad(self) -> Fit[tuple[Integers, Floats, Floats]]:
        count, [median] = yield from self.quantiles([MEDIAN])
        _, [mad] = yield from self.deviations(median).quantiles([MEDIAN])
        return count, median, mad


def within_range(
    moments: Callable[[float], Fit[tuple[Integers, Floats, Floats]]],
) -> Fit[tuple[Integers, Floats, Floats]]:
    """Measure again on another scale where squares left the range of floats, as -1.8e308's does."""
    count, mean, sd = yield from moments(1)
    size = np.maximum(np.abs(mean), sd)
    for scale, lost in [(_SHRINK, (count > 0) & ~np.isfinite(size)), (1 / _SHRINK, size < _TINY)]:
        if lost.any():
            _, scaled_mean, scaled_sd = yield from moments(scale)
            with np.errstate(over="ignore"):
                mean[lost], sd[lost] = scaled_mean[lost] / scale, scaled_sd[lost] / scale
    return count, mean, sd


def distance_from(values: Floats, centre: float) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return magnitude(values - centre)


def magnitude(differences: Floats) -> Floats:
    """In place. A difference that overflowed becomes finite, so that it is still counted."""
    np.abs(differences, out=differences)
    if not differences.max(initial=0) < np.inf:
        differences[differences == np.inf] = np.finfo(np.float64).max
    return differences
