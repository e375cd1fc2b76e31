"""Parts of the files that Polars can read from any row on: Parquet and Arrow IPC."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from fastclean.columns.names import col, frame_of
from fastclean.errors import FileError
from fastclean.files.on_disk import Stamp
from fastclean.files.source import Part


@dataclass(frozen=True)
class ColumnarFile:
    stamp: Stamp
    scan: Callable[..., pl.LazyFrame]

    @functools.lru_cache(maxsize=8)  # noqa: B019 - it holds no rows
    def lazy(self) -> pl.LazyFrame:
        """One plan for all of its parts in this process, so that its footer is parsed once."""
        plan = self.scan(self.stamp.path, glob=False, hive_partitioning=False)
        plan.collect_schema()
        return plan

    @contextmanager
    def blaming(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, pl.exceptions.PolarsError) as error:
            reason = str(error).partition("\n")[0]
            raise FileError(
                f"cannot read {self.stamp.path}, which may be truncated or damaged: {reason}"
            ) from None


@dataclass(eq=False)
class SlicePart(Part):
    file: ColumnarFile
    start: int
    rows: int
    reads: int = 1
    """How many reads to spread the columns over, so that a large row group is never held whole."""
    cheap: bool = True

    def load(self, columns: Sequence[str]) -> pl.DataFrame:
        if not columns:
            return pl.DataFrame(height=self.rows)
        step = -(-len(columns) // self.reads)
        batches = (columns[first : first + step] for first in range(0, len(columns), step))
        with self.file.blaming():
            plan = self.file.lazy().slice(self.start, self.rows)
            frames = [plan.select(map(col, batch)).collect().rechunk() for batch in batches]
        return frame_of(column for frame in frames for column in frame)


def even_slices(file: ColumnarFile, rows: int, step: int) -> Iterator[Part]:
    return (SlicePart(file, start, min(step, rows - start)) for start in range(0, rows, step))
