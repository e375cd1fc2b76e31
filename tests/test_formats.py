import datetime as dt
import gzip
import pickle

import polars as pl
import pyarrow.parquet
import pytest
from polars.testing import assert_frame_equal

import fastclean as fc
from fastclean.cli import main
from fastclean.files import ndjson
from fastclean.files.arrow import ParquetSink
from fastclean.files.writing import Edited, sink_for

FRAME = pl.DataFrame({"zip": ["02134", "2134", None], "x": [1.5, None, 2.5], "n": [1, 2, 3]})
FILLED = FRAME.with_columns(pl.col("x").fill_null(2))
IMPUTE = fc.Recipe(fc.Impute("x"))
ENDINGS = ["csv", "TSV", "csv.gz", "tsv.ZST", "Parquet", "arrow", "ndjson", "jsonl.gz"]


@pytest.mark.parametrize("ending", [*ENDINGS, ""])
@pytest.mark.parametrize("rows", [3, 0])
def test_what_is_written_reads_back(tmp_path, ending, rows):
    first, second = (tmp_path / f"{n} [данные]{'.' * bool(ending)}{ending}" for n in "ab")
    fc.clean(FRAME.head(rows), first, fc.Recipe(fc.Dedupe()), chunk_rows=2)
    if "json" in ending and not rows:
        with pytest.raises(fc.FastcleanError, match="is empty"):
            fc.scan(first)
        return
    fc.clean(first, second, IMPUTE, chunk_rows=2)
    assert_frame_equal(fc.scan(second).collect(), FILLED.head(rows), check_dtypes=bool(rows))


@pytest.mark.parametrize("ending", ["csv.gz", "csv.zst"])
def test_polars_reads_compressed_output(tmp_path, ending):
    fc.clean(FRAME, tmp_path / f"out.{ending}", IMPUTE, chunk_rows=1)
    assert_frame_equal(pl.read_csv(tmp_path / f"out.{ending}", schema=FRAME.schema), FILLED)


@pytest.mark.parametrize("ending", [each for each in ENDINGS if each not in ("csv", "TSV")])
def test_a_truncated_file_is_an_error(tmp_path, ending):
    path = tmp_path / f"in.{ending}"
    fc.clean(FRAME, path, IMPUTE)
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(fc.FastcleanError, match=r"truncated|Parquet"):
        IMPUTE.fit(path)


def test_names_that_say_nothing_are_refused(tmp_path):
    (tmp_path / "in.xyz").write_text("a\n1\n")
    for call, message in [
        (lambda: fc.scan(tmp_path / "in.xyz"), "cannot tell the format"),
        (lambda: fc.scan(tmp_path / "none.csv"), "there is no file"),
        (lambda: fc.scan(tmp_path / "*.csv"), "there is no file"),
        (lambda: fc.scan(tmp_path), "no file in the folder"),
        (lambda: fc.clean(FRAME, tmp_path / "out.xlsx", IMPUTE), "cannot write"),
    ]:
        with pytest.raises(fc.FastcleanError, match=message):
            call()


def test_options_for_text_are_refused_for_parquet(tmp_path):
    FRAME.write_parquet(tmp_path / "in.parquet")
    with pytest.raises(fc.FastcleanError, match="separator has no effect on Parquet"):
        fc.scan(tmp_path / "in.parquet", separator=";")


def test_ndjson_keys_and_types_that_appear_late_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(ndjson, "HEAD_BYTES", 64)
    path = tmp_path / "in.ndjson"
    path.write_text('{"x":1,"id":1}\n' * 50 + '{"x":2.5,"id":12345678901234567890,"new":"a"}\n')
    with pytest.raises(fc.FastcleanError, match="infer='all'"):
        fc.scan(path).collect()
    fc.clean(path, tmp_path / "out.parquet", IMPUTE, chunk_rows=20)
    rows = pl.read_parquet(tmp_path / "out.parquet").rows()
    assert rows == [(1, "1", None)] * 50 + [(2.5, "12345678901234567890", "a")]


