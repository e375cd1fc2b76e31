"""The table of cases: the kernels here, and the `CASES` of each `cases_*.py` beside this file."""

import dataclasses
import functools
import importlib
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin_min

import fastclean as fc
from benchmarks import data
from benchmarks.case import Case, native_input
from benchmarks.features import FEATURES
from benchmarks.peers import SHARES, with_polars

X = [f"x{i}" for i in range(4)]
EACH = pl.all()


def _each_column(database, template):
    names = database.table("t").columns
    return database.sql(f"select {', '.join(template.format(n) for n in names)} from t").fetchall()[
        0
    ]


def _our_mads(frame):
    [rule] = fc.Recipe(fc.MadOutliers(EACH)).fit(frame).rules
    return [[found["median"], found["mad"]] for found in rule.constants.overall.values()]


def _pandas_mads(frame):
    medians = frame.median()
    return list(zip(medians, (frame - medians).abs().median()))


MAD = Case(
    "median and MAD",
    data.numbers,
    {
        "fastclean": _our_mads,
        "polars": with_polars.medians_and_mads,
        "duckdb": lambda database: _each_column(database, "[median({0}), mad({0})]"),
        "pandas": _pandas_mads,
    },
    target=2.5,
    pandas_target=25,
    suite="kernels",
)


def _duckdb_quantiles(database):
    return _each_column(database, f"quantile_cont({{}}, {SHARES})")


def _kernel(name, target, pandas_target, **peers):
    return FEATURES[name].case(peers, target=target, pandas_target=pandas_target, suite="kernels")


QUANTILES = _kernel("quantiles", 2, 15, duckdb=_duckdb_quantiles)
CAP = _kernel("Cap", 1.5, 10)
IQR = _kernel("IqrOutliers", 1.5, 10)
DEDUPE = _kernel("Dedupe", 3, 25, **{"polars filter": with_polars.first_distinct})
LINEAR = _kernel("ImputeLinear", 1.5, 5)

CLUSTERS = fc.Recipe(fc.ClusterOutliers(X, k=8))


def _with_centres(tool, frame):
    fitted = CLUSTERS.fit(frame.head(100_000))
    [rule] = fitted.rules
    model = (np.array(rule.mean), np.array(rule.scale), np.array(rule.centres))
    return native_input(tool, frame), fitted if tool == "fastclean" else model


def _polars_distances(given):
    frame, (mean, scale, centres) = given
    standard = frame.lazy().select((pl.col(x) - m) / s for x, m, s in zip(X, mean, scale))
    squares = [sum((pl.col(x) - at) ** 2 for x, at in zip(X, centre)) for centre in centres]
    return standard.select(pl.min_horizontal(squares).sqrt()).collect().to_series()


def _sklearn_distances(given):
    points, (mean, scale, centres) = given
    return pairwise_distances_argmin_min((points - mean) / scale, centres)[1]


SCORING = Case(
    "k-means scoring",
    data.blobs,
    {
        "fastclean": lambda given: given[1].transform(given[0])["cluster_distance"],
        "polars": _polars_distances,
        "scikit-learn": _sklearn_distances,
    },
    target=2,
    prepare=_with_centres,
    suite="kernels",
)


def _sklearn_inertia(points):
    standard = (points - points.mean(axis=0)) / points.std(axis=0, ddof=1)
    return KMeans(8, n_init=1, random_state=0, copy_x=False).fit(standard).inertia_


def _as_tight(ours, theirs):
    assert ours <= 1.001 * theirs


KMEANS = Case(
    "k-means fitting",
    data.blobs,
    {
        "fastclean": lambda frame: CLUSTERS.fit(frame).rules[0].inertia,
        "scikit-learn": _sklearn_inertia,
    },
    target=3,
    agree=_as_tight,
    suite="kernels",
)


def _shaped(shape, rows, seed):
    return data.numbers(rows, seed).select(data.SHAPES[shape]).rechunk()


def _variant(case, label, **changes):
    """On other data, beside Polars, which is the fastest peer wherever the others were tried."""
    tools = {
        name: tool for name, tool in case.tools.items() if name.startswith(("fastclean", "polars"))
    }
    plain = {"tools": tools, "pandas_target": None, "suite": "shapes", "most_columns": 0}
    return dataclasses.replace(case, name=f"{case.name}, {label}", **plain | changes)


def all_cases():
    cases = [MAD, QUANTILES, CAP, IQR, DEDUPE, SCORING, KMEANS, LINEAR]
    others = FEATURES.keys() - {case.name for case in cases}
    cases += [FEATURES[name].case(pandas_target=2) for name in FEATURES if name in others]
    for file in sorted(Path(__file__).parent.glob("cases_*.py")):
        cases += importlib.import_module(f"benchmarks.{file.stem}").CASES
    shapes = [
        _variant(case, shape, data=functools.partial(_shaped, shape))
        for case in [MAD, QUANTILES, CAP, IQR]
        for shape in data.SHAPES
    ]
    shapes.append(_variant(DEDUPE, "long text keys", data=data.long_keys))
    shapes.append(_variant(DEDUPE, "mostly tied", data=functools.partial(_shaped, "periodic")))
    wide = {"data": functools.partial(data.numbers, columns=500), "scale": 0.01, "target": None}
    shapes += [
        _variant(case, "500 columns", tools=case.tools, pandas_target=1.0, **wide)
        for case in [MAD, QUANTILES, CAP, IQR, DEDUPE]
    ]
    return cases + shapes
