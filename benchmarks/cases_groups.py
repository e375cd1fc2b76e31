"""Statistics by group, and the `clean` expressions."""

import functools

import numpy as np
import polars as pl

import fastclean as fc
from benchmarks import data
from benchmarks.case import Case, step_case

VALUES = pl.exclude("key")


def keyed(rows, seed, groups, text=False, columns=1):
    keys = pl.Series(np.random.default_rng([seed, 1]).integers(groups, size=rows))
    if text:
        keys = pl.Series([f"zone-{number:06}" for number in range(groups)])[keys]
    return data.numbers(rows, seed, columns).with_columns(key=keys)


def _our_mads(frame):
    [rule] = fc.Recipe(fc.MadOutliers(VALUES, by="key", min_group_rows=1)).fit(frame).rules
    found = rule.constants.grouped
    return rule.constants.keys.hstack(
        [found[name][kind].alias(name + kind) for kind in ["median", "mad"] for name in found]
    )


def _polars_mads(engine, frame):
    medians, mads = VALUES.median(), (VALUES - VALUES.median()).abs().median()
    grouped = (
        frame.lazy().group_by("key").agg(medians.name.suffix("median"), mads.name.suffix("mad"))
    )
    return grouped.collect(engine=engine)


def _same_groups(ours, theirs):
    theirs = theirs.sort("key")
    assert ours["key"].equals(theirs["key"])
    np.testing.assert_allclose(ours.drop("key"), theirs.drop("key"), rtol=1e-9, atol=1e-12)


def _median_and_mad(groups, text, columns):
    return Case(
        f"grouped median and MAD, {groups:,} {'text' if text else 'integer'} keys, "
        + ("1 column" if columns == 1 else f"{columns} columns"),
        functools.partial(keyed, groups=groups, text=text, columns=columns),
        {
            "fastclean": _our_mads,
            "polars": functools.partial(_polars_mads, "streaming"),
            "polars in memory": functools.partial(_polars_mads, "in-memory"),
        },
        target=2 if groups == 260 else 1,
        agree=_same_groups,
    )


def _expression(name, groups):
    deviation = (pl.col("x0") - pl.col("x0").median()).abs()
    flags = {
        "fastclean": pl.col("x0").clean.is_mad_outlier(),
        "polars": 0.6745 * deviation / deviation.median() > 3.5,
    }
    tools = {
        tool: functools.partial(_flagged, flag.over("key") if groups > 1 else flag)
        for tool, flag in flags.items()
    }
    return Case(name, functools.partial(keyed, groups=groups), tools, target=None)


def _flagged(flag, frame):
    return frame.select(flag.alias("flag"))


def _with_gaps(rows, seed):
    gap = pl.int_range(pl.len()) % 50 == 0
    return keyed(rows, seed, 260).with_columns(x0=pl.when(~gap).then("x0"))


CASES = [
    *(
        _median_and_mad(groups, text, columns)
        for groups in [3, 260, 100_000]
        for text in [False, True]
        for columns in [1, 4]
    ),
    step_case(
        "Impute by group",
        fc.Recipe(fc.Impute("x0", by="key")),
        _with_gaps,
        polars=lambda frame: frame.with_columns(VALUES.fill_null(VALUES.median().over("key"))),
        pandas=lambda frame: frame.assign(
            x0=frame["x0"].fillna(frame.groupby("key")["x0"].transform("median"))
        ),
    ),
    _expression("is_mad_outlier()", 1),
    _expression("is_mad_outlier() over 260 groups", 260),
]
