"""Searching and copying the bytes of text files."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from fastclean.kernels.jit import Integers, intrinsic, kernel

Bytes = NDArray[np.uint8]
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
        lanes, indices = (ir.VectorType(ir.IntType(bits), _LANES) for bits in (8, 32))

        def spread(code: Any) -> Any:
            first = builder.insert_element(lanes(None), code, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, indices(None))

        codes = builder.load(builder.inttoptr(address, lanes.as_pointer()), align=1)
        above = builder.sub(codes, spread(low))
        inside = builder.icmp_unsigned("<=", above, spread(builder.sub(high, low)))
        return builder.bitcast(inside, ir.IntType(_LANES))

    return types.uint64(types.int64, types.uint8, types.uint8), generate


@intrinsic
def _count_bits(_: Any, bits: Any) -> Any:
    return types.int64(bits), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@intrinsic
def _copy(_: Any, target: Any, source: Any, size: Any) -> Any:
    """`memcpy` between addresses. Assigning one slice to another is a loop over bytes."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        to, start = (builder.inttoptr(each, cgutils.voidptr_t) for each in arguments[:2])
        cgutils.raw_memcpy(builder, to, start, arguments[2], 1)

    return types.void(types.int64, types.int64, types.int64), generate


@kernel
def _address(data: Bytes) -> int:
    """Loops take addresses, since choosing between two arrays counts references each time."""
    return int(np.int64(data.ctypes.data))


@kernel
def _equal(address: int, code: int) -> Bits:
    return _between(address, code, code)


@kernel
def _any_of(address: int, a: int, b: int, c: int) -> Bits:
    return _equal(address, a) | _equal(address, b) | _equal(address, c)


@kernel
def _below_first(bits: Bits) -> Bits:
    return ~bits & (bits - _ONE)


@kernel
def _after(bits: Bits, earlier: Bits) -> Bits:
    """The bytes that follow those of `bits`, given the same bits for the 64 bytes before."""
    return bits << _ONE | earlier >> np.uint64(63)


@kernel
def _room_for(data: Bytes, a: int, b: int, c: int) -> Integers:
    total = _LANES + _BURST
    for start in range(0, len(data) - _LANES + 1, _LANES):
        total += _count_bits(_any_of(_address(data) + start, a, b, c))
    return np.empty(total, np.int64)


@kernel
def _append(found: Integers, count: int, start: int, bits: Bits) -> int:
    """Stopping at the last bit would mispredict, so it writes in bursts, and some to spare."""
    at, total = np.uint64(count), count + _count_bits(bits)
    while bits:
        for _ in range(_BURST):
            found[at] = start + _count_bits(_below_first(bits))
            bits &= bits - _ONE
            at += _ONE
    return int(total)


@kernel
def positions(data: Bytes, a: int, b: int, c: int) -> Integers:
    """The offsets of the bytes that equal `a`, `b` or `c`."""
    found, count, whole = _room_for(data, a, b, c), 0, len(data) - len(data) % _LANES
    for start in range(0, whole, _LANES):
        count = _append(found, count, start, _any_of(_address(data) + start, a, b, c))
    for offset in range(whole, len(data)):
        found[count] = offset
        count += data[offset] == a or data[offset] == b or data[offset] == c
    return found[:count]


@kernel
def _mark_columns(flags: Flags, bits: Bits, marks: Bits, column: int) -> None:
    """Flag the columns that these bytes lie in, where the first of the 64 lies in `column`."""
    while bits:
        flags[(column + _count_bits(marks & _below_first(bits))) % len(flags)] = True
        bits &= bits - _ONE


def regular_grid(
    data: Bytes, width: int, separator: int, quote: int, crlf: bool
) -> tuple[Integers, Flags, Flags]:
    """By row and column, the offset after each field. No rows unless all of it is strict CSV.

    That is: rows of this width, none blank, one kind of newline, and quotes only around whole
    fields. `quote` is negative if there is none. Also gives the columns in which a field has
    spaces or tabs at an end, and those in which one starts as `007` or `+44` does.
    """
    tail, (padded, coded) = np.zeros(_LANES, np.uint8), np.zeros((2, width), dtype=bool)
    ends = _regular_grid(data, separator, quote, crlf, tail, padded, coded)
    return ends.reshape(-1, width), padded, coded


@kernel
def _regular_grid(
    data: Bytes, separator: int, quote: int, crlf: bool, tail: Bytes, padded: Flags, coded: Flags
) -> Integers:
    """Each name holds a bit for each of 64 bytes, and `was_` the same for the 64 before."""
    width, whole = len(padded), len(data) - len(data) % _LANES
    tail[: len(data) - whole] = data[whole:]
    ends, count, row_start = _room_for(data, separator, _LF, _LF), 0, 0
    none = np.uint64(0)
    was_break, was_inside, was_cr, was_closing, was_opening = ~none, none, none, none, none
    was_zero, was_blank, has_content = none, none, False
    for start in range(0, whole + 1, _LANES):
        at = _address(data) + start if start < whole else _address(tail)
        quotes = inside = _equal(at, quote) if quote >= 0 else none
        for shift in (1, 2, 4, 8, 16, 32):
            inside ^= inside << np.uint64(shift)
        inside ^= none - (was_inside >> np.uint64(63))
        separators = _equal(at, separator) & ~inside
        lf, cr = _equal(at, _LF) & ~inside, _equal(at, _CR) & ~inside
        row_ends = cr if crlf else lf
        marks, firsts = separators | row_ends, _after(separators | lf, was_break)
        closing, opening = quotes & ~inside, quotes & inside & firsts
        closed = _after(closing, was_closing)
        stray = (quotes & inside & ~(firsts | closed)) | (closed & ~(marks | quotes))
        if stray | (lf ^ _after(cr, was_cr) if crlf else cr):
            return ends[:0]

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
            if is_blank or count + _count_bits(marks & before) + 1 != row_start:
                return ends[:0]
            has_content, content, row_ends = False, content & ~before, row_ends & (row_ends - _ONE)
        has_content |= content != none
        count = _append(ends, count, start, marks)
        was_break, was_inside, was_cr, was_closing = separators | lf, inside, cr, closing
        was_opening, was_zero, was_blank = opening, zero, blank
    return ends[: count if count == row_start and not was_inside >> np.uint64(63) else 0]


@kernel
def join(first: Bytes, second: Bytes, starts: Integers, ends: Integers, out: Bytes) -> None:
    """Fill `out` with the stretches of `first` followed by `second`."""
    at = _address(out)
    bases = _address(first), _address(second) - len(first)
    for span in range(len(starts)):
        start, size = starts[span], ends[span] - starts[span]
        _copy(at, start + (bases[0] if start < len(first) else bases[1]), size)
        at += size
