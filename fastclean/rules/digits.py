"""Many cells of text as a few patterns, so that each pattern is parsed only once."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from fastclean.columns.axis import Floats
from fastclean.rules.notation import PLACEHOLDER, DecimalMark, Form, form_of, numeral_pattern
from fastclean.rules.views import Text

# One product or quotient of two exact floats gives the nearest float.
_MOST_DIGITS, _HIGHEST_POWER = 15, 22
_MOST_LAYOUTS = 100  # cells of rarer patterns cost less one by one
_DIGIT = re.compile(rb"[0-9]")


class _Layout(NamedTuple):
    form: Form
    size: int = 0
    digits: tuple[int, ...] = ()
    """Their offsets in the text's bytes."""
    power: int = 0
    """Of ten, for the last digit."""


class Patterned:
    """`places` gives each cell's place among `forms`, `firsts` and `rows`, or else -1."""

    def __init__(self, cells: pl.Series, decimal: DecimalMark) -> None:
        from fastclean.kernels.numerals import find_patterns

        self._text = Text(cells)
        self.places, firsts, rows = find_patterns(self._text.views)
        layouts: list[_Layout | None] = [None] * len(firsts)
        for pattern in np.argsort(-rows, kind="stable")[:_MOST_LAYOUTS].tolist():
            layouts[pattern] = _layout(cells[int(firsts[pattern])] or "", decimal)
        simple = np.array([layout is not None for layout in layouts], dtype=bool)
        if not simple.all():
            renumbered = np.append(np.where(simple, simple.cumsum() - 1, -1), -1)
            self.places = renumbered.astype(np.int16).take(self.places)
        self._layouts = [*filter(None, layouts)]
        self.forms = [layout.form for layout in self._layouts]
        self.firsts, self.rows = firsts[simple], rows[simple]

    def values(self) -> Floats:
        """Each cell's number, or NaN. A cell with no place is left unset."""
        from fastclean.kernels.numerals import read_digits
        from fastclean.kernels.views import INLINE

        weights = np.zeros((len(self._layouts), 2 * INLINE))
        factors, divisors = np.empty((2, len(self._layouts)))
        for index, (form, size, digits, power) in enumerate(self._layouts):
            for place, at in enumerate(reversed(digits)):
                weights[index, at if at < INLINE else at - size] = 10**place
            factors[index] = np.nan if form.unit is None else form.sign * 10 ** max(power, 0)
            divisors[index] = 10 ** max(-power, 0)
        return read_digits(self._text.views, self.places, weights, factors, divisors)


def _layout(example: str, decimal: DecimalMark) -> _Layout | None:
    """None unless every cell of the example's pattern is read alike, and by its digits alone."""
    match = re.search(numeral_pattern(decimal), example)
    if not match:
        return None if "inf" in example.lower() else _Layout(form_of(example))
    numeral, encoded = match[0], example.encode()
    form = form_of(example.replace(numeral, PLACEHOLDER, 1))
    digits = tuple(digit.start() for digit in _DIGIT.finditer(encoded))
    power = form.power - len(numeral.partition(decimal)[2])
    is_plain = len(digits) == sum(map(str.isdigit, numeral)) and "e" not in numeral.lower()
    if not is_plain or len(digits) > _MOST_DIGITS or power > _HIGHEST_POWER:
        return None
    return _Layout(form, len(encoded), digits, power)
