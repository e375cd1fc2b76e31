"""One function for each command, named after it."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import fastclean as fc
from fastclean.cli import terminal
from fastclean.engine.budget import MB, to_bytes
from fastclean.engine.cluster import connect
from fastclean.errors import MemoryLimitError
from fastclean.files.atomic import check_outputs, replacing
lazy from fastclean.cli.profile import show

_PROCESS = 50 * MB
"""Python with Polars imported, which a limit on the whole process must cover too."""


def clean(source: str, destination: str, recipe: str, **options: Any) -> None:
    check_outputs(_outputs(destination, options), [source, recipe])
    _clean(source, destination, fc.Recipe.load(recipe), **options)


def apply(source: str, destination: str, fit: str, **options: Any) -> None:
    check_outputs(_outputs(destination, options), [source, fit])
    _clean(source, destination, fc.FittedRecipe.load(fit), **options)


def profile(
    source: str,
    suggest: str | None = None,
    report: str | None = None,
    json: bool = False,
    quiet: bool = False,
    **options: Any,
) -> None:
    outputs = {"suggested recipe": suggest, "report": report}
    check_outputs(outputs, [source])
    with _running(quiet, options) as ready:
        found = fc.profile(source, **ready)
    check_outputs(outputs, found.paths)  # a glob or folder names its files only once it is opened
    with ExitStack() as finished:
        for path, text in [(suggest, found.suggest_toml), (report, found.to_html)]:
            if path is not None:
                finished.enter_context(replacing(path)).write_text(text(), encoding="utf-8")
    if json or not quiet:
        show(found, as_json=json)
    for role, path in outputs.items():
        if path is not None and not quiet:
            print(f"Wrote the {role}: {terminal.printable(path)}", file=sys.stderr)


def pool(source: str, response: str, predictors: str, quiet: bool = False, **options: Any) -> None:
    with _running(quiet, options) as ready:
        pooled = fc.pool(source, response, predictors.split(","), **ready)
    terminal.show_table(pooled)


def _outputs(destination: str, options: dict[str, Any]) -> dict[str, str | None]:
    roles = {"change log": "changes", "report": "report", "fit file": "save_fit"}
    return {"destination": destination} | {role: options.get(key) for role, key in roles.items()}


def _clean(
    source: str,
    destination: str,
    recipe: fc.Recipe | fc.FittedRecipe,
    quiet: bool = False,
    **options: Any,
) -> None:
    with _running(quiet, options) as ready:
        result = fc.clean(source, destination, recipe, **ready)
    if not quiet:
        terminal.show_table(result.summary())
        name = terminal.printable(destination)
        print(f"\n{result.rows_in:,} rows in, {result.rows_out:,} rows out: {name}")


@contextmanager
def _running(quiet: bool, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The options as the library takes them. The block's notes are printed when it ends."""
    options = options | {"progress": not quiet}
    logging.getLogger("fastclean").disabled = quiet
    limit = to_bytes(options["memory_limit"]) if "memory_limit" in options else None
    if limit is not None:
        options["memory_limit"] = max(limit - _PROCESS, 0)
    with terminal.notes_shown(not quiet), ExitStack() as stack:
        if "scheduler" in options:
            options["executor"] = stack.enter_context(connect(options.pop("scheduler")))
        try:
            yield options
        except MemoryLimitError as error:
            if limit is None or len(error.args) != 3:
                raise
            _, needed, purpose = error.args
            raise MemoryLimitError(limit, needed + _PROCESS, purpose) from None
