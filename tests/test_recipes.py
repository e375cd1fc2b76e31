"""Contracts that hold for any recipe."""

import datetime as dt
import decimal
import json
import math

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.io.plugins import register_io_source
from polars.testing import assert_frame_equal

import fastclean as fc
from fastclean.engine.table import Table
from tests.strategies import as_plan, frames, squeezes

NAMES = st.sampled_from(["x", "y", "z"])
SOME = st.lists(NAMES, min_size=1, max_size=2, unique=True)
ACTIONS = st.sampled_from(["null", "clip", "drop"])
STEPS = st.one_of(
    st.builds(fc.Dedupe, st.none() | SOME, keep=st.sampled_from(["first", "last", "none"])),
    st.builds(fc.MadOutliers, SOME, action=ACTIONS, threshold=st.just(1.0)),
    st.builds(fc.IqrOutliers, SOME, action=ACTIONS, factor=st.just(0.25)),
    st.builds(fc.Cap, SOME, action=ACTIONS, quantiles=st.just((0.1, 0.8))),
    st.builds(fc.Impute, SOME, strategy=st.sampled_from(["median", "mode"])),
    st.builds(fc.Impute, SOME, value=st.just(1)),
)
LAST_STEPS = st.sampled_from([
    fc.ImputeLinear("x", ["y", "z"], indicator=True),
    fc.ClusterOutliers(["x", "y"], k=1),
    fc.SigmaOutliers("z", threshold=1.2345, score=True),
    fc.Impute("y", strategy="mean"),
    fc.Dedupe(action="flag"),
])  # fmt: skip
RECIPES = st.builds(
    lambda steps, last: fc.Recipe(*steps, last), st.lists(STEPS, max_size=5), LAST_STEPS
)


@given(frames("xyz", max_rows=40), RECIPES, squeezes)
def test_stages_equal_steps_fitted_one_by_one(frame, recipe, squeeze):
    expected = frame
    with squeeze():
        for step in recipe.steps:
            expected = fc.Recipe(step).fit_transform(expected)
        assert_frame_equal(recipe.fit_transform(frame), expected, abs_tol=1e-4)


@given(frames("xyz", max_rows=40), RECIPES, squeezes, st.sampled_from(["frame", "lazy", "file"]))
def test_every_way_in_gives_one_table(tmp_path_factory, frame, recipe, squeeze, kind):
    folder = tmp_path_factory.mktemp("ways")
    frame.write_parquet(folder / "in.parquet", row_group_size=5)
    source = {"frame": frame, "lazy": as_plan(frame), "file": folder / "in.parquet"}[kind]
    recipe.save(folder / "recipe.toml")
    assert fc.Recipe.load(folder / "recipe.toml") == recipe
    with squeeze():
        result = fc.clean(source, folder / "out.parquet", recipe)
        written = pl.read_parquet(folder / "out.parquet")
        result.fitted.save(folder / "fit.json")
        loaded = fc.FittedRecipe.load(folder / "fit.json")
        assert_frame_equal(loaded.transform(source).lazy().collect(), written, check_exact=True)
    assert_frame_equal(written, recipe.fit_transform(frame), abs_tol=1e-4)
    assert_frame_equal(loaded.summary(), result.fitted.summary())
    assert loaded.notes == result.fitted.notes
    assert (result.rows_in, result.rows_out) == (frame.height, written.height)


def test_the_summary_counts_each_change(tmp_path):
    frame = pl.DataFrame({"x": [1, 2, 2, 3, 900, None, 4], "y": [1, 2, 2, 3, 4, 5, 900]})
    recipe = fc.Recipe(
        fc.Dedupe(), fc.MadOutliers(["x", "y"]), fc.IqrOutliers("y", action="drop"),
        fc.MadOutliers("x", action="null"), fc.Impute("x"),
    )  # fmt: skip
    assert fc.clean(frame, tmp_path / "out.csv", recipe).summary().rows() == [
        (0, "dedupe", None, 0, 0, 1),
        (1, "mad_outliers", "x", 1, 0, 0),
        (1, "mad_outliers", "y", 1, 0, 0),
        (2, "iqr_outliers", "y", 0, 0, 1),
        (3, "mad_outliers", "x", 0, 1, 0),
        (4, "impute", "x", 0, 2, 0),
    ]


def test_a_plan_is_read_once_and_steps_share_passes(tmp_path, monkeypatch):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(200_000, 3)), ["x", "y", "z"])
    reads, scans, scan = [], [], Table.scan

    def source(columns, *_):
        reads.append(columns)
        yield frame.select(columns or pl.all())

    recipe = fc.Recipe(fc.MadOutliers("x"), fc.Cap("y"), fc.Impute("z", strategy="mean"))
    fc.clean(register_io_source(source, schema=frame.schema), tmp_path / "out.parquet", recipe)
    assert len(reads) == 1
    monkeypatch.setattr(Table, "scan", lambda *a, **k: scans.append(1) or scan(*a, **k))
    recipe.fit(frame)
    assert len(scans) == 1


