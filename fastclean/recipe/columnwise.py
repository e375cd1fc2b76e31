"""One step as a Polars expression, which learns from each group that it is evaluated on."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.axis import Integers
from fastclean.engine.runtime import Runtime
from fastclean.engine.table import Table
from fastclean.files.source import FrameSource
from fastclean.recipe.applying import to_frame
from fastclean.recipe.fitting import prepare
from fastclean.recipe.stages import plan
from fastclean.steps.base import Step

T = TypeVar("T")

VALUES = "values"
"""The column that the step must name."""
_GROUP = "group"
_FITTED_ALONE = 2**15  # rows; smaller groups are fitted together


def expression_of(step: Step, values: pl.Expr, suffix: str = "") -> pl.Expr:
    """The column that the step changes, or the one that it adds with this suffix."""

    def typed(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        name = values.meta.output_name(raise_if_undetermined=False) or VALUES  # for errors
        named = step.with_options(columns=(name,))
        output = plan([named], pl.Schema({name: dtype})).schema[name + suffix]
        # As lists, many groups arrive in one call, where each would otherwise make its own.
        lists = values.implode().map_batches(
            _OnLists(step, VALUES + suffix), pl.List(output), is_elementwise=True
        )
        return lists.explode(empty_as_null=False)

    return values.pipe_with_dtype(typed)


@dataclass(frozen=True)
class _OnLists:
    step: Step
    output: str

    def __call__(self, lists: pl.Series) -> pl.Series:
        lists = lists.alias(VALUES)
        if len(lists) == 1:
            return self._run(self.step, lists[0].to_frame(VALUES)).implode()
        sizes = lists.list.len().to_numpy()
        if len(lists) and sizes.mean() >= _FITTED_ALONE:
            results = (self._run(self.step, group.to_frame(VALUES)) for group in lists)
            return pl.concat(result.implode() for result in results)
        groups = pl.Series(_GROUP, np.repeat(np.arange(len(lists), dtype=np.uint32), sizes))
        result = self._by_group(pl.DataFrame([lists.explode(empty_as_null=False), groups]))
        return _as_lists(result, groups, sizes > 0)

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
            cleaned: pl.DataFrame = to_frame(planned, prepare(planned, table).rules, table)
        return cleaned.get_column(self.output).cast(planned.schema[self.output])


def _as_lists(values: pl.Series, groups: pl.Series, filled: NDArray[np.bool_]) -> pl.Series:
    rows = pl.LazyFrame([values.alias(VALUES), groups.set_sorted()])
    grouped = rows.group_by(_GROUP, maintain_order=True).agg(VALUES).collect(engine="in-memory")
    if filled.all():
        return grouped[VALUES]
    return pl.concat([values.clear().implode(), grouped[VALUES]])[np.cumsum(filled) * filled]


class _OnThisThread(Runtime):
    """The caller is one of Polars' threads, which other threads could wait on for ever."""

    def run(self, tasks: Iterable[Callable[[], T]], *, local: bool = False) -> Iterator[T]:
        return (task() for task in tasks)
