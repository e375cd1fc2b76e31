"""Means and centred products, in blocks that stay in cache."""

from collections.abc import Sequence

import numpy as np

from fastclean.kernels.jit import Addresses, Floats, addresses, column_at, kernel, summing_kernel

_BLOCK = 512


def centred_products(columns: Sequence[Floats]) -> tuple[int, Floats, Floats]:
    """Of the rows where every value is finite: the count, means and centred cross-products."""
    means, products = np.zeros(len(columns)), np.zeros((len(columns), len(columns)))
    count = _centred_products(addresses(columns), len(columns[0]), means, products)
    return count, means, products


@summing_kernel
def _centred_products(columns: Addresses, rows: int, means: Floats, products: Floats) -> int:
    width, count = len(columns), 0
    complete = np.empty(_BLOCK, dtype=np.bool_)
    centred, steps = np.empty((width, _BLOCK)), np.empty(width)
    for start in range(0, rows, _BLOCK):
        size = min(_BLOCK, rows - start)
        for i in range(size):
            complete[i] = True
        for j in range(width):
            values = column_at(columns, j, start, size)
            for i in range(size):
                complete[i] &= abs(values[i]) < np.inf
        found = first = 0
        for i in range(size):
            found += complete[i]
        if not found:
            continue
        while not complete[first]:
            first += 1
        for j in range(width):
            # Measuring from one of the values gives a constant column no spread at all.
            values, out = column_at(columns, j, start, size), centred[j]
            pivot, total = values[first], 0.0
            for i in range(size):
                out[i] = values[i] - pivot if complete[i] else 0.0
            for i in range(size):
                total += out[i]
            mean = total / found
            for i in range(size):
                out[i] = out[i] - mean if complete[i] else 0.0
            steps[j] = pivot - means[j]
            steps[j] += mean
        share = found / (count + found)
        for j in range(width):
            for k in range(j + 1):
                left, right, total = centred[j], centred[k], 0.0
                for i in range(size):
                    total += left[i] * right[i]
                products[j, k] += total + (steps[j] * steps[k] * count * share if count else 0.0)
                products[k, j] = products[j, k]
            means[j] += steps[j] * share
        count += found
    return count


@kernel
def lane_sums(values: Floats, centre: float, lanes: int) -> Floats:
    """Of the finite values' distances from `centre`: the count, sum and sum of squares by lane."""
    totals = np.zeros((3, lanes))
    counts, sums, squares = totals[0], totals[1], totals[2]
    for start in range(0, len(values), lanes):
        block = values[start : start + lanes]
        for i in range(len(block)):
            usable = abs(block[i]) < np.inf
            distance = block[i] - centre if usable else 0.0
            counts[i] += usable
            sums[i] += distance
            squares[i] += distance * distance
    return totals
