"""Slow, obvious versions of the statistics. Nothing here may import fastclean."""

import collections
import math

import numpy as np


def numbers(series):
    return np.array([math.nan if x is None else float(x) for x in series], dtype=float)


def finite(values):
    return values[np.isfinite(values)]


def tied_spread(values):
    deviations = np.abs(values - np.median(values))
    differing = deviations[deviations > 0]
    if len(differing) >= 10 and len(differing) >= 0.01 * len(values):
        return np.median(differing)
    return 0.8453 * deviations.mean()


def around(low, high, reach):
    return (low - reach, high + reach) if reach else (-math.inf, math.inf)


def mad_bounds(values, threshold=3.5):
    median = np.median(values)
    mad = np.median(np.abs(values - median)) or tied_spread(values)
    return around(median, median, threshold * mad / 0.6745)


def iqr_bounds(values, factor=1.5, quartiles="linear"):
    if quartiles == "hinges":
        ordered, half = np.sort(values), (len(values) + 1) // 2
        q1, q3 = np.median(ordered[:half]), np.median(ordered[-half:])
    else:
        q1, q3 = np.quantile(values, [0.25, 0.75])
    return around(q1, q3, factor * (q3 - q1 or 2 * tied_spread(values)))


def sigma_bounds(values, threshold=3.0):
    sd = values.std(ddof=1) if len(set(values)) > 1 else 0
    return around(values.mean(), values.mean(), threshold * sd)


def cap_bounds(values, quantiles=(0.01, 0.99)):
    return tuple(np.quantile(values, quantiles))


def outside(values, lower, upper):
    return (values < lower) | (values > upper) | np.isinf(values)


def mode(cells):
    usable = [
        x for x in cells if x is not None and not (isinstance(x, float) and not math.isfinite(x))
    ]
    counts = collections.Counter(usable)
    return min(counts, key=lambda x: (-counts[x], x), default=None)


def repeated(rows, keep, match_missing):
    keys = [tuple(None if x != x else x for x in row) for row in rows]
    others = {
        "first": lambda i: keys[:i],
        "last": lambda i: keys[i + 1 :],
        "none": lambda i: keys[:i] + keys[i + 1 :],
    }[keep]
    return [
        key in others(i) and (match_missing or any(x is not None for x in key))
        for i, key in enumerate(keys)
    ]


def least_squares(predictors, response):
    """Predictions for every row, from the complete ones."""
    design = np.column_stack([np.ones(len(response)), *predictors])
    complete = np.isfinite(design).all(axis=1) & np.isfinite(response)
    return design @ np.linalg.lstsq(design[complete], response[complete])[0]


def nearest(points, centres):
    return np.sqrt(((points[:, np.newaxis] - centres) ** 2).sum(axis=2))
