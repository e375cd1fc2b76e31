"""What is worth a person's attention in a table. Each rule would rather miss than cry wolf."""

import enum
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from fastclean.report import words
from fastclean.report.columns import Column, Quantity
from fastclean.report.numbers import Distribution, log_fence
from fastclean.report.texts import Counted, Traits, is_identifier_name
from fastclean.stats.frequencies import ENDS

LEAST_DISTINCT = 12
"""A column with fewer values is a rating or a category, and has no tail."""
_LEAST_ROWS = 20
"""With fewer values than this, nothing is said about their shape."""


class Kind(enum.Enum):
    """From the most serious to the least."""

    MISSING_CODE = (
        "high",
        "Likely missing-value codes",
        "They count as real values in every statistic. MarkMissing turns them into gaps.",
    )
    NUMBERS_AS_TEXT = (
        "high",
        "Numbers stored as text",
        "No statistic can use them until ToNumber converts them.",
    )
    INFINITE = "high", "Infinite values", "They often come from a division by zero."
    DUPLICATES = "medium", "Duplicate rows", "Dedupe keeps the first of each."
    SPELLINGS = (
        "medium",
        "Labels spelt several ways",
        "Each spelling counts as a group of its own. Harmonize merges them.",
    )
    NEGATIVES = (
        "medium",
        "A few negatives in a positive column",
        "They may be refunds, or slips of sign. ValidRange flags or removes them.",
    )
    VOCABULARY = (
        "medium",
        "States or countries",
        "Harmonize with a vocabulary gives each place one name or code.",
    )
    OUTLIERS = (
        "medium",
        "Extreme values",
        "These lie far beyond the rest. Check them before taking means or fitting models.",
    )
    MISSING = (
        "medium",
        "Many missing values",
        "Dropping these rows can bias results. Impute, ImputeLinear and ImputeMice fill the gaps.",
    )
    SKEW = (
        "low",
        "Skewed columns",
        "Plain fences take a long tail for outliers. Give the outlier steps log=True.",
    )
    ZERO_SPREAD = (
        "low",
        "Zero spread",
        "The MAD is 0, so outlier steps take their scale from the values that differ.",
    )
    EMPTY = "low", "Empty columns", "They hold no values, so no row is complete."
    CONSTANT = "low", "Constant columns", "They tell no row from another."
    ID_LIKE = "low", "Identifiers", "Leave them out of statistics and models."

    def __init__(self, severity: str, title: str, advice: str) -> None:
        self.severity, self.title, self.advice = severity, title, advice


@dataclass(frozen=True)
class Finding:
    column: str | None
    kind: Kind
    rows: int
    """How many it concerns."""
    message: str


_Found = Iterator[tuple[Kind, int, str]]


def find(columns: Sequence[Column], rows: int, duplicates: int | None) -> list[Finding]:
    """The most serious first, and within a kind, those that concern most rows."""
    findings = [Finding(c.name, *found) for c in columns if rows for found in _of_column(c)]
    if duplicates:
        message = f"An earlier row comes again in {_of_all(duplicates, 'row', rows)}."
        findings.append(Finding(None, Kind.DUPLICATES, duplicates, message))
    rank = {kind: index for index, kind in enumerate(Kind)}
    return sorted(findings, key=lambda finding: (rank[finding.kind], -finding.rows))


def by_kind(findings: Iterable[Finding]) -> dict[Kind, list[Finding]]:
    groups: dict[Kind, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.kind, []).append(finding)
    return groups


def _of_column(column: Column) -> _Found:
    if not column.present:
        yield Kind.EMPTY, column.rows, "Every value is missing."
        return
    if column.missing >= column.rows / 20:
        yield Kind.MISSING, column.missing, f"Missing in {_share(column.missing, column)}."
    if column.infinite:
        yield Kind.INFINITE, column.infinite, f"inf or -inf in {_share(column.infinite, column)}."
    if column.traits:
        yield from _of_text(column, column.traits)
    if column.quantity and column.quantity.codes:
        yield from _of_codes(column, column.quantity)
    if column.distinct == 1 and column.present > 1:
        label = column.commonest[0][0]
        label = label if column.quantity else words.quoted(label)
        yield Kind.CONSTANT, column.present, f"Every value is {label}."
    elif message := _as_identifier(column):
        yield Kind.ID_LIKE, column.present, message
    elif column.quantity and column.dtype.is_numeric() and not is_identifier_name(column.name):
        yield from _of_shape(column, column.quantity)


