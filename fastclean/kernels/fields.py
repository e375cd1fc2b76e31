"""Reading the fields of CSV that are simple numbers or dates, without a branch for each digit.

A field is read as the `WINDOW` bytes that end with it. Any other field is left to the caller.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import leading_zeros
from numpy.typing import NDArray

from fastclean.kernels.cells import field_at
from fastclean.kernels.jit import Addresses, Bytes, Integers, helper, intrinsic, kernel
from fastclean.kernels.memory import address_of, byte_at, put_word, vector_at, word_at
from fastclean.kernels.vectors import in_each_lane

WINDOW = 32
MARGIN = 2 * WINDOW
INTEGER, FLOAT, DATE = range(3)
READ, MISSING, LEFT = range(3)  # from best to worst
SPELLING = np.dtype([
    ("least", np.uint8, WINDOW),  # of each byte of a date; these two are found by address
    ("range", np.uint8, WINDOW),  # how far above that it may be
    ("column", np.int64),
    ("kind", np.int64),
    ("mark", np.int64),  # before a fraction
    ("size", np.int64),  # of a date; the rest is about dates too
    ("parts", np.int64, 6),  # how far from the end the year, month and so on start, or 0
    ("fraction", np.int64, 2),  # how far from the end it stops, and its digits
    ("ticks", np.int64, 3),  # in a day, a second, and the fraction's last digit
])  # fmt: skip

_TILE = 256  # rows, so that their text stays in the cache from one column to the next
_MOST_PLACES = 27
_MINUS, _PLUS, _ZERO, _E = b"-+0e"
_U = np.uint64
_BYTES = ir.VectorType(ir.IntType(8), WINDOW)
_FROM_END = _BYTES(list(reversed(range(WINDOW))))

# For each power of ten, its reciprocal as 128 bits rounded down, times a power of two.
_BITS = [(10**places - 1).bit_length() for places in range(_MOST_PLACES + 1)]
_RECIPROCALS = np.array(
    [divmod(2 ** (127 + bits) // 10**places, 2**64) for places, bits in enumerate(_BITS)], np.uint64
)
_SCALES = np.ldexp(4.0, np.negative(_BITS))
_HALVINGS = np.ldexp(1.0, -np.arange(64))
_NO_TIES = 2.0**49

_FIRST_YEAR, _YEARS = 1678, 584  # those that nanoseconds can reach
_MONTH_STARTS = np.datetime64(f"{_FIRST_YEAR}-01") + np.arange(12 * _YEARS + 1).astype("m8[M]")
_MONTH_STARTS = _MONTH_STARTS.astype("M8[D]").astype(np.int32)


def as_words(texts: Iterable[bytes]) -> NDArray[np.uint64]:
    """Those that are short enough, each with its size in the last byte."""
    words = [int.from_bytes(text, "little") | len(text) << 56 for text in texts if len(text) < 8]
    return np.array(words, np.uint64)


@kernel
def read_fields(
    data: Bytes,
    ends: Integers,
    newline: int,
    quote: int,
    spellings: NDArray[np.void],
    gaps: NDArray[np.uint64],
    head: Bytes,
    values: Addresses,
    states: Bytes,
) -> None:
    """Fill `values` and `states` for each spelling.

    `newline` is its length, and `gaps` come from `as_words`. Windows would reach back before the
    data, so its first `MARGIN` bytes are read from `head`, which has them after as many more.
    """
    rows, width = ends.shape
    text, early = address_of(data), address_of(head) + MARGIN
    grid = address_of(ends)
    for tile in range(0, rows, _TILE):
        for number in range(len(spellings)):
            spelling, out = spellings[number], np.int64(values[number])
            own = address_of(spellings) + number * spellings.itemsize
            column, kind, mark = spelling.column, spelling.kind, spelling.mark
            for row in range(tile, min(tile + _TILE, rows)):
                start, stop = field_at(grid, width, newline, row, column)
                end, size = stop + (text if stop >= MARGIN else early), stop - start
                if byte_at(end - 1) == quote and size > 1 and byte_at(end - size) == quote:
                    end, size = end - 1, size - 2
                if kind == DATE:
                    value, read = _date(end, size, spelling, own)
                else:
                    value, read = _number(end, size, mark, kind == FLOAT)
                put_word(out + 8 * row, value)
                state = READ if read else MISSING if size == 0 else LEFT
                if state == LEFT and size < 8:
                    word = word_at(end - 8) >> _U(64 - 8 * size) | _U(size << 56)
                    for gap in range(len(gaps)):
                        state = MISSING if gaps[gap] == word else state
                states[number, _U(row)] = state


@helper
def _number(end: int, size: int, mark: int, is_float: bool) -> tuple[Any, Any]:
    """The bits of an Int64 or the nearest Float64, and whether the field is one."""
    sign, exponent = -int(byte_at(end - size) == _MINUS), 0
    size += sign
    if not is_float:
        digits, read = _digits(end, size, WINDOW)
        return (digits ^ sign) - sign, read & (_U(size - 1) < _U(_MOST_PLACES))
    for attempt in range(2):  # the second is without an exponent
        places = _after_last(end, mark)
        has_mark = np.int64(places < size)
        digits, read = _digits(end, size - has_mark, places)
        if read or attempt:
            break
        exponent, length = _exponent(end)
        end, size = end - length, size - length
    places = (places & -has_mark) - exponent
    if not read or max(_U(size - has_mark - 1), _U(places)) > _U(_MOST_PLACES):
        return 0, False
    value = _nearest(_U(digits), places)
    return np.float64(value).view(np.int64) | sign << 63, value < _NO_TIES


@helper
def _exponent(end: int) -> tuple[Any, Any]:
    """Its value and its length, if the field ends in one of up to two digits. Otherwise zeros."""
    count = 1 + (_ZERO <= byte_at(end - 2) <= _ZERO + 9)
    value, read = _digits(end, count, WINDOW)
    sign = byte_at(end - count - 1)
    length = count + 1 + ((sign == _MINUS) | (sign == _PLUS))
    if not read or byte_at(end - length) | 32 != _E:
        return 0, 0
    return -value if sign == _MINUS else value, length


@helper
def _nearest(digits: np.uint64, places: int) -> float:
    """The nearest float to `digits` over a power of ten, if that is under `_NO_TIES`.

    With so few places, only an exact tie is near enough to half way for the reciprocal's error to
    matter, and there is none that small. The last bit stands for all that was cut off.
    """
    at, shift = _U(places), _U(leading_zeros(digits | _U(1)))
    top = _top_word(digits << shift, _RECIPROCALS[at, 0], _RECIPROCALS[at, 1])
    return float(np.int64(top >> _U(1) | _U(digits != 0)) * (_SCALES[at] * _HALVINGS[shift]))


@helper
def _date(end: int, size: int, spelling: Any, address: int) -> tuple[Any, Any]:
    """Ticks from 1970, and whether the field is spelt so and in the calendar."""
    if size != spelling.size or not _within(end, address, address + WINDOW):
        return 0, False
    at = spelling.parts
    years = 100 * _pair(end, at[0]) + _pair(end, at[0] - 2) - _FIRST_YEAR
    month, day = _pair(end, at[1]) - 1, _pair(end, at[2]) - 1
    hour, minute, second = _pair(end, at[3]), _pair(end, at[4]), _pair(end, at[5])
    if _U(years) >= _U(_YEARS) or _U(month) > _U(11) or hour > 23 or max(minute, second) > 59:
        return 0, False
    months, ticks = _U(12 * years + month), spelling.ticks
    days = _MONTH_STARTS[months] + day
    fraction = _digits(end - spelling.fraction[0], spelling.fraction[1], WINDOW)[0]
    value = days * ticks[0] + (3600 * hour + 60 * minute + second) * ticks[1] + fraction * ticks[2]
    return value, day >= 0 and days < _MONTH_STARTS[months + _U(1)]


@helper
def _pair(end: int, back: int) -> Any:
    return 10 * (byte_at(end - back) & 15) + (byte_at(end - back + 1) & 15) if back else 0


def _window(builder: Any, end: Any, back: int = 0) -> Any:
    return vector_at(builder, builder.sub(end, end.type(WINDOW + back)), _BYTES)


def _any(builder: Any, lanes: Any) -> Any:
    bits = builder.bitcast(lanes, ir.IntType(WINDOW))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


@intrinsic
def _after_last(_: Any, end: Any, code: Any) -> Any:
    """How many bytes of the window follow the last that is `code`."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        end, code = arguments
        found = builder.icmp_unsigned(
            "==", _window(builder, end), in_each_lane(builder, code, WINDOW)
        )
        bits = builder.bitcast(found, ir.IntType(WINDOW))
        return builder.zext(builder.ctlz(bits, ir.IntType(1)(0)), end.type)

    return types.int64(types.int64, types.uint8), generate


