"""Seeded inputs."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.peers import CODE

STATES = ["OH", "Ohio", "OHIO", "CA", "California", "NY", "New York", "TX"]
_BLOCK = 2_000_000


def trips(rows, seed, start=0):
    """Taxi trips: skewed, heavy-tailed and zero-heavy columns, three of them with 2% gaps."""
    random = np.random.default_rng([seed, start])

    def with_gaps(values):
        return pl.Series(np.where(random.random(rows) < 0.02, np.nan, values), nan_to_null=True)

    miles = random.lognormal(0.7, 0.8, rows)
    minutes = 4 * miles + random.gamma(2, 2, rows)
    fare = (3 + 2.5 * miles + 0.4 * minutes + random.standard_normal(rows)).round(2)
    tip_rate = np.where(random.random(rows) < 0.3, 0, random.uniform(0.1, 0.3, rows))
    return pl.DataFrame({
        "id": random.integers(2**40, size=rows),
        "ts": pl.from_epoch(pl.int_range(start, start + rows, eager=True) + 1_700_000_000),
        "zone": random.integers(260, size=rows, dtype=np.int32),
        "state": pl.Series(STATES)[random.integers(len(STATES), size=rows)],
        "dist": miles,
        "dur": minutes,
        "fare": with_gaps(fare),
        "tip": with_gaps((fare * tip_rate).round(2)),
        "lat": random.normal(40.7, 0.05, rows),
        "lon": random.normal(-74, 0.05, rows),
        "temp": with_gaps(15 + 5 * random.standard_t(3, rows)),
        "pax": random.integers(1, 7, rows),
    })  # fmt: skip


def repeating_trips(rows, seed):
    """Blocks of trips, in which 3% of rows are copies of rows from this block or earlier ones."""
    random, originals = np.random.default_rng(seed), []
    for start in range(0, rows, _BLOCK):
        block = trips(min(_BLOCK, rows - start), seed, start)
        originals.append(block.gather_every(20))
        choices = pl.concat([block, *originals])
        copied = random.integers(block.height, choices.height, block.height)
        yield choices[np.where(random.random(block.height) < 0.03, copied, np.arange(block.height))]


def write_trips(path, rows, seed):
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        for number, block in enumerate(repeating_trips(rows, seed)):
            block.write_parquet(Path(folder, f"{number:06}.parquet"), compression="lz4")
        blocks = pl.scan_parquet(Path(folder, "*.parquet"))
        blocks.sink_csv(path) if path.suffix == ".csv" else blocks.sink_parquet(path)


def numbers(rows, seed, columns=4):
    """Normal, skewed, heavy-tailed and uniform columns in turn."""
    random = np.random.default_rng(seed)
    draws = [
        random.normal,
        random.lognormal,
        lambda size: random.standard_t(3, size),
        random.random,
    ]
    return pl.DataFrame({f"x{i}": draws[i % 4](size=rows) for i in range(columns)})


def repeats(rows, seed, columns=12):
    """`repeating_trips` in one frame. Further columns follow from the id, so repeats stay so."""
    frame = pl.concat(repeating_trips(rows, seed), rechunk=True)
    more = ((pl.col("id").hash(i) / 2**64).alias(f"x{i}") for i in range(columns - frame.width))
    return frame.with_columns(more).rechunk()


def customers(rows, seed, columns=5):
    """3% of rows repeat an id, half of them with another fare."""
    frame = repeats(rows, seed, columns + 7).with_columns(pl.col("fare") + pl.int_range(rows) % 2)
    return frame.select("id", "zone", "state", "dist", "fare", pl.selectors.starts_with("x"))


def _with_gaps(make):
    """The same data with 2% gaps in every column but the key."""

    def gappy(rows, seed, **options):
        frame, random = make(rows, seed, **options), np.random.default_rng([seed, 2])
        names = frame.drop("key", strict=False).columns
        kept = (pl.when(pl.Series(random.random(rows) >= 0.02)).then(name) for name in names)
        return frame.with_columns(kept).rechunk()

    return gappy


def coded(rows, seed, columns=4):
    return gappy(rows, seed, columns=columns).fill_null(CODE)


def zoned(rows, seed, columns=1, groups=None, text=False):
    groups = groups or min(rows // 50, 260)
    keys = pl.Series(np.random.default_rng([seed, 1]).integers(groups, size=rows))
    if text:
        keys = pl.Series([f"zone-{number:06}" for number in range(groups)])[keys]
    return numbers(rows, seed, columns).with_columns(key=keys)


def blobs(rows, seed, columns=4):
    """Eight overlapping clusters."""
    random = np.random.default_rng(seed)
    points = random.normal(0, 3, (8, columns))[random.integers(8, size=rows)]
    points += random.standard_normal(points.shape)
    return pl.DataFrame(points, [f"x{i}" for i in range(columns)], orient="row")


def regression(rows, seed, columns=4):
    """Predictors, and a response with 10% gaps."""
    frame, random = numbers(rows, seed, columns), np.random.default_rng([seed, 1])
    response = frame.to_numpy() @ np.resize([1, -2, 0.5, 3], columns) + random.standard_normal(rows)
    response[random.random(rows) < 0.1] = np.nan
    return frame.with_columns(y=pl.Series(response, nan_to_null=True))


def imputations(rows, seed, columns=4):
    """Five tables for `regression`, stacked."""
    return regression(rows, seed, columns).with_columns(imputation=pl.int_range(rows) * 5 // rows)


def correlated(rows, seed, columns=10):
    """With 10% of each column missing."""
    random = np.random.default_rng(seed)
    common = random.standard_normal(rows)

    def column():
        values = common + random.standard_normal(rows)
        return np.where(random.random(rows) < 0.1, np.nan, values)

    return pl.DataFrame({f"x{i}": column() for i in range(columns)}, nan_to_null=True)


def _texts(draw):
    """From a function that draws one column."""

    def make(rows, seed, columns=1):
        random = np.random.default_rng(seed)
        return pl.DataFrame({f"text{i}": draw(rows, random) for i in range(columns)})

    return make


@_texts
def prices(rows, random):
    cents = pl.Series(random.integers(10**5, 10**8, rows)).cast(pl.String)
    parts = cents.str.head(-5), cents.str.slice(-5, 3), cents.str.tail(2)
    return pl.select(pl.format("${},{}.{}", *parts)).to_series()


@_texts
def states(rows, random):
    return pl.Series(STATES)[random.integers(len(STATES), size=rows)]


@_texts
def products(rows, random):
    """Up to a thousand labels, each in three spellings, of which one is clearly the commonest."""
    labels = min(rows // 100, 1000)
    names = [form.format(i) for form in ["Item {}", "ITEM {}", " item {}"] for i in range(labels)]
    forms = random.choice(3, rows, p=[0.8, 0.1, 0.1])
    return pl.Series(names)[labels * forms + random.integers(labels, size=rows)]


gappy, gappy_zoned, gappy_states = map(_with_gaps, [numbers, zoned, states])


def long_keys(rows, seed):
    """One text column of about 80 bytes, a third of it repeats."""
    ids = pl.Series(np.random.default_rng(seed).integers(rows, size=rows)).cast(pl.String)
    return ("https://example.com/catalogue/a/long/path/that/every/key/shares?item=" + ids).to_frame(
        "key"
    )


_EACH = pl.all()
SHAPES = {
    "sorted": _EACH.sort().map_batches(lambda column: pl.Series(column.to_numpy())),
    "reversed": _EACH.sort(descending=True).map_batches(
        lambda column: pl.Series(column.to_numpy())
    ),
    "known to Polars as sorted": _EACH.sort(),
    "periodic": _EACH.gather(pl.int_range(pl.len()) % 1024),
    "mostly tied": _EACH.round(1),
    "integer": (_EACH * 1000).cast(pl.Int64),
    "Float32": _EACH.cast(pl.Float32),
    "30% null": pl.when(_EACH.hash() % 10 >= 3).then(_EACH),
}
"""Ways to make `numbers` awkward."""
