"""Several files as one table."""

import copy
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from fastclean.columns.missing import is_label
from fastclean.columns.names import col, frame_of
from fastclean.errors import FileError
from fastclean.files.source import ChunkSize, Part, Source, TypeChanged

_NOTES = 10


@dataclass(frozen=True)
class Alignment:
    """How one file's columns become those of the table."""

    path: Path
    schema: pl.Schema
    own_names: Mapping[str, str]
    keys: Mapping[str, Any]
    """The one value of each column that its folders name."""

    def _column(self, name: str, dtype: pl.DataType, found: pl.Schema) -> pl.Expr:
        if (own := self.own_names.get(name)) is None:
            return pl.lit(self.keys.get(name)).cast(dtype).alias(name)
        if not _may_change(found[own], dtype):
            return col(own).cast(dtype).alias(name)
        cast = functools.partial(self.cast, name)
        return col(own).map_batches(cast, dtype, is_elementwise=True).alias(name)

    def cast(self, name: str, values: pl.Series) -> pl.Series:
        """As the table's dtype, which must hold each value exactly."""
        if not _may_change(values.dtype, dtype := self.schema[name]):
            return values
        for value, leaf in _changed(values, dtype):
            raise FileError(
                f"column {name!r} of {self.path} holds {value}, which would change as {leaf}, its "
                "dtype in another file. Read them apart, or give text files a dtype in schema=."
            )
        return values.cast(dtype, strict=False)

    def apply(self, plan: pl.LazyFrame, dtypes: Mapping[str, pl.DataType]) -> pl.LazyFrame:
        found = plan.collect_schema()
        columns = [self._column(name, dtype, found) for name, dtype in dtypes.items()]
        return plan.with_columns(columns).select(map(col, dtypes))


