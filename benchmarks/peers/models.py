"""What both peers would leave to NumPy."""

import numpy as np


def least_squares(predictors, response):
    """The estimates, with the intercept first, and their variances."""
    design = np.insert(predictors, 0, 1, axis=1)
    estimates, [squares], *_ = np.linalg.lstsq(design, response)
    spread = squares / (len(design) - len(estimates))
    return estimates, spread * np.diag(np.linalg.inv(design.T @ design))


def pooled(fits):
    estimates, variances = map(np.array, zip(*fits))
    between = estimates.var(axis=0, ddof=1) * (1 + 1 / len(estimates))
    return estimates.mean(axis=0), variances.mean(axis=0) + between
