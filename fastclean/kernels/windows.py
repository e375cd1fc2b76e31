"""The pass behind exact quantiles: count the values below each edge, and keep some spans."""

import threading
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from fastclean.kernels.jit import Floats, Integers, intrinsic, kernel
from fastclean.kernels.vectors import in_each_lane, load_lanes

_WORD = 64  # values whose comparisons make one word of bits
_scratch = threading.local()


def census(
    edges: Floats,
    is_kept: NDArray[np.bool_],
    values: Floats,
    validity: NDArray[np.uint8] | None = None,
) -> tuple[Integers, Floats]:
    """How many values are below each sorted edge, and the values in the spans that are kept.

    Span i runs from edge i up to, but not including, edge i + 1. Values whose bit in
    `validity` is 0 are passed over, as NaN is.
    """
    if len(getattr(_scratch, "kept", ())) < len(values) + _WORD:
        _scratch.kept = np.empty(len(values) + _WORD)  # reused: fresh memory is slow to touch
    below = np.zeros(len(edges), dtype=np.int64)
    valid = np.full(len(values) // _WORD + 1, -1)
    if validity is not None:
        valid.view(np.uint8)[: len(validity)] = validity
    kept = _census(values, valid, edges, is_kept, below, _scratch.kept)
    return below, _scratch.kept[:kept].copy()


@intrinsic
def _below(_: Any, values: Any, start: Any, valid: Any, edge: Any) -> Any:
    """A bit for each of 64 values that is `valid` and less than `edge`, and the number of them.

    LLVM does not find this form by itself, but lowers it well on any processor.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, start, valid, edge = arguments
        data = context.make_array(signature.args[0])(context, builder, values).data
        block = load_lanes(builder, data, start, _WORD)
        less = builder.fcmp_ordered("<", block, in_each_lane(builder, edge, _WORD))
        bits = builder.and_(builder.bitcast(less, ir.IntType(_WORD)), valid)
        return context.make_tuple(builder, signature.return_type, [bits, builder.ctpop(bits)])

    return types.UniTuple(types.int64, 2)(values, types.int64, types.int64, types.float64), generate


@kernel
def _census(
    values: Floats,
    valid: Integers,
    edges: Floats,
    is_kept: NDArray[np.bool_],
    below: Integers,
    kept: Floats,
) -> int:
    # A value is kept if it is below an odd number of the edges where keeping starts or stops.
    switches = np.zeros(len(edges), dtype=np.int64)
    for span in range(len(is_kept)):
        switches[span] ^= -np.int64(is_kept[span])
        switches[span + 1] = -np.int64(is_kept[span])
    whole = len(values) // _WORD * _WORD
    tail = np.empty(_WORD)
    for i in range(_WORD):
        tail[i] = values[whole + i] if whole + i < len(values) else np.nan
    end = _sweep(values[:whole], valid, edges, switches, below, kept, np.uint64(0))
    return int(_sweep(tail, valid[whole // _WORD :], edges, switches, below, kept, end))


@kernel
def _sweep(
    values: Floats,
    valid: Integers,
    edges: Floats,
    switches: Integers,
    below: Integers,
    kept: Floats,
    end: np.uint64,
) -> np.uint64:
    words = np.empty(_WORD, dtype=np.int64)
    for block in range(0, len(values), _WORD * _WORD):
        count = min(_WORD, (len(values) - block) // _WORD)
        for word in range(count):
            inside, present = 0, valid[np.uint64(block // _WORD + word)]
            for e in range(len(edges)):
                bits, found = _below(values, block + word * _WORD, present, edges[e])
                below[e] += found
                inside ^= bits & switches[e]
            words[word] = inside
        # Apart from the loop above, so that its loads run ahead of these unpredictable branches.
        for word in range(count):
            inside, start = words[word], block + word * _WORD
            while inside:
                kept[end] = values[np.uint64(start + trailing_zeros(inside))]
                end += np.uint64(1)
                inside &= inside - 1
    return end
