"""`clean`: from any data to a file, with a count of what each step changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fastclean.columns.axis import Integers
from fastclean.columns.names import pick
from fastclean.engine.inputs import Data, with_table
from fastclean.engine.table import Chunk, Table
from fastclean.errors import OptionError
from fastclean.files.atomic import PathLike, check_outputs, replacing
from fastclean.files.writing import Edited, Sink, sink_for
from fastclean.recipe.fitted import FittedRecipe, warn
from fastclean.recipe.fitting import prepare, program_of
from fastclean.recipe.recipe import Recipe
from fastclean.recipe.stages import plan
from fastclean.rules.base import Change, Drop, Flag
from fastclean.rules.program import Program

_COUNTED = {Flag: "flagged", Change: "changed", Drop: "dropped"}


@dataclass(frozen=True, eq=False, repr=False)
class CleanResult:
    fitted: FittedRecipe
    rows_in: int
    rows_out: int
    notes: list[str]
    """The notes of this run: those of the fit too, if it was made here."""
    _summary: pl.DataFrame

    def summary(self) -> pl.DataFrame:
        """By `step`, `kind` and `column`: the cells `flagged` and `changed`, and rows `dropped`.

        A row that several of a step's columns would drop counts for the first of them.
        """
        return self._summary

    def __repr__(self) -> str:
        return f"CleanResult: {self.rows_in:,} rows in, {self.rows_out:,} out\n{self._summary}"


def clean(
    source: Data, destination: PathLike, recipe: Recipe | FittedRecipe, **options: Any
) -> CleanResult:
    """Clean `source` into a file, which appears only once it is complete.

    A `Recipe` is fitted on the source first; a `FittedRecipe` is applied as it is.
    """
    if not isinstance(recipe, Recipe | FittedRecipe):
        raise OptionError(f"recipe must be a Recipe or a FittedRecipe, not {recipe!r}.")
    hints = recipe.detected if isinstance(recipe, FittedRecipe) else None
    result = with_table(source, options, lambda table: _clean(table, destination, recipe), hints)
    warn(result.notes)
    return result


def _clean(table: Table, destination: PathLike, recipe: Recipe | FittedRecipe) -> CleanResult:
    source = table.source
    check_outputs({"destination": destination}, source.paths)
    make_sink = sink_for(destination, source)
    # A plan's rows may come in another order next time, so they are written from the store.
    store = () if source.repeatable else source.schema
    if isinstance(recipe, Recipe):
        planned = plan(recipe.steps, source.schema, source)
        prepared = prepare(planned, table, applying=True, store=store)
        fitted = FittedRecipe.of(planned, prepared, source)
    else:
        planned, rules = recipe.bound_to(source)
        fitted, prepared = recipe, prepare(planned, table, rules, applying=True, store=store)
    program = program_of(planned.steps, prepared.rules, source.schema)
    with replacing(destination) as partial:
        counts = _write(table, program, make_sink(partial, program.schema))
    summary = _summarise(program, counts, [each.step.kind for each in planned.steps])
    rows = table.count()
    notes = [*source.notes, *prepared.notes]
    return CleanResult(fitted, rows, rows - int(summary["dropped"].sum()), notes, summary)


def _write(table: Table, program: Program, sink: Sink) -> Integers:
    table.store(())
    columns = program.reads if sink.copies_source else program.reads | {*table.source.schema}
    counts = np.zeros(len([*program.traces]), dtype=np.int64)
    with sink.open() as write:
        work = _Write(program, sink)
        for encoded, found in table.scan(
            work, columns, label="Writing", with_parts=sink.copies_source
        ):
            write(encoded)
            counts += found
    return counts


@dataclass(frozen=True)
class _Write:
    program: Program
    sink: Sink

    def __call__(self, chunk: Chunk) -> tuple[Any, Integers]:
        frame = self.program.apply(chunk.frame.lazy(), traced=True).collect(engine="in-memory")
        keep: pl.Series | None = None
        touched: dict[str, pl.Series] = {}
        counts = []
        for trace in self.program.traces:
            where = frame.get_column(trace.where)
            where = where if keep is None else where & keep
            counts.append(where.sum())
            if isinstance(trace.edit, Drop):
                keep = ~where if keep is None else keep ^ where
            elif isinstance(trace.edit, Change):
                name = trace.edit.column
                touched[name] = touched[name] | where if name in touched else where
        loaded = set(frame.columns)
        output = pick(frame, (name for name in self.sink.schema if name in loaded))
        edited = Edited(output, keep, touched, chunk.part, chunk.index)
        return self.sink.encode(edited), np.array(counts, dtype=np.int64)


def _summarise(program: Program, counts: Integers, kinds: Sequence[str]) -> pl.DataFrame:
    rows: dict[tuple[int, str | None], dict[str, Any]] = {}
    traces = iter(counts.tolist())
    for block in program.blocks:
        for column in [trace.edit.column for trace in block.traces] or [None]:
            names = {"step": block.step, "kind": kinds[block.step], "column": column}
            rows[block.step, column] = names | dict.fromkeys(_COUNTED.values(), 0)
        for trace, count in zip(block.traces, traces):
            rows[block.step, trace.edit.column][_COUNTED[type(trace.edit)]] += count
    schema = {"step": pl.Int64, "kind": pl.String, "column": pl.String}
    return pl.DataFrame([*rows.values()], schema | dict.fromkeys(_COUNTED.values(), pl.Int64))
