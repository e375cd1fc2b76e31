"""Statistics by group, with few keys and many."""

import functools

import numpy as np
import polars as pl

import fastclean as fc
from benchmarks import data
from benchmarks.case import Case

VALUES = pl.exclude("key")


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
        functools.partial(data.zoned, groups=groups, text=text, columns=columns),
        {
            "fastclean": _our_mads,
            "polars": functools.partial(_polars_mads, "streaming"),
            "polars in memory": functools.partial(_polars_mads, "in-memory"),
        },
        target=2 if groups == 260 else 1,
        agree=_same_groups,
    )


CASES = [
    _median_and_mad(groups, text, columns)
    for groups in [3, 260, 100_000]
    for text in [False, True]
    for columns in [1, 4]
]
