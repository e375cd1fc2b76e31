"""Rows that are far out in several columns taken together."""

import math
from dataclasses import KW_ONLY
from typing import Literal

import polars as pl

from fastclean.columns.names import Columns
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, gather
from fastclean.rules.base import Rule
from fastclean.rules.joint import Ball, Distance
from fastclean.stats.columns import axis_of
from fastclean.stats.population import Measured, Population
from fastclean.stats.ranks import MEDIAN
from fastclean.stats.whole import measure_each, population_of
from fastclean.steps.base import Footprint, Name, Positive, Step, names, require
from fastclean.steps.outliers import MAD_TO_SD, median_and_spread, spread_when_tied

_IGNORED = 1e300
"""As a scale, it leaves only infinite values at any distance."""


class JointMadOutliers(Step):
    """Outliers where 0.6745 × d / median(d) is above `threshold`.

    d is a row's distance from the point of column medians. `scale=True` measures each column in
    its own MADs.

    >>> frame = pl.DataFrame({"x": [1, 2, 3, 4, 30], "y": [2, 1, 4, 3, 40]})
    >>> fc.Recipe(fc.JointMadOutliers(["x", "y"])).fit_transform(frame)["joint_outlier"].to_list()
    [False, False, False, False, True]
    """

    columns: Columns
    _: KW_ONLY
    threshold: Positive = 3.5
    scale: bool = False
    action: Literal["flag", "drop"] = "flag"
    name: Name = "joint_outlier"

    rules = (Ball,)

    def check(self) -> None:
        self.only_with(self.action == "flag", "action='flag'", "name")

    def footprint(self, schema: pl.Schema) -> Footprint:
        require(schema, names(self.columns))
        if self.action == "drop":
            return Footprint(names(self.columns), drops_rows=True)
        return Footprint(names(self.columns), adds={self.name: pl.Boolean()})

    def fit(self, context: Context) -> Fit[Rule]:
        axes = yield from gather(axis_of(name, context) for name in names(self.columns))
        found = yield from measure_each(axes, self._measure, context)
        located = (self._locate(axis.column, each, context) for axis, each in zip(axes, found))
        distance = Distance(tuple(axes), *zip(*located))
        flag = self.name if self.action == "flag" else None
        population = yield from population_of(distance, context)
        count, [median] = yield from population.quantiles([MEDIAN])
        if not count.item():
            context.notes.append("no row has all these columns, so none is an outlier.")
            return Ball(distance, None, None, flag)
        if not (typical := median.item()):
            typical = (yield from spread_when_tied(population, count, median)).item()
            context.notes.append(
                f"the median distance is 0, which is zero spread, so {typical:.6g} is used."
                if typical
                else "the rows are constant, so there is no finite bound."
            )
        return Ball(distance, typical, self.threshold * typical / MAD_TO_SD or math.inf, flag)

    def _measure(self, population: Population) -> Fit[Measured]:
        if not self.scale:
            count, [median] = yield from population.quantiles([MEDIAN])
            return {"count": count * 1.0, "median": median}
        return (yield from median_and_spread(population))

    def _locate(self, name: str, measured: Measured, context: Context) -> tuple[float, float]:
        """A column's median and scale."""
        found = {key: values.item() for key, values in measured.items()}
        if not found["count"]:
            return 0.0, 1.0
        mad = found.get("mad", 1.0)
        if found.get("tied"):
            context.notes.append(
                f"column {name!r} has zero spread: its MAD is 0, so {mad:.6g} is used."
                if mad
                else f"column {name!r} is constant, so it adds nothing to a distance."
            )
        return found["median"], mad or _IGNORED
