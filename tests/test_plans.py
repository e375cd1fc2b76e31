"""Fitted recipes inside Polars queries."""

import itertools
import os
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from polars.io.plugins import register_io_source
from polars.testing import assert_frame_equal

import fastclean as fc
from fastclean.files.streams import batches, frame_behind
from tests.strategies import Squeeze, as_plan

RANDOM = np.random.default_rng(0)
FRAME = pl.DataFrame(
    {
        "id": np.arange(300),
        "k": RANDOM.integers(0, 5, 300),
        "x": pl.Series(RANDOM.standard_t(2, 300).round(1)).scatter(np.arange(0, 300, 7), None),
        "y": RANDOM.normal(size=300),
        "s": RANDOM.choice(["a", "b"], 300),
    }
)
RECIPES = {
    "native": fc.Recipe(fc.MadOutliers("x", action="drop"), fc.Impute("x"), fc.Cap("y")),
    "grouped": fc.Recipe(fc.IqrOutliers("x", by=["k", "s"]), fc.Impute("x", by="k")),
    "dedupe": fc.Recipe(fc.Impute("x"), fc.Dedupe(["k", "x"], keep="last"), fc.Cap("y")),
    "twice": fc.Recipe(fc.Dedupe(["k", "x"]), fc.Dedupe("x", keep="none", action="flag")),
    "random": fc.Recipe(fc.ImputeMice("x", predictors=["y"], m=1, iterations=1)),
    "both": fc.Recipe(fc.Dedupe(["x", "k"]), fc.ImputeMice("x", predictors=["y"], m=1)),
}
LATER = [
    lambda lf: lf,
    lambda lf: lf.filter(pl.col("id") > 150),
    lambda lf: lf.filter(pl.col("x") > 0, s="a").select("y"),
    lambda lf: lf.select("x"),
    lambda lf: lf.select(pl.len()),
    lambda lf: lf.head(0),
    lambda lf: lf.head(40).filter(k=1),
    lambda lf: lf.filter(k=1).head(5),
    lambda lf: lf.slice(30, 20),
    lambda lf: lf.tail(20),
    lambda lf: lf.with_row_index().filter(pl.col("id") % 2 == 0),
    lambda lf: pl.concat([lf, lf.filter(k=2), lf.head(3)]),
    lambda lf: lf.join(lf.filter(k=2).select("id", "x"), "id", maintain_order="left"),
]
ENGINES = ["streaming", "in-memory"]


def counted(reads, frames=lambda: [FRAME]):
    """A plan that records the columns and predicate of each read."""

    def source(columns, predicate, *_):
        reads.append((columns, predicate))
        for frame in frames():
            yield frame.filter(True if predicate is None else predicate).select(columns or pl.all())

    return register_io_source(source, schema=FRAME.schema)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("recipe", RECIPES)
def test_later_operations_see_the_same_rows(recipe, engine, tmp_path):
    fitted = RECIPES[recipe].fit(FRAME)
    FRAME.write_parquet(tmp_path / "in.parquet", row_group_size=100)
    expected = fitted.transform(FRAME)
    for source in [pl.scan_parquet(tmp_path / "in.parquet"), tmp_path / "in.parquet"]:
        plan = fitted.transform(source, chunk_rows=128)
        assert plan.collect_schema() == expected.schema
        for later in LATER:
            assert_frame_equal(later(plan).collect(engine=engine), later(expected.lazy()).collect())


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_plan_reads_nothing_until_it_runs_and_then_once(recipe):
    plan = counted(reads := []).pipe(RECIPES[recipe].fit(FRAME).transform)
    plan.collect_schema(), plan.explain()
    assert not reads
    plan.collect()
    assert len(reads) == 1


@pytest.mark.parametrize("recipe", ["native", "grouped", "dedupe"])
def test_pushdown_reaches_the_scan(recipe):
    plan = counted(reads := []).pipe(RECIPES[recipe].fit(FRAME).transform)
    plan.filter(pl.col("id") > 9).select("x").collect()
    [(columns, predicate)] = reads
    assert "y" not in columns
    assert recipe == "dedupe" or "id" in predicate.meta.root_names()


def test_threads_share_a_plan():
    fitted = RECIPES["dedupe"].fit(FRAME)
    plan = fitted.transform(as_plan(FRAME), chunk_rows=50)
    with ThreadPoolExecutor(6) as pool:
        for result in pool.map(lambda engine: plan.collect(engine=engine), ENGINES * 6):
            assert_frame_equal(result, fitted.transform(FRAME))


def test_one_thread_is_enough():
    program = """
import polars as pl, fastclean as fc
frame = pl.DataFrame({"k": [1, 2] * 40_000, "x": [*range(40_000)] * 2})
fitted = fc.Recipe(fc.Dedupe(), fc.Impute("x", by="k")).fit(frame.lazy().slice(0), chunk_rows=9000)
plan = fitted.transform(fitted.transform(frame.lazy().slice(0), chunk_rows=9000))
capped = pl.col("x").clean.cap()
for engine in ["streaming", "in-memory"]:
    print(plan.join(plan, "x").collect(engine=engine).height)
    print(pl.concat([plan, plan]).select(capped, y=capped.over("k")).collect(engine=engine).height)
"""
    environment = os.environ | {"POLARS_MAX_THREADS": "1"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, timeout=90)
    assert printed.split() == [b"40000", b"80000"] * 2


