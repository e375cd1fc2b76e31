"""One function for each command, named after it."""

from typing import Any

import fastclean as fc
from fastclean.cli import terminal
from fastclean.engine.budget import process_limit
from fastclean.files.atomic import check_outputs


def clean(
    source: str, destination: str, recipe: str, save_fit: str | None = None, **options: Any
) -> None:
    check_outputs({"destination": destination, "fit file": save_fit}, [source, recipe])
    result = _clean(source, destination, fc.Recipe.load(recipe), **options)
    if save_fit:
        result.fitted.save(save_fit)


def apply(source: str, destination: str, fit: str, **options: Any) -> None:
    check_outputs({"destination": destination}, [source, fit])
    _clean(source, destination, fc.FittedRecipe.load(fit), **options)


def _clean(
    source: str,
    destination: str,
    recipe: "fc.Recipe | fc.FittedRecipe",
    quiet: bool = False,
    **options: Any,
) -> "fc.CleanResult":
    result = fc.clean(source, destination, recipe, **_run_options(quiet, options))
    if not quiet:
        terminal.show_notes(result.notes)
        terminal.show_table(result.summary())
        print(
            f"{result.rows_in:,} rows in, {result.rows_out:,} rows out:",
            terminal.printable(destination),
        )
    return result


def _run_options(quiet: bool, options: dict[str, Any]) -> dict[str, Any]:
    if "memory_limit" in options:
        options["memory_limit"] = process_limit(options["memory_limit"])
    return options | {"progress": not quiet}
