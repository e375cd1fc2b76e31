"""Bringing each group's values together, in bounded memory.

One pass orders each chunk's values by the hash of their key, and keeps them in scratch space.
Groups with neighbouring hashes are then one stretch of each chunk, which any worker can read.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fastclean.columns.axis import Floats, Integers, Numbers
from fastclean.columns.missing import as_key
from fastclean.columns.names import pick
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, Reduction, Sample, ask
from fastclean.engine.scratch import KeptArray, compacted, read_rows
from fastclean.engine.slabs import Slabs
from fastclean.engine.table import Chunk
from fastclean.files.source import ChunkSize, Part, Source
from fastclean.stats.counts import GroupLimit
from fastclean.stats.held import Held
from fastclean.stats.keys import Ids, Words, number_keys
lazy from fastclean.kernels import groups as kernels

type Directory = kernels.Directory  # as a field's type, the class itself would load Numba

_BUCKET_ROWS = 2**15


@dataclass(frozen=True)
class Piece:
    """One chunk, or a stretch of it."""

    runs: KeptArray
    values: KeptArray
    """Column after column, each `height` long."""
    height: int
    starts: Ids
    """Where each bucket starts among the runs and among the rows, and where the last ends."""

    def between(self, first: int, last: int) -> Piece:
        return Piece(self.runs, self.values, self.height, self.starts[[first, last + 1]])

    def locate(self, wanted: Directory) -> _Stretch:
        """Its runs, numbered by `wanted`, from the first that is there to the last."""
        (run, row), (end, _) = self.starts[[0, -1]].tolist()
        runs = np.empty((end - run, 3), dtype=np.uint64)
        read_rows(self.runs, run, runs)
        groups, lengths = wanted.find(runs[:, 0], runs[:, 1]), runs[:, 2].astype(np.uint32)
        found = groups < wanted.size
        low, high = (found.argmax(), len(found) - found[::-1].argmax()) if found.any() else (0, 0)
        return _Stretch(self, row + int(lengths[:low].sum()), groups[low:high], lengths[low:high])

    def read(self, column: int, start: int, out: Floats) -> Floats:
        """As many values as `out` holds: in it, or where they are if that is in memory."""
        start += column * self.height
        if isinstance(self.values, np.ndarray):
            return self.values[start : start + len(out)]
        read_rows(self.values, start, out)
        return out


@dataclass(frozen=True)
class _Stretch:
    piece: Piece
    start: int
    groups: Ids
    lengths: Ids

    @property
    def rows(self) -> int:
        return int(self.lengths.sum())


@dataclass
class Shuffled:
    """Groups are numbered in the order that they first occur."""

    pieces: list[Piece]
    keys: list[pl.DataFrame]
    hashes: Words
    rows: Integers
    """Of each group, missing values included."""
    bucket_bits: int
    directory: Directory | None = None
    key_bytes: float = 0

    def absorb(self, later: Shuffled) -> None:
        self.directory = self.directory or _directory(self.hashes)
        ids, new = self.directory.number(*later.hashes.T)
        if len(new):
            self.keys.append(compacted(pl.concat(later.keys)[new]))
            self.key_bytes += self.keys[-1].estimated_size()
            self.hashes = self.directory.keys
            self.rows = np.concatenate([self.rows, np.zeros(len(new), dtype=np.int64)])
        kernels.add_at(self.rows, ids, later.rows)
        self.pieces += later.pieces

    def key_frame(self) -> pl.DataFrame:
        keys = pl.concat(self.keys)
        return keys.select(as_key(name, dtype) for name, dtype in keys.schema.items())

    def neighbours(self, rows: int) -> Iterator[Integers]:
        """Each group once: among neighbours that have at most `rows` together, or else alone."""
        order = np.argsort(self.hashes[:, 0])
        ends, start = np.cumsum(self.rows[order]), 0
        while start < len(order):
            before = ends[start - 1] if start else 0
            stop = max(int(ends.searchsorted(before + rows, "right")), start + 1)
            yield order[start:stop]
            start = stop

    def batch(self, groups: Integers) -> Batch:
        first, last = (self.hashes[groups[[0, -1]], 0] >> (64 - self.bucket_bits)).tolist()
        pieces = [piece.between(first, last) for piece in self.pieces]
        return Batch(pieces, self.hashes[groups], self.rows[groups])


@dataclass(frozen=True)
class Batch:
    """Some groups, and where to read their values."""

    pieces: Sequence[Piece]
    hashes: Words
    rows: Integers

    def held(self, columns: int) -> Iterator[Held]:
        """The groups' values, one column at a time in the same memory."""
        stretches = self._stretches()
        starts = np.cumsum(self.rows) - self.rows
        values = np.empty(self.rows.sum())
        buffer = np.empty(max(rows := [stretch.rows for stretch in stretches]))
        for column in range(columns):
            ends = starts.copy()
            for stretch, size in zip(stretches, rows):
                read = stretch.piece.read(column, stretch.start, buffer[:size])
                kernels.append_runs(read, stretch.groups, stretch.lengths, ends, values)
            yield Held(values, starts, ends - starts)

    def source(self, names: Sequence[str]) -> Source:
        """A lone group as a table of its own, for when it is too large to hold."""
        return _GroupSource(self._stretches(), names)

    def _stretches(self) -> list[_Stretch]:
        wanted = _directory(self.hashes)
        located = (piece.locate(wanted) for piece in self.pieces)
        return [stretch for stretch in located if len(stretch.groups)]


