"""A worksheet as CSV text, so that its titles, gaps and codes are read as a CSV file's are."""

import io
from pathlib import Path

import polars as pl

from fastclean.errors import FileError, OptionError, did_you_mean, import_extra
from fastclean.files.text import TextFile


def sheet_as_text(
    path: Path, sheet: str | int | None, decimal: str | None
) -> tuple[TextFile, list[str]]:
    """The text, and the notes about it. The sheet is loaded whole."""
    fastexcel = import_extra("fastexcel", "excel", "reading .xlsx files")
    try:
        book = fastexcel.read_excel(path)
        name = _choose(book.sheet_names, sheet, path)

        def load(dtype: str) -> pl.DataFrame:
            return pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype))

        columns = list(map(_cells, load("string"), load("float")))
        if decimal == ",":  # which is meant for numbers typed as text: those never read as Boolean
            columns = [
                text.zip_with(truth.is_null(), text.str.replace(".", ",", literal=True))
                for text, truth in zip(columns, load("boolean"))
            ]
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise FileError(f"cannot read {path} as xlsx, so it may be truncated: {reason}") from None
    content = io.BytesIO()
    if columns:
        pl.DataFrame(columns).write_csv(content, include_header=False)
    notes = []
    if sheet is None and len(book.sheet_names) > 1:
        notes.append(f"read the first of the sheets {book.sheet_names}. For another, pass sheet=.")
    return TextFile(path, content=content.getvalue()), notes


def _choose(names: list[str], sheet: str | int | None, path: Path) -> str:
    if isinstance(sheet, str) and sheet in names:
        return sheet
    position = str(sheet or 0)  # the command line gives it as text
    if position.isdecimal() and int(position) < len(names):
        return names[int(position)]
    raise OptionError(f"{path} has no sheet {sheet!r}. {did_you_mean(str(sheet), names)}")


def _cells(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """As text, the reader rounds numbers, gives every date a time, and every time a date."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    text = numbers.cast(pl.String).alias(text.name).zip_with(rounded, text)
    text = text.str.replace(r"^1899-12-31 (\d\d:)", "$1")
    if (
        text.str.contains(r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d").sum()
        == text.str.contains(_MIDNIGHT).sum()
    ):
        return text.str.replace(_MIDNIGHT, "$1")
    return text


_MIDNIGHT = r"^(\d{4}-\d\d-\d\d) 00:00:00$"
