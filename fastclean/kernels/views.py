"""Cells of text, read straight from Arrow's string views."""

from typing import Any

import numpy as np

from fastclean.kernels.jit import helper
from fastclean.kernels.memory import byte_at, int32_at, word_at

Views = tuple[int, int, int, int, int]
"""The rows, the first row's offset, and the addresses of the validity bits (or 0), the views and
the list of buffers. Arrays would have their references counted in each call for a cell."""

INLINE = 12
MIXER = np.uint64(0x5851F42D4C957F2D)


@helper
def cell_at(views: Views, row: int) -> tuple[Any, Any]:
    """The address and size of a cell's text. A short one is padded with zeros to `INLINE` bytes.

    A null has the size -1.
    """
    _, offset, validity, first, buffers = views
    row += offset
    view = first + 16 * row
    if validity and not byte_at(validity + (row >> 3)) >> (row & 7) & 1:
        return view + 4, -1
    size = np.int64(int32_at(view))
    if size <= INLINE:
        return view + 4, size
    return np.int64(word_at(buffers + 8 * int32_at(view + 8))) + int32_at(view + 12), size
