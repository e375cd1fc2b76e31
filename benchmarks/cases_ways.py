"""Every feature through every way in."""

import dataclasses
import functools
import subprocess
import sys
from pathlib import Path

import pandas as pd
import polars as pl

import fastclean as fc
from benchmarks import peers
from benchmarks.case import Case
from benchmarks.cases_files import File, trip_file
from benchmarks.features import FEATURES


def _case(feature, medium, tools, **changes):
    named = {"name": f"{feature.name}, {medium}", "feature": feature.name, "tools": tools}
    return dataclasses.replace(feature.case(target=None, suite="ways"), **named | changes)


def _in_memory(feature):
    def lazily(frame):
        answer = feature.ours(frame.lazy())
        return answer.collect() if feature.recipe else answer

    ways = {"DataFrame": feature.ours, "LazyFrame": lazily, "pandas": feature.ours}
    if feature.expression is not None:
        ways["expression"] = lambda frame: frame.with_columns(feature.expression)
    tools = {f"fastclean {way}": work for way, work in ways.items()}
    return _case(feature, "in memory", tools | feature.peers)


def _as_file(feature, tool, frame):
    file = File()
    file.path = Path(file.folder.name, "in.parquet")
    frame.write_parquet(file.path)
    if feature.recipe:
        fc.Recipe(feature.work.bind(frame.schema)).save(file.path.with_suffix(".toml"))
    return file


def _on_files(feature, medium, tools, agree):
    """Its tools take a source and, for a step, a destination."""

    def run(tool, file):
        if not feature.recipe:
            return tool(file.path)
        tool(file.path, file.path.with_stem("out"))
        return file  # whose folder lasts as long as it does

    def same_output(*both):
        feature.agree(*(pl.read_parquet(file.path.with_stem("out")) for file in both))

    return _case(
        feature,
        medium,
        {name: functools.partial(run, tool) for name, tool in tools.items()},
        agree=same_output if feature.recipe else agree,
        prepare=functools.partial(_as_file, feature),
    )


def _from_file(feature):
    ours = functools.partial(fc.clean, recipe=feature.recipe) if feature.recipe else feature.work
    theirs = {tool: functools.partial(peers.on_file, tool, feature.peer) for tool in feature.peers}
    return _on_files(feature, "Parquet", {"fastclean file": ours} | theirs, feature.agree)


def _module(*arguments):
    command = [sys.executable, "-m", *arguments]
    subprocess.run(command, check=True, capture_output=True, cwd=Path(__file__).parents[1])


def _from_shell(feature):
    """What a function prints is not compared, since `_from_file` compares the same call."""

    def ours(source, *destination):
        if destination:
            _module(
                "fastclean", "clean", source, *destination, "--recipe", source.with_suffix(".toml")
            )
        else:
            _module("fastclean", *feature.command(pl.read_parquet_schema(source)), source)

    script = functools.partial(_module, "benchmarks.peers")
    theirs = {tool: functools.partial(script, tool, feature.peer) for tool in feature.peers}
    return _on_files(feature, "command line", {"fastclean CLI": ours} | theirs, lambda *_: None)


_SCAN = Case(
    "scan, CSV",
    functools.partial(trip_file, ".csv"),
    {
        "fastclean file": lambda file: fc.scan(file.path).collect(),
        "polars": lambda file: pl.read_csv(file.path, try_parse_dates=True),
        "pandas": lambda file: pd.read_csv(file.path, engine="pyarrow"),
    },
    target=None,
    suite="ways",
    prepare=lambda _, file: file,
    feature="scan",
)

CASES = [
    *(
        way(feature)
        for feature in FEATURES.values()
        for way in [_in_memory, _from_file, _from_shell]
        if way is not _from_shell or feature.recipe or feature.command
    ),
    _SCAN,
]
