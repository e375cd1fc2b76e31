import collections
import datetime as dt
import math
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastclean as fc
from tests.routes import by_every_route, cleaned
from tests.strategies import Squeeze, as_plan, frames, squeezes


def gaps(frame):
    return [tuple(cell is None or cell != cell for cell in row) for row in frame.rows()]


@given(
    frame=frames(dtypes=(pl.Float64, pl.Int64, pl.Int8)),
    codes=st.lists(st.integers(-3, 3), min_size=1, max_size=7),
)
def test_marking_matches_the_reference(frame, codes):
    for before, after in zip(frame, cleaned(frame, fc.MarkMissing(pl.all(), codes))):
        expected = [None if cell in codes else cell for cell in before]
        assert after.equals(pl.Series(expected, dtype=before.dtype), check_dtypes=True)


def test_each_code_applies_where_it_fits(tmp_path):
    frame = pl.DataFrame({
        "small": pl.Series([56, 255], dtype=pl.UInt8),
        "large": [2**53, 2**53 + 1],
        "narrow": pl.Series([1, -99.9], dtype=pl.Float32),
        "real": [1.0, math.inf],
        "exact": [Decimal("1.50"), Decimal("-99.90")],
        "text": ["-2000", "-200"],
        "kind": pl.Series(["a", "unknown"], dtype=pl.Categorical),
        "level": pl.Series(["a", "unknown"], dtype=pl.Enum(["a", "unknown"])),
        "day": [dt.date(2020, 1, 1), dt.date(1900, 1, 1)],
    })  # fmt: skip
    codes = [-200, 255, 2**53 + 1, -99.9, math.inf, "unknown", dt.date(1900, 1, 1)]
    result = by_every_route(frame, tmp_path, fc.MarkMissing(frame.columns, codes))
    assert result.equals(pl.concat([frame.head(1), frame.clear(1)]))


@pytest.mark.parametrize("code", ["unknown", 2.5, 300, True, dt.date(1900, 1, 1)])
def test_a_code_that_fits_no_column_is_refused(code):
    with pytest.raises(fc.FastcleanError, match="no column can hold"):
        cleaned({"x": pl.Series([1], dtype=pl.Int8)}, fc.MarkMissing("x", [1, code]))


def test_a_later_file_may_be_read_as_numbers():
    recipe = fc.Recipe(fc.MarkMissing("x", ["?", "-1"]), fc.ToNumber("x"), fc.Impute("x"))
    fitted = recipe.fit(pl.DataFrame({"x": ["1", "?", "3", "-1"]}))
    assert fitted.transform(pl.DataFrame({"x": [5, -1]}))["x"].to_list() == [5, 2]


def test_marking_the_air_quality_code(reference_data, tmp_path):
    recipe = fc.Recipe(fc.MarkMissing(pl.selectors.numeric(), -200))
    result = fc.clean(reference_data / "air_quality_uci.csv", tmp_path / "out.parquet", recipe)
    assert result.summary()["changed"].sum() == 16_701


@given(frame=frames("xyz"), names=st.sampled_from([None, ["x"], ["z", "y"]]))
def test_dropping_matches_the_reference(frame, names):
    incomplete = pl.Series(map(any, gaps(frame.select(names or pl.all()))), dtype=pl.Boolean)
    assert cleaned(frame, fc.DropMissing(names)).equals(frame.filter(~incomplete))
    assert cleaned(frame, fc.DropMissing(names, action="flag"))["incomplete"].equals(incomplete)


def test_dropping_by_every_route(tmp_path):
    frame = pl.DataFrame({"^x$": [1, math.nan, 3, -1], "*": ["", "b", None, "d"]}, strict=False)
    steps = fc.MarkMissing("^x$", -1), fc.DropMissing()
    assert by_every_route(frame, tmp_path, *steps).rows() == [(1, "")]


def assert_patterns(frame, found):
    assert found.columns == [*frame.columns, "rows"]
    assert found["rows"].is_sorted(descending=True)
    counts = collections.Counter(gaps(frame))
    assert sorted(found.rows()) == sorted((*pattern, rows) for pattern, rows in counts.items())


@given(frame=frames("xyz"), squeeze=squeezes)
def test_patterns_match_the_reference(frame, squeeze):
    with squeeze():
        found = fc.missing_patterns(as_plan(frame))
    assert_patterns(frame, found)
    assert found.equals(fc.missing_patterns(frame))


@pytest.mark.parametrize("width", [8, 9, 16, 17, 64, 200])
def test_patterns_at_any_number_of_columns(width):
    cells = np.where(np.random.default_rng(0).random((120, width)) < 0.1, np.nan, 1)
    frame = pl.DataFrame(np.concatenate([cells, cells[:30]]), orient="row")
    with Squeeze(chunk_rows=60)():
        assert_patterns(frame, fc.missing_patterns(frame))


def test_patterns_are_those_of_r(reference_data):
    found = fc.missing_patterns(reference_data / "airquality.csv")
    assert found.select("Ozone", "Solar.R", "rows").rows() == [
        (False, False, 111),
        (True, False, 35),
        (False, True, 5),
        (True, True, 2),
    ]


def test_a_column_called_rows_is_not_overwritten():
    frame = pl.DataFrame({"rows": [None]})
    with pytest.raises(fc.FastcleanError, match="suffix="):
        fc.missing_patterns(frame)
    assert fc.missing_patterns(frame, suffix="_n").to_dicts() == [{"rows": True, "rows_n": 1}]
