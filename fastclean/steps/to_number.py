"""Numbers that are written as text."""

from dataclasses import KW_ONLY
from typing import Annotated, Literal

import polars as pl
from msgspec import Meta

from fastclean.columns.missing import is_label
from fastclean.columns.names import Columns
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, ask, gather
from fastclean.errors import DataError
from fastclean.rules.base import Rule
from fastclean.rules.numerals import DecimalMark, unit_key
from fastclean.rules.to_number import SCALES, Numerals, no_number
from fastclean.stats.units import Units
from fastclean.steps.base import Footprint, Step, names, require

_STRAY_SHARE = 0.1
"""A unit on fewer numbers than this is taken for an exception, as "70 kg" is among pounds."""


class ToNumber(Step):
    """Turn text such as "$1,234.50" or "12 oz" into Float64. A column must have one unit.

    >>> frame = pl.DataFrame({"price": ["$1,234.50", "($20)", "ask"]})
    >>> fc.Recipe(fc.ToNumber("price", on_error="null")).fit_transform(frame)["price"].to_list()
    [1234.5, -20.0, None]
    """

    columns: Columns
    _: KW_ONLY
    on_error: Literal["raise", "null"] = "raise"
    decimal: DecimalMark = "."
    units: str | Annotated[tuple[str, ...], Meta(min_length=1)] | None = None

    rules = (Numerals,)

    def footprint(self, schema: pl.Schema) -> Footprint:
        columns = names(self.columns)
        require(
            schema,
            columns,
            lambda dtype: is_label(dtype) or dtype.is_numeric() or dtype == pl.Null,
            "text or numbers",
        )
        return Footprint(columns, changes=dict.fromkeys(columns, pl.Float64()))

    def fit(self, context: Context) -> Fit[Rule]:
        columns, blanks = names(self.columns), self.on_error == "null"
        units = yield from gather(self._units_of(name, context) for name in columns)
        return Numerals(
            dict(zip(columns, units)), self.decimal, blanks, blanks and self.units is not None
        )

    def _units_of(self, name: str, context: Context) -> Fit[tuple[str, ...]]:
        if not is_label(context.schema[name]):
            return self._given_units() or ("",)
        found = yield from ask(Units(name, self.decimal))
        for _, rows, examples in found.filter(pl.col("unit").is_null()).rows():
            shown = ", ".join(map(repr, examples))
            if self.on_error == "raise":
                raise DataError(f"{no_number(name)} There are {rows:,}, such as {shown}.")
            context.notes.append(
                f"column {name!r} has {rows:,} cell(s) that are no number, such as {shown}. "
                "They become null."
            )
        found = found.drop_nulls("unit").sort("rows", descending=True, maintain_order=True)
        units = self._given_units() or usual_units(dict(found.select("unit", "rows").rows()))
        if not set(found["unit"]) <= set(units) and not (self.units and self.on_error == "null"):
            shown = ", ".join(f"{ex[0]!r} ({rows:,} rows)" for _, rows, ex in found.head(6).rows())
            raise DataError(
                f"column {name!r} has mixed units: {shown}. Convert them, or list the spellings "
                "of its one unit in units=, with on_error='null' to blank the others."
            )
        return units

    def _given_units(self) -> tuple[str, ...]:
        if self.units is None:
            return ()
        spellings = pl.Series([self.units] if isinstance(self.units, str) else self.units)
        return tuple(dict.fromkeys([*pl.select(unit_key(pl.lit(spellings))).to_series(), ""]))


def usual_units(rows: dict[str, int]) -> tuple[str, ...]:
    """The commonest unit, with "" if bare numbers can be taken to be in it."""
    unit = next(filter(None, rows), "")
    if not unit:
        return ("",)
    if unit.split()[-1] in SCALES:
        return (unit,)
    is_money = pl.Series([unit]).str.contains(r"\p{Sc}$")[0]
    return (unit, "") if is_money or rows[unit] >= _STRAY_SHARE * sum(rows.values()) else ("",)
