"""The pass behind exact quantiles: count the values below each edge, and keep some spans."""

import threading
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from fastclean.kernels.jit import Floats, Integers, helper, intrinsic, kernel
from fastclean.kernels.memory import prefetch, vector_at, word_at
from fastclean.kernels.vectors import count_bits, in_each_lane, sum_of_lanes

_WORD = 64  # values whose comparisons make one word of bits
_AHEAD = 2048  # bytes
_U = np.uint64
_SWAPS = (
    (_U(7), _U(0x00AA00AA00AA00AA)),
    (_U(14), _U(0x0000CCCC0000CCCC)),
    (_U(28), _U(0x00000000F0F0F0F0)),
)
_scratch = threading.local()


def census(
    edges: Floats,
    is_kept: NDArray[np.bool_],
    values: Floats,
    validity: NDArray[np.uint8] | None = None,
) -> tuple[Integers, Floats]:
    """How many values are below each sorted edge, and the values in the spans that are kept.

    The outer edges are the least finite number and infinity. Span i runs from edge i up to, but
    not including, edge i + 1. Values whose bit in `validity` is 0 are passed over, as NaN is.
    """
    assert values.flags.c_contiguous and values.dtype == np.float64
    if len(getattr(_scratch, "kept", ())) < len(values) + _WORD:
        _scratch.kept = np.empty(len(values) + _WORD)  # reused: fresh memory is slow to touch
    below = np.zeros(len(edges), dtype=np.int64)
    valid = np.full(len(values) // _WORD + 1, -1)
    if validity is not None:
        valid.view(np.uint8)[: len(validity)] = validity
    # A value is kept if it is below an odd number of the edges where keeping starts or stops.
    switches = np.zeros(len(edges), dtype=np.int64)
    switches[1:] -= is_kept
    switches[:-1] ^= switches[1:]
    whole, end = len(values) // _WORD, 0
    tail, words, kept = np.full(_WORD, np.nan), np.empty(_WORD, np.uint64), _scratch.kept
    tail[: len(values) % _WORD] = values[whole * _WORD :]
    for part, bits in [(values, valid[:whole]), (tail, valid[whole:])]:
        end = _sweep(part.ctypes.data, bits, edges, switches, below, kept, end, words)
    return below, kept[:end].copy()


@intrinsic
def _below(_: Any, address: Any, edge: Any) -> Any:
    """A bit for each of 64 values that is less than `edge`, `_transposed`.

    Blending the comparisons gives that order, and is twice as fast as packing them in their own.
    """

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address, edge = arguments
        rows = []
        for row in range(8):
            at = builder.add(address, address.type(64 * row))
            block = vector_at(builder, at, ir.VectorType(edge.type, 8))
            less = builder.fcmp_ordered("<", block, in_each_lane(builder, edge, 8))
            rows.append(builder.sext(less, ir.VectorType(ir.IntType(64), 8)))
        for bits in (32, 16, 8):
            count = 512 // bits
            lanes, half = ir.VectorType(ir.IntType(bits), count), len(rows) // 2
            by_turns = ir.VectorType(ir.IntType(32), count)(
                [i + i % 2 * count for i in range(count)]
            )
            rows = [builder.bitcast(row, lanes) for row in rows]
            rows = [
                builder.shuffle_vector(a, b, by_turns) for a, b in zip(rows[:half], rows[half:])
            ]
        return builder.bitcast(builder.icmp_signed("<", rows[0], lanes(None)), ir.IntType(_WORD))

    return types.uint64(types.int64, types.float64), generate


@intrinsic
def _total(_: Any, address: Any) -> Any:
    """Of 64 values."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return sum_of_lanes(
            builder, vector_at(builder, arguments[0], ir.VectorType(ir.DoubleType(), _WORD))
        )

    return types.float64(types.int64), generate


@helper
def _transposed(bits: np.uint64) -> np.uint64:
    """As a square of eight by eight."""
    for shift, mask in _SWAPS:
        differ = (bits ^ bits >> shift) & mask
        bits ^= differ ^ differ << shift
    return bits


@kernel
def _sweep(
    address: int,
    valid: Integers,
    edges: Floats,
    switches: Integers,
    below: Integers,
    kept: Floats,
    end: int,
    words: NDArray[np.uint64],
) -> int:
    """Over 64 values for each of `valid`. It fills `kept` from `end`, and gives the new end."""
    for block in range(0, len(valid), _WORD):
        count = min(_WORD, len(valid) - block)
        for word in range(count):
            at = address + 8 * _WORD * (block + word)
            inside, present = _U(0), _transposed(_U(valid[_U(block + word)]))
            for line in range(0, 8 * _WORD, 64):
                prefetch(at + _AHEAD + line)
            first, stop = 0, len(edges)
            if abs(_total(at)) < np.inf:  # so each is between the outer edges
                first, stop = 1, stop - 1
                below[stop] += count_bits(present)
                inside = present & _U(switches[stop])
            for e in range(_U(first), _U(stop)):
                bits = _below(at, edges[e]) & present
                below[e] += count_bits(bits)
                inside ^= bits & _U(switches[e])
            words[word] = _transposed(inside)
        # Apart from the loop above, so that its loads run ahead of these unpredictable branches.
        for word in range(count):
            inside, at = words[word], address + 8 * _WORD * (block + word)
            while inside:
                kept[_U(end)] = _U(word_at(at + 8 * np.int64(trailing_zeros(inside)))).view(
                    np.float64
                )
                end += 1
                inside &= inside - _U(1)
    return end
