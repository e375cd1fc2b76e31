"""Each column's donors: the observed rows that come first in one seeded order."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.axis import Floats
from fastclean.columns.labels import as_labels
from fastclean.columns.names import ROW, pick
from fastclean.engine.questions import Reduction
from fastclean.engine.table import Chunk
from fastclean.rules.mice.samplers import Chances
from fastclean.rules.mice.variables import Coding, Variable
from fastclean.stats.least_squares import LARGEST, too_large

MAX_DONORS = 10_000


@dataclass(frozen=True)
class Donors:
    """Rows that are a donor for some column. One order for all columns keeps them few."""

    frame: pl.DataFrame
    priorities: Floats
    """Ascending."""
    observed: NDArray[np.bool_]
    """By column and row."""

    def variable(self, index: int, coding: Coding) -> tuple[Variable, NDArray[np.uint32]] | None:
        """A column's variable and its donors' rows, unless it has no values."""
        places = np.flatnonzero(self.observed[index])[:MAX_DONORS]
        if not len(places):
            return None
        numbers = coding.numbers(self.frame)[places]
        order = np.argsort(numbers, kind="stable")
        rows = places[order].astype(np.uint32)
        cells = self.frame.get_column(coding.axis.column).alias("").gather(rows)
        if coding.labels:
            return Variable(coding, as_labels(cells, cells.dtype)), rows
        centre = float(numbers[order[len(order) // 2]])
        distances = np.abs(numbers[numbers != centre] - centre)
        scale = float(np.median(distances)) if len(distances) else 1.0
        if scale > LARGEST:
            raise too_large(coding.axis.column)
        return Variable(coding, cells, centre, scale), rows


@dataclass(frozen=True)
class ChooseDonors(Reduction[Donors]):
    codings: tuple[Coding, ...]
    seed: int

    @property
    def columns(self) -> tuple[str, ...]:
        return (ROW, *(coding.axis.column for coding in self.codings))

    def reduce(self, chunk: Chunk) -> Donors:
        frame = pick(chunk.frame, self.columns)
        sources = np.array(frame.get_column(ROW).to_numpy())
        observed = np.stack([np.isfinite(coding.numbers(frame)) for coding in self.codings])
        return _first(Donors(frame, Chances((self.seed, "donors"), sources).uniform(), observed))

    def merge(self, earlier: Donors, later: Donors) -> Donors:
        frame = pl.concat([earlier.frame, later.frame])
        priorities = np.concatenate([earlier.priorities, later.priorities])
        return _first(Donors(frame, priorities, np.hstack([earlier.observed, later.observed])))


def _first(rows: Donors) -> Donors:
    order = np.argsort(rows.priorities)
    needed = np.zeros(len(order), dtype=np.bool_)
    for observed in rows.observed:
        needed[np.flatnonzero(observed[order])[:MAX_DONORS]] = True
    kept = order[needed]
    return Donors(rows.frame[kept], rows.priorities[kept], rows.observed.take(kept, axis=1))
