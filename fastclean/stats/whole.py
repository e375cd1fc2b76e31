"""Measuring whole columns: in memory if the table is small, and otherwise in passes."""

import functools
import math
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.axis import Floats, Integers, Numbers
from fastclean.engine.passes import Context
from fastclean.engine.questions import Compute, Fit, Sample, ask, gather
from fastclean.stats.held import Held
from fastclean.stats.population import Measure, Measured, Population
from fastclean.stats.ranks import Quantile
from fastclean.stats.streamed import Streamed

_BATCH = 2**17  # values


def population_of(values: Numbers, context: Context) -> Fit[Population]:
    if (frame := (yield from _all_rows([values], context))) is None:
        return Streamed(values, context.allowance)
    return Held.of(values.numbers(frame).copy(), np.array([frame.height]))


def measure_each(
    columns: Sequence[Numbers], measure: Measure, context: Context
) -> Fit[list[Measured]]:
    if (frame := (yield from _all_rows(columns, context))) is None:
        return (yield from gather(measure(Streamed(c, context.allowance)) for c in columns))
    return (yield from measure_frame(frame, columns, measure, np.array([frame.height])))


def measure_frame(
    frame: pl.DataFrame,
    columns: Sequence[Numbers],
    measure: Measure,
    rows: Integers,
    order: NDArray[np.integer] | None = None,
) -> Fit[list[Measured]]:
    """Each column's statistics. Once put in `order`, each group in turn has so many `rows`.

    Short columns are measured several at a time, as if they were further groups.
    """

    def measured(batch: Sequence[Numbers]) -> list[Measured]:
        numbers = (each.numbers(frame) for each in batch)
        values = np.concatenate([each if order is None else each.take(order) for each in numbers])
        found = Held.of(values, np.concatenate([rows] * len(batch))).measured(measure)
        shares = [slice(i * len(rows), (i + 1) * len(rows)) for i in range(len(batch))]
        return [{name: found[name][share] for name in found} for share in shares]

    size = math.ceil(_BATCH / max(frame.height, 1))
    batches = [columns[start : start + size] for start in range(0, len(columns), size)]
    if len(batches) == 1:
        return measured(columns)
    found = yield from gather(ask(Compute(functools.partial(measured, b))) for b in batches)
    return [each for batch in found for each in batch]


def quantiles_of(
    columns: Sequence[Numbers], quantiles: Sequence[Quantile], context: Context
) -> Fit[list[Floats]]:
    """For each column. They are NaN if it has no finite value."""

    def measure(population: Population) -> Fit[Measured]:
        return {"found": np.column_stack((yield from population.quantiles(quantiles))[1])}

    return [each["found"][0] for each in (yield from measure_each(columns, measure, context))]


def _all_rows(columns: Sequence[Numbers], context: Context) -> Fit[pl.DataFrame | None]:
    if context.large:
        return None
    sample = yield from ask(Sample(tuple(name for values in columns for name in values.columns)))
    return sample.frame if sample.complete else None
