import csv
import datetime as dt
import gzip
import io
import json
import pickle
import warnings

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import fastclean as fc
from fastclean.files import text
from fastclean.files.csv import source as csv_source
from fastclean.files.reading import open_source
from fastclean.files.source import ChunkSize

ROWS = [
    ["day", "town", "zip", "amount", "count"],
    ["2024-01-05", "Malmö", "02134", "1234.5", "3"],
    ["2024-02-17", "Paris, FR", "10001", "", "12"],
    ["2024-11-30", "", "00501", "-0.75", "1500"],
]
TABLE = pl.DataFrame(
    {
        "day": [dt.date(2024, 1, 5), dt.date(2024, 2, 17), dt.date(2024, 11, 30)],
        "town": ["Malmö", "Paris, FR", None],
        "zip": ["02134", "10001", "00501"],
        "amount": [1234.5, None, -0.75],
        "count": [3, 12, 1500],
    }
)


def written(rows=ROWS, **options):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n", **options}).writerows(rows)
    return buffer.getvalue()


def respelt(separator=",", **columns):
    rows = [list(row) for row in ROWS]
    for name, cells in columns.items():
        for row, cell in zip(rows[1:], cells):
            row[ROWS[0].index(name)] = cell
    return written(rows, delimiter=separator)


CLEAN = written()
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture
def save(tmp_path):
    def save(content, name="in.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def read(save):
    return lambda content, **options: fc.scan(save(content), **options).collect()


@pytest.fixture
def short_head(monkeypatch):
    for module in (text, csv_source):
        monkeypatch.setattr(module, "HEAD_BYTES", 256)


SAME = {
    "clean": CLEAN,
    "semicolons": written(delimiter=";"),
    "tabs": written(delimiter="\t"),
    "bars": written(delimiter="|"),
    "decimal commas": respelt(";", amount=["1234,5", "", "-0,75"]),
    "quoted decimal commas": respelt(amount=["1234,5", "", "-0,75"]),
    "thousands commas": respelt(amount=["1,234.5", "", "-0.75"], count=["3", "12", "1,500"]),
    "thousands points": respelt(";", amount=["1.234,5", "", "-0,75"], count=["3", "12", "1.500"]),
    "thousands spaces": respelt(";", amount=["1\u00a0234,5", "", "-0,75"], count=[3, 12, "1 500"]),
    "typeset minus": respelt(amount=["１２３４.５", "", "−0.75"]),
    "brackets": respelt(amount=["1,234.50", "", "(0.75)"]),
    "crlf": written(lineterminator="\r\n"),
    "cr": written(lineterminator="\r"),
    "mixed ends": CLEAN.replace("3\n", "3\r\n").replace("12\n", "12\r"),
    "no last newline": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "padded": CLEAN.replace(",", " , ").replace("Paris ,", "Paris,").replace(",  FR", ", FR"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "title": "Sales, by town\n\n" + CLEAN,
    "title with commas": "Sales, by town, 2024\n" + CLEAN,
    "padded titles": "Sales,,,,\nShop,Oslo,,,\n,,,,\n" + CLEAN,
    "comments": "# made by a till\n# a,b,c,d,e\n" + CLEAN,
    "commented header": "# made by a till\n# " + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "sep line": "sep=;\n" + written(delimiter=";"),
    **{gap: respelt(amount=["1234.5", gap, "-0.75"]) for gap in ["NA", "n/a", "null", "?", "#N/A"]},
    "day first": respelt(day=["05/01/2024", "17/02/2024", "30/11/2024"]),
    "month first": respelt(day=["1/5/24", "2/17/24", "11/30/24"]),
    "dotted": respelt(day=["5.1.2024", "17.2.2024", "30.11.2024"]),
    "year first": respelt(day=["2024/1/5", "2024/2/17", "2024/11/30"]),
    "month names": respelt(day=["5-Jan-2024", "February 17, 2024", "30 Nov 2024"]),
}


@pytest.mark.parametrize("variant", SAME)
def test_other_ways_to_save_a_table_give_that_table(read, variant):
    assert_frame_equal(read(SAME[variant]), TABLE)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2024-01-05 10:00", "2024-01-05T10:00:01.5"], ["10:00:00", "10:00:01.500000"]),
        (["1/13/2024 1:05 PM", "1/14/2024 12:30:15 AM"], ["13:05:00", "00:30:15"]),
        (["2024-01-05T10:00:00Z", "2024-01-05T10:00:00+02:00"], ["10:00:00", "08:00:00"]),
    ],
)
def test_times_of_day(read, cells, expected):
    assert [str(each.time()) for each in read("\n".join(["at", *cells]))["at"]] == expected


