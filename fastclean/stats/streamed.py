"""A population of any size, read in passes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fastclean.columns.axis import Floats, Integers, Numbers
from fastclean.engine.questions import Compute, Fit, Sample, ask
from fastclean.stats.moments import Moments, finite
from fastclean.stats.population import (
    Population,
    distance_from,
    within_range,
)
from fastclean.stats.ranks import MEDIAN, Quantile, neighbours
from fastclean.stats.selection import Census, Spans, bracket, settle, survey


@dataclass(frozen=True)
class Streamed(Population):
    """All the rows, as one group."""

    values: Numbers
    allowance: int

    def quantiles(self, quantiles: Sequence[Quantile]) -> Fit[tuple[Integers, list[Floats]]]:
        def around(sample: Floats) -> Spans:
            return Spans.around((bracket(sample, each.share) for each in quantiles), sample)

        census = yield from survey(self.values, (yield from self._guess(around)), self.allowance)
        return np.array([census.size]), (yield from self._read(census, quantiles))

    def moments(self) -> Fit[tuple[Integers, Floats, Floats]]:
        return within_range(self._moments)

    def _moments(self, scale: float) -> Fit[tuple[Integers, Floats, Floats]]:
        spread = yield from ask(Moments(self.values if scale == 1 else _Scaled(self.values, scale)))
        mean, sd = (spread.mean, spread.sd) if spread.count else (math.nan, math.nan)
        return np.array([spread.count]), np.array([mean]), np.array([sd])

    def _mean(self) -> Fit[tuple[Integers, Floats]]:
        spread = yield from ask(Moments(self.values, squares=False))
        return np.array([spread.count]), np.array([spread.mean if spread.count else math.nan])

    def deviations(self, centre: Floats, *, nonzero: bool = False) -> Streamed:
        return Streamed(_Deviation(self.values, centre.item(), nonzero), self.allowance)

    def median_and_mad(self) -> Fit[tuple[Integers, Floats, Floats]]:
        """Both in one pass: besides the median's window, keep one a MAD away on either side."""
        spans, guess = yield from self._guess(self._mad_spans)
        census = yield from survey(self.values, spans, self.allowance)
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
        census.release()
        _, [mad] = yield from self.deviations(median).quantiles([MEDIAN])
        return count, median, mad

    def _guess[T](self, from_sorted: Callable[[Floats], T]) -> Fit[T]:
        rows = (yield from ask(Sample(self.values.columns))).frame
        guess = Compute(lambda: from_sorted(np.sort(finite(self.values.numbers(rows)))))
        return (yield from ask(guess))

    @staticmethod
    def _mad_spans(sample: Floats) -> tuple[Spans, float]:
        a, b = bracket(sample, 0.5)
        if not math.isfinite(b - a):
            return Spans.around([(-math.inf, math.inf)], sample), 0.0
        deviations = np.sort(distance_from(sample, sample[len(sample) // 2]))
        c, d = bracket(deviations, 0.5)
        if not math.isfinite(abs(a) + abs(b) + d - c):
            return Spans.around([(a, b)], sample), 0.0

        # m - |x - m| is often not x, and rounded data has heavy ties just there.
        slack = 8 * math.ulp(abs(a) + abs(b) + d)
        windows = [(a - d - slack, b - c + slack), (a, b), (a + c - slack, b + d + slack)]
        return Spans.around(windows, sample), (c + d) / 2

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
        distance = distance_from(values, self.centre)
        distance[np.isinf(values) | ((distance == 0) & self.nonzero)] = np.nan
        distance.flags.writeable = False
        return distance


@dataclass(frozen=True)
class _Scaled:
    values: Numbers
    scale: float

    @property
    def columns(self) -> tuple[str, ...]:
        return self.values.columns

    def numbers(self, frame: pl.DataFrame) -> Floats:
        return self.values.numbers(frame) * self.scale
