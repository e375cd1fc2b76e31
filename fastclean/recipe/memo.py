"""Sparing a recipe the same planning for each batch that it is given."""

from collections.abc import Callable
from typing import Any

import polars as pl


class Memo[T]:
    """What was made for the last schema. A copy, or a pickle, starts empty."""

    _last: tuple[pl.Schema, T] | None = None

    def get(self, schema: pl.Schema, make: Callable[[], T]) -> T:
        last = self._last  # read once, since another thread may replace it
        if last is None or last[0] != schema:
            last = self._last = schema, make()
        return last[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, ()
