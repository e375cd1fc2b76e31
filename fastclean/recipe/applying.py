"""Applying rules to a frame in memory, or adding them to a lazy plan."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

import polars as pl

from fastclean.columns.names import ROW, col
from fastclean.engine.runtime import Runtime
from fastclean.engine.table import Chunk, Table
from fastclean.files.source import FrameSource, Source
from fastclean.files.streams import collected, projected_plan_of, unread
from fastclean.recipe.fitting import Bound, prepare
from fastclean.recipe.stages import Plan
from fastclean.rules.program import Program, always_read, mark_name, with_row_numbers
lazy from fastclean.engine.pandas_frames import Converted, PandasSource

_FEW_ROWS = 2**13
_FEW_KEYS = 2**13


def is_small_frame(source: Source) -> bool:
    """Whether cleaning it takes less time than Polars would to start a streaming plan."""
    return isinstance(source, FrameSource) and source.frame.height < _FEW_ROWS


def at_hand(plan: Plan, table: Table) -> Table:
    """A table in memory, with the columns that the steps read in a Polars frame."""
    if isinstance(table.source, FrameSource):
        return table
    footprints = [planned.footprint for planned in plan.steps]
    gaps = {name for each in footprints if each.sees_only_gaps for name in each.reads}
    cells = {name for each in footprints if not each.sees_only_gaps for name in each.reads}
    cells.update(always_read(table.source.schema))
    source = cast("PandasSource", table.source)
    return Table(source.converted(cells, gaps, table.runtime), table.runtime)


def to_frame(bound: Bound, table: Table) -> Any:
    """The cleaned rows of a table `at_hand`, which has its marks, as a frame of the kind given."""
    program = bound.program
    marks = [marks.column().alias(name) for name, marks in table.marks.items()]
    rows = cast(FrameSource, table.source).frame
    rows = rows.hstack(marks) if marks else rows
    if type(table.source) is not FrameSource:
        return _to_pandas(bound.plan, program, rows, table)
    cleaned = program.output(rows.lazy(), rows.height)
    if program.joined_keys > _FEW_KEYS:
        return cleaned.collect(engine="in-memory")  # streaming is slow to join so many
    return collected(cleaned, rows.height)


def _to_pandas(plan: Plan, program: Program, rows: pl.DataFrame, table: Table) -> Any:
    """Columns that no step changes stay in pandas, as they are."""
    footprints = [planned.footprint for planned in plan.steps]
    drops = any(each.drops_rows for each in footprints)
    written = {name for each in footprints for name in [*each.changes, *each.adds]}
    numbered = with_row_numbers(rows.lazy()) if program.numbered or drops else rows.lazy()
    source = cast("Converted", table.source).original
    # These are copied to NumPy in any case, and blanking that copy spares another.
    floats = source.long_floats(written)
    program, flags = program.leaving_blanks(floats) if floats else (program, {})
    outputs = [source.output(*each) for each in plan.schema.items() if each[0] in written]
    outputs += map(col, [*flags.values(), *[ROW] * drops])
    select = pl.LazyFrame.select_seq if rows.height < _FEW_ROWS else pl.LazyFrame.select
    query = select(program.apply(numbered, rows.height), outputs)
    only_flags = written == flags.keys() and not drops  # so streaming would keep nothing in cache
    edited = collected(query, 0 if only_flags else rows.height)
    kept = edited.drop_in_place(ROW) if drops else None
    kept = None if kept is None or len(kept) == rows.height else kept
    blanks = {name: edited.drop_in_place(flag) for name, flag in flags.items()}
    return source.restored(edited, kept, blanks, table.runtime)


def to_plan(bound: Bound, source: Source, run: dict[str, Any]) -> pl.LazyFrame:
    """A plan that has read nothing."""
    program = bound.program
    marks = {mark_name(block.step): pl.Boolean() for block in program.blocks if block.marked}
    rows = source.lazy()

    def marked(columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Each execution finds its own marks, and spools rows that might not come again."""
        with Runtime(**run) as runtime:
            table = Table(source, runtime)
            store = () if source.repeatable else columns
            prepare(bound.plan, table, bound.rules, applying=True, store=store)
            yield from table.scan(_frame, columns, gives_rows=True)

    if marks:
        found = projected_plan_of(marked, pl.Schema({**source.schema, **marks}))
        if isinstance(source, FrameSource):  # which no sink could overwrite
            return program.output(found)
        rows = pl.concat([found, unread(rows).with_columns(pl.lit(False).alias(m) for m in marks)])
    return program.output(rows)


def _frame(chunk: Chunk) -> pl.DataFrame:
    return chunk.frame
