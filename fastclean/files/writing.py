"""Destinations. Workers encode chunks, and the caller writes them in order."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from fastclean.errors import FileError
from fastclean.files.atomic import PathLike
from fastclean.files.source import Part, Source
from fastclean.files.streams import feeding


@dataclass(frozen=True)
class Edited:
    """A cleaned chunk, still aligned row for row with the part that it came from."""

    frame: pl.DataFrame
    keep: pl.Series | None = None
    """False for the rows that were dropped."""
    touched: Mapping[str, pl.Series] | None = None
    """For each column that a step may change, the cells that it did change."""
    part: Part | None = None
    index: int = 0

    def rows(self) -> pl.DataFrame:
        return self.frame if self.keep is None else self.frame.filter(self.keep)


@dataclass(frozen=True)
class Sink(ABC):
    """A picklable way to write chunks of `schema` to `path`."""

    path: Path
    schema: pl.Schema

    copies_source = False
    """Whether it takes unchanged columns from `Edited.part`, so that they need no loading."""

    def encode(self, chunk: Edited) -> Any:
        """The work that can be done on any worker, in any order."""
        return chunk.rows()

    @abstractmethod
    def open(self) -> AbstractContextManager[Callable[[Any], object]]:
        """Gives the function that takes what `encode` returned, in order."""


class ParquetSink(Sink):
    def open(self) -> AbstractContextManager[Callable[[Any], object]]:
        # Level 1 writes a third faster than Polars' default of 3, for files about 5% larger.
        return feeding(lambda plan: plan.sink_parquet(self.path, compression_level=1), self.schema)


class CsvSink(Sink):
    def encode(self, chunk: Edited) -> bytes:
        text = io.BytesIO()
        chunk.rows().write_csv(text, include_header=False)
        return text.getvalue()

    @contextmanager
    def open(self) -> Iterator[Callable[[Any], object]]:
        with self.path.open("wb") as file:
            file.write(pl.DataFrame(schema=self.schema).write_csv().encode())
            yield file.write


def sink_for(
    destination: PathLike, source: Source | None = None
) -> Callable[[Path, pl.Schema], Sink]:
    """The kind of sink that a destination's name asks for."""
    sinks: dict[str, type[Sink]] = {".parquet": ParquetSink, ".csv": CsvSink}
    if (suffix := Path(destination).suffix.lower()) not in sinks:
        raise FileError(f"cannot write {str(destination)!r}: end its name in one of {list(sinks)}.")
    return sinks[suffix]
