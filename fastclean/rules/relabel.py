"""Spellings that become their labels."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import polars as pl

from fastclean.columns.names import HIDDEN, col
from fastclean.rules.base import Change, Edit, Let, Rule, Statistic
from fastclean.rules.blocks import BLOCK_ROWS, map_blocks
from fastclean.rules.labels.codes import encoded
from fastclean.rules.labels.matching import Matcher, Options

_REMEMBERED = 2**14  # spellings that were not fitted on


class Spellings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Those that a column had when it was fitted, commonest first."""

    column: str
    values: pl.Series
    rows: pl.Series
    labels: pl.Series
    """Null where a value matched nothing."""

    def __post_init__(self) -> None:
        if not len(self.values) == len(self.rows) == len(self.labels) == self.values.n_unique():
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
            # The known spellings are hashed afresh for each block, so blocks must outweigh them.
            rows = max(BLOCK_ROWS, 8 * len(known.values))
            labels = map_blocks([col(name)], _Lookup(self.options, known, dtype), dtype, rows)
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
    labels = filter(None, map(matcher(options).label, categories))
    return pl.Enum(list(dict.fromkeys([*categories, *labels])))


@dataclass(frozen=True, eq=False)
class _Lookup:
    options: Options
    known: Spellings
    dtype: pl.DataType

    def __call__(self, cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.String:
            return self._relabelled(cells)
        distinct, codes = encoded(cells)
        return self._relabelled(distinct).cast(self.dtype).gather(codes)

    def _relabelled(self, text: pl.Series) -> pl.Series:
        """With the known spellings in front, the codes are places among the known labels."""
        known, labels = self.known.values, self._known_labels
        distinct, codes = encoded(pl.concat([known, text], rechunk=False))
        if len(distinct) > len(known):
            new = distinct.slice(len(known))
            found = [None if value is None else self._label(value) or value for value in new]
            labels = pl.concat([labels, pl.Series(found, dtype=pl.String)], rechunk=True)
        return labels.gather(codes.slice(len(known)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Lookup, (self.options, self.known, self.dtype)

    @functools.cached_property
    def _known_labels(self) -> pl.Series:
        values, labels = self.known.values, self.known.labels
        return labels.zip_with(labels.is_not_null(), values)

    @functools.cached_property
    def _label(self) -> Callable[[str], str | None]:
        return functools.lru_cache(_REMEMBERED)(self.known.matcher(self.options).label)
