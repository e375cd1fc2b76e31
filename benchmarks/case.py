"""What a benchmark case is."""

import dataclasses
from collections.abc import Callable

import numpy as np
import pandas as pd
import polars as pl
from polars.testing import assert_frame_equal


def is_ours(tool):
    return tool.startswith("fastclean")


def as_polars(frame):
    return pl.from_pandas(frame) if isinstance(frame, pd.DataFrame) else frame


def same_values(ours, theirs):
    """Frames must have the same cells, and anything else the same numbers."""
    if isinstance(ours, pl.DataFrame | pd.DataFrame):
        ours, theirs = as_polars(ours), as_polars(theirs)
        assert_frame_equal(ours, theirs, check_dtypes=False, rel_tol=1e-6, categorical_as_str=True)
    else:
        np.testing.assert_allclose(
            np.asarray(ours, float), np.asarray(theirs, float), rtol=1e-6, atol=1e-7
        )


@dataclasses.dataclass(frozen=True)
class Case:
    """One piece of work, as fastclean and each peer would do it.

    Each tool is a function from its input to its answer. `prepare` makes that input, untimed,
    from the case's data: see `native_input`.
    """

    name: str
    data: Callable
    """Takes the rows and a seed."""
    tools: dict[str, Callable]
    """By name. First comes "fastclean", or each of its ways in, such as "fastclean LazyFrame"."""
    target: float | None = 1.0
    """The fastest peer's time over ours."""
    pandas_target: float | None = None
    agree: Callable = same_values
    """Takes our answer and a peer's, and raises if they differ."""
    scale: float = 1.0
    """Its rows, as a multiple of those asked for."""
    suite: str = "steps"
    prepare: Callable | None = None
    memory_target: int | None = None
    feature: str | None = None
    """Its row in the table of ways in."""
    most_columns: int = 0
    """How many `columns` its data may be asked for."""

    def input_for(self, tool, data):
        return (self.prepare or native_input)(tool, data)


def native_input(tool, frame):
    """A Polars frame, except: a pandas one, a NumPy matrix, or a DuckDB connection with table t."""
    if tool.endswith("pandas"):
        return frame.to_pandas()
    if tool == "scikit-learn":
        return frame.to_numpy(order="c")
    if tool == "duckdb":
        import duckdb

        database = duckdb.connect()
        database.register("frame", frame)
        return database.execute("create table t as from frame")
    return frame
