"""What the engine asks of any table: a schema, and parts that load on their own."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from fastclean.columns.names import col, pick
from fastclean.errors import FileError
from fastclean.files.streams import batches

_LEAST_ROWS = 1000
MAX_CHUNK_ROWS = 2**24
"""Dedupe keeps a row's offset in its chunk in 24 bits."""


@dataclass(frozen=True)
class ChunkSize:
    """A part holds at most `rows` rows, and takes about `bytes` of memory once loaded."""

    rows: int
    bytes: int
    temp_dir: str | os.PathLike[str] | None = None
    """For a reader that cannot cut such parts without a file of its own."""

    def rows_at(self, row_bytes: float) -> int:
        return max(1, min(self.rows, int(self.bytes / max(row_bytes, 1))))


class Part(ABC):
    """Consecutive rows of a table. It can be pickled, and loaded on any thread."""

    rows: int | None = None
    """Its height, if that is known without loading it."""
    cheap = False
    """Whether loading it again costs less than spilling it."""

    @abstractmethod
    def load(self, columns: Sequence[str]) -> pl.DataFrame:
        """These columns, in this order. With no columns, a frame that still has its height."""


class TypeChanged(FileError):
    """A part holds cells that its column's dtype, inferred from the head, cannot. It pickles."""


class Source(ABC):
    schema: pl.Schema
    rows: int | None = None
    """The number of rows, if it and every part's is known without a pass."""
    repeatable = True
    """Whether each call of `parts` gives the same rows, cut in the same places."""
    streamed = False
    """Whether it cannot be split, so that its parts carry their rows, read in one place."""
    categorical: frozenset[str] = frozenset()
    """Columns of numbers that are declared to be categories, which models take as labels."""
    paths: tuple[Path, ...] = ()
    """The files that it reads, which no output may overwrite."""
    notes: Sequence[str] = ()
    """Read when a call ends, so passes may add to them."""
    detected: Mapping[str, Any] = frozendict()
    """What reading the head settled, as plain JSON. Fits save it, and offer it as hints."""

    @abstractmethod
    def parts(self, size: ChunkSize, columns: Sequence[str]) -> Iterator[Part]:
        """The table in order. Only `columns` will be loaded."""

    @abstractmethod
    def lazy(self) -> pl.LazyFrame: ...

    def rows_estimate(self) -> int | None:
        return self.rows

    def check_unchanged(self) -> None:  # noqa: B027
        """Raise if the files have changed since they were opened. Called after each pass."""

    def widened(self, error: TypeChanged) -> Source:
        """The source to start again with, after one of its parts raised `error`."""
        raise error

    def with_hints(self, hints: Mapping[str, Any]) -> Source:
        """The source read again, with these in place of what an earlier file `detected`."""
        return self

    def least_memory(self) -> int:
        """Bytes that reading it takes, however small its parts are."""
        # With fewer rows than this in a chunk, the bookkeeping for each column outweighs its data.
        return min(self.rows or _LEAST_ROWS, _LEAST_ROWS) * 128 * len(self.schema)

    def why_text(self, column: str) -> str | None:
        """For an error: the cell that kept a column from being numbers or dates, and the fix."""
        return None


@dataclass(eq=False)
class FramePart(Part):
    frame: pl.DataFrame

    def __post_init__(self) -> None:
        self.rows = self.frame.height

    def load(self, columns: Sequence[str]) -> pl.DataFrame:
        return self.frame if self.frame.columns == list(columns) else pick(self.frame, columns)


class FrameSource(Source):
    """A frame in memory. Its parts are views."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame, self.schema, self.rows = frame, frame.schema, frame.height

    def parts(self, size: ChunkSize, columns: Sequence[str]) -> Iterator[Part]:
        frame = pick(self.frame, columns)
        step = size.rows_at(self.frame.estimated_size() / max(self.frame.height, 1))
        return (FramePart(frame.slice(start, step)) for start in range(0, frame.height, step))

    def lazy(self) -> pl.LazyFrame:
        return self.frame.lazy()


class PlanSource(Source):
    """Any LazyFrame. Its rows may come in another order each time that it runs."""

    repeatable = False

    def __init__(self, plan: pl.LazyFrame) -> None:
        self.plan, self.schema = plan, plan.collect_schema()

    def parts(self, size: ChunkSize, columns: Sequence[str]) -> Iterator[Part]:
        plan = self.plan.select(map(col, columns or self.schema.names()[:1]))
        return map(FramePart, batches(plan, size.rows_at(16 * len(self.schema)), size.bytes))

    def lazy(self) -> pl.LazyFrame:
        return self.plan
