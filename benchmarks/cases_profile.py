"""What it costs to look: a profile beside a plain copy, and the job with a report or a log."""

import functools
import json
import subprocess
import sys
from pathlib import Path

from benchmarks.case import Case
from benchmarks.cases_files import Output, trip_file

_PROGRAM = """
import json, sys, types
from benchmarks import jobs
source, out, job = *sys.argv[1:3], types.SimpleNamespace(**json.loads(sys.argv[3]))
{}
print(jobs.peak_bytes())
"""
_CLEAN = "import fastclean as fc; fc.clean(source, out, jobs.recipe(job), {})"


def _process(statement):
    def run(file):
        out = Path(file.folder.name, "out.parquet")
        out.unlink(missing_ok=True)
        arguments = [_PROGRAM.format(statement), file.path, out, json.dumps(file.columns)]
        peak = subprocess.check_output(
            [sys.executable, "-c", *arguments], cwd=Path(__file__).parents[1]
        )
        return Output(statement, out, int(peak))

    return run


def _case(name, target, memory_target=None, **statements):
    return Case(
        name,
        functools.partial(trip_file, ".parquet"),
        {tool: _process(statement) for tool, statement in statements.items()},
        target,
        agree=lambda *_: None,  # the other run is a yardstick, and gives no answer to compare
        scale=4,
        suite="files",
        prepare=lambda _, file: file,
        memory_target=memory_target,
    )


CASES = [
    _case(
        "profile in 1GB",
        1 / 2,
        memory_target=10**9,
        fastclean="import fastclean as fc; fc.profile(source, memory_limit='1GB').findings",
        copying="jobs.run_copy(source, out, job)",
    ),
    _case(
        "standard job with a report",
        1 / 1.3,
        fastclean=_CLEAN.format("report=out + '.html'"),
        without=_CLEAN.format(""),
    ),
    _case(
        "standard job with a change log",
        1 / 1.3,
        fastclean=_CLEAN.format("changes=out + '.changes.parquet'"),
        without=_CLEAN.format(""),
    ),
]