def test_missing_value_words_stay_in_text_columns(read):
    frame = read("country,value,only\nNA,1,None\nZA,NA,None\n,3,None\n")
    assert frame.rows() == [("NA", 1, "None"), ("ZA", None, "None"), (None, 3, "None")]


def test_null_values_match_numbers_however_they_are_written(read):
    frame = read("a;b;c\n-200,0;-200;x\n1,5;2;-200\n", null_values="-200")
    assert frame.rows() == [(None, None, "x"), (1.5, 2, None)]


@pytest.mark.parametrize("code", ["02134", "12345678901234567890", "+4915112345678", "038.9"])
def test_codes_stay_text(read, code):
    assert read(f"code\n2134\n{code}\n")["code"].to_list() == ["2134", code]


@pytest.mark.parametrize(
    "cells",
    [
        "1E5 2E3 1234",
        "1234 12e3",
        "2.5 12E999",
        "1.1 1.2 1.10",
        "3.8 3.9 3.10 3.11",
        "1.5 9007199254740993",
        "1.5 −9007199254740993",
        "1.5 9'007'199'254'740'993",
        "24/01/15 24/01/16",
        "9999-01-01T00:00:00.5 2024-01-01T00:00:00.123456789",
    ],
)
def test_cells_that_a_dtype_would_change_stay_text(read, cells):
    assert read("\n".join(["x", *cells.split()]))["x"].to_list() == cells.split()


@pytest.mark.parametrize(
    "cells",
    [
        "1.50 1.10 2.00",
        "1.5 1.50 1.10 1.1",
        "1.1 1.10 1.05",
        "2.20 2.2 3.45 10",
        "0.10 0.1 0.25",
        "1.20 1.5",
        "1E+05 2E-03 7",
        "1e5 1000",
        "1E5 2.5",
        "6.022e23 1e-320 inf",
        "1.5 9007199254740992 123456789012345680000 100000000000000000000000",
    ],
)
def test_prices_and_measurements_are_numbers(read, cells):
    assert read("\n".join(["x", *cells.split()]))["x"].to_list() == [*map(float, cells.split())]


@pytest.mark.parametrize("spelling", ["%y/%m/%d", "%d/%m/%y", "%m/%d/%y"])
def test_a_run_of_days_shows_where_a_short_year_stands(read, spelling):
    days = [dt.date(2024, 1, 1) + dt.timedelta(n) for n in range(40)]
    assert read("x\n" + "".join(f"{day:{spelling}}\n" for day in days))["x"].to_list() == days


@pytest.mark.parametrize("years", [range(1, 31), range(30, 0, -1)])
def test_a_run_of_years_is_not_taken_for_days(read, years):
    cells = [f"{day}/{year:02}" for year in years for day in ["30/06", "31/12"][:: years.step]]
    assert read("\n".join(["x", *cells]))["x"].to_list() == cells


MONTHS = [dt.date(year, month, 1) for year in range(2001, 2029) for month in range(1, 13)]


@pytest.mark.parametrize(
    "cells",
    [
        ["31/01/24", "29/02/24"],
        ["23/11/01", "23/12/01", "24/01/01"],
        [f"{year}/12/31" for year in range(15, 25)],
        [f"{year:02}/12/31" for year in range(1, 32)],
        [f"15/07/{year * 7 % 31 + 1:02}" for year in range(31)],
        [f"{month:%d/%m/%y}" for month in MONTHS],
        sorted(f"{month:%d/%m/%y}" for month in MONTHS),
    ],
)
def test_a_short_year_at_either_end_stays_text(read, cells):
    assert read("\n".join(["x", *cells]))["x"].to_list() == cells


