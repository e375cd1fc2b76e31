"""Multiple imputation by chained equations."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY
from typing import Annotated, Any, ClassVar, Self

import msgspec
import polars as pl

from fastclean.columns.axis import Axis, is_quantity
from fastclean.columns.names import Columns, find, resolve
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, gather
from fastclean.errors import ColumnError, OptionError
from fastclean.rules.base import Rule
from fastclean.rules.fill import filled_dtype
from fastclean.rules.mice.rule import Chains, Target
from fastclean.rules.mice.samplers import Method
from fastclean.rules.mice.variables import Coding
from fastclean.stats.columns import axis_of
from fastclean.stats.terms import MAX_LABELS, has_labels, is_predictor, labels_of, too_many_labels
from fastclean.steps.base import Footprint, Seed, names, nothing_to_learn, require, validated
from fastclean.steps.impute import Filling
lazy from fastclean.stats.mice.chains import Model, run_chains

DEFAULT_LABELS = 50

Count = Annotated[int, msgspec.Meta(ge=1, le=10_000)]


class ImputeMice(Filling):
    """Fill gaps `m` times over, by random draws from models of each column given the others.

    `method` is "pmm" (the value of one of five donors with the nearest predictions), "norm"
    (Bayesian linear regression), "cart" (a donor from a tree's leaf), or a dict of those by
    column. Labels and Booleans are matched where numbers use "norm".

    The columns predict one another, and a lone column is predicted by the rest of the table,
    unless `predictors` names others: for all columns, or in a dict by column. Text with more than
    `max_labels` labels is skipped; where the step picks the columns, that is 50 by default.

    >>> frame = pl.DataFrame({"x": [1, 2, 3, 4, 5, None], "y": [2, 4, None, 8, 10, 12]})
    >>> fitted = fc.Recipe(fc.ImputeMice(m=3)).fit(frame)
    >>> [completed.null_count().row(0) for completed in fitted.imputations(frame)]
    [(0, 0), (0, 0), (0, 0)]
    """

    columns: Columns | None = None
    _: KW_ONLY
    m: Count = 5
    iterations: Count = 5
    method: Method | dict[str, Method] = "pmm"
    predictors: Any = None
    seed: Seed = 0
    max_labels: Annotated[int, msgspec.Meta(ge=1, le=MAX_LABELS)] | None = None

    rules = (Chains,)
    final: ClassVar[bool] = True

    def check(self) -> None:
        super().check()
        methods = self.method.values() if isinstance(self.method, dict) else [self.method]
        self.only_with("norm" in methods, "method='norm'", "keep_dtype")
        predictors = self.predictors
        if isinstance(predictors, Mapping):
            if not all(isinstance(name, str) for name in predictors):
                raise OptionError(f"predictors must have names as keys, not {[*predictors]}.")
            predictors = {name: _listed(value) for name, value in predictors.items()}
        elif predictors is not None:
            predictors = _listed(predictors)
        object.__setattr__(self, "predictors", predictors)

    @property
    def predictor_columns(self) -> Columns:
        """All that `predictors` names, or a selector if it holds one."""
        given = self.predictors
        lists = given.values() if isinstance(given, dict) else [] if given is None else [given]
        for selector in (each for each in lists if isinstance(each, pl.Expr)):
            return selector
        return tuple(name for each in lists for name in each)

    def column_options(self) -> dict[str, Columns]:
        return super().column_options() | {"predictor_columns": self.predictor_columns}

    def bind(self, schema: pl.Schema, added: Collection[str] = ()) -> Self:
        usable = [name for name in schema if is_predictor(schema[name]) and name not in added]
        columns = tuple(usable) if self.columns is None else resolve(self.columns, schema, added)
        if not columns:
            raise ColumnError("no column holds numbers, dates, Booleans or labels to impute.")

        def imputed(option: str, name: str) -> str:
            if (found := find(name, schema)) not in columns:
                raise ColumnError(
                    f"{option} names {name!r}, which is not imputed. Add it to columns."
                )
            return found

        method, predictors = self.method, self.predictors
        if isinstance(method, dict):
            method = {imputed("method", name): each for name, each in method.items()}
        if isinstance(predictors, dict):
            predictors = {
                imputed("predictors", name): [*resolve(each, schema, [*added, find(name, schema)])]
                for name, each in predictors.items()
            }
        elif predictors is not None:
            predictors = [*resolve(predictors, schema, added)]
        elif len(columns) == 1:
            predictors = [name for name in usable if name not in columns]
        picked = not isinstance(self.columns, tuple)
        max_labels = self.max_labels or (DEFAULT_LABELS if picked else None)
        return self.with_options(
            columns=columns, method=method, predictors=predictors, max_labels=max_labels
        )

    def footprint(self, schema: pl.Schema) -> Footprint:
        columns = names(self.columns)
        require(schema, self._modelled, is_predictor, "numbers, dates, Booleans or labels")
        if isinstance(self.method, dict):
            require(schema, [name for name, each in self.method.items() if each == "norm"])
        for name, predictors in (
            self.predictors.items() if isinstance(self.predictors, dict) else ()
        ):
            if name in predictors:
                raise ColumnError(
                    f"column {name!r} cannot predict itself. Take it out of its list."
                )
        changes = {
            name: filled_dtype(schema[name], self.keep_dtype)
            if self._method(name, schema) == "norm" and schema[name] != pl.Null
            else schema[name]
            for name in columns
        }
        return Footprint(self._modelled, changes, self._indicators(columns))

    def fit(self, context: Context) -> Fit[Rule]:
        codings = yield from gather(self._coding(name, context) for name in self._modelled)
        models = [
            Model(coding, self._method(name, context.schema, coding.labels), self._predictors(name))
            for name, coding in zip(self._modelled, codings)
            if coding
        ]
        variables, chains = yield from run_chains(
            models, self.m, self.iterations, self.seed, context
        )
        indices = {variable.name: index for index, variable in enumerate(variables)}
        context.notes += [
            nothing_to_learn(name)
            for name, coding in zip(self._modelled, codings)
            if coding and name not in indices
        ]
        if context.runtime.remote:
            context.notes.append("its chains ran on this machine, not on the workers.")
        targets = tuple(Target(name, indices.get(name)) for name in names(self.columns))
        options = self.iterations, self.seed, self.keep_dtype, self.indicator_suffix
        return Chains(targets, variables, chains, *options)

    @property
    def _modelled(self) -> tuple[str, ...]:
        """A predictor's own gaps are drawn too, so that they block no row, but stay unfilled."""
        return tuple(dict.fromkeys(names(self.columns) + names(self.predictor_columns)))

    def _method(self, name: str, schema: pl.Schema, labels: Collection[str] = ()) -> Method:
        method = self.method.get(name, "pmm") if isinstance(self.method, dict) else self.method
        return "pmm" if method == "norm" and (labels or not is_quantity(schema[name])) else method

    def _predictors(self, name: str) -> tuple[str, ...]:
        given = self.predictors.get(name) if isinstance(self.predictors, dict) else self.predictors
        if name not in names(self.columns):
            given = self._modelled
        return tuple(n for n in (names(self.columns) if given is None else given) if n != name)

    def _coding(self, name: str, context: Context) -> Fit[Coding | None]:
        if not has_labels(name, context):
            return Coding((yield from axis_of(name, context)))
        asked_for = self.max_labels is None and name in names(self.columns)
        most = MAX_LABELS if asked_for else self.max_labels or DEFAULT_LABELS
        if (labels := (yield from labels_of(name, context, most))) is not None:
            return Coding(Axis(name), tuple(labels))
        if asked_for:
            raise too_many_labels(name)
        context.notes.append(
            f"column {name!r} is text with more than {most} labels, so it is skipped. "
            "Raise max_labels to use it."
        )
        return None


def _listed(predictors: Any) -> pl.Expr | list[str]:
    """An empty list is allowed: such a column is drawn from its own distribution."""
    if isinstance(predictors, list | tuple) and not predictors:
        return []
    checked = validated("predictors", predictors, Columns)
    return checked if isinstance(checked, pl.Expr) else [*checked]
