"""Choosing how to read each column, from some of its cells. What they leave open stays text."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import polars as pl

from fastclean.errors import FileError, OptionError
from fastclean.files.csv.dates import ORDERS, dates_as, dates_in, order_of
from fastclean.files.csv.readings import CODE, MARKERS, Dates, Numbers, Reading, grouped_number
from fastclean.files.options import ScanOptions


class Place(NamedTuple):
    row: int
    line: int

    def __str__(self) -> str:
        return f"row {self.row} (line {self.line})"


Cells = dict[str, Place]
"""A column's distinct texts, and where each first appears."""

_INTEGER = re.compile("[+-]?[0-9]{1,30}").fullmatch
_CODE = re.compile(CODE).match
_GROUPED = {mark: re.compile(grouped_number(mark)).match for mark in ".,"}
_PLAIN = {
    mark: re.compile(
        rf"[+-]?(?:(?:[0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity)", re.I
    ).fullmatch
    for mark in ".,"
}
_EMPTY = Reading(pl.Null())
_ANY = ""
"""The key of a reading that needs no decimal mark or date order."""


def is_value(text: str) -> bool:
    """Whether it looks like a number or a date."""
    return any(_is_number(text, mark) for mark in ".,") or bool(dates_in([text], "day-first"))


def _is_number(text: str, mark: str) -> bool:
    return len(text) < 400 and bool(_PLAIN[mark](text) or _GROUPED[mark](text))


def _is_code(text: str) -> bool:
    too_long = len(text) > 18 and _INTEGER(text[:30]) and text.lstrip("+-").isdigit()
    return bool(_CODE(text) or (too_long and (len(text) > 20 or not -(2**63) <= int(text) < 2**63)))


@dataclass
class _Column:
    name: str
    values: Cells
    markers: set[str]
    given: pl.DataType | None
    hinted: str | None
    """Its dtype in the file that a fit was made on."""
    fits: dict[str, Reading] = field(default_factory=dict)
    """The readings that suit every value, by the decimal mark or date order that they assume."""

    def first(self, test: Callable[[str], object] = bool) -> str:
        """The start of a sentence about the first such value."""
        value = next(filter(test, self.values), next(iter(self.values)))
        shown = value if len(value) < 80 else value[:77] + "..."
        return f"column {self.name!r} holds {shown!r} in {self.values[value]}"


