"""What the sources that read one file have in common."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, Self

import polars as pl

from fastclean.columns.names import col
from fastclean.errors import FileError
from fastclean.files.source import ChunkSize, Source
from fastclean.files.streams import projected_plan_of, unread

LAZY_CHUNK = ChunkSize(2**18, 16 * 10**6)


class Stamp(NamedTuple):
    """A file as it was at one time. It differs once the file is written to or replaced."""

    path: Path
    version: tuple[int, ...] | None

    @classmethod
    def of(cls, path: Path) -> Self:
        try:
            status = path.stat()
        except OSError:
            return cls(path, None)
        return cls(path, (status.st_ino, status.st_size, status.st_mtime_ns))

    def check(self) -> None:
        if self.of(self.path) != self:
            raise FileError(
                f"{self.path} changed while it was being read. Run again when it is complete."
            )


class FileSource(Source):
    def __init__(self, path: Path) -> None:
        self.paths = (path,)
        self._stamp = Stamp.of(path)

    def check_unchanged(self) -> None:
        self._stamp.check()


class ParsedSource(FileSource):
    """A file that Polars' own scan could misread past the head, so that plans load its parts."""

    def lazy(self) -> pl.LazyFrame:
        return pl.concat([projected_plan_of(self._frames, self.schema), self._claim()])

    def _claim(self) -> pl.LazyFrame:
        """No rows, from a scan that Polars can see, so that it refuses to sink onto the file.

        Polars opens the scan even so, which must therefore accept any bytes.
        """
        line = pl.scan_csv(
            self.paths[0],
            glob=False,
            has_header=False,
            schema={"": pl.String},
            quote_char=None,
            encoding="utf8-lossy",
            truncate_ragged_lines=True,
            extra_columns="ignore",
            raise_if_empty=False,
            n_rows=1,
        )
        nothing = [pl.lit(None, dtype).alias(name) for name, dtype in self.schema.items()]
        return unread(line).with_columns(nothing).select(map(col, self.schema))

    def _frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        self.check_unchanged()
        threads = min(pl.thread_pool_size(), 8)
        with ThreadPoolExecutor(threads) as pool:
            parts = self.parts(LAZY_CHUNK, columns)
            yield from pool.map(lambda part: part.load(columns), parts, buffersize=2 * threads)
        self.check_unchanged()
