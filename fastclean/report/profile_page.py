"""The page of a profile. However wide the table, it has only a few figures."""

from collections.abc import Iterator, Mapping

import numpy as np

from fastclean.report import figures, words
from fastclean.report.columns import Column
from fastclean.report.findings import LEAST_DISTINCT, Finding, Kind, by_kind
from fastclean.report.page import Picture, render
lazy from fastclean.report.profile import Profile

_CLOSER = 4
_VISIBLE = (Kind.MISSING_CODE, Kind.OUTLIERS, Kind.NEGATIVES, Kind.SKEW)


def profile_page(profile: Profile) -> str:
    noted: dict[str | None, list[Finding]] = {}
    for finding in profile.found:
        noted.setdefault(finding.column, []).append(finding)
    patterns = None
    if any(column.missing for column in profile.described):
        patterns = Picture.of(figures.missing_grid(profile.missing_patterns), "Missing patterns")
    return render(
        "profile.html",
        title=profile.title,
        profile=profile,
        columns=profile.described,
        findings=by_kind(profile.found),
        noted=noted,
        closer=[picture for column in _closer(profile) for picture in _pictures(column)],
        patterns=patterns,
        sparks={column.name: _spark(column) for column in profile.described},
        recipe=profile.suggest_toml(),
    )


def _closer(profile: Profile) -> list[Column]:
    """The columns most worth drawing: the worst of each kind first, and then the next worst."""
    groups = by_kind(profile.found)
    ranks: Mapping[str | None, tuple[int, int]] = {
        finding.column: (place, order)
        for order, kind in reversed([*enumerate(_VISIBLE)])
        for place, finding in enumerate(groups.get(kind, []))
    }
    dull = {f.column for kind in (Kind.ID_LIKE, Kind.CONSTANT) for f in groups.get(kind, [])}
    drawable = [c for c in profile.described if c.quantity and c.name not in dull]
    last = len(profile.described)
    drawable.sort(key=lambda c: ranks.get(c.name, (last, c.dtype.is_temporal())))
    drawable.sort(key=lambda c: (c.distinct or LEAST_DISTINCT) < LEAST_DISTINCT)
    return drawable[:_CLOSER]


def _pictures(column: Column) -> Iterator[Picture]:
    quantity = column.quantity
    assert quantity
    scale, real = quantity.scale, quantity.real
    codes = words.listing(map(words.exact, quantity.code_cells)) if quantity.codes else ""
    label = f"rows without {codes}" if codes else "rows"
    drawn = {
        "Histogram": figures.histograms(scale, {label: real.histogram}),
        "Box plot": figures.box(scale, quantity.raw),
        "Values by row": figures.fenced_by_row(scale, quantity.strip, real.fences["mad"], "mad"),
    }
    return (Picture.of(figure, f"{kind} of {column.name}") for kind, figure in drawn.items())


def _spark(column: Column) -> list[int]:
    """Bar heights from 0 to 20. A bar with any rows in it is visible."""
    if not column.quantity or column.distinct == 1:
        return []
    counts = column.quantity.real.histogram.counts
    return [int(height) for height in np.ceil(20 * counts / counts.max(initial=1))]
