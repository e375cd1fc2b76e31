"""Searching and copying the bytes of text files."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from fastclean.kernels.jit import Bytes, Integers, helper, intrinsic, kernel
from fastclean.kernels.memory import address_of, copy, vector_at
from fastclean.kernels.vectors import count_bits, in_each_lane

Flags = NDArray[np.bool_]
Bits = Any
"""A uint64 with a bit for each of 64 bytes."""

_LANES = 64
_BURST = 8
_ONE = np.uint64(1)
_LF, _CR, _SPACE, _TAB, _ZERO, _PLUS = b"\n\r \t0+"


@intrinsic
def _between(_: Any, address: Any, low: Any, high: Any) -> Any:
    """A bit for each of the 64 bytes from `address`, set where the byte is from `low` to `high`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, low, high = arguments
        codes = vector_at(builder, address, ir.VectorType(low.type, _LANES))
        low, span = (in_each_lane(builder, each, _LANES) for each in (low, builder.sub(high, low)))
        inside = builder.icmp_unsigned("<=", builder.sub(codes, low), span)
        return builder.bitcast(inside, ir.IntType(_LANES))

    return types.uint64(types.int64, types.uint8, types.uint8), generate


@helper
def _equal(address: int, code: int) -> Bits:
    return _between(address, code, code)


@helper
def _any_of(address: int, a: int, b: int, c: int) -> Bits:
    return _equal(address, a) | _equal(address, b) | _equal(address, c)


@helper
def _below_first(bits: Bits) -> Bits:
    return ~bits & (bits - _ONE)


@helper
def _after(bits: Bits, earlier: Bits) -> Bits:
    """The bytes that follow those of `bits`, given the same bits for the 64 bytes before."""
    return bits << _ONE | earlier >> np.uint64(63)


@helper
def _inside(quotes: Bits, was_inside: Bits) -> Bits:
    """The bytes from each opening quote to just before its closing one."""
    for shift in (1, 2, 4, 8, 16, 32):
        quotes ^= quotes << np.uint64(shift)
    return quotes ^ (np.uint64(0) - (was_inside >> np.uint64(63)))


def _tail(data: Bytes, filler: int) -> Bytes:
    """What follows the last whole 64 bytes, filled up to as many."""
    tail = np.full(_LANES, filler, np.uint8)
    tail[: len(data) % _LANES] = data[len(data) - len(data) % _LANES :]
    return tail


def _room_for(data: Bytes, a: int, b: int, c: int) -> Integers:
    return np.empty(_count(data, a, b, c) + _LANES + _BURST, np.int64)


@kernel
def _count(data: Bytes, a: int, b: int, c: int) -> int:
    total = 0
    for start in range(0, len(data) - _LANES + 1, _LANES):
        total += count_bits(_any_of(address_of(data) + start, a, b, c))
    return total


@helper
def _append(found: Integers, count: int, start: int, bits: Bits) -> int:
    """Stopping at the last bit would mispredict, so it writes in bursts, and some to spare."""
    at, total = np.uint64(count), count + count_bits(bits)
    while bits:
        for _ in range(_BURST):
            found[at] = start + count_bits(_below_first(bits))
            bits &= bits - _ONE
            at += _ONE
    return int(total)


def positions(data: Bytes, a: int, b: int, c: int) -> Integers:
    """The offsets of the bytes that equal `a`, `b` or `c`."""
    found = _room_for(data, a, b, c)
    return found[: _positions(data, a, b, c, found)]


@kernel
def _positions(data: Bytes, a: int, b: int, c: int, found: Integers) -> int:
    count, whole = 0, len(data) - len(data) % _LANES
    for start in range(0, whole, _LANES):
        count = _append(found, count, start, _any_of(address_of(data) + start, a, b, c))
    for offset in range(whole, len(data)):
        found[count] = offset
        count += data[offset] == a or data[offset] == b or data[offset] == c
    return count


