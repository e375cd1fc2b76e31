"""What the steps learned, as one table."""

from collections.abc import Sequence

import polars as pl

from fastclean.columns.text import as_text
from fastclean.rules.base import Rule, Statistic
from fastclean.steps.base import Step

_SCHEMA = pl.Schema({
    "step": pl.Int64(), "kind": pl.String(), "column": pl.String(), "statistic": pl.String(),
    "value": pl.Float64(), "group": pl.String(), "text": pl.String(),
})  # fmt: skip


def statistics_table(steps: Sequence[Step], rules: Sequence[Rule]) -> pl.DataFrame:
    rows = [
        (index, step.kind, statistic.column, statistic.name, *cells)
        for index, (step, rule) in enumerate(zip(steps, rules))
        for statistic in rule.statistics()
        for cells in _cells(statistic)
    ]
    table = pl.DataFrame(rows, _SCHEMA, orient="row")
    return table.drop(
        name for name in ["group", "text"] if table[name].null_count() == table.height
    )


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
    return [", ".join(row) for row in zip(*(as_text(key).fill_null("null") for key in keys))]
