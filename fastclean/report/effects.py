"""What the steps did, gathered chunk by chunk: examples, and the shapes that figures need."""

import functools
import itertools
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.axis import Axis, Floats, Integers, is_quantity
from fastclean.columns.names import HIDDEN
from fastclean.columns.text import as_text
from fastclean.engine.table import Table
from fastclean.recipe.fitted import FittedRecipe
from fastclean.recipe.watching import Event, Traced
from fastclean.report import words
from fastclean.report.numbers import Scale, scale_of
from fastclean.rules.base import Drop, Flag
from fastclean.rules.centres import Centres
from fastclean.rules.joint import Ball
from fastclean.rules.program import Program, Trace
from fastclean.stats.shapes import Cloud, Draw, Strip
from fastclean.steps.base import Step, names
from fastclean.steps.impute import Filling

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
    def of(cls, values: Floats) -> Extent:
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
        if not math.isfinite(mean):  # the sum overflowed
            mean = float((values / len(values)).sum())
        return cls(missing, len(values), float(least), mean, float(most))

    def then(self, later: Extent) -> Extent:
        count = self.count + later.count
        share = later.count / max(count, 1)
        mean = self.mean * (1 - share) + later.mean * share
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
    clouds: dict[tuple[int, str], Cloud] = field(default_factory=dict)


@dataclass(frozen=True)
class _Interest:
    """What to look at in each chunk."""

    scales: dict[str, Scale]
    """Of the columns whose distributions may change."""
    fills: frozenset[int]
    strips: dict[int, Scale]
    pairs: dict[int, tuple[Scale, Scale]]
    step_columns: list[tuple[str, ...]]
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
        paired = ((i, _pair(t, program, fitted)) for i, t in enumerate(self.traces))
        self.pairs = {index: pair for index, pair in paired if pair}
        steps = fitted.recipe.steps
        fills = (i for i, trace in enumerate(self.traces) if isinstance(steps[trace.step], Filling))
        room = table.runtime.budget.states // (200 * max(len(self.scales), 1))
        self._size = max(min(_DRAWN, room), 100)
        rows = table.rows or table.source.rows_estimate()
        named = [*map(_named, steps)]
        interest = _Interest(
            self.scales, frozenset(fills), self.strips, self.pairs, named, self._size, rows
        )
        self.observe = functools.partial(_observe, interest)

    def add(self, state: Seen, first_row: int) -> None:
        for index, (rows, cells) in state.firsts.items():
            kept = self.examples.setdefault(index, [])
            if room := EXAMPLES - len(kept):
                kept += _examples([first_row + row for row in rows[:room]], cells)
        _merge(self.seen.extents, state.extents, Extent.then)
        _merge(self.seen.draws, state.draws, lambda a, b: a.then(b, self._size))
        _merge(self.seen.strips, state.strips, Strip.then)
        _merge(self.seen.clouds, state.clouds, Cloud.then)


def _merge[K, V](earlier: dict[K, V], later: dict[K, V], join: Callable[[V, V], V]) -> None:
    for key, value in later.items():
        earlier[key] = join(earlier[key], value) if key in earlier else value


def _strip_scale(trace: Trace, program: Program, fitted: FittedRecipe) -> Scale | None:
    """Of the column that shows why an edit flagged its rows."""
    if not (isinstance(trace.edit, Flag) and trace.edit.name):
        return None
    rule = fitted.rules[trace.step]
    name = f"{rule.name}_distance" if isinstance(rule, Centres) else trace.edit.column
    return scale_of(name, program.schema)


def _pair(trace: Trace, program: Program, fitted: FittedRecipe) -> tuple[Scale, Scale] | None:
    """The first two columns of a step that judges rows by their distance."""
    if not isinstance(fitted.rules[trace.step], Ball | Centres):
        return None
    scales = (scale_of(name, program.schema) for name in _named(fitted.recipe.steps[trace.step]))
    return next(itertools.pairwise(filter(None, scales)), None)


def _named(step: Step) -> tuple[str, ...]:
    return names(getattr(step, "columns", None))


def _observe(interest: _Interest, traced: Traced) -> Seen:
    look = _Look(interest, traced)
    for scale in interest.scales.values():
        look.at_column(scale.axis)
    for index, event in enumerate(traced.events):
        rows = event.where.arg_true()
        if len(rows):
            look.at_examples(index, event, rows.head(EXAMPLES))
        if index in interest.fills and event.edit.column in interest.scales:
            look.at_fill(event, rows, interest.scales[event.edit.column].axis)
        if index in interest.strips:
            look.at_flag(index, event, interest.strips[index].axis)
        if index in interest.pairs:
            look.at_pair(index, event, interest.pairs[index])
        look.past(event)
    return look.seen


