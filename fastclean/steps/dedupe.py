"""Repeated rows."""

from dataclasses import KW_ONLY
from typing import Literal

import polars as pl

from fastclean.columns.names import Columns
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, known
from fastclean.engine.repeats import Keep
from fastclean.rules.base import Rule
from fastclean.rules.distinct import Distinct
from fastclean.steps.base import Footprint, Name, Step, names, require


class Dedupe(Step):
    """Drop or flag rows that repeat another in `columns`, or in every column. Order is kept.

    >>> fc.Recipe(fc.Dedupe()).fit_transform(pl.DataFrame({"x": [3, 1, 3, 2]}))["x"].to_list()
    [3, 1, 2]
    """

    columns: Columns | None = None
    _: KW_ONLY
    keep: Keep = "first"
    action: Literal["drop", "flag"] = "drop"
    match_missing: bool = False
    name: Name = "duplicate"

    rules = (Distinct,)
    learns = False

    def check(self) -> None:
        self.only_with(self.action == "flag", "action='flag'", "name")
        self.only_with(self.columns is not None, "columns", "match_missing")

    def footprint(self, schema: pl.Schema) -> Footprint:
        keys = names(self.columns) or tuple(schema)
        require(schema, keys, lambda dtype: dtype != pl.Object, "values that can be compared")
        if self.action == "drop":
            return Footprint(keys, drops_rows=True)
        return Footprint(keys, adds={self.name: pl.Boolean()})

    def fit(self, context: Context) -> Fit[Rule]:
        flag = self.name if self.action == "flag" else None
        return known(Distinct(self.keep, self.match_missing or self.columns is None, flag))
