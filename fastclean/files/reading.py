"""Opening a path as a source."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Literal

import polars as pl

from fastclean.errors import FastcleanWarning, FileError, OptionError
from fastclean.files.atomic import PathLike
from fastclean.files.finding import files_named, partition_keys
from fastclean.files.formats import Format, format_of, known_endings
from fastclean.files.options import DataType, ScanOptions
from fastclean.files.source import Source
lazy from fastclean.files.csv.inference import Inference
lazy from fastclean.files.csv.source import CsvSource
lazy from fastclean.files.excel import sheet_as_text
lazy from fastclean.files.ipc import IpcSource
lazy from fastclean.files.many import ManySource
lazy from fastclean.files.ndjson import NdjsonSource
lazy from fastclean.files.parquet import ParquetSource
lazy from fastclean.files.text import TextFile

_ALL = {option.name for option in fields(ScanOptions)}
_USABLE = {
    "CSV": _ALL - {"sheet"},
    "TSV": _ALL - {"sheet"},
    "Excel": _ALL - {"separator", "encoding", "quote_char"},
    "NDJSON": {"encoding", "schema", "infer"},
}


def scan(
    path: PathLike,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    has_header: bool = True,
    quote_char: str | None = '"',
    null_values: str | Sequence[str] | None = None,
    date_format: str | None = None,
    schema: Mapping[str, DataType] | DataType | None = None,
    sheet: str | int | None = None,
    infer: Literal["head", "all"] = "head",
    **options: Any,
) -> pl.LazyFrame:
    r"""A LazyFrame of a file, glob or folder, read as `clean` reads it.

    What is not given is detected from the head of the file. `schema` maps names to dtypes, or is
    `pl.String` to read everything as text. `skip_rows` counts the lines above the header;
    `skip_rows_after_header` and `skip_footer` leave out a units row and a totals row. If a type
    changes past the head the plan raises, unless `infer="all"`.

    >>> _ = (folder / "prices.csv").write_text("zip;price\n02134;1.234,50\n10001;n/a\n")
    >>> fc.scan(folder / "prices.csv").collect().rows()
    [('02134', 1234.5), ('10001', None)]
    """
    named = {name: value for name, value in locals().items() if name in _ALL}
    source = open_source(path, {}, **named, **options)
    for note in source.notes:
        warnings.warn(note, FastcleanWarning, stacklevel=2)
    return source.lazy()


def open_source(path: PathLike, hints: Mapping[str, Any], /, **options: Any) -> Source:
    """`hints` are what was `detected` in an earlier file. They settle what this one leaves open."""
    checked = ScanOptions.of(options)
    if not isinstance(path, str | Path) and not hasattr(path, "__fspath__"):
        raise OptionError(f"path must be a file, glob or folder, not {type(path).__name__}.")
    files = files_named(path)
    if not files and Path(path).is_dir():
        raise FileError(f"no file in the folder {str(path)!r} ends in one of {known_endings()}.")
    if not files:
        raise FileError(f"there is no file {str(path)!r}. Check the path.")
    if len(kinds := {_format(file).kind for file in files}) > 1:
        raise FileError(
            f"{str(path)!r} holds files of {sorted(kinds)}. Choose one kind with a glob."
        )
    members = [_open_file(file.absolute(), checked, hints) for file in files]
    keys = _typed_keys([partition_keys(path, file) for file in files])
    return members[0] if len(members) == 1 and not keys.width else ManySource(members, keys, hints)


def _format(file: Path) -> Format:
    if (found := format_of(file)) is None:
        raise FileError(f"cannot tell the format of {file}. End its name in {known_endings()}.")
    return found


def _open_file(file: Path, options: ScanOptions, hints: Mapping[str, Any]) -> Source:
    kind, compression = _format(file)
    options.refuse_all_but(_USABLE.get(kind, ()), kind)
    if not file.is_file():
        raise FileError(f"{file} is not a regular file, and cannot be read twice. Save it as one.")
    if kind == "Parquet":
        return ParquetSource(file)
    if kind == "Arrow":
        return IpcSource(file)
    if kind == "Excel":
        return _open_sheet(file, replace(options, separator=","), hints)
    text = TextFile(file, compression).encoded_as(options.encoding)
    return NdjsonSource(text, options) if kind == "NDJSON" else CsvSource(text, options, hints)


def _open_sheet(file: Path, options: ScanOptions, hints: Mapping[str, Any]) -> Source:
    sheet, notes = sheet_as_text(file, options.sheet, options.decimal)
    source = CsvSource(sheet, options, hints, notes)
    if options.decimal is None and source.detected.get("decimal") == ",":
        # Its text has decimal commas, so its true numbers must be spelt with them too.
        return _open_sheet(file, replace(options, decimal=","), hints)
    return source


def _typed_keys(rows: Sequence[Mapping[str, str | None]]) -> pl.DataFrame:
    """Folder names are read as cells are."""
    texts = {key: [row.get(key) for row in rows] for each in rows for key in each}
    if not texts:
        return pl.DataFrame()
    sample = {key: dict.fromkeys(filter(None, text), (0, 0)) for key, text in texts.items()}
    readings = Inference(sample, ScanOptions(), {}, ",").readings
    return pl.DataFrame(
        {
            key: readings[key].read(pl.Series(text, dtype=pl.String))[0]
            for key, text in texts.items()
        }
    )
