"""What the steps did, gathered chunk by chunk: examples, and the shapes that figures need."""

import functools
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import polars as pl

from fastclean.columns.axis import Axis, Floats, Integers, is_quantity
from fastclean.columns.names import HIDDEN
from fastclean.columns.text import as_text
from fastclean.engine.table import Table
from fastclean.recipe.fitted import FittedRecipe
from fastclean.recipe.watching import Event, Traced
from fastclean.report import words
from fastclean.report.numbers import Scale, scale_of
from fastclean.rules.base import Flag
from fastclean.rules.centres import Centres
from fastclean.rules.program import Program, Trace
from fastclean.stats.shapes import Draw, Strip
from fastclean.steps.base import names
from fastclean.steps.impute import Filling

K = TypeVar("K")
V = TypeVar("V")

EXAMPLES = 3
_DRAWN = 50_000
_MOST_STRIPS = 6
_CONTEXT_COLUMNS = 4


@dataclass(frozen=True)
class Example:
    row: int
    cells: dict[str, str | None]
    """A changed cell's "old" and "new" values, or else some of the row's own, by column."""


@dataclass(frozen=True)
class Extent:
    """Of a column's finite values, but for `missing`."""

    missing: int
    count: int
    least: float
    mean: float
    most: float

    @classmethod
    def of(cls, values: Floats) -> "Extent":
        missing = int(np.count_nonzero(np.isnan(values)))
        least, most = (
            np.fmin.reduce(values, initial=np.inf),
            np.fmax.reduce(values, initial=-np.inf),
        )
        if missing or not math.isfinite(float(most) - float(least)):
            values = values[np.isfinite(values)]
            least, most = values.min(initial=np.inf), values.max(initial=-np.inf)
        with np.errstate(over="ignore", invalid="ignore"):
            mean = float(values.mean()) if len(values) else 0.0
        return cls(missing, len(values), float(least), mean, float(most))

    def then(self, later: "Extent") -> "Extent":
        count = self.count + later.count
        mean = self.mean + (later.mean - self.mean) * (later.count / max(count, 1))
        least, most = min(self.least, later.least), max(self.most, later.most)
        return Extent(self.missing + later.missing, count, least, mean, most)


@dataclass
class Seen:
    """Keys are an edit's place in `Program.traces`, or a column and "before", "after" and so on."""

    firsts: dict[int, tuple[list[int], dict[str, pl.Series]]] = field(default_factory=dict)
    """A chunk's first few rows for each edit, and their cells. Few ever become examples."""
    extents: dict[tuple[str, str], Extent] = field(default_factory=dict)
    draws: dict[tuple[str, str], Draw] = field(default_factory=dict)
    strips: dict[tuple[int, str], Strip] = field(default_factory=dict)


@dataclass(frozen=True)
class _Interest:
    """What to look at in each chunk."""

    scales: dict[str, Scale]
    """Of the columns whose distributions may change."""
    fills: frozenset[int]
    strips: dict[int, Scale]
    step_columns: list[list[str]]
    size: int
    rows: int | None


class Effects:
    """A watcher. It follows the shapes of `only` these columns, or of all that are edited."""

    columns = ()

    def __init__(
        self,
        table: Table,
        program: Program,
        fitted: FittedRecipe,
        only: Collection[str] | None = None,
    ) -> None:
        self.traces, self.seen = list(program.traces), Seen()
        self.examples: dict[int, list[Example]] = {}
        if only is None:
            edited = (
                trace.edit.column for trace in self.traces if not isinstance(trace.edit, Flag)
            )
            only = [name for name in edited if name is not None and name in program.input_schema]
        self.scales = {name: scale for name in only if (scale := scale_of(name, program.schema))}
        drawable = ((i, _strip_scale(t, program, fitted)) for i, t in enumerate(self.traces))
        # Distances come first, since no other figure shows them.
        strips = sorted(
            ((index, scale) for index, scale in drawable if scale),
            key=lambda pair: self.traces[pair[0]].edit.column is not None,
        )
        self.strips = dict(strips[:_MOST_STRIPS])
        steps = fitted.recipe.steps
        fills = (i for i, trace in enumerate(self.traces) if isinstance(steps[trace.step], Filling))
        room = table.runtime.budget.states // (200 * max(len(self.scales), 1))
        self._size = max(min(_DRAWN, room), 100)
        rows = table.rows or table.source.rows_estimate()
        named = [[*names(getattr(step, "columns", None))] for step in steps]
        interest = _Interest(self.scales, frozenset(fills), self.strips, named, self._size, rows)
        self.observe = functools.partial(_observe, interest)

    def add(self, state: Seen, first_row: int) -> None:
        for index, (rows, cells) in state.firsts.items():
            kept = self.examples.setdefault(index, [])
            if room := EXAMPLES - len(kept):
                kept += _examples([first_row + row for row in rows[:room]], cells)
        _merge(self.seen.extents, state.extents, Extent.then)
        _merge(self.seen.draws, state.draws, lambda a, b: a.then(b, self._size))
        _merge(self.seen.strips, state.strips, Strip.then)


def _merge(earlier: dict[K, V], later: dict[K, V], join: Callable[[V, V], V]) -> None:
    for key, value in later.items():
        earlier[key] = join(earlier[key], value) if key in earlier else value


