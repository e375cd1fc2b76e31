"""What a new process costs: the import, `--help`, and a small CSV from the command line."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from benchmarks import jobs
from benchmarks.case import Case
from benchmarks.cases_files import TRIP_COLUMNS, job_case, trip_file

_COMMAND = Path(sys.executable).with_name("fastclean")


def _process(*command):
    return lambda _: subprocess.run(command, check=True, capture_output=True)


def _small_csv(_, seed):
    file = trip_file(".csv", 1000, seed)
    jobs.recipe(SimpleNamespace(**TRIP_COLUMNS)).save(Path(file.folder.name, "recipe.toml"))
    return file


def _command_line(file):
    out, recipe = (Path(file.folder.name, name) for name in ["fastclean.csv", "recipe.toml"])
    _process(_COMMAND, "clean", file.path, out, "--recipe", recipe)(file)
    return SimpleNamespace(path=out)


def _starting(name, *command):
    polars = _process(sys.executable, "-c", "import polars")
    tools = {"fastclean": _process(*command), "import polars": polars}
    return Case(name, _small_csv, tools, None, agree=lambda *_: None, suite="start")


_SMALL = job_case("small CSV, command line", _small_csv, ["pandas"], target=1 / 1.5, suite="start")
_SMALL.tools["fastclean"] = _command_line
CASES = [
    _starting("import fastclean", sys.executable, "-c", "import fastclean"),
    _starting("fastclean --help", _COMMAND, "--help"),
    _SMALL,
]
