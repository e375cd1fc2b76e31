"""pandas frames as sources, and the way back. Only the columns that are read are converted."""

import functools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.names import col, frame_of, pick
from fastclean.engine.pandas_columns import Column, Reading, as_array, is_plain, replacement
from fastclean.engine.runtime import Runtime
from fastclean.errors import ColumnError
from fastclean.files.source import ChunkSize, FrameSource, Part, Source

_PROBED_ROWS = 256
_LONG = 2**17  # rows, from which a column's own cost is lost in that of its cells
_FEW_CELLS = 2**16


@dataclass(eq=False)
class _PandasPart(Part):
    columns: dict[str, tuple[Column, Reading]]
    rows: int
    cheap = True

    def load(self, columns: Sequence[str]) -> pl.DataFrame:
        read = (self.columns[name][1].read(self.columns[name][0]).alias(name) for name in columns)
        return frame_of(read, self.rows)


class PandasSource(Source):
    """A column's name is its label as text. The index is no column."""

    rows: int

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame, self.rows = frame, len(frame)
        self._places: dict[str, int] = {}
        for place, label in enumerate(frame.columns.tolist()):
            if self._places.setdefault(str(label), place) != place:
                raise ColumnError(f"two columns are called {str(label)!r}. Rename one.")
        self._fetched: dict[str, Column] = {}
        self._readings = {
            name: Reading.of(dtype, functools.partial(self._column, name))
            for name, dtype in zip(self._places, frame.dtypes.to_numpy())
        }
        self.schema = pl.Schema({n: r.dtype for n, r in self._readings.items()}, check_dtypes=False)
        self.categorical = frozenset(
            name
            for name, reading in self._readings.items()
            if reading.categories is not None and reading.dtype.is_numeric()
        )

    def parts(self, size: ChunkSize, columns: Sequence[str]) -> Iterator[Part]:
        step = size.rows_at(self._row_bytes)
        self._prefetch(columns)
        for start in range(0, self.rows, step):
            yield self._part(columns, slice(start, start + step))

    def lazy(self) -> pl.LazyFrame:
        return self._part(self.schema.names(), slice(None)).load(self.schema.names()).lazy()

    def converted(
        self, cells: Collection[str], gaps: Collection[str], runtime: Runtime
    ) -> Converted:
        """The columns in `cells`, and stand-ins with the same gaps for the others in `gaps`."""

        def read(name: str) -> pl.Series:
            column, reading = self._column(name), self._readings[name]
            if name in cells or isinstance(column, np.ndarray) or reading.dtype.is_numeric():
                return reading.read(column, nan_to_null=False).alias(name)
            missing = np.asarray(column.array.isna())
            return pl.Series(np.ma.MaskedArray(missing.view(np.uint8), missing)).alias(name)

        names = [name for name in self._places if name in cells or name in gaps]
        self._prefetch(names)
        copied = self.rows * any(self._readings[name].copies for name in names)
        return Converted(frame_of(runtime.each(read, names, copied), self.rows), self)

    def output(self, name: str, dtype: pl.DataType) -> pl.Expr:
        """A column to be `restored`. Nulls turn into NaN quickest while they are in cache."""
        worth_it = self.rows >= _LONG and dtype.is_float() and self._is_plain(name)
        return col(name).fill_null(math.nan) if worth_it else col(name)

    def long_floats(self, names: Collection[str]) -> set[str]:
        """Those of its own columns that are NumPy's float64, unless it is short."""
        own = (name for name in names if self.rows >= _LONG and name in self._places)
        return {name for name in own if self.schema[name] == pl.Float64 and self._is_plain(name)}

    def restored(
        self,
        edited: pl.DataFrame,
        rows: pl.Series | None,
        blanks: Mapping[str, pl.Series],
        runtime: Runtime,
    ) -> pd.DataFrame:
        """These `rows` of the frame, or all, with the `edited` columns put in or added.

        `blanks` flags the cells of `long_floats` that are yet to be made NaN.
        """
        frame = self.frame if rows is None else _taken(self.frame, rows.to_numpy(), runtime)

        def array(cells: pl.Series) -> Any:
            if (name := cells.name) in blanks:
                values = np.concatenate([piece.to_numpy() for piece in cells.get_chunks()])
                values[np.flatnonzero(as_array(blanks[name]))] = np.nan
                return values
            if self._is_plain(name):
                return as_array(cells.alias(""))
            old = self._column(name) if rows is None else frame.iloc[:, self._places[name]]
            return replacement(old, self._readings[name], cells.alias(""))

        # Floats are copied quickest together, and pandas then takes them as one block.
        floats = [n for n, t in edited.schema.items() if t == pl.Float64 and self._is_plain(n)]
        floats = [name for name in floats if name not in blanks]
        block = pick(edited, floats).to_numpy(writable=True)
        whole = floats and floats == edited.columns == list(self._places)
        if whole and type(frame) is pd.DataFrame:
            # Views, or naming an axis of the result would name the input's too.
            index, labels = frame.index.view(), frame.columns.view()
            return pd.DataFrame(block, index, labels, copy=False).__finalize__(frame)
        arrays = dict.fromkeys(edited.columns) | dict(zip(floats, block.T))
        others = pick(edited, (name for name in arrays if arrays[name] is None))
        copied = others.height // (1 if any(dtype != pl.Boolean for dtype in others.dtypes) else 64)
        arrays.update(zip(others.columns, runtime.each(array, others, copied), strict=True))
        put = {self._places[n]: arrays.pop(n) for n in edited.columns if n in self._places}
        frame = _replaced(frame, put)
        return _with_columns(frame, arrays) if arrays else frame

    def _is_plain(self, name: str) -> bool:
        """Whether an output column may be a NumPy array."""
        return name not in self._places or not self._readings[name].copies

    def _column(self, name: str) -> Column:
        if name not in self._fetched:
            self._fetched[name] = _as_column(self.frame.iloc[:, self._places[name]])
        return self._fetched[name]

    def _prefetch(self, names: Collection[str]) -> None:
        """All columns together come several times as fast as one by one."""
        if 2 * len(names) <= len(self._places) or len(self._fetched) == len(self._places):
            return
        alike = len({*self.schema.values()}) == 1 and all(map(self._is_plain, self._places))
        if alike and (self.frame.size <= _FEW_CELLS or _is_one_array(self.frame)):
            columns = self.frame.to_numpy().T
        else:
            columns = (_as_column(column) for _, column in self.frame.items())
        self._fetched = dict(zip(self._places, columns))

    def _part(self, names: Sequence[str], rows: slice) -> _PandasPart:
        columns = {
            name: (_sliced(self._column(name), rows), self._readings[name]) for name in names
        }
        return _PandasPart(columns, len(range(self.rows)[rows]))

    @functools.cached_property
    def _row_bytes(self) -> float:
        others = [i for i, dtype in enumerate(self.schema.values()) if not dtype.is_numeric()]
        if self.rows <= _PROBED_ROWS or not others:
            return 8 * len(self.schema)
        spread = self.frame.iloc[
            np.linspace(0, self.rows - 1, _PROBED_ROWS, dtype=np.int64), others
        ]
        size = float(spread.memory_usage(index=False, deep=True).sum()) / _PROBED_ROWS
        return size + 8 * (len(self.schema) - len(others))


