"""Distances to k-means centres. Columns stay columns, so that every loop vectorises."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastclean.kernels.jit import (
    Addresses,
    Floats,
    Integers,
    addresses,
    column_at,
    intrinsic,
    kernel,
    summing_kernel,
)
from fastclean.kernels.vectors import in_each_lane, load_lanes, pointer_to_lanes

_BLOCK = 256
_LANES = 32


def distances(columns: Sequence[Floats], mean: Floats, scale: Floats, centres: Floats) -> Floats:
    """Each row's standardised distance to its nearest centre. NaN if it has a NaN."""
    out = np.empty(len(columns[0]))
    _distances(addresses(columns), mean, scale, centres, out)
    return out


def assign(
    columns: Sequence[Floats], mean: Floats, scale: Floats, centres: Floats
) -> tuple[Floats, Floats, float]:
    """Give finite rows to their nearest centres: each centre's count and sums, and the inertia."""
    counts, sums = np.zeros(len(centres)), np.zeros_like(centres)
    inertia = _assign(addresses(columns), len(columns[0]), mean, scale, centres, counts, sums)
    return counts, sums, inertia


@intrinsic
def _nearest_lanes(_: Any, points: Any, row: Any, centres: Any, best: Any, labels: Any) -> Any:
    """The least squared distance, and its centre, for 32 rows of a block.

    The sums stay in registers. Plain loops keep them in memory, and take four times as long.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        row = arguments[1]
        points, centres, best, labels = (
            context.make_array(signature.args[i])(context, builder, arguments[i])
            for i in [0, 2, 3, 4]
        )
        count, width = cgutils.unpack_tuple(builder, centres.shape)
        floats, integers = ir.VectorType(ir.DoubleType(), _LANES), ir.VectorType(row.type, _LANES)
        least, nearest = (cgutils.alloca_once_value(builder, t(None)) for t in [floats, integers])
        with cgutils.for_range(builder, count) as centre:
            total = cgutils.alloca_once_value(builder, floats(None))
            with cgutils.for_range(builder, width) as column:
                at = builder.add(builder.mul(centre.index, width), column.index)
                there = in_each_lane(builder, builder.load(builder.gep(centres.data, [at])), _LANES)
                at = builder.add(builder.mul(column.index, row.type(_BLOCK)), row)
                step = builder.fsub(load_lanes(builder, points.data, at, _LANES), there)
                square = builder.fmul(step, step, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), square, flags=["contract"]), total)
            with builder.if_then(cgutils.is_scalar_zero(builder, centre.index)):
                builder.store(builder.load(total), least)  # so that a NaN stays NaN
            nearer = builder.fcmp_ordered("<", builder.load(total), builder.load(least))
            label = in_each_lane(builder, centre.index, _LANES)
            for value, slot in [(builder.load(total), least), (label, nearest)]:
                builder.store(builder.select(nearer, value, builder.load(slot)), slot)
        for slot, out in [(least, best), (nearest, labels)]:
            builder.store(
                builder.load(slot), pointer_to_lanes(builder, out.data, row, _LANES), align=8
            )

    return types.void(points, types.int64, centres, best, labels), generate


@kernel
def _nearest(
    columns: Addresses, start: int, size: int, mean: Floats, scale: Floats, centres: Floats,
    points: Floats, best: Floats, labels: Integers,
) -> None:  # fmt: skip
    """Standardise a block into `points`, and find each row's nearest centre."""
    for j in range(len(columns)):
        values, point = column_at(columns, j, start, size), points[j]
        shift, factor = mean[j], 1 / scale[j]
        for i in range(size):
            point[i] = (values[i] - shift) * factor
    for row in range(0, size, _LANES):
        _nearest_lanes(points, row, centres, best, labels)


@kernel
def _distances(
    columns: Addresses, mean: Floats, scale: Floats, centres: Floats, out: Floats
) -> None:
    points, best = np.zeros((len(columns), _BLOCK)), np.empty(_BLOCK)
    labels = np.empty(_BLOCK, dtype=np.int64)
    for start in range(0, len(out), _BLOCK):
        block = out[start : start + _BLOCK]
        _nearest(columns, start, len(block), mean, scale, centres, points, best, labels)
        for i in range(len(block)):
            block[i] = np.sqrt(best[i])


@summing_kernel
def _assign(
    columns: Addresses, rows: int, mean: Floats, scale: Floats, centres: Floats,
    counts: Floats, sums: Floats,
) -> float:  # fmt: skip
    points, best = np.zeros((len(columns), _BLOCK)), np.empty(_BLOCK)
    labels = np.empty(_BLOCK, dtype=np.int64)
    inertia = 0.0
    for start in range(0, rows, _BLOCK):
        size = min(_BLOCK, rows - start)
        _nearest(columns, start, size, mean, scale, centres, points, best, labels)
        for i in range(size):
            if best[i] < np.inf:
                label = np.uint64(labels[i])
                inertia += best[i]
                counts[label] += 1
                for j in range(len(columns)):
                    sums[label, j] += points[j, i]
    return inertia


@kernel
def polish(points: Floats, centres: Floats) -> None:
    """Hartigan's method: move single rows of `points` between clusters while that lowers inertia.

    It escapes the shallow optima where Lloyd's method stops on small tables.
    """
    rows, width = points.shape
    labels, sizes = np.zeros(rows, dtype=np.int64), np.zeros(len(centres))
    start = centres.copy()
    for sweep in range(100):
        moved = False
        for i in range(rows):
            old = labels[i]
            if sweep and sizes[old] == 1:
                continue
            new, lowest = old, np.inf
            for c in range(len(centres)):
                cost = 0.0
                for j in range(width):
                    cost += (points[i, j] - (centres[c, j] if sweep else start[c, j])) ** 2
                if sweep:
                    cost *= (
                        sizes[c] / (sizes[c] - 1) * (1 - 1e-12)
                        if c == old
                        else sizes[c] / (sizes[c] + 1)
                    )
                if cost < lowest:
                    new, lowest = c, cost
            if sweep and new == old:
                continue
            moved, labels[i] = True, new
            sizes[new] += 1
            for j in range(width):
                centres[new, j] += (points[i, j] - centres[new, j]) / sizes[new]
            if sweep:
                sizes[old] -= 1
                for j in range(width):
                    centres[old, j] -= (points[i, j] - centres[old, j]) / sizes[old]
        if not moved:
            return
