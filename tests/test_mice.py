import datetime as dt
import decimal
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import fastclean as fc
from benchmarks.interval_coverage import simulate
from fastclean.stats.mice import blocks, chains, donors
from tests.strategies import Squeeze, as_plan, frames, squeezes

METHODS = ["pmm", "norm", "cart"]


def blanked(frame, share=0.2, seed=1):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        column.clone().scatter(np.flatnonzero(random.random(frame.height) < share), None)
        for column in frame
    )


def survey(rows=300):
    random = np.random.default_rng(0)
    level, noise = random.normal(size=rows), random.normal(size=(4, rows))
    band = np.digitize(level + noise[3] / 9, [-0.5, 0.5])
    return pl.DataFrame({
        "income": 50 + 10 * level + 5 * noise[0],
        "age": (40 + 8 * level + 4 * noise[1]).astype(int),
        "owner": level + noise[2] / 2 > 0,
        # Sorted by name, these labels are out of their natural order.
        "band": np.take(["low", "average", "high"], band),
    })  # fmt: skip


def fit(frame, *columns, **options):
    return fc.Recipe(fc.ImputeMice(*columns, **options)).fit(frame)


@settings(max_examples=30)
@given(frames("xyz", max_rows=25), st.sampled_from(METHODS), squeezes)
def test_gaps_are_filled_and_nothing_else_changes(frame, method, squeeze):
    step = fc.ImputeMice(m=2, iterations=2, method=method, keep_dtype=method == "norm")
    with squeeze():
        completed = fc.Recipe(step).fit(as_plan(frame)).transform(frame, imputation=1)
    assert completed.schema == frame.schema
    for before, after in zip(frame, completed):
        gaps = before.cast(pl.Float64).is_nan().fill_null(True)
        values = before.filter(before.cast(pl.Float64).is_finite())
        assert after.filter(~gaps).equals(before.filter(~gaps))
        if not len(values):
            assert after.equals(before)
        elif method == "norm":
            assert after.filter(gaps).cast(pl.Float64).is_nan().fill_null(True).sum() == 0
        else:
            assert set(after.filter(gaps)) <= set(values)


def test_each_turn_regresses_on_the_observed_rows_as_now_filled():
    """The running products, against ones taken afresh from the donors, who are all the rows."""
    real, checked = chains._Chains._draw_models, []

    def spy(self, iteration, column, observed):
        for chain, products in enumerate(observed):
            design = self._donors.design(self._layout, chain, self._places[column])
            np.testing.assert_allclose(products, design @ design.T, atol=1e-9)
            checked.append(column)
        return real(self, iteration, column, observed)

    with Squeeze(chunk_rows=70)(), mock.patch.object(chains._Chains, "_draw_models", spy):
        fit(blanked(survey()), m=2, iterations=3)
    assert len(checked) == 2 * 3 * 4


@pytest.mark.parametrize("method", METHODS)
def test_relations_and_spreads_are_kept(method):
    truth = survey(3000)
    completed = fit(blanked(truth, 0.3), m=1, method=method).transform(blanked(truth, 0.3))

    def correlations(frame):
        return np.corrcoef(frame.to_dummies("band").cast(pl.Float64).to_numpy().T)

    np.testing.assert_allclose(correlations(completed), correlations(truth), atol=0.06)
    assert completed["income"].std() == pytest.approx(truth["income"].std(), rel=0.03)


def test_labels_predicted_by_labels_keep_their_shares():
    random = np.random.default_rng(0)
    city = random.integers(5, size=4000)
    shop = np.where(random.random(4000) < 0.8, city, random.integers(5, size=4000))
    frame = pl.DataFrame({"city": city, "shop": shop}).cast(pl.String)
    gappy = frame.with_columns(pl.when(pl.int_range(4000) >= 2000).then("shop"))
    filled = fit(gappy, m=1).transform(gappy).head(2000)
    assert (filled["city"] == filled["shop"]).mean() == pytest.approx(0.84, abs=0.03)


def test_tied_donors_are_all_drawn():
    frame = pl.DataFrame({"group": [0, 1] * 1000, "y": [*range(200), *[None] * 1800]})
    assert fit(frame, m=1).transform(frame)["y"][200:].n_unique() > 95


