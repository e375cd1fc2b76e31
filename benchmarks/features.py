"""Every step and function, with its data. `peers` has the same work in pandas and Polars."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np
import polars as pl

import fastclean as fc
from benchmarks import data, peers
from benchmarks.case import Case, as_polars, same_values

EACH, VALUES, PREDICTORS = pl.all(), pl.exclude("key"), pl.selectors.starts_with("x")


@dataclasses.dataclass(frozen=True)
class Feature:
    name: str
    peer: str
    """The function that does this in each module of `peers` that has one."""
    data: Callable
    """Takes the rows, a seed and, optionally, the columns."""
    work: fc.Step | Callable
    """A step, or a function of any data."""
    expression: pl.Expr | None = None
    """What `with_columns` takes to do the step."""
    command: Callable | None = None
    """For a function that the command line has: its arguments there, from the columns' names."""
    agree: Callable = same_values
    most_columns: int = 10_000

    @functools.cached_property
    def recipe(self):
        return fc.Recipe(self.work) if isinstance(self.work, fc.Step) else None

    @property
    def ours(self):
        return self.recipe.fit_transform if self.recipe else self.work

    @property
    def peers(self):
        found = {
            tool: getattr(peers.library(tool), self.peer, None) for tool in ["polars", "pandas"]
        }
        return {tool: function for tool, function in found.items() if function}

    def case(self, peers=(), **options):
        """On a DataFrame."""
        tools = {"fastclean": self.ours, **self.peers, **dict(peers)}
        own = {"agree": self.agree, "most_columns": self.most_columns}
        return Case(self.name, self.data, tools, **own | options)


def _flags(expression, kind):
    return expression.name.suffix(f"_{kind}_outlier")


def _same_rows(*both):
    same_values(*(as_polars(frame).sort(EACH) for frame in both))


def _as_tight(ours, theirs):
    """One start, as the peer makes, may find worse clusters."""
    ours, theirs = ((frame["cluster_distance"] ** 2).mean() for frame in [ours, theirs])
    assert ours <= 1.001 * theirs


def _same_covariances(*both):
    """The draws differ, so compare what they should preserve."""
    np.testing.assert_allclose(*(np.cov(frame.to_numpy().T) for frame in both), atol=0.1)


def _same_quantiles(ours, theirs):
    same_values(ours["value"].reshape((-1, len(peers.SHARES))), theirs)


def _same_model(ours, theirs):
    same_values([ours["estimate"], ours["std_error"] ** 2], theirs)


def _profile(table):
    found = fc.profile(table)
    return found.columns.select("missing", findings=found.findings.height)


def _pool_command(names):
    predictors = ",".join(name for name in names if name.startswith("x"))
    return ["pool", "--response", "y", "--predictors", predictors]


_STEPS = [
    Feature("Dedupe", "dedupe", data.repeats, fc.Dedupe()),
    Feature(
        "MadOutliers", "mad", data.numbers, fc.MadOutliers(EACH),
        _flags(EACH.clean.is_mad_outlier(), "mad"),
    ),
    Feature(
        "MadOutliers by group", "mad_by_group", data.zoned, fc.MadOutliers(VALUES, by="key"),
        _flags(VALUES.clean.is_mad_outlier().over("key"), "mad"),
    ),
    Feature(
        "IqrOutliers", "iqr", data.numbers, fc.IqrOutliers(EACH),
        _flags(EACH.clean.is_iqr_outlier(), "iqr"),
    ),
    Feature(
        "SigmaOutliers", "sigma", data.numbers, fc.SigmaOutliers(EACH),
        _flags(EACH.clean.is_sigma_outlier(), "sigma"),
    ),
    Feature("Cap", "cap", data.numbers, fc.Cap(EACH), EACH.clean.cap()),
    Feature("ValidRange", "valid_range", data.numbers, fc.ValidRange(EACH, lower=0, upper=3)),
    Feature("JointMadOutliers", "joint_mad", data.numbers, fc.JointMadOutliers(EACH)),
    Feature(
        "ClusterOutliers", "clusters", data.blobs, fc.ClusterOutliers(EACH, k=peers.CLUSTERS),
        agree=_as_tight,
    ),
    Feature("MarkMissing", "mark_missing", data.coded, fc.MarkMissing(EACH, peers.CODE)),
    Feature("ToNumber", "to_number", data.prices, fc.ToNumber(EACH)),
    Feature("DropMissing", "drop_missing", data.repeats, fc.DropMissing()),
    Feature("Impute, median", "impute_median", data.gappy, fc.Impute(EACH), EACH.clean.impute()),
    Feature(
        "Impute, mean", "impute_mean", data.gappy, fc.Impute(EACH, strategy="mean"),
        EACH.clean.impute("mean"),
    ),
    Feature(
        "Impute, mode", "impute_mode", data.gappy_states, fc.Impute(EACH, strategy="mode"),
        EACH.clean.impute("mode"),
    ),
    Feature(
        "Impute by group", "impute_by_group", data.gappy_zoned, fc.Impute(VALUES, by="key"),
        VALUES.clean.impute().over("key"),
    ),
    Feature("ImputeLinear", "impute_linear", data.regression, fc.ImputeLinear("y", PREDICTORS)),
    Feature(
        "ImputeMice", "impute_mice", functools.partial(data.correlated, columns=4),
        fc.ImputeMice(m=1, iterations=peers.ITERATIONS), agree=_same_covariances,
        most_columns=50,  # on hundreds, the peer takes hours
    ),
    Feature("Bin, equal depth", "bin_depth", data.numbers, fc.Bin(EACH)),
    Feature("Bin, equal width", "bin_width", data.numbers, fc.Bin(EACH, strategy="width")),
    Feature("Bin, given edges", "bin_edges", data.numbers, fc.Bin(EACH, edges=peers.EDGES)),
    Feature("Bin, means", "bin_mean", data.numbers, fc.Bin(EACH, output="mean")),
    Feature("Bin, medians", "bin_median", data.numbers, fc.Bin(EACH, output="median")),
    Feature(
        "Harmonize, vocabulary", "harmonize_states", data.states,
        fc.Harmonize(EACH, vocabulary="us_states"),
    ),
    Feature("Harmonize, commonest", "harmonize_commonest", data.products, fc.Harmonize(EACH)),
]  # fmt: skip

_FUNCTIONS = [
    Feature(
        "quantiles", "quantiles", data.numbers,
        lambda table: fc.quantiles(table, EACH, peers.SHARES), agree=_same_quantiles,
    ),
    Feature(
        "missing_patterns", "missing_patterns", data.repeats, fc.missing_patterns, agree=_same_rows
    ),
    Feature("duplicates", "duplicates", data.customers, lambda table: fc.duplicates(table, "id")),
    Feature(
        "profile", "profile", data.repeats, _profile, command=lambda _: ["profile"],
        agree=lambda ours, theirs: same_values(ours["missing"], theirs[0]),
    ),
    Feature(
        "regress", "regress", data.regression, lambda table: fc.regress(table, "y", PREDICTORS),
        agree=_same_model,
    ),
    Feature(
        "pool", "pool", data.imputations, lambda table: fc.pool(table, "y", PREDICTORS),
        command=_pool_command, agree=_same_model,
    ),
]  # fmt: skip

FEATURES = {feature.name: feature for feature in _STEPS + _FUNCTIONS}
