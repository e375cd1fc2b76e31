"""Newline-delimited JSON, in and out."""

import codecs
import copy
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from fastclean.columns.names import col, pick
from fastclean.errors import ColumnError, FileError
from fastclean.files.exact import finer_than, is_vast, loses_digits
from fastclean.files.on_disk import ParsedSource
from fastclean.files.options import ScanOptions
from fastclean.files.sink import Edited, TextSink
from fastclean.files.source import MAX_CHUNK_ROWS, ChunkSize, Part, TypeChanged
from fastclean.files.text import HEAD_BYTES, Piece, TextFile

_LONG_INTEGER = re.compile(rb"[^.0-9][0-9]{16}").search


@dataclass(eq=False)
class NdjsonPart(Part):
    piece: Piece
    schema: pl.Schema
    """As the file's own values have it."""
    given: Mapping[str, pl.DataType]

    def load(self, columns: Sequence[str]) -> pl.DataFrame:
        # With a schema, Polars would drop keys that it has not been told of, and cut 1.5 to 1.
        frame = _parse(self.piece)
        if _widest(self.schema, frame.schema, self.piece) != self.schema:
            raise TypeChanged(
                f"the keys or types in {self.piece.file.path} change after line {self.piece.line}. "
                "Pass infer='all', and give any dtype that you want in schema=."
            )
        # Text is taken from the file, since a number that has been a float may have lost digits.
        texts = {name: dtype for name, dtype in self.given.items() if dtype == pl.String}
        wanted = pl.Schema({**self.schema, **texts})
        if any(frame.schema.get(name, pl.Null) not in (wanted[name], pl.Null) for name in columns):
            frame = _parse(self.piece, wanted)
        for name in frame.schema.keys() & columns:
            self._check_exact(name, frame.get_column(name).alias(""))
        found = {name: col(name) if name in frame else pl.lit(None) for name in columns}
        try:
            frame = frame.with_columns(
                self._typed(name, values, wanted[name]) for name, values in found.items()
            )
        except pl.exceptions.PolarsError as error:
            raise FileError(f"schema= does not suit {self.piece.file.path}: {error}") from None
        return pick(frame, columns) if columns else pl.DataFrame(height=frame.height)

    def _check_exact(self, name: str, values: pl.Series) -> None:
        dtype, column = self.given.get(name), f"column {name!r} of {self.piece.file.path}"
        if dtype is None:
            if any(map(is_vast, _leaves(values))) and (found := _long_integer(self.piece, name)):
                raise FileError(
                    f"{column} holds {found}, which would lose digits among its fractions. "
                    "Give it a dtype in schema=: text keeps them, and a float rounds them."
                )
        elif dtype.is_integer() and values.dtype.is_float():
            if (values % 1 != 0).any():
                raise FileError(f"column {name!r} holds fractions. Change its dtype in schema=.")
            if is_vast(values) and (found := _long_integer(self.piece, name)):
                raise FileError(
                    f"{column} holds {found} among floats. Read it as text with schema=."
                )
        elif dtype.is_temporal() and values.dtype == pl.String:
            for text in values.filter(values.str.contains(finer_than(dtype))):
                raise FileError(f"{column} holds {text!r}, too fine for {dtype}. Change schema=.")

    def _typed(self, name: str, values: pl.Expr, parsed: pl.DataType) -> pl.Expr:
        dtype, values = self.given.get(name), values.cast(parsed).alias(name)
        if isinstance(dtype, pl.Date | pl.Datetime | pl.Time) and parsed == pl.String:
            return values.str.strptime(dtype, "%Y-%m-%d" if dtype == pl.Date else None)
        return values if dtype is None else values.cast(dtype)


