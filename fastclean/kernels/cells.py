"""The fields of CSV as Arrow's string views."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastclean.kernels.jit import Bytes, Integers, helper, kernel
from fastclean.kernels.memory import address_of, byte_at, copy, put_word, word_at
from fastclean.kernels.views import INLINE

_SPACE, _TAB = b" \t"
_U = np.uint64
_ONES = _U(0x0101010101010101)
_MASKS = np.array([2 ** (8 * size) - 1 for size in range(9)], np.uint64)
"""For the first bytes of a word."""


@helper
def field_at(ends: int, width: int, newline: int, row: int, column: int) -> tuple[Any, Any]:
    """Its start and end, given the address of a grid's `ends` and the length of a newline."""
    cell = ends + 8 * (row * width + column)
    before = np.int64(word_at(cell - 8)) + (1 if column else newline) if cell > ends else 0
    return before, np.int64(word_at(cell))


def as_views(
    data: Bytes,
    ends: Integers,
    newline: int,
    quote: int,
    quotes_all: bool,
    column: int,
    rows: Integers,
) -> tuple[Bytes, Integers, Bytes]:
    """The validity bits, views and text of these cells, without padding and the quotes around them.

    An empty field is null, and so is an empty pair of quotes if the file `quotes_all`.
    """
    views, present = np.empty((len(rows), 2), np.int64), np.empty(len(rows), bool)
    spare = 2 * INLINE  # for a short cell, which is moved as whole words
    text = np.empty(_locate(ends, newline, column, rows, views) + spare, np.uint8)
    size = _fill(data, quote, quotes_all, views, present, text)
    return np.packbits(present, bitorder="little"), views, text[:size]


@kernel
def _locate(ends: Integers, newline: int, column: int, rows: Integers, spans: Integers) -> int:
    """Gives the size of the fields that are too long to lie in their views."""
    total = 0
    for at in range(len(rows)):
        start, end = field_at(address_of(ends), ends.shape[1], newline, rows[at], column)
        spans[at, 0], spans[at, 1] = start, end
        total += (end - start) * (end - start > INLINE)
    return total


@kernel
def _fill(
    data: Bytes,
    quote: int,
    quotes_all: bool,
    views: Integers,
    present: NDArray[np.bool_],
    text: Bytes,
) -> int:
    """Turn each span into a view, in place, and copy the long cells to `text`. Gives their size."""
    first, out, used = address_of(data), address_of(text), 0
    for row in range(len(views)):
        start, end, at = first + views[row, 0], first + views[row, 1], out + used
        while start < end and _is_padding(start):
            start += 1
        while start < end and _is_padding(end - 1):
            end -= 1
        size = _unquote(start, end, quote, at)
        present[row] = end > start and (size != 0 or not quotes_all)
        if size < 0:
            size = end - start
            if size > INLINE or start + INLINE > first + len(data):  # as words reach that far
                copy(at, start, size)
            else:
                at = start
        head, rest = word_at(at), _U(used) << _U(32)
        if size <= INLINE:
            head, rest = (
                head & _MASKS[_U(min(size, 4))],
                word_at(at + 4) & _MASKS[_U(max(size - 4, 0))],
            )
        else:
            used += size
        views[row, 0], views[row, 1] = head << _U(32) | _U(size), rest
    return used


@helper
def _is_padding(at: int) -> Any:
    return byte_at(at) == _SPACE or byte_at(at) == _TAB


@helper
def _has_byte(word: np.uint64, code: int) -> Any:
    others = word ^ _U(code) * _ONES
    return (others - _ONES) & ~others & _ONES << _U(7)


@helper
def _unquote(start: int, end: int, quote: int, out: int) -> int:
    """Copy what is between quotes and give its size, or -1 unless they wrap the whole field."""
    if end - start < 2 or byte_at(start) != quote or byte_at(end - 1) != quote:
        return -1
    at, size = start + 1, 0
    while at < end - 1:
        if at + 8 < end and not _has_byte(word_at(at), quote):
            put_word(out + size, word_at(at))
            at, size = at + 8, size + 8
            continue
        if byte_at(at) == quote:
            at += 1
            if at == end - 1 or byte_at(at) != quote:
                return -1
        put_word(out + size, byte_at(at))
        at, size = at + 1, size + 1
    return size
