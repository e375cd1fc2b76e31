"""What a column's labels suggest: gaps, numbers, spellings of one another, or places."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
import polars as pl

from fastclean.rules.labels.folding import simple_key
from fastclean.rules.labels.vocabulary import vocabulary_of
from fastclean.rules.notation import DecimalMark
from fastclean.rules.numerals import read_numbers
from fastclean.stats.units import usual_units

LABEL, ROWS = "label", "rows"
Counted = tuple[str, int]

_ALWAYS_GAPS = {
    "", "?", "??", "n/a", "#n/a", "n.a", "n.a.", "<na>", "nan", "null", "\\n", "missing",
    "unknown", "undefined", "not available", "no data", "-999", "-9999",
}  # fmt: skip
_SOMETIMES_GAPS = {"na", "none", "nil", "empty", "blank", "-", "--", "---", "–", "—", ".", ".."}
"""Beside a few other labels, these may be answers in their own right."""
_MANY_LABELS = 20
_NUMERIC_SHARE = 0.8
_SCREENED = 200  # the commonest labels, on which a costly test is tried first
_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|key|index|uuid|no|code|zip|zipcode|postcode|phone))$"
    r"|[a-z](Id|ID|Code|Number)$|^(Unnamed: 0)?$"
)
_VOCABULARIES = {
    "us_states": ("US states", re.compile("state|province", re.IGNORECASE)),
    "countries": ("countries", re.compile("countr|nation", re.IGNORECASE)),
}


@dataclass(frozen=True)
class Numerals:
    rows: int
    example: str
    decimal: DecimalMark
    units: list[str]
    must_name_unit: bool
    """Whether `ToNumber` would refuse to learn it."""
    strays: Sequence[Counted]
    """The commonest cells that are not numbers in those units."""
    distinct_strays: int | None


@dataclass(frozen=True)
class Places:
    vocabulary: str
    noun: str
    rows: int
    synonyms: Sequence[str]
    """The spellings of the commonest place that has several."""
    others: Sequence[Counted]


@dataclass(frozen=True)
class Traits:
    codes: Sequence[Counted]
    """Labels that stand for a gap."""
    numbers: Numerals | None
    spellings: Sequence[Sequence[Counted]]
    """Groups of labels that `Harmonize` would merge, each with its commonest first."""
    places: Places | None
    looks_unique: bool


def is_identifier_name(name: str) -> bool:
    return bool(_IDENTIFIER.search(name))


def traits_of(name: str, labels: pl.DataFrame, present: int) -> Traits:
    """`labels` has `LABEL` and `ROWS`, commonest first. They may not cover all `present` cells."""
    key = pl.col(LABEL).str.strip_chars().str.to_lowercase()
    is_gap = key.is_in(_ALWAYS_GAPS | _SOMETIMES_GAPS)
    rest = labels.filter(~is_gap)
    filled = present - int(labels.filter(is_gap)[ROWS].sum())
    numbers = None if is_identifier_name(name) else _numerals(labels, rest, filled)
    places = None if numbers else _places(name, rest, filled)
    # Among other two-letter codes, "NA" is Namibia or North America.
    are_codes = rest[LABEL].str.len_chars().median() == 2
    if not numbers and (rest.height < _MANY_LABELS or are_codes):
        is_gap = key.is_in(_ALWAYS_GAPS)
    is_worded = bool(rest[LABEL].head(_SCREENED).str.contains(" ").any())
    return Traits(
        codes=labels.filter(is_gap).rows(),
        numbers=numbers,
        spellings=[] if numbers else _spellings(rest),
        places=places,
        looks_unique=not (numbers or is_worded) and rest.height >= 0.95 * present,
    )


def _numerals(labels: pl.DataFrame, rest: pl.DataFrame, filled: int) -> Numerals | None:
    screened = rest[LABEL].head(_SCREENED)
    if not screened.str.contains(r"^\D{0,5}\d").sum() > len(screened) / 4:
        return None
    if rest[LABEL].str.contains(r"^(0\d+|\d{16,})$").sum() > rest.height / 100:
        return None  # postcodes and account numbers, which are text for a reason
    best = max((_read(labels, mark) for mark in get_args(DecimalMark)), key=lambda n: n.rows)
    return best if best.rows >= _NUMERIC_SHARE * filled else None


def _read(labels: pl.DataFrame, decimal: DecimalMark) -> Numerals:
    reading = read_numbers(labels[LABEL], decimal)
    ranked: dict[str, int] = {}
    for form, rows in zip(reading.forms, np.bincount(reading.places, labels[ROWS]).tolist()):
        if form.unit is not None:
            ranked[form.unit] = ranked.get(form.unit, 0) + int(rows)
    units = [*usual_units(ranked)]
    fits = reading.where(lambda form: form.unit in units)
    numbers, strays = labels.filter(fits), labels.filter(~fits)
    return Numerals(
        rows=int(numbers[ROWS].sum()),
        example=next(iter(numbers[LABEL]), ""),
        decimal=decimal,
        units=units,
        must_name_unit=not {*ranked} <= {*units} or any(f.is_doubtful for f in reading.forms),
        strays=strays.head(5).rows(),
        distinct_strays=strays.height,
    )


def _spellings(labels: pl.DataFrame) -> list[list[Counted]]:
    groups: dict[str, list[Counted]] = {}
    for label, rows in labels.iter_rows():
        groups.setdefault(simple_key(label), []).append((label, rows))
    merged = [group for group in groups.values() if len(group) > 1]
    # Case-sensitive codes, such as short random keys, collide by chance.
    is_by_chance = labels.height > 1000 and all(group[0][1] <= 2 * group[1][1] for group in merged)
    return [] if is_by_chance else merged


def _places(name: str, labels: pl.DataFrame, filled: int) -> Places | None:
    screened = labels.head(_SCREENED)
    if labels.height < 2 or not screened[ROWS].sum() >= filled / 2:
        return None
    found = []
    for vocabulary, (noun, hint) in _VOCABULARIES.items():
        find, hinted = vocabulary_of((vocabulary,)).find, bool(hint.search(name))
        spellings: dict[str | None, list[Counted]] = {}
        for label, rows in labels.head(10 * _SCREENED).iter_rows():
            spellings.setdefault(find(label), []).append((label, rows))
        others = spellings.pop(None, [])
        matched = [counted for group in spellings.values() for counted in group]
        if _are_places(matched, len(spellings), len(others), filled, hinted):
            synonyms = next((group for group in spellings.values() if len(group) > 1), [])
            rows = sum(count for _, count in matched)
            places = Places(vocabulary, noun, rows, [label for label, _ in synonyms], others[:5])
            found.append(((rows, hinted), places))
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _are_places(matched: list[Counted], places: int, others: int, filled: int, hint: bool) -> bool:
    """Airlines and sizes have short codes too, so codes alone need a near-perfect match."""
    share = sum(rows for _, rows in matched) / filled
    if hint:
        return share >= 0.5
    if sum(len(label) > 3 for label, _ in matched) >= 2:
        return share >= 0.7 and places >= 2
    return share >= 0.9 and places >= 5 and others <= len(matched) / 5