class NdjsonSource(ParsedSource):
    def __init__(self, file: TextFile, options: ScanOptions) -> None:
        super().__init__(file.path)
        self.file, self.streamed, self._options = file, file.streamed, options
        self._survey(whole=options.infer == "all")

    def parts(self, size: ChunkSize, columns: Sequence[str]) -> Iterator[Part]:
        # Parsed JSON takes several times the room of its text.
        for piece in self._pieces(max(size.bytes // 4, 2**16), size.rows):
            yield NdjsonPart(piece, self._found, self._given)

    def rows_estimate(self) -> int:
        return self._rows_estimate

    def widened(self, error: TypeChanged) -> Self:
        self.check_unchanged()
        wider = copy.copy(self)
        wider._survey(whole=True)
        if wider._found == self._found:
            raise error
        return wider

    def why_text(self, column: str) -> str:
        return (
            f"column {column!r} holds JSON strings, so it is text. Give it a dtype in schema=, or "
            "convert it with ToNumber."
        )

    def _pieces(self, size: int, rows: int = MAX_CHUNK_ROWS) -> Iterator[Piece]:
        return self.file.pieces(Piece(self.file, 0), lambda _, lines: lines, size, rows)

    def _survey(self, whole: bool) -> None:
        self._found, rows, size = pl.Schema(), 0, 0
        for piece in self._pieces(HEAD_BYTES):
            frame = _parse(piece)
            self._found = _widest(self._found, frame.schema, piece)
            rows, size = rows + frame.height, size + piece.size
            if self._found and not whole:
                break
        if not self._found:
            raise FileError(f"{self.file.path} is empty: it has no columns.")
        self._rows_estimate = rows * max(self.file.size_estimate(), size) // size
        too_long = {name: pl.String() for name, dtype in self._found.items() if dtype == pl.Int128}
        self._given = too_long | self._options.dtypes(self._found)
        self.schema = pl.Schema({**self._found, **self._given})


def _parse(piece: Piece, schema: pl.Schema | None = None) -> pl.DataFrame:
    data = piece.read().removeprefix(codecs.BOM_UTF8).lstrip()
    if not data:
        return pl.DataFrame()
    if b"\r" in data:
        data = b"\n".join(data.splitlines())
    try:
        return pl.read_ndjson(data, schema=schema, infer_schema_length=None)
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        fault = _fault(piece) or f"a key holds values that no one column can ({reason})"
        raise FileError(f"cannot read {piece.file.path}: {fault}.") from None


def _fault(piece: Piece) -> str | None:
    """Polars does not say which line it could not read."""
    for number, line in enumerate(piece.read().splitlines(), piece.line):
        words: list[str] = []
        try:
            if line.strip() and not isinstance(json.loads(line, parse_constant=words.append), dict):
                return f"line {number} is not a JSON object"
        except ValueError, RecursionError:
            start = line[:40].decode(errors="ignore")
            return (
                f"line {number}, which starts {start!r}, is not whole JSON. The file may be "
                "truncated, or not have one object on each line"
            )
        if words:
            return f"line {number} holds {words[0]}, which is not JSON. Write null in its place"
    return None


def _long_integer(piece: Piece, key: str) -> str | None:
    """The first under this key that a float cannot hold, and its line."""
    for number, line in enumerate(piece.read().splitlines(), piece.line):
        if _LONG_INTEGER(line):
            integers: list[str] = []
            json.loads(json.dumps(json.loads(line).get(key)), parse_int=integers.append)
            for integer in filter(loses_digits, integers):
                return f"{integer} on line {number}"
    return None


def _leaves(values: pl.Series) -> Iterator[pl.Series]:
    if values.dtype == pl.Struct:
        for field in values.struct.unnest():
            yield from _leaves(field.alias(""))
    elif values.dtype.is_nested():
        yield from _leaves(values.explode())
    else:
        yield values


def _widest(known: pl.Schema, found: pl.Schema, piece: Piece) -> pl.Schema:
    try:
        frames = [pl.DataFrame(schema=known), pl.DataFrame(schema=found)]
        return pl.concat(frames, how="diagonal_relaxed").schema
    except pl.exceptions.PolarsError as error:
        raise FileError(
            f"a key of {piece.file.path} changes its type after line {piece.line}: {error}."
        ) from None


class NdjsonSink(TextSink):
    def _text(self, chunk: Edited) -> bytes:
        rows, text = chunk.rows(), io.BytesIO()
        for column in rows:
            for values in _leaves(column.alias("")):
                _check_is_json(column.name, values)
        rows.write_ndjson(text)
        return text.getvalue()


def _check_is_json(name: str, values: pl.Series) -> None:
    """Polars would write an infinity as null, and panic at bytes."""
    if values.dtype in (pl.Binary, pl.Object):
        raise ColumnError(f"JSON cannot hold the bytes or objects in {name!r}. Write Parquet.")
    if values.dtype.is_float() and values.is_infinite().any():
        raise ColumnError(
            f"JSON cannot hold the infinite values in {name!r}. Write Parquet or CSV, or remove "
            "them with a step such as ValidRange."
        )
