"""Steps in order, before they have seen any data."""

from dataclasses import dataclass, field
from typing import Any, overload

import polars as pl

from fastclean.engine.inputs import Data, as_source, is_in_memory, split_options, with_table
from fastclean.engine.table import Table
from fastclean.errors import OptionError
from fastclean.files.atomic import PathLike
from fastclean.files.source import Source
from fastclean.recipe.applying import at_hand, is_small_frame, to_frame, to_plan
from fastclean.recipe.fitting import Bound, prepare
from fastclean.recipe.memo import Memo
from fastclean.recipe.stages import Plan, plan
from fastclean.recipe.summary import html_table, steps_table
from fastclean.steps.base import Step
lazy from fastclean.recipe.fitted import FittedRecipe
lazy from fastclean.recipe.formats import load_recipe, save_recipe


@dataclass(frozen=True, init=False, repr=False)
class Recipe:
    """Steps to run in order. Each learns from the output of those before it.

    >>> recipe = fc.Recipe(fc.Dedupe(), fc.Impute("x"))
    >>> recipe.fit_transform(pl.DataFrame({"x": [1, 1, 3, None]}))["x"].to_list()
    [1, 3, 2]
    """

    steps: tuple[Step, ...]
    _plans: Memo[Plan] = field(compare=False)
    _unlearned: Memo[Bound] = field(compare=False)

    def __init__(self, *steps: Step) -> None:
        for step in steps:
            if not isinstance(step, Step):
                raise OptionError(
                    f"a recipe takes steps, as in Recipe(Dedupe(), Impute('x')), not {step!r}."
                )
        object.__setattr__(self, "steps", steps)
        object.__setattr__(self, "_plans", Memo())
        object.__setattr__(self, "_unlearned", Memo())

    def fit(self, data: Data, **options: Any) -> FittedRecipe:
        """Learn each step's constants from `data`.

        >>> fitted = fc.Recipe(fc.Impute("x")).fit(pl.DataFrame({"x": [1, 3]}))
        >>> fitted.transform(pl.DataFrame({"x": [None, 7]}))["x"].to_list()
        [2, 7]
        """

        def job(table: Table) -> FittedRecipe:
            return _fit(self._plan(table.source), table)

        return with_table(data, options, job).announced()

    def _plan(self, source: Source) -> Plan:
        return self._plans.get(source.schema, lambda: plan(self.steps, source.schema, source))

    @overload
    def fit_transform(self, data: pl.DataFrame, **options: Any) -> pl.DataFrame: ...
    @overload
    def fit_transform(self, data: pl.LazyFrame | PathLike, **options: Any) -> pl.LazyFrame: ...
    @overload
    def fit_transform(self, data: Any, **options: Any) -> Any: ...
    def fit_transform(self, data: Data, *, imputation: int = 0, **options: Any) -> Any:
        """Fit, and give the cleaned data: of the kind given, or a LazyFrame for a path."""

        def job(table: Table) -> tuple[FittedRecipe, Any]:
            planned = self._plan(table.source)
            now = is_in_memory(data) or is_small_frame(table.source)
            table = at_hand(planned, table) if now else table
            fitted = _fit(planned, table, applying=now)
            bound = Bound(planned, fitted.completion(imputation).rules, table.source.schema)
            if not any(each.step.learns for each in planned.steps):  # so no data shows in it
                bound = self._unlearned.get(bound.schema, lambda: bound)
            if now:
                cleaned = to_frame(bound, table)
                return fitted, cleaned if is_in_memory(data) else cleaned.lazy()
            # The source as the fit left it, with any dtypes that it had to widen.
            return fitted, to_plan(bound, table.source, split_options(options)[0])

        fitted, cleaned = with_table(data, options, job)
        fitted.announced()
        return cleaned

    def explain(self, data: Data, **options: Any) -> str:
        """The stages and the output columns, from the schema alone."""
        return str(self._plan(as_source(data, **split_options(options)[1])))

    def save(self, path: PathLike) -> None:
        """Write TOML: a `[[step]]` table for each step."""
        save_recipe(self.steps, path)

    @classmethod
    def load(cls, path: PathLike) -> Recipe:
        return cls(*load_recipe(path))

    def __repr__(self) -> str:
        return "Recipe(\n" + "".join(f"    {step!r},\n" for step in self.steps) + ")"

    def _repr_html_(self) -> str:
        return html_table(steps_table(self.steps), "Recipe")


def _fit(planned: Plan, table: Table, applying: bool = False) -> FittedRecipe:
    fitted = FittedRecipe.of(planned, prepare(planned, table, applying=applying), table.source)
    fitted.notes.extend(table.runtime.notes)
    return fitted
