"""The options of `scan`, as flags. Polars is not imported yet, so that `--help` is quick."""

import argparse
from typing import Any

lazy import polars as pl

_DTYPES = {
    "text": "String",
    "integer": "Int64",
    "int": "Int64",
    "number": "Float64",
    "float": "Float64",
}


def add_scan_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("reading (detected unless given)").add_argument
    add("--separator", type=_character, metavar="CHAR", help=r"between fields; \t for a tab")
    add("--decimal", metavar="MARK", help="the decimal mark: . or ,")
    add("--encoding", metavar="NAME", help="such as utf-8, utf-16 or cp1252")
    add("--skip-rows", type=int, metavar="N", help="lines above the header")
    add("--skip-rows-after-header", type=int, metavar="N", help="lines below it, such as units")
    add("--skip-footer", type=int, metavar="N", help="lines at the end, such as totals")
    add("--has-header", type=_truth, metavar="true|false")
    add("--no-header", dest="has_header", action="store_false", help="the first line is data")
    add("--quote-char", type=_character, metavar="CHAR", help="none reads quotes as text")
    add("--null-values", action="append", metavar="TEXT", help="a missing value; may be repeated")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    add("--schema", type=_schema, metavar="NAME=TYPE,...", help="such as zip=text; or text for all")
    add("--sheet", metavar="NAME", help="of an .xlsx file")
    add("--infer", choices=["head", "all"], help="how much of the file decides the types")


def _character(text: str) -> str | None:
    return {"\\t": "\t", "tab": "\t", "none": None, "": None}.get(text.lower(), text)


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"must be true or false, not {text!r}")
    return text.lower() == "true"


def _schema(text: str) -> Any:
    if "=" not in text:
        return _dtype(text)
    pairs = (item.rpartition("=") for item in text.split(","))
    return {name: _dtype(dtype) for name, _, dtype in pairs}


def _dtype(name: str) -> Any:
    wanted = name.strip().lower()
    dtype = getattr(pl, _DTYPES.get(wanted) or wanted.capitalize().replace("Uint", "UInt"), None)
    if not pl.datatypes.is_polars_dtype(dtype):
        choices = "text, integer, number, boolean, date, datetime or a Polars dtype"
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {choices}")
    return dtype
