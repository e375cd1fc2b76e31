"""The ways to read a column's text as values, and to write values back in the same way."""

import datetime as dt
import re
from dataclasses import dataclass, field
from typing import cast

import polars as pl

from fastclean.columns.text import as_text
from fastclean.files.exact import EXACT_LIMIT, finer_than, is_vast, loses_digits

MARKERS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "null", "(null)", "\\n", "none"}
    | {"nil", "?", "-", "--", "–", "—", ".", "..", "#div/0!", "#value!", "#num!", "#null!", "#ref!"}
)
"""In lower case, what stands for a missing value in a column that is not text."""

CODE = r"^ *(?:0[0-9]+(?:[.,][0-9]+)?|\+[0-9]{9,}) *$"
"""Digits that would lose something as a number."""

_ANY_FRACTION = r"%\.?f|%\+"
_TOO_FINE: dict[str | None, str] = {"ms": r"%\.?[69]?f|%\+", "us": r"%\.?9?f|%\+"}
"""By time unit, the parts of a format that may read more digits than it holds."""
_YEAR_100 = (dt.date(100, 1, 1) - dt.date(1970, 1, 1)).days
_GROUP_MARKS = " '’\u00a0\u202f"


def other_mark(decimal: str) -> str:
    return "," if decimal == "." else "."


def grouped_number(decimal: str) -> str:
    """A pattern for numbers with thousands separators, Indian ones included."""
    mark = f"[{other_mark(decimal)}{_GROUP_MARKS}]"
    groups = f"(?:[0-9]?[0-9]?(?:{mark}[0-9]{{3}})+|[0-9]?(?:,[0-9][0-9])+,[0-9]{{3}})"
    return f"^[+-]?[1-9]{groups}(?:{re.escape(decimal)}[0-9]*)?$"


def respelled(text: pl.Expr) -> pl.Expr:
    """Typeset signs and digits as ASCII, and the accountants' (1.50) and 1.50- as -1.50."""
    plain = text.str.replace_many([*"−－．，０１２３４５６７８９"], [*"--.,0123456789"])
    return plain.str.replace(r"^\(([0-9.].*)\)$|^([0-9.].*)-$", "-$1$2")


