"""What the engine asks of any destination. Workers encode chunks; the caller writes in order."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl
lazy import pyarrow

from fastclean.files.formats import Compression
from fastclean.files.source import Part
from fastclean.files.spans import Buffer


def recycle_cache(file: BinaryIO) -> None:
    """Let the page cache reuse what holds the bytes written so far: fresh pages are slow."""
    if sys.platform == "linux":
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@dataclass(frozen=True)
class Edited:
    """A cleaned chunk, still aligned row for row with the part that it came from."""

    frame: pl.DataFrame
    keep: pl.Series | None = None
    """False for the rows that were dropped."""
    touched: Mapping[str, pl.Series] | None = None
    """For each column that a step may change, the cells that it did change."""
    part: Part | None = None

    def rows(self) -> pl.DataFrame:
        return self.frame if self.keep is None else self.frame.filter(self.keep)


@dataclass(frozen=True)
class Sink(ABC):
    """A picklable way to write chunks of `schema` to `path`."""

    path: Path
    schema: pl.Schema
    chunk_bytes: int = field(default=32 * 10**6, kw_only=True)
    """About how much it may gather before writing."""

    one_file = True
    """Whether what `encode` returns holds the rows, for the caller to write."""
    copies_source = False
    """Whether it takes unchanged columns from `Edited.part`, so that they need no loading."""

    def encode(self, chunk: Edited) -> Any:
        """The work that can be done on any worker, in any order."""
        return chunk.rows()

    @abstractmethod
    def open(self) -> AbstractContextManager[Callable[[Any], object]]:
        """Gives the function that takes what `encode` returned, in order."""


@dataclass(frozen=True)
class TextSink(Sink):
    """Each chunk is compressed on its own: gzip and zstd both allow a file of several."""

    compression: Compression | None = None

    @abstractmethod
    def _text(self, chunk: Edited) -> Buffer: ...

    def _heading(self) -> bytes:
        return b""

    def encode(self, chunk: Edited) -> Buffer:
        return self._compressed(self._text(chunk))

    @contextmanager
    def open(self) -> Iterator[Callable[[Any], object]]:
        with self.path.open("wb") as file:
            file.write(bytes(self._compressed(self._heading())))

            def append(text: Any) -> None:
                file.write(text)
                recycle_cache(file)

            yield append

    def _compressed(self, text: Buffer) -> Buffer:
        if self.compression is None:
            return text
        codec = pyarrow.Codec(self.compression, 6 if self.compression == "gzip" else 3)
        return bytes(codec.compress(text, asbytes=True))
