import datetime as dt
import decimal
import math
import re
from fractions import Fraction

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import fastclean as fc
from fastclean.errors import ColumnError
from tests import reference
from tests.strategies import Squeeze, as_plan, columns, squeezes

KEYS = [
    pl.Series([0, 1, -1, None]),
    pl.Series(["", "a", "a long label, which is not held inline", None]),
    pl.Series(["b", "a", "c", None], dtype=pl.Categorical),
    pl.Series(["b", "a", "c", None], dtype=pl.Enum(["c", "b", "a"])),
    pl.Series([0.0, -0.0, math.nan, None, math.inf]),
    pl.Series([True, False, None]),
    pl.Series([dt.date(2024, 1, 1), dt.date(1960, 1, 1), None]),
    pl.Series([dt.datetime(2024, 1, 1, tzinfo=dt.UTC), None]),
    pl.Series([decimal.Decimal("1.50"), decimal.Decimal("1.51"), None]),
    pl.Series([[1], [], [1, 2], None]),
    pl.Series([{"a": 1}, {"a": None}, None]),
    pl.Series([None]),
]
BOUNDS = [
    (fc.MadOutliers, {}, reference.mad_bounds),
    (fc.IqrOutliers, {"quartiles": "hinges", "factor": 0.5}, reference.iqr_bounds),
    (fc.SigmaOutliers, {"threshold": 1.1}, reference.sigma_bounds),
    (fc.Cap, {"quantiles": (0.1, 0.8)}, reference.cap_bounds),
]


@st.composite
def grouped(draw):
    """Columns x and y, then one or two keys."""
    size = draw(st.integers(0, 60))
    frame = [draw(columns(size, name=name)) for name in "xy"]
    for name in draw(st.sampled_from(["k", "kl"])):
        keys = draw(st.sampled_from(KEYS))
        picks = st.lists(st.integers(0, len(keys) - 1), min_size=size, max_size=size)
        frame.append(keys.gather(pl.Series(draw(picks), dtype=pl.Int64)).alias(name))
    return pl.DataFrame(frame)


def members(frame):
    """For each row, a mask of the rows in its group."""
    keys = [tuple(None if k != k else k for k in row) for row in frame.drop("x", "y").rows()]
    return [np.array([other == key for other in keys]) for key in keys]


def reloaded(fitted, folder):
    fitted.save(folder / "fit.json")
    return fc.FittedRecipe.load(folder / "fit.json")


@settings(max_examples=30)
@pytest.mark.parametrize(("step", "options", "bounds_of"), BOUNDS)
@given(frame=grouped(), squeeze=squeezes, least=st.sampled_from([1, 4, 10]), lazy=st.booleans())
def test_each_group_has_its_own_bounds(
    tmp_path_factory, step, options, bounds_of, frame, squeeze, least, lazy
):
    by = frame.columns[2:]
    recipe = fc.Recipe(step(["x", "y"], by=by, min_group_rows=least, action="flag", **options))
    with squeeze():
        fitted = recipe.fit(as_plan(frame) if lazy else frame)
    cleaned = reloaded(fitted, tmp_path_factory.mktemp("fit")).transform(frame)
    assert_frame_equal(cleaned.select(frame.columns), frame, check_exact=True)
    for name, flags in zip("xy", cleaned[:, -2:]):
        values = reference.numbers(frame[name])
        whole = reference.finite(values)
        for value, flag, group in zip(values, flags, members(frame) if len(whole) else []):
            own = reference.finite(values[group])
            lower, upper = bounds_of(own if len(own) >= least else whole, **options)
            slack = 1e-12 * np.abs(whole).max()
            assert flag >= reference.outside(value, lower - slack, upper + slack)
            assert flag <= reference.outside(value, lower + slack, upper - slack)


