"""The two ways to make a `Join`."""

import numpy as np
import polars as pl

from fastclean.rules.base import Join

_NARROW = (pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32)
_SPARSEST = 16  # slots for each key


def joined(plan: pl.LazyFrame, join: Join) -> pl.LazyFrame:
    names = join.table.columns[: len(join.keys)]
    keys = [key.alias(name) for key, name in zip(join.keys, names)]
    plan = plan.drop(join.table.columns, strict=False).with_columns(keys)
    return plan.join(join.table.lazy(), names, "left", nulls_equal=True, maintain_order="left")


def by_position(join: Join) -> tuple[pl.Expr, list[pl.Expr]] | None:
    """For one key of integers that lie close together: each row's slot, and the columns by slot.

    That is three times as fast as a join, but Polars moves no filter ahead of it.
    """
    known = join.table.to_series()
    if len(join.keys) > 1 or known.dtype not in _NARROW or known.count() == 0:
        return None
    # The slots at either end are for keys beyond them, and one more is for null.
    numbers = known.drop_nulls().to_numpy()
    low, high = int(numbers.min()) - 1, int(numbers.max()) + 1
    if high - low > _SPARSEST * (len(known) + 64) or max(-low, high) >= 2**62:
        return None
    rows = np.full(high - low + 2, -1)
    rows[known.cast(pl.Int64).fill_null(high + 1).to_numpy() - low] = np.arange(len(known))
    by_slot = join.table[:, 1:][pl.Series(np.ma.MaskedArray(rows, rows < 0))]
    slot = join.keys[0].cast(pl.Int64).clip(low, high).fill_null(high + 1) - low
    gathers = [pl.lit(column).gather(known.name) for column in by_slot]
    return slot.cast(pl.UInt32).alias(known.name), gathers
