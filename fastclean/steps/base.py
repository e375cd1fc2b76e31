"""What a step is: checked options, the columns that it touches, and how it learns its rule."""

import dataclasses
import datetime as dt
import decimal
import functools
import math
import types
import typing
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Self, dataclass_transform

import msgspec
import numpy as np
import polars as pl

from fastclean.columns.axis import is_quantity
from fastclean.columns.missing import is_label
from fastclean.columns.names import Columns, resolve
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit
from fastclean.errors import ColumnError, OptionError, did_you_mean
from fastclean.rules.base import MarkingRule, Rule, snake_case

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e300)]
Name = Annotated[str, msgspec.Meta(min_length=1)]
Seed = Annotated[int, msgspec.Meta(ge=0)]


@dataclass(frozen=True)
class Footprint:
    """What a step does to a table of a given schema."""

    reads: tuple[str, ...]
    changes: Mapping[str, pl.DataType] = field(default_factory=dict)
    adds: Mapping[str, pl.DataType] = field(default_factory=dict)
    drops_rows: bool = False
    sees_only_gaps: bool = False
    """Whether all that matters in the columns that it reads is which cells are missing."""


class UnusableColumn(ColumnError):
    """A step cannot use a column's dtype. The source may know which cell made it text."""

    column = ""


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Step:
    """Subclasses are frozen dataclasses. Their fields drive validation, TOML and JSON.

    A field annotated as `Columns` takes names or a selector, and holds a tuple of names once the
    step is bound to a schema.
    """

    kind: ClassVar[str]
    rules: ClassVar[tuple[type[Rule], ...]]
    """The kinds of rule that `fit` gives."""
    learns: ClassVar[bool] = True
    """Whether `fit` reads data."""
    final: ClassVar[bool] = False
    """Whether its rule has several completions, so that no later step can learn from it."""
    _types: ClassVar[dict[str, Any]]
    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False, repr=False)(cls)
        options = sorted(dataclasses.fields(cls), key=lambda option: bool(option.kw_only))
        cls._types = {option.name: option.type for option in options}
        cls.kind = snake_case(cls.__name__)
        initialise = cls.__init__

        @functools.wraps(initialise)
        def checked(self: Step, *arguments: Any, **options: Any) -> None:
            known = cls._types
            try:
                for name in options.keys() - known.keys():
                    raise OptionError(f"there is no option {name!r}. {did_you_mean(name, known)}")
                initialise(self, *arguments, **options)
                for name, annotation in known.items():
                    object.__setattr__(self, name, validated(name, getattr(self, name), annotation))
                self.check()
            except (OptionError, TypeError) as error:
                reason = str(error).removeprefix(f"{cls.__name__}.__init__() ")
                raise OptionError(f"{cls.__name__}: {reason}") from None

        cls.__init__ = checked  # type: ignore[method-assign, assignment]

    @property
    def marks_rows(self) -> bool:
        return any(issubclass(rule, MarkingRule) for rule in self.rules)

    def check(self) -> None:
        """Raise an `OptionError` for options that are out of range or would be ignored."""

    def footprint(self, schema: pl.Schema) -> Footprint:
        """Of a bound step. Raises a `ColumnError` for columns that it cannot use."""
        raise NotImplementedError

    def fit(self, context: Context) -> Fit[Rule]:
        """Of a bound step."""
        raise NotImplementedError

    def bind(self, schema: pl.Schema, added: Collection[str] = ()) -> Self:
        """The step with exact names in place of selectors and loose names."""
        options = self.column_options()
        bound = {"by": resolve(options.pop("by"), schema, added)} if "by" in options else {}
        skipped = {*added, *bound.get("by", ())}  # as in `group_by`, selectors pass over the keys
        bound |= {name: resolve(columns, schema, skipped) for name, columns in options.items()}
        return self.with_options(**bound)

    def with_options(self, **options: Any) -> Self:
        """A copy with options that are known to be valid."""
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__, **options)
        return copy

    def column_options(self) -> dict[str, Columns]:
        annotations = self._types
        return {
            name: value
            for name, value in self.__dict__.items()
            if value is not None and _takes_columns(annotations[name])
        }

    @classmethod
    def takes_dict(cls, option: str) -> bool:
        members = typing.get_args(cls._types.get(option))
        return any(typing.get_origin(member) is dict for member in members)

    def options(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {name: getattr(self, name) for name in self._types if self.is_set(name)}

    def is_set(self, name: str) -> bool:
        value, default = getattr(self, name), self.__dataclass_fields__[name].default
        return isinstance(value, pl.Expr) or bool(value != default)

    def only_with(self, condition: object, requirement: str, *names: str) -> None:
        """Refuse options that have no effect unless `condition` holds."""
        for name in names:
            if not condition and self.is_set(name):
                raise OptionError(f"{name} has no effect without {requirement}. Remove it.")

    def __repr__(self) -> str:
        shown = (f"{name}={_shown(value)}" for name, value in self.options().items())
        return f"{type(self).__name__}({', '.join(shown)})"

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))


