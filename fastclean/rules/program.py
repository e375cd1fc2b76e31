"""Rules in order, as one Polars plan."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from fastclean.columns.names import HIDDEN, OFFSET, ROW, col, is_pattern
from fastclean.engine.passes import Transform
from fastclean.rules.base import MARK, Add, Change, Drop, Edit, Flag, Join, Let, MarkingRule, Rule

_ENGINE_COLUMNS = {ROW: pl.Int64(), OFFSET: pl.UInt32(), MARK: pl.Boolean()}


def mark_name(step: int) -> str:
    return f"{MARK}_{step}"


@dataclass(frozen=True)
class Trace:
    """The working columns in which a traced plan records one edit."""

    step: int
    edit: Change | Flag | Drop
    where: str

    @property
    def old(self) -> str:
        return self.where + "_old"

    @property
    def new(self) -> str:
        return self.where + "_new"


@dataclass(frozen=True)
class Block:
    """One step's edits."""

    step: int
    edits: Sequence[Edit]
    marked: bool = False

    @cached_property
    def traces(self) -> list[Trace]:
        counted = [edit for edit in self.edits if isinstance(edit, Change | Flag | Drop)]
        return [Trace(self.step, e, f"{HIDDEN}{self.step}_{i}") for i, e in enumerate(counted)]

    def apply(self, plan: pl.LazyFrame, traced: bool = False, values: bool = False) -> pl.LazyFrame:
        """Make the edits. A `traced` plan records them, and keeps the rows that they drop."""
        if self.marked:
            plan = plan.with_columns(pl.col(mark_name(self.step)).alias(MARK))
        outputs, drops = [], []
        for edit in self.edits:
            match edit:
                case Let(name, value):
                    plan = plan.with_columns(value.alias(name))
                case Join(keys, table):
                    names = table.columns[: len(keys)]
                    plan = plan.drop(table.columns, strict=False).with_columns(
                        key.alias(name) for key, name in zip(keys, names)
                    )
                    plan = plan.join(
                        table.lazy(), names, "left", nulls_equal=True, maintain_order="left"
                    )
                case Change(name, _, value) | Add(name, value):
                    outputs.append(value.alias(name))
                case Flag(_, where, name) if name is not None:
                    outputs.append(where.fill_null(False).alias(name))
                case Drop(_, where) if not traced:
                    drops.append(where)
        for trace in self.traces if traced else ():
            outputs.append(trace.edit.where.fill_null(False).alias(trace.where))
            if values and isinstance(trace.edit, Change):
                outputs += [
                    col(trace.edit.column).alias(trace.old),
                    trace.edit.value.alias(trace.new),
                ]
        if drops:
            plan = plan.filter(~pl.any_horizontal(drops).fill_null(False))
        return plan.with_columns(outputs) if outputs else plan


@dataclass(frozen=True)
class Program:
    input_schema: pl.Schema
    blocks: tuple[Block, ...] = ()
    _narrowed: dict[frozenset[str], tuple[set[str], Transform | None]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def then(self, step: int, rule: Rule) -> "Program":
        block = Block(step, rule.edits(self.schema), isinstance(rule, MarkingRule))
        return Program(self.input_schema, (*self.blocks, block))

    @cached_property
    def schema(self) -> pl.Schema:
        """Of the output."""
        if not self.blocks:
            return self.input_schema
        marks = {mark_name(block.step): pl.Boolean() for block in self.blocks if block.marked}
        empty = pl.LazyFrame(schema={**self.input_schema, **_ENGINE_COLUMNS, **marks})
        return visible(self.apply(empty)).collect_schema()

    @property
    def traces(self) -> Iterator[Trace]:
        return (trace for block in self.blocks for trace in block.traces)

    @cached_property
    def reads(self) -> set[str]:
        """The columns that its edits read or change, those of the engine included."""
        return self._prune(None)[0]

    def apply(self, plan: pl.LazyFrame, traced: bool = False, values: bool = False) -> pl.LazyFrame:
        """The plan's input has the marks, and `ROW` if it `reads` that. Working columns stay."""
        for block in self.blocks:
            plan = block.apply(plan, traced, values)
        return plan

    def narrowed(self, columns: Collection[str]) -> tuple[Collection[str], Transform | None]:
        if not self.blocks:
            return columns, None
        if (key := frozenset(columns)) not in self._narrowed:
            needed, blocks = self._prune(key)
            self._narrowed[key] = needed, _Narrowed(blocks, tuple(columns)) if blocks else None
        return self._narrowed[key]

    def _prune(self, columns: Collection[str] | None) -> tuple[set[str], tuple[Block, ...]]:
        """The inputs and edits that `columns` depend on, or that any edit does."""
        # Polars cannot name the columns behind a pattern, so those are always read.
        needed = {*(columns or ()), *filter(is_pattern, self.input_schema)}
        blocks = []
        for block in reversed(self.blocks):
            wanted, edits = set(needed), list[Edit]()
            for edit in reversed(block.edits):
                makes, uses = _dependencies(edit)
                working = isinstance(edit, Let | Join)
                if (
                    columns is None
                    or isinstance(edit, Drop)
                    or makes & (needed if working else wanted)
                ):
                    edits.append(edit)
                    needed -= set() if isinstance(edit, Change) else makes
                    needed |= {name for expr in uses for name in expr.meta.root_names()}
                    needed |= makes if isinstance(edit, Change) else set()
            if MARK in needed:
                needed = needed - {MARK} | {mark_name(block.step)}
            if edits:
                blocks.append(replace(block, edits=edits[::-1]))
        return needed, tuple(reversed(blocks))


def visible(plan: pl.LazyFrame) -> pl.LazyFrame:
    return plan.select(pl.exclude(f"^{HIDDEN}.*$"))


def _dependencies(edit: Edit) -> tuple[set[str], Sequence[pl.Expr]]:
    match edit:
        case Let(name, value) | Add(name, value):
            return {name}, [value]
        case Join(keys, table):
            return set(table.columns), keys
        case Change(column, where, value):
            return {column}, [where, value]
        case Flag(_, where, name):
            return set() if name is None else {name}, [where]
        case Drop(_, where):
            return set(), [where]


@dataclass(frozen=True)
class _Narrowed:
    blocks: tuple[Block, ...]
    columns: tuple[str, ...]

    def __call__(self, frame: pl.DataFrame) -> pl.DataFrame:
        plan = frame.lazy()
        for block in self.blocks:
            plan = block.apply(plan)
        return plan.select(map(col, self.columns)).collect(engine="in-memory")
