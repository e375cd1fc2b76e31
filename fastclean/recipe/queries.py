"""Questions about a table that change nothing."""

import functools
import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from fastclean.columns.axis import Axis, unit_of
from fastclean.columns.names import Columns, resolve
from fastclean.engine.inputs import Data, with_table
from fastclean.engine.passes import Solver
from fastclean.engine.questions import Fit
from fastclean.engine.table import Table
from fastclean.errors import OptionError
from fastclean.stats.columns import Measured, measure_columns
from fastclean.stats.population import Population
from fastclean.stats.ranks import Quantile
from fastclean.steps.base import require, require_keys


def quantiles(
    data: Data,
    columns: Columns,
    q: float | Sequence[float],
    by: Columns | None = None,
    **options: Any,
) -> pl.DataFrame:
    """Exact quantiles of the finite values: the `by` keys, `column`, `q` and `value`.

    >>> fc.quantiles(pl.DataFrame({"x": [1, 2, 4]}), "x", [0.5, 0.75])["value"].to_list()
    [2.0, 3.0]
    """
    shares = [*q] if isinstance(q, Iterable) else [q]
    if not shares or not all(isinstance(s, numbers.Real) and 0 <= s <= 1 for s in shares):
        raise OptionError(f"q must be one or more numbers from 0 to 1, not {q!r}.")

    def job(table: Table) -> pl.DataFrame:
        schema = table.source.schema
        names, keys = resolve(columns, schema), () if by is None else resolve(by, schema)
        require(schema, names)
        require_keys(schema, keys, names)
        solver = Solver(table, names + keys)
        axes = [Axis(name, unit_of(schema[name])) for name in names]
        measure = functools.partial(_measure, shares)
        found = solver.solve(measure_columns(axes, measure, solver.context(len(names)), keys))
        rows = [
            (n, float(s), found.overall[n].get(str(i))) for n in names for i, s in enumerate(shares)
        ]
        return pl.DataFrame(
            rows, {"column": pl.String, "q": pl.Float64, "value": pl.Float64}, orient="row"
        )

    return with_table(data, options, job)


def _measure(shares: Sequence[float], population: Population) -> Fit[Measured]:
    count, values = yield from population.quantiles([Quantile(share) for share in shares])
    return {"count": count * 1.0} | {str(index): value for index, value in enumerate(values)}
