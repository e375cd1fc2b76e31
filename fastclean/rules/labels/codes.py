"""A column of labels as its distinct values, so that work is done once for each."""

import functools
import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.axis import Integers
from fastclean.rules.views import Text, suits_kernels

Codes = NDArray[np.uint32]

_FEWEST_SLOTS = 2**16  # so that few labels hardly ever collide
_USUAL_ROOM = 2**14  # clearing a table for as many labels as rows takes longer than filling this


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
        return Encoded(text[firsts], firsts, rows, codes)
    values = text.to_list()
    places = _places(dict.fromkeys(values))
    codes = _looked_up(values, places)
    # Each new code is the highest so far.
    firsts = np.maximum.accumulate(codes).searchsorted(np.arange(len(places), dtype=np.uint32))
    return Encoded(pl.Series([*places], dtype=pl.String), firsts, np.bincount(codes), codes)


class Known:
    """Distinct text, among which cells are looked up."""

    def __init__(self, distinct: pl.Series) -> None:
        self._distinct = distinct

    def places(self, text: pl.Series) -> Codes:
        """Any other text has the place after the last."""
        if suits_kernels(len(text)):
            return self._table.look_up(text)
        return _looked_up(text.to_list(), self._places)

    @functools.cached_property
    def _table(self) -> "_Table":
        return _Table(self._distinct)

    @functools.cached_property
    def _places(self) -> dict[str | None, int]:
        return _places(self._distinct.to_list())


def _places(distinct: Iterable[str | None]) -> dict[str | None, int]:
    return dict(zip(distinct, itertools.count()))


def _looked_up(values: list[str | None], places: dict[str | None, int]) -> Codes:
    found = map(places.get, values, itertools.repeat(len(places)))
    return np.fromiter(found, np.uint32, len(values))


class _Table:
    def __init__(self, text: pl.Series) -> None:
        self._text = Text(text)  # into which the keys point
        for room in [min(len(text), _USUAL_ROOM), len(text)]:
            self._slots = np.zeros(max(1 << (3 * room // 2).bit_length(), _FEWEST_SLOTS), np.uint32)
            self._keys = np.empty((room, 2), np.uint64)
            self.numbered: tuple[Codes, Integers, Integers] = self._number(self._text, 0, adds=True)
            if len(self.numbered[0]) == len(text):
                break

    def look_up(self, text: pl.Series) -> Codes:
        codes: Codes = self._number(Text(text), len(self.numbered[1]), adds=False)[0]
        return codes

    def _number(self, text: Text, known: int, adds: bool) -> Any:
        from fastclean.kernels.codes import number_cells

        return number_cells(text.views, self._slots, self._keys, known, adds)
