import datetime as dt
import json
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from threadpoolctl import threadpool_info, threadpool_limits

import fastclean as fc
from tests.strategies import as_plan, kernels_wanted, squeezes

R_NAMES = {
    "estimate": "estimate", "std_error": "std.error", "statistic": "statistic", "df": "df",
    "p_value": "p.value", "ci_low": "conf.low", "ci_high": "conf.high", "riv": "riv",
    "lambda": "lambda", "fmi": "fmi",
}  # fmt: skip


def textbook(design, y, family):
    """Estimates, standard errors and p values, by the normal equations."""
    if family == "gaussian":
        inverse, df = np.linalg.inv(design.T @ design), len(y) - design.shape[1]
        estimates = inverse @ design.T @ y
        errors = np.sqrt(np.diag(inverse) * np.sum((y - design @ estimates) ** 2) / df)
        return estimates, errors, 2 * stats.t.sf(abs(estimates / errors), df)
    estimates = np.zeros(design.shape[1])
    for _ in range(30):
        chance = special.expit(design @ estimates)
        inverse = np.linalg.inv(design.T * (chance * (1 - chance)) @ design)
        estimates = estimates + inverse @ design.T @ (y - chance)
    errors = np.sqrt(np.diag(inverse))
    return estimates, errors, 2 * stats.norm.sf(abs(estimates / errors))


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from(["gaussian", "binomial"]), squeezes, st.booleans())
def test_regress_matches_the_reference(seed, family, squeeze, lazy):
    random = np.random.default_rng(seed)
    x, shop, noise = random.normal(size=120), random.choice([*"abc"], 120), random.random(120)
    signal = 0.5 * x + 0.3 * (shop == "b")
    y = signal + noise if family == "gaussian" else 1.0 * (noise < special.expit(signal))
    x[:2], y[2] = [np.nan, np.inf], np.nan
    frame = pl.DataFrame({"^x$": x, "shop": shop, "y": y})
    with squeeze(), pytest.warns(fc.FastcleanWarning, match="left out 3 of 120 rows"):
        table = fc.regress(as_plan(frame) if lazy else frame, "y", ["^x$", "shop"], family)
    design = np.column_stack([np.ones(120), x, shop == "b", shop == "c"])
    assert table["term"].to_list() == ["intercept", "^x$", "shop=b", "shop=c"]
    found = table.select("estimate", "std_error", "p_value").to_numpy().T
    np.testing.assert_allclose(found, textbook(design[3:], y[3:], family), rtol=1e-7, atol=1e-12)


def digits(found, certified):
    return -math.log10(max(np.abs(np.array(found) / certified - 1).max(), 1e-15))


@pytest.mark.parametrize("chunk_rows", [1, 2, 3, 7, 1000])
@pytest.mark.parametrize("name", ["Norris", "Pontius", "Longley", "Wampler1"])
def test_nist_digits(reference_data, name, chunk_rows):
    certified = json.loads((reference_data / "nist/certified.json").read_text())[name]
    frame = pl.read_csv(reference_data / f"nist/{name}.csv").cast(pl.Float64)
    if degree := certified["poly_degree"]:
        frame = frame.select(
            "y", *[(pl.col("x") ** k).alias(f"x{k}") for k in range(1, degree + 1)]
        )
    table = fc.regress(frame, "y", pl.all(), chunk_rows=chunk_rows)
    q, r = np.linalg.qr(np.column_stack([np.ones(frame.height), frame.drop("y").to_numpy()]))
    truth = np.array(certified["estimate"], float)
    by_qr = digits(np.linalg.solve(r, q.T @ frame["y"].to_numpy()), truth)
    assert digits(table["estimate"], truth) >= by_qr - 1
    errors = np.array(certified["std_error"], float)
    np.testing.assert_allclose(table["std_error"], errors, rtol=1e-9, atol=1e-9 * (not errors[0]))


@pytest.mark.parametrize("rows", [82, 10_000])
def test_an_ill_conditioned_polynomial_keeps_its_terms(rows):
    x = np.linspace(-9, -3, rows)
    frame = pl.DataFrame({"y": np.sin(x)} | {f"x{k}": x**k for k in range(1, 11)})
    estimates = fc.regress(frame, "y", pl.all())["estimate"].to_numpy()
    expected = np.polynomial.Polynomial.fit(x, np.sin(x), 10).convert().coef
    np.testing.assert_allclose(estimates, expected, rtol=1e-4)


