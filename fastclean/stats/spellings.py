"""How often each spelling occurs in a column of labels."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fastclean.columns.axis import Integers
from fastclean.columns.names import frame_of
from fastclean.engine.table import Chunk
from fastclean.rules.labels.codes import encoded
from fastclean.stats.counts import COUNT, Counts, Tally


@dataclass(frozen=True)
class CountSpellings(Counts):
    """As `count_values` on one key, but faster, and with the column named "value"."""

    def reduce(self, chunk: Chunk) -> Tally:
        found = encoded(chunk.frame.get_column(self.keys[0]))
        tally = _Spellings(("value",), chunk.scratch, self.allowance)
        tally.add(_counts(found.distinct, found.rows), distinct=True)
        return tally


class _Spellings(Tally):
    def _combined(self) -> pl.DataFrame:
        """Without a query, which for a few spellings takes longer to start than to run."""
        values, rows = pl.concat(self.frames)
        found = encoded(values)
        totals = np.zeros(len(found.distinct), dtype=np.int64)
        np.add.at(totals, found.codes, rows.to_numpy())
        return _counts(found.distinct, totals)


def _counts(values: pl.Series, rows: Integers) -> pl.DataFrame:
    return frame_of([values.alias("value"), pl.Series(COUNT, rows)])