def are_quoted(data: Bytes, separator: int, quote: int, offsets: Integers) -> Flags | None:
    """Whether each of these bytes is inside quotes. None unless those wrap only whole fields."""
    inside = np.empty(len(data) // _LANES + 1, np.uint64)
    if not _find_quoted(data, separator, quote, _tail(data, _LF), inside):
        return None
    return (inside.view(np.uint8).take(offsets >> 3) >> (offsets & 7) & 1).astype(bool)


@kernel
def _find_quoted(data: Bytes, separator: int, quote: int, tail: Bytes, out: Bits) -> bool:
    was_inside = was_closing = np.uint64(0)
    was_break = ~was_inside
    for word in range(len(out)):
        at = address_of(data) + word * _LANES if word < len(out) - 1 else address_of(tail)
        quotes = _equal(at, quote)
        breaks = quotes | _equal(at, separator) | _equal(at, _LF) | _equal(at, _CR)
        out[word] = inside = _inside(quotes, was_inside)
        closing = quotes & ~inside
        if quotes & inside & ~_after(breaks, was_break) | _after(closing, was_closing) & ~breaks:
            return False
        was_inside, was_closing, was_break = inside, closing, breaks
    return True


@helper
def _mark_columns(flags: Flags, bits: Bits, marks: Bits, column: int) -> None:
    """Flag the columns that these bytes lie in, where the first of the 64 lies in `column`."""
    while bits:
        flags[(column + count_bits(marks & _below_first(bits))) % len(flags)] = True
        bits &= bits - _ONE


def regular_grid(
    data: Bytes, width: int, separator: int, quote: int, crlf: bool
) -> tuple[Integers, Flags, Flags]:
    """By row and column, the offset after each field. No rows unless all of it is strict CSV.

    That is: rows of this width, none blank, one kind of newline, and quotes only around whole
    fields. `quote` is negative if there is none. Also gives the columns in which a field has
    spaces or tabs at an end, and those in which one starts as `007` or `+44` does.
    """
    padded, coded = np.zeros((2, width), dtype=bool)
    ends = _room_for(data, separator, _LF, _LF)
    count = _regular_grid(data, separator, quote, crlf, _tail(data, 0), ends, padded, coded)
    return ends[:count].reshape(-1, width), padded, coded


@kernel
def _regular_grid(
    data: Bytes,
    separator: int,
    quote: int,
    crlf: bool,
    tail: Bytes,
    ends: Integers,
    padded: Flags,
    coded: Flags,
) -> int:
    """Each name holds a bit for each of 64 bytes, and `was_` the same for the 64 before."""
    width, whole = len(padded), len(data) - len(data) % _LANES
    count, row_start = 0, 0
    none = np.uint64(0)
    was_break, was_inside, was_cr, was_closing, was_opening = ~none, none, none, none, none
    was_zero, was_blank, has_content = none, none, False
    for start in range(0, whole + 1, _LANES):
        at = address_of(data) + start if start < whole else address_of(tail)
        quotes = _equal(at, quote) if quote >= 0 else none
        inside = _inside(quotes, was_inside)
        separators = _equal(at, separator) & ~inside
        lf, cr = _equal(at, _LF) & ~inside, _equal(at, _CR) & ~inside
        row_ends = cr if crlf else lf
        marks, firsts = separators | row_ends, _after(separators | lf, was_break)
        closing, opening = quotes & ~inside, quotes & inside & firsts
        closed = _after(closing, was_closing)
        stray = (quotes & inside & ~(firsts | closed)) | (closed & ~(marks | quotes))
        if stray | (lf ^ _after(cr, was_cr) if crlf else cr):
            return 0

        blank = (_equal(at, _SPACE) | _equal(at, _TAB)) & ~separators
        leading = firsts | _after(opening, was_opening)
        zero = leading & _equal(at, _ZERO)
        code = _after(zero, was_zero) & _between(at, _ZERO, _ZERO + 9)
        code |= leading & (blank | _equal(at, _PLUS))
        padding = (firsts & blank) | (_after(blank, was_blank) & marks)
        if code | padding:
            _mark_columns(coded, code | padding, marks, count - row_start)
            _mark_columns(padded, padding, marks, count - row_start)

        content = ~(marks | lf | blank | quotes)
        while row_ends:
            before = _below_first(row_ends)
            row_start += width
            is_blank = width > 1 and not (has_content or content & before)
            if is_blank or count + count_bits(marks & before) + 1 != row_start:
                return 0
            has_content, content, row_ends = False, content & ~before, row_ends & (row_ends - _ONE)
        has_content |= content != none
        count = _append(ends, count, start, marks)
        was_break, was_inside, was_cr, was_closing = separators | lf, inside, cr, closing
        was_opening, was_zero, was_blank = opening, zero, blank
    return count if count == row_start and not was_inside >> np.uint64(63) else 0


@kernel
def join(first: Bytes, second: Bytes, starts: Integers, ends: Integers, out: Bytes) -> None:
    """Fill `out` with the stretches of `first` followed by `second`."""
    at = address_of(out)
    bases = address_of(first), address_of(second) - len(first)
    for span in range(len(starts)):
        start, size = starts[span], ends[span] - starts[span]
        copy(at, start + (bases[0] if start < len(first) else bases[1]), size)
        at += size
