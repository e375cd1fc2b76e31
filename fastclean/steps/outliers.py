"""Steps that bound each column on its own."""

import math
from dataclasses import KW_ONLY
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import polars as pl
from msgspec import Meta

from fastclean.columns.axis import Axis, Floats, Integers, Numbers, unit_of
from fastclean.columns.names import Columns
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, gather
from fastclean.errors import OptionError
from fastclean.rules.base import Rule
from fastclean.rules.bounds import Action, Bounds, Score
from fastclean.rules.constants import Constants
from fastclean.stats.columns import Logarithm, axis_of, measure_columns
from fastclean.stats.population import Measured, Population
from fastclean.stats.ranks import MEDIAN, Hinge, Quantile
from fastclean.steps.base import (
    Footprint,
    Name,
    Positive,
    Step,
    names,
    nothing_to_learn,
    require,
    require_keys,
)

Share = Annotated[float, Meta(ge=0, le=1)]

MAD_TO_SD = 0.6745
_MEAN_DEVIATION_TO_MAD = 0.8453


class Bounding(Step):
    columns: Columns
    _: KW_ONLY
    action: Action = "flag"
    suffix: Name | None = None

    rules = (Bounds,)
    label: ClassVar[str]

    @property
    def flag_suffix(self) -> str:
        return self.suffix or f"_{self.label}_outlier"

    def check(self) -> None:
        self.only_with(self.action == "flag", "action='flag'", "suffix")

    def footprint(self, schema: pl.Schema) -> Footprint:
        columns = names(self.columns)
        require(schema, columns)
        return Footprint(
            columns,
            changes={name: schema[name] for name in columns if self.action in ("null", "clip")},
            adds={
                name + self.flag_suffix: pl.Boolean() for name in columns if self.action == "flag"
            },
            drops_rows=self.action == "drop",
        )


class _Learned(Bounding):
    _: KW_ONLY
    by: Columns | None = None
    min_group_rows: Annotated[int, Meta(ge=1)] = 10

    def check(self) -> None:
        super().check()
        self.only_with(self.by is not None, "by", "min_group_rows")

    def footprint(self, schema: pl.Schema) -> Footprint:
        require_keys(schema, names(self.by), names(self.columns))
        plain = super().footprint(schema)
        return Footprint(plain.reads + names(self.by), plain.changes, plain.adds, plain.drops_rows)

    def measure(self, population: Population) -> Fit[Measured]:
        """Statistics that include "count", "lower" and "upper"."""
        raise NotImplementedError

    def fit(self, context: Context) -> Fit[Rule]:
        axes = yield from gather(axis_of(name, context) for name in names(self.columns))
        constants = yield from self._learn(axes, context)
        return Bounds(tuple(axes), constants, self.action, self.flag_suffix)

    def _learn(self, columns: list[Any], context: Context) -> Fit[Constants]:
        constants = yield from measure_columns(
            columns, self.measure, context, names(self.by), self.min_group_rows
        )
        context.notes += [
            nothing_to_learn(c) for c, s in constants.overall.items() if not s["count"]
        ]
        return constants


class _Spread(_Learned):
    """Bounds some multiple of a spread beyond a centre."""

    _: KW_ONLY
    side: Literal["both", "lower", "upper"] = "both"
    log: bool = False
    score: bool = False

    scale: ClassVar[tuple[str, str, str, float]]
    """The statistics that a score runs from, below and above; the spread; and a factor."""

    @property
    def score_suffix(self) -> str:
        return f"{self.suffix or '_' + self.label}_score"

    def check(self) -> None:
        self.only_with(self.action == "flag" or self.score, "action='flag' or score", "suffix")
        self.only_with(self.by is not None, "by", "min_group_rows")

    def footprint(self, schema: pl.Schema) -> Footprint:
        if self.log:
            require(
                schema,
                names(self.columns),
                lambda t: t.is_numeric() or t in (pl.Duration, pl.Null),
                "numbers or durations for log=True",
            )
        plain = super().footprint(schema)
        scores = {
            name + self.score_suffix: pl.Float64() for name in names(self.columns) if self.score
        }
        return Footprint(plain.reads, plain.changes, {**plain.adds, **scores}, plain.drops_rows)

    def fit(self, context: Context) -> Fit[Rule]:
        columns: list[Numbers]
        if self.log:
            axes = [Axis(name, unit_of(context.schema[name])) for name in names(self.columns)]
            columns = [Logarithm(axis) for axis in axes]
        else:
            axes = yield from gather(axis_of(name, context) for name in names(self.columns))
            columns = [*axes]
        constants = yield from self._learn(columns, context)
        for axis in axes:
            self._note_zero_spread(axis.column, constants, context)
        score = Score(self.score_suffix, *self.scale, self.log) if self.score else None
        return Bounds(tuple(axes), constants, self.action, self.flag_suffix, score, self.side)

    def _bounds(self, measured: Measured, multiple: float) -> Measured:
        low, high, spread, factor = self.scale
        with np.errstate(over="ignore", invalid="ignore"):
            reach = np.where(measured[spread] == 0, np.inf, multiple * measured[spread] / factor)
            bounds = {"lower": measured[low] - reach, "upper": measured[high] + reach}
            for side, far in [("lower", -np.inf), ("upper", np.inf)]:  # where a sum overflowed
                bounds[side][np.isnan(bounds[side]) & (measured["count"] > 0)] = far
            if self.log:  # values that are not positive lie below every bound
                bounds = {
                    side: np.maximum(np.exp(bound), math.ulp(0)) for side, bound in bounds.items()
                }
        unused = np.full(len(reach), np.nan)
        return measured | {s: b if self.side in ("both", s) else unused for s, b in bounds.items()}

    def _note_zero_spread(self, column: str, constants: Constants, context: Context) -> None:
        """Turn the "tied" entries that `measure` made into notes."""
        spread = self.scale[2]
        overall = constants.overall[column]
        tied = overall.pop("tied", 0)
        if overall.get(spread) == 0:
            context.notes.append(f"column {column!r} is constant, so it has no finite bounds.")
        elif tied:
            context.notes.append(
                f"column {column!r} has zero spread: its {spread.upper()} is 0, so "
                f"{overall[spread]:.6g} is used, from the values that differ from the median."
            )
        groups = constants.grouped.get(column, {}).pop("tied", None)
        if groups is not None and (count := int(groups.sum())):
            context.notes.append(
                f"column {column!r} has zero spread in {count} of its groups, so there the "
                f"{spread.upper()} comes from the values that differ from the median."
            )


