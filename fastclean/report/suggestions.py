"""A first recipe from a profile's findings. Only its steps that flag are switched on."""

import re
import textwrap
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fastclean.columns.text import printable
from fastclean.recipe.formats import recipe_text
from fastclean.report import words
from fastclean.report.columns import Column
from fastclean.report.findings import LEAST_DISTINCT, Finding, Kind, by_kind
from fastclean.report.texts import is_identifier_name
from fastclean.rules.notation import DecimalMark
from fastclean.steps.base import Step
from fastclean.steps.dedupe import Dedupe
from fastclean.steps.gaps import MarkMissing
from fastclean.steps.harmonize import Harmonize
from fastclean.steps.impute import Impute
from fastclean.steps.outliers import MadOutliers
from fastclean.steps.ranges import ValidRange
from fastclean.steps.to_number import ToNumber

_ARRAY = re.compile(r"\[\n((?:    .*,\n)+)\]")
_ARRAY_WIDTH = 84
_HEADER = """\
# Suggested by `fastclean profile`. As it stands, this recipe only adds columns of flags.
# Steps that would drop or overwrite data are commented out: to use one, remove each "# " below
# its reason.
"""


@dataclass(frozen=True)
class Suggestion:
    step: Step
    reason: str
    active: bool = False


def toml(suggestions: Iterable[Suggestion]) -> str:
    blocks = [_HEADER]
    for each in suggestions:
        reason = textwrap.wrap(printable(each.reason), 96, break_on_hyphens=False)
        step = _ARRAY.sub(_packed, "".join(map(_escaped, recipe_text([each.step]))))
        comment = "".join(f"## {line}\n" for line in reason)
        blocks.append(comment + textwrap.indent(step, "" if each.active else "# "))
    return "\n".join(blocks)


def _packed(array: re.Match[str]) -> str:
    """On as few lines as will hold it, since each may have to be uncommented by hand."""
    lines = [""]
    for item in map(str.strip, array[1].splitlines()):
        if lines[-1] and len(lines[-1] + item) > _ARRAY_WIDTH:
            lines.append("")
        lines[-1] += item + " "
    return "[" + "\n    ".join(map(str.rstrip, lines)).removesuffix(",") + "]"


def _escaped(character: str) -> str:
    """Unprintable characters occur only inside strings, where TOML takes this escape."""
    return character if character.isprintable() or character == "\n" else f"\\U{ord(character):08x}"


