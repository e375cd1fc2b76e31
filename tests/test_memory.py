"""Spilling. How much memory a job takes is measured in `benchmarks/`."""

import re
import signal
import stat
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fastclean as fc
from fastclean.columns.names import ROW
from fastclean.engine.budget import Budget, to_bytes
from fastclean.engine.passes import Solver
from fastclean.engine.questions import Sample, ask
from fastclean.engine.runtime import Runtime
from fastclean.engine.scratch import Scratch
from fastclean.engine.table import Table
from fastclean.files.parquet import ParquetSource
from fastclean.files.source import ChunkSize, PlanSource
from tests.strategies import Squeeze, as_plan

FRAME = pl.DataFrame({"x": np.arange(5000) % 3000, "y": np.arange(5000) % 3000 / 7})
RECIPE = fc.Recipe(fc.Dedupe(), fc.Cap("y"), fc.Impute("x", strategy="mode"))


@pytest.mark.parametrize(
    ("text", "size"), [("1GB", 10**9), ("512 MiB", 2**29), ("1.5g", 15 * 10**8), (4e8, 4 * 10**8)]
)
def test_sizes(text, size):
    assert to_bytes(text) == size


@pytest.mark.parametrize(
    "frame", [FRAME, pl.DataFrame(np.zeros((1000, 1000)))], ids=["narrow", "wide"]
)
def test_the_smallest_limit_that_is_named_works(frame):
    recipe, limit = fc.Recipe(fc.Dedupe()), "1MB"
    with pytest.raises(fc.FastcleanError, match="too small") as refusal:
        recipe.fit_transform(frame, memory_limit=limit)
    [limit] = re.findall(r"would do is (\d+)MB", str(refusal.value))
    assert recipe.fit_transform(frame, memory_limit=f"{limit}MB").height == frame.n_unique()
    with pytest.raises(fc.FastcleanError, match="too small"):
        recipe.fit_transform(frame, memory_limit=f"{int(limit) - 1}MB")


@pytest.mark.parametrize("error", [None, ZeroDivisionError, KeyboardInterrupt])
def test_spills_are_private_and_removed(tmp_path, monkeypatch, error):
    (temp := tmp_path / "temp").mkdir()
    modes, spill = [], Scratch.spill

    def watched(self, frame):
        modes.append(stat.S_IMODE(self.folder.stat().st_mode))
        assert self.folder.parent == temp
        if error and len(modes) > 3:
            raise error
        return spill(self, frame)

    monkeypatch.setattr(Scratch, "spill", watched)
    with Squeeze(chunk_rows=500, states=10**6)():
        if error:
            with pytest.raises(error):
                fc.clean(as_plan(FRAME), tmp_path / "out.parquet", RECIPE, temp_dir=temp)
        else:
            fc.clean(as_plan(FRAME), tmp_path / "out.parquet", RECIPE, temp_dir=temp)
            assert_frame_equal(
                pl.read_parquet(tmp_path / "out.parquet"),
                RECIPE.fit_transform(FRAME, temp_dir=temp),
            )
    assert set(modes) == {0o700}
    assert not [*temp.iterdir()]
    assert (tmp_path / "out.parquet").exists() == (error is None)


ENDLESS = """
import sys, numpy as np, polars as pl, fastclean as fc
from polars.io.plugins import register_io_source

def rows(*_):
    for count in range(10**4):
        if count == 40:
            print("spilling", flush=True)
        yield pl.DataFrame({"x": np.random.default_rng(count).random(200_000)})

plan = register_io_source(rows, schema={"x": pl.Float64})
fc.clean(plan, "out.parquet", fc.Recipe(fc.Dedupe()), memory_limit="350MB", temp_dir=".")
"""


