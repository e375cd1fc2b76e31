"""The errors and the warning that fastclean raises."""

import importlib
import shlex
import sys
from collections.abc import Iterable
from typing import Any
lazy import difflib


class FastcleanError(Exception):
    """The base of every error. The message names the cause and the fix."""


class OptionError(FastcleanError, ValueError):
    """An option is unknown, has a wrong value, or would be ignored."""


class ColumnError(FastcleanError, ValueError):
    """A column is absent, has a dtype that the step cannot use, or would be overwritten."""


class DataError(FastcleanError, ValueError):
    """The values in a table do not allow what was asked."""


class FileError(FastcleanError):
    """A file cannot be read or written."""


class MemoryLimitError(FastcleanError):
    """The work does not fit in `memory_limit`. Its `args` are the limit, the need and the work."""

    def __str__(self) -> str:
        if len(self.args) != 3:  # once it has been through Polars
            return super().__str__()
        limit, needed, purpose = self.args
        return (
            f"a memory limit of {limit / 10**6:g}MB is too small {purpose}. "
            f"The smallest that would do is {-(-needed // 10**6)}MB."
        )


class ClusterError(FastcleanError):
    """The workers cannot be reached, or cannot do the job."""


class MissingExtraError(FastcleanError, ImportError):
    """An optional dependency is not installed."""


class FastcleanWarning(UserWarning):
    """Something that a user should know about a result."""


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """An optional dependency, or an error that says how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        # This Python's pip finds fastclean installed, from wherever it came, and adds the rest.
        command = shlex.join([sys.executable, "-m", "pip", "install", f"fastclean[{extra}]"])
        raise MissingExtraError(f"{purpose} needs the {extra!r} extra. Run: {command}") from None


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """The sentence that follows "unknown name": the nearest choice, or else a list of them."""
    known = list(choices)
    if near := difflib.get_close_matches(name, known, n=1):
        return f"Did you mean {near[0]!r}?"
    more = ", ..." if len(known) > 20 else ""
    return f"Choose from: {', '.join(map(repr, known[:20]))}{more}."
