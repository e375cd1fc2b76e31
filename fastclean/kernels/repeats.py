"""Finding repeated hashes, in tables small enough to stay in cache.

A record is two words: a 64-bit hash, then 40 bits of a second hash above the row's 24-bit offset
in its chunk. The top bits of the first hash choose the record's bucket.
"""

import math

import numpy as np
from numpy.typing import NDArray

from fastclean.kernels.jit import Integers, helper, kernel

Words = NDArray[np.uint64]
Bits = NDArray[np.uint8]

_ONE_NAN = np.uint64(0x7FF8 << 48)
_INFINITE = np.uint64(0x7FF0 << 49)  # an infinity's bits, shifted past the sign
# The fractional parts of the square roots of 2, 3, 5 and 7, made odd.
_ODD = tuple(np.uint64(math.isqrt(prime << 128) % 2**64 | 1) for prime in [2, 3, 5, 7])
_OFFSET_BITS = np.uint64(24)
_OFFSET = np.uint64(2**24 - 1)


@helper
def _scramble(word: np.uint64, first: np.uint64, second: np.uint64) -> np.uint64:
    """A one-to-one mix in which each bit of `word` reaches every bit of the result."""
    word = (word ^ (word >> np.uint64(32))) * first
    word = (word ^ (word >> np.uint64(29))) * second
    return word ^ (word >> np.uint64(32))


@kernel
def absorb(first: Words, second: Words, for_first: Words, for_second: Words, floats: bool) -> None:
    """Fold one more column into two independent hashes of each row.

    `floats` says that the words are Float64, whose zeros and NaNs must each hash alike.
    """
    for row in range(len(first)):
        a, b = for_first[row], for_second[row]
        if floats:
            size = a << np.uint64(1)
            a = b = _ONE_NAN if size > _INFINITE else a if size else size
        first[row] = _scramble(first[row] ^ a, _ODD[0], _ODD[1])
        second[row] = _scramble(second[row] + b, _ODD[2], _ODD[3])


def partition(
    first: Words, second: Words, offsets: NDArray[np.uint32], bucket_bits: int
) -> tuple[Words, Integers]:
    """Records ordered by bucket and then by row, and where each bucket starts."""
    records, starts = np.empty((len(first), 2), np.uint64), np.zeros(2**bucket_bits + 1, np.int64)
    ends = np.empty(2**bucket_bits, np.uint64)
    _partition(first, second, offsets, np.uint64(64 - bucket_bits), records, starts, ends)
    return records, starts


@kernel
def _partition(
    first: Words,
    second: Words,
    offsets: NDArray[np.uint32],
    shift: np.uint64,
    records: Words,
    starts: Integers,
    ends: Words,
) -> None:
    for row in range(len(first)):
        starts[np.int64(first[row] >> shift) + 1] += 1
    for bucket in range(len(ends)):
        ends[bucket] = starts[bucket]
        starts[bucket + 1] += starts[bucket]
    for row in range(len(first)):
        at = ends[first[row] >> shift]
        ends[first[row] >> shift] = at + np.uint64(1)
        records[at, 0] = first[row]
        records[at, 1] = (second[row] & ~_OFFSET) | np.uint64(offsets[row])


def find_repeats(
    records: Words, bounds: Integers, backward: bool, mark_all: bool, marked: Bits
) -> None:
    """Set `marked` to 1 for records that repeat another, and to 2 for those they repeat.

    Chunk c's records of bucket b lie from `bounds[c, b]` to `bounds[c, b + 1]`. The survivor is
    the first, or the last if `backward`. It is marked only if `mark_all`.
    """
    # The next power of two above four times the rows: a sparse table keeps
    # the probe's branch predictable.
    sizes = 2 ** np.frexp(4 * np.diff(bounds).sum(axis=0))[1].astype(np.int64)
    table = np.empty(sizes.max(), np.uint32)
    _find_repeats(records, bounds, backward, mark_all, marked, sizes, table)


@kernel
def _find_repeats(
    records: Words,
    bounds: Integers,
    backward: bool,
    mark_all: bool,
    marked: Bits,
    sizes: Integers,
    table: NDArray[np.uint32],
) -> None:
    chunks = len(bounds)
    for bucket in range(len(sizes)):
        slots = sizes[bucket]
        for i in range(slots):
            table[i] = 0
        mask = np.uint64(slots - 1)
        for c in range(chunks):
            chunk = chunks - 1 - c if backward else c
            start, stop = bounds[chunk, bucket], bounds[chunk, bucket + 1]
            for i in range(stop - start):
                at = np.uint64(stop - 1 - i if backward else start + i)
                slot = records[at, 0] & mask
                while table[slot]:
                    other = np.uint64(table[slot]) - np.uint64(1)
                    if (
                        records[other, 0] == records[at, 0]
                        and (records[other, 1] ^ records[at, 1]) >> _OFFSET_BITS == 0
                    ):
                        marked[at] = 1
                        if mark_all:
                            marked[other] = 2
                        break
                    slot = (slot + np.uint64(1)) & mask
                else:
                    table[slot] = at + np.uint64(1)


def marked_positions(records: Words, bounds: Integers, marked: Bits, bases: Integers) -> Integers:
    """For each marked record, its chunk's base plus its offset."""
    positions = np.empty(np.count_nonzero(marked) + 1, np.int64)
    _marked_positions(records, bounds, marked, bases, positions)
    return positions[:-1]


@kernel
def _marked_positions(
    records: Words, bounds: Integers, marked: Bits, bases: Integers, positions: Integers
) -> None:
    count = 0
    for chunk in range(len(bounds)):
        for at in range(bounds[chunk, 0], bounds[chunk, -1]):
            positions[count] = bases[chunk] + np.int64(records[at, 1] & _OFFSET)
            count += marked[at] != 0


@kernel
def drop_repeats(records: Words, starts: Integers, marked: Bits, out: Words) -> None:
    """Copy one chunk's survivors to `out`, which has a spare row, and move `starts` to match."""
    end = start = 0
    for bucket in range(1, len(starts)):
        for at in range(start, starts[bucket]):
            out[end, 0], out[end, 1] = records[at, 0], records[at, 1]
            end += marked[at] != 1
        start, starts[bucket] = starts[bucket], end


@kernel
def set_bits(bits: Bits, positions: Integers) -> None:
    for position in positions:
        bits[position >> 3] |= np.uint8(1 << (position & 7))
