"""Quantiles of integers and times, to the last digit even where floats cannot hold them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import polars as pl

from fastclean.columns.axis import EXACT_BELOW, Floats, Integers, to_floats
from fastclean.columns.missing import as_key
from fastclean.columns.names import col
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, gather
from fastclean.stats.groups import measure_groups
from fastclean.stats.population import Measured, Population
from fastclean.stats.ranks import Quantile

Exact = Fraction | None


@dataclass(frozen=True)
class _Neighbour(Quantile):
    """The value just below or just above a quantile."""

    above: bool

    def position(self, sizes: Integers) -> Floats:
        position: Floats = (np.ceil if self.above else np.floor)(super().position(sizes))
        return position


@dataclass(frozen=True)
class Reach(Quantile):
    """How far from 0 a quantile's neighbours lie, which decides whether floats hold it exactly."""

    def between(self, low: Floats, high: Floats, fraction: Floats) -> Floats:
        return np.maximum(np.abs(low), np.abs(high))


@dataclass(frozen=True, eq=False)
class _Ticks:
    """Whole numbers, less their group's origin. Near it floats are exact, and order is kept."""

    column: str
    keys: pl.DataFrame | None = None
    origins: pl.Series | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column, *(() if self.keys is None else self.keys.columns))

    def numbers(self, frame: pl.DataFrame) -> Floats:
        ticks = frame.select(col(self.column).to_physical().alias("")).to_series()
        if self.origins is None:
            return to_floats(ticks)
        origins = self.origins
        if self.keys is not None:
            on = [str(index) for index in range(self.keys.width)]
            table = pl.DataFrame(dict(zip(on, self.keys), origin=origins))
            keys = frame.select(
                as_key(n, frame.schema[n]).alias(i) for n, i in zip(self.keys.columns, on)
            )
            found = keys.join(table, on, "left", nulls_equal=True, maintain_order="left")
            origins = found["origin"]
        return _difference(ticks.cast(origins.dtype), origins)


def _difference(ticks: pl.Series, origins: pl.Series) -> Floats:
    """Of 128-bit integers, whose subtraction wraps around."""
    is_above = ticks >= origins
    sizes = to_floats((ticks - origins).zip_with(is_above, origins - ticks))
    signs = np.where(is_above.fill_null(True).to_numpy(), 1.0, -1.0)
    differences: Floats = signs * np.where(sizes < 0, sizes + 2.0**128, sizes)
    differences.flags.writeable = False
    return differences


def measure_quantiles(quantiles: Sequence[Quantile], population: Population) -> Fit[Measured]:
    """Each quantile, under its position in the list."""
    count, values = yield from population.quantiles(quantiles)
    return {"count": count * 1.0} | {str(index): value for index, value in enumerate(values)}


def exact_quantiles(
    column: str, shares: Sequence[float], context: Context, by: tuple[str, ...] = ()
) -> Fit[tuple[pl.DataFrame | None, list[list[Exact]]]]:
    """The sorted keys, and for each share each group's quantile in the column's own ticks."""
    wanted = [_Neighbour(share, above) for share in shares for above in [False, True]]
    measure = functools.partial(measure_quantiles, wanted)
    keys, [rough] = yield from measure_groups([_Ticks(column)], measure, context, by)

    is_unsigned = context.schema[column] == pl.UInt128
    dtype, lowest = (pl.UInt128, 0) if is_unsigned else (pl.Int128, -(2**127))

    def refined(index: int) -> Fit[list[int]]:
        """Each pass measures from the last one's answer, and so gains 53 bits."""
        one = functools.partial(measure_quantiles, [wanted[index]])
        rests = np.nan_to_num(rough[str(index)])
        origins = [0] * len(rests)
        while True:
            nearer = (origin + int(rest) for origin, rest in zip(origins, rests.tolist()))
            origins = [min(max(origin, lowest), lowest + 2**128 - 1) for origin in nearer]
            if np.abs(rests).max(initial=0) < 2 * EXACT_BELOW:
                return origins
            ticks = _Ticks(column, keys, pl.Series(origins, dtype=dtype))
            _, [found] = yield from measure_groups([ticks], one, context, by)
            rests = np.nan_to_num(found["0"])

    ends = []
    for low in range(0, len(wanted), 2):  # a pair at a time, which bounds the memory
        ends.append((yield from gather([refined(low), refined(low + 1)])))
    counts = rough["count"].astype(np.int64)
    return keys, [
        [
            low + (high - low) * Fraction(position % 1) if count else None
            for low, high, position, count in zip(
                *pair, Quantile(share).position(counts).tolist(), counts
            )
        ]
        for share, pair in zip(shares, ends)
    ]


def nearest_cells(ticks: Sequence[Exact], dtype: pl.DataType) -> pl.Series:
    """Ties go to even."""
    whole = [None if value is None else round(value) for value in ticks]
    return pl.Series(whole, dtype=pl.Int64 if dtype.is_temporal() else dtype).cast(dtype)
