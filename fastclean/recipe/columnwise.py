"""One step as a Polars expression, which learns from each group that it is evaluated on."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fastclean.columns.axis import Integers
from fastclean.engine.runtime import Runtime
from fastclean.engine.table import Table
from fastclean.files.source import FrameSource
from fastclean.recipe.fitting import Bound, prepare
from fastclean.recipe.shortcuts import ColumnStep, directly
from fastclean.recipe.stages import plan
from fastclean.steps.base import Step

VALUES = "values"
"""The column that the step must name."""
_GROUP = "group"
_FITTED_ALONE = 2**15  # rows; smaller groups are fitted together
_BATCH = 2**17  # rows; for a larger group, a run of the engine is quicker than any shortcut


def expression_of(step: ColumnStep, values: pl.Expr, suffix: str = "") -> pl.Expr:
    """The column that the step changes, or the one that it adds with this suffix."""

    def typed(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        name = values.meta.output_name(raise_if_undetermined=False) or VALUES  # for errors
        schema = pl.Schema({name: dtype}, check_dtypes=False)
        footprint = step.with_options(columns=(name,)).footprint(schema)
        output = {**footprint.changes, **footprint.adds}[name + suffix]
        # As lists, many groups arrive in one call, where each would otherwise make its own.
        on_lists = _OnLists(step, VALUES + suffix, output)
        lists = values.implode().map_batches(on_lists, pl.List(output), is_elementwise=True)
        return lists.explode(empty_as_null=False)

    return values.pipe_with_dtype(typed)


@dataclass(frozen=True)
class _OnLists:
    step: ColumnStep
    output: str
    dtype: pl.DataType

    def __call__(self, lists: pl.Series) -> pl.Series:
        if len(lists) == 1:
            return self._alone(lists[0]).implode()
        lists = lists.alias(VALUES)
        sizes = lists.list.len().to_numpy().astype(np.int64)
        usual = sizes.sum() / max(len(sizes), 1)
        if usual <= _BATCH and (found := self._in_batches(lists, sizes)) is not None:
            return found
        if usual >= _FITTED_ALONE:
            return pl.Series([*map(self._alone, lists)])
        frame = pl.DataFrame([lists.explode(empty_as_null=False), _groups(sizes)])
        return _as_lists(self._by_group(frame), sizes)

    def _alone(self, values: pl.Series) -> pl.Series:
        few = len(values) <= _BATCH
        result = directly(self.step, values, np.array([len(values)]), self.dtype) if few else None
        return self._run(self.step, values.to_frame(VALUES)) if result is None else result

    def _in_batches(self, lists: pl.Series, sizes: Integers) -> pl.Series | None:
        """A few groups at a time, so that working arrays stay in cache."""
        cuts = np.flatnonzero(np.diff(sizes.cumsum() // _BATCH)) + 1
        found = []
        for start, stop in itertools.pairwise([0, *cuts.tolist(), len(lists)]):
            values, some = lists[start:stop].explode(empty_as_null=False), sizes[start:stop]
            if (result := directly(self.step, values, some, self.dtype)) is None:
                return None
            found.append(_as_lists(result, some))
        return pl.concat(found)

    def _by_group(self, frame: pl.DataFrame) -> pl.Series:
        if frame.is_empty() or getattr(self.step, "value", None) is not None:
            return self._run(self.step, frame)
        own: dict[str, Any] = {"min_group_rows": 1} if hasattr(self.step, "min_group_rows") else {}
        result = self._run(self.step.with_options(by=(_GROUP,), **own), frame)
        # A step lends the whole column's statistics to a group with no values. Here it has none.
        if len(rows := self._unlearned(*frame)):
            order = np.arange(len(result))
            order[rows] = len(result) + np.arange(len(rows))
            result = pl.concat([result, self._run(self.step, frame[rows])])[order]
        return result

    def _unlearned(self, values: pl.Series, groups: pl.Series) -> Integers:
        """The rows of the groups that have no value to learn from."""
        usable = values.is_finite() if values.dtype.is_float() else values.is_not_null()
        if getattr(self.step, "log", False):
            usable &= values.cast(pl.Float64) > 0
        if usable.all(ignore_nulls=False):
            return np.arange(0)
        numbers = groups.to_numpy()
        starts = np.flatnonzero(np.concatenate([[True], numbers[1:] != numbers[:-1]]))
        learned = np.logical_or.reduceat(usable.fill_null(False).to_numpy(), starts)
        return np.flatnonzero(np.repeat(~learned, np.diff(starts, append=len(numbers))))

    def _run(self, step: Step, frame: pl.DataFrame) -> pl.Series:
        planned = plan([step], frame.schema)
        with _OnThisThread() as runtime:
            table = Table(FrameSource(frame), runtime)
            bound = Bound(planned, prepare(planned, table).rules, frame.schema)
        # Streaming would give pieces, which a list must copy into one.
        cleaned = bound.program.output(frame.lazy(), frame.height).select(self.output)
        return cleaned.collect(engine="in-memory").to_series().cast(self.dtype)


def _groups(sizes: Integers) -> pl.Series:
    return pl.Series(_GROUP, np.repeat(np.arange(len(sizes), dtype=np.uint32), sizes))


def _as_lists(values: pl.Series, sizes: Integers) -> pl.Series:
    if 0 < len(sizes) <= 64:  # a query takes as long to start
        return pl.Series([*map(values.slice, (sizes.cumsum() - sizes).tolist(), sizes.tolist())])
    rows = pl.LazyFrame([values.alias(VALUES), _groups(sizes).set_sorted()])
    grouped = rows.group_by(_GROUP, maintain_order=True).agg(VALUES).collect(engine="in-memory")
    if (filled := sizes > 0).all():
        return grouped[VALUES]
    return pl.concat([values.clear().implode(), grouped[VALUES]])[np.cumsum(filled) * filled]


class _OnThisThread(Runtime):
    """The caller is one of Polars' threads, which other threads could wait on for ever."""

    def run[T](self, tasks: Iterable[Callable[[], T]], *, local: bool = False) -> Iterator[T]:
        return (task() for task in tasks)
