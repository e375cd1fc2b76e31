"""Linear and logistic models with standard errors, in passes over the rows."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from fastclean.columns.axis import Axis, Floats
from fastclean.engine.questions import Fit, Reduction, ask
from fastclean.engine.table import Chunk
from fastclean.errors import DataError
from fastclean.stats.blas import single_threaded
from fastclean.stats.least_squares import LARGEST, Factor, Factorise, blocks_of, triangle_of
from fastclean.stats.terms import Term, contrasts, dropped_note, term_name

Family = Literal["gaussian", "binomial"]
Ask = Callable[[Reduction[Any]], Fit[Any]]

_CANCELLATION = 100  # a model's terms may be this much larger than its residuals, unrefined
_CONVERGED = 1e-15  # squared length of a Newton step, in standard errors
_SEPARATED = 1e-7
_MOST_STEPS = 100


@dataclass(frozen=True)
class Estimates:
    """The intercept, then each term. NaN for those that were dropped."""

    terms: tuple[str, ...]
    values: Floats
    variances: Floats
    df: int
    """Of the residuals."""
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Within[T](Reduction[T]):
    """A reduction of only the rows where `column` is `value`."""

    reduction: Reduction[T]
    column: str
    value: Any

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.reduction.columns, self.column)

    def reduce(self, chunk: Chunk) -> T:
        inside = chunk.frame.get_column(self.column) == self.value
        first, count = inside.arg_max() or 0, int(inside.sum())
        adjacent = inside.slice(first, count).sum() == count  # as when stacked, so no copy is made
        frame = chunk.frame.slice(first, count) if adjacent else chunk.frame.filter(inside)
        return self.reduction.reduce(replace(chunk, frame=frame))

    def merge(self, earlier: T, later: T) -> T:
        return self.reduction.merge(earlier, later)


def regression(
    terms: Sequence[Term], response: Term, family: Family, ask: Ask = ask
) -> Fit[Estimates]:
    """The model of the complete rows, among those that `ask` puts its questions to."""
    factor: Factor = yield from ask(Factorise((*terms, response)))
    if not factor.count:
        raise DataError(
            f"no row has {response.column!r} and all its predictors. "
            "Fill the gaps, or use fewer predictors."
        )
    for term, size in zip((*terms, response), factor.sizes):
        if 0 < size < 1 / LARGEST:
            raise DataError(f"column {term.column!r} has values too small to square. Rescale it.")
    candidates, _ = contrasts(terms, factor.means)
    kept = factor.independent(candidates)
    notes = []
    if left_out := factor.rows - factor.count:
        notes.append(f"left out {left_out:,} of {factor.rows:,} rows, which lack a finite value.")
    if redundant := [term_name(terms[index]) for index in candidates if index not in kept]:
        notes.append(dropped_note(redundant))
    design = _Design(tuple(terms), response, tuple(kept), factor)
    fitting = _linear(design, ask) if family == "gaussian" else _logistic(design, ask, notes)
    values, variances = np.full((2, 1 + len(candidates)), np.nan)
    places = [0, *(1 + candidates.index(index) for index in kept)]
    values[places], root = yield from fitting
    variances[places] = np.square(root).sum(axis=1)
    names = ("intercept", *(term_name(terms[index]) for index in candidates))
    return Estimates(names, values, variances, design.df, tuple(notes))


@dataclass(frozen=True, eq=False)
class _Design:
    terms: tuple[Term, ...]
    response: Term
    kept: tuple[int, ...]
    factor: Factor

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(term.column for term in (*self.terms, self.response))

    @property
    def df(self) -> int:
        return self.factor.count - 1 - len(self.kept)

    @property
    def means(self) -> Floats:
        return self.factor.means[[*self.kept]]

    def whitening(self) -> Floats:
        """Makes the intercept and centred terms orthonormal. It is a root of (X'X)⁻¹."""
        whitening = np.eye(1 + len(self.kept)) / math.sqrt(self.factor.count)
        if self.kept:
            whitening[1:, 1:] = np.linalg.inv(triangle_of(self.factor.triangle[:, [*self.kept]]))
        return whitening

    def uncentred(self, coefficients: Floats) -> Floats:
        """Coefficients of centred terms, or a root of their covariance, for the plain terms."""
        origins = np.array([_origin(self.terms[index]) for index in self.kept])
        plain = coefficients.copy()
        plain[0] -= (self.means + origins) @ coefficients[1:]
        return plain

    def complete_rows(self, frame: pl.DataFrame) -> Iterator[tuple[Floats, Floats]]:
        """In blocks: the kept terms, one to a row, and the response."""
        for block in blocks_of(frame, len(self.terms)):
            matrix = np.stack([term.numbers(block) for term in (*self.terms, self.response)])
            complete = np.isfinite(matrix).all(axis=0)
            matrix = matrix if complete.all() else matrix.compress(complete, axis=1)
            yield matrix[[*self.kept]], matrix[-1]


def _origin(term: Term) -> float:
    return float(term.origin) if isinstance(term, Axis) else 0.0


def _linear(design: _Design, ask: Ask) -> Fit[tuple[Floats, Floats]]:
    """The coefficients, and a root of their covariance."""
    factor = design.factor
    slopes, unexplained = factor.solve(design.kept, len(design.terms))
    centred = np.array([factor.means[-1], *slopes], dtype=np.longdouble)
    spreads = np.linalg.norm(factor.triangle[:, [*design.kept]], axis=0)
    sizes = np.hypot(spreads, design.means * math.sqrt(factor.count))
    if math.hypot(*(slopes * sizes)) > _CANCELLATION * unexplained:
        # Large terms cancel, which costs digits. Fitting the residuals wins them back.
        refined: Factor = yield from ask(_Residuals(design, centred))
        size = len(design.kept)
        corrections, unexplained = refined.solve(range(size), size)
        centred += [refined.means[-1] - corrections @ refined.means[:-1], *corrections]
    values = design.uncentred(centred)
    values[0] += _origin(design.response)
    sigma = unexplained / math.sqrt(design.df) if design.df else math.nan
    return values, design.uncentred(sigma * design.whitening())


@dataclass(frozen=True, eq=False)
class _Residuals(Reduction[Factor]):
    """The factor of the centred terms and of residuals that are taken in extended precision."""

    design: _Design
    coefficients: Floats

    @property
    def columns(self) -> tuple[str, ...]:
        return self.design.columns

    def reduce(self, chunk: Chunk) -> Factor:
        return Factor.merged(self._of(*block) for block in self.design.complete_rows(chunk.frame))

    def _of(self, terms: Floats, response: Floats) -> Factor:
        residuals = response.astype(np.longdouble) - self.coefficients[0]
        for term, mean, slope in zip(terms, self.design.means, self.coefficients[1:]):
            residuals -= (term.astype(np.longdouble) - mean) * slope
        return Factor.of([*(terms - self.design.means[:, None]), residuals.astype(np.float64)])

    def merge(self, earlier: Factor, later: Factor) -> Factor:
        return earlier.merge(later)


def _logistic(design: _Design, ask: Ask, notes: list[str]) -> Fit[tuple[Floats, Floats]]:
    """Newton's method on orthonormal terms, so that their scales and overlap cost no digits."""
    share, whitening = design.factor.means[-1], design.whitening()
    if not 0 < share < 1:
        raise _not_binary(design.response)
    point = np.zeros(len(whitening))
    point[0] = math.log(share / (1 - share)) / whitening[0, 0]
    step, deviance, decrement = np.zeros_like(point), math.inf, math.inf
    for _ in range(_MOST_STEPS):
        found: _Likelihood = yield from ask(_Newton(design, whitening, point + step))
        if found.deviance > deviance * (1 + 1e-10):
            step /= 2
            continue
        point, deviance = point + step, found.deviance
        eigenvalues, eigenvectors = np.linalg.eigh(found.information)
        root = eigenvectors / np.sqrt(np.maximum(eigenvalues, 1e-16 * eigenvalues[-1]))
        step = root @ (root.T @ found.score)
        previous, decrement = decrement, float(step @ found.score)
        # Near a maximum, steps shrink quadratically. Where there is none, they only dwindle.
        if separated := previous / 10 < decrement < _SEPARATED:
            notes.append(
                f"the predictors tell some rows' {design.response.column!r} for certain, so some "
                "estimates are unbounded: those with huge standard errors mean nothing."
            )
        if separated or decrement < _CONVERGED:
            return design.uncentred(whitening @ (point + step)), design.uncentred(whitening @ root)
    raise DataError(f"the model did not converge in {_MOST_STEPS} passes. Use fewer predictors.")


def _not_binary(response: Term) -> DataError:
    return DataError(
        f"a binomial model needs {response.column!r} to take two values: 0 and 1, false and true, "
        "or two labels. Recode it, or use family='gaussian'."
    )


@dataclass(frozen=True)
class _Likelihood:
    deviance: float
    score: Floats
    information: Floats


@dataclass(frozen=True, eq=False)
class _Newton(Reduction[_Likelihood]):
    design: _Design
    whitening: Floats
    point: Floats

    @property
    def columns(self) -> tuple[str, ...]:
        return self.design.columns

    def reduce(self, chunk: Chunk) -> _Likelihood:
        blocks = self.design.complete_rows(chunk.frame)
        return functools.reduce(self.merge, (self._of(*block) for block in blocks))

    @single_threaded
    def _of(self, terms: Floats, response: Floats) -> _Likelihood:
        if _origin(self.design.response) or ((response != 0) & (response != 1)).any():
            raise _not_binary(self.design.response)
        centred = np.vstack([np.ones(len(response)), terms - self.design.means[:, None]])
        basis, signs = self.whitening.T @ centred, 2 * response - 1
        margins = signs * (self.point @ basis)
        odds = np.exp(-np.abs(margins))  # of the less likely outcome, so it cannot overflow
        misses = np.where(margins > 0, odds, 1) / (1 + odds)
        deviance = 2 * float(np.log1p(odds).sum() - np.minimum(margins, 0).sum())
        score = basis @ (signs * misses)
        basis *= np.sqrt(odds) / (1 + odds)
        return _Likelihood(deviance, score, basis @ basis.T)

    def merge(self, earlier: _Likelihood, later: _Likelihood) -> _Likelihood:
        return _Likelihood(
            earlier.deviance + later.deviance,
            earlier.score + later.score,
            earlier.information + later.information,
        )
