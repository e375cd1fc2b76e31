"""Seeded inputs."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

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


def blobs(rows, seed):
    """Eight overlapping clusters in four columns."""
    random = np.random.default_rng(seed)
    points = random.normal(0, 3, (8, 4))[random.integers(8, size=rows)]
    return pl.DataFrame(points + random.standard_normal((rows, 4)), [f"x{i}" for i in range(4)])


def regression(rows, seed):
    """Four predictors, and a response with 10% gaps."""
    frame, random = numbers(rows, seed), np.random.default_rng([seed, 1])
    response = frame.to_numpy() @ [1, -2, 0.5, 3] + random.standard_normal(rows)
    response[random.random(rows) < 0.1] = np.nan
    return frame.with_columns(y=pl.Series(response, nan_to_null=True))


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
