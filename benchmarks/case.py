"""What a benchmark case is."""

import dataclasses
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from polars.testing import assert_frame_equal

import fastclean as fc


def same_values(ours, theirs):
    """Frames must have the same cells, and anything else the same numbers."""
    if isinstance(ours, pl.DataFrame | pd.DataFrame):
        ours, theirs = (
            pl.from_pandas(f) if isinstance(f, pd.DataFrame) else f for f in [ours, theirs]
        )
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
    """By name, "fastclean" first."""
    target: float | None = 1.0
    """The fastest peer's time over ours."""
    pandas_target: float | None = None
    agree: Callable = same_values
    """Takes our answer and a peer's, and raises if they differ."""
    scale: float = 1.0
    """Its rows, as a multiple of those asked for."""
    suite: str = "steps"
    prepare: Callable | None = None
    recipe: fc.Recipe | None = None
    """Set where every tool gives a cleaned frame, so that the case can be tried each way in."""
    memory_target: int | None = None

    def input_for(self, tool, data):
        return (self.prepare or native_input)(tool, data)


def native_input(tool, frame):
    """A Polars frame, except: a pandas one, a NumPy matrix, or a DuckDB connection with table t."""
    if tool == "pandas":
        return frame.to_pandas()
    if tool == "scikit-learn":
        return frame.to_numpy(order="c")
    if tool == "duckdb":
        import duckdb

        database = duckdb.connect()
        database.register("frame", frame)
        return database.execute("create table t as from frame")
    return frame


def step_case(
    name, recipe, data, *, target=1.0, pandas_target=None, agree=same_values, suite="steps", **peers
):
    """A case for `recipe.fit_transform`. The peers, `polars` and `pandas` at least, give frames."""
    tools = {"fastclean": recipe.fit_transform, **peers}
    return Case(name, data, tools, target, pandas_target, agree, suite=suite, recipe=recipe)


def other_ways_in(case):
    """The case from a LazyFrame, from pandas, and from Parquet to Parquet."""
    recipe, polars, pandas = case.recipe, case.tools["polars"], case.tools["pandas"]

    def variant(way, tools, **changes):
        plain = {"target": None, "pandas_target": 1.0, "suite": "ways", "recipe": None}
        return dataclasses.replace(case, name=f"{case.name}, {way}", tools=tools, **plain | changes)

    def as_file(tool, frame):
        folder = tempfile.TemporaryDirectory()  # removed along with the input
        frame.write_parquet(Path(folder.name, "in.parquet"))
        return Path(folder.name, "in.parquet"), Path(folder.name, "out.parquet"), folder

    def between_files(clean):
        return lambda files: (clean(*files[:2]), files)[1]

    lazy = {"fastclean": lambda frame: recipe.fit_transform(frame.lazy()).collect()}
    files = {
        "fastclean": lambda source, out: fc.clean(source, out, recipe),
        "polars": lambda source, out: polars(pl.read_parquet(source)).write_parquet(out),
        "pandas": lambda source, out: pandas(pd.read_parquet(source)).to_parquet(
            out, compression="zstd", index=False
        ),
    }
    return [
        variant("LazyFrame", lazy | {"polars": polars, "pandas": pandas}),
        variant(
            "pandas frame",
            {"fastclean": recipe.fit_transform, "pandas": pandas},
            prepare=lambda tool, frame: frame.to_pandas(),
        ),
        variant(
            "file to file",
            {tool: between_files(clean) for tool, clean in files.items()},
            prepare=as_file,
            agree=lambda *both: case.agree(*(pl.read_parquet(files[1]) for files in both)),
        ),
    ]
