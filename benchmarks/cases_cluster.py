"""The standard job over 20 Parquet files, on Dask workers of one thread each.

`python -m benchmarks.cases_cluster ROWS` prints the bytes that pass through the driver.
"""

import concurrent.futures as futures
import contextlib
import pickle
import sys
import weakref
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import polars as pl
from distributed import Client, LocalCluster

import fastclean as fc
from benchmarks import jobs
from benchmarks.case import Case
from benchmarks.cases_files import TRIP_COLUMNS, trip_file

RECIPE = jobs.recipe(SimpleNamespace(**TRIP_COLUMNS))
WORKERS = {"fastclean": 2, "one worker": 1, "one process": 0}


def _files(rows, seed):
    file = trip_file(".parquet", rows, seed)
    (folder := Path(file.folder.name, "parts")).mkdir()
    for number in range(20):
        part = pl.scan_parquet(file.path).slice(number * (size := -(-rows // 20)), size)
        part.sink_parquet(folder / f"{number:02}.parquet")
    return file


class _Job:
    def __init__(self, tool, file):
        folder = Path(file.folder.name)
        self.source, self.destination, self.client = folder / "parts", folder / tool, None
        if WORKERS[tool]:
            stack = contextlib.ExitStack()
            weakref.finalize(self, stack.close)
            local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
            cluster = LocalCluster(n_workers=WORKERS[tool], threads_per_worker=1, **local)
            self.client = stack.enter_context(Client(stack.enter_context(cluster)))

    def __call__(self):
        fc.clean(self.source, self.destination, RECIPE, executor=self.client)
        return self.destination


def _same_rows(*folders):
    ours, theirs = (
        fc.scan(folder).select(pl.struct(pl.all()).hash()).collect() for folder in folders
    )
    assert ours.equals(theirs)


CASES = [
    Case(
        "standard job on two workers",
        _files,
        dict.fromkeys(WORKERS, _Job.__call__),
        target=1 / 1.5,
        agree=_same_rows,
        prepare=_Job,
        scale=4,
        suite="cluster",
    )
]


class _Metered(futures.Executor):
    """Runs each task as a worker would, from its pickle, and counts the bytes each way."""

    tasks = sent = received = 0

    def submit(self, function, /, *arguments):
        task = cloudpickle.dumps((function, arguments))
        function, arguments = pickle.loads(task)
        result = cloudpickle.dumps(function(*arguments))
        self.tasks, self.sent, self.received = (
            self.tasks + 1,
            self.sent + len(task),
            self.received + len(result),
        )
        future = futures.Future()
        future.set_result(pickle.loads(result))
        return future


if __name__ == "__main__":
    rows, meter = int(float(sys.argv[1])), _Metered()
    job = _Job("one process", file := _files(rows, seed=0))
    fc.clean(job.source, job.destination, RECIPE, executor=meter)
    print(
        f"{meter.tasks} tasks; bytes a row: {meter.received / rows:.2f} in,",
        f"{meter.sent / rows:.2f} out",
    )
