"""Numbering distinct values by their hashes."""

import numpy as np
from numpy.typing import NDArray

from fastclean.kernels.jit import Integers, kernel

Hashes = NDArray[np.uint64]


@kernel
def number_distinct(
    first: Hashes, second: Hashes, bits: int
) -> tuple[NDArray[np.uint32], Integers]:
    """Each row's code, and each code's first row. There must be fewer than 2^`bits` rows."""
    slots = np.zeros(1 << bits, dtype=np.uint32)  # a code plus one
    codes, rows = np.empty(len(first), dtype=np.uint32), np.empty(len(first), dtype=np.int64)
    hashes = np.empty((len(first), 2), dtype=np.uint64)
    shift, mask, one, count = np.uint64(64 - bits), np.uint64(len(slots) - 1), np.uint64(1), 0
    for row in range(len(first)):
        slot = first[row] >> shift
        while True:
            if not slots[slot]:
                hashes[count, 0], hashes[count, 1], rows[count] = first[row], second[row], row
                count += 1
                slots[slot] = count
            code = slots[slot] - one
            if (hashes[code, 0] == first[row]) & (hashes[code, 1] == second[row]):
                break
            slot = (slot + one) & mask
        codes[row] = code
    return codes, rows[:count]
