"""Numba's options, and the few instructions that it does not offer."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, cast

import numba
import numpy as np
from numba import types
from numba.core import event
from numba.extending import intrinsic as _intrinsic
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.int64]
Bytes = NDArray[np.uint8]
Addresses = NDArray[np.uintp]

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile on first call, and cache on disk. The cache overlooks callees in other files."""
    return _compile(function, fastmath=False)


def summing_kernel[F: Callable[..., Any]](function: F) -> F:
    """A kernel whose sums may be reordered, so that they vectorise. NaN keeps its meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def helper[F: Callable[..., Any]](function: F) -> F:
    """For kernels alone to call. With no way in from Python, it compiles in half the time."""
    options = {"no_cpython_wrapper": True, "forceinline": True}
    return cast(F, numba.njit(**_OPTIONS, **options)(function))


def _compile[F: Callable[..., Any]](function: F, fastmath: bool | set[str]) -> F:
    options = {**_OPTIONS, "nogil": True, "fastmath": fastmath}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # there is no folder that the cache could be written to
        return cast(F, numba.njit(**options)(function))


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once why a first run pauses. Loading a kernel from the cache raises no event."""

    said = False

    def on_start(self, compiling: Any) -> None:
        compiled = compiling.data["dispatcher"]
        if self.said or not str(compiled.py_func.__module__).startswith(__package__):
            return
        self.said = True
        message = "fastclean is compiling kernels for their first use."
        if compiled.stats.cache_path is None:
            message += " To keep them for later runs, set NUMBA_CACHE_DIR to a writable folder."
        logging.getLogger("fastclean").warning(message)

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], _intrinsic(definition))


def addresses(columns: Sequence[Floats]) -> Addresses:
    """Where contiguous columns lie, for `column_at`. The caller must keep them alive.

    A tuple of arrays would compile once for each length, and a matrix would be a copy.
    """
    assert all(column.flags.c_contiguous and column.dtype == np.float64 for column in columns)
    return np.array([column.ctypes.data for column in columns], dtype=np.uintp)


@intrinsic
def _as_pointer(_: Any, address: Any) -> Any:
    pointer = types.CPointer(types.float64)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(address), generate


@helper
def column_at(columns: Addresses, index: int, start: int, size: int) -> Floats:
    """`size` values of one column, from row `start`."""
    values: Floats = numba.carray(_as_pointer(columns[index] + np.uintp(8 * start)), size)
    return values
