"""Recipes as TOML, and fits as JSON."""

import datetime as dt
import decimal
import functools
import operator
import os
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
lazy import tomli_w

import fastclean
from fastclean.errors import FastcleanError, FileError, OptionError, did_you_mean
from fastclean.files.atomic import PathLike, replacing
from fastclean.files.finding import expanded
from fastclean.recipe import cells
from fastclean.rules.base import Rule, snake_case
from fastclean.steps.base import Step

FIT_FORMAT = 1
MAX_RECIPE_BYTES = 10**7
MAX_STEPS = 1000

# Option values that TOML or JSON lacks are saved as a table of one entry, such as {date = "…"}.
_TAGGED: dict[str, type] = {
    "datetime": dt.datetime, "date": dt.date, "time": dt.time,
    "duration": dt.timedelta, "decimal": decimal.Decimal,
}  # fmt: skip


class _SavedStep(msgspec.Struct, forbid_unknown_fields=True):
    step: dict[str, Any]
    rule: dict[str, Any]


class _SavedFit(msgspec.Struct, forbid_unknown_fields=True):
    format: int
    steps: list[_SavedStep]
    notes: list[str]
    detected: dict[str, Any]


def recipe_text(steps: Sequence[Step]) -> str:
    tables = (_step_table(step, native=(dt.date, dt.time)) for step in steps)
    # Dumped under a name, so that an option that is itself a table nests within its step.
    return "\n".join(tomli_w.dumps({"step": t}).replace("[step]", "[[step]]", 1) for t in tables)


def save_recipe(steps: Sequence[Step], path: PathLike) -> None:
    text = recipe_text(steps)
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def load_recipe(path: PathLike) -> list[Step]:
    with _reading(path, "recipe") as file:
        if file.stat().st_size > MAX_RECIPE_BYTES:
            raise OptionError(f"it is larger than the limit of {MAX_RECIPE_BYTES:,} bytes.")
        document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        tables = document.pop("step", [])
        if document or not isinstance(tables, list) or not all(isinstance(t, dict) for t in tables):
            found = next(iter(document), "step")
            raise OptionError(f"it should hold only [[step]] tables, but has {found!r} otherwise.")
        return _steps(tables)


def fit_json(
    steps: Sequence[Step], rules: Sequence[Rule], notes: list[str], detected: dict[str, Any]
) -> bytes:
    saved = [
        _SavedStep(_step_table(step), msgspec.to_builtins(rule, enc_hook=cells.encode))
        for step, rule in zip(steps, rules)
    ]
    document = cells.without_infinities(
        msgspec.to_builtins(_SavedFit(FIT_FORMAT, saved, notes, detected))
    )
    return _json(document) + b"\n"


def _json(value: Any, indent: bytes = b"\n") -> bytes:
    """Indented, but with each list of plain values on one line."""
    inner = indent + b" "
    if isinstance(value, dict) and value:
        items = (msgspec.json.encode(key) + b": " + _json(v, inner) for key, v in value.items())
        return b"{" + inner + (b"," + inner).join(items) + indent + b"}"
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        return b"[" + inner + (b"," + inner).join(_json(v, inner) for v in value) + indent + b"]"
    return msgspec.json.encode(value)


def load_fit(path: PathLike) -> tuple[list[Step], list[Rule], list[str], dict[str, Any]]:
    with _reading(path, "fit") as file:
        document = msgspec.json.decode(file.read_text(encoding="utf-8-sig"), type=dict)
        if (version := document.get("format")) != FIT_FORMAT:
            raise OptionError(
                f"it has format {version!r}, and this fastclean reads format {FIT_FORMAT}. "
                "Upgrade fastclean, or fit again."
            )
        fit = msgspec.convert(document, _SavedFit)
        steps = _steps([saved.step for saved in fit.steps])
        rules = [_rule(step, saved.rule) for step, saved in zip(steps, fit.steps)]
        return steps, rules, fit.notes, fit.detected


def _rule(step: Step, saved: dict[str, Any]) -> Rule:
    kinds = functools.reduce(operator.or_, step.rules)
    rule: Rule = msgspec.convert(saved, kinds, strict=False, dec_hook=cells.decode)
    named = {name for columns in step.column_options().values() for name in columns}  # type: ignore[union-attr]
    learned = {statistic.column for statistic in rule.statistics()} - {None}
    measured = [axis.column for axis in getattr(rule, "axes", ())]
    if (named and learned - named) or (
        hasattr(rule, "axes") and measured != [*getattr(step, "columns", measured)]
    ):
        raise ValueError(f"the constants of {step!r} are for other columns")
    return rule


@contextmanager
def _reading(path: PathLike, what: str) -> Iterator[Path]:
    if not isinstance(path, str | os.PathLike):
        raise FileError(f"{path!r} is not a path.")
    try:
        yield expanded(path)
    except OSError as error:
        raise FileError(f"cannot read the {what} {str(path)!r}: {error.strerror}.") from None
    except FastcleanError as error:
        raise type(error)(f"in the {what} {str(path)!r}: {error}") from None
    except (ValueError, LookupError, RecursionError, msgspec.MsgspecError) as error:
        raise FileError(f"the {what} {str(path)!r} is damaged: {error}.") from None


def _steps(tables: Sequence[dict[str, Any]]) -> list[Step]:
    if len(tables) > MAX_STEPS:
        raise OptionError(f"it has more than the limit of {MAX_STEPS} steps.")
    steps = []
    for index, table in enumerate(tables):
        try:
            kind = _step_class(table.pop("kind", None))
            options = {n: v if kind.takes_dict(n) else _untagged(v) for n, v in table.items()}
            steps.append(kind(**options))
        except OptionError as error:
            raise OptionError(f"step {index}: {error}") from None
    return steps


def _step_class(kind: object) -> type[Step]:
    """The steps are the public names that derive from `Step`."""

    def step_named(name: str) -> type[Step] | None:
        found = getattr(fastclean, name, None) if name[:1].isupper() else None
        return (
            found
            if isinstance(found, type) and issubclass(found, Step) and found is not Step
            else None
        )

    found = step_named(str(kind).title().replace("_", ""))
    if found and found.kind == kind:
        return found
    kinds = [snake_case(name) for name in dir(fastclean) if step_named(name)]
    problem = "it has no kind" if kind is None else f"there is no kind {kind!r}"
    raise OptionError(f"{problem}. {did_you_mean(snake_case(str(kind)), kinds)}")


def _step_table(step: Step, native: tuple[type, ...] = ()) -> dict[str, Any]:
    if any(isinstance(columns, pl.Expr) for columns in step.column_options().values()):
        raise OptionError(
            f"{step!r} has a selector, and saved files hold names. "
            "Save `recipe.fit(data).recipe`, which has the names."
        )
    return {"kind": step.kind} | {n: _tagged(v, native) for n, v in step.options().items()}


def _tagged(value: Any, native: tuple[type, ...]) -> Any:
    if isinstance(value, list | tuple):
        return [_tagged(item, native) for item in value]
    for tag, kind in _TAGGED.items():
        if isinstance(value, kind) and not isinstance(value, native):
            return {tag: msgspec.to_builtins(value)}
    return value


def _untagged(value: Any) -> Any:
    if isinstance(value, list):
        return [_untagged(item) for item in value]
    if isinstance(value, dict) and len(value) == 1:
        [(tag, text)] = value.items()
        with suppress(KeyError, msgspec.ValidationError):
            return msgspec.convert(text, _TAGGED[tag])
    return value
