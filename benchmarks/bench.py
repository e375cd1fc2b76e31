"""The one benchmark, which `run.py` repeats for each case and tool."""

import gc
import threading
import time

import polars as pl
import psutil
import pytest

_ONCE_IS_ENOUGH = 20  # seconds


def test_case(benchmark, run, case, tool):
    data = run.data_for(case)
    if tool != "fastclean" and run.answer is None:
        pytest.skip("fastclean gave no answer to compare with")
    given, work = case.input_for(tool, data), case.tools[tool]
    if tool == "fastclean" and isinstance(data, pl.DataFrame):
        work(given)  # load the kernels, which would count as this case's memory
    answer, seconds, peak = _watched(work, given)
    if tool == "fastclean":
        run.answer = answer
    else:
        case.agree(run.answer, answer)
    peak = getattr(answer, "peak_bytes", peak)
    del answer
    if seconds < _ONCE_IS_ENOUGH:
        least = 3 if seconds < _ONCE_IS_ENOUGH / 4 else 1
        rounds = min(max(int(run.options.seconds / seconds), least), 200)
        benchmark.pedantic(work, [given], rounds=rounds)
        seconds = benchmark.stats.stats.median
    run.record(case, tool, data, seconds, peak)


def _watched(work, given):
    """The answer, the seconds taken, and how far resident memory rose."""
    gc.collect()
    process, done = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss]

    def watch():
        while not done.wait(0.002):
            seen.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        started = time.perf_counter()
        return work(given), time.perf_counter() - started, max(seen) - seen[0]
    finally:
        done.set()
        watcher.join()
