"""Measuring every group of several columns."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fastclean.columns.axis import Axis, Integers, Numbers
from fastclean.columns.missing import as_key
from fastclean.columns.names import HIDDEN, col, pick
from fastclean.engine.passes import Context, Solver
from fastclean.engine.questions import Fit, Reduction, Sample, ask
from fastclean.engine.runtime import Runtime
from fastclean.engine.table import Chunk, Table
from fastclean.kernels import wants_kernel
from fastclean.stats.held import Held
from fastclean.stats.keys import Ids
from fastclean.stats.population import Measure, Measured
from fastclean.stats.whole import measure_each, measure_frame
lazy from fastclean.stats.counts import GroupLimit
lazy from fastclean.stats.shuffle import Batch, Shuffled, shuffle

_ROWS = HIDDEN + "rows"
_LEAST_READ = 2**15  # values that a batch takes from each chunk, for the read to be worth its cost


def measure_groups(
    columns: Sequence[Numbers], measure: Measure, context: Context, by: tuple[str, ...] = ()
) -> Fit[tuple[pl.DataFrame | None, list[Measured]]]:
    """The distinct keys in sorted order, and each column's statistics in that order.

    With no `by`, there are no keys and all the rows are one group.
    """
    if not by:
        return None, (yield from measure_each(columns, measure, context))
    if found := (yield from _measure_whole_table(columns, measure, by, context)):
        keys, measured = found
    else:
        shuffled = yield from shuffle(columns, by, context)
        measured = _measure_shuffled(shuffled, len(columns), measure, context.runtime)
        keys = shuffled.key_frame()
    keys = keys.with_row_index(_ROWS).sort([*map(col, by)], nulls_last=True)
    places = keys.drop_in_place(_ROWS).to_numpy()
    return keys, [{name: m[name][places] for name in m} for m in measured]


def _measure_whole_table(
    columns: Sequence[Numbers], measure: Measure, by: tuple[str, ...], context: Context
) -> Fit[tuple[pl.DataFrame, list[Measured]] | None]:
    """None, unless the table fits in memory and is not worth loading kernels for."""
    names = tuple(dict.fromkeys([*by, *(name for c in columns for name in c.columns)]))
    sample = yield from ask(Sample(names))
    frame, runtime = sample.frame, context.runtime
    if not sample.complete:
        size = pick(frame, names).estimated_size() * sample.rows / max(frame.height, 1)
        fits = GroupLimit.of(by, len(columns), context).allows(sample.rows, size)
        if not fits or runtime.remote or wants_kernel(10 * len(names) * sample.rows):
            return None
        frame = pl.concat((yield from ask(_Rows(names))))
    keys, rows, order = _grouped(pick(frame, by))
    if not sample.complete and rows.max(initial=0) > _most_held(runtime):
        return None  # a shuffle would add up such a group in another order
    return keys, (yield from measure_frame(frame, columns, measure, rows, order))


def _grouped(keys: pl.DataFrame) -> tuple[pl.DataFrame, Integers, Ids]:
    """The distinct keys, their rows, and the order that brings those together."""
    numbered = keys.lazy().with_row_index(_ROWS)
    grouped = numbered.group_by(as_key(key.name, key.dtype) for key in keys).agg(_ROWS)
    members = (groups := grouped.collect(engine="in-memory")).drop_in_place(_ROWS)
    order = members.explode(empty_as_null=False).to_numpy()
    return groups, members.list.len().to_numpy().astype(np.int64), order


@dataclass(frozen=True)
class _Rows(Reduction[list[pl.DataFrame]]):
    names: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    def reduce(self, chunk: Chunk) -> list[pl.DataFrame]:
        return [pick(chunk.frame, self.names)]

    def merge(self, earlier: list[pl.DataFrame], later: list[pl.DataFrame]) -> list[pl.DataFrame]:
        return earlier + later


def _most_held(runtime: Runtime) -> int:
    """A row of a batch takes 8 bytes, and up to 24 more while it is found and measured."""
    return min(4 * runtime.budget.chunk.rows, runtime.budget.chunk.bytes // 8)


def _measure_shuffled(
    shuffled: Shuffled, columns: int, measure: Measure, runtime: Runtime
) -> list[Measured]:
    most = _most_held(runtime)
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
