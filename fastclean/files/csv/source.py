"""A CSV file as a source."""

import copy
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import zip_longest
from typing import Any, Self

import polars as pl

from fastclean.errors import FileError
from fastclean.files.csv.block import Block
from fastclean.files.csv.evidence import Cells, is_value
from fastclean.files.csv.inference import Inference
from fastclean.files.csv.layout import find_layout
from fastclean.files.csv.parts import CsvPart, Grammar
from fastclean.files.csv.readings import Reading
from fastclean.files.on_disk import ParsedSource
from fastclean.files.options import ScanOptions
from fastclean.files.source import MAX_CHUNK_ROWS, ChunkSize, Part, TypeChanged
from fastclean.files.text import HEAD_BYTES, Piece, TextFile

LOOK_AHEAD_BYTES = 32 * 2**20
"""How far to read on for a column that the head leaves open."""
_SURVEY_BYTES = 4 * 2**20
_WITNESSES = 1000
_TOTALS = re.compile(
    r"\W*(?:(?:grand |sub-?)?totals?|totale|totaal|sum|summe|gesamt|合计|总计)\b(?![ \w-]{12})",
    re.I,
)


class CsvSource(ParsedSource):
    _rows_estimate: int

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
        self._survey_as_asked()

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
        # A little under, so that the limit on rows seldom cuts off a sliver.
        length = max(int(0.98 * rows * self._row_bytes), 2**16)
        for piece in self._pieces(self.layout.start, length, rows):
            if not self.streamed:
                cuts.append(replace(piece, data=None))
            yield CsvPart(piece, self.grammar)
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
        hinted._survey_as_asked()
        return hinted

    def _pieces(self, start: Piece, size: int, rows: int = MAX_CHUNK_ROWS) -> Generator[Piece]:
        footer, last = self._options.skip_footer, b""
        ends = self.layout.dialect.record_ends
        for piece in self.file.pieces(start, ends, size, rows, footer or self.layout.footer):
            last = (last + (piece.data or b"")[-4096:])[-4096:]
            yield piece
        if footer is None:
            self._look_for_totals(last)

    def _look_for_totals(self, ending: bytes) -> None:
        text = ending.decode(self.file.stored, "ignore")
        *above, last = text.rstrip(f'\r\n" {self.layout.dialect.separator}').splitlines() or [""]
        if _TOTALS.match(last) and above and not any(map(_TOTALS.match, above)):
            self._totals = last[:60]

    def _survey_as_asked(self) -> None:
        if self._options.infer != "all":
            return self._survey(LOOK_AHEAD_BYTES)
        # A wider dtype may not suit the cells above those that asked for it.
        witnesses = -1
        while witnesses < (witnesses := sum(map(len, self._witnesses.values()))):
            self._survey(None)

    def _survey(self, reach: int | None) -> None:
        """Infer from the head, then from what contradicts it.

        With a `reach`, that is only for the columns that the head leaves open, and only that far.
        """
        self._cuts: dict[ChunkSize, list[Piece]] = {}
        with closing(self._pieces(self.layout.start, HEAD_BYTES)) as pieces:
            head, rest = next(pieces, None), next(pieces, None)
        sample, rows = self._sample(head)
        inference = self._infer(sample)
        for piece in self._pieces(rest, _SURVEY_BYTES) if rest and self._in_doubt(reach) else ():
            if not (columns := self._in_doubt(reach)) or (reach and piece.offset > reach):
                break
            part = CsvPart(piece, self.grammar)
            block = part.block()
            while self._add_witnesses(sample, part, block, columns, rows):
                inference = self._infer(sample)
            rows += block.height
        self._rows_estimate = max(self._rows_estimate, rows) if rest else rows
        inference.check_date_format()

    def _in_doubt(self, reach: int | None) -> list[str]:
        return [n for n, each in self.grammar.readings.items() if each.rivals or reach is None]

    def _sample(self, head: Piece | None) -> tuple[dict[str, Cells], int]:
        names = self.layout.names
        part = CsvPart(head or replace(self.layout.start, data=b""), self.grammar)
        block = part.block()
        self._row_bytes = max(part.piece.size, 1) / max(block.height, 1)
        self._rows_estimate = int(self.file.size_estimate() / self._row_bytes)
        places = list(enumerate(part.lines(block), 1))
        cells = pl.DataFrame({str(n): c for n, c in enumerate(block.cells(range(len(names))))})
        texts = cells.select_seq(pl.all().unique(maintain_order=True).implode()).row(0)
        firsts = cells.select_seq(pl.all().arg_unique().implode()).row(0)
        sample = {}
        for name, distinct, rows in zip(names, texts, firsts):
            found = dict(zip(distinct, map(places.__getitem__, rows)))
            found.pop(None, None)
            found.update(self._witnesses[name])
            sample[name] = found
        return sample, block.height

    def _add_witnesses(
        self, sample: dict[str, Cells], part: CsvPart, block: Block, columns: list[str], above: int
    ) -> bool:
        """Add cells of a block that its columns' readings do not account for, if any are new."""
        readings = self.grammar.readings
        trials = [{n: readings[n] for n in columns if readings[n].dtype != pl.String}]
        doubts = {n: readings[n].rivals for n in columns if n not in trials[0]}
        for rivals in zip_longest(*doubts.values()):
            trials.append({name: rival for name, rival in zip(doubts, rivals) if rival})
        added = False
        for trial in trials:
            grammar = replace(self.grammar, readings={**readings, **trial})
            for name, cells in CsvPart(part.piece, grammar).read(block, list(trial))[1].items():
                distinct = cells.unique("text", keep="first", maintain_order=True)
                lines = part.lines(block)
                for row, text in distinct.head(_WITNESSES).iter_rows():
                    if text not in sample[name]:
                        place = above + row + 1, lines[row]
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
        places = [cells.get(name) for name, cells in sample.items()]
        in_every_column = len(places) > 2 and len(set(places)) == 1
        for (name, cells), place in zip(sample.items(), places):
            if place is None or is_value(name):
                continue
            others = (is_value(text) for text in cells if text != name)
            if in_every_column or (len(cells) > 2 and all(others)):
                raise FileError(
                    f"line {place[1]} of {self.file.path} is a second header. Remove it, read "
                    "the files that were joined with a glob, or pass skip_rows_after_header=0 to "
                    "read it as data."
                )
