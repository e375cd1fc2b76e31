"""pandas frames as sources, and the way back. Only the columns that are read are converted."""

import functools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from pandas.api.types import infer_dtype, is_object_dtype, pandas_dtype

from fastclean.columns.names import col, frame_of
from fastclean.engine.runtime import Runtime
from fastclean.errors import ColumnError
from fastclean.files.source import ChunkSize, FrameSource, Part, Source

_PROBED_ROWS = 256
_MANY_ROWS = 2**14
_COPIES = int(pd.__version__.split(".")[0]) < 3
"""Before pandas 3, a shared column would pass writes on to the original."""


@dataclass(frozen=True)
class _Reading:
    """How a pandas column becomes a Polars one, which must be the same for each slice of it."""

    dtype: pl.DataType
    arrow_type: Any = None
    as_text: bool = False
    """For cells that Polars has no dtype for, such as a mix of numbers and words."""
    categories: pl.Series | None = None

    @classmethod
    def of(cls, column: pd.Series) -> "_Reading":
        if _is_plain(column.dtype):
            return cls(_plain_dtype(column.dtype))
        if isinstance(column.dtype, pd.CategoricalDtype):
            labels = pd.Series(column.dtype.categories)
            reading = cls.of(labels)
            if reading.dtype == pl.Object:
                return reading
            dtype = pl.Categorical() if reading.dtype == pl.String else reading.dtype
            return cls(dtype, categories=reading.read(labels).cast(dtype))
        if (arrow_type := _arrow_type(column)) is not None:
            return cls(pl.Series(pa.array([], arrow_type)).dtype, arrow_type)
        present = column.dropna().tolist()
        words = {cell for cell in present if isinstance(cell, str)}
        ambiguous = any(str(cell) in words for cell in present if not isinstance(cell, str))
        return cls(pl.Object() if ambiguous else pl.String(), as_text=True)

    def read(self, column: pd.Series, nan_to_null: bool = True) -> pl.Series:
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
        if self.arrow_type is None:
            return pl.Series(column.values, nan_to_null=nan_to_null)
        return pl.Series(pa.array(column, self.arrow_type, from_pandas=True))


@dataclass(eq=False)
class _PandasPart(Part):
    columns: dict[str, tuple[pd.Series, _Reading]]
    rows: int
    cheap = True

    def load(self, columns: Sequence[str]) -> pl.DataFrame:
        read = {name: self.columns[name][1].read(self.columns[name][0]) for name in columns}
        return pl.DataFrame(read) if read else pl.DataFrame(height=self.rows)


class PandasSource(Source):
    """A column's name is its label as text. The index is no column."""

    rows: int

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame, self.rows = frame, len(frame)
        self._columns: dict[str, tuple[pd.Series, _Reading]] = {}
        for label, column in frame.items():
            if str(label) in self._columns:
                raise ColumnError(f"two columns are called {str(label)!r}. Rename one.")
            self._columns[str(label)] = column, _Reading.of(column)
        self.schema = pl.Schema({name: how.dtype for name, (_, how) in self._columns.items()})
        self.categorical = frozenset(
            name
            for name, (_, how) in self._columns.items()
            if how.categories is not None and how.dtype.is_numeric()
        )

    def parts(self, size: ChunkSize, columns: Sequence[str]) -> Iterator[Part]:
        step = size.rows_at(self._row_bytes())
        for start in range(0, self.rows, step):
            yield self._part(columns, slice(start, start + step))

    def lazy(self) -> pl.LazyFrame:
        return self._part(self.schema.names(), slice(None)).load(self.schema.names()).lazy()

    def converted(
        self, cells: Collection[str], gaps: Collection[str], runtime: Runtime
    ) -> "Converted":
        """The columns in `cells`, and stand-ins with the same gaps for the others in `gaps`."""

        def read(name: str) -> pl.Series:
            column, reading = self._columns[name]
            if name in cells or reading.dtype.is_numeric():
                return reading.read(column, nan_to_null=False).alias(name)
            missing = np.asarray(column.array.isna())
            return pl.Series(np.ma.MaskedArray(missing.view(np.uint8), missing)).alias(name)

        names = [name for name in self._columns if name in cells or name in gaps]
        return Converted(frame_of(runtime.each(read, names, self.rows), self.rows), self)

    def output(self, name: str, dtype: pl.DataType) -> pl.Expr:
        """A column to be `restored`. Nulls turn into NaN quickest while they are in cache."""
        plain = name not in self._columns or _is_plain(self._columns[name][0].dtype)
        return col(name).fill_null(math.nan) if plain and dtype.is_float() else col(name)

    def restored(
        self, edited: pl.DataFrame, rows: pl.Series | None, runtime: Runtime
    ) -> pd.DataFrame:
        """These `rows` of the frame, or all, with the `edited` columns put in or added."""
        places = None if rows is None else rows.to_numpy()
        index = self.frame.index if places is None else self.frame.index.take(places)
        mask = np.zeros(self.rows, dtype=bool)
        if places is not None:
            mask[places] = True
        changed = {cells.name: cells.alias("") for cells in edited}
        added = [name for name in changed if name not in self._columns]

        def column(name: str) -> Any:
            if name not in self._columns:
                return _array(changed[name])
            old, reading = self._columns[name]

            def kept() -> pd.Series:
                if places is None:
                    return old
                array = old.array  # Arrow filters text three times as fast as it takes it
                array = array[mask] if reading.dtype == pl.String else array.take(places)
                return pd.Series(array, index, old.dtype, copy=False)

            if name not in changed:
                return kept()
            new = _like(old.dtype, kept, reading, changed[name])
            # As a bare array, objects would have their dtype inferred.
            return pd.Series(new, index, object, copy=False) if new.dtype == object else new

        columns = runtime.each(column, [*self._columns, *added], self.rows)
        result = self.frame._constructor(dict(enumerate(columns)), index, copy=_COPIES)
        result.columns = _with_labels(self.frame.columns, added)
        return result.__finalize__(self.frame)

    def _part(self, names: Sequence[str], rows: slice) -> _PandasPart:
        if (height := len(range(self.rows)[rows])) == self.rows:
            return _PandasPart({name: self._columns[name] for name in names}, height)
        sliced = {n: (self._columns[n][0].iloc[rows], self._columns[n][1]) for n in names}
        return _PandasPart(sliced, height)

    def _row_bytes(self) -> float:
        if self.rows <= _PROBED_ROWS or all(dtype.is_numeric() for dtype in self.schema.values()):
            return 8 * len(self.schema)
        spread = self.frame.take(np.linspace(0, self.rows - 1, _PROBED_ROWS, dtype=np.int64))
        return float(spread.memory_usage(index=False, deep=True).sum()) / _PROBED_ROWS