def test_a_worksheet_reads_as_a_csv_file_does(tmp_path):
    xlsxwriter = pytest.importorskip("xlsxwriter")
    pytest.importorskip("fastexcel")
    with xlsxwriter.Workbook(tmp_path / "in.xlsx", {"default_date_format": "d/m/yy"}) as book:
        book.add_worksheet("Cover").write_column(0, 0, ["about", "sales"])
        sheet = book.add_worksheet("Sales")
        sheet.write(0, 0, "Sales by day")
        sheet.write_row(2, 0, ["day", "zip", "x", "n"])
        sheet.write_row(3, 0, [dt.date(2024, 1, 2), "02134", 1.23456789012e-7, 1])
        sheet.write_row(4, 0, [dt.date(2024, 1, 3), "10001", "n/a", 2])
    assert fc.scan(tmp_path / "in.xlsx", sheet="Sales").collect().rows() == [
        (dt.date(2024, 1, 2), "02134", 1.23456789012e-7, 1),
        (dt.date(2024, 1, 3), "10001", None, 2),
    ]
    with pytest.warns(fc.FastcleanWarning, match="sheet="):
        assert fc.scan(tmp_path / "in.xlsx").collect().columns == ["about"]
    with pytest.raises(fc.FastcleanError, match="Did you mean 'Sales'"):
        fc.scan(tmp_path / "in.xlsx", sheet="Sale")


