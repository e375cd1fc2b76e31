"""Predictors as the numeric terms of a model."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from fastclean.columns.axis import Axis, Floats
from fastclean.columns.labels import as_labels
from fastclean.columns.missing import is_label, is_missing
from fastclean.columns.names import col
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, Reduction, ask, gather
from fastclean.engine.table import Chunk
from fastclean.errors import DataError
from fastclean.rules.linear import Level
from fastclean.stats.columns import axis_of

Term = Axis | Level

MAX_LABELS = 500
_LISTED = 20


def terms_of(predictors: Sequence[str], context: Context) -> Fit[list[Term]]:
    """An axis for each number, date or Boolean, and a level for every label, in order."""

    def terms(name: str) -> Fit[Sequence[Term]]:
        if not has_labels(name, context):
            return [(yield from axis_of(name, context))]
        if (labels := (yield from labels_of(name, context))) is None:
            raise too_many_labels(name)
        return [Level(name, label) for label in labels or [""]]

    return [term for found in (yield from gather(map(terms, predictors))) for term in found]


def has_labels(name: str, context: Context) -> bool:
    return is_label(context.schema[name]) or name in context.categorical


def labels_of(name: str, context: Context, most: int = MAX_LABELS) -> Fit[list[str] | None]:
    """The labels that occur, sorted or in an Enum's order. None if there are too many."""
    labels = yield from ask(_Labels(name, most))
    if len(labels) > most:
        return None
    if isinstance(dtype := context.schema[name], pl.Enum):
        return [label for label in dtype.categories if label in labels]
    return sorted(labels, key=float if dtype.is_numeric() else str)


@dataclass(frozen=True)
class _Labels(Reduction[set[str]]):
    """Stops collecting past `most`, so that free text takes no memory."""

    column: str
    most: int

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def reduce(self, chunk: Chunk) -> set[str]:
        labels = chunk.frame.get_column(self.column).alias("").unique()
        return set(as_labels(labels, labels.dtype).drop_nulls().head(self.most + 1))

    def merge(self, earlier: set[str], later: set[str]) -> set[str]:
        return earlier if len(earlier) > self.most else earlier | later


@dataclass(frozen=True)
class Unpredictable(Reduction[int]):
    """How many gaps of `response` are in rows that lack one of the `predictors`."""

    response: str
    predictors: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.response, *self.predictors)

    def reduce(self, chunk: Chunk) -> int:
        frame, lacking = chunk.frame, []
        for name in self.predictors:
            cells = frame.get_column(name)
            # A sum rules out NaN and infinity many times faster than a query would.
            if cells.dtype.is_float() and not math.isfinite(cells.sum()):
                lacking.append(~col(name).is_finite().fill_null(False))
            elif cells.has_nulls():
                lacking.append(col(name).is_null())
        if not lacking:
            return 0
        gaps = is_missing(self.response, frame.schema[self.response])
        return int(frame.select((gaps & pl.any_horizontal(lacking)).sum()).item())

    def merge(self, earlier: int, later: int) -> int:
        return earlier + later


def too_many_labels(name: str) -> DataError:
    return DataError(
        f"column {name!r} has more than {MAX_LABELS} labels. "
        "Leave it out, or convert it to numbers or dates."
    )


def contrasts(terms: Sequence[Term], means: Floats) -> tuple[list[int], dict[str, str]]:
    """The terms that a model with an intercept can use, and each label column's baseline.

    The baseline is the first label that occurs, which is when its level's mean is not zero.
    """
    usable, baselines = [], dict[str, str]()
    for index, (term, mean) in enumerate(zip(terms, means)):
        if isinstance(term, Axis) or (mean > 0 and term.column in baselines):
            usable.append(index)
        elif mean > 0:
            baselines[term.column] = term.label
    return usable, baselines


def dropped_note(predictors: Iterable[str]) -> str:
    listed = [*map(repr, predictors)]
    more = f" and {len(listed) - _LISTED} more" if len(listed) > _LISTED else ""
    return f"dropped as constant or redundant predictors: {', '.join(listed[:_LISTED])}{more}."


def is_predictor(dtype: pl.DataType) -> bool:
    return (
        dtype.is_numeric()
        or dtype.is_temporal()
        or is_label(dtype)
        or dtype in (pl.Boolean, pl.Null)
    )


def term_name(term: Term) -> str:
    return f"{term.column}={term.label}" if isinstance(term, Level) else term.column
