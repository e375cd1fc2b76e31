"""Keys that spellings of one label share. None of them folds a number or a symbol away."""

import re
import unicodedata
from collections.abc import Callable
from typing import Literal

Key = Literal["simple", "fingerprint"]

_ACCENT = re.compile(r"(?<=[A-Za-z])[\u0300-\u036f]+")  # in other scripts, marks make other letters
_PLAIN = str.maketrans({
    "ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i",
    "Æ": "Ae", "Œ": "Oe", "Ø": "O", "Ł": "L", "Đ": "D", "Ð": "D", "Ħ": "H",
    "’": "'", "‘": "'", "ʻ": "'", "`": "'", "´": "'", "“": '"', "”": '"',
    "‐": "-", "‑": "-", "–": "-", "—": "-", "−": "-",
})  # fmt: skip
_INITIALS = re.compile(r"(?<![\w.])[^\W\d](?:\. ?[^\W\d](?!\w))+")
_APOSTROPHE = re.compile(r"(?<=[^\W\d])'(?=[^\W\d])")
_JOINING_HYPHEN = re.compile(r"(?<=[^\W\d]{2})(?:-| - )(?=[^\W\d]{2})")
_PUNCTUATION = r"""\s.,;:!?¡¿"'«»()\[\]{}/\\|_"""
_TOKEN = re.compile(
    rf"""\(\d[\d.,]*\)                                   # a bracketed amount is negative
    |(?:[^{_PUNCTUATION}]|\.(?=\d)|(?<=\d)(?:['"]|[,:/_](?=\d)))+  # a number keeps its marks""",
    re.VERBOSE,
)


def simple_key(text: str) -> str:
    """Without differences of case, spacing and a final full stop.

    >>> simple_key("  Acme   Inc. ")
    'acme inc'
    """
    key = " ".join(unicodedata.normalize("NFC", text).lower().split())
    return key[:-1].rstrip() if key.endswith(".") and key.strip(".") and key[-2] != "." else key


def words(text: str) -> list[str]:
    """The words, without accents and punctuation.

    >>> words("St. John's, U.S.A.: A+ 1.5")
    ['St', 'Johns', 'USA', 'A+', '1.5']
    """
    if not text.isascii():
        bare = _ACCENT.sub("", unicodedata.normalize("NFD", text))
        text = unicodedata.normalize("NFC", bare).translate(_PLAIN)
    text = _INITIALS.sub(lambda match: re.sub("[. ]", "", match[0]), _APOSTROPHE.sub("", text))
    return _TOKEN.findall(_JOINING_HYPHEN.sub(" ", text))


def loose_key(text: str) -> str:
    """Without differences of accents and punctuation either."""
    return " ".join(words(text)).lower() or simple_key(text)


def fingerprint_key(text: str) -> str:
    """Nor of word order, unless that could matter, as in "1 to 2" and "a > b".

    >>> fingerprint_key("Müller, José") == fingerprint_key("jose muller")
    True
    """
    found = [word.lower() for word in words(text)]
    numbers = sum(map(str.isdigit, found))
    if numbers <= 1 and numbers + sum(map(str.isalpha, found)) == len(found):
        found.sort()
    return " ".join(found) or simple_key(text)


KEYS: dict[Key, Callable[[str], str]] = {"simple": simple_key, "fingerprint": fingerprint_key}