@pytest.mark.parametrize("spelling", ["%y/%m/%d %H:%M", "%d/%m/%y %H:%M"])
def test_working_hours_newest_first_show_where_a_short_year_stands(read, spelling):
    hours = [dt.datetime(2024, 2, 9) - dt.timedelta(hours=n) for n in range(500)]
    hours = [hour for hour in hours if hour.weekday() < 5]
    assert read("x\n" + "".join(f"{hour:{spelling}}\n" for hour in hours))["x"].to_list() == hours


def test_other_dates_show_where_a_short_year_stands(read):
    assert read("a,b\n24/01/15,99/01/15\n")["a"].item() == dt.date(2024, 1, 15)
    assert read("a,b\n24/01/15,01/02/2015\n").row(0) == (dt.date(2015, 1, 24), dt.date(2015, 2, 1))


def test_a_far_year_is_not_wrapped_to_fit_nanoseconds(read):
    assert read("x\n9999-12-31 00:00:00.0000000\n")["x"].item() == dt.datetime(9999, 12, 31)


def test_nanoseconds_past_the_head_are_kept(read, short_head):
    content = "x\n" + "2024-01-05 10:00:00.5\n" * 50 + "2024-01-05 10:00:00.123456789\n"
    with pytest.raises(fc.FastcleanError, match="line 52"):
        read(content)
    for options in [{}, {"date_format": "%Y-%m-%d %H:%M:%S%.f"}]:
        assert read(content, infer="all", **options)["x"].dt.nanosecond()[-1] == 123456789
    with pytest.raises(fc.FastcleanError, match=r"123456789' in row 51.*schema="):
        read(content, infer="all", schema={"x": pl.Datetime("us")})


def test_a_late_fraction_does_not_round_the_integers_above_it(read, short_head, monkeypatch):
    monkeypatch.setattr(csv_source, "_SURVEY_BYTES", 256)
    content = "x\n" + "1\n" * 300 + "9007199254740993\n" + "1\n" * 300 + "1.5\n"
    assert read(content, infer="all")["x"][300] == "9007199254740993"


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("48.137;1,5\n11.570;2", ["48.137", "11.570"]),
        ("48.137;1,5\n1,5;2", ["48.137", "1,5"]),
        ("48,137;1.5\n11,575;2", ["48,137", "11,575"]),
        ("48.137;1.234,5\n11.575;2", [48137, 11575]),
        ("48.137;1,5\n1.000.000;2", [48137, 1000000]),
        ("1.500;1,5\n12;2", [1500, 12]),
    ],
)
def test_a_second_mark_separates_thousands_only_on_proof(read, rows, expected):
    frame = read(f"x;y\n{rows}\n")
    assert (frame["x"].to_list(), frame["y"].dtype) == (expected, pl.Float64)


def test_a_fit_carries_proof_of_thousands_and_no_more(save):
    for first, expected in [("1.234,5", 48137), ("1,5", "48.137")]:
        fitted = fc.Recipe(fc.Impute("n")).fit(save(f"n;x\n1;{first}\n"))
        assert fitted.transform(save("n;x\n1;48.137\n")).collect()["x"].item() == expected


def test_a_blank_line_in_a_single_column_is_a_gap(read):
    assert read("x\n\n1\n\n3\n")["x"].to_list() == [None, 1, None, 3]
    assert read("x\n1,5\n2\n3,25\n")["x"].to_list() == [1.5, 2, 3.25]


@pytest.mark.filterwarnings("ignore::fastclean.FastcleanWarning")
@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("Source,census,\n\nland,code,1960,1961,\nChad,TD,3,4,\n", "land,code,1960,1961", 1),
        ("place,1/22/20,1/23/20\nChad,1,2\nPeru,2,3\n", "place,1/22/20,1/23/20", 2),
        ("# of beds,town\nsome,Oslo\n3,Rome\n", "# of beds,town", 2),
        ("Report\n\nweight\n71\nNA\n80\n", "weight", 3),
        ("weight\nheavy\n71\n80\n", "weight", 3),
    ],
)
def test_headers_that_look_like_something_else(read, content, names, rows):
    frame = read(content)
    assert (",".join(frame.columns), frame.height) == (names, rows)


def test_an_early_year_in_four_digits_is_a_year(read):
    assert read("day\n2024-01-05\n0001-01-01\n")["day"][1] == dt.date(1, 1, 1)


def test_ip_addresses_are_no_numbers(read):
    assert read("ip;n\n192.168.100.200;1\n172.217.160.110;2\n")["ip"].dtype == pl.String


