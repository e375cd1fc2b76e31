"""Distances to k-means centres, and the search for them.

Columns stay columns, so that every loop vectorises.
"""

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
    helper,
    intrinsic,
    kernel,
    summing_kernel,
)
from fastclean.kernels.vectors import in_each_lane, load_lanes, pointer_to_lanes

_BLOCK = 256
_PITCH = _BLOCK + 8  # a power of two would put every column in the same few cache sets
_LANES = 32
_MOST_SWEEPS = 300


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


def tiled(points: Floats) -> Floats:
    """The columns of `points`, which are a table's rows, in tiles of 32. Zeros fill the last."""
    width, size = points.shape
    whole, rest = divmod(size, _LANES)
    tiles = np.zeros((whole + bool(rest), width, _LANES))
    tiles[:whole] = points[:, : size - rest].reshape(width, whole, _LANES).transpose(1, 0, 2)
    tiles[whole:, :, :rest] = points[:, size - rest :]
    return tiles


@intrinsic
def _nearest_lanes(
    _: Any, points: Any, row: Any, centres: Any, weights: Any, best: Any, labels: Any
) -> Any:
    """The least squared distance, and its centre, for 32 rows of a block.

    `weights` is None, or each row's own centre, a factor for each centre's distance from its own
    rows, and one for its distance from the others.
    The sums stay in registers. Plain loops keep them in memory, and take four times as long.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def array(kind: Any, value: Any) -> Any:
            return context.make_array(kind)(context, builder, value)

        def repeated(values: Any, at: Any) -> Any:
            return in_each_lane(builder, builder.load(builder.gep(values.data, [at])), _LANES)

        row = arguments[1]
        points, centres, best, labels = (
            array(signature.args[i], arguments[i]) for i in [0, 2, 4, 5]
        )
        count, width = cgutils.unpack_tuple(builder, centres.shape)
        _, pitch = cgutils.unpack_tuple(builder, points.shape)
        floats, integers = ir.VectorType(ir.DoubleType(), _LANES), ir.VectorType(row.type, _LANES)
        least, nearest = (cgutils.alloca_once_value(builder, t(None)) for t in [floats, integers])
        with cgutils.for_range(builder, count) as centre:
            total = cgutils.alloca_once_value(builder, floats(None))
            with cgutils.for_range(builder, width) as column:
                at = builder.add(builder.mul(centre.index, width), column.index)
                there = repeated(centres, at)
                at = builder.add(builder.mul(column.index, pitch), row)
                step = builder.fsub(load_lanes(builder, points.data, at, _LANES), there)
                square = builder.fmul(step, step, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), square, flags=["contract"]), total)
            label = in_each_lane(builder, centre.index, _LANES)
            if weights != types.none:
                owners, *factors = map(array, weights, cgutils.unpack_tuple(builder, arguments[3]))
                own = builder.icmp_signed(
                    "==", load_lanes(builder, owners.data, row, _LANES), label
                )
                factor = builder.select(own, *(repeated(each, centre.index) for each in factors))
                builder.store(builder.fmul(builder.load(total), factor), total)
            with builder.if_then(cgutils.is_scalar_zero(builder, centre.index)):
                builder.store(builder.load(total), least)  # so that a NaN stays NaN
            nearer = builder.fcmp_ordered("<", builder.load(total), builder.load(least))
            for value, slot in [(builder.load(total), least), (label, nearest)]:
                builder.store(builder.select(nearer, value, builder.load(slot)), slot)
        for slot, out in [(least, best), (nearest, labels)]:
            builder.store(
                builder.load(slot), pointer_to_lanes(builder, out.data, row, _LANES), align=8
            )

    return types.void(points, types.int64, centres, weights, best, labels), generate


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
        _nearest_lanes(points, row, centres, None, best, labels)


@kernel
def _distances(
    columns: Addresses, mean: Floats, scale: Floats, centres: Floats, out: Floats
) -> None:
    points, best = np.zeros((len(columns), _PITCH)), np.empty(_BLOCK)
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
    points, best = np.zeros((len(columns), _PITCH)), np.empty(_BLOCK)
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


@summing_kernel
def spread_out(tiles: Floats, size: int, draws: Floats, centres: Floats) -> int:
    """Greedy k-means++: of a few rows drawn by squared distance, take the one that helps most.

    `draws` has a row of uniform numbers for each of `centres`. Gives how many centres there are,
    which is fewer if the distinct rows run out.
    """
    count, width, _ = tiles.shape
    trials = draws.shape[1]
    tried, squares = np.zeros((trials, width)), np.zeros((trials, count * _LANES))
    nearest, tile_sums = np.zeros((count, _LANES)), np.zeros((1, count))[0]
    unused = np.empty(_LANES, dtype=np.int64)
    for i in range(size):
        nearest[i // _LANES, i % _LANES] = 1.0
    for c in range(len(centres)):
        total = 0.0
        for t in range(count):
            tile_sum = 0.0
            for i in range(_LANES):
                tile_sum += nearest[t, i]
            tile_sums[t] = tile_sum
            total += tile_sum
        if not total > 0:
            return c
        for trial in range(trials if c else 1):
            t, rest = _drawn(tile_sums, draws[c, trial] * total)
            i, _ = _drawn(nearest[t], rest)
            for j in range(width):
                tried[trial, j] = tiles[t, j, i]
        for t in range(count):
            for trial in range(trials if c else 1):
                out = squares[trial, t * _LANES :]
                _nearest_lanes(tiles[t], 0, tried[trial : trial + 1], None, out, unused)
        flat, chosen, lowest = nearest.reshape(count * _LANES), 0, np.inf
        for trial in range(trials if c else 0):
            left = 0.0
            for i in range(size):
                left += flat[i] if flat[i] < squares[trial, i] else squares[trial, i]
            if left < lowest:
                chosen, lowest = trial, left
        for i in range(size):
            flat[i] = flat[i] if c and flat[i] < squares[chosen, i] else squares[chosen, i]
        for j in range(width):
            centres[c, j] = tried[chosen, j]
    return len(centres)


@helper
def _drawn(weights: Floats, target: float) -> tuple[int, float]:
    """Where the running sum passes `target`, and by how much. Never at a weight of zero."""
    last = 0
    for i in range(len(weights)):
        if weights[i] > 0:
            last = i
            if target < weights[i]:
                break
            target -= weights[i]
    return last, target


@kernel
def settle(tiles: Floats, size: int, centres: Floats, least_gain: float) -> float:
    """Hartigan's method: move single rows between clusters while that lowers the inertia.

    It escapes the shallow optima where Lloyd's method stops. It ends when a sweep gains no more
    than `least_gain` of the inertia, which it gives, and leaves the clusters' means in `centres`.
    """
    (count, width, _), k = tiles.shape, len(centres)
    labels, wanted = np.empty(count * _LANES, dtype=np.int64), np.empty(_LANES, dtype=np.int64)
    sizes, leaving, joining, best = np.empty(k), np.empty(k), np.empty(k), np.empty(_LANES)
    sums, inertia = np.zeros((k, width)), 0.0
    for c in range(k):
        sizes[c] = 0
    for t in range(count):
        own = labels[t * _LANES :]
        _nearest_lanes(tiles[t], 0, centres, None, best, own)
        for i in range(min(_LANES, size - t * _LANES)):
            label = np.uint64(own[i])
            inertia += best[i]
            sizes[label] += 1
            for j in range(width):
                sums[label, j] += tiles[t, j, i]
    for c in range(k):
        leaving[c], joining[c] = _weights(sizes[c])
        for j in range(width if sizes[c] else 0):
            step = sums[c, j] / sizes[c] - centres[c, j]
            centres[c, j] += step
            inertia -= sizes[c] * step * step
    for _ in range(_MOST_SWEEPS):
        gain = 0.0
        for t in range(count):
            own = labels[t * _LANES :]
            _nearest_lanes(tiles[t], 0, centres, (own, leaving, joining), best, wanted)
            moves = 0
            for i in range(_LANES):
                moves |= own[i] ^ wanted[i]
            for i in range(min(_LANES, size - t * _LANES) if moves else 0):
                old, new = np.uint64(own[i]), np.uint64(wanted[i])
                if old == new:
                    continue
                saved = cost = 0.0  # measured again, since the tile's earlier moves count
                for j in range(width):
                    saved += (tiles[t, j, i] - centres[old, j]) ** 2
                    cost += (tiles[t, j, i] - centres[new, j]) ** 2
                saved, cost = saved * leaving[old], cost * joining[new]
                if cost < saved * (1 - 1e-12):
                    gain += saved - cost
                    own[i] = wanted[i]
                    for cluster, change in ((old, -1.0), (new, 1.0)):
                        sizes[cluster] += change
                        leaving[cluster], joining[cluster] = _weights(sizes[cluster])
                        share = change / sizes[cluster]
                        for j in range(width):
                            centres[cluster, j] += (tiles[t, j, i] - centres[cluster, j]) * share
        inertia -= gain
        if gain <= least_gain * abs(inertia):
            break
    return inertia


@helper
def _weights(size: float) -> tuple[float, float]:
    """The inertia that a row takes from a cluster of this size, or brings, per squared distance."""
    return size / (size - 1) if size > 1 else 0.0, size / (size + 1)
