"""The finite values of a column, or of each of its groups, and what can be asked of them.

A step's statistics are written once against `Population`. Each answer is an array with one entry
for each group, which is NaN where a group has no values.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fastclean.columns.axis import Floats, Integers, Numbers
from fastclean.engine.passes import Context
from fastclean.engine.questions import Compute, Fit, Sample, ask, known
from fastclean.stats.moments import Moments, finite
from fastclean.stats.ranks import MEDIAN, Quantile, neighbours
from fastclean.stats.selection import Census, Window, bracket, merged, settle, survey


class Population(ABC):
    @abstractmethod
    def quantiles(self, quantiles: Sequence[Quantile]) -> Fit[tuple[Integers, list[Floats]]]:
        """The count, and each quantile."""

    @abstractmethod
    def moments(self) -> Fit[tuple[Integers, Floats, Floats]]:
        """The count, mean and standard deviation."""

    @abstractmethod
    def deviations(self, centre: Floats, *, nonzero: bool = False) -> "Population":
        """The absolute deviations from `centre`, or only those that are not zero."""

    def median_and_mad(self) -> Fit[tuple[Integers, Floats, Floats]]:
        count, [median] = yield from self.quantiles([MEDIAN])
        _, [mad] = yield from self.deviations(median).quantiles([MEDIAN])
        return count, median, mad


def population_of(values: Numbers, context: Context) -> Fit[Population]:
    """All the rows as one group."""
    sample = yield from ask(Sample(values.columns))
    if sample.complete:
        held = np.sort(finite(values.numbers(sample.frame)))
        return Held(held, np.array([0, len(held)]))
    return Streamed(values, sample.frame, context.allowance)


@dataclass(frozen=True)
class Held(Population):
    """In memory: group g is `values[starts[g] : starts[g + 1]]`, sorted."""

    values: Floats
    starts: Integers

    @property
    def sizes(self) -> Integers:
        return self.starts[1:] - self.starts[:-1]

    def quantiles(self, quantiles: Sequence[Quantile]) -> Fit[tuple[Integers, list[Floats]]]:
        sizes, results = self.sizes, []
        values = self.values if len(self.values) else np.zeros(1)
        for quantile in quantiles:
            *ranks, fraction = neighbours(quantile, sizes)
            low, high = (values.take(self.starts[:-1] + rank, mode="clip") for rank in ranks)
            results.append(np.where(sizes > 0, quantile.between(low, high, fraction), np.nan))
        return known((sizes, results))

    def moments(self) -> Fit[tuple[Integers, Floats, Floats]]:
        sizes = self.sizes
        mean, sd = np.full((2, len(sizes)), np.nan)
        starts, filled = self.starts[:-1][sizes > 0], sizes[sizes > 0]
        if len(starts):
            pivot = self.values[starts + filled // 2]  # so that a constant group has no spread
            centred = self.values - np.repeat(pivot, filled)
            shift = np.add.reduceat(centred, starts) / filled
            centred -= np.repeat(shift, filled)
            squares = np.add.reduceat(centred * centred, starts)
            mean[sizes > 0], sd[sizes > 0] = (
                pivot + shift,
                np.sqrt(squares / np.maximum(filled - 1, 1)),
            )
        return known((sizes, mean, sd))

    def deviations(self, centre: Floats, *, nonzero: bool = False) -> "Held":
        values, starts = _distance(self.values, np.repeat(centre, self.sizes)), self.starts
        if nonzero:
            starts = np.concatenate([[0], np.cumsum(values > 0)])[starts]
            values = values[values > 0]
        for start, stop in itertools.pairwise(starts):
            values[start:stop].sort()
        return Held(values, starts)


@dataclass(frozen=True)
class Streamed(Population):
    """One group of any size, read in passes."""

    values: Numbers
    sample: pl.DataFrame
    allowance: int

    def quantiles(self, quantiles: Sequence[Quantile]) -> Fit[tuple[Integers, list[Floats]]]:
        sample = yield from ask(Compute(self._sorted_sample))
        windows = merged(bracket(sample, quantile.share) for quantile in quantiles)
        census = yield from survey(self.values, windows, self.allowance)
        return np.array([census.size]), (yield from self._read(census, quantiles))

    def moments(self) -> Fit[tuple[Integers, Floats, Floats]]:
        spread = yield from ask(Moments(self.values))
        mean, sd = (spread.mean, spread.sd) if spread.count else (math.nan, math.nan)
        return np.array([spread.count]), np.array([mean]), np.array([sd])

    def deviations(self, centre: Floats, *, nonzero: bool = False) -> "Streamed":
        return Streamed(
            _Deviation(self.values, centre.item(), nonzero), self.sample, self.allowance
        )

    def median_and_mad(self) -> Fit[tuple[Integers, Floats, Floats]]:
        """Both in one pass: besides the median's window, keep one a MAD away on either side."""
        windows, guess = yield from ask(Compute(self._mad_windows))
        census = yield from survey(self.values, windows, self.allowance)
        count = np.array([census.size])
        [median] = yield from self._read(census, [MEDIAN])
        if not census.size:
            return count, median, median
        *sides, fraction = neighbours(MEDIAN, count)
        ranks = [side.item() for side in sides]
        found = yield from ask(Compute(lambda: census.deviations(median.item(), guess, ranks)))
        if found.keys() >= set(ranks):
            low, high = (np.array([found[rank]]) for rank in ranks)
            return count, median, MEDIAN.between(low, high, fraction)
        census.kept = np.empty(0)
        _, [mad] = yield from self.deviations(median).quantiles([MEDIAN])
        return count, median, mad

    def _sorted_sample(self) -> Floats:
        return np.sort(finite(self.values.numbers(self.sample)))

    def _mad_windows(self) -> tuple[list[Window], float]:
        sample = self._sorted_sample()
        a, b = bracket(sample, 0.5)
        if not math.isfinite(b - a):
            return [(-math.inf, math.inf)], 0.0
        deviations = np.sort(_distance(sample, sample[len(sample) // 2]))
        c, d = bracket(deviations, 0.5)
        if not math.isfinite(abs(a) + abs(b) + d - c):
            return [(a, b)], 0.0

        def snapped(low: float, high: float) -> Window:
            # m - |x - m| is often not x, and rounded data has heavy ties just there. As a
            # window's end they are counted; a hair inside it they would all be kept.
            slack = 8 * math.ulp(abs(a) + abs(b) + d)
            first, last = sample.searchsorted([low - slack, high + slack])
            if first < last and sample[first] <= low + slack:
                low = float(sample[first])
            if first < last and sample[last - 1] >= high - slack:
                high = float(sample[last - 1])
            return min(low, high), max(low, high)

        return merged([snapped(a - d, b - c), (a, b), snapped(a + c, b + d)]), (c + d) / 2

    def _read(self, census: Census, quantiles: Sequence[Quantile]) -> Fit[list[Floats]]:
        if not census.size:
            return [np.array([math.nan]) for _ in quantiles]
        around = [neighbours(quantile, np.array([census.size])) for quantile in quantiles]
        ranks = [rank.item() for low, high, _ in around for rank in [low, high]]
        found = yield from settle(self.values, census, ranks, self.allowance)
        return [
            quantile.between(
                np.array([found[low.item()]]), np.array([found[high.item()]]), fraction
            )
            for quantile, (low, high, fraction) in zip(quantiles, around)
        ]


@dataclass(frozen=True)
class _Deviation:
    values: Numbers
    centre: float
    nonzero: bool

    @property
    def columns(self) -> tuple[str, ...]:
        return self.values.columns

    def numbers(self, frame: pl.DataFrame) -> Floats:
        values = self.values.numbers(frame)
        distance = _distance(values, self.centre)
        distance[np.isinf(values) | ((distance == 0) & self.nonzero)] = np.nan
        distance.flags.writeable = False
        return distance


def _distance(values: Floats, centre: Floats | float) -> Floats:
    """Absolute deviations. One that overflows stays finite, so that it is still counted."""
    with np.errstate(over="ignore", invalid="ignore"):
        distance: Floats = np.minimum(np.abs(values - centre), np.finfo(np.float64).max)
    return distance
