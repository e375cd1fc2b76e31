"""What a new process loads and compiles."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import fastclean

MEDIAN = """
import polars as pl, fastclean as fc
print(fc.quantiles(pl.select(x=pl.int_range(200_001)), "x", 0.5)["value"].item())
"""


def start(code, **variables):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", code], env=os.environ | variables, **pipes)


def loaded(code):
    out, _ = start(f"{code}\nimport sys; print(*sys.modules)").communicate()
    return set(out.split())


def test_the_import_loads_only_polars():
    modules = loaded("import fastclean")
    assert "polars" in modules
    assert not modules & {"numpy", "numba", "pyarrow", "rich", "scipy", "pandas", "matplotlib"}


def test_a_small_table_needs_no_kernels():
    steps = "fc.Dedupe(), fc.MadOutliers('x'), fc.ImputeLinear('y', 'x')"
    frame = "pl.DataFrame({'x': [1, 2, 4], 'y': [1, None, 3]})"
    modules = loaded(
        f"import polars as pl, fastclean as fc; fc.Recipe({steps}).fit_transform({frame})"
    )
    assert "numpy" in modules and "numba" not in modules


def test_processes_share_an_empty_cache_and_say_that_they_compile(tmp_path):
    together = [start(MEDIAN, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(3)]
    outputs, errors = zip(*(process.communicate() for process in together))
    assert set(outputs) == {"100000.0\n"}
    assert max(error.count("compiling") for error in errors) == 1
    assert start(MEDIAN, NUMBA_CACHE_DIR=str(tmp_path)).communicate() == ("100000.0\n", "")


def test_kernels_run_where_no_cache_can_be_written(tmp_path, monkeypatch):
    package = tmp_path / "fastclean"
    without_caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(fastclean.__file__).parent, package, ignore=without_caches)
    # A file in each folder's place stops even root, whom permissions do not.
    (blocked := package / "kernels" / "__pycache__").touch()
    monkeypatch.chdir(tmp_path)
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    output, error = start(MEDIAN, PYTHONPATH=str(tmp_path), **homes).communicate()
    assert output == "100000.0\n"
    assert error.count("compiling") == 1 and "set NUMBA_CACHE_DIR" in error


def test_a_command_makes_no_full_collection_and_leaves_none_for_the_exit(tmp_path):
    source, recipe = tmp_path / "in.csv", tmp_path / "recipe.toml"
    source.write_text("x\n" + "1\n2\n3\n" * 70_000)
    fastclean.Recipe(fastclean.Cap("x")).save(recipe)
    arguments = ["clean", source, tmp_path / "out.csv", "--recipe", recipe, "--quiet"]
    code = f"""
import atexit, gc, sys
from fastclean.cli import main
full = lambda: gc.get_stats()[2]["collections"]
before = full()
atexit.register(lambda: print("numba" in sys.modules, full() - before, gc.get_freeze_count() > 0))
main({[*map(str, arguments)]})
"""
    assert start(code).communicate() == ("True 0 True\n", "")
