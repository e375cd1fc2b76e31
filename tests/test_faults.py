"""Whatever goes wrong, each output is the old file or the whole new one."""

import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import fastclean as fc
from fastclean.engine.table import Table
from fastclean.files.writing import Edited, sink_for

RECIPE = fc.Recipe(fc.Impute("x", value=0))
CONTENT = "n,x\n" + "".join(f"{n},{n * 7919 % 10007}\n" for n in range(20_000))


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in.csv").write_text(CONTENT)
    return tmp_path / "in.csv"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def after_a_chunk(monkeypatch, action):
    scan = Table.scan

    def interrupted(self, *arguments, **options):
        for result in scan(self, *arguments, **options):
            yield result
            action()

    monkeypatch.setattr(Table, "scan", interrupted)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.arrow", "out"])
@pytest.mark.parametrize("fault", [KeyboardInterrupt, MemoryError])
def test_a_job_that_stops_leaves_everything_as_it_was(source, tmp_path, monkeypatch, name, fault):
    def stop():
        raise fault

    outputs = {"destination": tmp_path / name, "changes": tmp_path / "log.csv"}
    fc.clean(pl.DataFrame({"x": [None, 1]}), recipe=RECIPE, **outputs)
    before = contents(tmp_path)
    after_a_chunk(monkeypatch, stop)
    with pytest.raises(fault):
        fc.clean(source, recipe=RECIPE, chunk_rows=1000, **outputs)
    assert contents(tmp_path) == before
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("name", ["out.csv", "out.ndjson.gz", "out.parquet", "out.arrow", "out"])
def test_a_full_disk_is_a_clear_error(source, tmp_path, name):
    resource = pytest.importorskip("resource")
    fc.clean(pl.DataFrame({"x": [1]}), tmp_path / name, RECIPE)
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(fc.FastcleanError, match=r"cannot write .*too large"):
            fc.clean(source, tmp_path / name, RECIPE)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")
@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        ("os.kill(os.getpid(), signal.SIGINT)", 130, "Interrupted"),
        ("os.kill(os.getpid(), signal.SIGKILL)", -getattr(signal, "SIGKILL", 0), ""),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))", 1, "cannot write"),
    ],
)
def test_faults_on_the_command_line(source, tmp_path, fault, status, message):
    program = f"""
import os, resource, signal
from fastclean.cli import main
from fastclean.engine.progress import Progress
signal.signal(signal.SIGINT, signal.default_int_handler)
Progress.advance = lambda *_: {fault}
main()
"""
    RECIPE.save(tmp_path / "recipe.toml")
    (tmp_path / "out.csv").write_text("old")
    arguments = ["clean", source, tmp_path / "out.csv", "--recipe", tmp_path / "recipe.toml"]
    run = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )
    assert (run.returncode, "Traceback" in run.stderr) == (status, False)
    assert message in run.stderr
    assert ((tmp_path / "out.csv").read_text(), source.read_text()) == ("old", CONTENT)


@pytest.mark.parametrize(
    "change", [CONTENT + "1,1\n", CONTENT[:999], CONTENT.replace("7", "x")], ids=range(3)
)
def test_a_source_that_changes_is_an_error(source, tmp_path, monkeypatch, change):
    after_a_chunk(monkeypatch, lambda: source.write_text(change))
    with pytest.raises(fc.FastcleanError, match="changed while"):
        fc.clean(source, tmp_path / "out.csv", fc.Recipe(fc.Dedupe()), chunk_rows=1000)
    assert not (tmp_path / "out.csv").exists()


def test_no_output_may_name_an_input_or_another_output(source, tmp_path):
    (tmp_path / "link.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    (tmp_path / "parts").mkdir()
    for data, destination, changes in [
        (source, source, None),
        (source, tmp_path / "link.csv", None),
        (source, tmp_path / "hard.csv", None),
        (tmp_path / "i*.csv", source, None),
        (source, tmp_path, None),
        (source, tmp_path / "out.csv", source),
        (source, tmp_path / "out.csv", tmp_path / "parts/../out.csv"),
        (source, tmp_path / "parts", tmp_path / "parts/log.csv"),
    ]:
        with pytest.raises(fc.FastcleanError, match="Choose another path"):
            fc.clean(data, destination, RECIPE, changes=changes)
    assert source.read_text() == CONTENT


def test_only_a_folder_of_parts_is_replaced(source, tmp_path):
    fc.clean(source, tmp_path / "out", RECIPE, chunk_rows=5000)
    fc.clean(source, tmp_path / "out", RECIPE)
    assert pl.read_parquet(tmp_path / "out/*.parquet").height == 20_000
    (tmp_path / "out/mine.parquet").write_text("precious")
    before = contents(tmp_path)
    with pytest.raises(fc.FastcleanError, match=r"'mine\.parquet', which would be lost"):
        fc.clean(source, tmp_path / "out", RECIPE)
    assert contents(tmp_path) == before


@pytest.mark.skipif(sys.platform == "win32", reason="cannot swap two folders")
def test_a_folder_is_never_absent_while_it_is_replaced(source, tmp_path, monkeypatch):
    fc.clean(pl.DataFrame({"x": [1]}), tmp_path / "out", RECIPE)
    rename = Path.rename

    def watched(old, new):
        rename(old, new)
        assert (tmp_path / "out").exists()

    monkeypatch.setattr(Path, "rename", watched)
    fc.clean(source, tmp_path / "out", RECIPE)
    assert pl.read_parquet(tmp_path / "out/*.parquet").height == 20_000


def test_a_replaced_file_keeps_its_permissions_and_links(source, tmp_path):
    (tmp_path / "out.csv").touch(0o600)
    (tmp_path / "link.csv").symlink_to(tmp_path / "out.csv")
    fc.clean(source, tmp_path / "link.csv", RECIPE)
    assert stat.S_IMODE(os.lstat(tmp_path / "out.csv").st_mode) == 0o600
    assert (tmp_path / "out.csv").read_text() == CONTENT


def test_a_late_worker_cannot_write_into_a_folder_that_was_given_up(tmp_path):
    frame = pl.DataFrame({"x": [1]})
    sink = sink_for("parts")(tmp_path / "parts", frame.schema)
    with pytest.raises(MemoryError), sink.open():
        raise MemoryError
    with pytest.raises(FileNotFoundError):
        sink.encode(Edited(frame))
