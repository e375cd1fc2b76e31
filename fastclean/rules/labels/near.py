"""Near matches: the ones worth suggesting, and the few that are safe to apply."""

import functools
import re
from collections.abc import Mapping

from rapidfuzz import process
from rapidfuzz.distance import OSA

from fastclean.rules.labels import everyday
from fastclean.rules.labels.places import place_key, world

_LEAST_SCORE = 0.7
_SHORTEST_WORD = 4  # shorter ones are codes, grades and numerals, in which every letter counts
_LONG_WORD = 9
_NOT_LETTERS = re.compile(r"[^\W\d]|\s")


class Near:
    """`labels` are by the `place_key` of their spellings."""

    def __init__(self, labels: Mapping[str, str], are_places: bool = False) -> None:
        self._labels, self._keys, self._are_places = labels, list(labels), are_places

    def suggest(self, value: str) -> tuple[str, float] | None:
        """The nearest label, and a similarity from 0 to 1."""
        key = place_key(value)
        if len(key) < _SHORTEST_WORD or (self._are_places and key in _world_names()):
            return None
        scorer = OSA.normalized_similarity
        for other, score, _ in process.extract(
            key, self._keys, scorer=scorer, score_cutoff=_LEAST_SCORE
        ):
            if (
                _numbers_and_symbols(other) == _numbers_and_symbols(key)
                and self._labels[other] != value
            ):
                return self._labels[other], score
        return None

    def correct(self, value: str) -> str | None:
        """The label that the value is a slip for, if no other label or place is as near."""
        key = place_key(value)
        if len(key) < _SHORTEST_WORD or key in self._real_words:
            return None
        found = process.extract(key, self._keys, scorer=OSA.distance, score_cutoff=2, limit=None)
        nearest = [other for other, distance, _ in found if distance == found[0][1]]
        if len({self._labels[other] for other in nearest}) != 1 or not self._is_slip(
            key, nearest[0]
        ):
            return None
        if self._are_places:
            rivals = process.extract(
                key, _world_names(), scorer=OSA.distance, score_cutoff=found[0][1]
            )
            if any(name not in nearest for name, _, _ in rivals):
                return None
        return self._labels[nearest[0]]

    @functools.cached_property
    def _real_words(self) -> set[str]:
        """A word of a longer label is no slip: "Dominican" need not be Dominica."""
        words = {word for key in self._keys if " " in key for word in key.split()}
        return words | everyday.LOOKALIKES if self._are_places else words

    def _is_slip(self, key: str, other: str) -> bool:
        if _numbers_and_symbols(key) != _numbers_and_symbols(other):
            return False
        words, others = key.split(), other.split()
        if len(words) != len(others):
            return "".join(words) == "".join(others)
        return all(a == b or self._is_misspelt(a, b) for a, b in zip(words, others))

    def _is_misspelt(self, word: str, other: str) -> bool:
        shorter, longer = sorted([len(word), len(other)])
        if shorter < _SHORTEST_WORD or word[0] != other[0] or not (word + other).isalpha():
            return False
        if longer <= _SHORTEST_WORD + 1 and shorter == longer and sorted(word) != sorted(other):
            return False  # another letter makes another word: Maine and Mainz
        if not self._are_places and word[:-1] == other[:-1]:
            return False  # and so does another ending: employee and employer
        # Among ordinary words two edits change the meaning: hypertension and hypotension.
        return OSA.distance(word, other) <= 1 + (self._are_places and shorter >= _LONG_WORD)


def _numbers_and_symbols(key: str) -> list[str]:
    return _NOT_LETTERS.sub(" ", key).split()


@functools.cache
def _world_names() -> frozenset[str]:
    return frozenset(name for place in world() for name in place.names)