def _of_codes(column: Column, quantity: Quantity) -> _Found:
    text, raw, real = quantity.scale.text, quantity.raw, quantity.real
    rows = sum(code.rows for code in quantity.codes)
    message = (
        f"{words.listing(map(words.exact, quantity.code_cells))} in "
        f"{_share(rows, column)}, where the rest run from {text(real.five[0], 4)} to "
        f"{text(real.five[-1], 4)}. The mean is {text(raw.mean, 3)}, and {text(real.mean, 3)} "
        "without them."
    )
    lower, upper = raw.fences["iqr"]
    if real.five[0] > upper or real.five[-1] < lower or rows > raw.count / 2:
        message += " They outnumber the real values, which fences would take for the outliers."
    yield Kind.MISSING_CODE, rows, message


def _of_text(column: Column, traits: Traits) -> _Found:
    if rows := sum(count for _, count in traits.codes):
        codes = words.listing(words.quoted(label) for label, _ in traits.codes)
        yield Kind.MISSING_CODE, rows, f"{codes} in {_share(rows, column)}."
    if numbers := traits.numbers:
        message = f"{words.share(numbers.rows, column.present)} of the values are numbers, such as "
        message += f"{words.quoted(numbers.example)}."
        if numbers.strays:
            rest = words.count(column.present - numbers.rows, "other cell")
            message += f" In the {rest}: {_labels(numbers.strays, numbers.distinct_strays)}."
        yield Kind.NUMBERS_AS_TEXT, numbers.rows, message
    if traits.spellings:
        groups = [" / ".join(words.quoted(label) for label, _ in g[:4]) for g in traits.spellings]
        rest = f"; and {words.count(len(groups) - 3, 'more label')}" if len(groups) > 3 else ""
        rows = sum(count for group in traits.spellings for _, count in group[1:])
        yield Kind.SPELLINGS, rows, f"{'; '.join(groups[:3])}{rest}."
    if places := traits.places:
        message = f"{words.share(places.rows, column.present)} of the values are {places.noun}."
        if places.synonyms:
            same = words.listing(map(words.quoted, places.synonyms), 4)
            message += f" Some have several names, such as {same}."
        if places.others:
            message += f" The others include {_labels(places.others[:3])}."
        yield Kind.VOCABULARY, places.rows, message


def _of_shape(column: Column, quantity: Quantity) -> _Found:
    text, real = quantity.scale.text, quantity.real
    least, q1, median, q3, most = real.five
    if real.count < _LEAST_ROWS or least == most:
        return
    if has_negatives := _has_stray_negatives(real):
        message = f"Negative in {_share(real.negatives, column)}, down to {text(least)}."
        yield Kind.NEGATIVES, real.negatives, message
    if real.mad == 0 and column.distinct != 2:  # a column of 0 and 1 has no other choice
        message = f"Over half of the values are {text(median)}. The range is {_span(quantity)}."
        yield Kind.ZERO_SPREAD, real.count, message
    if _is_skewed(real):
        message = (
            f"The median is {text(median, 4)} and the maximum {text(most, 4)}. The upper IQR "
            f"fence flags {_share(real.high_outliers, column)}, and on a log scale "
            f"{real.high_log_outliers:,}."
        )
        yield Kind.SKEW, real.high_outliers, message
    if far := [value for value in _extremes(real) if value >= 0 or not has_negatives]:
        furthest = dict.fromkeys([*far[:2], max(far), min(far)])
        message = (
            f"It reaches {words.listing(map(text, furthest))}, while half of the values lie "
            f"between {text(q1, 4)} and {text(q3, 4)}. IQR fences flag "
            f"{_share(real.outliers['iqr'], column)}."
        )
        yield Kind.OUTLIERS, real.outliers["iqr"], message


