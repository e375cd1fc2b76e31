"""A population in memory, where selecting needs no passes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastclean.columns.axis import Floats, Integers
from fastclean.engine.questions import Fit, known
from fastclean.stats.population import (
    Measure,
    Measured,
    Population,
    distance_from,
    magnitude,
    within_range,
)
from fastclean.stats.ranks import MEDIAN, Quantile, neighbours
from fastclean.stats.selection import arrange

_SELECTED_FROM = 2048  # values; smaller groups are sorted, all those of one size at once
_CACHED_ALONE = 2**13


@dataclass(frozen=True)
class Held(Population):
    """In memory: group g is `sizes[g]` values from `starts[g]`, which selecting rearranges.

    Whatever lies between groups is ignored.
    """

    values: Floats
    starts: Integers
    sizes: Integers

    @classmethod
    def of(cls, values: Floats, rows: Integers) -> "Held":
        """Each group in turn has so many `rows`. It takes `values` for its own."""
        usable, stops = np.isfinite(values), rows.cumsum()
        starts = stops - rows
        if not usable.all():
            values, gaps = values[usable], np.flatnonzero(~usable)
            starts, stops = starts - gaps.searchsorted(starts), stops - gaps.searchsorted(stops)
        return cls(values, starts, stops - starts)

    def measured(self, measure: Measure) -> Measured:
        """Without an engine, since it has no questions to ask."""
        try:
            next(measure(self))
        except StopIteration as stop:
            measured: Measured = stop.value
            return measured
        raise AssertionError("a measure asked the engine a question of its own")

    def quantiles(self, quantiles: Sequence[Quantile]) -> Fit[tuple[Integers, list[Floats]]]:
        around = [neighbours(quantile, self.sizes) for quantile in quantiles]
        self._select([rank for low, high, _ in around for rank in [low, high]])
        values, results = self.values if len(self.values) else np.zeros(1), []
        for quantile, (*ranks, fraction) in zip(quantiles, around):
            low, high = (values.take(self.starts + rank, mode="clip") for rank in ranks)
            results.append(np.where(self.sizes, quantile.between(low, high, fraction), np.nan))
        return known((self.sizes, results))

    def moments(self) -> Fit[tuple[Integers, Floats, Floats]]:
        return within_range(self._moments)

    def _moments(self, scale: float) -> Fit[tuple[Integers, Floats, Floats]]:
        with np.errstate(over="ignore"):
            values = self.values if scale == 1 else self.values * scale
        mean, sd = np.full((2, len(self.sizes)), np.nan)
        if (filled := self.sizes > 0).any():
            groups = Held(values, self.starts[filled], self.sizes[filled])
            pivot = values[groups.starts]  # so that a constant group has no spread
            with np.errstate(over="ignore", invalid="ignore"):
                centred = groups._less(pivot)
                shift = groups._sums(centred) / groups.sizes
                centred = replace(groups, values=centred)._less(shift, out=centred)
                squares = groups._sums(np.square(centred, out=centred))
            mean[filled] = pivot + shift
            sd[filled] = np.sqrt(squares / np.maximum(groups.sizes - 1, 1))
        return known((self.sizes, mean, sd))

    def deviations(self, centre: Floats, *, nonzero: bool = False) -> "Held":
        with np.errstate(over="ignore", invalid="ignore"):
            distances = replace(self, values=magnitude(self._less(centre)))
        if not nonzero:
            return distances
        zeros = np.flatnonzero(distances.values == 0)
        starts, stops = (at - zeros.searchsorted(at) for at in [self.starts, self._stops])
        return Held(distances.values[distances.values != 0], starts, stops - starts)

    def median_and_mad(self) -> Fit[tuple[Integers, Floats, Floats]]:
        if not 1 < len(self.sizes) <= len(self.values) // _CACHED_ALONE:
            return (yield from super().median_and_mad())
        # Large groups go one at a time, so that each is read from memory once.
        median, mad = np.full((2, len(self.sizes)), np.nan)
        for group in self.sizes.nonzero()[0]:
            values = self.values[self.starts[group] :][: self.sizes[group]]
            median[group] = _median(values)
            mad[group] = _median(distance_from(values, median[group]))
        return self.sizes, median, mad

    @property
    def _stops(self) -> Integers:
        return self.starts + self.sizes

    def _less(self, amounts: Floats, out: Floats | None = None) -> Floats:
        """Each value less its group's amount."""
        edges = np.concatenate([[0], self.starts[1:], [len(self.values)]])
        if len(amounts) > max(len(self.values) // _SELECTED_FROM, 1):
            spread = np.repeat(amounts, np.diff(edges))
            return np.subtract(self.values, spread, out=spread)
        out = np.empty(len(self.values)) if out is None else out
        for amount, start, stop in zip(amounts, edges, edges[1:]):
            np.subtract(self.values[start:stop], amount, out=out[start:stop])
        return out

    def _sums(self, values: Floats) -> Floats:
        """For groups that are not empty."""
        edges = np.column_stack([self.starts, self._stops]).ravel()
        return np.add.reduceat(values[: edges[-1]], edges[:-1])[::2]

    def _select(self, ranks: Sequence[Integers]) -> None:
        """Put the value of each of a group's ranks where sorting would."""
        alone = self.sizes >= (_SELECTED_FROM if len(self.sizes) > 8 else 2)
        for group in alone.nonzero()[0].tolist():
            values = self.values[self.starts[group] :][: self.sizes[group]]
            if len(values) < _SELECTED_FROM or len(ranks) > 18:
                values.sort()
            else:
                arrange(values, sorted({int(rank[group]) for rank in ranks}))
        if len(rest := (~alone & (self.sizes > 1)).nonzero()[0]):
            rest = rest[np.argsort(self.sizes[rest].astype(np.uint16), kind="stable")]
            for groups in np.split(rest, np.flatnonzero(np.diff(self.sizes[rest])) + 1):
                size, starts = self.sizes[groups[0]], self.starts[groups]
                shape = len(self.values) - size + 1, size  # `sliding_window_view` is slow to call
                windows: Floats = np.ndarray(shape, np.float64, self.values, strides=(8, 8))
                rows = windows[starts]
                rows.sort()
                windows[starts] = rows


def _median(values: Floats) -> float:
    middle = [(len(values) - 1) // 2, len(values) // 2]
    arrange(values, middle)
    low, high = values[middle, np.newaxis]
    return float(MEDIAN.between(low, high, low)[0])
