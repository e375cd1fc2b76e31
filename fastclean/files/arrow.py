"""The binary formats: Arrow IPC in and out, and Parquet out."""

import itertools
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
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
"""Level 1 writes a third faster than Polars' default of 3, for files about 5% larger."""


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


class ArrowSink(Sink):
    def open(self) -> AbstractContextManager[Callable[[Any], object]]:
        return feeding(lambda plan: plan.sink_ipc(self.path), self.schema)


class ParquetSink(Sink):
    def open(self) -> AbstractContextManager[Callable[[Any], object]]:
        return feeding(lambda plan: plan.sink_parquet(self.path, **_PARQUET), self.schema)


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
