"""Keeping NumPy's linear algebra to the thread that calls it."""

import contextlib
import functools
import threading
from typing import Any

lazy from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]


class _SingleThreaded(contextlib.ContextDecorator):
    """The engine has threads of its own, and the number that BLAS starts shows in its sums.

    The setting is the whole process's, so the first task in makes it and the last out undoes it.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    @functools.cached_property
    def _libraries(self) -> Any:
        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = self._libraries.limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


single_threaded = _SingleThreaded()
