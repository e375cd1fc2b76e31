"""Tests of estimates, and Rubin's rules for pooling them."""

import math

import numpy as np
from scipy import special

from fastclean.columns.axis import Floats


def significance(estimates: Floats, variances: Floats, df: Floats | float) -> dict[str, Floats]:
    """Two-sided t tests against zero. With infinite `df` they are z tests."""
    errors = np.sqrt(variances)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = estimates / errors
    return {
        "estimate": estimates,
        "std_error": errors,
        "statistic": statistics,
        "p_value": 2 * special.stdtr(df, -np.abs(statistics)),
    }


def pooled(estimates: Floats, variances: Floats, df_complete: float) -> dict[str, Floats]:
    """From one row for each imputation, with Barnard and Rubin's degrees of freedom."""
    m = len(estimates)
    within = variances.mean(axis=0)
    between = (1 + 1 / m) * (estimates - estimates[0]).var(axis=0, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        riv = np.where(between == 0, 0, between / within)
        share = np.where(between == 0, 0, between / (within + between))
        inverse_df = share**2 / (m - 1)
        if math.isfinite(df_complete):
            inverse_df += np.divide(df_complete + 3, (df_complete + 1) * df_complete * (1 - share))
        df = 1 / inverse_df
    table = significance(estimates.mean(axis=0), within + between, df)
    margin = special.stdtrit(df, 0.975) * table["std_error"]
    return table | {
        "df": df,
        "ci_low": table["estimate"] - margin,
        "ci_high": table["estimate"] + margin,
        "riv": riv,
        "lambda": share,
        "fmi": share + (1 - share) * 2 / (df + 3),
    }
