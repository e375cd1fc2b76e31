"""Countries and their subdivisions, from ISO 3166, with the ways that people write them."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

lazy import pycountry

from fastclean.errors import OptionError, did_you_mean
from fastclean.rules.labels import everyday
from fastclean.rules.labels.folding import words

_SUBDIVISIONS = "subdivisions:"
_LONGEST_CODE = 4
_HYPHEN = re.compile(r"(?<=[^\W\d])-(?=[^\W\d])")
_SAME_WORDS = {"&": "and", "saint": "st"}
_SHORT_FORMS = {"north": "n", "south": "s", "east": "e", "west": "w"}


@dataclass(frozen=True)
class Place:
    code: str
    """Such as "US" or "US-OH". A city has only its country's, as in "US-"."""
    name: str
    names: frozenset[str]
    """As `place_key` gives them."""
    codes: frozenset[str]
    """The same for spellings too short to be told from a word."""

    @property
    def country(self) -> str:
        return self.code[:2]

    @property
    def is_country(self) -> bool:
        return self.code == self.country

    @property
    def is_city(self) -> bool:
        return not self.short_code

    @property
    def short_code(self) -> str:
        return self.code.rpartition("-")[2]


def is_vocabulary(name: str) -> bool:
    return name in ("countries", "us_states") or name.startswith(_SUBDIVISIONS)


@functools.cache
def places(vocabulary: str) -> tuple[Place, ...]:
    """Of "countries", "us_states" or, for instance, "subdivisions:CA"."""
    if vocabulary == "countries":
        return tuple(map(_country, pycountry.countries))
    code = vocabulary.removeprefix(_SUBDIVISIONS).upper()
    found: Any = None
    if vocabulary == "us_states":
        found = pycountry.subdivisions.get(country_code="US")  # type: ignore[no-untyped-call]
        found = [state for state in found if state.type != "Outlying area"]
    elif vocabulary.startswith(_SUBDIVISIONS):
        found = pycountry.subdivisions.get(country_code=code)  # type: ignore[no-untyped-call]
    if not found:
        hint = did_you_mean(vocabulary, ["countries", "us_states", "subdivisions:CA"])
        raise OptionError(
            f"there is no vocabulary {vocabulary!r}. {hint} Subdivisions go by a country's "
            "two-letter code, and your own labels go in a list."
        )
    return tuple(sorted(map(_subdivision, found), key=lambda place: place.code))


@functools.cache
def world() -> tuple[Place, ...]:
    """Every country and subdivision, and a few cities."""
    cities = (
        Place(f"{country}-", name, frozenset([place_key(name)]), frozenset())
        for country, names in everyday.CITIES.items()
        for name in names
    )
    return (*places("countries"), *map(_subdivision, pycountry.subdivisions), *cities)


def place_words(text: str) -> list[str]:
    """As `words`, but a hyphen parts any two letters, and "&" and "Saint" have one form."""
    found = words(_HYPHEN.sub(" ", text).replace("&", " & "))
    return [_SAME_WORDS.get(word.lower(), word) for word in found]


def place_key(text: str) -> str:
    """
    >>> place_key("The Gambia"), place_key("Saint Kitts & Nevis")
    ('gambia', 'st kitts and nevis')
    """
    return " ".join(place_words(text)).lower().removeprefix("the ")


def _country(country: Any) -> Place:
    name = getattr(country, "common_name", country.name)
    names = [name, *_variants(country.name), getattr(country, "official_name", name)]
    return _place(country.alpha_2, name, names, [country.alpha_2, country.alpha_3])


def _subdivision(subdivision: Any) -> Place:
    code, name = subdivision.code, re.sub(r" ?(\[.*\]|†)", "", subdivision.name)
    names = [*_variants(name), *re.findall(r"\[(\D*?)(?: ?[A-Z]{2}-\w+)?\]", subdivision.name)]
    if subdivision.type in ("State", "Province"):
        names += [f"{name} {subdivision.type}", f"{subdivision.type} of {name}"]
    return _place(code, name, [*names, subdivision.name], [code.partition("-")[2]])


def _variants(name: str) -> Iterator[str]:
    """ISO writes "Korea, Republic of" and "Falkland Islands (Malvinas)"."""
    yield name
    yield re.sub(r" \(.*?\)", "", name)
    head, comma, tail = name.partition(", ")
    if comma:
        yield f"{tail} {head}"


def _place(code: str, name: str, names: list[str], codes: list[str]) -> Place:
    for other in everyday.NAMES.get(code, ()):
        (codes if len(other) <= _LONGEST_CODE else names).append(other)
    keys = {*map(place_key, names)} - {""}
    for first, _, rest in [key.partition(" ") for key in keys]:
        if rest and first in _SHORT_FORMS:
            keys.add(f"{_SHORT_FORMS[first]} {rest}")
    return Place(code, name, frozenset(keys), frozenset(map(place_key, codes)))
