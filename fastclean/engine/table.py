"""Passes over a source. The first stores the columns that later ones need."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fastclean.columns.names import OFFSET, ROW, pick
from fastclean.engine.marks import Bits, Marks, unpack
from fastclean.engine.runtime import Runtime
from fastclean.engine.scratch import Scratch
from fastclean.files.source import FramePart, FrameSource, Part, Source
from fastclean.kernels import wants_kernel

_KERNEL_SAVES = 30  # nanoseconds for each row of a usual job


@dataclass(frozen=True)
class Chunk:
    frame: pl.DataFrame
    index: int
    height: int
    """Its rows in the source, of which rules may have dropped some from `frame`."""
    scratch: Scratch
    part: Part | None = None


class Table:
    def __init__(self, source: Source, runtime: Runtime) -> None:
        self.source, self.runtime = source, runtime
        runtime.admit(source)
        self.rows = source.rows
        self.heights: list[int] | None = None
        """Of each chunk, once a pass has ended."""
        self.marks: dict[str, Marks] = {}
        """Boolean columns that passes can read as if the source had them."""
        self.stored: tuple[str, ...] = ()
        self._store: list[Part | None] = []
        self._passes = 0
        wants_kernel(_KERNEL_SAVES * (source.rows_estimate() or 0))  # so a large job loads them

    def store(self, columns: Collection[str]) -> None:
        """Have the first pass keep these columns, so that later ones need not read the source."""
        if self.heights is None and not isinstance(self.source, FrameSource):
            self.stored = tuple(name for name in self.source.schema if name in columns)

    def scan[T](
        self,
        work: Callable[[Chunk], T],
        columns: Collection[str],
        *,
        label: str | None = None,
        with_parts: bool = False,
        gives_rows: bool = False,
    ) -> Iterator[T]:
        """Run `work` on each chunk of `columns`, and give the results in order.

        The columns may include `ROW`, `OFFSET` and marks. Chunks know their source parts only
        if `with_parts` is set. `gives_rows` says that the results are as large as the chunks.
        """
        if ROW in columns and self.rows is None and self.source.repeatable:
            self.count()
        self._passes += 1
        self.runtime.release_memory()
        progress = self.runtime.progress
        rows = self.rows or self.source.rows_estimate()
        progress.begin(label or f"Pass {self._passes}", rows)
        heights, store = [], []
        tasks = self._tasks(work, columns, with_parts)
        if gives_rows or self.source.streamed or not self.source.paths:
            results = self.runtime.run(tasks)
        else:
            results = self.runtime.run_light(tasks, (rows or 0) // self.runtime.chunk.rows)
        for height, kept, result in results:
            heights.append(height)
            store.append(kept)
            progress.advance(height)
            yield result
        self.source.check_unchanged()
        if self.heights is None:
            self.heights, self.rows, self._store = heights, sum(heights), store

    def count(self) -> int:
        if self.rows is None:
            for _ in self.scan(_nothing, ()):
                pass
        return self.rows or 0

    def _tasks[T](
        self, work: Callable[[Chunk], T], columns: Collection[str], with_parts: bool
    ) -> Iterator[_Task[T]]:
        first = self.heights is None
        to_store = self.stored if first else ()
        wanted = {*columns, *to_store}
        names = tuple(name for name in self.source.schema if name in wanted)
        from_store = () if first else tuple(name for name in self.stored if name in wanted)
        parts: Iterator[Part | None]
        if first or with_parts or len(from_store) < len(names) or None in self._store:
            assert first or self.source.repeatable, "a later pass reads a column that is not stored"
            parts = self.source.parts(self.runtime.chunk, names)
        else:
            parts = itertools.repeat(None, len(self._store))
        start = 0
        for index, part in enumerate(parts):
            kept = None if first else self._store[index]
            marks = {name: m.of_chunk(index) for name, m in self.marks.items() if name in wanted}
            numbering = {n: at for n, at in [(ROW, start), (OFFSET, 0)] if n in wanted}
            yield _Task(
                work, index, names, part, kept, from_store if kept else (), to_store,
                marks, numbering, self.runtime.scratch,
                stores=first and bool(to_store or not self.source.repeatable),
            )  # fmt: skip
            start += self.heights[index] if self.heights else (part and part.rows) or 0


@dataclass(frozen=True)
class _Task[T]:
    """Load one chunk from the store and the source, and work on it."""

    work: Callable[[Chunk], T]
    index: int
    columns: Sequence[str]
    part: Part | None
    kept: Part | None
    from_store: Sequence[str]
    to_store: Sequence[str]
    marks: Mapping[str, Bits]
    numbering: Mapping[str, int]
    scratch: Scratch
    stores: bool

    def __call__(self) -> tuple[int, Part | None, T]:
        frame = self._load()
        height = frame.height
        kept = self._keep(pick(frame, self.to_store)) if self.stores else None
        extra = [unpack(bits, height).alias(name) for name, bits in self.marks.items()]
        for name, start in self.numbering.items():
            dtype = np.int64 if name == ROW else np.uint32
            extra.append(pl.Series(name, np.arange(start, start + height, dtype=dtype)))
        frame = frame.hstack(extra) if extra else frame
        return height, kept, self.work(Chunk(frame, self.index, height, self.scratch, self.part))

    def _load(self) -> pl.DataFrame:
        if self.kept and len(self.from_store) == len(self.columns):
            return self.kept.load(self.columns)
        assert self.part
        if not (self.kept and self.from_store):
            return self.part.load(self.columns)
        stored = set(self.from_store)
        fresh = self.part.load([name for name in self.columns if name not in stored])
        return pick(fresh.hstack(self.kept.load(self.from_store)), self.columns)

    def _keep(self, frame: pl.DataFrame) -> Part | None:
        if self.part and self.part.cheap:
            return FramePart(frame) if self.scratch.reserve(frame.estimated_size()) else None
        return self.scratch.keep(frame)


def _nothing(_: Chunk) -> None:
    pass
