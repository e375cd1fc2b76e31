"""Which rows repeat another, in bounded memory.

One pass hashes each chunk's keys twice and sorts the records into buckets by hash. Equal keys
share a bucket, so buckets are then searched on their own, on any worker.
"""

import functools
import math
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.axis import Floats, Integers, to_floats
from fastclean.columns.missing import is_missing, nulls_as_nan
from fastclean.columns.names import OFFSET, frame_of, pick
from fastclean.engine import passes
from fastclean.engine.marks import Bits, Marks
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, Reduction, ask
from fastclean.engine.scratch import KeptArray, read_rows
from fastclean.engine.slabs import Slabs
from fastclean.engine.table import Chunk, Table
from fastclean.kernels import wants_kernel
lazy from fastclean.kernels import repeats as kernels
lazy from fastclean.kernels.repeats import absorb, find_repeats, marked_positions, set_bits

Words = NDArray[np.uint64]
Keep = Literal["first", "last", "none"]

_SEEDS = (0x9E3779B97F4A7C15, 0x243F6A8885A308D3)
_BUCKET_ROWS = 2**15  # with its table, a bucket this size stays in a core's own cache
_BYTES_PER_RECORD = 16 + 1 + 8  # the record, its mark and its position
_BYTES_PER_HASHED = 120
_BATCH_RECORDS = 2**20


@dataclass(frozen=True)
class _Piece:
    """One chunk's distinct records, and its repeats within itself."""

    records: KeptArray
    starts: Integers
    repeats: Bits


@dataclass(frozen=True, eq=False)
class _Keyed[S](Reduction[list[S]]):
    """A state for each chunk, from the keys and offsets of the rows that could be repeats."""

    keys: tuple[str, ...]
    keep: Keep
    match_missing: bool

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.keys, OFFSET)

    def reduce(self, chunk: Chunk) -> list[S]:
        frame = chunk.frame
        if not self.match_missing and all(_may_miss(frame.get_column(key)) for key in self.keys):
            missing = (is_missing(key, frame.schema[key]) for key in self.keys)
            frame = pick(frame, self.columns).filter(~pl.all_horizontal(missing))
        return [self._state(pick(frame, self.keys), frame.get_column(OFFSET), chunk)]

    def merge(self, earlier: list[S], later: list[S]) -> list[S]:
        earlier += later
        return earlier

    @abstractmethod
    def _state(self, keys: pl.DataFrame, offsets: pl.Series, chunk: Chunk) -> S: ...


