"""For the few inner loops that are written in LLVM's vector types. They run on any processor."""

from typing import Any

from llvmlite import ir


def pointer_to_lanes(builder: Any, data: Any, start: Any, lanes: int) -> Any:
    vector = ir.VectorType(data.type.pointee, lanes)
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def load_lanes(builder: Any, data: Any, start: Any, lanes: int) -> Any:
    return builder.load(pointer_to_lanes(builder, data, start, lanes), align=8)


def in_each_lane(builder: Any, value: Any, lanes: int) -> Any:
    index = ir.IntType(32)
    first = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, lanes)(None))
