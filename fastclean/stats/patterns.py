"""Which combinations of columns are missing together, and in how many rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.axis import to_floats
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, Reduction, ask
from fastclean.engine.table import Chunk
from fastclean.stats.counts import COUNT, Tally

_WORD = 64
_DENSE = 16  # with gaps in no more columns, a chunk's patterns are counted in a plain array


@dataclass(frozen=True)
class Patterns:
    missing: pl.DataFrame
    """A Boolean column for each column asked about, and a row for each pattern, commonest first."""
    rows: pl.Series
    distinct: int
    """How many patterns there are, those beyond a limit included."""


def count_patterns(
    columns: Sequence[str], context: Context, limit: int | None = None
) -> Fit[Patterns]:
    """Exact counts, in one pass. With a `limit`, only that many of the commonest are held."""
    question = _Patterns(tuple(columns), context.allowance * max(len(columns), 1))
    tally = yield from ask(question)
    order, reverse = [COUNT, *question.words], [False] + [True] * len(question.words)
    kept, distinct = list[pl.DataFrame](), 0
    for counts in tally.partitions():
        distinct += counts.height
        kept.append(counts)
        if limit is not None:
            kept = [pl.concat(kept).top_k(limit, by=order, reverse=reverse)]
    counts = pl.concat(kept).sort(order, descending=[not flag for flag in reverse])
    words = [counts[word].to_numpy() for word in question.words]
    missing = [
        pl.Series(name, words[index // _WORD] & np.uint64(1 << index % _WORD) != 0)
        for index, name in enumerate(columns)
    ]
    return Patterns(pl.DataFrame(missing), counts[COUNT].alias("rows"), distinct)


@dataclass(frozen=True)
class _Patterns(Reduction[Tally]):
    """A pattern is a bit for each column, in words of 64."""

    names: tuple[str, ...]
    allowance: int

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(map(str, range(max(-(-len(self.names) // _WORD), 1))))

    def reduce(self, chunk: Chunk) -> Tally:
        found = (_gaps(chunk.frame.get_column(name)) for name in self.names)
        gaps = {index: mask for index, mask in enumerate(found) if mask is not None}
        height = chunk.frame.height
        if len(gaps) <= _DENSE:
            codes: NDArray[np.integer] = np.zeros(height, np.min_scalar_type(2 ** len(gaps) - 1))
            for mask in reversed(gaps.values()):
                codes += codes
                codes += mask
            rows = np.bincount(codes)
            seen = np.flatnonzero(rows)
            bits = {index: seen >> place & 1 != 0 for place, index in enumerate(gaps)}
            counts = self._packed(bits, len(seen)).with_columns(pl.Series(COUNT, rows[seen]))
        else:
            grouped = self._packed(gaps, height).group_by(self.words)
            counts = grouped.agg(pl.len().cast(pl.Int64).alias(COUNT))
        tally = Tally(self.words, chunk.scratch, self.allowance)
        tally.add(counts, distinct=True)
        return tally

    def merge(self, earlier: Tally, later: Tally) -> Tally:
        return earlier.merged(later)

    def _packed(self, gaps: dict[int, NDArray[np.bool_]], height: int) -> pl.DataFrame:
        octets = np.zeros((len(self.words), 8, height), dtype=np.uint8)
        for index, mask in gaps.items():
            octets[index // _WORD, index // 8 % 8] |= mask * np.uint8(1 << index % 8)
        words = np.ascontiguousarray(octets.transpose(0, 2, 1)).view("<u8")
        return pl.DataFrame([pl.Series(n, word.ravel()) for n, word in zip(self.words, words)])


def _gaps(cells: pl.Series) -> NDArray[np.bool_] | None:
    """Where the cells are missing, unless it is plain that none is."""
    cells = cells.alias("")
    if cells.dtype.is_float() and math.isnan(cells.sum()):  # far quicker than looking for a NaN
        return np.isnan(to_floats(cells))
    return cells.is_null().to_numpy() if cells.has_nulls() else None
