"""Text files as UTF-8, cut between records into pieces that load on their own."""

import codecs
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
lazy import chardet
lazy import pyarrow

from fastclean.columns.axis import Integers
from fastclean.errors import FileError
from fastclean.files.formats import Compression
from fastclean.files.spans import positions

HEAD_BYTES = 2**20
MAX_LINE_BYTES = 32 * 10**6
LF, CR = b"\n\r"

_DETECTABLE = [
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "cp1252",
    "gb18030",
]
_SPLITTABLE = {"utf-8", "utf-8-sig", "ascii", "cp1252", "iso8859-1"}
"""Encodings in which a byte that looks like ASCII is ASCII."""
_USUAL_COMPRESSION = 4


class BadText(Exception):
    """What is wrong at an offset of some bytes. `Piece.blaming` adds the file and the line."""

    def __init__(self, offset: int, problem: str) -> None:
        self.offset, self.problem = offset, problem


@dataclass(frozen=True)
class TextFile:
    path: Path
    compression: Compression | None = None
    encoding: str = "utf-8"
    content: bytes | None = field(default=None, repr=False)
    """Read in place of the file."""

    def encoded_as(self, encoding: str | None) -> Self:
        """The file in this encoding, or else in the one that its head is likeliest to have."""
        if encoding is None:
            with self._opened() as stream:
                head = stream.read(HEAD_BYTES)
            found = chardet.detect(head, max_bytes=HEAD_BYTES, include_encodings=_DETECTABLE)
            encoding = (found["encoding"] or "ascii").replace("ascii", "utf-8")
        return replace(self, encoding=codecs.lookup(encoding).name)

    @property
    def streamed(self) -> bool:
        """Whether it can only be read from the start."""
        return bool(self.compression or self.content is not None or self._transcoded)

    @property
    def _transcoded(self) -> bool:
        return self.encoding not in _SPLITTABLE

    def size_estimate(self) -> int:
        if self.content is not None:
            return len(self.content)
        return self.path.stat().st_size * (_USUAL_COMPRESSION if self.compression else 1)

    def head(self) -> bytes:
        """Its first whole lines, in the bytes that offsets count."""
        head, wanted = b"", HEAD_BYTES
        with self.reader() as read:
            while len(head := read(0, head, wanted)) == wanted:
                ends = line_ends(head, ended=False)
                self._check_lengths(ends, head, 1, ends)
                if len(ends) >= 4:
                    return head[: ends[-1]]
                wanted *= 2
        return head

    def as_utf8(self, data: bytes) -> bytes:
        try:
            text = "" if data.isascii() else data.decode(self.stored)
        except UnicodeDecodeError as error:
            raise BadText(error.start, _undecodable(error, self.encoding)) from None
        return text.encode() if text and self.stored != "utf-8" else data

    def size_of(self, text: str) -> int:
        return len(text.encode(self.stored))

    @property
    def stored(self) -> str:
        """The encoding of what `reader` gives."""
        return "utf-8" if self._transcoded else self.encoding.removesuffix("-sig")

    def pieces(
        self,
        start: Piece,
        record_ends: Callable[[bytes, Integers], Integers],
        size: int,
        most_rows: int,
        footer: int = 0,
    ) -> Iterator[Piece]:
        """From `start` on, pieces of about `size` bytes that carry their data.

        `record_ends` picks, from the line ends in some data, those that end a record.
        """
        # Once glibc has freed a block this large, it reuses smaller ones and does not unmap them.
        np.empty(31 * 2**20, np.uint8)
        offset, line, data = start.offset, start.line, b""
        with self.reader(to_line_end=True) as read:
            while True:
                wanted = max(size, 2 * len(data))
                data = read(offset, data, wanted)
                ended = len(data) < wanted
                lines = line_ends(data, ended)
                with Piece(self, offset, len(data), line, data).blaming(data):
                    ends = record_ends(data, lines)
                if ended and data and len(data) not in ends[-1:]:
                    ends = np.append(ends, len(data))
                self._check_lengths(ends, data, line, lines)
                if footer:  # blank lines at the very end do not count
                    ends = ends[: np.searchsorted(ends, len(data.rstrip(b"\r\n"))) + 1][:-footer]
                at = 0
                for end in np.union1d(ends[most_rows - 1 :: most_rows], ends[-1:]).tolist():
                    first = line + int(np.searchsorted(lines, at, "right"))
                    yield Piece(self, offset + at, end - at, first, data[at:end])
                    at = end
                if ended:
                    return
                line += int(np.searchsorted(lines, at, "right"))
                offset, data = offset + at, data[at:]

    def _check_lengths(self, ends: Integers, data: bytes, line: int, lines: Integers) -> None:
        if len(data) > MAX_LINE_BYTES:
            bounds = np.concatenate([[0], ends, [len(data)]])
            for start in bounds[:-1][np.diff(bounds) > MAX_LINE_BYTES]:
                raise self._too_long(line + int(np.searchsorted(lines, start, "right")))

    def _too_long(self, line: int) -> FileError:
        return FileError(
            f"line {line} of {self.path} is longer than the limit of {MAX_LINE_BYTES // 10**6}MB. "
            "If a quote is left open there, close it or pass quote_char=None."
        )

    @contextmanager
    def reader(self, to_line_end: bool = False) -> Iterator[Callable[[int, bytes, int], bytes]]:
        """Gives `read(offset, known, size)`, where `known` is what was last read from `offset` on.

        It comes up short only at the end of the file. With `to_line_end` it may read on to one,
        which usually makes the data a piece as it is.
        """
        with self._opened() as stream:
            if self._transcoded:
                text = io.TextIOWrapper(stream, self.encoding, newline="")
                stream = io.BufferedReader(_AsUtf8(text))

            position = 0

            def read(offset: int, known: bytes, size: int) -> bytes:
                nonlocal position
                if not self.streamed:  # reading a little twice costs less than joining the two
                    stream.seek(offset + size - 1)
                    size += max(len(stream.readline(2**16)) - 1, 0) if to_line_end else 0
                    stream.seek(offset)
                    return stream.read(size)
                stream.read(offset + len(known) - position)
                data = known + stream.read(size - len(known))
                position = offset + len(data)
                return data

            yield read

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        try:
            with self.path.open("rb") if self.content is None else io.BytesIO(self.content) as file:
                if self.compression:
                    yield pyarrow.CompressedInputStream(file, self.compression)
                else:
                    yield file
        except OSError as error:
            damaged = self.compression and error.errno is None
            cause = f"it is truncated, or is not {self.compression} data ({error})"
            raise FileError(
                f"cannot read {self.path}: {cause if damaged else error.strerror}."
            ) from None
        except UnicodeError as error:
            raise FileError(f"{self.path} {_undecodable(error, self.encoding)}") from None


