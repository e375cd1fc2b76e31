"""Writing Arrow columns: to an IPC file, a Parquet file or a folder of Parquet parts."""

import itertools
import math
import secrets
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import polars as pl
lazy import pyarrow.parquet

from fastclean.columns.axis import is_quantity
from fastclean.files.atomic import part_name
from fastclean.files.sink import Edited, Sink, recycle_cache
from fastclean.files.source import ChunkSize
from fastclean.files.streams import feeding

Write = Callable[[pl.DataFrame], object]

_WIDE = 100  # columns
_BATCH_ROWS = 2**17
_FOOTER_BYTES = 4000
"""What Polars holds for each column of each row group, until the file ends."""


class _BatchedSink(Sink):
    """Rows are gathered into batches of a set height, which must suit the first rows' width."""

    @abstractmethod
    def _writer(self, first: pl.DataFrame, rows: int) -> AbstractContextManager[Write]: ...

    @contextmanager
    def open(self) -> Iterator[Write]:
        with self.path.open("wb") as file, ExitStack() as stack:
            feed: Write | None = None

            def write(frame: pl.DataFrame, last: bool = False) -> None:
                nonlocal feed
                if feed is None and (frame.height or last):
                    width = frame.estimated_size() / max(frame.height, 1) + 4 * frame.width
                    rows = ChunkSize(_BATCH_ROWS, self.chunk_bytes).rows_at(width)
                    feed = stack.enter_context(self._writer(frame, rows))
                if feed:
                    feed(frame)
                    recycle_cache(file)

            yield write
            write(pl.DataFrame(schema=self.schema), last=True)


class ArrowSink(_BatchedSink):
    def _writer(self, first: pl.DataFrame, rows: int) -> AbstractContextManager[Write]:
        return feeding(lambda plan: plan.sink_ipc(self.path, record_batch_size=rows), self.schema)


@dataclass(frozen=True)
class ParquetSink(_BatchedSink):
    rows_estimate: int | None = None

    def _writer(self, first: pl.DataFrame, rows: int) -> AbstractContextManager[Write]:
        def sink(plan: pl.LazyFrame) -> None:
            plan.sink_parquet(self.path, row_group_size=rows, **_encoding(first))

        flat = all(
            dtype not in (pl.Int128, pl.UInt128) and not dtype.is_nested() for dtype in first.dtypes
        )
        groups = math.inf if self.rows_estimate is None else self.rows_estimate / rows
        if flat and first.width > _WIDE and _FOOTER_BYTES * first.width * groups > self.chunk_bytes:
            return self._wide_writer(2 * rows, _level(first))
        return feeding(sink, self.schema)

    @contextmanager
    def _wide_writer(self, rows: int, level: int) -> Iterator[Write]:
        """PyArrow is slower than Polars, but its footer takes a quarter of the memory."""
        held = [pl.DataFrame(schema=self.schema)]
        coded = [name for name, dtype in self.schema.items() if not dtype.is_float()]
        schema = held[0].to_arrow().schema
        options = {"compression": "zstd", "compression_level": level, "use_dictionary": coded}
        with pyarrow.parquet.ParquetWriter(self.path, schema, **options) as writer:

            def write(frame: pl.DataFrame, least: int = rows) -> None:
                held.append(frame)
                if sum(map(len, held)) >= least:
                    writer.write_table(pyarrow.concat_tables(each.to_arrow() for each in held))
                    held.clear()

            yield write
            write(pl.DataFrame(schema=self.schema), least=1)


def _encoding(rows: pl.DataFrame) -> dict[str, Any]:
    return {"compression_level": _level(rows), "data_page_size": 2**18}


def _level(rows: pl.DataFrame) -> int:
    """On numbers, zstd's level 1 is a third faster than Polars' 3 and about 1% larger."""
    text = sum(column.estimated_size() for column in rows if not is_quantity(column.dtype))
    return 3 if 4 * text > rows.estimated_size() else 1


class FolderSink(Sink):
    """Workers write parts under names of their own, and the caller numbers those that count."""

    one_file = False

    def encode(self, chunk: Edited) -> str | None:
        if (rows := chunk.rows()).is_empty():
            return None
        name = f"{secrets.token_hex(8)}.unclaimed"
        rows.write_parquet(self.path / name, **_encoding(rows))
        return name

    @contextmanager
    def open(self) -> Iterator[Callable[[Any], object]]:
        self.path.mkdir()
        names = map(part_name, itertools.count())
        try:
            yield lambda name: name and (self.path / name).rename(self.path / next(names))
        except BaseException:
            with suppress(OSError):  # workers that still run must not refill it as it is removed
                self.path.rename(self.path.with_suffix(".abandoned"))
            raise
        for repeated in self.path.glob("*.unclaimed"):
            repeated.unlink()
        if not any(self.path.iterdir()):
            pl.DataFrame(schema=self.schema).write_parquet(self.path / part_name(0))
