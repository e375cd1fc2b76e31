"""Writing CSV: from values, or from a CSV source's own bytes."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fastclean.columns.names import pick
from fastclean.errors import ColumnError
from fastclean.files.csv.block import Block
from fastclean.files.csv.dialect import Dialect
from fastclean.files.csv.parts import CsvPart
from fastclean.files.csv.readings import Reading
from fastclean.files.csv.splice import as_fields, spliced
from fastclean.files.many import MemberPart
from fastclean.files.sink import Edited, TextSink
from fastclean.files.source import Part
from fastclean.files.spans import Buffer


@dataclass(frozen=True)
class CsvSink(TextSink):
    dialect: Dialect = field(default_factory=Dialect)
    decimal: str = "."

    def __post_init__(self) -> None:
        for name, dtype in self.schema.items():
            if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
                raise ColumnError(
                    f"CSV cannot hold column {name!r}, which is {dtype}. Write Parquet instead."
                )

    def _heading(self) -> bytes:
        return self._line(self._fields(self.schema.names()))

    def _fields(self, names: list[str]) -> list[str]:
        return as_fields(pl.Series(names), self.dialect).to_list() if names else []

    def _line(self, fields: list[str]) -> bytes:
        return (self.dialect.separator.join(fields) + self.dialect.newline).encode()

    def _text(self, chunk: Edited) -> Buffer:
        rows = chunk.rows().with_columns(pl.selectors.duration().dt.to_string("iso"))
        return self._written(rows)

    def _written(self, frame: pl.DataFrame, *, as_they_are: bool = False) -> bytes:
        text = io.BytesIO()
        frame.write_csv(
            text,
            include_header=False,
            separator=self.dialect.separator,
            line_terminator=self.dialect.newline,
            decimal_comma=self.decimal == ",",
            time_format="%H:%M:%S%.f",
            quote_style="never" if as_they_are else None,
        )
        return text.getvalue()


@dataclass(frozen=True)
class CopyingSink(CsvSink):
    """Rewrites only the cells that steps changed."""

    readings: Mapping[str, Reading] = field(default_factory=dict)
    """Of the source's columns."""
    header: tuple[str, ...] | None = ()
    """The first names, as the source wrote them. None if it has no header."""
    mark: bytes = b""
    copies_source = True

    def _heading(self) -> bytes:
        if self.header is None:
            return self.mark
        names = self._fields(self.schema.names()[len(self.header) :])
        return self.mark + self._line([*self.header, *names])

    def _text(self, chunk: Edited) -> Buffer:
        assert chunk.part
        numbers = {name: number for number, name in enumerate(self.readings)}
        changes, added = {}, []
        for name, touched in (chunk.touched or {}).items():
            if name in numbers:
                kept = touched if chunk.keep is None else touched & chunk.keep
                values = chunk.frame.get_column(name).alias("").filter(kept)
                rows = kept.alias("").arg_true().to_numpy().astype(np.int64)
                changes[numbers[name]] = rows, self.readings[name].write(values, self.decimal)
        for name in self.schema.names()[len(numbers) :]:
            values = chunk.frame.get_column(name).alias("")
            values = values if chunk.keep is None else values.filter(chunk.keep)
            added.append(Reading().write(values, self.decimal))
        return spliced(self._block(chunk.part), chunk.keep, changes, added)

    def _block(self, part: Part) -> Block:
        """A part's rows in the columns and dialect of the output."""
        names = list(self.readings)
        member = part if isinstance(part, MemberPart) else None
        own = member.part if member else part
        assert isinstance(own, CsvPart)
        block, found = own.block(), list(own.grammar.readings)
        if block.dialect == self.dialect and found == names:
            return block
        cells = pl.DataFrame(dict(zip(found, block.cells(range(len(found))))))
        cells = member.as_text(cells, names) if member else pick(cells, names)
        fields = [as_fields(each.alias(""), self.dialect).alias(each.name) for each in cells]
        data = self._written(pl.DataFrame(fields), as_they_are=True)
        return Block.of(data, self.dialect, len(names))
