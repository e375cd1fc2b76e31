"""Searching and copying the bytes of text files."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from fastclean.kernels.jit import Integers, intrinsic, kernel

Bytes = NDArray[np.uint8]

_LANES = 64
_BURST = 8


@intrinsic
def _matches(_: Any, data: Any, start: Any, code: Any) -> Any:
    """A bit for each of the 64 bytes from `start`, set where the byte is `code`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = ir.VectorType(ir.IntType(8), _LANES)
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        address = builder.bitcast(builder.gep(array.data, [arguments[1]]), lanes.as_pointer())
        first = builder.insert_element(lanes(None), arguments[2], ir.IntType(32)(0))
        everywhere = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _LANES)(None))
        equal = builder.icmp_unsigned("==", builder.load(address, align=1), everywhere)
        return builder.bitcast(equal, ir.IntType(_LANES))

    return types.uint64(data, types.int64, types.uint8), generate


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
def positions(data: Bytes, a: int, b: int, c: int) -> Integers:
    """The offsets of the bytes that equal `a`, `b` or `c`."""
    whole = len(data) - len(data) % _LANES
    total = 0
    for start in range(0, whole, _LANES):
        total += _count_bits(
            _matches(data, start, a) | _matches(data, start, b) | _matches(data, start, c)
        )
    found, count, one = np.empty(total + _LANES + _BURST, np.int64), 0, np.uint64(1)
    for start in range(0, whole, _LANES):
        bits = _matches(data, start, a) | _matches(data, start, b) | _matches(data, start, c)
        at, count = np.uint64(count), count + _count_bits(bits)
        # A loop that stops at the last bit mispredicts. What a burst writes past it is overwritten.
        while bits:
            for _ in range(_BURST):
                found[at] = start + _count_bits(~bits & (bits - one))
                bits &= bits - one
                at += one
    for offset in range(whole, len(data)):
        found[count] = offset
        count += data[offset] == a or data[offset] == b or data[offset] == c
    return found[:count]


@kernel
def join(first: Bytes, second: Bytes, starts: Integers, ends: Integers, out: Bytes) -> None:
    """Fill `out` with the stretches of `first` followed by `second`."""
    at = np.int64(out.ctypes.data)
    bases = np.int64(first.ctypes.data), np.int64(second.ctypes.data) - len(first)
    for span in range(len(starts)):
        start, size = starts[span], ends[span] - starts[span]
        _copy(at, start + (bases[0] if start < len(first) else bases[1]), size)
        at += size
