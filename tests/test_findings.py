import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from polars.testing import assert_frame_equal

import fastclean as fc
from tests.strategies import frames

RANDOM = np.random.default_rng(0)
AGES = RANDOM.normal(45, 12, 1000).round().clip(18, 85)
FARES = RANDOM.lognormal(2.3, 0.7, 1000).round(1)
RATINGS = RANDOM.integers(1, 6, 1000)
COUNTS = RANDOM.poisson(6, 1000)
CELSIUS = RANDOM.normal(15, 6.5, 1000)


def findings(values, name="x"):
    found = fc.profile(pl.DataFrame({name: values})).findings.drop_nulls("column")
    return dict(found.select("kind", "message").rows())


def plus(values, *extra, times=1):
    return np.concatenate([values, np.repeat(extra, times)])


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (plus(AGES, 999), "999"),
        (plus(AGES, 99, times=40), "99"),
        (plus(AGES, -1, times=5), "-1"),
        (plus(AGES, 0, times=30), "0"),
        (plus(plus(AGES, 999, times=20), 1850), "999"),
        (plus(AGES, -9, 999, times=4), "-9 and 999"),
        (plus(RATINGS, 9, times=20), "9"),
        (plus(RATINGS, 97, 98, 99, times=5), "97, 98 and 99"),
        (plus(COUNTS, -9, -8, times=9), "-9 and -8"),
        (plus(COUNTS, -1, times=400), "-1"),
        (plus(CELSIUS, -200, times=30), "-200"),
        (plus(CELSIUS, 999.9, times=3).astype(np.float32), "999.9"),
        (plus(CELSIUS, -32768), "-32768"),
        (plus(CELSIUS, 9.96921e36), "9.96921e+36"),
        (plus(-COUNTS * 100 - AGES, 365243, times=100), "365243"),
        (["red", "blue", "N/A"] * 9, '"N/A"'),
    ],
)
def test_missing_value_codes_are_found(values, codes):
    assert findings(values)["missing_code"].startswith(f"{codes} in ")


@pytest.mark.parametrize(
    "values",
    [
        plus(FARES / 5, 0, times=400),
        plus(FARES.clip(max=45), 52, times=60),
        plus(AGES, 90, times=50),
        plus(CELSIUS.round().clip(0), -1),
        RANDOM.integers(0, 100, 1000),
        RANDOM.integers(0, 10, 1000),
        RANDOM.integers(-1, 2, 1000),
        RANDOM.choice([-1, 1], 1000),
        RANDOM.choice([4.99, 9.99, 19.99, 24.99, 99.99], 1000),
        np.arange(1000),
        RANDOM.integers(-10, 11, 1000),
        plus(RANDOM.integers(-10, 11, 300), -9, -7, times=100),
        ["none", "mild", "severe"] * 9,
        ["NA", "ZA", "US"] * 9,
        ["+", "-"] * 9,
    ],
)
def test_real_values_are_not_taken_for_codes(values):
    assert "missing_code" not in findings(values)


@pytest.mark.parametrize(
    ("values", "kinds"),
    [
        (RANDOM.normal(size=5000), []),
        (RANDOM.laplace(20, 1, 5000), []),
        (plus(AGES, *range(900, 950)), ["outliers"]),
        (RANDOM.random(5000), []),
        (CELSIUS, []),
        (AGES, []),
        (RATINGS, []),
        (COUNTS, []),
        (RANDOM.random(500) < 0.1, []),
        (RANDOM.binomial(1, 0.1, 500), []),
        (["02134", "00501", "10001"] * 9, []),
        (["1st", "2nd", "3rd"] * 9, []),
        (["no", "yes"] * 9, []),
        (["AA", "DL", "UA", "AS", "WN", "B6", "NK"] * 9, []),
        (["A-", "A", "A+"] * 9, []),
        (FARES, ["skew"]),
        (plus(FARES, -7.5, -12), ["negatives", "skew"]),
        (plus(AGES, -34), ["negatives"]),
        (plus(AGES, 450), ["outliers"]),
        (plus(AGES, np.inf), ["infinite"]),
        (plus(AGES, np.nan, times=300), ["missing"]),
        (plus(RATINGS[:100], 1, times=400), ["zero_spread"]),
        ([7] * 30, ["constant"]),
        ([None] * 30, ["empty"]),
        (np.arange(50), ["id_like"]),
        ([f"order-{i}" for i in range(50)], ["id_like"]),
        (["Red", "red ", "Blue", "Red"], ["spellings"]),
        (["OH", "Ohio", "Texas", "NY"], ["vocabulary"]),
        (["France", "USA", "Japan", "United States"], ["vocabulary"]),
        (["$1,200", "$35.50", "$7"], ["numbers_as_text"]),
    ],
)
def test_a_column_gets_just_its_findings(values, kinds):
    assert [*findings(values)] == kinds


def test_numbers_as_text_quote_the_cells_that_are_not():
    message = findings([f"{i},5" for i in range(40)] + ["ten", "ten", "4O"])["numbers_as_text"]
    assert 'In the 3 other cells: "ten" ×2 and "4O".' in message


