import datetime as dt
import decimal
import pickle

import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pytest
from hypothesis import given, settings
from pandas.testing import assert_frame_equal, assert_series_equal
from polars.testing import assert_frame_equal as assert_polars_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import fastclean as fc
from fastclean.sklearn import Cleaner
from tests.strategies import frames, squeezes
from tests.test_recipes import RECIPES

DAY = pd.Timestamp("2024-01-01")
PAIRS = [
    *[(1.5, 2.5, dtype) for dtype in ["float64", "float32", "Float64", "double[pyarrow]", object]],
    *[(2**60 + 1, 3, dtype) for dtype in ["Int64", "UInt64", "int64[pyarrow]", object]],
    *[("b", "a", dtype) for dtype in ["str", "string", "string[python]", "category", object]],
    *[(True, False, dtype) for dtype in ["boolean", object]],
    *[(DAY, DAY.replace(day=2), f"datetime64[{unit}]") for unit in ["s", "us", "ns"]],
    (DAY.tz_localize("CET"), DAY.replace(day=2).tz_localize("CET"), "datetime64[ns, CET]"),
    (pd.Timedelta(1), pd.Timedelta(2), "timedelta64[ns]"),
    (dt.date(2024, 1, 1), dt.date(2024, 1, 2), object),
    (decimal.Decimal("1.50"), decimal.Decimal("2.25"), object),
    (3, 1, pd.CategoricalDtype([3, 2, 1], ordered=True)),
    (pd.Interval(0, 1), pd.Interval(1, 2), "category"),
    (pd.Period("2024-01"), pd.Period("2024-02"), "period[M]"),
    (1.5, 2.5, "Sparse[float]"),
    ("a", 1, object),
]


@pytest.mark.parametrize(("common", "rare", "dtype"), PAIRS)
def test_index_and_dtypes_come_back(common, rare, dtype):
    index = pd.MultiIndex.from_tuples([(1, "a"), (1, "a"), (0, "b"), (2, "c")], names=["n", None])
    x = pd.Series([common, None, rare, common], index, object).astype(dtype)
    frame = pd.DataFrame({"x": x, 7: x, "odd": [{1}, "1", 1, None]})
    before = frame.copy()
    cleaned = fc.Recipe(fc.Impute("x", strategy="mode")).fit_transform(frame, chunk_rows=3)
    assert_series_equal(cleaned["x"], x.take([0, 0, 2, 3]).set_axis(index).rename("x"))
    assert_frame_equal(cleaned.drop(columns="x"), frame.drop(columns="x"))
    assert_frame_equal(fc.Recipe(fc.Dedupe("7")).fit_transform(frame), frame.iloc[:3])
    if dtype != "Sparse[float]":  # which cannot be written to
        cleaned.iloc[0, :2] = rare
    assert_frame_equal(frame, before)


@settings(max_examples=30)
@given(frames("xyz", max_rows=30), RECIPES, squeezes)
def test_the_answers_are_those_for_polars(frame, recipe, squeeze):
    frame = frame.fill_nan(None)
    given = frame.to_pandas(use_pyarrow_extension_array=True)
    with squeeze():
        found = recipe.fit_transform(given)
        assert_frame_equal(recipe.fit(given).transform(given), found)
    assert_polars_equal(pl.from_pandas(found), recipe.fit_transform(frame), abs_tol=1e-4)


def test_dtypes_change_only_where_they_must():
    big = 2**53 + 1
    frame = pd.DataFrame({
        "a": [1, 2, 3, 900], "b": [big, big + 1, big + 2, 0],
        "c": pd.array([0, 0, 1, None], "Int8"),
        "d": pd.Categorical(["x", None, "x", "y"], ["y", "x"]), "e": ["$1", 2, None, "3"],
    })  # fmt: skip
    cleaned = fc.Recipe(
        fc.Cap("a", quantiles=(0, 2 / 3)), fc.MadOutliers("b", action="null"),
        fc.Impute("c", strategy="mean", indicator=True), fc.Impute("d", value="new"),
        fc.ToNumber("e"),
    ).fit_transform(frame)  # fmt: skip
    assert [*map(str, cleaned.dtypes)] == [
        "int64",
        "Int64",
        "Float64",
        "category",
        "float64",
        "bool",
    ]
    assert cleaned["b"].tolist() == [big, big + 1, big + 2, pd.NA]
    assert cleaned["d"].cat.categories.tolist() == ["y", "x", "new"]


@pytest.mark.parametrize("labels", [[0, 1], pd.MultiIndex.from_tuples([("a", 1), ("a", 2)])])
def test_labels_need_not_be_text(labels):
    frame = pd.DataFrame([[1.0, 5], [np.nan, 5], [3, 5]], [9, 9, 8], labels)
    frame.attrs["unit"] = "m"
    cleaned = fc.Recipe(fc.Impute(cs.float(), indicator=True)).fit_transform(frame)
    assert cleaned.columns[:2].tolist() == frame.columns.tolist() and cleaned.attrs == frame.attrs
    assert cleaned.to_numpy().tolist() == [[1, 5, False], [2, 5, True], [3, 5, False]]


