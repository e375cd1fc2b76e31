"""What a rule is, and the edits that it can make.

Each edit says which cells it touches. Plans, counts and the change log all derive from that.
A rule's edits all see the table as it was before the rule, plus the rule's `Let` and `Join`.
"""

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import msgspec
import polars as pl

from fastclean.columns.names import col
from fastclean.engine.marks import Marks
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit
from fastclean.engine.table import Table


@dataclass(frozen=True, eq=False)
class Let:
    """A working column, named with `HIDDEN`, for the rule's later edits but other `Let`s."""

    name: str
    value: pl.Expr


@dataclass(frozen=True, eq=False)
class Join:
    """A rule's one lookup of working columns. The first columns of `table` match `keys`."""

    keys: Sequence[pl.Expr]
    table: pl.DataFrame


@dataclass(frozen=True, eq=False)
class Change:
    """`column` becomes `value`, which equals it, but for its dtype, except `where` that is true."""

    column: str
    where: pl.Expr
    value: pl.Expr
    blanks: bool = False

    @classmethod
    def to_null(cls, column: str, where: pl.Expr) -> Self:
        return cls(column, where, pl.when(where).then(None).otherwise(col(column)), blanks=True)


@dataclass(frozen=True, eq=False)
class Add:
    name: str
    value: pl.Expr


@dataclass(frozen=True, eq=False)
class Flag:
    """Rows to count as flagged, and to show in a new Boolean column if it has a `name`."""

    column: str | None
    where: pl.Expr
    name: str | None = None


@dataclass(frozen=True, eq=False)
class Drop:
    """Rows to remove, on account of `column`."""

    column: str | None
    where: pl.Expr


@dataclass(frozen=True, eq=False)
class Refuse:
    """Raise a `DataError` of `message` and example cells, if `where` holds in a row still kept.

    A later edit must read `column`, or Polars will leave the check out. A rule has at most one
    for each column.
    """

    column: str
    where: pl.Expr
    message: str | Callable[[pl.Series], str]
    """Or what gives it from the cells refused."""


Edit = Let | Join | Change | Add | Flag | Drop | Refuse
"""Wherever an edit has a `where`, null counts as false."""

MARK = "__fastclean_mark"
"""The Boolean column in which a `MarkingRule` finds its marks."""


@dataclass(frozen=True)
class Statistic:
    """Rows of a summary: one value, or one for each of `groups`."""

    column: str | None
    name: str
    value: Any
    groups: pl.DataFrame | None = None


def snake_case(name: str) -> str:
    return "".join(f"_{c.lower()}" if c.isupper() else c for c in name).lstrip("_")


class Rule(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, tag=snake_case
):
    """What a step learned. Its fields are saved as they are, so they are part of the format."""

    numbered: ClassVar[bool] = False
    """Whether its edits read `ROW`."""

    def edits(self, schema: pl.Schema) -> Sequence[Edit]:
        raise NotImplementedError

    def statistics(self) -> Iterator[Statistic]:
        return iter(())

    def suggestions(self) -> Iterator[tuple[str, str, int, str | None, float | None]]:
        """Labels that it could not match: column, value, rows, suggestion and score."""
        return iter(())

    @property
    def completions(self) -> int:
        """How many different ways it has to complete a table."""
        return 1

    def completion(self, number: int) -> Self:
        return self

    def renamed(self, names: Mapping[str, str]) -> Self:
        """The rule for data that spells its columns otherwise."""
        renamed: Self = _renamed(self, names)
        return renamed


class MarkingRule(Rule, frozen=True):
    """A rule that must see all of an input before it can edit any of it."""

    def marks(self, context: Context, table: Table, columns: tuple[str, ...]) -> Fit[Marks]:
        """`columns` are those that the step reads in this input."""
        raise NotImplementedError


def any_of(tests: Sequence[pl.Expr]) -> pl.Expr:
    """For two or three tests, `|` is quicker than `any_horizontal`, both to build and to run."""
    if not 0 < len(tests) <= 4:
        return pl.any_horizontal(tests or False)
    return functools.reduce(operator.or_, tests)


def flag_or_drop(column: str | None, where: pl.Expr, flag: str | None) -> Edit:
    return Drop(column, where) if flag is None else Flag(column, where, flag)


def _renamed(value: Any, names: Mapping[str, str]) -> Any:
    """A rule names a column in a field called `column`, a field's keys, or a frame's header."""
    if isinstance(value, msgspec.Struct) or dataclasses.is_dataclass(value):
        fields = getattr(value, "__struct_fields__", None) or vars(value)
        options = {name: _renamed(getattr(value, name), names) for name in fields}
        if "column" in options:
            options["column"] = names.get(options["column"], options["column"])
        return type(value)(**options)  # type: ignore[misc]
    if isinstance(value, dict):
        return {names.get(key, key): item for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(_renamed(item, names) for item in value)
    return value.rename(names, strict=False) if isinstance(value, pl.DataFrame) else value
