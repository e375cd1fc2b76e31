"""The one valid label in a longer value, such as "Chicago, IL".

A miss leaves a value as it is and a false match corrupts it, so every doubt ends in a miss.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rapidfuzz.distance import OSA

from fastclean.rules.labels import everyday
from fastclean.rules.labels.places import Place, place_key, place_words, world
from fastclean.rules.labels.vocabulary import Vocabulary

_PARTS = re.compile(r"[;|()\[\]!?\n]|[,:/](?!\d)|(?<!\d)[,:/]|\s[-–—]+\s")
_LONGEST_CODE = 3
_LONGEST_VALUE = 300  # a longer one is prose, which may mention a label without being it
_CODED_ADDRESSES = {"US", "CA", "AU"}  # where an address ends in a subdivision's code
_FILLERS = {"of", "the", "and"}


@dataclass
class _Term:
    """What a name or a code can stand for."""

    labels: set[str] = field(default_factory=set)
    own: list[Place] = field(default_factory=list)
    """The places behind those labels."""
    places: list[Place] = field(default_factory=list)
    """All the places in the world that go by it."""


@dataclass(frozen=True)
class _Mention:
    term: _Term
    start: int
    stop: int
    is_code: bool = False


class _Text:
    """A value's words, in the parts that commas and the like divide it into."""

    def __init__(self, value: str) -> None:
        self.written: list[str] = []
        self.breaks = {0}
        for part in _PARTS.split(value):
            self.written += place_words(part)
            self.breaks.add(len(self.written))
        self.words = [word.lower() for word in self.written]
        self.has_lower_case = not value.isupper()

    def before(self, mention: _Mention) -> str:
        return "" if mention.start in self.breaks else self.words[mention.start - 1]

    def after(self, mention: _Mention) -> str:
        return "" if mention.stop in self.breaks else self.words[mention.stop]

    def is_part(self, start: int, stop: int) -> bool:
        return start in self.breaks and stop in self.breaks

    def ends_part(self, mention: _Mention) -> bool:
        """A postal code may follow."""
        after = self.after(mention)
        return not after or (len(after) > 2 and any(map(str.isdigit, after)))


