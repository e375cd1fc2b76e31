import datetime as dt
import decimal
import json
import math
from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastclean as fc
from fastclean.cli import main
from fastclean.engine.table import Table
from fastclean.report import profile  # noqa: F401  (it must not first load under a patch)
from fastclean.stats import frequencies
from tests.strategies import as_plan, frames, squeezes

STATISTICS = ["min", "q1", "median", "q3", "max", "mean", "sd", "mad"]


def expected(series):
    cells = [float(cell) for cell in series.to_list() if cell is not None and cell == cell]
    finite = np.array([cell for cell in cells if math.isfinite(cell)])
    found = {"missing": len(series) - len(cells), "distinct": len(set(cells))}
    if len(finite):
        five = np.quantile(finite, [0, 0.25, 0.5, 0.75, 1])
        sd = finite.std(ddof=1) if len(finite) > 1 else 0
        found |= zip(STATISTICS, [*five, finite.mean(), sd, np.median(abs(finite - five[2]))])
    return found


def check_against_numpy_and_the_steps(frame, found, most_distinct=100_000):
    for row in found.columns.iter_rows(named=True):
        wanted = expected(frame[row["column"]])
        if wanted["distinct"] > most_distinct:
            wanted["distinct"] = None
        scale = max(abs(wanted.get("min", 0)), abs(wanted.get("max", 0)))
        assert {name: row[name] for name in wanted} == pytest.approx(wanted, abs=1e-12 * scale)
        for rule, step in [("mad", fc.MadOutliers), ("iqr", fc.IqrOutliers)]:
            flags = fc.Recipe(step(row["column"])).fit_transform(frame)[:, -1]
            assert row[f"{rule}_outliers"] == (flags.sum() if "min" in wanted else None)


@given(frames(max_rows=150), squeezes, st.sampled_from([50, 100_000]), st.booleans())
def test_statistics_are_exact_however_the_table_is_cut(frame, squeeze, most_distinct, lazy):
    with squeeze(), mock.patch.object(frequencies, "MOST_DISTINCT", most_distinct):
        found = fc.profile(as_plan(frame) if lazy else frame)
    check_against_numpy_and_the_steps(frame, found, most_distinct)
    rows = frame.fill_nan(None).rows()
    assert found.rows == found.missing_patterns["rows"].sum() == len(rows)
    assert found.complete_rows == sum(None not in row for row in rows)
    assert found.duplicate_rows == len(rows) - len(set(rows))


@pytest.mark.parametrize("skeleton", [8, 256, 2**17])
@pytest.mark.parametrize("chunk_rows", [97, 5000])
def test_a_poor_guess_costs_passes_and_never_the_answer(skeleton, chunk_rows):
    random, size = np.random.default_rng(skeleton), 3000
    frame = pl.DataFrame({
        "skewed": random.lognormal(0, 2, size),
        "sorted": np.sort(random.standard_t(2, size)),
        "two humps": random.normal(0, 1, size) + 1000 * (np.arange(size) % 2),
        "mostly zero": random.exponential(1, size) * (random.random(size) < 0.3),
        "coded": np.where(random.random(size) < 0.1, -999, random.random(size)),
    })  # fmt: skip
    with mock.patch.multiple(frequencies, MOST_DISTINCT=50, _SKELETON=skeleton):
        found = fc.profile(frame, chunk_rows=chunk_rows)
    check_against_numpy_and_the_steps(frame, found, 50)


def test_a_large_file_is_read_twice(tmp_path):
    random, size = np.random.default_rng(0), 300_000
    frame = pl.DataFrame({"x": random.lognormal(size=size), "y": random.normal(size=size)})
    frame.write_parquet(tmp_path / "in.parquet")
    with mock.patch.object(Table, "scan", autospec=True, side_effect=Table.scan) as scan:
        found = fc.profile(tmp_path / "in.parquet", chunk_rows=20_000)
    assert scan.call_count == 2
    check_against_numpy_and_the_steps(frame, found)


def test_distinct_counts_are_exact_up_to_a_hundred_thousand():
    many = pl.int_range(100_001, eager=True)
    few = many.clip(1)
    frame = pl.DataFrame({"few": few, "many": many})
    frame = frame.with_columns(pl.all().cast(pl.String).add("k").name.suffix(" text"))
    found = fc.profile(frame, chunk_rows=30_000)
    assert found.columns["distinct"].to_list() == [100_000, None, 100_000, None]


def test_text_with_too_many_values_still_has_its_common_labels_and_strays_counted():
    cells = [f"{i}.5" for i in range(110_000)] + ["n/a"] * 900 + ["oops"]
    found = fc.profile(pl.DataFrame({"x": cells}))
    assert found.columns["commonest"].to_list() == [[{"value": "n/a", "rows": 900}]]
    rows = dict(found.findings.select("kind", "rows").rows())
    assert (rows["missing_code"], rows["numbers_as_text"]) == (900, 110_000)


