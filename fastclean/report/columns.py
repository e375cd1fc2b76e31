"""Everything that a profile learns about one column."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fastclean.columns.axis import EXACT_BELOW
from fastclean.columns.text import as_text
from fastclean.engine.passes import Context, Solver
from fastclean.engine.questions import Fit, ask, gather
from fastclean.report import words
from fastclean.report.codes import Code, find_codes
from fastclean.report.labels import COMMONEST, labels_of
from fastclean.report.numbers import Distribution, Scale, distribution_of, scale_of
from fastclean.report.texts import Counted, Traits
from fastclean.stats.columns import axis_of, is_wide
from fastclean.stats.frequencies import (
    MOST_DISTINCT,
    CountEach,
    Frequencies,
    Hashes,
    Outline,
    Outlining,
    Without,
)
from fastclean.stats.shapes import Strip

_BYTES_PER_VALUE = 64  # a value and its count, and the copies that merging them makes
_FIVE = ["Minimum", "Lower quartile", "Median", "Upper quartile", "Maximum"]


@dataclass(frozen=True)
class Quantity:
    """Of a column of numbers, dates or durations, at least one of which is finite."""

    scale: Scale
    raw: Distribution
    codes: tuple[Code, ...]
    real: Distribution
    """Without the codes."""
    strip: Strip

    @property
    def code_cells(self) -> tuple[float, ...]:
        """By way of the column's own text, which is exact for an Int64 and short for a Float32."""
        cells = self.scale.cells(np.array([code.value for code in self.codes]))
        return tuple(map(int if cells.dtype.is_integer() else float, as_text(cells)))


@dataclass(frozen=True)
class Column:
    name: str
    dtype: pl.DataType
    rows: int
    missing: int
    distinct: int | None
    """None if there are more than `MOST_DISTINCT`, or the values cannot be compared."""
    commonest: Sequence[Counted] = ()
    infinite: int = 0
    quantity: Quantity | None = None
    traits: Traits | None = None

    @property
    def present(self) -> int:
        return self.rows - self.missing

    @property
    def distinct_text(self) -> str:
        if self.distinct is None:
            return "" if self.dtype == pl.Object else f">{MOST_DISTINCT:,}"
        return f"{self.distinct:,}"

    @property
    def gist(self) -> str:
        """Its values in one short line."""
        if self.quantity and self.distinct != 1:
            scale, (least, _, median, _, most) = self.quantity.scale, self.quantity.raw.five
            span = f"{scale.text(least, 4)} to {scale.text(most, 4)}"
            return span if self.dtype.is_temporal() else f"{span}, median {scale.text(median, 4)}"
        shown = [f"{words.name(v, 40)} ({words.share(n, self.present)})" for v, n in self.commonest]
        fitting = sum(end <= 50 for end in itertools.accumulate(len(each) + 2 for each in shown))
        return ", ".join(shown[: max(fitting, 1)])

    def statistics(self) -> dict[str, str]:
        shown = {"Missing": f"{self.missing:,}"}
        if not self.quantity:
            return shown
        scale, raw = self.quantity.scale, self.quantity.raw
        return (
            shown
            | dict(zip([*_FIVE, "Mean"], map(scale.text, [*raw.five, raw.mean])))
            | {"SD": scale.length(raw.sd), "MAD": scale.length(raw.mad)}
            | {f"{words.rule(rule)} outliers": f"{n:,}" for rule, n in raw.outliers.items()}
        )


def describe(
    solver: Solver, names: Sequence[str], beside: Sequence[Fit[Any]] = ()
) -> tuple[list[Column], list[Any]]:
    """The columns, and the results of other fits that share their first passes.

    A wide table is taken a few columns at a time, since each may hold many distinct values.
    """
    table = solver.table
    most_values = min(table.rows or MOST_DISTINCT, MOST_DISTINCT)
    width = max(table.runtime.budget.states // (_BYTES_PER_VALUE * most_values), 1)
    columns: list[Column] = []
    others: list[Any] = []
    for start in range(0, max(len(names), 1), width):
        batch = names[start : start + width]
        context = solver.context(len(batch))
        fits = [_describe(name, context) for name in batch]
        found = solver.solve(gather([*fits, *(() if start else beside)]))
        columns += found[: len(batch)]
        others += found[len(batch) :]
    return columns, others


def _describe(name: str, context: Context) -> Fit[Column]:
    scale = scale_of(name, context.schema)
    return _of_quantities(scale, context) if scale else _of_labels(name, context)


def _of_labels(name: str, context: Context) -> Fit[Column]:
    hashes = yield from ask(CountEach(Hashes(name)))
    dtype, rows = context.schema[name], hashes.present + hashes.missing
    if dtype == pl.Object or not hashes.present:
        return Column(name, dtype, rows, hashes.missing, None if hashes.present else 0)
    distinct, commonest, traits = yield from labels_of(name, hashes, context)
    return Column(name, dtype, rows, hashes.missing, distinct, commonest, traits=traits)


def _of_quantities(scale: Scale, context: Context) -> Fit[Column]:
    name, dtype = scale.axis.column, scale.dtype
    outline = yield from ask(Outlining(scale.axis, context.rows_estimate))
    # The origin is looked for only now, since waiting for a sample would cost every column a pass.
    if _merges_values(outline.frequencies, dtype):
        scale = Scale((yield from axis_of(name, context)), dtype)
        if scale.axis.origin:
            outline = yield from ask(Outlining(scale.axis, context.rows_estimate))
    frequencies = outline.frequencies
    finite, missing = frequencies.finite(), frequencies.missing
    if frequencies.complete and (dtype.is_decimal() or _merges_values(frequencies, dtype)):
        column = yield from _of_labels(name, context)
    else:
        rows, commonest = frequencies.present + missing, _commonest(frequencies, scale)
        column = Column(name, dtype, rows, missing, frequencies.distinct, commonest)
    quantity = (yield from _quantity(scale, outline, context)) if finite.present else None
    return replace(column, infinite=frequencies.present - finite.present, quantity=quantity)


def _quantity(scale: Scale, outline: Outline, context: Context) -> Fit[Quantity]:
    frequencies = outline.frequencies
    codes = find_codes(frequencies) if scale.dtype.is_numeric() and not scale.axis.origin else ()

    def without_codes() -> Fit[Distribution]:
        values = Without(scale.axis, tuple(code.value for code in codes))
        rest = replace(
            outline, frequencies=frequencies.where(~np.isin(frequencies.values, values.codes))
        )
        if not frequencies.complete:
            rest = yield from ask(Outlining(values, context.rows_estimate))
        return (yield from distribution_of(values, rest, scale.is_whole, context))

    raw = distribution_of(scale.axis, outline, scale.is_whole, context)
    found = yield from gather([raw, without_codes()] if codes else [raw])
    return Quantity(scale, found[0], codes, found[-1], outline.strip)


def _merges_values(frequencies: Frequencies, dtype: pl.DataType) -> bool:
    """Whether two of its integers might be the same float."""
    return is_wide(dtype) and bool(np.abs(frequencies.values).max(initial=0) >= EXACT_BELOW)


def _commonest(frequencies: Frequencies, scale: Scale) -> list[Counted]:
    if not frequencies.complete:
        return []
    top = np.argsort(-frequencies.counts, kind="stable")[:COMMONEST]
    labels = as_text(scale.cells(frequencies.values[top])).to_list()
    return [*zip(labels, frequencies.counts[top].tolist())]
