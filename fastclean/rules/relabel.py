"""Spellings that become their labels."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import polars as pl

from fastclean.columns.names import HIDDEN, col
from fastclean.rules.base import Change, Edit, Let, Rule, Statistic
from fastclean.rules.blocks import map_blocks
from fastclean.rules.labels.codes import Known, encoded
from fastclean.rules.labels.matching import Matcher, Options

_REMEMBERED = 2**14  # spellings that were not fitted on
_NULL = pl.Series([None], dtype=pl.String)


class Spellings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Those that a column had when it was fitted, commonest first."""

    column: str
    values: pl.Series
    rows: pl.Series
    labels: pl.Series
    """Null where a value matched nothing."""

    def __post_init__(self) -> None:
        distinct = len({*self.values.to_list()})
        if not len(self.values) == len(self.rows) == len(self.labels) == distinct:
            raise ValueError("each spelling must be listed once, with its rows and its label")

    def matcher(self, options: Options) -> Matcher:
        return Matcher(options, self.values.to_list(), self.rows.to_list())


class Relabel(Rule, frozen=True):
    options: Options
    spellings: tuple[Spellings, ...]

    def edits(self, schema: pl.Schema) -> list[Edit]:
        edits: list[Edit] = []
        for index, known in enumerate(self.spellings):
            name, working = known.column, f"{HIDDEN}label_{index}"
            if schema[name] == pl.Null:
                continue
            dtype = relabelled_dtype(schema[name], known.matcher, self.options)
            labels = map_blocks([col(name)], _Lookup(self.options, known, dtype), dtype)
            changed = pl.col(working).cast(pl.String) != col(name).cast(pl.String)
            edits += [Let(working, labels), Change(name, changed, pl.col(working))]
        return edits

    def statistics(self) -> Iterator[Statistic]:
        for known in self.spellings:
            yield Statistic(known.column, "spellings", len(known.values))
            yield Statistic(known.column, "labels", known.labels.drop_nulls().n_unique())
            yield Statistic(known.column, "unmatched", known.labels.null_count())
            moved = known.values != known.labels
            spellings = known.values.filter(moved).to_frame("value")
            yield Statistic(known.column, "label", known.labels.filter(moved), spellings)

    def suggestions(self) -> Iterator[tuple[str, str, int, str | None, float | None]]:
        """With no vocabulary nothing fails to match, so it lists the labels near a commoner one."""
        for known in self.spellings:
            matcher = known.matcher(self.options)
            suggest = functools.lru_cache(_REMEMBERED)(matcher.suggest)
            for value, rows, label in zip(known.values, known.rows, known.labels):
                if label is None:
                    suggestion, score = suggest(value) or (None, None)
                    yield known.column, value, rows, suggestion, score
                elif not self.options.vocabulary and (found := suggest(label)):
                    yield known.column, value, rows, *found


def relabelled_dtype(
    dtype: pl.DataType, matcher: Callable[[Options], Matcher], options: Options
) -> pl.DataType:
    """An Enum gains the labels that it lacks."""
    if not isinstance(dtype, pl.Enum):
        return dtype
    categories = dtype.categories.to_list()
    labels = filter(None, map(matcher(options).possible_label, categories))
    return pl.Enum(list(dict.fromkeys([*categories, *labels])))


def _or_else(labels: pl.Series, values: pl.Series) -> pl.Series:
    return labels.zip_with(labels.is_not_null(), values) if labels.has_nulls() else labels


@dataclass(frozen=True, eq=False)
class _Lookup:
    options: Options
    known: Spellings
    dtype: pl.DataType

    def __call__(self, cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.String:
            return self._relabelled(cells)
        distinct, *_, codes = encoded(cells)
        return self._relabelled(distinct).cast(self.dtype)[codes]

    def _relabelled(self, text: pl.Series) -> pl.Series:
        known, labels = self._known
        codes = known.places(text)
        if codes.max(initial=0) == len(labels):
            rows = np.flatnonzero(codes == len(labels))
            new = encoded(text[rows])
            codes[rows] += new.codes
            found = pl.Series([*map(self._label, new.distinct.to_list())], dtype=pl.String)
            labels = pl.concat([labels, _or_else(found, new.distinct)], rechunk=False)
        return labels[codes]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Lookup, (self.options, self.known, self.dtype)

    @functools.cached_property
    def _known(self) -> tuple[Known, pl.Series]:
        """The spellings and what they become, with null for null."""
        columns = self.known.values, _or_else(self.known.labels, self.known.values)
        values, labels = (pl.concat([each, _NULL], rechunk=True) for each in columns)
        return Known(values), labels

    @functools.cached_property
    def _label(self) -> Callable[[str], str | None]:
        return functools.lru_cache(_REMEMBERED)(self.known.matcher(self.options).label)
