"""The one benchmark, which `run.py` repeats for each case and tool."""

import contextlib
import gc
import threading
import time

import polars as pl
import psutil
import pytest

from benchmarks.case import is_ours, same_values

_SHORT = 1.5  # seconds; a first run this short may be mostly the touching of fresh memory


def test_case(benchmark, run, case, tool):
    data = run.data_for(case)
    first = tool == next(iter(case.tools))
    if not first and case.name not in run.answers:
        pytest.skip("fastclean gave no answer to compare with")
    given, work = case.input_for(tool, data), case.tools[tool]
    if first and isinstance(data, pl.DataFrame):
        work(given)  # load the kernels, which would count as this case's memory
    answer, seconds, peak = _watched(work, given)
    if first:
        run.answers = {case.name: answer}
    else:
        (same_values if is_ours(tool) else case.agree)(run.answers[case.name], answer)
    peak = getattr(answer, "peak_bytes", peak)
    del answer
    if seconds < max(10 * run.options.seconds, _SHORT):
        least = 3 if seconds < max(2.5 * run.options.seconds, _SHORT) else 1
        rounds = min(max(int(run.options.seconds / seconds), least), 200)
        benchmark.pedantic(work, [given], rounds=rounds)
        seconds = benchmark.stats.stats.median
    run.record(case, tool, data, seconds, peak)


def _watched(work, given):
    """The answer, the seconds taken, and how far resident memory rose, here or in a child."""
    gc.collect()
    process, done = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss]

    def watch():
        children = []
        while not done.wait(0.002):
            if len(seen) == 25:  # once, since the search is slow
                children = process.children()
            with contextlib.suppress(psutil.NoSuchProcess):
                seen.append(sum(each.memory_info().rss for each in [process, *children]))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        started = time.perf_counter()
        return work(given), time.perf_counter() - started, max(seen) - seen[0]
    finally:
        done.set()
        watcher.join()
