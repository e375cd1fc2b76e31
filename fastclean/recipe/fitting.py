"""Taking a plan through its stages: learning rules, and marking rows for those that need it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from fastclean.engine.passes import Context, Solver
from fastclean.engine.questions import Fit, gather
from fastclean.engine.table import Table
from fastclean.recipe.stages import Plan, Planned, blaming, label
from fastclean.rules.base import MarkingRule, Rule
from fastclean.rules.program import Program, always_read, mark_name


@dataclass(frozen=True)
class Prepared:
    rules: tuple[Rule, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Bound:
    """Rules for a table of one schema."""

    plan: Plan
    rules: Sequence[Rule]
    schema: pl.Schema

    @cached_property
    def program(self) -> Program:
        return program_of(self.plan.steps, self.rules, self.schema)


def prepare(
    plan: Plan,
    table: Table,
    rules: Sequence[Rule] | None = None,
    *,
    applying: bool = False,
    store: Iterable[str] = (),
) -> Prepared:
    """Learn the rules, unless they are given.

    If `applying`, the table is left with every mark that they need. `store` names more columns
    for the first pass to keep.
    """
    learning = [p for p in plan.steps if p.step.learns and rules is None]
    last_stage = len(plan.stages) if applying else max((p.stage for p in learning), default=0)
    marking = [p for p in plan.steps if p.step.marks_rows and p.stage < last_stage]
    busy = max((p.stage for p in learning + marking), default=-1)
    # What the first stage marks is read once, so only the other columns are worth storing.
    reread = [
        p
        for p in plan.steps
        if p in learning or (p.stage <= busy and (p.stage or not p.step.marks_rows))
    ]
    if busy > 0:  # later stages see the table through a program
        store = [*store, *always_read(table.source.schema)]
    solver = Solver(table, {name for p in reread for name in p.footprint.reads}, store)
    found: dict[int, Rule] = dict(enumerate(rules or ()))
    notes: dict[int, list[str]] = {}

    def run(planned: Planned, context: Context) -> Fit[None]:
        index, step = planned.index, planned.step
        with blaming(index, step):
            if index not in found:
                found[index] = yield from step.fit(context)
            if planned in marking and isinstance(rule := found[index], MarkingRule):
                marks = yield from rule.marks(context, table, planned.footprint.reads)
                table.marks[mark_name(index)] = marks
        notes[index] = [f"{label(index, step)}: {note}" for note in context.notes]

    for number, stage in enumerate(plan.stages):
        earlier = [p for p in plan.steps if p.stage < number]
        view = program_of(earlier, found, table.source.schema)
        columns = sum(len(p.footprint.reads) for p in stage if p in learning)
        solver.solve(gather(run(p, solver.context(columns, view)) for p in stage), view)
    order = range(len(plan.steps))
    return Prepared(tuple(found[i] for i in order), tuple(n for i in order for n in notes[i]))


def program_of(
    steps: Iterable[Planned], rules: Sequence[Rule] | dict[int, Rule], schema: pl.Schema
) -> Program:
    program = Program(schema)
    for planned in steps:
        with blaming(planned.index, planned.step):
            program = program.then(planned.index, rules[planned.index])
    return program
