"""The distribution of a column of numbers, dates or durations."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from fastclean.columns.axis import Axis, Floats, Integers, Numbers, is_quantity, unit_of
from fastclean.columns.text import as_text
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, ask, gather
from fastclean.report import words
from fastclean.stats.counted import Counted, Lump
from fastclean.stats.frequencies import CountBelow, Frequencies, Outline
from fastclean.stats.population import Population
from fastclean.stats.selection import Window, merged
from fastclean.stats.shapes import Histogram, bin_edges
from fastclean.stats.whole import population_of
from fastclean.steps.outliers import IqrOutliers, MadOutliers, SigmaOutliers

Fences = tuple[float, float]

_RULES = {"mad": MadOutliers(""), "iqr": IqrOutliers(""), "sigma": SigmaOutliers("")}
_LEAST_SD = 1e-130


@dataclass(frozen=True)
class Scale:
    """Turns points on a column's axis into what people know them as."""

    axis: Axis
    dtype: pl.DataType

    @property
    def is_whole(self) -> bool:
        return self.dtype.is_integer() or self.dtype.is_temporal()

    def cells(self, points: Floats) -> pl.Series:
        return self.axis.cells(points, self.dtype, "nearest")

    def text(self, point: float, digits: int = 6) -> str:
        if not (self.dtype.is_temporal() and math.isfinite(point)):
            return words.number(point + self.axis.origin, digits)
        cell = self.cells(np.array([point]))
        if self.dtype == pl.Duration:
            return str(cell.dt.to_string("polars").item())
        return str(as_text(cell).item()).split(".")[0]

    def length(self, distance: float) -> str:
        """A spread, which for dates is a duration."""
        if not self.dtype.is_temporal():
            return words.number(distance)
        ticks = {"d": 1 / 86_400, "ms": 1e3, "us": 1e6, "ns": 1e9}[self.axis.unit.split(":")[1]]
        seconds = distance / ticks
        units = [(86_400, "days"), (3600, "h"), (60, "min")]
        size, unit = next((pair for pair in units if seconds >= 2 * pair[0]), (1, "s"))
        return f"{words.number(seconds / size, 3)} {unit}"


def scale_of(name: str | None, schema: pl.Schema) -> Scale | None:
    """None unless the column holds numbers, dates or durations."""
    if name is None or not is_quantity(dtype := schema.get(name, pl.Null())) or dtype == pl.Null:
        return None
    return Scale(Axis(name, unit_of(dtype)), dtype)


@dataclass(frozen=True)
class Distribution:
    """Exact statistics of the finite values, as points on the column's axis."""

    count: int
    five: tuple[float, ...]
    """The minimum, quartiles and maximum."""
    mean: float
    sd: float
    mad: float
    fences: dict[str, Fences]
    """Those of each outlier step with its defaults, under "mad", "iqr" and "sigma"."""
    outliers: dict[str, int]
    high_outliers: int
    """Above the IQR fence."""
    high_log_outliers: int
    """Above where that fence would be on a log scale."""
    negatives: int
    zeros: int
    ends: Frequencies = field(compare=False)
    histogram: Histogram = field(compare=False)


def log_fence(q1: float, q3: float, factor: float) -> float:
    """The upper IQR fence on a log scale. There is none unless the quartiles are positive."""
    return q3 * math.pow(min(q3 / q1, 1e30), factor) if q1 > 0 else math.inf


