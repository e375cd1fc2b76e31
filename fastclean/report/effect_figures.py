"""Figures of what a run did."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from fastclean.columns.axis import Floats
from fastclean.recipe.fitted import FittedRecipe
from fastclean.report import figures
from fastclean.report.effects import Effects
from fastclean.rules.centres import Centres
from fastclean.stats.shapes import Histogram, bin_edges

_FIVE = np.linspace(0, 1, 5)
_CHAIN = re.compile(r"chain_(\d+)_(mean|variance)_(\d+)")


def before_and_after(effects: Effects, column: str) -> Figure | None:
    series = _histograms(effects, column, ["before", "after"])
    return figures.histograms(effects.scales[column], series) if series else None


def imputed(effects: Effects, column: str) -> Figure | None:
    series = _histograms(effects, column, ["observed", "imputed"])
    if "imputed" not in series:
        return None
    return figures.histograms(effects.scales[column], series, shares=True)


def flagged(effects: Effects, index: int, fitted: FittedRecipe) -> Figure | None:
    """The rows that one edit flagged."""
    if (index, "all") not in effects.seen.strips:
        return None
    step = effects.traces[index].step
    rule = fitted.rules[step]
    lines = {"threshold": [rule.threshold]} if isinstance(rule, Centres) else {}
    every, marked = (effects.seen.strips[index, name] for name in ["all", "marked"])
    return figures.of_step(
        step, figures.by_row(effects.strips[index], every, marked.points(), lines)
    )


def paired(effects: Effects, index: int) -> Figure | None:
    """Two of the columns by which an edit judged whole rows."""
    clouds = {key: cloud for (at, key), cloud in effects.seen.clouds.items() if at == index}
    cells = [
        pl.DataFrame({"x": each.points[0], "y": each.points[1], "rows": each.rows}).with_columns(
            marked=key == "marked"
        )
        for key, each in clouds.items()
        if len(each.rows)
    ]
    if not cells:
        return None
    figure = figures.scatter(*effects.pairs[index], pl.concat(cells))
    return figures.of_step(effects.traces[index].step, figure)


def chain_traces(statistics: pl.DataFrame) -> Iterator[tuple[str, dict[str, Floats]]]:
    """From a fit's summary: each column's means and variances, by chain and iteration."""
    found: dict[str, dict[str, dict[tuple[int, int], float]]] = {}
    for column, name, value in statistics.select("column", "statistic", "value").iter_rows():
        if (match := _CHAIN.fullmatch(name)) and value is not None:
            chain, kind, iteration = match.groups()
            found.setdefault(column, {}).setdefault(kind, {})[int(chain), int(iteration)] = value
    for column, kinds in found.items():
        yield column, {kind: _grid(values) for kind, values in kinds.items()}


def _grid(values: dict[tuple[int, int], float]) -> Floats:
    chains, iterations = (sorted({*each}) for each in zip(*values))
    return np.array([[values.get((c, i), np.nan) for i in iterations] for c in chains])


def _histograms(effects: Effects, column: str, labels: list[str]) -> dict[str, Histogram]:
    found = ((label, effects.seen.draws.get((column, label))) for label in labels)
    draws = {label: draw for label, draw in found if draw and len(draw.values)}
    if not draws:
        return {}
    summaries = [draw.quantiles(_FIVE).tolist() for draw in draws.values()]
    edges = bin_edges(summaries, effects.scales[column].is_whole)
    return {label: draw.histogram(edges) for label, draw in draws.items()}
