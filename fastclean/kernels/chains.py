"""The inner loops of chained equations.

A design is a matrix with one row for each term and one column for each row of data. What is
computed for a row of data never depends on the rows beside it, down to the last bit.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastclean.kernels.jit import Floats, Integers, helper, kernel, summing_kernel

Positions = NDArray[np.uint32]
_BLOCK = 256


@helper
def _mixed(bits: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def uniforms(key: int, rows: Integers) -> Floats:
    """A number strictly between 0 and 1 for each row number."""
    out = np.empty(len(rows))
    for i in range(len(rows)):
        bits = _mixed(_mixed(np.uint64(rows[i]) * np.uint64(0x9E3779B97F4A7C15)) + np.uint64(key))
        out[i] = (np.int64(bits >> np.uint64(12)) + 0.5) / 2.0**52
    return out


@kernel
def design(
    cells: Floats,
    slots: Positions,
    fills: Floats,
    rows: Positions,
    firsts: Integers,
    centres: Floats,
    scales: Floats,
) -> Floats:
    """Ones, then each column's terms from `firsts`: one number, or indicators if it has no scale.

    A gap's cell is 0 and an observed cell's slot holds 0, so that a sum replaces a branch.
    """
    out = np.empty((firsts[-1], len(rows)))
    out[0] = 1.0
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        for j in range(cells.shape[1]):
            if scales[j]:
                term, centre, factor = out[firsts[j], start:], centres[j], 1 / scales[j]
                for i in range(len(block)):
                    term[i] = (cells[block[i], j] + fills[slots[block[i], j]] - centre) * factor
            else:
                out[firsts[j] : firsts[j + 1], start : start + len(block)] = 0.0
                for i in range(len(block)):
                    code = int(cells[block[i], j] + fills[slots[block[i], j]])
                    out[firsts[j] + code, start + i] = 1.0
    return out


@summing_kernel
def products(left: Floats, right: Floats, symmetric: bool) -> Floats:
    """`left @ right.T`. Unlike BLAS, it starts no threads, whose number would show in the sums."""
    out = np.zeros((len(left), len(right)))
    for start in range(0, left.shape[1], _BLOCK):
        for j in range(len(left)):
            a = left[j, start : start + _BLOCK]
            for k in range(j + 1 if symmetric else len(right)):
                b, total = right[k, start : start + _BLOCK], 0.0
                for i in range(len(a)):
                    total += a[i] * b[i]
                out[j, k] += total
    for j in range(len(left) if symmetric else 0):
        for k in range(j):
            out[k, j] = out[j, k]
    return out


@kernel
def predict(coefficients: Floats, terms: Floats) -> Floats:
    """`coefficients @ terms`, summed in the same order for every row of data."""
    out = np.zeros((len(coefficients), terms.shape[1]))
    for start in range(0, terms.shape[1], _BLOCK):
        for k in range(len(coefficients)):
            totals = out[k, start : start + _BLOCK]
            for j in range(len(terms)):
                weight, term = coefficients[k, j], terms[j, start : start + _BLOCK]
                for i in range(len(totals) if weight else 0):
                    totals[i] += weight * term[i]
    return out


@kernel
def match(scores: Floats, targets: Floats, chances: Floats, nearest: int) -> Positions:
    """For each target, one of its `nearest` among the ascending `scores`, as `chances` decide."""
    nearest = min(nearest, len(scores))
    # The window of nearest scores moves on wherever a target passes one of these.
    midpoints = scores[: len(scores) - nearest] / 2 + scores[nearest:] / 2
    picks = _counts_below(midpoints, targets)
    for i in range(len(targets)):
        share = chances[i] * nearest
        pick = picks[i] + int(share)
        score = scores[pick]
        if (pick and scores[pick - 1] == score) or (
            pick + 1 < len(scores) and scores[pick + 1] == score
        ):  # Every tied donor is as near, so each must be as likely.
            first = np.searchsorted(scores, score)
            tied = np.searchsorted(scores, score, side="right") - first
            pick = first + int((share - math.floor(share)) * tied)
        picks[i] = pick
    return picks


@helper
def _counts_below(ascending: Floats, targets: Floats) -> Positions:
    """Binary searches in step, which wait neither for one another's loads nor on branches."""
    counts = np.zeros(len(targets), dtype=np.uint32)
    for start in range(0, len(targets), _BLOCK):
        found, wanted = counts[start : start + _BLOCK], targets[start : start + _BLOCK]
        left = len(ascending) + 1
        while left > 1:
            half = left // 2
            probes = ascending[half - 1 :]
            for i in range(len(found)):
                found[i] += half * (probes[found[i]] < wanted[i])
            left -= half
    return counts


@kernel
def leaves(nodes: NDArray[Any], thresholds: Floats, terms: Floats) -> Floats:
    """The leaf that each row of data reaches. A node is its term and its two children."""
    out = np.empty(terms.shape[1])
    for i in range(len(out)):
        node = 0
        while nodes[node, 1] > 0:
            above = np.float32(terms[nodes[node, 0], i]) > thresholds[node]
            node = nodes[node, 1 + above]
        out[i] = node
    return out