@dataclass(eq=False)
class MemberPart(Part):
    part: Part
    alignment: Alignment
    member: int

    def __post_init__(self) -> None:
        self.rows, self.cheap = self.part.rows, self.part.cheap

    def load(self, columns: Sequence[str]) -> pl.DataFrame:
        own, schema = self.alignment.own_names, self.alignment.schema
        try:
            frame = self.part.load([own[name] for name in columns if name in own])
        except TypeChanged as error:
            error.__dict__["member"] = self.member
            raise
        dtypes = {name: schema[name] for name in columns}
        if list(frame.schema.items()) == list(dtypes.items()):
            return frame
        # Here and not in the plan, which would add its own words to an error.
        cast = (self.alignment.cast(n, frame[own[n]]) for n in columns if n in own)
        frame = frame_of(cast, frame.height)
        return self.alignment.apply(frame.lazy(), dtypes).collect(engine="in-memory")

    def as_text(self, cells: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        """The file's cells, as these columns of the table."""
        return self.alignment.apply(cells.lazy(), dict.fromkeys(columns, pl.String())).collect()


class ManySource(Source):
    """Columns are matched by name, whatever their order and letter case in each file."""

    def __init__(
        self, members: Sequence[Source], keys: pl.DataFrame, hints: Mapping[str, Any]
    ) -> None:
        """`keys` has a row for each member, with the columns that its folders name."""
        self.members, self._keys, self._hints = list(members), keys, hints
        self.paths = tuple(member.paths[0] for member in members)
        self.streamed = any(member.streamed for member in members)
        counts = [member.rows for member in members if member.rows is not None]
        self.rows = sum(counts) if len(counts) == len(members) else None
        self._agree()

    def _agree(self) -> None:
        """What one text file settles, such as the order of day and month, holds for the others."""
        found = [member.detected for member in self.members]
        hints = dict(self._hints)
        for name in ("decimal", "thousands", "date_order"):
            if len(choices := {each[name] for each in found if name in each}) == 1:
                hints[name] = choices.pop()
                hints.pop("separator", None)
        self._reopen(hints, lambda member, _: member.schema.keys() - member.detected["types"])
        self._align()
        texts = {name: "String" for name, dtype in self.schema.items() if dtype == pl.String}
        self._reopen(
            hints | {"types": {**hints.get("types", {}), **texts}},
            lambda member, index: any(
                name in texts and member.schema[own] not in (pl.String, pl.Null)
                for name, own in self._alignments[index].own_names.items()
            ),
        )
        self._align()
        self._check_dtypes()
        if found[0]:
            settled = {name for member in self.members for name in member.detected["types"]}
            types = {n: str(dtype.base_type()) for n, dtype in self.schema.items() if n in settled}
            self.detected = {**hints, **self.members[0].detected, "types": types}

    def _reopen(self, hints: Mapping[str, Any], needs: Callable[[Source, int], object]) -> None:
        for index, member in enumerate(self.members):
            if member.detected and needs(member, index):
                self.members[index] = member.with_hints(hints)

    def _align(self) -> None:
        spellings: dict[str, str] = {}
        renames = []
        for member in self.members:
            folded = {own: own.strip().casefold() for own in member.schema}
            if len(set(folded.values())) < len(folded):
                folded = {own: own for own in folded}
            renames.append({spellings.setdefault(key, own): own for own, key in folded.items()})
        shapes = dict.fromkeys(
            tuple((name, member.schema[own]) for name, own in names.items())
            for member, names in zip(self.members, renames)
        )
        try:
            empty = pl.concat([pl.DataFrame(schema=s) for s in shapes], how="diagonal_relaxed")
        except pl.exceptions.PolarsError as error:
            raise FileError(f"the files' columns do not agree: {error}. Read them apart.") from None
        keys = {name: dtype for name, dtype in self._keys.schema.items() if name not in empty}
        timed = [(name, dtype) for shape in shapes for name, dtype in shape if _unit(dtype)]
        # Of two time units, Polars takes the coarser.
        finest = dict(sorted(timed, key=lambda each: ["ms", "us", "ns"].index(_unit(each[1]))))
        finest = {name: dtype for name, dtype in finest.items() if _unit(empty.schema[name])}
        self.schema = pl.Schema({**empty.schema, **finest, **keys})
        rows = self._keys.rows(named=True) or [{}] * len(renames)
        self._alignments = [
            Alignment(member.paths[0], self.schema, names, row)
            for member, names, row in zip(self.members, renames, rows)
        ]

    def _check_dtypes(self) -> None:
        for member, alignment in zip(self.members, self._alignments):
            if not alignment.own_names.keys() & self._alignments[0].own_names.keys():
                raise FileError(
                    f"{member.paths[0]} has no column in common with {self.paths[0]}. "
                    "Choose the files with a glob."
                )
            for name, own in alignment.own_names.items():
                dtype, common = member.schema[own], self.schema[name]
                if dtype != pl.Null and _family(dtype) != _family(common):
                    raise FileError(
                        f"column {name!r} is {dtype} in {member.paths[0]}, and {common} in "
                        "another file. Convert one, or read them apart."
                    )

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        notes = [note for member in self.members for note in member.notes]
        for path, each in zip(self.paths, self._alignments):
            if absent := sorted(self.schema.keys() - each.own_names.keys() - each.keys.keys()):
                notes.append(f"{path.name} lacks {absent}, so they are missing in its rows.")
        more = [f"{len(notes) - _NOTES} more notes are about the other files."]
        return notes if len(notes) <= _NOTES else notes[:_NOTES] + more

    def parts(self, size: ChunkSize, columns: Sequence[str]) -> Iterator[Part]:
        for index, (member, alignment) in enumerate(zip(self.members, self._alignments)):
            own = [alignment.own_names[name] for name in columns if name in alignment.own_names]
            for part in member.parts(size, own):
                yield MemberPart(part, alignment, index)

    def lazy(self) -> pl.LazyFrame:
        pairs = zip(self.members, self._alignments)
        return pl.concat(alignment.apply(m.lazy(), self.schema) for m, alignment in pairs)

    def rows_estimate(self) -> int:
        return sum(member.rows_estimate() or 0 for member in self.members)

    def least_memory(self) -> int:
        return max(member.least_memory() for member in self.members)

    def check_unchanged(self) -> None:
        for member in self.members:
            member.check_unchanged()

    def widened(self, error: TypeChanged) -> Self:
        index, wider = error.__dict__["member"], copy.copy(self)
        wider.members = list(self.members)
        wider.members[index] = self.members[index].widened(error)
        wider._agree()
        return wider

    def why_text(self, column: str) -> str | None:
        """From the file that made the column text, before the others were told to follow."""
        for member, alignment in zip(self.members, self._alignments):
            if (own := alignment.own_names.get(column)) is not None:
                alone = member.with_hints(self._hints)
                if alone.schema[own] == pl.String and (why := alone.why_text(own)):
                    return f"in {member.paths[0]}, {why}"
        return None


def _family(dtype: pl.DataType) -> object:
    """Dtypes of one family widen to one another without changing what the values mean."""
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    return "number" if dtype.is_numeric() else "label" if is_label(dtype) else dtype.base_type()


def _unit(dtype: pl.DataType) -> str:
    return getattr(dtype, "time_unit", "")


def _may_change(own: pl.DataType, common: pl.DataType) -> bool:
    """Whether a dtype of the same family may fail to hold its values."""
    if own.is_integer():
        return not common.is_integer()
    return own != common and (own.is_temporal() or own.is_decimal() or own.is_nested())


def _changed(values: pl.Series, dtype: Any) -> Iterator[tuple[object, pl.DataType]]:
    """The values, at any depth, that a cast would change, and the dtype that each would take."""
    if not _may_change(values.dtype, dtype):
        return
    values = values.alias("")
    if not values.dtype.is_numeric() and dtype == pl.String:  # which cannot be cast back
        yield from ((value, dtype) for value in values.drop_nulls().head(1).to_list())
    elif values.dtype == pl.Map:
        yield from _changed(values.map.keys().explode(), dtype.key)
        yield from _changed(values.map.values().explode(), dtype.value)
    elif values.dtype == pl.Struct:
        fields = dtype.to_schema()
        for field in values.struct.unnest():
            yield from _changed(field, fields[field.name])
    elif values.dtype.is_nested():
        yield from _changed(values.explode(), dtype.inner)
    else:
        cast = values.cast(dtype, strict=False)
        shown = cast.cast(pl.String) if values.dtype.is_decimal() else cast  # 0.1 is still 0.1
        changed = shown.cast(values.dtype, strict=False).ne_missing(values)
        yield from ((value, dtype) for value in values.filter(changed))
