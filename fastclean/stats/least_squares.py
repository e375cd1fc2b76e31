"""Streaming least squares, by merging small triangular factors of the centred columns."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fastclean.columns.axis import Floats, Numbers
from fastclean.engine.questions import Reduction
from fastclean.engine.table import Chunk
from fastclean.errors import DataError
from fastclean.stats.blas import single_threaded

LARGEST = 1e140
"""Sums of the squares of larger numbers might overflow."""

_WELL_CONDITIONED = 1e4  # of the correlations; their Cholesky factor then keeps 12 digits
_ALWAYS_QR_BELOW = 4096  # rows
_BLOCK_CELLS = 2**21


def too_large(column: str) -> DataError:
    return DataError(
        f"column {column!r} has values too large to square. "
        "Blank them with an outlier step first, or rescale it."
    )


@single_threaded
def triangle_of(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def blocks_of(frame: pl.DataFrame, terms: int) -> Iterator[pl.DataFrame]:
    """At least one slice. A column of labels may stand for hundreds of terms."""
    rows = max(_BLOCK_CELLS // max(terms, 1), _ALWAYS_QR_BELOW)
    return (frame.slice(start, rows) for start in range(0, frame.height or 1, rows))


@dataclass(frozen=True)
class Factor:
    """Of the rows where every term is finite. `triangle.T @ triangle` is the centred products."""

    rows: int
    """Seen, whether complete or not."""
    count: int
    means: Floats
    triangle: Floats

    @classmethod
    def of(cls, columns: Sequence[Floats]) -> "Factor":
        rows = len(columns[0])
        if rows >= _ALWAYS_QR_BELOW and (factor := cls._by_products(columns)):
            return factor
        matrix = np.stack(columns)
        matrix = matrix[:, np.isfinite(matrix).all(axis=0)]
        if not matrix.size:
            return cls(rows, 0, np.zeros(len(columns)), np.zeros((0, len(columns))))
        pivot = matrix[:, :1].copy()  # so that a constant column centres to exactly zero
        matrix -= pivot
        shift = matrix.mean(axis=1, keepdims=True)
        matrix -= shift
        return cls(rows, matrix.shape[1], (pivot + shift).ravel(), triangle_of(matrix.T))

    @classmethod
    @single_threaded
    def _by_products(cls, columns: Sequence[Floats]) -> "Factor | None":
        """Many times faster than QR, but it squares the condition number."""
        from fastclean.kernels.moments import centred_products

        count, means, products = centred_products(columns)
        norms = np.sqrt(np.diag(products))
        varying = norms > 0
        if not (varying.any() and np.isfinite(products).all()):
            return None
        correlations = products[np.ix_(varying, varying)] / np.outer(norms[varying], norms[varying])
        eigenvalues = np.linalg.eigvalsh(correlations)
        if eigenvalues[0] * _WELL_CONDITIONED < eigenvalues[-1]:
            return None
        triangle = np.zeros((varying.sum(), len(columns)))
        triangle[:, varying] = np.linalg.cholesky(correlations).T * norms[varying]
        return cls(len(columns[0]), count, means, triangle)

    @property
    def sizes(self) -> Floats:
        """How large each term is, roughly."""
        sizes: Floats = np.abs(np.vstack([self.triangle, self.means])).max(axis=0)
        return sizes

    @classmethod
    def merged(cls, factors: Iterable["Factor"]) -> "Factor":
        return functools.reduce(cls.merge, factors)

    def merge(self, other: "Factor") -> "Factor":
        rows = self.rows + other.rows
        if not (self.count and other.count):
            return replace(self if self.count else other, rows=rows)
        count, step = self.count + other.count, other.means - self.means
        between = step * np.sqrt(self.count * other.count / count)
        triangle = triangle_of(np.vstack([self.triangle, other.triangle, between]))
        return Factor(rows, count, self.means + step * (other.count / count), triangle)

    @single_threaded
    def independent(self, terms: Sequence[int]) -> list[int]:
        """The terms, in order, that a constant and those before them do not already explain."""
        basis, kept = np.zeros((len(self.triangle), 0)), list[int]()
        for term in terms:
            residual = column = self.triangle[:, term]
            for _ in range(2):  # once leaves rounding errors as large as what is being measured
                residual = residual - basis @ (basis.T @ residual)
            left = np.linalg.norm(residual)
            rounding = 1e-15 * abs(self.means[term]) * np.sqrt(self.count)
            if left > 1e-11 * np.linalg.norm(column) + rounding and len(kept) < self.count - 1:
                basis = np.column_stack([basis, residual / left])
                kept.append(term)
        return kept

    @single_threaded
    def solve(self, terms: Sequence[int], response: int) -> tuple[Floats, float]:
        """The slopes of `response` on independent `terms`, and the length of the residuals."""
        size = len(terms)
        triangle = triangle_of(self.triangle[:, [*terms, response]])
        slopes: Floats = np.linalg.solve(triangle[:size, :size], triangle[:size, size])
        return slopes, float(np.linalg.norm(triangle[size:, size]))


@dataclass(frozen=True)
class Factorise(Reduction[Factor]):
    terms: tuple[Numbers, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for term in self.terms for name in term.columns)

    def reduce(self, chunk: Chunk) -> Factor:
        blocks = blocks_of(chunk.frame, len(self.terms))
        with np.errstate(over="ignore", invalid="ignore"):
            factor = Factor.merged(Factor.of([t.numbers(b) for t in self.terms]) for b in blocks)
        for term, size in zip(self.terms, factor.sizes):
            if not size < LARGEST:
                raise too_large(term.columns[0])
        return factor

    def merge(self, earlier: Factor, later: Factor) -> Factor:
        return earlier.merge(later)
