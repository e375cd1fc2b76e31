"""The edges of bins, and the mean or median of each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastclean.columns.axis import Axis, Floats, Integers
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, Reduction, ask
from fastclean.engine.table import Chunk
from fastclean.kernels import wants_kernel
from fastclean.rules.bins import bin_of
from fastclean.stats.moments import finite
from fastclean.stats.ranks import Hinge, Quantile
from fastclean.stats.whole import quantiles_of
lazy from fastclean.kernels.bins import bin_totals


def equal_depth(axes: Sequence[Axis], bins: int, context: Context) -> Fit[list[Floats | None]]:
    """Each column's inner edges, ties included, or None if it has no finite value."""
    found = yield from quantiles_of(axes, [Quantile(i / bins) for i in range(1, bins)], context)
    return [None if np.isnan(edges[0]) else edges for edges in found]


def equal_width(axis: Axis, bins: int) -> Fit[Floats | None]:
    low, high = yield from ask(_Extremes(axis))
    # Halved, which changes no digit, so that the range cannot overflow.
    return 2 * np.linspace(low / 2, high / 2, bins + 1)[1:-1] if low <= high else None


def bin_means(axis: Axis, edges: tuple[float, ...]) -> Fit[Floats]:
    """NaN for a bin with no finite value."""
    counts, sums = yield from ask(_Totals(axis, edges))
    with np.errstate(invalid="ignore"):
        means: Floats = sums / counts
    return means


def bin_medians(axis: Axis, edges: tuple[float, ...], context: Context) -> Fit[Floats]:
    """Bins are runs of the sorted column, so their medians are ranks of the whole."""
    counts, _ = yield from ask(_Totals(axis, edges))
    middles = (np.cumsum(counts) - (counts + 1) / 2)[counts > 0].tolist()
    medians = np.full(len(counts), np.nan)
    if middles:
        last = max(counts.sum() - 1, 1)
        ranks = [_AtRank(at / last, at) for at in middles]
        [medians[counts > 0]] = yield from quantiles_of([axis], ranks, context)
    return medians


@dataclass(frozen=True)
class _AtRank(Hinge):
    rank: float

    def position(self, sizes: Integers) -> Floats:
        return np.full(len(sizes), self.rank)


@dataclass(frozen=True)
class _Extremes(Reduction[tuple[float, float]]):
    axis: Axis

    @property
    def columns(self) -> tuple[str, ...]:
        return self.axis.columns

    def reduce(self, chunk: Chunk) -> tuple[float, float]:
        values = self.axis.numbers(chunk.frame)
        extremes = _extremes(values)
        return extremes if np.isfinite(extremes).all() else _extremes(finite(values))

    def merge(
        self, earlier: tuple[float, float], later: tuple[float, float]
    ) -> tuple[float, float]:
        return min(earlier[0], later[0]), max(earlier[1], later[1])


def _extremes(values: Floats) -> tuple[float, float]:
    return np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)


@dataclass(frozen=True)
class _Totals(Reduction[Floats]):
    """Each bin's count and sum of finite values."""

    axis: Axis
    edges: tuple[float, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.axis.columns

    def reduce(self, chunk: Chunk) -> Floats:
        values, edges = self.axis.numbers(chunk.frame), np.array(self.edges)
        if wants_kernel(2 * len(values)):
            return bin_totals(values, bin_of(values, edges), len(edges) + 1)
        values = finite(values)
        bins = bin_of(values, edges)
        return np.array([np.bincount(bins, each, len(edges) + 1) for each in [None, values]], float)

    def merge(self, earlier: Floats, later: Floats) -> Floats:
        return earlier + later
