"""Printing. Names and values from the data stay text: no markup, and no escape codes."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fastclean.columns.text import printable as printable
from fastclean.errors import FastcleanWarning


@contextmanager
def notes_shown(wanted: bool) -> Iterator[None]:
    """Print, when the block ends, the notes that it raised as warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FastcleanWarning)
        yield
    for note in caught:
        if wanted and note.category is FastcleanWarning:
            print(f"note: {printable(str(note.message))}", file=sys.stderr)


def console(piped_width: int) -> Console:
    return Console(width=None if sys.stdout.isatty() else piped_width, highlight=False)


def show_table(frame: pl.DataFrame) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for name, dtype in frame.schema.items():
        table.add_column(
            Text(printable(name)),
            justify="right" if dtype.is_numeric() else "left",
            overflow="fold",
        )
    for row in frame.iter_rows():
        table.add_row(*(Text(_cell(value)) for value in row))
    console(piped_width=1000).print(table)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else printable(str(value))
