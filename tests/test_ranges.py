import datetime as dt
import math
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastclean as fc
from tests.routes import by_every_route, cleaned
from tests.strategies import columns

DAYS = [dt.date(2020, 1, day) for day in (1, 2, 3)]
MIDNIGHTS = [dt.datetime(2020, 1, day) for day in (1, 2, 3)]
TINY = Decimal("1e-25")


@given(
    x=columns(dtypes=(pl.Float64, pl.Int64, pl.Int8, pl.UInt16)),
    lower=st.none() | st.integers(-500, 2) | st.floats(-3, 2),
    upper=st.integers(2, 70_000) | st.floats(2, 5),
)
def test_each_action_matches_the_reference(x, lower, upper):
    def run(action):
        return cleaned(x, fc.ValidRange("x", lower=lower, upper=upper, action=action))

    low = -math.inf if lower is None else lower
    outside = pl.Series([v is not None and (v < low or v > upper) for v in x], dtype=pl.Boolean)
    assert run("flag")["x_range_outlier"].equals(outside)
    assert run("drop")["x"].equals(x.filter(~outside))
    assert run("null")["x"].equals(x.set(outside, None))
    clipped = run("clip")["x"]
    assert clipped.dtype == x.dtype
    assert clipped.filter(~outside).equals(x.filter(~outside))
    assert all(low <= value <= upper for value in clipped.filter(outside))


def test_clipping_integers_rounds_inward():
    step = fc.ValidRange("x", lower=2.5, upper=65.5, action="clip")
    assert cleaned({"x": [0, 10, 20, 30, 101]}, step)["x"].to_list() == [3, 10, 20, 30, 65]


@pytest.mark.parametrize(
    ("x", "lower", "upper"),
    [
        (pl.Series([-1, 2**62 + 1, 2**62 + 2]), 0, 2**62 + 1),
        (pl.Series([2**64 - 3, 2**64 - 2, 2**64 - 1], dtype=pl.UInt64), 2**64 - 2, 2**64 - 2),
        (pl.Series([1 - TINY, 1 + TINY, 1 + 2 * TINY]), 1, 1 + TINY),
        (pl.Series([Decimal("2.34"), Decimal("2.35"), Decimal("2.36")]), 2.35, 2.35),
        (pl.Series([0.0, 0.1, 0.2], dtype=pl.Float32), Decimal("0.1"), 0.1),
        (pl.Series(DAYS), "2020-01-02", dt.datetime(2020, 1, 2, 23)),
        (pl.Series(MIDNIGHTS, dtype=pl.Datetime("ns")), DAYS[1], DAYS[1]),
        (pl.Series(MIDNIGHTS).dt.replace_time_zone("Asia/Tokyo"), DAYS[1], MIDNIGHTS[1]),
        (pl.Series([0, 1, 2], dtype=pl.Duration("ms")), *[dt.timedelta(milliseconds=1)] * 2),
        (pl.Series([dt.time(8), dt.time(9), dt.time(18)]), dt.time(9), dt.time(17)),
    ],
)
def test_bounds_are_exact_in_every_dtype(x, lower, upper, tmp_path):
    result = by_every_route(x.to_frame("x"), tmp_path, fc.ValidRange("x", lower=lower, upper=upper))
    assert result["x_range_outlier"].to_list() == [True, False, True]


def test_an_infinite_bound_is_no_bound():
    assert fc.ValidRange("x", lower=0, upper=math.inf) == fc.ValidRange("x", lower=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a bound"),
        ({"lower": 2, "upper": 1}, "Swap"),
        ({"lower": math.nan}, "finite"),
        ({"lower": DAYS[0]}, "cannot be compared"),
        ({"lower": "low"}, "cannot hold"),
        ({"lower": 300}, "no value"),
        ({"lower": 2.2, "upper": 2.8}, "no value"),
    ],
)
def test_bounds_that_cannot_be_meant_are_refused(options, message):
    with pytest.raises(fc.FastcleanError, match=message):
        fc.Recipe(fc.ValidRange("x", **options)).explain(pl.DataFrame(schema={"x": pl.Int8}))
