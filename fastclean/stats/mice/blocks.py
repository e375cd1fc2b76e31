"""The incomplete rows, kept in blocks between draws, and the sums that chains need of them."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastclean.columns.axis import Floats, Integers
from fastclean.columns.names import ROW
from fastclean.engine.questions import Reduction
from fastclean.engine.scratch import KeptArray, Scratch, SpilledArray
from fastclean.engine.table import Chunk
from fastclean.rules.mice.samplers import Sampler
from fastclean.rules.mice.variables import Layout, Rows
from fastclean.stats.least_squares import blocks_of
lazy from fastclean.kernels import chains

_BLOCK_CELLS = 2**20


def products(design: Floats, terms: slice | None = None) -> Floats:
    """Of some terms, or all, with every term."""
    return chains.products(design if terms is None else design[terms], design, terms is None)


@dataclass(frozen=True)
class Block:
    """`Rows` as one record. On disk it is mapped while in use, so a draw writes only its fills."""

    record: KeptArray
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, rows: Rows, scratch: Scratch) -> Self:
        arrays = vars(rows)
        dtype = np.dtype([(name, a.dtype, a.shape) for name, a in arrays.items()], align=True)
        return cls(scratch.keep_array(np.array([(*arrays.values(),)], dtype).view(np.uint8)), dtype)

    def open(self) -> Rows:
        kept = self.record
        record = np.asarray(np.memmap(kept.path) if isinstance(kept, SpilledArray) else kept)
        return Rows(*(record.view(self.dtype)[name][0] for name in self.dtype.names or ()))


@dataclass
class Started:
    blocks: list[Block]
    complete: Floats
    """The products of the complete rows, which no draw changes."""
    incomplete: Floats
    """The products of the others, by chain."""
    gaps: Integers
    """By variable."""


@dataclass(frozen=True, eq=False)
class Start(Reduction[Started]):
    """Keep the incomplete rows, with each chain's first fills."""

    layout: Layout
    chains: int
    seed: int

    @property
    def columns(self) -> tuple[str, ...]:
        return (ROW, *(variable.name for variable in self.layout.variables))

    def reduce(self, chunk: Chunk) -> Started:
        layout, square = self.layout, (self.layout.width, self.layout.width)
        gaps = np.zeros(len(layout.variables), dtype=np.int64)
        state = Started([], np.zeros(square), np.zeros((self.chains, *square)), gaps)
        for frame in blocks_of(chunk.frame, len(layout.variables)):
            numbers, lacking = layout.numbers(frame)
            sources = frame.get_column(ROW).to_numpy()
            for places in self._split(lacking == 0, gaps=0):
                rows = Rows.of(numbers.take(places, axis=1), sources[places], chains=1)
                state.complete += products(rows.design(layout, 0))
            for places in self._split(lacking > 0, gaps=int(lacking.sum())):
                # With like rows together, a column's turn reads a few runs of memory.
                patterns = np.packbits(np.isfinite(numbers.take(places, axis=1)), axis=0)
                places = places[np.lexsort(patterns)]
                rows = Rows.of(numbers.take(places, axis=1), sources[places], self.chains)
                state.incomplete += [self._start(rows, chain) for chain in range(self.chains)]
                state.blocks.append(Block.of(rows, chunk.scratch))
                state.gaps += np.diff(rows.bounds)
        return state

    def _split(self, chosen: NDArray[np.bool_], gaps: int) -> list[Integers]:
        """The chosen rows in blocks: an even number, for threads to share, unless they are few."""
        places = np.flatnonzero(chosen)
        size = (len(places) * self.layout.width + self.chains * gaps) / _BLOCK_CELLS
        blocks = np.array_split(places, 2 * math.ceil(size / 2) if size > 1 / 8 else 1)
        return [block for block in blocks if len(block)]

    def _start(self, rows: Rows, chain: int) -> Floats:
        rows.start(self.layout, chain, (self.seed, chain))
        return products(rows.design(self.layout, chain))

    def merge(self, earlier: Started, later: Started) -> Started:
        earlier.blocks += later.blocks
        earlier.complete += later.complete
        earlier.incomplete += later.incomplete
        earlier.gaps += later.gaps
        return earlier


@dataclass(frozen=True)
class Redraw:
    """One column's turn in one iteration, for every chain."""

    layout: Layout
    column: int
    samplers: Sequence[Sampler]
    seed: int
    iteration: int

    def apply(self, rows: Rows, chain: int) -> Floats:
        purpose = self.seed, chain, self.iteration
        return rows.redraw(self.layout, chain, self.column, self.samplers[chain], purpose)

    def products(self, rows: Rows) -> Floats:
        """Make the draws. By chain, the products of the column's terms in the rows drawn."""
        terms, chains = self.layout.terms(self.column), range(len(self.samplers))
        return np.stack([products(self.apply(rows, chain), terms) for chain in chains])


def products_lacking(rows: Rows, layout: Layout, column: int) -> Floats:
    """By chain, the products of the rows that lack this column."""
    design = functools.partial(rows.design, layout, places=rows.places[rows.gaps(column)])
    return np.stack([products(design(chain)) for chain in range(len(rows.fills))])
