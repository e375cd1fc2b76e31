"""Repeated keys, and the other columns in which their rows disagree.

The rows that repeat are marked first, as for `Dedupe`. Only those are grouped: within each chunk,
and then across chunks, one bucket of keys at a time.
"""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from fastclean.columns.missing import as_key, nulls_as_nan
from fastclean.columns.names import HIDDEN, ROW, col, pick
from fastclean.engine.passes import Solver
from fastclean.engine.repeats import mark_repeats
from fastclean.engine.runtime import Runtime
from fastclean.engine.scratch import Scratch
from fastclean.engine.table import Chunk, Table
from fastclean.files.source import Part
from fastclean.stats.counts import COUNT

CONFLICTS = HIDDEN + "conflicts"

_REPEATED = HIDDEN + "repeated"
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
    pieces: Iterable[tuple[Part, float]], grouping: "_Grouping", runtime: Runtime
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
    """A key's rows agree in a column if the least and the greatest hash of its cells are equal."""

    keys: tuple[str, ...]
    others: tuple[str, ...]

    def __call__(self, chunk: Chunk) -> tuple[Part, float]:
        rows = chunk.frame.filter(_REPEATED)
        keys = rows.select(as_key(name, rows.schema[name]) for name in self.keys)
        cells = [nulls_as_nan(rows.get_column(name).alias("")).hash() for name in self.others]
        hashes = [c.alias(name) for c, ends in zip(cells, self._ends) for name in ends]
        counted = keys.hstack([rows[ROW], *hashes]).with_columns(pl.lit(1, pl.Int64).alias(COUNT))
        groups = self._combined(counted)
        return chunk.scratch.keep(groups), groups.estimated_size()

    def split(self, buckets: int, scratch: Scratch, parts: list[Part]) -> dict[int, Part]:
        groups = self._loaded(parts)
        bucket = (pick(groups, self.keys).hash_rows() // 2**32 % buckets).alias(HIDDEN)
        pieces = groups.hstack([bucket]).partition_by(HIDDEN, include_key=False, as_dict=True)
        return {index: scratch.spill(piece) for (index,), piece in pieces.items()}

    def finish(self, parts: list[Part]) -> pl.DataFrame:
        groups = self._loaded(parts)
        differing = [
            pl.when(pl.col(least) != pl.col(greatest)).then(pl.lit(name))
            for name, (least, greatest) in zip(self.others, self._ends)
        ]
        conflicts = pl.concat_list(differing or pl.lit(None, pl.String)).list.drop_nulls()
        return groups.select(*map(col, self.keys), COUNT, ROW, conflicts.alias(CONFLICTS))

    @property
    def _ends(self) -> list[tuple[str, str]]:
        return [(f"{HIDDEN}least_{i}", f"{HIDDEN}greatest_{i}") for i in range(len(self.others))]

    def _loaded(self, parts: list[Part]) -> pl.DataFrame:
        columns = [*self.keys, COUNT, ROW, *(name for ends in self._ends for name in ends)]
        return self._combined(pl.concat(part.load(columns) for part in parts))

    def _combined(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.group_by(map(col, self.keys)).agg(
            pl.col(COUNT).sum(),
            pl.col(ROW).min(),
            *(pl.col(least).min() for least, _ in self._ends),
            *(pl.col(greatest).max() for _, greatest in self._ends),
        )