def _strip_scale(trace: Trace, program: Program, fitted: FittedRecipe) -> Scale | None:
    """Of the column that shows why an edit flagged its rows."""
    if not (isinstance(trace.edit, Flag) and trace.edit.name):
        return None
    rule = fitted.rules[trace.step]
    name = f"{rule.name}_distance" if isinstance(rule, Centres) else trace.edit.column
    return scale_of(name, program.schema)


def _observe(interest: _Interest, traced: Traced) -> Seen:
    look = _Look(interest, traced)
    for scale in interest.scales.values():
        look.at_column(scale.axis)
    for index, event in enumerate(traced.events):
        rows = event.where.arg_true()
        if len(rows):
            shown = _shown(event, traced.before, interest.step_columns[event.step])
            first = rows.head(EXAMPLES)
            look.seen.firsts[index] = (
                first.to_list(),
                {n: c.gather(first) for n, c in shown.items()},
            )
        if index in interest.fills and event.edit.column in interest.scales:
            look.at_fill(event, rows, interest.scales[event.edit.column].axis)
        if index in interest.strips:
            look.at_flag(index, event, interest.strips[index].axis)
    return look.seen


class _Look:
    """At one chunk."""

    def __init__(self, interest: _Interest, traced: Traced) -> None:
        self.seen, self._interest, self._traced = Seen(), interest, traced
        height = traced.before.height
        self._random = np.random.default_rng(traced.index)
        self._size = max(interest.size * height // max(interest.rows or 0, height, 1), 100)
        self._keep = None if traced.keep is None else traced.keep.to_numpy()
        # Before and after are drawn at the same rows, so they differ only where the data does.
        self._drawn, self._weight = self._choose(height)
        self._kept = self._drawn if self._keep is None else self._drawn[self._keep[self._drawn]]

    def at_column(self, axis: Axis) -> None:
        name, keep = axis.column, self._keep
        if self._was_quantity(name):
            values = axis.numbers(self._traced.before)
            self.seen.extents[name, "before"] = Extent.of(values)
            self.seen.draws[name, "before"] = Draw.of(values[self._drawn], self._weight)
        values = axis.numbers(self._traced.after)
        self.seen.extents[name, "after"] = Extent.of(values if keep is None else values[keep])
        self.seen.draws[name, "after"] = Draw.of(values[self._kept], self._weight)

    def at_fill(self, event: Event, rows: pl.Series, axis: Axis) -> None:
        if event.old is None or event.new is None:
            return

        def draw(cells: pl.Series, weight: float) -> Draw:
            return Draw.of(axis.numbers(cells.alias(axis.column).to_frame()), weight)

        draws, (among, weight) = self.seen.draws, self._choose(len(rows))
        # Where several steps fill a column, only the first sees none but observed values.
        draws.setdefault((axis.column, "observed"), draw(event.old[self._kept], self._weight))
        imputed = {(axis.column, "imputed"): draw(event.new[rows[among]], weight)}
        _merge(draws, imputed, lambda a, b: a.then(b, self._interest.size))

    def at_flag(self, index: int, event: Event, axis: Axis) -> None:
        traced, rows = self._traced, self._interest.rows
        values = axis.numbers(traced.before if self._was_quantity(axis.column) else traced.after)
        flagged = event.where.to_numpy()
        if self._keep is not None:  # a row that was dropped earlier had no chance to be flagged
            values = np.where(self._keep | flagged, values, np.nan)
        marked = np.where(flagged, values, np.nan)
        self.seen.strips[index, "all"] = Strip.of(values, rows)
        self.seen.strips[index, "marked"] = Strip.of(marked, rows)

    def _was_quantity(self, name: str) -> bool:
        before = self._traced.before
        return name in before and is_quantity(before.get_column(name).dtype)

    def _choose(self, among: int) -> tuple[Integers, float]:
        """Positions to draw, and how many rows each stands for."""
        if among <= self._size:
            return np.arange(among), 1.0
        return self._random.integers(among, size=self._size), among / self._size


def _shown(event: Event, before: pl.DataFrame, step_columns: list[str]) -> dict[str, pl.Series]:
    """The columns that explain an edit."""
    if event.old is not None and event.new is not None:
        return {"old": event.old, "new": event.new}
    column = event.edit.column
    wanted = [column] if column is not None else step_columns or before.columns
    loaded = [name for name in wanted if name in before and not name.startswith(HIDDEN)]
    return {name: before.get_column(name) for name in loaded[:_CONTEXT_COLUMNS]}


def _examples(rows: list[int], columns: dict[str, pl.Series]) -> list[Example]:
    texts = {name: _readable(cells.alias("")) for name, cells in columns.items()}
    return [
        Example(row, {name: cells[at] for name, cells in texts.items()})
        for at, row in enumerate(rows)
    ]


def _readable(cells: pl.Series) -> list[str | None]:
    if cells.dtype.is_float():
        return [None if cell is None else words.exact(cell) for cell in cells]
    text = as_text(cells)
    return (text.str.replace(r"\.0+\b", "") if cells.dtype.is_temporal() else text).to_list()
