"""Gaps filled with one value for a column, or for each of its groups."""

from dataclasses import KW_ONLY
from typing import Any, Literal

import polars as pl

from fastclean.columns.axis import EXACT_BELOW
from fastclean.columns.names import Columns, pick
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, gather
from fastclean.rules.base import Rule
from fastclean.rules.fill import FillNumber, FillValue, as_cells, filled_dtype
from fastclean.stats.columns import axis_of, is_wide, measure_columns
from fastclean.stats.population import Measured, Population
from fastclean.stats.ranks import MEDIAN
from fastclean.steps.base import (
    Footprint,
    Name,
    Step,
    check_cell,
    names,
    nothing_to_learn,
    require,
    require_keys,
)
lazy from fastclean.stats.counts import group_modes, mode
lazy from fastclean.stats.exact import Reach, exact_quantiles, nearest_cells


class Filling(Step):
    _: KW_ONLY
    keep_dtype: bool = False
    indicator: bool = False
    suffix: Name | None = None

    @property
    def indicator_suffix(self) -> str | None:
        return (self.suffix or "_imputed") if self.indicator else None

    def check(self) -> None:
        self.only_with(self.indicator, "indicator=True", "suffix")

    def _indicators(self, columns: tuple[str, ...]) -> dict[str, pl.DataType]:
        suffix = self.indicator_suffix
        return {name + suffix: pl.Boolean() for name in columns} if suffix else {}


class Impute(Filling):
    """Fill gaps with the median, mean, mode or a constant.

    >>> frame = pl.DataFrame({"x": [10, 20, None, 90]})
    >>> fc.Recipe(fc.Impute("x")).fit_transform(frame)["x"].to_list()
    [10, 20, 20, 90]
    """

    columns: Columns
    _: KW_ONLY
    strategy: Literal["median", "mean", "mode", "constant"] | None = None
    value: Any = None
    by: Columns | None = None

    rules = (FillNumber, FillValue)

    @property
    def method(self) -> str:
        return self.strategy or ("median" if self.value is None else "constant")

    def check(self) -> None:
        super().check()
        self.only_with(self.method == "constant", "strategy='constant'", "value")
        self.only_with(self.method != "constant", "a strategy that learns", "by")
        self.only_with(self.method == "mean", "strategy='mean'", "keep_dtype")
        if self.method == "constant":
            check_cell("value", self.value)

    def footprint(self, schema: pl.Schema) -> Footprint:
        columns = names(self.columns)
        require_keys(schema, names(self.by), columns)
        changes = {name: schema[name] for name in columns}
        if self.method == "constant":
            for name in columns:
                cell = pl.Series([self.value])
                changes[name] = cell.dtype if schema[name] == pl.Null else schema[name]
                as_cells(cell, name, changes[name])
        elif self.method == "mode":
            require(
                schema, columns, lambda dtype: dtype != pl.Object, "values that can be compared"
            )
        else:
            require(
                schema, columns, needed="numbers, dates or durations (strategy='mode' takes any)"
            )
            changes = {name: filled_dtype(schema[name], self._keeps_dtype) for name in columns}
        return Footprint(columns + names(self.by), changes, self._indicators(columns))

    @property
    def _keeps_dtype(self) -> bool:
        return self.keep_dtype or self.method == "median"

    def measure(self, population: Population) -> Fit[Measured]:
        if self.method == "median":
            count, [value] = yield from population.quantiles([MEDIAN])
        else:
            count, value = yield from population.mean()
        return {"count": count * 1.0, self.method: value}

    def fit(self, context: Context) -> Fit[Rule]:
        columns = names(self.columns)
        if self.method == "constant":
            cells = {name: pl.Series([self.value]) for name in columns}
            return FillValue(cells, self.method, indicator=self.indicator_suffix)
        if self.method == "mode":
            return (yield from self._fit_modes(context))
        axes = yield from gather(axis_of(name, context) for name in columns)
        wide = self.method == "median" and any(is_wide(context.schema[c]) for c in columns)
        measure = _median_and_reach if wide else self.measure
        constants = yield from measure_columns(axes, measure, context, names(self.by))
        context.notes += [nothing_to_learn(c) for c in columns if not constants.overall[c]["count"]]
        rule = FillNumber(
            tuple(axes), constants, self.method, self._keeps_dtype, self.indicator_suffix
        )
        return (yield from _made_exact(rule, context)) if wide else rule

    def _fit_modes(self, context: Context) -> Fit[Rule]:
        columns, by = names(self.columns), names(self.by)
        fits: list[Fit[Any]] = [mode(name, context) for name in columns]
        found: list[Any] = yield from gather(
            [*fits, group_modes(columns, by, context)] if by else fits
        )
        modes = dict(zip(columns, found))
        context.notes += [nothing_to_learn(name) for name in columns if modes[name].has_nulls()]
        if by:
            modes = {name: pl.concat([modes[name], found[-1][name].alias("")]) for name in columns}
        keys = pick(found[-1], by) if by else None
        return FillValue(modes, self.method, keys, self.indicator_suffix)


def _median_and_reach(population: Population) -> Fit[Measured]:
    count, [median, reach] = yield from population.quantiles([MEDIAN, Reach(0.5)])
    return {"count": count * 1.0, "median": median, "reach": reach}


def _made_exact(rule: FillNumber, context: Context) -> Fit[Rule]:
    """Floats hold a median exactly only near its axis's origin. Otherwise, keep cells instead."""
    keys = rule.constants.keys
    medians = {axis.column: rule.constants.values(axis.column, "median") for axis in rule.axes}
    far = []
    for name in medians:
        reach = rule.constants.values(name, "reach")
        rule.constants.overall[name].pop("reach", None)
        rule.constants.grouped.get(name, {}).pop("reach", None)
        if is_wide(context.schema[name]) and (reach >= EXACT_BELOW).any():
            far.append(name)
    if not far:
        return rule
    cells = {}
    for axis in rule.axes:
        name, dtype = axis.column, filled_dtype(context.schema[axis.column], keep_dtype=True)
        if name in far:
            groupings = [()] if keys is None else [(), tuple(keys.columns)]
            found = yield from gather(exact_quantiles(name, [0.5], context, g) for g in groupings)
            cells[name] = nearest_cells([m for _, [values] in found for m in values], dtype)
        else:
            cells[name] = axis.cells(medians[name], dtype, "nearest")
    return FillValue(cells, rule.statistic, keys, rule.indicator)