@pytest.mark.parametrize("method", METHODS)
def test_every_route_gives_the_same_draws(method, tmp_path):
    frame = blanked(survey()).rename({"age": "^a.*$"})
    fitted = fit(frame, m=3, method=method, iterations=2)
    first, second, _ = fitted.imputations(frame)
    assert not first.equals(second)
    fitted.save(tmp_path / "fit.json")
    loaded = fc.FittedRecipe.load(tmp_path / "fit.json")
    assert loaded.recipe == fitted.recipe
    assert_frame_equal(loaded.transform(frame, imputation=1), second, check_exact=True)
    assert pickle.loads(pickle.dumps(fitted)).transform(frame).equals(first)
    lazy = fitted.transform(as_plan(frame))
    assert lazy.filter("owner").collect().equals(first.filter("owner"))
    assert lazy.slice(100, 9).select("band").collect().equals(first[100:109].select("band"))
    frame.write_parquet(tmp_path / "in.parquet", row_group_size=50)
    fc.clean(tmp_path / "in.parquet", tmp_path / "out.parquet", fitted, chunk_rows=64, imputation=1)
    assert pl.read_parquet(tmp_path / "out.parquet").equals(second)


def test_the_seed_alone_decides():
    frame, recipe = blanked(survey()), fc.Recipe(fc.ImputeMice(m=2, method="norm"))
    expected = recipe.fit_transform(frame, chunk_rows=50)
    for threads in [1, 3]:
        pool_size = mock.patch("polars.thread_pool_size", return_value=threads)
        with ThreadPoolExecutor(threads) as executor, pool_size:
            assert recipe.fit_transform(frame, chunk_rows=50, executor=executor).equals(expected)
    with Squeeze(chunk_rows=90)(), mock.patch.object(blocks, "_BLOCK_CELLS", 256):
        assert_frame_equal(recipe.fit_transform(frame), expected, rel_tol=1e-9)
    assert not fit(frame, m=2, method="norm", seed=1).transform(frame).equals(expected)


def test_donors_are_capped_and_the_models_use_all_rows():
    x = np.random.default_rng(0).normal(size=(2, 5000))
    frame = blanked(pl.DataFrame({"x": x[0], "y": x[0] + x[1]}))
    with mock.patch.object(donors, "MAX_DONORS", 30):
        matched, drawn = fit(frame), fit(frame, method="norm")
        chunked = matched.recipe.fit(frame, chunk_rows=700)
    fills = {
        v for each in matched.imputations(frame) for v in each["y"].filter(frame["y"].is_null())
    }
    assert 20 < len(fills) <= 30
    assert chunked.transform(frame).equals(matched.transform(frame))
    slope = fc.pool(drawn.imputations(frame), "y", "x").row(1, named=True)
    assert slope["estimate"] == pytest.approx(1, abs=0.05) and slope["std_error"] < 0.03


def test_matching_gives_exact_cells_of_any_dtype(tmp_path):
    rows = range(40)
    frame = pl.DataFrame({
        "id": [2**62 * (i % 2) + i for i in rows],
        "price": [decimal.Decimal("12345678901234567.01") + i for i in rows],
        "day": [dt.date(2024, 1, 1 + i % 28) for i in rows],
        "at": pl.Series([10**18 + i for i in rows]).cast(pl.Datetime("ns", "UTC")),
        "size": pl.Series(["s", "l"] * 20, dtype=pl.Enum(["s", "m", "l"])),
        "kind": pl.Series([*"abcd"] * 10, dtype=pl.Categorical),
        "small": pl.Series(rows, dtype=pl.Float32) / 7,
    })  # fmt: skip
    gappy = blanked(frame)
    fit(gappy, m=1).save(tmp_path / "fit.json")
    completed = fc.FittedRecipe.load(tmp_path / "fit.json").transform(gappy)
    assert completed.schema == frame.schema
    for before, after in zip(gappy, completed):
        assert after.is_in(before.drop_nulls().implode()).fill_null(False).all()


def test_norm_never_rounds_the_observed_cells_of_large_integers():
    frame = pl.DataFrame({"id": [2**60 + 1, None, 2**60 + 3, 2**60 + 8], "x": [1, 2, 3, 5]})
    with pytest.raises(fc.FastcleanError, match="keep_dtype"):
        fc.Recipe(fc.ImputeMice(method="norm")).fit_transform(frame)
    kept = fc.Recipe(fc.ImputeMice(method="norm", keep_dtype=True)).fit_transform(frame)
    assert kept["id"].null_count() == 0 and kept[[0, 2, 3]].equals(frame[[0, 2, 3]])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("names", [["*", "", "^a$", "^.*$"], ["^a$", "^.*$", "", "*"]])
def test_names_that_look_like_patterns_change_no_draw(method, names):
    frame, recipe = blanked(survey(60)), fc.Recipe(fc.ImputeMice(m=1, method=method))
    renamed = frame.clone()
    renamed.columns = names
    assert recipe.fit_transform(renamed).rows() == recipe.fit_transform(frame).rows()


