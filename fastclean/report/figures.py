"""Matplotlib figures, drawn from aggregates and without pyplot.

Colours are Okabe and Ito's, and never the only cue: series also differ in fill or marker. Text from
the data is drawn with `parse_math=False`, or `$x$` would be taken for a formula.
"""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator, PercentFormatter

from fastclean.columns.axis import Floats, Integers
from fastclean.report import words
from fastclean.report.numbers import Distribution, Fences, Scale
from fastclean.stats.shapes import DRAWABLE, Histogram, Strip

BLUE, ORANGE, PALE, GREY, INK = "#0072b2", "#d55e00", "#cfe3f0", "#c3cad2", "#3d4752"
_SMALL = 8.5
_LETTERS = 48  # of that size, across a plot
_MOST_PATTERNS, _MOST_PATTERN_COLUMNS = 10, 16


def histograms(scale: Scale, series: Mapping[str, Histogram], *, shares: bool = False) -> Figure:
    """One histogram, or an outline over a filled one. `shares` scales each to its own total."""
    figure, axes = _blank(scale.axis.column, right=0.9 if scale.dtype.is_temporal() else 0.96)
    for index, (label, each) in enumerate(series.items()):
        total = float(each.counts.sum()) + each.below + each.above
        if beyond := each.below + each.above:
            label = f"{label} ({words.share(beyond, total)} not shown)"
        colour = GREY if len(series) > 1 else BLUE
        heights = each.counts / total if shares else each.counts
        if index:
            axes.stairs(heights, each.edges, label=label, color=BLUE, linewidth=1.5)
        else:
            axes.stairs(heights, each.edges, label=label, color=colour, fill=True)
    if len(used := np.flatnonzero(sum(each.counts for each in series.values()))):
        left, right = each.edges[[used[0], used[-1] + 1]].tolist()
        axes.set_xlim(left - (right - left) / 25, right + (right - left) / 25)
    _measure(axes.xaxis, scale)
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=not shares))
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0) if shares else EngFormatter(sep=""))
    _legend(axes)
    return figure


def box(scale: Scale, distribution: Distribution) -> Figure:
    """The whiskers run to the IQR fences, or to the extremes if those are nearer."""
    figure, axes = _blank(scale.axis.column)
    least, q1, median, q3, most = _drawable(distribution.five).tolist()
    lower, upper = _drawable(distribution.fences["iqr"]).tolist()
    axes.plot([max(least, lower), min(most, upper)], [0, 0], color=INK, marker="|", zorder=0)
    axes.barh(0, q3 - q1, 0.6, q1, color=PALE, edgecolor=BLUE, label="quartiles")
    axes.plot([median, median], [-0.3, 0.3], color=BLUE, linewidth=2)
    mean, sd = _drawable([distribution.mean, distribution.sd]).tolist()
    axes.plot([mean - sd, mean + sd], [-0.7, -0.7], color=INK, linewidth=1, marker="|")
    axes.plot([mean], [-0.7], "D", color=INK, markersize=4, label="mean ± sd")
    ends = _drawable(distribution.ends.values)
    if len(far := ends[(ends < lower) | (ends > upper)]):
        _mark(axes, far, np.zeros(len(far)), "furthest outliers")
    axes.use_sticky_edges = False
    axes.margins(x=0.1)
    axes.set(ylim=(-1.1, 1.1), yticks=[])
    axes.spines["left"].set_visible(False)
    _label_extremes(axes, scale, [most, least, *far[np.argsort(-abs(far - median))].tolist()])
    _measure(axes.xaxis, scale)
    _legend(axes)
    return figure


