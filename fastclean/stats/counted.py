"""Populations held as values and counts: in full, or with lumps in place of what does not matter.

A column with too many values to count is read once more, keeping only those near the points that
its statistics hinge on. The rest are counted in lumps. A result that is the same wherever the lumps
lie within their spans is exact.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastclean.columns.axis import Floats, Integers, Numbers
from fastclean.engine.questions import Fit, Reduction, known
from fastclean.engine.table import Chunk
from fastclean.stats.frequencies import runs, sorted_finite, spread_of
from fastclean.stats.moments import Spread
from fastclean.stats.population import Population
from fastclean.stats.ranks import Quantile, neighbours
from fastclean.stats.selection import Window


@dataclass(frozen=True)
class Counted(Population):
    """One group of sorted finite values."""

    values: Floats
    counts: Integers
    spread: Spread | None = None
    """The true one, where the values are only stand-ins."""

    @classmethod
    def of(cls, values: Floats, counts: Integers, spread: Spread | None = None) -> Counted:
        order = values.argsort(kind="stable")  # which is quick on a few sorted runs
        return cls(values[order], counts[order], spread)

    def quantiles(self, quantiles: Sequence[Quantile]) -> Fit[tuple[Integers, list[Floats]]]:
        size, through, results = self.counts.sum(keepdims=True), np.cumsum(self.counts), []
        values = self.values if len(self.values) else np.array([np.nan])
        for quantile in quantiles:
            *ranks, fraction = neighbours(quantile, size)
            low, high = (values[through.searchsorted(rank, "right")] for rank in ranks)
            results.append(quantile.between(low, high, fraction))
        return known((size, results))

    def moments(self) -> Fit[tuple[Integers, Floats, Floats]]:
        spread, unit = self.spread, 1.0
        if not spread:  # a power of two as the unit keeps the squares in range, and every bit
            unit = math.ldexp(0.5, math.frexp(np.abs(self.values).max(initial=0))[1])
            spread = spread_of(self.values / unit, self.counts)
        mean, sd = spread.mean * unit, spread.sd * unit
        return known((np.array([spread.count]), np.array([mean]), np.array([sd])))

    def deviations(self, centre: Floats, *, nonzero: bool = False) -> Counted:
        with np.errstate(over="ignore"):
            distances = np.minimum(np.abs(self.values - centre), np.finfo(np.float64).max)
        kept = distances > 0 if nonzero else slice(None)
        return Counted.of(distances[kept], self.counts[kept])

    def below(self, edges: Floats) -> Fit[Integers]:
        """How many values are less than each edge."""
        return known(np.r_[0, np.cumsum(self.counts)][self.values.searchsorted(edges)])


@dataclass
class Lumped:
    cuts: Floats
    """They run from -inf to inf, and a span holds its lower cut."""
    sizes: Integers
    """Of the spans that were not kept, and 0 for the others."""
    kept: list[tuple[Floats, Integers]] | None
    """None if they were too many."""

    def extremes(self, centre: float, spread: Spread) -> list[Counted]:
        """With every lump as near to `centre` as it could be, and as far from it."""
        if self.kept is None:
            return []
        used, largest = self.sizes > 0, np.finfo(np.float64).max
        low = np.maximum(self.cuts[:-1][used], -largest)
        high = np.nextafter(self.cuts[1:][used], -np.inf)
        values, counts = zip(*self.kept)
        return [
            Counted.of(np.r_[*values, lumps], np.r_[*counts, self.sizes[used]], spread)
            for lumps in (np.where(high < centre, high, low), np.where(high < centre, low, high))
        ]


@dataclass(frozen=True)
class Lump(Reduction[Lumped]):
    """Keep the values in `windows`, and count the others between those and the `edges`."""

    values: Numbers
    windows: tuple[Window, ...]
    """Sorted, and apart."""
    edges: tuple[float, ...]
    capacity: int

    @property
    def columns(self) -> tuple[str, ...]:
        return self.values.columns

    def reduce(self, chunk: Chunk) -> Lumped:
        values = sorted_finite(np.sort(self.values.numbers(chunk.frame)))
        windows = np.array(self.windows)
        windows[:, 1] = np.nextafter(windows[:, 1], np.inf)
        cuts = np.unique(np.r_[-np.inf, windows.ravel(), self.edges, np.inf])
        inside = windows.ravel().searchsorted(cuts[:-1], "right") % 2 == 1
        kept = np.concatenate([values[start:stop] for start, stop in values.searchsorted(windows)])
        return Lumped(cuts, np.where(inside, 0, np.diff(values.searchsorted(cuts))), [runs(kept)])

    def merge(self, earlier: Lumped, later: Lumped) -> Lumped:
        earlier.sizes += later.sizes
        if earlier.kept is not None and later.kept is not None:
            earlier.kept += later.kept
            if sum(len(values) for values, _ in earlier.kept) > self.capacity:
                earlier.kept = None
        return earlier
