"""Each feature in pandas, with scikit-learn where its users would reach for that."""

import numpy as np
import pandas as pd

from benchmarks.peers import CLUSTERS, CODE, EDGES, ITERATIONS, SHARES, STATES, models

read = pd.read_parquet


def write(frame, path):
    frame.to_parquet(path, compression="zstd", index=False)


def _flagged(frame, flags, kind):
    return frame.join(flags.add_suffix(f"_{kind}_outlier"))


def _each(frame, function):
    return pd.DataFrame({name: function(column) for name, column in frame.items()}, copy=False)


def dedupe(frame):
    return frame.drop_duplicates()


def mad(frame):
    deviations = (frame - frame.median()).abs()
    return _flagged(frame, deviations > 3.5 * deviations.median() / 0.6745, "mad")


def mad_by_group(frame):
    deviations = (frame.drop(columns="key") - frame.groupby("key").transform("median")).abs()
    mads = deviations.groupby(frame["key"]).transform("median")
    return _flagged(frame, 0.6745 * deviations > 3.5 * mads, "mad")


def iqr(frame):
    q1, q3 = frame.quantile([0.25, 0.75]).to_numpy()
    return _flagged(frame, (frame < q1 - 1.5 * (q3 - q1)) | (frame > q3 + 1.5 * (q3 - q1)), "iqr")


def sigma(frame):
    return _flagged(frame, (frame - frame.mean()).abs() > 3 * frame.std(), "sigma")


def cap(frame):
    low, high = frame.quantile([0.01, 0.99]).to_numpy()
    return frame.clip(low, high, axis=1)


def valid_range(frame):
    return _flagged(frame, (frame < 0) | (frame > 3), "range")


def joint_mad(frame):
    distance = np.linalg.norm(frame - frame.median(), axis=1)
    return frame.assign(joint_outlier=distance > 3.5 * np.median(distance) / 0.6745)


def clusters(frame):
    from sklearn.cluster import KMeans

    standard = ((frame - frame.mean()) / frame.std()).to_numpy()
    distance = KMeans(CLUSTERS, n_init=1, random_state=0).fit_transform(standard).min(axis=1)
    far = distance > 2.5 * np.sqrt(frame.shape[1] / 3)
    return frame.assign(cluster_distance=distance, cluster_outlier=far)


def mark_missing(frame):
    return frame.mask(frame == CODE)


def to_number(frame):
    def number(text):
        return text.str.removeprefix("$").str.replace(",", "", regex=False).astype(float)

    return _each(frame, number)


def drop_missing(frame):
    return frame.dropna()


def impute_median(frame):
    return frame.fillna(frame.median())


def impute_mean(frame):
    return frame.fillna(frame.mean())


def impute_mode(frame):
    return frame.fillna(frame.mode().iloc[0])


def impute_by_group(frame):
    return frame.fillna(frame.groupby("key").transform("median"))


def impute_linear(frame):
    from sklearn.linear_model import LinearRegression

    gaps, names, filled = frame["y"].isna(), frame.columns.drop("y"), frame.copy(deep=False)
    model = LinearRegression().fit(frame.loc[~gaps, names], frame.loc[~gaps, "y"])
    filled.loc[gaps, "y"] = model.predict(frame.loc[gaps, names])
    return filled


def impute_mice(frame):
    from sklearn.impute import IterativeImputer

    imputer = IterativeImputer(sample_posterior=True, max_iter=ITERATIONS, random_state=0)
    return imputer.set_output(transform="pandas").fit_transform(frame)


def _binned(frame, function):
    return frame.join(_each(frame, function).add_suffix("_bin"))


def bin_depth(frame):
    return _binned(frame, lambda values: pd.qcut(values, 4, labels=False))


def bin_width(frame):
    return _binned(frame, lambda values: pd.cut(values, 4, labels=False))


def bin_edges(frame):
    return _binned(frame, lambda values: pd.cut(values, [-np.inf, *EDGES, np.inf], labels=False))


def bin_mean(frame, statistic="mean"):
    return _binned(frame, lambda x: x.groupby(pd.qcut(x, 4, labels=False)).transform(statistic))


def bin_median(frame):
    return bin_mean(frame, "median")


def harmonize_states(frame):
    return _each(frame, lambda text: text.str.strip().str.lower().map(STATES))


def harmonize_commonest(frame):
    def commonest(text):
        spellings = text.value_counts().index.to_series()
        return text.map(spellings.groupby(spellings.str.strip().str.lower()).transform("first"))

    return _each(frame, commonest)


def quantiles(frame):
    return frame.quantile(SHARES).to_numpy().T


def missing_patterns(frame):
    return frame.isna().value_counts().rename("rows").reset_index()


def duplicates(frame):
    groups = frame[frame.duplicated("id", keep=False)].groupby("id", sort=False)
    differs = groups.nunique(dropna=False) > 1
    conflicts = [differs.columns.to_numpy()[row].tolist() for row in differs.to_numpy()]
    found = groups.size().rename("rows").reset_index().assign(conflicts=conflicts)
    return found.sort_values("rows", ascending=False, kind="stable")


def profile(frame):
    """Only part of a profile: it looks for no outliers, codes or spellings."""
    described = frame.describe(), frame.nunique(), missing_patterns(frame), frame.duplicated().sum()
    return frame.isna().sum(), described


def regress(frame):
    complete = frame.dropna()
    return models.least_squares(complete.drop(columns="y").to_numpy(), complete["y"].to_numpy())


def pool(frame):
    parts = frame.drop(columns="imputation").groupby(frame["imputation"])
    return models.pooled(regress(part) for _, part in parts)
