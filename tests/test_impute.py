import datetime as dt
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_series_equal

import fastclean as fc
from tests import reference
from tests.strategies import Squeeze, columns, kernels_wanted, squeezes


def impute(values, dtype=None, **options):
    frame = pl.DataFrame({"x": pl.Series(values, dtype=dtype)})
    return fc.Recipe(fc.Impute("x", **options)).fit_transform(frame)["x"]


@pytest.mark.parametrize("strategy", ["median", "mean", "mode"])
@given(x=columns(), squeeze=squeezes)
def test_matches_the_reference(strategy, x, squeeze):
    with squeeze():
        cleaned = fc.Recipe(fc.Impute("x", strategy=strategy, indicator=True)).fit_transform(
            x.to_frame()
        )
    values = reference.numbers(x)
    if not len(usable := reference.finite(values)):
        assert_series_equal(cleaned["x"], x)
        assert not cleaned["x_imputed"].any()
        return
    fill = {"median": np.median, "mean": np.mean, "mode": lambda v: reference.mode(v.tolist())}[
        strategy
    ](usable)
    widens = strategy == "mean" and x.dtype.is_integer()
    assert cleaned["x"].dtype == (pl.Float64 if widens else x.dtype)
    fill = round(fill) if cleaned["x"].dtype.is_integer() else fill
    gaps, found = np.isnan(values), reference.numbers(cleaned["x"])
    assert cleaned["x_imputed"].to_list() == gaps.tolist()
    assert (found[~gaps] == values[~gaps]).all()
    slack = np.abs(usable).max() * (1e-7 if x.dtype == pl.Float32 else 1e-13 * (strategy == "mean"))
    np.testing.assert_allclose(found[gaps], fill, rtol=0, atol=slack)


@given(
    st.lists(st.integers(0, 2**52), min_size=1, max_size=20), st.integers(-(2**63), 2**62), squeezes
)
def test_medians_of_large_integers_are_exact(offsets, base, squeeze):
    values = sorted(base + offset for offset in offsets)
    twice = values[len(values) // 2] + values[(len(values) - 1) // 2]
    with squeeze():
        assert impute([*values, None]).to_list() == [*values, twice // 2 + (twice % 4 == 3)]


def test_small_cases():
    assert impute([10.0, 20, 30, math.nan, math.nan, None]).to_list() == [10, 20, 30, 20, 20, 20]
    big = 2**53
    assert impute([big + 1, None, big + 3, big + 1]).to_list() == [
        big + 1,
        big + 1,
        big + 3,
        big + 1,
    ]
    assert_series_equal(
        impute([0, 0, 1, 0, None], strategy="mean"), pl.Series("x", [0.0, 0, 1, 0, 0.25])
    )
    assert impute([*"baba", None, None, None], strategy="mode").to_list() == [*"babaaaa"]
    assert impute([True, False, None], strategy="mode").to_list() == [True, False, False]
    assert impute([[1], [1], [2], None], strategy="mode").to_list() == [[1], [1], [2], [1]]
    assert impute(["a", "b", None], pl.Enum(["b", "a"]), strategy="mode")[2] == "b"


@pytest.mark.parametrize("dtype", [pl.Null, pl.Int32, pl.Float64])
@pytest.mark.parametrize("strategy", ["median", "mean", "mode"])
def test_an_empty_column_stays(dtype, strategy):
    with pytest.warns(fc.FastcleanWarning, match="no values"):
        assert_series_equal(
            impute([None] * 2, dtype, strategy=strategy), pl.Series("x", [None] * 2, dtype)
        )


def test_large_integers_are_never_made_floats():
    values = [2**53 + 1, None, 2**53 + 5]
    with pytest.raises(fc.FastcleanError, match="keep_dtype"):
        impute(values, strategy="mean")
    assert impute(values, strategy="mean", keep_dtype=True)[1] == 2**53 + 3


@pytest.mark.parametrize(
    ("dtype", "value", "expected"),
    [
        (pl.Int8, 3.0, 3),
        (pl.Float32, 1, 1.0),
        (pl.Categorical, "none", "none"),
        (pl.Boolean, False, False),
        (pl.Date, "2024-02-01", dt.date(2024, 2, 1)),
        (pl.Datetime("ms"), dt.date(2024, 2, 1), dt.datetime(2024, 2, 1)),
    ],
)
def test_constants_take_the_columns_dtype(dtype, value, expected):
    assert_series_equal(impute([None], dtype, value=value), pl.Series("x", [expected], dtype))


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        (pl.Int8, 2.5),
        (pl.Int8, 300),
        (pl.Float64, "a"),
        (pl.String, 1),
        (pl.Date, 3),
        (pl.Enum(["a"]), "b"),
    ],
)
def test_a_constant_must_fit(dtype, value):
    with pytest.raises(fc.FastcleanError, match="cannot hold"):
        impute([None], dtype, value=value)


