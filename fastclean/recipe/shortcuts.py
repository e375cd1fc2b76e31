"""What an expression's step gives for plain numbers, without a run of the engine.

A run costs each column several times what a thousand rows do, and would find again the groups
that Polars has already brought together. The results have the same bits as the rules'.
"""

import sys

import numpy as np
import polars as pl

from fastclean.columns.axis import EXACT_BELOW, Axis, Floats, Integers, Rounding, to_floats
from fastclean.stats.held import Held
from fastclean.steps.impute import Impute
from fastclean.steps.outliers import Cap, IqrOutliers, MadOutliers, SigmaOutliers

ColumnStep = Impute | Cap | MadOutliers | IqrOutliers | SigmaOutliers

_LARGEST = sys.float_info.max


def directly(
    step: ColumnStep, values: pl.Series, sizes: Integers, dtype: pl.DataType
) -> pl.Series | None:
    """The step's output, of `dtype`, for groups of these `sizes`. None if it takes a run."""
    given = values.dtype
    if not (given.is_float() or given.is_integer()) or getattr(step, "log", False):
        return None
    if isinstance(step, Impute) and step.method not in ("median", "mean"):
        return None
    numbers = to_floats(values)
    if given.is_integer() and (np.abs(numbers) >= EXACT_BELOW).any():
        return None
    measured = Held.of(numbers.copy(), sizes).measured(step.measure)

    def by_row(by_group: Floats) -> Floats:
        return by_group if len(sizes) == 1 else by_group.repeat(sizes)

    def rounded(name: str, rounding: Rounding) -> Floats:
        found = measured[name]
        return found if dtype == pl.Float64 else to_floats(Axis("").cells(found, dtype, rounding))

    def as_cells(changed: Floats) -> pl.Series:
        cells = (
            pl.Series(changed)
            if dtype == pl.Float64
            else pl.Series(changed).cast(dtype, strict=False)
        )
        if not (gaps := np.isnan(changed)).any():
            return cells
        return (values if given == dtype else values.cast(dtype)).zip_with(pl.Series(gaps), cells)

    if isinstance(step, Impute):
        filled, gaps = numbers.copy(), np.flatnonzero(np.isnan(numbers))
        filled[gaps] = rounded(step.method, "nearest")[sizes.cumsum().searchsorted(gaps, "right")]
        return as_cells(filled)
    if isinstance(step, Cap):
        low, high = rounded("lower", "up"), rounded("upper", "down")
        floor, ceiling = by_row(np.minimum(low, high)), by_row(np.maximum(low, high))
        capped = np.where(numbers < floor, floor, numbers)
        np.copyto(capped, ceiling, where=numbers > ceiling)
        return as_cells(capped)
    if step.score:
        centre, _, spread, factor = step.scale
        with np.errstate(all="ignore"):
            per_spread = 1 / measured[spread]
            per_spread[np.isinf(per_spread)] = np.nan
            scores = factor * (numbers - by_row(measured[centre])) * by_row(per_spread)
        return pl.Series(scores, nan_to_null=True)
    lower, upper = np.maximum(measured["lower"], -_LARGEST), np.minimum(measured["upper"], _LARGEST)
    return pl.Series((numbers < by_row(lower)) | (numbers > by_row(upper)))
