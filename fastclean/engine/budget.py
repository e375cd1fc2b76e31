"""How a memory limit is shared out."""

import functools
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path

lazy import psutil

from fastclean.errors import MemoryLimitError, OptionError
from fastclean.files.source import MAX_CHUNK_ROWS, ChunkSize

MB = 10**6
LIBRARIES = 280 * MB
"""What Numba, NumPy, PyArrow and Polars' code add to a process as they load."""
_NEW_CODE = 120 * MB  # what may be left of that once Numba is loaded
_LEAST_USABLE = 70 * MB
SMALLEST = LIBRARIES + _LEAST_USABLE

_CHUNK_ROWS = 2**18
_CHUNK_BYTES = 32 * MB
_COLUMN_BYTES = 2**18  # in a chunk; with less, the calls for a column take longer than its work
_COPIES = 4  # of a chunk, alive while it is decoded, edited and encoded


@dataclass(frozen=True)
class Budget:
    """Shares of a limit, in bytes. They depend on nothing else, so results are repeatable."""

    limit: int
    chunk: ChunkSize
    flowing: int
    """For chunks on their way from the source to the destination."""
    most_tasks: int
    """Chunks that may be in flight at once."""
    kept: int
    """For what `Scratch` holds in memory between passes."""
    states: int
    """For the states of one pass together, and for the work on them between passes."""

    @classmethod
    def of(cls, memory_limit: int | str | None, chunk_rows: int | None = None) -> Budget:
        limit = default_limit() if memory_limit is None else to_bytes(memory_limit)
        if chunk_rows is not None and not (
            isinstance(chunk_rows, int) and 1 <= chunk_rows <= MAX_CHUNK_ROWS
        ):
            raise OptionError(f"chunk_rows must be from 1 to {MAX_CHUNK_ROWS}, not {chunk_rows!r}.")
        usable = max(limit - LIBRARIES, _LEAST_USABLE)
        flowing = min(usable // 2, max(usable // 4, 400 * MB))
        chunk_bytes = min(_CHUNK_BYTES, flowing // (4 * _COPIES))
        return cls(
            limit=limit,
            chunk=ChunkSize(chunk_rows or _CHUNK_ROWS, chunk_bytes),
            flowing=flowing,
            most_tasks=flowing // (_COPIES * chunk_bytes),
            kept=usable - flowing - usable // 5 - usable // 8,  # allocators hold on to the rest
            states=usable // 5,
        )

    def for_width(self, columns: int) -> Budget:
        """A wide table gets larger chunks, and fewer of them at once, as far as there is room."""
        size = min(columns * _COLUMN_BYTES, self.flowing // (4 * _COPIES))
        if size <= _CHUNK_BYTES:
            return self
        chunk = replace(self.chunk, bytes=size)
        return replace(self, chunk=chunk, most_tasks=self.flowing // (_COPIES * size))


def check_room(limit: int, least_memory: int) -> None:
    """Refuse a limit that is too small for any work, or for reading this source."""
    if 2 * least_memory > _LEAST_USABLE:
        smallest = LIBRARIES + 2 * least_memory
    else:
        smallest = _LEAST_USABLE + (_NEW_CODE if "numba" in sys.modules else LIBRARIES)
    if limit < smallest:
        raise MemoryLimitError(limit, smallest, "for this table")


def to_bytes(size: int | str) -> int:
    """Bytes in a number, or in text such as "1GB" (10^9) or "512 MiB"."""
    match = re.fullmatch(
        r"\s*(\d+\.?\d*(?:e\+?\d\d?)?)\s*(?:([kmgt])(i?))?b?\s*", str(size).lower()
    )
    if not match:
        raise OptionError(f"memory_limit must be bytes, or text such as '1GB', not {size!r}.")
    number, prefix, binary = match.groups()
    return int(float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " "))


@functools.cache
def default_limit() -> int:
    """A quarter of the memory that this process may use: the machine's, or its container's."""
    limits = [psutil.virtual_memory().total]
    for name in ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]:
        if Path(name).exists() and (text := Path(name).read_text().strip()).isdigit():
            limits.append(int(text))
    return max(int(min(limits)) // 4, SMALLEST)
