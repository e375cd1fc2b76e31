"""What the steps learned, as one table, and tables for notebooks."""

import html
from collections.abc import Sequence

import polars as pl

from fastclean.columns.text import as_text
from fastclean.rules.base import Rule, Statistic
from fastclean.steps.base import Step

_SCHEMA = pl.Schema({
    "step": pl.Int64(), "kind": pl.String(), "column": pl.String(), "statistic": pl.String(),
    "value": pl.Float64(), "group": pl.String(), "text": pl.String(),
})  # fmt: skip
_SHOWN_ROWS = 60
_SHOWN_CHARACTERS = 300


def statistics_table(
    steps: Sequence[Step], rules: Sequence[Rule], groups: bool = True
) -> pl.DataFrame:
    rows = [
        (index, step.kind, statistic.column, statistic.name, *cells)
        for index, (step, rule) in enumerate(zip(steps, rules))
        for statistic in rule.statistics()
        if groups or statistic.groups is None
        for cells in _cells(statistic)
    ]
    table = pl.DataFrame(rows, _SCHEMA, orient="row")
    return table.drop(
        name for name in ["group", "text"] if table[name].null_count() == table.height
    )


def steps_table(steps: Sequence[Step]) -> pl.DataFrame:
    rows = [
        (index, step.kind, repr(step).partition("(")[2][:-1]) for index, step in enumerate(steps)
    ]
    return pl.DataFrame(
        rows, {"step": pl.Int64, "kind": pl.String, "options": pl.String}, orient="row"
    )


def html_table(frame: pl.DataFrame, caption: str = "") -> str:
    """The first rows of a frame, for a notebook. Names and cells stay text."""
    head = "".join(f"<th>{html.escape(name)}</th>" for name in frame.columns)
    rows = ["".join(map(_html_cell, row)) for row in frame.head(_SHOWN_ROWS).iter_rows()]
    if (more := frame.height - len(rows)) > 0:
        rows.append(f'<td colspan="{frame.width}">and {more:,} more rows</td>')
    title = f"<caption>{html.escape(caption)}</caption>" if caption else ""
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    # The classes keep notebooks from reading text between dollar signs as mathematics.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore">{title}'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    )


def _html_cell(value: object) -> str:
    if isinstance(value, float):
        return f"<td>{value:,.10g}</td>"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"<td>{value:,}</td>"
    text = "" if value is None else str(value)
    text = text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…"
    return f'<td style="text-align: left">{html.escape(text)}</td>'


def _cells(statistic: Statistic) -> list[tuple[float | None, str | None, str | None]]:
    values = statistic.value
    if not isinstance(values, pl.Series):
        return [(None, None, values) if isinstance(values, str) else (float(values), None, None)]
    nothing = [None] * len(values)
    groups = nothing if statistic.groups is None else _group_labels(statistic.groups)
    if values.dtype.is_numeric():
        cells = zip(values.cast(pl.Float64), groups, nothing)
    else:
        cells = zip(nothing, groups, as_text(values))
    return [cell for cell in cells if cell[0] is not None or cell[2] is not None]


def _group_labels(keys: pl.DataFrame) -> list[str]:
    return [
        ", ".join(row) for row in zip(*(as_text(key.alias("")).fill_null("null") for key in keys))
    ]
