"""Whether a column's cells are numbers, and how they are spelt, found from their shapes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from fastclean.files.csv.readings import CODE, Numbers, grouped_number, other_mark, respelled

is_integer = re.compile("[+-]?[0-9]+").fullmatch
_GROUPED = {mark: re.compile(grouped_number(mark)).match for mark in ".,"}
_PLAIN = {
    mark: re.compile(
        rf"[+-]?(?:(?:[0-9]++[{mark}]?[0-9]*+|[{mark}][0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity)", re.I
    ).fullmatch
    for mark in ".,"
}
_TYPESET = re.compile(r"[−－．，０-９]|^\([0-9.]|^[0-9.][^-]*-$").search

_CODE = re.compile(CODE).match
_IP_ADDRESS = re.compile(r"[12][0-9]{2}(?:\.[12][0-9]{2}){3}").fullmatch
"""Of those that could also be read as a number with thousands separators."""
_BARE_EXPONENT = re.compile("[0-9]+[eE][0-9]+").fullmatch
_LETTERED = re.compile("[0-9]+E[0-9]+|[0-9]{2,}e[0-9]+").fullmatch
"""Ids such as 1E5. Programs give an exponent a sign or its number a point, and people write 1e5."""
_VERSION = re.compile(r"[0-9]+(?:\.[1-9]?[0-9])?").fullmatch
_MOST_VERSIONS = 200
"""A column with more values is taken for measurements, which are not worth watching for a 1.10."""
_MAY_BE_VAST = re.compile(r"\D?(?:\d{16}|\d{1,3}(?:\D\d{3}){5}|.*[eE]\+?\d{3})").match


def is_number(text: str, marks: str = ".,") -> bool:
    """With one of these as the decimal mark."""
    return any(_PLAIN[mark](text) or _GROUPED[mark](text) for mark in marks)


def numbers_in(shapes: Sequence[str]) -> dict[str, Numbers]:
    """The readings that suit them all, by decimal mark."""
    if (fits := _plain_numbers(shapes)) or not any(map(_TYPESET, shapes)):
        return fits
    plain = pl.Series(shapes).to_frame().select(respelled(pl.first())).to_series().to_list()
    # (1) or 5- alone may be a footnote or a grade.
    if any(re.fullmatch(r"\(\d+\)|\d+-", shape) for shape in shapes) and not any(
        "." in shape or "," in shape for shape in plain
    ):
        return {}
    return {mark: replace(each, respells=True) for mark, each in _plain_numbers(plain).items()}


def _plain_numbers(shapes: Sequence[str]) -> dict[str, Numbers]:
    if not is_number(shapes[0]):
        return {}
    odd, fits = [shape for shape in shapes if not is_integer(shape)], {}
    for mark in ".,":
        grouped = not all(map(_PLAIN[mark], odd))
        if not grouped or all(is_number(shape, mark) for shape in odd):
            whole = all(
                mark not in each and len(each) < 23 and _GROUPED[mark](each) for each in odd
            )
            fits[mark] = Numbers(
                pl.Int64() if whole else pl.Float64(), decimal=mark, grouped=grouped
            )
    return fits


def proves_thousands(shapes: Sequence[str], decimal: str) -> bool:
    """Whether the other mark must separate thousands. Alone, 48.137 may be a latitude."""
    mark = other_mark(decimal)
    marked = [shape for shape in shapes if mark in shape]
    if any(decimal in shape or shape.count(mark) > 1 for shape in marked):
        return True
    # Whatever wrote a fraction as 1.500 would not write a bare 12.
    bare = any(shape.isdigit() and shape != "0" for shape in shapes)
    return bare and any(shape.endswith("0") for shape in marked)


def code_among(values: Collection[str], shapes: Sequence[str], reading: Numbers) -> str | None:
    """A value that shows these digits to be labels, which would change or merge as numbers."""
    if all(map(_IP_ADDRESS, values)):
        return next(iter(values))
    if any(map(_CODE, shapes)):
        return next(filter(_CODE, values))
    odd = [shape for shape in shapes if not is_integer(shape)]
    if all(map(_BARE_EXPONENT, odd)) and any(map(_LETTERED, odd)):
        return next(filter(_LETTERED, values))
    if any(map(_MAY_BE_VAST, shapes)):
        texts = pl.Series(list(values))
        return next(iter(texts.gather(reading.read(texts)[1])), None)
    if all(map(_VERSION, shapes)) and any(shape.endswith(".90") for shape in odd):
        return _version_among(values)
    return None


def _version_among(values: Collection[str]) -> str | None:
    """1.10 beside 1.9 or 1.1, unless others have as many hundredths as prices do."""
    most = _most_hundredths(values)
    for value in (value for value in values if value.endswith(".10")):
        if (value[:-2] + "9" in values and most < 50) or (value[:-1] in values and most < 20):
            return value
    return None


def open_tenths(values: Collection[str], shapes: Sequence[str]) -> tuple[str, ...] | None:
    """The values that end in .10, or None if later cells could not show these to be versions."""
    if (
        len(values) > _MOST_VERSIONS
        or not all(map(_VERSION, shapes))
        or all(map(is_integer, shapes))
    ):
        return None
    tenths = tuple(value for value in values if value.endswith(".10"))
    return tenths if _most_hundredths(values) < (20 if tenths else 50) else None


def _most_hundredths(values: Collection[str]) -> int:
    return int(max(re.findall(r"\.([0-9]{2})", " ".join(values)), default=0))
