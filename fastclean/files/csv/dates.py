"""The formats that dates are written in, found from their shapes."""

import functools
import re
from collections.abc import Collection, Iterable
from itertools import pairwise

import polars as pl

from fastclean.files.csv.readings import Dates

_ORDERED_DAYS = {
    "day-first": {r"99?([-/.])99?\1(?:9999)": r"%d\1%m\1%Y", "99?/99?/99": "%d/%m/%y"},
    "month-first": {r"99?([-/.])99?\1(?:9999)": r"%m\1%d\1%Y", "99?/99?/99": "%m/%d/%y"},
    "year-first": {"99/99?/99?": "%y/%m/%d"},
}
ORDERS = tuple(_ORDERED_DAYS)

_DIGITS = str.maketrans("012345678", "9" * 9)
_DAYS = {
    r"9999([-/.])99?\1(?:99?)": r"%Y\1%m\1%d",
    r"9999年99?月99?日": "%Y年%m月%d日",
    r"99?([- /]|\. )[A-Z]{3,9}([- /]|, )9999": r"%d\1%B\2%Y",
    r"99?([- /])[A-Z]{3,9}\1(?:99)": r"%d\1%B\1%y",
    r"[A-Z]{3,9}([- ]|\. )99?(,? |-)9999": r"%B\1%d\2%Y",
}
_TIME = re.compile(r"(T|,? )99?:99(:99(?:\.(9{1,9}))?)?( ?[AP]M)?(Z| UTC| ?[+-]99(?::?99)?)?")


def is_date(text: str) -> bool:
    return _format(_shape(text), "day-first") is not None


def dates_in(values: Collection[str], order: str) -> Dates | None:
    """The reading for values that all look like dates, which may yet not be in the calendar."""
    formats: dict[str, None] = {}
    for value in values:
        if (found := _format(_shape(value), order)) is None:
            return None
        formats[found] = None
    if len({_is_zoned(each) for each in formats}) != 1:
        return None
    return dates_as(*formats, nanoseconds=has_nanoseconds(values))


def runs_daily(dates: pl.Series) -> bool:
    """Whether they go mostly day by day, and so from a 30th or 31st into the next month.

    Only that shows which end of 24/01/15 is the day: within a month, a run may be one of years.
    """
    days = dates.dt.date().unique(maintain_order=True).to_list()
    steps = [sorted(pair) for pair in pairwise(days) if abs(pair[1] - pair[0]).days == 1]
    return 2 * len(steps) >= len(days) and any(a.day >= 30 and b.day == 1 for a, b in steps)


def has_nanoseconds(values: Iterable[str]) -> bool:
    return any(map(re.compile(r":[0-9]{2}\.[0-9]{7}").search, values))


def dates_as(*formats: str, nanoseconds: bool = False) -> Dates:
    if not any(re.search("%[-_0]?[HIklTRXsc+]", each) for each in formats):
        return Dates(pl.Date(), formats=formats)
    zone = "UTC" if _is_zoned(formats[0]) else None
    return Dates(pl.Datetime("ns" if nanoseconds else "us", zone), formats=formats)


def order_of(spelling: str) -> str | None:
    """None for a format that leaves no doubt."""
    for order, start in zip(ORDERS, ["%d[-/.]%m", "%m[-/.]%d", "%y/%m"]):
        if re.match(start, spelling):
            return order
    return None


def _shape(text: str) -> str:
    return text.translate(_DIGITS).upper()


def _is_zoned(spelling: str) -> bool:
    return spelling.endswith(("z", "Z", "UTC", "%+"))


@functools.lru_cache(maxsize=1024)
def _format(shape: str, order: str) -> str | None:
    for pattern, template in (_DAYS | _ORDERED_DAYS[order]).items():
        if day := re.match(pattern + "(?!9)", shape):
            month = "%B" if re.search("[A-Z]{4}", day[0]) else "%b"
            time = _time_format(shape[day.end() :])
            return None if time is None else day.expand(template).replace("%B", month) + time
    return None


def _time_format(shape: str) -> str | None:
    if not (match := _TIME.fullmatch(shape)):
        return None if shape else ""
    gap, seconds, fraction, half, zone = match.groups("")
    spelling = f"{gap}{'%I' if half else '%H'}:%M{':%S' if seconds else ''}"
    if fraction:  # Polars parses a fixed number of digits six times as fast
        spelling += f".%{len(fraction)}f" if len(fraction) % 3 == 0 else "%.f"
    return spelling + re.sub("[AP]M", "%p", half) + re.sub("[+-].*", "%#z", zone)
