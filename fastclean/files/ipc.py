"""An Arrow IPC file as a source."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from fastclean.files.on_disk import FileSource
from fastclean.files.slices import ColumnarFile, even_slices
from fastclean.files.source import ChunkSize, Part


class IpcSource(FileSource):
    rows: int

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._file = ColumnarFile(self._stamp, pl.scan_ipc)
        with self._file.blaming():
            self.schema = self.lazy().collect_schema()
            self.rows = self.lazy().select(pl.len()).collect().item()

    def parts(self, size: ChunkSize, columns: Sequence[str]) -> Iterator[Part]:
        stored = self.paths[0].stat().st_size / max(self.rows, 1)
        return even_slices(self._file, self.rows, size.rows_at(max(stored, 8 * len(self.schema))))

    def lazy(self) -> pl.LazyFrame:
        return pl.scan_ipc(self.paths[0], glob=False, hive_partitioning=False)
