"""The options of `scan`, checked."""

import codecs
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

import polars as pl

from fastclean.columns.names import find
from fastclean.errors import OptionError, did_you_mean

DataType = pl.DataType | type[pl.DataType]


@dataclass(frozen=True)
class ScanOptions:
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    has_header: bool = True
    quote_char: str | None = '"'
    null_values: str | Sequence[str] | None = None
    date_format: str | None = None
    schema: Mapping[str, DataType] | DataType | None = None
    sheet: str | int | None = None
    infer: Literal["head", "all"] = "head"
    skip_rows_after_header: int | None = None
    skip_footer: int | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        known = [option.name for option in fields(cls)]
        for name in options:
            if name not in known:
                raise OptionError(f"there is no option {name!r}. {did_you_mean(name, known)}")
        return cls(**options)

    def __post_init__(self) -> None:
        for name, (allowed, wanted) in _RULES.items():
            if name in self.given and not allowed(value := getattr(self, name)):
                raise OptionError(f"{name} must be {wanted}, not {value!r}.")
        if self.separator is not None and self.separator == self.quote_char:
            raise OptionError("separator and quote_char must differ.")
        if self.skip_rows_after_header and not self.has_header:
            raise OptionError("skip_rows_after_header needs a header. Use skip_rows.")

    @property
    def given(self) -> list[str]:
        """The options that differ from their defaults."""
        return [each.name for each in fields(self) if getattr(self, each.name) != each.default]

    @property
    def nulls(self) -> tuple[str, ...]:
        values = self.null_values
        return (values,) if isinstance(values, str) else tuple(values or ())

    def dtypes(self, names: Collection[str]) -> dict[str, pl.DataType]:
        """What `schema` asks of a table with these columns."""
        if not isinstance(self.schema, Mapping):
            return {} if self.schema is None else dict.fromkeys(names, pl.String())
        return {find(name, names): pl.Series(dtype=t).dtype for name, t in self.schema.items()}

    def refuse_all_but(self, usable: Collection[str], kind: str) -> None:
        for name in self.given:
            if name not in usable:
                raise OptionError(f"{name} has no effect on {kind} files. Remove it.")


def _is_mark(value: object) -> bool:
    return isinstance(value, str) and len(value) == 1 and value.isascii() and value not in "\r\n"


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 0


def _is_encoding(value: Any) -> bool:
    try:
        return bool("a".encode(codecs.lookup(value).name))
    except LookupError, TypeError, ValueError:
        return False


def _is_text(value: object) -> bool:
    return isinstance(value, str | list | tuple) and all(isinstance(item, str) for item in value)


def _is_schema(value: object) -> bool:
    if not isinstance(value, Mapping):
        return value == pl.String
    return all(isinstance(n, str) and pl.datatypes.is_polars_dtype(t) for n, t in value.items())


_RULES: dict[str, tuple[Any, str]] = {
    "separator": (_is_mark, "one ASCII character"),
    "decimal": (lambda value: value in (".", ","), "'.' or ','"),
    "encoding": (_is_encoding, "the name of an encoding, such as 'cp1252'"),
    "skip_rows": (_is_count, "a number of lines"),
    "has_header": (lambda value: value is False, "True or False"),
    "quote_char": (lambda value: value is None or _is_mark(value), "one ASCII character, or None"),
    "null_values": (_is_text, "text, or a list of texts"),
    "date_format": (lambda value: isinstance(value, str) and "%" in value, "like '%d/%m/%Y'"),
    "schema": (_is_schema, "a dict of names and Polars dtypes, or pl.String"),
    "sheet": (lambda value: isinstance(value, str) or _is_count(value), "a name or a position"),
    "infer": (lambda value: value == "all", "'head' or 'all'"),
    "skip_rows_after_header": (_is_count, "a number of lines"),
    "skip_footer": (_is_count, "a number of lines"),
}
