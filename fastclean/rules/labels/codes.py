"""A column of labels as its distinct values, so that work is done once for each."""

import polars as pl

from fastclean.rules.blocks import KERNEL_ROWS

_SEEDS = (0x13198A2E03707344, 0xA4093822299F31D0)


def encoded(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The distinct values as text, in order, and each cell's place there, which may be null.

    On many rows, two hashes and a plain table are three times as fast as Polars' own encoding.
    """
    cells = cells.alias("value")
    if len(cells) < KERNEL_ROWS:
        distinct = cells.unique(maintain_order=True).drop_nulls().cast(pl.String)
        return distinct, cells.cast(pl.String).cast(pl.Enum(distinct)).to_physical()
    from fastclean.kernels.codes import number_distinct

    first, second = (cells.hash(seed).to_numpy() for seed in _SEEDS)
    first.flags.writeable = second.flags.writeable = False
    codes, rows = number_distinct(first, second, (3 * len(cells) // 2).bit_length())
    return cells.gather(rows).cast(pl.String), pl.Series(codes)