def test_every_dtype_is_described():
    day, big = dt.datetime(2024, 1, 1), 2**60
    frame = pl.DataFrame({
        "bool": [True, True, None],
        "big": [big + 1, big + 2, big + 3],
        "apart": [1, big, big + 1],
        "decimal": [decimal.Decimal("1.50"), decimal.Decimal("2.50"), None],
        "date": [dt.date(2024, 1, 1), dt.date(2024, 1, 3), None],
        "nanos": pl.Series([day, day, None], dtype=pl.Datetime("ns", "UTC")),
        "duration": [dt.timedelta(1), dt.timedelta(3), None],
        "time": [dt.time(1), dt.time(3), None],
        "enum": pl.Series(["a", "b", "a"], dtype=pl.Enum(["b", "a"])),
        "categorical": pl.Series(["a", "b", None], dtype=pl.Categorical),
        "list": [[1], [1], [2]],
        "struct": [{"a": 1}, {"a": 2}, None],
        "bytes": [b"a", b"\xff", None],
        "null": [None] * 3,
        "huge": [-1.7e308, 0, 1.7e308],
        "infinite": [math.inf, math.inf, None],
        "^x$": [1, 2, 2],
        "rows": ["a", "a", None],
    })  # fmt: skip
    found = fc.profile(frame)
    columns = {row["column"]: row for row in found.columns.to_dicts()}
    assert (
        found.columns["distinct"].to_list()
        == frame.select(pl.all().drop_nulls().n_unique()).transpose().to_series().to_list()
    )
    assert found.columns["missing"].to_list() == [*frame.null_count().row(0)]
    assert columns["big"]["sd"] == 1
    assert columns["date"]["times"][2] == "2024-01-02"
    assert columns["enum"]["commonest"] == [{"value": "a", "rows": 2}, {"value": "b", "rows": 1}]
    assert "huge" in found.to_html()


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame(),
        pl.DataFrame(schema={"x": pl.Float64, "y": pl.String}),
        pl.DataFrame({"x": pl.Series([object(), None], dtype=pl.Object)}),
    ],
)
def test_tables_with_little_to_say(frame):
    found = fc.profile(frame)
    assert (found.rows, found.columns.height) == frame.shape
    assert found.suggest() == fc.Recipe()
    assert "Findings" in found.to_html()


def test_the_command_writes_what_was_asked_for(tmp_path, capsys):
    source, recipe, page = (str(tmp_path / name) for name in ["in.csv", "r.toml", "r.html"])
    pl.DataFrame({"age": [*range(20, 60), 999, 999]}).write_csv(source)
    main(["profile", source, "--suggest", recipe, "--report", page])
    assert "999 in 2 rows" in capsys.readouterr().out
    assert fc.Recipe.load(recipe) == fc.profile(source).suggest()
    assert "999 in 2 rows" in (tmp_path / "r.html").read_text(encoding="utf-8")
    main(["profile", source, "--json"])
    document = json.loads(capsys.readouterr().out)
    assert document["columns"][0]["max"] == 999
    assert document["findings"][0]["kind"] == "missing_code"
    main(["profile", source, "--quiet"])
    assert capsys.readouterr() == ("", "")


def test_no_output_replaces_the_input(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("x\n1\n")
    with pytest.raises(SystemExit, match="another input"):
        main(["profile", str(source), "--suggest", str(source)])
    with pytest.raises(fc.FastcleanError, match="another input"):
        fc.profile(source).write_html(source)
    assert source.read_text() == "x\n1\n"


@pytest.mark.parametrize("shares", [[1, 2, 4], [-1, 0, 1], [3, 3], np.arange(100_002)])
def test_moments_of_the_smallest_floats(shares):
    found = fc.profile(pl.DataFrame({"x": 1e-200 * np.array(shares)}))
    wanted = 1e-200 * np.mean(shares), 1e-200 * np.std(shares, ddof=1)
    assert found.columns["mean", "sd"].row(0) == pytest.approx(wanted, rel=1e-12, abs=0)


@pytest.mark.parametrize("shares", [[1, -1, 0.5], [1, 1, 0.9], [-1, 0, 1, 1]])
def test_moments_of_the_largest_floats(shares, tmp_path):
    frame = pl.DataFrame({"x": [*(1.7e308 * share for share in shares), None]})
    found = fc.profile(frame)
    wanted = 1.7e308 * np.mean(shares), 1.7e308 * np.std(shares, ddof=1)
    assert found.columns["mean", "sd"].row(0) == pytest.approx(wanted)
    mean = f"{wanted[0]:.5g}"
    assert mean[:5] in found.to_html()
    fc.clean(frame, tmp_path / "out.csv", fc.Recipe(fc.Impute("x")), report=tmp_path / "out.html")
    assert mean in (tmp_path / "out.html").read_text(encoding="utf-8")
