"""Loads and stores by address. An array would have its references counted in each call."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from fastclean.kernels.jit import helper, intrinsic


@helper
def address_of(array: NDArray[Any]) -> int:
    return int(np.int64(array.ctypes.data))


def vector_at(builder: Any, address: Any, vector: Any) -> Any:
    return builder.load(builder.inttoptr(address, vector.as_pointer()), align=1)


def _loader(kind: Any) -> Any:
    def load(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return vector_at(builder, arguments[0], context.get_value_type(kind))

        return kind(types.int64), generate

    return intrinsic(load)


word_at, byte_at, int32_at = map(_loader, [types.uint64, types.uint8, types.int32])


@intrinsic
def put_word(_: Any, address: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address, word = arguments
        builder.store(word, builder.inttoptr(address, word.type.as_pointer()))

    return types.void(types.int64, types.int64), generate


@intrinsic
def copy(_: Any, target: Any, source: Any, size: Any) -> Any:
    """`memcpy`. Assigning one slice to another is a loop over bytes."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        to, start = (builder.inttoptr(each, cgutils.voidptr_t) for each in arguments[:2])
        cgutils.raw_memcpy(builder, to, start, arguments[2], 1)

    return types.void(types.int64, types.int64, types.int64), generate


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Start to bring a line into the cache. Any address will do."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        option = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, option, option, option])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, to_keep, as_data = option(0), option(3), option(1)
        builder.call(
            fetch, [builder.inttoptr(arguments[0], cgutils.voidptr_t), to_read, to_keep, as_data]
        )

    return types.void(types.int64), generate
