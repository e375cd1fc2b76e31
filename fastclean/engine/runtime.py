"""The resources of one call: its budget, scratch space, workers and progress bar."""

import concurrent.futures as futures
import ctypes
import functools
import itertools
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, Self, TypedDict

import polars as pl

from fastclean.engine.budget import SMALLEST, Budget, check_room, default_limit
from fastclean.engine.cluster import Workers
from fastclean.engine.progress import Progress
from fastclean.engine.scratch import Scratch
from fastclean.files.atomic import PathLike
from fastclean.files.source import Source

_WORTH_A_THREAD = 2**15  # rows
_MOST_BUNDLED = 16
_POOL = "fastclean-worker"
_idle_pools: dict[int, futures.Executor] = {}


class RunOptions(TypedDict, total=False):
    memory_limit: int | str | None
    temp_dir: PathLike | None
    chunk_rows: int | None
    executor: Any
    progress: bool


class Runtime:
    def __init__(
        self,
        memory_limit: int | str | None = None,
        temp_dir: PathLike | None = None,
        chunk_rows: int | None = None,
        executor: Any = None,
        progress: bool = False,
    ) -> None:
        self._limited = memory_limit is not None
        self._workers = None if executor is None else Workers.of(executor)
        self.remote = bool(self._workers and self._workers.remote)
        """Whether tasks run in other processes."""
        if memory_limit is None and self._workers and self._workers.memory_limit:
            memory_limit = max(min(self._workers.memory_limit, default_limit()), SMALLEST)
        self.budget = Budget.of(memory_limit, chunk_rows)
        self.chunk = replace(self.budget.chunk, temp_dir=temp_dir)
        self.notes: list[str] = []
        self.scratch = Scratch(self.budget.kept, temp_dir)
        self.progress = Progress(progress)
        self.threads = min(pl.thread_pool_size(), self.budget.most_tasks)
        self._pool: futures.Executor | None = None
        self._running: set[futures.Future[Any]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if threading.current_thread().name.startswith(_POOL):
            # An abandoned plan's generator ends on any thread, and a task cannot wait for itself.
            threading.Thread(target=self.__exit__).start()
            return
        try:
            self.stop()
            if self._pool:
                _idle_pools.setdefault(self.threads, self._pool)
        finally:
            self.scratch.close()
            self.progress.close()

    def stop(self) -> None:
        """Call before removing a folder that a task may be writing to."""
        futures.wait([task for task in self._running if not task.cancel()])

    def admit(self, source: Source) -> None:
        """Check, before any work starts, that every worker can read `source` within the limit."""
        if (budget := self.budget.for_width(len(source.schema))) is not self.budget:
            self.budget, self.chunk = budget, replace(self.chunk, bytes=budget.chunk.bytes)
            self.threads = min(self.threads, budget.most_tasks)
        if self._limited:
            check_room(self.budget.limit, source.least_memory())
        if self._workers and self.remote:
            self.notes += self._workers.check(source.paths, self.scratch.folder)
            if source.streamed or not source.paths:
                self.notes.append(
                    "this input cannot be split, so its rows are read here and sent to the "
                    "workers. Parquet or uncompressed CSV files would let each read its own."
                )

    def release_memory(self) -> None:
        """Under a limit, hand back what the last pass freed: Polars' allocator cannot reuse it."""
        if self._limited and sys.platform == "linux":
            getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
        if self._limited and "pyarrow" in sys.modules:
            sys.modules["pyarrow"].default_memory_pool().release_unused()

    def each[S, T](self, function: Callable[[S], T], items: Iterable[S], rows: int) -> Iterator[T]:
        """As `map`, on this process's threads if each item has enough `rows` to repay that."""
        if rows < _WORTH_A_THREAD:
            return map(function, items)
        return self.run((functools.partial(function, item) for item in items), local=True)

    def run_light[T](self, tasks: Iterable[Callable[[], T]], count: int) -> Iterator[T]:
        """As `run`, for about `count` tasks that neither carry rows nor return them.

        Sending a task to a cluster takes milliseconds, so they go several at a time.
        """
        if not (self._workers and self.remote):
            return self.run(tasks)
        size = min(max(count // (4 * (self._workers.slots or self.threads)), 1), _MOST_BUNDLED)
        bundles = itertools.batched(tasks, size, strict=False)
        calls = (functools.partial(_run_each, bundle) for bundle in bundles)
        return itertools.chain.from_iterable(self.run(calls))

    def run[T](self, tasks: Iterable[Callable[[], T]], *, local: bool = False) -> Iterator[T]:
        """Each task's result, in order, with only a few tasks in flight.

        Tasks must pickle and be safe to run twice, unless they are `local` to this process.
        """
        tasks = iter(tasks)
        first = list(itertools.islice(tasks, 2))
        workers = None if local else self._workers
        if workers is None and len(first) < 2:  # not worth starting a thread
            yield from (task() for task in first)
            return
        if workers is None:
            self._pool = self._pool or _pool_of(self.threads)
            workers = Workers(self._pool, self.threads)
        executor, slots = workers.executor, workers.slots or self.threads
        # A large cluster must be kept busy; here, each chunk in flight takes memory.
        window = 2 * slots if workers.remote else min(2 * slots, self.budget.most_tasks)
        pending: deque[futures.Future[T]] = deque()
        tasks = itertools.chain(iter(first), tasks)
        del first
        while True:
            for task in itertools.islice(tasks, window - len(pending)):
                pending.append(executor.submit(task))
                self._running.add(pending[-1])
            if not pending:
                return
            yield pending[0].result()
            self._running.remove(pending.popleft())


def _pool_of(threads: int) -> futures.Executor:
    """An earlier call's, if it has ended, since new threads start with no memory to reuse.

    Calls that overlap never share one: the tasks of one may wait on the other.
    """
    return _idle_pools.pop(threads, None) or futures.ThreadPoolExecutor(threads, _POOL)


def _run_each[T](tasks: Iterable[Callable[[], T]]) -> list[T]:
    return [task() for task in tasks]