@dataclass(frozen=True)
class Piece:
    """Whole records of a text file."""

    file: TextFile
    offset: int
    size: int = 0
    line: int = 1
    data: bytes | None = field(default=None, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process is sent the data only if it could not read that for itself."""
        data = self.data if self.file.streamed else None
        return Piece, (replace(self.file, content=None), self.offset, self.size, self.line, data)

    def read(self) -> bytes:
        """As UTF-8."""
        if (data := self.data) is None:
            with self.file.reader() as read:
                data = read(self.offset, b"", self.size)
        with self.blaming(data):
            return self.file.as_utf8(data)

    @contextmanager
    def blaming(self, data: bytes) -> Iterator[None]:
        try:
            yield
        except BadText as bad:
            line = self.line + len(line_ends(data[: bad.offset], ended=True))
            raise FileError(f"line {line} of {self.file.path} {bad.problem}") from None


def line_ends(data: bytes, ended: bool) -> Integers:
    """The offset after each LF, CRLF or CR. Unless the data has `ended`, an LF may yet follow."""
    if CR not in data:
        return positions(data, LF) + 1
    ends = positions(data, LF, CR) + 1
    codes = np.frombuffer(data, np.uint8)
    following = np.where(ends < len(data), codes.take(ends, mode="clip"), 0 if ended else LF)
    whole: Integers = ends[(codes[ends - 1] == LF) | (following != LF)]
    return whole


class _AsUtf8(io.RawIOBase):
    def __init__(self, text: io.TextIOBase) -> None:
        self._text, self._spare = text, b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._spare or self._text.read(HEAD_BYTES).encode()
        size = min(len(data), len(buffer))
        buffer[:size], self._spare = data[:size], data[size:]
        return size


def _undecodable(error: UnicodeError, encoding: str) -> str:
    found = error.object[error.start : error.end] if isinstance(error, UnicodeDecodeError) else b""
    return (
        f"has bytes that do not decode as {encoding} ({found.hex(' ') or error}). If it is not "
        "truncated or damaged, name its encoding, such as encoding='cp1252'."
    )
