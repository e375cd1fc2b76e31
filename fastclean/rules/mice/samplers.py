"""One draw of a column's model, and how it fills gaps."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray
lazy from scipy.special import ndtri

from fastclean.columns.axis import Floats, Integers
from fastclean.rules.base import snake_case
lazy from fastclean.kernels import chains
lazy from fastclean.kernels.chains import leaves, match, uniforms

Method = Literal["pmm", "norm", "cart"]

NEAREST = 5
"""Donors among whom a match is drawn, and the fewest in a tree's leaf."""

Purpose = tuple[int | str, ...]
"""What random numbers are for, from the seed on. Each purpose has numbers of its own."""


def key_of(purpose: Purpose) -> int:
    return int.from_bytes(hashlib.blake2b(repr(purpose).encode(), digest_size=8).digest()) >> 1


@dataclass(frozen=True)
class Chances:
    """Random numbers that depend only on their purpose and on rows' numbers in the source."""

    purpose: Purpose
    rows: Integers

    def uniform(self) -> Floats:
        return uniforms(key_of(self.purpose), self.rows)


class Saved(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, dict=True):
    """Part of a saved fit, which may cache its arrays."""


class Pool(Saved, frozen=True):
    """Positions among a column's donors, in the order of their scores."""

    scores: pl.Series
    donors: pl.Series

    def __post_init__(self) -> None:
        if len(self.scores) != len(self.donors) or self.scores.has_nulls():
            raise ValueError("each donor must have one score")

    @classmethod
    def of(cls, scores: NDArray[Any], donors: NDArray[Any]) -> Self:
        order = np.argsort(scores)
        return cls(pl.Series(scores[order]), pl.Series(donors[order].astype(np.uint16)))

    @cached_property
    def _arrays(self) -> tuple[Floats, NDArray[Any]]:
        return self.scores.to_numpy().astype(np.float64), self.donors.to_numpy()

    def within(self, donors: int) -> bool:
        positions = self._arrays[1]
        return positions.dtype == np.uint16 and bool((positions < donors).all())

    def match(self, targets: Floats, chances: Chances) -> NDArray[Any]:
        scores, donors = self._arrays
        assert len(scores) or not len(targets), "a row was sent to a pool without donors"
        return donors.take(match(scores, targets, chances.uniform(), NEAREST))


def predict(coefficients: Any, design: Floats) -> Floats:
    """A row of predictions for each row of coefficients."""
    return chains.predict(np.array(coefficients, order="C").reshape(-1, len(design)), design)


class _Sampler(Saved, frozen=True, tag=snake_case):
    def draw(self, design: Floats, donors: Floats, chances: Chances) -> Floats:
        """A number for each row of data. `donors` holds the numbers of the column's donors."""
        raise NotImplementedError

    def suits(self, terms: int, donors: int) -> bool:
        """Whether a loaded sampler stays within its arrays, which kernels take on trust."""
        raise NotImplementedError


class Normal(_Sampler, frozen=True):
    """A linear prediction, plus normal noise."""

    coefficients: tuple[float, ...]
    sd: float

    def draw(self, design: Floats, donors: Floats, chances: Chances) -> Floats:
        drawn: Floats = predict(self.coefficients, design)[0] + self.sd * ndtri(chances.uniform())
        return drawn

    def suits(self, terms: int, donors: int) -> bool:
        return len(self.coefficients) == terms


class Matching(_Sampler, frozen=True):
    """The value of a donor whose prediction is near the row's."""

    coefficients: tuple[float, ...]
    pool: Pool

    def draw(self, design: Floats, donors: Floats, chances: Chances) -> Floats:
        return donors.take(self.pool.match(predict(self.coefficients, design)[0], chances))

    def suits(self, terms: int, donors: int) -> bool:
        return len(self.coefficients) == terms and self.pool.within(donors)


class LabelMatching(_Sampler, frozen=True):
    """Halves the labels until one is left, taking each half from a donor with similar odds.

    No single prediction orders three labels. Matching also keeps the shares right where linear
    discriminants alone would be overconfident, as with predictors that are labels themselves.
    """

    discriminants: tuple[tuple[float, ...], ...]
    """Coefficients for each label."""
    pools: tuple[Pool, ...]
    """One for each of the `halvings`."""

    def draw(self, design: Floats, donors: Floats, chances: Chances) -> Floats:
        scores = predict(self.discriminants, design)
        lowest = np.zeros(design.shape[1])
        for halving, pool in zip(halvings(0, len(scores)), self.pools):
            here = np.flatnonzero(lowest == halving.low)
            own = Chances((*chances.purpose, halving.middle), chances.rows[here])
            matched = donors.take(pool.match(halving.log_odds(scores, here), own))
            lowest[here[matched >= halving.middle]] = halving.middle
        return lowest

    def suits(self, terms: int, donors: int) -> bool:
        return (
            len(self.pools) == len(self.discriminants) - 1
            and all(len(row) == terms for row in self.discriminants)
            and all(pool.within(donors) for pool in self.pools)
        )


@dataclass(frozen=True)
class Halving:
    """The labels from `low` up to `middle`, against those from there up to `high`."""

    low: int
    middle: int
    high: int

    def log_odds(self, scores: Floats, rows: NDArray[Any]) -> Floats:
        upper, lower = scores[self.middle : self.high], scores[self.low : self.middle]
        return _log_total(upper.take(rows, axis=1)) - _log_total(lower.take(rows, axis=1))


def halvings(low: int, high: int) -> Iterator[Halving]:
    """Each comes before those of its halves."""
    if high - low > 1:
        middle = (low + high) // 2
        yield Halving(low, middle, high)
        yield from halvings(low, middle)
        yield from halvings(middle, high)


def _log_total(logarithms: Floats) -> Floats:
    largest = logarithms.max(axis=0)
    total: Floats = largest + np.log(sum(np.exp(logarithms - largest)))
    return total


class Tree(_Sampler, frozen=True):
    """The value of a donor in the row's leaf. The pool's scores are the donors' leaves."""

    term: pl.Series
    threshold: pl.Series
    below: pl.Series
    """Each node's child for terms up to its threshold, or -1 for a leaf."""
    above: pl.Series
    pool: Pool

    @cached_property
    def _arrays(self) -> tuple[NDArray[Any], Floats]:
        nodes = np.column_stack([self.term, self.below, self.above]).astype(np.int64)
        return nodes, self.threshold.to_numpy().astype(np.float64)

    def draw(self, design: Floats, donors: Floats, chances: Chances) -> Floats:
        return donors.take(self.pool.match(leaves(*self._arrays, design), chances))

    def suits(self, terms: int, donors: int) -> bool:
        nodes, thresholds = self._arrays
        inner = np.flatnonzero(nodes[:, 1] > 0)
        term, children = nodes[inner, 0], nodes[inner, 1:].T
        return (
            len(nodes) == len(thresholds) > 0
            and bool(((term >= 0) & (term < terms)).all())
            and bool(((children > inner) & (children < len(nodes))).all())
            and self.pool.within(donors)
        )


Sampler = Normal | Matching | LabelMatching | Tree