@settings(max_examples=30)
@pytest.mark.parametrize("strategy", ["median", "mean", "mode"])
@given(frame=grouped(), squeeze=squeezes)
def test_each_group_has_its_own_fill(tmp_path_factory, strategy, frame, squeeze):
    with squeeze():
        fitted = fc.Recipe(fc.Impute(["x", "y"], strategy=strategy, by=frame.columns[2:])).fit(
            frame
        )
    gaps = frame.with_columns(pl.when(False).then(pl.col("x", "y")))
    filled = reloaded(fitted, tmp_path_factory.mktemp("fit")).transform(gaps.lazy()).collect()
    statistic = {"median": np.median, "mean": np.mean, "mode": reference.mode}[strategy]
    for name in "xy":
        values = reference.numbers(frame[name])
        whole = reference.finite(values)
        for fill, group in zip(filled[name], members(frame)):
            own = reference.finite(values[group])
            expected = statistic(own if len(own) else whole) if len(whole) else None
            if expected is not None and filled[name].dtype.is_integer():
                expected = round(expected)
            assert fill == (
                None if expected is None else pytest.approx(expected, rel=2e-7, abs=1e-3)
            )


def test_unseen_and_empty_groups_use_the_whole_column():
    frame = pl.DataFrame({"k": [*"AABBC"], "x": [1.0, 3, 10, 30, None]})
    fitted = fc.Recipe(fc.Impute("x", by="k")).fit(frame)
    later = pl.DataFrame({"k": [*"ABCD"], "x": None})
    assert fitted.transform(later)["x"].to_list() == [2, 20, 6.5, 6.5]
    medians = fitted.summary().filter(statistic="median")
    assert medians.select("group", "value").rows() == [(None, 6.5), ("A", 2), ("B", 20)]


@pytest.mark.parametrize("dtype", [pl.Int8, pl.UInt64, pl.Float64, pl.String, pl.Decimal(9, 0)])
def test_keys_may_come_in_another_dtype(dtype):
    frame = pl.DataFrame({"k": [1, 1000, None, -1], "x": [1.0, 2, 3, 90]})
    fitted = fc.Recipe(fc.Impute("x", by="k")).fit(frame)
    later = pl.DataFrame({"K": pl.Series([None, 1, 7]).cast(dtype), "x": None})
    assert fitted.transform(later)["x"].to_list() == [3, 1, 2.5]


@pytest.mark.parametrize(
    "squeeze", [Squeeze(2**18, 2**15, 4, 10**9, 10**9), Squeeze(3000, 99, 4, 0, 10**8)]
)
def test_skewed_groups_are_exact(squeeze):
    random = np.random.default_rng(0)
    keys = np.where(random.random(150_000) < 0.7, random.zipf(1.5, 150_000), np.arange(150_000))
    x = pl.Series(random.lognormal(size=len(keys)).round(3)).scatter(np.arange(0, 9999, 7), None)
    frame = pl.DataFrame({"k": keys, "x": x})
    with squeeze():
        fitted = fc.Recipe(fc.MadOutliers("x", by="k", min_group_rows=3)).fit(frame)
    found = fitted.summary().drop_nulls("group").pivot("statistic", index="group", values="value")
    x = pl.col("x")
    expected = frame.group_by("k").agg(
        count=x.count() * 1.0, median=x.median(), mad=(x - x.median()).abs().median()
    )
    assert found["group"].cast(pl.Int64).equals(expected["k"].sort())
    expected = expected.filter(pl.col("count") >= 3).sort("k").drop("k")
    found = found.filter(pl.col("count") >= 3).select(expected.columns)
    assert_frame_equal(
        found.filter(expected["mad"] > 0),
        expected.filter(pl.col("mad") > 0),
        rel_tol=1e-14,
        abs_tol=1e-14,
    )


def test_a_few_large_groups_are_exact():
    random = np.random.default_rng(0)
    keys, x = random.integers(0, 6, 100_001), random.normal(size=100_001)
    x[keys == 5] = np.nan
    fitted = fc.Recipe(fc.MadOutliers("x", by="k")).fit(pl.DataFrame({"k": keys, "x": x}))
    mads = fitted.summary().drop_nulls("group").filter(statistic="mad")["value"]
    groups = [x[keys == key] for key in range(5)]
    assert mads.to_list() == [np.median(np.abs(group - np.median(group))) for group in groups]


