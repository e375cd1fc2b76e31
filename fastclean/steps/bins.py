"""Numbers grouped into intervals."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from msgspec import Meta

from fastclean.columns.axis import Axis, Floats, unit_of
from fastclean.columns.names import Columns, by_dtype
from fastclean.columns.text import as_text
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, gather
from fastclean.errors import OptionError
from fastclean.rules.base import Rule
from fastclean.rules.bins import Bins, Cuts, Output, output_dtype
from fastclean.rules.ranges import nearest_cell
from fastclean.stats.bins import bin_means, bin_medians, equal_depth, equal_width
from fastclean.stats.columns import axis_of, is_wide, moved
from fastclean.steps.base import Footprint, Name, Step, check_cell, names, require

MOST_BINS = 10_000
_Edges = tuple[Axis, Floats | None]


class Bin(Step):
    """Add each value's bin: its index or label, or the bin's mean or median to smooth noise.

    >>> frame = pl.DataFrame({"x": [1, 2, 6, 10]})
    >>> fc.Recipe(fc.Bin("x", bins=2, output="mean")).fit_transform(frame)["x_bin"].to_list()
    [1.5, 1.5, 8.0, 8.0]
    """

    columns: Columns
    _: KW_ONLY
    bins: Annotated[int, Meta(ge=2, le=MOST_BINS)] = 4
    strategy: Literal["quantile", "width"] = "quantile"
    edges: Annotated[tuple[Any, ...], Meta(min_length=1, max_length=MOST_BINS - 1)] | None = None
    output: Output = "index"
    suffix: Name = "_bin"

    rules = (Bins,)

    @property
    def learns(self) -> bool:  # type: ignore[override]
        return self.edges is None or self.output in ("mean", "median")

    def check(self) -> None:
        for option in ["bins", "strategy"]:
            if self.edges is not None and self.is_set(option):
                raise OptionError(f"{option} has no effect when edges are given. Remove one.")
        for edge in self.edges or ():
            check_cell("each of edges, which are the inner cut points,", edge)

    def footprint(self, schema: pl.Schema) -> Footprint:
        columns = names(self.columns)
        require(schema, columns)
        self._given(schema)
        adds = {name + self.suffix: output_dtype(self.output, schema[name]) for name in columns}
        return Footprint(columns, adds=adds)

    def fit(self, context: Context) -> Fit[Rule]:
        edges = [*self._given(context.schema).values()] or (yield from self._learned(context))
        cuts = yield from gather(self._cut(axis, found, context) for axis, found in edges)
        return Bins(tuple(cuts), self.output, self.suffix)

    def _cut(self, axis: Axis, found: Floats | None, context: Context) -> Fit[Cuts]:
        name, dtype = axis.column, context.schema[axis.column]
        if found is None:
            context.notes.append(f"column {name!r} has no values to learn from, so it has no bins.")
            return Cuts(axis, None)
        edges = tuple(np.unique(found).tolist())
        if len(edges) < len(found):
            context.notes.append(
                f"column {name!r} has tied edges, which were merged: it has {len(edges) + 1} bins, "
                f"not {len(found) + 1}."
            )
        if self.output in ("index", "label"):
            return Cuts(axis, edges, _labels(axis, edges, dtype) if self.output == "label" else ())
        means = self.output == "mean"
        centres = yield from bin_means(axis, edges) if means else bin_medians(axis, edges, context)
        return Cuts(axis, edges, (), tuple(None if math.isnan(c) else c for c in centres.tolist()))

    def _learned(self, context: Context) -> Fit[list[_Edges]]:
        axes = yield from gather(axis_of(name, context) for name in names(self.columns))
        if self.strategy == "width":
            return [*zip(axes, (yield from gather(equal_width(axis, self.bins) for axis in axes)))]
        return [*zip(axes, (yield from equal_depth(axes, self.bins, context)))]

    def _given(self, schema: pl.Schema) -> dict[str, _Edges]:
        if not self.edges:
            return {}
        placed = by_dtype(dict.fromkeys(names(self.columns), self.edges), schema, _placed)
        return {name: (replace(axis, column=name), at) for name, (axis, at) in placed.items()}


def _placed(edges: Sequence[Any], name: str, dtype: pl.DataType) -> _Edges:
    """Given edges, on an axis whose origin is among them if they are too large for floats."""
    given = [pl.Series([edge]) for edge in edges]
    dtype = given[0].dtype if dtype == pl.Null else dtype
    cells = pl.concat(nearest_cell(edge, name, dtype, "down") for edge in given)
    # Whole numbers keep an edge such as 2.5, since a later file may hold fractions.
    rounded = dtype.is_float() or dtype.is_temporal()
    points = cells.to_physical().to_list() if rounded else [edge[0] for edge in given]
    if any(low > high for low, high in itertools.pairwise(points)):
        raise OptionError(f"edges must rise, and {list(edges)} do not. Sort them.")
    axis = Axis(name, unit_of(dtype))
    axis = moved(axis, float(points[len(points) // 2])) if is_wide(dtype) else axis
    return axis, np.array([float(point - axis.origin) for point in points])


def _labels(axis: Axis, edges: tuple[float, ...], dtype: pl.DataType) -> tuple[str, ...]:
    if dtype.is_temporal() or axis.origin:
        shown = as_text(axis.cells(np.array(edges), dtype, "down")).to_list()
    else:
        shown = _shortest(edges, 7 if dtype == pl.Float32 else 12)
    ends = itertools.pairwise(["-inf", *shown, "inf"])
    return tuple(f"({low}, {high}{')' if high == 'inf' else ']'}" for low, high in ends)


def _shortest(edges: tuple[float, ...], digits: int) -> list[str]:
    """Without the noise of interpolation, as in 0.30000000000000004, unless two then look alike."""
    shown = [repr(float(f"{edge:.{digits}g}") if edge % 1 else edge + 0.0) for edge in edges]
    return [
        t.removesuffix(".0") for t in (shown if len({*shown}) == len(edges) else map(repr, edges))
    ]
