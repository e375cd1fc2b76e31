"""Reading text such as "$1,234.50" by its pattern: what is left when digits are all alike."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from fastclean.kernels.jit import Addresses, Floats, Integers, intrinsic, kernel

Views = NDArray[np.uint32]
"""Arrow's string views. A row has a size, then the text, or its start, buffer and offset."""
Patterns = NDArray[np.int16]

_INLINE, _LONGEST = 12, 32
_MOST_PATTERNS, _SLOT_BITS = 1000, 12
_U = np.uint64  # signed sums may not overflow, and mixed ones become floats
_ONES, _MIXER = _U(0x0101010101010101), _U(0x5851F42D4C957F2D)


@kernel
def find_patterns(views: Views, buffers: Addresses) -> tuple[Patterns, Integers, Integers]:
    """Each cell's pattern, and each pattern's first row and count of rows.

    A first digit of 0 makes a pattern of its own. A long cell has the pattern -1, and so has one
    that would make too many.
    """
    pattern_of = np.full(len(views), -1, dtype=np.int16)
    slots = np.full(1 << _SLOT_BITS, -1, dtype=np.int16)
    keys = np.empty((_MOST_PATTERNS, 5), dtype=np.uint64)
    firsts, counts = np.empty(_MOST_PATTERNS, np.int64), np.zeros(_MOST_PATTERNS, np.int64)
    known = 0
    for row in range(len(views)):
        if views[row, 0] > _LONGEST:
            continue
        key = a, b, c, d, tag = _key(_address(views, buffers, row), np.int64(views[row, 0]))
        mixed = (a + _U(31) * b + _U(961) * c + _U(29791) * d + tag) * _MIXER
        slot = mixed >> _U(64 - _SLOT_BITS)
        while slots[slot] >= 0 and not _is_at(keys, _U(slots[slot]), key):
            slot = (slot + _U(1)) & _U(len(slots) - 1)
        if slots[slot] < 0:
            if known == _MOST_PATTERNS:
                continue
            for index, word in enumerate(key):
                keys[known, index] = word
            slots[slot], firsts[known] = known, row
            known += 1
        pattern_of[row] = found = slots[slot]
        counts[_U(found)] += 1
    return pattern_of, firsts[:known], counts[:known]


@kernel
def read_digits(
    views: Views, buffers: Addresses, pattern_of: Patterns, places: Integers, divisors: Floats
) -> Floats:
    """Each cell's digits as a whole number, over its pattern's divisor, or 1 if it has none.

    A pattern's row of `places` says where its digits lie, and ends with -1.
    """
    numbers = np.ones(len(views))
    for row in range(len(views)):
        pattern = _U(pattern_of[row])
        if pattern_of[row] >= 0 and places[pattern, 0] >= 0:
            at, whole, index = _address(views, buffers, row), 0, _U(0)
            while places[pattern, index] >= 0:
                whole = 10 * whole + (_load_byte(at + places[pattern, index]) & 15)
                index += _U(1)
            numbers[row] = whole / divisors[pattern]
    return numbers


@kernel
def _address(views: Views, buffers: Addresses, row: int) -> Any:
    if views[row, 0] <= _INLINE:
        return np.int64(views.ctypes.data) + 16 * row + 4
    return np.int64(buffers[views[row, 2]]) + np.int64(views[row, 3])


@kernel
def _key(at: Any, size: Any) -> Any:
    """Four words of a cell's pattern, and one for its size and first digit."""
    if size <= _INLINE:
        a, lead = _masked(_load(at), 0)
        b, lead = _masked(_load(at + 4) >> _U(32), lead)
        return a, b, _U(0), _U(0), _U(4 * size + lead)
    a, lead = _masked(_load(at), 0)
    b, lead = _masked(_word(at, size, 8), lead)
    c, lead = _masked(_word(at, size, 16), lead)
    d, lead = _masked(_word(at, size, 24), lead)
    return a, b, c, d, _U(4 * size + lead)


@kernel
def _is_at(keys: NDArray[np.uint64], row: Any, key: Any) -> Any:
    differing = _U(0)
    for index in range(5):
        differing |= keys[row, index] ^ key[index]
    return not differing


@kernel
def _word(at: int, size: int, start: int) -> Any:
    """Up to eight bytes of a cell that has at least eight. It never reads past the end."""
    over = max(start + 8 - size, 0)
    return _load(at + start - over) >> _U(8 * over) if over < 8 else _U(0)


@kernel
def _masked(word: Any, lead: int) -> tuple[Any, int]:
    """Eight bytes with 0 for every digit, and `lead`: 0 until a digit, then 1 if it is 0, or 2."""
    offsets = word ^ (_U(0x30) * _ONES)
    ten_or_more = ((offsets & _U(0x7F) * _ONES) + _U(0x80 - 10) * _ONES) | offsets
    digits = (~ten_or_more >> _U(7)) & _ONES
    if digits and not lead:
        lead = 1 + ((word & _U(15) * (digits & (~digits + _U(1)))) != 0)
    return word & ~(_U(15) * digits), lead


def _loader(kind: Any) -> Any:
    def load(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            pointer = builder.inttoptr(arguments[0], context.get_value_type(types.CPointer(kind)))
            return builder.load(pointer, align=1)

        return kind(types.int64), generate

    return intrinsic(load)


_load, _load_byte = _loader(types.uint64), _loader(types.int8)
