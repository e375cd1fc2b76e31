"""Reading numbers from text such as "$1,234.50", "(75)" and "12 oz"."""

import functools
import re
from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.axis import Floats, to_floats
from fastclean.kernels import wants_kernel
from fastclean.rules.digits import by_pattern, layout_of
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
from fastclean.rules.reading import Reading

# What kernels would save, in nanoseconds of a run on several threads.
_CALL_COST, _CELL_COST, _REGEX_COST = 100_000, 10, 250
_MOST_TRIES = 4
_MANY_SHAPES = 200
_REST = pl.when(pl.col("plain").is_null()).then("text")
_CASTS = re.compile(r"[-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?")
_AS_WRITTEN = pl.QueryOptFlags.none()


def read_numbers(cells: pl.Series, decimal: DecimalMark = ".") -> Reading:
    """The number and unit in each cell of text.

    >>> reading = read_numbers(pl.Series(["$1,234.50", "(75)", "12 Oz.", "1,5"]))
    >>> reading.numbers().to_list(), [form.unit for form in reading.forms]
    ([1234.5, -75.0, 12.0, None], ['$', '', 'oz', None])
    """
    return _read(cells if cells.dtype == pl.String else cells.cast(pl.String), decimal, 0)


def _read(cells: pl.Series, decimal: DecimalMark, tries: int) -> Reading:
    """Most columns are written in very few ways, so it takes the first cell's, then the next."""
    first = cells.is_not_null().arg_max() if cells.has_nulls() else 0
    if tries == _MOST_TRIES or not len(cells) or (example := cells[first or 0]) is None:
        return _by_regex(cells, decimal)
    cost = _CALL_COST + _CELL_COST * len(cells)
    known: Reading | None
    if not tries and wants_kernel(cost) and layout_of(example, decimal):
        known = by_pattern(cells, decimal)
    elif not (known := _written_as(example, cells, decimal)):
        return _by_regex(cells, decimal)
    if sum(known.rows) == len(cells):
        return known
    unread = np.flatnonzero(known.places < 0)
    return known.completed(unread, _read(cells.gather(unread), decimal, tries + 1))


def _written_as(example: str, cells: pl.Series, decimal: DecimalMark) -> Reading | None:
    """Reads the nulls, and the cells that have the same text around their numeral."""
    if not (match := re.search(numeral_pattern(decimal), example)):
        return None
    before, after = example[: match.start()], example[match.end() :]
    form = form_of(before + PLACEHOLDER + after)
    if form.unit is None or form.power:
        return None
    if decimal == "." and _CASTS.fullmatch(example):
        numbers = to_floats(cells.cast(pl.Float64, strict=False))
        return _one_form(Form(""), ~np.isnan(numbers), cells, lambda: numbers)
    marks = "".join(group_marks(decimal))
    mark = next((each for each in marks if each in match[0]), marks[0])
    is_alike, size = _between(before, after, decimal, mark)

    def evaluate(expr: pl.Expr) -> pl.Series:
        plan = cells.to_frame("text").lazy().select(expr)
        return plan.collect(engine="in-memory", optimizations=_AS_WRITTEN).to_series()

    if not (alike := evaluate(is_alike).to_numpy()).any():  # the example mixes its marks
        return None
    return _one_form(form, alike, cells, lambda: form.sign * to_floats(evaluate(size)))


def _one_form(
    form: Form, alike: NDArray[np.bool_], cells: pl.Series, values: Callable[[], Floats]
) -> Reading:
    forms, masks, places = [form], [alike], alike.view(np.int8) - 1
    if cells.has_nulls():
        nulls = cells.is_null().to_numpy()
        forms, masks, places = [form, Form()], [alike, nulls], places + 2 * nulls.view(np.int8)
    firsts = [int(mask.argmax()) for mask in masks]
    return Reading(forms, firsts, [int(np.count_nonzero(mask)) for mask in masks], places, values)


@functools.lru_cache(maxsize=256)
def _between(before: str, after: str, decimal: DecimalMark, mark: str) -> tuple[pl.Expr, pl.Expr]:
    """Whether a cell is a numeral between these two, and then the numeral's value."""
    text = pl.col("text")
    pattern = f"^{pl.escape_regex(before)}{_numeral(decimal, mark)}{pl.escape_regex(after)}$"
    numeral = text.str.slice(len(before)) if before else text
    numeral = numeral.str.strip_suffix(after) if after else numeral
    digits = _with_point(numeral.str.replace_all(mark, "", literal=True), decimal)
    return text.str.contains(pattern).fill_null(False), digits.cast(pl.Float64, strict=False)


def _by_regex(cells: pl.Series, decimal: DecimalMark) -> Reading:
    wants_kernel(_REGEX_COST * len(cells))  # for the next call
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

    return Reading(forms, shapes.firsts.tolist(), shapes.rows.tolist(), shapes.codes, values)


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
    return _with_point(digits, decimal)


def _with_point(digits: pl.Expr, decimal: DecimalMark) -> pl.Expr:
    return digits if decimal == "." else digits.str.replace(decimal, ".", literal=True)


def _numeral(decimal: DecimalMark, mark: str = "") -> str:
    return numeral_pattern(decimal, mark, r"(?-u:\B)")  # as Rust writes an ASCII boundary
