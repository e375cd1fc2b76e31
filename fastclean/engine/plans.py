"""Running a Polars plan over rows in memory."""

import polars as pl

_STREAMED_FROM = 2**16  # rows


def collected(plan: pl.LazyFrame, rows: int) -> pl.DataFrame:
    """Streaming keeps working columns in cache, but is slower to start."""
    return plan.collect(engine="streaming" if rows >= _STREAMED_FROM else "in-memory")
