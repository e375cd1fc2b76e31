"""Streaming least squares, by merging small triangular factors of the centred columns."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fastclean.columns.axis import Floats, Numbers
from fastclean.engine.questions import Reduction
from fastclean.engine.table import Chunk
from fastclean.errors import DataError
from fastclean.stats.blas import single_threaded
from fastclean.stats.products import centred_products

LARGEST = 1e140
"""Sums of the squares of larger numbers might overflow."""

_WELL_CONDITIONED = 1e4  # of the correlations; their Cholesky factor then keeps 12 digits
_FEW_ROWS, _FEW_CELLS = 4096, 2**16  # QR takes no time on a block with less of both
_BLOCK_CELLS = 2**21


def too_large(column: str) -> DataError:
    return DataError(
        f"column {column!r} has values too large to square. "
        "Blank them with an outlier step first, or rescale it."
    )


@single_threaded
def triangle_of(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _is_well_conditioned(correlations: Floats) -> bool:
    """No eigenvalue is above a row's total, and Cholesky soon tells if one is below a floor."""
    floor = np.abs(correlations).sum(axis=1).max(initial=0) / _WELL_CONDITIONED
    try:
        np.linalg.cholesky(correlations - floor * np.eye(len(correlations)))
    except np.linalg.LinAlgError:
        return False
    return True


def blocks_of(frame: pl.DataFrame, terms: int) -> Iterator[pl.DataFrame]:
    """At least one slice. A column of labels may stand for hundreds of terms."""
    rows = max(_BLOCK_CELLS // max(terms, 1), _FEW_ROWS)
    return (frame.slice(start, rows) for start in range(0, frame.height or 1, rows))


@dataclass(frozen=True)
class Factor:
    """Of the rows where every term is finite. `triangle.T @ triangle` is the centred products.

    The last term is the response. Residuals under 1% of its spread may keep fewer than 12 digits.
    """

    rows: int
    """Seen, whether complete or not."""
    count: int
    means: Floats
    triangle: Floats

    @classmethod
    def of(cls, columns: Sequence[Floats]) -> Factor:
        rows = len(columns[0])
        large = rows >= _FEW_ROWS or rows * len(columns) >= _FEW_CELLS
        if large and (factor := cls._by_products(columns)):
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
    def _by_products(cls, columns: Sequence[Floats]) -> Factor | None:
        """Many times faster than QR, but it squares the condition number."""
        if not (found := centred_products(columns)) or not np.isfinite(found[2]).all():
            return None
        count, means, products = found
        varying = np.flatnonzero(products.diagonal()[:-1] > 0)
        norms = np.sqrt(products.diagonal()[varying])
        correlations = products[varying][:, varying] / np.outer(norms, norms)
        if not _is_well_conditioned(correlations):
            return None
        lower = np.linalg.cholesky(correlations)
        explained = np.linalg.solve(lower, products[varying, -1] / norms)
        triangle = np.zeros((len(varying) + 1, len(columns)))
        triangle[:-1, varying], triangle[:-1, -1] = lower.T * norms, explained
        triangle[-1, -1] = math.sqrt(max(products[-1, -1] - explained @ explained, 0))
        return cls(len(columns[0]), count, means, triangle)

    @property
    def sizes(self) -> Floats:
        """How large each term is, roughly."""
        sizes: Floats = np.abs(np.vstack([self.triangle, self.means])).max(axis=0)
        return sizes

    @classmethod
    def merged(cls, factors: Iterable[Factor]) -> Factor:
        return functools.reduce(cls.merge, factors)

    def merge(self, other: Factor) -> Factor:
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
        triangle, kept = triangle_of(self.triangle[:, [*terms]]), list[int]()
        rounding = 1e-15 * np.abs(self.means) * math.sqrt(self.count)
        negligible = 1e-11 * np.linalg.norm(self.triangle, axis=0) + rounding
        for place, term in enumerate(terms):
            # What the kept terms leave of this one, and of later ones in the same directions.
            rest = triangle[len(kept) : place + 1, place:]
            left = np.linalg.norm(rest[:, 0])
            if left > negligible[term] and len(kept) < self.count - 1:
                kept.append(term)
                if len(rest) > 1:  # a Householder reflection gathers it in the first row
                    mirror = rest[:, 0] / math.copysign(left, rest[0, 0])
                    mirror[0] += 1
                    rest -= np.outer(mirror, mirror @ rest / mirror[0])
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
