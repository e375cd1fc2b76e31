"""`clean`: from any data to a file, with every change accounted for."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import polars as pl

from fastclean.engine.inputs import Data, with_table
from fastclean.engine.table import Table
from fastclean.errors import ColumnError, OptionError
from fastclean.files.atomic import PathLike, check_outputs, replacing
from fastclean.files.sink import Sink
from fastclean.files.writing import sink_for
from fastclean.recipe.change_log import LOG_SCHEMA, ChangeLog
from fastclean.recipe.fitted import FittedRecipe, warn
from fastclean.recipe.fitting import prepare, program_of
from fastclean.recipe.output import IMPUTATION, stacked_schema, write
from fastclean.recipe.recipe import Recipe
from fastclean.recipe.result import CleanResult, Counter
from fastclean.recipe.stages import Plan, plan
from fastclean.recipe.watching import Watcher
from fastclean.rules.program import Program

Imputation = int | Literal["all"]


def clean(
    source: Data,
    destination: PathLike,
    recipe: Recipe | FittedRecipe,
    changes: PathLike | None = None,
    report: PathLike | None = None,
    imputation: Imputation = 0,
    **options: Any,
) -> CleanResult:
    """Clean `source` into a file, or a folder of Parquet parts, which appears once it is complete.

    A `Recipe` is fitted on the source first; a `FittedRecipe` is applied as it is. `changes`
    names a log of every changed cell and dropped row, and `report` an HTML page about them.
    `imputation` picks a completion of `ImputeMice`, or stacks "all" of them.

    >>> frame = pl.DataFrame({"x": [1, 1, None, 3]})
    >>> result = fc.clean(frame, folder / "clean.parquet", fc.Recipe(fc.Dedupe(), fc.Impute("x")))
    >>> result.summary().select("kind", "changed", "dropped").rows()
    [('dedupe', 0, 1), ('impute', 1, 0)]
    """
    if not isinstance(recipe, Recipe | FittedRecipe):
        raise OptionError(f"recipe must be a Recipe or a FittedRecipe, not {recipe!r}.")
    numbers = _completions(recipe, imputation)
    stacked = imputation == "all"
    if stacked and changes is not None:
        raise OptionError("a change log describes one completion. Choose an imputation by number.")

    def job(table: Table) -> CleanResult:
        read = table.source
        outputs = {"destination": destination, "change log": changes, "report": report}
        check_outputs(outputs, read.paths)
        make_sink = sink_for(destination, None if stacked else read)
        make_log = None if changes is None else sink_for(changes)
        fitted, programs, fit_notes = _fit(table, recipe, numbers, stacked)
        schema = stacked_schema(programs[0]) if stacked else programs[0].schema
        counter, after = Counter(programs[0]), None
        watchers: list[Watcher[Any]] = [counter]
        if report is not None:
            from fastclean.report.after import AfterReport

            watchers.append(after := AfterReport(table, programs[0], fitted))
        with ExitStack() as finished:  # nothing is renamed until everything is written

            def staged(
                make: Callable[[Path, pl.Schema], Sink], path: PathLike, schema: pl.Schema
            ) -> Sink:
                sink = make(finished.enter_context(replacing(path)), schema)
                return replace(sink, chunk_bytes=table.runtime.chunk.bytes)

            sink = staged(make_sink, destination, schema)
            with ExitStack() as log:
                if changes is not None and make_log:
                    log_sink = staged(make_log, changes, LOG_SCHEMA)
                    watchers.append(ChangeLog(table, log_sink, log.enter_context(log_sink.open())))
                write(table, programs, sink, watchers, stacked)
            summary, rows = counter.summary(fitted.recipe.steps), table.count()
            rows_out = (rows - int(summary["dropped"].sum())) * len(programs)
            notes = [*read.notes, *table.runtime.notes, *fit_notes]
            result = CleanResult(fitted, rows, rows_out, notes, summary)
            if report is not None and after:
                after.write(finished.enter_context(replacing(report)), result)
        return result

    hints = recipe.detected if isinstance(recipe, FittedRecipe) else None
    result = with_table(source, options, job, hints)
    warn(result.notes)
    return result


def _completions(recipe: Recipe | FittedRecipe, imputation: Imputation) -> range:
    steps = recipe.steps if isinstance(recipe, Recipe) else recipe.recipe.steps
    count = max((getattr(step, "m", 1) for step in steps), default=1)
    if imputation == "all" and any(step.final for step in steps):
        return range(count)
    if isinstance(imputation, int) and 0 <= imputation < count:
        return range(imputation, imputation + 1)
    choices = f"'all' or from 0 to {count - 1}" if count > 1 else "0 without an ImputeMice step"
    raise OptionError(f"imputation must be {choices}, not {imputation!r}.")


def _fit(
    table: Table, recipe: Recipe | FittedRecipe, numbers: range, stacked: bool
) -> tuple[FittedRecipe, list[Program], tuple[str, ...]]:
    """The fit, its program for each completion, and the notes from fitting it."""
    source = table.source
    planned: Plan
    if isinstance(recipe, Recipe):
        planned, rules = plan(recipe.steps, source.schema, source), None
    else:
        planned, rules = recipe.bound_to(source)
    if stacked and IMPUTATION in planned.schema:
        raise ColumnError(f"stacking would overwrite column {IMPUTATION!r}. Rename it first.")
    # A plan's rows may come in another order next time, so they are written from the store.
    store = () if source.repeatable else source.schema
    prepared = prepare(planned, table, rules, applying=True, store=store)
    fitted = FittedRecipe.of(planned, prepared, source) if isinstance(recipe, Recipe) else recipe
    completions = ([rule.completion(number) for rule in prepared.rules] for number in numbers)
    return (
        fitted,
        [program_of(planned.steps, c, source.schema) for c in completions],
        prepared.notes,
    )
