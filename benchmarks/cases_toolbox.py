"""Ranges, gaps, duplicates, bins and labels: as fast as Polars, and twice as fast as pandas."""

import functools

import numpy as np
import pandas as pd
import polars as pl

import fastclean as fc
from benchmarks import data
from benchmarks.case import Case, same_values, step_case

X = [f"x{i}" for i in range(4)]
GAPPY = ["fare", "tip", "temp"]
EDGES = [-1.0, 0.0, 0.25, 0.5, 1.0, 2.0, 4.0]
STATES = {"oh": "Ohio", "ca": "California", "ny": "New York", "tx": "Texas"}
STATES |= {name.lower(): name for name in STATES.values()}


def case(name, step, rows, **peers):
    return step_case(name, fc.Recipe(step), rows, pandas_target=2, **peers)


def coded(rows, seed):
    return data.trips(rows, seed).select(pl.col(GAPPY).fill_null(-200))


def prices(rows, seed):
    cents = pl.Series(np.random.default_rng(seed).integers(10**5, 10**8, rows)).cast(pl.String)
    parts = cents.str.head(-5), cents.str.slice(-5, 3), cents.str.tail(2)
    return pl.select(price=pl.format("${},{}.{}", *parts))


def states(rows, seed):
    return data.trips(rows, seed).select("state")


def products(rows, seed):
    """A thousand labels, each in three spellings."""
    random = np.random.default_rng(seed)
    names = [form.format(i) for form in ["Item {}", "ITEM {}", " item {}"] for i in range(1000)]
    forms = random.choice(3, rows, p=[0.8, 0.1, 0.1])
    return pl.Series("product", names)[1000 * forms + random.integers(1000, size=rows)].to_frame()


def customers(rows, seed):
    """3% of rows repeat an id, half of them with another fare."""
    frame = pl.concat(data.repeating_trips(rows, seed), rechunk=True)
    fare = pl.col("fare") + pl.int_range(pl.len()) % 2
    return frame.select("id", "zone", "state", "dist", fare)


def _polars_sigma(frame):
    means, sds = frame.mean().row(0), frame.std().row(0)
    return frame.with_columns(
        (~pl.col(name).is_between(mean - 3 * sd, mean + 3 * sd)).alias(f"{name}_sigma_outlier")
        for name, mean, sd in zip(X, means, sds)
    )


def _pandas_sigma(frame):
    return frame.join(((frame - frame.mean()).abs() > 3 * frame.std()).add_suffix("_sigma_outlier"))


def _polars_joint(frame):
    squares = [(pl.col(name) - median) ** 2 for name, median in zip(X, frame.median().row(0))]
    distance = frame.lazy().select(sum(squares[1:], squares[0]).sqrt()).collect().to_series()
    return frame.with_columns(joint_outlier=distance > 3.5 * distance.median() / 0.6745)


def _pandas_joint(frame):
    distance = np.linalg.norm(frame - frame.median(), axis=1)
    return frame.assign(joint_outlier=distance > 3.5 * np.median(distance) / 0.6745)


def _polars_range(frame):
    inside = pl.all().is_between(0, 3) | pl.all().is_nan()
    return frame.with_columns((~inside).fill_null(False).name.suffix("_range_outlier"))


def _polars_complete(frame):
    gaps = pl.any_horizontal(pl.all().is_null(), pl.selectors.float().is_nan())
    return frame.lazy().filter(~gaps).collect()


def _polars_patterns(frame):
    gaps = frame.lazy().select(
        pl.col(name).is_nan().fill_null(True) if dtype.is_float() else pl.col(name).is_null()
        for name, dtype in frame.schema.items()
    )
    return gaps.group_by(pl.all()).len("rows").collect()


def _polars_duplicates(frame):
    others = frame.columns[1:]
    groups = frame.lazy().filter(pl.col("id").is_duplicated()).group_by("id", maintain_order=True)
    differing = [pl.when(pl.col(name) > 1).then(pl.lit(name)) for name in others]
    return (
        groups.agg(pl.col(others).n_unique(), rows=pl.len())
        .select("id", "rows", conflicts=pl.concat_list(differing).list.drop_nulls())
        .sort("rows", descending=True, maintain_order=True)
        .collect()
    )


def _pandas_duplicates(frame):
    groups = frame[frame.duplicated("id", keep=False)].groupby("id", sort=False)
    differs = groups.nunique(dropna=False) > 1
    conflicts = [differs.columns.to_numpy()[row].tolist() for row in differs.to_numpy()]
    found = groups.size().rename("rows").reset_index().assign(conflicts=conflicts)
    return found.sort_values("rows", ascending=False, kind="stable")


def _same_rows(*both):
    frames = (pl.from_pandas(f) if isinstance(f, pd.DataFrame) else f for f in both)
    same_values(*(frame.sort(pl.all()) for frame in frames))


def _polars_bins(edges_of, frame):
    return frame.with_columns(
        pl.col(name).bin_intervals(edges, labels=False, right_closed=True).alias(f"{name}_bin")
        for name, edges in zip(X, edges_of(frame))
    )


def _quartiles(frame):
    return frame.select(pl.all().quantile([0.25, 0.5, 0.75], "linear")).row(0)


def _quarters(frame):
    ends = zip(frame.min().row(0), frame.max().row(0))
    return [np.linspace(low, high, 5)[1:-1].tolist() for low, high in ends]


