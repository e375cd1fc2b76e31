"""Questions about a table that change nothing."""

import functools
import numbers
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from fastclean.columns.axis import EXACT_BELOW, Axis
from fastclean.columns.names import Columns, resolve
from fastclean.engine.inputs import Data, with_table
from fastclean.engine.passes import Context, Solver
from fastclean.engine.questions import Fit, gather
from fastclean.engine.table import Table
from fastclean.errors import ColumnError, OptionError
from fastclean.stats.exact import Reach, exact_quantiles, measure_quantiles, nearest_cells
from fastclean.stats.groups import measure_groups
from fastclean.stats.ranks import Quantile
from fastclean.steps.base import require, require_keys

_OUTPUTS = ("column", "q", "value")
_PLACES = 9
_Found = tuple[pl.DataFrame | None, pl.Series]
"""The keys, and the values by group, then column, then share."""


def quantiles(
    data: Data,
    columns: Columns,
    q: float | Sequence[float],
    by: Columns | None = None,
    **options: Any,
) -> pl.DataFrame:
    """Exact quantiles of the finite values: the `by` keys, in sorted order, `column`, `q`, `value`.

    `value` is Float64, but for dates, times and durations, which keep their dtype, and for
    integer columns with a quantile among values beyond 2^53, which give Decimal.

    >>> fc.quantiles(pl.DataFrame({"x": [1, 2, 4]}), "x", [0.5, 0.75])["value"].to_list()
    [2.0, 3.0]
    """
    asked = [*q] if isinstance(q, Iterable) else [q]
    if not asked or not all(isinstance(s, numbers.Real) and 0 <= s <= 1 for s in asked):
        raise OptionError(f"q must be one or more numbers from 0 to 1, not {q!r}.")
    shares = [*map(float, asked)]

    def job(table: Table) -> pl.DataFrame:
        schema = table.source.schema
        names, keys = resolve(columns, schema), () if by is None else resolve(by, schema)
        _check(schema, names, keys)
        solver = Solver(table, names + keys)
        find = _of_times if schema[names[0]].is_temporal() else _of_numbers
        groups, values = solver.solve(find(names, shares, solver.context(len(names + keys)), keys))
        rows = pl.DataFrame([
            pl.Series("column", [name for name in names for _ in shares], pl.String),
            pl.Series("q", shares * len(names), pl.Float64),
        ])  # fmt: skip
        if groups is not None:
            group, each = np.divmod(np.arange(len(values)), rows.height)
            rows = pl.DataFrame(
                [*(key.cast(schema[key.name]) for key in groups[group]), *rows[each]]
            )
        return rows.hstack([values.alias("value")])

    return with_table(data, options, job)


def _check(schema: pl.Schema, names: Sequence[str], keys: Sequence[str]) -> None:
    if not names:
        raise OptionError("columns is empty. Name at least one.")
    require(schema, names)
    require_keys(schema, keys, names)
    for key in keys:
        if key in _OUTPUTS:
            raise ColumnError(f"the result has a column {key!r} of its own. Rename that key.")
    first = schema[names[0]]
    for name in names:
        if schema[name] != first and (first.is_temporal() or schema[name].is_temporal()):
            raise ColumnError(
                f"{names[0]!r} is {first} and {name!r} is {schema[name]}, and one column of "
                "values cannot hold both. Ask for them separately."
            )


def _of_numbers(
    names: Sequence[str], shares: Sequence[float], context: Context, by: tuple[str, ...]
) -> Fit[_Found]:
    integers = all(context.schema[name].is_integer() for name in names)
    wanted = [*map(Quantile, shares), *map(Reach, shares if integers else [])]
    measure = functools.partial(measure_quantiles, wanted)
    keys, found = yield from measure_groups([*map(Axis, names)], measure, context, by)
    measured = np.array([[each[str(index)] for index in range(len(wanted))] for each in found])
    values, reaches = measured[:, : len(shares)], measured[:, len(shares) :]
    largest = np.fmax.reduce(reaches, axis=None, initial=0) if integers else 0
    if not 2 * EXACT_BELOW <= largest < 10 ** (38 - _PLACES):
        return keys, pl.Series(values.transpose(2, 0, 1).ravel(), nan_to_null=True)
    keys, exact = yield from _exactly(names, shares, context, by)
    digits = [None if v is None else Decimal(f"{round(v * 10**_PLACES)}e-{_PLACES}") for v in exact]
    return keys, pl.Series(digits, dtype=pl.Decimal(38, _PLACES))


def _of_times(
    names: Sequence[str], shares: Sequence[float], context: Context, by: tuple[str, ...]
) -> Fit[_Found]:
    keys, exact = yield from _exactly(names, shares, context, by)
    return keys, nearest_cells(exact, context.schema[names[0]])


def _exactly(
    names: Sequence[str], shares: Sequence[float], context: Context, by: tuple[str, ...]
) -> Fit[tuple[pl.DataFrame | None, list[Any]]]:
    found = yield from gather(exact_quantiles(name, shares, context, by) for name in names)
    by_group = zip(*(values for _, by_share in found for values in by_share))
    return found[0][0], [value for group in by_group for value in group]
