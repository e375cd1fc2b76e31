"""k-means: many starts on a sample, then Lloyd's passes over all rows."""

import math
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np

from fastclean.columns.axis import Axis, Floats
from fastclean.columns.names import ROW
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, Reduction, ask
from fastclean.engine.runtime import Runtime
from fastclean.engine.table import Chunk
from fastclean.stats.population import Measured, Population
from fastclean.stats.whole import measure_each
lazy from fastclean.kernels.centres import assign, settle, spread_out, tiled

_START_ROWS = 2**13
_SAMPLE_CELLS = 2**19
_ROWS_PER_CLUSTER = 128  # so that a start sees a few rows of any cluster that is not set aside
_STARTS = 20
_MOST_ROUNDS = 3  # of starts, while they disagree
_FINALISTS = 4
_PASS_GAIN = 2e-5  # of the inertia; a pass that would gain less is not made
_SAMPLE_GAIN = 2e-6
_MOST_PASSES = 30

_Found = tuple[float, Floats]
_inertia = itemgetter(0)


@dataclass(frozen=True)
class Clusters:
    mean: Floats
    scale: Floats
    centres: Floats
    sizes: Floats
    inertia: float


def kmeans(axes: tuple[Axis, ...], k: int, seed: int, context: Context) -> Fit[Clusters]:
    """Clusters of the complete rows, in standard units. There may be fewer than `k`."""
    spreads = yield from measure_each(axes, _spread, context)
    count, mean, sd = (np.concatenate([each[name] for each in spreads]) for name in spreads[0])
    mean = np.where(count > 0, mean, 0.0)
    scale = np.where(sd >= np.finfo(float).tiny, sd, 1.0)  # kernels multiply by its inverse
    wanted = max(_SAMPLE_CELLS // len(axes), _START_ROWS)
    draw = _Draw(axes, mean, scale, wanted / max(int(count.min()), 1), seed)
    points = np.concatenate((yield from ask(draw)), axis=1)
    if draw.share < 1 and points.shape[1] < wanted // 16:  # few rows are complete
        draw = replace(draw, share=draw.share * wanted / max(points.shape[1], 16))
        points = np.concatenate((yield from ask(draw)), axis=1)
    if not points.size:
        return Clusters(mean, scale, np.empty((0, len(axes))), np.empty(0), 0.0)
    centres = _search(points, k, seed, context.runtime)
    for passes in range(_MOST_PASSES + 1):
        sizes, sums, inertia = yield from ask(_Assign(axes, mean, scale, centres))
        moved, gain = _recentre(centres, sizes, sums)
        if gain <= _PASS_GAIN * inertia or passes == _MOST_PASSES:
            break
        centres = moved
    order = np.lexsort(moved.T[::-1])
    order = order[sizes[order] > 0]
    return Clusters(mean, scale, moved[order], sizes[order], max(inertia - gain, 0.0))


def _spread(population: Population) -> Fit[Measured]:
    count, mean, sd = yield from population.moments()
    return {"count": count * 1.0, "mean": mean, "sd": sd}


def _search(points: Floats, k: int, seed: int, runtime: Runtime) -> Floats:
    """The best centres for a sample, whose rows are the columns of `points`."""
    width, size = points.shape
    # Plain clusters show in a few rows of a wide table. If the starts disagree, they see more.
    fewest = min(max(_SAMPLE_CELLS // width, _ROWS_PER_CLUSTER * k), _START_ROWS)
    for stride in sorted({-(-size // rows) for rows in [fewest, _START_ROWS]}, reverse=True):
        found = _starts(points[:, ::stride], k, seed, runtime, whole=stride == 1)
        if _agree(found):
            break
    if stride == 1:
        return found[0][1]
    tiles = tiled(points)

    def final(centres: Floats) -> _Found:
        return settle(tiles, size, centres, _SAMPLE_GAIN), centres

    finalists = {f"{inertia:.9g}": centres for inertia, centres in found[:_FINALISTS]}  # once each
    return min(runtime.each(final, finalists.values(), points.size), key=_inertia)[1]


def _starts(points: Floats, k: int, seed: int, runtime: Runtime, whole: bool) -> list[_Found]:
    """The best first. On the `whole` sample nothing refines them later, so they try harder."""
    (width, size), tiles, random = points.shape, tiled(points), np.random.default_rng(seed)

    def start(draws: Floats) -> _Found:
        centres = np.empty((k, width))
        centres = centres[: spread_out(tiles, size, draws, centres)]
        return settle(tiles, size, centres, 0.0 if whole else 10 * _SAMPLE_GAIN), centres

    found: list[_Found] = []
    for _ in range(_MOST_ROUNDS if whole and points.size <= _SAMPLE_CELLS else 1):
        draws = random.random((_STARTS, k, 2 + int(math.log(k))))
        found += runtime.each(start, draws, points.size)
        found.sort(key=_inertia)
        if _agree(found):
            break
    return found


def _agree(found: list[_Found]) -> bool:
    """Whether the best clusters were found so often that more starts would hardly beat them."""
    return math.isclose(found[0][0], found[_FINALISTS - 1][0])


def _recentre(centres: Floats, sizes: Floats, sums: Floats) -> tuple[Floats, float]:
    """The clusters' means, and the inertia that moving there saves."""
    counts = sizes[:, np.newaxis]
    means = np.where(counts > 0, sums / np.maximum(counts, 1), centres)
    return means, float((counts * (means - centres) ** 2).sum())


@dataclass(frozen=True, eq=False)
class _Draw(Reduction[list[Floats]]):
    """A share of the complete rows, in standard units. Row numbers choose them, not chunks."""

    axes: tuple[Axis, ...]
    mean: Floats
    scale: Floats
    share: float
    seed: int

    @property
    def columns(self) -> tuple[str, ...]:
        return (*(axis.column for axis in self.axes), ROW)

    def reduce(self, chunk: Chunk) -> list[Floats]:
        frame = chunk.frame
        if self.share < 1:
            frame = frame.filter(frame.get_column(ROW).hash(self.seed) < int(self.share * 2**64))
        points = np.stack([axis.numbers(frame) for axis in self.axes])
        if not (complete := np.isfinite(points).all(axis=0)).all():
            points = points.compress(complete, axis=1)
        points -= self.mean[:, np.newaxis]
        points /= self.scale[:, np.newaxis]
        return [points]

    def merge(self, earlier: list[Floats], later: list[Floats]) -> list[Floats]:
        earlier += later
        return earlier


_Totals = tuple[Floats, Floats, float]


@dataclass(frozen=True, eq=False)
class _Assign(Reduction[_Totals]):
    axes: tuple[Axis, ...]
    mean: Floats
    scale: Floats
    centres: Floats

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(axis.column for axis in self.axes)

    def reduce(self, chunk: Chunk) -> _Totals:
        columns = [axis.numbers(chunk.frame) for axis in self.axes]
        return assign(columns, self.mean, self.scale, self.centres)

    def merge(self, earlier: _Totals, later: _Totals) -> _Totals:
        return earlier[0] + later[0], earlier[1] + later[1], earlier[2] + later[2]
