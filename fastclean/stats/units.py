"""Which units the numbers in a column of text have, and which cells hold no number."""

from dataclasses import dataclass

import polars as pl

from fastclean.engine.questions import Reduction
from fastclean.engine.table import Chunk
from fastclean.rules.numerals import DecimalMark, read_numbers

_MOST_UNITS = 1000
_EXAMPLES = 5


@dataclass(frozen=True)
class Units(Reduction[pl.DataFrame]):
    """`rows` and `examples` for the first 1,000 of `unit`, which is null for bad cells."""

    column: str
    decimal: DecimalMark = "."

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def reduce(self, chunk: Chunk) -> pl.DataFrame:
        forms = read_numbers(chunk.frame.get_column(self.column), self.decimal).counted()
        present = forms.filter(pl.col("bad") | pl.col("unit").is_not_null())
        return _by_unit(present, pl.col("example").str.head(60))

    def merge(self, earlier: pl.DataFrame, later: pl.DataFrame) -> pl.DataFrame:
        return _by_unit(pl.concat([earlier, later]), pl.col("examples").explode())


def _by_unit(forms: pl.DataFrame, examples: pl.Expr) -> pl.DataFrame:
    units = forms.group_by("unit", maintain_order=True).agg(
        pl.col("rows").sum(), examples=examples.unique(maintain_order=True).head(_EXAMPLES)
    )
    return units.head(_MOST_UNITS)
