"""Repeated keys, and the other columns in which their rows disagree.

The rows that repeat are marked first, as for `Dedupe`. Only those are grouped: within each chunk,
and then across chunks, one bucket of keys at a time.
"""

import functools
from dataclasses import dataclass

import numpy as np
import polars as pl

from fastclean.columns.missing import as_key, nulls_as_nan
from fastclean.columns.names import HIDDEN, ROW, col, pick
from fastclean.engine.passes import Solver
from fastclean.engine.repeats import mark_repeats
from fastclean.engine.table import Chunk, Table
from fastclean.files.source import Part
from fastclean.stats.counts import COUNT

CONFLICTS = HIDDEN + "conflicts"

_REPEATED = HIDDEN + "repeated"
_OVERHEAD = 6  # grouping a frame takes several times its size
_BUCKET_ROWS = 2**19
_MOST_BUCKETS = 512


def repeated_keys(table: Table, keys: tuple[str, ...], match_missing: bool) -> pl.DataFrame:
    """The keys, `COUNT` and `CONFLICTS`: the commonest first, and ties in order of appearance."""
    schema, runtime = table.source.schema, table.runtime
    others = tuple(name for name in schema if name not in keys and schema[name] != pl.Object)
    solver = Solver(table, (), store=() if table.source.repeatable else [*keys, *others])
    marks = solver.solve(mark_repeats(solver.context(1), table, keys, "none", match_missing))
    table.marks[_REPEATED] = marks
    rows = int(np.bitwise_count(marks.bits).sum())
    size = _OVERHEAD * runtime.threads * rows * (16 + 64 * len(keys) + 16 * len(others))
    buckets = max(size // (runtime.budget.states + runtime.budget.flowing), rows // _BUCKET_ROWS)
    grouping = _Grouping(keys, others, min(buckets + 1, _MOST_BUCKETS))
    parts: dict[int, list[Part]] = {}
    for pieces in table.scan(grouping, [*keys, *others, ROW, _REPEATED]) if rows else ():
        for bucket, part in pieces.items():
            parts.setdefault(bucket, []).append(part)
    found = [*runtime.run(functools.partial(grouping.finish, each) for each in parts.values())]
    dtypes = {name: schema[name] for name in keys}
    dtypes |= {COUNT: pl.Int64(), CONFLICTS: pl.List(pl.String)}
    if not found:
        return pl.DataFrame(schema=dtypes)
    ordered = pl.concat(found).sort(COUNT, ROW, descending=[True, False])
    return ordered.select(col(name).cast(dtype) for name, dtype in dtypes.items())


@dataclass(frozen=True)
class _Grouping:
    """A key's rows agree in a column if the least and the greatest hash of its cells are equal."""

    keys: tuple[str, ...]
    others: tuple[str, ...]
    buckets: int

    def __call__(self, chunk: Chunk) -> dict[int, Part]:
        rows = chunk.frame.filter(_REPEATED)
        keys = rows.select(as_key(name, rows.schema[name]) for name in self.keys)
        cells = [nulls_as_nan(rows.get_column(name).alias("")).hash() for name in self.others]
        hashes = [c.alias(name) for c, ends in zip(cells, self._ends) for name in ends]
        counted = keys.hstack([rows[ROW], *hashes]).with_columns(pl.lit(1, pl.Int64).alias(COUNT))
        groups = self._combined(counted)
        bucket = (pick(groups, self.keys).hash_rows() // 2**32 % self.buckets).alias(HIDDEN)
        pieces = groups.hstack([bucket]).partition_by(HIDDEN, include_key=False, as_dict=True)
        return {index: chunk.scratch.keep(piece) for (index,), piece in pieces.items()}

    def finish(self, parts: list[Part]) -> pl.DataFrame:
        columns = [*self.keys, COUNT, ROW, *(name for ends in self._ends for name in ends)]
        groups = self._combined(pl.concat(part.load(columns) for part in parts))
        differing = [
            pl.when(pl.col(least) != pl.col(greatest)).then(pl.lit(name))
            for name, (least, greatest) in zip(self.others, self._ends)
        ]
        conflicts = pl.concat_list(differing or pl.lit(None, pl.String)).list.drop_nulls()
        return groups.select(*map(col, self.keys), COUNT, ROW, conflicts.alias(CONFLICTS))

    @property
    def _ends(self) -> list[tuple[str, str]]:
        return [(f"{HIDDEN}least_{i}", f"{HIDDEN}greatest_{i}") for i in range(len(self.others))]

    def _combined(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.group_by(map(col, self.keys)).agg(
            pl.col(COUNT).sum(),
            pl.col(ROW).min(),
            *(pl.col(least).min() for least, _ in self._ends),
            *(pl.col(greatest).max() for _, greatest in self._ends),
        )
