"""Cholesky factors in packed storage, for which LAPACK starts no threads.

Chains solve thousands of small systems side by side. The threads of the usual routines would
fight theirs for the cores, and the number of them would show in the last bits.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from fastclean.columns.axis import Floats


@dataclass(frozen=True)
class Root:
    """An upper triangle R, such that R'R is a given matrix."""

    packed: Floats
    pivots: Floats
    """The squares of R's diagonal: 0 from where the matrix stops being positive definite."""

    @classmethod
    def of(cls, matrix: Floats) -> Self:
        size = len(matrix)
        packed, failed = lapack.dpptrf(size, matrix[np.tri(size, dtype=np.bool_)])
        pivots = packed[np.arange(1, size + 1).cumsum() - 1] ** 2
        if failed:
            pivots[failed - 1 :] = 0
        return cls(packed, pivots)

    def solve(self, rows: Floats, *, transposed: bool = False) -> Floats:
        """For each row b, the x for which Rx = b, or R'x = b."""
        if not (size := len(self.pivots)):
            return rows
        return np.array([blas.dtpsv(size, self.packed, row, trans=transposed) for row in rows])