def by_row(
    scale: Scale,
    strip: Strip,
    marked: tuple[Integers, Floats],
    lines: Mapping[str, Sequence[float]],
) -> Figure:
    """Values against row number, with the `marked` points and some named levels."""
    figure, axes = _blank(scale.axis.column, left=0.27 if scale.dtype.is_temporal() else 0.14)
    if len(strip.rows) < strip.height:
        low, high = _drawable(strip.low), _drawable(strip.high)
        axes.fill_between(strip.rows, low, high, color=PALE, linewidth=0, step="post")
    rows, values = strip.points()
    size = 3 if len(rows) < 500 else 1.2
    axes.plot(rows, _drawable(values), ".", color=BLUE, markersize=size, label="values")
    if len(marked[0]):
        _mark(axes, marked[0], _drawable(marked[1]), "outliers")
    axes.set_ylim(axes.get_ylim())  # a level far from the data must not squeeze it
    for label, levels in lines.items():
        for index, level in enumerate(_drawable(levels).tolist()):
            axes.axhline(level, color=INK, ls="--", lw=0.8, label=None if index else label)
    axes.set_xlabel("row", fontsize=_SMALL, color=INK, labelpad=1)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    _measure(axes.yaxis, scale)
    _legend(axes)
    return figure


def fenced_by_row(scale: Scale, strip: Strip, fences: Fences, rule: str) -> Figure:
    rows, values = strip.points()
    outside = (values < fences[0]) | (values > fences[1])
    return by_row(
        scale, strip, (rows[outside], values[outside]), {f"{words.rule(rule)} fences": fences}
    )


def scatter(x: Scale, y: Scale, cells: pl.DataFrame) -> Figure:
    """`cells` is a `Plane`'s state. Fuller cells are darker."""
    figure, axes = _blank(y.axis.column, height=3.8, left=0.27 if y.dtype.is_temporal() else 0.14)
    plain, marked = cells.filter(~pl.col("marked")), cells.filter("marked")
    if plain.height:
        depth = np.log1p(plain["rows"].to_numpy())
        opacity = 0.15 + 0.7 * depth / depth.max()
        across, up = (_drawable(plain[name].to_numpy()) for name in "xy")
        axes.scatter(across, up, s=8, color=BLUE, alpha=opacity, linewidths=0, label="rows")
    if marked.height:
        across, up = (_drawable(marked[name].to_numpy()) for name in "xy")
        _mark(axes, across, up, words.count(int(marked["rows"].sum()), "outlier"))
    axes.set_xlabel(words.shortened(x.axis.column), fontsize=_SMALL, color=INK, parse_math=False)
    _measure(axes.xaxis, x)
    _measure(axes.yaxis, y)
    _legend(axes)
    return figure


def missing_grid(patterns: pl.DataFrame) -> Figure:
    """The commonest patterns against the columns with most gaps. The last column counts rows."""
    *flags, rows = patterns.get_columns()
    counts = rows.to_numpy()
    gaps = {flag.name: int(counts[flag.to_numpy()].sum()) for flag in flags}
    gappy = sorted(filter(gaps.__getitem__, gaps), key=lambda name: -gaps[name])
    names, counts = gappy[:_MOST_PATTERN_COLUMNS], counts[:_MOST_PATTERNS]
    title = "Missing patterns"
    if len(counts) < patterns.height:
        title += f": the {len(counts)} commonest"
    if len(names) < len(gappy):
        title += f" ({len(names)} of {len(gappy):,} columns)"
    height = 1.3 + 0.22 * max(len(names), 1)
    figure, axes = _blank(title if names else "No values are missing", 6.4, height, 0.27)
    for line, name in enumerate(names):
        missing = patterns.get_column(name).to_numpy()[: len(counts)]
        for where, marker, colour, size in [(missing, "s", ORANGE, 11), (~missing, ".", GREY, 6)]:
            spots = np.flatnonzero(where)
            label = None if line else "missing" if marker == "s" else "present"
            axes.plot(spots, np.full(len(spots), line), marker, color=colour, ms=size, label=label)
    axes.set(xlim=(-0.5, max(len(counts), 1) - 0.5), ylim=(max(len(names), 1) - 0.5, -0.5))
    axes.set_yticks(range(len(names)), [words.name(n, 22) for n in names], parse_math=False)
    axes.set_xticks(range(len(counts)), [words.brief(count) for count in counts.tolist()])
    axes.set_xlabel("rows with the pattern", fontsize=_SMALL, color=INK, labelpad=2)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    _legend(axes, markerscale=0.7)
    return figure


