import datetime as dt
import math

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

import fastclean as fc
from tests.strategies import as_plan, squeezes

ROWS = st.tuples(
    st.sampled_from([None, "", "a"]),
    st.sampled_from([None, math.nan, 0.0, -0.0, 1.0]),
    st.sampled_from([None, 0, 0, 0, 1]),
)


def repeated(frame, keys, match_missing):
    groups = {}
    for row in frame.fill_nan(None).to_dicts():
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    found = [
        (*key, len(rows), [name for name in frame.columns if len({r[name] for r in rows}) > 1])
        for key, rows in groups.items()
        if len(rows) > 1 and (match_missing or any(cell is not None for cell in key))
    ]
    return sorted(found, key=lambda row: -row[-2])


@settings(max_examples=settings().max_examples // 2)
@given(
    rows=st.lists(ROWS, max_size=25),
    keys=st.sampled_from([None, ["a"], ["b"], ["c", "a"]]),
    match_missing=st.booleans(),
    lazy=st.booleans(),
    squeeze=squeezes,
)
def test_duplicates_match_the_reference(rows, keys, match_missing, lazy, squeeze):
    frame = pl.DataFrame(rows, {"a": pl.String, "b": pl.Float64, "c": pl.Int64}, orient="row")
    with squeeze():
        found = fc.duplicates(as_plan(frame) if lazy else frame, keys, match_missing=match_missing)
    assert found.columns == [*(keys or frame.columns), "rows", "conflicts"]
    assert found.rows() == repeated(frame, keys or frame.columns, match_missing or keys is None)


def test_any_dtype_can_be_a_key_or_disagree(tmp_path):
    frame = pl.DataFrame({
        "^kind$": pl.Series(["a", "b", "a"], dtype=pl.Categorical),
        "list": [[1], [2], [1]],
        "struct": [{"x": 1}, {"x": 1}, {"x": 2}],
        "day": [dt.date(2020, 1, 1), None, None],
        "nothing": [None] * 3,
    })  # fmt: skip
    frame.write_parquet(tmp_path / "in.parquet")
    found = fc.duplicates(tmp_path / "in.parquet", "^kind$", chunk_rows=2)
    assert found.dtypes == [pl.Categorical, pl.Int64, pl.List(pl.String)]
    assert found.rows() == [("a", 2, ["struct", "day"])]
    assert fc.duplicates(frame, "list").rows() == [([1], 2, ["struct", "day"])]


def test_more_repeated_keys_than_fit_in_memory():
    frame = pl.DataFrame({"id": np.arange(200_000) % 100_000, "x": np.arange(200_000) // 150_000})
    found = fc.duplicates(frame, "id", memory_limit="250MB", chunk_rows=40_000)
    assert found.rows() == [(i, 2, ["x"] * (i >= 50_000)) for i in range(100_000)]


def test_conflicts_among_hundreds_of_columns():
    cells = np.zeros((6, 300), dtype=np.int64)
    cells[3, [0, 299]], cells[5, 64] = 1, 1
    frame = pl.DataFrame(cells, orient="row").with_columns(id=pl.int_range(6) % 3)
    expected = [(0, 2, ["column_0", "column_299"]), (1, 2, []), (2, 2, ["column_64"])]
    for chunk_rows in [2, 6]:
        assert fc.duplicates(frame, "id", chunk_rows=chunk_rows).rows() == expected


def test_columns_of_any_name_can_disagree():
    cells = {"id": [1, 1], "_": [1, 2], "*": [None, math.nan], "^i.$": [0.5, 1.5], "^.*$": [3, 3]}
    frame = pl.DataFrame(cells, schema_overrides={"*": pl.Float32}).rename({"_": ""})
    assert fc.duplicates(frame, "id").rows() == [(1, 2, ["", "^i.$"])]