def test_the_code_in_the_air_quality_file(reference_data):
    found = fc.profile(reference_data / "air_quality_uci.csv")
    codes = found.findings.filter(kind="missing_code")
    assert (codes.height, codes["rows"].sum()) == (13, 16_701)
    assert found.findings.head(13).equals(codes)
    assert codes["message"].str.starts_with("-200 in ").all()
    assert "The mean is 9.78, and 18.3 without" in codes.filter(column="T")["message"].item()


def test_the_taxi_file_has_no_codes(reference_data):
    found = fc.profile(reference_data / "nyc_taxi.csv").findings
    assert "missing_code" not in found["kind"]
    assert {"negatives", "skew"} <= set(found.filter(column="fare_amount")["kind"])


def untidy():
    frame = pl.DataFrame({
        "age": plus(AGES[:-10], 999, times=10),
        "fare": plus(FARES[:-2], -7.5, np.nan),
        "fare_negative": False,
        "weight": [f"{n} kg" for n in AGES[:-2]] + ["150 lb", "unknown"],
        "state": RANDOM.choice(["OH", "Ohio", "Texas"], 1000),
        "colour": RANDOM.choice(["Red", "red", "Blue"], 1000),
        "duplicate": 0,
    })  # fmt: skip
    return pl.concat([frame, frame.head(5)])


def switched_on(text):
    return re.sub(r"(?m)^# ", "", text[text.index("\n\n") :])


def test_a_code_may_be_low_in_one_column_and_high_in_another():
    values = np.random.default_rng(0).normal(5, 1, 200).round(1)
    frame = pl.DataFrame({"a": plus(values, *[99] * 9), "b": plus(values + 1000, *[99] * 9)})
    flagged = fc.profile(frame).suggest().fit_transform(frame)
    for name in frame.columns:
        assert flagged[f"{name}_missing_code"].equals(frame[name] == 99)


def test_the_largest_integer_is_quoted_exactly():
    frame = pl.DataFrame({"x": [*range(30, 90), *[2**63 - 1] * 5]})
    assert fc.profile(frame).findings["message"][0].startswith(f"{2**63 - 1} in 5 rows")


def test_negatives_beside_codes_are_flagged_once_the_codes_are_blanked(tmp_path):
    amounts = np.random.default_rng(0).lognormal(2, 1, 500)
    frame = pl.DataFrame({"x": plus(amounts, -3.3, *[-9999] * 9)})
    (tmp_path / "r.toml").write_text(switched_on(fc.profile(frame).suggest_toml()))
    assert fc.Recipe.load(tmp_path / "r.toml").fit_transform(frame)["x_negative"].sum() == 1


def test_suggested_steps_take_few_lines_to_switch_on(tmp_path):
    names = [f"age,  [{i}]" for i in range(13)]
    text = fc.profile(pl.DataFrame(dict.fromkeys(names, plus(AGES, 999, 999)))).suggest_toml()
    [block] = [each for each in text.split("\n\n") if '"mark_missing"' in each]
    assert block.count("\n# ") == 6 and max(map(len, text.splitlines())) <= 100
    (tmp_path / "r.toml").write_text(switched_on(text), encoding="utf-8")
    assert fc.Recipe.load(tmp_path / "r.toml").steps[3].columns == tuple(names)


def test_the_suggested_recipe_flags_and_its_comments_clean(tmp_path):
    frame = untidy()
    found = fc.profile(frame)
    flagged = found.suggest().fit_transform(frame)
    assert_frame_equal(flagged[:, : frame.width], frame)
    flags = flagged.select("duplicate_2", "age_missing_code", "fare_negative_2").sum()
    assert flags.row(0) == (frame.height - frame.n_unique(), 10, 1)
    (tmp_path / "all.toml").write_text(switched_on(found.suggest_toml()), encoding="utf-8")
    cleaned = fc.Recipe.load(tmp_path / "all.toml").fit_transform(frame)
    assert cleaned["age"].max() <= 85 and cleaned["age"].null_count() == 0
    assert (cleaned["weight"].dtype, cleaned["weight"].null_count()) == (pl.Float64, 2)
    assert set(cleaned["state"]) == {"Ohio", "Texas"} and cleaned["colour"].n_unique() == 2


@pytest.mark.parametrize(
    ("dtype", "code"),
    [(pl.Float32, 999.9), (pl.Int64, 2**63 - 1), (pl.UInt8, 99), (pl.Decimal(9, 2), -200)],
)
def test_the_suggested_step_blanks_the_code_in_any_dtype(tmp_path, dtype, code):
    frame = pl.DataFrame({"x": pl.Series([*range(20, 45), *[code] * 5], strict=False).cast(dtype)})
    text = switched_on(fc.profile(frame).suggest_toml())
    (tmp_path / "all.toml").write_text(text, encoding="utf-8")
    assert fc.Recipe.load(tmp_path / "all.toml").fit_transform(frame)["x"].max() == 44


@given(frames(max_rows=80))
def test_any_suggested_recipe_runs_and_changes_nothing(tmp_path_factory, frame):
    found, path = fc.profile(frame), tmp_path_factory.mktemp("recipe") / "recipe.toml"
    path.write_text(found.suggest_toml(), encoding="utf-8")
    assert fc.Recipe.load(path) == found.suggest()
    assert_frame_equal(found.suggest().fit_transform(frame)[:, : frame.width], frame)
