"""The sampler's loop. All chains take each column's turn together, in one pass over the blocks.

Each chain holds the products of all rows. Less those of the rows that lack a column, they give
that column's regression, so a turn visits only the rows whose cells it draws.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastclean.columns.axis import Floats
from fastclean.columns.names import ROW
from fastclean.engine.budget import LIBRARIES
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, ask
from fastclean.errors import MemoryLimitError
from fastclean.rules.mice.rule import Chain, History
from fastclean.rules.mice.samplers import Method, Sampler, key_of
from fastclean.rules.mice.variables import Coding, Layout, Rows, Variable
from fastclean.stats.least_squares import too_large
from fastclean.stats.mice.blocks import Block, Redraw, Start, Started, products_lacking
from fastclean.stats.mice.donors import ChooseDonors
from fastclean.stats.mice.posteriors import Equation, draw_sampler
from fastclean.stats.terms import dropped_note

_THREADED_DONORS = 2000  # with fewer, threads would only queue for the interpreter


@dataclass(frozen=True)
class Model:
    """How to impute one column."""

    coding: Coding
    method: Method
    predictors: tuple[str, ...]


def run_chains(
    models: Sequence[Model], m: int, iterations: int, seed: int, context: Context
) -> Fit[tuple[tuple[Variable, ...], tuple[Chain, ...]]]:
    """The variables, which are the columns that have values, and `m` finished chains."""
    unused = (), tuple(Chain(number, (), ()) for number in range(m))
    if not models:
        return unused
    donors = yield from ask(ChooseDonors(tuple(model.coding for model in models), seed))
    found = [(model, donors.variable(i, model.coding)) for i, model in enumerate(models)]
    if not (usable := [(model, *pair) for model, pair in found if pair]):
        return unused
    models, variables, places = zip(*usable)
    layout, sample = Layout(variables), donors.frame
    _check_room(layout, sample.height, m, context)
    rows = Rows.of(layout.numbers(sample)[0], sample.get_column(ROW).to_numpy(), m)
    started = yield from ask(Start(layout, m, seed))
    return variables, _Chains(models, layout, rows, places, started, seed, context).run(iterations)


def _check_room(layout: Layout, donor_rows: int, m: int, context: Context) -> None:
    """Refuse a model whose products and donors, which cannot spill, are too large."""
    runtime, variables = context.runtime, layout.variables
    products = 8 * m * layout.width**2 * (4 + 2 * runtime.threads)
    pools = sum(24 * m * len(v.donors) * len(v.term_names).bit_length() // 2 for v in variables)
    needed = LIBRARIES + 2 * (products + pools + 12 * donor_rows * len(variables))
    if needed > runtime.budget.limit:
        purpose = f"for {m} imputations of {layout.width - 1:,} numbers and labels"
        raise MemoryLimitError(runtime.budget.limit, needed, purpose)


class _Chains:
    def __init__(
        self,
        models: Sequence[Model],
        layout: Layout,
        donors: Rows,
        places: Sequence[NDArray[np.uint32]],
        started: Started,
        seed: int,
        context: Context,
    ) -> None:
        """`donors` copies some rows of the blocks, and gets the same draws as they do."""
        self._models, self._layout, self._seed, self._context = models, layout, seed, context
        self._donors, self._places = donors, places
        self._blocks, self._gaps = started.blocks, started.gaps
        self._totals = started.incomplete + started.complete
        self._chains = range(len(self._totals))
        self._predictors = [layout.predicting(model.predictors) for model in models]
        self._dropped: dict[int, set[int]] = {}
        for chain in self._chains:
            donors.start(layout, chain, (seed, chain))

    def run(self, iterations: int) -> tuple[Chain, ...]:
        incomplete: list[int] = np.flatnonzero(self._gaps).tolist()
        turns = [(iteration, column) for iteration in range(iterations) for column in incomplete]
        samplers: dict[int, Sequence[Sampler]] = {}
        moments: dict[int, list[Floats]] = {column: [] for column in incomplete}
        progress = self._context.runtime.progress
        progress.begin("Imputing", iterations * int(self._gaps.sum()))
        lacking = self._pass(None, incomplete[0])[1] if incomplete else 0
        for (iteration, column), following in zip(turns, [*(c for _, c in turns[1:]), None]):
            observed, terms = self._totals - lacking, self._layout.terms(column)
            redraw = self._draw_models(iteration, column, observed)
            drawn, lacking = self._pass(redraw, following)
            self._totals[:, terms] = observed[:, terms] + drawn
            self._totals[:, :, terms] = self._totals[:, terms].transpose(0, 2, 1)
            samplers[column] = redraw.samplers
            moments[column].append(self._moments(column, drawn))
            progress.advance(int(self._gaps[column]))
        self._note_dropped()
        columns = range(len(self._models))
        for column in (c for c in columns if c not in samplers):  # new data may have gaps there
            samplers[column] = self._draw_models(iterations, column, self._totals).samplers
        return tuple(
            Chain(
                chain,
                tuple(samplers[column][chain] for column in columns),
                tuple(self._history(column, found, chain) for column, found in moments.items()),
            )
            for chain in self._chains
        )

    def _draw_models(self, iteration: int, column: int, observed: Floats) -> Redraw:
        """Draw each chain's model from the products of the observed rows, and fill the donors."""
        layout, method, predictors = self._layout, self._models[column].method, self._predictors
        variable, terms = layout.variables[column], layout.terms(column)
        self._check_finite(observed)
        samplers: list[Any] = [None] * len(self._chains)
        redraw = Redraw(layout, column, samplers, self._seed, iteration)

        def draw(chain: int) -> set[int]:
            def design_of(donors: NDArray[Any]) -> Floats:
                return self._donors.design(layout, chain, self._places[column][donors])

            totals = self._totals[chain]
            equation = Equation.of(variable, observed[chain], totals, terms, predictors[column])
            random = np.random.default_rng(key_of((self._seed, chain, iteration, column, "model")))
            samplers[chain] = draw_sampler(method, equation, design_of, random)
            redraw.apply(self._donors, chain)
            return {*predictors[column]} - {*equation.kept}

        threaded = method != "norm" and len(variable.donors) >= _THREADED_DONORS
        self._dropped[column] = set[int]().union(*self._map(draw, self._chains, threaded))
        return redraw

    def _pass(self, redraw: Redraw | None, following: int | None) -> tuple[Any, Any]:
        """The products after `redraw`: of the rows drawn, and of those that lack `following`."""

        def visit(block: Block) -> tuple[Any, Any]:
            rows = block.open()
            drawn = 0 if redraw is None else redraw.products(rows)
            lacking = 0 if following is None else products_lacking(rows, self._layout, following)
            return drawn, lacking

        sums = self._map(visit, self._blocks, threaded=len(self._blocks) > 1)
        return functools.reduce(lambda a, b: (a[0] + b[0], a[1] + b[1]), sums)

    def _map[T](
        self, work: Callable[[Any], T], items: Iterable[Any], threaded: bool
    ) -> Iterable[T]:
        if not threaded:
            return map(work, items)
        return self._context.runtime.run((functools.partial(work, i) for i in items), local=True)

    def _moments(self, column: int, drawn: Floats) -> Floats:
        """The mean and variance of each chain's fills. Labels count by their positions."""
        variable, count = self._layout.variables[column], self._gaps[column]
        weights = np.arange(len(variable.coding.labels)) if not variable.scale else [variable.scale]
        means = drawn[:, :, 0] @ weights / count
        squares = drawn[:, :, self._layout.terms(column)] @ weights @ weights
        variances = np.maximum(squares - count * means**2, 0) / max(count - 1, 1)
        return np.stack([means + variable.centre + variable.coding.axis.origin, variances])

    def _history(self, column: int, moments: list[Floats], chain: int) -> History:
        means, variances = np.array([each[:, chain] for each in moments]).T.tolist()
        return History(self._layout.variables[column].name, tuple(means), tuple(variances))

    def _check_finite(self, products: Floats) -> None:
        for term in np.flatnonzero(~np.isfinite(products.diagonal(0, 1, 2)).all(axis=0)):
            raise too_large(self._layout.names[term])

    def _note_dropped(self) -> None:
        columns: dict[tuple[int, ...], list[str]] = {}
        for column, dropped in self._dropped.items():
            columns.setdefault(tuple(sorted(dropped)), []).append(
                self._layout.variables[column].name
            )
        for terms, names in columns.items():
            if terms:
                note = dropped_note(self._layout.names[term] for term in terms)
                self._context.notes.append(f"for {', '.join(map(repr, names))}, {note}")