def test_mode_of_many_values_spills(tmp_path):
    values = np.concatenate([np.arange(30_000), [29_000, 17]])
    frame = pl.DataFrame({"x": values})
    with Squeeze(chunk_rows=5000, states=200_000)():
        fitted = fc.Recipe(fc.Impute("x", strategy="mode")).fit(frame, temp_dir=tmp_path)
    assert fitted.summary()["value"].item() == 17
    assert not [*tmp_path.iterdir()]


@given(
    seed=st.integers(0, 10**6),
    size=st.sampled_from([40, 9000]),
    offset=st.sampled_from([0, 1e9]),
    noise=st.sampled_from([1, 1e-9]),
    chunks=st.integers(1, 6),
)
def test_linear_matches_the_reference(seed, size, offset, noise, chunks):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, size))
    a = a + offset - offset
    y = 2 * a - b + noise * random.normal(size=size)
    y[random.random(size) < 0.2], b[:2] = np.nan, [np.nan, np.inf]
    frame = pl.DataFrame({"a": a + offset, "b": b, "y": y})
    cleaned = fc.Recipe(fc.ImputeLinear("y", ["a", "b"])).fit_transform(
        frame, chunk_rows=size // chunks
    )
    expected = np.where(np.isnan(y) & np.isfinite(b), reference.least_squares([a, b], y), y)
    np.testing.assert_allclose(cleaned["y"], expected, atol=1e-9 + 1e-15 * offset)


def test_redundant_predictors_are_dropped():
    a = pl.Series(range(1, 9))
    frame = pl.DataFrame({"a": a, "b": 2 * a, "y": (3 * a + 1).scatter(3, None)})
    with pytest.warns(fc.FastcleanWarning, match="redundant predictors: 'b'"):
        cleaned = fc.Recipe(fc.ImputeLinear("y", ["a", "b"])).fit_transform(frame)
    assert cleaned["y"][3] == pytest.approx(13)


def test_labels_booleans_and_dates_predict(tmp_path):
    rows = range(30)
    frame = pl.DataFrame({
        "shop": ["abc"[i % 3] for i in rows],
        "sale": [i % 2 == 0 for i in rows],
        "day": [dt.date(2024, 1, 1 + i) for i in rows],
        "y": [10 * (i % 3) + 5 * (i % 2 == 0) + i for i in rows],
    })  # fmt: skip
    fitted = fc.Recipe(fc.ImputeLinear("y", pl.all(), keep_dtype=True)).fit(frame)
    blank = frame.with_columns(y=pl.lit(None, pl.Int64), day=pl.col("day").cast(pl.Datetime("ns")))
    assert fitted.transform(blank)["y"].equals(frame["y"])
    unseen = blank.head(3).with_columns(shop=pl.Series(["a", "new", None]))
    summary = fc.clean(unseen, tmp_path / "out.parquet", fitted).summary()
    assert summary.select("changed", "flagged").row(0) == (1, 2)


