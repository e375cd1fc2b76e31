"""Scores, sides and logarithms of the outlier steps, and outliers in several columns at once."""

import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastclean as fc
from tests import reference
from tests.routes import by_every_route, cleaned
from tests.strategies import frames, squeezes


def test_log_fences_flag_fewer_fares(reference_data):
    trips = pl.read_csv(reference_data / "nyc_taxi.csv").select(fare="fare_amount")
    plain, log = (cleaned(trips, fc.IqrOutliers("fare", log=log)) for log in (False, True))
    assert plain["fare_iqr_outlier"].sum() == 611
    flagged = log.filter("fare_iqr_outlier")["fare"]
    assert ((flagged > 0).sum(), (flagged <= 0).sum(), (trips["fare"] <= 0).sum()) == (67, 18, 18)


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize(
    ("step", "threshold"), [(fc.MadOutliers, 3.5), (fc.IqrOutliers, 1.5), (fc.SigmaOutliers, 3)]
)
def test_scores_and_sides_agree_with_flags(step, threshold, log):
    x = np.exp(np.random.default_rng(0).standard_t(3, 2000) / 20)
    _, score, flag = cleaned({"x": x}, step("x", score=True, log=log)).select(
        "x", "^.*_score$", "^.*_outlier$"
    )
    assert flag.any() and flag.equals(score.abs() > threshold)
    for side, expected in [("lower", score < -threshold), ("upper", score > threshold)]:
        assert cleaned({"x": x}, step("x", side=side, log=log)).to_series(1).equals(expected)


def test_sigma_scores_on_rosners_data(reference_data):
    x = pl.read_csv(reference_data / "rosner.csv").to_series(-1).alias("x")
    result = cleaned(x, fc.SigmaOutliers("x", score=True))
    assert result["x_sigma_score"].max() == pytest.approx(3.118, abs=1e-3)  # NIST's first statistic
    assert result["x_sigma_outlier"].sum() == 1


def joint_scores(frame, scale):
    steps = []
    for values in map(reference.numbers, frame):
        if not len(usable := reference.finite(values)):
            return np.full(frame.height, np.nan)
        median = np.median(usable)
        mad = np.median(np.abs(usable - median)) or reference.tied_spread(usable)
        steps.append((values - median) / ((mad or 1e300) if scale else 1))
    distances = np.sqrt(sum(step**2 for step in steps))
    if not len(usable := reference.finite(distances)):
        return np.full(frame.height, np.nan)
    positive = usable[usable > 0]
    own = len(positive) >= max(10, len(usable) / 100)
    typical = np.median(usable) or (np.median(positive) if own else 0.8453 * usable.mean())
    return 0.6745 * distances / (typical or 1e300)


@settings(max_examples=settings().max_examples // 2)
@given(frame=frames("xyz"), scale=st.booleans(), squeeze=squeezes)
def test_joint_outliers_match_the_reference(frame, scale, squeeze):
    with squeeze():
        flags = cleaned(frame, fc.JointMadOutliers(pl.all(), threshold=1.1, scale=scale))
    scores = joint_scores(frame, scale)
    clear = ~np.isclose(scores, 1.1)
    assert (flags["joint_outlier"].to_numpy() == (scores > 1.1))[clear].all()


def test_joint_outliers_in_many_rows():
    frame = pl.DataFrame(np.random.default_rng(0).standard_t(2, (600_000, 2)) * [1, 50])
    centred = frame.to_numpy() - np.median(frame, axis=0)
    distances = np.linalg.norm(centred / np.median(np.abs(centred), axis=0), axis=1)
    flags = cleaned(frame, fc.JointMadOutliers(pl.all(), scale=True))["joint_outlier"]
    assert (flags.to_numpy() == (0.6745 * distances / np.median(distances) > 3.5)).all()


@pytest.mark.parametrize("x", [[1, 2, 3, 4, None, 99], [5.0, 5, 5, 5, math.nan, math.inf]])
def test_joint_outliers_are_dropped_but_gaps_stay(x, tmp_path):
    frame = pl.DataFrame({"x": x, "y": [7] * 6})
    step = fc.JointMadOutliers(["x", "y"], scale=True, action="drop")
    assert by_every_route(frame, tmp_path, step).equals(frame.head(5))
