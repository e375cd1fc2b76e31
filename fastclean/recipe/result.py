"""What a run of `clean` did."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from fastclean.recipe.fitted import FittedRecipe
from fastclean.recipe.summary import html_table
from fastclean.recipe.watching import Traced
from fastclean.rules.base import Change, Drop, Flag
from fastclean.rules.program import Program
from fastclean.steps.base import Step

_COUNTED = {Flag: "flagged", Change: "changed", Drop: "dropped"}


@dataclass(frozen=True, eq=False, repr=False)
class CleanResult:
    fitted: FittedRecipe
    rows_in: int
    rows_out: int
    notes: list[str]
    """The notes of this run: those of the fit too, if it was made here."""
    _summary: pl.DataFrame

    def summary(self) -> pl.DataFrame:
        """By `step`, `kind` and `column`: the cells `flagged` and `changed`, and rows `dropped`.

        A row that several of a step's columns would drop counts for the first of them.
        """
        return self._summary

    def __repr__(self) -> str:
        return f"{self._title}\n{self._summary}"

    def _repr_html_(self) -> str:
        return html_table(self._summary, self._title)

    @property
    def _title(self) -> str:
        return f"CleanResult: {self.rows_in:,} rows in, {self.rows_out:,} out"


class Counter:
    """A watcher that counts the rows that each edit touches."""

    columns = ()

    def __init__(self, program: Program) -> None:
        self._program = program
        self._counts = [0 for _ in program.traces]

    @staticmethod
    def observe(traced: Traced) -> list[int]:
        return [int(event.where.sum()) for event in traced.events]

    def add(self, state: list[int], first_row: int) -> None:
        self._counts = [total + count for total, count in zip(self._counts, state)]

    def summary(self, steps: Sequence[Step]) -> pl.DataFrame:
        rows: dict[tuple[int, str | None], dict[str, Any]] = {}
        counts = iter(self._counts)
        for block in self._program.blocks:
            for column in [trace.edit.column for trace in block.traces] or [None]:
                names = {"step": block.step, "kind": steps[block.step].kind, "column": column}
                rows[block.step, column] = names | dict.fromkeys(_COUNTED.values(), 0)
            for trace, count in zip(block.traces, counts):
                rows[block.step, trace.edit.column][_COUNTED[type(trace.edit)]] += count
        schema = {"step": pl.Int64, "kind": pl.String, "column": pl.String}
        return pl.DataFrame([*rows.values()], schema | dict.fromkeys(_COUNTED.values(), pl.Int64))