def test_explain_shows_stages_and_columns():
    recipe = fc.Recipe(fc.Cap("x"), fc.MadOutliers("y"), fc.Impute("x", strategy="mean"))
    text = recipe.explain(pl.LazyFrame(schema={"x": pl.Int64, "y": pl.Float32}))
    first, second = text.split("Stage 1")
    assert "Cap" in first and "MadOutliers" in first and "Impute" in second
    assert "'x': Float64" in second and "'y_mad_outlier': Boolean" in second


@pytest.mark.parametrize("name", ["*", "^x.*$", "a b", "é[1]", 'q"'])
def test_names_are_never_patterns(name, tmp_path):
    frame = pl.DataFrame({name: [1.0, 2, 2, 3, 90, None], "xx": [1.0, 2, 2, 3, 90, None]})
    recipe = fc.Recipe(
        fc.Dedupe(),
        fc.MadOutliers(name, action="null"),
        fc.Impute(name, strategy="mode"),
        fc.Cap(name, quantiles=(0, 0.75)),
    )
    frame.write_parquet(tmp_path / "in.parquet")
    fc.clean(tmp_path / "in.parquet", tmp_path / "out.parquet", recipe)
    assert pl.read_parquet(tmp_path / "out.parquet").rows() == [
        (1, 1),
        (2, 2),
        (2, 3),
        (1, 90),
        (1, None),
    ]


def test_names_may_differ_in_case_and_padding():
    recipe = fc.Recipe(fc.Impute("fare"), fc.ImputeLinear("tip", "fare"), fc.Cap("tip"))
    fitted = recipe.fit(pl.DataFrame({" Fare": [1.0, 3.0], "tip": [2.0, 6.0]}))
    later = fitted.transform(pl.DataFrame({"TIP": [None], "FARE": [None]}))
    assert later.row(0, named=True) == pytest.approx({"TIP": 4.0, "FARE": 2.0})


def test_selectors_pass_over_added_columns_and_are_saved_as_names(tmp_path):
    recipe = fc.Recipe(fc.MadOutliers(cs.numeric(), score=True), fc.Impute(cs.numeric()))
    fitted = recipe.fit(pl.DataFrame({"x": [1.0, 2.0], "s": ["a", "b"]}))
    assert fitted.recipe.steps[1] == fc.Impute("x")
    with pytest.raises(fc.FastcleanError, match="selector"):
        recipe.save(tmp_path / "recipe.toml")


@pytest.mark.parametrize(
    "cell",
    [
        *["inf", True, b"\xff", 2**63 - 1, 0.1, decimal.Decimal("1.50"), dt.date(2024, 1, 2)],
        *[dt.time(3), dt.datetime(2024, 1, 2, tzinfo=dt.UTC), dt.timedelta(3)],
        *[[math.inf], {"a": [dt.date(2024, 1, 2)]}],
    ],
)
def test_values_of_any_dtype_are_saved(cell, tmp_path):
    frame = pl.DataFrame({"x": [cell, None]})
    steps = [fc.Impute("x", strategy="mode")]
    steps += [] if isinstance(cell, list | dict | bytes) else [fc.Impute("x", value=cell)]
    for step in steps:
        fc.Recipe(step).save(tmp_path / "recipe.toml")
        fc.Recipe.load(tmp_path / "recipe.toml").fit(frame).save(tmp_path / "fit.json")
        json.loads((tmp_path / "fit.json").read_text(), parse_constant=pytest.fail)
        fitted = fc.FittedRecipe.load(tmp_path / "fit.json")
        assert fitted.transform(frame)["x"].to_list() == [cell, cell]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fc.MadOutliers("x", treshold=3), "Did you mean 'threshold'"),
        (lambda: fc.MadOutliers("x", action="flags"), "Did you mean 'flag'"),
        (lambda: fc.MadOutliers("x", threshold=math.nan), "threshold"),
        (lambda: fc.MadOutliers("x", 3), "positional"),
        (lambda: fc.MadOutliers([]), "columns"),
        (lambda: fc.MadOutliers("x", action="null", suffix="_a"), "no effect"),
        (lambda: fc.Cap("x", quantiles=(0.9, 0.1)), "must rise"),
        (lambda: fc.Impute("x", strategy="mean", value=1), "no effect"),
        (lambda: fc.Impute("x", strategy="constant"), "value"),
        (lambda: fc.Recipe([fc.Dedupe()]), "takes steps"),
        (
            lambda: fc.Recipe(fc.Cap("x")).fit(pl.DataFrame({"x": [1]}), memory="1GB"),
            "memory_limit",
        ),
        (
            lambda: fc.Recipe(
                fc.Cap("x"), fc.Cap("x", action="flag"), fc.Cap("x", action="flag")
            ).explain(pl.DataFrame({"x": [1]})),
            "step 2.*suffix=",
        ),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(fc.FastcleanError, match=message):
        make()
