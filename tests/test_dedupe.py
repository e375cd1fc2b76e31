import datetime as dt
import decimal
import math
import struct
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastclean as fc
from fastclean.engine import repeats
from fastclean.engine.passes import SAMPLE_ROWS
from tests import reference
from tests.strategies import Squeeze, as_plan, squeezes

ROWS = st.tuples(
    st.sampled_from([None, math.nan, 0.0, -0.0, math.inf, 1.5]),
    st.sampled_from([None, "", "a", "a long text that is not stored inline"]),
    st.sampled_from([None, 0, 2**53, 2**53 + 1]),
)
SCHEMA = {"a": pl.Float64, "b": pl.String, "c": pl.Int64}


def dedupe(frame, *columns, **options):
    return fc.Recipe(fc.Dedupe(*columns, **options)).fit_transform(frame)


@given(
    rows=st.lists(ROWS, max_size=60),
    keys=st.sampled_from([None, ["a"], ["b", "c"]]),
    keep=st.sampled_from(["first", "last", "none"]),
    match_missing=st.booleans(),
    lazy=st.booleans(),
    squeeze=squeezes,
)
def test_matches_the_reference(rows, keys, keep, match_missing, lazy, squeeze):
    frame = pl.DataFrame(rows, SCHEMA, orient="row")
    options = {"keep": keep, "action": "flag", "match_missing": match_missing and bool(keys)}
    with squeeze():
        flags = dedupe(as_plan(frame) if lazy else frame, keys, **options).lazy().collect()
    keyed = frame.select(keys or pl.all()).rows()
    assert flags["duplicate"].to_list() == reference.repeated(
        keyed, keep, match_missing or not keys
    )


@pytest.mark.parametrize("keep", ["first", "last", "none"])
@pytest.mark.parametrize("distinct", [1, 1000, 200_000])
@pytest.mark.parametrize("kernels", [True, False])
def test_many_buckets(keep, distinct, kernels):
    frame = pl.DataFrame(
        {"x": np.random.default_rng(0).integers(0, distinct, 300_000)}
    ).with_row_index()
    with Squeeze(chunk_rows=40_001, kept=10**6, states=1 if kernels else 10**8, kernels=kernels)():
        assert dedupe(frame, "x", keep=keep).equals(frame.unique("x", keep=keep).sort("index"))


@pytest.mark.parametrize("copies", [1, 100_000])  # small tables are hashed by other code
def test_zeros_and_nans_are_equal(copies):
    [other_nan] = struct.unpack("d", struct.pack("Q", 0xFFF8000000000123))
    values = np.tile([0.0, -0.0, math.nan, other_nan], copies)
    assert dedupe(pl.DataFrame({"x": values})).height == 2


def test_cells_do_not_run_together():
    rows = [("ab", "c"), ("a", "bc"), ("", None), (None, "")]
    assert dedupe(pl.DataFrame(rows, ["a", "b"], orient="row")).rows() == rows


def test_missing_keys_are_not_one_key():
    frame = pl.DataFrame({"email": ["a", None, None, "a"]})
    assert dedupe(frame, "email")["email"].to_list() == ["a", None, None]
    assert dedupe(frame, "email", match_missing=True).height == 2


def test_order_is_kept_with_almost_no_memory():
    with Squeeze(chunk_rows=1)():
        assert dedupe(pl.DataFrame({"x": [*"cacbad"]}))["x"].to_list() == [*"cabd"]


@pytest.mark.parametrize(
    "distinct",
    [
        pl.Series([[1, 2], [2, 1], [], [None], None, [1], [1, None], [0]]),
        pl.Series([["ab", "c"], ["a", "bc"], [""], [], [None]]),
        pl.Series([[[1], [2]], [[1, 2]], [[1, 2], []], [[], [1, 2]]]),
        pl.Series([{"a": 1, "b": 2}, {"a": 2, "b": 1}, {"a": None, "b": None}, None]),
        pl.Series([[1, 2], [2, 1], None], dtype=pl.Array(pl.Int8, 2)),
        pl.Series(["a", "b", None], dtype=pl.Categorical),
        pl.Series(["a", "b", None], dtype=pl.Enum(["b", "a"])),
        pl.Series([decimal.Decimal("1.50"), decimal.Decimal(2**70), decimal.Decimal(2**71)]),
        pl.Series([2**64, 2**65, 0, 1, 2**64 + 1], dtype=pl.Int128),
        pl.Series([b"", b"\0", None]),
        pl.Series([True, False, None]),
        pl.Series([dt.time(1), dt.time(2)]),
        pl.Series([None]),
    ],
    ids=lambda series: str(series.dtype),
)
@pytest.mark.parametrize("sample_rows", [1, 1000])
def test_any_dtype(distinct, sample_rows):
    frame = distinct.to_frame("x")
    with Squeeze(chunk_rows=3, sample_rows=sample_rows)():
        assert dedupe(pl.concat([frame, frame.reverse()])).equals(frame)


def test_each_call_dedupes_its_own_input():
    fitted = fc.Recipe(fc.Dedupe()).fit(pl.DataFrame({"x": [1, 2]}))
    assert fitted.transform(pl.DataFrame({"x": [2, 3, 3]}))["x"].to_list() == [2, 3]


def test_a_shared_first_hash_decides_nothing():
    from fastclean.kernels.repeats import find_repeats

    records = np.array([[7, 1 << 24], [7, 2 << 24 | 1], [7, 1 << 24 | 2]], dtype=np.uint64)
    marked = np.zeros(3, dtype=np.uint8)
    find_repeats(records, np.array([[0, 3]]), False, False, marked)
    assert marked.tolist() == [0, 0, 1]


def test_keys_that_share_one_hash_stay_apart():
    table = SimpleNamespace(heights=[5])
    first, second = np.zeros(5, np.uint64), np.array([1, 2, 1, 2, 3], np.uint64)
    marks = repeats._plain_marks([(first, second, np.arange(5))], "first", table)
    assert marks.column().to_list() == [False, False, True, True, False]


@pytest.mark.parametrize("rows", [3, 2 * SAMPLE_ROWS])
def test_rows_with_no_columns_repeat_nothing(rows):
    cleaned = fc.Recipe(fc.Dedupe()).fit_transform(pd.DataFrame(index=range(rows)))
    assert cleaned.shape == (rows, 0)