class Inference:
    def __init__(
        self,
        sample: Mapping[str, Cells],
        options: ScanOptions,
        hints: Mapping[str, Any],
        separator: str,
    ) -> None:
        self._options, self._hints = options, hints
        self._nulls = options.nulls or tuple(hints.get("null_values", ()))
        self._date_format = options.date_format or hints.get("date_format")
        given = options.dtypes(sample)
        hinted = {name.strip().casefold(): kind for name, kind in hints.get("types", {}).items()}
        self._columns = [
            self._examine(name, cells, given.get(name), hinted.get(name.casefold()))
            for name, cells in sample.items()
        ]
        self.decimal = options.decimal or self._decimal(separator)
        self.order = order_of(options.date_format or "") or self._order()
        self._usual_markers = {m for each in self._columns if each.fits for m in each.markers}
        self.readings = {c.name: replace(self._choose(c), nulls=self._nulls) for c in self._columns}

    def detected(self) -> dict[str, Any]:
        settled = {n: r for n, r in self.readings.items() if not r.rivals}
        found = {
            "decimal": self.decimal,
            "date_order": self.order,
            "date_format": self._date_format,
            "null_values": list(self._nulls),
            "types": {name: str(reading.dtype.base_type()) for name, reading in settled.items()},
        }
        return {name: value for name, value in found.items() if value not in (None, [])}

    def check_date_format(self) -> None:
        spelling = self._options.date_format
        used = (getattr(reading, "formats", ()) for reading in self.readings.values())
        if spelling and any(c.values for c in self._columns) and not any(
            spelling in formats or any(each.startswith(spelling) for each in formats)
            for formats in used
        ):  # fmt: skip
            near = [c.first() for c in self._columns if dates_in(list(c.values)[:1], "day-first")]
            example = f": {near[0]}" if near else ""
            raise OptionError(f"date_format={spelling!r} fits no column{example}. Correct it.")

    def _examine(
        self, name: str, cells: Cells, given: pl.DataType | None, hinted: str | None
    ) -> _Column:
        column = _Column(name, {}, set(), given, hinted)
        for text, place in cells.items():
            if (value := text.strip()).lower() in MARKERS:
                column.markers.add(value)
            elif text not in self._nulls:
                column.values.setdefault(value, place)
        if column.values and given != pl.String:
            column.fits = self._as_asked(column) or _as_numbers(column) or _as_dates(column)
        if column.values and all(value.lower() in ("true", "false") for value in column.values):
            column.fits = {_ANY: Reading(pl.Boolean())}
        return column

    def _as_asked(self, column: _Column) -> dict[str, Reading]:
        if not self._date_format or (column.given and not column.given.is_temporal()):
            return {}
        reading = dates_as(self._date_format)
        if not self._options.date_format and order_of(self._date_format):
            return _as_dates(column) or _fitting({_ANY: reading}, column)  # a hint only fills in
        try:
            return _fitting({_ANY: reading}, column)
        except pl.exceptions.PolarsError as error:
            raise OptionError(f"date_format={self._date_format!r} is not valid: {error}") from None

    def _votes(self, choices: Iterable[str]) -> Counter[str]:
        sure = (next(iter(column.fits)) for column in self._columns if len(column.fits) == 1)
        return Counter(choice for choice in sure if choice in choices)

    def _decimal(self, separator: str) -> str | None:
        if votes := self._votes([".", ","]):
            return max(",." if separator == ";" else ".,", key=votes.__getitem__)
        hint = self._hints.get("decimal")
        if hint in (".", ",") and self._hints.get("separator", separator) == separator:
            return str(hint)
        # 1.234 is in doubt only where semicolons suggest that the comma is the decimal mark.
        pointed = any("," in c.fits and "." in "".join(c.values) for c in self._columns)
        return "." if pointed and separator != ";" else hint

    def _order(self) -> str | None:
        votes = self._votes(ORDERS)
        return next(iter(votes)) if len(votes) == 1 else self._hints.get("date_order")

    def _choose(self, column: _Column) -> Reading:
        fits = column.fits
        reading = fits.get(_ANY) or fits.get(self.decimal or _ANY) or fits.get(self.order or _ANY)
        if reading is None and len(fits) == 1 and fits.keys() <= ORDERS.keys():
            [reading] = fits.values()
        if column.given is not None:
            return self._as_given(column, column.given, reading)
        if column.hinted == "String":
            return Reading(why=f"column {column.name!r} was text when the fit was made. {_FORCE}")
        if not column.values:
            return self._without_values(column)
        if reading is None:
            rivals = tuple(fits.values()) if len(fits) > 1 else ()
            return Reading(why=self._why_text(column), rivals=rivals)
        if isinstance(reading, Numbers):
            dtype = pl.Float64() if column.hinted == "Float64" else reading.dtype
            return replace(reading, dtype=dtype, decimal=self.decimal or ".")
        if column.hinted == "Datetime" and reading.dtype == pl.Date:
            return replace(reading, dtype=pl.Datetime("us"))
        return reading

    def _without_values(self, column: _Column) -> Reading:
        if column.hinted in ("Int64", "Float64"):
            return Numbers(getattr(pl, column.hinted)(), decimal=self.decimal or ".")
        if column.hinted in ("Date", "Datetime"):
            return dates_as("%Y-%m-%d" if column.hinted == "Date" else "%Y-%m-%dT%H:%M:%S")
        if column.hinted == "Boolean":
            return Reading(pl.Boolean())
        if words := column.markers - self._usual_markers - {"", *self._nulls}:
            why = f"column {column.name!r} holds only {min(words)!r}, so it is text. {_AS_MISSING}"
            return Reading(why=why, rivals=(_EMPTY,))
        return Reading(pl.Null(), rivals=(_EMPTY,))

    def _as_given(self, column: _Column, dtype: pl.DataType, found: Reading | None) -> Reading:
        reading = Reading(dtype)
        if len(column.fits) > 1 and found is None and (dtype.is_numeric() or dtype.is_temporal()):
            raise FileError(self._why_text(column))
        if dtype.is_numeric():
            grouped = isinstance(found, Numbers) and found.grouped
            reading = Numbers(dtype, decimal=self.decimal or ".", grouped=grouped, takes_codes=True)
        elif dtype == pl.Time:
            reading = Dates(dtype, formats=("%H:%M:%S%.f", "%H:%M", "%H.%M.%S"))
        elif dtype in (pl.Date, pl.Datetime):
            formats = found.formats if isinstance(found, Dates) else ("%Y-%m-%d",)
            reading = Dates(dtype, formats=formats)
        try:
            misfit = _misfit(reading, column)
        except pl.exceptions.PolarsError:
            raise OptionError(f"column {column.name!r} cannot be read as {dtype}.") from None
        if misfit is not None:
            raise FileError(
                f"{column.first(misfit.__eq__)}, which is not {dtype}. Change schema=, or add it "
                "to null_values=."
            )
        return reading

    def _why_text(self, column: _Column) -> str | None:
        if column.fits.keys() == ORDERS.keys():
            formats = [getattr(reading, "formats", "?")[0] for reading in column.fits.values()]
            return (
                f"{column.first()}, and its dates could be day-first or month-first. Pass "
                f"date_format={formats[0]!r} or date_format={formats[1]!r}."
            )
        if len(column.fits) == 2:
            return (
                f"{column.first(lambda value: not _INTEGER(value))}, where the mark could be a "
                "decimal mark or a thousands separator. Pass decimal='.' or decimal=','."
            )
        if not any(map(is_value, list(column.values)[:1000])):
            return f"{column.first()}, so it is text. Convert it with ToNumber, or leave it out."
        if not all(map(is_value, column.values)):
            word = column.first(lambda value: not is_value(value))
            return (
                f"{word}, which is no number or date, so it is text. Correct the cell, or use "
                f"ToNumber. {_AS_MISSING} A totals or units row needs skip_footer=1 or "
                "skip_rows_after_header=1."
            )
        return self._why_unlike(column)

    def _why_unlike(self, column: _Column) -> str:
        """For values that are each a number or a date."""
        if dates := dates_in(column.values, self.order or "day-first"):
            misfit = _misfit(dates, column) or ""
            return f"{column.first(misfit.__eq__)}, which is no date like the others. {_AS_MISSING}"
        if any(map(_is_code, column.values)):
            return f"{column.first(_is_code)}, which looks like a code, so it is text. {_FORCE}"
        mark = self.decimal or "."
        return (
            f"{column.first(lambda value: not _is_number(value, mark))}, which is no number where "
            f"the decimal mark is {mark!r}. Correct the cell, or pass decimal= or date_format=."
        )


