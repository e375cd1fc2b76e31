"""Numbering keys, and moving values so that each group's lie together.

A key is two 64-bit hashes. A run is a group's share of one chunk: its key, then its length.
"""

import numpy as np
from numpy.typing import NDArray

from fastclean.kernels.jit import Floats, Integers, kernel

Words = NDArray[np.uint64]
Ids = NDArray[np.uint32]

_MIX = np.uint64(0x9E3779B97F4A7C15)
_SPARSE = 2**15  # slots: few keys seldom collide, and a mispredicted probe costs ten good ones


class Directory:
    """Gives each distinct key the next number, from 0."""

    def __init__(self, expected: int = 0) -> None:
        self.size = 0
        self._allocate(expected)

    @property
    def keys(self) -> Words:
        return self._keys[: self.size]

    def number(self, first: Words, second: Words) -> tuple[Ids, Ids]:
        """Each key's number, and where those that are new first occur."""
        first, second = _frozen(first), _frozen(second)
        ids, new = np.empty((2, len(first)), dtype=np.uint32)
        before, done = self.size, 0
        while True:
            self.size, done = _number(
                first, second, done, self._slots, self._keys, self.size, ids, new, before
            )
            if done == len(first):
                return ids, new[: self.size - before]
            known, self.size = self.keys, 0
            self._allocate(2 * len(self._keys))
            self.number(*known.T)

    def find(self, first: Words, second: Words) -> Ids:
        """Each key's number, or one beyond `size` if it has none."""
        return _find(_frozen(first), _frozen(second), self._slots, self._keys)

    def _allocate(self, keys: int) -> None:
        self._slots = np.zeros(max(_SPARSE, 4 << (keys - 1).bit_length()), dtype=np.uint32)
        self._keys = np.empty((len(self._slots) // 4, 2), dtype=np.uint64)


def _frozen(words: Words) -> Words:
    """The one kind of array that kernels are compiled for."""
    view = np.ascontiguousarray(words).view()
    view.flags.writeable = False
    return view


@kernel
def _slot(a: np.uint64, b: np.uint64, slots: Ids, keys: Words) -> np.uint64:
    """Where a key is, or belongs. A slot holds a number plus 1, or 0 if it is free."""
    mask, one = np.uint64(len(slots) - 1), np.uint64(1)
    at = (a * _MIX >> np.uint64(32)) & mask
    while slots[at] and (keys[slots[at] - one, 0] != a or keys[slots[at] - one, 1] != b):
        at = (at + one) & mask
    return at


@kernel
def _number(
    first: Words, second: Words, start: int, slots: Ids, keys: Words, size: int, ids: Ids,
    new: Ids, before: int,
) -> tuple[int, int]:  # fmt: skip
    """Gives the new size, and the row that it reached before `keys` filled up."""
    for row in range(max(start, 0), len(first)):
        at = _slot(first[row], second[row], slots, keys)
        if not slots[at]:
            if size == len(keys):
                return size, row
            keys[size, 0], keys[size, 1], new[size - before] = first[row], second[row], row
            size += 1
            slots[at] = size
        ids[row] = slots[at] - 1
    return size, len(first)


@kernel
def _find(first: Words, second: Words, slots: Ids, keys: Words) -> Ids:
    ids = np.empty(len(first), dtype=np.uint32)
    for row in range(len(first)):
        ids[row] = slots[_slot(first[row], second[row], slots, keys)] - 1
    return ids


@kernel
def lay_out(ids: Ids, keys: Words, bucket_bits: int) -> tuple[Ids, Words, Ids]:
    """Order a chunk by bucket, which is the top bits of a key, then by group and by row.

    Turns `ids` into each row's place. Returns each group's length, the runs in that order, and
    where each bucket starts among the runs and among the rows.
    """
    lengths = np.zeros(len(keys), dtype=np.uint32)
    for row in range(len(ids)):
        lengths[ids[row]] += np.uint32(1)
    shift = np.uint64(64 - bucket_bits)
    starts = np.zeros((2**bucket_bits + 1, 2), dtype=np.uint32)
    for group in range(len(keys)):
        after = np.int64(keys[group, 0] >> shift) + 1
        starts[after, 0] += 1
        starts[after, 1] += lengths[group]
    free = np.empty_like(starts)
    for bucket in range(2**bucket_bits):
        for i in range(2):
            starts[bucket + 1, i] += starts[bucket, i]
            free[bucket, i] = starts[bucket, i]
    runs, places = np.empty((len(keys), 3), dtype=np.uint64), np.empty_like(lengths)
    for group in range(len(keys)):
        own = keys[group, 0] >> shift
        run, places[group] = free[own, 0], free[own, 1]
        runs[run, 0], runs[run, 1], runs[run, 2] = keys[group, 0], keys[group, 1], lengths[group]
        free[own, 0] += 1
        free[own, 1] += lengths[group]
    for row in range(len(ids)):
        place = places[ids[row]]
        places[ids[row]] = place + np.uint32(1)
        ids[row] = place
    return lengths, runs, starts


@kernel
def scatter(values: Floats, places: Ids, out: Floats) -> None:
    for row in range(len(values)):
        out[places[row]] = values[row]


@kernel
def append_runs(values: Floats, groups: Ids, lengths: Ids, ends: Integers, out: Floats) -> None:
    """Copy each run's finite values to `out` at its group's end, which moves on.

    Groups that have no end are passed over.
    """
    start = np.uint64(0)
    for run in range(len(groups)):
        stop = start + np.uint64(lengths[run])
        if groups[run] < len(ends):
            end = np.uint64(ends[groups[run]])
            for row in range(start, stop):
                out[end] = values[row]
                end += np.uint64(abs(values[row]) < np.inf)
            ends[groups[run]] = end
        start = stop
