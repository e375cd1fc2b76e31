"""Editing a block's bytes, so that every other cell keeps its text."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from fastclean.columns.axis import Integers
from fastclean.files.csv.block import Block
from fastclean.files.csv.dialect import Dialect
from fastclean.files.spans import Buffer, interleaved, joined


def spliced(
    block: Block,
    keep: pl.Series | None,
    changes: Mapping[int, tuple[Integers, pl.Series]],
    added: Sequence[pl.Series],
) -> Buffer:
    """The kept rows, with some cells replaced and more appended.

    `changes` has, by column, rows that are kept and their new text. `added` has text for the kept.
    """
    kept = np.ones(block.height, dtype=bool) if keep is None else keep.to_numpy()
    dropped, line_ends, dialect = np.flatnonzero(~kept), block.ends[:, -1], block.dialect
    cuts = [(block.starts(0, dropped), line_ends[dropped] + len(dialect.newline))]
    texts = [pl.Series([""]).new_from_index(0, len(dropped))]
    for column, (rows, _) in changes.items():
        cuts.append((block.starts(column, rows), block.ends[rows, column]))
    if changes:
        texts.append(as_fields(pl.concat(text for _, text in changes.values()), dialect))
    if added:
        cuts.append((line_ends[kept], line_ends[kept]))
        fields = [pl.lit(""), *(pl.lit(as_fields(text, dialect)) for text in added)]
        texts.append(pl.select(pl.concat_str(fields, separator=dialect.separator)).to_series())
    new = pl.concat([text.alias("") for text in texts])
    if new.is_empty():
        return block.data
    sizes = new.str.len_bytes().to_numpy().astype(np.int64)
    new_ends = len(block.data) + np.cumsum(sizes)
    starts, ends = (np.concatenate(each) for each in zip(*cuts))
    order = np.argsort(starts, kind="stable")
    return joined(
        block.data,
        new.str.join("").cast(pl.Binary).item(),
        np.append(0, interleaved((new_ends - sizes)[order], ends[order])),
        np.append(interleaved(starts[order], new_ends[order]), len(block.data)),
    )


def as_fields(text: pl.Series, dialect: Dialect) -> pl.Series:
    """Quoted where a reader would otherwise split it, trim it or take it for missing."""
    quote, cell = dialect.quote or '"', pl.first()
    risky = rf"[\r\n{pl.escape_regex(dialect.separator + quote)}]|^[ \t]|[ \t]$|^$"
    if not (dialect.quotes_all or text.str.contains(risky).any()):
        return text.fill_null("")
    quoted = quote + cell.str.replace_all(quote, quote * 2, literal=True) + quote
    field = pl.when(cell.str.contains(risky) | dialect.quotes_all).then(quoted).otherwise(cell)
    return text.to_frame().select(field.fill_null(quote * 2 * dialect.quotes_all)).to_series()
