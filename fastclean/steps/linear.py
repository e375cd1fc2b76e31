"""Gaps filled by regression."""

from collections.abc import Collection
from typing import Any, Self

import polars as pl

from fastclean.columns.names import Columns
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, Question, ask, gather
from fastclean.errors import ColumnError
from fastclean.rules.base import Rule
from fastclean.rules.fill import filled_dtype
from fastclean.rules.linear import Level, Linear, Slope
from fastclean.stats.columns import axis_of
from fastclean.stats.least_squares import Factor, Factorise
from fastclean.stats.terms import (
    Term,
    Unpredictable,
    contrasts,
    dropped_note,
    is_predictor,
    term_name,
    terms_of,
)
from fastclean.steps.base import Footprint, names, require
from fastclean.steps.impute import Filling


class ImputeLinear(Filling):
    """Fill a column's gaps by least squares on other columns, learned from the complete rows.

    Predictors may be numbers, dates, Booleans or labels. Redundant ones are dropped with a note.
    A row that lacks a predictor, or has an unseen label, stays missing and counts as `flagged`.

    >>> frame = pl.DataFrame({"x": [1, 2, 3], "y": [10.0, None, 30.0]})
    >>> fc.Recipe(fc.ImputeLinear("y", predictors="x")).fit_transform(frame)["y"].to_list()
    [10.0, 20.0, 30.0]
    """

    column: Columns
    predictors: Columns

    rules = (Linear,)

    def bind(self, schema: pl.Schema, added: Collection[str] = ()) -> Self:
        bound = super().bind(schema, added)
        if isinstance(self.predictors, pl.Expr):  # a selector means the other columns
            others = tuple(
                name for name in names(bound.predictors) if name not in names(bound.column)
            )
            return bound.with_options(predictors=others or bound.predictors)
        return bound

    def footprint(self, schema: pl.Schema) -> Footprint:
        column, predictors = names(self.column), names(self.predictors)
        if len(column) > 1:
            raise ColumnError(f"it fills one column, not {list(column)}. Use a step for each.")
        if column[0] in predictors:
            raise ColumnError(
                f"column {column[0]!r} cannot predict itself. Take it out of predictors."
            )
        require(schema, column)
        require(schema, predictors, is_predictor, "numbers, dates, Booleans or labels")
        changes = {column[0]: filled_dtype(schema[column[0]], self.keep_dtype)}
        return Footprint(column + predictors, changes, self._indicators(column))

    def fit(self, context: Context) -> Fit[Rule]:
        [name] = names(self.column)
        predictors, options = names(self.predictors), (self.keep_dtype, self.indicator_suffix)
        wanted: list[Fit[Any]] = [terms_of(predictors, context), axis_of(name, context)]
        terms, response = yield from gather(wanted)
        questions: list[Question[Any]] = [
            Factorise((*terms, response)),
            Unpredictable(name, predictors),
        ]
        factor, stuck = yield from gather(map(ask, questions))
        if not factor.count:
            context.notes.append(
                f"no row has {name!r} and all its predictors, so it stays as it is."
            )
            return Linear(response, None, (), {}, *options)
        level, slopes, effects = _solve(factor, terms, context)
        used = (*(slope.axis.column for slope in slopes), *effects)
        if stuck and len(used) < len(predictors):  # a row may lack one that was dropped
            stuck = yield from ask(Unpredictable(name, used))
        if stuck:
            context.notes.append(
                f"{name!r} stays missing in {stuck:,} row{'s' * (stuck > 1)} for lack of a "
                "predictor. Impute the predictors first, or use ImputeMice."
            )
        return Linear(response, level, slopes, effects, *options)


def _solve(
    factor: Factor, terms: list[Term], context: Context
) -> tuple[float, tuple[Slope, ...], dict[str, dict[str, float]]]:
    candidates, baselines = contrasts(terms, factor.means)
    effects = {column: {label: 0.0} for column, label in baselines.items()}
    for term in (terms[index] for index in candidates):
        if isinstance(term, Level):
            effects[term.column][term.label] = 0.0
    kept = factor.independent(candidates)
    if redundant := [term_name(terms[index]) for index in candidates if index not in kept]:
        context.notes.append(dropped_note(redundant))
    level, slopes = float(factor.means[-1]), []
    for index, coefficient in zip(kept, factor.solve(kept, len(terms))[0].tolist()):
        term, mean = terms[index], float(factor.means[index])
        if isinstance(term, Level):
            effects[term.column][term.label] = coefficient
            level -= coefficient * mean
        else:
            slopes.append(Slope(term, mean, coefficient))
    return level, tuple(slopes), {c: e for c, e in effects.items() if any(e.values())}
