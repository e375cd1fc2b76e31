"""Measuring whole columns: in memory if the table is small, and otherwise in passes."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import polars as pl

from fastclean.columns.axis import Floats, Numbers
from fastclean.engine.passes import Context
from fastclean.engine.questions import Compute, Fit, Sample, ask, gather, known
from fastclean.engine.runtime import WORTH_A_THREAD
from fastclean.stats.held import Held
from fastclean.stats.population import Measure, Measured, Population
from fastclean.stats.ranks import Quantile
from fastclean.stats.streamed import Streamed

T = TypeVar("T")
_BATCH = 2**17  # values


def population_of(values: Numbers, context: Context) -> Fit[Population]:
    if (frame := (yield from _all_rows([values], context))) is None:
        return Streamed(values, context.allowance)
    return Held.each([values.numbers(frame)])


def measure_each(
    columns: Sequence[Numbers], measure: Measure, context: Context
) -> Fit[list[Measured]]:
    """Short columns are measured several at a time, as if they were groups."""
    if (frame := (yield from _all_rows(columns, context))) is None:
        return (yield from gather(measure(Streamed(c, context.allowance)) for c in columns))

    def measured(batch: Sequence[Numbers]) -> list[Measured]:
        found = Held.each([values.numbers(frame) for values in batch]).measured(measure)
        return [{name: found[name][i : i + 1] for name in found} for i in range(len(batch))]

    size = math.ceil(_BATCH / max(frame.height, 1))
    batches = [columns[start : start + size] for start in range(0, len(columns), size)]
    work = (computed(functools.partial(measured, b), len(b) * frame.height) for b in batches)
    return [each for found in (yield from gather(work)) for each in found]


def quantiles_of(
    columns: Sequence[Numbers], quantiles: Sequence[Quantile], context: Context
) -> Fit[list[Floats]]:
    """For each column. They are NaN if it has no finite value."""

    def measure(population: Population) -> Fit[Measured]:
        return {"found": np.column_stack((yield from population.quantiles(quantiles))[1])}

    return [each["found"][0] for each in (yield from measure_each(columns, measure, context))]


def computed(work: Callable[[], T], values: int) -> Fit[T]:
    """On a thread, if it has enough values to repay that."""
    return known(work()) if values < WORTH_A_THREAD else ask(Compute(work))


def _all_rows(columns: Sequence[Numbers], context: Context) -> Fit[pl.DataFrame | None]:
    if context.large:
        return None
    sample = yield from ask(Sample(tuple(name for values in columns for name in values.columns)))
    return sample.frame if sample.complete else None