def distribution_of(
    values: Numbers, outline: Outline, whole: bool, context: Context
) -> Fit[Distribution]:
    """Of values of which at least one is finite. It takes no pass if few are distinct."""
    frequencies = outline.frequencies
    if frequencies.complete:
        finite = frequencies.finite()
        counted = Counted(finite.values, finite.counts)
        return (yield from _measure(counted, counted.below, frequencies, whole))
    squares_fit = _LEAST_SD < outline.spread.sd < math.inf  # the steps' own moments rescale
    if squares_fit and (found := (yield from _in_one_pass(values, outline, whole, context))):
        return found

    def below(edges: Floats) -> Fit[Integers]:
        return ask(CountBelow(values, tuple(edges.tolist())))

    population = yield from population_of(
        values, replace(context, allowance=context.allowance // 2)
    )
    return (yield from _measure(population, below, frequencies, whole))


def _in_one_pass(
    values: Numbers, outline: Outline, whole: bool, context: Context
) -> Fit[Distribution | None]:
    """Keep the values near where the skeleton puts each statistic. None if one is missed."""
    skeleton = np.sort(np.concatenate(outline.skeleton))
    if not len(skeleton):
        return None
    rough = Counted(skeleton, np.ones(len(skeleton), np.int64), outline.spread)
    guess = yield from _measure(rough, rough.below, outline.frequencies, whole)
    # Each chunk's share of the skeleton misplaces a rank by less than one.
    windows = _windows(guess, skeleton, math.ceil(2 * math.sqrt(len(outline.skeleton))))
    if not np.isfinite(windows).all():
        return None
    edges = guess.histogram.edges
    lumped = yield from ask(Lump(values, (*windows,), (*edges.tolist(),), context.allowance // 24))
    found = []
    for each in lumped.extremes(guess.five[2], outline.spread):
        found.append((yield from _measure(each, each.below, outline.frequencies, whole, edges)))
    if not found or found[0] != found[1]:
        return None
    # The lumps were placed about the guess, so none may lie between it and the true median.
    first, last = sorted([guess.five[2], found[0].five[2]])
    return found[0] if any(low <= first and last <= high for low, high in windows) else None


def _windows(guess: Distribution, skeleton: Floats, margin: int) -> list[Window]:
    _, q1, median, q3, _ = guess.five
    hinges = [q1, median, q3, median - guess.mad, median + guess.mad]
    ranks = skeleton.searchsorted(np.array(hinges))[:, np.newaxis] + np.array([-margin, margin])
    low, high = skeleton.take(ranks, mode="clip").T.tolist()
    error = max(b - a for a, b in zip(low, high)) / 2
    windows = [*zip(low[:3], high[:3]), (0.0, 0.0)]
    windows += [(point - 1.5 * error, point + 1.5 * error) for point in hinges[3:]]
    windows += [
        (f - 4 * error, f + 4 * error) for f in [*guess.fences["mad"], *guess.fences["iqr"]]
    ]
    windows += [(fence, fence) for fence in guess.fences["sigma"]]
    if low[0] > 0:
        windows.append((log_fence(high[0], low[2], 1.5), log_fence(low[0], high[2], 1.5)))
    return merged(window for window in windows if window[0] <= window[1])


def _measure(
    population: Population,
    below: Callable[[Floats], Fit[Integers]],
    frequencies: Frequencies,
    whole: bool,
    edges: Floats | None = None,
) -> Fit[Distribution]:
    measured = yield from gather(rule.measure(population) for rule in _RULES.values())
    mad, iqr, sigma = found = [{k: float(v[0]) for k, v in each.items()} for each in measured]
    finite = frequencies.finite()
    least, most = finite.values[[0, -1]].tolist()
    five = (least, iqr["q1"], mad["median"], iqr["q3"], most)
    fences = {name: (each["lower"], each["upper"]) for name, each in zip(_RULES, found)}
    spans = [*fences.values(), (0.0, 0.0), (-math.inf, log_fence(iqr["q1"], iqr["q3"], 1.5))]
    cuts = np.ravel([(low, math.nextafter(high, math.inf)) for low, high in spans])
    edges = bin_edges([five], whole) if edges is None else edges
    ranks = yield from below(np.r_[cuts, edges])
    *fenced, (negatives, not_positive), (_, under_log) = ranks[: len(cuts)].reshape(-1, 2).tolist()
    return Distribution(
        count=finite.present,
        five=five,
        mean=sigma["mean"],
        sd=sigma["sd"],
        mad=0.0 if mad["tied"] else mad["mad"],
        fences=fences,
        outliers={rule: frequencies.present - (b - a) for rule, (a, b) in zip(_RULES, fenced)},
        high_outliers=finite.present - fenced[1][1],
        high_log_outliers=finite.present - under_log,
        negatives=negatives,
        zeros=not_positive - negatives,
        ends=finite.ends(),
        histogram=Histogram.from_ranks(edges, ranks[len(cuts) :], finite.present),
    )
