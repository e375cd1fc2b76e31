"""Choosing how to write a destination."""

import codecs
import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import polars as pl

from fastclean.errors import FileError
from fastclean.files.atomic import PathLike
from fastclean.files.formats import Format, format_of, known_endings
from fastclean.files.sink import Edited, Sink
from fastclean.files.source import Source
lazy from fastclean.files.arrow import ArrowSink, FolderSink, ParquetSink
lazy from fastclean.files.csv.dialect import Dialect
lazy from fastclean.files.csv.readings import Reading
lazy from fastclean.files.csv.sink import CopyingSink, CsvSink
lazy from fastclean.files.csv.source import CsvSource
lazy from fastclean.files.many import ManySource
lazy from fastclean.files.ndjson import NdjsonSink

__all__ = ["Edited", "Sink", "sink_for"]

MakeSink = Callable[[Path, pl.Schema], Sink]


def sink_for(destination: PathLike, source: Source | None = None) -> MakeSink:
    """The kind of sink that a destination's name asks for. It may copy text from `source`."""
    path = Path(destination)
    if not path.suffix:
        return FolderSink
    match format_of(path):
        case Format("Parquet"):
            rows = source.rows_estimate() if source else None
            return functools.partial(ParquetSink, rows_estimate=rows)
        case Format("Arrow"):
            return ArrowSink
        case Format("NDJSON", compression):
            return functools.partial(NdjsonSink, compression=compression)
        case Format("CSV" | "TSV") as wanted:
            return _csv_sink(wanted, source)
    raise FileError(
        f"cannot write {str(destination)!r}. End its name in one of {known_endings(writing=True)}, "
        "or in no extension for a folder of Parquet parts."
    )


def _csv_sink(wanted: Format, source: Source | None) -> MakeSink:
    separator = "\t" if wanted.kind == "TSV" else ","
    members = source.members if isinstance(source, ManySource) else [source]
    texts = [member for member in members if isinstance(member, CsvSource)]
    decimals = {text.detected["decimal"] for text in texts if "decimal" in text.detected}
    orders = {text.detected["date_order"] for text in texts if "date_order" in text.detected}
    # Cells copied from files that spell their values differently could not be read back.
    if source is None or len(texts) < len(members) or len(decimals) > 1 or len(orders) > 1:
        return functools.partial(
            CsvSink, compression=wanted.compression, dialect=Dialect(separator)
        )
    first = texts[0]
    dialect, header = first.layout.dialect, first.layout.header
    own = format_of(first.file.path)
    if own and own.kind != wanted.kind and separator != dialect.separator:
        dialect, header = replace(dialect, separator=separator, quote='"'), header and ()
    return functools.partial(
        CopyingSink,
        compression=wanted.compression,
        dialect=dialect,
        decimal=min(decimals, default="."),
        readings={name: first.grammar.readings.get(name, Reading()) for name in source.schema},
        header=header,
        mark=codecs.BOM_UTF8 if first.file.encoding == "utf-8-sig" else b"",
    )
