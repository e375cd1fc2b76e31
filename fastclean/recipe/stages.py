"""Binding steps to a schema, and grouping them into stages that share their passes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from fastclean.columns.names import HIDDEN
from fastclean.errors import ColumnError, FastcleanError, MemoryLimitError, OptionError
from fastclean.files.source import Source, TypeChanged
from fastclean.steps.base import Footprint, Step, UnusableColumn


@dataclass(frozen=True, eq=False)
class Planned:
    index: int
    step: Step
    """Bound: it holds exact names."""
    footprint: Footprint
    stage: int


@dataclass(frozen=True)
class Plan:
    steps: tuple[Planned, ...]
    schema: pl.Schema
    """Of the output."""

    @property
    def stages(self) -> list[list[Planned]]:
        count = max((planned.stage for planned in self.steps), default=-1) + 1
        return [[planned for planned in self.steps if planned.stage == n] for n in range(count)]

    def __str__(self) -> str:
        lines = []
        for number, stage in enumerate(self.stages):
            lines += [f"Stage {number}", *(f"  step {p.index}: {p.step!r}" for p in stage)]
        lines += [
            "Output columns",
            *(f"  {name!r}: {dtype}" for name, dtype in self.schema.items()),
        ]
        return "\n".join(lines)


def label(index: int, step: Step) -> str:
    return f"step {index} ({type(step).__name__})"


@contextmanager
def blaming(index: int, step: Step) -> Iterator[None]:
    """Have an error name the step that it came from."""
    try:
        yield
    except FastcleanError as error:
        if not isinstance(error, MemoryLimitError | TypeChanged):
            error.args = (f"{label(index, step)}: {error}",)
        raise


def plan(steps: Sequence[Step], schema: pl.Schema, source: Source | None = None) -> Plan:
    """Check the steps against a schema, and give each the earliest stage that it can have."""
    for name in schema:
        if name.startswith(HIDDEN):
            raise ColumnError(
                f"column {name!r} has a name that fastclean keeps for itself. Rename it."
            )
    planned: list[Planned] = []
    columns, added = schema, set[str]()
    for index, step in enumerate(steps):
        with blaming(index, step):
            _check_order(step, planned)
            step = step.bind(columns, added)
            try:
                footprint = step.footprint(columns)
            except UnusableColumn as error:
                if source and error.column in schema and (why := source.why_text(error.column)):
                    raise ColumnError(why) from None
                raise
            _check_new(step, footprint, columns)
        columns = pl.Schema({**columns, **footprint.changes, **footprint.adds}, check_dtypes=False)
        added.update(footprint.adds)
        stage = max((_earliest(footprint, earlier) for earlier in planned), default=0)
        planned.append(Planned(index, step, footprint, stage))
    return Plan(tuple(planned), columns)


def _check_order(step: Step, planned: Sequence[Planned]) -> None:
    for earlier in planned:
        if earlier.step.final and (step.learns or step.marks_rows):
            last = label(earlier.index, earlier.step)
            raise OptionError(f"{last} must be the last step that learns. Move this one before it.")


def _check_new(step: Step, footprint: Footprint, schema: pl.Schema) -> None:
    for name in footprint.adds:
        if name in schema:
            option = "suffix" if hasattr(step, "suffix") else "name"
            raise ColumnError(f"it would overwrite column {name!r}. Choose another with {option}=.")


def _earliest(later: Footprint, earlier: Planned) -> int:
    """A step learns after those that write what it reads, and never sees a later step's work."""
    before = earlier.footprint
    written = {*before.changes, *before.adds}
    if before.drops_rows or not written.isdisjoint(later.reads):
        return earlier.stage + 1
    if later.drops_rows or not written.union(before.reads).isdisjoint(
        [*later.changes, *later.adds]
    ):
        return earlier.stage
    return 0