def test_a_fit_does_not_bring_decimal_commas_to_a_file_of_commas(save, tmp_path):
    fitted = fc.Recipe(fc.Impute("x")).fit(save("n;x\n1;1,5\n"))
    fc.clean(save("n,x\n1,\n2,3\n"), tmp_path / "out.csv", fitted)
    assert (tmp_path / "out.csv").read_text() == "n,x\n1,1.5\n2,3\n"


def test_quotes_inside_a_field_are_text(read):
    rows = read('n,item\n1,5" nail\n2, "a, ""b""" \n3,"Big" Joe\n4," x "\n')["item"]
    assert rows.to_list() == ['5" nail', 'a, "b"', '"Big" Joe', " x "]


def test_first_bytes_are_never_taken_for_compression(read):
    assert read("a,b\nx^2,1\n")["a"].to_list() == ["x^2"]


def test_unnamed_and_repeated_columns_get_names(read):
    with pytest.warns(fc.FastcleanWarning, match="'a' appears again"):
        assert read(",a,a\nx,1,2\n").columns == ["column_1", "a", "a_2"]


@pytest.mark.parametrize(
    ("content", "message", "settled_by"),
    [
        ("x\n01/02/2024\n03/04/2024\n", "day-first.*date_format=", {"date_format": "%d/%m/%Y"}),
        ('x,y\n"1,234",1\n7,2\n', "'1,234' in row 1.*decimal=", {"decimal": ","}),
        ('x,y\n1.234,"1,2"\n7,2\n', "'1.234' in row 1.*decimal=", {"decimal": "."}),
        ('x,y\n1.234,1\n"1,5",2\n', "'1,5' in row 2.*decimal=", {"decimal": ","}),
        ("x;y\n1.234;1\n7;2\n", "'1.234' in row 1.*decimal=", {"decimal": "."}),
        (
            "x,y\n1,1\n\n2,2\noops,3\n",
            r"'x' holds 'oops' in row 3 \(line 5\)",
            {"null_values": "oops"},
        ),
        ("x,y\nm,kg\n1,2\n3,4\n", "units row.*skip_rows_after", {"skip_rows_after_header": 1}),
        ("x,y\n1,2\n3,4\nTotal,6\n", "'Total' in row 3.*skip_footer", {"skip_footer": 1}),
        ("x,y\n1,'a,b'\n2,c\n", "line 2 .*too many fields.*quote_char=", {"quote_char": "'"}),
        ('x,y\n1,a\n2,"b\n', "line 3 .*truncated", {"quote_char": None}),
        ("x,y\n1,2\n3,4\n5", "line 4 .*truncated", {"skip_footer": 1}),
        ("x\n24/01/15\n", "day-first or year-first.*%y/%m/%d", {"date_format": "%y/%m/%d"}),
        ("x;y\n48.137;1\n1,5;2\n", "'1,5' in row 2.*'48.137'.*decimal=", {"decimal": ","}),
        ("x\n1.1\n1.10\n", "'1.10' in row 2.*schema=", {"schema": {"x": pl.Float64}}),
        ("x\n007\n1\n", "'007'.*code.*schema=", {"schema": {"X": pl.Int32}}),
    ],
)
def test_doubts_get_a_message_that_names_what_settles_them(save, content, message, settled_by):
    recipe = fc.Recipe(fc.Impute("x"))
    with pytest.raises(fc.FastcleanError, match=message):
        recipe.fit(save(content))
    assert "median" in recipe.fit(save(content), **settled_by).summary()["statistic"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("1.5,2\n3.5,4\n", {}, "has_header=False"),
        ("a,b,c\n1,x,\n2,y,z\n3,Smith, J,\n", {}, "line 4 .*too many fields"),
        ("t\nhello, world\nb\nc\n", {}, "line 2 .*too many fields"),
        ("a,b\nr1,1,2\nr2,3,4\n", {}, "one name too few"),
        (CLEAN, {"schema": {"amount": pl.Decimal(9, 1)}}, "'-0.75' in row 3"),
        (CLEAN + CLEAN, {}, "line 5 .*second header"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "line 2 .*decode.*encoding="),
        (CLEAN.encode("utf-16")[:-1], {}, "decode"),
        (",".join(f"c{n}" for n in range(50_000)), {}, "limit of 20,000"),
        (CLEAN, {"seperator": ";"}, "Did you mean 'separator'"),
        (CLEAN, {"separator": "::"}, "one ASCII character"),
        (CLEAN, {"encoding": "klingon"}, "name of an encoding"),
        (CLEAN, {"sheet": "x"}, "no effect on CSV"),
        (CLEAN, {"date_format": "%d.%m.%Y"}, "fits no column"),
        (CLEAN, {"schema": {"nowhere": pl.Int64}}, "no column 'nowhere'"),
        (CLEAN, {"schema": {"town": pl.Int64}}, "'Malmö' in row 1"),
    ],
    ids=range(17),
)
def test_refusals(read, content, options, message):
    with pytest.raises(fc.FastcleanError, match=message):
        read(content, **options)