def _is_skewed(real: Distribution) -> bool:
    """Whether the fence flags many values that a log scale would call ordinary."""
    many = real.high_outliers >= max(5, real.count / 50)
    positive = real.five[1] > 0 and real.negatives + real.zeros <= real.count / 20
    varied = len(real.ends.values) >= LEAST_DISTINCT
    many &= real.high_outliers >= 0.85 * real.outliers["iqr"]  # and not two heavy tails
    return many and positive and varied and real.high_log_outliers <= real.high_outliers / 2


def _extremes(real: Distribution) -> list[float]:
    """The furthest values, if they are very far out, or far out and cut off from the rest."""
    _, q1, median, q3, _ = real.five
    if q1 == q3 or real.outliers["iqr"] > real.count / 4:  # the fences do not suit this shape
        return []

    def fences(factor: float) -> tuple[float, float]:
        ceiling = q3 + factor * (q3 - q1)
        if q1 >= 0 and (factor > 3 or _is_skewed(real)):  # amounts have long tails by nature
            ceiling = max(ceiling, log_fence(q1, q3, min(factor, 6)))
        return q1 - factor * (q3 - q1), ceiling

    spans = {factor: fences(factor) for factor in (1.5, 3, 10)}

    def is_beyond(value: float, factor: float) -> bool:
        low, high = spans[factor]
        return not low <= value <= high

    found = {value for value in real.ends.values.tolist() if is_beyond(value, 10)}
    for outermost in [real.ends.values[::-1], real.ends.values]:
        values = outermost[:_LEAST_ROWS].tolist()
        for at, (value, inner) in enumerate(itertools.pairwise(values)):
            if is_beyond(value, 1.5) and 0 <= (inner - median) / (value - median) <= 0.5:
                found |= {each for each in values[: at + 1] if is_beyond(each, 3)}
    return sorted(found, key=lambda value: (-abs(value - median), value))


def _has_stray_negatives(real: Distribution) -> bool:
    """Few, and not just where a tail happens to cross zero, as a temperature's does."""
    if not 0 < real.negatives <= max(1, real.count / 50):
        return False
    _, q1, median, q3, _ = real.five
    # Either the values crowd up against zero, or there are none near it on its positive side.
    crowded = real.zeros > 5 * real.negatives or q1 < 0.9 * (q3 - q1)
    crowded |= q3 - median > 1.5 * (median - q1) and real.high_outliers > 5 * real.negatives
    lowest = real.ends.values[:ENDS]
    clear = bool((lowest >= 0).any()) and lowest[lowest >= 0][0] > q1 / 5
    return crowded or clear


def _as_identifier(column: Column) -> str | None:
    quantity, present = column.quantity, column.present
    if present < _LEAST_ROWS or column.dtype.is_float() or column.dtype.is_temporal():
        return None
    named = is_identifier_name(column.name)
    if column.distinct is None:
        many = f"It has {column.distinct_text} distinct values"
        is_text = column.traits is not None and column.traits.looks_unique
        return f"{many}, and few repeat." if is_text else f"{many}." if named else None
    unique = f"{column.distinct:,} of its {present:,} values are distinct"
    if column.distinct < 0.95 * present:
        return None
    if quantity:
        consecutive = quantity.raw.five[-1] - quantity.raw.five[0] < 1.01 * column.distinct
        return f"{unique}, from {_span(quantity)}." if named or consecutive else None
    if column.traits and column.traits.looks_unique:
        return f"{unique}, such as {words.quoted(column.commonest[-1][0])}."
    return None


def _span(quantity: Quantity) -> str:
    return " to ".join(map(quantity.scale.text, quantity.real.five[::4]))


def _share(rows: int, column: Column) -> str:
    return _of_all(rows, "row", column.rows)


def _of_all(amount: int, noun: str, total: int) -> str:
    return f"{words.count(amount, noun)} ({words.share(amount, total)})"


def _labels(counted: Sequence[Counted], total: int | None = None) -> str:
    shown = (words.quoted(label) + (f" ×{rows:,}" if rows > 1 else "") for label, rows in counted)
    return words.listing(shown, total=total)
