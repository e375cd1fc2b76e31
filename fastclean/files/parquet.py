"""Parquet files, cut along their row groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fastclean.columns.names import col
from fastclean.errors import FileError
from fastclean.files.source import ChunkSize, Part, Source


@dataclass(eq=False)
class ParquetPart(Part):
    path: Path
    plan: pl.LazyFrame
    start: int
    rows: int
    cheap = True

    def load(self, columns: Sequence[str]) -> pl.DataFrame:
        if not columns:
            return pl.DataFrame(height=self.rows)
        try:
            return self.plan.slice(self.start, self.rows).select(map(col, columns)).collect()
        except (OSError, pl.exceptions.PolarsError) as error:
            raise FileError(f"cannot read {self.path}: {error}") from None


class ParquetSource(Source):
    def __init__(self, path: Path) -> None:
        import pyarrow.parquet

        self.paths = (path,)
        self._plan = pl.scan_parquet(path, glob=False)
        try:
            self.schema = self._plan.collect_schema()
            footer = pyarrow.parquet.read_metadata(path)
        except (OSError, ValueError, pl.exceptions.PolarsError) as error:
            raise FileError(f"cannot read {path} as Parquet: {error}") from None
        groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
        self._heights = [group.num_rows for group in groups]
        self.rows = footer.num_rows
        stored = sum(group.total_byte_size for group in groups) / max(footer.num_rows, 1)
        self._row_bytes = max(stored, 8 * len(self.schema))

    def parts(self, size: ChunkSize, columns: Sequence[str]) -> Iterator[Part]:
        most = size.rows_at(self._row_bytes)
        start = rows = 0
        for height in self._heights:
            if rows and rows + height > most:
                yield ParquetPart(self.paths[0], self._plan, start, rows)
                start, rows = start + rows, 0
            rows += height
            while rows > most:
                yield ParquetPart(self.paths[0], self._plan, start, most)
                start, rows = start + most, rows - most
        if rows:
            yield ParquetPart(self.paths[0], self._plan, start, rows)

    def lazy(self) -> pl.LazyFrame:
        return self._plan
