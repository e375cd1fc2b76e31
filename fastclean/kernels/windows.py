"""The pass behind exact quantiles: count what lies below each window, and keep what is inside."""

import threading
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastclean.kernels.jit import Floats, Integers, intrinsic, kernel

_LANES = 8
_BLOCK = 512  # values that stay in L1 while every window looks at them
_scratch = threading.local()


def census(values: Floats, windows: Floats) -> tuple[int, Integers, Floats]:
    """Survey the finite values against sorted `(low, high)` windows that do not overlap.

    Returns their number; for each window, how many are `< low`, `<= low`, `< high` and
    `<= high`; and the values strictly inside any window. Ties at the ends are only counted.
    """
    if len(getattr(_scratch, "kept", ())) < len(values) + _LANES:
        _scratch.kept = np.empty(len(values) + _LANES)  # reused: fresh memory is slow to touch
    counts = np.zeros((len(windows), 4), dtype=np.int64)
    inner = np.nextafter(windows, [np.inf, -np.inf])
    finite, kept = _census(values, windows, inner, counts, _scratch.kept)
    return finite, counts, _scratch.kept[:kept].copy()


@intrinsic
def _sift(_: Any, source: Any, vectors: Any, low: Any, high: Any, out: Any, at: Any) -> Any:
    """Append the values in [low, high] to `out[at:]`. Gives the count below, and the new end.

    LLVM cannot vectorise a conditional append, so the loop is written in its vector types.
    It writes up to a vector past the end.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source, vectors, low, high, out, at = arguments
        source = context.make_array(signature.args[0])(context, builder, source).data
        out = context.make_array(signature.args[4])(context, builder, out).data
        word, byte = ir.IntType(64), ir.IntType(_LANES)
        floats, words = ir.VectorType(ir.DoubleType(), _LANES), ir.VectorType(word, _LANES)

        def call(name: str, result: Any, *values: Any) -> Any:
            shape = ir.FunctionType(result, [value.type for value in values])
            return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)

        def vector_at(data: Any, index: Any) -> Any:
            return builder.bitcast(builder.gep(data, [index]), floats.as_pointer())

        def spread(value: Any) -> Any:
            first = builder.insert_element(floats(ir.Undefined), value, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _LANES)(None))

        lows, highs = spread(low), spread(high)
        below = cgutils.alloca_once_value(builder, words(None))
        end = cgutils.alloca_once_value(builder, at)
        with cgutils.for_range(builder, vectors) as loop:
            values = builder.load(vector_at(source, builder.mul(loop.index, word(_LANES))), align=8)
            is_below = builder.fcmp_ordered("<", values, lows)
            builder.store(builder.sub(builder.load(below), builder.sext(is_below, words)), below)
            inside = builder.and_(builder.not_(is_below), builder.fcmp_ordered("<=", values, highs))
            bits = builder.zext(builder.bitcast(inside, byte), word)
            # Without AVX-512 a compress is slow enough to be worth a branch.
            native = "+avx512f" in context.codegen().magic_tuple()[2]
            with builder.if_then(cgutils.true_bit if native else cgutils.is_true(builder, bits)):
                compress = f"llvm.experimental.vector.compress.v{_LANES}f64"
                packed = call(compress, floats, values, inside, floats(ir.Undefined))
                builder.store(packed, vector_at(out, builder.load(end)), align=8)
                builder.store(builder.add(builder.load(end), builder.ctpop(bits)), end)
        total = call(f"llvm.vector.reduce.add.v{_LANES}i64", word, builder.load(below))
        return context.make_tuple(builder, signature.return_type, [total, builder.load(end)])

    index, number = types.int64, types.float64
    return types.UniTuple(index, 2)(source, index, number, number, out, index), generate


@kernel
def _census(
    values: Floats, windows: Floats, inner: Floats, counts: Integers, kept: Floats
) -> tuple[int, int]:
    closed = np.empty(_BLOCK + _LANES)
    tail = np.empty(_BLOCK)
    finite = minus_infinite = end = 0
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        for i in range(len(block)):
            finite += abs(block[i]) < np.inf
            minus_infinite += block[i] == -np.inf
        if len(block) < _BLOCK:
            for i in range(_BLOCK):
                tail[i] = block[i] if i < len(block) else np.nan
            block = tail
        for w in range(len(windows)):
            below, size = _sift(block, _BLOCK // _LANES, windows[w, 0], windows[w, 1], closed, 0)
            for i in range(_LANES):
                closed[size + i] = np.nan
            before, vectors = end, (size + _LANES - 1) // _LANES
            at_low, end = _sift(closed, vectors, inner[w, 0], inner[w, 1], kept, end)
            counts[w, 0] += below
            counts[w, 1] += below + at_low
            counts[w, 2] += (
                below + at_low + end - before if windows[w, 0] < windows[w, 1] else below
            )
            counts[w, 3] += below + size
    for w in range(len(windows)):
        for i in range(4):
            counts[w, i] -= minus_infinite
    return finite, end
