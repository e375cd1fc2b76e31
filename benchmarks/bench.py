"""The one benchmark, which `run.py` repeats for each case and tool."""

import gc
import threading
import time

import polars as pl
import psutil
import pytest

from benchmarks.case import is_ours, same_values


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
    if seconds < 10 * run.options.seconds:
        least = 3 if seconds < 2.5 * run.options.seconds else 1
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
