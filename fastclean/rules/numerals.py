"""Reading numbers from text such as "$1,234.50", "(75)" and "12 oz"."""

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.axis import to_floats

DecimalMark = Literal[".", ","]

_KERNEL_ROWS = 20_000  # fewer are read sooner than Numba loads

# Words may follow a number, but only money may lead it: "Room 12" and "A4" are no numbers.
_CODES = "USD|EUR|GBP|JPY|CNY|RMB|INR|CAD|AUD|NZD|CHF|SEK|NOK|DKK|BRL|MXN"
_CURRENCY = rf"[A-Z]{{0,3}}\p{{Sc}}|{_CODES}|(?:Rs|kr)\.?"
_WORD = r"[\p{L}\p{Sc}%‰°℃℉/][\p{L}\p{Sc}°/²³]*"
_UNIT = rf"(?:{_WORD}\.? ?)?(?:{_WORD}|[ck]?m[23]|ft[23])"
_SIGN = "[-−–+]?"


@dataclass(frozen=True)
class Reading:
    numbers: pl.Series
    """Float64. Null where a cell is missing, blank or no number."""
    forms: pl.DataFrame
    """Cells that are written alike share a row: an `example`, its `unit`, and if it is `bad`.

    The unit is "" for a bare number, and null where there is no number. Bad cells hold text that
    is no number.
    """
    form_of: NDArray[np.integer]

    def counted(self) -> pl.DataFrame:
        """The forms, with how many `rows` have each."""
        return self.forms.with_columns(rows=np.bincount(self.form_of, minlength=self.forms.height))

    def where(self, condition: pl.Expr) -> pl.Series:
        """For each cell, whether its form meets the condition."""
        met = self.forms.select(condition.fill_null(False)).to_series()
        return met.gather(self.form_of) if met.any() else met.new_from_index(0, len(self.form_of))


def read_numbers(cells: pl.Series, decimal: DecimalMark = ".") -> Reading:
    """The number and unit in each cell of text.

    >>> reading = read_numbers(pl.Series(["$1,234.50", "(75)", "12 Oz.", "1,5"]))
    >>> reading.numbers.to_list(), reading.forms["unit"].to_list()
    ([1234.5, -75.0, 12.0, None], ['$', '', 'oz', None])
    """
    cells = cells.alias("example").cast(pl.String)
    if len(cells) < _KERNEL_ROWS:
        forms = _parse(cells, decimal)
        return Reading(forms["number"], forms.drop("number"), np.arange(len(cells)))
    from fastclean.kernels.numerals import split_numerals

    # The kernel reads the digits, and the grammar needs to see just one cell of each shape.
    text = np.frombuffer(cells.str.join("").cast(pl.Binary)[0], dtype=np.uint8)
    lengths = cells.str.len_bytes().fill_null(0).to_numpy()
    lengths.flags.writeable = False
    marks = ord(decimal), ord(_thousands_mark(decimal))
    numbers, form_of, firsts = split_numerals(text, lengths, *marks)
    others = np.flatnonzero(form_of < 0)
    form_of[others] = np.arange(len(firsts), len(firsts) + len(others))
    forms = _parse(cells.gather(np.concatenate([firsts, others])), decimal)
    factors = to_floats(forms["number"]).copy()
    signs = factors[: len(firsts)]
    np.copysign(1.0, signs, out=signs, where=~np.isnan(signs))
    numbers *= factors.take(form_of)
    return Reading(pl.Series(numbers, nan_to_null=True), forms.drop("number"), form_of)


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
