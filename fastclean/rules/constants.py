"""Learned values, for a whole column and for each of its groups."""

import math
from collections.abc import Iterator
from contextlib import suppress

import msgspec
import numpy as np
import polars as pl

from fastclean.columns.axis import Axis, Floats, literal, to_floats, unit_of
from fastclean.columns.labels import as_booleans
from fastclean.columns.missing import as_key, is_label
from fastclean.columns.names import HIDDEN, col
from fastclean.errors import ColumnError
from fastclean.rules.base import Edit, Join, Statistic

_FEW_GROUPS = 2**13  # each batch of rows builds its own table of them
_NO_UNIT = {"count"}
_LENGTHS = {"mad", "iqr", "sd"}


class Constants(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Numbers by column and statistic. A statistic that could not be learned is absent."""

    overall: dict[str, dict[str, float]]
    keys: pl.DataFrame | None = None
    """One row for each group."""
    grouped: dict[str, dict[str, pl.Series]] = {}
    """Aligned with `keys`, and null where a group uses the overall value."""

    def __post_init__(self) -> None:
        groups = 0 if self.keys is None else self.keys.height
        if any(len(values) != groups for c in self.grouped.values() for values in c.values()):
            raise ValueError("there must be one value for each group")

    def values(self, column: str, statistic: str) -> Floats:
        """The overall value, then each group's. NaN where there is none."""
        overall = self.overall[column].get(statistic, math.nan)
        if self.keys is None:
            return np.array([overall])
        values = np.concatenate([[overall], to_floats(self.grouped[column][statistic])])
        return np.where(np.isnan(values), overall, values)

    def statistics(self, axis: Axis) -> Iterator[Statistic]:
        def shown(name: str, value: float | pl.Series) -> float | pl.Series:
            return value if name in _NO_UNIT | _LENGTHS else value + float(axis.origin)

        for name, value in self.overall[axis.column].items():
            yield Statistic(axis.column, name, shown(name, value))
        for name, values in self.grouped.get(axis.column, {}).items():
            yield Statistic(axis.column, name, shown(name, values), self.keys)


class Lookup:
    """Turns values into expressions: literals, or columns of one join if there are groups.

    With `in_place`, an expression may look its groups up for itself. In a branch of `when`,
    Polars then does so only for the rows that take that branch.
    """

    def __init__(
        self, keys: pl.DataFrame | None, schema: pl.Schema, *, in_place: bool = False
    ) -> None:
        self._keys, self._schema, self._in_place = keys, schema, in_place
        self._columns: list[pl.Series] = []

    def __call__(self, values: pl.Series) -> pl.Expr:
        """`values` holds the overall value, then each group's."""
        if self._keys is None:
            return literal(values)
        return self._looked_up(values.slice(1), literal(values))

    def floats(self, values: Floats) -> pl.Expr:
        """The same for plain numbers, with NaN as null."""
        if math.isnan(overall := values.item(0)):
            return self(pl.Series(values, nan_to_null=True))
        if self._keys is None:
            return pl.lit(overall)
        return self._looked_up(pl.Series(values[1:], nan_to_null=True), pl.lit(overall))

    def _looked_up(self, by_group: pl.Series, overall: pl.Expr) -> pl.Expr:
        if self._in_place and len(by_group) <= _FEW_GROUPS and (key := self._plain_key) is not None:
            found = col(key.name).replace_strict(key, by_group, default=None)
            return found.fill_null(overall)
        name = f"{HIDDEN}constant_{len(self._columns)}"
        self._columns.append(by_group.alias(name))
        return pl.col(name).fill_null(overall)

    @property
    def _plain_key(self) -> pl.Series | None:
        """The groups' one key, if it is integers or text, as its column is now."""
        assert self._keys is not None
        key, *others = self._keys
        plain = key.dtype.is_integer() or key.dtype == pl.String
        return key if plain and not others and key.dtype == self._schema[key.name] else None

    def edits(self) -> list[Edit]:
        """The join that the expressions given so far rely on."""
        if self._keys is None or not self._columns:
            return []
        keys, columns = [], []
        recast = any(self._schema[saved.name] != saved.dtype for saved in self._keys)
        usable = pl.repeat(True, self._keys.height, eager=True)
        for index, saved in enumerate(self._keys):
            key, cast, matchable = _comparable(saved, self._schema[saved.name])
            usable &= matchable
            keys.append(key)
            columns.append(cast.alias(f"{HIDDEN}key_{index}"))
        table = pl.DataFrame([*columns, *self._columns]).filter(usable)
        if recast and table[:, : len(keys)].is_duplicated().any():
            raise ColumnError(
                f"{self._keys.columns} had groups that differ only as text, as '1' and '1.0' do, "
                "or past the digits of Float32. Read the keys as they were, or fit again."
            )
        return [Join(keys, table)]


def _comparable(
    saved: pl.Series, dtype: pl.DataType
) -> tuple[pl.Expr, pl.Series, pl.Series | bool]:
    """A key column and its fitted keys in one dtype, and which of those a row could have.

    Next month's file may hold the same keys in another dtype.
    """
    name, fitted = saved.name, saved.dtype
    key, saved = as_key(name, dtype), saved.alias("")
    if is_label(dtype) and is_label(fitted):
        return key, saved.cast(pl.String), True
    if dtype == pl.Null:
        saved = saved.cast(pl.String) if is_label(fitted) else saved
        return key.cast(saved.dtype), saved, True
    if fitted == pl.Null:
        return key, saved.cast(pl.String if is_label(dtype) else dtype), True
    if is_label(dtype) or is_label(fitted):
        other = fitted if is_label(dtype) else dtype
        if _is_real(other):
            # As text, 1.0 would not be "1". NaN stands for text that is no number.
            real = pl.Float32 if other == pl.Float32 else pl.Float64
            number = pl.when(key.is_not_null()).then(
                key.cast(real, strict=False).fill_null(math.nan)
            )
            cast = saved.cast(real, strict=False)
            return number, cast, cast.fill_nan(None).is_null() == saved.is_null()
        key = key.cast(pl.String)
        if other == pl.Boolean or other.is_integer():
            folded = _truth_folded if other == pl.Boolean else _integer_folded
            saved = pl.select(folded(pl.lit(saved.cast(pl.String)))).to_series()
            return folded(key) if is_label(dtype) else key, saved, True
        if other in (pl.Date, pl.Time):
            return key, saved.cast(pl.String), True
    elif {dtype, fitted} == {pl.Float32(), pl.Float64()}:  # whose 0.1 differ
        return key.cast(pl.Float32), saved.cast(pl.Float32), True
    elif _kind(dtype) == _kind(fitted):
        with suppress(pl.exceptions.InvalidOperationError, pl.exceptions.ComputeError):
            cast = saved.cast(dtype, strict=False)
            return key, cast, cast.cast(fitted, strict=False).eq_missing(saved)
    raise ColumnError(
        f"column {name!r} is {dtype}, but its groups were {fitted} when they were fitted. "
        "Cast it, or fit again."
    )


def _truth_folded(texts: pl.Expr) -> pl.Expr:
    """Other text stays as it is, since null is a group."""
    return as_booleans(texts).cast(pl.String).fill_null(texts)


def _integer_folded(texts: pl.Expr) -> pl.Expr:
    """The same for "02", and for "2.0", which pandas writes wherever integers have a gap."""
    digits = texts.str.strip_chars().str.replace(r"\.0*$", "")
    return digits.cast(pl.Int128, strict=False).cast(pl.String).fill_null(texts)


def _is_real(dtype: pl.DataType) -> bool:
    return dtype.is_float() or dtype.is_decimal()


def _kind(dtype: pl.DataType) -> tuple[bool, set[str], str]:
    fields = {field.name for field in dtype.fields} if isinstance(dtype, pl.Struct) else set()
    return dtype.is_nested(), fields, unit_of(dtype).partition(":")[0]
