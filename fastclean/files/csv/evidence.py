"""What some of a column's cells allow it to be, and how to say why it is no more than text."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from fastclean.files.csv.dates import ORDERS, dates_as, dates_in, is_date, runs_daily
from fastclean.files.csv.numbers import (
    code_among,
    is_integer,
    is_number,
    numbers_in,
    open_tenths,
)
from fastclean.files.csv.readings import MARKERS, Dates, Reading, other_mark

ANY = ""
"""The key of a reading that needs no decimal mark or date order."""
FORCE = "To read it as numbers, give it a dtype in schema=."
AS_MISSING = "If it means a missing value, add it to null_values=."

_ZERO, _NINE = b"09"

Place = tuple[int, int]
"""A row, and the line of the file on which it starts."""
Cells = dict[str, Place]
"""A column's distinct texts, and where each first appears."""


def is_value(text: str) -> bool:
    return is_number(text) or is_date(text)


def _shapes(values: Collection[str]) -> list[str]:
    """With 9 for every digit, but for a 0 at either end of a run of them.

    There are few, and a number's shape is a number of its kind.
    """
    codes = np.frombuffer(b"\xff".join(map(str.encode, values)), np.uint8)
    nines = (codes > _ZERO) & (codes <= _NINE)
    digits = nines | (codes == _ZERO)
    nines[1:-1] |= digits[:-2] & digits[1:-1] & digits[2:]
    joined = np.maximum(codes, nines * np.uint8(_NINE)).tobytes()
    return list(map(bytes.decode, dict.fromkeys(joined.split(b"\xff")))) if values else []


@dataclass
class Evidence:
    name: str
    values: Cells
    shapes: list[str]
    """Of the values."""
    markers: set[str]
    fits: dict[str, Reading] = field(default_factory=dict)
    """The readings that suit every value, by the decimal mark or date order that they assume."""
    code: str | None = None
    """The value that kept its digits from being numbers."""

    @classmethod
    def of(cls, name: str, cells: Cells, nulls: Collection[str]) -> Self:
        values = cells.copy()
        for text in nulls:
            values.pop(text, None)
        shapes = _shapes(values)
        if any(shape != shape.strip() for shape in shapes):
            padded, values = values, {}
            for text, place in padded.items():
                values.setdefault(text.strip(), place)
            shapes = _shapes(values)
        markers = {shape for shape in shapes if shape.lower() in MARKERS}
        for marker in markers:
            del values[marker]
        return cls(name, values, [shape for shape in shapes if shape not in markers], markers)

    def as_booleans(self) -> dict[str, Reading]:
        fits = all(value.lower() in ("true", "false") for value in self.shapes)
        return {ANY: Reading(pl.Boolean())} if fits else {}

    def as_numbers(self, takes_codes: bool) -> dict[str, Reading]:
        fits = numbers_in(self.shapes)
        if fits and not takes_codes:
            self.code = code_among(self.values, self.shapes, next(iter(fits.values())))
        if self.code:
            return {}
        tenths = open_tenths(self.values, self.shapes) if "." in fits and not takes_codes else None
        if tenths is not None:
            fits["."] = replace(fits["."], tenths=tenths)
        unmarked = len(fits) == 2 and not any(map(self.has, ".,．，"))
        return {ANY: fits["."]} if unmarked else {**fits}

    def has(self, mark: str) -> bool:
        return any(mark in shape for shape in self.shapes)

    def as_dates(self) -> dict[str, Reading]:
        found = {order: dates for order in ORDERS if (dates := dates_in(self.shapes, order))}
        if len(found) == len(ORDERS) and len({*found.values()}) == 1:
            found = {ANY: found["day-first"]}
        fits = self.fitting_dates(found)
        if "year-first" in fits and len(fits) > 1:
            texts = self._texts()
            return {o: each for o, each in fits.items() if runs_daily(each.read(texts)[0])} or fits
        return fits

    def fitting_dates(self, found: Mapping[str, Dates]) -> dict[str, Reading]:
        """Nanoseconds cannot reach the year 9999, which microseconds can if no digit is lost."""
        coarser = {key: dates_as(*each.formats) for key, each in found.items()}
        return self._fitting(found) or (self._fitting(coarser) if coarser != found else {})

    def _fitting(self, readings: Mapping[str, Reading]) -> dict[str, Reading]:
        return {key: each for key, each in readings.items() if self.misfit(each) is None}

    def misfit(self, reading: Reading) -> str | None:
        """The start of a sentence about the first value that it cannot read."""
        texts = self._texts()
        misfits = reading.read(texts)[1]
        return self.holds(texts[misfits[0]].__eq__) if len(misfits) else None

    def _texts(self) -> pl.Series:
        return pl.Series(list(self.values), dtype=pl.String)

    def holds(self, test: Callable[[str], object] = bool) -> str:
        """The start of a sentence about the first such value."""
        value = next(filter(test, self.values), next(iter(self.values)))
        shown, (row, line) = value if len(value) < 80 else value[:77] + "...", self.values[value]
        return f"column {self.name!r} holds {shown!r} in row {row} (line {line})"

    def why_text(self, decimal: str, order: str) -> str:
        if formats := [each.formats[0] for each in self.fits.values() if isinstance(each, Dates)]:
            options = " or ".join(f"date_format={each!r}" for each in formats)
            return (
                f"{self.holds()}, and its dates could be {' or '.join(self.fits)}. Pass {options}."
            )
        if self.code:
            return (
                f"{self.holds(self.code.__eq__)}, which looks like a code and would change as a "
                f"number, so it is text. {FORCE}"
            )
        if len(self.fits) == 2:
            return (
                f"{self.holds(lambda value: not is_integer(value))}, where the mark could be a "
                "decimal mark or a thousands separator. Pass decimal='.' or decimal=','."
            )
        if self.has(".") and self.has(",") and len(self.fits) == 1:
            [mark] = self.fits
            other = next(value for value in self.values if other_mark(mark) in value)
            return (
                f"{self.holds(lambda value: mark in value)}, and also {other!r}. Give them one "
                f"decimal mark, or pass decimal={mark!r} if the other separates thousands."
            )
        if not any(map(is_value, list(self.values)[:200])):
            return f"{self.holds()}, so it is text. Convert it with ToNumber, or leave it out."
        if not all(map(is_value, self.values)):
            return (
                f"{self.holds(lambda value: not is_value(value))}, which is no number or date, so "
                f"it is text. Correct the cell, or use ToNumber. {AS_MISSING} A totals or units "
                "row needs skip_footer=1 or skip_rows_after_header=1."
            )
        if (dates := dates_in(self.values, order)) and (misfit := self.misfit(dates)):
            return f"{misfit}, which is no date like the others. Check date_format=. {AS_MISSING}"
        return (
            f"{self.holds(lambda value: not is_number(value, decimal))}, which is no number where "
            f"the decimal mark is {decimal!r}. Correct the cell, or pass decimal= or date_format=."
        )
