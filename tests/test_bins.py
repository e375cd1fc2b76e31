import datetime as dt
import math
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastclean as fc
from tests import reference
from tests.routes import by_every_route, cleaned
from tests.strategies import columns, squeezes


def binned(x, **options):
    return cleaned({"x": x}, fc.Bin("x", **options))["x_bin"].to_list()


def expected_bins(values, edges, output):
    bins = np.searchsorted(edges, values).astype(float)
    bins[np.isnan(values)] = np.nan
    if output == "index":
        return bins
    smoothed = values.copy()
    for index in np.unique(bins[np.isfinite(values)]):
        smoothed[bins == index] = getattr(np, output)(reference.finite(values[bins == index]))
    return smoothed


@given(
    x=columns(),
    bins=st.integers(2, 7),
    strategy=st.sampled_from(["quantile", "width"]),
    output=st.sampled_from(["index", "mean", "median"]),
    squeeze=squeezes,
)
def test_bins_match_the_reference(x, bins, strategy, output, squeeze):
    with squeeze():
        fitted = fc.Recipe(fc.Bin("x", bins=bins, strategy=strategy, output=output)).fit(
            x.to_frame()
        )
    found, values = fitted.transform(x.to_frame())["x_bin"], reference.numbers(x)
    if not len(usable := reference.finite(values)):
        assert found.null_count() == len(x) and "no values" in fitted.notes[0]
        return
    if strategy == "width":
        edges = np.unique(np.linspace(usable.min(), usable.max(), bins + 1)[1:-1])
    else:
        edges = np.unique(np.quantile(usable, np.arange(1, bins) / bins))
    expected = expected_bins(values, edges, output)
    np.testing.assert_allclose(reference.numbers(found), expected, atol=1e-12 * abs(usable).max())
    assert found.null_count() == np.isnan(values).sum()


@pytest.mark.parametrize("count", [3, 100])
@pytest.mark.parametrize("output", ["index", "mean", "median"])
def test_bins_of_many_rows(count, output):
    values = np.random.default_rng(0).normal(size=70_000).round(2)
    values[:3] = np.nan, np.inf, -np.inf
    edges = np.linspace(-2, 2, count).round(2)
    found = cleaned({"x": values}, fc.Bin("x", edges=edges, output=output))["x_bin"]
    np.testing.assert_allclose(found, expected_bins(values, edges, output), atol=1e-12)


def test_tied_edges_are_merged():
    with pytest.warns(fc.FastcleanWarning, match="3 bins"):
        assert binned([0] * 6 + [1, 2, 3]) == [0] * 6 + [1, 2, 2]


@pytest.mark.parametrize(
    ("x", "edges"),
    [
        (pl.Series([0.1, 0.2, 0.3], dtype=pl.Float32), [0.1, 0.2]),
        (pl.Series([2**60, 2**60 + 1, 2**60 + 2]), [2**60, 2**60 + 1]),
        (pl.Series([Decimal("1.10"), Decimal("2.35"), Decimal("2.36")]), [Decimal("1.1"), 2.35]),
        (
            pl.Series([dt.date(2020, 1, day) for day in (1, 2, 3)]),
            ["2020-01-01", dt.date(2020, 1, 2)],
        ),
        (pl.Series([0, 1000, 1001], dtype=pl.Duration("ms")), [dt.timedelta(), dt.timedelta(0, 1)]),
    ],
)
@pytest.mark.parametrize("output", ["index", "label", "median"])
def test_a_value_on_an_edge_is_in_the_lower_bin(x, edges, output, tmp_path):
    found = by_every_route(x.to_frame("x"), tmp_path, fc.Bin("x", edges=edges, output=output))
    if output == "index":
        assert found["x_bin"].to_list() == [0, 1, 2]
    elif output == "label":
        assert found["x_bin"].n_unique() == 3
    else:
        assert found["x_bin"].equals(x if x.dtype.is_temporal() else x.cast(pl.Float64))


def test_labels_show_the_intervals():
    labels = binned([1, 2, 9, None], edges=[1, 2.5], output="label")
    assert labels == ["(-inf, 1]", "(1, 2.5]", "(2.5, inf)", None]


def test_a_value_in_a_bin_that_was_empty_is_not_smoothed():
    fitted = fc.Recipe(fc.Bin("x", edges=[10], output="mean")).fit(pl.DataFrame({"x": [1, 3]}))
    later = pl.DataFrame({"x": [9.0, 50.0, math.nan]})
    assert fitted.transform(later)["x_bin"].to_list() == [2, 50, None]


@pytest.mark.parametrize(
    "options",
    [{"bins": 1}, {"edges": []}, {"edges": [2, 1]}, {"edges": [1], "bins": 3}, {"edges": ["a"]}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(fc.FastcleanError, match="Bin"):
        binned([1], **options)
