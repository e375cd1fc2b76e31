"""Applying rules to a frame in memory, or adding them to a lazy plan."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

import polars as pl

from fastclean.columns.names import ROW, col
from fastclean.engine.runtime import Runtime
from fastclean.engine.table import Chunk, Table
from fastclean.files.source import FrameSource, Source
from fastclean.files.streams import projected_plan_of, unread
from fastclean.recipe.fitting import prepare, program_of
from fastclean.recipe.stages import Plan
from fastclean.rules.base import Join, Rule
from fastclean.rules.program import Program, mark_name, visible

if TYPE_CHECKING:
    from fastclean.engine.pandas_frames import PandasSource

_STREAMED_FROM = 2**16
_FEW_KEYS = 2**13


def to_frame(plan: Plan, rules: Sequence[Rule], table: Table) -> Any:
    """The cleaned rows of a table in memory, which has its marks, as a frame of its own kind."""
    program = program_of(plan.steps, rules, table.source.schema)
    marks = [marks.column().alias(name) for name, marks in table.marks.items()]
    if not isinstance(table.source, FrameSource):
        return _to_pandas(plan, program, cast("PandasSource", table.source), marks)
    rows = table.source.frame.hstack(marks) if marks else table.source.frame
    return _collected(visible(_applied(program, rows.lazy())), program, rows.height)


def _to_pandas(plan: Plan, program: Program, source: "PandasSource", marks: list[pl.Series]) -> Any:
    """Columns that no step changes stay in pandas, as they are."""
    footprints = [planned.footprint for planned in plan.steps]
    written = {name for each in footprints for name in [*each.changes, *each.adds]}
    drops = any(each.drops_rows for each in footprints)
    rows = source.load([name for name in source.schema if name in program.reads | written])
    outputs = [col(name) for name in plan.schema if name in written] + [col(ROW)] * drops
    cleaned = _applied(program, (rows.hstack(marks) if marks else rows).lazy(), numbered=drops)
    edited = _collected(cleaned.select(outputs), program, rows.height)
    kept = edited.drop_in_place(ROW) if drops else None
    return source.restored(edited, None if kept is None or len(kept) == source.rows else kept)


def to_plan(plan: Plan, rules: Sequence[Rule], source: Source, run: dict[str, Any]) -> pl.LazyFrame:
    """A plan that has read nothing."""
    program = program_of(plan.steps, rules, source.schema)
    marks = {mark_name(block.step): pl.Boolean() for block in program.blocks if block.marked}
    rows = source.lazy()

    def marked(columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Each execution finds its own marks, and spools rows that might not come again."""
        with Runtime(**run) as runtime:
            table = Table(source, runtime)
            prepare(plan, table, rules, applying=True, store=() if source.repeatable else columns)
            yield from table.scan(_frame, columns, gives_rows=True)

    if marks:
        found = projected_plan_of(marked, pl.Schema({**source.schema, **marks}))
        rows = pl.concat([found, unread(rows).with_columns(pl.lit(False).alias(m) for m in marks)])
    return visible(_applied(program, rows))


def _applied(program: Program, rows: pl.LazyFrame, numbered: bool = False) -> pl.LazyFrame:
    if numbered or ROW in program.reads:  # Polars moves no filter ahead of a row index
        rows = rows.with_row_index(ROW).with_columns(pl.col(ROW).cast(pl.Int64))
    return program.apply(rows)


def _collected(plan: pl.LazyFrame, program: Program, rows: int) -> pl.DataFrame:
    """Streaming keeps working columns in cache, but is slower to start and to join many keys."""
    edits = (edit for block in program.blocks for edit in block.edits)
    many_keys = any(isinstance(edit, Join) and edit.table.height > _FEW_KEYS for edit in edits)
    streams = rows >= _STREAMED_FROM and not many_keys
    return plan.collect(engine="streaming" if streams else "in-memory")


def _frame(chunk: Chunk) -> pl.DataFrame:
    return chunk.frame