@pytest.mark.parametrize("start", ["", "a,b\n" + "1,2\n" * 99 + '3,"'])
def test_a_line_past_the_limit_is_refused(read, short_head, monkeypatch, start):
    monkeypatch.setattr(text, "MAX_LINE_BYTES", 1000)
    with pytest.raises(fc.FastcleanError, match=f"line {start.count(chr(10)) + 1} .*limit"):
        read(start + "x" * 5000)


@pytest.mark.parametrize(
    ("content", "note", "rows"),
    [
        ("Report\na,b\n1,2\n", "skipped 1 title line", 1),
        ("a,b\n1\n3,4\n", "short rows, from line 2", 2),
        ("a,b\nx,1\ny,2\nTotal,3\n", "totals row", 3),
    ],
)
def test_notes(read, content, note, rows):
    with pytest.warns(fc.FastcleanWarning, match=note):
        assert read(content).height == rows


def test_a_clean_file_gets_no_note(read):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        read(CLEAN)


@pytest.mark.parametrize("kernels", [False, True])
@pytest.mark.parametrize(
    ("usual", "late", "expected"),
    [
        ("1", "2.5", 2.5),
        ("1", "007", "007"),
        ("1", '"007"', "007"),
        ("1.5", "00501", "00501"),
        ("1", "9" * 20, "9" * 20),
        ("1", "word", "word"),
        ("1", "1E5", "1E5"),
        ("1.5", "9007199254740993", "9007199254740993"),
        ("1.5", "-1E999", "-1E999"),
        ("1", '"1,234.5"', 1234.5),
        ("true", "maybe", "maybe"),
        ("2024-01-05", "24-01-05", "24-01-05"),
        ("2024-01-05", "2024-01-05 10:00", dt.datetime(2024, 1, 5, 10)),
        ("13/01/2024", "13/01/24", dt.date(2024, 1, 13)),
    ],
)
def test_a_type_that_changes_past_the_head(
    save, tmp_path, short_head, monkeypatch, kernels, usual, late, expected
):
    monkeypatch.setattr("fastclean.kernels._patience", -1 if kernels else 2**40)
    path = save("n,x\n" + f"1,{usual}\n" * 300 + f"2,{late}\n")
    with pytest.raises(fc.FastcleanError, match=r"line 302.*schema=.*infer='all'"):
        fc.scan(path).collect()
    fc.clean(path, tmp_path / "out.parquet", fc.Recipe(fc.Impute("n")), chunk_rows=100)
    cleaned = pl.read_parquet(tmp_path / "out.parquet")
    assert cleaned["x"][-1] == expected
    assert_frame_equal(fc.scan(path, infer="all").collect(), cleaned)


