"""Counting a column's labels, and telling what kind of text they are."""

from dataclasses import dataclass, replace

import polars as pl

from fastclean.columns.missing import is_label
from fastclean.columns.text import as_text
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, Reduction, Sample, ask
from fastclean.engine.table import Chunk
from fastclean.report.texts import LABEL, ROWS, Counted, Traits, traits_of
from fastclean.stats.counts import COUNT, count_values
from fastclean.stats.frequencies import MOST_DISTINCT, Frequencies
from fastclean.stats.units import Units

COMMONEST = 5
_LONGEST = 200  # longer text is prose, and not worth the memory
_COMMON_SHARE = 1e-3
_SCHEMA = pl.Schema({LABEL: pl.String(), ROWS: pl.Int64()})

Labels = tuple[int | None, list[Counted], Traits | None]
"""How many are distinct, the commonest, and what kind of text they are."""


def labels_of(name: str, hashes: Frequencies, context: Context) -> Fit[Labels]:
    if hashes.complete:
        return (yield from _of_few(name, hashes.present, context))
    if is_label(context.schema[name]):
        return (yield from _of_many(name, hashes.present))
    return None, [], None


def _of_few(name: str, present: int, context: Context) -> Fit[Labels]:
    tally = yield from count_values((name,), context)
    distinct, top, short = 0, [], []
    for part in tally.partitions():
        text = as_text(part.get_column(name).alias(LABEL))
        counts = pl.DataFrame([text, part[COUNT].alias(ROWS)]).drop_nulls()
        distinct += counts.height
        top.append(_ranked(counts).head(COMMONEST))
        short.append(counts.filter(pl.col(LABEL).str.len_bytes() <= _LONGEST))
    traits = None
    if is_label(context.schema[name]):
        traits = traits_of(name, _ranked(pl.concat(short)), present)
    commonest = _ranked(pl.concat(top)).head(COMMONEST).rows()
    return distinct if distinct <= MOST_DISTINCT else None, commonest, traits


def _of_many(name: str, present: int) -> Fit[Labels]:
    """A sample says what to look for, and a pass then counts it."""
    sample = yield from ask(Sample((name,)))
    seen = _ranked(_counts(sample.frame.get_column(name)))
    size = int(seen[ROWS].sum())
    guess = traits_of(name, seen.filter(pl.col(LABEL).str.len_bytes() <= _LONGEST), size)
    likely = seen.filter(pl.col(ROWS) >= max(2, size * _COMMON_SHARE / 4))[LABEL]
    common = pl.DataFrame(schema=_SCHEMA)
    if len(likely):
        counted = yield from ask(_CountLabels(name, tuple(likely)))
        common = _ranked(counted.filter(pl.col(ROWS) >= present * _COMMON_SHARE))
    numbers = guess.numbers
    if numbers:
        uses = yield from ask(Units(name, numbers.decimal))
        rows = sum(uses.pop(unit).rows for unit in numbers.units if unit in uses)
        strays = [(label, 1) for use in uses.values() for label in use.examples][:COMMONEST]
        numbers = replace(numbers, rows=rows, strays=strays, distinct_strays=None)
    traits = replace(traits_of(name, common, present), looks_unique=guess.looks_unique)
    return None, common.head(COMMONEST).rows(), replace(traits, numbers=numbers)


@dataclass(frozen=True)
class _CountLabels(Reduction[pl.DataFrame]):
    column: str
    labels: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def reduce(self, chunk: Chunk) -> pl.DataFrame:
        cells = chunk.frame.get_column(self.column).alias(LABEL).cast(pl.String)
        return _counts(cells.filter(cells.is_in(self.labels)))

    def merge(self, earlier: pl.DataFrame, later: pl.DataFrame) -> pl.DataFrame:
        return pl.concat([earlier, later]).group_by(LABEL).sum()


def _counts(cells: pl.Series) -> pl.DataFrame:
    return cells.alias(LABEL).cast(pl.String).drop_nulls().value_counts(name=ROWS).cast(_SCHEMA)


def _ranked(counts: pl.DataFrame) -> pl.DataFrame:
    return counts.sort(ROWS, LABEL, descending=[True, False])
