"""What the steps did to each chunk, for whoever counts, logs or draws it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from fastclean.columns.names import HIDDEN, pick
from fastclean.engine.table import Chunk
from fastclean.rules.base import Change, Drop, Flag
from fastclean.rules.program import Program


@dataclass(frozen=True)
class Event:
    """One edit. Its series have an entry for each of the chunk's rows in the source."""

    step: int
    edit: Change | Flag | Drop
    where: pl.Series
    """The rows that it touched. False for those that were already dropped."""
    old: pl.Series | None
    new: pl.Series | None
    """The column just before and after a `Change`."""


@dataclass(frozen=True)
class Traced:
    """A chunk before and after the steps. Both frames still hold the dropped rows."""

    index: int
    before: pl.DataFrame
    after: pl.DataFrame
    keep: pl.Series | None
    """False for dropped rows. None if no step drops any."""
    events: Sequence[Event]
    """In the order of `Program.traces`."""

    @classmethod
    def of(cls, chunk: Chunk, program: Program) -> Traced:
        frame = program.apply(chunk.frame.lazy(), chunk.height, traced=True).collect(
            engine="in-memory"
        )
        keep: pl.Series | None = None
        events = []
        for trace in program.traces:
            where = frame.get_column(trace.where)
            where = where if keep is None else where & keep
            old, new = (frame.get_column(name, default=None) for name in [trace.old, trace.new])
            events.append(Event(trace.step, trace.edit, where, old, new))
            if isinstance(trace.edit, Drop):
                keep = ~where if keep is None else keep ^ where
        after = pick(frame, (name for name in frame.columns if not name.startswith(HIDDEN)))
        return cls(chunk.index, chunk.frame, after, keep, events)


class Watcher[S](Protocol):
    """Follows the pass that writes the output."""

    @property
    def columns(self) -> Collection[str]:
        """Source columns that it needs in each chunk, besides those that the rules read."""

    @property
    def observe(self) -> Callable[[Traced], S]:
        """Runs on the workers, so it must pickle: a function or a partial, not a bound method."""

    def add(self, state: S, first_row: int) -> None:
        """Called with each chunk's state, in order."""