class Converted(FrameSource):
    """The columns of a pandas frame that some steps read, whole, and with NaN left as it is."""

    def __init__(self, frame: pl.DataFrame, original: PandasSource) -> None:
        self.frame, self.original = frame, original
        self.schema, self.rows = original.schema, original.rows
        self.categorical = original.categorical


def _with_labels(labels: pd.Index, added: Sequence[str]) -> pd.Index:
    if not added:
        return labels
    if labels.nlevels > 1:
        padded = [(name, *[""] * (labels.nlevels - 1)) for name in added]
        return pd.MultiIndex.from_tuples([*labels, *padded], names=labels.names)
    return pd.Index([*labels.tolist(), *added], name=labels.name, tupleize_cols=False)


@functools.cache
def _plain_dtype(dtype: np.dtype[Any]) -> pl.DataType:
    return pl.Series(np.empty(0, dtype)).dtype


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf" and dtype.itemsize <= 8


def _arrow_type(column: pd.Series) -> Any:
    """None if there is none that holds every cell as it is."""
    if is_object_dtype(column) and infer_dtype(column) == "string":
        return pa.large_string()
    try:
        cells = column if is_object_dtype(column) else column.iloc[:0]
        arrow_type = pa.array(cells, from_pandas=True).type
    except (pa.ArrowException, TypeError, OverflowError):
        return None
    return None if isinstance(arrow_type, pa.BaseExtensionType) else arrow_type


def _array(cells: pl.Series, nullable: bool = False) -> Any:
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


def _like(
    dtype: Any, replaced: Callable[[], pd.Series], reading: _Reading, cells: pl.Series
) -> Any:
    """The cells in the dtype of the column that they replace, or else in one of its family."""
    same = cells.dtype == reading.dtype
    if isinstance(dtype, pd.ArrowDtype):
        arrow = cells.to_arrow()
        return pd.arrays.ArrowExtensionArray(
            arrow.cast(dtype.pyarrow_dtype, safe=False) if same else arrow
        )
    if _is_plain(dtype) or not same:
        return _array(cells, nullable=getattr(dtype, "na_value", None) is pd.NA)
    if reading.categories is not None:
        return _categorical(dtype, reading.categories, cells)
    if is_object_dtype(dtype) or reading.as_text:
        old = replaced()  # cells that did not change keep their own objects
        changed = cells.ne_missing(reading.read(old))
        objects = old.to_numpy(dtype=object, copy=True)
        objects[changed.to_numpy()] = np.fromiter(cells.filter(changed).to_list(), dtype=object)
        return objects if is_object_dtype(dtype) else pd.array(objects, dtype)
    if dtype.kind in "mM":
        return _array(cells).astype(dtype)
    return dtype.__from_arrow__(cells.to_arrow())


def _categorical(dtype: pd.CategoricalDtype, known: pl.Series, cells: pl.Series) -> pd.Categorical:
    """The categories keep their order, and new ones follow."""
    distinct = cells.drop_nulls().unique(maintain_order=True)
    new = distinct.filter(~distinct.is_in(known.implode()))
    labels = pl.concat([known, new])
    codes = cells.replace_strict(labels, pl.int_range(len(labels), eager=True), default=-1)
    categories = dtype.categories.append(pd.Index(new.to_list())) if len(new) else dtype.categories
    return pd.Categorical.from_codes(codes.to_numpy(writable=True), categories, dtype.ordered)
