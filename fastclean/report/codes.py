"""Which of a column's extreme values are codes for "missing", such as -200 or 999.

Being common is not enough: zero tips and flat fares are common. A code also lies at one end, apart
from the real values, and the less it looks like a code the further apart it has to lie.
"""

import itertools
import re
from dataclasses import dataclass
from statistics import median

import numpy as np
from numpy.typing import NDArray

from fastclean.columns.axis import Floats, Integers
from fastclean.stats.frequencies import Frequencies

_OUTERMOST = 6
_NEIGHBOURS = 10
_NINES = re.compile(r"9+[6-9]|9{2,}\.9+|9{3,}0|8{2,}|7{2,}|6{4,}")
_ROUND = re.compile(r"[1-9]0*")
_TYPE_LIMITS = {2.0**bits - less for bits in (15, 16, 31, 32, 63, 64) for less in (0, 1)}
_FILL_VALUES_FROM = 1e20


@dataclass(frozen=True)
class Code:
    value: float
    rows: int
    nearest: float
    """The real value next to it."""


def find_codes(frequencies: Frequencies) -> tuple[Code, ...]:
    ends = frequencies.finite().ends()
    ordinary = np.array([not _looks_like_code(value) for value in ends.values.tolist()], dtype=bool)
    found = {
        code.value: code
        for order in (1, -1)
        for code in _at_end(
            ends.values[::order], ends.counts[::order], ordinary[::order], ends.present
        )
    }
    return tuple(sorted(found.values(), key=lambda code: code.value))


def _at_end(
    values: Floats, counts: Integers, ordinary: NDArray[np.bool_], total: int
) -> list[Code]:
    """`values` run from the end in question to the other."""
    codes, strays = [], [0, *np.cumsum(counts * ordinary).tolist()]  # ordinary rows further out
    for at, (value, rows) in enumerate(zip(values[:_OUTERMOST].tolist(), counts.tolist())):
        if 3 * strays[at] > rows or not len(inward := np.flatnonzero(ordinary[at + 1 :]) + at + 1):
            continue
        # Codes may come in a run, as 97, 98 and 99 do, but so do the scores from -10 to -1.
        path = values[at : inward[0] + 1].tolist()
        gap = max(abs(a - b) for a, b in itertools.pairwise(path))
        run = int(np.count_nonzero(~ordinary[: inward[0]]))
        if _Suspect(value, rows, total, gap, run, values[inward], counts[inward]).is_code():
            codes.append(Code(value, rows, float(values[inward[0]])))
    return codes


@dataclass(frozen=True)
class _Suspect:
    value: float
    rows: int
    total: int
    gap: float
    """The widest step on the way to the ordinary values."""
    run: int
    """How many values at this end look like codes."""
    others: Floats
    """The ordinary values, nearest first."""
    counts: Integers

    def is_code(self) -> bool:
        value, rows, near = self.value, self.rows, self.others[:_NEIGHBOURS]
        gap, span = self.gap, abs(float(self.others[-1]) - float(near[0]))
        step = median(np.abs(np.diff(near)).tolist()) if len(near) > 1 else abs(float(near[0]))
        apart = gap >= 5 * step
        piled = rows >= max(3, 4 * median(self.counts[:_NEIGHBOURS].tolist()))
        varied = len(self.others) >= 2 * _NEIGHBOURS
        lone_sign = value < 0 <= float(self.others.min())
        if _is_nines(value):
            is_price_list = value > 0 and sum(_digits(v)[-1] == "9" for v in near) > len(near) / 2
            remote = gap >= (span / 2 if apart and abs(value) > 100 else max(span, 3 * step))
            stands_out = remote or (apart and (piled or lone_sign))
            return stands_out and not is_price_list and (rows > 1 or abs(value) >= 99)
        if value == 9:
            return rows > 1 and len(near) > 1 and gap >= max(span, 3 * step)
        if value == 0:
            rare_and_far = rows <= self.total / 10 and gap >= span / 5
            remote = rows < self.total / 2 and gap >= span
            return rows >= 3 and varied and apart and (rare_and_far or remote)
        if _looks_like_code(value):
            if lone_sign:
                is_spike = piled and len(near) == _NEIGHBOURS and self.run <= 2
                return bool((apart and rows > 1) or is_spike)
            return rows >= 3 and apart and gap >= span
        return bool(piled and rows >= 5 and varied and gap >= 3 * span)


def _looks_like_code(value: float) -> bool:
    return value == 9 or _is_nines(value) or (value < 0 and bool(_ROUND.fullmatch(_digits(value))))


def _is_nines(value: float) -> bool:
    """Nines and their kin in surveys, the limits of integer types, and huge fill values."""
    size = abs(value)
    return (
        size in _TYPE_LIMITS or size >= _FILL_VALUES_FROM or bool(_NINES.fullmatch(_digits(size)))
    )


def _digits(value: float) -> str:
    """As a Float32 would be written, if it is one: 999.9, not 999.9000244."""
    size = abs(float(value))
    is_single = size < 1e6 and float(np.float32(size)) == size
    return f"{size:.7g}" if is_single else f"{size:.15g}"
