"""Exact counts of distinct values, which spill by hash when there are too many."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from fastclean.columns.missing import as_key
from fastclean.columns.names import HIDDEN, col, pick
from fastclean.engine.budget import MB, Budget, too_small
from fastclean.engine.passes import Context
from fastclean.engine.plans import collected
from fastclean.engine.questions import Fit, Reduction, ask, gather
from fastclean.engine.scratch import Scratch, compacted
from fastclean.engine.table import Chunk
from fastclean.errors import MemoryLimitError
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
    distinct: bool = False
    """Whether there is one frame, in which no key repeats."""

    def add(self, frame: pl.DataFrame, distinct: bool = False) -> None:
        self.distinct = distinct and not self.frames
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
            yield self.frames[0] if self.distinct else self._combined()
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
class Counts(Reduction[Tally]):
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
        counts = counts.with_columns(map(as_key, self.keys, dtypes))
        tally.add(collected(counts, chunk.frame.height), distinct=True)
        return tally

    def merge(self, earlier: Tally, later: Tally) -> Tally:
        for frame in later.frames:
            earlier.add(frame)
        return earlier


def count_values(keys: tuple[str, ...], context: Context) -> Fit[Tally]:
    """How often each combination of keys occurs. Missing is a value, and labels become text."""
    return ask(Counts(keys, context.allowance * len(keys)))


@dataclass(frozen=True)
class GroupLimit:
    """A fit holds every group's key and statistics, so it can have only so many groups."""

    by: tuple[str, ...]
    columns: int
    allowance: int

    @classmethod
    def of(cls, by: tuple[str, ...], columns: int, context: Context) -> "GroupLimit":
        return cls(by, columns, context.allowance * (len(by) + columns))

    def allows(self, groups: int, key_bytes: float) -> bool:
        return self._bytes(groups, key_bytes) <= max(self.allowance, MB // 10)

    def refusal(self, context: Context) -> Fit[MemoryLimitError]:
        """Counts the groups, to say what limit they need."""
        groups, key_bytes = 0, 0.0
        for counts in (yield from count_values(self.by, context)).partitions():
            groups += counts.height
            key_bytes += pick(counts, self.by).estimated_size()
        budget = context.runtime.budget
        states = self._bytes(groups, key_bytes) * budget.states / max(self.allowance, 1)
        wanted = 1.01 * states  # shares are rounded down on the way to an allowance
        needed = bisect_left(range(2**50), wanted, key=lambda limit: Budget.of(limit).states)
        return too_small(budget.limit, needed, f"for the {groups:,} groups of {list(self.by)}")

    def _bytes(self, groups: int, key_bytes: float) -> float:
        return groups * (48 + 32 * len(self.by) + 64 * self.columns) + 2 * key_bytes


def mode(column: str, context: Context) -> Fit[pl.Series]:
    """The commonest value, the smallest if several tie, or null if there is none."""
    tally = yield from count_values((column,), context)
    usable, order = _candidates(column, context.schema[column])

    best: list[pl.DataFrame] = []
    for counts in tally.partitions():
        top = pl.concat([*best, counts]).filter(usable).top_k(1, by=order, reverse=[False, True])
        best = [compacted(top) if tally.spilled else top]
    winner = best[0].get_column(column).alias("")
    return winner if len(winner) else winner.extend_constant(None, 1)


def group_modes(columns: Sequence[str], by: tuple[str, ...], context: Context) -> Fit[pl.DataFrame]:
    """The `by` keys in sorted order, and each column's mode, which is null if there is none."""
    limit, keys = GroupLimit.of(by, len(columns), context), [*map(col, by)]

    def modes(column: str) -> Fit[pl.DataFrame]:
        usable, order = _candidates(column, context.schema[column])
        winners: list[pl.DataFrame] = []
        for counts in (yield from count_values((*by, column), context)).partitions():
            ranked = pl.concat([*winners, counts]).lazy()
            ranked = ranked.sort([usable, *order], descending=[True, True, False], nulls_last=True)
            winners = [compacted(ranked.filter(pl.struct(keys).is_first_distinct()).collect())]
            if not limit.allows(winners[0].height, pick(winners[0], by).estimated_size()):
                raise (yield from limit.refusal(context))
        value = pl.when(usable).then(col(column)).alias(column)
        return winners[0].sort(keys, nulls_last=True).select(*keys, value)

    found = yield from gather(map(modes, columns))
    return pick(found[0], by).hstack([f.get_column(name) for f, name in zip(found, columns)])


def _candidates(column: str, dtype: pl.DataType) -> tuple[pl.Expr, list[pl.Expr]]:
    """Which counted values can be a mode, and what ranks them: the count, then the value."""
    value = col(column)
    usable = value.is_finite() if dtype.is_float() else value.is_not_null()
    return usable, [pl.col(COUNT), value.cast(dtype) if isinstance(dtype, pl.Enum) else value]
