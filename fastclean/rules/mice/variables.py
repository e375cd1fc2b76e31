"""The columns that chains run over, and rows of them with their gaps filled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.axis import Axis, Floats, Integers, to_floats
from fastclean.columns.labels import as_labels, as_values, respelt
from fastclean.columns.missing import is_label
from fastclean.errors import ColumnError
from fastclean.rules.fill import as_cells
from fastclean.rules.mice.samplers import Chances, Purpose, Sampler, Saved
lazy from fastclean.kernels.chains import design


@dataclass(frozen=True)
class Coding:
    """A column as numbers: along its axis, or by each label's position. An unseen one has none."""

    axis: Axis
    labels: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return self.axis.columns

    def numbers(self, frame: pl.DataFrame) -> Floats:
        if not self.labels:
            return self.axis.numbers(frame)
        cells = frame.get_column(self.axis.column).alias("")
        known = pl.Enum(respelt(self.labels, self.axis.column, cells.dtype))
        return to_floats(as_labels(cells, cells.dtype).cast(known, strict=False).to_physical())


class Variable(Saved, frozen=True):
    coding: Coding
    donors: pl.Series
    """Observed cells, in the order of their numbers."""
    centre: float = 0.0
    scale: float = 0.0
    """Its term is (number − centre) / scale. Labels have no scale, and a term each."""

    def __post_init__(self) -> None:
        if bool(self.scale) == bool(self.coding.labels) or not len(self.donors):
            raise ValueError(f"column {self.name!r} must have donors, and labels or a scale")
        if not np.isfinite(self.donated).all():
            raise ValueError(f"a donor of column {self.name!r} is no value of it")

    @property
    def name(self) -> str:
        return self.coding.axis.column

    @cached_property
    def donated(self) -> Floats:
        """The donors' numbers."""
        return self.coding.numbers(self.donors.to_frame(self.name))

    @property
    def term_names(self) -> list[str]:
        return [f"{self.name}={label}" for label in self.coding.labels] or [self.name]

    def terms(self, numbers: Floats) -> Floats:
        if self.coding.labels:
            return np.equal.outer(np.arange(len(self.coding.labels)), numbers).astype(np.float64)
        return ((numbers - self.centre) * (1 / self.scale))[None]

    def cell_expr(self, numbers: pl.Expr, dtype: pl.DataType, observed: bool) -> pl.Expr:
        """The cells for these numbers, which are those of donors if `observed`."""
        if self.coding.labels:
            return pl.lit(self._label_cells(dtype)).gather(numbers.cast(pl.UInt32))
        if dtype == pl.Boolean:
            return numbers > 0.5
        if observed and dtype == self.donors.dtype and not dtype.is_float():
            # A float may not hold every digit of the cell that it stands for.
            return pl.lit(self.donors).gather(
                pl.lit(pl.Series(self.donated)).search_sorted(numbers)
            )
        return self.coding.axis.cell_expr(numbers, dtype)

    def _label_cells(self, dtype: pl.DataType) -> pl.Series:
        labels = pl.Series(self.coding.labels)
        if is_label(dtype):
            return as_cells(labels, self.name, dtype)
        if (values := as_values(labels, dtype)).has_nulls():
            raise ColumnError(
                f"column {self.name!r} is {dtype}, which cannot hold the fitted label "
                f"{labels.filter(values.is_null())[0]!r}. Read it as text, or fit again."
            )
        return values


class Layout:
    """Where each variable's terms lie in a design, whose first term is the intercept."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.variables = variables
        self.names = ["intercept", *(name for each in variables for name in each.term_names)]
        self.firsts = np.cumsum([1, *(len(each.term_names) for each in variables)])
        self.centres = np.array([each.centre for each in variables])
        self.scales = np.array([each.scale for each in variables])

    @property
    def width(self) -> int:
        return len(self.names)

    def terms(self, column: int) -> slice:
        return slice(self.firsts[column], self.firsts[column + 1])

    def predicting(self, columns: Sequence[str]) -> list[int]:
        """The terms of those that are variables. The intercept stands for each first label."""
        return [term for name in columns for term in self._contrasts.get(name, ())]

    @cached_property
    def _contrasts(self) -> dict[str, range]:
        return {
            each.name: range(first + bool(each.coding.labels), end)
            for each, first, end in zip(self.variables, self.firsts, self.firsts[1:])
        }

    def numbers(self, frame: pl.DataFrame) -> tuple[Floats, NDArray[Any]]:
        """One row for each variable, and how many of them each row of the frame lacks."""
        numbers = np.stack([each.coding.numbers(frame) for each in self.variables])
        return numbers, len(numbers) - np.isfinite(numbers).sum(axis=0, dtype=np.int32)


@dataclass(frozen=True)
class Rows:
    """Rows of data that several chains share, each with its own fills.

    Gaps are numbered from 1, column by column. Any number that is not finite counts as a gap.
    """

    cells: Floats
    """0 in the gaps."""
    slots: NDArray[np.uint32]
    """Each cell's gap, or 0."""
    bounds: Integers
    """Each column's first gap, and the end of the last."""
    places: NDArray[np.uint32]
    """Each gap's row here."""
    sources: Integers
    """Each gap's row in the source."""
    fills: Floats
    """By chain and gap."""

    @classmethod
    def of(cls, numbers: Floats, sources: Integers, chains: int) -> Self:
        """`numbers` has one row for each variable."""
        found = [np.flatnonzero(~np.isfinite(column)) for column in numbers]
        counts = [len(places) for places in found]
        places = np.concatenate([[0], *found])
        gaps = places[1:] * len(numbers) + np.repeat(np.arange(len(numbers)), counts)
        cells = np.array(numbers.T, order="C")
        slots = np.zeros(cells.shape, dtype=np.uint32)
        cells.ravel()[gaps], slots.ravel()[gaps] = 0, np.arange(1, len(places))
        bounds, fills = np.cumsum([1, *counts]), np.zeros((chains, len(places)))
        sources = np.concatenate([[0], sources[places[1:]]])
        return cls(cells, slots, bounds, places.astype(np.uint32), sources, fills)

    def gaps(self, column: int) -> slice:
        return slice(self.bounds[column], self.bounds[column + 1])

    def design(
        self, layout: Layout, chain: int, places: NDArray[np.uint32] | None = None
    ) -> Floats:
        places = np.arange(len(self.cells), dtype=np.uint32) if places is None else places
        coding = layout.firsts, layout.centres, layout.scales
        return design(self.cells, self.slots, self.fills[chain], places, *coding)

    def start(self, layout: Layout, chain: int, purpose: Purpose) -> None:
        """Fill every gap from a random donor."""
        for column, variable in enumerate(layout.variables):
            if len(sources := self.sources[self.gaps(column)]):
                picks = Chances((*purpose, "start", column), sources).uniform()
                picks *= len(variable.donated)
                self.fills[chain, self.gaps(column)] = variable.donated[picks.astype(np.intp)]

    def redraw(
        self, layout: Layout, chain: int, column: int, sampler: Sampler, purpose: Purpose
    ) -> Floats:
        """Fill a column's gaps anew, and give the design of their rows."""
        gaps, variable = self.gaps(column), layout.variables[column]
        design = self.design(layout, chain, self.places[gaps])
        if design.size:
            chances = Chances((*purpose, column), self.sources[gaps])
            drawn = self.fills[chain, gaps] = sampler.draw(design, variable.donated, chances)
            design[layout.terms(column)] = variable.terms(drawn)
        return design
