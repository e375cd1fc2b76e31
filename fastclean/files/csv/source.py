"""A CSV file as a source."""

import copy
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, Self

import polars as pl

from fastclean.errors import FileError
from fastclean.files.csv.block import Block
from fastclean.files.csv.inference import Cells, Inference, Place, is_value
from fastclean.files.csv.layout import find_layout
from fastclean.files.csv.parts import CsvPart, Grammar
from fastclean.files.csv.readings import Reading
from fastclean.files.on_disk import ParsedSource
from fastclean.files.options import ScanOptions
from fastclean.files.source import MAX_CHUNK_ROWS, ChunkSize, Part, TypeChanged
from fastclean.files.text import HEAD_BYTES, Piece, TextFile

LOOK_AHEAD_BYTES = 32 * 2**20
"""How far to read on for a column that the head leaves open."""
_WITNESSES = 1000
_TOTALS = re.compile(
    r"\W*(?:(?:grand |sub-?)?totals?|totale|totaal|sum|summe|gesamt|合计|总计)\b(?![ \w-]{12})",
    re.I,
)


class CsvSource(ParsedSource):
    def __init__(
        self,
        file: TextFile,
        options: ScanOptions,
        hints: Mapping[str, Any],
        notes: Sequence[str] = (),
    ) -> None:
        super().__init__(file.path)
        self.file, self.streamed = file, file.streamed
        self.layout = find_layout(file, options)
        self._opening_notes = [*notes, *self.layout.notes]
        self._options, self._hints = options, hints
        self._totals: str | None = None
        text = dict.fromkeys(self.layout.names, Reading())
        self.grammar = Grammar(self.layout.dialect, text, self.layout.spare)
        self._witnesses: dict[str, Cells] = {name: {} for name in text}
        """Cells from past the head that showed its readings to be wrong."""
        self._survey(None if options.infer == "all" else LOOK_AHEAD_BYTES)

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        notes = list(self._opening_notes)
        if self._options.encoding is None and not self.file.encoding.startswith("utf"):
            notes.append(f"read as {self.file.encoding}. If text looks wrong, pass encoding=.")
        if short := self.grammar.short_lines:
            notes.append(
                f"short rows, from line {min(short)}, have fewer fields than the header. "
                "Their last cells are read as missing."
            )
        if self._totals:
            notes.append(
                f"the last row, {self._totals!r}, looks like a totals row, and is read as data. "
                "To leave it out, pass skip_footer=1."
            )
        return [f"{self.file.path.name}: {note}" for note in notes]

    def parts(self, size: ChunkSize, columns: Sequence[str]) -> Iterator[Part]:
        if size in self._cuts:
            yield from (CsvPart(piece, self.grammar) for piece in self._cuts[size])
            return
        rows = size.rows_at(self._row_bytes + 16 * len(self.schema))
        cuts = []
        for piece in self._pieces(max(int(0.98 * rows * self._row_bytes), 2**16), rows):
            if not self.streamed:
                cuts.append(piece.portable())
            yield CsvPart(piece.portable(), self.grammar)
        if not self.streamed:
            self._cuts[size] = cuts

    def rows_estimate(self) -> int:
        return self._rows_estimate

    def why_text(self, column: str) -> str | None:
        return self.grammar.readings[column].why

    def widened(self, error: TypeChanged) -> Self:
        self.check_unchanged()
        wider = copy.copy(self)
        wider._survey(None)
        if wider.grammar.readings == self.grammar.readings:
            raise error
        return wider

    def with_hints(self, hints: Mapping[str, Any]) -> Self:
        hinted = copy.copy(self)
        hinted._hints = hints
        hinted._survey(None if self._options.infer == "all" else LOOK_AHEAD_BYTES)
        return hinted

    def _pieces(self, size: int, rows: int = MAX_CHUNK_ROWS) -> Generator[Piece, None, None]:
        footer, last = self._options.skip_footer, b""
        ends = self.layout.dialect.record_ends
        for piece in self.file.pieces(self.layout.start, ends, size, rows, footer or 0):
            last = (last + bytes((piece.data or b"")[-4096:]))[-4096:]
            yield piece
        if footer is None:
            self._look_for_totals(last)

    def _look_for_totals(self, ending: bytes) -> None:
        text = ending.decode(self.file.stored, "ignore")
        *above, last = text.rstrip(f'\r\n" {self.layout.dialect.separator}').splitlines() or [""]
        if _TOTALS.match(last) and above and not any(map(_TOTALS.match, above)):
            self._totals = last[:60]

    def _survey(self, reach: int | None) -> None:
        """Infer from the head, then from what contradicts it.

        With a `reach`, that is only for the columns that the head leaves open, and only that far.
        """
        self._cuts: dict[ChunkSize, list[Piece]] = {}
        with closing(self._pieces(HEAD_BYTES)) as pieces:
            head = next(pieces, None)
            sample, rows = self._sample(head)
            inference = self._infer(sample)
            for piece in pieces:
                readings = self.grammar.readings
                columns = [n for n, each in readings.items() if each.rivals or reach is None]
                if not columns or (reach is not None and piece.offset > reach):
                    break
                part = CsvPart(piece, self.grammar)
                block = part.block()
                while self._add_witnesses(sample, part, block, columns, rows):
                    inference = self._infer(sample)
                rows += block.height
            else:
                self._rows_estimate = rows
        inference.check_date_format()

    def _sample(self, head: Piece | None) -> tuple[dict[str, Cells], int]:
        names = self.layout.names
        part = CsvPart(head or replace(self.layout.start, data=b""), self.grammar)
        block = part.block()
        self._row_bytes = max(part.piece.size, 1) / max(block.height, 1)
        self._rows_estimate = int(self.file.size_estimate() / self._row_bytes)
        places = [Place(row, line) for row, line in enumerate(part.lines(block), 1)]
        sample = {}
        for name, cells in zip(names, block.cells(range(len(names)))):
            rows = cells.arg_unique()
            firsts = zip(cells.gather(rows).to_list(), rows.to_list())
            sample[name] = {text: places[row] for text, row in firsts if text is not None}
            sample[name] |= self._witnesses[name]
        return sample, block.height

    def _add_witnesses(
        self, sample: dict[str, Cells], part: CsvPart, block: Block, columns: list[str], above: int
    ) -> bool:
        """Add cells of a block that its columns' readings do not account for, if any are new."""
        readings = self.grammar.readings
        trials = [{n: readings[n] for n in columns if readings[n].dtype != pl.String}]
        doubts = {n: readings[n].rivals for n in columns if n not in trials[0]}
        trials += [{n: each[i] for n, each in doubts.items() if i < len(each)} for i in range(2)]
        added = False
        for trial in trials:
            grammar = replace(self.grammar, readings={**readings, **trial})
            for name, cells in CsvPart(part.piece, grammar).read(block, list(trial))[1].items():
                distinct = cells.unique("text", keep="first", maintain_order=True)
                lines = part.lines(block)
                for row, text in distinct.head(_WITNESSES).iter_rows():
                    if text not in sample[name]:
                        place = Place(above + row + 1, lines[row])
                        sample[name][text] = self._witnesses[name][text] = place
                        added = True
        return added

    def _infer(self, sample: Mapping[str, Cells]) -> Inference:
        self._check_for_second_header(sample)
        dialect = self.layout.dialect
        inference = Inference(sample, self._options, self._hints, dialect.separator)
        self.grammar = replace(self.grammar, readings=inference.readings)
        self.schema = pl.Schema({name: each.dtype for name, each in inference.readings.items()})
        self.detected = {
            "encoding": self.file.encoding,
            "separator": dialect.separator,
            "skip_rows": self.layout.skipped,
            **inference.detected(),
        }
        return inference

    def _check_for_second_header(self, sample: Mapping[str, Cells]) -> None:
        """Files that were joined end to end repeat their header among the rows."""
        if self._options.schema is not None or self._options.skip_rows_after_header == 0:
            return
        for name, cells in sample.items():
            if name in cells and len(cells) > 1 and not is_value(name):
                others = [other[n] for n, other in sample.items() if n in other]
                words = (text for text in cells if text != name and not is_value(text))
                if others.count(cells[name]) > 1 or next(words, None) is None:
                    raise FileError(
                        f"line {cells[name].line} of {self.file.path} is a second header. Remove "
                        "it, read the files that were joined with a glob, or pass "
                        "skip_rows_after_header=0 to read it as data."
                    )
