"""How a file marks its fields, and which of its bytes lie inside quotes."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastclean.columns.axis import Integers
from fastclean.files.spans import positions
from fastclean.files.text import BadText
from fastclean.kernels import wants_kernel
lazy from fastclean.kernels.text import are_quoted


@dataclass(frozen=True)
class Dialect:
    separator: str = ","
    quote: str | None = '"'
    newline: str = "\n"
    quotes_all: bool = False
    """Whether every field is quoted, so that an empty pair of quotes is a missing value."""

    @property
    def padding(self) -> str:
        return " \t".replace(self.separator, "")

    @property
    def quote_code(self) -> int:
        """For kernels. With no quote, it is one that no byte equals."""
        return ord(self.quote) if self.quote else -1

    def quote_in(self, data: bytes) -> str | None:
        """Its quote, if the data has one."""
        return self.quote if self.quote and self.quote.encode() in data else None

    def record_ends(self, data: bytes, line_ends: Integers) -> Integers:
        if not self.quote_in(data):
            return line_ends
        if wants_kernel(len(data)):
            codes, marks = np.frombuffer(data, np.uint8), (ord(self.separator), self.quote_code)
            if (quoted := are_quoted(codes, *marks, line_ends - 1)) is not None:
                return line_ends.compress(~quoted)
        return self.quoting(data).outside(line_ends - 1) + 1

    def quoting(self, data: bytes) -> Quoting:
        """Of data that starts with a record."""
        if self.quote is None or not self.quote_in(data):
            return Quoting(np.arange(0), strict=True)
        codes, quotes = np.frombuffer(data, np.uint8), positions(data, ord(self.quote))
        neighbours = np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])
        if among(codes.take(neighbours, mode="clip"), f"{self.separator}{self.quote}\r\n").all():
            return Quoting(quotes, strict=True)
        return Quoting(self._loose_quotes(data, self.quote.encode()), strict=False)

    def _loose_quotes(self, data: bytes, quote: bytes) -> Integers:
        """Only a quote that starts a field opens one: that of `5" nail` is text."""
        breaks, padding = f"{self.separator}\r\n".encode(), self.padding.encode()
        field = re.compile(
            rb"Q[^Q]*+(?:QQ[^Q]*+)*+(?:(Q)[%b]*+([%b]|\Z)?)?".replace(b"Q", re.escape(quote))
            % (padding, re.escape(breaks))
        )
        toggles, at = [], 0
        while (start := data.find(quote, at)) >= 0:
            at, before = start + 1, start - 1
            while before >= 0 and data[before] in padding:
                before -= 1
            if (before >= 0 and data[before] not in breaks) or not (m := field.match(data, start)):
                continue
            at = m.end()
            if m[1] is None or m[2] is not None:
                toggles += [start, m.start(1)] if m[1] else [start]
            elif b"\\" + quote in m[0]:
                raise BadText(start, _BACKSLASH)
            elif any(code in m[0] for code in breaks):
                raise BadText(start, _UNPAIRED)
        return np.array(toggles, dtype=np.int64)


@dataclass(frozen=True)
class Quoting:
    toggles: Integers
    """The offsets of the quotes that open and close fields."""
    strict: bool
    """Whether they are all the quotes there are, with no padding around them."""

    def outside(self, offsets: Integers) -> Integers:
        if not len(self.toggles):
            return offsets
        # Few quoted fields hold one of the offsets, so look those up and not each offset.
        bounds = np.searchsorted(offsets, self.toggles)
        if len(bounds) % 2 == 0 and np.array_equal(bounds[::2], bounds[1::2]):
            return offsets
        flips = np.bincount(bounds, minlength=len(offsets) + 1)[:-1]
        kept: Integers = offsets[np.cumsum(flips) & 1 == 0]
        return kept


def among(codes: NDArray[np.uint8], characters: str) -> NDArray[np.bool_]:
    table = np.zeros(256, dtype=bool)
    table[list(characters.encode())] = True
    return table.take(codes)


_BACKSLASH = (
    "escapes a quote with a backslash, where CSV doubles it. Save the file with doubled quotes, "
    "or pass quote_char=None to read quotes as text."
)
_UNPAIRED = (
    "opens a quote that does not close at the end of its field. Double the quotes inside the "
    "field, or pass quote_char=None to read quotes as text."
)
