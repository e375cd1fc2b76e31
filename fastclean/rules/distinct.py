"""Rows that repeat another row of the same input."""

import polars as pl

from fastclean.engine.marks import Marks
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit
from fastclean.engine.repeats import Keep, mark_repeats
from fastclean.engine.table import Table
from fastclean.rules.base import MARK, Edit, MarkingRule, flag_or_drop


class Distinct(MarkingRule, frozen=True):
    keep: Keep
    match_missing: bool
    flag: str | None

    def marks(self, context: Context, table: Table, columns: tuple[str, ...]) -> Fit[Marks]:
        return mark_repeats(context, table, columns, self.keep, self.match_missing)

    def edits(self, schema: pl.Schema) -> list[Edit]:
        return [flag_or_drop(None, pl.col(MARK), self.flag)]
