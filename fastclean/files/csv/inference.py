"""Choosing how to read each column, from some of its cells. What they leave open stays text."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec
import polars as pl

from fastclean.errors import FileError, OptionError
from fastclean.files.csv.dates import ORDERS, dates_as, has_nanoseconds, is_date, order_of
from fastclean.files.csv.evidence import ANY, AS_MISSING, FORCE, Cells, Evidence
from fastclean.files.csv.numbers import proves_thousands
from fastclean.files.csv.readings import Dates, Numbers, Reading, other_mark
from fastclean.files.options import ScanOptions

_EMPTY = Reading(pl.Null())


@dataclass(frozen=True)
class _Hints:
    """What an earlier file settled."""

    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    thousands: Literal[".", ","] | None = None
    date_order: Literal["day-first", "month-first", "year-first"] | None = None
    date_format: str | None = None
    null_values: tuple[str, ...] = ()
    types: dict[str, str] = field(default_factory=dict)


class Inference:
    def __init__(
        self,
        sample: Mapping[str, Cells],
        options: ScanOptions,
        hints: Mapping[str, Any],
        separator: str,
    ) -> None:
        try:
            self._hints = msgspec.convert(dict(hints), _Hints)
        except msgspec.ValidationError as error:
            raise FileError(f"the fit's record of its file is damaged: {error}. Refit.") from None
        self._options, self._given = options, options.dtypes(sample)
        self._hinted = {name.casefold(): kind for name, kind in self._hints.types.items()}
        self._nulls = options.nulls or self._hints.null_values
        self._date_format = options.date_format or self._hints.date_format
        self._columns = [self._examine(name, cells) for name, cells in sample.items()]
        self._decimal = options.decimal or self._likely_decimal(separator)
        self._thousands = self._proven_thousands(separator)
        self._order = order_of(options.date_format or "") or self._likely_order()
        self._usual_markers = {m for each in self._columns if each.fits for m in each.markers}
        self.readings = {c.name: replace(self._choose(c), nulls=self._nulls) for c in self._columns}

    def detected(self) -> dict[str, Any]:
        settled = {name: each.dtype for name, each in self.readings.items() if not each.rivals}
        found = {
            "decimal": self._decimal,
            "thousands": self._thousands if any(map(self._has_thousands, self._columns)) else None,
            "date_order": self._order,
            "date_format": self._date_format,
            "null_values": list(self._nulls) or None,
            "types": {name: str(dtype.base_type()) for name, dtype in settled.items()},
        }
        return {name: value for name, value in found.items() if value is not None}

    def check_date_format(self) -> None:
        spelling, filled = self._options.date_format, [c for c in self._columns if c.values]
        used = (
            f for each in self.readings.values() if isinstance(each, Dates) for f in each.formats
        )
        if spelling and filled and not any(each.startswith(spelling) for each in used):
            dated = (c for c in filled if is_date(next(iter(c.values))))
            misfit = next((c.misfit(dates_as(spelling)) for c in dated), None)
            example = f": {misfit}" if misfit else ""
            raise OptionError(f"date_format={spelling!r} fits no column{example}. Correct it.")

    def _examine(self, name: str, cells: Cells) -> Evidence:
        column, given = Evidence.of(name, cells, self._nulls), self._given.get(name)
        if column.values and given != pl.String:
            asked = self._as_asked(column) if given is None or given.is_temporal() else {}
            if asked and not self._options.date_format:  # a hint must not outvote the file
                asked = column.as_dates() or asked
            column.fits = (
                asked or column.as_numbers(bool(given)) or column.as_dates() or column.as_booleans()
            )
        return column

    def _as_asked(self, column: Evidence) -> dict[str, Reading]:
        if not self._date_format:
            return {}
        dates = dates_as(self._date_format, nanoseconds=has_nanoseconds(column.shapes))
        try:
            return column.fitting_dates({ANY: dates})
        except pl.exceptions.PolarsError as error:
            raise OptionError(f"date_format={self._date_format!r} is not valid: {error}") from None

    def _likely_decimal(self, separator: str) -> str | None:
        hint, same_separator = self._hints.decimal, self._hints.separator in (None, separator)
        if hint == separator and not same_separator:  # commas between fields: another locale
            hint = None
        pointed = [v for c in self._columns if "," in c.fits for v in c.shapes if "." in v]
        sure = (next(iter(column.fits)) for column in self._columns if len(column.fits) == 1)
        if votes := Counter(mark for mark in sure if mark in (".", ",")):
            mark = max(",." if separator == ";" else ".,", key=votes.__getitem__)
            # Among commas, "1,5" may be a slip or a list: only "1.234,5" makes 1.234 a thousand.
            unproven = pointed and hint != "," and "," not in "".join(pointed)
            return None if mark == separator and unproven else mark
        if hint and same_separator:
            return hint
        # 1.234 is in doubt only where semicolons suggest that the comma is the decimal mark.
        return "." if pointed and separator != ";" else hint

    def _proven_thousands(self, separator: str) -> str | None:
        """The mark that is not the decimal mark, if there is reason to take it for thousands."""
        if (decimal := self._decimal) is None:
            return None
        mark, usual = other_mark(decimal), decimal == "." and separator != ";"
        if usual or self._options.decimal or self._hints.thousands == mark:
            return mark
        proven = any(
            proves_thousands(c.shapes, decimal) for c in self._columns if decimal in c.fits
        )
        return mark if proven else None

    def _has_thousands(self, column: Evidence) -> bool:
        return self._decimal in column.fits and column.has(other_mark(self._decimal or "."))

    def _likely_order(self) -> str | None:
        dated = [column.fits.keys() for column in self._columns if column.fits.keys() & ORDERS]
        common = set(ORDERS).intersection(*dated)
        return common.pop() if len(common) == 1 else self._hints.date_order

    def _choose(self, column: Evidence) -> Reading:
        fits, hinted = column.fits, self._hinted.get(column.name.casefold())
        reading = fits.get(ANY) or fits.get(self._decimal or ANY) or fits.get(self._order or ANY)
        if reading is None and len(fits) == 1 and fits.keys() & ORDERS:
            [reading] = fits.values()
        if in_doubt := not self._thousands and self._has_thousands(column):
            reading = None
        in_doubt |= reading is None and len(fits) > 1
        if (given := self._given.get(column.name)) is not None:
            if in_doubt and (given.is_numeric() or given.is_temporal()):
                raise FileError(self._why_text(column))
            return self._as_given(column, given, reading)
        if hinted == "String":
            return Reading(why=f"column {column.name!r} was text when the fit was made. {FORCE}")
        if not column.values:
            return self._without_values(column, hinted)
        if reading is None:
            rivals = tuple(fits.values()) if in_doubt else ()
            return Reading(why=self._why_text(column), rivals=rivals)
        if isinstance(reading, Numbers):
            dtype = pl.Float64() if hinted == "Float64" else reading.dtype
            return replace(reading, dtype=dtype, decimal=self._decimal or ".")
        if hinted == "Datetime" and reading.dtype == pl.Date:
            return replace(reading, dtype=pl.Datetime("us"))
        return reading

    def _why_text(self, column: Evidence) -> str:
        return column.why_text(self._decimal or ".", self._order or "day-first")

    def _without_values(self, column: Evidence, hinted: str | None) -> Reading:
        if hinted in ("Int64", "Float64"):
            return Numbers(getattr(pl, hinted)(), decimal=self._decimal or ".")
        if hinted in ("Date", "Datetime"):
            return dates_as("%Y-%m-%d" if hinted == "Date" else "%Y-%m-%dT%H:%M:%S")
        if hinted == "Boolean":
            return Reading(pl.Boolean())
        # A column of NA may be Namibia, unless other columns write their gaps that way.
        if words := column.markers - self._usual_markers - {"", *self._nulls}:
            why = f"column {column.name!r} holds only {min(words)!r}, so it is text. {AS_MISSING}"
            return Reading(why=why, rivals=(_EMPTY,))
        return replace(_EMPTY, rivals=(_EMPTY,))

    def _as_given(self, column: Evidence, dtype: pl.DataType, found: Reading | None) -> Reading:
        reading = Reading(dtype)
        if dtype.is_numeric():
            reading = found if isinstance(found, Numbers) else Numbers()
            reading = replace(reading, dtype=dtype, decimal=self._decimal or ".", takes_codes=True)
        elif dtype == pl.Time:
            reading = Dates(dtype, formats=("%H:%M:%S%.f", "%H:%M", "%H.%M.%S"))
        elif dtype in (pl.Date, pl.Datetime):
            formats = found.formats if isinstance(found, Dates) else ("%Y-%m-%d",)
            reading = Dates(dtype, formats=formats)
        try:
            misfit = column.misfit(reading)
        except pl.exceptions.PolarsError:
            raise OptionError(f"column {column.name!r} cannot be read as {dtype}.") from None
        if misfit:
            raise FileError(f"{misfit}, which is not {dtype}. Change schema=. {AS_MISSING}")
        return reading
