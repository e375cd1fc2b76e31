import contextlib
import datetime as dt
import decimal
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_series_equal

import fastclean as fc
from fastclean.columns.axis import Axis
from fastclean.stats import selection
from fastclean.stats.selection import Census, Spans
from tests import reference
from tests.strategies import Squeeze, as_plan, columns, squeezes

STEPS = [
    (fc.MadOutliers, {}, reference.mad_bounds),
    (fc.IqrOutliers, {}, reference.iqr_bounds),
    (fc.IqrOutliers, {"quartiles": "hinges", "factor": 0.5}, reference.iqr_bounds),
    (fc.SigmaOutliers, {"threshold": 1.1}, reference.sigma_bounds),
    (fc.Cap, {"quantiles": (0.1, 0.8)}, reference.cap_bounds),
]


def learned(fitted):
    return dict(fitted.summary().select("statistic", "value").rows())


def run(step, values, dtype=None):
    return fc.Recipe(step).fit_transform(pl.DataFrame({"x": pl.Series(values, dtype=dtype)}))


def flagged(step, values):
    cleaned = run(step("x"), [float(x) for x in values])
    return cleaned.filter(pl.nth(1))["x"].to_list()


@pytest.mark.parametrize(("step", "options", "bounds_of"), STEPS)
@given(
    x=columns(),
    squeeze=squeezes,
    lazy=st.booleans(),
    action=st.sampled_from(["flag", "null", "clip", "drop"]),
)
def test_bounds_match_the_reference(step, options, bounds_of, x, squeeze, lazy, action):
    frame, values = x.to_frame(), reference.numbers(x)
    with squeeze():
        fitted = fc.Recipe(step("x", action=action, **options)).fit(
            as_plan(frame) if lazy else frame
        )
    cleaned = fitted.transform(frame)
    if not len(usable := reference.finite(values)):
        assert_series_equal(cleaned["x"], x)
        assert "no values" in fitted.notes[0]
        return
    lower, upper = learned(fitted)["lower"], learned(fitted)["upper"]
    slack = 1e-12 * np.abs(usable).max()
    assert (lower, upper) == pytest.approx(bounds_of(usable, **options), rel=0, abs=slack)
    outside = pl.Series(reference.outside(values, lower, upper))
    assert cleaned["x"].dtype == x.dtype
    if action == "flag":
        assert cleaned.to_series(1).to_list() == outside.to_list()
    elif action == "null":
        assert_series_equal(cleaned["x"], x.set(outside, None), check_exact=True)
    elif action == "drop":
        assert_series_equal(cleaned["x"], x.filter(~outside), check_exact=True)
    else:
        assert_series_equal(cleaned["x"].filter(~outside), x.filter(~outside), check_exact=True)
        if x.dtype.is_integer() and np.ceil(lower) <= np.floor(upper):
            lower, upper = np.ceil(lower), np.floor(upper)
        slack = 1 if lower % 1 and x.dtype.is_integer() else 0
        np.testing.assert_allclose(
            reference.numbers(cleaned["x"]), np.clip(values, lower, upper), 2e-7, slack
        )


@given(x=columns(), squeeze=squeezes, q=st.lists(st.floats(0, 1), min_size=1, max_size=6))
def test_quantiles_are_numpys_to_the_bit(x, squeeze, q):
    usable = reference.finite(reference.numbers(x))
    with squeeze():
        found = fc.quantiles(x.to_frame(), "x", q)
    assert found["q"].to_list() == q
    assert found["value"].to_list() == (
        np.quantile(usable, q).tolist() if len(usable) else [None] * len(q)
    )