@pytest.mark.parametrize("x", [[1, 2, 4, 1.7e308, 3], [1e300, 2e300, 4e300, 5e300, 3e300]])
def test_values_too_large_to_square_are_refused(x):
    frame = pl.DataFrame({"x": pl.Series(x, dtype=pl.Float64), "y": [1, 2, 4, 3, None]})
    for step in [fc.ImputeMice(), fc.ImputeLinear("y", predictors="x")]:
        with pytest.raises(fc.FastcleanError, match="'x' has values too large"):
            fc.Recipe(step).fit(frame)
    with pytest.raises(fc.FastcleanError, match="'x' has values too large"):
        fc.regress(frame, "y", "x")


def test_new_data_is_imputed_even_where_the_fit_had_no_gaps():
    fitted = fit(survey(), indicator=True)
    new = pl.DataFrame(
        {"INCOME": [20.0, 80.0, np.inf], "age": None, "owner": None, "band": [None, None, "new"]}
    )
    completed = fitted.transform(new)
    assert completed["age"][0] < completed["age"][1]
    assert completed["band"].to_list() == ["low", "high", "new"]
    assert completed["band_imputed"].to_list() == [True, True, False]
    assert completed["INCOME"].equals(new["INCOME"])
    with pytest.raises(fc.FastcleanError, match="'age' is text"):
        fitted.transform(new.with_columns(age=pl.lit("old")))


@pytest.mark.parametrize("method", METHODS)
def test_redundant_predictors_are_dropped(method):
    a = pl.Series(range(1, 9))
    frame = pl.DataFrame({"a": a, "b": 2 * a, "c": 0.1, "y": (3 * a + 1).scatter(3, None)})
    with pytest.warns(fc.FastcleanWarning, match="for 'y', dropped .* predictors: 'b', 'c'"):
        filled = fit(frame, method=method).transform(frame)["y"][3]
    assert filled == pytest.approx(13) if method == "norm" else filled in frame["y"].drop_nulls()


def test_more_columns_than_rows_give_tame_draws():
    frame = blanked(pl.DataFrame(np.random.default_rng(0).normal(size=(20, 40))), 0.1)
    assert np.abs(fit(frame, m=1, method="norm").transform(frame).to_numpy()).max() < 20


def test_predictors_can_be_chosen(tmp_path):
    x = np.random.default_rng(0).normal(size=(2, 1000))
    frame = blanked(pl.DataFrame({"x": x[0], "y": x[0] + x[1] / 9, "z": x[0]}))
    step = fc.ImputeMice(["y", "z"], method={"Y": "norm"}, predictors={"y": "X", "z": []})
    fc.Recipe(step).save(tmp_path / "recipe.toml")
    assert fc.Recipe.load(tmp_path / "recipe.toml").steps == (step,)
    completed = fc.Recipe(step).fit_transform(frame)
    assert completed["x"].equals(frame["x"])
    assert completed.null_count().select("y", "z").row(0) == (0, 0)

    def link(completed, name):
        return completed.filter(frame[name].is_null()).select(pl.corr("x", name)).item()

    assert link(completed, "y") > 0.95 and abs(link(completed, "z")) < 0.2
    assert link(fit(frame, "z").transform(frame), "z") > 0.95


def test_free_text_and_empty_columns_are_noted():
    frame = blanked(survey(100).with_columns(name=pl.int_range(100).cast(pl.String)))
    frame = frame.with_columns(empty=pl.lit(None, pl.String), tags=[1])
    fitted = fit(frame, m=1)
    assert "'name' is text with more than 50" in fitted.notes[0]
    assert "'empty' has no values" in fitted.notes[1]
    completed = fitted.transform(frame)
    assert completed.select("name", "empty", "tags").equals(frame.select("name", "empty", "tags"))
    assert not fit(frame, ["name", "age"], m=1).transform(frame)["name"].has_nulls()


def test_the_summary_follows_each_chain():
    frame = survey().with_columns(blanked(survey().select("income")))
    fitted = fit(frame, m=2, iterations=3)
    summary = dict(fitted.summary().filter(column="income").select("statistic", "value").rows())
    assert len(summary) == 1 + 2 * 3 * 2
    fills = fitted.transform(frame, imputation=1)["income"].filter(frame["income"].is_null())
    assert summary["chain_1_mean_2"] == pytest.approx(fills.mean())
    assert summary["chain_1_variance_2"] == pytest.approx(fills.var())


