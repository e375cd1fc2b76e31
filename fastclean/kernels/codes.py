"""Numbering distinct cells of text."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastclean.kernels.jit import Integers, helper, kernel
from fastclean.kernels.memory import word_at
from fastclean.kernels.views import INLINE, MIXER, Views, cell_at

Codes = NDArray[np.uint32]
Keys = NDArray[np.uint64]
"""Two words for each code: a short text itself, or else the address of a long one and its tag."""
Word = Any
"""A uint64. Signed sums may not overflow, and mixed ones become floats."""

_U = np.uint64
_LONG, _NULL = _U(1 << 63), _U(1 << 62)


@kernel
def number_cells(views: Views, slots: Codes, keys: Keys, known: int, adds: bool) -> Any:
    """Each cell's code, and for each code that it `adds`, the first row and the count of rows.

    `slots`, a power of two of them, hold a code plus one, and `keys` has `known` codes in use.
    Unless it `adds`, it changes neither, and gives any other text the code `known`. The codes
    stop short where `keys` has no more room.
    """
    rows = views[0]
    codes = np.empty(rows, dtype=np.uint32)
    firsts: Integers = np.empty(len(keys) * adds, dtype=np.int64)
    counts: Integers = np.empty(len(keys) * adds, dtype=np.int64)
    mask = _U(len(slots) - 1)
    for row in range(rows):
        at, size = cell_at(views, row)
        if size <= INLINE:
            text, tag = word_at(at), word_at(at + 4) >> _U(32) | _U(size << 32)
            text, tag = (text, tag) if size >= 0 else (_U(0), _NULL)
            slot = _mixed(_mixed(text) ^ tag)
        else:
            slot = _hash(at, size)
            text, tag = _U(at), _LONG | slot >> _U(40) << _U(32) | _U(size)
        slot &= mask
        while slots[slot]:
            code: Word = slots[slot] - _U(1)
            if keys[code, 1] == tag and (
                keys[code, 0] == text if size <= INLINE else _equal(keys[code, 0], at, size)
            ):
                break
            slot = (slot + _U(1)) & mask
        else:
            code = _U(known)
            if adds:
                if known == len(keys):
                    rows = row
                    break
                keys[code, 0], keys[code, 1], firsts[code], counts[code] = text, tag, row, 0
                known += 1
                slots[slot] = known
        codes[row] = code
        if adds:
            counts[code] += 1
    return codes[:rows], firsts[:known].copy(), counts[:known].copy()  # tallies keep these for long


@helper
def _mixed(word: Word) -> Word:
    word = (word ^ word >> _U(32)) * MIXER
    return word ^ word >> _U(32)


@helper
def _hash(at: int, size: int) -> Word:
    last = at + size - 8
    state = _mixed(word_at(last)) + _U(size)
    while at < last:
        state, at = _mixed(state ^ word_at(at)), at + 8
    return state


@helper
def _equal(address: Word, at: int, size: int) -> Any:
    apart, last = np.int64(address) - at, at + size - 8
    while at < last:
        if word_at(at) != word_at(at + apart):
            return False
        at += 8
    return word_at(last) == word_at(last + apart)
