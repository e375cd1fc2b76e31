"""From a spelling to its label, by whichever means the options allow."""

import functools
from collections.abc import Iterator, Sequence

import msgspec

from fastclean.rules.labels import everyday
from fastclean.rules.labels.extraction import extractor_of
from fastclean.rules.labels.folding import KEYS, Key
from fastclean.rules.labels.near import Near
from fastclean.rules.labels.places import place_key
from fastclean.rules.labels.vocabulary import Aliases, To, vocabulary_of

_MOST_TARGETS = 2000
_RARER = 5
"""With no vocabulary, a slip is told from a label by being this many times rarer."""


class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    vocabulary: tuple[str, ...] = ()
    aliases: Aliases = ()
    to: To = "name"
    key: Key = "simple"
    extract: bool = False
    fuzzy: bool = False


class Matcher:
    """`values` are the spellings that were fitted on, commonest first, with their `rows`."""

    def __init__(self, options: Options, values: Sequence[str], rows: Sequence[int]) -> None:
        self._options, self._key, self._values = options, KEYS[options.key], values
        self._vocabulary = vocabulary_of(
            options.vocabulary, options.aliases, options.to, options.key
        )
        self._winners: dict[str, str] = {}
        self._rows: dict[str, int] = {}
        for value, count in () if options.vocabulary else zip(values, rows):
            label = self._winners.setdefault(
                self._key(value), self._vocabulary.find(value) or value
            )
            self._rows[label] = self._rows.get(label, 0) + count

    def label(self, value: str) -> str | None:
        """None for a value that matches nothing."""
        if self._vocabulary.candidates(value):
            return None if self._is_only_a_word(value) else self._vocabulary.find(value)
        if self._options.extract and (label := self._extract(value)):
            return label
        label = self._winners.get(self._key(value))
        return (self._options.fuzzy and self._correct(label or value)) or label

    def possible_label(self, value: str) -> str | None:
        """As `label`, but for a valid spelling, whatever else the column holds."""
        return self._vocabulary.find(value) or self.label(value)

    def suggest(self, value: str) -> tuple[str, float] | None:
        """For a value that matched nothing, or with no vocabulary, for a label."""
        if self._vocabulary.candidates(value):
            label = self._vocabulary.find(value)
            return (label, 1.0) if label and self._is_only_a_word(value) else None
        if label := self._extract(value):
            return label, 1.0
        found = self._near.suggest(value)
        return found if found and self._outranks(found[0], value, 2) else None

    def _is_only_a_word(self, value: str) -> bool:
        """Whether a value such as "No" or "and" is in a column that writes no code that way."""
        code = self._uncapitalised_code(value)
        return code in everyday.COMMON_WORDS and _style(code, value) not in self._code_styles

    @functools.cached_property
    def _code_styles(self) -> set[tuple[int, bool]]:
        codes = ((self._uncapitalised_code(value), value) for value in self._values)
        words = everyday.COMMON_WORDS | everyday.NOT_A_PLACE
        return {_style(code, value) for code, value in codes if code and code not in words}

    def _uncapitalised_code(self, value: str) -> str:
        """The country's code that the value is, or else ""."""
        codes = self._vocabulary.country_codes
        key = place_key(value) if codes and not value.isupper() else ""
        return key if key in codes else ""

    def _extract(self, value: str) -> str | None:
        return extractor_of(self._vocabulary).find(value) if self._vocabulary.indexes else None

    def _correct(self, value: str) -> str | None:
        label = self._near.correct(value)
        return label if label and self._outranks(label, value, _RARER) else None

    def _outranks(self, label: str, value: str, times: int) -> bool:
        given = bool(self._options.vocabulary) or label in self._vocabulary.spellings
        return given or self._rows[label] >= times * self._rows.get(value, 1)

    @functools.cached_property
    def _near(self) -> Near:
        labels = {place_key(spelling): label for spelling, label in self._targets()}
        return Near(labels, are_places=bool(self._vocabulary.places))

    def _targets(self) -> Iterator[tuple[str, str]]:
        common = sorted(self._rows, key=self._rows.__getitem__, reverse=True)[:_MOST_TARGETS]
        yield from ((label, label) for label in reversed(common) if self._rows[label] > 1)
        for place, label in self._vocabulary.places.items():
            yield from ((name, label) for name in sorted(place.names))
        yield from self._vocabulary.spellings.items()


def _style(code: str, value: str) -> tuple[int, bool]:
    return len(code), value.islower()
