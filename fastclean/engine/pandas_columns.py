"""One pandas column as a Polars one, and the way back."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from pandas.api.types import infer_dtype, is_object_dtype, pandas_dtype

from fastclean.errors import ColumnError

_MANY_ROWS = 2**14

type Column = pd.Series | NDArray[Any]
"""A column of a plain dtype goes as its array, which is far quicker to fetch and to slice."""


@dataclass(frozen=True)
class Reading:
    """How a pandas column becomes a Polars one, which must be the same for each slice of it."""

    dtype: pl.DataType
    arrow_type: Any = None
    as_text: bool = False
    """For cells that Polars has no dtype for, such as a mix of numbers and words."""
    categories: pl.Series | None = None

    @classmethod
    def of(cls, dtype: Any, fetch: Callable[[], pd.Series]) -> Reading:
        """The usual dtypes need no look at the column, which is slow to fetch from a frame."""
        if is_plain(dtype):
            return cls(_plain_dtype(dtype))
        if isinstance(dtype, np.dtype) and dtype.kind in "mM":
            return cls._of_arrow(pa.from_numpy_dtype(dtype))
        if isinstance(dtype, pd.StringDtype):
            return cls(pl.String(), pa.large_string())
        column = fetch()
        if isinstance(dtype, pd.CategoricalDtype):
            labels = pd.Series(dtype.categories)
            reading = cls.of(labels.dtype, lambda: labels)
            if reading.dtype == pl.Object:
                return reading
            dtype = pl.Categorical() if reading.dtype == pl.String else reading.dtype
            return cls(dtype, categories=reading.read(labels).cast(dtype))
        if (arrow_type := _arrow_type(column)) is not None:
            return cls._of_arrow(arrow_type)
        present = column.dropna().tolist()
        words = {cell for cell in present if isinstance(cell, str)}
        ambiguous = any(str(cell) in words for cell in present if not isinstance(cell, str))
        return cls(pl.Object() if ambiguous else pl.String(), as_text=True)

    @classmethod
    @functools.lru_cache(maxsize=64)
    def _of_arrow(cls, arrow_type: Any) -> Reading:
        return cls(pl.Series(pa.array([], arrow_type)).dtype, arrow_type)

    @property
    def copies(self) -> bool:
        return self.arrow_type is not None or self.as_text or self.categories is not None

    def read(self, column: Column, nan_to_null: bool = True) -> pl.Series:
        if isinstance(column, np.ndarray) or not self.copies:
            return pl.Series(np.asarray(column), nan_to_null=nan_to_null)
        if self.dtype == pl.Object:
            raise ColumnError(
                f"column {column.name!r} mixes text with other cells that read the same, as '1' "
                "and 1 do. Give it one type, with astype."
            )
        if self.categories is not None:
            codes = pl.Series(column.array.codes).cast(pl.Int64)
            return self.categories.gather(codes.set(codes < 0, None))
        if self.as_text:
            cells = zip(column.tolist(), column.isna().tolist())
            return pl.Series([None if gap else str(cell) for cell, gap in cells], dtype=pl.String)
        return pl.Series(pa.array(column, self.arrow_type, from_pandas=True))


@functools.cache
def _plain_dtype(dtype: np.dtype[Any]) -> pl.DataType:
    return pl.Series(np.empty(0, dtype)).dtype


def is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf" and dtype.itemsize <= 8


def _arrow_type(column: pd.Series) -> Any:
    """None if there is none that holds every cell as it is."""
    if is_object_dtype(column) and infer_dtype(column) == "string":
        return pa.large_string()
    try:
        cells = column if is_object_dtype(column) else column.iloc[:0]
        arrow_type = pa.array(cells, from_pandas=True).type
    except pa.ArrowException, TypeError, OverflowError:
        return None
    return None if isinstance(arrow_type, pa.BaseExtensionType) else arrow_type


def as_array(cells: pl.Series, nullable: bool = False) -> Any:
    """Integers and Booleans with gaps take a nullable dtype, since floats would change them."""
    if not (cells.dtype.is_integer() or cells.dtype.is_float() or cells.dtype == pl.Boolean):
        return cells.to_pandas().array.copy()
    if not (nullable or (cells.has_nulls() and not cells.dtype.is_float())):
        return _to_numpy(cells)
    name = "boolean" if cells.dtype == pl.Boolean else str(cells.dtype)
    return pandas_dtype(name).__from_arrow__(cells.to_arrow())


def _to_numpy(cells: pl.Series) -> NDArray[Any]:
    """A copy. Polars' own way to unpack bits takes ten times as long as NumPy's."""
    if cells.dtype != pl.Boolean or len(cells) < _MANY_ROWS:
        return cells.to_numpy(writable=True)
    bits = cells.to_arrow()
    octets = np.frombuffer(bits.buffers()[1], np.uint8)
    unpacked = np.unpackbits(octets, count=bits.offset + len(bits), bitorder="little")
    return unpacked[bits.offset :].view(bool)


def replacement(old: pd.Series, reading: Reading, cells: pl.Series) -> Any:
    """The cells in the dtype of the column that they replace, or else in one of its family."""
    dtype, same = old.dtype, cells.dtype == reading.dtype
    if isinstance(dtype, pd.ArrowDtype):
        arrow = cells.to_arrow()
        return pd.arrays.ArrowExtensionArray(
            arrow.cast(dtype.pyarrow_dtype, safe=False) if same else arrow
        )
    if not same:
        return as_array(cells, nullable=getattr(dtype, "na_value", None) is pd.NA)
    if reading.categories is not None:
        return _categorical(dtype, reading.categories, cells)
    if is_object_dtype(dtype) or reading.as_text:
        # Cells that did not change keep their own objects.
        changed = cells.ne_missing(reading.read(old))
        objects = old.to_numpy(dtype=object, copy=True)
        objects[changed.to_numpy()] = np.fromiter(cells.filter(changed).to_list(), dtype=object)
        return objects if is_object_dtype(dtype) else pd.array(objects, dtype)
    if dtype.kind in "mM":
        return as_array(cells).astype(dtype)
    return dtype.__from_arrow__(cells.to_arrow())


def _categorical(dtype: pd.CategoricalDtype, known: pl.Series, cells: pl.Series) -> pd.Categorical:
    """The categories keep their order, and new ones follow."""
    distinct = cells.drop_nulls().unique(maintain_order=True)
    new = distinct.filter(~distinct.is_in(known.implode()))
    labels = pl.concat([known, new])
    codes = cells.replace_strict(labels, pl.int_range(len(labels), eager=True), default=-1)
    categories = dtype.categories.append(pd.Index(new.to_list())) if len(new) else dtype.categories
    return pd.Categorical.from_codes(codes.to_numpy(writable=True), categories, dtype.ordered)
