"""Repeated keys, and the other columns in which their rows disagree.

The rows that repeat are marked first, as for `Dedupe`. Only those are grouped: within each chunk,
and then across chunks, one bucket of keys at a time.
"""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from fastclean.columns.missing import as_key
from fastclean.columns.names import HIDDEN, ROW, col, pick
from fastclean.engine.passes import Solver
from fastclean.engine.repeats import Words, mark_repeats
from fastclean.engine.runtime import Runtime
from fastclean.engine.scratch import Scratch
from fastclean.engine.table import Chunk, Table
from fastclean.files.source import Part
from fastclean.stats.counts import COUNT, by_hash

CONFLICTS = HIDDEN + "conflicts"

_REPEATED = HIDDEN + "repeated"
_HASHES = HIDDEN + "hashes"
_MEMBERS = HIDDEN + "members"
_OVERHEAD = 6  # grouping a frame takes several times its size


def repeated_keys(table: Table, keys: tuple[str, ...], match_missing: bool) -> pl.DataFrame:
    """The keys, `COUNT` and `CONFLICTS`: the commonest first, and ties in order of appearance."""
    schema, runtime = table.source.schema, table.runtime
    others = tuple(name for name in schema if name not in keys and schema[name] != pl.Object)
    solver = Solver(table, (), store=() if table.source.repeatable else [*keys, *others])
    marks = solver.solve(mark_repeats(solver.context(1), table, keys, "none", match_missing))
    table.marks[_REPEATED] = marks
    grouping, found = _Grouping(keys, others), []
    if marks.bits.any():
        pieces = table.scan(grouping, [*keys, *others, ROW, _REPEATED])
        buckets = _by_key(pieces, grouping, runtime)
        found = [*runtime.run(functools.partial(grouping.finish, parts) for parts in buckets)]
    dtypes = {name: schema[name] for name in keys}
    dtypes |= {COUNT: pl.Int64(), CONFLICTS: pl.List(pl.String)}
    if not found:
        return pl.DataFrame(schema=dtypes)
    ordered = pl.concat(found).sort(COUNT, ROW, descending=[True, False])
    return ordered.select(col(name).cast(dtype) for name, dtype in dtypes.items())


def _by_key(
    pieces: Iterable[tuple[Part, float]], grouping: _Grouping, runtime: Runtime
) -> list[list[Part]]:
    """The chunks' groups in buckets that each fit in memory, with any one key in one bucket."""
    budget = runtime.budget
    room = (budget.states + budget.flowing // 2) / (_OVERHEAD * runtime.threads)
    batches, filled = list[list[Part]](), room
    for part, size in pieces:
        if filled >= room:
            batches.append([])
            filled = 0
        batches[-1].append(part)
        filled += size
    if len(batches) == 1:
        return batches
    split = functools.partial(grouping.split, len(batches), runtime.scratch)
    buckets: dict[int, list[Part]] = {}
    for parts in runtime.run(functools.partial(split, batch) for batch in batches):
        for bucket, part in parts.items():
            buckets.setdefault(bucket, []).append(part)
    return list(buckets.values())


@dataclass(frozen=True)
class _Grouping:
    """A group has a hash for each other column: that of its cells, made odd, or 0 if they differ.

    The hashes are one array, since Polars is slow to aggregate hundreds of columns.
    """

    keys: tuple[str, ...]
    others: tuple[str, ...]

    def __call__(self, chunk: Chunk) -> tuple[Part, float]:
        rows = chunk.frame.filter(_REPEATED)
        keys = [as_key(name, rows.get_column(name).dtype) for name in self.keys]
        counted = pick(rows, [*self.keys, ROW]).with_columns(
            *keys, pl.lit(1, pl.Int64).alias(COUNT)
        )
        groups = self._combined(counted, self._hashes(rows))
        return chunk.scratch.keep(groups), groups.estimated_size()

    def split(self, buckets: int, scratch: Scratch, parts: list[Part]) -> dict[int, Part]:
        pieces = by_hash(self._loaded(parts), self.keys, buckets)
        return {index: scratch.spill(piece) for index, piece in pieces.items()}

    def finish(self, parts: list[Part]) -> pl.DataFrame:
        groups = self._loaded(parts)
        differing = groups.drop_in_place(_HASHES).to_numpy() == 0
        names = pl.Series(self.others, dtype=pl.String).gather(differing.nonzero()[1])
        lengths = differing.sum(axis=1)
        starts = pl.Series(lengths.cumsum() - lengths)
        conflicts = pl.lit(names.implode()).list.slice(pl.lit(starts), pl.lit(pl.Series(lengths)))
        return groups.with_columns(conflicts.alias(CONFLICTS))

    def _hashes(self, rows: pl.DataFrame) -> Words:
        if not self.others:
            return np.ones((rows.height, 1), dtype=np.uint64)  # an array must have a width
        floats = pl.selectors.float().fill_null(math.nan).hash()
        hashed = pick(rows, self.others).with_columns(floats, (~pl.selectors.float()).hash())
        odd: Words = np.bitwise_or(hashed.to_numpy(), np.uint64(1), order="C")
        return odd

    def _loaded(self, parts: list[Part]) -> pl.DataFrame:
        groups = pl.concat(part.load([*self.keys, COUNT, ROW, _HASHES]) for part in parts)
        return self._combined(groups, groups.drop_in_place(_HASHES).to_numpy())

    def _combined(self, frame: pl.DataFrame, hashes: Words) -> pl.DataFrame:
        groups = (
            frame.with_row_index(_MEMBERS)
            .group_by(map(col, self.keys))
            .agg(pl.col(COUNT).sum(), pl.col(ROW).min(), _MEMBERS)
        )
        members = groups.drop_in_place(_MEMBERS)
        group = np.repeat(np.arange(groups.height), members.list.len().to_numpy())
        agreed = hashes.take(members.list.first().to_numpy(), axis=0)
        each = hashes.take(members.explode(empty_as_null=False).to_numpy(), axis=0)
        row, column = np.divmod(np.flatnonzero(each != agreed.take(group, axis=0)), hashes.shape[1])
        agreed[group[row], column] = 0
        return groups.hstack([pl.Series(_HASHES, agreed)])
