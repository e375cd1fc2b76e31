"""Pieces of a CSV file, loaded as typed columns."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fastclean.columns.names import pick
from fastclean.errors import FileError
from fastclean.files.csv.block import Block
from fastclean.files.csv.dialect import Dialect
from fastclean.files.csv.readings import Dates, Numbers, Reading
from fastclean.files.exact import is_vast
from fastclean.files.source import Part, TypeChanged
from fastclean.files.text import BadText, Piece, line_ends
lazy from fastclean.files.csv.literals import read_literals

_TRUNCATED = (
    "has too few fields and no line end, so the file looks truncated. If it is whole, end the "
    "line, or pass skip_footer=1 to leave it out."
)


@dataclass(frozen=True)
class Grammar:
    """All that it takes to read any piece of one file."""

    dialect: Dialect
    readings: Mapping[str, Reading]
    spare: int
    short_lines: list[int] = field(default_factory=list)
    """The first short row of each piece that has one, as far as this process has read."""


@dataclass(eq=False)
class CsvPart(Part):
    piece: Piece
    grammar: Grammar
    _block: Block | None = None

    def block(self) -> Block:
        """Kept, since a sink that copies text needs it again."""
        self._block = self._block or self._split()
        return self._block

    def _split(self) -> Block:
        data, grammar = self.piece.read(), self.grammar
        with self.piece.blaming(data):
            block = Block.of(data, grammar.dialect, len(grammar.readings), grammar.spare)
            if len(block.short):
                if block.short[0] == block.height - 1 and not data.endswith((b"\n", b"\r")):
                    raise BadText(block.origins[-1], _TRUNCATED)
                grammar.short_lines.append(self.lines(block)[block.short[0]])
        return block

    def lines(self, block: Block) -> list[int]:
        """The line of the file on which each row starts."""
        before = np.searchsorted(line_ends(self.piece.read(), ended=True), block.origins, "right")
        lines: list[int] = (self.piece.line + before).tolist()
        return lines

    def load(self, columns: Sequence[str]) -> pl.DataFrame:
        block = self.block()
        frame, misfits = self.read(block, columns)
        for name, cells in misfits.items():
            row, text = cells.row(0)
            raise TypeChanged(
                f"column {name!r} of {self.piece.file.path} holds {text[:80]!r} on line "
                f"{self.lines(block)[row]}, which would be lost or changed as "
                f"{self.grammar.readings[name].dtype}, the dtype of its first rows. Give its dtype "
                "in schema=, or pass infer='all'."
            )
        return pick(frame, columns) if columns else pl.DataFrame(height=block.height)

    def read(
        self, block: Block, columns: Sequence[str]
    ) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
        """The values, and for each column that has any, the rows and texts that do not fit."""
        readings = self.grammar.readings
        numbers = {name: number for number, name in enumerate(readings)}
        read = _by_kernel if block.by_kernel(len(columns)) else _by_polars
        wanted = {numbers[name]: readings[name] for name in columns}
        values, misfits = [], {}
        for name, (cells, odd) in zip(columns, read(block, wanted)):
            values.append(cells.alias(name))
            if odd is not None:
                misfits[name] = odd
        if values and len(values[0]) != block.height:
            raise FileError(
                f"cannot tell the rows of {self.piece.file.path} apart. Check quote_char=."
            )
        return pl.DataFrame(values), misfits


_Column = tuple[pl.Series, pl.DataFrame | None]
"""Values, and any rows and texts that do not fit."""


def _by_kernel(block: Block, readings: Mapping[int, Reading]) -> Iterator[_Column]:
    """Simple numbers and dates straight from their bytes, and the rest from text."""
    literal = {n: each for n, each in readings.items() if _is_literal(each, block, n)}
    found = read_literals(block, literal)
    for number, reading in readings.items():
        if number not in found:
            yield _from_text(reading, block.text(number))
            continue
        values, left = found[number]
        odd = None
        if len(left):
            patch, odd = _from_text(reading, block.text(number, left))
            values = values.scatter(left, patch)
        yield values, None if odd is None else odd.with_columns(row=left[odd["row"]])


def _by_polars(block: Block, readings: Mapping[int, Reading]) -> Iterator[_Column]:
    for reading, cells in zip(readings.values(), _parse(block, readings)):
        yield _from_text(reading, cells) if cells.dtype == pl.String else (cells, None)


def _from_text(reading: Reading, text: pl.Series) -> _Column:
    values, rows = reading.read(text)
    return values, pl.DataFrame({"row": rows, "text": text.gather(rows)}) if len(rows) else None


def _parse(block: Block, readings: Mapping[int, Reading]) -> list[pl.Series]:
    """Numbers where Polars can be trusted with them, which is quicker, and otherwise text."""
    dtypes = {
        number: each.dtype if each.native and _is_literal(each, block, number) else pl.String()
        for number, each in readings.items()
    }
    text = [number for number, dtype in dtypes.items() if dtype == pl.String]
    if len(text) < len(dtypes) and block.is_plain(text):
        with suppress(pl.exceptions.ComputeError):
            columns = dict(zip(readings, block.parsed(dtypes)))
            vast = [number for number, values in columns.items() if is_vast(values)]
            return list((columns | dict(zip(vast, block.cells(vast)))).values())
    return block.cells(list(readings))


def _is_literal(reading: Reading, block: Block, column: int) -> bool:
    """Whether a cell that looks like a simple number or date is that, and says nothing more."""
    if not isinstance(reading, Numbers):
        return isinstance(reading, Dates) and not reading.nulls
    if reading.nulls or reading.dtype not in (pl.Int64, pl.Float64) or block.edges.coded[column]:
        return False
    # A column that may yet hold versions is watched as text from its first 1.10 on.
    return reading.tenths is None or not (reading.tenths or block.has_ending(column, b".10"))
