"""The table of cases: the kernels here, and the `CASES` of each `cases_*.py` beside this file."""

import dataclasses
import functools
import importlib
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.cluster import KMeans
from sklearn.linear_model import LinearRegression
from sklearn.metrics import pairwise_distances_argmin_min

import fastclean as fc
from benchmarks import data
from benchmarks.case import Case, native_input, other_ways_in, step_case

X = [f"x{i}" for i in range(4)]
SHARES = [0.01, 0.25, 0.5, 0.75, 0.99]
EACH = pl.all()


def _each_column(database, template):
    names = database.table("t").columns
    return database.sql(f"select {', '.join(template.format(n) for n in names)} from t").fetchall()[
        0
    ]


def _our_mads(frame):
    [rule] = fc.Recipe(fc.MadOutliers(EACH)).fit(frame).rules
    return [[found["median"], found["mad"]] for found in rule.constants.overall.values()]


def _polars_mads(frame):
    medians = frame.select(EACH.median()).row(0, named=True)
    mads = frame.select((pl.col(name) - m).abs().median() for name, m in medians.items())
    return list(zip(medians.values(), mads.row(0)))


def _pandas_mads(frame):
    medians = frame.median()
    return list(zip(medians, (frame - medians).abs().median()))


MAD = Case(
    "median and MAD",
    data.numbers,
    {
        "fastclean": _our_mads,
        "polars": _polars_mads,
        "duckdb": lambda database: _each_column(database, "[median({0}), mad({0})]"),
        "pandas": _pandas_mads,
    },
    target=2.5,
    pandas_target=25,
    suite="kernels",
)

QUANTILES = Case(
    "5 quantiles",
    data.numbers,
    {
        "fastclean": lambda frame: (
            fc.quantiles(frame, EACH, SHARES)["value"].to_numpy().reshape(-1, 5)
        ),
        "polars": lambda frame: frame.select(EACH.quantile(SHARES, "linear")).row(0),
        "duckdb": lambda database: _each_column(database, f"quantile_cont({{}}, {SHARES})"),
        "pandas": lambda frame: frame.quantile(SHARES).to_numpy().T,
    },
    target=2,
    pandas_target=15,
    suite="kernels",
)


def _polars_quantiles(frame, shares):
    return frame.select(EACH.quantile(shares, "linear")).row(0, named=True).items()


def _polars_cap(frame):
    def clipped(name, low, high):
        whole = frame.schema[name].is_integer()
        return pl.col(name).clip(np.ceil(low) if whole else low, np.floor(high) if whole else high)

    return frame.select(
        clipped(name, *ends) for name, ends in _polars_quantiles(frame, [0.01, 0.99])
    )


def _pandas_cap(frame):
    low, high = frame.quantile([0.01, 0.99]).to_numpy()
    return frame.clip(low, high, axis=1)


def _polars_iqr(frame):
    return frame.with_columns(
        (~pl.col(name).is_between(q1 - 1.5 * (q3 - q1), q3 + 1.5 * (q3 - q1)))
        .fill_null(False)
        .alias(f"{name}_iqr_outlier")
        for name, (q1, q3) in _polars_quantiles(frame, [0.25, 0.75])
    )


def _pandas_iqr(frame):
    q1, q3 = frame.quantile([0.25, 0.75]).to_numpy()
    flags = (frame < q1 - 1.5 * (q3 - q1)) | (frame > q3 + 1.5 * (q3 - q1))
    return frame.join(flags.add_suffix("_iqr_outlier"))


_BOUNDS = {"target": 1.5, "pandas_target": 10, "suite": "kernels"}
CAP = step_case(
    "Cap", fc.Recipe(fc.Cap(EACH)), data.numbers, polars=_polars_cap, pandas=_pandas_cap, **_BOUNDS
)
IQR = step_case(
    "IqrOutliers",
    fc.Recipe(fc.IqrOutliers(EACH)),
    data.numbers,
    polars=_polars_iqr,
    pandas=_pandas_iqr,
    **_BOUNDS,
)


def _polars_dedupe(frame):
    keys = pl.struct(EACH) if frame.width > 1 else EACH
    return frame.filter(keys.is_first_distinct())


DEDUPE = step_case(
    "Dedupe",
    fc.Recipe(fc.Dedupe()),
    lambda rows, seed: pl.concat(data.repeating_trips(rows, seed), rechunk=True),
    polars=_polars_dedupe,
    **{"polars unique": lambda frame: frame.unique(keep="first", maintain_order=True)},
    pandas=lambda frame: frame.drop_duplicates(),
    target=3,
    pandas_target=25,
    suite="kernels",
)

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


def _polars_regression(frame):
    terms, complete = [*X, "y"], frame.drop_nulls("y")
    pairs = [(i, j) for i in range(4) for j in range(i, 5)]
    sums = [pl.col(terms[i]).dot(terms[j]).alias(f"{i},{j}") for i, j in pairs]
    products = complete.select(sums).row(0)
    means = np.array(complete.select(terms).mean().row(0))
    moments = np.zeros((5, 5))
    for (i, j), product in zip(pairs, products):
        moments[i, j] = moments[j, i] = product / complete.height - means[i] * means[j]
    slopes = np.linalg.solve(moments[:4, :4], moments[:4, 4])
    prediction = sum((pl.col(x) * b for x, b in zip(X, slopes)), means[4] - means[:4] @ slopes)
    return frame.lazy().with_columns(pl.col("y").fill_null(prediction)).collect()


def _pandas_regression(frame):
    gaps, filled = frame["y"].isna(), frame.copy(deep=False)
    model = LinearRegression().fit(frame.loc[~gaps, X], frame.loc[~gaps, "y"])
    filled.loc[gaps, "y"] = model.predict(frame.loc[gaps, X])
    return filled


LINEAR = step_case(
    "ImputeLinear",
    fc.Recipe(fc.ImputeLinear("y", X)),
    data.regression,
    polars=_polars_regression,
    pandas=_pandas_regression,
    target=1.5,
    pandas_target=5,
    suite="kernels",
)


def _shaped(shape, rows, seed):
    return data.numbers(rows, seed).select(data.SHAPES[shape]).rechunk()


def _variant(case, label, **changes):
    """On other data, beside Polars, which is the fastest peer wherever the others were tried."""
    tools = {
        name: tool for name, tool in case.tools.items() if name.startswith(("fastclean", "polars"))
    }
    plain = {"tools": tools, "pandas_target": None, "suite": "shapes", "recipe": None}
    return dataclasses.replace(case, name=f"{case.name}, {label}", **plain | changes)


def all_cases():
    cases = [MAD, QUANTILES, CAP, IQR, DEDUPE, SCORING, KMEANS, LINEAR]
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
    return [*cases, *shapes, *(way for case in cases if case.recipe for way in other_ways_in(case))]
