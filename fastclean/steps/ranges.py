"""Values outside a range that is known beforehand."""

import math
from dataclasses import KW_ONLY
from typing import Any

import polars as pl

from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, known
from fastclean.errors import OptionError
from fastclean.rules.base import Rule
from fastclean.rules.ranges import Range
from fastclean.steps.base import Footprint, check_cell, names
from fastclean.steps.outliers import Bounding


class ValidRange(Bounding):
    """Outliers below `lower` or above `upper`, which are numbers, dates or durations.

    >>> step = fc.ValidRange("x", lower=2.5, upper=65.5, action="clip")
    >>> fc.Recipe(step).fit_transform(pl.DataFrame({"x": [0, 10, 101]}))["x"].to_list()
    [3, 10, 65]
    """

    _: KW_ONLY
    lower: Any = None
    upper: Any = None

    rules = (Range,)  # type: ignore[assignment]
    learns = False
    label = "range"

    def check(self) -> None:
        super().check()
        for option, open_end in [("lower", -math.inf), ("upper", math.inf)]:
            bound = getattr(self, option)
            if isinstance(bound, float) and bound == open_end:
                object.__setattr__(self, option, None)
            elif isinstance(bound, bool):
                raise OptionError(f"{option} must be a number, a date or a duration, not {bound}.")
            elif bound is not None:
                check_cell(option, bound)
        if self.lower is None and self.upper is None:
            raise OptionError("it needs a bound. Give lower, upper or both.")
        if _is_above(self.lower, self.upper):
            raise OptionError(f"lower, {self.lower}, is above upper, {self.upper}. Swap them.")

    def footprint(self, schema: pl.Schema) -> Footprint:
        footprint = super().footprint(schema)
        self._rule().ends(schema)
        return footprint

    def fit(self, context: Context) -> Fit[Rule]:
        return known(self._rule())

    def _rule(self) -> Range:
        limits = pl.Series([self.lower]), pl.Series([self.upper])
        return Range(dict.fromkeys(names(self.columns), limits), self.action, self.flag_suffix)


def _is_above(lower: Any, upper: Any) -> bool:
    """Bounds of two kinds, such as a date and a datetime, are compared once a column is known."""
    try:
        return not isinstance(lower, str) and bool(lower > upper)
    except TypeError:
        return False