def _pandas_bins(cut, bins, frame):
    return frame.assign(**{f"{name}_bin": cut(frame[name], bins, labels=False) for name in X})


def _polars_smooth(statistic, frame):
    binned = _polars_bins(_quartiles, frame)

    def smoothed(name):
        centres = binned.group_by(f"{name}_bin").agg(getattr(pl.col(name), statistic)())
        return centres.sort(f"{name}_bin")[name].gather(binned[f"{name}_bin"]).alias(f"{name}_bin")

    return frame.with_columns(map(smoothed, X))


def _pandas_smooth(statistic, frame):
    def smoothed(values):
        return values.groupby(pd.qcut(values, 4, labels=False)).transform(statistic)

    return frame.assign(**{f"{name}_bin": smoothed(frame[name]) for name in X})


def _polars_states(frame):
    spellings = frame["state"].unique()
    labels = spellings.str.strip_chars().str.to_lowercase().replace(STATES)
    return frame.lazy().with_columns(pl.col("state").replace(spellings, labels)).collect()


def _polars_products(frame):
    counts = frame.lazy().group_by("product").len().sort("len", descending=True).collect()
    key = pl.col("product").str.strip_chars().str.to_lowercase()
    labels = counts.select(pl.col("product").first().over(key)).to_series()
    replaced = pl.col("product").replace_strict(counts["product"], labels)
    return frame.lazy().with_columns(replaced).collect()


def _pandas_products(frame):
    spellings = frame["product"].value_counts().index.to_series()
    labels = spellings.groupby(spellings.str.strip().str.lower()).transform("first")
    return frame.assign(product=frame["product"].map(labels))


def _polars_prices(frame):
    digits = pl.col("price").str.strip_prefix("$").str.replace_all(",", "", literal=True)
    return frame.lazy().with_columns(digits.cast(pl.Float64)).collect()


def _pandas_prices(frame):
    digits = frame["price"].str.removeprefix("$").str.replace(",", "", regex=False)
    return frame.assign(price=digits.astype(float))


CASES = [
    case(
        "sigma outliers",
        fc.SigmaOutliers(X),
        data.numbers,
        polars=_polars_sigma,
        pandas=_pandas_sigma,
    ),
    case(
        "joint MAD outliers",
        fc.JointMadOutliers(X),
        data.numbers,
        polars=_polars_joint,
        pandas=_pandas_joint,
    ),
    case(
        "valid range",
        fc.ValidRange(X, lower=0, upper=3),
        data.numbers,
        polars=_polars_range,
        pandas=lambda frame: frame.join(((frame < 0) | (frame > 3)).add_suffix("_range_outlier")),
    ),
    case(
        "mark missing",
        fc.MarkMissing(GAPPY, -200),
        coded,
        polars=lambda frame: frame.select(pl.when(pl.all() != -200).then(pl.all())),
        pandas=lambda frame: frame.mask(frame == -200),
    ),
    case(
        "drop missing",
        fc.DropMissing(),
        data.trips,
        polars=_polars_complete,
        pandas=pd.DataFrame.dropna,
    ),
    case(
        "text to number", fc.ToNumber("price"), prices, polars=_polars_prices, pandas=_pandas_prices
    ),
    case(
        "bins of equal depth",
        fc.Bin(X),
        data.numbers,
        polars=functools.partial(_polars_bins, _quartiles),
        pandas=functools.partial(_pandas_bins, pd.qcut, 4),
    ),
    case(
        "bins of equal width",
        fc.Bin(X, strategy="width"),
        data.numbers,
        polars=functools.partial(_polars_bins, _quarters),
        pandas=functools.partial(_pandas_bins, pd.cut, 4),
    ),
    case(
        "bins with given edges",
        fc.Bin(X, edges=EDGES),
        data.numbers,
        polars=functools.partial(_polars_bins, lambda frame: [EDGES] * len(X)),
        pandas=functools.partial(_pandas_bins, pd.cut, [-np.inf, *EDGES, np.inf]),
    ),
    *(
        case(
            f"smoothing by bin {statistic}",
            fc.Bin(X, output=statistic),
            data.numbers,
            polars=functools.partial(_polars_smooth, statistic),
            pandas=functools.partial(_pandas_smooth, statistic),
        )
        for statistic in ["mean", "median"]
    ),
    case(
        "harmonize to a vocabulary",
        fc.Harmonize("state", vocabulary="us_states"),
        states,
        polars=_polars_states,
        pandas=lambda frame: frame.assign(state=frame["state"].str.strip().str.lower().map(STATES)),
    ),
    case(
        "harmonize to the commonest",
        fc.Harmonize("product"),
        products,
        polars=_polars_products,
        pandas=_pandas_products,
    ),
    Case(
        "missing patterns",
        data.trips,
        {
            "fastclean": fc.missing_patterns,
            "polars": _polars_patterns,
            "pandas": lambda frame: frame.isna().value_counts().rename("rows").reset_index(),
        },
        pandas_target=2,
        agree=_same_rows,
    ),
    Case(
        "duplicates and conflicts",
        customers,
        {
            "fastclean": lambda frame: fc.duplicates(frame, "id"),
            "polars": _polars_duplicates,
            "pandas": _pandas_duplicates,
        },
        pandas_target=2,
    ),
]