@pytest.mark.parametrize("strategy", ["median", "mode"])
def test_too_many_groups_names_a_limit_that_will_do(strategy):
    frame = pl.DataFrame({"k": np.arange(200_000), "x": 1.0})
    recipe = fc.Recipe(fc.Impute("x", strategy=strategy, by="k"))
    with pytest.raises(fc.FastcleanError, match=r"200,000 groups") as caught:
        recipe.fit(frame, memory_limit="350MB")
    enough = re.search(r"would do is (\d+MB)", str(caught.value))[1]
    assert recipe.fit(frame, memory_limit=enough).transform(frame).equals(frame)


@pytest.mark.parametrize("name", ["*", "^k.*$"])
@pytest.mark.parametrize("strategy", ["median", "mode"])
@pytest.mark.parametrize("squeeze", [Squeeze(2, 1), Squeeze(9, 99, states=10**8)])
def test_key_names_are_never_patterns(name, strategy, squeeze):
    frame = pl.DataFrame({name: [1, 1, 2, 2] * 20, "kk": 0, "^x$": [5, None, 7, None] * 20})
    with squeeze():
        filled = fc.Recipe(fc.Impute("^x$", strategy=strategy, by=name)).fit_transform(frame)
    assert filled.rows() == [(1, 0, 5), (1, 0, 5), (2, 0, 7), (2, 0, 7)] * 20


def test_quantiles_by_group_come_in_the_order_asked():
    keys = pl.Series(["b", None, "a", "b"], dtype=pl.Categorical)
    frame = pl.DataFrame({"k": keys, "x": [1, 5, None, 3], "y": [0.0, 1, 2, 4]})
    found = fc.quantiles(frame, ["y", "x"], [1, 0.5], by="k")
    assert found.schema["k"] == pl.Categorical
    assert found["k"].to_list() == [*"aaaabbbb", None, None, None, None]
    assert found.select("column", "q").rows() == [("y", 1), ("y", 0.5), ("x", 1), ("x", 0.5)] * 3
    assert found["value"].to_list() == [2, 2, None, None, 4, 2, 3, 2, 1, 1, 5, 5]


HUGE = st.builds(int.__add__, st.sampled_from([-(2**62), 0, 2**53, 2**62]), st.integers(-9, 9))


