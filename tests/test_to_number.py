import math
import re
from unittest import mock

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastclean as fc
from fastclean.rules import numerals
from tests.routes import by_every_route, cleaned
from tests.strategies import squeezes

NUMBERS = {
    "$1,234.50": 1234.5, "12 oz": 12, "5 fl. oz.": 5, "45%": 45, "3 m2": 3, "20°C": 20, " 7 ": 7,
    "-$5": -5, "$-5": -5, "−5": -5, "($75)": -75, "$(75)": -75, "$.50": 0.5, "Rs.40": 40,
    "USD 9": 9, "9 €": 9, "1 234": 1234, "1\u00a0234": 1234, "1'234": 1234, "1,23,456": 123456,
    "1.5e3 kg": 1500, "007": 7, "inf": math.inf, "": None, "  ": None, "NaN": None,
    "$0.12345678901234567": 0.12345678901234567,
    "$5M": 5e6, "-$1.1k": -1100, "($2.5 bn)": -2.5e9, "€3m": 3e6, "USD 4 MM": 4e6, "$1.2T": 1.2e12,
    "5 k€": 5000, "7M USD": 7e6, "2 MSEK": 2e6, "$9M/yr": 9e6, "1.1 million": 1.1e6, "3万元": 3e4,
    "₹2 lakh crore": 2e12, "$1e3M": 1e9, "$8.2 million per year": 8.2e6, "5 m": 5, "$5/m": 5,
    "$5 m²": 5, "5 kr": 5, "$5 monthly": 5, "5 mm": 5, "3 wt%": 3, "-nan": None,
    "5 USD m": 5e6, "2万人": 2e4, "2千克": 2, "5e": 5, "5e1.": 50, "5.": 5, "-.5": -0.5,
    "1\u2009234 567": 1234567,
}  # fmt: skip
NO_NUMBERS = [
    "1,5", "0,123", "1,2345", "1.234,5", "1.2.3", "1-2", "<5", "10+", "2020-01-01", "12:30", "1/2",
    "Room 12", "A4", "n/a", "$", "--5", "(5", "(-5)", "5 ft 3 in", "0x1F", "1_000",
    "1 23 456", "5½", "10⁴", "$5M-$6M",
]  # fmt: skip


def kernel_from(rows):
    return mock.patch.object(
        numerals,
        "wants_kernel",
        lambda cost: cost >= numerals._CALL_COST + rows * numerals._CELL_COST,
    )


def to_number(cells, **options):
    return cleaned({"x": cells}, fc.ToNumber("x", **options))["x"].to_list()


@pytest.mark.parametrize("rows", [1, 1000])
def test_the_ways_to_write_a_number(rows):
    with kernel_from(rows):
        reading = numerals.read_numbers(pl.Series([*NUMBERS, *NO_NUMBERS]))
    assert reading.numbers().to_list() == [*NUMBERS.values()] + [None] * len(NO_NUMBERS)
    bad = reading.where(lambda form: form.is_bad)
    assert bad.to_list() == [False] * len(NUMBERS) + [True] * len(NO_NUMBERS)


@given(
    values=st.lists(st.floats(-1e16, 1e16), max_size=30),
    places=st.integers(0, 6),
    form=st.sampled_from(["{}", "${}", "{} oz."]),
    decimal=st.sampled_from(".,"),
    rows=st.sampled_from([1, 1000]),
    squeeze=squeezes,
)
def test_written_numbers_come_back_exactly(values, places, form, decimal, rows, squeeze):
    marks = str.maketrans(".,", ",." if decimal == "," else ".,")
    cells = [form.format(f"{value:,.{places}f}".translate(marks)) for value in values]
    with squeeze(), kernel_from(rows):
        found = to_number([*cells, None], decimal=decimal)
    assert found == [*(float(f"{value:.{places}f}") for value in values), None]


