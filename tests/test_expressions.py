import datetime as dt
import decimal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal, assert_series_equal

import fastclean as fc
from tests.strategies import columns

X = pl.col("x").clean
PAIRS = [
    (X.is_mad_outlier(2, side="upper"), fc.MadOutliers("x", threshold=2, side="upper")),
    (
        X.is_iqr_outlier(0.5, quartiles="hinges"),
        fc.IqrOutliers("x", factor=0.5, quartiles="hinges"),
    ),
    (X.is_sigma_outlier(1.2345), fc.SigmaOutliers("x", threshold=1.2345)),
    (X.modified_z(), fc.MadOutliers("x", action="null", score=True)),
    (X.cap((0.1, 0.8)), fc.Cap("x", quantiles=(0.1, 0.8))),
    (X.impute(), fc.Impute("x")),
    (X.impute("mode"), fc.Impute("x", strategy="mode")),
    (X.impute("mean"), fc.Impute("x", strategy="mean")),
    (X.impute(value=1), fc.Impute("x", value=1)),
]


def by_step(step, x):
    return fc.Recipe(step).fit_transform(x.to_frame())[:, -1].alias("x")


@settings(max_examples=20)
@pytest.mark.parametrize(("expr", "step"), PAIRS)
@given(x=columns(), data=st.data(), engine=st.sampled_from(["streaming", "in-memory"]))
def test_each_group_gets_what_the_step_would_give_it(expr, step, x, data, engine):
    keys = data.draw(
        st.lists(st.sampled_from([0, 0, 0, 1, 1, 2, None]), min_size=len(x), max_size=len(x))
    )
    frame = pl.DataFrame([x, pl.Series("k", keys, pl.Int8)])
    whole = frame.lazy().select(expr)
    assert whole.collect_schema() == whole.collect().schema
    dtype = whole.collect_schema()["x"]
    assert_series_equal(whole.collect(engine=engine)["x"], by_step(step, x).cast(dtype))
    over = frame.lazy().select(expr.over("k")).collect(engine=engine)["x"]
    for key, listed in frame.lazy().group_by("k").agg(expr).collect(engine=engine).rows():
        members = frame["k"].eq_missing(key)
        expected = by_step(step, x.filter(members)).cast(dtype)
        assert_series_equal(over.filter(members), expected, abs_tol=1e-4)
        assert_series_equal(pl.Series("x", listed, dtype), expected, abs_tol=1e-4)


@pytest.mark.parametrize(("expr", "step"), PAIRS)
@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Int64, pl.UInt8], ids=str)
def test_groups_get_the_very_bits_of_the_step(expr, step, dtype):
    random = np.random.default_rng(0)
    groups = [[], [None], [3, None], [1, 2, None], [7] * 9 + [90, None], [0, 255, None, 254, 255]]
    groups += [[*random.uniform(0, 200, size), None] for size in [10, 3000]]
    if dtype.is_float():
        groups += [[np.nan, None], [np.inf, None, np.nan], [-np.inf, 1, 2, np.nan, 4, np.inf]]
        groups += [[1.7e308, 1.6e308, None], [5e-324, None, 5e-324], [-0.0, 0.0, -1, 1, None]]
    groups = [pl.Series("x", group, pl.Float64).cast(dtype) for group in groups]
    output = groups[0].to_frame().select(expr).dtypes[0]
    expected = [by_step(step, x).cast(output) for x in groups]
    for x, wanted in zip(groups, expected):
        assert_series_equal(x.to_frame().select(expr)["x"], wanted, check_exact=True)
    for copies in [1, 50]:  # one batch of few groups, and two of many
        keyed = [x.to_frame().with_columns(k=k) for k, x in enumerate(groups * copies)]
        found = pl.concat(keyed).select(expr.over("k"))["x"]
        assert_series_equal(found, pl.concat(expected * copies), check_exact=True)


@pytest.mark.parametrize("groups", [1, 2, 5000])
def test_large_frames(groups):
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {"k": random.integers(0, groups, 150_000), "x": random.normal(size=150_000)}
    )
    x = pl.col("x") - pl.col("x").median()
    expected = frame.select(x=(0.6745 * x / x.abs().median()).over("k"))
    assert_frame_equal(frame.select(X.modified_z().over("k")), expected)


def test_expressions_compose():
    frame = pl.DataFrame({"k": [*"aaaabb"], "x": [1, 2, 3, 90, None, 5], "y": [1.0, None] * 3})
    assert frame.select(pl.col("x", "y").clean.impute().name.suffix("_")).columns == ["x_", "y_"]
    counts = frame.group_by("k", maintain_order=True).agg(
        flagged=X.is_mad_outlier().sum(),
        chained=(X.impute() * 2).clean.cap((0, 0.5)).max(),
        few=pl.col("x").filter(pl.col("x") > 10).clean.impute(),
    )
    assert counts.rows() == [("a", 1, 5, [90]), ("b", 0, 10, [])]
    later = frame.lazy().with_columns(X.impute()).filter(k="b").head(1)
    assert later.collect()["x"].item() == 3
    assert frame.select(fc.clean_expr(pl.col("x")).cap()).equals(frame.select(X.cap()))


@pytest.mark.parametrize(
    "cell",
    [
        lambda n: 2**62 + n,
        lambda n: decimal.Decimal(n) / 100,
        lambda n: dt.date(2024, 1, n),
        lambda n: dt.datetime(2024, 1, n, tzinfo=dt.UTC),
        lambda n: dt.timedelta(n),
    ],
)
def test_dtypes_are_kept(cell):
    frame = pl.DataFrame({"k": [1, 1, 1, 2, 2], "x": [cell(1), None, cell(5), cell(9), None]})
    assert frame.select(X.impute().over("k"))["x"].to_list() == [*map(cell, [1, 3, 5, 9, 9])]
    assert frame.select(X.cap((0, 0.5)))["x"].to_list() == [cell(1), None, cell(5), cell(5), None]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["a", "b"])])
def test_an_empty_table_has_no_groups(dtype):
    empty = pl.DataFrame(schema={"k": pl.Int8, "x": dtype, "y": pl.Float32})
    exprs = [X.impute("mode"), pl.col("y").clean.impute("mean")]
    assert_frame_equal(empty.with_columns(each.over("k") for each in exprs), empty)
    assert empty.group_by("k").agg(exprs).dtypes[1:] == [pl.List(dtype), pl.List(pl.Float32)]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["a", "b"])])
def test_labels_take_their_mode(dtype):
    x = pl.Series(["a", None, "b", None, None], dtype=dtype)
    filled = pl.DataFrame({"k": [1, 1, 2, 2, 3], "x": x}).select(X.impute("mode").over("k"))
    assert_series_equal(filled["x"], pl.Series("x", [*"aabb", None], dtype))


def test_mistakes_are_named():
    with pytest.raises(fc.FastcleanError, match="threshold"):
        X.is_mad_outlier(-1)
    with pytest.raises(fc.FastcleanError, match="is text"):
        pl.LazyFrame({"x": ["a"]}).select(X.cap()).collect_schema()


def test_importing_registers_the_namespace_and_loads_little_else():
    program = (
        "import sys, fastclean, polars; polars.col('x').clean;"
        "print({'numpy', 'numba', 'pandas', 'pyarrow'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"set()"


def test_an_error_names_the_column():
    with pytest.raises(fc.FastcleanError, match="column 'city' is text"):
        pl.DataFrame({"city": ["Rome"]}).select(pl.col("city").clean.cap())
