"""A profile, as the terminal shows it."""

import json
import re
import sys
from collections.abc import Sequence
from typing import Any

import msgspec
from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from fastclean.cli import terminal
from fastclean.report import words
from fastclean.report.columns import Column
from fastclean.report.findings import Finding, Kind, by_kind
from fastclean.report.profile import Profile

_MOST_FINDINGS = 15
_MOST_PATTERNS = 100
_STYLES = {"high": "bold red", "medium": "bold yellow", "low": "bold"}


def show(found: Profile, as_json: bool) -> None:
    if as_json:
        print(json.dumps(_document(found), indent=1))
        return
    console = Console(width=None if sys.stdout.isatty() else 120, highlight=False)
    with console.capture() as shown:
        _show(console, found)
    print(re.sub(" +$", "", shown.get(), flags=re.MULTILINE).rstrip(), flush=True)


def _document(found: Profile) -> Any:
    names = [column.name for column in found.described]
    document = {
        "rows": found.rows,
        "complete_rows": found.complete_rows,
        "duplicate_rows": found.duplicate_rows,
        "detected": found.detected,
        "notes": found.notes,
        "findings": found.findings.to_dicts(),
        "columns": found.columns.to_dicts(),
        "missing_patterns": [
            {"missing": [name for name, flag in zip(names, flags) if flag], "rows": rows}
            for *flags, rows in found.missing_patterns.head(_MOST_PATTERNS).iter_rows()
        ],
    }
    return msgspec.json.decode(msgspec.json.encode(document))  # which turns NaN into null


def _show(console: Console, found: Profile) -> None:
    facts = [words.count(found.rows, "row"), words.count(len(found.described), "column")]
    facts.append(f"{found.complete_rows:,} complete")
    if found.duplicate_rows is not None:
        facts.append(words.count(found.duplicate_rows, "duplicate"))
    console.print(Text.assemble((terminal.printable(found.title), "bold"), ": ", ", ".join(facts)))
    if found.read_as:
        console.print(Text(f"Read with {found.read_as}", "dim"))
    console.print(Padding(_columns(found.described), (1, 0), expand=False))
    for kind, findings in by_kind(found.found).items():
        _show_findings(console, kind, findings)
    if not found.found:
        console.print("Nothing stands out.")


def _columns(columns: Sequence[Column]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in ["column", "type", "missing", "distinct", "values"]:
        is_count = name in ("missing", "distinct")
        table.add_column(name, justify="right" if is_count else "left", overflow="fold")
    for column in columns:
        table.add_row(
            Text(words.name(column.name, 40)),
            Text(str(column.dtype.base_type()), "dim"),
            Text(words.share(column.missing, column.rows), "" if column.missing else "dim"),
            Text(column.distinct_text),
            Text(column.gist),
        )
    return table


def _show_findings(console: Console, kind: Kind, findings: list[Finding]) -> None:
    heading = (f"{kind.title} ({kind.severity})", _STYLES[kind.severity])
    console.print(Text.assemble(heading, "  ", (kind.advice, "dim")))
    lines = Table.grid(padding=(0, 2))
    lines.add_column(style="cyan", overflow="fold")
    lines.add_column(overflow="fold")
    for finding in findings[:_MOST_FINDINGS]:
        lines.add_row(Text(words.name(finding.column, 40)), Text(finding.message))
    if rest := findings[_MOST_FINDINGS:]:
        lines.add_row("...", f"{len(rest):,} more: see --report or --json.")
    console.print(Padding(lines, (0, 0, 1, 2), expand=False))