_FORCE = "To read it as numbers, give it a dtype in schema=."
_AS_MISSING = "If it means a missing value, add it to null_values=."


def _as_numbers(column: _Column) -> dict[str, Reading]:
    values = column.values
    if not any(_is_number(next(iter(values)), mark) for mark in ".,"):
        return {}
    odd = [value for value in values if not _INTEGER(value)]
    # Among fractions, a long run of digits is only a large number.
    if column.given is None and any(map(_CODE if odd else _is_code, values)):
        return {}
    if not odd:
        return {_ANY: Numbers(pl.Int64())}
    fits: dict[str, Reading] = {}
    for mark in ".,":
        if all(_is_number(value, mark) for value in odd):
            grouped = not all(map(_PLAIN[mark], odd))
            whole = all(mark not in value and _GROUPED[mark](value) for value in odd)
            dtype = pl.Int64() if whole and max(map(len, values)) < 23 else pl.Float64()
            fits[mark] = Numbers(dtype, decimal=mark, grouped=grouped)
    if not any("." in value or "," in value for value in odd):
        return {_ANY: fits["."]} if fits else {}
    return fits


def _as_dates(column: _Column) -> dict[str, Reading]:
    found = {order: dates_in(column.values, order) for order in ORDERS}
    if (first := found["day-first"]) is None:
        return {}
    if first == found["month-first"]:
        return _fitting({_ANY: first}, column)
    return _fitting({order: dates for order, dates in found.items() if dates}, column)


def _fitting(readings: Mapping[str, Reading], column: _Column) -> dict[str, Reading]:
    return {key: each for key, each in readings.items() if _misfit(each, column) is None}


def _misfit(reading: Reading, column: _Column) -> str | None:
    cells = pl.Series(list(column.values), dtype=pl.String)
    misfits = reading.read(cells)[1]
    return cells[misfits[0]] if len(misfits) else None