@dataclass(frozen=True)
class _Shuffle(Reduction[Shuffled | None]):
    """Gives None if there are too many groups."""

    values: tuple[Numbers, ...]
    by: tuple[str, ...]
    bucket_bits: int
    limit: GroupLimit
    expected_groups: int
    slabs: Slabs = field(default_factory=Slabs, compare=False)

    @property
    def columns(self) -> tuple[str, ...]:
        names = (*self.by, *(name for values in self.values for name in values.columns))
        return tuple(dict.fromkeys(names))

    def reduce(self, chunk: Chunk) -> Shuffled:
        frame, scratch = chunk.frame, chunk.scratch
        ids, distinct, hashes = number_keys(pick(frame, self.by), self.expected_groups)
        lengths, runs, starts = kernels.lay_out(ids, hashes[0], hashes[1], self.bucket_bits)

        def fill(ordered: Floats) -> None:
            for values, out in zip(self.values, ordered.reshape(len(self.values), -1)):
                kernels.scatter(values.numbers(frame), ids, out)

        kept = self.slabs.keep(len(self.values) * frame.height, fill, scratch)
        piece = Piece(scratch.keep_array(runs), kept, frame.height, starts)
        return Shuffled(
            [piece], [distinct], hashes.T, lengths.astype(np.int64), self.bucket_bits,
            key_bytes=distinct.estimated_size(),
        )  # fmt: skip

    def merge(self, earlier: Shuffled | None, later: Shuffled | None) -> Shuffled | None:
        if earlier is None or later is None:
            return None
        earlier.absorb(later)
        return earlier if self.limit.allows(len(earlier.rows), earlier.key_bytes) else None


def shuffle(values: Sequence[Numbers], by: tuple[str, ...], context: Context) -> Fit[Shuffled]:
    rows = context.rows_estimate or 2**25
    bucket_bits = min(max(math.ceil(math.log2(max(rows / _BUCKET_ROWS, 1))), 1), 10)
    limit = GroupLimit.of(by, len(values), context)
    sample = yield from ask(Sample(by))
    expected = 2 * pick(sample.frame, by).hash_rows().n_unique()
    shuffled = yield from ask(_Shuffle(tuple(values), by, bucket_bits, limit, expected))
    if shuffled is None or not limit.allows(len(shuffled.rows), shuffled.key_bytes):
        raise (yield from limit.refusal(context))
    return shuffled


def _directory(hashes: Words) -> Directory:
    directory = kernels.Directory(len(hashes))
    directory.number(*hashes.T)
    return directory


@dataclass(eq=False)
class _GroupPart(Part):
    stretches: Sequence[_Stretch]
    names: Sequence[str]
    rows: int

    def load(self, columns: Sequence[str]) -> pl.DataFrame:
        frame = pl.DataFrame([self._column(name) for name in columns])
        return frame if columns else pl.DataFrame(height=self.rows)

    def _column(self, name: str) -> pl.Series:
        values, at = np.empty(self.rows), 0
        for stretch in self.stretches:
            out = values[at : (at := at + stretch.rows)]
            out[:] = stretch.piece.read(self.names.index(name), stretch.start, out)
        return pl.Series(name, values)


class _GroupSource(Source):
    streamed = False

    def __init__(self, stretches: Sequence[_Stretch], names: Sequence[str]) -> None:
        self._stretches = stretches
        self.schema = pl.Schema(dict.fromkeys(names, pl.Float64()))
        self.rows = sum(stretch.rows for stretch in stretches)

    def parts(self, size: ChunkSize, columns: Sequence[str]) -> Iterator[Part]:
        most, rows, taken = size.rows_at(8 * len(self.schema)), 0, []
        for stretch in self._stretches:
            taken.append(stretch)
            rows += stretch.rows
            if rows >= most or stretch is self._stretches[-1]:
                yield _GroupPart(taken, self.schema.names(), rows)
                rows, taken = 0, []

    def lazy(self) -> pl.LazyFrame:
        raise NotImplementedError
