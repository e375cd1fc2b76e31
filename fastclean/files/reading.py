"""Opening a path as a source."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from fastclean.errors import FileError
from fastclean.files.parquet import ParquetSource
from fastclean.files.source import PlanSource, Source

PathLike = str | os.PathLike[str]


def open_source(path: PathLike, hints: Mapping[str, Any], /, **options: Any) -> Source:
    file = Path(path)
    if not file.is_file():
        raise FileError(f"there is no file {str(file)!r}. Check the path.")
    if file.suffix.lower() == ".parquet":
        return ParquetSource(file)
    source = PlanSource(pl.scan_csv(file, glob=False, try_parse_dates=True, **options))
    source.paths = (file,)
    return source


def scan(path: PathLike, **options: Any) -> pl.LazyFrame:
    """A LazyFrame of a file, read as `clean` reads it."""
    return open_source(path, {}, **options).lazy()
