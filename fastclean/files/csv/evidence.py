"""What some of a column's cells allow it to be, and how to say why it is no more than text."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import polars as pl

from fastclean.files.csv.dates import ORDERS, dates_in
from fastclean.files.csv.readings import (
    CODE,
    MARKERS,
    Dates,
    Numbers,
    Reading,
    grouped_number,
    respelled,
)

ANY = ""
"""The key of a reading that needs no decimal mark or date order."""
FORCE = "To read it as numbers, give it a dtype in schema=."
AS_MISSING = "If it means a missing value, add it to null_values=."

_INTEGER = re.compile("[+-]?[0-9]+").fullmatch
_CODE = re.compile(CODE).match
_IP_ADDRESS = re.compile(r"[12][0-9]{2}(?:\.[12][0-9]{2}){3}").fullmatch
"""Of those that could also be read as a number with thousands separators."""
_GROUPED = {mark: re.compile(grouped_number(mark)).match for mark in ".,"}
_PLAIN = {
    mark: re.compile(
        rf"[+-]?(?:(?:[0-9]++[{mark}]?[0-9]*+|[{mark}][0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity)", re.I
    ).fullmatch
    for mark in ".,"
}


class Place(NamedTuple):
    row: int
    line: int


Cells = dict[str, Place]
"""A column's distinct texts, and where each first appears."""


def is_value(text: str) -> bool:
    return is_number(text) or is_date(text)


def is_number(text: str, marks: str = ".,") -> bool:
    """With one of these as the decimal mark."""
    return any(_PLAIN[mark](text) or _GROUPED[mark](text) for mark in marks)


def is_date(text: str) -> bool:
    return dates_in([text], "day-first") is not None


def _is_code(text: str, among_fractions: bool = False) -> bool:
    """Whether it would lose a leading zero, or its last digits, as a number."""
    if len(text) < 16 or not _INTEGER(text):
        return bool(_CODE(text))
    if len(text) > 308 or _CODE(text):
        return True
    if among_fractions:
        return float(text) != int(text) and len(text.rstrip("0")) > 15
    return not -(2**63) <= int(text) < 2**63


@dataclass
class Evidence:
    name: str
    values: Cells = field(default_factory=dict)
    markers: set[str] = field(default_factory=set)
    fits: dict[str, Reading] = field(default_factory=dict)
    """The readings that suit every value, by the decimal mark or date order that they assume."""

    @classmethod
    def of(cls, name: str, cells: Cells, nulls: Collection[str]) -> Self:
        evidence = cls(name)
        for text, place in cells.items():
            if (value := text.strip()).lower() in MARKERS:
                evidence.markers.add(value)
            elif text not in nulls:
                evidence.values.setdefault(value, place)
        return evidence

    def as_booleans(self) -> dict[str, Reading]:
        fits = all(value.lower() in ("true", "false") for value in self.values)
        return {ANY: Reading(pl.Boolean())} if fits else {}

    def as_numbers(self, takes_codes: bool) -> dict[str, Reading]:
        if fits := _as_numbers(self.values, takes_codes):
            return {**fits}
        if not re.match(r"[-+−(.,\d]", next(iter(self.values))):
            return {}
        plain = self._texts().to_frame().select(respelled(pl.first())).to_series().to_list()
        # (1) or 5- alone may be a footnote or a grade.
        if any(re.fullmatch(r"\(\d+\)|\d+-", value) for value in self.values) and not any(
            "." in value or "," in value for value in plain
        ):
            return {}
        fits = _as_numbers(plain, takes_codes)
        return {mark: replace(each, respells=True) for mark, each in fits.items()}

    def as_dates(self) -> dict[str, Reading]:
        found = {order: dates for order in ORDERS if (dates := dates_in(self.values, order))}
        return self.fitting({ANY: found["day-first"]} if len({*found.values()}) == 1 else found)

    def fitting(self, readings: Mapping[str, Reading]) -> dict[str, Reading]:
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
        if self.fits.keys() == ORDERS.keys():
            one, other = (each.formats[0] for each in self.fits.values() if isinstance(each, Dates))
            return (
                f"{self.holds()}, and its dates could be day-first or month-first. "
                f"Pass date_format={one!r} or date_format={other!r}."
            )
        if len(self.fits) == 2:
            return (
                f"{self.holds(lambda value: not _INTEGER(value))}, where the mark could be a "
                "decimal mark or a thousands separator. Pass decimal='.' or decimal=','."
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
        if any(map(_is_code, self.values)):
            return f"{self.holds(_is_code)}, which looks like a code, so it is text. {FORCE}"
        return (
            f"{self.holds(lambda value: not is_number(value, decimal))}, which is no number where "
            f"the decimal mark is {decimal!r}. Correct the cell, or pass decimal= or date_format=."
        )


def _as_numbers(values: Collection[str], takes_codes: bool) -> dict[str, Numbers]:
    if not is_number(next(iter(values))):
        return {}
    odd = [value for value in values if not _INTEGER(value)]
    suspects = (value for value in values if value[0] in "0+" or len(value) > 15)
    if not takes_codes and (
        any(_is_code(value, bool(odd)) for value in suspects) or all(map(_IP_ADDRESS, values))
    ):
        return {}
    fits = {}
    for mark in ".,":
        grouped = not all(map(_PLAIN[mark], odd))
        if not grouped or all(is_number(value, mark) for value in odd):
            whole = all(
                mark not in each and len(each) < 23 and _GROUPED[mark](each) for each in odd
            )
            fits[mark] = Numbers(
                pl.Int64() if whole else pl.Float64(), decimal=mark, grouped=grouped
            )
    if fits and not any("." in value or "," in value for value in odd):
        return {ANY: fits["."]}
    return fits
