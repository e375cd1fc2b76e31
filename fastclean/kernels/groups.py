"""Numbering keys, and moving values so that each group's lie together.

A key is two 64-bit words. A run is a group's share of one chunk: its key, then its length.
"""

import numpy as np
from numpy.typing import NDArray

from fastclean.kernels.jit import Floats, Integers, helper, kernel

Words = NDArray[np.uint64]
Ids = NDArray[np.uint32]

_MIX = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_SPARSE = 2**15  # slots: few keys seldom collide, and a second probe costs ten first ones
_BLOCK = 1024
_NONE = np.uint32(2**32 - 1)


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
        ids, new = np.empty((2, len(first)), dtype=np.uint32)
        before, done = self.size, 0
        while done < len(first):
            if self.size + _BLOCK > len(self._keys):
                known, self.size = self.keys, 0
                self._allocate(len(self._keys))
                self.number(*known.T)
            done = self._look_up(first, second, done, ids, new[self.size - before :])
        return ids, new[: self.size - before]

    def find(self, first: Words, second: Words) -> Ids:
        """Each key's number, or one beyond `size` if it has none."""
        ids = np.empty(len(first), dtype=np.uint32)
        self._look_up(first, second, 0, ids, ids[:0])
        return ids

    def _look_up(self, first: Words, second: Words, start: int, ids: Ids, new: Ids) -> int:
        self.size, done = _look_up(
            _frozen(first), _frozen(second), start, self._slots, self._keys, self.size, ids, new
        )
        return done

    def _allocate(self, keys: int) -> None:
        self._slots = np.zeros(max(_SPARSE, 4 << (keys + _BLOCK).bit_length()), dtype=np.uint32)
        self._keys = np.empty((len(self._slots) // 4, 2), dtype=np.uint64)


def _frozen(words: Words) -> Words:
    """The one kind of array that the kernel is compiled for."""
    view = np.ascontiguousarray(words).view()
    view.flags.writeable = False
    return view


@kernel
def _look_up(
    first: Words, second: Words, start: int, slots: Ids, keys: Words, size: int, ids: Ids, new: Ids
) -> tuple[int, int]:
    """Gives the new size, and the row that it reached before `keys` filled up.

    Keys are added unless `new` is empty. A slot holds a number plus 1, or 0 if it is free.
    """
    mask, one = np.uint64(len(slots) - 1), np.uint64(1)
    shift = np.uint64(64 - round(np.log2(len(slots))))
    missed, before = np.empty(_BLOCK, dtype=np.uint64), size
    for block in range(start, len(first), _BLOCK):
        if len(new) and size + _BLOCK > len(keys):
            return size, block
        stop = min(block + _BLOCK, len(first))
        if not _probe(first[block:stop], second[block:stop], slots, shift, keys, ids[block:stop]):
            continue
        misses = np.uint64(0)
        for row in range(np.uint64(block), np.uint64(stop)):
            missed[misses] = row
            misses += np.uint64(ids[row] == _NONE)
        for row in missed[:misses]:
            a, b = first[row], second[row]
            at = (a * _MIX[0] + b * _MIX[1]) >> shift
            while slots[at] and (keys[slots[at] - one, 0] != a or keys[slots[at] - one, 1] != b):
                at = (at + one) & mask
            if len(new) and not slots[at]:
                keys[size, 0], keys[size, 1], new[size - before] = a, b, row
                size += 1
                slots[at] = size
            ids[row] = slots[at] - 1
    return size, len(first)


@helper
def _probe(first: Words, second: Words, slots: Ids, shift: np.uint64, keys: Words, ids: Ids) -> int:
    """Try each key's first slot, and count the misses. With no branch, cache misses overlap."""
    for row in range(len(first)):
        ids[row] = slots[(first[row] * _MIX[0] + second[row] * _MIX[1]) >> shift] - 1
    misses, words, last = 0, keys.reshape(-1), np.uint32(len(keys) - 1)
    for row in range(len(first)):
        at = np.uint64(min(ids[row], last)) * np.uint64(2)
        differs = (words[at] ^ first[row]) | (words[at + np.uint64(1)] ^ second[row])
        ids[row] |= _NONE if differs else np.uint32(0)
    for row in range(len(first)):
        misses += ids[row] == _NONE
    return misses


@kernel
def lay_out(ids: Ids, first: Words, second: Words, bucket_bits: int) -> tuple[Ids, Words, Ids]:
    """Order a chunk by bucket, which is the top bits of a key, then by group and by row.

    Turns `ids` into each row's place. Returns each group's length, the runs in that order, and
    where each bucket starts among the runs and among the rows.
    """
    lengths = np.zeros(len(first), dtype=np.uint32)
    for row in range(len(ids)):
        lengths[ids[row]] += np.uint32(1)
    shift = np.uint64(64 - bucket_bits)
    starts = np.zeros((2**bucket_bits + 1, 2), dtype=np.uint32)
    for group in range(len(first)):
        after = np.int64(first[group] >> shift) + 1
        starts[after, 0] += 1
        starts[after, 1] += lengths[group]
    free = np.empty_like(starts)
    for bucket in range(2**bucket_bits):
        for i in range(2):
            starts[bucket + 1, i] += starts[bucket, i]
            free[bucket, i] = starts[bucket, i]
    runs, places = np.empty((len(first), 3), dtype=np.uint64), np.empty_like(lengths)
    for group in range(len(first)):
        own = first[group] >> shift
        run, places[group] = free[own, 0], free[own, 1]
        runs[run, 0], runs[run, 1], runs[run, 2] = first[group], second[group], lengths[group]
        free[own, 0] += 1
        free[own, 1] += lengths[group]
    for row in range(len(ids)):
        place = places[ids[row]]
        places[ids[row]] = place + np.uint32(1)
        ids[row] = place
    return lengths, runs, starts


@kernel
def add_at(totals: Integers, ids: Ids, amounts: Integers) -> None:
    """As `np.add.at`, which would hold the GIL."""
    for i in range(len(ids)):
        totals[ids[i]] += amounts[i]


@kernel
def scatter(values: Floats, places: Ids, out: Floats) -> None:
    for row in range(len(values)):
        out[places[row]] = values[row]


@kernel
def append_runs(values: Floats, groups: Ids, lengths: Ids, ends: Integers, out: Floats) -> None:
    """Copy each run's finite values to `out` at its group's end, which moves on.

    Groups that have no end are passed over.
    """
    finite = 0
    for row in range(len(values)):
        finite += abs(values[row]) < np.inf
    start = np.uint64(0)
    for run in range(len(groups)):
        length = np.uint64(lengths[run])
        if groups[run] < len(ends):
            end = np.uint64(ends[groups[run]])
            if finite == len(values):
                for i in range(length):
                    out[end + i] = values[start + i]
                end += length
            else:
                for i in range(length):
                    out[end] = values[start + i]
                    end += np.uint64(abs(values[start + i]) < np.inf)
            ends[groups[run]] = end
        start += length
