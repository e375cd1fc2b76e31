"""Which bin each value is in."""

import numpy as np
from numpy.typing import NDArray

from fastclean.kernels.jit import Floats, kernel

_BLOCK = 512
_FEW_EDGES = 64  # up to here, vectorised comparisons with every edge beat a binary search


@kernel
def bin_indexes(values: Floats, edges: Floats) -> NDArray[np.int32]:
    """How many of the rising edges lie below each value, or -1 for NaN."""
    indexes = np.empty(len(values), dtype=np.int32)
    for start in range(0, len(values), _BLOCK):
        block, found = values[start : start + _BLOCK], indexes[start : start + _BLOCK]
        for i in range(len(block)):
            found[i] = -1 if np.isnan(block[i]) else 0
        if len(edges) <= _FEW_EDGES:
            for edge in edges:
                for i in range(len(block)):
                    found[i] += block[i] > edge
            continue
        left = len(edges) + 1
        while left > 1:  # the whole block takes each step together, with no branch to mispredict
            half = left // 2
            for i in range(len(block)):
                found[i] += half * (block[i] > edges[found[i] + half - 1])
            left -= half
    return indexes


@kernel
def bin_totals(values: Floats, indexes: NDArray[np.int32], bins: int) -> Floats:
    """For each bin: the count and the sum of its finite values."""
    totals = np.zeros((2, bins))
    for i in range(len(values)):
        if np.isfinite(values[i]):
            totals[0, indexes[i]] += 1
            totals[1, indexes[i]] += values[i]
    return totals
