"""A recipe with what it learned."""

import operator
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, overload
lazy import inspect

import polars as pl

from fastclean.columns.text import printable
from fastclean.engine.inputs import Data, as_source, is_in_memory, split_options, with_table
from fastclean.engine.runtime import Runtime
from fastclean.engine.table import Table
from fastclean.errors import FastcleanWarning, OptionError
from fastclean.files.atomic import PathLike, replacing
from fastclean.files.source import Source
from fastclean.recipe.applying import at_hand, to_frame, to_plan
from fastclean.recipe.fitting import Bound, Prepared, prepare
from fastclean.recipe.memo import Memo
from fastclean.recipe.recipe import Recipe
from fastclean.recipe.stages import Plan, plan
from fastclean.recipe.summary import html_table, statistics_table, steps_table
from fastclean.rules.base import Rule
lazy from fastclean.recipe.formats import fit_json, load_fit


@dataclass(frozen=True, eq=False, repr=False)
class FittedRecipe:
    """Applies the same constants to any data with the same columns."""

    recipe: Recipe
    """With exact names in place of selectors."""
    rules: tuple[Rule, ...]
    notes: list[str]
    detected: dict[str, Any]
    """How the file that it was fitted on was written. It settles what a later one leaves open."""
    _bound: Memo[Bound] = field(default_factory=Memo, init=False)

    @classmethod
    def of(cls, planned: Plan, prepared: Prepared, source: Source) -> Self:
        recipe = Recipe(*(each.step for each in planned.steps))
        return cls(recipe, prepared.rules, [*source.notes, *prepared.notes], dict(source.detected))

    def announced(self) -> Self:
        warn(self.notes)
        return self

    def bound_to(self, source: Source) -> Bound:
        """For new data, whose names may differ in case and padding."""
        return self._bound.get(source.schema, lambda: self._bind(source))

    def _bind(self, source: Source) -> Bound:
        planned = plan(self.recipe.steps, source.schema, source)
        renames = {
            old: new
            for before, after in zip(self.recipe.steps, planned.steps)
            for option, columns in before.column_options().items()
            for old, new in zip(columns, getattr(after.step, option))  # type: ignore[arg-type]
            if old != new
        }
        rules = [rule.renamed(renames) for rule in self.rules] if renames else self.rules
        return Bound(planned, rules, source.schema)

    @overload
    def transform(self, data: pl.DataFrame, **options: Any) -> pl.DataFrame: ...
    @overload
    def transform(self, data: pl.LazyFrame | PathLike, **options: Any) -> pl.LazyFrame: ...
    @overload
    def transform(self, data: Any, **options: Any) -> Any: ...
    def transform(self, data: Data, *, imputation: int = 0, **options: Any) -> Any:
        """Cleaned data of the kind given. A LazyFrame or path gives a plan that read nothing."""
        chosen = self.completion(imputation)

        def job(table: Table) -> Any:
            bound = chosen.bound_to(table.source)
            table = at_hand(bound.plan, table)
            prepare(bound.plan, table, bound.rules, applying=True)
            return to_frame(bound, table)

        if is_in_memory(data):
            return with_table(data, options, job, self.detected)
        run, scan = split_options(options)
        with Runtime(**run):  # refuses bad options now, not when the plan runs
            source = as_source(data, self.detected, **scan)
        return to_plan(chosen.bound_to(source), source, run)

    @property
    def completions(self) -> int:
        """How many imputations it holds: `m` with `ImputeMice`, and otherwise 1."""
        return max((rule.completions for rule in self.rules), default=1)

    def completion(self, imputation: int) -> Self:
        """The fit that gives this one of its imputations."""
        if imputation not in range(self.completions):
            raise OptionError(
                f"imputation must be from 0 to {self.completions - 1}, not {imputation!r}."
            )
        rules = tuple(rule.completion(imputation) for rule in self.rules)
        return self if all(map(operator.is_, rules, self.rules)) else replace(self, rules=rules)

    def imputations(self, data: Data, **options: Any) -> list[Any]:
        """Every completion of `data`, as `transform` gives them."""
        return [self.transform(data, imputation=i, **options) for i in range(self.completions)]

    def suggestions(self) -> pl.DataFrame:
        """Labels that matched nothing: `column`, `value`, `rows`, `suggestion` and `score`."""
        schema = {
            "column": pl.String,
            "value": pl.String,
            "rows": pl.Int64,
            "suggestion": pl.String,
            "score": pl.Float64,
        }
        return pl.DataFrame(
            [row for rule in self.rules for row in rule.suggestions()], schema, orient="row"
        )

    def summary(self) -> pl.DataFrame:
        """What each step learned: `step`, `kind`, `column`, `statistic` and `value`.

        `group` is there if a step has groups, and `text` if a value is not a number.
        """
        return statistics_table(self.recipe.steps, self.rules)

    def save(self, path: PathLike) -> None:
        """Write readable JSON."""
        with replacing(path) as partial:
            partial.write_bytes(self.to_json())

    def to_json(self) -> bytes:
        """What `save` writes."""
        return fit_json(self.recipe.steps, self.rules, self.notes, self.detected)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        steps, rules, notes, detected = load_fit(path)
        return cls(Recipe(*steps), tuple(rules), notes, detected)

    def __repr__(self) -> str:
        learned = statistics_table(self.recipe.steps, self.rules, groups=False)
        lines = [f"Fitted{self.recipe!r}"]
        for (step, column), rows in learned.group_by("step", "column", maintain_order=True):
            values = (
                row.get("text") or f"{row['value'] or 0:.6g}" for row in rows.head(8).to_dicts()
            )
            shown = ", ".join(f"{name}={value}" for name, value in zip(rows["statistic"], values))
            where = f"step {step}" if column is None else f"step {step}, {column!r}"
            lines.append(printable(f"{where}: {shown}{', ...' * (rows.height > 8)}"))
        return "\n".join(lines + [f"note: {printable(note)}" for note in self.notes])

    def _repr_html_(self) -> str:
        learned = statistics_table(self.recipe.steps, self.rules, groups=False)
        tables = [
            (steps_table(self.recipe.steps), "FittedRecipe"),
            (learned, "Learned from all rows"),
        ]
        tables.append((pl.DataFrame({"note": self.notes}), ""))
        return "".join(html_table(table, caption) for table, caption in tables if table.height)


def warn(notes: list[str]) -> None:
    """Raise each note as a warning, at the line of the user's code that led to it."""
    if not notes:
        return
    package, level = str(Path(__file__).parents[1]), 1
    frame = inspect.currentframe()
    while frame and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    for note in notes:
        warnings.warn(note, FastcleanWarning, stacklevel=level)
