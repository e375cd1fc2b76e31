"""One row for each changed cell and each dropped row."""

import functools
from collections.abc import Callable
from typing import Any

import polars as pl

from fastclean.columns.names import ROW
from fastclean.columns.text import as_text
from fastclean.engine.table import Table
from fastclean.files.writing import Edited, Sink
from fastclean.recipe.watching import Event, Traced
from fastclean.rules.base import Flag

LOG_SCHEMA = pl.Schema({
    "row": pl.Int64(), "step": pl.Int64(),
    "column": pl.String(), "old": pl.String(), "new": pl.String(),
})  # fmt: skip


class ChangeLog:
    """A watcher that writes the log in order of row, and then of step."""

    def __init__(self, table: Table, sink: Sink, append: Callable[[Any], object]) -> None:
        self._sink, self._append = sink, append
        # Until a pass has counted a text file's rows, only the caller knows where a chunk starts.
        self._numbered = table.rows is not None
        self.columns = (ROW,) if self._numbered else ()
        self.observe = functools.partial(_encoded, sink) if self._numbered else _entries

    def add(self, state: Any, first_row: int) -> None:
        self._append(state if self._numbered else self._sink.encode(_shifted(state, first_row)))


def _encoded(sink: Sink, traced: Traced) -> Any:
    first_row = traced.before.get_column(ROW)[0] if traced.before.height else 0
    return sink.encode(_shifted(_entries(traced), first_row))


def _shifted(entries: Edited, first_row: int) -> Edited:
    return Edited(entries.frame.with_columns(pl.col("row") + first_row))


def _entries(traced: Traced) -> Edited:
    frames = [_of_event(event) for event in traced.events if not isinstance(event.edit, Flag)]
    log = pl.concat([pl.LazyFrame(schema=LOG_SCHEMA), *frames]).sort("row", maintain_order=True)
    return Edited(log.collect(engine="in-memory"))


def _of_event(event: Event) -> pl.LazyFrame:
    rows, nothing = event.where.arg_true(), pl.lit(None, pl.String)
    old, new = (
        nothing if cells is None else pl.lit(as_text(cells.gather(rows)))
        for cells in [event.old, event.new]
    )
    return pl.LazyFrame({"row": rows.cast(pl.Int64)}).with_columns(
        step=pl.lit(event.step, pl.Int64),
        column=nothing if event.old is None else pl.lit(event.edit.column),
        old=old,
        new=new,
    )
