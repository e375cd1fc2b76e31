"""Records as a grid of fields that keep their own bytes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
lazy import pyarrow

from fastclean.columns.axis import Integers
from fastclean.errors import FileError
from fastclean.files.csv.dialect import Dialect, among
from fastclean.files.spans import interleaved, joined, positions
from fastclean.files.text import CR, LF, BadText
from fastclean.kernels import wants_kernel
lazy from fastclean.kernels.cells import as_views
lazy from fastclean.kernels.text import regular_grid

_KERNEL_SAVES = 25  # nanoseconds for each cell
_MAGIC = (b"x", b"(", b"\x1f", b"\xef", b"\r")
"""At the start, Polars may take these for compression, a byte-order mark or nothing."""


class Edges(NamedTuple):
    """For each column, what the ends of its fields show."""

    padded: NDArray[np.bool_]
    coded: NDArray[np.bool_]
    """Whether one may start as `007` or `+44` does, which a parser would take for a number."""


@dataclass(frozen=True)
class Block:
    """Every row has the same number of fields and the dialect's newline."""

    data: bytes
    dialect: Dialect
    ends: Integers
    """By row and column, the offset of the separator or newline after the field."""
    strict: bool
    moved_from: Integers | None
    """Where each row began, if the data had to be rebuilt."""
    short: Integers
    """The rows that had too few fields there."""
    known_edges: Edges | None = None

    @classmethod
    def of(cls, data: bytes, dialect: Dialect, width: int, spare: int = 0) -> Block:
        """Drops blank rows, pads short ones, and trims up to `spare` empty fields from the rest."""
        if data.endswith(b"\n") and wants_kernel(len(data)):
            marks = ord(dialect.separator), dialect.quote_code
            codes, crlf = np.frombuffer(data, np.uint8), dialect.newline != "\n"
            ends, padded, coded = regular_grid(codes, width, *marks, crlf)
            if len(ends):
                return cls(data, dialect, ends, True, None, np.arange(0), Edges(padded, coded))
        records = _Records.of(data, dialect)
        kept = ~records.blank() if width > 1 else np.ones(len(records.starts), dtype=bool)
        if kept.all() and (records.widths == width).all() and records.end_alike():
            ends = records.marks.reshape(-1, width)
            return cls(records.data, dialect, ends, records.strict, None, np.arange(0))
        records.check_widths(kept, width, spare)
        starts, widths = records.starts[kept], records.widths[kept]
        lacking = np.maximum(width - widths, 0)
        ends = records.marks[records.lasts[kept] - np.maximum(widths - width, 0)]
        tail = (dialect.separator * width + dialect.newline).encode()
        size = len(records.data)
        tails = size + width - lacking, np.full(len(starts), size + len(tail))
        even = joined(
            records.data, tail, interleaved(starts, tails[0]), interleaved(ends, tails[1])
        )
        grid = _Records.of(bytes(even), dialect)
        ends = grid.marks.reshape(-1, width)
        return cls(grid.data, dialect, ends, grid.strict, starts, np.flatnonzero(lacking))

    @property
    def height(self) -> int:
        return len(self.ends)

    @property
    def origins(self) -> Integers:
        """Where each row began in the data that the block was made from."""
        return self.starts(0) if self.moved_from is None else self.moved_from

    def starts(self, column: int, rows: Integers | None = None) -> Integers:
        rows = np.arange(self.height) if rows is None else rows
        before = rows * self.ends.shape[1] + column - 1
        gap = 1 if column else len(self.dialect.newline)
        return np.where(before < 0, 0, self.ends.take(before) + gap)

    def cells(self, columns: Sequence[int]) -> list[pl.Series]:
        """As text, without quotes and the padding around them."""
        if self.by_kernel(len(columns)):
            return [self.text(column) for column in columns]
        if self.is_plain(columns):
            return self.parsed(dict.fromkeys(columns, pl.String()))
        return self._with_gaps(self._unwrapped(columns))

    def by_kernel(self, columns: int) -> bool:
        """Whether kernels, rather than Polars, should read so many columns."""
        return self.height > 0 and wants_kernel(_KERNEL_SAVES * self.height * columns)

    def text(self, column: int, rows: Integers | None = None) -> pl.Series:
        """Some of `cells`, by a kernel."""
        dialect, rows = self.dialect, np.arange(self.height) if rows is None else rows
        buffers = as_views(
            np.frombuffer(self.data, np.uint8),
            self.ends,
            len(dialect.newline),
            dialect.quote_code,
            dialect.quotes_all,
            column,
            rows,
        )
        parts = list(map(pyarrow.py_buffer, buffers))
        return pl.Series(pyarrow.Array.from_buffers(pyarrow.string_view(), len(rows), parts))

    def is_plain(self, columns: Sequence[int]) -> bool:
        """Whether Polars reads these columns as they are meant."""
        return self.strict and not self.edges.padded[list(columns)].any()

    @cached_property
    def edges(self) -> Edges:
        if self.known_edges:
            return self.known_edges
        codes, starts = np.frombuffer(self.data, np.uint8), np.roll(self.ends, 1) + 1
        starts[:, 0] = self.starts(0)
        first, last = codes.take(starts), codes.take(self.ends - 1)
        padded = among(first, self.dialect.padding) | among(last, self.dialect.padding)
        if self.dialect.quote and (quoted := first == ord(self.dialect.quote)).any():
            first = codes.take(starts := starts + quoted)
        coded = (first == ord("0")) & among(codes.take(starts + 1, mode="clip"), "0123456789")
        coded |= padded | among(first, "+" + self.dialect.padding)
        return Edges(*np.any([padded, coded], axis=1))

    def has_ending(self, column: int, ending: bytes) -> bool:
        """Whether a field of a column that is not padded ends so, inside any quotes."""
        codes, at = np.frombuffer(self.data, np.uint8), self.ends[:, column] - len(ending)
        if self._quote:
            at -= codes.take(at + len(ending) - 1) == ord(self._quote)
        for code in ending:
            at = at[codes.take(at, mode="clip") == code] + 1
        return len(at) > 0

    @cached_property
    def _quote(self) -> str | None:
        """None if the data has none, which parses faster."""
        return self.dialect.quote_in(self.data)

    def parsed(self, dtypes: Mapping[int, pl.DataType]) -> list[pl.Series]:
        """By Polars, which raises for a cell that is not of its column's dtype."""
        dialect = Dialect(self.dialect.separator, self._quote)
        return self._with_gaps(_read(self.data, self.ends.shape[1], dtypes, dialect))

    def _with_gaps(self, columns: list[pl.Series]) -> list[pl.Series]:
        if not self.dialect.quotes_all:
            return columns
        return [each.replace("", None) if each.dtype == pl.String else each for each in columns]

    def _unwrapped(self, columns: Sequence[int]) -> list[pl.Series]:
        """Split where the grid says, by marking those places with bytes that the data lacks."""
        unused = [code for code in (*range(14, 31), *range(1, 9)) if code not in self.data][:2]
        if len(unused) < 2:
            raise FileError("the file holds binary data, not text. Check its format and encoding=.")
        marked = np.frombuffer(self.data, np.uint8).copy()
        extra = len(self.dialect.newline) - 1  # a CR becomes one more field, which is empty
        marked[self.ends] = unused[0]
        marked[self.ends[:, -1] + extra] = unused[1]
        marks = Dialect(chr(unused[0]), None, chr(unused[1]))
        text = dict.fromkeys(columns, pl.String())
        raw = pl.DataFrame(_read(marked.tobytes(), self.ends.shape[1] + extra, text, marks))
        cell = pl.all().str.strip_chars(self.dialect.padding).replace("", None)
        if quote := self._quote:
            whole = "^Q(?:[^Q]|QQ)*Q$".replace("Q", pl.escape_regex(quote))
            inner = pl.all().str.strip_prefix(quote).str.strip_suffix(quote)
            inner = inner.str.replace_all(quote * 2, quote, literal=True)
            raw, cell = raw.select(cell), pl.when(pl.all().str.contains(whole)).then(inner)
            cell = cell.otherwise(pl.all())
        return raw.select(cell).get_columns()


