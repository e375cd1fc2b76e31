"""Finding the table in a file's head: its separator, its header and where its rows begin."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from fastclean.errors import FileError
from fastclean.files.csv.dates import is_date
from fastclean.files.csv.dialect import Dialect
from fastclean.files.csv.evidence import is_value
from fastclean.files.csv.numbers import is_number
from fastclean.files.csv.readings import MARKERS
from fastclean.files.formats import Format, format_of
from fastclean.files.options import ScanOptions
from fastclean.files.text import Piece, TextFile

MAX_COLUMNS = 20_000
_SEPARATORS = "\t;|,"
"""Where two split the head equally well, the first is the less likely to be part of a value."""
_RECORDS = 200
_YEAR = re.compile("(19|20)[0-9][0-9](-[0-9-]+)?").fullmatch


class Record(NamedTuple):
    start: int
    end: int
    raw: list[str]
    """Its fields as written."""
    cells: list[str]

    @property
    def extent(self) -> int:
        """Its fields, up to the last that holds something."""
        extent = len(self.cells)
        while extent and not self.cells[extent - 1]:
            extent -= 1
        return extent

    @property
    def is_comment(self) -> bool:
        """Names such as `#` and `# of beds` count things."""
        first = self.cells[0]
        return first.startswith("#") and not (self.extent > 1 and re.match("#$|# of ", first))

    @property
    def has_values(self) -> bool:
        return any(map(is_value, self.cells))

    @property
    def has_values_but_years(self) -> bool:
        values = list(filter(is_value, self.cells))
        return len(values) == 1 or not all(map(_YEAR, values))


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    names: tuple[str, ...]
    header: tuple[str, ...] | None
    """The names as they were written."""
    spare: int
    """How many empty fields a row may have after its last."""
    start: Piece
    """Where the rows begin."""
    skipped: int
    """Lines above the header."""
    footer: int
    """Lines at the end that are plainly no rows."""
    notes: tuple[str, ...]


def find_layout(file: TextFile, options: ScanOptions) -> Layout:
    likely = "\t" if (format_of(file.path) or Format("CSV")).kind == "TSV" else ","
    head = file.head()
    mark = len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)
    text = Piece(file, 0, data=head[mark:]).read().decode()
    if re.match(r"[^\r\n]*\0", text):
        raise FileError(f"{file.path} is not {file.encoding} text. Check its format and encoding=.")
    top = _after_lines(text, 0, options.skip_rows or 0)
    if declared := re.match(r'"?sep=(.)"?[^\w\r\n]*?(?:\r\n?|\n)', text, re.I):
        top = max(top, declared.end())
    if fence := re.fullmatch(r"(\s*```\w*\s+).*[\r\n]```[\r\n]*", text, re.S):  # Markdown's
        top, text = max(top, fence.end(1)), text.rstrip().removesuffix("```")
    separator = options.separator or (declared[1] if declared and declared[1].isascii() else None)
    dialect = Dialect(separator or _separator(text, top, options, likely), options.quote_char)
    records = list(islice((r for r in _records(text, top, dialect) if r.extent), _RECORDS))
    if not records:
        raise FileError(f"{file.path} is empty: it has no header and no rows.")
    index = 0 if options.skip_rows is not None else _first_of_table(records, options.has_header)
    first, rows = records[index], records[index + options.has_header :]
    start = first.end if options.has_header else first.start
    start = _after_lines(text, start, options.skip_rows_after_header or 0)
    rows = [row for row in rows if row.start >= start]
    width, spare = _width(first, rows)
    if width > MAX_COLUMNS:
        raise FileError(f"{file.path} has more columns than the limit of {MAX_COLUMNS:,}.")
    skipped = _count_lines(text[: first.start])
    if options.has_header:
        _check_header(first, rows, options, f"line {skipped + 1} of {file.path}")
    names, notes = _names(first.cells[:width] if options.has_header else [""] * width)
    if index:
        title = text[records[0].start : records[0].end].strip()[:60]
        notes.append(
            f"skipped {skipped} title line{'s' * (skipped > 1)} above the table, from {title!r}. "
            "To choose the header, pass skip_rows=."
        )
    newline = "\r\n" if text[: first.end].endswith("\r\n") else "\n"
    quotes_all = bool(rows) and all(
        raw.strip()[:1] == dialect.quote for row in rows for raw in row.raw[:width]
    )
    offset = mark + file.size_of(text[:start])
    return Layout(
        Dialect(dialect.separator, dialect.quote, newline, quotes_all),
        names,
        tuple(first.raw[:width]) if options.has_header else None,
        spare,
        Piece(file, offset, line=_count_lines(text[:start]) + 1),
        skipped,
        int(bool(fence)),
        tuple(notes),
    )


def _records(text: str, at: int, dialect: Dialect) -> Iterator[Record]:
    separator, quote = re.escape(dialect.separator), dialect.quote or "\0"
    quoted = "[{0}]*+{1}((?:[^{1}]++|{1}{1})*+){1}[{0}]*+".format(dialect.padding, re.escape(quote))
    field = re.compile(rf"({quoted}|[^{separator}\r\n]*+)({separator}|\r\n?|\n|\Z)")
    unquoted = re.compile(rf"([^{re.escape(quote)}\r\n]*+)(?:\r\n?|\n|\Z)")
    start, raw, cells = at, list[str](), list[str]()
    while at < len(text) or raw:
        if not raw and (line := unquoted.match(text, at)):
            fields = line[1].split(dialect.separator, 2 * MAX_COLUMNS)
            yield Record(at, line.end(), fields, list(map(str.strip, fields)))
            start = at = line.end()
            continue
        match = field.match(text, at)
        assert match
        whole, inner, ending = match.groups()
        raw.append(whole)
        cells.append((whole if inner is None else inner.replace(quote * 2, quote)).strip())
        at = match.end()
        if ending != dialect.separator or len(raw) > 2 * MAX_COLUMNS:
            yield Record(start, at, raw, cells)
            if ending == dialect.separator:
                return
            start, raw, cells = at, [], []


def _separator(text: str, top: int, options: ScanOptions, likely: str) -> str:
    scores = {}
    for separator in _SEPARATORS:
        if separator not in text or separator == options.quote_char:
            continue
        records = _records(text[: top + 2**18], top, Dialect(separator, options.quote_char))
        found = [record for record in islice(records, _RECORDS) if record.extent]
        found = [record for record in found if not record.is_comment] or found
        if separator == "," and _has_decimal_commas(found):
            return ";"
        if not (split := _split(found)):
            continue
        # Rows count twice if they agree, and a separator that misses the header loses ties.
        torn = {record.start for record in _torn(found, text, options.quote_char)}
        widths = Counter(len(record.raw) for record in split if record.start not in torn)
        scores[separator] = max(widths.values(), default=0) + widths.total() - split[0].has_values
    return max(scores, key=scores.__getitem__) if scores else likely


def _torn(found: Sequence[Record], text: str, quote: str | None) -> Iterator[Record]:
    """The lines of a quoted cell, which pass for rows under the wrong separator."""
    if quote is None:
        return
    opening, inside = re.compile(f"(?:^|[{_SEPARATORS}]){re.escape(quote)}"), False
    for record in found:
        line, was_inside = text[record.start : record.end], inside
        if line.count(quote) % 2:
            inside = not inside and bool(opening.search(line))
        if inside or was_inside:
            yield record


def _split(found: Sequence[Record]) -> list[Record]:
    """The records with several fields, unless they are so few that they only hold a stray mark."""
    split = [record for record in found if len(record.raw) > 1]
    if not split or len(split) * 2 > len(found):
        return split
    is_header = split[0] is found[0] and not split[0].has_values
    under_titles = len(split) > 1 and list(found[-len(split) :]) == split
    return split if is_header or under_titles else []


def _has_decimal_commas(found: Sequence[Record]) -> bool:
    """Whether it is one named column of numbers such as 1,5."""
    rows = [",".join(record.raw) for record in found[1:]]
    numbers = all(is_value(row) or row.lower() in MARKERS for row in rows)
    return numbers and "," in "".join(rows) and len(found[0].raw) == 1


def _first_of_table(records: Sequence[Record], has_header: bool) -> int:
    """The index of the first record that is no title or comment."""
    plain = [record for record in records if not record.is_comment] or records
    width = Counter([len(record.raw) for record in _split(plain)] or [1]).most_common(1)[0][0]
    extent = max((record.extent for record in plain if len(record.raw) == width), default=1)
    if width == 1 and has_header and (found := _name_under_titles(records)):
        return found
    index = 0
    while index + 1 < len(records):
        record, following = records[index : index + 2]
        if record.is_comment:
            is_header = len(record.raw) == width and record.extent >= min(extent, 2)
            if has_header and is_header and _is_data(following, records[index + 2 :]):
                return index
        elif record.extent > 1 or extent == 1 or (not has_header and record.has_values):
            break
        index += 1
    # Lines such as "Station,Oslo" are titles too, if a full row of names comes after them.
    for later, record in enumerate(records[index : index + 50], index):
        apart = later > index and records[later - 1].end < record.start
        if record.extent >= extent or (apart and record.extent * 2 > extent):
            above = records[index:later]
            small = all(each.extent * 2 <= extent for each in above)
            narrow = all(len(each.raw) < width for each in above)
            is_title = small or apart or (narrow and not _is_data(record, records[later + 1 :]))
            return later if is_title and not record.has_values_but_years else index
    return index


def _name_under_titles(records: Sequence[Record]) -> int:
    """In one column, the word just above the values, if a blank line sets it apart. Else 0."""
    filled = [n for n, record in enumerate(records) if record.cells[0].lower() not in MARKERS]
    name = max((n for n in filled if not records[n].has_values), default=0)
    above, below = records[:name], records[name + 1 :]
    apart = above and above[-1].end < records[name].start
    are_titles = len(above) < len(below) and not any(each.has_values for each in above)
    return name if apart and are_titles else 0


def _is_data(record: Record, later: Sequence[Record]) -> bool:
    if record.is_comment and not record.has_values:
        return False
    return record.has_values or not any(each.has_values for each in later[:20])


def _width(first: Record, rows: Sequence[Record]) -> tuple[int, int]:
    """The number of columns, and of the empty fields that may trail them."""
    filled = max((row.extent for row in rows), default=0)
    width = max(first.extent, min(filled, len(first.raw)))
    # Where the last column has gaps, one more empty field may be a row that has slipped right.
    if all(row.cells[width - 1] for row in rows if len(row.raw) >= width):
        return width, MAX_COLUMNS
    usual = Counter(len(row.raw) for row in rows).most_common(1)[0][0]
    return width, max(usual, len(first.raw)) - width


def _names(cells: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    first = cells[0].lstrip("# ") if re.match(r"#+ ?(?!of )\w", cells[0]) else cells[0]
    names: dict[str, None] = {}
    taken, notes = set(cells), []
    for number, cell in enumerate([first, *cells[1:]], 1):
        name = wanted = cell or f"column_{number}"
        copy = 1
        while name in names or (name != cell and name in taken):
            name = f"{wanted}_{(copy := copy + 1)}"
        if cell in names:
            notes.append(f"column {cell!r} appears again, and is read as {name!r}.")
        names[name] = None
    return tuple(names), notes


def _check_header(header: Record, rows: Sequence[Record], options: ScanOptions, where: str) -> None:
    if options.quote_char == '"' and any(re.fullmatch("'.+'", raw) for raw in header.raw):
        raise FileError(
            f'{where} has names in single quotes. Pass quote_char="\'", or quote_char=None to '
            "keep them."
        )
    if len(rows) > 1 and all(row.extent == len(header.raw) + 1 for row in rows):
        raise FileError(
            f"{where} has one name too few, so every row has too many fields. If the rows start "
            "with a label, as R writes them, put a name and a separator before the header, or "
            "pass has_header=False and skip_rows=."
        )
    body = [row.cells + [""] * len(header.cells) for row in rows[:20]]
    later = body[1:] or body
    typed = [c for c in range(header.extent) if _are_values([cells[c] for cells in later])]
    # Dates over numbers are names: a table of one column for each day.
    alike = [c for c in typed if not is_date(header.cells[c]) or not is_number(later[0][c])]
    if options.skip_rows is None and _is_row([header.cells[c] for c in alike]):
        raise FileError(
            f"{where} looks like data, not a header. Pass has_header=False, or give the number of "
            "lines above the header as skip_rows=, which may be 0."
        )
    if rows and options.skip_rows_after_header is None:
        again = (
            header.extent > 1 and rows[0].cells[: header.extent] == header.cells[: header.extent]
        )
        if again or (options.schema is None and _are_units([body[0][c] for c in typed])):
            shown = ", ".join(filter(None, rows[0].cells))[:80]
            raise FileError(
                f"the header on {where} is followed by a second header or units row ({shown!r}). "
                "Pass skip_rows_after_header=1 to skip it, or 0 to read it as data."
            )


def _are_values(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if cell.lower() not in MARKERS]
    return bool(present) and all(map(is_value, present))


def _is_row(names: Sequence[str]) -> bool:
    """Whether the names over columns of values are values too, and not years or a count."""
    if not _are_values(names) or not all(names):
        return False
    if all(map(_YEAR, names)):
        return len(names) == 1 and len(names[0]) > 4
    counts = [[str(n + start) for n in range(len(names))] for start in (0, 1)]
    return list(names) not in counts or list(names) == ["1"]


def _are_units(cells: Sequence[str]) -> bool:
    words = [cell for cell in cells if cell.lower() not in MARKERS]
    if not words or any(map(is_value, words)):
        return False
    return len(cells) > 1 or bool(re.fullmatch(r"\(.*\)|\[.*\]", words[0]))


_LINE_END = re.compile(r"\r\n?|\n")


def _count_lines(text: str) -> int:
    return len(_LINE_END.findall(text))


def _after_lines(text: str, at: int, count: int) -> int:
    ends = [match.end() for match in islice(_LINE_END.finditer(text, at), count)]
    return [at, *ends][-1] if len(ends) == count else len(text)
