"""Exact order statistics of a stream, usually in one pass.

A sample brackets each wanted rank. One pass counts the values below each bracket and keeps those
inside, and the answer is selected among the few kept. A bracket that misses, or holds too many,
costs another pass and never the answer.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fastclean.columns.axis import Floats, Integers, Numbers
from fastclean.engine.questions import Compute, Fit, Reduction, ask
from fastclean.engine.table import Chunk

Window = tuple[float, float]

STANDARD_ERRORS = 4.0
"""Half a bracket's width. It misses once in about 15,000 times."""
_LEAST_KEPT = 256  # for each window, so that a thinned pass still narrows it


@dataclass
class _Counted:
    finite: int
    counts: Integers
    kept: list[Floats]
    size: int
    stride: int = 1
    """Above 1, `kept` overflowed and is only a sample."""


@dataclass(frozen=True, eq=False)  # never shared, since selecting rearranges what was kept
class _Count(Reduction[_Counted]):
    values: Numbers
    windows: tuple[Window, ...]
    capacity: int

    @property
    def columns(self) -> tuple[str, ...]:
        return self.values.columns

    def reduce(self, chunk: Chunk) -> _Counted:
        from fastclean.kernels.windows import census

        finite, counts, kept = census(self.values.numbers(chunk.frame), np.array(self.windows))
        return _Counted(finite, counts, [kept], len(kept))

    def merge(self, earlier: _Counted, later: _Counted) -> _Counted:
        earlier.finite += later.finite
        earlier.counts += later.counts
        for kept in later.kept:
            if earlier.stride > 1:
                kept = kept[earlier.finite % earlier.stride :: earlier.stride].copy()
            earlier.kept.append(kept)
            earlier.size += len(kept)
        while earlier.size > self.capacity:
            earlier.kept = [np.concatenate(earlier.kept)[::2].copy()]
            earlier.size, earlier.stride = len(earlier.kept[0]), 2 * earlier.stride
        return earlier


class Census:
    """What a pass found. The windows' ends are `edges`, and span i lies between i and i + 1."""

    def __init__(self, windows: Sequence[Window], state: _Counted) -> None:
        self.size = state.finite
        ends: dict[float, list[int]] = {}
        for (low, high), counts in zip(windows, state.counts.tolist()):
            ends |= {high: counts[2:], low: counts[:2]}
        ends |= {-math.inf: [0, 0], math.inf: [self.size, self.size]}
        self.edges: Floats = np.array(sorted(ends))
        self.below, self.through = np.array([ends[edge] for edge in sorted(ends)]).T
        self.span_sizes: Integers = self.below[1:] - self.through[:-1]
        self.is_kept = np.isin(self.edges[:-1], [low for low, high in windows if low < high])
        self.complete = state.stride == 1
        self.kept: Floats = np.concatenate(state.kept)
        state.kept.clear()

    def span_of(self, rank: int) -> tuple[int, bool]:
        """Where a rank lies: in this span, or tied with the edge that ends it."""
        edge = int(np.searchsorted(self.through, rank, side="right"))
        return edge - 1, bool(self.below[edge] <= rank)

    def select(self, ranks: Iterable[int]) -> dict[int, float]:
        """The values at those of these ranks that this pass can settle."""
        found, positions = {}, {}
        kept_before = np.cumsum(self.span_sizes * self.is_kept) - self.span_sizes
        for rank in ranks:
            span, tied = self.span_of(rank)
            if tied:
                found[rank] = float(self.edges[span + 1])
            elif self.complete and self.is_kept[span]:
                positions[rank] = int(kept_before[span] + rank - self.through[span])
        arrange(self.kept, sorted(positions.values()))
        return found | {rank: float(self.kept[at]) for rank, at in positions.items()}

    def narrower(self, ranks: Iterable[int]) -> list[Window]:
        """Windows for another pass, to find ranks that this one did not settle."""
        self.kept.sort()
        brackets = []
        for rank in ranks:
            span, _ = self.span_of(rank)
            low, high = self.edges[span : span + 2].tolist()
            sample = self.kept[self.kept.searchsorted(low, "right") : self.kept.searchsorted(high)]
            start, end = bracket(sample, (rank - self.through[span]) / self.span_sizes[span])
            brackets.append((max(start, low), min(end, high)))
        # Cut where they overlap: merged, they might cover the whole span again.
        edges = sorted({edge for window in brackets for edge in window})
        between = [
            (a, b)
            for a, b in itertools.pairwise(edges)
            if any(s <= a and b <= e for s, e in brackets)
        ]
        return sorted({*between, *((s, e) for s, e in brackets if s == e)})

    def deviations(self, centre: float, guess: float, ranks: Iterable[int]) -> dict[int, float]:
        """The absolute deviations at these ranks, if they lie among the values kept."""
        if not self.complete:
            return {}
        at_edges = np.abs(self.edges - centre)
        unseen = ~self.is_kept & (self.span_sizes > 0)
        nearest = np.minimum(at_edges[:-1], at_edges[1:])
        nearest[(self.edges[:-1] < centre) & (centre < self.edges[1:])] = 0
        farthest = np.maximum(at_edges[:-1], at_edges[1:])
        inner = unseen & (farthest <= guess)
        # Only between these is each unseen value known to be on the side where it is counted.
        least = farthest[inner].max(initial=0)
        most = nearest[unseen & ~inner].min(initial=math.inf)
        kept = np.abs(np.subtract(self.kept, centre, out=self.kept), out=self.kept)
        ties = sorted(zip(at_edges[1:-1].tolist(), (self.through - self.below)[1:-1].tolist()))
        skipped = int(self.span_sizes[inner].sum())
        found = _select_with_ties(kept, ties, [rank - skipped for rank in ranks])
        return {rank + skipped: value for rank, value in found.items() if least <= value <= most}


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


def survey(values: Numbers, windows: Sequence[Window], allowance: int) -> Fit[Census]:
    capacity = max(allowance // 16, _LEAST_KEPT * len(windows))  # joining them needs a copy
    state = yield from ask(_Count(values, tuple(windows), capacity))
    return (yield from ask(Compute(lambda: Census(windows, state))))


def settle(
    values: Numbers, census: Census, ranks: Iterable[int], allowance: int
) -> Fit[dict[int, float]]:
    """The values at these ranks, from 0, with as many more passes as that takes."""
    wanted = set(ranks)
    found = yield from ask(Compute(lambda: census.select(wanted)))
    if wanted := wanted - found.keys():
        windows = census.narrower(wanted)
        census.kept = np.empty(0)
        census.complete = False
        again = yield from survey(values, windows, allowance)
        found |= yield from settle(values, again, wanted, allowance)
    return found


def arrange(values: Floats, positions: Sequence[int]) -> None:
    """Put the right value at each sorted position. NumPy vectorises only one at a time."""
    if positions:
        middle = len(positions) // 2
        at = positions[middle]
        if at == len(values) - 1:  # as for the lower of two neighbours
            largest = values.argmax()
            values[at], values[largest] = values[largest], values[at]
        else:
            values.partition(at)
        arrange(values[:at], [p for p in positions[:middle] if p < at])
        arrange(values[at + 1 :], [p - at - 1 for p in positions[middle:] if p > at])


def _select_with_ties(
    values: Floats, ties: Sequence[tuple[float, int]], ranks: Sequence[int]
) -> dict[int, float]:
    """Select among `values` together with sorted `(value, copies)` pairs."""
    ties = [(value, copies) for value, copies in ties if copies]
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
    arrange(values, sorted(positions.values()))
    return found | {rank: float(values[at]) for rank, at in positions.items()}