def chains(column: str, statistics: Mapping[str, Floats]) -> Figure:
    """A panel for each statistic, whose rows are chains and whose columns are iterations."""
    figure, frame = _blank(column, height=3.2, left=0.17)
    frame.set_axis_off()
    share = 1 / len(statistics)
    for panel, (name, traces) in enumerate(reversed([*statistics.items()])):
        axes = _styled(frame.inset_axes((0, panel * (share + 0.08), 1, share - 0.02)))
        for trace, marker in zip(_drawable(traces), itertools.cycle("os^Dv")):
            axes.plot(range(1, len(trace) + 1), trace, color=BLUE, marker=marker, ms=3, lw=0.9)
        axes.set_ylabel(name, fontsize=_SMALL, color=INK, labelpad=1)
        axes.set_xlabel("" if panel else "iteration", fontsize=_SMALL, color=INK, labelpad=1)
        axes.tick_params(labelbottom=not panel)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(3))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: words.brief(value)))
    return figure


def of_step(step: int, figure: Figure) -> Figure:
    """Several steps may judge the same columns."""
    figure.text(0.03, 0.1 / figure.get_figheight(), f"Step {step}", size=_SMALL, color=INK)
    return figure


def _blank(
    title: str, width: float = 4.4, height: float = 2.6, left: float = 0.14, right: float = 0.96
) -> tuple[Figure, Axes]:
    """Margins are fixed, since a layout engine would draw everything twice."""
    figure = Figure(figsize=(width, height), facecolor="white")
    axes = figure.add_axes((left, 0.45 / height, right - left, 1 - 1.03 / height))
    title = words.name(title, int(width * 10))
    figure.text(0.03, 1 - 0.2 / height, title, weight="bold", size=10, parse_math=False)
    return figure, _styled(axes)


def _styled(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(GREY)
    axes.tick_params(labelsize=_SMALL, color=GREY, labelcolor=INK)
    return axes


def _legend(axes: Axes, markerscale: float = 1) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(
            loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize=_SMALL,
            labelcolor=INK, borderaxespad=0.1, borderpad=0.2, handlelength=1.2, handletextpad=0.4,
            columnspacing=1, markerscale=markerscale,
        )  # fmt: skip


def _measure(axis: Axis, scale: Scale) -> None:
    """Ticks in the column's own terms."""
    low, high = axis.get_view_interval()
    is_dated = scale.dtype in (pl.Date, pl.Datetime)
    spans_days = is_dated and scale.length(high - low).endswith("days")

    def label(point: float, _: object) -> str:
        if is_dated:
            return scale.text(point)[:10] if spans_days else scale.text(point)[5:16]
        is_large = not scale.dtype.is_temporal() and high - low > 1e5 and not scale.axis.origin
        return words.brief(point) if is_large else scale.text(point)

    bins = 3 if scale.dtype.is_temporal() else 5
    axis.set_major_locator(MaxNLocator(bins, integer=scale.is_whole, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(FuncFormatter(label))


def _mark(axes: Axes, x: Floats | Integers, y: Floats, label: str) -> None:
    axes.plot(x, y, "x", color=ORANGE, markersize=4 if len(x) < 200 else 2.5, label=label)


def _label_extremes(axes: Axes, scale: Scale, values: Sequence[float]) -> None:
    """As many of the values, in order, as there is room for."""
    left, right = axes.get_xlim()
    placed: list[tuple[float, int]] = []
    for value in values:
        text = scale.text(value, 4)
        place = min(_LETTERS * (value - left) / (right - left), _LETTERS - len(text) / 2)
        if all(abs(place - at) > (len(text) + size) / 2 + 1 for at, size in placed):
            placed.append((place, len(text)))
            at = left + (right - left) * (place / _LETTERS)
            axes.text(at, 0.42, text, ha="center", size=_SMALL, color=INK)


def _drawable(values: Floats | Sequence[float]) -> Floats:
    return np.clip(values, -DRAWABLE, DRAWABLE)
