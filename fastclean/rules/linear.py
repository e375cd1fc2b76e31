"""Gaps filled from a linear model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec
import polars as pl

from fastclean.columns.axis import Axis, Floats, to_floats
from fastclean.columns.labels import as_labels, respelt
from fastclean.columns.missing import is_label, is_missing
from fastclean.columns.names import HIDDEN, col
from fastclean.errors import ColumnError
from fastclean.rules.base import Edit, Flag, Let, Rule, Statistic
from fastclean.rules.fill import fill, filled_dtype

_PREDICTION = HIDDEN + "prediction"


@dataclass(frozen=True)
class Level:
    """1 where a column has this label, and 0 where it has another."""

    column: str
    label: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def numbers(self, frame: pl.DataFrame) -> Floats:
        cells = frame.get_column(self.column).alias("")
        if cells.dtype.is_numeric():
            return to_floats(cells == pl.Series([self.label]).cast(cells.dtype, strict=False))
        return to_floats(cells == self.label)


def require_numbers(name: str, schema: pl.Schema) -> None:
    """A model takes numbers or labels, but a column must stay the kind that it was fitted as."""
    if is_label(schema[name]):
        raise ColumnError(
            f"column {name!r} is text, but was not when it was fitted. Convert it, or fit again."
        )


def _total(parts: Sequence[pl.Expr]) -> pl.Expr:
    """By halves, since the time that Polars takes to plan grows with the square of the depth."""
    half = len(parts) // 2
    return _total(parts[:half]) + _total(parts[half:]) if half else parts[0]


class Slope(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    axis: Axis
    mean: float
    """Measuring from the mean keeps the digits that a large intercept would cancel."""
    coefficient: float


class Linear(Rule, frozen=True):
    """`level` + each slope × (value − mean) + each label's effect. An unseen label gives none."""

    response: Axis
    level: float | None
    slopes: tuple[Slope, ...]
    effects: dict[str, dict[str, float]]
    keep_dtype: bool
    indicator: str | None = None

    def edits(self, schema: pl.Schema) -> list[Edit]:
        name, dtype = self.response.column, schema[self.response.column]
        result = filled_dtype(dtype, self.keep_dtype)
        if self.level is None:
            return fill(name, dtype, None, result, self.indicator)
        parts = [pl.lit(self.level)]
        for slope in self.slopes:
            require_numbers(slope.axis.column, schema)
            distance = slope.axis.expr(schema[slope.axis.column]) - slope.mean
            parts.append(slope.coefficient * distance)
        for column, effects in self.effects.items():
            labels = as_labels(col(column), schema[column])
            known = dict(zip(respelt(list(effects), column, schema[column]), effects.values()))
            parts.append(labels.replace_strict(known, default=None, return_dtype=pl.Float64))
        prediction = pl.col(_PREDICTION)
        usable = prediction.is_finite().fill_null(False)
        value = self.response.cell_expr(prediction, result)
        return [
            Let(_PREDICTION, pl.when(is_missing(name, dtype)).then(_total(parts))),
            *fill(name, dtype, value, result, self.indicator, usable),
            Flag(name, is_missing(name, dtype) & ~usable),
        ]

    def statistics(self) -> Iterator[Statistic]:
        if self.level is None:
            return
        name = self.response.column
        shift = sum(s.coefficient * (s.mean + s.axis.origin) for s in self.slopes)
        yield Statistic(name, "intercept", self.level + self.response.origin - shift)
        for slope in self.slopes:
            yield Statistic(name, slope.axis.column, slope.coefficient)
        for column, effects in self.effects.items():
            yield from (Statistic(name, f"{column}={k}", effect) for k, effect in effects.items())
