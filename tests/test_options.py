"""Options as users give them: in any container, and sometimes beyond what a column holds."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pytest

import fastclean as fc
from tests.routes import cleaned


def test_a_series_or_range_is_a_list():
    assert fc.Bin("x", edges=range(1, 3)) == fc.Bin("x", edges=[1, 2])
    assert fc.Cap("x", quantiles=pl.Series([0.1, 0.9])) == fc.Cap("x", quantiles=(0.1, 0.9))
    assert fc.Harmonize("x", vocabulary=pl.Series(["a"])) == fc.Harmonize("x", vocabulary=["a"])


def test_a_numpy_date_is_a_date():
    step = fc.Impute("x", value=np.datetime64("2020-01-02", "ns"))
    assert step.value == dt.datetime(2020, 1, 2)


@pytest.mark.parametrize(
    "value",
    [2**128, -(2**127) - 1, Decimal("NaN"), Decimal("1e50"), pd.NaT, dt.time(tzinfo=dt.UTC)],
)
def test_a_value_that_no_column_holds_is_refused(value):
    for step, option in [
        (fc.Impute, "value"),
        (fc.ValidRange, "lower"),
        (fc.MarkMissing, "values"),
    ]:
        with pytest.raises(fc.FastcleanError, match="that a column can hold"):
            step("x", **{option: value})


@pytest.mark.parametrize(
    ("step", "option"), [(fc.Impute, "value"), (fc.ValidRange, "lower"), (fc.MarkMissing, "values")]
)
def test_day_and_month_are_never_guessed(step, option):
    frame = {"x": [dt.date(2020, 1, 13), None]}
    with pytest.raises(fc.FastcleanError, match="day-first or month-first"):
        cleaned(frame, step("x", **{option: "01/02/2020"}))
    plain, iso = (cleaned(frame, step("x", **{option: t})) for t in ["13/01/2020", "2020-01-13"])
    assert plain.equals(iso)


def test_a_selector_passes_over_the_keys():
    frame = {"k": [1, 1, 2], "x": [4, None, 9]}
    assert cleaned(frame, fc.Impute(cs.numeric(), by="k"))["x"].to_list() == [4, 4, 9]


def test_steps_compare_and_print_by_value():
    assert fc.Impute(pl.col("x")) == fc.Impute(pl.col("x")) != fc.Impute(pl.col("y"))
    assert repr(fc.Impute("x", indicator=True)) == "Impute(columns=['x'], indicator=True)"


def test_aliases_that_look_like_a_date_load_from_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    recipe = fc.Recipe(fc.Harmonize("x", aliases={"date": "2020-01-01"}))
    recipe.save("~/recipe.toml")
    assert fc.Recipe.load("~/recipe.toml") == recipe


def test_none_is_no_path():
    with pytest.raises(fc.FastcleanError, match="not a path"):
        fc.Recipe.load(None)
    with pytest.raises(fc.FastcleanError, match="must be a path"):
        fc.clean(pl.DataFrame({"x": [1]}), None, fc.Recipe())


def test_a_name_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~old.toml").write_text('[[step]]\nkind = "dedupe"')
    assert fc.Recipe.load("~old.toml") == fc.Recipe(fc.Dedupe())
