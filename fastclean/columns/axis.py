"""Columns as Float64 numbers, which is all that kernels see, and the way back."""

import decimal
import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.missing import nulls_as_nan
from fastclean.columns.names import col
from fastclean.errors import ColumnError

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.int64]
Rounding = Literal["up", "down", "nearest"]
Unit = Literal[
    "number", "date:d", "date:ms", "date:us", "date:ns",
    "duration:ms", "duration:us", "duration:ns", "time:ns",
]  # fmt: skip

EXACT_BELOW = 2**52
"""Float64 holds every integer, and every midpoint of two, up to here."""

_ROUND: dict[Rounding, Callable[[Any], int]] = {
    "up": math.ceil,
    "down": math.floor,
    "nearest": round,
}
_NANOSECONDS = {"number": 1, "d": 86_400 * 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class Numbers(Protocol):
    """A hashable way to get one float for each row. Statistics skip those that are not finite."""

    @property
    def columns(self) -> tuple[str, ...]: ...

    def numbers(self, frame: pl.DataFrame) -> Floats: ...


def is_quantity(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Null


def unit_of(dtype: pl.DataType) -> Unit:
    if isinstance(dtype, pl.Datetime):
        return f"date:{dtype.time_unit}"  # type: ignore[return-value]
    if isinstance(dtype, pl.Duration):
        return f"duration:{dtype.time_unit}"  # type: ignore[return-value]
    return "date:d" if dtype == pl.Date else "time:ns" if dtype == pl.Time else "number"


@dataclass(frozen=True)
class Axis:
    """A column measured in `unit`s from `origin`.

    The unit lets a fit made on microseconds apply to nanoseconds. The origin keeps integers
    too large for a float exact, as long as they lie within 2^53 of it.
    """

    column: str
    unit: Unit = "number"
    origin: int = 0

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def dtype(self) -> pl.DataType:
        """For a column that has none of its own, since it is all null."""
        kind, _, unit = self.unit.partition(":")
        if kind in ("number", "time"):
            return pl.Float64() if kind == "number" else pl.Time()
        timed = pl.Datetime if kind == "date" else pl.Duration
        return pl.Date() if unit == "d" else timed(unit)  # type: ignore[arg-type]

    def spans(self, offsets: Floats, dtype: pl.DataType) -> bool:
        """Whether these points, but for NaN, round to values within the range of `dtype`."""
        points = offsets[~np.isnan(offsets)] + float(self.origin)
        if dtype.is_float():
            return bool(np.isfinite(_floats(points, dtype, "nearest")).all())
        lowest, highest = _tick_range(dtype)
        scale = 10**dtype.scale if isinstance(dtype, pl.Decimal) else self._ticks_per_unit(dtype)
        slack = 0.5 + 1e-15 * highest  # the ends of a wide dtype are not floats
        least, most = (lowest - slack) / scale, (highest + slack) / scale
        return bool(((least <= points) & (points <= most)).all())

    def expr(self, dtype: pl.DataType) -> pl.Expr:
        ticks = self._ticks_per_unit(dtype)
        value = col(self.column).to_physical() if dtype.is_temporal() else col(self.column)
        if self.origin and (dtype.is_integer() or dtype.is_temporal()):
            origin = round(self.origin * ticks)
            far = value.cast(pl.Float64) - float(origin)
            value = value.cast(pl.Int128, strict=False) - pl.lit(origin, pl.Int128)
            if dtype in (pl.Int128, pl.UInt128):  # whose differences may not fit
                near = pl.when(far.abs() < 2.0**126).then(value.cast(pl.Float64))
                value = near.fill_null(far)
        elif self.origin:
            value = value.cast(pl.Float64) - float(self.origin)
        value = value if dtype == pl.Float64 else value.cast(pl.Float64)
        return value if ticks == 1 else value / float(ticks)

    def series(self, frame: pl.DataFrame) -> pl.Series:
        series = frame.get_column(self.column)
        if self.origin or self.unit != "number":
            return frame.select(self.expr(series.dtype)).to_series()
        return series

    def numbers(self, frame: pl.DataFrame) -> Floats:
        return to_floats(self.series(frame))

    def cells(self, offsets: Floats, dtype: pl.DataType, rounding: Rounding) -> pl.Series:
        """The values of `dtype` at these points on the axis. NaN gives null."""
        if dtype.is_float():
            floats = pl.Series(_floats(offsets + self.origin, dtype, rounding), nan_to_null=True)
            return floats if dtype == pl.Float64 else floats.cast(dtype)
        lowest, highest = _tick_range(dtype)
        per_unit = self._ticks_per_unit(dtype)
        whole = _ROUND[rounding]

        def ticks(offset: float) -> int:
            if math.isinf(offset):
                return lowest if offset < 0 else highest
            if isinstance(dtype, pl.Decimal):  # by its digits, or 2.35 would round up to 2.36
                exact = (Fraction(repr(offset)) + self.origin) * 10**dtype.scale
            elif self.origin or per_unit != 1:
                exact = (Fraction(offset) + self.origin) * per_unit
            else:
                return min(max(whole(offset), lowest), highest)
            return min(max(whole(exact), lowest), highest)

        values = [None if math.isnan(offset) else ticks(offset) for offset in offsets.tolist()]
        if isinstance(dtype, pl.Decimal):
            digits = [None if v is None else decimal.Decimal(f"{v}e-{dtype.scale}") for v in values]
            return pl.Series(digits, dtype=dtype)
        return pl.Series(values, dtype=pl.Int64 if dtype.is_temporal() else dtype).cast(dtype)

    def cell_expr(self, offsets: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        """The nearest values of `dtype` to points that are computed row by row."""
        if dtype.is_float():
            return (offsets + float(self.origin) if self.origin else offsets).cast(dtype)
        lowest, highest = _tick_range(dtype)
        if isinstance(dtype, pl.Decimal):
            return (offsets + float(self.origin)).round(dtype.scale).cast(dtype, strict=False)
        per_unit = self._ticks_per_unit(dtype)
        ticks = (offsets * float(per_unit)).round().cast(pl.Int128, strict=False)
        ticks += pl.lit(round(self.origin * per_unit), pl.Int128)
        ticks = ticks.clip(pl.lit(lowest, pl.Int128), pl.lit(min(highest, 2**127 - 1), pl.Int128))
        return (ticks.cast(pl.Int64) if dtype.is_temporal() else ticks).cast(dtype)

    def _ticks_per_unit(self, dtype: pl.DataType) -> Fraction | int:
        unit = unit_of(dtype)
        if unit == self.unit or dtype == pl.Null:
            return 1
        fitted, given = self.unit.split(":"), unit.split(":")
        if fitted[0] != given[0]:
            raise ColumnError(
                f"column {self.column!r} is {dtype}, but held {fitted[0]}s when it was fitted. "
                "Cast it, or fit again."
            )
        return Fraction(_NANOSECONDS[fitted[-1]], _NANOSECONDS[given[-1]])


def to_floats(series: pl.Series) -> Floats:
    """A read-only array with NaN for null. It shares the memory of a plain Float64 series."""
    if series.dtype != pl.Float64:
        series = series.cast(pl.Float64)
    values: Floats = nulls_as_nan(series).to_numpy()  # which is slow to fill nulls by itself
    values.flags.writeable = False  # or Numba would compile each kernel twice
    return values


def with_validity(series: pl.Series) -> tuple[Floats, NDArray[np.uint8] | None]:
    """As `to_floats`, but with no copy: where there are bits, one of 0 marks a null."""
    if series.has_nulls() and series.dtype != pl.Null:
        array = series.cast(pl.Float64).to_arrow()
        if array.offset % 8 == 0:
            validity, data = (memoryview(buffer).toreadonly() for buffer in array.buffers())
            bits = np.frombuffer(validity, np.uint8, -(-len(array) // 8), array.offset // 8)
            return np.frombuffer(data, np.float64, len(array), 8 * array.offset), bits
    return to_floats(series), None


def literal(cell: pl.Series) -> pl.Expr:
    """The first value of a series, as a scalar of the same dtype."""
    dtype = cell.dtype
    if dtype.is_temporal():  # Python's types would lose nanoseconds
        return pl.lit(cell.to_physical()[0], pl.Int64).cast(dtype)
    [value] = (cell if len(cell) == 1 else cell.head(1)).to_list()
    if value is not None and isinstance(dtype, pl.Float64 | pl.String):
        return pl.lit(value)  # naming the dtype takes several times as long
    return pl.lit(value, dtype)


def _floats(values: Floats, dtype: pl.DataType, rounding: Rounding) -> Floats:
    """The values as that dtype would hold them."""
    if dtype == pl.Float64:
        return values
    with np.errstate(over="ignore"):
        narrow: Floats = values.astype(np.float32 if dtype == pl.Float32 else np.float16)
    if rounding != "nearest":
        outside = narrow < values if rounding == "up" else narrow > values
        narrow[outside] = np.nextafter(narrow[outside], np.inf if rounding == "up" else -np.inf)
    return narrow.astype(np.float64)


def _tick_range(dtype: pl.DataType) -> tuple[int, int]:
    if isinstance(dtype, pl.Decimal):
        largest = 10 ** (dtype.precision or 38) - 1
        return -largest, largest
    if dtype == pl.Time:
        return 0, _NANOSECONDS["d"] - 1
    bits = (
        32 if dtype == pl.Date else 64 if dtype.is_temporal() else int(str(dtype).split("Int")[1])
    )
    if dtype.is_unsigned_integer():
        return 0, 2**bits - 1
    return -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
