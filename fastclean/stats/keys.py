"""Telling the keys of a chunk apart."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.missing import nulls_as_nan
lazy from fastclean.kernels.groups import Directory

Words = NDArray[np.uint64]
Ids = NDArray[np.uint32]

_SEEDS = (0x13198A2E03707344, 0xA4093822299F31D0)
_SMALL = {
    pl.Boolean, pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64,
}  # fmt: skip


def number_keys(keys: pl.DataFrame, expected: int) -> tuple[Ids, pl.DataFrame, Words]:
    """Each row's number, from 0; the distinct keys in that order; and two rows of their hashes.

    The 128 bits of hash are what identifies a key from one chunk to the next.
    """
    keys = pl.DataFrame([nulls_as_nan(key) for key in keys])
    directory = Directory(min(expected, keys.height))
    words = _own_words([key.alias("") for key in keys])
    ids, firsts = directory.number(*(words or _hashes(keys)))
    distinct = keys[firsts]
    return ids, distinct, np.array(_hashes(distinct)) if words else directory.keys.T.copy()


def _hashes(keys: pl.DataFrame) -> list[Words]:
    return [keys.hash_rows(seed).to_numpy() for seed in _SEEDS]


def _own_words(keys: list[pl.Series]) -> list[Words] | None:
    """Keys that fit in two words need no hashing, row by row."""
    if len(keys) > 2 or any(key.has_nulls() for key in keys):
        return None
    physical = [key if key.dtype in _SMALL else key.to_physical() for key in keys]
    if any(key.dtype not in _SMALL for key in physical):
        return None
    wide = [
        key if key.dtype == pl.Int64 else key.cast(pl.Int64, wrap_numerical=True)
        for key in physical
    ]
    words = [key.to_numpy().view(np.uint64) for key in wide]
    return [words[0], words[-1]]
