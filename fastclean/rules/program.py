"""Rules in order, as one Polars plan."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from fastclean.columns.names import HIDDEN, OFFSET, ROW, col, is_pattern
from fastclean.columns.text import as_text
from fastclean.engine.passes import Transform
from fastclean.errors import DataError
from fastclean.rules.base import (
    MARK,
    Add,
    Change,
    Drop,
    Edit,
    Flag,
    Join,
    Let,
    MarkingRule,
    Refuse,
    Rule,
    any_of,
)
from fastclean.rules.joins import by_position, joined

_ENGINE_COLUMNS = {ROW: pl.Int64(), OFFSET: pl.UInt32(), MARK: pl.Boolean()}
_WORKING = pl.selectors.starts_with(HIDDEN)
_WORTH_THREADS = 2**16  # cells
_WORTH_SLOTS = 2**15  # rows; fewer are joined sooner than a table by position is made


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
    marked: bool
    numbered: bool

    @cached_property
    def traces(self) -> list[Trace]:
        counted = [edit for edit in self.edits if isinstance(edit, Change | Flag | Drop)]
        return [Trace(self.step, e, f"{HIDDEN}{self.step}_{i}") for i, e in enumerate(counted)]

    @cached_property
    def _by_position(self) -> tuple[pl.Expr, list[pl.Expr]] | None:
        return by_position(self._join) if self._join else None

    @property
    def _join(self) -> Join | None:
        return next((edit for edit in self.edits if isinstance(edit, Join)), None)

    @property
    def joined_keys(self) -> int:
        return self._join.table.height if self._join and not self._by_position else 0

    @property
    def leaves_working_columns(self) -> bool:
        return self.marked or any(isinstance(edit, Let | Join) for edit in self.edits)

    def apply(
        self, plan: pl.LazyFrame, dropped: Sequence[str] | None = None, rows: int | None = None
    ) -> pl.LazyFrame:
        """Make the edits.

        Given `dropped`, the columns that show which rows earlier steps dropped, it records each
        edit, and keeps the rows that it would drop.
        """
        few = rows is not None and rows * len(self.edits) < _WORTH_THREADS
        put = pl.LazyFrame.with_columns_seq if few else pl.LazyFrame.with_columns
        if self.marked:
            plan = put(plan, pl.col(mark_name(self.step)).alias(MARK))
        # Each `with_columns` costs as much as the table is wide, so like edits share one.
        early = (edit for edit in self.edits if isinstance(edit, Let | Join | Refuse))
        for _, run in itertools.groupby(early, type):
            match alike := list[Any](run):
                case [Let(), *_]:
                    plan = put(plan, [let.value.alias(let.name) for let in alike])
                case [Refuse(), *_]:
                    plan = put(plan, [_checked(r, self.step, dropped or ()) for r in alike])
                case [Join()] if (rows or 0) >= _WORTH_SLOTS and (found := self._by_position):
                    plan = put(put(plan, found[0]), found[1])
                case [Join() as join]:
                    plan = joined(plan, join)
        outputs, drops = [], []
        for edit in self.edits:
            match edit:
                case Change(name, _, value) | Add(name, value):
                    outputs.append(value.alias(name))
                case Flag(_, where, name) if name is not None:
                    outputs.append(where.fill_null(False).alias(name))
                case Drop(_, where) if dropped is None:
                    drops.append(where)
        copies = []
        for trace in () if dropped is None else self.traces:
            outputs.append(trace.edit.where.fill_null(False).alias(trace.where))
            if isinstance(trace.edit, Change):
                outputs.append(col(trace.edit.column).alias(trace.old))
                copies.append(col(trace.edit.column).alias(trace.new))
        if drops:
            plan = plan.filter(~any_of(drops).fill_null(False))
        for columns in filter(None, [outputs, copies]):
            plan = put(plan, columns)
        return plan


def _checked(refuse: Refuse, step: int, dropped: Sequence[str]) -> pl.Expr:
    """The column as it is, by way of a function that raises for the cells refused."""

    def check(columns: Sequence[pl.Series]) -> pl.Series:
        cells, refused = columns
        if refused.any():
            cells = cells.alias("").filter(refused)
            message = refuse.message(cells) if callable(refuse.message) else refuse.message
            examples = as_text(cells).unique(maintain_order=True).head(5)
            shown = ", ".join(repr(example)[:60] for example in examples)
            raise DataError(f"step {step}: {message} For example: {shown}.")
        return cells

    cells = col(refuse.column)
    where = refuse.where & ~pl.any_horizontal(dropped) if dropped else refuse.where
    checked = pl.map_batches([cells, where], check, pl.dtype_of(cells), is_elementwise=True)
    return checked.alias(refuse.column)


@dataclass(frozen=True)
class Program:
    input_schema: pl.Schema
    blocks: tuple[Block, ...] = ()
    _narrowed: dict[frozenset[str], tuple[set[str], Transform | None]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def then(self, step: int, rule: Rule) -> Program:
        block = Block(step, rule.edits(self.schema), isinstance(rule, MarkingRule), rule.numbered)
        return Program(self.input_schema, (*self.blocks, block))

    @cached_property
    def schema(self) -> pl.Schema:
        """Of the output."""
        if not self.blocks:
            return self.input_schema
        marks = {mark_name(block.step): pl.Boolean() for block in self.blocks if block.marked}
        empty = pl.LazyFrame(schema={**self.input_schema, **_ENGINE_COLUMNS, **marks})
        return self.apply(empty).drop(_WORKING).collect_schema()

    @property
    def traces(self) -> Iterator[Trace]:
        return (trace for block in self.blocks for trace in block.traces)

    @property
    def joined_keys(self) -> int:
        """In the largest table that a frame in memory is joined to."""
        return max((block.joined_keys for block in self.blocks), default=0)

    @property
    def numbered(self) -> bool:
        return any(block.numbered for block in self.blocks)

    @cached_property
    def reads(self) -> set[str]:
        """The columns that its edits read or change, those of the engine included."""
        return self._prune(None)[0]

    def apply(
        self, plan: pl.LazyFrame, rows: int | None = None, traced: bool = False
    ) -> pl.LazyFrame:
        """The plan's input has the marks, and `ROW` if it is `numbered`. Working columns stay.

        Given the `rows` of a frame in memory, it need not allow pushdown, and picks faster ways.
        """
        dropped: list[str] = []
        for block in self.blocks:
            plan = block.apply(plan, dropped if traced else None, rows)
            dropped += [trace.where for trace in block.traces if isinstance(trace.edit, Drop)]
        return plan

    def output(self, plan: pl.LazyFrame, rows: int | None = None) -> pl.LazyFrame:
        """As `apply`, but it numbers the rows itself, and leaves no working column."""
        # Only where it is needed, since Polars moves no filter ahead of a row index.
        plan = self.apply(with_row_numbers(plan) if self.numbered else plan, rows)
        working = self.numbered or any(block.leaves_working_columns for block in self.blocks)
        return plan.drop(_WORKING) if working else plan

    def leaving_blanks(self, columns: Collection[str]) -> tuple[Program, dict[str, str]]:
        """With flags, named by column, in place of the last step's blanking of these columns."""
        *earlier, last = self.blocks
        edits, flags = list(last.edits), dict[str, str]()
        for at, edit in enumerate(edits):
            if isinstance(edit, Change) and edit.blanks and edit.column in columns:
                flags[edit.column] = name = f"{HIDDEN}blank_{at}"
                edits[at] = Flag(edit.column, edit.where, name)
        return Program(self.input_schema, (*earlier, replace(last, edits=edits))), flags

    def narrowed(self, columns: Collection[str]) -> tuple[Collection[str], Transform | None]:
        if not self.blocks:
            return columns, None
        if (key := frozenset(columns)) not in self._narrowed:
            needed, blocks = self._prune(key)
            self._narrowed[key] = needed, _Narrowed(blocks, tuple(columns)) if blocks else None
        return self._narrowed[key]

    def _prune(self, columns: Collection[str] | None) -> tuple[set[str], tuple[Block, ...]]:
        """The inputs and edits that `columns` depend on, or that any edit does."""
        needed = {*(columns or ()), *always_read(self.input_schema)}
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


def always_read(schema: pl.Schema) -> list[str]:
    """Any program reads the columns named like patterns, since Polars cannot say who uses them."""
    return [*filter(is_pattern, schema)]


def with_row_numbers(plan: pl.LazyFrame) -> pl.LazyFrame:
    return plan.with_row_index(ROW).with_columns(pl.col(ROW).cast(pl.Int64))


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
        case Refuse(column, where):
            return {column}, [where, col(column)]


@dataclass(frozen=True)
class _Narrowed:
    blocks: tuple[Block, ...]
    columns: tuple[str, ...]

    def __call__(self, frame: pl.DataFrame) -> pl.DataFrame:
        plan = frame.lazy()
        for block in self.blocks:
            plan = block.apply(plan, rows=frame.height)
        return plan.select(map(col, self.columns)).collect(engine="in-memory")