def test_ctrl_c_removes_the_spills(tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", ENDLESS], cwd=tmp_path, **pipes) as process:
        assert process.stdout.readline() == "spilling\n"
        assert [*tmp_path.glob("fastclean-*/*")]
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    "size", [ChunkSize(10**6, 10**8), ChunkSize(700, 10**8), ChunkSize(10**6, 20_000)]
)
@pytest.mark.parametrize("row_group_size", [300, 10**6])
def test_any_row_group_is_cut_the_same_for_any_columns(tmp_path, size, row_group_size):
    frame = FRAME.with_columns(
        pl.col("x").cast(pl.String).alias("a.b"),
        a=pl.struct(b="x"),
        label=pl.col("x").mod(2).cast(pl.String).cast(pl.Enum(["1", "0"])),
        when=pl.col("x").cast(pl.Datetime("ms", "Asia/Tokyo")),
        price=pl.col("x").cast(pl.Decimal(20, 2)),
        items=pl.concat_list("x", "x"),
    )
    frame.write_parquet(tmp_path / "in.parquet", row_group_size=row_group_size)
    source, heights = ParquetSource(tmp_path / "in.parquet"), set()
    for columns in [frame.columns, ["y"], ["a.b"], []]:
        parts = [part.load(columns) for part in source.parts(size, columns)]
        heights.add(tuple(part.height for part in parts))
        if columns:
            assert_frame_equal(pl.concat(parts), frame.select(columns))
    [heights] = heights
    assert max(heights) <= size.rows_at(70)


def test_a_dtype_that_only_polars_knows(tmp_path):
    frame = FRAME.with_columns(pl.col("x").cast(pl.Int128) * 2**40 * 2**40, s=pl.lit("text"))
    pl.concat([frame] * 3).write_parquet(tmp_path / "in.parquet")
    recipe = fc.Recipe(fc.Dedupe())
    fc.clean(tmp_path / "in.parquet", tmp_path / "out.parquet", recipe, chunk_rows=999)
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), frame.head(3000))


@pytest.mark.parametrize("rows", [0, 5000])
def test_a_wide_table_keeps_its_dtypes(tmp_path, rows):
    x = pl.col("x")
    dtypes = [pl.Float32, pl.Float16, pl.UInt16, pl.Date, pl.Time, pl.Datetime("ns", "Asia/Tokyo")]
    dtypes += [pl.Duration("ms"), pl.Decimal(30, 2), pl.Boolean, pl.String]
    labels = [pl.Categorical, pl.Enum(["2", "1", "0"]), pl.Binary]
    frame = FRAME.head(rows).with_columns(
        *(x.cast(dtypes[i % 10]).alias(f"a{i}") for i in range(110)),
        *(x.mod(2).cast(pl.String).cast(dtype).alias(f"b{i}") for i, dtype in enumerate(labels)),
        nothing=None,
    )
    fc.clean(frame, tmp_path / "out.parquet", fc.Recipe(), chunk_rows=999)
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), frame)


def test_a_sample_of_long_text_is_thinned():
    frame = FRAME.with_row_index().with_columns(text=pl.format("{}" + "x" * 500, "index"))

    def sample():
        return (yield from ask(Sample(("index", "text", ROW))))

    with Squeeze(chunk_rows=333, sample_rows=5000, states=10**6)(), Runtime() as runtime:
        found = Solver(Table(PlanSource(frame.lazy()), runtime), ["index", "text"]).solve(sample())
    assert not found.complete
    assert 100_000 < found.frame["text"].estimated_size() <= 250_000
    assert found.frame["index"].to_list() == found.frame[ROW].to_list()


@pytest.mark.parametrize("limit", ["400MB", "2GB", "8GB", "100GB"])
def test_a_wide_table_gets_larger_chunks_within_the_same_share(limit):
    usual = Budget.of(limit)
    wide = usual.for_width(500)
    assert usual.for_width(100) == usual
    assert (wide.chunk.bytes > usual.chunk.bytes) == (limit in ("8GB", "100GB"))
    assert wide.most_tasks >= 4 and 4 * wide.most_tasks * wide.chunk.bytes <= usual.flowing
