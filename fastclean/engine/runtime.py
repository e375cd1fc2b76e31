"""The resources of one call: its budget, scratch space, workers and progress bar."""

import concurrent.futures as futures
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, TypedDict, TypeVar

import polars as pl

from fastclean.engine.budget import Budget
from fastclean.engine.progress import Progress
from fastclean.engine.scratch import Scratch
from fastclean.errors import OptionError
from fastclean.files.atomic import PathLike

T = TypeVar("T")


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
        if executor is not None and not isinstance(executor, futures.Executor):
            raise OptionError(f"executor must be a concurrent.futures.Executor, not {executor!r}.")
        self.budget = Budget.of(memory_limit, chunk_rows)
        self.scratch = Scratch(self.budget.kept, temp_dir)
        self.progress = Progress(progress)
        self.threads = min(pl.thread_pool_size(), self.budget.most_tasks)
        self._executor: futures.Executor | None = executor
        self._pool: futures.Executor | None = None
        self._running: set[futures.Future[Any]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            # No task may still be writing when its folder is removed.
            futures.wait([task for task in self._running if not task.cancel()])
            if self._pool:
                self._pool.shutdown()
        finally:
            self.scratch.close()
            self.progress.close()

    def run(self, tasks: Iterable[Callable[[], T]], *, local: bool = False) -> Iterator[T]:
        """Each task's result, in order, with only a few tasks in flight.

        Tasks must pickle and be safe to run twice, unless they are `local` to this process.
        """
        tasks = iter(tasks)
        first = list(itertools.islice(tasks, 2))
        executor = None if local else self._executor
        if executor is None and len(first) < 2:  # not worth starting a thread
            yield from (task() for task in first)
            return
        if executor is None:
            executor = self._pool = self._pool or futures.ThreadPoolExecutor(self.threads)
        window = min(2 * self.threads, self.budget.most_tasks)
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
