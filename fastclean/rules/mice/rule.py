"""Gaps filled by the models that chained equations ended on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import msgspec
import numpy as np
import polars as pl

from fastclean.columns.axis import Floats, Integers
from fastclean.columns.labels import respelt
from fastclean.columns.names import HIDDEN, ROW, col, frame_of
from fastclean.rules.base import Change, Edit, Let, Refuse, Rule, Statistic
from fastclean.rules.fill import fill, filled_dtype
from fastclean.rules.linear import require_numbers
from fastclean.rules.mice.samplers import Normal, Sampler, Saved
from fastclean.rules.mice.variables import Layout, Rows, Variable

_FILLED, _DRAWN = HIDDEN + "filled", HIDDEN + "drawn"
_BLOCK_CELLS = 2**20


class History(Saved, frozen=True):
    """Of a column's fills, after each iteration."""

    column: str
    means: tuple[float, ...]
    variances: tuple[float, ...]


class Chain(Saved, frozen=True):
    number: int
    samplers: tuple[Sampler, ...]
    """The last that it drew for each variable."""
    histories: tuple[History, ...]


@dataclass(frozen=True)
class Target:
    column: str
    variable: int | None
    """None if there was nothing to learn from."""


class Chains(Rule, frozen=True):
    """A row starts from random donors, and its gaps are redrawn in turn `iterations` times.

    So its fills depend on nothing but the fit, its own cells and its number in the source.
    """

    targets: tuple[Target, ...]
    """The columns to fill. The other variables only predict."""
    variables: tuple[Variable, ...]
    chains: tuple[Chain, ...]
    iterations: int
    seed: int
    keep_dtype: bool = False

    numbered = True
    indicator: str | None = None

    def __post_init__(self) -> None:
        width = Layout(self.variables).width
        for chain in self.chains:
            if len(chain.samplers) != len(self.variables) or not all(
                sampler.suits(width, len(variable.donors))
                for sampler, variable in zip(chain.samplers, self.variables)
            ):
                raise ValueError(f"the models of chain {chain.number} do not match its columns")

    @property
    def completions(self) -> int:
        return len(self.chains)

    def completion(self, number: int) -> Self:
        return msgspec.structs.replace(self, chains=(self.chains[number],))

    def edits(self, schema: pl.Schema) -> list[Edit]:
        for variable in self.variables:
            if labels := variable.coding.labels:  # refused now, and not when rows are read
                respelt(labels, variable.name, schema[variable.name])
            else:
                require_numbers(variable.name, schema)
        checks: list[Edit] = []
        edits: list[Edit] = []
        results: dict[int, tuple[pl.Expr, pl.DataType]] = {}
        for target in self.targets:
            name, index, dtype = target.column, target.variable, schema[target.column]
            if index is None:
                edits += fill(name, dtype, None, dtype, self.indicator)
                continue
            result, value = self._cells(index, dtype)
            for edit in fill(name, dtype, value, result, self.indicator):
                if isinstance(edit, Change):
                    results[index] = edit.value, result
                    edit = replace(edit, value=pl.col(_FILLED).struct.field(str(index)))
                # A check runs only if its column is read afterwards, and only the draws read it.
                (checks if isinstance(edit, Refuse) else edits).append(edit)
        if not results:
            return edits
        complete = _Complete(self.completion(0), {i: value for i, (value, _) in results.items()})
        struct = pl.Struct({str(index): result for index, (_, result) in results.items()})
        inputs = [pl.col(ROW), *(col(variable.name) for variable in self.variables)]
        draws = Let(_FILLED, pl.map_batches(inputs, complete, struct, is_elementwise=True))
        return [*checks, draws, *edits]

    def _cells(self, index: int, dtype: pl.DataType) -> tuple[pl.DataType, pl.Expr]:
        variable = self.variables[index]
        observed = not isinstance(self.chains[0].samplers[index], Normal)
        result = variable.donors.dtype if dtype == pl.Null else dtype
        result = result if observed else filled_dtype(result, self.keep_dtype)
        return result, variable.cell_expr(pl.col(f"{_DRAWN}{index}"), result, observed)

    def statistics(self) -> Iterator[Statistic]:
        for target in self.targets:
            if target.variable is not None:
                yield Statistic(
                    target.column, "donors", len(self.variables[target.variable].donors)
                )
        for chain in self.chains:
            for history in chain.histories:
                for name, values in [("mean", history.means), ("variance", history.variances)]:
                    for i, value in enumerate(values):
                        yield Statistic(history.column, f"chain_{chain.number}_{name}_{i}", value)


@dataclass(frozen=True)
class _Complete:
    """Gives whole columns, a block at a time: the fills alone would be a second copy of them."""

    rule: Chains
    filled: dict[int, pl.Expr]
    """By variable: its column, filled from its drawn numbers."""

    def __call__(self, inputs: Sequence[pl.Series]) -> pl.Series:
        layout = Layout(self.rule.variables)
        names = [ROW, *(variable.name for variable in layout.variables)]
        frame = frame_of(series.alias(name) for series, name in zip(inputs, names))
        rows = max(_BLOCK_CELLS // layout.width, 1)
        blocks = (frame.slice(start, rows) for start in range(0, frame.height or 1, rows))
        return pl.concat([self._block(block, layout) for block in blocks], rechunk=False)

    def _block(self, frame: pl.DataFrame, layout: Layout) -> pl.Series:
        numbers, lacking = layout.numbers(frame)
        sources, iterations = frame.get_column(ROW).to_numpy(), range(self.rule.iterations)
        # A lone gap's earlier draws have no bearing on its last.
        for chosen, sweeps in [(lacking == 1, iterations[-1:]), (lacking > 1, iterations)]:
            if len(places := np.flatnonzero(chosen)):
                rows = self._filled(numbers.take(places, axis=1), sources[places], layout, sweeps)
                for column, gaps in enumerate(map(rows.gaps, range(len(numbers)))):
                    numbers[column, places[rows.places[gaps]]] = rows.fills[0, gaps]
        drawn = [pl.Series(f"{_DRAWN}{index}", numbers[index]) for index in self.filled]
        columns = [value.alias(str(index)) for index, value in self.filled.items()]
        return frame.hstack(drawn).select(columns).to_struct()

    def _filled(self, numbers: Floats, sources: Integers, layout: Layout, sweeps: range) -> Rows:
        [chain] = self.rule.chains
        rows, purpose = Rows.of(numbers, sources, chains=1), (self.rule.seed, chain.number)
        rows.start(layout, 0, purpose)
        for iteration in sweeps:
            for column in np.flatnonzero(np.diff(rows.bounds)).tolist():
                rows.redraw(layout, 0, column, chain.samplers[column], (*purpose, iteration))
        return rows