def _read(
    data: bytes, width: int, dtypes: Mapping[int, pl.DataType], dialect: Dialect
) -> list[pl.Series]:
    if not data or not dtypes:
        return [pl.Series(str(column), dtype=dtype) for column, dtype in dtypes.items()]
    schema = {str(column): dtypes.get(column, pl.String()) for column in range(width)}
    if headed := data.startswith((*_MAGIC, dialect.newline.encode())):
        data = (dialect.separator.join(schema) + dialect.newline).encode() + data
    plan = pl.scan_csv(
        data,
        has_header=headed,
        schema=schema,
        separator=dialect.separator,
        quote_char=dialect.quote,
        eol_char=dialect.newline,
    )
    return plan.select(map(str, dtypes)).collect(engine="in-memory").get_columns()


@dataclass(frozen=True)
class _Records:
    """Fields as they were written, however many each record has."""

    data: bytes
    dialect: Dialect
    strict: bool
    marks: Integers
    """The offset after each field."""
    lasts: Integers
    """For each record, the index in `marks` of its last field."""
    starts: Integers
    widths: Integers

    @classmethod
    def of(cls, data: bytes, dialect: Dialect) -> _Records:
        if data and data[-1] not in (LF, CR):
            data += dialect.newline.encode()
        quoting, separator = dialect.quoting(data), ord(dialect.separator)
        if len(quoting.toggles) % 2:
            raise BadText(quoting.toggles[-1], _LEFT_OPEN)
        codes, has_cr = np.frombuffer(data, np.uint8), CR in data
        marks = quoting.outside(positions(data, separator, LF, *[CR] * has_cr))
        kinds = codes.take(marks)
        breaks = np.flatnonzero(kinds != separator)
        starts = marks[breaks] + 1
        if has_cr:
            paired = (kinds[breaks] == LF) & (codes.take(starts - 2, mode="clip") == CR)
            starts = starts[~np.roll(paired, -1)]
            marks = np.delete(marks, breaks[paired])
            breaks = (breaks - np.cumsum(paired))[~paired]
        starts = np.concatenate([[0], starts])[:-1]
        widths = np.diff(breaks, prepend=-1)
        return cls(data, dialect, quoting.strict, marks, breaks, starts, widths)

    def end_alike(self) -> bool:
        newline, ends = self.dialect.newline.encode(), self.marks[self.lasts]
        lengths = np.append(self.starts, len(self.data))[1:] - ends
        firsts = np.frombuffer(self.data, np.uint8).take(ends)
        return bool((lengths == len(newline)).all() and (firsts == newline[0]).all())

    def blank(self) -> NDArray[np.bool_]:
        """The records with nothing but separators and padding."""
        codes, ends = np.frombuffer(self.data, np.uint8), self.marks[self.lasts]
        filler = f"{self.dialect.separator}{self.dialect.padding}{self.dialect.quote or ''}\r\n"
        blank = among(codes.take(self.starts), filler)
        rows = np.flatnonzero(blank)
        for at in (np.minimum(self.starts[rows] + 1, ends[rows]), ends[rows] - 1):
            blank[rows] &= among(codes.take(at), filler)
        rows = np.flatnonzero(blank)
        blank[rows] = self._are_empty(self.starts[rows], ends[rows])
        return blank

    def check_widths(self, kept: NDArray[np.bool_], width: int, spare: int) -> None:
        rows = np.flatnonzero(kept & (self.widths > width))
        extra, lasts = self.widths[rows] - width, self.lasts[rows]
        starts, ends = self.marks[lasts - extra], self.marks[lasts]
        empty = ends - starts == extra
        empty[~empty] = self._are_empty(starts[~empty], ends[~empty])
        for row in rows[~empty | (extra > spare)]:
            raise BadText(self.starts[row], _TOO_MANY.format(self.widths[row], width))

    def _are_empty(self, starts: Integers, ends: Integers) -> list[bool]:
        filler = re.escape(self.dialect.separator + self.dialect.padding)
        pair = f"|{re.escape(self.dialect.quote or '') * 2}" * self.dialect.quotes_all
        empty = re.compile(f"(?:[{filler}]{pair})*+".encode()).fullmatch
        return [bool(empty(self.data, *span)) for span in zip(starts.tolist(), ends.tolist())]


_LEFT_OPEN = (
    "opens a quote that never closes, so the file may be truncated. If it is whole, close the "
    "quote or pass quote_char=None."
)
_TOO_MANY = (
    "has too many fields: {}, where the table has {}. Quote the value that holds a separator, or "
    "check separator=, quote_char= and skip_rows=."
)
