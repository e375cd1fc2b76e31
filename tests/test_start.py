"""What a new process loads and compiles."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fastclean
from tests.strategies import kernels_wanted

MEDIAN = """
import polars as pl, fastclean as fc
print(fc.quantiles(pl.select(x=pl.int_range(5_000_001)), "x", 0.5)["value"].item())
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


def test_the_command_loads_polars_only_for_work(tmp_path):
    (source := tmp_path / "in.csv").write_text("x\n1\n")
    code = "import sys, contextlib, _fastclean_command\nsys.argv[1:] = {}\n"
    code += "with contextlib.suppress(SystemExit): _fastclean_command.main()"
    helped = loaded(code.format(["--help"]))
    assert "usage:" in helped and "polars" not in helped
    assert "polars" in loaded(code.format(["profile", str(source)]))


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
    assert set(outputs) == {"2500000.0\n"}
    assert max(error.count("compiling") for error in errors) == 1
    assert start(MEDIAN, NUMBA_CACHE_DIR=str(tmp_path)).communicate() == ("2500000.0\n", "")


def test_kernels_run_where_no_cache_can_be_written(tmp_path, monkeypatch):
    package = tmp_path / "fastclean"
    without_caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(fastclean.__file__).parent, package, ignore=without_caches)
    # A file in each folder's place stops even root, whom permissions do not.
    (blocked := package / "kernels" / "__pycache__").touch()
    monkeypatch.chdir(tmp_path)
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    output, error = start(MEDIAN, PYTHONPATH=str(tmp_path), **homes).communicate()
    assert output == "2500000.0\n"
    assert error.count("compiling") == 1 and "set NUMBA_CACHE_DIR" in error


@pytest.mark.parametrize("limit", [[], ["--memory-limit", "1GB"]])
def test_a_command_makes_full_collections_only_under_a_limit_and_none_on_exit(tmp_path, limit):
    source, recipe = tmp_path / "in.csv", tmp_path / "recipe.toml"
    source.write_text("x\n" + "1\n2\n3\n" * 70_000)
    fastclean.Recipe(fastclean.ClusterOutliers("x")).save(recipe)
    arguments = ["clean", source, tmp_path / "out.csv", "--recipe", recipe, "--quiet", *limit]
    code = f"""
import atexit, gc, sys
from fastclean.cli import main
full = lambda: gc.get_stats()[2]["collections"]
before = full()
atexit.register(lambda: print("numba" in sys.modules, full() > before, gc.get_freeze_count() > 0))
main({[*map(str, arguments)]})
kept = [[] for _ in range(10**6)]  # enough for one to fall due
"""
    assert start(code).communicate() == (f"True {bool(limit)} True\n", "")


STEPS = [
    "fc.Dedupe('k', action='flag')",
    "fc.MadOutliers('x', score=True)",
    "fc.SigmaOutliers('x', score=True)",
    "fc.SigmaOutliers('x', by='k', score=True, suffix='_own')",
    "fc.JointMadOutliers(['x', 'k'], threshold=1)",
    "fc.Bin('x', output='mean')",
    "fc.Impute('x', by='k')",
    "fc.ImputeLinear('x', 'k')",
]


@pytest.mark.parametrize("step", STEPS)
def test_a_middling_table_needs_no_kernels(step):
    frame = "pl.select(x=pl.int_range(300_000).sin()).with_columns(k=pl.int_range(pl.len()) % 7)"
    code = f"import polars as pl, fastclean as fc; fc.Recipe({step}).fit_transform({frame})"
    assert "numba" not in loaded(code)


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("groups", [1, 70])
def test_kernels_and_their_plain_forms_give_the_same_bits(step, groups):
    random, rows = np.random.default_rng(0), 300_001
    x = np.where(random.random(rows) < 0.1, random.choice([np.nan, np.inf], rows), 1.0)
    frame = pl.DataFrame({"x": x * random.lognormal(0, 3, rows), "k": random.choice(groups, rows)})
    recipe, found = fastclean.Recipe(eval(step, {"fc": fastclean})), []
    for wanted in [True, False]:
        with kernels_wanted(wanted):
            fitted = recipe.fit(frame, chunk_rows=50_001)
            found.append((fitted.to_json(), fitted.transform(frame)))
    assert found[0][0] == found[1][0]
    assert found[0][1].equals(found[1][1])
