"""Which units the numbers in a column of text have, and which cells hold no number."""

from dataclasses import dataclass, field

from fastclean.engine.questions import Reduction
from fastclean.engine.table import Chunk
from fastclean.rules.notation import DecimalMark, is_currency_sign
from fastclean.rules.numerals import read_numbers

_MOST_UNITS = 1000
_EXAMPLES, _LONGEST_EXAMPLE = 5, 60
_STRAY_SHARE = 0.1
"""A unit on fewer numbers than this is taken for an exception, as "70 kg" is among pounds."""
_RELATIVE = ("%", "‰", "percent", "k", "m", "b", "mn")
"""Units beside which a bare number is in doubt: is 300 more than 5k, or 0.5 less than 50%?"""


@dataclass
class Use:
    rows: int = 0
    examples: list[str] = field(default_factory=list)
    doubtful: str | None = None
    """A cell in which the unit may be a scale."""

    def add(self, other: Use) -> None:
        self.rows += other.rows
        self.examples = [*dict.fromkeys(self.examples + other.examples)][:_EXAMPLES]
        self.doubtful = self.doubtful or other.doubtful


Uses = dict[str | None, Use]
"""By unit, which is None for cells that are no number."""


@dataclass(frozen=True)
class Units(Reduction[Uses]):
    """The first 1,000."""

    column: str
    decimal: DecimalMark = "."

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def reduce(self, chunk: Chunk) -> Uses:
        cells = chunk.frame.get_column(self.column)
        reading = read_numbers(cells, self.decimal)
        uses: Uses = {}
        for first, form, rows in sorted(zip(reading.firsts, reading.forms, reading.rows)):
            if form.unit is None and not form.is_bad:
                continue
            use = uses.setdefault(form.unit, Use())
            if len(use.examples) < _EXAMPLES or form.is_doubtful:
                example = cells[first][:_LONGEST_EXAMPLE]
                use.add(Use(rows, [example], example if form.is_doubtful else None))
            else:
                use.rows += rows
        return self.merge({}, uses)

    def merge(self, earlier: Uses, later: Uses) -> Uses:
        for unit, use in later.items():
            if unit is None or unit in earlier or len(earlier) < _MOST_UNITS:
                earlier.setdefault(unit, Use()).add(use)
        return earlier


def usual_units(rows: dict[str, int]) -> tuple[str, ...]:
    """The commonest unit, with "" if bare numbers can be taken to be in it."""
    unit = max(filter(None, rows), key=rows.__getitem__, default="")
    if not unit:
        return ("",)
    if unit.split()[-1] in _RELATIVE:
        return (unit,)
    is_usual = is_currency_sign(unit[-1]) or rows[unit] >= _STRAY_SHARE * sum(rows.values())
    return (unit, "") if is_usual else ("",)