@pytest.mark.parametrize(("rows", "width"), [(9001, 1), (9001, 7), (9001, 60), (700, 100)])
@pytest.mark.parametrize("noise", [1, 1e-7])
@pytest.mark.parametrize("kernels", [True, False])
def test_cross_products_keep_the_digits_of_qr(rows, width, noise, kernels):
    random = np.random.default_rng(width)
    x = random.normal(size=(rows, width))
    y = 2 + x @ np.linspace(1, 2, width) + noise * random.normal(size=rows)
    y[::2], x[1::7, 0] = np.nan, np.inf
    frame = pl.DataFrame(x).with_columns(y=y, constant=0.1)
    with kernels_wanted(kernels), pytest.warns(fc.FastcleanWarning):
        table = fc.regress(frame, "y", pl.all())
    assert table["estimate"][-1] is None
    complete = np.isfinite(y + x[:, 0])
    q, r = np.linalg.qr(design := np.insert(x, 0, 1, axis=1)[complete])
    estimates = np.linalg.solve(r, q.T @ y[complete])
    sigma = np.linalg.norm(y[complete] - design @ estimates) / np.sqrt(len(q) - width - 1)
    np.testing.assert_allclose(table["estimate"][:-1], estimates, rtol=1e-12)
    errors = sigma * np.linalg.norm(np.linalg.inv(r), axis=1)
    np.testing.assert_allclose(table["std_error"][:-1], errors, rtol=1e-12 / noise)


def test_terms_after_redundant_ones_are_judged_by_what_is_kept():
    a, b, c, y = np.random.default_rng(0).normal(size=(4, 50))
    terms = {"a": a, "2a": 2 * a, "one": 0 * a + 1, "b": b, "a-b": a - b, "c": c, "b+c": b + c}
    with pytest.warns(fc.FastcleanWarning, match="redundant"):
        table = fc.regress(pl.DataFrame(terms | {"y": y}), "y", pl.all())
    assert table.drop_nulls()["term"].to_list() == ["intercept", "a", "b", "c"]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("shape", [(100_000, 12), (5000, 150)])
@pytest.mark.parametrize("apart", [1e-4, 1])
def test_blas_threads_change_nothing(family, shape, apart):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=shape))
    close = pl.col("column_1") + apart * pl.col("column_2") ** 2
    frame = frame.with_columns(pl.col("column_0") > 0, close=close)
    tables = []
    for threads in [1, 2]:
        with threadpool_limits(threads, "blas"):
            before = threadpool_info()
            tables.append(fc.regress(frame, "column_0", pl.all(), family))
            assert threadpool_info() == before
    assert tables[0].equals(tables[1])


def test_redundant_terms_are_null():
    frame = pl.DataFrame({"a": [1, 2, 3, 4], "b": [2, 4, 6, 8], "c": 0.1, "y": [1, 3, 2, 5]})
    with pytest.warns(fc.FastcleanWarning, match="redundant predictors: 'b', 'c'"):
        table = fc.regress(frame, "y", ["a", "b", "c"])
    assert table["estimate"].to_list() == [pytest.approx(0), pytest.approx(1.1), None, None]
    assert fc.regress(frame, "y", [])["estimate"].to_list() == [2.75]


def test_dates_enums_and_two_labels():
    days = [dt.date(1970, 1, 1 + day) for day in range(8)]
    size = pl.Series(["small", "large"] * 4, dtype=pl.Enum(["tiny", "small", "large"]))
    frame = pl.DataFrame({"day": days, "size": size, "y": [2 * i + i % 2 for i in range(8)]})
    table = fc.regress(frame, "y", ["day", "size"])
    assert table["term"].to_list() == ["intercept", "day", "size=large"]
    np.testing.assert_allclose(table["estimate"], [0, 2, 1], atol=1e-12)
    answers = pl.DataFrame({"answer": ["no", "yes", "yes"]})
    assert fc.regress(answers, "answer", [], "binomial")["estimate"][0] == pytest.approx(np.log(2))


@pytest.mark.parametrize("y", [[0, 0, 0, 1, 1, 1], [0, 0, 1, 0, 1, 1]])
def test_separation_is_noted(y):
    with pytest.warns(fc.FastcleanWarning, match="unbounded"):
        table = fc.regress(pl.DataFrame({"x": [1, 2, 3, 3, 4, 5], "y": y}), "y", "x", "binomial")
    assert table["p_value"][1] > 0.9


