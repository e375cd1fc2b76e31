"""Splitting text such as "$1,234.50" into a number and its shape: the bytes on either side."""

import numpy as np
from numpy.typing import NDArray

from fastclean.kernels.jit import Floats, Integers, kernel

Bytes = NDArray[np.uint8]

_MOST_SHAPES = 32
_MOST_DIGITS = 15  # so that one division of two exact floats gives the nearest float
_POWERS = 10.0 ** np.arange(_MOST_DIGITS + 1)
_ZERO = ord("0")


@kernel
def split_numerals(
    text: Bytes, lengths: NDArray[np.uint32], point: int, comma: int
) -> tuple[Floats, NDArray[np.int8], Integers, Integers]:
    """Each cell's unsigned number and shape, and each shape's first row and count of rows.

    Cells lie end to end in `text`. One that is neither empty nor has just one short, plainly
    grouped number gets the number 1 and the shape -1.
    """
    numbers, shape_of = np.empty(len(lengths)), np.empty(len(lengths), dtype=np.int8)
    shapes = np.empty((_MOST_SHAPES, 5), dtype=np.int64)  # a row; its head and tail, and sizes
    counts = np.zeros(_MOST_SHAPES, dtype=np.int64)
    known = end = 0
    for row in range(len(lengths)):
        start, end = end, end + int(lengths[row])
        numbers[row], shape_of[row], first = 1.0, -1, start
        while first < end and not _is_digit(text, first):
            first += 1
        stop, number = _numeral(text, first, end, point, comma)
        if start < end and (number < 0 or (first > start and _byte(text, first - 1) == point)):
            continue
        head, tail = first - start if start < end else -1, end - stop
        shape = 0
        while shape < known and not (
            shapes[shape, 2] == head
            and shapes[shape, 4] == tail
            and _same(text, shapes[shape, 1], start, head)
            and _same(text, shapes[shape, 3], stop, tail)
        ):
            shape += 1
        if shape == known:
            if known == _MOST_SHAPES or _has_digit(text, stop, end):
                continue
            shapes[shape, 0], shapes[shape, 1], shapes[shape, 2] = row, start, head
            shapes[shape, 3], shapes[shape, 4] = stop, tail
            known += 1
        numbers[row], shape_of[row] = number, shape
        counts[shape] += 1
    return numbers, shape_of, shapes[:known, 0].copy(), counts[:known]


@kernel
def _numeral(text: Bytes, first: int, end: int, point: int, comma: int) -> tuple[int, float]:
    """Where the number at `first` stops, and its value, or -1 if that cannot be told here."""
    at, value = first, 0
    while at < end and _is_digit(text, at):
        value, at = 10 * value + _byte(text, at) - _ZERO, at + 1
    digits = at - first
    if 0 < digits <= 3 and _byte(text, first) != _ZERO:
        while at + 3 < end and _byte(text, at) == comma:
            if not (_is_digit(text, at + 1) & _is_digit(text, at + 2) & _is_digit(text, at + 3)):
                break
            for place in range(1, 4):
                value = 10 * value + _byte(text, at + place) - _ZERO
            at, digits = at + 4, digits + 3
    places = 0
    if at + 1 < end and _byte(text, at) == point and _is_digit(text, at + 1):
        at += 1
        while at < end and _is_digit(text, at):
            value, at, places = 10 * value + _byte(text, at) - _ZERO, at + 1, places + 1
    return at, value / _POWERS[places] if 0 < digits + places <= _MOST_DIGITS else -1.0


@kernel
def _byte(text: Bytes, at: int) -> int:
    return np.int64(text[np.uint64(at)])  # type: ignore[return-value]  # unsigned never wraps round


@kernel
def _is_digit(text: Bytes, at: int) -> bool:
    return _ZERO <= _byte(text, at) <= _ZERO + 9


@kernel
def _has_digit(text: Bytes, start: int, end: int) -> bool:
    while start < end and not _is_digit(text, start):
        start += 1
    return start < end


@kernel
def _same(text: Bytes, one: int, other: int, size: int) -> bool:
    at = 0
    while at < size and _byte(text, one + at) == _byte(text, other + at):
        at += 1
    return at >= size
