"""Each feature in hand-written Polars, in the fastest form that we found."""

import functools

import polars as pl

from benchmarks.peers import CODE, EDGES, SHARES, STATES

EACH, VALUES = pl.all(), pl.exclude("key")

read = pl.read_parquet
write = pl.DataFrame.write_parquet


def _quantiles(frame, shares):
    return frame.select(EACH.quantile(shares, "linear")).row(0, named=True)


def _flagged(frame, bounds, kind):
    return frame.with_columns(
        (~pl.col(name).is_between(*ends)).fill_null(False).alias(f"{name}_{kind}_outlier")
        for name, ends in zip(frame.columns, bounds)
    )


def dedupe(frame):
    return frame.unique(keep="first", maintain_order=True)


def first_distinct(frame):
    return frame.filter((pl.struct(EACH) if frame.width > 1 else EACH).is_first_distinct())


def medians_and_mads(frame):
    medians = frame.select(EACH.median()).row(0, named=True)
    mads = frame.select((pl.col(name) - m).abs().median() for name, m in medians.items())
    return list(zip(medians.values(), mads.row(0)))


def mad(frame):
    reaches = ((median, 3.5 * mad / 0.6745) for median, mad in medians_and_mads(frame))
    return _flagged(frame, ((at - reach, at + reach) for at, reach in reaches), "mad")


def mad_by_group(frame):
    deviation = (VALUES - VALUES.median()).abs()
    flags = (deviation * 0.6745 > 3.5 * deviation.median()).over("key")
    return frame.with_columns(flags.name.suffix("_mad_outlier"))


def iqr(frame):
    quartiles = _quantiles(frame, [0.25, 0.75]).values()
    return _flagged(frame, ((a - 1.5 * (b - a), b + 1.5 * (b - a)) for a, b in quartiles), "iqr")


def sigma(frame):
    moments = zip(frame.mean().row(0), frame.std().row(0))
    return _flagged(frame, ((mean - 3 * sd, mean + 3 * sd) for mean, sd in moments), "sigma")


