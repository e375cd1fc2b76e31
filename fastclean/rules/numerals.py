"""Reading numbers from text such as "$1,234.50", "(75)" and "12 oz"."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.axis import Floats, Integers, to_floats
from fastclean.rules.blocks import KERNEL_ROWS
from fastclean.rules.digits import Patterned

DecimalMark = Literal[".", ","]

# Words may follow a number, but only money may lead it: "Room 12" and "A4" are no numbers.
_CODES = "USD|EUR|GBP|JPY|CNY|RMB|INR|CAD|AUD|NZD|CHF|SEK|NOK|DKK|BRL|MXN"
_CURRENCY = rf"[A-Z]{{0,3}}\p{{Sc}}|{_CODES}|(?:Rs|kr)\.?"
_WORD = r"[\p{L}\p{Sc}%‰°℃℉/][\p{L}\p{Sc}°/²³]*"
_UNIT = rf"(?:{_WORD}\.? ?)?(?:{_WORD}|[ck]?m[23]|ft[23])"
_SIGN = "[-−–+]?"


@dataclass(frozen=True)
class Reading:
    forms: pl.DataFrame
    """Cells that are written alike share a row: an `example`, its `unit`, and if it is `bad`.

    The unit is "" for a bare number, and null where there is no number. Bad cells hold text that
    is no number.
    """
    form_of: NDArray[np.integer]
    _rows: Integers
    _sizes: Callable[[], Floats]
    _factors: Floats
    """A cell's number is its size times its form's factor."""

    @property
    def numbers(self) -> pl.Series:
        """Float64. Null where a cell is missing, blank or no number."""
        if (self._factors == 1).all():
            return pl.Series(self._sizes())
        return pl.Series(self._sizes() * self._factors.take(self.form_of), nan_to_null=True)

    def counted(self) -> pl.DataFrame:
        """The forms, with how many `rows` have each."""
        return self.forms.hstack([pl.Series("rows", self._rows)])

    def for_cells(self, *conditions: pl.Expr) -> list[pl.Series]:
        """For each condition and each cell, whether the cell's form meets it."""
        met = self.forms.select(condition.fill_null(False) for condition in conditions)
        rows = len(self.form_of)
        return [
            c.gather(self.form_of) if c.any() or not rows else c.new_from_index(0, rows)
            for c in met
        ]


def read_numbers(cells: pl.Series, decimal: DecimalMark = ".") -> Reading:
    """The number and unit in each cell of text.

    >>> reading = read_numbers(pl.Series(["$1,234.50", "(75)", "12 Oz.", "1,5"]))
    >>> reading.numbers.to_list(), reading.forms["unit"].to_list()
    ([1234.5, -75.0, 12.0, None], ['$', '', 'oz', None])
    """
    cells = cells.alias("example").cast(pl.String)
    if len(cells) < KERNEL_ROWS:
        forms, rows = _parse(cells, decimal), np.ones(len(cells), dtype=np.int64)
        return _reading(forms, np.arange(len(cells)), rows, lambda: np.ones(len(cells)))
    # The grammar needs to see just one cell of each shape, and the cells that have none.
    patterned = Patterned(cells, decimal, _thousands_mark(decimal))
    shapes, shape_of = np.unique(np.array(patterned.shapes, dtype=object), return_inverse=True)
    forms = _parse_shapes(tuple(shapes), decimal)[shape_of].replace_column(0, patterned.examples)
    form_of: NDArray[np.integer] = patterned.form_of
    if (rows := patterned.rows).sum() < len(cells):
        others, form_of = np.flatnonzero(form_of < 0), form_of.astype(np.int64)
        form_of[others] = np.arange(len(rows), len(rows) + len(others))
        forms = pl.concat([forms, _parse(cells.gather(others), decimal)])
        rows = np.concatenate([rows, np.ones_like(others)])
    return _reading(forms, form_of, rows, patterned.sizes)


