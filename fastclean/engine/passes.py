"""Answering a fit's questions in as few passes as possible."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import polars as pl

from fastclean.columns.axis import Integers
from fastclean.columns.names import OFFSET, ROW, pick
from fastclean.engine.questions import Compute, Fit, Question, Reduction, Sample, Sampled
from fastclean.engine.runtime import Runtime
from fastclean.engine.scratch import compacted
from fastclean.engine.table import Chunk, Table
from fastclean.files.source import FrameSource

Transform = Callable[[pl.DataFrame], pl.DataFrame]

SAMPLE_ROWS = 2**15
"""The scale of a sample. A table of up to four times as many rows is its own."""
_LEAST_SAMPLE = 64  # rows, however little memory there is


class View(Protocol):
    """The table as earlier steps have left it."""

    @property
    def schema(self) -> pl.Schema: ...

    def narrowed(self, columns: Collection[str]) -> tuple[Collection[str], Transform | None]:
        """The source columns that `columns` depend on, and what turns those into these."""


@dataclass
class Context:
    """What a fit may use besides its questions."""

    schema: pl.Schema
    runtime: Runtime
    allowance: int
    """Bytes that its states may take for each column that it reads."""
    rows_estimate: int | None = None
    large: bool = False
    """Whether it is known already that a sample will not hold every row."""
    categorical: frozenset[str] = frozenset()
    notes: list[str] = field(default_factory=list)


class Solver:
    """Runs fits on one table. `columns` are all that they will read twice, or sample."""

    def __init__(self, table: Table, columns: Collection[str], store: Iterable[str] = ()) -> None:
        self.table = table
        self._columns = [name for name in table.source.schema if name in columns]
        self._sample: tuple[Integers, pl.DataFrame] | None = None
        table.store({*columns, *store})

    def context(self, columns_read: int, view: View | None = None) -> Context:
        """For a fit that runs beside others, which read `columns_read` columns between them."""
        runtime, source = self.table.runtime, self.table.source
        allowance = runtime.budget.states // max(columns_read, 1)
        rows = self.table.rows or source.rows_estimate()
        large = self.table.rows is not None and self._sample_size() < self.table.rows
        schema = view.schema if view else source.schema
        return Context(schema, runtime, allowance, rows, large, source.categorical)

    def solve[T](self, fit: Fit[T], view: View | None = None) -> T:
        try:
            questions = next(fit)
            while True:
                questions = fit.send(self._answer(list(dict.fromkeys(questions)), view))
        except StopIteration as stop:
            result: T = stop.value
            return result

    def _answer(self, questions: list[Question[Any]], view: View | None) -> dict[Any, Any]:
        """Answer the cheapest kind, so that every fit is ready when the next pass starts."""
        if work := [q for q in questions if isinstance(q, Compute)]:
            return dict(zip(work, self.table.runtime.run((q.function for q in work), local=True)))
        samples = [q for q in questions if isinstance(q, Sample)]
        if samples and self._sample is None and isinstance(self.table.source, FrameSource):
            frame, rows = pick(self.table.source.frame, self._columns), self._choose_rows()
            self._sample = rows, frame if len(rows) == frame.height else frame[rows]
        if samples and self._sample:
            return dict.fromkeys(samples, self._sampled(samples, view))
        reductions = [q for q in questions if isinstance(q, Reduction)]
        # A file's first pass draws the sample if it can: a later stage is likely to want it.
        first_read = self.table.heights is None and bool(self.table.stored and self._columns)
        draws = self.table.rows is not None and (bool(samples) or first_read)
        return self._pass(reductions, view, draws)

    def _pass(
        self, reductions: list[Reduction[Any]], view: View | None, draws: bool
    ) -> dict[Any, Any]:
        wanted = dict.fromkeys(name for reduction in reductions for name in reduction.columns)
        needed, transform = view.narrowed(wanted) if view and wanted else (wanted, None)
        rows = self._choose_rows() if draws else None
        work = _Reduce(reductions, transform, rows, self._columns)
        states: list[Any] | None = None
        drawn = _Drawn(self.table.runtime.budget.states // 4)
        for later, sample in self.table.scan(work, {*needed, *([ROW, *self._columns] * draws)}):
            drawn.add(sample)
            states = later if states is None else [
                reduction.merge(a, b) for reduction, a, b in zip(reductions, states, later)
            ]  # fmt: skip
        if states is None:
            empty = self._with_hidden(np.arange(0), pl.DataFrame(schema=self.table.source.schema))
            states, sample = work(Chunk(empty, 0, 0, self.table.runtime.scratch))
            drawn.add(sample)
        if rows is not None:
            self._sample = rows[:: drawn.stride], pl.concat(drawn.frames, rechunk=True)
        return dict(zip(reductions, states))

    def _sample_size(self) -> int:
        total = self.table.count()
        affordable = self.table.runtime.budget.states // (36 * max(len(self._columns), 1))
        at_hand = isinstance(self.table.source, FrameSource)  # so its rows need no copy
        # Up to a point, selecting among all the rows is quicker than a pass over them.
        if total <= min(4 * SAMPLE_ROWS, affordable * (2 if at_hand else 1)):
            return total
        # Near n^(2/3), sorting the sample costs about as much as selecting among the values kept.
        wanted = max(SAMPLE_ROWS // 2, int(1.5 * total ** (2 / 3)))
        return min(wanted, max(affordable, _LEAST_SAMPLE), total)

    def _choose_rows(self) -> Integers:
        """One random row from each of equal stretches, which no order in the data can fool."""
        if (size := self._sample_size()) == (total := self.table.count()):
            return np.arange(total)
        spots = np.arange(size) + np.random.default_rng(0).random(size)
        return np.minimum((spots * (total / size)).astype(np.int64), total - 1)

    def _sampled(self, samples: list[Sample], view: View | None) -> Sampled:
        assert self._sample
        rows, frame = self._sample
        wanted = dict.fromkeys(name for sample in samples for name in sample.columns)
        needed, transform = view.narrowed(wanted) if view else (wanted, None)
        if transform or ROW in needed:
            frame = self._with_hidden(rows, frame)
        total = self.table.count()
        return Sampled(transform(frame) if transform else frame, len(rows) == total, total)

    def _with_hidden(self, rows: Integers, frame: pl.DataFrame) -> pl.DataFrame:
        marks = [marks.at(rows).alias(name) for name, marks in self.table.marks.items()]
        return frame.hstack([pl.Series(ROW, rows), pl.Series(OFFSET, rows, pl.UInt32), *marks])


@dataclass
class _Drawn:
    """Every `stride`-th of the sampled rows. Long text is known to be too much only as it comes."""

    most_bytes: int
    frames: list[pl.DataFrame] = field(default_factory=list)
    stride: int = 1
    seen: int = 0
    size: float = 0

    def add(self, rows: pl.DataFrame | None) -> None:
        if rows is None:
            return
        first, self.seen = -self.seen % self.stride, self.seen + rows.height
        self.frames.append(rows if self.stride == 1 else compacted(rows[first :: self.stride]))
        self.size += self.frames[-1].estimated_size()
        while self.size > self.most_bytes and self.seen > 2 * _LEAST_SAMPLE * self.stride:
            self.frames, self.stride = [compacted(pl.concat(self.frames)[::2])], 2 * self.stride
            self.size = self.frames[0].estimated_size()


@dataclass(frozen=True)
class _Reduce:
    reductions: Sequence[Reduction[Any]]
    transform: Transform | None
    sample_rows: Integers | None
    sample_columns: Sequence[str]

    def __call__(self, chunk: Chunk) -> tuple[list[Any], Any]:
        sample = None
        if self.sample_rows is not None:
            start = chunk.frame.get_column(ROW)[0] if chunk.height else 0
            low, high = np.searchsorted(self.sample_rows, [start, start + chunk.height])
            sample = pick(chunk.frame, self.sample_columns)
            if high - low < chunk.height:
                sample = compacted(sample[self.sample_rows[low:high] - start])
        if self.transform:
            chunk = Chunk(self.transform(chunk.frame), chunk.index, chunk.height, chunk.scratch)
        return [reduction.reduce(chunk) for reduction in self.reductions], sample
