"""For the few inner loops that are written in LLVM's vector types. They run on any processor."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastclean.kernels.jit import intrinsic


def pointer_to_lanes(builder: Any, data: Any, start: Any, lanes: int) -> Any:
    vector = ir.VectorType(data.type.pointee, lanes)
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def load_lanes(builder: Any, data: Any, start: Any, lanes: int) -> Any:
    return builder.load(pointer_to_lanes(builder, data, start, lanes), align=8)


def in_each_lane(builder: Any, value: Any, lanes: int) -> Any:
    index = ir.IntType(32)
    first = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, lanes)(None))


def sum_of_lanes(builder: Any, floats: Any) -> Any:
    """In any order."""
    number, name = floats.type.element, f"llvm.vector.reduce.fadd.v{floats.type.count}f64"
    kind = ir.FunctionType(number, [number, floats.type])
    total = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(total, [number(0), floats], fastmath=["reassoc"])


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(bits), lambda _, builder, __, arguments: builder.ctpop(arguments[0])