@dataclass(frozen=True)
class Reading:
    """Text as it is, or cast. Each subclass reads one kind of value."""

    dtype: pl.DataType = field(default_factory=pl.String)
    nulls: tuple[str, ...] = ()
    """The user's `null_values`."""
    why: str | None = None
    """Why it is text, if it came close to being something else."""
    rivals: tuple[Reading, ...] = ()
    """What it may yet turn out to be. A cell that does not fit one of them would tell."""

    @property
    def native(self) -> bool:
        """Whether its marks are those of Polars' CSV parser, which knows nothing of codes."""
        return False

    def read(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The values, and the positions of the cells that do not fit."""
        if self.nulls:
            cells = cells.replace(list(self.nulls), None)
        values = self._convert(cells)
        if values.null_count() == cells.null_count():
            return values, pl.Series(dtype=pl.UInt32)
        failed = (values.is_null() & cells.is_not_null()).arg_true()
        words = cells.gather(failed)
        if not (trimmed := words.str.strip_chars()).equals(words):  # padded inside their quotes
            return Reading.read(self, cells.str.strip_chars())
        return values, failed.filter(~trimmed.str.to_lowercase().is_in(MARKERS))

    def _convert(self, cells: pl.Series) -> pl.Series:
        if self.dtype == pl.Null:
            return pl.Series(dtype=pl.Null).extend_constant(None, len(cells))
        if self.dtype == pl.Boolean:
            words = {"true": True, "false": False}
            return cells.str.to_lowercase().replace_strict(words, default=None)
        return cells.cast(self.dtype, strict=False)

    def write(self, values: pl.Series, decimal: str) -> pl.Series:
        if decimal != "." and (values.dtype.is_float() or values.dtype.is_decimal()):
            return as_text(values).str.replace(".", decimal, literal=True)
        return as_text(values)


@dataclass(frozen=True)
class Numbers(Reading):
    decimal: str = "."
    grouped: bool = False
    respells: bool = False
    takes_codes: bool = False
    tenths: tuple[str, ...] | None = None
    """While the column may yet prove to hold versions, its known cells that end in `.10`."""

    @property
    def native(self) -> bool:
        marks_agree = self.decimal == "." or self.dtype.is_integer()
        return marks_agree and not (self.grouped or self.respells)

    def read(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        values, misfits = super().read(cells)
        if self.nulls and len(gaps := self._convert(pl.Series(self.nulls)).drop_nulls()):
            values = values.replace(gaps, None)  # "-200" also stands for "-200,0"
        if isinstance(self.dtype, pl.Decimal):  # the cast would round these
            finer = cells.str.contains(f"[{self.decimal}][0-9]{{{self.dtype.scale}}}0*[1-9]")
            misfits = pl.concat([misfits, (finer & values.is_not_null()).arg_true()])
        if not self.takes_codes:
            codes = cells.str.contains(CODE) & values.is_not_null()
            misfits = pl.concat([misfits, codes.arg_true(), self._rounded(cells, values)])
        return values, pl.concat([misfits.sort(), *self._like_versions(cells)])

    def _like_versions(self, cells: pl.Series) -> list[pl.Series]:
        """Where there is a new 1.10, or 1.1 or 1.9 after it; then cells that may show prices."""
        if self.tenths is None:
            return []
        cells = cells.str.strip_chars()
        new = cells.str.ends_with(".10") & ~cells.is_in(self.tenths)
        telling = [each[:-2] + digit for each in self.tenths for digit in "19"]
        doubts = (new | cells.is_in(telling)).arg_true()
        return [doubts, cells.str.contains(r"\.\d\d").arg_true()] if len(doubts) else []

    def _rounded(self, cells: pl.Series, values: pl.Series) -> pl.Series:
        """The positions of integers that lost digits, and of `1E999`, which became infinite."""
        if not is_vast(values):
            return pl.Series(dtype=pl.UInt32)
        whole = (values.abs() >= EXACT_LIMIT) & ~cells.str.contains(f"(?i)[{self.decimal}en]")
        rows = whole.arg_true()
        digits = cells.to_frame()[rows].select(respelled(pl.first()).str.replace_all(r"\D", ""))
        lost = rows.filter(pl.Series(map(loses_digits, digits.to_series()), dtype=pl.Boolean))
        return pl.concat([lost, (values.is_infinite() & cells.str.contains(r"\d")).arg_true()])

    def _convert(self, cells: pl.Series) -> pl.Series:
        cell = text = respelled(pl.first()) if self.respells else pl.first()
        if self.grouped:
            bare = cell.str.replace_many([other_mark(self.decimal), *_GROUP_MARKS], [""])
            text = pl.when(cell.str.contains(grouped_number(self.decimal))).then(bare)
            text = text.otherwise(cell)
        if self.decimal == ",":
            pointless = ~text.str.contains(".", literal=True)
            text = pl.when(pointless).then(text.str.replace(",", ".", literal=True))
        return cells.to_frame().select(text.cast(self.dtype, strict=False)).to_series()


@dataclass(frozen=True)
class Dates(Reading):
    formats: tuple[str, ...] = ()

    def _convert(self, cells: pl.Series) -> pl.Series:
        values = self._parse(cells, self.formats[0])
        for spelling in self.formats[1:]:
            if values.null_count() > cells.null_count():
                values = values.zip_with(values.is_not_null(), self._parse(cells, spelling))
        return values

    def _parse(self, cells: pl.Series, spelling: str) -> pl.Series:
        dtype = self.dtype
        assert isinstance(dtype, pl.Date | pl.Datetime | pl.Time)
        values = cells.str.strptime(dtype, spelling, strict=False, cache=dtype == pl.Date)
        if "%Y" in spelling and _first_day(values) <= _YEAR_100:
            short = (values.dt.year() < 100) & ~cells.str.contains("00[0-9][0-9]")
            values = values.set(short.fill_null(False), None)  # "%Y" takes 1/2/24 for year 24
        # Polars would cut a fraction that is too fine, and wrap a year that is out of range.
        unit = getattr(dtype, "time_unit", None)
        if re.search(_TOO_FINE.get(unit, _ANY_FRACTION), spelling):
            values = values.set(cells.str.contains(finer_than(dtype)).fill_null(False), None)
        if unit == "ns" and not _are_in_ns_range(cells, spelling):
            years = cells.str.strptime(pl.Datetime("us"), spelling, strict=False).dt.year()
            values = values.set((~years.is_between(1678, 2261)).fill_null(False), None)
        return values

    def write(self, values: pl.Series, decimal: str) -> pl.Series:
        if values.dtype != self.dtype:
            return super().write(values, decimal)
        text = values.dt.to_string(self.formats[0].replace("%#z", "%:z"))
        whole = self._parse(text, self.formats[0]).eq_missing(values)
        return text.zip_with(whole, values.dt.to_string("iso:strict"))


def _first_day(values: pl.Series) -> int:
    """From 1970, as a number: Python has no year 0."""
    return cast(int, values.cast(pl.Date).to_physical().min() or 0)


def _are_in_ns_range(cells: pl.Series, spelling: str) -> bool:
    """As far as their text shows."""
    return spelling.startswith("%Y") and str(cells.min()) >= "1678" and str(cells.max()) < "2262"
