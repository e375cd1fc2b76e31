"""The standard job from file to file, timed as whole processes."""

import dataclasses
import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import fastclean as fc
from benchmarks import data, jobs
from benchmarks.case import Case

TRIP_COLUMNS = {
    "mad": ["dist", "dur", "temp"],
    "iqr": ["lat", "lon"],
    "cap": ["fare", "tip"],
    "fill": ["dist", "dur", "temp", "tip"],
    "response": "fare",
    "predictors": ["dist", "dur"],
}


@dataclasses.dataclass
class File:
    path: Path | None = None
    columns: dict = dataclasses.field(default_factory=TRIP_COLUMNS.copy)
    folder: tempfile.TemporaryDirectory = dataclasses.field(
        default_factory=tempfile.TemporaryDirectory
    )

    @property
    def height(self):
        return jobs.scan(str(self.path)).select(pl.len()).collect().item()

    def estimated_size(self):
        return self.path.stat().st_size


@dataclasses.dataclass
class Output:
    tool: str
    path: Path
    peak_bytes: int


def trip_file(suffix, rows, seed):
    file = File()
    file.path = Path(file.folder.name, f"trips{suffix}")
    data.write_trips(file.path, rows, seed)
    with file.path.open("ab") as written:
        os.fsync(written)  # or the first tool would share the disk with this
    return file


def awkward_file(shape, rows, seed):
    file = File()
    file.path = Path(file.folder.name, "trips.parquet")
    trips, random = data.trips(rows, seed), np.random.default_rng(seed)
    if shape == "1,000 columns":
        trips = trips.hstack(pl.DataFrame(random.random((rows, 988))))
    elif shape == "long text":
        trips = trips.with_columns(remark=pl.col("id").cast(pl.String) + "0123456789" * 1000)
    elif shape == "identical rows":
        trips = trips.drop_nulls()[np.zeros(rows, dtype=int)]
    trips.write_parquet(file.path, row_group_size=rows)
    return file


def _run(tool, *limit):
    def run(file):
        out = Path(file.folder.name, "-".join([tool, *limit]) + file.path.suffix)
        out.unlink(missing_ok=True)
        command = [
            sys.executable,
            jobs.__file__,
            tool,
            file.path,
            out,
            json.dumps(file.columns),
            *limit,
        ]
        return Output(tool, out, int(subprocess.check_output(command)))

    return run


def _same_file(ours, theirs):
    """The same rows, by count and sums; in the same order too, unless DuckDB wrote them."""
    if theirs.tool == "copy":
        return
    number = pl.selectors.numeric().cast(pl.Float64)
    sums = [pl.len(), number.sum(), number.null_count().name.suffix(" nulls")]
    if theirs.tool != "duckdb":
        sums.append((number * (pl.col("row number") % 97)).sum().name.suffix(" by row"))
    found = (
        jobs.scan(str(o.path)).with_row_index("row number").select(sums).collect()
        for o in [ours, theirs]
    )
    np.testing.assert_allclose(*(frame.row(0) for frame in found), rtol=1e-9)
    if theirs.tool == "polars":
        assert ours.path.stat().st_size <= 1.1 * theirs.path.stat().st_size + 1000


def job_case(name, make, peers=("polars", "duckdb", "pandas", "copy"), limit=(), **options):
    tools = {"fastclean": _run("fastclean", *limit)} | {
        peer: _run("fastclean" if peer == "unlimited" else peer) for peer in peers
    }
    return Case(
        name,
        make,
        tools,
        agree=_same_file,
        prepare=lambda _, file: file,
        **{"suite": "files"} | options,
    )


def own_file_case(path):
    """The same steps on a user's file, over its most varied float columns."""
    head = fc.scan(path).head(100_000).collect().select(pl.selectors.float())
    varied = [c.name for c in head if c.value_counts(name="\0")["\0"].max() < len(c) / 4]
    if len(varied) < 2:
        raise SystemExit(
            f"The job needs two float columns with varied values; {path} has {varied}."
        )
    *others, last = varied[:7]
    columns = {"mad": others[:3], "iqr": others[3:5] or [last], "cap": [last], "fill": others}
    columns |= {"response": last, "predictors": others[:2]}
    return job_case(f"standard job on {path.name}", lambda *_: File(path, columns), target=None)


_PARQUET, _CSV = (functools.partial(trip_file, suffix) for suffix in [".parquet", ".csv"])
CASES = [
    job_case("standard job, Parquet", _PARQUET, scale=4, target=2.5, pandas_target=10),
    job_case("standard job, CSV", _CSV, scale=2, target=1.5, pandas_target=15),
    job_case(
        "standard job in 1GB",
        _PARQUET,
        ["unlimited"],
        ["1GB"],
        scale=4,
        target=1 / 1.5,
        memory_target=10**9,
    ),
    job_case(
        "standard job in 1GB, large",
        _PARQUET,
        ["copy"],
        ["1GB"],
        scale=20,
        target=None,
        memory_target=10**9,
        suite="large",
    ),
    *(
        job_case(
            f"one row group in 600MB, {shape}",
            functools.partial(awkward_file, shape),
            ["unlimited"],
            ["540MB"],
            scale=scale,
            target=None,
            memory_target=600 * 10**6,
            suite="memory",
        )
        for shape, scale in [
            ("trips", 1),
            ("1,000 columns", 0.01),
            ("long text", 0.01),
            ("identical rows", 1),
        ]
    ),
]
