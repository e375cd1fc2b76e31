"""Reading text such as "$1,234.50" by its pattern: what is left when digits are all alike.

A cell is read as its first `INLINE` bytes and, if it is longer, as many again that end with it.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from fastclean.kernels.jit import Floats, Integers, intrinsic, kernel
from fastclean.kernels.memory import address_of, vector_at
from fastclean.kernels.vectors import sum_of_lanes
from fastclean.kernels.views import INLINE, MIXER, Views, cell_at

Patterns = NDArray[np.int16]

_MOST_PATTERNS, _SLOT_BITS = 1000, 12
_U = np.uint64
_BYTES, _FLOATS = (ir.VectorType(kind, INLINE) for kind in [ir.IntType(8), ir.DoubleType()])


@kernel
def find_patterns(views: Views) -> tuple[Patterns, Integers, Integers]:
    """Each cell's pattern, and each pattern's first row and count of rows.

    A first digit of 0 makes a pattern of its own. A long cell has the pattern -1, and so has one
    that would make too many.
    """
    pattern_of = np.full(views[0], -1, dtype=np.int16)
    slots = np.full(1 << _SLOT_BITS, -1, dtype=np.int16)
    keys = np.empty((_MOST_PATTERNS, 4), dtype=np.uint64)
    firsts, counts = np.empty(_MOST_PATTERNS, np.int64), np.zeros(_MOST_PATTERNS, np.int64)
    known = 0
    for row in range(views[0]):
        at, size = cell_at(views, row)
        if size > 2 * INLINE:
            continue
        a = b = c = d = digits = zeros = _U(0)
        if size > 0:
            a, b, digits, zeros = _pattern(at)
        if size > INLINE:
            c, d, later_digits, later_zeros = _pattern(at + size - INLINE)
            digits, zeros = (digits, zeros) if digits else (later_digits, later_zeros)
        b |= _U(2 * size + (digits & -digits & zeros != 0)) << _U(32)
        slot = (a + _U(31) * b + _U(961) * c + _U(29791) * d) * MIXER >> _U(64 - _SLOT_BITS)
        while slots[slot] >= 0:
            p = _U(slots[slot])
            if not keys[p, 0] ^ a | keys[p, 1] ^ b | keys[p, 2] ^ c | keys[p, 3] ^ d:
                break
            slot = (slot + _U(1)) & _U(len(slots) - 1)
        else:
            if known == _MOST_PATTERNS:
                continue
            p = _U(known)
            keys[p, 0], keys[p, 1], keys[p, 2], keys[p, 3] = a, b, c, d
            slots[slot], firsts[p] = known, row
            known += 1
        pattern_of[row] = p
        counts[p] += 1
    return pattern_of, firsts[:known], counts[:known]


@kernel
def read_digits(views: Views, pattern_of: Patterns, terms: Floats) -> Floats:
    """Each cell's digits by their weights, times a factor, over a divisor.

    A pattern's row of `terms` has a weight for each byte read, then those two. Cells with no
    pattern are skipped.
    """
    numbers, first = np.empty(views[0]), address_of(terms)
    for row in range(views[0]):
        if pattern_of[row] >= 0:
            at, size = cell_at(views, row)
            own, pattern = first + terms.strides[0] * pattern_of[row], _U(pattern_of[row])
            whole = _weighted(at, own)
            if size > INLINE:
                whole += _weighted(at + size - INLINE, own + 8 * INLINE)
            numbers[row] = whole * terms[pattern, 2 * INLINE] / terms[pattern, 2 * INLINE + 1]
    return numbers


@intrinsic
def _pattern(_: Any, text: Any) -> Any:
    """The bytes with 0 for every digit, as two words, then a bit for each digit and for each 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def as_word(lanes: Any, bits: int, start: int = 0) -> Any:
            whole = builder.zext(builder.bitcast(lanes, ir.IntType(bits)), ir.IntType(128))
            return builder.trunc(builder.lshr(whole, whole.type(start)), ir.IntType(64))

        text, zero = vector_at(builder, arguments[0], _BYTES), _BYTES([ord("0")] * INLINE)
        digits = builder.icmp_unsigned("<", builder.sub(text, zero), _BYTES([10] * INLINE))
        masked = builder.select(digits, zero, text)
        words = [as_word(masked, 8 * INLINE, start) for start in (0, 64)]
        bits = [as_word(met, INLINE) for met in (digits, builder.icmp_unsigned("==", text, zero))]
        return context.make_tuple(builder, signature.return_type, words + bits)

    return types.UniTuple(types.uint64, 4)(types.int64), generate


@intrinsic
def _weighted(_: Any, text: Any, weights: Any) -> Any:
    """The sum of digits times their weights. Whole numbers add exactly in any order."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        text, weights = (
            vector_at(builder, arguments[0], _BYTES),
            vector_at(builder, arguments[1], _FLOATS),
        )
        digits = builder.uitofp(builder.and_(text, _BYTES([15] * INLINE)), _FLOATS)
        return sum_of_lanes(builder, builder.fmul(digits, weights))

    return types.float64(types.int64, types.int64), generate
