"""Many cells of text as a few patterns, so that each pattern is parsed only once."""

import functools
import re
from typing import NamedTuple

import numpy as np
import polars as pl

from fastclean.columns.axis import Floats

_MOST_DIGITS = 15  # so that one division of two exact floats gives the nearest float


class _Layout(NamedTuple):
    shape: str | None = None
    """The text with 1 for its number. None unless it is empty or has one short, plain number."""
    places: tuple[int, ...] = ()
    """Which of its bytes are digits."""
    decimals: int = 0


class Patterned:
    """`form_of` gives each cell's place among `examples`, `shapes` and `rows`, or else -1."""

    def __init__(self, cells: pl.Series, point: str, comma: str) -> None:
        from fastclean.kernels.numerals import find_patterns

        filled = cells.fill_null("") if cells.has_nulls() else cells
        self._text = text = filled.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
        _, views, *buffers = text.buffers()
        self._views = np.frombuffer(views, np.uint32, 4 * len(text), 16 * text.offset)
        self._views = self._views.reshape(-1, 4)
        self._views.flags.writeable = False
        self._buffers = np.array([buffer.address for buffer in buffers], dtype=np.uintp)
        self.form_of, firsts, rows = find_patterns(self._views, self._buffers)

        layouts = [_layout(example, point, comma) for example in filled.gather(firsts)]
        plain = np.array([layout.shape is not None for layout in layouts], dtype=bool)
        if not plain.all():
            renumbered = np.append(np.where(plain, plain.cumsum() - 1, -1), -1)
            self.form_of = renumbered.astype(np.int16)[self.form_of]
        self._layouts = [layout for layout in layouts if layout.shape is not None]
        self.shapes = [layout.shape or "" for layout in self._layouts]
        self.examples, self.rows = cells.gather(firsts[plain]), rows[plain]

    def sizes(self) -> Floats:
        """Each cell's number without its sign, or 1 where its form does not tell."""
        from fastclean.kernels.numerals import read_digits

        places = np.full((len(self._layouts), _MOST_DIGITS + 1), -1)
        for row, layout in zip(places, self._layouts):
            row[: len(layout.places)] = layout.places
        divisors = np.array([10**layout.decimals for layout in self._layouts], dtype=np.float64)
        return read_digits(self._views, self._buffers, self.form_of, places, divisors)


def _layout(example: str, point: str, comma: str) -> _Layout:
    if not example:
        return _Layout("")
    match = _plain_numeral(point, comma).fullmatch(example)
    places = tuple(at for at, byte in enumerate(example.encode()) if byte in b"0123456789")
    if not match or len(places) > _MOST_DIGITS:
        return _Layout()
    return _Layout(f"{match['head']}1{match['tail']}", places, len(match["decimals"] or ""))


@functools.cache
def _plain_numeral(point: str, comma: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{comma}]\d{{3}})+|\d+"
    number = rf"(?<![{point}])(?:{whole})(?:[{point}](?P<decimals>\d+))?"
    return re.compile(rf"(?P<head>\D*){number}(?P<tail>\D*)", re.ASCII)
