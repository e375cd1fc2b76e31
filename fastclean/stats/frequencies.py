"""How often each number occurs: all of them if they are few, and otherwise those at the ends.

Everything here starts from a sorted chunk. NumPy's sort is vectorised, and takes less time than
a hash table or `np.histogram` does.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fastclean.columns.axis import Floats, Integers, Numbers
from fastclean.columns.missing import is_missing
from fastclean.columns.names import col
from fastclean.engine.questions import Reduction
from fastclean.engine.table import Chunk
from fastclean.stats.moments import Moments, Spread
from fastclean.stats.shapes import Strip

MOST_DISTINCT = 100_000
ENDS = 24
"""The distinct values that are always kept, at each end."""
_SKELETON = 2**17


@dataclass(frozen=True)
class Frequencies:
    values: Floats
    """Distinct and sorted, with any infinities."""
    counts: Integers
    present: int
    missing: int
    complete: bool = True

    @classmethod
    def of(cls, ordered: Floats) -> Frequencies:
        """Of sorted values, which have their NaNs at the end."""
        present = int(ordered.searchsorted(np.nan))
        is_new = ordered[1:present] != ordered[: max(present - 1, 0)]
        if complete := bool(np.count_nonzero(is_new) < MOST_DISTINCT):
            values, counts = runs(ordered[:present])
        else:
            starts = np.flatnonzero(is_new)[[ENDS - 1, -ENDS]] + 1
            values, counts = runs(np.r_[ordered[: starts[0]], ordered[starts[1] : present]])
        return cls(values, counts, present, len(ordered) - present, complete)

    def then(self, later: Frequencies) -> Frequencies:
        complete = self.complete and later.complete
        a, b = (self, later) if complete else (self.ends(), later.ends())
        values, counts = np.concatenate([a.values, b.values]), np.concatenate([a.counts, b.counts])
        order = values.argsort(kind="stable")  # which merges two sorted runs in linear time
        values, counts = values.take(order), counts.take(order)
        if (is_shared := values[1:] == values[:-1]).any():
            counts[1:] += counts[:-1] * is_shared
            lasts = np.flatnonzero(np.append(~is_shared, True))
            values, counts = values.take(lasts), counts.take(lasts)
        both = Frequencies(values, counts, a.present + b.present, a.missing + b.missing, complete)
        return both if complete and len(values) <= MOST_DISTINCT else both.ends()

    @property
    def distinct(self) -> int | None:
        return len(self.values) if self.complete else None

    def ends(self) -> Frequencies:
        if len(self.values) <= 2 * ENDS:
            return self
        kept = np.r_[:ENDS, -ENDS:0]
        return replace(self, values=self.values[kept], counts=self.counts[kept], complete=False)

    def where(self, kept: np.typing.NDArray[np.bool_]) -> Frequencies:
        present = self.present - int(self.counts[~kept].sum())
        return replace(self, values=self.values[kept], counts=self.counts[kept], present=present)

    def finite(self) -> Frequencies:
        all_finite = len(sorted_finite(self.values)) == len(self.values)
        return self if all_finite else self.where(np.isfinite(self.values))


@dataclass(frozen=True)
class CountEach(Reduction[Frequencies]):
    values: Numbers

    @property
    def columns(self) -> tuple[str, ...]:
        return self.values.columns

    def reduce(self, chunk: Chunk) -> Frequencies:
        return Frequencies.of(np.sort(self.values.numbers(chunk.frame)))

    def merge(self, earlier: Frequencies, later: Frequencies) -> Frequencies:
        return earlier.then(later)


@dataclass(frozen=True)
class Outline:
    """All that one look at a column of numbers tells."""

    frequencies: Frequencies
    spread: Spread
    strip: Strip
    skeleton: list[Floats]
    """Evenly spaced values of each sorted chunk, which place a rank far better than a sample."""


@dataclass(frozen=True)
class Outlining(Reduction[Outline]):
    values: Numbers
    table_rows: int | None

    @property
    def columns(self) -> tuple[str, ...]:
        return self.values.columns

    def reduce(self, chunk: Chunk) -> Outline:
        values = self.values.numbers(chunk.frame)
        ordered = np.sort(values)
        finite = sorted_finite(ordered)
        skeleton: Floats = np.empty(0)
        if self.table_rows and self.table_rows > MOST_DISTINCT:  # or all of them are counted
            step = self.table_rows // _SKELETON + 1
            skeleton = finite[np.random.default_rng(chunk.index).integers(step) :: step].copy()
        strip = Strip.of(values, self.table_rows)
        return Outline(Frequencies.of(ordered), spread_of(finite), strip, [skeleton])

    def merge(self, earlier: Outline, later: Outline) -> Outline:
        return Outline(
            earlier.frequencies.then(later.frequencies),
            Moments(self.values).merge(earlier.spread, later.spread),
            earlier.strip.then(later.strip),
            earlier.skeleton + later.skeleton,
        )


@dataclass(frozen=True)
class CountBelow(Reduction[Integers]):
    """How many finite values are less than each edge."""

    values: Numbers
    edges: tuple[float, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.values.columns

    def reduce(self, chunk: Chunk) -> Integers:
        return sorted_finite(np.sort(self.values.numbers(chunk.frame))).searchsorted(self.edges)

    def merge(self, earlier: Integers, later: Integers) -> Integers:
        return earlier + later


@dataclass(frozen=True)
class Hashes:
    """A number for each value of any dtype. There are never more of them than of the values."""

    column: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def numbers(self, frame: pl.DataFrame) -> Floats:
        dtype = frame.get_column(self.column).dtype
        value = col(self.column)
        if dtype == pl.Categorical:  # whose codes differ from one process to another
            value = value.cast(pl.String)
        hashes = pl.lit(0.0) if dtype == pl.Object else value.hash().cast(pl.Float64)
        numbers = pl.when(is_missing(self.column, dtype)).then(np.nan).otherwise(hashes)
        return frame.lazy().select(numbers).collect(engine="in-memory").to_series().to_numpy()


@dataclass(frozen=True)
class Without:
    """The values, with these codes taken for missing."""

    values: Numbers
    codes: tuple[float, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.values.columns

    def numbers(self, frame: pl.DataFrame) -> Floats:
        values = self.values.numbers(frame)
        values = np.where(np.isin(values, self.codes), np.nan, values)
        values.flags.writeable = False
        return values


def runs(ordered: Floats) -> tuple[Floats, Integers]:
    """The distinct values, and how often each occurs."""
    is_edge = np.ones(len(ordered) + 1, dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_edge[1:-1])
    edges = np.flatnonzero(is_edge)
    return ordered[edges[:-1]] + 0.0, edges[1:] - edges[:-1]


def sorted_finite(ordered: Floats) -> Floats:
    return ordered[ordered.searchsorted(-np.inf, "right") : ordered.searchsorted(np.inf)]


def spread_of(ordered: Floats, counts: Integers | None = None) -> Spread:
    if not len(ordered):
        return Spread(0, np.nan, 0.0)
    count = len(ordered) if counts is None else int(counts.sum())
    pivot = ordered[len(ordered) // 2]  # so that a constant column has no spread at all

    def total(values: Floats) -> float:
        return float((values if counts is None else values * counts).sum())

    with np.errstate(over="ignore", invalid="ignore"):
        centred = ordered - pivot
        centred -= (shift := total(centred) / count)
        return Spread(count, float(pivot + shift), total(np.square(centred, out=centred)))
