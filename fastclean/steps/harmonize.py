"""Many spellings of one label."""

import functools
from dataclasses import KW_ONLY
from typing import Annotated

import numpy as np
import polars as pl
from msgspec import Meta

from fastclean.columns.missing import is_label
from fastclean.columns.names import Columns
from fastclean.engine.budget import MB
from fastclean.engine.passes import Context
from fastclean.engine.questions import Fit, ask, gather
from fastclean.errors import MemoryLimitError
from fastclean.kernels import foresee_text
from fastclean.rules.base import Rule
from fastclean.rules.labels.folding import Key
from fastclean.rules.labels.matching import Matcher, Options
from fastclean.rules.labels.places import is_vocabulary, places
from fastclean.rules.labels.vocabulary import To, vocabulary_of
from fastclean.rules.relabel import Relabel, Spellings, relabelled_dtype
from fastclean.stats.counts import COUNT
from fastclean.stats.spellings import CountSpellings
from fastclean.steps.base import Footprint, Name, Step, names, nothing_to_learn, require

_BYTES_PER_SPELLING = 400  # as Python objects, besides the text
_COPIES = 5  # of its text
_BYTES = _BYTES_PER_SPELLING + _COPIES * pl.col("value").str.len_bytes().cast(pl.Int64)
_NO_SPELLINGS = pl.DataFrame(schema={"value": pl.String, COUNT: pl.Int64})


class Harmonize(Step):
    """Make the spellings of one label the same. Values that match nothing stay as they are.

    >>> frame = pl.DataFrame({"state": ["OH", "ohio ", "US-OH", "OK", "Narnia"]})
    >>> step = fc.Harmonize("state", vocabulary="us_states")
    >>> fc.Recipe(step).fit_transform(frame)["state"].to_list()
    ['Ohio', 'Ohio', 'Ohio', 'Oklahoma', 'Narnia']
    """

    columns: Columns
    _: KW_ONLY
    vocabulary: str | Annotated[tuple[Name, ...], Meta(min_length=1)] | None = None
    aliases: dict[Name, str | tuple[str, ...]] | None = None
    to: To = "name"
    key: Key = "simple"
    extract: bool = False
    fuzzy: bool = False

    rules = (Relabel,)

    def check(self) -> None:
        if isinstance(self.vocabulary, str):
            places(self.vocabulary)
        options = self._options
        has_codes = any(map(is_vocabulary, options.vocabulary))
        self.only_with(has_codes, "a vocabulary of places", "to")
        self.only_with(self.vocabulary or self.aliases, "a vocabulary or aliases", "extract")
        vocabulary_of(options.vocabulary, options.aliases, self.to, self.key)

    def footprint(self, schema: pl.Schema) -> Footprint:
        columns = names(self.columns)
        require(schema, columns, lambda dtype: is_label(dtype) or dtype == pl.Null, "text")
        unfitted = functools.partial(Matcher, values=(), rows=())
        dtypes = {name: relabelled_dtype(schema[name], unfitted, self._options) for name in columns}
        return Footprint(columns, changes=dtypes)

    def fit(self, context: Context) -> Fit[Rule]:
        columns = names(self.columns)
        foresee_text(context.rows_estimate, len(columns))
        found = yield from gather(self._learn(name, context) for name in columns)
        return Relabel(self._options, tuple(found))

    @property
    def _options(self) -> Options:
        aliases = tuple((label, _listed(given)) for label, given in (self.aliases or {}).items())
        vocabulary = _listed(self.vocabulary or ())
        return Options(vocabulary, aliases, self.to, self.key, self.extract, self.fuzzy)

    def _learn(self, name: str, context: Context) -> Fit[Spellings]:
        spellings, counts = yield from self._commonest(name, context)
        matcher = Matcher(self._options, spellings, counts)
        values, rows = pl.Series(spellings, dtype=pl.String), pl.Series(counts, dtype=pl.Int64)
        labels = pl.Series([*map(matcher.label, spellings)], dtype=pl.String)
        if not (spellings or self.vocabulary):
            context.notes.append(nothing_to_learn(name))
        elif labels.has_nulls():
            unmatched = labels.is_null()
            shown = ", ".join(repr(value[:40]) for value in values.filter(unmatched).head(3))
            context.notes.append(
                f"column {name!r} has {labels.null_count():,} spelling(s) in "
                f"{rows.filter(unmatched).sum():,} row(s) that match no label and stay as they "
                f"are, such as {shown}. The fit's suggestions() lists them."
            )
        return Spellings(name, values, rows, labels)

    def _commonest(self, name: str, context: Context) -> Fit[tuple[list[str], list[int]]]:
        """The spellings and their rows. With a vocabulary, any that do not fit can be left out."""
        room, kept, distinct = max(context.allowance, MB), _NO_SPELLINGS, 0
        for counts in (yield from ask(CountSpellings((name,), context.allowance))).partitions():
            if (values := counts.get_column("value")).has_nulls():
                counts = counts[np.flatnonzero(values.is_not_null().to_numpy())]
            distinct, kept = distinct + counts.height, kept.vstack(counts)
            if _BYTES_PER_SPELLING * kept.height + _COPIES * kept.estimated_size() > room:
                ranked = kept.lazy().sort(COUNT, "value", descending=[True, False])
                kept = ranked.filter(_BYTES.cum_sum() <= room).collect(engine="in-memory")
            if kept.height < distinct and not self.vocabulary:
                raise MemoryLimitError(
                    f"column {name!r} has more than the {kept.height:,} spellings that fit in the "
                    "memory limit. Raise memory_limit, or give a vocabulary."
                )
        if kept.height < distinct:
            context.notes.append(
                f"column {name!r} has {distinct:,} spellings. All are looked up, but notes and "
                f"suggestions cover only the {kept.height:,} commonest."
            )
        rows = dict(zip(*(column.to_list() for column in kept)))
        spellings = sorted(sorted(rows), key=rows.__getitem__, reverse=True)
        return spellings, [rows[spelling] for spelling in spellings]


def _listed(items: str | tuple[str, ...]) -> tuple[str, ...]:
    return (items,) if isinstance(items, str) else items
