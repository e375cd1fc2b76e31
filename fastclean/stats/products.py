"""Means and cross-products of the rows where every value is finite."""

from collections.abc import Sequence

import numpy as np

from fastclean.columns.axis import Floats
from fastclean.kernels import wants_kernel
from fastclean.stats.blas import single_threaded
lazy from fastclean.kernels.moments import add_lane_products

_SPOTS = np.arange(64) * 0.6180339887 % 1  # spread evenly, in step with no pattern of gaps
_MOST_CANCELLED = 16
_WIDEST_BY_LANES = 48  # columns; BLAS is quicker on more
_BLOCK = (8, 128)  # rounds and lanes, as in the kernel


def centred_products(columns: Sequence[Floats]) -> tuple[int, Floats, Floats] | None:
    """The count, means and centred products. None if a few rows do not show where the means lie."""
    places = (_SPOTS * len(columns[0])).astype(np.int64)
    sample = np.array([column[places] for column in columns])
    if not (sample := sample[:, np.isfinite(sample).all(axis=0)]).size:
        return None
    # Measuring from one of the values gives a constant column no spread at all.
    centre = np.sort(sample)[:, sample.shape[1] // 2].copy()
    totals = _products(columns, centre)
    count, sums, about_centre = totals[-1, -1], totals[-1, :-1], totals[:-1, :-1]
    products = about_centre - np.outer(sums, sums) / count
    if (about_centre.diagonal() > _MOST_CANCELLED * products.diagonal()).any():
        return None
    return int(count), centre + sums / count, products


def _products(columns: Sequence[Floats], centre: Floats) -> Floats:
    """Of the distances from `centre`, and of a last column of ones."""
    rows, width = len(columns[0]), len(columns) + 1
    if len(columns) > _WIDEST_BY_LANES:
        with single_threaded:
            distances = _distances(columns, centre, rows)
            return distances @ distances.T
    # Lanes fix the order of additions, so that the kernel and the plain form give the same bits.
    lanes = np.zeros((width, width, _BLOCK[1]))
    if wants_kernel(rows * width * width // 2):
        add_lane_products(columns, centre, lanes)
    else:
        padded = rows + -rows % (_BLOCK[0] * _BLOCK[1])
        blocks = _distances(columns, centre, padded).reshape(width, -1, *_BLOCK)
        for j, k in zip(*np.tril_indices(width)):
            lanes[j, k] += (blocks[j] * blocks[k]).sum(axis=1).sum(axis=0)
    lower: Floats = lanes.sum(axis=2)
    return lower + np.tril(lower, -1).T


def _distances(columns: Sequence[Floats], centre: Floats, length: int) -> Floats:
    """A row for each column and one of ones, all zero at any gap and past the end."""
    rows = len(columns[0])
    distances, complete = np.empty((len(columns) + 1, length)), np.ones(rows, dtype=bool)
    for column, middle, out in zip(columns, centre, distances):
        complete &= np.isfinite(column)
        np.subtract(column, middle, out=out[:rows])
    distances[-1] = 1
    gaps = np.r_[np.flatnonzero(~complete), rows:length]
    for out in distances:
        out[gaps] = 0
    return distances
