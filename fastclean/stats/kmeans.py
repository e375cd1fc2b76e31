"""k-means: many starts on a sample, then Lloyd's passes over all rows."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastclean.columns.axis import Axis, Floats
from fastclean.columns.names import ROW
from fastclean.engine.questions import Compute, Fit, Reduction, ask, gather
from fastclean.engine.table import Chunk
from fastclean.stats.moments import Moments

_START_ROWS = 2**13
_SAMPLE_CELLS = 2**19
_STARTS = 20
_FINALISTS = 4
_PASS_GAIN = 2e-5  # of the inertia; a pass that would gain less is not made
_SAMPLE_GAIN = 2e-6
_MOST_PASSES = 30


@dataclass(frozen=True)
class Clusters:
    mean: Floats
    scale: Floats
    centres: Floats
    sizes: Floats
    inertia: float


def kmeans(axes: tuple[Axis, ...], k: int, seed: int) -> Fit[Clusters]:
    """Clusters of the complete rows, in standard units. There may be fewer than `k`."""
    spreads = yield from gather(ask(Moments(axis)) for axis in axes)
    mean = np.array([spread.mean for spread in spreads])
    scale = np.array([spread.sd or 1.0 for spread in spreads])
    wanted = max(_SAMPLE_CELLS // len(axes), _START_ROWS)
    share = wanted / max(min(spread.count for spread in spreads), 1)
    pieces = yield from ask(_Draw(axes, share, seed))
    if (
        share < 1 and sum(piece.shape[1] for piece in pieces) < wanted // 16
    ):  # few rows are complete
        share *= wanted / max(sum(piece.shape[1] for piece in pieces), 16)
        pieces = yield from ask(_Draw(axes, share, seed))
    points = (np.concatenate(pieces, axis=1) - mean[:, np.newaxis]) / scale[:, np.newaxis]
    points = np.ascontiguousarray(points)
    if not points.size:
        return Clusters(mean, scale, np.empty((0, len(axes))), np.empty(0), 0.0)
    centres = yield from _search(points, k, seed)
    for passes in range(_MOST_PASSES + 1):
        sizes, sums, inertia = yield from ask(_Assign(axes, mean, scale, centres))
        moved, gain = _recentre(centres, sizes, sums)
        if gain <= _PASS_GAIN * inertia or passes == _MOST_PASSES:
            break
        centres = moved
    order = np.lexsort(moved.T[::-1])
    order = order[sizes[order] > 0]
    return Clusters(mean, scale, moved[order], sizes[order], max(inertia - gain, 0.0))


def _search(points: Floats, k: int, seed: int) -> Fit[Floats]:
    """The best centres for a sample, whose rows are the columns of `points`."""
    size = points.shape[1]
    small = size <= _START_ROWS
    few = points if small else np.ascontiguousarray(points[:, :: -(-size // _START_ROWS)])

    def start(number: int) -> tuple[float, Floats]:
        centres = _spread_out(few, k, np.random.default_rng([seed, number]))
        return _converge(few, centres, 0 if small else 10 * _SAMPLE_GAIN, polish=small)

    starts = _STARTS * (3 if size <= _START_ROWS // 4 else 1)  # they cost next to nothing there
    found = yield from gather(ask(Compute(functools.partial(start, n))) for n in range(starts))
    found.sort(key=lambda result: result[0])
    if not small:
        finals = (
            functools.partial(_converge, points, c, _SAMPLE_GAIN) for _, c in found[:_FINALISTS]
        )
        found = yield from gather(ask(Compute(final)) for final in finals)
    return min(found, key=lambda result: result[0])[1]


def _spread_out(points: Floats, k: int, random: np.random.Generator) -> Floats:
    """Greedy k-means++: of a few rows drawn by squared distance, take the one that helps most."""
    from fastclean.kernels.centres import distances

    width, size = points.shape
    columns, zero, one = list(points), np.zeros(width), np.ones(width)

    def squares(row: int) -> Floats:
        return np.square(distances(columns, zero, one, points[np.newaxis, :, row].copy()))

    rows = [int(random.integers(size))]
    nearest = squares(rows[0])
    while len(rows) < k and (weights := np.cumsum(nearest))[-1] > 0:
        draws = weights.searchsorted(random.random(2 + int(math.log(k))) * weights[-1], "right")
        options = {row: np.minimum(nearest, squares(row)) for row in np.minimum(draws, size - 1)}
        rows.append(min(options, key=lambda row: options[row].sum()))
        nearest = options[rows[-1]]
    return np.ascontiguousarray(points[:, rows].T)


def _converge(
    points: Floats, centres: Floats, least_gain: float, polish: bool = False
) -> tuple[float, Floats]:
    from fastclean.kernels import centres as kernels

    columns, zero, one = list(points), np.zeros(len(points)), np.ones(len(points))
    if polish:
        kernels.polish(np.ascontiguousarray(points.T), centres)
    for _ in range(300):
        sizes, sums, inertia = kernels.assign(columns, zero, one, centres)
        centres, gain = _recentre(centres, sizes, sums)
        if gain <= max(least_gain, 1e-14) * inertia:
            break
    return inertia - gain, centres


def _recentre(centres: Floats, sizes: Floats, sums: Floats) -> tuple[Floats, float]:
    """The clusters' means, and the inertia that moving there saves."""
    counts = sizes[:, np.newaxis]
    means = np.where(counts > 0, sums / np.maximum(counts, 1), centres)
    return means, float((counts * (means - centres) ** 2).sum())


@dataclass(frozen=True)
class _Draw(Reduction[list[Floats]]):
    """A share of the complete rows, chosen by row number so that chunks have no say."""

    axes: tuple[Axis, ...]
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
        return [points[:, np.isfinite(points).all(axis=0)]]

    def merge(self, earlier: list[Floats], later: list[Floats]) -> list[Floats]:
        earlier += later
        return earlier


_Totals = tuple[Floats, Floats, float]


@dataclass(frozen=True, eq=False)
class _Assign(Reduction[_Totals]):
    axes: Sequence[Axis]
    mean: Floats
    scale: Floats
    centres: Floats

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(axis.column for axis in self.axes)

    def reduce(self, chunk: Chunk) -> _Totals:
        from fastclean.kernels.centres import assign

        columns = [axis.numbers(chunk.frame) for axis in self.axes]
        return assign(columns, self.mean, self.scale, self.centres)

    def merge(self, earlier: _Totals, later: _Totals) -> _Totals:
        return earlier[0] + later[0], earlier[1] + later[1], earlier[2] + later[2]
