"""Aggregates that plots are drawn from. Their size does not depend on the table's."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.axis import Floats, Integers, Numbers
from fastclean.engine.questions import Reduction
from fastclean.engine.table import Chunk
from fastclean.stats.moments import finite

DRAWABLE = 1e300
"""Past this, the width of a range may overflow."""

_BINS = 40
_STRETCHES = 1000
_CLOUD = 1000
_CELLS = 160


@dataclass(frozen=True)
class Histogram:
    edges: Floats
    counts: Floats
    below: float
    """The finite values that lie before the first bin."""
    above: float

    @classmethod
    def from_ranks(cls, edges: Floats, ranks: Floats | Integers, total: float) -> Histogram:
        """`ranks` counts the values that are less than each edge."""
        return cls(edges, np.diff(ranks) * 1.0, float(ranks[0]), float(total - ranks[-1]))


def bin_edges(summaries: Iterable[Sequence[float]], whole: bool) -> Floats:
    """Bins of a round width over the bulk of each five-number summary.

    Far values are left out, so that they cannot squeeze the rest into one bin.
    """
    ends = []
    for least, q1, _, q3, most in summaries:
        reach = 5 * (q3 - q1) or math.inf
        ends += [max(least, q1 - reach), min(most, q3 + reach)]
    low, high = np.clip([min(ends), max(ends)], -DRAWABLE, DRAWABLE).tolist()
    rough = max((high - low) / _BINS or abs(low) / _BINS or 1, abs(low) * 1e-12, 1e-300)
    power = 10.0 ** math.floor(math.log10(rough))
    width = next(power * m for m in (1, 2, 5, 10) if power * m >= rough * 0.7)
    width = max(width, 1) if whole else width
    # Rounded data has ties on round edges, which the last bit would share out unevenly.
    shift = 0.5 if whole and width < 2**40 else width / 1000
    first, last = (math.floor((end + shift) / width) for end in (low, high))
    edges: Floats = (first + np.arange(last - first + 2.0)) * width - shift
    return edges


@dataclass(frozen=True)
class Draw:
    """A sample of finite values, for a histogram whose bins cannot be known before the pass."""

    values: Floats
    weights: Floats
    """How many rows each stands for."""

    @classmethod
    def of(cls, values: Floats, weight: float) -> Draw:
        values = finite(values)
        return cls(values, np.full(len(values), weight))

    @property
    def is_exact(self) -> bool:
        return bool((self.weights == 1).all())

    def then(self, later: Draw, size: int) -> Draw:
        both = Draw(np.r_[self.values, later.values], np.r_[self.weights, later.weights])
        if len(both.values) <= 2 * size:
            return both
        values = both.quantiles((np.arange(size) + 0.5) / size)
        return Draw.of(values, float(both.weights.sum()) / size)

    def quantiles(self, shares: Floats) -> Floats:
        found: Floats = np.quantile(
            self.values, shares, weights=self.weights, method="inverted_cdf"
        )
        return found

    def histogram(self, edges: Floats) -> Histogram:
        bins = edges.searchsorted(self.values, "right")
        counts = np.bincount(bins, self.weights, len(edges) + 1)
        return Histogram.from_ranks(edges, np.cumsum(counts[:-1]), counts.sum())


@dataclass(frozen=True)
class Cloud:
    """Evenly spaced rows of two columns, for a plot whose ranges cannot be known beforehand."""

    points: Floats
    """Two rows: x and y."""
    rows: Integers
    """How many each point stands for."""

    @classmethod
    def of(cls, x: Floats, y: Floats, chosen: NDArray[np.bool_]) -> Cloud:
        places = np.flatnonzero(chosen & np.isfinite(x) & np.isfinite(y))
        firsts = np.arange(0, len(places), len(places) // _CLOUD + 1)
        points = np.stack([x[places[firsts]], y[places[firsts]]])
        return cls(points, np.diff(firsts, append=len(places)))

    def then(self, later: Cloud) -> Cloud:
        rows = np.r_[self.rows, later.rows]
        stretches = (rows.cumsum() - rows) // (rows.sum() // _CLOUD + 1)
        firsts = np.unique(stretches, return_index=True)[1]
        return Cloud(np.c_[self.points, later.points][:, firsts], np.add.reduceat(rows, firsts))


@dataclass(frozen=True)
class Strip:
    """The least and greatest value in each stretch of rows. A short table keeps every row."""

    rows: Integers
    """Where each stretch starts."""
    low: Floats
    high: Floats
    height: int

    @classmethod
    def of(cls, values: Floats, table_rows: int | None) -> Strip:
        step = max(1, max(table_rows or 0, len(values)) // _STRETCHES)
        rows = np.arange(0, len(values), step)
        return cls(
            rows, np.fmin.reduceat(values, rows), np.fmax.reduceat(values, rows), len(values)
        )

    def then(self, later: Strip) -> Strip:
        rows = np.concatenate([self.rows, later.rows + self.height])
        low, high = np.concatenate([self.low, later.low]), np.concatenate([self.high, later.high])
        height = self.height + later.height
        if len(rows) > 3 * _STRETCHES:
            _, starts = np.unique(rows * _STRETCHES // height, return_index=True)
            rows = rows[starts]
            low, high = np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)
        return Strip(rows, low, high, height)

    def points(self) -> tuple[Integers, Floats]:
        """The rows and values of each stretch's finite extremes."""
        rows, values = np.r_[self.rows, self.rows], np.r_[self.low, self.high]
        kept = np.isfinite(values) & np.r_[self.low != self.high, np.ones(len(self.rows), bool)]
        return rows[kept], values[kept]


@dataclass(frozen=True)
class Plane(Reduction[pl.DataFrame]):
    """Two columns on a grid: for each cell in use, its first point `x` and `y`, and its `rows`.

    A row is `marked` if `flag` is true, or without one, if it lies outside either column's fences.
    """

    axes: tuple[Numbers, Numbers]
    ranges: tuple[tuple[float, float], ...]
    fences: tuple[tuple[float, float], ...]
    flag: str | None

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.axes[0].columns, *self.axes[1].columns, *filter(None, [self.flag]))

    def reduce(self, chunk: Chunk) -> pl.DataFrame:
        points = pl.DataFrame({n: axis.numbers(chunk.frame) for n, axis in zip("xy", self.axes)})
        inside = [pl.col(name).is_between(*fence) for name, fence in zip("xy", self.fences)]
        marked = chunk.frame.get_column(self.flag) if self.flag else ~pl.all_horizontal(inside)
        cells = {
            f"{name}_cell": ((pl.col(name) - low) / (high - low or 1) * _CELLS).round()
            for name, (low, high) in zip("xy", self.ranges)
        }
        return _by_cell(
            points.with_columns(marked=marked.fill_null(False), rows=pl.lit(1, pl.Int64), **cells)
            .filter(pl.col("x").is_finite(), pl.col("y").is_finite())
        )  # fmt: skip

    def merge(self, earlier: pl.DataFrame, later: pl.DataFrame) -> pl.DataFrame:
        return _by_cell(pl.concat([earlier, later]))


def _by_cell(points: pl.DataFrame) -> pl.DataFrame:
    cells = points.group_by("x_cell", "y_cell", "marked", maintain_order=True)
    return cells.agg(pl.col("x", "y").first(), pl.col("rows").sum())