@pytest.mark.parametrize(("typed", "decimal"), [("1000,5", ","), ("1.000,5", None)])
def test_a_sheets_own_numbers_ignore_the_decimal_mark_of_its_text(tmp_path, typed, decimal):
    xlsxwriter = pytest.importorskip("xlsxwriter")
    pytest.importorskip("fastexcel")
    with xlsxwriter.Workbook(tmp_path / "in.xlsx", {"default_date_format": "hh:mm"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["number", "typed", "thousands", "at"])
        sheet.write_row(1, 0, [1.234, typed, "1.234", dt.time(10, 30)])
    rows = fc.scan(tmp_path / "in.xlsx", decimal=decimal, sheet="0").collect().rows()
    assert rows == [(1.234, 1000.5, 1234, "10:30:00")]


@pytest.mark.parametrize("value", [float("inf"), [float("-inf")], b"a", {"inner": b"a"}])
def test_what_json_cannot_hold_is_refused(tmp_path, value):
    frame = pl.DataFrame({"x": [1], "odd": [value]})
    with pytest.raises(fc.FastcleanError, match=r"JSON cannot hold .*'odd'"):
        fc.clean(frame, tmp_path / "out.ndjson", IMPUTE)


def test_a_schema_does_not_cut_json_fractions(tmp_path):
    (tmp_path / "in.ndjson").write_text('{"x":1.5,"n":2.0}\n')
    assert fc.scan(tmp_path / "in.ndjson", schema={"n": pl.Int8}).collect().rows() == [(1.5, 2)]
    with pytest.raises(fc.FastcleanError, match="'x' holds fractions"):
        fc.scan(tmp_path / "in.ndjson", schema={"x": pl.Int8}).collect()


@pytest.mark.parametrize("wrap", ["{}", '{{"in":[{}]}}'])
@pytest.mark.parametrize("head", [16, 2**20])
def test_long_json_integers_are_not_rounded_among_fractions(tmp_path, monkeypatch, wrap, head):
    monkeypatch.setattr(ndjson, "HEAD_BYTES", head)
    path, cells = tmp_path / "in.ndjson", ["1.5", "6.02e23", "9007199254740993"]
    path.write_text("".join(f'{{"x":{wrap.format(cell)}}}\n' for cell in cells))
    with pytest.raises(fc.FastcleanError, match=r"'x' .*9007199254740993 on line 3.*schema="):
        fc.clean(path, tmp_path / "out.parquet", fc.Recipe(), chunk_rows=1 if head == 16 else 9)
    assert cells[2] in fc.scan(path, schema={"x": pl.String}).collect()["x"][2]


def test_a_long_json_id_does_not_stop_a_column_of_large_floats(tmp_path):
    (tmp_path / "in.ndjson").write_text('{"id":9007199254740993,"x":6.02e23}\n')
    assert fc.scan(tmp_path / "in.ndjson").collect().row(0) == (2**53 + 1, 6.02e23)


def test_a_schema_does_not_cut_json_times(tmp_path):
    (tmp_path / "in.ndjson").write_text('{"x":"2024-01-05 10:00:00.123456789"}\n')
    with pytest.raises(fc.FastcleanError, match="123456789', too fine"):
        fc.scan(tmp_path / "in.ndjson", schema={"x": pl.Datetime}).collect()


@pytest.mark.parametrize("kind", ["csv", "ndjson", "parquet"])
def test_one_files_fractions_do_not_round_anothers_integers(tmp_path, kind):
    source, out = tmp_path / f"?.{kind}", tmp_path / "out.parquet"
    for name, value in [("1", 1.5), ("2", 2**53)]:
        fc.clean(pl.DataFrame({"x": [value]}), tmp_path / f"{name}.{kind}", IMPUTE)
    assert fc.scan(source).collect()["x"].to_list() == [1.5, 2**53]
    fc.clean(pl.DataFrame({"x": [2**53 + 1]}), tmp_path / f"3.{kind}", IMPUTE)
    with pytest.raises(fc.FastcleanError, match=rf"'x' of .*3\.{kind} holds 9007199254740993"):
        fc.scan(source).collect()
    with pytest.raises(fc.FastcleanError, match=r"holds 9007199254740993.*schema=\.$"):
        fc.clean(source, out, IMPUTE)


@pytest.mark.parametrize("kind", ["ndjson", "parquet"])
@pytest.mark.parametrize(
    "nest", [lambda x: [x, None], lambda x: {"*": x, "b": "t"}, lambda x: [{"a": [x]}, {"a": []}]]
)
def test_nested_integers_are_not_rounded_by_another_files_fractions(tmp_path, kind, nest):
    def write(name, value):
        getattr(pl.DataFrame({"x": [nest(value), None]}), f"write_{kind}")(tmp_path / name)

    write(f"1.{kind}", 1.5)
    write(f"2.{kind}", 2**53)
    assert fc.scan(tmp_path).collect()["x"].to_list() == [nest(1.5), None, nest(2**53), None]
    write(f"3.{kind}", 2**53 + 1)
    with pytest.raises(fc.FastcleanError, match=rf"'x' of .*3\.{kind} holds 9007199254740993,"):
        fc.scan(tmp_path).collect()
    with pytest.raises(fc.FastcleanError, match="holds 9007199254740993,"):
        fc.clean(tmp_path / f"?.{kind}", tmp_path / "out.arrow", fc.Recipe(fc.Dedupe()))


def test_maps_are_widened_only_where_no_value_changes(tmp_path):
    def write(name, value, dtype):
        cells = pl.Series("x", [{"a": value}, None], pl.Map(pl.String, dtype))
        cells.to_frame().write_parquet(tmp_path / name)

    write("1.pq", 1.5, pl.Float64)
    write("2.pq", 2, pl.Int64)
    assert fc.scan(tmp_path).collect()["x"].to_list() == [{"a": 1.5}, None, {"a": 2}, None]
    write("3.pq", 2**53 + 1, pl.Int64)
    with pytest.raises(fc.FastcleanError, match="holds 9007199254740993,"):
        fc.scan(tmp_path).collect()


@pytest.mark.parametrize("value", [[1], {"b": 1}, dt.date(2024, 1, 5)])
def test_a_field_that_is_text_in_another_file_is_refused(tmp_path, value):
    pl.DataFrame({"x": [{"a": "text"}]}).write_parquet(tmp_path / "1.pq")
    pl.DataFrame({"x": [{"a": value}]}).write_parquet(tmp_path / "2.pq")
    with pytest.raises(fc.FastcleanError, match=r"2\.pq holds .*would change as String"):
        fc.scan(tmp_path).collect()


def test_structs_with_other_fields_are_joined_by_name(tmp_path):
    pl.DataFrame({"x": [{"a": 1, "b": None}]}).write_parquet(tmp_path / "1.pq")
    pl.DataFrame({"x": [{"c": 2, "b": 3, "a": 0.5}]}).write_parquet(tmp_path / "2.pq")
    rows = [{"a": 1, "b": None, "c": None}, {"a": 0.5, "b": 3, "c": 2}]
    assert fc.scan(tmp_path).collect()["x"].to_list() == rows


def test_nested_times_are_not_cut_to_another_files_unit(tmp_path):
    for unit in ["ms", "ns"]:
        times = pl.Series([[1]]).cast(pl.List(pl.Datetime(unit)))
        times.to_frame("x").write_parquet(tmp_path / f"{unit}.parquet")
    with pytest.raises(fc.FastcleanError, match=r"ns\.parquet holds .*would change"):
        fc.scan(tmp_path).collect()


def test_files_take_the_finest_of_their_time_units(tmp_path):
    for unit in ["ms", "ns", "us"]:
        pl.select(x=pl.lit(1).cast(pl.Datetime(unit))).write_parquet(tmp_path / f"{unit}.parquet")
    assert fc.scan(tmp_path).collect()["x"].to_physical().to_list() == [10**6, 1, 1000]
    pl.select(x=dt.datetime(9999, 1, 1)).write_parquet(tmp_path / "far.parquet")
    with pytest.raises(fc.FastcleanError, match=r"far\.parquet holds 9999-01-01"):
        fc.scan(tmp_path).collect()


def test_decimals_join_another_files_floats(tmp_path):
    pl.DataFrame({"x": ["1e-7", "123456.789"]}).cast(pl.Decimal(38, 18)).write_parquet(
        tmp_path / "1.pq"
    )
    pl.DataFrame({"x": [1.5]}).write_parquet(tmp_path / "2.pq")
    assert fc.scan(tmp_path).collect()["x"].to_list() == [1e-7, 123456.789, 1.5]


@pytest.mark.parametrize("end", ["\r", "\r\n"])
def test_ndjson_takes_any_line_end(tmp_path, end):
    (tmp_path / "in.ndjson").write_text(f'{{"x":1}}{end}{{"x":2}}{end}', newline="")
    assert fc.scan(tmp_path / "in.ndjson").collect()["x"].to_list() == [1, 2]


def test_a_json_array_is_named(tmp_path):
    (tmp_path / "in.ndjson").write_text('[\n{"x":1},\n{"x":2}\n]\n')
    with pytest.raises(fc.FastcleanError, match=r"line 1, which starts '\['.*one object on each"):
        fc.scan(tmp_path / "in.ndjson")


@pytest.mark.parametrize(("rows", "writer"), [(10, "Polars"), (10**9, "parquet-cpp")])
def test_only_a_long_wide_table_needs_the_frugal_writer(tmp_path, rows, writer):
    dtypes = [pl.Float32, pl.Float16, pl.UInt16, pl.Date, pl.Time, pl.Datetime("ns", "Asia/Tokyo")]
    dtypes += [pl.Duration("ms"), pl.Decimal(30, 2), pl.Boolean, pl.String]
    x, labels = pl.Series([1, None]), [pl.Categorical, pl.Enum(["2", "1"]), pl.Binary]
    columns = [*map(x.cast, dtypes * 11), *map(x.cast(pl.String).cast, labels), [None, None]]
    frame = pl.DataFrame({f"x{n}": column for n, column in enumerate(columns)})
    with ParquetSink(tmp_path / "out.parquet", frame.schema, rows).open() as write:
        write(frame)
    assert pyarrow.parquet.read_metadata(tmp_path / "out.parquet").created_by.startswith(writer)
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), frame)


