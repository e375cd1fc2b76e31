import datetime as dt
import decimal
import math

import numpy as np
import polars as pl
import pytest

import fastclean as fc
from fastclean.engine.budget import MB
from fastclean.engine.scratch import Scratch
from fastclean.stats import counts
from fastclean.stats.counts import COUNT, Tally
from tests.strategies import Squeeze


@pytest.mark.parametrize("allowance", [1, 30_000, 8 * MB])
def test_a_tally_spills_to_few_files(tmp_path, allowance):
    keys, tally = np.arange(200_000) % 150_000, Tally(("key",), Scratch(0, tmp_path), allowance)
    for chunk in np.split(keys, 40):
        tally.add(pl.DataFrame({"key": chunk, COUNT: 1}, {"key": pl.Int64, COUNT: pl.Int64}))
    partitions = [*tally.partitions()]
    assert pl.concat(partitions).sort("key")[COUNT].to_list() == np.bincount(keys).tolist()
    assert max(map(len, partitions)) < 50_000
    assert 0 < len([*tally.scratch.folder.iterdir()]) < 250


@pytest.mark.parametrize("short", [0, 100])
@pytest.mark.parametrize("chunk_rows", [2, 100])
@pytest.mark.parametrize(
    "values",
    [
        pl.Series([0.0, 1.5]),
        pl.Series([0.5, 1.5], dtype=pl.Float32),
        pl.Series([-1, 2**100], dtype=pl.Int128),
        pl.Series([False, True]),
        pl.Series(["", "a"]),
        pl.Series([b"a", b"b"]),
        pl.Series(["b", "a"], dtype=pl.Categorical).reverse(),
        pl.Series(["b", "a"], dtype=pl.Enum(["b", "a"])),
        pl.Series([decimal.Decimal("1.5"), decimal.Decimal("2.5")]),
        pl.Series([dt.datetime(2020, 1, day, tzinfo=dt.UTC) for day in [1, 2]]),
        pl.Series([[1, 2], [2]]),
        pl.Series([{"a": 1}, {"a": 2}]),
    ],
    ids=lambda values: str(values.dtype.base_type()),
)
def test_the_mode_of_any_dtype(monkeypatch, values, chunk_rows, short):
    monkeypatch.setattr(counts, "_SHORT", short)
    recipe = fc.Recipe(fc.Impute("^x$", strategy="mode"))
    for rows, winner in [([1, 0, 1, 0], 0), ([0, 1, 1], 1)]:
        frame = values.gather([*rows, None, None, None]).to_frame("^x$")
        filled = recipe.fit_transform(frame, chunk_rows=chunk_rows).to_series()
        assert filled.dtype == values.dtype
        assert filled[-1:].to_list() == values[[winner]].to_list()


def test_the_smallest_mode_wins_across_buckets(monkeypatch):
    monkeypatch.setattr(counts, "_LEAST_TO_SPLIT", 20_000)
    values = [*range(2000), *range(1900, 16, -7), *[math.inf, math.nan] * 5]
    with Squeeze(chunk_rows=500)():
        fitted = fc.Recipe(fc.Impute("x", strategy="mode")).fit(
            pl.DataFrame({"x": np.array(values)})
        )
    assert fitted.summary()["value"].item() == 17
