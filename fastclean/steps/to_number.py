"""Numbers that are written as text."""

from collections.abc import Iterable
from dataclasses import KW_ONLY
from typing import Annotated, Literal

import polars as pl
from msgspec import Meta

from fastclean.columns.missing import is_label
from fastclean.columns.names import Columns
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, ask, gather
from fastclean.errors import DataError, OptionError
from fastclean.kernels import foresee_text
from fastclean.rules.base import Rule
from fastclean.rules.notation import PLACEHOLDER, DecimalMark, form_of, unit_key
from fastclean.rules.to_number import Numerals, no_number
from fastclean.stats.units import Units, Use, usual_units
from fastclean.steps.base import Footprint, Step, names, require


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

    def check(self) -> None:
        for unit in self._given_units():
            if form_of(f"{PLACEHOLDER} {unit}").power:
                raise OptionError(
                    f"units cannot hold {unit!r}: its scale is applied. Take that out."
                )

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
        foresee_text(context.rows_estimate, sum(is_label(context.schema[n]) for n in columns))
        units = yield from gather(self._units_of(name, context) for name in columns)
        return Numerals(
            dict(zip(columns, units)), self.decimal, blanks, blanks and self.units is not None
        )

    def _units_of(self, name: str, context: Context) -> Fit[tuple[str, ...]]:
        if not is_label(context.schema[name]):
            return self._given_units()
        found = yield from ask(Units(name, self.decimal))
        if bad := found.get(None):
            shown = ", ".join(map(repr, bad.examples))
            if self.on_error == "raise":
                raise DataError(f"{no_number(name)} There are {bad.rows:,}, such as {shown}.")
            context.notes.append(
                f"column {name!r} has {bad.rows:,} cell(s) that are no number, such as {shown}. "
                "They become null."
            )
        uses = {unit: use for unit, use in found.items() if unit is not None}
        if self.units is None:
            return _learned_units(name, uses)
        units = self._given_units()
        if others := [use for unit, use in uses.items() if unit not in units]:
            if self.on_error == "raise":
                raise _mixed_units(name, uses)
            context.notes.append(
                f"column {name!r} has numbers in other units: {_listed(others)}. They become null."
            )
        return units

    def _given_units(self) -> tuple[str, ...]:
        spellings = [self.units] if isinstance(self.units, str) else self.units or ()
        return tuple(dict.fromkeys([*map(unit_key, spellings), ""]))


def _learned_units(name: str, uses: dict[str, Use]) -> tuple[str, ...]:
    units = usual_units({unit: use.rows for unit, use in uses.items()})
    if not {*uses} <= {*units}:
        raise _mixed_units(name, uses)
    if doubtful := uses.get(units[0], Use()).doubtful:
        raise DataError(
            f"column {name!r} has cells such as {doubtful!r}, where a unit cannot be told from a "
            f"scale. Write a scale as a word, as in '5 million', or set units={units[0]!r} to "
            "keep the numbers as they are written."
        )
    return units


def _mixed_units(name: str, uses: dict[str, Use]) -> DataError:
    return DataError(
        f"column {name!r} has mixed units: {_listed(uses.values())}. Convert them, or list the "
        "spellings of its one unit in units=, with on_error='null' to blank the others."
    )


def _listed(uses: Iterable[Use]) -> str:
    commonest = sorted(uses, key=lambda use: -use.rows)[:6]
    return ", ".join(f"{use.examples[0]!r} ({use.rows:,} rows)" for use in commonest)
