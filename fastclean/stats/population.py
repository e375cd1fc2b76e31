"""The finite values of a column, or of each of its groups, and what can be asked of them.

A step's statistics are written once against `Population`. Each answer is an array with one entry
for each group, which is NaN where a group has no values.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from fastclean.columns.axis import Floats, Integers, Numbers
from fastclean.engine.passes import Context
from fastclean.engine.questions import Compute, Fit, Sample, ask, known
from fastclean.stats.moments import Moments, finite
from fastclean.stats.ranks import MEDIAN, Quantile, neighbours
from fastclean.stats.selection import Census, Spans, arrange, bracket, settle, survey

Measured = dict[str, Floats]
"""Statistics by name, with one entry for each group. One of them is "count"."""
Measure = Callable[["Population"], Fit[Measured]]
"""Must pickle, since groups are measured on the workers."""

_WORTH_A_THREAD = 2**14  # rows
_SELECTED_FROM = 2048  # values; smaller groups are sorted, all those of one size at once
_CACHED_ALONE = 2**13
_SHRINK = 2.0**-600  # so that sums of squares of the largest floats are finite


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
        return Held.whole(values.numbers(sample.frame))
    return Streamed(values, sample.frame, context.allowance)


def measure_whole(values: Numbers, measure: Measure, context: Context) -> Fit[Measured]:
    sample = yield from ask(Sample(values.columns))
    if sample.complete and sample.frame.height >= _WORTH_A_THREAD:
        return (
            yield from ask(
                Compute(lambda: Held.whole(values.numbers(sample.frame)).measured(measure))
            )
        )
    return (yield from measure((yield from population_of(values, context))))


@dataclass(frozen=True)
class Held(Population):
    """In memory: group g is `sizes[g]` values from `starts[g]`, which selecting rearranges.

    Whatever lies between groups is ignored.
    """

    values: Floats
    starts: Integers
    sizes: Integers

    @classmethod
    def whole(cls, values: Floats) -> "Held":
        kept = finite(values)
        return cls(kept, np.zeros(1, dtype=np.int64), np.array([len(kept)]))

    @classmethod
    def of(cls, values: Floats, rows: Integers) -> "Held":
        """A copy of the finite values, of which each group in turn has so many `rows`."""
        usable = np.isfinite(values)
        bounds = np.concatenate([[0], np.cumsum(rows)])
        bounds -= np.flatnonzero(~usable).searchsorted(bounds)
        return cls(values[usable], bounds[:-1], np.diff(bounds))

    def measured(self, measure: Measure) -> Measured:
        """Without an engine, since it has no questions to ask."""
        try:
            next(measure(self))
        except StopIteration as stop:
            measured: Measured = stop.value
            return measured
        raise AssertionError("a measure asked the engine a question of its own")

    def quantiles(self, quantiles: Sequence[Quantile]) -> Fit[tuple[Integers, list[Floats]]]:
        around = [neighbours(quantile, self.sizes) for quantile in quantiles]
        self._select([rank for low, high, _ in around for rank in [low, high]])
        values, results = self.values if len(self.values) else np.zeros(1), []
        for quantile, (*ranks, fraction) in zip(quantiles, around):
            low, high = (values.take(self.starts + rank, mode="clip") for rank in ranks)
            results.append(np.where(self.sizes, quantile.between(low, high, fraction), np.nan))
        return known((self.sizes, results))

    def moments(self) -> Fit[tuple[Integers, Floats, Floats]]:
        return _without_overflow(self._moments)

    def _moments(self, scale: float) -> Fit[tuple[Integers, Floats, Floats]]:
        values = self.values if scale == 1 else self.values * scale
        mean, sd = np.full((2, len(self.sizes)), np.nan)
        if (filled := self.sizes > 0).any():
            groups = Held(values, self.starts[filled], self.sizes[filled])
            pivot = values[groups.starts]  # so that a constant group has no spread
            with np.errstate(over="ignore", invalid="ignore"):
                centred = groups._less(pivot)
                shift = groups._sums(centred) / groups.sizes
                centred = replace(groups, values=centred)._less(shift)
                squares = groups._sums(np.square(centred, out=centred))
            mean[filled] = pivot + shift
            sd[filled] = np.sqrt(squares / np.maximum(groups.sizes - 1, 1))
        return known((self.sizes, mean, sd))

    def deviations(self, centre: Floats, *, nonzero: bool = False) -> "Held":
        with np.errstate(over="ignore", invalid="ignore"):
            distances = replace(self, values=_magnitude(self._less(centre)))
        if not nonzero:
            return distances
        zeros = np.flatnonzero(distances.values == 0)
        starts, stops = (at - zeros.searchsorted(at) for at in [self.starts, self._stops])
        return Held(distances.values[distances.values != 0], starts, stops - starts)

    def median_and_mad(self) -> Fit[tuple[Integers, Floats, Floats]]:
        if not 1 < len(self.sizes) <= len(self.values) // _CACHED_ALONE:
            return (yield from super().median_and_mad())
        # Large groups go one at a time, so that each is read from memory once.
        median, mad = np.full((2, len(self.sizes)), np.nan)
        for group in self.sizes.nonzero()[0]:
            values = self.values[self.starts[group] :][: self.sizes[group]]
            median[group] = _median(values)
            mad[group] = _median(_distance(values, median[group]))
        return self.sizes, median, mad

    @property
    def _stops(self) -> Integers:
        return self.starts + self.sizes

    def _less(self, amounts: Floats) -> Floats:
        """Each value less its group's amount."""
        edges = np.concatenate([[0], self.starts[1:], [len(self.values)]])
        if len(amounts) > max(len(self.values) // _SELECTED_FROM, 1):
            spread = np.repeat(amounts, np.diff(edges))
            return np.subtract(self.values, spread, out=spread)
        out = np.empty(len(self.values))
        for amount, start, stop in zip(amounts, edges, edges[1:]):
            np.subtract(self.values[start:stop], amount, out=out[start:stop])
        return out

    def _sums(self, values: Floats) -> Floats:
        """For groups that are not empty."""
        edges = np.column_stack([self.starts, self._stops]).ravel()
        return np.add.reduceat(values[: edges[-1]], edges[:-1])[::2]

    def _select(self, ranks: Sequence[Integers]) -> None:
        """Put the value of each of a group's ranks where sorting would."""
        alone = self.sizes >= (_SELECTED_FROM if len(self.sizes) > 8 else 2)
        for group in alone.nonzero()[0].tolist():
            values = self.values[self.starts[group] :][: self.sizes[group]]
            if len(values) < _SELECTED_FROM or len(ranks) > 8:
                values.sort()
            else:
                arrange(values, sorted({int(rank[group]) for rank in ranks}))
        if len(rest := (~alone & (self.sizes > 1)).nonzero()[0]):
            rest = rest[np.argsort(self.sizes[rest].astype(np.uint16), kind="stable")]
            for groups in np.split(rest, np.flatnonzero(np.diff(self.sizes[rest])) + 1):
                windows = sliding_window_view(self.values, self.sizes[groups[0]], writeable=True)
                rows = windows[self.starts[groups]]
                rows.sort()
                windows[self.starts[groups]] = rows


@dataclass(frozen=True)
class Streamed(Population):
    """One group of any size, read in passes."""

    values: Numbers
    sample: pl.DataFrame
    allowance: int

    def quantiles(self, quantiles: Sequence[Quantile]) -> Fit[tuple[Integers, list[Floats]]]:
        def around() -> Spans:
            sample = self._sorted_sample()
            return Spans.around((bracket(sample, each.share) for each in quantiles), sample)

        census = yield from survey(self.values, (yield from ask(Compute(around))), self.allowance)
        return np.array([census.size]), (yield from self._read(census, quantiles))

    def moments(self) -> Fit[tuple[Integers, Floats, Floats]]:
        return _without_overflow(self._moments)

    def _moments(self, scale: float) -> Fit[tuple[Integers, Floats, Floats]]:
        spread = yield from ask(Moments(self.values if scale == 1 else _Scaled(self.values, scale)))
        mean, sd = (spread.mean, spread.sd) if spread.count else (math.nan, math.nan)
        return np.array([spread.count]), np.array([mean]), np.array([sd])

    def deviations(self, centre: Floats, *, nonzero: bool = False) -> "Streamed":
        return Streamed(
            _Deviation(self.values, centre.item(), nonzero), self.sample, self.allowance
        )

    def median_and_mad(self) -> Fit[tuple[Integers, Floats, Floats]]:
        """Both in one pass: besides the median's window, keep one a MAD away on either side."""
        spans, guess = yield from ask(Compute(self._mad_spans))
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

    def _sorted_sample(self) -> Floats:
        return np.sort(finite(self.values.numbers(self.sample)))

    def _mad_spans(self) -> tuple[Spans, float]:
        sample = self._sorted_sample()
        a, b = bracket(sample, 0.5)
        if not math.isfinite(b - a):
            return Spans.around([(-math.inf, math.inf)], sample), 0.0
        deviations = np.sort(_distance(sample, sample[len(sample) // 2]))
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
        distance = _distance(values, self.centre)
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


def _without_overflow(
    moments: Callable[[float], Fit[tuple[Integers, Floats, Floats]]],
) -> Fit[tuple[Integers, Floats, Floats]]:
    """Measure again on a smaller scale where sums overflowed, as with a code of -1.8e308."""
    count, mean, sd = yield from moments(1)
    if (lost := (count > 0) & ~(np.isfinite(mean) & np.isfinite(sd))).any():
        _, small_mean, small_sd = yield from moments(_SHRINK)
        with np.errstate(over="ignore"):
            mean[lost], sd[lost] = small_mean[lost] / _SHRINK, small_sd[lost] / _SHRINK
    return count, mean, sd


def _median(values: Floats) -> float:
    middle = [(len(values) - 1) // 2, len(values) // 2]
    arrange(values, middle)
    low, high = values[middle, np.newaxis]
    return float(MEDIAN.between(low, high, low)[0])


def _distance(values: Floats, centre: float) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return _magnitude(values - centre)


def _magnitude(differences: Floats) -> Floats:
    """In place. A difference that overflowed becomes finite, so that it is still counted."""
    np.abs(differences, out=differences)
    if not differences.max(initial=0) < np.inf:
        differences[differences == np.inf] = np.finfo(np.float64).max
    return differences
