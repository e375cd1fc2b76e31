"""Regression over any data, and inference pooled over imputations."""

import math
import numbers
import os
import typing
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from fastclean.columns.axis import Floats
from fastclean.columns.missing import is_label
from fastclean.columns.names import Columns, find, resolve
from fastclean.engine.inputs import Data, with_table
from fastclean.engine.passes import Context, Solver
from fastclean.engine.questions import Fit, ask, gather
from fastclean.engine.table import Table
from fastclean.errors import ColumnError, DataError, OptionError, did_you_mean
from fastclean.recipe.fitted import warn
from fastclean.stats.blas import single_threaded
from fastclean.stats.counts import count_values
from fastclean.stats.pooling import pooled, significance
from fastclean.stats.regression import Estimates, Family, Within, regression
from fastclean.stats.terms import is_predictor, terms_of
from fastclean.steps.base import require

MAX_IMPUTATIONS = 10_000
_R_IMPUTATION, _R_ROW = ".imp", ".id"


def regress(
    data: Data, response: str, predictors: Columns, family: Family = "gaussian", **options: Any
) -> pl.DataFrame:
    """A linear model, or with `family="binomial"` a logistic one, of the complete rows.

    Gives `term`, `estimate`, `std_error`, `statistic` and `p_value`, with the intercept first.
    A label has a term unless it is its column's first. A redundant term's figures are null.

    >>> frame = pl.DataFrame({"x": [0, 1, 2, 3], "y": [1.0, 3.5, 4.5, 7.0]})
    >>> fc.regress(frame, "y", "x").select("term", pl.col("estimate").round(6)).rows()
    [('intercept', 1.15), ('x', 1.9)]
    """
    [fit] = _models(data, response, predictors, family, options, stacked=False)
    warn([*fit.notes])
    df = fit.df if family == "gaussian" else math.inf
    return _table(fit.terms, significance(fit.values, fit.variances, df))


def pool(
    datasets: Iterable[Data] | Data,
    response: str,
    predictors: Columns,
    family: Family = "gaussian",
    **options: Any,
) -> pl.DataFrame:
    """`regress` on each imputation, pooled by Rubin's rules.

    `datasets` is a list of completed tables, or one table that stacks them and numbers them in an
    `imputation` column (or R's `.imp`, whose 0 is skipped). To the columns of `regress` it adds
    `df`, the 95% interval `ci_low` and `ci_high`, `riv`, `lambda` and `fmi`.

    >>> fills = [pl.DataFrame({"x": [0, 1, 2, 3], "y": [1.0, y, 4.5, 7.0]}) for y in (3.0, 4.0)]
    >>> fc.pool(fills, "y", "x")["estimate"].round(6).to_list()
    [1.15, 1.9]
    """
    single = isinstance(datasets, str | os.PathLike) or hasattr(type(datasets), "columns")
    listed: Any = [datasets] if single or not isinstance(datasets, Iterable) else [*datasets]
    fits = [
        fit
        for data in listed
        for fit in _models(data, response, predictors, family, options, stacked=len(listed) == 1)
    ]
    _check_several(len(fits))
    if odd := next((fit for fit in fits if fit.terms != fits[0].terms), None):
        raise DataError(
            f"the imputations have different terms: {[*fits[0].terms]} and {[*odd.terms]}. "
            "Merge or drop the labels that only some of them have."
        )
    warn([*dict.fromkeys(note for fit in fits for note in fit.notes)])
    values, variances = np.array([f.values for f in fits]), np.array([f.variances for f in fits])
    return _table(fits[0].terms, pooled(values, variances, min(fit.df for fit in fits)))


def pool_estimates(
    estimates: ArrayLike,
    variances: ArrayLike,
    df_complete: float = math.inf,
    terms: Sequence[str] | None = None,
) -> pl.DataFrame:
    """The table of `pool`, from any model's estimates and their squared standard errors.

    Both have shape m, or m × terms. `df_complete` is the degrees of freedom that the model would
    have with no gaps. `terms` names the terms, which are otherwise numbered.

    >>> fc.pool_estimates([1, 2, 3], [1, 1, 1]).select("estimate", pl.col("df").round(3)).row(0)
    (2.0, 6.125)
    """
    values, spreads = _matrix("estimates", estimates), _matrix("variances", variances)
    if values.shape != spreads.shape:
        raise OptionError(
            f"estimates have shape {values.shape}, and variances {spreads.shape}. "
            "Give one variance for each estimate."
        )
    _check_several(len(values))
    if (spreads < 0).any():
        raise OptionError("a variance is negative. Give squared standard errors.")
    if not (isinstance(df_complete, numbers.Real) and float(df_complete) > 0):
        raise OptionError(f"df_complete must be a positive number, not {df_complete!r}.")
    given = range(values.shape[1]) if terms is None else terms
    names = [given] if isinstance(given, str) else [*map(str, given)]
    if len(names) != values.shape[1]:
        raise OptionError(f"terms must have {values.shape[1]} names, not {len(names)}.")
    return _table(names, pooled(values, spreads, df_complete))


