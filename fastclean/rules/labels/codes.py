"""A column of labels as its distinct values, so that work is done once for each."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.axis import Integers
from fastclean.kernels import wants_kernel
from fastclean.rules.views import Text
lazy from fastclean.kernels.codes import number_cells

Codes = NDArray[np.uint32]

_CELL_COST = 20  # nanoseconds, without kernels
_FEW_ROWS = 2**11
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
    if wants_kernel(_CELL_COST * len(text)):
        codes, firsts, rows = _Table(text).numbered
        return Encoded(text[firsts], firsts, rows, codes)
    distinct = text.alias("").unique(maintain_order=True)
    codes = _looked_up(text, distinct)
    # Each new code is the highest so far.
    firsts = np.maximum.accumulate(codes).searchsorted(np.arange(len(distinct), dtype=np.uint32))
    return Encoded(distinct, firsts, np.bincount(codes), codes)


class Known:
    """Distinct text, among which cells are looked up."""

    def __init__(self, distinct: pl.Series) -> None:
        self._distinct = distinct

    def places(self, text: pl.Series) -> Codes:
        """Any other text has the place after the last."""
        if wants_kernel(_CELL_COST * len(text)):
            return self._table.look_up(text)
        return _looked_up(text, self._distinct)

    @functools.cached_property
    def _table(self) -> _Table:
        return _Table(self._distinct)


def _looked_up(text: pl.Series, distinct: pl.Series) -> Codes:
    if len(text) + len(distinct) < _FEW_ROWS:  # a query would take longer
        places = dict(zip(distinct.to_list(), itertools.count()))
        found = map(places.get, text.to_list(), itertools.repeat(len(places)))
        return np.fromiter(found, np.uint32, len(text))
    codes = pl.Series(np.arange(len(distinct), dtype=np.uint32))
    cells = text.alias("").replace_strict(distinct, codes, default=len(distinct))
    return cells.cast(pl.UInt32).to_numpy(writable=True)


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
        return number_cells(text.views, self._slots, self._keys, known, adds)
