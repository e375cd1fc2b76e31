"""Rows far from every cluster."""

import math
from dataclasses import KW_ONLY
from typing import Annotated, Literal

import polars as pl
from msgspec import Meta

from fastclean.columns.names import Columns
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, gather
from fastclean.rules.base import Rule
from fastclean.rules.centres import Centres
from fastclean.stats.columns import axis_of
from fastclean.stats.kmeans import kmeans
from fastclean.steps.base import Footprint, Name, Positive, Seed, Step, names, require


class ClusterOutliers(Step):
    """Score each row by its distance, in standard deviations, to the nearest k-means centre.

    >>> frame = pl.DataFrame({"x": [0, 1, 0, 10, 11, 10, 100]})
    >>> cleaned = fc.Recipe(fc.ClusterOutliers("x", k=3)).fit_transform(frame)
    >>> cleaned.filter("cluster_outlier")["x"].to_list()
    [100]
    """

    columns: Columns
    _: KW_ONLY
    k: Annotated[int, Meta(ge=1, le=1000)] = 3
    threshold: Positive | None = None
    action: Literal["flag", "drop"] = "flag"
    seed: Seed = 0
    name: Name = "cluster"

    rules = (Centres,)

    def check(self) -> None:
        self.only_with(self.action == "flag", "action='flag'", "name")

    def footprint(self, schema: pl.Schema) -> Footprint:
        require(schema, names(self.columns))
        if self.action == "drop":
            return Footprint(names(self.columns), drops_rows=True)
        adds = {f"{self.name}_distance": pl.Float64(), f"{self.name}_outlier": pl.Boolean()}
        return Footprint(names(self.columns), adds=adds)

    def fit(self, context: Context) -> Fit[Rule]:
        axes = tuple((yield from gather(axis_of(name, context) for name in names(self.columns))))
        found = yield from kmeans(axes, self.k, self.seed, context)
        # An extreme point must not score 0 by being its own cluster.
        kept = (found.sizes > 1) & (found.sizes >= 0.03 * found.sizes.sum() / self.k)
        if not len(kept):
            context.notes.append("no row has all these columns, so no row has a distance.")
        elif not kept.any():
            context.notes.append("each row is a cluster of its own, so none is far. Lower k.")
            kept = ~kept
        elif not kept.all():
            rows = int(found.sizes[~kept].sum())
            context.notes.append(
                f"set aside {(~kept).sum()} small cluster(s), of {rows} row(s) in all."
            )
        return Centres(
            axes,
            mean=tuple(found.mean.tolist()),
            scale=tuple(found.scale.tolist()),
            centres=tuple(map(tuple, found.centres[kept].tolist())),
            sizes=tuple(map(int, found.sizes[kept])),
            inertia=found.inertia,
            threshold=self.threshold or 2.5 * math.sqrt(len(axes) / 3),
            name=self.name if self.action == "flag" else None,
        )
