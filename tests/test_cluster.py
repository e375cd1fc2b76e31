import concurrent.futures as futures
import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from polars.testing import assert_frame_equal

import fastclean as fc
from benchmarks.data import repeating_trips

RECIPE = fc.Recipe(
    fc.Harmonize("state", vocabulary="us_states"),
    fc.Dedupe(),
    fc.MadOutliers(["dist", "dur"], action="null"),
    fc.IqrOutliers("lat", action="drop", by="pax"),
    fc.Impute(["dist", "dur"], strategy="median"),
    fc.Impute("tip", strategy="mode"),
    fc.ImputeLinear("fare", ["dist", "state"]),
    fc.Bin("fare"),
    fc.ClusterOutliers(["dist", "dur"]),
    fc.ImputeMice("temp", m=2, iterations=1, predictors=["lat"]),
)


def start(workers=2):
    return LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


@pytest.fixture(scope="module")
def client():
    with start() as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def trips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trips")
    [frame] = repeating_trips(60_000, seed=0)
    for number, part in enumerate(frame.iter_slices(10_000)):
        part.write_parquet(folder / f"{number}.parquet")
    return folder


def assert_same_files(folder, *names):
    for name in names:
        found, expected = (
            fc.scan(folder / f"{where}-{name}").collect() for where in ["far", "near"]
        )
        assert_frame_equal(found, expected, check_exact=True)


def test_a_cluster_gives_the_local_result(client, trips, tmp_path):
    near, far = (
        fc.clean(
            trips,
            tmp_path / f"{where}-out",
            RECIPE,
            tmp_path / f"{where}-log",
            tmp_path / f"{where}.html",
            **options,
        )
        for where, options in [("near", {}), ("far", {"executor": client, "temp_dir": tmp_path})]
    )
    assert_same_files(tmp_path, "out", "log")
    assert_frame_equal(far.summary(), near.summary())
    assert far.notes[:-1] == near.notes and "ran on this machine" in far.notes[-1]
    assert len([*tmp_path.iterdir()]) == 6
    assert set(client.run(pl.thread_pool_size).values()) == {1}


def test_queries_run_on_a_cluster(client, trips):
    for query in [
        lambda **options: fc.quantiles(trips, ["dist", "tip"], [0.1, 0.5], by="state", **options),
        lambda **options: fc.regress(trips, "fare", ["dist", "dur"], **options),
        lambda **options: fc.profile(trips, **options).columns,
        lambda **options: fc.duplicates(trips, "id", **options),
        lambda **options: fc.missing_patterns(trips, **options),
    ]:
        assert_frame_equal(query(executor=client), query())


def test_the_command_line_takes_a_scheduler(client, trips, tmp_path):
    fc.scan(trips).sink_csv(tmp_path / "in.csv")
    recipe = fc.Recipe(*RECIPE.steps[1:3])
    recipe.save(tmp_path / "recipe.toml")
    arguments = ["in.csv", "far-out.csv", "--recipe", "recipe.toml", "--chunk-rows", "9000"]
    command = [sys.executable, "-m", "fastclean", "clean", *arguments]
    subprocess.run([*command, "--scheduler", client.scheduler.address], cwd=tmp_path, check=True)
    fc.clean(tmp_path / "in.csv", tmp_path / "near-out.csv", recipe)
    assert (tmp_path / "far-out.csv").read_bytes() == (tmp_path / "near-out.csv").read_bytes()


def test_an_input_that_cannot_be_split_gets_a_note(client, tmp_path):
    pl.DataFrame({"x": [1, 1]}).write_csv(tmp_path / "in.csv.gz", compression="gzip")
    result = fc.clean(
        tmp_path / "in.csv.gz", tmp_path / "out", fc.Recipe(fc.Dedupe()), executor=client
    )
    assert result.rows_out == 1 and len(result.notes) == 1
    assert "cannot be split" in result.notes[0]


def test_workers_must_match_and_see_the_files(client, trips, tmp_path):
    def pretend(version):
        sys.modules["polars"].__version__ = version

    def hide(path):
        real = Path.exists
        Path.exists = lambda self: setattr(Path, "exists", real) or (self != path and real(self))

    def clean():
        fc.clean(trips, tmp_path / "out", RECIPE, executor=client)

    client.run(pl.thread_pool_size)
    client.run(pretend, "0.1")
    try:
        with pytest.raises(fc.FastcleanError, match=r"has polars 0\.1"):
            clean()
    finally:
        client.run(pretend, pl.__version__)
    client.run(hide, trips / "0.parquet")
    with pytest.raises(fc.FastcleanError, match=r"cannot see .*0\.parquet"):
        clean()
    assert not [*tmp_path.iterdir()]


class Twice(futures.ThreadPoolExecutor):
    def submit(self, task):
        return super().submit(lambda: (task(), task())[1])


def test_tasks_can_run_twice(trips, tmp_path):
    fc.clean(trips, tmp_path / "near-out", RECIPE, tmp_path / "near-log")
    with Twice(2) as executor:
        fc.clean(trips, tmp_path / "far-out", RECIPE, tmp_path / "far-log", executor=executor)
    assert_same_files(tmp_path, "out", "log")


@pytest.mark.parametrize("after", [3, 12])
def test_a_killed_worker_changes_nothing(client, trips, tmp_path, after):
    class Die(WorkerPlugin):
        finished = 0

        def transition(self, key, start, finish, **_):
            self.finished += start == "executing"
            if self.finished >= after and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os.kill(os.getpid(), signal.SIGKILL)

    recipe = fc.Recipe(*RECIPE.steps[1:3])
    client.wait_for_workers(2)
    client.register_plugin(Die(), name="die")
    fc.clean(trips, tmp_path / "far-out", recipe, executor=client, chunk_rows=3000)
    client.wait_for_workers(2)
    client.unregister_worker_plugin("die")
    fc.clean(trips, tmp_path / "near-out", recipe)
    assert (tmp_path / "died").exists()
    assert_same_files(tmp_path, "out")


def test_any_process_pool_but_a_forked_one(trips):
    with futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert fc.quantiles(trips, "dist", 0.3, executor=pool).equals(
            fc.quantiles(trips, "dist", 0.3)
        )
    with (
        futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool,
        pytest.raises(fc.FastcleanError, match="spawn"),
    ):
        fc.quantiles(trips, "dist", 0.3, executor=pool)
