"""`profile`: what a table holds, and what looks wrong with it."""

import html
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fastclean.columns.missing import is_missing
from fastclean.columns.text import as_text
from fastclean.engine.inputs import Data, with_table
from fastclean.engine.passes import Context, Solver
from fastclean.engine.questions import Fit, Reduction, ask
from fastclean.engine.repeats import mark_repeats
from fastclean.engine.table import Chunk, Table
from fastclean.files.atomic import PathLike, check_outputs, replacing
from fastclean.recipe.fitted import warn
from fastclean.recipe.recipe import Recipe
from fastclean.report import words
from fastclean.report.columns import Column, describe
from fastclean.report.findings import Finding, find
from fastclean.report.suggestions import Adviser, Suggestion, toml
from fastclean.stats.patterns import count_patterns
lazy from fastclean.report.profile_page import profile_page

_MOST_PATTERNS = 10_000
_NUMBERS = ["min", "q1", "median", "q3", "max", "mean", "sd", "mad"]
_COLUMNS = pl.Schema({
    "column": pl.String(), "type": pl.String(), "missing": pl.Int64(),
    "missing_share": pl.Float64(), "distinct": pl.Int64(),
    **dict.fromkeys(_NUMBERS, pl.Float64()),
    **{f"{rule}_outliers": pl.Int64() for rule in ["mad", "iqr", "sigma"]},
    "commonest": pl.List(pl.Struct({"value": pl.String, "rows": pl.Int64})),
    "times": pl.List(pl.String),
})  # fmt: skip
_FINDINGS = pl.Schema({
    "column": pl.String(), "kind": pl.String(), "message": pl.String(),
    "severity": pl.String(), "rows": pl.Int64(),
})  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False)
class Profile:
    """Exact statistics of a table, and findings about it. In a notebook it shows as a page."""

    rows: int
    complete_rows: int
    duplicate_rows: int | None
    """The rows that repeat an earlier one. None if a column's values cannot be compared."""
    missing_patterns: pl.DataFrame
    """A Boolean for each column (true is missing) and `rows`, for the 10,000 commonest."""
    detected: dict[str, Any]
    """How the file was found to be written."""
    notes: list[str]
    paths: Sequence[Path]
    described: Sequence[Column]

    @cached_property
    def columns(self) -> pl.DataFrame:
        """A row for each column. `distinct` is null above 100,000.

        Dates and durations have their five-number summary and mean in `times`, as text.
        """
        return pl.DataFrame([_row(column) for column in self.described], _COLUMNS)

    @cached_property
    def found(self) -> list[Finding]:
        return find(self.described, self.rows, self.duplicate_rows)

    @cached_property
    def findings(self) -> pl.DataFrame:
        """`column`, `kind`, `message`, `severity` and the `rows` concerned, most serious first."""
        rows = [
            (each.column, each.kind.name.lower(), each.message, each.kind.severity, each.rows)
            for each in self.found
        ]
        return pl.DataFrame(rows, _FINDINGS, orient="row")

    def suggest(self) -> Recipe:
        """Steps that flag what was found. They change no cell and drop no row."""
        return Recipe(*(each.step for each in self._suggestions if each.active))

    def suggest_toml(self) -> str:
        """That recipe with its reasons, and with steps that would change data commented out."""
        return toml(self._suggestions)

    def to_html(self) -> str:
        return profile_page(self)

    def write_html(self, path: PathLike) -> None:
        """Write one page that needs no other file and no network."""
        check_outputs({"report": path}, self.paths)
        with replacing(path) as partial:
            partial.write_text(self.to_html(), encoding="utf-8")

    @property
    def title(self) -> str:
        return words.title_of(self.paths)

    @property
    def read_as(self) -> str:
        """`detected`, in words."""
        return ", ".join(
            f"{name.replace('_', ' ')} {words.quoted(value) if isinstance(value, str) else value}"
            for name, value in self.detected.items()
            if value and isinstance(value, str | int)
        )

    @cached_property
    def _suggestions(self) -> list[Suggestion]:
        return Adviser(self.described, self.found).suggestions()

    def _repr_html_(self) -> str:
        # In a frame of its own, so that its styles and the notebook's leave each other alone.
        return (
            '<iframe sandbox="allow-scripts" title="Data profile" '
            f'style="width:100%;height:720px;border:0" srcdoc="{html.escape(self.to_html())}">'
            "</iframe>"
        )

    def __repr__(self) -> str:
        sizes = [(self.rows, "row"), (len(self.described), "column"), (len(self.found), "finding")]
        return f"Profile: {', '.join(words.count(*size) for size in sizes)}"


def profile(data: Data, **options: Any) -> Profile:
    """Describe each column exactly, and find what looks wrong. Nothing is changed.

    >>> frame = pl.DataFrame({"age": [34, 51, 999, 27, 999, 45, 62]})
    >>> fc.profile(frame).findings.select("column", "kind", "rows").row(0)
    ('age', 'missing_code', 2)
    """
    found = with_table(data, options, _profile)
    warn(found.notes)
    return found


def _profile(table: Table) -> Profile:
    source = table.source
    names = source.schema.names()
    solver = Solver(table, names)
    context = solver.context(len(names))
    beside: list[Fit[Any]] = [
        count_patterns(names, context, _MOST_PATTERNS),
        ask(_CompleteRows(tuple(names))),
        _duplicates(table, context),
    ]
    columns, (patterns, complete, duplicates) = describe(solver, names, beside)
    counts = patterns.rows.alias(
        next(n for n in ("rows" + "_" * i for i in itertools.count()) if n not in names)
    )
    return Profile(
        rows=table.count(),
        complete_rows=complete,
        duplicate_rows=duplicates,
        missing_patterns=pl.DataFrame([*patterns.missing, counts]),
        detected=dict(source.detected),
        notes=[*source.notes, *table.runtime.notes, *context.notes],
        paths=source.paths,
        described=columns,
    )


@dataclass(frozen=True)
class _CompleteRows(Reduction[int]):
    names: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    def reduce(self, chunk: Chunk) -> int:
        gaps = [is_missing(name, chunk.frame.get_column(name).dtype) for name in self.names]
        incomplete = chunk.frame.lazy().select(pl.any_horizontal(False, *gaps).sum())
        return chunk.height - int(incomplete.collect(engine="in-memory").item())

    def merge(self, earlier: int, later: int) -> int:
        return earlier + later


def _duplicates(table: Table, context: Context) -> Fit[int | None]:
    if not context.schema or pl.Object in context.schema.dtypes():
        return None
    marks = yield from mark_repeats(context, table, tuple(context.schema), "first", True)
    return int(np.bitwise_count(marks.bits).sum())


def _row(column: Column) -> dict[str, Any]:
    row = {
        "column": column.name,
        "type": str(column.dtype),
        "missing": column.missing,
        "missing_share": column.missing / max(column.rows, 1),
        "distinct": column.distinct,
        "commonest": [{"value": label, "rows": rows} for label, rows in column.commonest],
    }
    if not column.quantity:
        return row
    scale, raw = column.quantity.scale, column.quantity.raw
    row |= {f"{rule}_outliers": count for rule, count in raw.outliers.items()}
    points = np.array([*raw.five, raw.mean])
    if column.dtype.is_temporal():
        return row | {"times": as_text(scale.cells(points)).to_list()}
    return row | dict(zip(_NUMBERS, [*(points + float(scale.axis.origin)), raw.sd, raw.mad]))
