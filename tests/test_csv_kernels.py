"""The kernels that read CSV's fields give what Polars gives, bit for bit."""

import datetime as dt
import tracemalloc

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastclean as fc
from fastclean.files.csv.block import Block
from fastclean.files.csv.dates import dates_as
from fastclean.files.csv.dialect import Dialect
from fastclean.files.csv.literals import read_literals
from fastclean.files.csv.parts import CsvPart, Grammar
from fastclean.files.csv.readings import MARKERS, Dates, Numbers
from fastclean.files.text import BadText, line_ends
from tests.strategies import kernels_wanted

DIALECT = Dialect(";")


def block_of(cells, dialect=DIALECT):
    data = "".join(f"{cell};x;{cell}{dialect.newline}" for cell in cells)
    return Block.of(data.encode(), dialect, 3)


def assert_read_alike(cells, reading, dialect=DIALECT):
    part = CsvPart(None, Grammar(dialect, dict.fromkeys("abc", reading), 0))
    found = []
    for kernels in (True, False):
        with kernels_wanted(kernels):
            values, misfits = part.read(block_of(cells, dialect), ["c", "a"])
        bits = values.select(pl.all().to_physical())
        found.append((values.schema, repr(bits.rows()), {n: m.rows() for n, m in misfits.items()}))
    assert found[0] == found[1]


def test_floats_are_the_nearest():
    rng = np.random.default_rng(0)
    numbers = rng.uniform(1, 10, 20_000) * 10.0 ** rng.integers(-7, 13, 20_000)
    # Cut from the middle between two floats, and so as hard to round as their digits allow.
    middles = (numbers.astype(np.longdouble) + np.nextafter(numbers, np.inf)) / 2
    cells = [np.format_float_positional(x, 18, unique=False, fractional=False) for x in middles]
    cells += [spell(x) for x in (-numbers).tolist() for spell in (repr, "{:.2f}".format)]
    [(values, left)] = read_literals(block_of(cells), {0: Numbers(pl.Float64())}).values()
    assert not len(left)
    assert values.to_numpy().tobytes() == np.array([float(cell) for cell in cells]).tobytes()


EDGES = [
    "4503599627370497.5", "562949953421312.0625", "9007199254740993", "9223372036854775807",
    "-9223372036854775808", "9223372036854775808", "18446744073709551617", "-0", "-0.0", "-.", "5.",
    ".5", "1e+22", "1e-27", "1e-28", "1.5E+01", "e+05", ".e+05", "1e+0a", "1e105", "inf", "NaN",
    "0." + "0" * 26 + "1", "0." + "0" * 40 + "1", "1" + "0" * 256, "1" + "0" * 257 + ".5", "--1",
    "1.2.3", "1.5e0", "15e-1", "e5", "1e", "1e-", "1e-1e-1",
]  # fmt: skip
numerals = (
    st.from_regex(r"-?[1-9]?[0-9]{0,20}[.,]?[0-9]{0,20}([eE][-+]?[0-9]{1,3})?", fullmatch=True)
    | st.text("019-+.,eE /:", max_size=6)
    | st.sampled_from(EDGES)
    | st.sampled_from([case(each) for each in sorted(MARKERS) for case in (str, str.upper)])
)
NUMBERS = [
    Numbers(dtype, decimal=mark, grouped=grouped)
    for dtype in (pl.Int64(), pl.Float64())
    for mark in ".,"
    for grouped in (False, True)
]


@given(
    cells=st.lists(numerals | numerals.map('"{}"'.format), max_size=8),
    reading=st.sampled_from(NUMBERS),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_numbers(cells, reading, newline):
    assert_read_alike(cells, reading, Dialect(";", newline=newline))


@pytest.mark.parametrize("reading", NUMBERS[::2])
def test_numbers_at_the_edges(reading):
    assert_read_alike([*EDGES, *MARKERS], reading)


DATES = [
    dates_as("%Y-%m-%d"),
    dates_as("%d.%m.%Y %H:%M"),
    dates_as("%Y年%m月%d日"),
    dates_as("%m/%d/%Y %H:%M:%S", "%Y-%m-%d %H:%M"),
    dates_as("%Y-%m-%dT%H:%M:%S.%6fZ"),
    dates_as("%Y-%m-%d %H:%M:%S.%3f UTC"),
    dates_as("%Y-%m-%dT%H:%M:%S.%9f", nanoseconds=True),
    Dates(pl.Datetime("ms"), formats=("%Y%m%d%H%M%S",)),
]


@pytest.mark.parametrize("reading", DATES, ids=lambda reading: reading.formats[0])
@given(
    times=st.lists(st.datetimes(dt.datetime(1600, 1, 1), dt.datetime(2300, 1, 1)), min_size=1),
    slips=st.lists(
        st.tuples(st.integers(0, 30), st.sampled_from(["", *"0123690a- "])), max_size=20
    ),
)
def test_dates(reading, times, slips):
    cells = pl.Series(times).dt.to_string(reading.formats[0]).to_list()
    assert read_literals(block_of(cells), {0: reading})
    cells += [cells[0][:at] + slip + cells[0][at + 1 :] for at, slip in slips]
    assert_read_alike(cells, reading)


def test_every_day_is_in_the_calendar_or_not():
    years = [1677, 1678, 1900, 2000, 2023, 2024, 2261, 2262]
    cells = [f"{y}-{m:02}-{d:02}" for y in years for m in range(14) for d in range(33)]
    assert_read_alike(cells, DATES[0])


@given(
    cells=st.lists(st.text('ab é"\t;\n', max_size=20).flatmap(
        lambda text: st.sampled_from([text, f'"{text}"', '"' + text.replace('"', '""') + '"'])
    ), max_size=4),
    quotes_all=st.booleans(),
    quote=st.sampled_from(['"', None]),
)  # fmt: skip
def test_text(cells, quotes_all, quote):
    try:
        block = block_of(cells, Dialect(";", quote, quotes_all=quotes_all and bool(quote)))
    except BadText:
        return
    found = []
    for kernels in (True, False):
        with kernels_wanted(kernels):
            found.append([column.to_list() for column in block.cells([0, 2])])
    assert found[0] == found[1]


@given(
    parts=st.lists(st.sampled_from(['"', '"', ";", "\n", "\r", "a", " ", '"b\n";' * 12, "c" * 60]))
)
def test_record_ends(parts):
    data, found = "".join(parts).encode(), []
    for kernels in (True, False):
        with kernels_wanted(kernels):
            try:
                found.append(DIALECT.record_ends(data, line_ends(data, ended=True)).tolist())
            except BadText as bad:
                found.append(bad.offset)
    assert found[0] == found[1]


def test_a_column_keeps_no_other_alive():
    block = Block.of((b"1;" * 49 + b"2\n") * 10_000, DIALECT, 50)
    readings = dict.fromkeys(range(50), Numbers(pl.Int64()))
    read_literals(block, readings)  # which loads the kernel
    tracemalloc.start()
    kept, _ = read_literals(block, readings)[49]
    assert kept.sum() == 20_000
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 3 * kept.estimated_size()


def test_gaps_and_odd_cells_among_plain_ones(tmp_path):
    (path := tmp_path / "r.csv").write_text("a,b\n" + "1.5,7\nNA,-\n2e3,8\n" * 400)
    assert fc.scan(path).collect().rows() == [(1.5, 7), (None, None), (2000, 8)] * 400
