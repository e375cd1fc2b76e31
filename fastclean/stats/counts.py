"""Exact counts of distinct values, which spill by hash when there are too many."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from fastclean.columns.missing import as_key, is_label, nulls_as_nan
from fastclean.columns.names import HIDDEN, col, frame_of, pick
from fastclean.engine.budget import MB, Budget
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, Reduction, ask, gather
from fastclean.engine.scratch import Scratch, compacted
from fastclean.engine.table import Chunk
from fastclean.errors import MemoryLimitError
from fastclean.files.source import Part
from fastclean.files.streams import collected

COUNT = HIDDEN + "count"

_MOST_BUCKETS = 32
_LEAST_TO_SPLIT = 8 * MB  # of allowance; with less, each bucket's files would hold a few rows
_SHORT = 2**16  # rows, below which a query takes longer to start than to count
_OVERHEAD = 8  # grouping a frame takes several times its size


@dataclass
class Tally:
    """Frames of keys and `COUNT`, in which a key may occur more than once."""

    keys: tuple[str, ...]
    scratch: Scratch
    allowance: int
    buckets: int = _MOST_BUCKETS
    depth: int = 0
    frames: list[pl.DataFrame] = field(default_factory=list)
    size: float = 0
    spilled: dict[int, list[tuple[Part, float]]] = field(default_factory=dict)
    """Each bucket's files, with their sizes."""
    distinct: bool = False
    """Whether there is one frame, in which no key repeats."""

    def add(self, frame: pl.DataFrame, distinct: bool = False) -> None:
        self.distinct = distinct and not self.frames
        self.frames.append(frame)
        self.size += _size(frame)
        if self.size > self.allowance and len(self.frames) > 1:
            self.frames = [self._combined()]
            self.size = _size(self.frames[0])
            if self.size > self.allowance / 2 and self.frames[0].height > _MOST_BUCKETS:
                self._spill()

    def merged(self, later: Tally) -> Tally:
        """With one chunk's tally, which has not spilled."""
        for frame in later.frames:
            self.add(frame)
        return self

    def partitions(self) -> Iterator[pl.DataFrame]:
        """At least one frame. Each key is in just one, once, with its whole count."""
        if not self.spilled:
            yield self.frames[0] if self.distinct else self._combined()
            return
        self._spill()
        room = max(self.allowance, _LEAST_TO_SPLIT)  # tallies fill together, but are read in turn
        for _, files in sorted(self.spilled.items()):
            buckets = min(2 + int(2 * sum(size for _, size in files) / room), _MOST_BUCKETS)
            bucket = Tally(self.keys, self.scratch, room, buckets, self.depth + 1)
            for part, _ in files:
                bucket.add(part.load([*self.keys, COUNT]))
            yield from bucket.partitions()

    def _combined(self) -> pl.DataFrame:
        return pl.concat(self.frames).group_by(map(col, self.keys)).agg(pl.col(COUNT).sum())

    def _spill(self) -> None:
        if self.frames:
            frame = pl.concat(self.frames)
            splits = self.allowance >= _LEAST_TO_SPLIT
            pieces = by_hash(frame, self.keys, self.buckets, self.depth) if splits else {0: frame}
            for index, piece in pieces.items():
                self.spilled.setdefault(index, []).append((self.scratch.spill(piece), _size(piece)))
        self.frames, self.size = [], 0