@given(
    cells=st.lists(
        st.none()
        | st.lists(
            st.sampled_from([*"015.,-$e m2()€'", "123", ",000", " million"]), max_size=7
        ).map("".join),
        max_size=80,
    ),
    decimal=st.sampled_from(".,"),
)
def test_the_quick_ways_agree_with_the_grammar(cells, decimal):
    def read(rows, tries=numerals._MOST_TRIES):
        with kernel_from(rows), mock.patch.object(numerals, "_MOST_TRIES", tries):
            reading = numerals.read_numbers(pl.Series(cells, dtype=pl.String), decimal)
        return (
            [*map(repr, reading.numbers())],
            [reading.forms[i].unit for i in reading.places],
            reading.where(lambda form: form.is_bad).to_list(),
        )

    assert read(1) == read(1000) == read(1000, tries=0)


@pytest.mark.parametrize("rows", [1, 1000])
def test_it_does_not_matter_which_cell_comes_first(rows):
    cells, numbers = [*NUMBERS, *NO_NUMBERS], [*NUMBERS.values()] + [None] * len(NO_NUMBERS)
    for cell, number in zip(cells, numbers):
        with kernel_from(rows):
            reading = numerals.read_numbers(pl.Series([None, cell, *cells]))
        assert reading.numbers().to_list() == [None, number, *numbers]
        assert [reading.places[first] for first in reading.firsts] == [*range(len(reading.forms))]
        assert list(reading.rows) == [sum(reading.places == i) for i in range(len(reading.forms))]


def test_long_cells_slices_and_many_patterns_are_read_alike():
    cells = [f"{i * 7919 % 10**6:,}.5{'0' * (i % 7)} {'m' * (i % 29)}".strip() for i in range(6000)]
    cells += [f"7 {chr(0x6000 + i)}" for i in range(1500)]
    with kernel_from(1):
        reading = numerals.read_numbers(pl.Series(cells).slice(3))
    assert reading.numbers().to_list() == [float(c.split()[0].replace(",", "")) for c in cells[3:]]
    assert [reading.forms[place].unit for place in reading.places] == [
        cell.partition(" ")[2] for cell in cells[3:]
    ]


@pytest.mark.parametrize(
    "cells",
    [["12 oz", "1 lb"], ["$1", "€1"], ["5k", "300"], ["50%", "0.5"], ["150"] * 20 + ["70 kg"]],
)
@pytest.mark.parametrize("on_error", ["raise", "null"])
def test_mixed_units_raise_with_examples(cells, on_error):
    with pytest.raises(fc.FastcleanError, match="mixed units") as error:
        fc.Recipe(fc.ToNumber("x", on_error=on_error)).fit(pl.DataFrame({"x": cells}), chunk_rows=1)
    assert repr(cells[0]) in str(error.value) and repr(cells[-1]) in str(error.value)


def test_a_scale_is_no_unit():
    assert to_number(["$5M", "$3M"]) == [5e6, 3e6]
    assert to_number(["$5M", "$250K", "$12", "7"]) == [5e6, 250e3, 12, 7]
    assert to_number(["1,5 Mio. €", "300 €"], decimal=",") == [1.5e6, 300]


@pytest.mark.parametrize(("cell", "unit"), [("5M", "m"), ("5k", "k"), ("R$ 5 mil", "r$ mil")])
def test_what_may_be_a_unit_or_a_scale_must_be_named(cell, unit):
    with pytest.raises(fc.FastcleanError, match=re.escape(f"units={unit!r}")):
        to_number([cell])
    assert to_number([cell], units=unit) == [5]


def test_numbers_blanked_for_their_unit_get_a_note():
    with pytest.warns(fc.FastcleanWarning, match="other units: '1 lb'"):
        assert to_number(["2 oz", "1 lb"], units="oz", on_error="null") == [2, None]


def test_spellings_of_one_unit():
    assert to_number(["12 oz", "16 OZ.", "8Oz", "4"]) == [12, 16, 8, 4]
    cells = ["12 oz", "8 Ounce", "1 lb"]
    assert to_number(cells, units=["oz.", "ounce"], on_error="null") == [12, 8, None]


def test_cells_that_are_no_number_raise_or_become_null():
    with pytest.raises(fc.FastcleanError, match=r"'x'.*on_error='null'.*'ask'"):
        to_number(["1", "ask"])
    assert to_number(["1", "ask"], on_error="null") == [1, None]