@pytest.mark.parametrize("quote", ["", '"'])
@pytest.mark.parametrize(
    ("runs", "kind"),
    [
        (["1.1 1.2", "1.10"], str),
        (["3.8 3.9", "3.10 3.11"], str),
        (["1.11 1.10", "1.1"], str),
        (["3.7 3.8", "3.9", "3.10"], str),
        (["1.1 1.2", "2.1", "2.10"], str),
        (["1 2", "2.1", "5.10", "2.10"], str),
        (["1.1 2.5", "1.10 2.50 3.75"], float),
        (["1.5 2.5", "1.10"], float),
    ],
)
def test_versions_are_told_from_numbers_past_the_head(
    save, tmp_path, short_head, monkeypatch, quote, runs, kind
):
    monkeypatch.setattr(csv_source, "_SURVEY_BYTES", 256)
    cells = [cell for run in runs for cell in run.split() * 100]
    path = save("n,x\n" + "".join(f"1,{quote}{cell}{quote}\n" for cell in cells))
    with pytest.raises(fc.FastcleanError, match=r"'x' .*schema=.*infer='all'"):
        fc.scan(path).collect()
    fc.clean(path, tmp_path / "out.parquet", fc.Recipe(fc.Impute("n")), chunk_rows=100)
    for frame in (pl.read_parquet(tmp_path / "out.parquet"), fc.scan(path, infer="all").collect()):
        assert frame["x"].to_list() == [*map(kind, cells)]


def test_a_plan_reads_on_through_many_different_measurements(read, monkeypatch):
    monkeypatch.setattr(csv_source, "HEAD_BYTES", 2000)
    cells = [*(str(n / 10) for n in range(999)), "1.10"]
    assert read("\n".join(["x", *cells]))["x"].to_list() == [*map(float, cells)]


@pytest.mark.parametrize(
    ("usual", "late"), [("1.10 2.00", "3.10"), ("1.1 2.75", "1.10"), ("1.5 2.5", "7.1 1.25 1.100")]
)
def test_a_plan_reads_on_through_numbers_that_are_no_versions(read, short_head, usual, late):
    cells = usual.split() * 100 + late.split()
    assert read("\n".join(["x", *cells]))["x"].to_list() == [*map(float, cells)]


@pytest.mark.parametrize(
    ("usual", "late", "expected"),
    [("", "5", 5), ("NA", "5", 5), ("01/02/2024", "01/13/2024", dt.date(2024, 1, 13))],
)
def test_what_the_head_leaves_open_is_looked_for_further_on(
    read, short_head, usual, late, expected
):
    assert read("n,x\n" + f"1,{usual}\n" * 300 + f"2,{late}\n")["x"][-1] == expected


def test_faults_past_the_head_name_their_line(save, tmp_path, short_head):
    start, recipe = b"x,y\n" + b"1,2\n" * 300, fc.Recipe(fc.Impute("x"))
    for ending, message in [
        (b"oops,2\n", r"'oops' in row 301 \(line 302\)"),
        (b"1,2,3\n", "line 302 .*too many"),
        (b"1,\xe9\n", "line 302 .*decode"),
    ]:
        with pytest.raises(fc.FastcleanError, match=message):
            fc.clean(save(start + ending), tmp_path / "out.csv", recipe, chunk_rows=70)


def test_a_fit_settles_what_a_later_file_leaves_open(save, tmp_path):
    first = save("day;zip;x;y\n13/01/2024;007;1,5;1,5\n14/01/2024;8;2,5;2\n")
    fc.Recipe(fc.Impute(["day", "x", "y"])).fit(first).save(tmp_path / "fit.json")
    fitted = fc.FittedRecipe.load(tmp_path / "fit.json")
    later = fitted.transform(save("Y|X|zip|day\n1|1,234|12|01/02/2024\n|NA|13|02/02/2024\n"))
    assert later.collect().rows() == [
        (1.0, 1.234, "12", dt.date(2024, 2, 1)),
        (1.75, 2.0, "13", dt.date(2024, 2, 2)),
    ]
    settled = fitted.transform(save("day,zip,x,y\n01/13/2024,1,1.234,0.5\n")).collect()
    assert settled.row(0) == (dt.date(2024, 1, 13), "1", 1.234, 0.5)


def test_an_empty_column_suits_numeric_steps(save):
    fitted = fc.Recipe(fc.Impute("x")).fit(save("n,x\n1,\n2,\n"))
    assert "no values" in fitted.notes[0]


def test_a_plan_will_not_sink_onto_its_file(save):
    path = save(CLEAN.encode("utf-16"))
    with pytest.raises(pl.exceptions.InvalidOperationError, match="also reads"):
        fc.scan(path).sink_csv(path)
    assert (
        fc.scan(path).filter(pl.col("count") > 3).select("zip").head(1).collect().item() == "10001"
    )