@pytest.mark.parametrize(
    ("model", "predictors", "family", "tolerance"),
    [("lm", ["Wind", "Temp", "Solar.R"], "gaussian", 1e-9),
     ("logistic", ["Wind", "Temp"], "binomial", 1e-6)],
)  # fmt: skip
def test_pool_equals_r(reference_data, model, predictors, family, tolerance):
    expected = json.loads((reference_data / "r_results.json").read_text())["airquality_imputed"]
    stacked = pl.read_csv(reference_data / "airquality_imputed.csv")
    response = "Ozone" if model == "lm" else "high"
    with_original = pl.concat([stacked.head(153).with_columns(pl.col(".imp") * 0), stacked])
    for data in [stacked.partition_by(".imp"), with_original]:
        table = fc.pool(data, response, predictors, family, chunk_rows=100)
        for ours, theirs in R_NAMES.items():
            np.testing.assert_allclose(table[ours], expected[model]["pooled"][theirs], tolerance)


def test_a_stacked_file_pools_as_its_parts_do(tmp_path):
    random = np.random.default_rng(0)
    parts = [pl.DataFrame(random.normal(size=(30, 2)), ["x", "y"]) for _ in range(3)]
    stacked = pl.concat(part.with_columns(imputation=i) for i, part in enumerate(parts))
    stacked.sort("x").write_parquet(tmp_path / "all.parquet")
    found = fc.pool(tmp_path / "all.parquet", "y", pl.all(), chunk_rows=7)
    np.testing.assert_allclose(found.drop("term"), fc.pool(parts, "y", "x").drop("term"))


@pytest.mark.parametrize("order", ["imputation", "x"])
def test_imputations_may_be_sorted_or_interleaved(order):
    x, y = np.random.default_rng(0).normal(size=(2, 90))
    frame = pl.DataFrame({"x": x, "y": y, "imputation": np.arange(90) % 3}).sort(order)
    found = fc.pool(frame, "y", "x", chunk_rows=40).drop("term")
    expected = fc.pool(frame.partition_by("imputation"), "y", "x").drop("term")
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_pool_estimates():
    row = fc.pool_estimates([1, 2, 3], [1, 1, 1]).row(0, named=True)
    assert (row["estimate"], row["std_error"] ** 2, row["df"]) == pytest.approx((2, 7 / 3, 6.125))
    table = fc.pool_estimates([[1, 2], [2, 2], [3, 2]], np.ones((3, 2)), 10, terms=["a", "b"])
    assert table["df"].to_list() == pytest.approx([2.277786, 110 / 13], rel=1e-6)
    certain = fc.pool_estimates([2, 2], [1, 1]).row(0, named=True)
    assert (certain["df"], certain["fmi"]) == (math.inf, 0)
    assert certain["ci_high"] == pytest.approx(2 + stats.norm.ppf(0.975))


FRAME = pl.DataFrame({"x": [1, 2, 3], "y": [0, 2, 0], "text": [*"abc"], "none": None})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fc.regress(FRAME, "y", "x", "poisson"), "family cannot be"),
        (lambda: fc.regress(FRAME, "y", "x", "binomial"), "take two values"),
        (lambda: fc.regress(FRAME, "text", "x", "binomial"), "3 labels"),
        (lambda: fc.regress(FRAME, "text", "x"), "'text' is text"),
        (lambda: fc.regress(FRAME, "y", "y"), "predict itself"),
        (lambda: fc.regress(FRAME, "y", "none"), "no row has"),
        (lambda: fc.pool(FRAME, "y", "x"), "no column 'imputation'"),
        (lambda: fc.pool(FRAME.with_columns(imputation=0), "y", "x"), "at least 2"),
        (lambda: fc.pool([FRAME, FRAME.tail(2)], "y", "text"), "different terms"),
        (lambda: fc.pool_estimates([1, 2], [1, 1, 1]), "one variance for each"),
        (lambda: fc.pool_estimates([1, 2], [1, -1]), "negative"),
        (lambda: fc.pool_estimates([1, "a"], [1, 1]), "finite numbers"),
        (lambda: fc.pool_estimates([1, 2], [1, 1], df_complete=0), "positive"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(fc.FastcleanError, match=message):
        call()


@pytest.mark.parametrize(("response", "predictor"), ["xy", "yx"])
def test_values_whose_squares_vanish_are_refused(response, predictor):
    frame = pl.DataFrame({"x": [1e-200, 3e-200, 2e-200], "y": [1, 2, 3]})
    with pytest.raises(fc.FastcleanError, match="'x' has values too small"):
        fc.regress(frame, response, predictor)
