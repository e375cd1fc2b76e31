"""Exact order statistics of a stream, usually in one pass.

A sample brackets each wanted rank. One pass counts the values below each bracket and keeps those
inside, and the answer is selected among the few kept. A bracket that misses, or holds too many,
costs another pass and never the answer.
"""

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.axis import Axis, Floats, Integers, Numbers, with_validity
from fastclean.engine.questions import Compute, Fit, Reduction, ask
from fastclean.engine.table import Chunk
from fastclean.kernels import wants_kernel
lazy from fastclean.kernels.windows import census

Window = tuple[float, float]
"""Both ends are inside."""

STANDARD_ERRORS = 3.5
"""Half a bracket's width. It misses once in about 2,000 times."""
_LEAST_KEPT = 256  # for each span, so that a thinned pass still narrows it
_COMMON = 200  # a value as common as 1 in this many is cheaper to count than to keep
_LARGEST = sys.float_info.max


@dataclass(frozen=True)
class Spans:
    """The finite numbers, cut at `edges`. Span i runs from edge i to just before edge i + 1."""

    edges: Floats
    is_kept: NDArray[np.bool_]
    last: Floats
    """The largest float in each span. Where that is also its first, counting it is enough."""

    @classmethod
    def of(cls, windows: Iterable[Window], ties: Iterable[float]) -> Spans:
        """Spans that keep what is in the windows, but for the `ties`, which are only counted."""
        ends = np.clip([*merged(windows), *((tie, tie) for tie in ties)], -_LARGEST, _LARGEST)
        with np.errstate(over="ignore"):
            starts, stops = ends[:, 0], np.nextafter(ends[:, 1], np.inf)
            edges = np.array(sorted({-_LARGEST, *starts.tolist(), *stops.tolist(), math.inf}))
            first, last = edges[:-1], np.nextafter(edges[1:], -np.inf)
        open_windows = np.sort(starts).searchsorted(first, "right") - np.sort(stops).searchsorted(
            first, "right"
        )
        return cls(edges, (open_windows > 0) & (first < last), last)

    @classmethod
    def around(cls, windows: Iterable[Window], sample: Floats) -> Spans:
        """With the values that a sorted sample shows to be common as the ties."""
        windows, run = merged(windows), max(len(sample) // _COMMON, 1)
        spaced = sample[::run]
        common = set(spaced[1:][spaced[1:] == spaced[:-1]].tolist())
        return cls.of(windows, (x for x in common if any(a <= x <= b for a, b in windows)))

    def census(self, numbers: Numbers, frame: pl.DataFrame) -> tuple[Integers, Floats]:
        """How many values are below each edge, and the values in the spans that are kept."""
        if wants_kernel(2 * frame.height):
            if isinstance(numbers, Axis):
                return census(self.edges, self.is_kept, *with_validity(numbers.series(frame)))
            return census(self.edges, self.is_kept, numbers.numbers(frame))
        values = numbers.numbers(frame)
        below, inside = [], np.zeros(len(values), dtype=bool)
        for edge, switches in zip(self.edges, np.diff(self.is_kept, prepend=False, append=False)):
            below.append(np.count_nonzero(less := values < edge))
            if switches:
                inside ^= less
        return np.array(below), values.compress(inside)


@dataclass
class _Counted:
    below: Integers
    kept: Floats
    size: int
    """How much of `kept` is in use."""
    stride: int = 1
    """Above 1, `kept` overflowed and is only a sample."""


@dataclass(frozen=True, eq=False)  # never shared, since selecting rearranges what was kept
class _Count(Reduction[_Counted]):
    values: Numbers
    spans: Spans
    capacity: int

    @property
    def columns(self) -> tuple[str, ...]:
        return self.values.columns

    def reduce(self, chunk: Chunk) -> _Counted:
        below, kept = self.spans.census(self.values, chunk.frame)
        return _Counted(below, kept, len(kept))

    def merge(self, earlier: _Counted, later: _Counted) -> _Counted:
        earlier.below = earlier.below + later.below
        kept = later.kept[earlier.below[-1] % earlier.stride : later.size : earlier.stride]
        while earlier.size + len(kept) > self.capacity:
            earlier.kept, kept = earlier.kept[: earlier.size : 2].copy(), kept[::2]
            earlier.size, earlier.stride = len(earlier.kept), 2 * earlier.stride
        size = earlier.size + len(kept)
        if size > len(earlier.kept):
            # One large array, since NumPy gets huge pages for those, and they fault far less.
            larger = np.empty(min(max(2 * size, 2**21), self.capacity))
            larger[: earlier.size] = earlier.kept[: earlier.size]
            earlier.kept = larger
        earlier.kept[earlier.size : size], earlier.size = kept, size
        return earlier


class Census:
    """What a pass found."""

    def __init__(self, spans: Spans, state: _Counted) -> None:
        self._first, self._last, self._is_kept = spans.edges[:-1], spans.last, spans.is_kept
        self._below: Integers = state.below - state.below[0]  # without the negative infinities
        self._sizes: Integers = self._below[1:] - self._below[:-1]
        self._complete = state.stride == 1
        self._kept = np.require(state.kept[: state.size], requirements="W")
        self.size = int(self._below[-1])

    def select(self, ranks: Iterable[int]) -> dict[int, float]:
        """The values at those of these ranks that this pass can settle."""
        found, positions = {}, {}
        kept_before = np.cumsum(self._sizes * self._is_kept) - self._sizes
        for rank in ranks:
            span = self._span_of(rank)
            if self._first[span] == self._last[span]:
                found[rank] = float(self._first[span]) + 0.0
            elif self._complete and self._is_kept[span]:
                positions[rank] = int(kept_before[span] + rank - self._below[span])
        return found | _at(self._kept, positions)

    def narrower(self, ranks: Iterable[int]) -> Spans:
        """Spans for another pass, to find ranks that this one did not settle."""
        kept, brackets, ends = np.sort(self._kept), [], []
        for rank in ranks:
            span = self._span_of(rank)
            first, last = self._first[span], self._last[span]
            sample = kept[kept.searchsorted(first) : kept.searchsorted(last, "right")]
            low, high = bracket(sample, (rank - self._below[span]) / self._sizes[span])
            brackets.append((float(max(low, first)), float(min(high, last))))
            ends += [float(first), *brackets[-1], float(last)]  # a miss must stay within this span
        # Counting the ends apart makes each span smaller than the last, whatever the ties.
        return Spans.of(brackets, ends)

    def deviations(self, centre: float, guess: float, ranks: Iterable[int]) -> dict[int, float]:
        """The absolute deviations at these ranks, if they lie among the values seen."""
        if not self._complete:
            return {}
        with np.errstate(over="ignore"):
            ends = np.abs([self._first - centre, self._last - centre])
            kept = np.abs(np.subtract(self._kept, centre, out=self._kept), out=self._kept)
        nearest, farthest = ends.min(axis=0), ends.max(axis=0)
        nearest[(self._first < centre) & (centre < self._last)] = 0
        tied = (self._first == self._last) & (self._sizes > 0)
        unseen = ~self._is_kept & ~tied & (self._sizes > 0)
        inner = unseen & (farthest <= guess)
        # Only between these is each unseen value known to be on the side where it is counted.
        least, most = farthest[inner].max(initial=0), nearest[unseen & ~inner].min(initial=_LARGEST)
        ties = sorted(zip(nearest[tied].tolist(), self._sizes[tied].tolist()))
        skipped = int(self._sizes[inner].sum())
        found = _select_with_ties(kept, ties, [rank - skipped for rank in ranks])
        return {rank + skipped: value for rank, value in found.items() if least <= value <= most}

    def release(self) -> None:
        """Free the values kept, before another pass keeps more."""
        self._kept, self._complete = np.empty(0), False

    def _span_of(self, rank: int) -> int:
        return int(self._below.searchsorted(rank, "right")) - 1


def bracket(sample: Floats, share: float) -> Window:
    """Values of a sorted sample between which the population's quantile very likely lies."""
    size = len(sample)
    margin = STANDARD_ERRORS * (math.sqrt(size * share * (1 - share)) + 1)
    low, high = math.floor(share * size - margin), math.ceil(share * size + margin)
    return (
        float(sample[low]) if low >= 0 else -math.inf,
        float(sample[high]) if high < size else math.inf,
    )


def merged(windows: Iterable[Window]) -> list[Window]:
    result: list[Window] = []
    for low, high in sorted(windows):
        if result and low <= result[-1][1]:
            result[-1] = result[-1][0], max(result[-1][1], high)
        else:
            result.append((low, high))
    return result


def survey(values: Numbers, spans: Spans, allowance: int) -> Fit[Census]:
    capacity = max(allowance // 16, _LEAST_KEPT * int(spans.is_kept.sum()))  # growing needs a copy
    return Census(spans, (yield from ask(_Count(values, spans, capacity))))


def settle(
    values: Numbers, census: Census, ranks: Iterable[int], allowance: int
) -> Fit[dict[int, float]]:
    """The values at these ranks, from 0, with as many more passes as that takes."""
    wanted = set(ranks)
    found = yield from ask(Compute(lambda: census.select(wanted)))
    if wanted := wanted - found.keys():
        spans = census.narrower(wanted)
        census.release()
        again = yield from survey(values, spans, allowance)
        found |= yield from settle(values, again, wanted, allowance)
    return found


def arrange(values: Floats, positions: Sequence[int]) -> None:
    """Put the right value at each sorted position. NumPy vectorises only one at a time."""
    if positions:
        middle = len(positions) // 2
        at = positions[middle]
        if at in (0, len(values) - 1):  # as for the second of two neighbours
            extreme = values.argmax() if at else values.argmin()
            values[at], values[extreme] = values[extreme], values[at]
        else:
            values.partition(at)
        arrange(values[:at], [p for p in positions[:middle] if p < at])
        arrange(values[at + 1 :], [p - at - 1 for p in positions[middle:] if p > at])


def _at(values: Floats, positions: dict[int, int]) -> dict[int, float]:
    arrange(values, sorted(positions.values()))
    return {rank: float(values[at]) for rank, at in positions.items()}


def _select_with_ties(
    values: Floats, ties: Sequence[tuple[float, int]], ranks: Sequence[int]
) -> dict[int, float]:
    """Select among `values` together with sorted `(value, copies)` pairs."""
    smaller = [np.count_nonzero(values < value) for value, _ in ties]
    found, positions = {}, {}
    for rank in ranks:
        at = rank
        for (value, copies), below in zip(ties, smaller):
            if below <= at < below + copies:
                found[rank] = value
            if at < below + copies:
                break
            at -= copies
        if rank not in found and 0 <= at < len(values):
            positions[rank] = at
    return found | _at(values, positions)
