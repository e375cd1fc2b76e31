"""How often each spelling occurs in a column of labels."""

from dataclasses import dataclass

import polars as pl

from fastclean.columns.names import frame_of
from fastclean.engine.table import Chunk
from fastclean.rules.labels.codes import encoded
from fastclean.stats.counts import COUNT, Counts, Tally


@dataclass(frozen=True)
class CountSpellings(Counts):
    """As `count_values` on one key, but faster, and with the column named "value"."""

    def reduce(self, chunk: Chunk) -> Tally:
        found = encoded(chunk.frame.get_column(self.keys[0]))
        tally = Tally(("value",), chunk.scratch, self.allowance)
        counts = frame_of([found.distinct.alias("value"), pl.Series(COUNT, found.rows)])
        tally.add(counts, distinct=True)
        return tally
