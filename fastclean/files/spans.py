"""Finding bytes in a block, and copying stretches of it. Small blocks do without Numba."""

import numpy as np

from fastclean.columns.axis import Integers

_KERNEL_BYTES = 4 * 2**20
_KERNEL_SPANS = 2**17


def positions(data: bytes, *wanted: int) -> Integers:
    """The offsets of up to three byte values, in order."""
    codes = np.frombuffer(data, np.uint8)
    found = codes == wanted[0]
    for code in wanted[1:]:
        found |= codes == code
    return np.flatnonzero(found)


def joined(first: bytes, second: bytes, starts: Integers, ends: Integers) -> bytes:
    """The stretches of `first + second` from each start to its end. None straddles the two."""
    data = first + second
    return b"".join([data[start:end] for start, end in zip(starts.tolist(), ends.tolist())])


def interleaved(*arrays: Integers) -> Integers:
    return np.column_stack(arrays).ravel()