def names(columns: Columns | None) -> tuple[str, ...]:
    """A bound step's column option."""
    assert columns is None or isinstance(columns, tuple)
    return columns or ()


def require(
    schema: pl.Schema,
    columns: Iterable[str],
    usable: Callable[[pl.DataType], bool] = is_quantity,
    needed: str = "numbers, dates or durations",
) -> None:
    for name in columns:
        if not usable(dtype := schema[name]):
            found = "text" if is_label(dtype) else str(dtype)
            error = UnusableColumn(
                f"column {name!r} is {found}, and this needs {needed}. Convert it, or leave it out."
            )
            error.column = name
            raise error


def require_keys(schema: pl.Schema, by: Collection[str], columns: Iterable[str]) -> None:
    require(schema, by, lambda dtype: dtype != pl.Object, "values that can be compared")
    for name in columns:
        if name in by:
            raise ColumnError(
                f"column {name!r} cannot be grouped by itself. Take it out of one list."
            )


def check_cell(option: str, value: object) -> None:
    """Refuse an option that is not one value of a column."""
    match value:
        case int():
            usable = -(2**127) <= value < 2**128
        case float():
            usable = math.isfinite(value)
        case decimal.Decimal():
            usable = value.is_finite() and value.adjusted() < 38
        case dt.time():
            usable = value.tzinfo is None
        case _:  # pandas' NaT is a datetime, but unequal to itself
            usable = isinstance(value, str | dt.date | dt.timedelta) and value == value
    if not usable:
        raise OptionError(
            f"{option} must be text, a finite number, a Boolean or a date that a column can "
            f"hold, not {value!r}."
        )


def nothing_to_learn(column: str) -> str:
    return f"column {column!r} has no values to learn from, so it stays as it is."


@functools.cache
def _takes_columns(annotation: Any) -> bool:
    return isinstance(annotation, types.UnionType) and pl.Expr in typing.get_args(annotation)


def _shown(value: Any) -> str:
    if isinstance(value, pl.Expr):
        return str(value)  # its repr holds its address
    return repr(list(value) if isinstance(value, tuple) else value)


def _plain(value: Any) -> Any:
    """Arrays, series and ranges as lists, and NumPy's scalars as Python's."""
    if isinstance(value, np.generic | np.ndarray):
        if value.dtype.name in ("datetime64[ns]", "timedelta64[ns]"):  # these would give integers
            value = value.astype(value.dtype.name.replace("ns", "us"))
        return value.tolist()
    if isinstance(value, list | tuple | range | pl.Series):
        return [_plain(item) for item in value]
    return value


def validated(name: str, value: Any, annotation: Any) -> Any:
    value = _plain(value)
    if _takes_columns(annotation):
        if isinstance(value, pl.Expr) or (
            value is None and type(None) in typing.get_args(annotation)
        ):
            return value
        listed = (
            tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
        )
        if not listed or not all(isinstance(item, str) for item in listed):
            raise OptionError(
                f"{name} must be a name, a list of names or a selector, not {value!r}."
            )
        return listed
    try:
        return msgspec.convert(value, annotation)
    except msgspec.ValidationError as error:
        literal = typing.get_origin(annotation) is typing.Literal
        choices = [item for item in typing.get_args(annotation) if literal] or [
            item
            for member in typing.get_args(annotation)
            for item in typing.get_args(member)
            if isinstance(item, str)
        ]
        hint = did_you_mean(str(value), choices) if choices else f"{error}."
        raise OptionError(f"{name} cannot be {value!r}. {hint}") from None
