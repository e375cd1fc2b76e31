"""Reading numbers from text such as "$1,234.50", "(75)" and "12 oz"."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.axis import Floats, Integers, to_floats
from fastclean.kernels import wants_kernel
from fastclean.rules.digits import Patterned
from fastclean.rules.labels.codes import encoded
from fastclean.rules.notation import (
    LOOSE_SHAPE,
    PLACEHOLDER,
    DecimalMark,
    Form,
    form_of,
    group_marks,
    numeral_pattern,
)

_CELL_COST = 250  # nanoseconds, without kernels
_MANY_SHAPES = 200
_REST = pl.when(pl.col("plain").is_null()).then("text")


@dataclass(frozen=True)
class Reading:
    """Cells that are written alike share a place in `forms`, `firsts` and `rows`."""

    forms: Sequence[Form]
    firsts: Integers
    rows: Integers
    places: NDArray[np.integer]
    """Of each cell."""
    values: Callable[[], Floats]
    """Each cell's number, or NaN."""

    def numbers(self) -> pl.Series:
        """Float64. Null where a cell is missing, blank or no number."""
        numbers = pl.Series(self.values(), nan_to_null=any(f.unit is None for f in self.forms))
        return numbers * 1.0  # a copy in Polars' memory costs less than fresh pages for each array

    def where(self, condition: Callable[[Form], bool]) -> pl.Series:
        """Whether each cell's form meets a condition."""
        met = np.array([*map(condition, self.forms)], dtype=bool)
        if met.any() or not len(met):
            return pl.Series(met.take(self.places))
        return pl.Series([False]).new_from_index(0, len(self.places))


def read_numbers(cells: pl.Series, decimal: DecimalMark = ".") -> Reading:
    """The number and unit in each cell of text.

    >>> reading = read_numbers(pl.Series(["$1,234.50", "(75)", "12 Oz.", "1,5"]))
    >>> reading.numbers().to_list(), [form.unit for form in reading.forms]
    ([1234.5, -75.0, 12.0, None], ['$', '', 'oz', None])
    """
    cells = cells if cells.dtype == pl.String else cells.cast(pl.String)
    if not (len(cells) and wants_kernel(_CELL_COST * len(cells))):
        return _by_regex(cells, decimal)
    known = Patterned(cells, decimal)
    if known.rows.sum() == len(cells):
        return Reading(known.forms, known.firsts, known.rows, known.places, known.values)
    others = np.flatnonzero(known.places < 0)
    rest, places = _by_regex(cells.gather(others), decimal), known.places.astype(np.int64)
    places[others] = len(known.forms) + rest.places

    def values() -> Floats:
        numbers = known.values()
        numbers[others] = rest.values()
        return numbers

    firsts, rows = np.r_[known.firsts, others[rest.firsts]], np.r_[known.rows, rest.rows]
    return Reading([*known.forms, *rest.forms], firsts, rows, places, values)


def _by_regex(cells: pl.Series, decimal: DecimalMark) -> Reading:
    parts = cells.to_frame("text").lazy().with_columns(_plain(decimal))
    frame = parts.with_columns(_shape(decimal)).collect(engine="in-memory")
    shapes = encoded(frame.get_column("shape"))
    if len(shapes.distinct) > _MANY_SHAPES:
        shapes = encoded(_without_prose(shapes.distinct)[shapes.codes])
    forms = [*map(form_of, shapes.distinct.to_list())]

    def values() -> Floats:
        digits = _digits(decimal)
        size = digits.cast(pl.Float64, strict=False)
        if any(form.power for form in forms):
            power = pl.lit(pl.Series([form.power for form in forms])[shapes.codes])
            scaled = pl.concat_str(digits, power, separator="e")  # 1.1 × 10⁵ would be rounded twice
            size = pl.coalesce(scaled.cast(pl.Float64, strict=False), size * 10.0**power)
        sizes = frame.select(pl.coalesce("plain", size)).to_series()
        signs = np.array([np.nan if form.unit is None else form.sign for form in forms])
        numbers: Floats = to_floats(sizes) * signs.take(shapes.codes)
        return numbers

    return Reading(forms, shapes.firsts, shapes.rows, shapes.codes, values)


def _without_prose(shapes: pl.Series) -> pl.Series:
    """Past the first few, which serve as examples, those that can be no number become one."""
    is_prose = ~pl.first().str.contains(LOOSE_SHAPE) & (pl.int_range(pl.len()) >= _MANY_SHAPES)
    return shapes.to_frame().select(pl.when(is_prose).then(pl.lit("?")).otherwise(pl.first()))[:, 0]


@functools.cache
def _plain(decimal: DecimalMark) -> pl.Expr:
    """Polars' own cast takes the cells that it can, and leaves the rest to the regex."""
    text = pl.col("text")
    number = text.cast(pl.Float64, strict=False)
    if decimal == ",":
        number = pl.when(~text.str.contains(".", literal=True)).then(number)
    return number.alias("plain")


@functools.cache
def _shape(decimal: DecimalMark) -> pl.Expr:
    bare = pl.when(pl.col("plain").is_not_nan()).then(pl.lit(PLACEHOLDER))
    return pl.coalesce(_REST.str.replace(_numeral(decimal), PLACEHOLDER), bare).alias("shape")


@functools.cache
def _digits(decimal: DecimalMark) -> pl.Expr:
    numeral = _REST.str.extract(_numeral(decimal), 0)
    digits = numeral.str.replace_many(dict.fromkeys("".join(group_marks(decimal)), ""))
    return digits if decimal == "." else digits.str.replace(decimal, ".", literal=True)


def _numeral(decimal: DecimalMark) -> str:
    return numeral_pattern(decimal, r"(?-u:\B)")  # as Rust writes an ASCII boundary