def test_other_calls_take_pandas(tmp_path):
    frame = pd.DataFrame({"k": [*"aab"], "x": [1.0, np.nan, 3.0]})
    assert fc.quantiles(frame, "x", 0.5, by="k")["value"].to_list() == [1, 3]
    fc.clean(frame, tmp_path / "out.parquet", fc.Recipe(fc.Dedupe()), chunk_rows=2)
    assert pl.read_parquet(tmp_path / "out.parquet").rows() == [("a", 1), ("a", None), ("b", 3)]
    assert_frame_equal(fc.Recipe().fit_transform(frame), frame)
    assert_frame_equal(fc.Recipe(fc.Dedupe(), fc.Cap("x")).fit_transform(frame[:0]), frame[:0])


def test_what_cannot_be_told_apart_is_refused():
    with pytest.raises(fc.FastcleanError, match="two columns"):
        fc.Recipe().fit(pd.DataFrame([[1, 2]], columns=[1, "1"]))
    with pytest.raises(fc.FastcleanError, match="'x'"):
        fc.Recipe(fc.Dedupe()).fit_transform(pd.DataFrame({"x": [1, "1"]}))


@pytest.fixture
def training():
    x = np.random.default_rng(0).normal(size=(60, 2))
    y = x @ [1, 2]
    x[::15, 0] = np.nan
    return x, y


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_a_cleaner_works_in_a_pipeline(kind, training):
    x, y = kind(training[0]), training[1]
    recipe = fc.Recipe(fc.Impute(cs.first(), indicator=True), fc.Cap(cs.numeric()))
    pipeline = make_pipeline(Cleaner(recipe), LinearRegression())
    if kind is pd.DataFrame:
        x.columns = ["a", "b"]
    assert cross_val_score(pipeline, x, y, cv=3, error_score="raise").min() > 0.8
    fitted = clone(pipeline).fit(x, y)
    np.testing.assert_equal(pickle.loads(pickle.dumps(fitted)).predict(x), fitted.predict(x))
    assert type(fitted[0].transform(x)) is type(x)
    names = fitted[0].get_feature_names_out().tolist()
    assert names[2] == names[0] + "_imputed"
    for output in ["pandas", "polars"]:
        cleaned = fitted[0].set_output(transform=output).transform(x)
        assert type(cleaned).__module__.startswith(output) and [*cleaned.columns] == names


def test_a_cleaner_learns_from_the_training_rows_alone():
    cleaner = Cleaner(fc.Recipe(fc.Impute("x0"), fc.Impute("x1", strategy="mode")))
    with pytest.raises(NotFittedError):
        cleaner.transform([[1.0, "a"]])
    cleaner.fit(np.array([[1.0, "a"], [3.0, None]], object))
    later = np.array([[None, None], [90.0, "b"]], object)
    assert cleaner.transform(later).tolist() == [[2, "a"], [90, "b"]]
    assert cleaner.get_feature_names_out(["p", "q"]).tolist() == ["p", "q"]
    with pytest.raises(fc.FastcleanError, match="expecting 2 features"):
        cleaner.transform([[1.0]])


@pytest.mark.parametrize("step", [fc.Dedupe(), fc.MadOutliers("x0", action="drop")])
def test_a_cleaner_refuses_to_drop_rows(step, training):
    with pytest.raises(fc.FastcleanError, match=r"step 1 .* drops rows.*action='flag'"):
        Cleaner(fc.Recipe(fc.Impute("x0"), step)).fit(*training)


@pytest.mark.parametrize("rows", [9, 40_001])  # large frames are converted by other code
def test_plain_dtypes_give_the_answers_for_polars(rows):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({
        "x": random.choice([np.nan, -200, 1, 2, 3, 90], rows),
        "y": random.choice([np.nan, 1, 2], rows).astype("float32"),
        "text": random.choice(["a", "b", None], rows), "day": DAY,
    }, pd.RangeIndex(rows)[::-1])  # fmt: skip
    recipe = fc.Recipe(
        fc.DropMissing(["text", "day"]), fc.MarkMissing("x", -200),
        fc.ValidRange("x", upper=5), fc.Impute("x", by="y", indicator=True), fc.Bin("y"),
    )  # fmt: skip
    found = recipe.fit_transform(frame)
    assert_polars_equal(pl.from_pandas(found), recipe.fit_transform(pl.from_pandas(frame)))
    assert_series_equal(found["text"], frame["text"].dropna())
    found.iloc[0, [0, 1, 4]] = 0, 0, False  # each can be written to