class _Look:
    """At one chunk."""

    def __init__(self, interest: _Interest, traced: Traced) -> None:
        self.seen, self._interest, self._traced = Seen(), interest, traced
        # Each column as the next edit sees it, and the rows that no edit has dropped yet.
        self._cells = {**traced.after.to_dict(), **traced.before.to_dict()}
        self._present: NDArray[np.bool_] | np.bool_ = np.True_
        height = traced.before.height
        self._random = np.random.default_rng(traced.index)
        self._size = max(interest.size * height // max(interest.rows or 0, height, 1), 100)
        self._keep = None if traced.keep is None else traced.keep.to_numpy()
        # Before and after are drawn at the same rows, so they differ only where the data does.
        self._drawn, self._weight = self._choose(height)
        self._kept = self._drawn if self._keep is None else self._drawn[self._keep[self._drawn]]

    def past(self, event: Event) -> None:
        if event.edit.column is not None and event.new is not None:
            self._cells[event.edit.column] = event.new
        if isinstance(event.edit, Drop) and (self._interest.strips or self._interest.pairs):
            self._present = self._present & ~event.where.to_numpy()

    def at_examples(self, index: int, event: Event, rows: pl.Series) -> None:
        if event.old is not None and event.new is not None:
            shown = {"old": event.old, "new": event.new}
        else:
            named = self._interest.step_columns[event.step] or self._traced.before.columns
            wanted = named if event.edit.column is None else [event.edit.column]
            loaded = [n for n in wanted if n in self._cells and not n.startswith(HIDDEN)]
            shown = {name: self._cells[name] for name in loaded[:_CONTEXT_COLUMNS]}
        cells = {name: each.alias("").gather(rows) for name, each in shown.items()}
        self.seen.firsts[index] = rows.to_list(), cells

    def at_column(self, axis: Axis) -> None:
        name, keep, before = axis.column, self._keep, self._traced.before
        if name in before and is_quantity(before.get_column(name).dtype):
            values = axis.numbers(before)
            self.seen.extents[name, "before"] = Extent.of(values)
            self.seen.draws[name, "before"] = Draw.of(values[self._drawn], self._weight)
        values = axis.numbers(self._traced.after)
        self.seen.extents[name, "after"] = Extent.of(values if keep is None else values[keep])
        self.seen.draws[name, "after"] = Draw.of(values[self._kept], self._weight)

    def at_fill(self, event: Event, rows: pl.Series, axis: Axis) -> None:
        if event.old is None or event.new is None:
            return

        def draw(cells: pl.Series, weight: float) -> Draw:
            return Draw.of(_numbers(axis, cells), weight)

        draws, (among, weight) = self.seen.draws, self._choose(len(rows))
        # Where several steps fill a column, only the first sees none but observed values.
        draws.setdefault((axis.column, "observed"), draw(event.old[self._kept], self._weight))
        imputed = {(axis.column, "imputed"): draw(event.new[rows[among]], weight)}
        _merge(draws, imputed, lambda a, b: a.then(b, self._interest.size))

    def at_flag(self, index: int, event: Event, axis: Axis) -> None:
        values = _numbers(axis, self._cells[axis.column])
        for key, chosen in [("all", self._present), ("marked", event.where.to_numpy())]:
            shown = np.where(chosen, values, np.nan)
            self.seen.strips[index, key] = Strip.of(shown, self._interest.rows)

    def at_pair(self, index: int, event: Event, pair: tuple[Scale, Scale]) -> None:
        x, y = (_numbers(scale.axis, self._cells[scale.axis.column]) for scale in pair)
        marked = event.where.to_numpy()
        for key, chosen in [("plain", self._present & ~marked), ("marked", marked)]:
            self.seen.clouds[index, key] = Cloud.of(x, y, chosen)

    def _choose(self, among: int) -> tuple[Integers, float]:
        """Positions to draw, and how many rows each stands for."""
        if among <= self._size:
            return np.arange(among), 1.0
        return self._random.integers(among, size=self._size), among / self._size


def _numbers(axis: Axis, cells: pl.Series) -> Floats:
    return axis.numbers(cells.alias(axis.column).to_frame())


def _examples(rows: list[int], columns: dict[str, pl.Series]) -> list[Example]:
    texts = {name: _readable(cells) for name, cells in columns.items()}
    return [
        Example(row, {name: cells[at] for name, cells in texts.items()})
        for at, row in enumerate(rows)
    ]


def _readable(cells: pl.Series) -> list[str | None]:
    if cells.dtype.is_float():
        return [None if cell is None else words.exact(cell) for cell in cells]
    text = as_text(cells)
    return (text.str.replace(r"\.0+\b", "") if cells.dtype.is_temporal() else text).to_list()