def test_marks_never_meet_the_rows_of_another_run(tmp_path):
    seeds = itertools.count()
    shuffled = counted(
        [], lambda: FRAME.sample(300, shuffle=True, seed=next(seeds)).iter_slices(70)
    )
    recipe = fc.Recipe(fc.Dedupe("k"), fc.Impute("x", by="k"))
    fc.clean(shuffled, tmp_path / "out.parquet", recipe)
    for cleaned in [pl.scan_parquet(tmp_path / "out.parquet"), recipe.fit_transform(shuffled)]:
        assert sorted(cleaned.collect()["k"]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("ending", ["head", "filtered head", "error"])
def test_the_spool_is_removed_when_the_consumer_stops(ending, engine, tmp_path):
    spooled = []

    def watch(frame):
        spooled.extend(tmp_path.iterdir())
        return frame.select(1 / 0) if ending == "error" else frame

    plan = fc.Recipe(fc.Dedupe()).fit(FRAME).transform(as_plan(FRAME), temp_dir=tmp_path)
    plan = plan.map_batches(watch, streamable=True, slice_pushdown=ending == "head")
    with Squeeze(chunk_rows=5)():
        if ending == "error":
            with pytest.raises(ZeroDivisionError):
                plan.collect(engine=engine)
        else:
            assert plan.head(2).collect(engine=engine).height == 2
    assert spooled or ending == "head" or engine == "in-memory"
    deadline = time.monotonic() + 5  # Polars lets go of a source after the query has returned
    while any(tmp_path.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("engine", ENGINES)
def test_our_errors_keep_their_type(engine, tmp_path):
    (spill := tmp_path / "spill").mkdir()
    plan = fc.Recipe(fc.Dedupe()).fit(FRAME).transform(as_plan(FRAME), temp_dir=spill)
    spill.rmdir()
    with pytest.raises(fc.FastcleanError, match="temp_dir"):
        plan.collect(engine=engine)
    for first in [[], [fc.Dedupe()]]:
        fitted = fc.Recipe(*first, fc.Impute("id", strategy="mean"), *first).fit(FRAME)
        with pytest.raises(fc.FastcleanError, match="keep_dtype"):
            fitted.transform(FRAME.lazy().with_columns(id=2**60)).collect(engine=engine)


@pytest.mark.parametrize("recipe", ["native", "grouped", "dedupe"])
@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("way", ["polars", "path", "scan"])
def test_sinking_onto_the_scanned_file_leaves_it_whole(recipe, kind, way, tmp_path):
    getattr(FRAME, f"write_{kind}")(path := tmp_path / f"in.{kind}")
    before = path.read_bytes()
    source = {"polars": getattr(pl, f"scan_{kind}"), "path": str, "scan": fc.scan}[way](path)
    plan = RECIPES[recipe].fit(FRAME).transform(source)
    for later in [plan, plan.select("x").head(5), plan.filter(k=1)]:
        with pytest.raises(pl.exceptions.PolarsError):
            getattr(later, f"sink_{kind}")(path)
        assert path.read_bytes() == before


def test_long_text_comes_in_small_batches():
    frame = pl.DataFrame({"s": ["a"] * 9000 + ["b" * 1000] * 9000})
    parts = [*batches(frame.lazy(), 10_000, 10**6)]
    assert pl.concat(parts).equals(frame)
    assert max(part.height for part in parts) <= 10_000
    assert max(part["s"].str.len_bytes().sum() for part in parts) <= 2 * 10**6


def test_reprs_show_the_steps_and_what_they_learned():
    name = "<b>\x1b"
    recipe = fc.Recipe(fc.Impute(name, strategy="mode"), fc.MadOutliers("x", by=name))
    fitted = recipe.fit(pl.DataFrame({name: ["<script>", None], "x": [2.5, 2.5]}))
    assert "median=2.5" in repr(fitted) and "note: " in repr(fitted) and "\x1b" not in repr(fitted)
    for page in [recipe._repr_html_(), fitted._repr_html_()]:
        assert "mad_outliers" in page and "&lt;b&gt;" in page and "<b>" not in page
    assert "&lt;script&gt;" in fitted._repr_html_()


def test_a_recipe_that_has_run_follows_a_new_schema_and_still_pickles():
    recipe = fc.Recipe(fc.Impute(pl.selectors.numeric()))
    fitted = recipe.fit(pl.DataFrame({"x": [1.0, 3.0]}))
    for dtype, name in [(pl.Float64, "x"), (pl.Int8, "x"), (pl.Int8, "X"), (pl.Float64, "x")]:
        frame = pl.DataFrame({name: [2, None]}, {name: dtype})
        for cleaned in [recipe.fit_transform(frame), fitted.transform(frame)]:
            assert_frame_equal(cleaned, frame.fill_null(2))
    assert pickle.loads(pickle.dumps(fitted)).transform(frame)["x"].to_list() == [2, 2]
    assert pickle.loads(pickle.dumps(recipe)) == recipe


def test_only_a_bare_lazy_frame_is_read_as_its_frame():
    assert_frame_equal(frame_behind(FRAME.lazy()), FRAME)
    assert frame_behind(as_plan(FRAME)) is None
    assert frame_behind(FRAME.lazy().head(3)) is None


@pytest.mark.parametrize("name", ["*", "^x$"])
def test_a_plan_may_have_an_unused_column_whose_name_is_a_pattern(name):
    frame = pl.DataFrame({"k": [1, 1, 1, 2], "x": [1, 9, None, 3], name: range(4)})
    recipe = fc.Recipe(fc.Impute("k"), fc.Dedupe("k"), fc.Impute("x", strategy="mean"))
    assert_frame_equal(recipe.fit_transform(as_plan(frame)).collect(), recipe.fit_transform(frame))