def test_nan_in_ndjson_is_named(tmp_path):
    (tmp_path / "in.ndjson").write_text('{"x":1}\n{"x":NaN}\n')
    with pytest.raises(fc.FastcleanError, match="line 2 holds NaN"):
        fc.scan(tmp_path / "in.ndjson")


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_relative_path_is_read_from_any_working_folder(tmp_path, monkeypatch, ending):
    monkeypatch.chdir(tmp_path)
    fc.clean(FRAME, f"in.{ending}", IMPUTE)
    plan = fc.scan(f"in.{ending}")
    monkeypatch.chdir(tmp_path.parent)
    assert_frame_equal(plan.collect(), FILLED)


def test_files_that_differ_are_one_table(tmp_path):
    (tmp_path / "1.csv").write_text("day,zip,x\n01/02/2024,10001,1\n02/02/2024,7,\n")
    (tmp_path / "2.csv.gz").write_bytes(gzip.compress(b"X;ZIP;Day\n2.50;02134;13/02/2024\n"))
    assert fc.scan(tmp_path).collect().rows() == [
        (dt.date(2024, 2, 1), "10001", 1),
        (dt.date(2024, 2, 2), "7", None),
        (dt.date(2024, 2, 13), "02134", 2.5),
    ]
    fc.clean(tmp_path / "[12].csv*", tmp_path / "out.csv", IMPUTE)
    assert (tmp_path / "out.csv").read_text() == (
        "day,zip,x\n01/02/2024,10001,1\n02/02/2024,7,1.75\n13/02/2024,02134,2.50\n"
    )
    with pytest.raises(fc.FastcleanError, match=r"in .*2\.csv\.gz, column 'ZIP' holds '02134'"):
        fc.Recipe(fc.Impute("zip")).fit(tmp_path / "[12].csv*")


