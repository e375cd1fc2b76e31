"""How a statistic talks to the engine.

A `Fit` is a generator. It yields the questions that it is waiting on and is sent some answers,
so fits that run together under `gather` share their passes without knowing of one another.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from fastclean.engine.table import Chunk


class Question[T]:
    """Hashable: equal questions of one round are answered once."""


type Fit[T] = Generator[list[Question[Any]], Mapping[Question[Any], Any], T]


class Reduction[T](Question[T], ABC):
    """A picklable question for one pass. States merge in chunk order."""

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]: ...

    @abstractmethod
    def reduce(self, chunk: Chunk) -> T:
        """One chunk's state. The chunk may be empty."""

    @abstractmethod
    def merge(self, earlier: T, later: T) -> T:
        """Both states as one. It may change and return `earlier`."""


@dataclass(frozen=True)
class Sampled:
    frame: pl.DataFrame
    complete: bool
    """Whether these are all the rows, in order."""
    rows: int
    """Of the source."""


@dataclass(frozen=True)
class Sample(Question[Sampled]):
    """Random rows with at least these columns, at no cost in passes once the table is stored.

    Which rows depends on the memory limit, so they may guide a search but not decide its result.
    """

    columns: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Compute[T](Question[T]):
    """Work between passes, run on a thread beside that of the other fits."""

    function: Callable[[], T]


def ask[T](question: Question[T]) -> Fit[T]:
    answers = yield [question]
    while question not in answers:
        answers = yield [question]
    answer: T = answers[question]
    return answer


def gather[T](fits: Iterable[Fit[T]]) -> Fit[list[T]]:
    """Advance fits together, and give their results in order."""
    waiting = dict(enumerate(fits))
    results: list[Any] = [None] * len(waiting)
    answers: Any = None
    while True:
        questions: list[Question[Any]] = []
        for index, fit in list(waiting.items()):
            try:
                questions += fit.send(answers)
            except StopIteration as stop:
                results[index] = stop.value
                del waiting[index]
        if not waiting:
            return results
        answers = None  # or a pass would run with the last one's states still in memory
        answers = yield questions


def known[T](value: T) -> Fit[T]:
    """A fit that needs no data."""
    yield from ()
    return value
