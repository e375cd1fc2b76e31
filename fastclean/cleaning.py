"""`clean`: from any data to a file, with every change accounted for."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from fastclean.engine.inputs import Data, with_table
from fastclean.engine.table import Table
from fastclean.errors import ColumnError, OptionError
from fastclean.files.atomic import PathLike, check_outputs, replacing
from fastclean.files.sink import Sink
from fastclean.files.writing import sink_for
from fastclean.recipe.fitted import FittedRecipe, warn
from fastclean.recipe.fitting import prepare, program_of
from fastclean.recipe.output import IMPUTATION, stacked_schema, write
from fastclean.recipe.recipe import Recipe
from fastclean.recipe.result import CleanResult, Counter
from fastclean.recipe.stages import Plan, plan
from fastclean.recipe.watching import Watcher
from fastclean.rules.program import Program
lazy from fastclean.recipe.change_log import LOG_SCHEMA, ChangeLog
lazy from fastclean.report.after import AfterReport

Imputation = int | Literal["all"]


def clean(
    source: Data,
    destination: PathLike,
    recipe: Recipe | FittedRecipe,
    changes: PathLike | None = None,
    report: PathLike | None = None,
    imputation: Imputation = 0,
    save_fit: PathLike | None = None,
    **options: Any,
) -> CleanResult:
    """Clean `source` into a file, or a folder of Parquet parts, which appears once it is complete.

    A `Recipe` is fitted on the source first; a `FittedRecipe` is applied as it is. `changes`
    names a log of every changed cell and dropped row, and `report` an HTML page about them.
    `imputation` picks a completion of `ImputeMice`, or stacks "all" of them. `save_fit` names
    a file for the fit. No output takes its place until all of them are written.

    >>> frame = pl.DataFrame({"x": [1, 1, None, 3]})
    >>> result = fc.clean(frame, folder / "clean.parquet", fc.Recipe(fc.Dedupe(), fc.Impute("x")))
    >>> result.summary().select("kind", "changed", "dropped").rows()
    [('dedupe', 0, 1), ('impute', 1, 0)]
    """
    if not isinstance(recipe, Recipe | FittedRecipe):
        raise OptionError(f"recipe must be a Recipe or a FittedRecipe, not {recipe!r}.")
    if destination is None:
        raise OptionError("destination must be a path. For a frame, use `fit_transform`.")
    numbers, stacked = _completions(recipe, imputation), imputation == "all"
    if stacked and changes is not None:
        raise OptionError("a change log describes one completion. Choose an imputation by number.")
    job = _Job(recipe, numbers, stacked, destination, changes, report, save_fit)
    hints = recipe.detected if isinstance(recipe, FittedRecipe) else None
    result = with_table(source, options, job.run, hints)
    warn(result.notes)
    return result


@dataclass(frozen=True)
class _Job:
    recipe: Recipe | FittedRecipe
    completions: range
    stacked: bool
    destination: PathLike
    changes: PathLike | None
    report: PathLike | None
    save_fit: PathLike | None

    def run(self, table: Table) -> CleanResult:
        source = table.source
        outputs = {"destination": self.destination, "change log": self.changes}
        check_outputs(outputs | {"report": self.report, "fit file": self.save_fit}, source.paths)
        make_sink = sink_for(self.destination, None if self.stacked else source)
        make_log = None if self.changes is None else sink_for(self.changes)
        fitted, programs, fit_notes = _fit(table, self.recipe, self.completions, self.stacked)
        schema = stacked_schema(programs[0]) if self.stacked else programs[0].schema
        counter, after = Counter(programs[0]), None
        watchers: list[Watcher[Any]] = [counter]
        if self.report is not None:
            watchers.append(after := AfterReport(table, programs[0], fitted))
        with ExitStack() as finished:  # nothing is renamed until everything is written

            def staged(path: PathLike) -> Path:
                return finished.enter_context(replacing(path))

            if self.save_fit is not None:
                staged(self.save_fit).write_bytes(fitted.to_json())
            sink = _sized(make_sink(staged(self.destination), schema), table)
            with ExitStack() as writing:
                writing.callback(table.runtime.stop)
                if self.changes is not None and make_log:
                    log = _sized(make_log(staged(self.changes), LOG_SCHEMA), table)
                    watchers.append(ChangeLog(table, log, writing.enter_context(log.open())))
                write(table, programs, sink, watchers, self.stacked)
            result = self._result(table, fitted, counter, fit_notes)
            if self.report is not None and after:
                after.write(staged(self.report), result)
        return result

    def _result(
        self, table: Table, fitted: FittedRecipe, counter: Counter, fit_notes: tuple[str, ...]
    ) -> CleanResult:
        summary, rows = counter.summary(fitted.recipe.steps), table.count()
        rows_out = (rows - int(summary["dropped"].sum())) * len(self.completions)
        notes = [*table.source.notes, *table.runtime.notes, *fit_notes]
        return CleanResult(fitted, rows, rows_out, notes, summary)


def _sized(sink: Sink, table: Table) -> Sink:
    return replace(sink, chunk_bytes=table.runtime.chunk.bytes)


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
        bound = recipe.bound_to(source)
        planned, rules = bound.plan, bound.rules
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
