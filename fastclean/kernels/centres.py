"""Distances to k-means centres. Columns stay columns, so that every loop vectorises."""

from collections.abc import Sequence

import numpy as np

from fastclean.kernels.jit import (
    Addresses,
    Floats,
    Integers,
    addresses,
    column_at,
    kernel,
    summing_kernel,
)

_BLOCK = 256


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


@kernel
def _nearest(
    columns: Addresses, start: int, size: int, mean: Floats, scale: Floats, centres: Floats,
    points: Floats, best: Floats, labels: Integers,
) -> None:  # fmt: skip
    """Standardise a block into `points`, whose last row is spare, and find the nearest centres."""
    width = len(columns)
    for j in range(width):
        values, point = column_at(columns, j, start, size), points[j]
        shift, factor = mean[j], 1 / scale[j]
        for i in range(size):
            point[i] = (values[i] - shift) * factor
    squares = points[width]
    for c in range(len(centres)):
        for i in range(size):
            squares[i] = 0.0
        for j in range(width):
            point, centre = points[j], centres[c, j]
            for i in range(size):
                squares[i] += (point[i] - centre) * (point[i] - centre)
        for i in range(size):
            nearer = (c == 0) | (squares[i] < best[i])
            labels[i] = c if nearer else labels[i]
            best[i] = squares[i] if nearer else best[i]


@kernel
def _distances(
    columns: Addresses, mean: Floats, scale: Floats, centres: Floats, out: Floats
) -> None:
    points, best = np.empty((len(columns) + 1, _BLOCK)), np.empty(_BLOCK)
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
    points, best = np.empty((len(columns) + 1, _BLOCK)), np.empty(_BLOCK)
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
