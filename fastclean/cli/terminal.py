"""Printing. Names and values from the data stay text: no markup, and no escape codes."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
from rich.cells import cell_len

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


def show_table(frame: pl.DataFrame) -> None:
    """Rich's tables take longer to load, and to lay out, than a short job takes to run."""
    header, *rows = zip(*map(_aligned, frame))
    for line in [header, ["-" * cell_len(name) for name in header], *rows]:
        print("  ".join(line).rstrip())


def _aligned(column: pl.Series) -> list[str]:
    cells = [_cell(value) for value in [column.name, *column]]
    width, to_right = max(map(cell_len, cells)), column.dtype.is_numeric()
    gaps = (" " * (width - cell_len(cell)) for cell in cells)
    return [gap + cell if to_right else cell + gap for gap, cell in zip(gaps, cells)]


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else printable(str(value))
