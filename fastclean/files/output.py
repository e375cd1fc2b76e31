"""Writing a large file in whichever way is faster: through the page cache, or past it."""

import errno
import io
import math
import mmap
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fastclean.files.spans import Buffer

_BLOCK_BYTES = 8 * 2**20
_CACHED_BLOCKS = 8
"""A file of no more blocks is not worth a trial."""
_DIRECT = getattr(os, "O_DIRECT", 0)


@contextmanager
def appending(path: Path) -> Iterator[Callable[[Buffer], None]]:
    """Gives the function that adds bytes to a new file."""
    with path.open("wb", buffering=0) as file:
        blocks = _Blocks(file)
        yield blocks.append
        blocks.finish()


class _Blocks:
    """The cache hides a slow disk, but filling fresh memory can be five times slower than a fast
    disk, as it is on many virtual machines. So each block goes the way that has lately cost less.
    """

    def __init__(self, file: io.FileIO) -> None:
        self._file = file
        self._block = memoryview(mmap.mmap(-1, _BLOCK_BYTES))  # aligned, as direct writes must be
        self._filled = self._written = 0
        self._direct = False
        self._seconds = {False: 0.0, True: 0.0 if _DIRECT else math.inf}

    def append(self, data: Buffer) -> None:
        rest = memoryview(data)  # type: ignore[arg-type]
        while size := min(len(rest), _BLOCK_BYTES - self._filled):
            self._block[self._filled : self._filled + size], rest = rest[:size], rest[size:]
            self._filled += size
            if self._filled == _BLOCK_BYTES:
                self._written += 1
                cheaper = min(self._seconds, key=self._seconds.__getitem__)
                self._flush(direct=cheaper and self._written > _CACHED_BLOCKS)

    def finish(self) -> None:
        self._flush(direct=False)

    def _flush(self, direct: bool) -> None:
        started, done = time.perf_counter(), 0
        while done < self._filled:
            try:
                self._set_direct(direct)
                done += self._file.write(self._block[done : self._filled])
            except OSError as error:
                if not direct or error.errno != errno.EINVAL:
                    raise
                self._seconds[True], direct = math.inf, False  # the file system cannot
        self._seconds[direct] = 0.75 * self._seconds[direct] + time.perf_counter() - started
        self._filled = 0

    def _set_direct(self, direct: bool) -> None:
        if direct != self._direct:
            import fcntl

            fcntl.fcntl(self._file, fcntl.F_SETFL, _DIRECT * direct)
            self._direct = direct
