"""A new column that says which interval each value is in."""

import functools
import itertools
from collections.abc import Iterator
from typing import Literal

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.axis import Axis, Floats, to_floats
from fastclean.columns.missing import is_missing
from fastclean.columns.names import col
from fastclean.kernels import wants_kernel
from fastclean.rules.base import Add, Edit, Rule, Statistic
from fastclean.rules.blocks import map_blocks
lazy from fastclean.kernels.bins import bin_indexes

Output = Literal["index", "label", "mean", "median"]


class Cuts(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    axis: Axis
    edges: tuple[float, ...] | None
    """The inner ones, or None if there was nothing to learn them from."""
    labels: tuple[str, ...] = ()
    centres: tuple[float | None, ...] = ()
    """Each bin's mean or median, if it had any values."""

    def __post_init__(self) -> None:
        edges = self.edges or ()
        if not all(low < high for low, high in itertools.pairwise(edges)):
            raise ValueError("the edges must rise")
        if not {len(self.labels), len(self.centres)} <= {0, len(edges) + 1}:
            raise ValueError("there must be one label or centre for each bin")


class Bins(Rule, frozen=True):
    cuts: tuple[Cuts, ...]
    output: Output
    suffix: str

    def edits(self, schema: pl.Schema) -> list[Edit]:
        return [
            Add(cuts.axis.column + self.suffix, self._binned(cuts, schema[cuts.axis.column]))
            for cuts in self.cuts
        ]

    def statistics(self) -> Iterator[Statistic]:
        for cuts in self.cuts:
            for name, values in [("edge", cuts.edges or ()), (self.output, cuts.centres)]:
                for index, value in enumerate(values):
                    if value is not None:
                        yield Statistic(
                            cuts.axis.column, f"{name}_{index}", value + cuts.axis.origin
                        )

    def _binned(self, cuts: Cuts, dtype: pl.DataType) -> pl.Expr:
        axis, result = cuts.axis, output_dtype(self.output, dtype)
        if cuts.edges is None:
            return pl.lit(None, result)
        outputs = None
        if self.output == "label":
            outputs = pl.Series(cuts.labels, dtype=result)
        elif self.output != "index":
            outputs = axis.cells(np.array(cuts.centres, dtype=float), result, "nearest")
        look_up = functools.partial(_look_up, np.array(cuts.edges, dtype=float), outputs)
        binned = map_blocks([axis.expr(dtype)], look_up, result)
        if None not in cuts.centres:
            return binned
        # In a bin that was empty there is nothing to smooth a value with, so it stays as it is.
        own = pl.when(~is_missing(axis.column, dtype)).then(col(axis.column).cast(result))
        return pl.coalesce(binned, own)


def output_dtype(output: Output, dtype: pl.DataType) -> pl.DataType:
    if output in ("index", "label"):
        return pl.Int32() if output == "index" else pl.Categorical()
    return dtype if dtype.is_temporal() else pl.Float64()


def bin_of(values: Floats, edges: Floats) -> NDArray[np.int32]:
    """Bins are closed on the right. NaN gets -1."""
    if not wants_kernel(8 * len(values)):
        return np.where(np.isnan(values), -1, edges.searchsorted(values)).astype(np.int32)
    return bin_indexes(values, edges)


def _look_up(edges: Floats, outputs: pl.Series | None, values: pl.Series) -> pl.Series:
    found = bin_of(to_floats(values), edges)
    indexes = pl.Series(np.ma.MaskedArray(found, found < 0) if found.min(initial=0) else found)
    return indexes if outputs is None else outputs.gather(indexes)
