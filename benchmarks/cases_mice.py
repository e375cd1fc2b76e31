"""Multiple imputation and regression. `benchmarks/interval_coverage.py` checks the inference."""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.impute import IterativeImputer

import fastclean as fc
from benchmarks import data
from benchmarks.case import Case
from benchmarks.cases_files import File

M = ITERATIONS = 5
RECIPE = fc.Recipe(fc.ImputeMice(m=M, iterations=ITERATIONS))


def _iterative_imputer(matrix):
    options = {"sample_posterior": True, "max_iter": ITERATIONS}
    return [IterativeImputer(**options, random_state=i).fit_transform(matrix) for i in range(M)]


def _same_covariances(ours, theirs):
    """The draws differ, so compare what they should preserve."""
    assert len(ours) == len(theirs)
    covariances = ([np.cov(np.asarray(each).T) for each in tables] for tables in [ours, theirs])
    np.testing.assert_allclose(*(np.mean(each, axis=0) for each in covariances), atol=0.1)


def _gappy_file(rows, seed):
    """A Parquet file, with its first tenth beside it."""
    file, frame = File(), data.correlated(rows, seed)
    file.path = Path(file.folder.name, "all.parquet")
    frame.write_parquet(file.path)
    frame.head(rows // 10).write_parquet(file.path.with_stem("tenth"))
    return file


def _clean(path):
    out = path.with_stem(f"{path.stem}-completed")
    fc.clean(path, out, RECIPE, memory_limit="1GB")
    return out


def _ten_tenths(file):
    for _ in range(10):
        out = _clean(file.path.with_stem("tenth"))
    return out


def _no_gaps(*paths):
    for path in paths:
        assert not any(pl.scan_parquet(path).null_count().collect().row(0))


CASES = [
    Case(
        "ImputeMice",
        data.correlated,
        {
            "fastclean": lambda frame: RECIPE.fit(frame).imputations(frame),
            "scikit-learn": _iterative_imputer,
        },
        target=10,
        agree=_same_covariances,
        scale=0.01,
        suite="kernels",
    ),
    Case(
        "ImputeMice in 1GB",
        _gappy_file,
        {
            "fastclean": lambda file: _clean(file.path),
            "ten tenths": _ten_tenths,
        },
        target=1 / 1.5,  # time close to linear
        agree=_no_gaps,
        suite="large",
        prepare=lambda _, file: file,
        memory_target=10**9,
    ),
]
