"""Applying rules to a frame in memory, or adding them to a lazy plan."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

import polars as pl

from fastclean.columns.names import ROW, col, is_pattern
from fastclean.engine.plans import collected
from fastclean.engine.runtime import Runtime
from fastclean.engine.table import Chunk, Table
from fastclean.files.source import FrameSource, Source
from fastclean.files.streams import projected_plan_of, unread
from fastclean.recipe.fitting import prepare, program_of
from fastclean.recipe.stages import Plan
from fastclean.rules.base import Join, Rule
from fastclean.rules.program import Program, mark_name, visible

if TYPE_CHECKING:
    from fastclean.engine.pandas_frames import Converted, PandasSource

_FEW_ROWS = 2**15
_FEW_KEYS = 2**13


def at_hand(plan: Plan, table: Table) -> Table:
    """A table in memory, with the columns that the steps read in a Polars frame."""
    if isinstance(table.source, FrameSource):
        return table
    footprints = [planned.footprint for planned in plan.steps]
    gaps = {name for each in footprints if each.sees_only_gaps for name in each.reads}
    cells = {name for each in footprints if not each.sees_only_gaps for name in each.reads}
    cells.update(filter(is_pattern, table.source.schema))  # which a program always reads
    source = cast("PandasSource", table.source)
    return Table(source.converted(cells, gaps, table.runtime), table.runtime)


def to_frame(plan: Plan, rules: Sequence[Rule], table: Table) -> Any:
    """The cleaned rows of a table `at_hand`, which has its marks, as a frame of the kind given."""
    program = program_of(plan.steps, rules, table.source.schema)
    marks = [marks.column().alias(name) for name, marks in table.marks.items()]
    rows = cast(FrameSource, table.source).frame
    rows = rows.hstack(marks) if marks else rows
    footprints = [planned.footprint for planned in plan.steps]
    in_polars = type(table.source) is FrameSource
    drops = not in_polars and any(each.drops_rows for each in footprints)
    numbered = _numbered(rows.lazy(), program.numbered or drops)
    cleaned = program.apply(numbered, by_join=rows.height < _FEW_ROWS)
    if in_polars:
        return _collected(visible(cleaned), program, rows.height)
    # Columns that no step changes stay in pandas, as they are.
    written = {name for each in footprints for name in [*each.changes, *each.adds]}
    source = cast("Converted", table.source).original
    outputs = [source.output(*each) for each in plan.schema.items() if each[0] in written]
    edited = _collected(cleaned.select(outputs + [col(ROW)] * drops), program, rows.height)
    kept = edited.drop_in_place(ROW) if drops else None
    kept = None if kept is None or len(kept) == rows.height else kept
    return source.restored(edited, kept, table.runtime)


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
    return visible(program.apply(_numbered(rows, program.numbered), by_join=True))


def _numbered(rows: pl.LazyFrame, needed: bool) -> pl.LazyFrame:
    """Only where it is needed, since Polars moves no filter ahead of a row index."""
    return rows.with_row_index(ROW).with_columns(pl.col(ROW).cast(pl.Int64)) if needed else rows


def _collected(plan: pl.LazyFrame, program: Program, rows: int) -> pl.DataFrame:
    edits = (edit for block in program.blocks for edit in block.edits)
    if any(isinstance(edit, Join) and edit.table.height > _FEW_KEYS for edit in edits):
        return plan.collect(engine="in-memory")  # streaming is slow to join so many
    return collected(plan, rows)


def _frame(chunk: Chunk) -> pl.DataFrame:
    return chunk.frame