class Adviser:
    def __init__(self, columns: Sequence[Column], findings: Sequence[Finding]) -> None:
        self._columns = {column.name: column for column in columns}
        self._findings = by_kind(findings)

    def suggestions(self) -> list[Suggestion]:
        """In an order in which any of them can be switched on."""
        parts = [self._duplicates, self._codes, self._text, self._outliers, self._gaps]
        return [suggestion for part in parts for suggestion in part()]

    def _duplicates(self) -> Iterator[Suggestion]:
        for finding in self._findings.get(Kind.DUPLICATES, []):
            reason = "Drops repeats. Check first that they are not separate events that look alike."
            yield Suggestion(Dedupe(), reason)
            step = Dedupe(action="flag", name=self._unused([""], "duplicate"))
            yield Suggestion(step, f"Flags repeats. {finding.message}", active=True)

    def _codes(self) -> Iterator[Suggestion]:
        groups = self._grouped(Kind.MISSING_CODE, lambda c: (_codes_of(c), _low_codes_of(c)))
        for (values, _), group in groups.items():
            names = [column.name for column in group]
            if bounds := _bounds_between(group):
                step = ValidRange(names, **bounds, suffix=self._unused(names, "_missing_code"))
                yield Suggestion(step, "Flags the likely missing-value codes.", active=True)
            shown = (words.quoted(v) if isinstance(v, str) else words.exact(v) for v in values)
            reason = f"Overwrites {words.listing(shown)} with gaps. Check first that no real "
            yield Suggestion(MarkMissing(names, [*values]), reason + "value is written that way.")

    def _text(self) -> Iterator[Suggestion]:
        for (decimal, units), group in self._grouped(Kind.NUMBERS_AS_TEXT, _notation_of).items():
            names = [column.name for column in group]
            step: Step = ToNumber(names, on_error="null", decimal=decimal, units=units)
            reason = "Converts text to numbers, and blanks the cells that are not."
            if units:
                reason += " It removes this unit without scaling by it, and blanks any other."
            yield Suggestion(step, reason)
        for vocabulary, group in self._grouped(Kind.VOCABULARY, _vocabulary_of).items():
            step = Harmonize([column.name for column in group], vocabulary=vocabulary)
            yield Suggestion(step, "Overwrites each place's codes and spellings with its name.")
        places = set(self._names(Kind.VOCABULARY))
        if names := [name for name in self._names(Kind.SPELLINGS) if name not in places]:
            yield Suggestion(Harmonize(names), "Overwrites rarer spellings with the commonest.")

    def _outliers(self) -> Iterator[Suggestion]:
        coded = set(self._names(Kind.MISSING_CODE))
        for has_codes, group in self._grouped(Kind.NEGATIVES, lambda c: c.name in coded).items():
            names = [column.name for column in group]
            step: Step = ValidRange(names, lower=0, suffix=self._unused(names, "_negative"))
            yield _flagging(step, "Flags the few negatives in positive columns.", has_codes)
        skewed, groups = set(self._names(Kind.SKEW)), dict[tuple[bool, bool], list[str]]()
        for name in self._measurements():
            groups.setdefault((name in coded, name in skewed), []).append(name)
        for (has_codes, log), names in sorted(groups.items()):
            suffix = self._unused(names, "_mad_outlier")
            step = MadOutliers(
                names,
                log=log,
                side="upper" if log else "both",
                suffix=None if suffix == "_mad_outlier" else suffix,
            )
            reason = "Flags values far from the median"
            reason += ", on a log scale since these columns are skewed." if log else "."
            yield _flagging(step, reason, has_codes)

    def _gaps(self) -> Iterator[Suggestion]:
        gappy = [
            column.name
            for column in self._quantities()
            if column.quantity and column.rows / 2 < column.quantity.real.count < column.rows
        ]
        if gappy:
            reason = "Fills gaps with the median, which understates the spread. For inference, "
            yield Suggestion(Impute(gappy), reason + "use impute_mice instead.")

    def _quantities(self) -> Iterator[Column]:
        """The columns of numbers that measure something."""
        identifiers = set(self._names(Kind.ID_LIKE))
        for name, column in self._columns.items():
            is_identifier = name in identifiers or is_identifier_name(name)
            if column.quantity and column.dtype.is_numeric() and not is_identifier:
                yield column

    def _measurements(self) -> Iterator[str]:
        """The columns in which outliers are worth flagging."""
        extreme = set(self._names(Kind.OUTLIERS))
        for column in self._quantities():
            assert column.quantity
            real = column.quantity.real
            varied = column.distinct is None or column.distinct >= LEAST_DISTINCT
            if column.infinite or column.name in extreme or (varied and real.outliers["mad"]):
                yield column.name

    def _names(self, kind: Kind) -> list[str]:
        """In the table's order."""
        found = {finding.column for finding in self._findings.get(kind, [])}
        return [name for name in self._columns if name in found]

    def _grouped[K: Hashable](
        self, kind: Kind, key: Callable[[Column], K]
    ) -> dict[K, list[Column]]:
        groups: dict[K, list[Column]] = {}
        for name in self._names(kind):
            groups.setdefault(key(self._columns[name]), []).append(self._columns[name])
        return groups

    def _unused(self, names: Sequence[str], suffix: str) -> str:
        """The table may be the output of an earlier recipe, and have such flags already."""
        while any(name + suffix in self._columns for name in names):
            suffix += "_2"
        return suffix


def _flagging(step: Step, reason: str, has_codes: bool) -> Suggestion:
    if has_codes:
        reason += " Use it with mark_missing above, or it will take the codes for real values."
    return Suggestion(step, reason, active=not has_codes)


def _codes_of(column: Column) -> tuple[str | float, ...]:
    if column.traits:
        return tuple(sorted(label for label, _ in column.traits.codes))
    assert column.quantity
    return column.quantity.code_cells


def _low_codes_of(column: Column) -> int:
    """99 may lie below one column's values and above another's, so they cannot share a bound."""
    return sum(c.value < c.nearest for c in column.quantity.codes) if column.quantity else 0


def _notation_of(column: Column) -> tuple[DecimalMark, tuple[str, ...] | None]:
    assert column.traits and column.traits.numbers
    numbers = column.traits.numbers
    return numbers.decimal, (numbers.units[0],) if numbers.must_name_unit else None


def _vocabulary_of(column: Column) -> str:
    assert column.traits and column.traits.places
    return column.traits.places.vocabulary


def _bounds_between(group: Sequence[Column]) -> dict[str, Any]:
    """Halfway from the codes to the real values, so that new data has room."""
    codes = [code for column in group if column.quantity for code in column.quantity.codes]
    bounds = {}
    for side, sign, innermost in [("lower", 1, max), ("upper", -1, min)]:
        if own := [code for code in codes if sign * code.value < sign * code.nearest]:
            code = innermost(each.value for each in own)
            real = sign * min(sign * each.nearest for each in own)
            middle = code / 2 + real / 2
            rounded = float(f"{middle:.2g}")
            bounds[side] = rounded if abs(rounded - middle) < abs(real - code) / 4 else middle
    return bounds