@dataclass(frozen=True, eq=False)
class _Buckets(_Keyed[_Piece]):
    bucket_bits: int
    slabs: Slabs = field(default_factory=Slabs)

    def _state(self, keys: pl.DataFrame, offsets: pl.Series, chunk: Chunk) -> _Piece:
        first, second = row_hashes(keys)
        records, starts = kernels.partition(first, second, _read_only(offsets), self.bucket_bits)
        # With each chunk's own repeats gone, no key can make a bucket much larger than the rest.
        marked, positions = _search(records, starts[np.newaxis], np.zeros(1, np.int64), self.keep)
        repeats = np.zeros(-(-chunk.height // 8), dtype=np.uint8)
        kernels.set_bits(repeats, positions)

        def fill(out: Floats) -> None:
            kernels.drop_repeats(records, starts, marked, out.view(np.uint64).reshape(-1, 2))

        distinct = len(records) - int(np.count_nonzero(marked == 1))
        kept = self.slabs.keep(2 * (distinct + 1), fill, chunk.scratch)
        return _Piece(kept, starts.astype(np.int32), repeats)


class _Hashes(_Keyed[tuple[Words, Words, Integers]]):
    """For a table that is done without kernels sooner than they load."""

    def _state(
        self, keys: pl.DataFrame, offsets: pl.Series, chunk: Chunk
    ) -> tuple[Words, Words, Integers]:
        comparable = frame_of(map(nulls_as_nan, keys))
        first, second = (comparable.hash_rows(seed).to_numpy() for seed in _SEEDS)
        return first, second, offsets.to_numpy().astype(np.int64)


def row_hashes(frame: pl.DataFrame) -> tuple[Words, Words]:
    """Two independent 64-bit hashes of each row.

    Numbers are hashed here, several times faster than Polars does it; other dtypes by Polars.
    """
    first, second = (np.full(frame.height, seed, dtype=np.uint64) for seed in _SEEDS)
    for column in frame:
        column, dtype = column.alias(""), column.dtype
        if dtype.is_float():
            words = to_floats(column).view(np.uint64)
            absorb(first, second, words, words, True)
        elif dtype.is_temporal() or (dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128)):
            whole = column.to_physical().cast(pl.UInt64, wrap_numerical=True)
            words = _read_only(whole.fill_null(0) if whole.has_nulls() else whole)
            absorb(first, second, words, words, False)
            if whole.has_nulls():  # no one number gives both of these hashes
                nulls = whole.is_null().arg_true().to_numpy()
                first[nulls], second[nulls] = ~second[nulls], first[nulls]
        else:
            for_first, for_second = (_read_only(column.hash(seed)) for seed in _SEEDS)
            absorb(first, second, for_first, for_second, False)
    return first, second


def mark_repeats(
    context: Context, table: Table, keys: tuple[str, ...], keep: Keep, match_missing: bool
) -> Fit[Marks]:
    rows = 2**25 if context.rows_estimate is None else context.rows_estimate
    runtime = context.runtime
    fits = _BYTES_PER_HASHED * rows <= runtime.budget.states and not runtime.remote
    if not keys or rows <= passes.SAMPLE_ROWS or (fits and not wants_kernel(40 * rows)):
        return _plain_marks((yield from ask(_Hashes(keys, keep, match_missing))), keep, table)
    bucket_bits = min(max(math.ceil(math.log2(rows / _BUCKET_ROWS)), 1), 11)
    pieces = yield from ask(_Buckets(keys, keep, match_missing, bucket_bits))
    marks = Marks(table.heights or [])
    for index, piece in enumerate(pieces[: len(marks.heights)]):
        marks.of_chunk(index)[:] = piece.repeats
    if len(pieces) > 1:
        starts = np.stack([piece.starts for piece in pieces])
        arrays = [piece.records for piece in pieces]
        del pieces
        room = (runtime.budget.states + runtime.budget.flowing // 2) // runtime.threads
        most = min(max(_BATCH_RECORDS, 4096 * len(arrays)), room // _BYTES_PER_RECORD)
        step = max(1, int(most * 2**bucket_bits / max(starts[:, -1].sum(), 1)))
        tasks = (
            functools.partial(
                _search_buckets, arrays, starts[:, b : b + step + 1], marks.bases, keep
            )
            for b in range(0, 2**bucket_bits, step)
        )
        for positions in runtime.run(tasks):
            set_bits(marks.bits, positions)
    return marks


def _plain_marks(hashes: list[tuple[Words, Words, Integers]], keep: Keep, table: Table) -> Marks:
    marks = Marks(table.heights or [])
    located = [(a, b, base + offsets) for (a, b, offsets), base in zip(hashes, marks.bases)]
    first, second, positions = map(np.concatenate, zip(*located))
    if not len(first):
        return marks
    order = first.argsort()
    differs = np.diff(first[order]) != 0
    if (differs != (np.diff(second[order]) != 0)).any():  # two keys share one of their hashes
        order = np.lexsort([second, first])
        differs = (np.diff(first[order]) | np.diff(second[order])) != 0
    starts, positions = np.concatenate([[0], differs.nonzero()[0] + 1]), positions[order]
    earliest, latest = (end.reduceat(positions, starts) for end in [np.minimum, np.maximum])
    flags = np.zeros(8 * len(marks.bits), dtype=bool)
    flags[positions] = True
    flags[{"first": earliest, "last": latest, "none": latest[earliest == latest]}[keep]] = False
    marks.bits[:] = np.packbits(flags, bitorder="little")
    return marks


def _search_buckets(
    arrays: list[KeptArray], starts: Integers, bases: Integers, keep: Keep
) -> Integers:
    sizes = starts[:, -1] - starts[:, 0]
    ends = np.cumsum(sizes, dtype=np.int64)
    records = np.empty((ends[-1], 2), dtype=np.uint64)
    for array, start, size, end in zip(
        arrays, starts[:, 0].tolist(), sizes.tolist(), ends.tolist()
    ):
        read_rows(array, 2 * start, records[end - size : end].view(np.float64).ravel())
    return _search(records, starts + (ends - starts[:, -1])[:, np.newaxis], bases, keep)[1]


def _search(records: Words, bounds: Integers, bases: Integers, keep: Keep) -> tuple[Bits, Integers]:
    marked = np.zeros(len(records), dtype=np.uint8)
    find_repeats(records, bounds, keep == "last", keep == "none", marked)
    return marked, marked_positions(records, bounds, marked, bases)


def _read_only(series: pl.Series) -> NDArray[Any]:
    array = series.to_numpy()
    array.flags.writeable = False  # or Numba would compile the kernel twice
    return array


def _may_miss(column: pl.Series) -> bool:
    return column.has_nulls() or column.dtype.is_float()
