"""What a new process loads and compiles."""

import os
import subprocess
import sys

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
