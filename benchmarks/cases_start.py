"""What a new process costs: the import, `--help`, and a small CSV from the command line."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from benchmarks import jobs
from benchmarks.case import Case
from benchmarks.cases_files import TRIP_COLUMNS, job_case, trip_file


def _python(*arguments):
    return lambda _: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def _small_csv(_, seed):
    file = trip_file(".csv", 1000, seed)
    jobs.recipe(SimpleNamespace(**TRIP_COLUMNS)).save(Path(file.folder.name, "recipe.toml"))
    return file


def _command_line(file):
    out, recipe = (Path(file.folder.name, name) for name in ["fastclean.csv", "recipe.toml"])
    _python("-m", "fastclean", "clean", file.path, out, "--recipe", recipe)(file)
    return SimpleNamespace(path=out)


def _starting(name, *arguments):
    tools = {"fastclean": _python(*arguments), "import polars": _python("-c", "import polars")}
    return Case(name, _small_csv, tools, None, agree=lambda *_: None, suite="start")


_SMALL = job_case("small CSV, command line", _small_csv, ["pandas"], target=1 / 1.5, suite="start")
_SMALL.tools["fastclean"] = _command_line
CASES = [
    _starting("import fastclean", "-c", "import fastclean"),
    _starting("fastclean --help", "-m", "fastclean", "--help"),
    _SMALL,
]
