"""Sums of distances and of their products, by lane."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastclean.kernels.jit import Addresses, Floats, Integers, addresses, column_at, kernel

_ROUNDS, _LANES = 8, 128
_BLOCK = _ROUNDS * _LANES  # rows, which stay in cache
_WORD = 64  # values whose validity is one word of bits


def add_lane_products(columns: Sequence[Floats], centre: Floats, lanes: Floats) -> None:
    """Fill the lower triangle from the complete rows' distances and a last column of ones."""
    distances = np.empty((len(columns) + 1, _BLOCK))
    _add_lane_products(addresses(columns), len(columns[0]), centre, lanes, distances)


@kernel
def _add_lane_products(
    columns: Addresses, rows: int, centre: Floats, lanes: Floats, distances: Floats
) -> None:
    width = len(columns)
    complete = distances[width]
    for start in range(0, rows, _BLOCK):
        size = min(_BLOCK, rows - start)
        for j in range(width + 1):
            for i in range(size, _BLOCK):
                distances[j, i] = 0.0
        for i in range(size):
            complete[i] = 1.0
        for j in range(width):
            values = column_at(columns, j, start, size)
            for i in range(size):
                complete[i] = complete[i] if abs(values[i]) < np.inf else 0.0
        for j in range(width):
            values, middle, out = column_at(columns, j, start, size), centre[j], distances[j]
            for i in range(size):
                distance = values[i] - middle
                out[i] = distance if complete[i] else 0.0
        for j in range(width + 1):
            for k in range(j + 1):
                left, right, totals = distances[j], distances[k], lanes[j, k]
                for i in range(lanes.shape[2]):
                    total = left[i] * right[i]
                    for turn in range(1, _ROUNDS):
                        total += left[turn * _LANES + i] * right[turn * _LANES + i]
                    totals[i] += total


def lane_sums(
    values: Floats, validity: NDArray[np.uint8] | None, centre: float, lanes: int
) -> Floats:
    """Of the finite values' distances from `centre`: the count, sum and sum of squares by lane.

    Values whose bit in `validity` is 0 are passed over. `lanes` is a multiple of 64.
    """
    valid = np.full(len(values) // _WORD + 1, -1)
    if validity is not None:
        valid.view(np.uint8)[: len(validity)] = validity
    return np.hstack(list(_lane_sums(values, valid, centre, lanes).reshape(-1, 3, _WORD)))


@kernel
def _lane_sums(values: Floats, valid: Integers, centre: float, lanes: int) -> Floats:
    totals = np.zeros((lanes // _WORD, 3 * _WORD))
    for word in range(len(valid)):
        block, bits = values[word * _WORD : (word + 1) * _WORD], valid[word]
        own = totals[word % len(totals)]
        for i in range(len(block)):
            usable = (abs(block[i]) < np.inf) & ((bits >> i) & 1 == 1)
            distance = block[i] - centre if usable else 0.0
            own[i] += usable
            own[_WORD + i] += distance
            own[2 * _WORD + i] += distance * distance
    return totals