class Extractor:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._places = vocabulary.places
        self._names: dict[str, _Term] = {}
        self._codes: dict[str, _Term] = {}
        for place in world():
            for term in self._terms(place):
                term.places.append(place)
                if place in vocabulary.places:
                    term.labels.add(vocabulary.places[place])
                    term.own.append(place)
        for spelling, label in vocabulary.spellings.items():
            key = place_key(spelling)
            terms = self._codes if len(key) <= _LONGEST_CODE and " " not in key else self._names
            term = terms.setdefault(key, _Term())
            named = [place for place, own in vocabulary.places.items() if own == label]
            term.labels, term.own = {label}, named or self._places_called(label)
        self._most_words = max(name.count(" ") for name in self._names) + 1
        self._longer: dict[str, list[str]] = {}
        for name in self._names:
            for word in name.split() if " " in name else ():
                self._longer.setdefault(word, []).append(name)

    def find(self, value: str) -> str | None:
        if len(value) > _LONGEST_VALUE:
            return None
        text = _Text(value)
        mentions = [*self._mentions(text)]
        own = [m for m in mentions if m.term.labels and self._counts(m, text)]
        own = [m for m in own if not any(_is_state_in(m, outer, text) for outer in own)]
        labels = {label for mention in own for label in mention.term.labels}
        named = {i for m in mentions if m.stop - m.start > 1 for i in range(m.start, m.stop)}
        loose = {word for index, word in enumerate(text.words) if index not in named}
        if len(labels) != 1 or any(self._is_cut_short(mention, text, loose) for mention in own):
            return None
        if all(self._is_place(m) and _is_in_longer_name(m, mentions, text) for m in own):
            return None
        others = [mention for mention in mentions if mention.term.labels != labels]
        return None if own[0].term.own and _is_elsewhere(own, others, text) else labels.pop()

    def _is_place(self, mention: _Mention) -> bool:
        """A user's own label, such as "North", may be some region's name only by chance."""
        return any(place in self._places or _is_well_known(place) for place in mention.term.own)

    def _terms(self, place: Place) -> Iterator[_Term]:
        yield from (self._names.setdefault(name, _Term()) for name in place.names)
        yield from (self._codes.setdefault(c, _Term()) for c in place.codes if c.isalpha())

    def _places_called(self, label: str) -> list[Place]:
        return self._names.get(place_key(label), _Term()).places

    def _mentions(self, text: _Text) -> Iterator[_Mention]:
        """The longest name wins, so "West Virginia" and "New Mexico" hide the names in them."""
        start = 0
        while start < len(text.words):
            mention = self._mention_at(start, text)
            if mention and not (mention.term.places and _is_namesake(mention, text)):
                yield mention
            start = mention.stop if mention else start + 1

    def _mention_at(self, start: int, text: _Text) -> _Mention | None:
        for stop in range(min(start + self._most_words, len(text.words)), start, -1):
            term = self._names.get(" ".join(text.words[start:stop]))
            if term and (
                text.is_part(start, stop) or text.breaks.isdisjoint(range(start + 1, stop))
            ):
                return _Mention(term, start, stop)
        term = self._codes.get(text.words[start])
        return _Mention(term, start, start + 1, is_code=True) if term else None

    def _counts(self, mention: _Mention, text: _Text) -> bool:
        if not everyday.DENIALS.isdisjoint(text.words[max(mention.start - 3, 0) : mention.start]):
            return False
        if _is_country(mention) and text.before(mention) in everyday.DIRECTIONS:
            return False
        return not mention.is_code or _is_meant_as_code(mention, text)

    def _is_cut_short(self, mention: _Mention, text: _Text, loose: set[str]) -> bool:
        """Whether loose words make it a longer name, as in "Virginia, West" or "Wst Virginia"."""
        words = text.words[mention.start : mention.stop]
        return not mention.is_code and any(
            OSA.distance(word, missing) <= (min(len(word), len(missing)) > 2)
            for name in self._longer.get(words[0], ())
            if f" {' '.join(words)} " in f" {name} "
            and self._names[name].labels != mention.term.labels
            for missing in {*name.split()} - {*words} - _FILLERS
            for word in loose - {*words}
        )


@functools.lru_cache(maxsize=4)
def extractor_of(vocabulary: Vocabulary) -> Extractor:
    return Extractor(vocabulary)


def _is_country(mention: _Mention) -> bool:
    return bool(mention.term.own) and all(place.is_country for place in mention.term.own)


def _is_well_known(place: Place) -> bool:
    return place.is_country or place.country in _CODED_ADDRESSES


def _is_in_longer_name(mention: _Mention, mentions: Sequence[_Mention], text: _Text) -> bool:
    """As in "Texas Instruments" and "Denzel Washington", but not "Austin Texas" or "Ohio USA"."""
    related = [
        other
        for other in mentions
        if other.term.labels == mention.term.labels
        or any(_agrees(place, mention.term.own) for place in other.term.places)
    ]
    before, after = text.before(mention), text.after(mention)
    part_end = min(end for end in text.breaks if end >= mention.stop)
    is_led = not (
        not before
        or before in everyday.LINKS | everyday.DIRECTIONS | {"county", "co"}
        or any(other.stop == mention.start for other in related)
    )
    is_followed = not (
        text.ends_part(mention)
        or after in everyday.LINKS
        or text.words[part_end - 1] == "county"
        or any(other.start == mention.stop for other in related)
    )
    if " ".join(text.words[mention.start : mention.stop]) in everyday.OTHER_MEANINGS:
        return is_led or is_followed
    # In "Ohio resident", the change of case shows where the name ends.
    return is_followed and (
        text.written[mention.start].islower() or after != text.written[mention.stop]
    )


