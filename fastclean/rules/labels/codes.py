"""A column of labels as its distinct values, so that work is done once for each."""

import functools
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.axis import Integers
from fastclean.rules.views import Text, suits_kernels

Codes = NDArray[np.uint32]

_FEWEST_SLOTS = 2**16  # so that few labels hardly ever collide


class Encoded(NamedTuple):
    distinct: pl.Series
    """Text, with any null, in order of appearance."""
    firsts: Integers
    rows: Integers
    codes: Codes
    """Each cell's place in the others."""


def encoded(cells: pl.Series) -> Encoded:
    text = cells if cells.dtype == pl.String else cells.cast(pl.String)
    if suits_kernels(len(text)):
        codes, firsts, rows = _Table(text).numbered
    else:
        places: dict[str | None, int] = {}
        codes = np.array([places.setdefault(v, len(places)) for v in text.to_list()], np.uint32)
        _, firsts, rows = np.unique(codes, return_index=True, return_counts=True)
    return Encoded(text[firsts], firsts, rows, codes)


class Known:
    """Distinct text, among which cells are looked up."""

    def __init__(self, distinct: pl.Series) -> None:
        self._distinct = distinct

    def places(self, text: pl.Series) -> Codes:
        """Any other text has the place after the last."""
        after = len(self._distinct)
        if suits_kernels(len(text)):
            return self._table.look_up(text)
        return np.array([self._places.get(value, after) for value in text.to_list()], np.uint32)

    @functools.cached_property
    def _table(self) -> "_Table":
        return _Table(self._distinct)

    @functools.cached_property
    def _places(self) -> dict[str | None, int]:
        return {value: place for place, value in enumerate(self._distinct.to_list())}


class _Table:
    def __init__(self, text: pl.Series) -> None:
        self._text = Text(text)  # into which the keys point
        self._slots = np.zeros(
            max(1 << (3 * len(text) // 2).bit_length(), _FEWEST_SLOTS), np.uint32
        )
        self._keys = np.empty((len(text), 2), np.uint64)
        self.numbered: tuple[Codes, Integers, Integers] = self._number(self._text, 0, adds=True)

    def look_up(self, text: pl.Series) -> Codes:
        codes: Codes = self._number(Text(text), len(self.numbered[1]), adds=False)[0]
        return codes

    def _number(self, text: Text, known: int, adds: bool) -> Any:
        from fastclean.kernels.codes import number_cells

        return number_cells(text.views, self._slots, self._keys, known, adds)
