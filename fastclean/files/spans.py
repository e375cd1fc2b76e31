"""Finding bytes in a block, and copying stretches of it."""

import numpy as np
from numpy.typing import NDArray

from fastclean.columns.axis import Integers
from fastclean.kernels import wants_kernel
lazy from fastclean.kernels import text

Buffer = bytes | NDArray[np.uint8]
"""Bytes to write. Unlike a memoryview, it pickles."""

_SPAN_COST = 200  # nanoseconds to copy a stretch in Python; searching a byte in NumPy takes one


def positions(data: bytes, *wanted: int) -> Integers:
    """The offsets of up to three byte values, in order."""
    codes = np.frombuffer(data, np.uint8)
    if wants_kernel(len(data)):
        return text.positions(codes, *(wanted * 3)[:3])
    found = codes == wanted[0]
    for code in wanted[1:]:
        found |= codes == code
    return np.flatnonzero(found)


def joined(first: bytes, second: bytes, starts: Integers, ends: Integers) -> Buffer:
    """The stretches of `first + second` from each start to its end. None straddles the two."""
    if wants_kernel(_SPAN_COST * len(starts)):
        sizes = ends - starts
        assert sizes.min(initial=0) >= 0 and ends.max(initial=0) <= len(first) + len(second)
        out = np.empty(sizes.sum(), np.uint8)
        text.join(
            np.frombuffer(first, np.uint8), np.frombuffer(second, np.uint8), starts, ends, out
        )
        return out
    data = first + second
    return b"".join([data[start:end] for start, end in zip(starts.tolist(), ends.tolist())])


def interleaved(*arrays: Integers) -> Integers:
    return np.column_stack(arrays).ravel()
