"""Values as labels, and the values that labels spell."""

from collections.abc import Sequence

import polars as pl

from fastclean.columns.missing import is_label
from fastclean.errors import ColumnError


def as_labels[Cells: (pl.Series, pl.Expr)](cells: Cells, dtype: pl.DataType) -> Cells:
    """1.0 is the category 1: pandas makes floats of integers wherever there is a gap."""
    if dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String)


def respelt(labels: Sequence[str], name: str, dtype: pl.DataType) -> Sequence[str]:
    """A fit's labels as `as_labels` spells them in a column that may no longer be text."""
    if is_label(dtype) or dtype == pl.Null:
        return labels
    texts = pl.Series(labels, dtype=pl.String)
    values = as_values(texts, dtype)
    spelt = as_labels(values, values.dtype).zip_with(values.is_not_null(), texts)
    if spelt.is_duplicated().any() or (dtype.is_temporal() and values.has_nulls()):
        raise ColumnError(
            f"column {name!r} is {dtype}, which cannot tell apart the labels that it had when it "
            "was fitted. Read it as text, or fit again."
        )
    return spelt.to_list()


def as_values(texts: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Null where a text spells no value of the dtype."""
    texts = texts.str.strip_chars()
    if dtype.is_float():
        return texts.cast(dtype, strict=False).fill_nan(None)
    if dtype.is_numeric():
        exact = texts.cast(pl.Decimal(38, 18), strict=False)
        values = exact.cast(dtype, strict=False)
        values = values.set(values.cast(exact.dtype, strict=False).ne_missing(exact), None)
        return values.zip_with(exact.is_not_null(), texts.cast(dtype, strict=False))  # past 10^20
    if dtype == pl.Date:
        return texts.str.to_date("%Y-%m-%d", strict=False)
    return as_booleans(texts) if dtype == pl.Boolean else texts.clear(len(texts))


def as_booleans[Cells: (pl.Series, pl.Expr)](texts: Cells) -> Cells:
    """Null where a text spells neither."""
    words = texts.str.strip_chars().str.to_lowercase()
    return words.replace_strict({"true": True, "false": False}, default=None)