class Converted(FrameSource):
    """The columns of a pandas frame that some steps read, whole, and with NaN left as it is."""

    def __init__(self, frame: pl.DataFrame, original: PandasSource) -> None:
        self.frame, self.original = frame, original
        self.schema, self.rows = original.schema, original.rows
        self.categorical = original.categorical


def _as_column(column: pd.Series) -> Column:
    return column.to_numpy() if is_plain(column.dtype) else column


def _sliced(column: Column, rows: slice) -> Column:
    return column[rows] if isinstance(column, np.ndarray) else column.iloc[rows]


def _is_one_array(frame: pd.DataFrame) -> bool:
    """Whether `to_numpy` copies nothing."""
    head = frame.iloc[:1]
    return bool(np.may_share_memory(head.to_numpy(), head.to_numpy()))


def _taken(frame: pd.DataFrame, rows: NDArray[Any], runtime: Runtime) -> pd.DataFrame:
    if len(frame) < _LONG or type(frame) is not pd.DataFrame:
        return frame.take(rows)
    kept = np.zeros(len(frame), dtype=bool)
    kept[rows] = True

    def taken(column: pd.Series) -> Any:
        """Arrow copies the runs that a mask keeps, where NumPy is quicker by position."""
        array = column.to_numpy() if is_plain(column.dtype) else column.array
        return array[kept if isinstance(array, pd.arrays.ArrowExtensionArray) else rows]

    arrays = runtime.each(taken, [column for _, column in frame.items()], len(frame))
    return _assembled(frame, frame.index.take(rows), dict(enumerate(arrays)))


def _replaced(frame: pd.DataFrame, arrays: dict[int, Any]) -> pd.DataFrame:
    """A new frame, with these arrays at their places."""
    if arrays and len(arrays) == frame.shape[1] and type(frame) is pd.DataFrame:
        return _assembled(frame, frame.index.view(), arrays)  # far quicker than one at a time
    frame = frame.copy(deep=False)
    for place, array in arrays.items():
        frame.isetitem(place, _as_series(array, frame.index))
    return frame


def _assembled(like: pd.DataFrame, index: pd.Index, arrays: dict[int, Any]) -> pd.DataFrame:
    columns = {at: a if is_plain(a.dtype) else _as_series(a, index) for at, a in arrays.items()}
    whole = pd.DataFrame(columns, index, copy=False)
    whole.columns = like.columns.view()
    return whole.__finalize__(like)


def _as_series(array: Any, index: pd.Index) -> pd.Series:
    """As a bare array it would be copied, and objects would have their dtype inferred."""
    return pd.Series(array, index, array.dtype, copy=False)


def _with_columns(frame: pd.DataFrame, arrays: dict[str, Any]) -> pd.DataFrame:
    added = pd.DataFrame(arrays, frame.index, copy=False)
    if (levels := frame.columns.nlevels) > 1:
        added.columns = pd.MultiIndex.from_tuples((name, *[""] * (levels - 1)) for name in arrays)
    added.columns.names = frame.columns.names
    return pd.concat([frame, added], axis=1).__finalize__(frame)
