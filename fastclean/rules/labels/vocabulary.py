"""Valid labels, and the spellings that stand for each."""

import collections
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from fastclean.errors import OptionError
from fastclean.rules.labels import everyday
from fastclean.rules.labels.folding import Key, fingerprint_key, loose_key, simple_key
from fastclean.rules.labels.places import Place, is_vocabulary, place_key, places

To = Literal["name", "code"]
Aliases = tuple[tuple[str, tuple[str, ...]], ...]


class Index:
    """Labels by the key of their spellings. A key that several labels share settles nothing."""

    def __init__(self, key: Callable[[str], str], spellings: Iterable[tuple[str, str]]) -> None:
        self.key = key
        self.labels: dict[str, set[str]] = {}
        for spelling, label in spellings:
            self.labels.setdefault(key(spelling), set()).add(label)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    places: dict[Place, str]
    """With the label of each."""
    spellings: dict[str, str]
    """The user's own labels and aliases, with the label that each stands for."""
    indexes: tuple[Index, ...]
    """From the strictest to the loosest."""
    country_codes: frozenset[str]
    """As `place_key` gives them, but for the user's own spellings and the likes of "usa"."""

    def candidates(self, value: str) -> set[str]:
        """The labels that the whole value could be a spelling of."""
        for index in self.indexes:
            if labels := index.labels.get(index.key(value)):
                return labels
        return set()

    def find(self, value: str) -> str | None:
        """The one label that the whole value is a spelling of.

        >>> [*map(vocabulary_of(("us_states",)).find, ["OH", "US-OH", "ohio.", "Ohoi"])]
        ['Ohio', 'Ohio', 'Ohio', None]
        """
        labels = self.candidates(value)
        return next(iter(labels)) if len(labels) == 1 else None


@functools.lru_cache(maxsize=16)
def vocabulary_of(
    entries: tuple[str, ...], aliases: Aliases = (), to: To = "name", key: Key = "simple"
) -> Vocabulary:
    """`entries` are names of vocabularies, such as "countries", and valid labels."""
    named = [place for entry in entries if is_vocabulary(entry) for place in places(entry)]
    labelled = _labels(list(dict.fromkeys(named)), to)
    spellings = {entry: entry for entry in entries if not is_vocabulary(entry)}
    if aliases:
        spellings |= _aliased(aliases, vocabulary_of(entries, (), to, key))
    own = [*spellings.items(), *((label, label) for label in labelled.values())]
    indexes = [Index(str, own), Index(simple_key, spellings.items())]
    if entries:
        indexes.append(Index(loose_key, spellings.items()))
        indexes.append(Index(_whole_key, _place_spellings(labelled)))
    if key == "fingerprint":
        names = [(name, label) for place, label in labelled.items() for name in place.names]
        indexes.append(Index(fingerprint_key, [*spellings.items(), *names]))
    codes = {code for place in labelled if place.is_country for code in place.codes}
    codes -= everyday.USUAL_COUNTRY_CODES | {*map(place_key, spellings if codes else ())}
    used = tuple(index for index in indexes if index.labels)
    return Vocabulary(labelled, spellings, used, frozenset(codes))


def _labels(named: Sequence[Place], to: To) -> dict[Place, str]:
    """Codes that two places share are given whole, as US-WA and AU-WA are."""
    if to == "name":
        return {place: place.name for place in named}
    uses = collections.Counter(place.short_code for place in named)
    return {p: p.short_code if uses[p.short_code] == 1 else p.code for p in named}


def _aliased(aliases: Aliases, valid: Vocabulary) -> dict[str, str]:
    """A label that the vocabulary lacks joins it."""
    spellings: dict[str, str] = {}
    for given, others in aliases:
        label = valid.find(given) or given
        for spelling in [label, *others]:
            if spellings.setdefault(spelling, label) != label:
                raise OptionError(
                    f"aliases give {spelling!r} to both {spellings[spelling]!r} and {label!r}. "
                    "Keep one."
                )
    return spellings


def _whole_key(value: str) -> str:
    """Namibia is "NA", but "na" and "N.A." are more likely to say that there is no answer."""
    key = place_key(value)
    doubtful = key in everyday.NOT_A_PLACE or simple_key(value) in everyday.LOOKALIKES
    return value.strip() if doubtful else key


def _place_spellings(labelled: dict[Place, str]) -> Iterator[tuple[str, str]]:
    countries = {country.code: country for country in places("countries")} if labelled else {}
    for place, label in labelled.items():
        spellings = [place.code, *place.names, *(code.upper() for code in place.codes)]
        yield from ((spelling, label) for spelling in spellings)
        if not place.is_country:  # as in "US-OH", "OH-USA" and "Ohio, United States"
            country = countries[place.country]
            for own in {place.name, place.short_code}:
                for outer in {*country.codes, *country.names}:
                    yield from [(f"{own}, {outer}", label), (f"{outer}, {own}", label)]