def spread_when_tied(population: Population, count: Integers, median: Floats) -> Fit[Floats]:
    """What stands in for a MAD of zero. It is still zero for a constant group."""
    others = population.deviations(median, nonzero=True)
    answers: list[Any] = yield from gather([others.quantiles([MEDIAN]), others.moments()])
    (differing, [typical]), (_, mean, _) = answers
    own_population = (differing >= 10) & (100 * differing >= count)
    strays = _MEAN_DEVIATION_TO_MAD * mean * (differing / np.maximum(count, 1))
    return np.where(differing == 0, 0.0, np.where(own_population, typical, strays))


def median_and_spread(population: Population) -> Fit[Measured]:
    """Where "tied" is 1, the MAD was zero, and "mad" is what stands in for it."""
    count, median, mad = yield from population.median_and_mad()
    if (tied := mad == 0).any():
        mad = np.where(tied, (yield from spread_when_tied(population, count, median)), mad)
    return {"count": count * 1.0, "median": median, "mad": mad, "tied": tied * 1.0}


class MadOutliers(_Spread):
    """Outliers where 0.6745 × |x − median| / MAD is above `threshold`.

    >>> frame = pl.DataFrame({"x": [1, 2, 3, 4, 100]})
    >>> fc.Recipe(fc.MadOutliers("x", action="null")).fit_transform(frame)["x"].to_list()
    [1, 2, 3, 4, None]
    """

    _: KW_ONLY
    threshold: Positive = 3.5

    label = "mad"
    scale = ("median", "median", "mad", MAD_TO_SD)

    def measure(self, population: Population) -> Fit[Measured]:
        return self._bounds((yield from median_and_spread(population)), self.threshold)


class IqrOutliers(_Spread):
    """Outliers more than `factor` × IQR beyond a quartile. Hinges give R's `boxplot`.

    >>> frame = pl.DataFrame({"x": [1, 2, 3, 4, 5, 9]})
    >>> fc.Recipe(fc.IqrOutliers("x", action="clip")).fit_transform(frame)["x"].to_list()
    [1, 2, 3, 4, 5, 8]
    """

    _: KW_ONLY
    factor: Annotated[float, Meta(ge=0, le=1e300)] = 1.5
    quartiles: Literal["linear", "hinges"] = "linear"

    label = "iqr"
    scale = ("q1", "q3", "iqr", 1.0)

    def measure(self, population: Population) -> Fit[Measured]:
        quartile = Hinge if self.quartiles == "hinges" else Quantile
        count, [q1, q3] = yield from population.quantiles([quartile(0.25), quartile(0.75)])
        with np.errstate(over="ignore"):
            iqr = q3 - q1
        if (tied := iqr == 0).any():
            spread = yield from spread_when_tied(population, count, q1)
            with np.errstate(over="ignore"):
                iqr = np.where(tied, 2 * spread, iqr)
        measured = {"count": count * 1.0, "q1": q1, "q3": q3, "iqr": iqr, "tied": tied * 1.0}
        return self._bounds(measured, self.factor)


class SigmaOutliers(_Spread):
    """Outliers more than `threshold` standard deviations from the mean.

    >>> frame = pl.DataFrame({"x": [1, 2, 3, 4, 100]})
    >>> fc.Recipe(fc.SigmaOutliers("x", threshold=1.5, action="drop")).fit_transform(frame).height
    4
    """

    _: KW_ONLY
    threshold: Positive = 3.0

    label = "sigma"
    scale = ("mean", "mean", "sd", 1.0)

    def measure(self, population: Population) -> Fit[Measured]:
        count, mean, sd = yield from population.moments()
        return self._bounds({"count": count * 1.0, "mean": mean, "sd": sd}, self.threshold)


class Cap(_Learned):
    """Bounds at two quantiles.

    >>> frame = pl.DataFrame({"x": [0.0, 1.0, 2.0, 3.0, 40.0]})
    >>> fc.Recipe(fc.Cap("x", quantiles=(0, 0.75))).fit_transform(frame)["x"].to_list()
    [0.0, 1.0, 2.0, 3.0, 3.0]
    """

    _: KW_ONLY
    quantiles: tuple[Share, Share] = (0.01, 0.99)
    action: Action = "clip"

    label = "cap"

    def check(self) -> None:
        super().check()
        if self.quantiles[0] >= self.quantiles[1]:
            raise OptionError(f"quantiles must rise, as (0.01, 0.99) does, not {self.quantiles}.")

    def measure(self, population: Population) -> Fit[Measured]:
        count, [lower, upper] = yield from population.quantiles([*map(Quantile, self.quantiles)])
        return {"count": count * 1.0, "lower": lower, "upper": upper}
