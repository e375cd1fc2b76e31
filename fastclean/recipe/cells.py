"""Values of any dtype as plain JSON, and back."""

import base64
import datetime as dt
import decimal
import math
from typing import Any

import polars as pl

_SIMPLE = [
    pl.Null, pl.Boolean, pl.String, pl.Binary, pl.Date, pl.Time, pl.Float16, pl.Float32, pl.Float64,
    pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Int128,
    pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64, pl.UInt128,
]  # fmt: skip


def encode(value: object) -> Any:
    """msgspec's hook for series and frames."""
    if isinstance(value, pl.DataFrame):
        return {column.name: encode(column) for column in value}
    if not isinstance(value, pl.Series):
        raise NotImplementedError(type(value))
    dtype = _encode_dtype(value.dtype)
    return {"dtype": dtype, "values": value.cast(_stored(_decode_dtype(dtype))).to_list()}


def decode(kind: type, value: Any) -> Any:
    try:
        if kind is pl.DataFrame:
            return pl.DataFrame({name: decode(pl.Series, column) for name, column in value.items()})
        dtype = _decode_dtype(value["dtype"])
        cells = [_decode_cell(cell, dtype) for cell in value["values"]]
        return pl.Series(cells, dtype=_stored(dtype)).cast(dtype)
    except (LookupError, AttributeError, ArithmeticError, pl.exceptions.PolarsError) as error:
        raise ValueError(f"bad column of values ({error})") from None


def without_infinities(value: Any) -> Any:
    """JSON has no infinite numbers, so they are saved as "inf", "-inf" and "nan"."""
    if isinstance(value, dict):
        return {key: without_infinities(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_infinities(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _encode_dtype(dtype: Any) -> Any:
    match dtype:
        case pl.Datetime():
            return ["Datetime", dtype.time_unit, dtype.time_zone]
        case pl.Duration():
            return ["Duration", dtype.time_unit]
        case pl.Decimal():
            return ["Decimal", dtype.precision, dtype.scale]
        case pl.List() | pl.Array():
            return ["List", _encode_dtype(dtype.inner)]
        case pl.Struct():
            return ["Struct", {field.name: _encode_dtype(field.dtype) for field in dtype.fields}]
        case pl.Categorical() | pl.Enum():
            return "String"
    return str(dtype)


def _decode_dtype(saved: Any) -> pl.DataType:
    match saved:
        case ["Datetime", unit, zone]:
            return pl.Datetime(unit, zone)
        case ["Duration", unit]:
            return pl.Duration(unit)
        case ["Decimal", precision, scale]:
            return pl.Decimal(precision, scale)
        case ["List", inner]:
            return pl.List(_decode_dtype(inner))
        case ["Struct", fields]:
            return pl.Struct({name: _decode_dtype(inner) for name, inner in fields.items()})
    return {str(dtype): dtype() for dtype in _SIMPLE}[saved]


def _stored(dtype: Any) -> pl.DataType:
    """Times are saved as whole ticks, since Python's types stop at microseconds."""
    match dtype:
        case pl.List():
            return pl.List(_stored(dtype.inner))
        case pl.Struct():
            return pl.Struct({field.name: _stored(field.dtype) for field in dtype.fields})
    stored: pl.DataType = pl.Int64() if dtype in (pl.Datetime, pl.Duration, pl.Time) else dtype
    return stored


def _decode_cell(cell: Any, dtype: Any) -> Any:
    if cell is None:
        return None
    match dtype:
        case pl.List():
            return [_decode_cell(item, dtype.inner) for item in cell]
        case pl.Struct():
            return {f.name: _decode_cell(cell[f.name], f.dtype) for f in dtype.fields}
        case pl.Decimal():
            return decimal.Decimal(cell)
        case pl.Date():
            return dt.date.fromisoformat(cell)
        case pl.Binary():
            return base64.b64decode(cell)
    return float(cell) if dtype.is_float() else cell
