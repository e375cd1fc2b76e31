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
from fastclean.stats.ranks import MEDIAN, Quantile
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
    def of(cls, values: Floats, rows: Integers) -> Held:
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
        if not len(self.values):
            return known((self.sizes, [*np.full((len(quantiles), len(self.sizes)), np.nan)]))
        positions = np.array([quantile.position(self.sizes) for quantile in quantiles])
        ranks = np.array([np.floor(positions), np.ceil(positions)], dtype=np.int64)
        self._select(ranks.reshape(2 * len(quantiles), -1))
        low, high = self.values.take(self.starts + ranks, mode="clip")
        fraction = positions - ranks[0]
        if len({*map(type, quantiles)}) == 1:  # on few values, it is NumPy's calls that take time
            found = quantiles[0].between(low, high, fraction)
        else:
            found = np.array([q.between(*at) for q, *at in zip(quantiles, low, high, fraction)])
        return known((self.sizes, [*np.where(self.sizes, found, np.nan)]))

    def moments(self) -> Fit[tuple[Integers, Floats, Floats]]:
        return within_range(self._moments)

    def _mean(self) -> Fit[tuple[Integers, Floats]]:
        with np.errstate(over="ignore", invalid="ignore"):
            pivot, shift, _ = self._centred()
            return known((self.sizes, pivot + shift))

    def _moments(self, scale: float) -> Fit[tuple[Integers, Floats, Floats]]:
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = self if scale == 1 else replace(self, values=self.values * scale)
            pivot, shift, centred = scaled._centred()
            centred = Held(centred, self.starts, self.sizes)._less(shift, out=centred)
            squares = self._sums(np.square(centred, out=centred))
            sd = np.sqrt(squares / np.maximum(self.sizes - 1, 1))
            return known((self.sizes, pivot + shift, sd))

    def _centred(self) -> tuple[Floats, Floats, Floats]:
        """Each group's first value, and the mean and values measured from that.

        So a constant group has no spread.
        """
        pivot = (self.values if len(self.values) else np.zeros(1)).take(self.starts, mode="clip")
        centred = self._less(pivot)
        return pivot, self._sums(centred) / self.sizes, centred

    def deviations(self, centre: Floats, *, nonzero: bool = False) -> Held:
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
        if len(amounts) == 1:
            return np.subtract(self.values, amounts, out=out)
        edges = np.concatenate([[0], self.starts[1:], [len(self.values)]])
        if len(amounts) > len(self.values) // _SELECTED_FROM:
            spread = amounts.repeat(edges[1:] - edges[:-1])
            return np.subtract(self.values, spread, out=spread)
        out = np.empty(len(self.values)) if out is None else out
        for amount, start, stop in zip(amounts, edges, edges[1:]):
            np.subtract(self.values[start:stop], amount, out=out[start:stop])
        return out

    def _sums(self, values: Floats) -> Floats:
        """NaN for a group that is empty."""
        sums, filled = np.full(len(self.sizes), np.nan), self.sizes > 0
        if len(edges := np.array([self.starts[filled], self._stops[filled]]).T.ravel()):
            sums[filled] = np.add.reduceat(values[: edges[-1]], edges[:-1])[::2]
        return sums

    def _select(self, ranks: Integers) -> None:
        """Put the value of each rank in a group's column of `ranks` where sorting would."""
        few = len(self.sizes) <= 64
        alone = self.sizes >= (2 if few else _SELECTED_FROM)
        for group in alone.nonzero()[0].tolist():
            values = self.values[self.starts.item(group) :][: self.sizes.item(group)]
            if len(values) < _SELECTED_FROM or len(ranks) > 18:
                values.sort()
            else:
                arrange(values, sorted({*ranks[:, group].tolist()}))
        if not few and len(rest := (~alone & (self.sizes > 1)).nonzero()[0]):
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