def _matrix(name: str, given: ArrayLike) -> Floats:
    try:
        values = np.array(given, dtype=np.float64)
    except TypeError, ValueError:
        values = np.array(math.nan)
    if values.ndim not in (1, 2) or not np.isfinite(values).all():
        raise OptionError(f"{name} must be finite numbers, of shape m or m × terms.")
    return values if values.ndim == 2 else values[:, None]


def _check_several(imputations: int) -> None:
    if imputations < 2:
        raise OptionError(f"pooling needs at least 2 imputations, not {imputations}. Make more.")


def _table(terms: Sequence[str], figures: Mapping[str, Floats]) -> pl.DataFrame:
    dropped = np.isnan(figures["estimate"])
    columns = {name: np.where(dropped, np.nan, values) for name, values in figures.items()}
    return pl.DataFrame({"term": pl.Series(terms, dtype=pl.String), **columns}, nan_to_null=True)


def _models(
    data: Data,
    response: str,
    predictors: Columns,
    family: Family,
    options: dict[str, Any],
    stacked: bool,
) -> list[Estimates]:
    """The model of `data`, or of each of the imputations that are `stacked` in it."""
    if family not in (families := typing.get_args(Family)):
        raise OptionError(f"family cannot be {family!r}. {did_you_mean(str(family), families)}")
    if not isinstance(response, str):
        raise OptionError(f"response must be a column's name, not {response!r}.")

    def job(table: Table) -> list[Estimates]:
        schema = table.source.schema
        outcome, by = find(response, schema), _imputation_column(schema) if stacked else None
        names = resolve(predictors, schema, added=[outcome, *([by, _R_ROW] if by else [])])
        if outcome in names:
            raise ColumnError(f"{outcome!r} cannot predict itself. Take it out of predictors.")
        require(schema, [*names, outcome], is_predictor, "numbers, dates, Booleans or labels")
        if family == "gaussian":
            require(schema, [outcome], lambda dtype: not is_label(dtype))
        solver = Solver(table, [*names, outcome, *([by] if by else [])])
        with single_threaded:
            return solver.solve(_fit(names, outcome, family, by, solver.context(1)))

    return with_table(data, options, job)


def _imputation_column(schema: pl.Schema) -> str:
    for name in ["imputation", _R_IMPUTATION]:
        if name in schema:
            return name
    raise ColumnError(
        "there is no column 'imputation' to tell the completions apart. "
        "Give a list of them, or write them with imputation='all'."
    )


def _fit(
    predictors: Sequence[str], response: str, family: Family, by: str | None, context: Context
) -> Fit[list[Estimates]]:
    outcome = replace(context, categorical=frozenset()) if family == "gaussian" else context
    wanted: list[Fit[Any]] = [terms_of(predictors, context), terms_of([response], outcome)]
    terms, outcomes, *found = yield from gather(wanted + ([_numbers(by, context)] if by else []))
    if len(outcomes) > 2:
        raise DataError(f"{response!r} has {len(outcomes)} labels, not 2. Merge some of them.")
    if not by:
        return [(yield from regression(terms, outcomes[-1], family))]

    def model(number: Any) -> Fit[Estimates]:
        return regression(terms, outcomes[-1], family, lambda q: ask(Within(q, by, number)))

    return (yield from gather(map(model, found[0])))


def _numbers(by: str, context: Context) -> Fit[list[Any]]:
    """Of the imputations. In R's files, 0 is the data before imputation."""
    found: list[Any] = []
    for counts in (yield from count_values((by,), context)).partitions():
        found += counts.get_column(by).head(MAX_IMPUTATIONS + 1).to_list()
        if None in found or len(found) > MAX_IMPUTATIONS:
            raise DataError(
                f"column {by!r} must give every row one of at most {MAX_IMPUTATIONS:,} "
                "imputations. Correct it, or give a list of the completions."
            )
    return sorted(n for n in found if by != _R_IMPUTATION or n not in (0, "0"))