def test_parts_of_a_plain_file_are_byte_ranges(save):
    content = "a,b\n" + "".join(f'{n},"line\n{n}"\n' for n in range(5000))
    size = ChunkSize(rows=2000, bytes=10**6)
    for path in (save(content), save(gzip.compress(content.encode()), "in.csv.gz")):
        source = open_source(path, {})
        sent = [pickle.dumps(part) for part in source.parts(size, ["a"])]
        frames = [pickle.loads(each).load(["a"]) for each in sent]
        assert pl.concat(frames)["a"].to_list() == list(range(5000))
        assert [part.load([]).height for part in source.parts(size, [])] == [*map(len, frames)]
        assert max(map(len, frames)) <= 2000
        assert (len(sent[0]) > 10_000) == source.streamed == (path.suffix == ".gz")
        assert source.rows_estimate() == 5000


cells = st.text(st.sampled_from('ab0 ,;"\n\ré'), max_size=6).map(lambda cell: f"<{cell}>")


@given(
    rows=st.lists(
        st.lists(cells | st.just("7") | st.just(""), min_size=3, max_size=3), max_size=30
    ),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "cp1252", "utf-16"]),
    chunk_rows=st.integers(1, 40),
    kernels=st.booleans(),
)
def test_cells_are_those_that_the_csv_module_wrote(
    tmp_path_factory, rows, ending, encoding, chunk_rows, kernels
):
    path = tmp_path_factory.getbasetemp() / "property.csv"
    lines = [written([row], lineterminator="\r\n")[:-2] + ending for row in [list("xyz"), *rows]]
    path.write_bytes("".join(lines).encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fastclean.kernels._patience", -1 if kernels else 2**40)
        source = open_source(path, {}, schema=pl.String, encoding=encoding)
        parts = source.parts(ChunkSize(chunk_rows, 10**6), list("xyz"))
        found = [row for part in parts for row in part.load(list("xyz")).rows()]
    assert found == [tuple(cell or None for cell in row) for row in rows if any(row)]


@pytest.mark.parametrize("lines", [3, 3000])
def test_the_lines_of_a_quoted_cell_do_not_choose_the_separator(save, lines):
    rows = [("name", "code"), *[("f", "int a = 1;\n" * lines + "end")] * 10]
    found = fc.scan(save(written(rows) + 'g,5" nail\n')).collect()
    assert found.rows() == [*rows[1:], ("g", '5" nail')]


def test_a_quotation_over_two_rows_does_not_choose_the_separator(save):
    text = 'id\tsentence\n1\tHe said, "Go home.\n2\tIt is late."\n3\tWell, no.\n4\tSo, yes.\n'
    assert fc.scan(save(text)).collect()["id"].to_list() == [1, 2, 3, 4]


def test_air_quality(reference_data):
    frame = fc.scan(reference_data / "air_quality_uci.csv").collect()
    assert frame.shape == (9357, 15)
    assert frame["Date"][0] == dt.date(2004, 3, 10)
    assert all(dtype.is_numeric() for dtype in frame.dtypes[2:])


def test_the_textbook_files_have_real_dates(reference_data):
    sales = fc.scan(reference_data / "catering_sale.csv").collect()
    assert sales.row(0, named=True) == {"日期": dt.date(2015, 3, 1), "销量": 51}
    assert fc.scan(reference_data / "sales_impute.csv").collect()["date"][0] == dt.date(2015, 2, 25)


def test_csv_spectrum(reference_data):
    files = sorted((reference_data / "csv-spectrum").glob("*.csv"))
    assert len(files) == 11
    for file in files:
        expected = json.loads(file.with_suffix(".json").read_bytes())
        assert fc.scan(file, schema=pl.String).collect().to_dicts() == expected, file.name


def test_pollock(reference_data):
    folder = reference_data / "pollock"
    table = fc.scan(folder / "source.csv").collect()
    causes = {
        "file_escape_char_0x5C": "backslash",
        "file_header_multirow_2": "second header",
        "file_no_header": "has_header=False",
        "file_quotation_char_0x27": "single quotes",
    }
    assert table.height == 83
    for file in folder.glob("file_*.csv"):
        if file.stem in causes:
            with pytest.raises(fc.FastcleanError, match=causes[file.stem]):
                fc.scan(file).collect()
        elif file.stem != "file_header_only":
            assert_frame_equal(fc.scan(file).collect(), table)
