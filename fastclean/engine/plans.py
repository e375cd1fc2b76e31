"""Running a Polars plan over rows in memory."""

import polars as pl

_STREAMED_FROM = 2**16  # rows
_AS_WRITTEN = pl.QueryOptFlags.none()


def collected(plan: pl.LazyFrame, rows: int) -> pl.DataFrame:
    """Streaming keeps working columns in cache, but is slower to start, as is optimising."""
    if rows >= _STREAMED_FROM:
        return plan.collect(engine="streaming")
    return plan.collect(engine="in-memory", optimizations=_AS_WRITTEN)
