"""Cells as text, for people to read."""

import polars as pl


def as_text(cells: pl.Series) -> pl.Series:
    if isinstance(cells.dtype, pl.Duration):
        return cells.dt.to_string("iso")
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
        text = [None if cell is None else repr(cell) for cell in cells.to_list()]
        return pl.Series(cells.name, text, pl.String)
    return cells.cast(pl.String)


def printable(text: str) -> str:
    """The text with line breaks and escape codes spelt out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