def by_hash(
    frame: pl.DataFrame, keys: Sequence[str], buckets: int, seed: int = 0
) -> dict[int, pl.DataFrame]:
    """The rows in numbered buckets, with equal keys in the same one."""
    bucket = (pick(frame, keys).hash_rows(seed) // 2**32 % buckets).alias(HIDDEN)
    pieces = frame.hstack([bucket]).partition_by(HIDDEN, include_key=False, as_dict=True)
    return {index: piece for (index,), piece in pieces.items()}


def _size(counts: pl.DataFrame) -> float:
    return _OVERHEAD * (counts.estimated_size() + 8 * counts.height)


@dataclass(frozen=True)
class Counts(Reduction[Tally]):
    keys: tuple[str, ...]
    allowance: int

    @property
    def columns(self) -> tuple[str, ...]:
        return self.keys

    def reduce(self, chunk: Chunk) -> Tally:
        tally = Tally(self.keys, chunk.scratch, self.allowance)
        tally.add(self._counted(chunk.frame), distinct=True)
        return tally

    def merge(self, earlier: Tally, later: Tally) -> Tally:
        return earlier.merged(later)

    def _counted(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Labels become text only once they are counted: as codes they group faster."""
        dtypes = [frame.get_column(name).dtype for name in self.keys]
        if len(dtypes) > 1 or frame.height >= _SHORT or dtypes[0].is_nested():
            early = [as_key(n, t) if t.is_float() else col(n) for n, t in zip(self.keys, dtypes)]
            plan = frame.lazy().group_by(early).agg(pl.len().cast(pl.Int64).alias(COUNT))
            return collected(plan.with_columns(map(as_key, self.keys, dtypes)), frame.height)
        [name], [dtype] = self.keys, dtypes
        values, rows = nulls_as_nan(frame.get_column(name)).alias("value").value_counts()
        if dtype.is_float():
            values = values.fill_nan(None)
        elif is_label(dtype):
            values = values.cast(pl.String)
        return frame_of([values.alias(name), rows.cast(pl.Int64).alias(COUNT)])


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
    def of(cls, by: tuple[str, ...], columns: int, context: Context) -> GroupLimit:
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
        return MemoryLimitError(
            budget.limit, needed, f"for the {groups:,} groups of {list(self.by)}"
        )

    def _bytes(self, groups: int, key_bytes: float) -> float:
        return groups * (48 + 32 * len(self.by) + 64 * self.columns) + 2 * key_bytes


def mode(column: str, context: Context) -> Fit[pl.Series]:
    """The commonest value, the smallest if several tie, or null if there is none."""
    tally = yield from count_values((column,), context)
    dtype, winner, most = context.schema[column], pl.Series(), 0
    for counts in tally.partitions():  # without a query unless there is a tie, for short columns
        values = counts.get_column(column).alias("")
        usable = values.is_finite().fill_null(False) if dtype.is_float() else values.is_not_null()
        rows = counts.get_column(COUNT).to_numpy() * usable.to_numpy()
        if (top := rows.max(initial=0)) >= max(most, 1):
            tied = values.filter(rows == top)
            if top == most or len(tied) > 1:
                tied = _smallest(pl.concat([winner, tied]) if top == most else tied, dtype)
            winner, most = compacted(tied.to_frame()).to_series() if tally.spilled else tied, top
    return winner if most else values.clear(1)


def _smallest(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    return values.to_frame().bottom_k(1, by=_rank(pl.first(), dtype)).to_series()


def group_modes(columns: Sequence[str], by: tuple[str, ...], context: Context) -> Fit[pl.DataFrame]:
    """The `by` keys in sorted order, and each column's mode, which is null if there is none."""
    limit, keys = GroupLimit.of(by, len(columns), context), [*map(col, by)]

    def modes(column: str) -> Fit[pl.DataFrame]:
        value, dtype = col(column), context.schema[column]
        usable = value.is_finite() if dtype.is_float() else value.is_not_null()
        order = [usable, pl.col(COUNT), _rank(value, dtype)]
        winners: list[pl.DataFrame] = []
        for counts in (yield from count_values((*by, column), context)).partitions():
            ranked = pl.concat([*winners, counts]).lazy()
            ranked = ranked.sort(order, descending=[True, True, False], nulls_last=True)
            winners = [compacted(ranked.filter(pl.struct(keys).is_first_distinct()).collect())]
            if not limit.allows(winners[0].height, pick(winners[0], by).estimated_size()):
                raise (yield from limit.refusal(context))
        winner = pl.when(usable).then(value).alias(column)
        return winners[0].sort(keys, nulls_last=True).select(*keys, winner)

    found = yield from gather(map(modes, columns))
    return pick(found[0], by).hstack([f.get_column(name) for f, name in zip(found, columns)])


def _rank(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """What breaks a tie. An Enum was counted as text, but has an order of its own."""
    return value.cast(dtype) if isinstance(dtype, pl.Enum) else value
