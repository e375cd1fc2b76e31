"""Making gaps of the codes that stand for them, and dropping rows that have gaps."""

import math
from dataclasses import KW_ONLY
from typing import Any, Literal

import polars as pl

from fastclean.columns.names import Columns
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, known
from fastclean.errors import ColumnError, OptionError
from fastclean.rules.base import Rule
from fastclean.rules.gaps import Blank, Incomplete, cells_for
from fastclean.steps.base import Footprint, Name, Step, check_cell, names


class MarkMissing(Step):
    """Make null the cells that hold one of `values`, in each column where that value fits.

    >>> frame = pl.DataFrame({"x": [4, -200], "y": ["unknown", "red"]})
    >>> fc.Recipe(fc.MarkMissing(["x", "y"], values=[-200, "unknown"])).fit_transform(frame).rows()
    [(4, None), (None, 'red')]
    """

    columns: Columns
    values: Any

    rules = (Blank,)
    learns = False

    def check(self) -> None:
        values = self.values
        if isinstance(values, set | frozenset):
            values = sorted(values, key=repr)
        codes = tuple(values) if isinstance(values, list) else (values,)
        if not codes:
            raise OptionError("values is empty. Give the codes that stand for a gap.")
        for code in codes:
            if not (isinstance(code, float) and math.isinf(code)):
                check_cell("each of values", code)
        object.__setattr__(self, "values", codes)

    def footprint(self, schema: pl.Schema) -> Footprint:
        columns = names(self.columns)
        return Footprint(columns, changes={name: schema[name] for name in columns})

    def fit(self, context: Context) -> Fit[Rule]:
        dtypes = {name: context.schema[name] for name in names(self.columns)}
        codes = tuple(pl.Series([value]) for value in self.values)
        # Not in `footprint`: a later file with no "unknown" is read as numbers, and is still fine.
        for value, code in zip(self.values, codes):
            if not any(t == pl.Null or len(cells_for(code, n, t)) for n, t in dtypes.items()):
                listed = ", ".join(f"{n!r} is {t}" for n, t in list(dtypes.items())[:5])
                raise ColumnError(f"no column can hold {value!r}: {listed}. Take it out of values.")
        return known(Blank(dict.fromkeys(dtypes, codes)))


class DropMissing(Step):
    """Drop or flag the rows that have a gap in `columns`, or in any column.

    >>> frame = pl.DataFrame({"x": [1.0, None, float("nan")]})
    >>> fc.Recipe(fc.DropMissing()).fit_transform(frame).height
    1
    """

    columns: Columns | None = None
    _: KW_ONLY
    action: Literal["drop", "flag"] = "drop"
    name: Name = "incomplete"

    rules = (Incomplete,)
    learns = False

    def check(self) -> None:
        self.only_with(self.action == "flag", "action='flag'", "name")

    def footprint(self, schema: pl.Schema) -> Footprint:
        columns = names(self.columns) or tuple(schema)
        if self.action == "drop":
            return Footprint(columns, drops_rows=True, sees_only_gaps=True)
        return Footprint(columns, adds={self.name: pl.Boolean()}, sees_only_gaps=True)

    def fit(self, context: Context) -> Fit[Rule]:
        flag = self.name if self.action == "flag" else None
        return known(Incomplete(dict.fromkeys(names(self.columns)), flag))
