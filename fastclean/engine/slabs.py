"""Many arrays of one pass, kept in a few large ones."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from fastclean.columns.axis import Floats
from fastclean.engine.scratch import KeptArray, Scratch

_MOST = 2**22  # values in a slab


class Slabs:
    """Only large arrays get huge pages, which are several times quicker to touch first."""

    def __init__(self) -> None:
        self._free = np.empty(0)
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Slabs, ()

    def keep(self, size: int, fill: Callable[[Floats], None], scratch: Scratch) -> KeptArray:
        """As `scratch.keep_array`, for an array of `size` floats that `fill` writes."""
        stays = scratch.reserve(8 * size)
        fill(array := self._cut(size) if stays else np.empty(size))
        return array if stays else scratch.keep_array(array)

    def _cut(self, size: int) -> Floats:
        with self._lock:
            if size > len(self._free):
                self._free = np.empty(size * min(max(_MOST // size, 1), 16))
            array, self._free = self._free[:size], self._free[size:]
            return array