@intrinsic
def _within(_: Any, end: Any, least: Any, span: Any) -> Any:
    """Whether each byte of the window is at most its `span` above its `least`."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        least, span = (vector_at(builder, address, _BYTES) for address in arguments[1:])
        above = builder.sub(_window(builder, arguments[0]), least)
        return builder.not_(_any(builder, builder.icmp_unsigned(">", above, span)))

    return types.boolean(types.int64, types.int64, types.int64), generate


@intrinsic
def _digits(_: Any, end: Any, count: Any, places: Any) -> Any:
    """The last `count` bytes as a number, skipping the one before the last `places`.

    And whether they are all digits, and fit in an Int64.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        end, word = arguments[0], arguments[0].type
        counted, after = (
            builder.icmp_signed("<", _FROM_END, in_each_lane(builder, last, WINDOW))
            for last in arguments[1:]
        )
        text = builder.select(after, _window(builder, end), _window(builder, end, 1))
        lanes = builder.select(counted, builder.sub(text, _BYTES([_ZERO] * WINDOW)), _BYTES(None))
        wrong = _any(builder, builder.icmp_unsigned(">", lanes, _BYTES([9] * WINDOW)))
        for bits, weight in [(8, 10), (16, 100), (32, 10_000)]:  # join each two neighbours
            pairs = ir.VectorType(ir.IntType(2 * bits), 4 * WINDOW // bits)
            mask, half, times = (pairs([n] * pairs.count) for n in (2**bits - 1, bits, weight))
            lanes = builder.bitcast(lanes, pairs)
            lanes = builder.add(
                builder.mul(builder.and_(lanes, mask), times), builder.lshr(lanes, half)
            )
        a, b, c, d = (builder.extract_element(lanes, word(at)) for at in range(4))
        high = builder.add(builder.mul(a, word(10**8)), b)
        wrong = builder.or_(wrong, builder.icmp_unsigned(">=", high, word(2**63 // 10**16)))
        number = builder.add(builder.mul(high, word(10**16)), builder.mul(c, word(10**8)))
        found = [builder.add(number, d), builder.not_(wrong)]
        return context.make_tuple(builder, signature.return_type, found)

    return types.Tuple([types.int64, types.boolean])(types.int64, types.int8, types.int8), generate


@intrinsic
def _top_word(_: Any, factor: Any, high: Any, low: Any) -> Any:
    """The first 64 bits of the 192 in a product."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        factor, high, low = (builder.zext(each, ir.IntType(128)) for each in arguments)
        carried = builder.lshr(builder.mul(factor, low), factor.type(64))
        top = builder.lshr(builder.add(builder.mul(factor, high), carried), factor.type(64))
        return builder.trunc(top, ir.IntType(64))

    return types.uint64(types.uint64, types.uint64, types.uint64), generate
