"""What was found in a column of numbers written as text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.axis import Floats, Integers
from fastclean.rules.notation import Form

_SHORT = 2**14  # rows


@dataclass(frozen=True)
class Reading:
    """Cells that are written alike share a place in `forms`, `firsts` and `rows`."""

    forms: Sequence[Form]
    firsts: Sequence[int]
    rows: Sequence[int]
    places: NDArray[np.integer]
    """Of each cell, or -1 if it is yet to be read."""
    values: Callable[[], Floats]
    """Each cell's number, or NaN."""

    def numbers(self) -> pl.Series:
        """Float64. Null where a cell is missing, blank or no number."""
        numbers = pl.Series(self.values(), nan_to_null=any(f.unit is None for f in self.forms))
        # A copy in Polars' memory costs less than fresh pages for each long array.
        return numbers * 1.0 if len(numbers) > _SHORT else numbers

    def where(self, condition: Callable[[Form], bool]) -> pl.Series:
        """Whether each cell's form meets a condition."""
        return pl.Series(np.array([*map(condition, self.forms)], dtype=bool).take(self.places))

    def completed(self, unread: Integers, rest: Reading) -> Reading:
        """With the reading of the cells in the rows `unread`."""
        places = self.places.astype(np.int64)
        places[unread] = len(self.forms) + rest.places.astype(np.int64)

        def values() -> Floats:
            numbers: Floats = np.require(self.values(), requirements="W")
            numbers[unread] = rest.values()
            return numbers

        forms, rows = [*self.forms, *rest.forms], [*self.rows, *rest.rows]
        return Reading(forms, [*self.firsts, *unread[rest.firsts].tolist()], rows, places, values)
