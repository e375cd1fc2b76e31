"""How a number may be written: its digits, and the sign, scale and unit around them."""

import functools
import re
from typing import Literal, NamedTuple

DecimalMark = Literal[".", ","]

PLACEHOLDER = "1"
"""A cell's shape is its text with this in place of the first numeral."""
LOOSE_SHAPE = rf"^\W*(?:[A-Za-z]{{0,3}}\W*{PLACEHOLDER}[^0-9]*[23]?|(?i:nan))?\W*$"
"""Whatever does not match this is bad, which Polars can tell far sooner than `form_of`."""

_SIGNS = r"$¢-¥\u058f\u060b\u09f2\u09f3\u09fb\u0af1\u0bf9฿\u17db\u20a0-\u20cf\ufdfc﹩＄￠￡￥￦"
_CODES = "USD|EUR|GBP|JPY|CNY|RMB|INR|CAD|AUD|NZD|CHF|SEK|NOK|DKK|BRL|MXN"
_CURRENCY = rf"[A-Z]{{0,3}}[{_SIGNS}]|{_CODES}|(?:Rs|kr)\.?"
_LETTER = r"[^\W\d_¹²³¼-¾\u2070-\u2089\u2150-\u218b\u2460-\u24ff]"  # `re` counts ½ as a letter
_WORD = rf"(?:{_LETTER}|[{_SIGNS}%‰°℃℉/])(?:{_LETTER}|[{_SIGNS}%°/²³])*+"
_UNIT = rf"{_WORD}(?:(?:\. ?| ){_WORD}){{,2}}(?:(?<=m)[23]|(?<=ft)[23])?"
_SIGN = "[-−–+]?"
# Words may follow a number, but only money may lead it: "Room 12" and "A4" are no numbers.
_SHAPE = re.compile(
    rf"(?P<open>\(?)(?P<sign>{_SIGN}) ?(?:(?P<currency>{_CURRENCY}) ?)?"
    rf"(?P<inner_open>\(?)(?P<inner_sign>{_SIGN}){PLACEHOLDER}(?P<inner_close>\)?)"
    rf"(?P<unit> ?{_UNIT})?\.?(?P<close>\)?)"
)
_MONEY = re.compile(
    rf" ?(?:[A-Z]{{0,3}}[{_SIGNS}]|(?:{_CODES}|kr|dollars?|euros?|rupees?|yen|yuan)\b|[元円])", re.I
)
_MOST_WORDS = 2


def _powers(**words: str) -> dict[str, int]:
    return {word: int(power[1:]) for power, listed in words.items() for word in listed.split()}


_SCALES = _powers(
    e2="hundred", e3="thousand thousands tsd 千", e4="万 萬", e5="lakh lakhs lac lacs",
    e6="million millions mio mln", e7="crore crores", e8="亿 億",
    e9="billion billions bn bln mrd milliard milliards", e12="trillion trillions trn",
)  # fmt: skip
_SCALES_OF_MONEY = _powers(e3="k", e6="m mm mn mill", e7="cr", e9="b bil", e12="t tn")
"""Elsewhere these are kelvins, metres and the like."""
_MAY_BE_UNITS = (" b", " t")
_FIRST_WORD = re.compile(rf" ?([万萬亿億]|(?:千|[a-z]+?)(?=\b|元|円|{_CODES}))\.?", re.IGNORECASE)
_DOUBTFUL = re.compile(r"(?:[KMB]|MM| ?k| ?(?i:mil))\b")
_DOUBTFUL_OF_MONEY = re.compile(r" ?(?:mil|md|[blgt])\b", re.IGNORECASE)


class Form(NamedTuple):
    """What a shape says."""

    unit: str | None = None
    """Empty for a bare number, and None where there is no number."""
    sign: int = 1
    power: int = 0
    """Of ten, by which the numeral is scaled."""
    is_bad: bool = False
    """Whether there is text, but no number."""
    is_doubtful: bool = False
    """Whether the unit may be a scale instead, as in "5M"."""


@functools.lru_cache(maxsize=4096)
def form_of(shape: str | None) -> Form:
    """
    >>> form_of("($1M)")[:3], form_of("1 Fl. Oz.")[:3]
    (('$', -1, 6), ('fl oz', 1, 0))
    """
    text = " ".join((shape or "").split())
    if text.lower() in ("", "nan", "-nan", "+nan"):
        return Form()
    if not (match := _SHAPE.fullmatch(text)):
        return Form(is_bad=True)
    parts = match.groupdict("")
    opened, closed = parts["open"] + parts["inner_open"], parts["inner_close"] + parts["close"]
    signs, currency = parts["sign"] + parts["inner_sign"] + opened, parts["currency"]
    power, unit = _scale(parts["unit"], bool(currency))
    if len(signs) > 1 or len(opened) != len(closed) or len(unit_key(unit).split()) > _MOST_WORDS:
        return Form(is_bad=True)
    is_doubtful = bool((_DOUBTFUL_OF_MONEY if currency else _DOUBTFUL).match(unit))
    sign = 1 if signs in ("", "+") else -1
    return Form(unit_key(f"{currency} {unit}"), sign, power, is_doubtful=is_doubtful)


def _scale(unit: str, has_currency: bool) -> tuple[int, str]:
    """The power of ten in a unit, and the rest of it."""
    if first := _FIRST_WORD.match(unit):
        word, rest = first[1].lower(), unit[first.end() :]
        is_money = (has_currency or _MONEY.match(rest)) and first[0] not in _MAY_BE_UNITS
        if power := _SCALES.get(word) or (is_money and _SCALES_OF_MONEY.get(word)):
            more, rest = _scale(rest, has_currency)  # as in "2 lakh crore"
            return power + more, rest
    if not has_currency and (money := _MONEY.match(unit)):  # as in "5 USD m"
        power, rest = _scale(unit[money.end() :], has_currency=True)
        return power, money[0] + rest
    return 0, unit


def unit_key(unit: str) -> str:
    """Units are equal whatever their case, spacing and full stops."""
    return " ".join(unit.replace(".", " ").lower().split())


def is_currency_sign(character: str) -> bool:
    return bool(re.fullmatch(f"[{_SIGNS}]", character))


def group_marks(decimal: DecimalMark) -> tuple[str, ...]:
    """The kinds of characters that may part thousands."""
    return "," if decimal == "." else ".", " \u00a0\u2009\u202f", "'’"


@functools.cache
def numeral_pattern(decimal: DecimalMark, mark: str = "", after_no_letter: str = r"(?a:\B)") -> str:
    """Groups must be well formed, so that "1,5" is not read as fifteen. "Rs.40" has no fraction.

    Given a `mark`, no other may part the groups.
    """
    kinds, fraction = group_marks(decimal), f"[{decimal}][0-9]+"
    grouped = [f"[1-9][0-9]{{0,2}}(?:[{kind}][0-9]{{3}})+" for kind in mark or kinds]
    lakhs = f"[1-9][0-9]?(?:[{kinds[0]}][0-9]{{2}})+[{kinds[0]}][0-9]{{3}}"
    whole = "|".join([*grouped, *[lakhs] * (mark in kinds[0]), "[0-9]+"])
    return f"(?:(?:{whole})(?:{fraction})?|{after_no_letter}{fraction})(?:[eE][-+]?[0-9]+)?"