@pytest.mark.parametrize("kind", [int, float])
def test_categories_of_numbers_are_labels_in_models(kind):
    zones = pd.Categorical([kind(zone) for zone in [1, 2, 10] * 20])
    frame = pd.DataFrame({"zone": zones, "y": [5.0, 50.0, 7.0] * 20})
    found = fc.regress(frame, "y", "zone")
    assert found["term"].to_list() == ["intercept", "zone=2", "zone=10"]
    assert found["estimate"].to_list() == pytest.approx([5, 45, 2])
    assert fc.regress(frame, "zone", "y").equals(fc.regress(frame.astype(float), "zone", "y"))

    fitted = fc.Recipe(fc.ImputeLinear("y", "zone")).fit(frame)
    later = pd.DataFrame({"zone": [2, 10], "y": np.nan})
    assert fitted.transform(later)["y"].tolist() == pytest.approx([50, 7])

    gappy = frame.copy()
    gappy.loc[1, "y"] = gappy.loc[4, "zone"] = np.nan
    for method in ["pmm", "norm"]:
        filled = fc.Recipe(fc.ImputeMice(m=1, method=method)).fit_transform(gappy)
        assert_frame_equal(filled, frame, atol=0.5)


def test_many_rows_are_dropped_as_pandas_drops_them():
    rows = np.arange(300_000)
    frame = pd.DataFrame(
        {"x": np.where(rows % 7, rows, np.nan), 1: rows, "s": rows.astype(str), "o": rows % 2 > 0},
        rows // 2,
    ).astype({"o": object})
    frame.attrs["source"], frame.columns.name = "meter", "field"
    cleaned = fc.Recipe(fc.DropMissing()).fit_transform(frame)
    pd.testing.assert_frame_equal(cleaned, frame.dropna())
    assert cleaned.attrs == frame.attrs


@pytest.mark.parametrize("rows", [10, 2**17])
def test_dropping_rows_keeps_every_dtype_and_the_index(rows):
    numbers = np.arange(rows)
    frame = pd.DataFrame({
        "x": np.where(numbers % 3, numbers, np.nan),
        "text": numbers.astype(str),
        "objects": pd.Series(numbers.astype(str), dtype=object),
        "nullable": pd.array(numbers, "Int64"),
        "category": pd.Categorical(numbers % 4, [3, 2, 1, 0], ordered=True),
        "day": numbers.astype("datetime64[s]"),
        "zoned": pd.to_datetime(numbers, utc=True),
    }).set_axis(pd.Index(numbers // 2, name="pair"))  # fmt: skip
    frame.attrs["origin"] = "survey"
    cleaned = fc.Recipe(fc.DropMissing("x")).fit_transform(frame)
    pd.testing.assert_frame_equal(cleaned, frame.dropna())
    assert cleaned.attrs == frame.attrs


@pytest.mark.parametrize("rows", [4, 2**17])
@pytest.mark.parametrize("columns", [["a"], ["b", "a"]])
@pytest.mark.parametrize("code", [1, -1])
def test_a_block_of_floats_is_cleaned_into_memory_of_its_own(rows, columns, code):
    frame = pd.DataFrame(np.arange(2.0 * rows).reshape(-1, 2) // 2, columns=["a", "b"])
    for table in [frame, frame[["a"]].copy(), frame[["a"]].assign(b=frame["b"].copy())]:
        before, wanted = table.copy(), [name for name in columns if name in table]
        cleaned = fc.Recipe(fc.MarkMissing(wanted, code)).fit_transform(table)
        expected = table.replace(dict.fromkeys(wanted, code), np.nan)
        pd.testing.assert_frame_equal(cleaned, expected)
        cleaned.iloc[0] = 7
        pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize("rows", [4, 2**17])
@pytest.mark.parametrize("dtype", ["float64", "Int64"])
@pytest.mark.parametrize(
    "step", [fc.Impute("x"), fc.Impute("x", indicator=True), fc.DropMissing(), fc.MadOutliers("x")]
)
def test_naming_the_axes_of_a_result_leaves_the_input_alone(rows, dtype, step):
    frame = pd.DataFrame({"x": np.resize([1, 2, np.nan], rows)}).astype(dtype)
    cleaned = fc.Recipe(step).fit_transform(frame)
    cleaned.index.name, cleaned.columns.name = "row", "field"
    assert frame.index.name is frame.columns.name is None


def test_a_frame_with_no_columns_keeps_its_index():
    frame = pd.DataFrame(index=["a", "b"])
    assert_frame_equal(fc.Recipe().fit_transform(frame), frame)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_a_long_frame_is_blanked_as_a_short_one_is(dtype):
    short = pd.DataFrame({"x": np.array([1, -200, 3, 99] * 2, dtype)})
    blanking = [fc.MarkMissing("x", -200), fc.ValidRange("x", upper=9, action="null")]
    filling, dropping = fc.Impute("x", strategy="mean", indicator=True), fc.DropMissing()
    for steps in [
        blanking[:1],
        blanking,
        [*blanking, filling],
        [blanking[0], dropping, blanking[1]],
    ]:
        clean = fc.Recipe(*steps).fit_transform
        long = clean(pd.concat([short] * 2**14, ignore_index=True))
        pd.testing.assert_frame_equal(long.loc[: len(short) - 1], clean(short))
    assert short["x"].notna().all()
