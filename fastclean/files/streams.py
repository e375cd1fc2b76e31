"""Frames out of, and into, a running Polars query. The unstable calls are all here."""

import math
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import polars as pl
from polars.io.plugins import register_io_source

from fastclean.columns.names import HIDDEN, pick

_WEIGHED_ROWS = 2**12
_STREAMED_FROM = 2**16  # rows
_AS_WRITTEN = pl.QueryOptFlags.none()


def collected(plan: pl.LazyFrame, rows: int) -> pl.DataFrame:
    """For a plan over so many `rows` in memory.

    Streaming keeps working columns in cache, but is slower to start, as is optimising.
    """
    if rows >= _STREAMED_FROM:
        return plan.collect(engine="streaming")
    return plan.collect(engine="in-memory", optimizations=_AS_WRITTEN)


def frame_behind(plan: pl.LazyFrame) -> pl.DataFrame | None:
    """The frame, if the plan is no more than `frame.lazy()`."""
    return collected(plan, 0) if plan.explain(optimized=False).startswith("DF [") else None


class _Channel:
    """A short queue between the caller and a Polars query on a thread of its own.

    The caller stays in Python, where Ctrl-C and errors unwind in the usual way.
    """

    def __init__(self, query: Callable[[_Channel], object]) -> None:
        self._frames: queue.Queue[pl.DataFrame | None] = queue.Queue(1)
        self._closed = False
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._run, args=[query], daemon=True)
        self._thread.start()

    def _run(self, query: Callable[[_Channel], object]) -> None:
        try:
            query(self)
        except BaseException as error:
            self._error = error
        finally:
            self._closed = True

    def put(self, frame: pl.DataFrame | None) -> bool:
        """Send a frame, or None for the end. False if the other side has gone."""
        while not self._closed:
            with suppress(queue.Full):
                self._frames.put(frame, timeout=0.05)
                return True
        return False

    def __iter__(self) -> Iterator[pl.DataFrame]:
        while not (self._closed and self._frames.empty()):
            with suppress(queue.Empty):
                if (frame := self._frames.get(timeout=0.05)) is None:
                    return
                yield frame

    def finish(self) -> None:
        """Wait for the query, and raise what it raised."""
        self._thread.join()
        if self._error:
            raise self._error

    def close(self) -> None:
        self._closed = True
        self._thread.join()


def batches(plan: pl.LazyFrame, rows: int, most_bytes: float = math.inf) -> Iterator[pl.DataFrame]:
    """The plan's result in order, in frames of at most `rows` rows and about `most_bytes`."""
    fixed = all(t.is_numeric() or t.is_temporal() for t in plan.collect_schema().values())
    if fixed or most_bytes == math.inf:
        yield from _pieces(plan, rows)
        return
    # Text may be of any length, so it comes in small pieces that are weighed.
    held: list[pl.DataFrame] = []
    size, step = 0.0, min(rows, _WEIGHED_ROWS)
    for piece in _pieces(plan, step):
        held.append(piece)
        size += piece.estimated_size()
        if size >= most_bytes or (len(held) + 1) * step > rows:
            frame, parts = pl.concat(held), max(int(size / most_bytes), 1)
            held, size = [], 0.0
            yield from frame.iter_slices(math.ceil(frame.height / parts))
    if held:
        yield pl.concat(held)


def _pieces(plan: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
    """Unlike `collect_batches`, it never ends early in silence."""

    def query(channel: _Channel) -> None:
        plan.sink_batches(lambda frame: not channel.put(frame), chunk_size=rows)
        channel.put(None)

    channel = _Channel(query)
    try:
        yield from channel
        channel.finish()
    finally:
        channel.close()


def projected_plan_of(
    frames: Callable[[list[str]], Iterator[pl.DataFrame]], schema: pl.Schema
) -> pl.LazyFrame:
    """A plan that calls `frames` each time that it runs, with the columns that it needs."""

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        names = schema.names() if columns is None else columns
        with _reaping():
            stream = frames(names)
            while (frame := next(stream, None)) is not None:
                if rows is not None:
                    frame = frame.head(rows)
                    if not (rows := rows - frame.height):
                        stream = iter(())  # closed now, since Polars may not ask again
                if predicate is not None:
                    frame = frame.filter(predicate)
                yield frame if frame.columns == names else pick(frame, names)

    return register_io_source(source, schema=schema)


@contextmanager
def _reaping() -> Iterator[None]:
    """Have a generator closed, and its files removed, soon after a query abandons it.

    Polars releases the objects that its threads drop only when it next computes something.
    """
    ended = threading.Event()

    def prompt() -> None:
        while not ended.wait(0.02):
            pl.Series([0]).sum()

    threading.Thread(target=prompt, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def unread(plan: pl.LazyFrame) -> pl.LazyFrame:
    """No rows of a plan. Polars refuses to sink onto a file only if it can see a scan of it.

    `head(0)` would remove the scan, and a filter that reached it would run it.
    """
    return plan.with_row_index(HIDDEN).filter(pl.lit(False)).drop(HIDDEN)


@contextmanager
def feeding(
    sink: Callable[[pl.LazyFrame], object], schema: pl.Schema
) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Run a Polars sink on the frames given, one by one, to the function that this yields."""
    channel = _Channel(lambda channel: sink(projected_plan_of(lambda _: iter(channel), schema)))

    def write(frame: pl.DataFrame) -> None:
        if not channel.put(frame):
            channel.finish()

    try:
        yield write
        channel.put(None)
        channel.finish()
    finally:
        channel.close()
