"""Numbers, counts and values from the data, as people read them."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from fastclean.columns.text import printable


def number(value: float, digits: int = 4) -> str:
    """To this many significant digits, but with all of its whole part."""
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value + 0.0:.{digits}g}"
    text = f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"
    text = text.rstrip("0").rstrip(".") if "." in text else text
    return text.replace(",", "") if abs(value) < 1e4 else text


def exact(value: float) -> str:
    """A value to search the data for, so without separators."""
    if isinstance(value, int):
        return str(value)
    if value.is_integer() and abs(value) < 1e20:
        return f"{value:.0f}"
    return f"{value:.2f}" if 1e5 <= abs(value) < 1e20 else f"{value:.7g}"


def brief(value: float) -> str:
    """A large number in a few characters, such as 1.25M."""
    for size, letter in [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")]:
        if max(size, 1e4) <= abs(value) < 1e15:
            return number(value / size) + letter
    return number(value)


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def share(part: float, whole: float) -> str:
    """A percentage that says 0% or 100% only when that is exact."""
    percent = 100 * part / whole if whole else 0.0
    if 0 < percent < 0.1:
        return "<0.1%"
    return ">99.9%" if 99.9 < percent < 100 else f"{percent:.1f}%".replace(".0%", "%")


def shortened(text: str, most: int = 60) -> str:
    """Printable, and cut in the middle, since long names often differ only at the end."""
    if len(text) > most:
        text = f"{text[: most - 1 - most // 3]}…{text[-(most // 3) :]}"
    return printable(text)


def name(column: str | None, most: int = 60) -> str:
    return "whole rows" if column is None else shortened(column, most) or '""'


def quoted(text: str) -> str:
    return f'"{shortened(text)}"'


def listing(items: Iterable[str], most: int = 5, total: int | None = None) -> str:
    """`a, b and c`, or `a, b and 7 more`. `total` counts them, if not all are given."""
    given = list(items)
    shown = given[:most]
    if (rest := (total or len(given)) - len(shown)) > 0:
        shown.append(f"{rest:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def title_of(paths: Sequence[Path]) -> str:
    """What to call a table. Folders are left out, since a page may be sent on."""
    return listing((path.name for path in paths), most=1) or "Data frame"


def rule(key: str) -> str:
    """The key of an outlier rule, as it is written in a sentence."""
    return "3-sigma" if key == "sigma" else key.upper()
