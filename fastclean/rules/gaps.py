"""Codes that stand for a gap, and rows that have one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import polars as pl

from fastclean.columns.axis import literal
from fastclean.columns.missing import is_label, is_missing
from fastclean.columns.names import by_dtype, col
from fastclean.errors import ColumnError
from fastclean.rules.base import Change, Edit, Rule, Statistic, any_of, flag_or_drop
from fastclean.rules.fill import as_cells

_FEW_CODES = 4  # up to here, comparing with each is faster than hashing


class Blank(Rule, frozen=True):
    codes: dict[str, tuple[pl.Series, ...]]
    """By column: each code as one cell. Those that the column cannot hold match nothing."""

    def edits(self, schema: pl.Schema) -> list[Edit]:
        edits: list[Edit] = []
        for name, cells in by_dtype(self.codes, schema, _matched).items():
            value = col(name)
            if isinstance(cells, pl.Series):
                coded = value.is_in(cells.implode())
            else:
                coded = any_of([value == cell for cell in cells] or [value.is_null() & False])
            edits.append(Change.to_null(name, coded))
        return edits

    def statistics(self) -> Iterator[Statistic]:
        for name, codes in self.codes.items():
            yield from (Statistic(name, "code", code) for code in codes)


class Incomplete(Rule, frozen=True):
    columns: dict[str, None]
    """Only the keys matter. With none, it looks at every column of its input."""
    flag: str | None

    def edits(self, schema: pl.Schema) -> list[Edit]:
        gaps = [is_missing(name, schema[name]) for name in self.columns or schema]
        return [flag_or_drop(None, any_of(gaps), self.flag)]


def _matched(
    codes: Sequence[pl.Series], name: str, dtype: pl.DataType
) -> pl.Series | list[pl.Expr]:
    """The cells that the codes stand for: as literals, if they are few."""
    cells = pl.concat([cells_for(code, name, dtype) for code in codes])
    if len(cells) > _FEW_CODES:
        return cells
    return [literal(cells.slice(index, 1)) for index in range(len(cells))]


def cells_for(code: pl.Series, name: str, dtype: pl.DataType) -> pl.Series:
    """The values of `dtype` that a code stands for, if any.

    One stray word decides whether a file's column is read as numbers or as text, so -200 and
    "-200" match each other.
    """
    if is_label(dtype) and not is_label(code.dtype):
        text = [code.cast(pl.String)[0]]
        if code.dtype.is_numeric() and code[0] % 1 == 0:
            text = [f"{int(code[0])}{zeros}" for zeros in ["", ".0", ".00"]]
        return pl.Series(text).cast(dtype, strict=False).drop_nulls()
    if is_label(code.dtype) and dtype.is_numeric():
        whole = code.cast(pl.Int128, strict=False)
        code = code.cast(pl.Float64, strict=False) if whole.has_nulls() else whole
    if not code.has_nulls() and not dtype.is_nested() and dtype not in (pl.Null, pl.Object):
        with suppress(ColumnError):
            return as_cells(code, name, dtype)
    return pl.Series(dtype=dtype)