SHAPES = {
    "normal": lambda r, n: r.normal(size=n),
    "sorted": lambda r, n: np.sort(r.lognormal(size=n)),
    "periodic": lambda r, n: np.arange(n) % 8.0,
    "rounded": lambda r, n: r.normal(0.3, 1, n).round(1),
    "zero-heavy": lambda r, n: r.exponential(size=n) * (r.random(n) > 0.49),
    "two-humped": lambda r, n: r.normal(size=n) + 1e6 * (np.arange(n) % 2),
    "huge": lambda r, n: r.uniform(-1, 1, n) * 8e307,
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("squeeze", [Squeeze(9999, 2**15, 4.0, 0, 10**8), Squeeze(9999, 64, 0.5)])
def test_large_columns_are_exact(shape, squeeze):
    x = SHAPES[shape](np.random.default_rng(1), 140_000)
    q = np.linspace(0, 1, 21)
    with squeeze():
        found = learned(fc.Recipe(fc.MadOutliers("x")).fit(pl.DataFrame({"x": x})))
        assert fc.quantiles(pl.LazyFrame({"x": x}), "x", q)["value"].to_list() == [
            *np.quantile(x, q)
        ]
    assert found["median"] == np.median(x)
    assert found["mad"] == np.median(np.abs(x - np.median(x)))


def test_hinges_widen_the_fence():
    frame = pl.DataFrame({"x": [1, 2, 3, 4, 5, 9]})
    for quartiles, fence in [("linear", 8.5), ("hinges", 9.5)]:
        fitted = fc.Recipe(fc.IqrOutliers("x", quartiles=quartiles)).fit(frame)
        assert learned(fitted)["upper"] == fence
        assert fitted.transform(frame)["x_iqr_outlier"].sum() == (fence < 9)


def test_zero_spread():
    with pytest.warns(fc.FastcleanWarning, match="zero spread") as caught:
        assert flagged(fc.MadOutliers, [5, 5, 5, 5, 5, 5, 6, 4, 90]) == [90]
    assert [warning.filename for warning in caught] == [__file__]
    assert flagged(fc.MadOutliers, [1, 1, 1, 1, 100]) == [100]
    for step in [fc.MadOutliers, fc.IqrOutliers]:
        assert flagged(step, [5, 5, 5, 5, 5, 9999]) == [9999]
    values = [0] * 20 + [1, 1, 2, 500]
    clipped = run(fc.IqrOutliers("x", action="clip"), values)["x"].to_list()
    assert clipped[:-1] == values[:-1] and clipped[-1] < 500


@pytest.mark.parametrize("step", [fc.MadOutliers, fc.IqrOutliers, fc.SigmaOutliers])
def test_only_the_infinity_is_flagged(step):
    assert flagged(step, [1, 2, 3, 4, math.inf]) == [math.inf]


def test_dropping_keeps_missing_rows():
    kept = run(fc.IqrOutliers("x", action="drop"), [1.0, 2, 3, 4, math.nan, 100])
    np.testing.assert_equal(kept["x"].to_list(), [1, 2, 3, 4, math.nan])


@pytest.mark.parametrize("sample_rows", [1, 100])
@pytest.mark.parametrize(("values", "sd"), [([0.1] * 3, 0), ([1e9 + 1, 1e9 + 2, 1e9 + 3], 1)])
def test_sd_loses_no_digits(values, sd, sample_rows):
    with Squeeze(chunk_rows=2, sample_rows=sample_rows, states=10**6)():
        assert (
            learned(fc.Recipe(fc.SigmaOutliers("x")).fit(pl.DataFrame({"x": values})))["sd"] == sd
        )
        assert flagged(fc.SigmaOutliers, values) == []


@pytest.mark.parametrize("chunk_rows", range(1, 10))
def test_median_of_any_split(chunk_rows):
    frame = pl.LazyFrame({"x": [1, 2, 100, 3, 4, 101, 5, 102, 103]})
    with Squeeze(chunk_rows, sample_rows=1, states=10**6)():
        assert fc.quantiles(frame, "x", 0.5)["value"].item() == 5


def test_new_data_meets_the_old_bounds():
    fitted = fc.Recipe(fc.MadOutliers("x")).fit(pl.DataFrame({"x": [1, 2, 3, 4, 5]}))
    assert fitted.transform(pl.DataFrame({"x": [50]}))["x_mad_outlier"].item()


def test_sides_scores_and_logs():
    values = [-100.0, 1, 2, 3, 4, 5, 100, None]
    cleaned = run(fc.MadOutliers("x", side="upper", score=True), values)
    assert cleaned["x_mad_outlier"].arg_true().to_list() == [6]
    expected = [*(0.6745 * (x - 3) / 2 for x in values[:-1]), None]
    assert cleaned["x_mad_score"].to_list() == pytest.approx(expected)
    scores = run(fc.IqrOutliers("x", score=True), values)["x_iqr_score"]
    assert scores[[0, 3, 6]].to_list() == pytest.approx([-101.5 / 3, 0, 95.5 / 3])
    logged = run(fc.IqrOutliers("x", log=True), [0, 1, 10, 100, 1000, 10_000, 10**12])
    assert logged["x_iqr_outlier"].arg_true().to_list() == [0, 6]


@pytest.mark.parametrize(
    ("cell", "dtype"),
    [
        (lambda n: 2**62 + 1 + n, pl.Int64),
        (lambda n: 2**63 + 1 + n, pl.UInt64),
        (lambda n: decimal.Decimal(n + 230) / 100, pl.Decimal(10, 2)),
        (lambda n: dt.date(2024, 1, 1) + dt.timedelta(n), pl.Date),
        (lambda n: dt.datetime(2024, 1, 1, microsecond=n), pl.Datetime("ns")),
        (lambda n: dt.datetime(2024, 1, 1, microsecond=n, tzinfo=dt.UTC), pl.Datetime("us", "UTC")),
        (lambda n: dt.timedelta(milliseconds=n), pl.Duration("ms")),
    ],
)
def test_every_quantity_clips_exactly(cell, dtype):
    cleaned = run(fc.Cap("x", quantiles=(0.25, 0.75)), [*map(cell, [0, 3, 4, 5, 99]), None], dtype)
    expected = pl.Series("x", [*map(cell, [3, 3, 4, 5, 5]), None], dtype)
    assert_series_equal(cleaned["x"], expected, check_exact=True)


@pytest.mark.parametrize("step", [fc.MadOutliers, fc.IqrOutliers, fc.SigmaOutliers])
def test_a_spread_that_overflows_flags_nothing(step):
    assert flagged(step, [-1.7e308, 1.7e308] * 3) == []


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("step", [fc.MadOutliers, fc.IqrOutliers, fc.SigmaOutliers])
@pytest.mark.parametrize("by", [None, "k"])
def test_the_lowest_float_is_an_outlier(step, by):
    frame = pl.DataFrame({"x": [1.0] * 98 + [-1.79e308] * 2, "k": 1})
    assert fc.Recipe(step("x", action="drop", by=by)).fit_transform(frame).height == 98


def test_a_score_is_the_same_in_a_chunk_of_one_row():
    frame = pl.DataFrame({"x": np.random.default_rng(0).normal(size=100)})
    fitted = fc.Recipe(fc.SigmaOutliers("x", score=True)).fit(frame)
    assert pl.concat(map(fitted.transform, frame.iter_slices(1))).equals(fitted.transform(frame))


@pytest.mark.parametrize("action", ["flag", "clip"])
def test_a_column_that_was_empty_may_hold_dates_later(action):
    fitted = fc.Recipe(fc.MadOutliers("x", action=action)).fit(pl.DataFrame({"x": [None]}))
    later = pl.DataFrame({"x": [0, 9]}, {"x": pl.Date})
    assert fitted.transform(later)["x"].equals(later["x"])


def test_a_missed_rank_stays_within_the_span_that_held_it():
    """Otherwise two brackets could miss in turn for ever."""
    spans = Spans.of([(100, 900)], [])
    below, kept = spans.census(Axis("x"), pl.select(x=pl.int_range(1000)))
    census = Census(spans, selection._Counted(below, kept[:50], 50, stride=2))
    assert {100, 900} <= {*census.narrower([500]).edges}


@pytest.mark.parametrize("squeezed", [False, True])
def test_the_smallest_floats_have_a_spread(squeezed):
    frame = pl.DataFrame({"x": [-1e-200, 0, 1e-200] * 20})
    with Squeeze()() if squeezed else contextlib.nullcontext():
        [rule] = fc.Recipe(fc.SigmaOutliers("x")).fit(frame).rules
    assert rule.constants.overall["x"]["sd"] * 1e200 == pytest.approx((40 / 59) ** 0.5)


@pytest.mark.parametrize("start", [0, 3, 8, 64])
def test_what_lies_under_a_null_is_not_counted(start):
    values = np.random.default_rng(0).random(5000)
    cells = pl.Series("x", np.ma.MaskedArray(values, values > 0.7)).slice(start)
    with Squeeze(chunk_rows=1000, sample_rows=24)():
        found = fc.quantiles(cells.to_frame(), "x", [0.3, 1])["value"]
    assert found.to_list() == pytest.approx(np.quantile(cells.drop_nulls(), [0.3, 1]), rel=1e-12)
