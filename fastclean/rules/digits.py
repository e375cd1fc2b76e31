"""Many cells of text as a few patterns, so that each pattern is parsed only once."""

import functools
import re
from typing import NamedTuple

import numpy as np
import polars as pl

from fastclean.columns.axis import Floats
from fastclean.rules.notation import PLACEHOLDER, DecimalMark, Form, form_of, numeral_pattern
from fastclean.rules.reading import Reading
from fastclean.rules.views import Text
lazy from fastclean.kernels.numerals import find_patterns, read_digits
lazy from fastclean.kernels.views import INLINE

# One product or quotient of two exact floats gives the nearest float.
_MOST_DIGITS, _HIGHEST_POWER = 15, 22
_MOST_LAYOUTS = 100  # cells of rarer patterns cost less one by one
_DIGIT = re.compile(rb"[0-9]")
_LIKE_ONE = re.compile("[2-9]|(?<=[0-9])0")


class _Layout(NamedTuple):
    form: Form
    terms: Floats
    """As `read_digits` takes them."""


def by_pattern(cells: pl.Series, decimal: DecimalMark) -> Reading:
    """Reads the cells that are short, and have few enough digits."""
    text = Text(cells)
    places, firsts, rows = find_patterns(text.views)
    common = np.sort(np.argsort(-rows, kind="stable")[:_MOST_LAYOUTS]).tolist()
    found = {each: layout_of(cells[int(firsts[each])] or "", decimal) for each in common}
    layouts = {each: layout for each, layout in found.items() if layout}
    if len(layouts) < len(rows):
        kept, renumbered = [*layouts], np.full(len(rows) + 1, -1, dtype=np.int16)
        renumbered[kept] = range(len(kept))
        places, firsts, rows = renumbered.take(places), firsts[kept], rows[kept]

    def values() -> Floats:
        terms = np.array([layout.terms for layout in layouts.values()], ndmin=2)
        return read_digits(text.views, places, terms)

    forms = [layout.form for layout in layouts.values()]
    return Reading(forms, firsts.tolist(), rows.tolist(), places, values)


def layout_of(example: str, decimal: DecimalMark) -> _Layout | None:
    """None unless every cell of the example's pattern is read alike, and by its digits alone."""
    return None if len(example) > 2 * INLINE else _layout(_LIKE_ONE.sub("1", example), decimal)


@functools.lru_cache(maxsize=4096)
def _layout(example: str, decimal: DecimalMark) -> _Layout | None:
    match, encoded = re.search(numeral_pattern(decimal), example), example.encode()
    if len(encoded) > 2 * INLINE or (not match and "inf" in example.lower()):
        return None
    numeral = match[0] if match else ""
    form = form_of(example.replace(numeral, PLACEHOLDER, 1) if match else example)
    digits = [digit.start() for digit in _DIGIT.finditer(encoded)]
    power = form.power - len(numeral.partition(decimal)[2])
    is_plain = len(digits) == sum(map(str.isdigit, numeral)) and "e" not in numeral.lower()
    if not is_plain or len(digits) > _MOST_DIGITS or power > _HIGHEST_POWER:
        return None
    weights = np.zeros(2 * INLINE)
    for place, at in enumerate(reversed(digits)):
        weights[at if at < INLINE else at - len(encoded)] = 10**place
    factor = np.nan if form.unit is None else form.sign * 10 ** max(power, 0)
    return _Layout(form, np.append(weights, [float(factor), float(10 ** max(-power, 0))]))