def cap(frame):
    def clipped(name, low, high):
        whole = frame.schema[name].is_integer()
        return pl.col(name).clip(-(-low // 1) if whole else low, high // 1 if whole else high)

    bounds = _quantiles(frame, [0.01, 0.99])
    return frame.select(clipped(name, *ends) for name, ends in bounds.items())


def valid_range(frame):
    inside = EACH.is_between(0, 3) | EACH.is_nan()
    return frame.with_columns((~inside).fill_null(False).name.suffix("_range_outlier"))


def joint_mad(frame):
    squares = [(pl.col(name) - m) ** 2 for name, m in frame.median().row(0, named=True).items()]
    distance = frame.lazy().select(sum(squares[1:], squares[0]).sqrt()).collect().to_series()
    return frame.with_columns(joint_outlier=distance > 3.5 * distance.median() / 0.6745)


def mark_missing(frame):
    return frame.select(pl.when(EACH != CODE).then(EACH))


def to_number(frame):
    digits = EACH.str.strip_prefix("$").str.replace_all(",", "", literal=True)
    return frame.lazy().with_columns(digits.cast(pl.Float64)).collect()


def drop_missing(frame):
    gaps = pl.any_horizontal(EACH.is_null(), pl.selectors.float().is_nan())
    return frame.lazy().filter(~gaps).collect()


def impute_median(frame):
    return frame.select(EACH.fill_null(EACH.median()))


def impute_mean(frame):
    return frame.select(EACH.fill_null(EACH.mean()))


def impute_mode(frame):
    return frame.select(EACH.fill_null(EACH.drop_nulls().mode().min()))


def impute_by_group(frame):
    return frame.with_columns(VALUES.fill_null(VALUES.median().over("key")))


def impute_linear(frame):
    import numpy as np

    terms, complete = frame.columns, frame.drop_nulls("y")
    *names, _ = terms
    pairs = [(i, j) for i in range(len(names)) for j in range(i, len(terms))]
    sums = [pl.col(terms[i]).dot(terms[j]).alias(f"{i},{j}") for i, j in pairs]
    means, moments = np.array(complete.mean().row(0)), np.zeros((len(terms), len(terms)))
    for (i, j), product in zip(pairs, complete.select(sums).row(0)):
        moments[i, j] = moments[j, i] = product / complete.height - means[i] * means[j]
    slopes = np.linalg.solve(moments[:-1, :-1], moments[:-1, -1])
    level = means[-1] - means[:-1] @ slopes
    prediction = sum((pl.col(name) * slope for name, slope in zip(names, slopes)), level)
    return frame.lazy().with_columns(pl.col("y").fill_null(prediction)).collect()


def _binned(frame, edges):
    return frame.with_columns(
        pl.col(name).bin_intervals(cuts, labels=False, right_closed=True).alias(f"{name}_bin")
        for name, cuts in zip(frame.columns, edges)
    )


def bin_depth(frame):
    return _binned(frame, _quantiles(frame, [0.25, 0.5, 0.75]).values())


def bin_width(frame):
    ends = zip(frame.min().row(0), frame.max().row(0))
    return _binned(frame, ([low + i * (high - low) / 4 for i in (1, 2, 3)] for low, high in ends))


def bin_edges(frame):
    return _binned(frame, [EDGES] * frame.width)


def bin_mean(frame, statistic=pl.Expr.mean):
    binned = bin_depth(frame)

    def smoothed(name):
        centres = binned.group_by(f"{name}_bin").agg(statistic(pl.col(name)))
        return centres.sort(f"{name}_bin")[name].gather(binned[f"{name}_bin"]).alias(f"{name}_bin")

    return frame.with_columns(map(smoothed, frame.columns))


bin_median = functools.partial(bin_mean, statistic=pl.Expr.median)


def harmonize_states(frame):
    def relabelled(text):
        spellings = text.unique()
        labels = spellings.str.strip_chars().str.to_lowercase().replace(STATES)
        return pl.col(text.name).replace(spellings, labels)

    return frame.lazy().with_columns(map(relabelled, frame)).collect()


def harmonize_commonest(frame):
    def relabelled(name):
        counts = frame.lazy().group_by(name).len().sort("len", descending=True).collect()
        key = pl.col(name).str.strip_chars().str.to_lowercase()
        labels = counts.select(pl.col(name).first().over(key)).to_series()
        return pl.col(name).replace_strict(counts[name], labels)

    return frame.lazy().with_columns(map(relabelled, frame.columns)).collect()


def quantiles(frame):
    return [*_quantiles(frame, SHARES).values()]


def missing_patterns(frame):
    gaps = frame.lazy().select(
        pl.col(name).is_nan().fill_null(True) if dtype.is_float() else pl.col(name).is_null()
        for name, dtype in frame.schema.items()
    )
    return gaps.group_by(EACH).len("rows").collect()


def duplicates(frame):
    others = frame.columns[1:]
    groups = frame.lazy().filter(pl.col("id").is_duplicated()).group_by("id", maintain_order=True)
    differing = [pl.when(pl.col(name) > 1).then(pl.lit(name)) for name in others]
    return (
        groups.agg(pl.col(others).n_unique(), rows=pl.len())
        .select("id", "rows", conflicts=pl.concat_list(differing).list.drop_nulls())
        .sort("rows", descending=True, maintain_order=True)
        .collect()
    )


def profile(frame):
    """Only part of a profile: it looks for no outliers, codes or spellings."""
    counts = frame.select(EACH.n_unique()), missing_patterns(frame), frame.n_unique()
    return frame.null_count().row(0), (frame.describe(interpolation="linear"), counts)


def regress(frame):
    from benchmarks.peers.models import least_squares

    complete = frame.drop_nulls()
    return least_squares(complete.drop("y").to_numpy(), complete["y"].to_numpy())


def pool(frame):
    from benchmarks.peers.models import pooled

    return pooled(map(regress, frame.partition_by("imputation", include_key=False)))
