"""Text that becomes numbers."""

import functools
from collections.abc import Iterator

import polars as pl

from fastclean.columns.missing import is_label
from fastclean.columns.names import HIDDEN, col
from fastclean.rules.base import Change, Edit, Let, Refuse, Rule, Statistic
from fastclean.rules.blocks import map_blocks
from fastclean.rules.notation import DecimalMark
from fastclean.rules.numerals import read_numbers

_READING = pl.Struct({"number": pl.Float64, "bad": pl.Boolean, "foreign": pl.Boolean})


class Numerals(Rule, frozen=True):
    units: dict[str, tuple[str, ...]]
    """By column: the units that a number may have, where "" is none."""
    decimal: DecimalMark = "."
    blanks_bad: bool = False
    """Whether a cell that is no number becomes null, in place of an error."""
    blanks_foreign: bool = False
    """The same for a number in another unit."""

    def edits(self, schema: pl.Schema) -> list[Edit]:
        edits: list[Edit] = []
        for index, name in enumerate(self.units):
            if is_label(schema[name]):
                edits += self._from_text(name, f"{HIDDEN}reading_{index}")
            else:
                edits.append(_widen(name, schema[name]))
        return edits

    def statistics(self) -> Iterator[Statistic]:
        for name, units in self.units.items():
            yield from (Statistic(name, "unit", unit) for unit in units if unit)

    def _from_text(self, name: str, working: str) -> Iterator[Edit]:
        units, field = self.units[name], pl.col(working).struct.field
        read = functools.partial(_read, self.decimal, units)
        yield Let(working, map_blocks([col(name)], read, _READING))
        if not self.blanks_bad:
            yield Refuse(name, field("bad"), no_number(name))
        number = field("number")
        if self.blanks_foreign:
            number = pl.when(~field("foreign")).then(number)
        else:
            known = " or ".join(repr(unit) if unit else "bare numbers" for unit in units)
            message = f"column {name!r} has units other than {known}. Convert them, or fit again."
            yield Refuse(name, field("foreign"), message)
        # Polars would prune the refusals if the result did not read the column that they pass on.
        present = col(name).is_not_null()
        yield Change(name, present, pl.when(present).then(number))


def no_number(name: str) -> str:
    return (
        f"column {name!r} has cells that are no number. Blank them with on_error='null' or "
        "MarkMissing, or set decimal= if the decimal mark is another."
    )


def _read(decimal: DecimalMark, units: tuple[str, ...], cells: pl.Series) -> pl.Series:
    reading = read_numbers(cells, decimal)
    bad = reading.where(lambda form: form.is_bad)
    foreign = reading.where(lambda form: form.unit not in (None, *units))
    return pl.DataFrame({"number": reading.numbers(), "bad": bad, "foreign": foreign}).to_struct()


def _widen(name: str, dtype: pl.DataType) -> Change:
    """Only integers too large for a float count as changed."""
    number = col(name).cast(pl.Float64)
    if dtype.is_integer():
        return Change(name, number.cast(dtype, strict=False).ne_missing(col(name)), number)
    return Change(name, col(name).is_null() & False, number)
