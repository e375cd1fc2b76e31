"""A worksheet as CSV text, so that its titles, gaps and codes are read as a CSV file's are."""

import io
from pathlib import Path

import polars as pl

from fastclean.errors import FileError, OptionError, did_you_mean, import_extra
from fastclean.files.text import TextFile


def sheet_as_text(path: Path, sheet: str | int | None) -> tuple[TextFile, list[str]]:
    """The text, and the notes about it. The sheet is loaded whole."""
    fastexcel = import_extra("fastexcel", "excel", "reading .xlsx files")
    try:
        book = fastexcel.read_excel(path)
        name = _choose(book.sheet_names, sheet, path)
        text, numbers = (
            pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype))
            for dtype in ("string", "float")
        )
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise FileError(f"cannot read {path} as xlsx, so it may be truncated: {reason}") from None
    content = io.BytesIO()
    if text.width:
        cells = pl.DataFrame([_cells(*pair) for pair in zip(text, numbers)])
        cells.write_csv(content, include_header=False)
    notes = []
    if sheet is None and len(book.sheet_names) > 1:
        notes.append(f"read the first of the sheets {book.sheet_names}. For another, pass sheet=.")
    return TextFile(path, content=content.getvalue()), notes


def _choose(names: list[str], sheet: str | int | None, path: Path) -> str:
    if isinstance(sheet, str) and sheet in names:
        return sheet
    if not isinstance(sheet, str) and (sheet or 0) < len(names):
        return names[sheet or 0]
    raise OptionError(f"{path} has no sheet {sheet!r}. {did_you_mean(str(sheet), names)}")


def _cells(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """As text, the reader rounds numbers, and gives every date a time."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    text = numbers.cast(pl.String).alias(text.name).zip_with(rounded, text)
    if (
        text.str.contains(r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d").sum()
        == text.str.contains(_MIDNIGHT).sum()
    ):
        return text.str.replace(_MIDNIGHT, "$1")
    return text


_MIDNIGHT = r"^(\d{4}-\d\d-\d\d) 00:00:00$"