@pytest.mark.parametrize(
    ("median", "dtype"),
    [(128, pl.Int8), (-5, pl.UInt32), (10.0, pl.Decimal(2, 1)), (1e300, pl.Float32)],
)
def test_a_fitted_fill_is_not_cut_down_to_a_narrower_dtype(median, dtype):
    fitted = fc.Recipe(fc.Impute("x")).fit(pl.DataFrame({"x": [median]}))
    with pytest.raises(fc.FastcleanError, match="cannot hold the median"):
        fitted.transform(pl.DataFrame({"x": [1, None]}).cast(dtype))


@pytest.mark.parametrize(("value", "dtype"), [(1e300, pl.Float32), ("1d", pl.Duration)])
def test_a_constant_must_suit_the_dtype(value, dtype):
    with pytest.raises(fc.FastcleanError, match="cannot hold"):
        impute([None], dtype, value=value)


@pytest.mark.parametrize(
    "value", [dt.date(2020, 1, 2), dt.datetime(2020, 1, 2, 3), dt.timedelta(2), dt.time(3)]
)
def test_a_column_with_no_dtype_takes_that_of_the_fit(value):
    fitted = fc.Recipe(fc.Impute("x")).fit(pl.DataFrame({"x": [value]}))
    assert fitted.transform(pl.DataFrame({"x": [None]})).item() == value


def test_the_largest_integers_are_refused():
    with pytest.raises(fc.FastcleanError, match="Cast it to Float64"):
        impute([2**128 - 1, 2**128 - 3, None], pl.UInt128)


@pytest.mark.parametrize("sample_rows", [2, 100])
def test_a_mean_of_the_largest_floats(sample_rows):
    with Squeeze(sample_rows=sample_rows)():
        filled = impute([1.0, -1.6e308, -1.6e308, -1.6e308, None], strategy="mean")
    assert filled[-1] == pytest.approx(-1.2e308)


@pytest.mark.parametrize("rows", [1000, 200_000])
@pytest.mark.parametrize("scale", [1, 1e308])
def test_a_mean_passes_over_what_lies_under_nulls(rows, scale):
    random = np.random.default_rng(0)
    values, gaps = random.uniform(-1, 1.7, rows), random.random(rows) < 0.3
    gaps[:300] = True
    frame = pl.DataFrame(
        {"x": pl.Series(np.ma.MaskedArray(np.where(gaps, 9, values * scale), gaps))}
    )
    means = []
    for wanted in [False, True]:
        with kernels_wanted(wanted):
            means.append(fc.Recipe(fc.Impute("x", strategy="mean")).fit_transform(frame)["x"][0])
    assert means[0] == means[1] == pytest.approx(values[~gaps].mean() * scale, rel=1e-12)


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
@pytest.mark.parametrize("key", [pl.Int8, pl.UInt64, pl.Int128, pl.String, pl.Float64], ids=str)
@pytest.mark.parametrize(
    "dtype",
    [pl.Float64, pl.Float32, pl.UInt8, pl.Int128, pl.Decimal(9, 2), pl.Date, pl.Time,
     pl.Datetime("ns", "Europe/Rome"), pl.Duration("ms")],
    ids=str,
)  # fmt: skip
def test_one_column_finds_its_groups_as_many_do(key, dtype, engine):
    def table(keys, values):
        x = pl.Series(values, dtype=pl.Int64).cast(dtype)
        return pl.DataFrame(
            {"^k$": pl.Series(keys, dtype=pl.Int8).cast(key), "x": x, "y": x, "z": x}
        )

    gaps = table([1, None, 2, 3, 4, 1], [None] * 5 + [0])
    cases = [
        (table([1, None, 2, 3], [2, 4, 9, None]), [2, 4, 9, 4, 4, 0]),
        (table([None], [7]), [7] * 5 + [0]),
        (table([1], [7]), [7] * 5 + [0]),
    ]
    for columns_filled in ["x", ["x", "y", "z"]]:
        for learned, expected in cases:
            fitted = fc.Recipe(fc.Impute(columns_filled, by="^k$")).fit(learned)
            filled = fitted.transform(gaps.lazy()).collect(engine=engine)["x"]
            assert_series_equal(filled, pl.Series("x", expected).cast(dtype))
