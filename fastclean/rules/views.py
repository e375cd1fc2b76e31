"""Text as kernels take it."""

import numpy as np
import polars as pl


class Text:
    """The addresses in `views` hold for as long as this lives."""

    def __init__(self, cells: pl.Series) -> None:
        self._array = array = cells.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
        validity, views, *buffers = (buffer.address if buffer else 0 for buffer in array.buffers())
        self._buffers = np.array(buffers, dtype=np.uint64)
        self.views = len(array), array.offset, validity, views, self._buffers.ctypes.data
