from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastclean as fc
from tests import reference
from tests.strategies import as_plan, frames, squeezes


@given(frame=frames("xy"), k=st.integers(1, 4), squeeze=squeezes)
def test_distances_match_the_reference(frame, k, squeeze):
    with squeeze():
        fitted = fc.Recipe(fc.ClusterOutliers(["x", "y"], k=k)).fit(frame)
    cleaned, [rule] = fitted.transform(frame), fitted.rules
    points = np.column_stack([reference.numbers(column) for column in frame])
    if not np.isfinite(points).all(axis=1).any():
        assert cleaned["cluster_distance"].null_count() == frame.height
        return
    columns = [reference.finite(column) for column in points.T]
    scale = [column.std(ddof=1) if len(set(column)) > 1 else 1 for column in columns]
    standard = (points - [column.mean() for column in columns]) / scale
    expected = reference.nearest(standard, np.array(rule.centres)).min(axis=1)
    np.testing.assert_allclose(reference.numbers(cleaned["cluster_distance"]), expected, atol=1e-6)
    assert cleaned["cluster_distance"].is_null().to_list() == np.isnan(expected).tolist()
    assert cleaned["cluster_outlier"].equals(
        (cleaned["cluster_distance"] > rule.threshold).fill_null(False)
    )


def test_an_extreme_point_is_not_its_own_cluster():
    square = [(0, 0), (0, 1), (1, 0), (1, 1)]
    rows = [*square, *((x + 10, y + 10) for x, y in square), (100, 100)]
    cleaned = fc.Recipe(fc.ClusterOutliers(["x", "y"], k=3)).fit_transform(
        pl.DataFrame(rows, ["x", "y"], orient="row")
    )
    assert cleaned["cluster_distance"].arg_max() == 8
    assert cleaned["cluster_outlier"].arg_true().to_list() == [8]


def test_large_fits_converge_whatever_the_chunks():
    random = np.random.default_rng(0)
    points = random.normal(size=(400_000, 2)) + 4 * random.integers(0, 2, (400_000, 2))
    frame, recipe = pl.DataFrame(points, ["x", "y"]), fc.Recipe(fc.ClusterOutliers(["x", "y"], k=4))
    [rule], [again] = recipe.fit(frame).rules, recipe.fit(as_plan(frame), chunk_rows=30_011).rules
    np.testing.assert_allclose(rule.centres, again.centres, rtol=1e-9)
    standard = (points - points.mean(axis=0)) / points.std(axis=0, ddof=1)
    distances = reference.nearest(standard, np.array(rule.centres))
    means = [standard[distances.argmin(axis=1) == c].mean(axis=0) for c in range(4)]
    np.testing.assert_allclose(rule.centres, means, atol=1e-3)
    assert rule.inertia == pytest.approx((distances.min(axis=1) ** 2).sum(), rel=1e-5)
    assert (np.abs(np.abs(rule.centres) - 0.9) < 0.02).all()


def inertia(points, **options):
    step = fc.ClusterOutliers(pl.all(), **options)
    return fc.Recipe(step).fit(pl.DataFrame(points, orient="row")).rules[0].inertia


def test_the_seed_hardly_matters_without_plain_clusters():
    points = np.random.default_rng(0).lognormal(size=(801, 3))
    found = [inertia(points, k=6, seed=seed) for seed in range(10)]
    assert max(found) <= 1.001 * min(found)


@pytest.mark.parametrize("apart", [3, 0.4])
def test_small_clusters_of_a_wide_table_are_found(apart):
    random = np.random.default_rng(0)
    labels = random.choice(4, 6000, p=[0.6, 0.3, 0.08, 0.02])
    points = random.normal(0, apart, (4, 300))[labels] + random.normal(size=(6000, 300))
    standard = (points - points.mean(axis=0)) / points.std(axis=0, ddof=1)
    planted = sum(standard[labels == c].var(axis=0).sum() * (labels == c).sum() for c in range(4))
    assert inertia(points, k=4) <= planted * (1 + 1e-6)


def test_the_threads_have_no_say():
    points, found = np.random.default_rng(0).random((20_000, 8)), set()
    for threads in [1, 3]:
        with mock.patch.object(pl, "thread_pool_size", return_value=threads):
            found.add(inertia(points, k=5))
    assert len(found) == 1


def test_there_are_no_more_centres_than_distinct_rows():
    frame = pl.DataFrame({"x": [0.1, 0.7] * 35})
    [rule] = fc.Recipe(fc.ClusterOutliers("x", k=5)).fit(frame).rules
    assert rule.sizes == (35, 35)


@pytest.mark.parametrize("unit", [5e-324, 1e200])
def test_rows_have_distances_at_the_ends_of_the_float_range(unit):
    frame = pl.DataFrame({"x": np.array([0, 1, 2, 9, 10, 11]) * unit})
    cleaned = fc.Recipe(fc.ClusterOutliers("x", k=2)).fit_transform(frame)
    assert cleaned["cluster_distance"].fill_null(np.inf).max() < 1
