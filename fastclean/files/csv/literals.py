"""Numbers and dates read straight from a block's bytes, where their spelling is simple."""

import functools
import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from fastclean.columns.axis import Floats, Integers
from fastclean.files.csv.block import Block
from fastclean.files.csv.readings import MARKERS, Dates, Numbers, Reading
from fastclean.kernels.fields import (
    DATE,
    FLOAT,
    INTEGER,
    LEFT,
    MARGIN,
    READ,
    SPELLING,
    WINDOW,
    as_words,
    read_fields,
)
from fastclean.kernels.jit import addresses

_PARTS = ["%Y", "%m", "%d", "%H", "%M", "%S"]
_WIDTHS = {"%Y": 4, "%3f": 3, "%6f": 6, "%9f": 9}
_LITERALS = frozenset("-/.:,Z UTC年月日")
_TICKS = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_CASES = {case(marker).encode() for marker in MARKERS for case in (str, str.upper, str.title)}
_GAPS = as_words(text for text in _CASES if text.lower() != b"nan")  # which is a float


def read_literals(
    block: Block, readings: Mapping[int, Reading]
) -> dict[int, tuple[pl.Series, Integers]]:
    """For each column whose spelling it knows, the values, and the rows that it left null."""
    known = {n: found for n, each in readings.items() if (found := _spelling(each)) is not None}
    if not known:
        return {}
    spellings = np.frombuffer(bytearray(b"".join(known.values())), SPELLING)
    spellings["column"] = list(known)
    values = [np.empty(block.height) for _ in known]  # eight bytes each, whatever the dtype
    states = np.empty((len(known), block.height), np.uint8)
    head = bytes(MARGIN) + block.data[:MARGIN]
    read_fields(
        np.frombuffer(block.data, np.uint8),
        block.ends,
        len(block.dialect.newline),
        block.dialect.quote_code,
        spellings,
        _GAPS,
        np.frombuffer(head, np.uint8),
        addresses(values),
        states,
    )
    dtypes = [readings[number].dtype for number in known]
    columns = _as_columns(values, states == READ, dtypes)
    left = (
        np.flatnonzero(own == LEFT) if worst == LEFT else np.arange(0)
        for own, worst in zip(states, states.max(axis=1))
    )
    return dict(zip(known, zip(columns, left)))


def _as_columns(
    values: Sequence[Floats], present: NDArray[np.bool_], dtypes: Sequence[pl.DataType]
) -> list[pl.Series]:
    validity = np.packbits(present, axis=1, bitorder="little")
    arrays = [
        pa.Array.from_buffers(_arrow_type(dtype), len(own), [pa.py_buffer(bits), pa.py_buffer(own)])
        for dtype, bits, own in zip(dtypes, validity, values)
    ]
    # A column of a record batch would keep all the others alive.
    frame = pl.DataFrame(pa.table(arrays, [*map(str, range(len(arrays)))]))
    return [each.cast(dtype) if dtype == pl.Date else each for each, dtype in zip(frame, dtypes)]


@functools.cache
def _arrow_type(dtype: pl.DataType) -> pa.DataType:
    """Of eight bytes, which Arrow's dates are not."""
    return pa.int64() if dtype == pl.Date else pl.Series(dtype=dtype).to_arrow().type


@functools.lru_cache(maxsize=256)
def _spelling(reading: Reading) -> bytes | None:
    spelling = np.zeros((), SPELLING)
    if isinstance(reading, Numbers):
        spelling["kind"] = FLOAT if reading.dtype == pl.Float64 else INTEGER
        spelling["mark"] = ord(reading.decimal)
        return spelling.tobytes()
    assert isinstance(reading, Dates)
    return _date_spelling(reading.formats[0], reading.dtype)


def _date_spelling(form: str, dtype: pl.DataType) -> bytes | None:
    """None unless every part has a fixed width, and the dtype holds them all as they are."""
    if dtype == pl.Time or getattr(dtype, "time_zone", None) not in (None, "UTC"):
        return None
    second = _TICKS[dtype.time_unit] if isinstance(dtype, pl.Datetime) else 0
    tokens = re.findall(r"%[369]f|%?.", form, re.DOTALL)
    parts = sorted(token for token in tokens if token not in _LITERALS)
    allowed = [_PARTS[:5], _PARTS, *([*_PARTS, f"%{n}f"] for n in (3, 6, 9) if 10**n <= second)]
    if parts not in map(sorted, allowed if second else [_PARTS[:3]]):
        return None
    spelling, least, span, places = np.zeros((), SPELLING), b"", b"", 0
    for token in reversed(tokens):
        text = token.encode() if token in _LITERALS else b"0" * _WIDTHS.get(token, 2)
        if token in _PARTS:
            spelling["parts"][_PARTS.index(token)] = len(least) + len(text)
        elif token not in _LITERALS:
            spelling["fraction"] = len(least), (places := len(text))
        least, span = text + least, bytes([0 if token in _LITERALS else 9] * len(text)) + span
    if len(least) > WINDOW:
        return None
    spelling["kind"], spelling["size"] = DATE, len(least)
    spelling["least"] = list(least.rjust(WINDOW, b"\0"))
    spelling["range"] = list(span.rjust(WINDOW, b"\xff"))
    spelling["ticks"] = 86_400 * second or 1, second, second // 10**places  # a Date counts days
    return spelling.tobytes()
