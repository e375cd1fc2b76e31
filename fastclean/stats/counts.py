"""Exact counts of distinct values, which spill by hash when there are too many."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from fastclean.columns.missing import as_key
from fastclean.columns.names import HIDDEN, col
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, Reduction, ask
from fastclean.engine.scratch import Scratch
from fastclean.engine.table import Chunk
from fastclean.files.source import Part

COUNT = HIDDEN + "count"

_BUCKETS = 32
_OVERHEAD = 8  # grouping a frame takes several times its size


@dataclass
class Tally:
    """Frames of keys and `COUNT`, in which a key may occur more than once."""

    keys: tuple[str, ...]
    scratch: Scratch
    allowance: int
    frames: list[pl.DataFrame] = field(default_factory=list)
    size: float = 0
    spilled: dict[int, list[Part]] = field(default_factory=dict)
    depth: int = 0

    def add(self, frame: pl.DataFrame) -> None:
        self.frames.append(frame)
        self.size += _OVERHEAD * (frame.estimated_size() + 8 * frame.height)
        if self.size > self.allowance and len(self.frames) > 1:
            before, combined = self.size, self._combined()
            self.size = before * combined.height / max(sum(f.height for f in self.frames), 1)
            self.frames = [combined]
            if self.size > self.allowance / 2 and combined.height > _BUCKETS:
                self._spill()

    def partitions(self) -> Iterator[pl.DataFrame]:
        """At least one frame. Each key is in just one, once, with its whole count."""
        if not self.spilled:
            yield self._combined()
            return
        self._spill()
        for _, parts in sorted(self.spilled.items()):
            bucket = Tally(self.keys, self.scratch, self.allowance, depth=self.depth + 1)
            for part in parts:
                bucket.add(part.load([*self.keys, COUNT]))
            yield from bucket.partitions()

    def _combined(self) -> pl.DataFrame:
        return pl.concat(self.frames).group_by(map(col, self.keys)).agg(pl.col(COUNT).sum())

    def _spill(self) -> None:
        if self.frames:
            frame = pl.concat(self.frames)
            bucket = (frame.drop(COUNT).hash_rows(self.depth) // 2**32 % _BUCKETS).alias(HIDDEN)
            pieces = frame.hstack([bucket]).partition_by(HIDDEN, include_key=False, as_dict=True)
            for (index,), piece in pieces.items():
                self.spilled.setdefault(index, []).append(self.scratch.spill(piece))
        self.frames, self.size = [], 0


@dataclass(frozen=True)
class _Counts(Reduction[Tally]):
    keys: tuple[str, ...]
    allowance: int

    @property
    def columns(self) -> tuple[str, ...]:
        return self.keys

    def reduce(self, chunk: Chunk) -> Tally:
        dtypes = [chunk.frame.get_column(name).dtype for name in self.keys]
        # Labels become text only once they are counted: as codes they group faster.
        early = [as_key(n, t) if t.is_float() else col(n) for n, t in zip(self.keys, dtypes)]
        counts = chunk.frame.lazy().group_by(early).agg(pl.len().cast(pl.Int64).alias(COUNT))
        tally = Tally(self.keys, chunk.scratch, self.allowance)
        tally.add(counts.with_columns(map(as_key, self.keys, dtypes)).collect())
        return tally

    def merge(self, earlier: Tally, later: Tally) -> Tally:
        for frame in later.frames:
            earlier.add(frame)
        return earlier


def count_values(keys: tuple[str, ...], context: Context) -> Fit[Tally]:
    """How often each combination of keys occurs. Missing is a value, and labels become text."""
    return ask(_Counts(keys, context.allowance * len(keys)))


def mode(column: str, context: Context) -> Fit[pl.Series]:
    """The commonest value, the smallest if several tie, or null if there is none."""
    tally = yield from count_values((column,), context)
    dtype, value = context.schema[column], col(column)
    usable = value.is_finite() if dtype.is_float() else value.is_not_null()
    order = [pl.col(COUNT), value.cast(dtype) if isinstance(dtype, pl.Enum) else value]

    def best(counts: pl.DataFrame) -> pl.DataFrame:
        return counts.filter(usable).top_k(1, by=order, reverse=[False, True])

    winner = best(pl.concat(map(best, tally.partitions()))).get_column(column)
    return winner if len(winner) else winner.extend_constant(None, 1)
