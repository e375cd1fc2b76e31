"""Finding columns by name, and naming the ones that users never see."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import polars as pl

from fastclean.errors import ColumnError, did_you_mean

Columns = str | Sequence[str] | pl.Expr
"""A name, several names, or a Polars selector."""

HIDDEN = "__fastclean_"
"""The prefix of working columns."""
ROW = HIDDEN + "row"
"""A row's number in the source, from 0. The engine adds it for whoever reads it."""
OFFSET = HIDDEN + "offset"
"""A row's number in its chunk. Unlike `ROW`, it needs no count of the chunks before."""


def is_pattern(name: str) -> bool:
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def col(name: str) -> pl.Expr:
    """The column of exactly this name, even one that `pl.col` would take for a pattern."""
    return pl.col(f"^{pl.escape_regex(name)}$" if is_pattern(name) else name)


def pick(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """`frame.select(names)` without a query, and with the height kept if there are no names."""
    return frame_of(map(frame.get_column, names), frame.height)


def frame_of(columns: Iterable[pl.Series], height: int | None = None) -> pl.DataFrame:
    """Unlike `pl.DataFrame(columns)`, it keeps a column whose name is empty."""
    listed = list(columns)
    if not listed:
        return pl.DataFrame(height=height or 0)
    return listed[0].to_frame().hstack(listed[1:], in_place=True)


def by_dtype[S, T](
    options: Mapping[str, S], schema: pl.Schema, make: Callable[[S, str, pl.DataType], T]
) -> dict[str, T]:
    """`make` for each column's option, but only once for those that share it and their dtype.

    So the name that it is given is for errors alone.
    """
    made: dict[tuple[int, pl.DataType], T] = {}
    found = {}
    for name, option in options.items():
        if (key := (id(option), schema[name])) not in made:
            made[key] = make(option, name, schema[name])
        found[name] = made[key]
    return found


def find(name: str, names: Collection[str]) -> str:
    """The column called `name`, or the only one that differs from it in case and padding."""
    if name in names:
        return name
    folded = name.strip().casefold()
    matches = [other for other in names if other.strip().casefold() == folded]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ColumnError(f"column {name!r} could be any of {matches}. Give its exact name.")
    raise ColumnError(f"there is no column {name!r}. {did_you_mean(name, names)}")


def _selected(selector: pl.Expr, dtypes: dict[str, pl.DataType]) -> tuple[str, ...]:
    """As `expand_selector`, whose empty frame takes ten times as long to build."""
    if not selector.meta.is_column_selection():
        raise TypeError("it computes something.")
    empty = {dtype: pl.Series(dtype=dtype) for dtype in set(dtypes.values())}
    frame = frame_of(empty[dtype].alias(name) for name, dtype in dtypes.items())
    return tuple(frame.lazy().select(selector).collect_schema())


def resolve(columns: Columns, schema: pl.Schema, added: Collection[str] = ()) -> tuple[str, ...]:
    """The names that `columns` stands for. Selectors pass over the `added` columns."""
    if isinstance(columns, pl.Expr):
        own = {name: dtype for name, dtype in schema.items() if name not in added}
        try:
            names = _selected(columns, own)
        except (TypeError, pl.exceptions.PolarsError) as error:
            reason = str(error).splitlines()[0]
            raise ColumnError(f"{columns} does not select columns: {reason}") from None
        if not names:
            raise ColumnError(f"{columns} matches no column. The columns are {list(own)[:20]}.")
        return names
    names = tuple(
        find(name, schema) for name in ([columns] if isinstance(columns, str) else columns)
    )
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ColumnError(f"column {twice!r} is listed twice. List it once.")
    return names
