"""How often 95% intervals hold the truth: `python -m benchmarks.interval_coverage [TRIALS]`.

The model is y = 1 + x + z / 2 + noise. Both predictors have gaps, x the more often the larger
y is, so the data is missing at random and the complete cases are biased.
"""

import sys
import warnings
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

import fastclean as fc

TRUTH = {"intercept": 1.0, "x": 1.0, "z": 0.5}
ROWS = 300
STEEPNESS = {"among the donors": 0.7, "beyond the donors": 4.0}
"""How sharply the chance of a gap in x rises with y, by where that puts the gaps."""


@dataclass(frozen=True)
class Outcome:
    coverage: float
    bias: float


def sample(trial: int, steepness: float) -> pl.DataFrame:
    random = np.random.default_rng(trial)
    x, own, noise = random.normal(size=(3, ROWS))
    z = (x + np.sqrt(3) * own) / 2
    y = TRUTH["intercept"] + TRUTH["x"] * x + TRUTH["z"] * z + noise
    x[random.random(ROWS) < expit(steepness * (y - 1.5))] = np.nan
    z[random.random(ROWS) < 0.15] = np.nan
    return pl.DataFrame({"x": x, "z": z, "y": y})


def intervals(frame: pl.DataFrame, method: str, seed: int) -> pl.DataFrame:
    if method == "complete cases":
        table = fc.regress(frame.drop_nans(), "y", ["x", "z"])
        estimate, margin = pl.col("estimate"), 1.96 * pl.col("std_error")
        return table.with_columns(ci_low=estimate - margin, ci_high=estimate + margin)
    fitted = fc.Recipe(fc.ImputeMice(method=method, seed=seed)).fit(frame)
    return fc.pool(fitted.imputations(frame), "y", ["x", "z"])


def simulate(method: str, trials: int, gaps: str = "among the donors") -> dict[str, Outcome]:
    tables = pl.concat(intervals(sample(t, STEEPNESS[gaps]), method, t) for t in range(trials))
    truth = pl.col("term").replace_strict(TRUTH)
    outcomes = tables.group_by("term", maintain_order=True).agg(
        coverage=truth.is_between("ci_low", "ci_high").mean(),
        bias=(pl.col("estimate") - truth).mean(),
    )
    return {term: Outcome(coverage, bias) for term, coverage, bias in outcomes.rows()}


def main(trials: int = 1000) -> bool:
    """Print the table, and say whether "norm" covered 93 to 97% of the time throughout."""
    warnings.simplefilter("ignore", fc.FastcleanWarning)
    print(f"| Gaps | Method | {' | '.join(TRUTH)} |\n{'|---' * (2 + len(TRUTH))}|")
    met = True
    for gaps in STEEPNESS:
        for method in ["complete cases", "norm", "pmm"]:
            outcomes = simulate(method, trials, gaps).values()
            cells = " | ".join(f"{each.coverage:.1%} ({each.bias:+.3f})" for each in outcomes)
            print(f"| {gaps} | {method} | {cells} |", flush=True)
            met &= method != "norm" or all(0.93 <= each.coverage <= 0.97 for each in outcomes)
    return met


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else 1)