@settings(max_examples=40)
@given(
    rows=st.lists(st.tuples(st.integers(0, 2), HUGE), min_size=1, max_size=30),
    dtype=st.sampled_from([pl.Int64, pl.Datetime("ns", "CET"), pl.Duration("ns")]),
    by=st.sampled_from([None, "k"]),
    squeeze=squeezes,
)
def test_huge_integers_and_times_are_exact(rows, dtype, by, squeeze):
    frame = pl.DataFrame(rows, ["k", "x"], orient="row").cast({"x": dtype})
    groups = [sorted(x for k, x in rows if k == key or not by) for key in sorted(dict(rows))]
    medians = [Fraction(g[len(g) // 2] + g[(len(g) - 1) // 2], 2) for g in groups]
    with squeeze():
        found = fc.quantiles(frame, "x", [0, 0.5, 1], by)["value"]
        fitted = fc.Recipe(fc.Impute("x", by=by), fc.Cap("x", quantiles=(0, 1), by=by)).fit(frame)
    expected = [q for g, m in zip(groups, medians) for q in [g[0], m, g[-1]]][: None if by else 3]
    if dtype != pl.Int64:
        assert found.dtype == dtype
        found, expected = found.cast(pl.Int64), [*map(round, expected)]
    assert [*map(Fraction, found)] == expected
    assert fitted.transform(frame).equals(frame)
    gaps = frame.unique("k").sort("k").with_columns(x=pl.lit(None, dtype))
    assert fitted.transform(gaps)["x"].cast(pl.Int64).to_list() == [*map(round, medians)]


QUANTITIES = [
    pl.Int8, pl.UInt64, pl.Int128, pl.Float32, pl.Decimal(9, 2),
    pl.Date, pl.Datetime("ms", "CET"), pl.Duration("us"), pl.Time,
]  # fmt: skip


@pytest.mark.parametrize("dtype", QUANTITIES)
@pytest.mark.parametrize("by", [None, cs.string()])
def test_every_quantity_works_in_every_step(dtype, by):
    x = pl.Series("x", [*[1, 2, 3] * 7, 120, None]).cast(dtype)
    frame, column = pl.DataFrame({"x": x, "k": "a"}), cs.exclude("k")
    for step in [fc.MadOutliers, fc.IqrOutliers, fc.SigmaOutliers]:
        cleaned = fc.Recipe(step(column, by=by, action="null", score=True)).fit_transform(frame)
        assert cleaned["x"].is_null().arg_true().to_list() == [21, 22] and cleaned[21, -1] > 3
    for strategy, fill in [("median", 1), ("mode", 2), ("mean", 1)]:
        options = {"keep_dtype": True} if strategy == "mean" else {}
        cap = fc.Cap(column, by=by, quantiles=(0, 0.9))
        recipe = fc.Recipe(cap, fc.Impute(column, by=by, strategy=strategy, **options))
        cleaned = recipe.fit_transform(frame)["x"]
        assert cleaned.dtype == dtype and cleaned[21] == x[2]
        inexact = strategy == "mean" and dtype in (pl.Float32, pl.Decimal)
        assert cleaned[22] == x[fill] or (
            inexact and float(cleaned[22]) == pytest.approx(45 / 22, abs=0.005)
        )
    assert fc.quantiles(frame, column, 0.5, by)["value"].item() == x[1]


def test_quantiles_refuses_what_one_column_cannot_hold():
    frame = pl.DataFrame({"q": [1], "x": [1], "day": [dt.date(2024, 1, 1)]})
    with pytest.raises(fc.FastcleanError, match="separately"):
        fc.quantiles(frame, ["x", "day"], 0.5)
    with pytest.raises(fc.FastcleanError, match="Rename"):
        fc.quantiles(frame, "x", 0.5, by="q")


def test_a_small_median_between_huge_values_is_exact():
    frame = pl.DataFrame({"k": [0, 0, 0, 1, 1, 1], "x": [-(2**62), 2**62 + 2, None, 0, 0, 0]})
    assert fc.Recipe(fc.Impute("x", by="k")).fit_transform(frame)["x"][2] == 1
    assert fc.quantiles(frame, "x", 0.5, by="k")["value"].to_list() == [1, 0]


@pytest.mark.parametrize("key", [[1], dt.date(1970, 1, 2)])
def test_keys_of_another_kind_are_refused(key):
    fitted = fc.Recipe(fc.Impute("x", by="k")).fit(pl.DataFrame({"x": [1, 9], "k": [1, 2]}))
    with pytest.raises(fc.FastcleanError, match="its groups were Int64"):
        fitted.transform(pl.DataFrame({"x": [None], "k": [key]}))


@pytest.mark.parametrize("flipped", [False, True])
@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32])
def test_keys_match_between_text_and_floats(flipped, dtype):
    floats, text = pl.Series([1.0, 0.1, None, 7.0], dtype=dtype), ["1", "0.10", None, "other"]
    first, later = (text, floats) if flipped else (floats, text)
    fitted = fc.Recipe(fc.Impute("x", by="k")).fit(pl.DataFrame({"k": first, "x": [1.0, 2, 4, 8]}))
    gaps = pl.DataFrame({"k": later}).with_columns(x=pl.lit(None, pl.Float64))
    assert fitted.transform(gaps)["x"].to_list() == [1, 2, 4, 3]


@pytest.mark.parametrize(
    ("keys", "later"), [(["1", "1.0"], 1.0), (["1", "01"], 1), (["True", "true"], True)]
)
def test_keys_that_differ_only_as_text_are_not_merged(keys, later):
    fitted = fc.Recipe(fc.Impute("x", by="k")).fit(pl.DataFrame({"k": keys, "x": [1, 2]}))
    with pytest.raises(fc.FastcleanError, match="differ only as text"):
        fitted.transform(pl.DataFrame({"k": [later], "x": [1]}))


def filled_by(first, later):
    """The fills for `later` keys, where the `first` had 1, 2, 4 and so on."""
    seen = pl.DataFrame({"k": first, "x": 2.0 ** np.arange(len(first))})
    gaps = pl.LazyFrame({"k": later}).with_columns(x=pl.lit(None, pl.Float64))
    return fc.Recipe(fc.Impute("x", by="k")).fit(seen).transform(gaps)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_keys_match_between_text_and_booleans(dtype):
    text, truths = pl.Series(["True", "FALSE ", None, "a", "A"], dtype=dtype), [True, False, None]
    assert filled_by(text, truths).collect()["x"].to_list() == [1, 2, 4]
    assert filled_by(truths[::-1], text).collect()["x"].to_list() == [4, 2, 1, 2, 2]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_keys_match_between_text_and_integers(dtype):
    text = pl.Series(["1.0", " 02", None, f"{2**60 + 1}.0", "1.5", "a", ".0"], dtype=dtype)
    numbers = [1, 2, None, 2**60 + 1, 2**60]
    assert filled_by(text, numbers).collect()["x"].to_list() == [1, 2, 4, 8, 8]
    assert filled_by(numbers, text).collect()["x"].to_list() == [1, 2, 4, 8, 4, 4, 4]


def test_keys_match_between_widths_of_float():
    wide = pl.Series([0.1, 0.7, None])
    for first, later in [(wide, wide.cast(pl.Float32)), (wide.cast(pl.Float32), wide)]:
        assert filled_by(first, later).collect()["x"].to_list() == [1, 2, 4]
    with pytest.raises(ColumnError, match="digits of Float32"):
        filled_by([0.1, 0.1 + 1e-12], wide.cast(pl.Float32))


@pytest.mark.parametrize(
    "keys",
    [
        (True, decimal.Decimal(1)),
        (1, b"1"),
        ("1", b"\xff"),
        ("1", [1]),
        ("1", {"a": 1}),
        ("1d", dt.timedelta(1)),
        ("2024-01-05 00:00:00", dt.datetime(2024, 1, 5)),
        ([1], {"a": 1}),
        ({"a": 1}, {"b": 1}),
        ([True], ["a"]),
    ],
)
def test_keys_that_cannot_be_compared_are_refused(keys):
    for first, later in [keys, keys[::-1]]:
        with pytest.raises(ColumnError, match=r"column 'k' is .*its groups were"):
            filled_by([first], [later])


@pytest.mark.parametrize("key", ["a", b"\xff", [1], {"a": 1}, dt.timedelta(1)])
def test_a_key_with_no_dtype_is_the_null_group(key):
    assert filled_by([key, None], [None]).collect()["x"].to_list() == [2]


@pytest.mark.parametrize("fitted_null", [False, True])
def test_integer_keys_are_looked_up_alike_in_frames_and_plans(fitted_null):
    known = pl.DataFrame({"k": [-3, 0, 127, None], "x": [1.0, 2, 4, 8]}, {"k": pl.Int8, "x": float})
    fitted = fc.Recipe(fc.Impute("x", by="k")).fit(known.head(3 + fitted_null))
    later = pl.DataFrame({"k": [-(2**63), -4, -3, -1, 0, 127, 128, 2**63 - 1, None]})
    later = later.with_columns(x=pl.lit(None, pl.Float64))
    usual, null = (3, 8) if fitted_null else (2, 2)
    expected = [usual, usual, 1, usual, 2, 4, usual, usual, null]
    assert fitted.transform(pl.concat([later] * 5000))["x"].to_list() == expected * 5000
    assert fitted.transform(later.lazy()).collect()["x"].to_list() == expected
