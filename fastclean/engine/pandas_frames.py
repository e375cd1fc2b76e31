"""pandas frames as sources, and the way back. Only the columns that are read are converted."""

import functools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from fastclean.columns.names import col, frame_of
from fastclean.engine.pandas_columns import Reading, as_array, is_plain, replacement
from fastclean.engine.runtime import Runtime
from fastclean.errors import ColumnError
from fastclean.files.source import ChunkSize, FrameSource, Part, Source

_PROBED_ROWS = 256
_MANY_ROWS = 2**13
_WORTH_THREADS = 2**20  # cells


@dataclass(eq=False)
class _PandasPart(Part):
    columns: dict[str, tuple[pd.Series, Reading]]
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
        self._fetched: dict[str, pd.Series] = {}
        self._readings = {
            name: Reading.of(dtype, functools.partial(self._column, name))
            for name, dtype in zip(self._places, frame.dtypes.tolist())
        }
        self.schema = pl.Schema({n: r.dtype for n, r in self._readings.items()}, check_dtypes=False)
        self.categorical = frozenset(
            name
            for name, reading in self._readings.items()
            if reading.categories is not None and reading.dtype.is_numeric()
        )

    def parts(self, size: ChunkSize, columns: Sequence[str]) -> Iterator[Part]:
        step = size.rows_at(self._row_bytes)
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
            if name in cells or reading.dtype.is_numeric():
                return reading.read(column, nan_to_null=False).alias(name)
            missing = np.asarray(column.array.isna())
            return pl.Series(np.ma.MaskedArray(missing.view(np.uint8), missing)).alias(name)

        names = [name for name in self._places if name in cells or name in gaps]
        if 2 * len(names) > len(self._places):  # several times as fast as one by one
            self._fetched = dict(zip(self._places, (column for _, column in self.frame.items())))
        copied = self.rows * any(self._readings[name].copies for name in names)
        return Converted(frame_of(runtime.each(read, names, copied), self.rows), self)

    def output(self, name: str, dtype: pl.DataType) -> pl.Expr:
        """A column to be `restored`. Nulls turn into NaN quickest while they are in cache."""
        plain = name not in self._places or is_plain(self._column(name).dtype)
        many = self.rows >= _MANY_ROWS
        return col(name).fill_null(math.nan) if many and plain and dtype.is_float() else col(name)

    def restored(
        self, edited: pl.DataFrame, rows: pl.Series | None, runtime: Runtime
    ) -> pd.DataFrame:
        """These `rows` of the frame, or all, with the `edited` columns put in or added."""
        frame = self.frame if rows is None else self._taken(rows, runtime)

        def array(cells: pl.Series) -> Any:
            if (name := cells.name) not in self._places:
                return as_array(cells.alias(""))
            old = self._column(name) if rows is None else frame.iloc[:, self._places[name]]
            return replacement(old, self._readings[name], cells.alias(""))

        copied = edited.height // (1 if any(dtype != pl.Boolean for dtype in edited.dtypes) else 64)
        arrays = dict(zip(edited.columns, runtime.each(array, edited, copied), strict=True))
        put = {
            self._places[name]: arrays.pop(name) for name in edited.columns if name in self._places
        }
        frame = _replaced(frame, put, shared=rows is None)
        return _with_columns(frame, arrays) if arrays else frame

    def _column(self, name: str) -> pd.Series:
        if name not in self._fetched:
            self._fetched[name] = self.frame.iloc[:, self._places[name]]
        return self._fetched[name]

    def _taken(self, rows: pl.Series, runtime: Runtime) -> pd.DataFrame:
        frame, places = self.frame, rows.to_numpy()
        if len(places) * len(self.schema) < _WORTH_THREADS:
            return frame.take(places)
        step = -(-len(self.schema) // (2 * runtime.threads))
        pieces = [frame.iloc[:, at : at + step] for at in range(0, len(self.schema), step)]
        taken = [*runtime.each(lambda piece: piece.take(places), pieces, _WORTH_THREADS)]
        # With one index between them, they need no aligning.
        return pd.concat([piece.set_axis(taken[0].index) for piece in taken], axis=1)

    def _part(self, names: Sequence[str], rows: slice) -> _PandasPart:
        columns = {name: (self._column(name).iloc[rows], self._readings[name]) for name in names}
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


def _replaced(frame: pd.DataFrame, arrays: dict[int, Any], shared: bool) -> pd.DataFrame:
    """A new frame, with these arrays at their places."""

    def column(array: Any) -> pd.Series:
        """As a bare array it would be copied, and objects would have their dtype inferred."""
        return pd.Series(array, frame.index, array.dtype, copy=False)

    if arrays and len(arrays) == frame.shape[1] and type(frame) is pd.DataFrame:
        columns = {at: new if is_plain(new.dtype) else column(new) for at, new in arrays.items()}
        whole = pd.DataFrame(columns, frame.index, copy=False)  # far quicker than one at a time
        whole.columns = frame.columns
        return whole.__finalize__(frame)
    frame = frame.copy(deep=False) if shared else frame
    for place, array in arrays.items():
        frame.isetitem(place, column(array))
    return frame


def _with_columns(frame: pd.DataFrame, arrays: dict[str, Any]) -> pd.DataFrame:
    added = pd.DataFrame(arrays, frame.index, copy=False)
    if (levels := frame.columns.nlevels) > 1:
        added.columns = pd.MultiIndex.from_tuples((name, *[""] * (levels - 1)) for name in arrays)
    added.columns.names = frame.columns.names
    return pd.concat([frame, added], axis=1).__finalize__(frame)