@pytest.mark.parametrize("cell", ["1 lb", "ask"])
def test_a_later_file_is_checked_too(cell):
    fitted = fc.Recipe(fc.ToNumber("x")).fit(pl.DataFrame({"x": ["12 oz"]}))
    with pytest.raises(fc.FastcleanError, match=cell):
        fitted.transform(pl.DataFrame({"x": ["8 oz", cell]}))


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["$1", "total", "$3,000"])])
def test_dropped_rows_do_not_raise(dtype, tmp_path):
    frame = pl.DataFrame({
        "x": pl.Series(["$1", "total", None, "$3,000"], dtype=dtype),
        "id": [1, None, 3, 4],
    })  # fmt: skip
    steps = fc.DropMissing("id"), fc.ToNumber(["x", "id"]), fc.Impute("x")
    result = by_every_route(frame, tmp_path, *steps)
    assert result.rows() == [(1, 1), (1500.5, 3), (3000, 4)]
    assert result.dtypes == [pl.Float64] * 2


def test_changes_are_logged_and_written_to_csv(tmp_path):
    (tmp_path / "in.csv").write_text('x,y\n"$1,200",1\nask,2\n')
    recipe = fc.Recipe(fc.ToNumber(["x", "y"], on_error="null"))
    fc.clean(tmp_path / "in.csv", tmp_path / "out.csv", recipe, changes=tmp_path / "log.parquet")
    assert pl.read_csv(tmp_path / "out.csv").rows() == [(1200, 1), (None, 2)]
    log = pl.read_parquet(tmp_path / "log.parquet")
    assert log.select("old", "new").rows() == [("$1,200", "1200.0"), ("ask", None)]


@pytest.mark.parametrize("rows", [1, 10_000])
def test_numbers_are_found_among_much_prose(rows):
    prose = [f"ref 1-{i}" for i in range(500)]
    with kernel_from(rows):
        reading = numerals.read_numbers(pl.Series([*prose, *NUMBERS, None]))
    assert reading.numbers().to_list() == [None] * 500 + [*NUMBERS.values(), None]
    assert reading.where(lambda form: form.is_bad).arg_true().to_list() == [*range(500)]


def test_counts_stay_exact_among_many_bad_cells():
    cells = [f"{i} oz" for i in range(12_000)] + [f"item {i}" for i in range(12_000)]
    with pytest.warns(fc.FastcleanWarning, match="12,000 cell.*'item 0'"):
        assert to_number(cells, on_error="null") == [*range(12_000)] + [None] * 12_000


@pytest.mark.parametrize("unit", ["million", "$ m", "万"])
def test_units_cannot_hold_a_scale(unit):
    with pytest.raises(fc.FastcleanError, match="scale"):
        fc.ToNumber("x", units=unit)


def test_a_lone_letter_after_money_is_not_assumed_to_be_a_scale():
    assert to_number(["5 € t"]) == [5]
    assert to_number(["$5b", "$2 T"]) == [5e9, 2e12]
    with pytest.raises(fc.FastcleanError, match="cannot be told"):
        to_number(["$5 b/w"])


def test_a_later_file_with_both_faults_is_told_of_both():
    fitted = fc.Recipe(fc.ToNumber("x")).fit(pl.DataFrame({"x": ["12 oz"]}))
    with pytest.raises(fc.FastcleanError, match=r"no number.*other than 'oz'.*'ask', '1 lb'"):
        fitted.transform(pl.DataFrame({"x": ["8 oz", "ask", "1 lb"]}))


def test_a_plan_has_as_many_nodes_however_many_columns_it_reads():
    def nodes(width):
        frame = pl.LazyFrame({f"x{i}": ["$1"] for i in range(width)})
        recipe = fc.Recipe(fc.ToNumber(pl.selectors.all()))
        return recipe.fit(frame).transform(frame).explain(optimized=False).count("WITH_COLUMNS")

    assert 0 < nodes(1) == nodes(20)