def test_airquality_agrees_with_r(reference_data, tmp_path):
    r = json.loads((reference_data / "r_results.json").read_text())["airquality"]["pmm_m200"]
    frame = pl.read_csv(reference_data / "airquality.csv", null_values="NA")
    fitted = fit(frame, m=200, iterations=10)
    table = fc.pool(fitted.imputations(frame), "Ozone", ["Wind", "Temp", "Solar.R"])
    distances = (table["estimate"].to_numpy() - r["estimate"]) / r["mc_se_of_estimate"]
    assert np.abs(distances).max() < 6
    np.testing.assert_allclose(table["std_error"], r["std.error"], rtol=0.1)


def test_intervals_cover_where_complete_cases_do_not():
    """The short form of benchmarks/interval_coverage.py. 200 trials pin 95% to within 3 points."""
    assert simulate("norm", trials=200)["intercept"].coverage == pytest.approx(0.95, abs=0.03)
    assert simulate("complete cases", trials=50)["intercept"].coverage < 0.5


def test_a_damaged_fit_is_refused(tmp_path):
    fit(blanked(survey(50)), m=1, method="cart").save(path := tmp_path / "fit.json")
    saved = json.loads(path.read_text())
    saved["steps"][0]["rule"]["chains"][0]["samplers"][0]["above"]["values"][0] = 10**6
    path.write_text(json.dumps(saved))
    with pytest.raises(fc.FastcleanError, match="damaged"):
        fc.FittedRecipe.load(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"m": 0}, "m cannot be 0"),
        ({"method": "pmmm"}, "Did you mean 'pmm'"),
        ({"method": {"band": "norm"}}, "'band' is text"),
        ({"columns": "age", "method": {"band": "pmm"}}, "not imputed"),
        ({"predictors": {"age": ["age"]}}, "predict itself"),
        ({"predictors": {"age": ["incom"]}}, "Did you mean 'income'"),
        ({"predictors": 3}, "predictors must be"),
        ({"keep_dtype": True}, "no effect"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(fc.FastcleanError, match=message):
        fit(survey(20), **options)


def test_limits_are_refused():
    wide = pl.DataFrame({name: [str(i) for i in range(501)] for name in "ab"})
    with pytest.raises(fc.FastcleanError, match="more than 500 labels"):
        fit(wide, ["a", "b"])
    with pytest.raises(fc.FastcleanError, match="too small for 50 imputations"):
        fc.Recipe(fc.ImputeMice(["a", "b"], m=50)).fit(wide.head(500), memory_limit="1GB")
    with pytest.raises(fc.FastcleanError, match="'x' has values too large"):
        fit(pl.DataFrame({"x": [1, 2, 3, 4, 1e300], "y": [1, None, 2, 3, 4]}, strict=False))


def fitted_on_labels(labels, *columns):
    frame = pl.DataFrame({"k": labels * 20, "y": [10.0, 20.0, 30.0][: len(labels)] * 20})
    return fit(frame, *columns, m=1, predictors=["k", "y"])


@pytest.mark.parametrize(
    ("labels", "cells"),
    [
        (["1.0", "2.50"], pl.Series([1.0, 2.5])),
        (["1.0", "02"], pl.Series([1, 2])),
        (["1", str(10**30)], pl.Series([1, 10**30], dtype=pl.Int128)),
        (["1", "2.5"], pl.Series(["1", "2.5"]).cast(pl.Decimal(5, 2))),
        (["True", "FALSE"], pl.Series([True, False])),
        (["2024-01-05", "2024-01-06"], pl.Series(["2024-01-05", "2024-01-06"]).str.to_date()),
    ],
)
def test_labels_match_the_values_that_they_spell(labels, cells):
    whole = pl.DataFrame({"k": cells, "y": [10.0, 20.0]})[[0, 1] * 10]
    for name in whole.columns:
        gappy = whole.with_columns(pl.lit(None, whole.schema[name]).alias(name))
        assert_frame_equal(fitted_on_labels(labels).transform(gappy), whole)


@pytest.mark.parametrize(
    ("labels", "column", "message"),
    [(["1.1", "1.10"], "y", "cannot tell apart"), (["1", "other"], "k", "label 'other'")],
)
def test_labels_that_a_dtype_cannot_hold_are_refused_at_once(labels, column, message):
    with pytest.raises(fc.FastcleanError, match=f"'k' is Float64.*{message}"):
        fitted_on_labels(labels, column).transform(pl.LazyFrame({"k": [1.1], "y": [1.0]}))
