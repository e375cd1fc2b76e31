"""One bit for each row of a source."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.axis import Integers

Bits = NDArray[np.uint8]


class Marks:
    """Each chunk's bits start on a byte, so that a task is sent its own and no others."""

    def __init__(self, heights: Sequence[int]) -> None:
        self.heights = heights
        self.bases: Integers = np.cumsum([0, *(-(-height // 8) * 8 for height in heights)])
        self.bits: Bits = np.zeros(self.bases[-1] // 8, dtype=np.uint8)

    def of_chunk(self, index: int) -> Bits:
        return self.bits[self.bases[index] // 8 : self.bases[index + 1] // 8]

    def at(self, rows: Integers) -> pl.Series:
        starts = np.cumsum([0, *self.heights])
        chunks = np.searchsorted(starts, rows, side="right") - 1
        positions = rows - starts[chunks] + self.bases[chunks]
        return pl.Series((self.bits[positions >> 3] >> (positions & 7) & 1).astype(bool))

    def column(self) -> pl.Series:
        chunks = [unpack(self.of_chunk(index), rows) for index, rows in enumerate(self.heights)]
        return pl.concat(chunks, rechunk=True) if chunks else pl.Series(dtype=pl.Boolean)


def unpack(bits: Bits, rows: int) -> pl.Series:
    return pl.Series(np.unpackbits(bits, count=rows, bitorder="little").view(bool))
