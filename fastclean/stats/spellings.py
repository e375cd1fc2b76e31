"""How often each spelling occurs in a column of labels."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fastclean.engine.table import Chunk
from fastclean.rules.labels.codes import encoded
from fastclean.stats.counts import COUNT, Counts, Tally


@dataclass(frozen=True)
class CountSpellings(Counts):
    """As `count_values` on one key, but faster, and with the column named "value"."""

    def reduce(self, chunk: Chunk) -> Tally:
        distinct, codes = encoded(chunk.frame.get_column(self.keys[0]))
        rows = np.bincount(codes.drop_nulls().to_numpy(), minlength=len(distinct))
        tally = Tally(("value",), chunk.scratch, self.allowance)
        tally.add(pl.DataFrame({"value": distinct, COUNT: rows}))
        return tally
