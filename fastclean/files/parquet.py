"""Parquet files, cut along their row groups."""

import functools
import itertools
import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import polars as pl
lazy import pyarrow
lazy import pyarrow.parquet

from fastclean.columns.names import frame_of
from fastclean.files.on_disk import FileSource
from fastclean.files.slices import ColumnarFile, SlicePart, even_slices
from fastclean.files.source import ChunkSize, FramePart, Part

_MOST_REREADS = 8  # Polars reads a row group's whole columns for each slice of it
_PAGE_BYTES = 3 * 10**6  # what a streaming reader holds for one column


class ParquetSource(FileSource):
    rows: int

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._file = ColumnarFile(self._stamp, pl.scan_parquet)
        with self._file.blaming():
            self.schema = self._file.lazy().collect_schema()
            self._groups: list[tuple[int, int]] | None = None
            self._largest_page = 0
            # PyArrow refuses a file with 128-bit integers, whose row groups then stay unknown.
            with suppress(NotImplementedError), self._open() as reader:
                footer = reader.metadata
                groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
                self._groups = [(group.num_rows, group.total_byte_size) for group in groups]
                self._largest_page = max(map(_dictionary_bytes, groups), default=0)
            self.rows = (
                self._file.lazy().select(pl.len()).collect().item()
                if self._groups is None
                else footer.num_rows
            )

    def least_memory(self) -> int:
        return max(super().least_memory(), 4 * self._largest_page)

    def parts(self, size: ChunkSize, columns: Sequence[str]) -> Iterator[Part]:
        if self._groups is None:
            yield from even_slices(self._file, self.rows, size.rows_at(16 * len(self.schema)))
            return
        least = self._least_row_bytes
        start = rows = 0
        filled = 0.0
        for index, (height, stored) in enumerate(self._groups):
            most = size.rows_at(max(stored / max(height, 1), least))
            if rows and filled + height / most > 1:
                yield SlicePart(self._file, start, rows)
                start, rows, filled = start + rows, 0, 0.0
            if height > most:
                yield from self._slices(index, start, math.ceil(height / most), size, columns)
                start += height
            else:
                rows, filled = rows + height, filled + height / most
        if rows:
            yield SlicePart(self._file, start, rows)

    def lazy(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.paths[0], glob=False, hive_partitioning=False)

    def _slices(
        self, group: int, start: int, count: int, size: ChunkSize, columns: Sequence[str]
    ) -> Iterator[Part]:
        """A row group that is larger than a chunk. Both ways cut it in the same places."""
        assert self._groups
        height, stored = self._groups[group]
        step = math.ceil(height / count)
        plain = not any(_varies(self.schema[name]) for name in columns)
        wanted = 8 * height * len(columns) if plain else stored
        reads = max(math.ceil(wanted / (2 * size.bytes)), 1)
        if reads > 1 and count > _MOST_REREADS:
            yield from map(FramePart, self._stream(group, step, size, columns))
            return
        for at in range(0, height, step):
            rows, cheap = min(step, height - at), count <= _MOST_REREADS
            yield SlicePart(self._file, start + at, rows, reads, cheap)

    def _stream(
        self, group: int, rows: int, size: ChunkSize, columns: Sequence[str]
    ) -> Iterator[pl.DataFrame]:
        """Page by page. If a page of every column would not fit, most go by way of a file."""
        width = max(3 * size.bytes // _PAGE_BYTES, 1)
        with self._file.blaming(), self._open() as reader, ExitStack() as spools:

            def batches(first: int) -> Iterator[Any]:
                names = list(columns[first : first + width])
                yield from reader.iter_batches(rows, [group], names, use_threads=False)

            streams = [batches(0)]
            for first in range(width, len(columns), width):
                spool = spools.enter_context(tempfile.TemporaryFile(dir=size.temp_dir))
                pending = batches(first)
                with pyarrow.ipc.new_stream(spool, (head := next(pending)).schema) as writer:
                    for batch in itertools.chain([head], pending):
                        writer.write_batch(batch)
                spool.seek(0)
                streams.append(pyarrow.ipc.open_stream(spool))
            for pieces in zip(*streams):
                found = {column.name: column for piece in pieces for column in pl.DataFrame(piece)}
                cast = (found[name].cast(self.schema[name]) for name in columns)
                # A batch is one buffer. Without a copy, storing one column would keep them all.
                frame = frame_of(cast)
                yield frame[pl.int_range(frame.height, dtype=pl.UInt32, eager=True)]

    @functools.cached_property
    def _least_row_bytes(self) -> float:
        """The footer's sizes are of encoded pages, where a long text may be a short code."""
        varying = [name for name, dtype in self.schema.items() if _varies(dtype)]
        fixed = 8 * (len(self.schema) + len(varying))
        if not varying or self.rows * len(varying) < 10_000:
            return fixed
        with self._file.blaming(), self._open() as reader:
            # A few columns at a time, since each holds a page.
            heads = (
                next(reader.iter_batches(256, None, varying[i : i + 8], use_threads=False))
                for i in range(0, len(varying), 8)
            )
            return float(fixed + sum(head.nbytes / head.num_rows for head in heads))

    def _open(self) -> Any:
        """PyArrow's reader, which shows the row groups and can stream within one. Polars cannot."""
        return pyarrow.parquet.ParquetFile(self.paths[0], buffer_size=2**16, pre_buffer=False)


def _dictionary_bytes(group: Any) -> int:
    """About the largest dictionary in a row group. It is one page, which is decoded whole."""
    if group.total_byte_size < 8 * _PAGE_BYTES:
        return 0
    sizes = [0]
    for column in map(group.column, range(group.num_columns)):
        if column.has_dictionary_page:
            share = (
                column.data_page_offset - column.dictionary_page_offset
            ) / column.total_compressed_size
            sizes.append(column.total_uncompressed_size * min(1.5 * share, 1))
    return int(max(sizes))


def _varies(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Binary) or dtype.is_nested()
