"""From what users pass as `data` and options to a table."""

import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

import polars as pl
lazy import pandas as pd

from fastclean.engine.runtime import RunOptions, Runtime
from fastclean.engine.table import Table
from fastclean.errors import OptionError, did_you_mean
from fastclean.files.source import FrameSource, PlanSource, Source, TypeChanged
from fastclean.files.streams import frame_behind
lazy from fastclean.engine.pandas_frames import PandasSource
lazy from fastclean.files.reading import open_source

type Data = pl.DataFrame | pl.LazyFrame | pd.DataFrame | str | os.PathLike[str]


def split_options(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options of the run, and those of `scan`."""
    run = {name: value for name, value in options.items() if name in RunOptions.__annotations__}
    return run, {name: value for name, value in options.items() if name not in run}


def as_source(data: Data, hints: Mapping[str, Any] | None = None, /, **scan_options: Any) -> Source:
    if isinstance(data, str | os.PathLike):
        return open_source(data, hints or {}, **scan_options)
    for name in scan_options:
        hint = did_you_mean(name, RunOptions.__annotations__)
        raise OptionError(f"{name!r} is not an option for a frame. {hint}")
    if isinstance(data, pl.DataFrame):
        return FrameSource(data)
    if isinstance(data, pl.LazyFrame):
        source = PlanSource(data)
        return source if (frame := frame_behind(data)) is None else FrameSource(frame)
    if is_pandas(data):
        return PandasSource(data)
    raise OptionError(f"data must be a frame or a path, not {type(data).__name__}.")


def with_table[T](
    data: Data,
    options: dict[str, Any],
    job: Callable[[Table], T],
    hints: Mapping[str, Any] | None = None,
) -> T:
    """Run `job` on `data`, and free what it used. Every call that reads data starts here."""
    run, scan = split_options(options)
    source = as_source(data, hints, **scan)
    while True:
        try:
            with Runtime(**run) as runtime:
                return job(Table(source, runtime))
        except TypeChanged as error:
            source = source.widened(error)


def is_in_memory(data: Data) -> bool:
    return not isinstance(data, str | os.PathLike | pl.LazyFrame)


def is_pandas(data: object) -> bool:
    """Without importing pandas, which may not be installed."""
    return isinstance(data, getattr(sys.modules.get("pandas"), "DataFrame", ()))