def _reading(
    forms: pl.DataFrame, form_of: NDArray[np.integer], rows: Integers, sizes: Callable[[], Floats]
) -> Reading:
    factors = to_floats(forms.drop_in_place("number"))
    return Reading(forms, form_of, rows, sizes, factors)


@functools.lru_cache(maxsize=256)
def _parse_shapes(shapes: tuple[str, ...], decimal: DecimalMark) -> pl.DataFrame:
    return _parse(pl.Series("example", shapes, pl.String), decimal)


def unit_key(unit: pl.Expr) -> pl.Expr:
    """Units are equal whatever their case, spacing and full stops."""
    return unit.str.replace_all(r"[.\s]+", " ").str.strip_chars().str.to_lowercase()


def _parse(cells: pl.Series, decimal: DecimalMark) -> pl.DataFrame:
    """A form and a `number` for each cell. Polars' own cast takes the cells that it can."""
    text, plain = pl.col("example"), pl.col("plain")
    cast = text.cast(pl.Float64, strict=False)
    if decimal == ",":
        cast = pl.when(~text.str.contains(".", literal=True)).then(cast)
    frame = cells.to_frame().with_columns(plain=cast)
    rest = frame.filter(plain.is_null()).select(text.unique())
    return frame.join(_by_grammar(rest, decimal), "example", "left", maintain_order="left").select(
        text,
        number=pl.coalesce(plain.fill_nan(None), "number"),
        unit=pl.when(plain.is_not_nan()).then(pl.lit("")).otherwise("unit"),
        bad=pl.col("bad").fill_null(False),
    )


def _by_grammar(cells: pl.DataFrame, decimal: DecimalMark) -> pl.DataFrame:
    text = pl.col("example").str.replace_all(r"\s+", " ").str.strip_chars()
    parts = cells.with_columns(
        parts=text.str.extract_groups(_grammar(decimal)),
        blank=text.str.to_lowercase().is_in(["", "nan"]),
    ).unnest("parts")
    opened = pl.concat_str("open", "inner_open")
    signs = pl.concat_str("sign", "inner_sign", opened)
    digits = pl.col("digits").str.replace_all(rf"[{_thousands_mark(decimal)} '’]", "")
    size = digits.str.replace(decimal, ".", literal=True).cast(pl.Float64, strict=False)
    balanced = opened.str.len_chars() == pl.concat_str("inner_close", "close").str.len_chars()
    valid = ((signs.str.len_chars() <= 1) & balanced & size.is_not_null()).fill_null(False)
    unit = pl.concat_str(pl.col("currency", "unit").fill_null(""), separator=" ")
    return parts.select(
        "example",
        number=pl.when(valid).then(pl.when(signs.is_in(["", "+"])).then(size).otherwise(-size)),
        unit=pl.when(valid).then(unit_key(unit)),
        bad=~valid & ~pl.col("blank"),
    )


@functools.cache
def _grammar(decimal: DecimalMark) -> str:
    """Groups must be well formed, so that "1,5" is not read as fifteen."""
    point, comma = f"[{decimal}]", f"[{_thousands_mark(decimal)}]"
    grouped = [rf"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+" for mark in [comma, " ", "['’]"]]
    lakhs = rf"[1-9][0-9]?(?:{comma}[0-9]{{2}})+{comma}[0-9]{{3}}"
    whole = "|".join([*grouped, lakhs, "[0-9]+"])
    digits = rf"(?:(?:{whole})(?:{point}[0-9]+)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    return (
        rf"^(?<open>\(?)(?<sign>{_SIGN}) ?(?:(?<currency>{_CURRENCY}) ?)?"
        rf"(?<inner_open>\(?)(?<inner_sign>{_SIGN})(?<digits>{digits})(?<inner_close>\)?)"
        rf"(?: ?(?<unit>{_UNIT}))?\.?(?<close>\)?)$"
    )


def _thousands_mark(decimal: DecimalMark) -> str:
    return "," if decimal == "." else "."
