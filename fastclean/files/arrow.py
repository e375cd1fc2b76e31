"""The binary formats: Arrow IPC in and out, and Parquet out."""

import itertools
import secrets
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from fastclean.errors import FileError
from fastclean.files.atomic import part_name
from fastclean.files.on_disk import FileSource
from fastclean.files.parquet import ParquetPart
from fastclean.files.sink import Edited, Sink
from fastclean.files.source import ChunkSize, Part
from fastclean.files.streams import feeding

_PARQUET: dict[str, Any] = {"compression_level": 1, "data_page_size": 2**18}
"""A third faster than Polars' defaults, for files about 1% larger."""
_BATCH_ROWS = 2**17


class ArrowSource(FileSource):
    rows: int

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._plan = pl.scan_ipc(path, glob=False, hive_partitioning=False)
        try:
            self.schema = self._plan.collect_schema()
            self.rows = self._plan.select(pl.len()).collect().item()
        except (OSError, pl.exceptions.PolarsError) as error:
            raise FileError(
                f"cannot read {path} as an Arrow IPC file, so it may be truncated: {error}"
            ) from None

    def parts(self, size: ChunkSize, columns: Sequence[str]) -> Iterator[Part]:
        stored = self.paths[0].stat().st_size / max(self.rows, 1)
        step = size.rows_at(max(stored, 8 * len(self.schema)))
        for start in range(0, self.rows, step):
            yield ParquetPart(self.paths[0], self._plan, start, min(step, self.rows - start))

    def lazy(self) -> pl.LazyFrame:
        return self._plan


class _BatchedSink(Sink):
    """Polars gathers rows into batches of a set height, so that must suit the rows' width."""

    @abstractmethod
    def _sink(self, rows: int, plan: pl.LazyFrame) -> None: ...

    @contextmanager
    def open(self) -> Iterator[Callable[[Any], object]]:
        with ExitStack() as stack:
            feed: Callable[[pl.DataFrame], None] | None = None

            def write(frame: pl.DataFrame, last: bool = False) -> None:
                nonlocal feed
                if feed is None and (frame.height or last):
                    width = frame.estimated_size() / max(frame.height, 1) + 4 * frame.width
                    rows = ChunkSize(_BATCH_ROWS, self.chunk_bytes).rows_at(width)
                    feed = stack.enter_context(feeding(partial(self._sink, rows), self.schema))
                if feed:
                    feed(frame)

            yield write
            write(pl.DataFrame(schema=self.schema), last=True)


class ArrowSink(_BatchedSink):
    def _sink(self, rows: int, plan: pl.LazyFrame) -> None:
        plan.sink_ipc(self.path, record_batch_size=rows)


class ParquetSink(_BatchedSink):
    def _sink(self, rows: int, plan: pl.LazyFrame) -> None:
        plan.sink_parquet(self.path, row_group_size=rows, **_PARQUET)


class FolderSink(Sink):
    """Workers write parts under names of their own, and the caller numbers those that count."""

    def encode(self, chunk: Edited) -> str | None:
        if (rows := chunk.rows()).is_empty():
            return None
        name = f"{secrets.token_hex(8)}.unclaimed"
        rows.write_parquet(self.path / name, **_PARQUET)
        return name

    @contextmanager
    def open(self) -> Iterator[Callable[[Any], object]]:
        self.path.mkdir()
        names = map(part_name, itertools.count())
        yield lambda name: name and (self.path / name).rename(self.path / next(names))
        for repeated in self.path.glob("*.unclaimed"):
            repeated.unlink()
        if not any(self.path.iterdir()):
            pl.DataFrame(schema=self.schema).write_parquet(self.path / part_name(0))
