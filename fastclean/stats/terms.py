"""Predictors as the numeric terms of a model."""

from collections.abc import Sequence

import polars as pl

from fastclean.columns.axis import Axis
from fastclean.columns.missing import is_label
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, gather
from fastclean.errors import DataError
from fastclean.rules.linear import Level
from fastclean.stats.columns import axis_of
from fastclean.stats.counts import count_values

Term = Axis | Level

MAX_LABELS = 500


def terms_of(predictors: Sequence[str], context: Context) -> Fit[list[Term]]:
    """An axis for each number, date or Boolean, and a level for every label, in sorted order.

    The first level of a column is its baseline: leave it out of a model with an intercept.
    """

    def terms(name: str) -> Fit[Sequence[Term]]:
        if not is_label(context.schema[name]):
            return [(yield from axis_of(name, context))]
        labels: list[str] = []
        for counts in (yield from count_values((name,), context)).partitions():
            labels += counts.get_column(name).drop_nulls().head(MAX_LABELS + 1).to_list()
            if len(labels) > MAX_LABELS:
                raise DataError(
                    f"predictor {name!r} is text with more than {MAX_LABELS} labels. "
                    "Leave it out, or convert it to numbers or dates."
                )
        return [Level(name, label) for label in sorted(labels) or [""]]

    return [term for found in (yield from gather(map(terms, predictors))) for term in found]


def is_predictor(dtype: pl.DataType) -> bool:
    return (
        dtype.is_numeric()
        or dtype.is_temporal()
        or is_label(dtype)
        or dtype in (pl.Boolean, pl.Null)
    )


def term_name(term: Term) -> str:
    return f"{term.column}={term.label}" if isinstance(term, Level) else term.column
