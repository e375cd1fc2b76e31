"""Python functions as expressions that keep every core busy."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import polars as pl

BLOCK_ROWS = 2**18


def map_blocks(
    columns: Sequence[pl.Expr],
    function: Callable[..., pl.Series],
    dtype: pl.DataType,
    rows: int = BLOCK_ROWS,
) -> pl.Expr:
    """Apply a row-by-row function of one series for each column.

    Polars' in-memory engine would hand it whole columns, on one thread, and its working arrays
    would outgrow the cache.
    """
    return pl.map_batches(columns, _InBlocks(function, rows), dtype, is_elementwise=True)


@dataclass(frozen=True)
class _InBlocks:
    function: Callable[..., pl.Series]
    rows: int

    def __call__(self, columns: Sequence[pl.Series]) -> pl.Series:
        columns = [column.alias("") for column in columns]
        if len(columns[0]) <= 2 * self.rows:  # a chunk, beside others that have their own threads
            return self.function(*columns)
        starts = range(0, len(columns[0]), self.rows)
        blocks = ([column.slice(start, self.rows) for start in starts] for column in columns)
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            return pl.concat(pool.map(self.function, *blocks), rechunk=False)