def _is_namesake(mention: _Mention, text: _Text) -> bool:
    """As in "Washington County", "Kansas City", "Lake Ontario" and "America, Latin"."""
    if mention.is_code or (mention.term.labels and not mention.term.own):
        return False
    inverted = " ".join(text.words[mention.stop :]) in everyday.QUALIFIERS
    qualified = inverted or text.before(mention) in everyday.QUALIFIERS
    return qualified or text.after(mention) in everyday.FEATURES


def _is_meant_as_code(mention: _Mention, text: _Text) -> bool:
    """The more a code is like a word, the more its case and position must set it apart."""
    word, before = text.words[mention.start], text.before(mention)
    capitals, last = text.written[mention.start].isupper(), text.ends_part(mention)
    alone, stands_out = last and not before, capitals and text.has_lower_case
    if before[-1:].isdigit() and len(before) < 5:  # a quantity, as in "5 mi" and "500 BC"
        return False
    stands_out &= word not in everyday.CAPITALISED_WORDS
    if word == "la":  # in "Downtown LA" it is a city
        return alone and mention.start > 0
    if word in everyday.USUAL_COUNTRY_CODES and stands_out:
        return True
    if word in everyday.COMMON_WORDS or len(word) == 1:
        after_name = (
            text.written[mention.start - 1].istitle() and before not in everyday.COMMON_WORDS
        )
        return capitals and last and mention.start > 0 and (alone or (stands_out and after_name))
    if word in everyday.RARE_WORDS:
        return (alone and (capitals or mention.start > 0)) or (stands_out and last)
    if _is_country(mention) and word not in everyday.USUAL_COUNTRY_CODES:
        return capitals and last
    return last or stands_out


def _is_elsewhere(own: Sequence[_Mention], others: Sequence[_Mention], text: _Text) -> bool:
    """Whether the rest of the value speaks against the place that was found."""
    first, found = own[0], own[0].term.own
    homes = {place.country for place in found}
    rivals = {place.country for mention in own for place in mention.term.places} - homes
    confirmed = False
    for other in others:
        if any(_agrees(place, found) for place in other.term.places):
            confirmed |= not other.is_code
        elif other.start >= first.stop and _is_address_end(other, first, text):
            return True  # "Lebanon, Pennsylvania"
        elif not other.is_code and rivals & {place.country for place in other.term.places}:
            return True  # "Tbilisi, Georgia", and "Berlin, DE"
    return not confirmed and all(_may_be_a_state(mention, text) for mention in own)


def _agrees(other: Place, found: Sequence[Place]) -> bool:
    """Whether one of the two can lie in the other."""
    return any(
        other.country == place.country and (place.is_country or other.is_country or other.is_city)
        for place in found
    )


def _is_address_end(mention: _Mention, found: _Mention, text: _Text) -> bool:
    """Addresses run from small to large, so an earlier name is then only a town's."""
    if not text.ends_part(mention):
        return False
    set_apart = mention.start in text.breaks or mention.start == found.stop
    if not mention.is_code:
        return set_apart or mention.stop == len(text.words)
    usual = any(map(_is_well_known, mention.term.places))
    return usual and (set_apart or text.written[mention.start].isupper())


def _is_state_in(mention: _Mention, outer: _Mention, text: _Text) -> bool:
    """As "IL" is in "Chicago, IL, USA", where it does not stand for a second country."""
    homes = {place.code for place in outer.term.own} - {p.code for p in mention.term.own}
    within = any(place.country in homes for place in mention.term.places)
    return within and mention.start < outer.start and _may_be_a_state(mention, text)


def _may_be_a_state(mention: _Mention, text: _Text) -> bool:
    """A country that needs confirming: "Chicago, IL" is not Israel, nor "Atlanta, Georgia" GE."""
    word = text.words[mention.start]
    if not _is_country(mention) or word in everyday.USUAL_COUNTRY_CODES:
        return False
    if mention.is_code:
        return len(word) == 2 or word in everyday.COMMON_WORDS
    countries = {place.code for place in mention.term.own}  # Guam is both, but one place
    return any(
        place.country in _CODED_ADDRESSES and place.short_code not in countries
        for place in mention.term.places
    )
