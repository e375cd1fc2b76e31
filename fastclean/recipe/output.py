"""The pass that applies the rules and writes the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from fastclean.columns.names import pick
from fastclean.engine.table import Chunk, Table
from fastclean.files.writing import Edited, Sink
from fastclean.recipe.watching import Traced, Watcher
from fastclean.rules.base import Change
from fastclean.rules.program import Program

IMPUTATION = "imputation"


def stacked_schema(program: Program) -> pl.Schema:
    return pl.Schema({**program.schema, IMPUTATION: pl.Int64()})


def write(
    table: Table,
    programs: Sequence[Program],
    sink: Sink,
    watchers: Sequence[Watcher[Any]],
    stacked: bool,
) -> None:
    """Write the table through each program in turn. The watchers follow the first."""
    if len(programs) == 1:
        table.store(())  # no pass follows
    if sink.one_file and table.runtime.remote:
        table.runtime.notes.append(
            "the rows pass through this process to be written as one file. "
            "With a folder as the destination, each worker would write its own."
        )
    copied = () if sink.copies_source else table.source.schema
    with sink.open() as append:
        for number, program in enumerate(programs):
            following = () if number else watchers
            columns = program.reads.union(copied, *(watcher.columns for watcher in following))
            observers = [watcher.observe for watcher in following]
            work = _Write(program, sink, observers, number if stacked else None)
            row = 0
            for height, encoded, states in table.scan(
                work,
                columns,
                label="Writing",
                with_parts=sink.copies_source,
                gives_rows=sink.one_file,
            ):
                append(encoded)
                for watcher, state in zip(following, states):
                    watcher.add(state, row)
                row += height


@dataclass(frozen=True)
class _Write:
    program: Program
    sink: Sink
    observers: Sequence[Callable[[Traced], Any]]
    imputation: int | None

    def __call__(self, chunk: Chunk) -> tuple[int, Any, list[Any]]:
        traced = Traced.of(chunk, self.program)
        touched: dict[str, pl.Series] = {}
        for event in traced.events:
            if isinstance(event.edit, Change):
                name = event.edit.column
                touched[name] = touched[name] | event.where if name in touched else event.where
        frame = traced.after
        if self.imputation is not None:
            frame = frame.with_columns(pl.lit(self.imputation, pl.Int64).alias(IMPUTATION))
        loaded = set(frame.columns)
        frame = pick(frame, (name for name in self.sink.schema if name in loaded))
        edited = Edited(frame, traced.keep, touched, chunk.part)
        states = [observe(traced) for observe in self.observers]
        return chunk.height, self.sink.encode(edited), states
