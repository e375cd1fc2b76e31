"""Frames out of, and into, a running Polars query. The unstable calls are all here."""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import polars as pl
from polars.io.plugins import register_io_source

from fastclean.columns.names import pick


class _Channel:
    """A short queue between the caller and a Polars query on a thread of its own.

    The caller stays in Python, where Ctrl-C and errors unwind in the usual way.
    """

    def __init__(self, query: Callable[["_Channel"], object]) -> None:
        self._frames: queue.Queue[pl.DataFrame | None] = queue.Queue(1)
        self._closed = False
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._run, args=[query], daemon=True)
        self._thread.start()

    def _run(self, query: Callable[["_Channel"], object]) -> None:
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


def batches(plan: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
    """The plan's result in order. Unlike `collect_batches`, it never ends early in silence."""

    def query(channel: _Channel) -> None:
        plan.sink_batches(lambda frame: not channel.put(frame), chunk_size=rows)
        channel.put(None)

    channel = _Channel(query)
    try:
        yield from channel
        channel.finish()
    finally:
        channel.close()


def plan_of(frames: Callable[[], Iterator[pl.DataFrame]], schema: pl.Schema) -> pl.LazyFrame:
    """A plan that calls `frames` each time that it runs."""

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for frame in frames():
            if rows is not None:
                frame = frame.head(rows)
                rows -= frame.height
            if predicate is not None:
                frame = frame.filter(predicate)
            yield frame if columns is None else pick(frame, columns)
            if rows == 0:
                return

    return register_io_source(source, schema=schema)


@contextmanager
def feeding(
    sink: Callable[[pl.LazyFrame], object], schema: pl.Schema
) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Run a Polars sink on the frames given, one by one, to the function that this yields."""
    channel = _Channel(lambda channel: sink(plan_of(channel.__iter__, schema)))

    def write(frame: pl.DataFrame) -> None:
        if not channel.put(frame):
            channel.finish()

    try:
        yield write
        channel.put(None)
        channel.finish()
    finally:
        channel.close()
