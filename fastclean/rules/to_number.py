"""Text that becomes numbers."""

import functools
import math
from collections.abc import Callable, Iterator

import polars as pl

from fastclean.columns.missing import is_label
from fastclean.columns.names import HIDDEN, col
from fastclean.rules.base import Change, Edit, Let, Refuse, Rule, Statistic
from fastclean.rules.blocks import map_blocks
from fastclean.rules.notation import DecimalMark, Form
from fastclean.rules.numerals import read_numbers


class Numerals(Rule, frozen=True):
    units: dict[str, tuple[str, ...]]
    """By column: the units that a number may have, where "" is none."""
    decimal: DecimalMark = "."
    blanks_bad: bool = False
    """Whether a cell that is no number becomes null, in place of an error."""
    blanks_foreign: bool = False
    """The same for a number in another unit."""

    def edits(self, schema: pl.Schema) -> list[Edit]:
        lets: list[Edit] = []
        edits: list[Edit] = []
        for index, name in enumerate(self.units):
            if not is_label(schema[name]):
                edits.append(_widen(name, schema[name]))
                continue
            working, cells = f"{HIDDEN}number_{index}", col(name)
            read = functools.partial(self._read, name)
            lets.append(Let(working, map_blocks([cells], read, pl.Float64())))
            number, present = pl.col(working), cells.is_not_null()
            edits.append(Refuse(name, number.is_nan(), functools.partial(self._objection, name)))
            # Polars would prune the refusal if the result did not read the column it passes on.
            edits.append(Change(name, present, pl.when(present).then(number)))
        return lets + edits

    def statistics(self) -> Iterator[Statistic]:
        for name, units in self.units.items():
            yield from (Statistic(name, "unit", unit) for unit in units if unit)

    def _read(self, name: str, cells: pl.Series) -> pl.Series:
        """With NaN for the cells to refuse."""
        reading = read_numbers(cells, self.decimal)
        numbers = reading.numbers()

        def set_aside(condition: Callable[[Form], bool], blanks: bool) -> pl.Series:
            if not any(map(condition, reading.forms)):
                return numbers
            return numbers.set(reading.where(condition), None if blanks else math.nan)

        numbers = set_aside(lambda form: form.is_bad, self.blanks_bad)
        return set_aside(lambda f: f.unit not in (None, *self.units[name]), self.blanks_foreign)

    def _objection(self, name: str, cells: pl.Series) -> str:
        forms = read_numbers(cells, self.decimal).forms
        known = " or ".join(repr(unit) if unit else "bare numbers" for unit in self.units[name])
        foreign = f"column {name!r} has units other than {known}. Convert them, or fit again."
        return " ".join(dict.fromkeys(no_number(name) if f.is_bad else foreign for f in forms))


def no_number(name: str) -> str:
    return (
        f"column {name!r} has cells that are no number. Blank them with on_error='null' or "
        "MarkMissing, or set decimal= if the decimal mark is another."
    )


def _widen(name: str, dtype: pl.DataType) -> Change:
    """Only integers too large for a float count as changed."""
    number = col(name).cast(pl.Float64)
    if dtype.is_integer():
        return Change(name, number.cast(dtype, strict=False).ne_missing(col(name)), number)
    return Change(name, col(name).is_null() & False, number)
