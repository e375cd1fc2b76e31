"""One function for each command, named after it."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import fastclean as fc
from fastclean.cli import terminal
from fastclean.engine.budget import MB, to_bytes, too_small
from fastclean.engine.cluster import connect
from fastclean.errors import MemoryLimitError
from fastclean.files.atomic import check_outputs

_PROCESS = 50 * MB
"""Python with Polars imported, which a limit on the whole process must cover too."""


def clean(source: str, destination: str, recipe: str, **options: Any) -> None:
    check_outputs(_outputs(destination, options), [source, recipe])
    _clean(source, destination, fc.Recipe.load(recipe), **options)


def apply(source: str, destination: str, fit: str, **options: Any) -> None:
    check_outputs(_outputs(destination, options), [source, fit])
    _clean(source, destination, fc.FittedRecipe.load(fit), **options)


def profile(source: str, quiet: bool = False, **options: Any) -> None:
    from fastclean.cli.profile import run

    with _running(quiet, options) as ready:
        run(source, quiet=quiet, **ready)


def pool(source: str, response: str, predictors: str, quiet: bool = False, **options: Any) -> None:
    with _running(quiet, options) as ready, terminal.notes_shown(not quiet):
        pooled = fc.pool(source, response, predictors.split(","), **ready)
    terminal.show_table(pooled)


def _outputs(destination: str, options: dict[str, Any]) -> dict[str, str | None]:
    roles = {"change log": "changes", "report": "report", "fit file": "save_fit"}
    return {"destination": destination} | {role: options.get(key) for role, key in roles.items()}


def _clean(
    source: str,
    destination: str,
    recipe: "fc.Recipe | fc.FittedRecipe",
    quiet: bool = False,
    **options: Any,
) -> None:
    with _running(quiet, options) as ready, terminal.notes_shown(not quiet):
        result = fc.clean(source, destination, recipe, **ready)
    if not quiet:
        terminal.show_table(result.summary())
        name = terminal.printable(destination)
        print(f"\n{result.rows_in:,} rows in, {result.rows_out:,} rows out: {name}")


@contextmanager
def _running(quiet: bool, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The options as the library takes them."""
    options = options | {"progress": not quiet}
    logging.getLogger("fastclean").disabled = quiet
    limit = to_bytes(options["memory_limit"]) if "memory_limit" in options else None
    if limit is not None:
        options["memory_limit"] = max(limit - _PROCESS, 0)
    with ExitStack() as stack:
        if "scheduler" in options:
            options["executor"] = stack.enter_context(connect(options.pop("scheduler")))
        try:
            yield options
        except MemoryLimitError as error:
            if limit is None or len(error.args) != 3:
                raise
            _, needed, purpose = error.args
            raise too_small(limit, needed + _PROCESS, purpose) from None
