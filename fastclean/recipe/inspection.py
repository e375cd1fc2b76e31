"""Looking at a table's gaps and repeats before deciding what to do about them."""

from collections.abc import Collection
from typing import Any

import polars as pl

from fastclean.columns.names import Columns, resolve
from fastclean.engine.inputs import Data, with_table
from fastclean.engine.passes import Solver
from fastclean.engine.table import Table
from fastclean.errors import ColumnError
from fastclean.stats.conflicts import CONFLICTS, repeated_keys
from fastclean.stats.counts import COUNT
from fastclean.stats.patterns import count_patterns
from fastclean.steps.base import require


def missing_patterns(
    data: Data, columns: Columns | None = None, *, suffix: str = "", **options: Any
) -> pl.DataFrame:
    """Each combination of gaps, where True is missing, and its `rows`. The commonest comes first.

    >>> frame = pl.DataFrame({"x": [1, 2, None], "y": [None, None, 3]})
    >>> fc.missing_patterns(frame).rows()
    [(False, True, 2), (True, False, 1)]
    """

    def job(table: Table) -> pl.DataFrame:
        names = _chosen(columns, table.source.schema, ["rows" + suffix])
        solver = Solver(table, ())
        found = solver.solve(count_patterns(names, solver.context(len(names))))
        return pl.DataFrame([*found.missing, found.rows.alias("rows" + suffix)])

    return with_table(data, options, job)


def duplicates(
    data: Data,
    columns: Columns | None = None,
    *,
    match_missing: bool = False,
    suffix: str = "",
    **options: Any,
) -> pl.DataFrame:
    """Each repeated key, its `rows`, and its `conflicts`: the other columns that disagree.

    Keys repeat as they do for `Dedupe`. The commonest comes first.

    >>> frame = pl.DataFrame({"id": [7, 8, 7], "name": ["Ann", "Bo", "Ann"], "age": [30, 41, 31]})
    >>> fc.duplicates(frame, "id").rows()
    [(7, 2, ['age'])]
    """
    added = {COUNT: "rows" + suffix, CONFLICTS: "conflicts" + suffix}

    def job(table: Table) -> pl.DataFrame:
        schema = table.source.schema
        keys = _chosen(columns, schema, added.values())
        require(schema, keys, lambda dtype: dtype != pl.Object, "values that can be compared")
        return repeated_keys(table, keys, match_missing or columns is None).rename(added)

    return with_table(data, options, job)


def _chosen(columns: Columns | None, schema: pl.Schema, added: Collection[str]) -> tuple[str, ...]:
    names = tuple(schema) if columns is None else resolve(columns, schema)
    if not names:
        raise ColumnError("there are no columns to look at. Give at least one.")
    for name in added:
        if name in names:
            raise ColumnError(f"the result would have two columns {name!r}. Set suffix=.")
    return names
