"""The page that says what a run of `clean` changed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from fastclean.engine.table import Table
from fastclean.recipe.fitted import FittedRecipe
from fastclean.recipe.result import CleanResult
from fastclean.report import effect_figures, figures, words
from fastclean.report.effects import Effects, Example, Extent
from fastclean.report.numbers import Scale, scale_of
from fastclean.report.page import Picture, render
from fastclean.rules.base import Add, Change, Flag
from fastclean.rules.program import Program

_MOST_FIGURES = 6
_LEARNED = ["lower", "upper", "median", "mean", "mode", "constant", "threshold"]
_VERBS = ["changed", "dropped", "flagged"]


@dataclass(frozen=True)
class _Line:
    """What one step did on account of one column."""

    column: str | None
    counts: dict[str, int]
    learned: str
    is_change: bool
    examples: list[Example]


@dataclass(frozen=True)
class _Step:
    index: int
    name: str
    options: str
    counts: dict[str, int]
    lines: list[_Line]
    added: list[str]


class AfterReport(Effects):
    """A watcher that writes the page once the run has ended."""

    def __init__(self, table: Table, program: Program, fitted: FittedRecipe) -> None:
        super().__init__(table, program, fitted)
        self._title, self._schema = words.title_of(table.source.paths), program.schema
        self._blocks = {block.step: block for block in program.blocks}

    def write(self, path: Path, result: CleanResult) -> None:
        summary, statistics = result.summary(), result.fitted.summary()
        touched = summary.group_by("column", maintain_order=True).agg(
            pl.sum_horizontal("changed", "dropped").sum()
        )
        ranked = touched.filter(pl.col("changed") > 0).sort(-pl.col("changed"), maintain_order=True)
        columns = [name for name in ranked["column"] if name in self.scales]
        page = render(
            "after.html",
            title=self._title,
            result=result,
            totals={verb: summary[verb].sum() for verb in _VERBS},
            steps=[*self._steps(result, statistics)],
            comparisons={name: self._comparison(name) for name in columns},
            galleries=self._galleries(columns, result.fitted, statistics),
            sampled=not all(draw.is_exact for draw in self.seen.draws.values()),
        )
        path.write_text(page, encoding="utf-8")

    def _steps(self, result: CleanResult, statistics: pl.DataFrame) -> Iterator[_Step]:
        learned = self._learned(statistics)
        shown: dict[tuple[int, str | None], tuple[bool, list[Example]]] = {}
        for index, trace in enumerate(self.traces):
            if examples := self.examples.get(index):
                key = trace.step, trace.edit.column
                shown.setdefault(key, (isinstance(trace.edit, Change), examples))
        lines: dict[int, list[_Line]] = {}
        for row in result.summary().iter_rows(named=True):
            key, counts = (row["step"], row["column"]), {v: row[v] for v in _VERBS if row[v]}
            line = _Line(key[1], counts, learned.get(key, ""), *shown.get(key, (False, [])))
            lines.setdefault(row["step"], []).append(line)
        for index, step in enumerate(result.fitted.recipe.steps):
            own = sorted(lines.get(index, []), key=lambda line: -sum(line.counts.values()))
            totals = {verb: sum(line.counts.get(verb, 0) for line in own) for verb in _VERBS}
            block = self._blocks[index]
            own = own if block.traces else []
            listed = ("columns", "column") if any(line.column is not None for line in own) else ()
            options = ", ".join(
                f"{name}={words.shortened(repr([*value] if isinstance(value, tuple) else value))}"
                for name, value in step.options().items()
                if name not in listed
            )
            added = [e.name for e in block.edits if isinstance(e, Add | Flag) and e.name]
            counts = {verb: total for verb, total in totals.items() if total}
            yield _Step(index, type(step).__name__, options, counts, own, added)

    def _learned(self, statistics: pl.DataFrame) -> dict[tuple[int, str | None], str]:
        """The constants that explain each step's edits: its bounds, or else its fill."""
        found: dict[tuple[int, str | None], dict[str, str]] = {}
        wanted = statistics.filter(pl.col("statistic").is_in(_LEARNED))
        grouped = wanted.filter(pl.col("group").is_not_null()) if "group" in wanted else wanted[:0]
        for row in wanted.filter(~pl.col("step").is_in(grouped["step"].to_list())).to_dicts():
            scale = scale_of(row["column"], self._schema)
            if (text := row.get("text")) is None:
                text = scale.text(row["value"], 5) if scale else words.number(row["value"])
            found.setdefault((row["step"], row["column"]), {})[row["statistic"]] = text
        for constants in found.values():
            if constants.keys() & {"lower", "upper"}:
                for centre in ["median", "mean"]:
                    constants.pop(centre, None)
        return {key: ", ".join(f"{n} {v}" for n, v in each.items()) for key, each in found.items()}

    def _comparison(self, name: str) -> list[tuple[str, str]]:
        """Missing, minimum, mean and maximum, each before and after."""
        extents = (self.seen.extents.get((name, side)) for side in ["before", "after"])
        return [*zip(*(_described(extent, self.scales[name]) for extent in extents))]

    def _galleries(
        self, columns: list[str], fitted: FittedRecipe, statistics: pl.DataFrame
    ) -> dict[str, list[Picture]]:
        drawn: dict[str, Iterable[tuple[str, Figure | None]]] = {
            "Before and after": ((n, effect_figures.before_and_after(self, n)) for n in columns),
            "Observed and imputed": ((n, effect_figures.imputed(self, n)) for n in columns),
            "Flagged rows": (
                (scale.axis.column, effect_figures.flagged(self, index, fitted))
                for index, scale in self.strips.items()
            ),
            "Outlying rows": (
                (f"{y.axis.column} against {x.axis.column}", effect_figures.paired(self, index))
                for index, (x, y) in self.pairs.items()
            ),
            "Imputation chains": (
                (name, figures.chains(name, traces))
                for name, traces in effect_figures.chain_traces(statistics)
            ),
        }
        return {title: _pictures(title, each) for title, each in drawn.items()}


def _pictures(title: str, drawn: Iterable[tuple[str, Figure | None]]) -> list[Picture]:
    pictures = (Picture.of(figure, f"{title}: {name}") for name, figure in drawn if figure)
    return [picture for _, picture in zip(range(_MOST_FIGURES), pictures)]


def _described(extent: Extent | None, scale: Scale) -> list[str]:
    if extent is None:
        return ["text"] * 4
    points = [extent.least, extent.mean, extent.most]
    return [f"{extent.missing:,}", *(scale.text(p, 5) if extent.count else "none" for p in points)]