def test_files_with_opposite_date_orders_are_written_in_one(tmp_path):
    (tmp_path / "1.csv").write_text("day,x\n31/01/2024,1\n01/02/2024,1\n")
    (tmp_path / "2.csv").write_text("day,x\n01/31/2024,1\n01/02/2024,1\n")
    fc.clean(tmp_path / "[12].csv", tmp_path / "out.csv", IMPUTE)
    days = fc.scan(tmp_path / "out.csv").collect()["day"].dt.to_string("%b %d")
    assert days.to_list() == ["Jan 31", "Feb 01", "Jan 31", "Jan 02"]


def test_one_file_of_several_may_change_its_type_late(tmp_path):
    (tmp_path / "1.csv").write_text("x,y\n1,1\n")
    (tmp_path / "2.csv").write_text("x\n" + "1\n" * 600_000 + "2.5\n")
    result = fc.clean(tmp_path / "*.csv", tmp_path / "out.parquet", IMPUTE)
    assert pl.read_parquet(tmp_path / "out.parquet").row(-1) == (2.5, None)
    assert result.notes == ["2.csv lacks ['y'], so they are missing in its rows."]


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_hive_folders_give_columns(tmp_path, kind):
    for folder in ["year=2023/town=New%20York", "year=2024/town=__HIVE_DEFAULT_PARTITION__"]:
        (tmp_path / "in" / folder).mkdir(parents=True)
        getattr(FRAME.select("x", "n"), f"write_{kind}")(tmp_path / "in" / folder / f"0.{kind}")
    (tmp_path / "in" / "_SUCCESS").touch()
    keys = pl.DataFrame({"year": [2023, 2024], "town": ["New York", None]})
    expected = keys.join(FILLED, how="cross", maintain_order="left").select("x", "n", *keys.columns)
    for source in (tmp_path / "in", tmp_path / f"in/**/*.{kind}"):
        fc.clean(source, tmp_path / "out.csv", IMPUTE)
        assert_frame_equal(pl.read_csv(tmp_path / "out.csv"), expected)
        assert_frame_equal(IMPUTE.fit(source).transform(source).collect(), expected)
    assert fc.quantiles(source, "year", 0.5)["value"].item() == 2023.5


def test_files_whose_types_clash_are_refused(tmp_path):
    FRAME.write_parquet(tmp_path / "1.parquet")
    FRAME.cast({"zip": pl.Int64}).write_parquet(tmp_path / "2.parquet")
    with pytest.raises(fc.FastcleanError, match="column 'zip' is Int64"):
        fc.scan(tmp_path)


def test_a_folder_holds_each_chunk_once_however_often_it_was_encoded(tmp_path):
    sink = pickle.loads(pickle.dumps(sink_for("parts")(tmp_path / "parts", FRAME.schema)))
    with sink.open() as write:
        for row in [0, 1, 2] * 4:
            sink.encode(Edited(FRAME[row]))
            write(sink.encode(Edited(FRAME[row])))
    parts = sorted((tmp_path / "parts").iterdir())
    assert_frame_equal(pl.concat(map(pl.read_parquet, parts)), pl.concat([FRAME] * 4))


def test_the_command_line_takes_the_options_of_scan(tmp_path):
    (tmp_path / "in.csv").write_bytes(
        "é\nzip\tx\tday\nm\tkg\t\n1\t1,500\t1/2/2024\n2\t-9\t\nend\n".encode("cp850")
    )
    IMPUTE.save(tmp_path / "recipe.toml")
    flags = (
        r"--separator \t --decimal , --encoding cp850 --skip-rows 1 --skip-rows-after-header 1 "
        "--skip-footer 1 --quote-char none --null-values -9 --date-format %d/%m/%Y "
        "--schema zip=text,x=float32 --infer all --quiet"
    )
    paths = [tmp_path / "in.csv", tmp_path / "out.parquet", "--recipe", tmp_path / "recipe.toml"]
    main(["clean", *map(str, paths), *flags.split()])
    rows = pl.read_parquet(tmp_path / "out.parquet").rows()
    assert rows == [("1", 1.5, dt.date(2024, 2, 1)), ("2", 1.5, None)]
