"""Applying rules to a frame in memory, or adding them to a lazy plan."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from fastclean.columns.names import ROW
from fastclean.engine.runtime import Runtime
from fastclean.engine.table import Chunk, Table
from fastclean.files.source import PlanSource
from fastclean.files.streams import plan_of
from fastclean.recipe.fitting import prepare, program_of
from fastclean.recipe.stages import Plan
from fastclean.rules.base import Rule
from fastclean.rules.program import Program, mark_name, visible


def to_frame(plan: Plan, rules: Sequence[Rule], table: Table) -> pl.DataFrame:
    """The cleaned rows of a table in memory, which has its marks."""
    program = program_of(plan.steps, rules, table.source.schema)
    marks = [marks.column().alias(name) for name, marks in table.marks.items()]
    rows = table.source.lazy().with_columns(marks) if marks else table.source.lazy()
    return visible(program.apply(_numbered(rows, program))).collect(engine="in-memory")


def to_plan(
    plan: Plan, rules: Sequence[Rule], rows: pl.LazyFrame, run: dict[str, Any]
) -> pl.LazyFrame:
    """A plan that has read nothing. If a rule marks rows, each execution spools its input."""
    schema = rows.collect_schema()
    program = program_of(plan.steps, rules, schema)
    marks = {mark_name(block.step): pl.Boolean() for block in program.blocks if block.marked}
    source = rows

    def marked() -> Iterator[pl.DataFrame]:
        with Runtime(**run) as runtime:
            table = Table(PlanSource(source), runtime)
            prepare(plan, table, rules, applying=True, store=schema)
            yield from table.scan(_frame, [*schema, *marks])

    if marks:
        rows = plan_of(marked, pl.Schema({**schema, **marks}))
    return visible(program.apply(_numbered(rows, program)))


def _numbered(rows: pl.LazyFrame, program: Program) -> pl.LazyFrame:
    if ROW not in program.reads:
        return rows
    return rows.with_row_index(ROW).with_columns(pl.col(ROW).cast(pl.Int64))


def _frame(chunk: Chunk) -> pl.DataFrame:
    return chunk.frame
