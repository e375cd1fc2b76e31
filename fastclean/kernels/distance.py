"""Distances from one point. The k-means kernel would take twice as long over a single centre."""

import numpy as np

from fastclean.kernels.jit import Addresses, Floats, column_at, kernel

_BLOCK = 256


@kernel
def distances_from(columns: Addresses, rows: int, centre: Floats, factors: Floats) -> Floats:
    out = np.empty(rows)
    for start in range(0, rows, _BLOCK):
        block = out[start : start + _BLOCK]
        for i in range(len(block)):
            block[i] = 0.0
        for j in range(len(columns)):
            values, at, by = column_at(columns, j, start, len(block)), centre[j], factors[j]
            for i in range(len(block)):
                step = (values[i] - at) * by
                block[i] += step * step
        for i in range(len(block)):
            block[i] = np.sqrt(block[i])
    return out
