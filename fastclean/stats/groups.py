"""Measuring every group of several columns."""

import functools
from collections.abc import Sequence

import numpy as np
import polars as pl

from fastclean.columns.axis import Axis, Integers, Numbers
from fastclean.columns.missing import as_key
from fastclean.columns.names import HIDDEN, col, pick
from fastclean.engine.passes import Context, Solver
from fastclean.engine.questions import Fit, Sample, ask, gather
from fastclean.engine.runtime import Runtime
from fastclean.engine.table import Table
from fastclean.stats.population import Held, Measure, Measured, measure_whole
from fastclean.stats.shuffle import Batch, Shuffled, shuffle

_ROWS = HIDDEN + "rows"
_LEAST_READ = 2**15  # values that a batch takes from each chunk, for the read to be worth its cost


def measure_groups(
    columns: Sequence[Numbers], measure: Measure, context: Context, by: tuple[str, ...] = ()
) -> Fit[tuple[pl.DataFrame | None, list[Measured]]]:
    """The distinct keys in sorted order, and each column's statistics in that order.

    With no `by`, there are no keys and all the rows are one group.
    """
    if not by:
        return None, (yield from gather(measure_whole(c, measure, context) for c in columns))
    sample = yield from ask(Sample((*by, *(name for c in columns for name in c.columns))))
    if sample.complete:
        keys, measured = _measure_frame(sample.frame, columns, measure, by)
    else:
        shuffled = yield from shuffle(columns, by, context)
        measured = _measure_shuffled(shuffled, len(columns), measure, context.runtime)
        keys = shuffled.key_frame()
    keys = keys.with_row_index(_ROWS).sort([*map(col, by)], nulls_last=True)
    places = keys.drop_in_place(_ROWS).to_numpy()
    return keys, [{name: m[name][places] for name in m} for m in measured]


def _measure_frame(
    frame: pl.DataFrame, columns: Sequence[Numbers], measure: Measure, by: tuple[str, ...]
) -> tuple[pl.DataFrame, list[Measured]]:
    """For a small table, which is not worth loading kernels for."""
    keys = [as_key(name, frame.schema[name]) for name in by]
    numbered = pick(frame, by).lazy().with_row_index(_ROWS)
    groups = numbered.group_by(keys).agg(_ROWS).collect(engine="in-memory")
    members = groups.drop_in_place(_ROWS)
    order = members.explode(empty_as_null=False).to_numpy()
    rows = members.list.len().to_numpy().astype(np.int64)
    return groups, [Held.of(c.numbers(frame)[order], rows).measured(measure) for c in columns]


def _measure_shuffled(
    shuffled: Shuffled, columns: int, measure: Measure, runtime: Runtime
) -> list[Measured]:
    # A row of a batch takes 8 bytes, and up to 24 more while it is found and measured.
    most = min(4 * runtime.budget.chunk.rows, runtime.budget.chunk.bytes // 8)
    usual = max(runtime.budget.chunk.rows, _LEAST_READ * len(shuffled.pieces))
    none = Held.of(np.empty(0), np.empty(0, dtype=np.int64)).measured(measure)
    results: list[Measured] = [
        {name: np.empty(len(shuffled.rows)) for name in none} for _ in range(columns)
    ]
    batches = [*shuffled.neighbours(min(usual, most))]
    small = [groups for groups in batches if shuffled.rows[groups[0]] <= most]
    large = [groups for groups in batches if shuffled.rows[groups[0]] > most]

    def record(groups: Integers, found: list[Measured]) -> None:
        for result, measured in zip(results, found):
            for name, values in measured.items():
                result[name][groups] = values

    tasks = (functools.partial(_measure_batch, shuffled.batch(g), columns, measure) for g in small)
    for found, groups in zip(runtime.run(tasks), small):
        record(groups, found)
    for groups in large:
        record(groups, _measure_large(shuffled.batch(groups), columns, measure, runtime))
    return results


def _measure_batch(batch: Batch, columns: int, measure: Measure) -> list[Measured]:
    return [held.measured(measure) for held in batch.held(columns)]


def _measure_large(
    batch: Batch, columns: int, measure: Measure, runtime: Runtime
) -> list[Measured]:
    names = [*map(str, range(columns))]
    table = Table(batch.source(names), runtime)
    solver = Solver(table, names)
    table.store(())  # it is in scratch space already
    return solver.solve(measure_groups([*map(Axis, names)], measure, solver.context(columns)))[1]
