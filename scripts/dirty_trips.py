"""Write made-up taxi trips with the usual faults: repeats, slips, gaps, codes and spellings."""

import sys

import numpy as np
import polars as pl

ROWS = 20_000
STATES = ["Ohio", "Ohio", "Ohio", "OH", "OHIO", "Texas", "Texas", "TX", "New York", "new york"]

random = np.random.default_rng(0)


def spoilt(values, share, replacement):
    return np.where(random.random(ROWS) < share, replacement, values)


miles = random.lognormal(0.8, 0.6, ROWS).round(2)
minutes = (3 * miles + random.gamma(3, 2, ROWS)).round(1)
fare = (3 + 2.5 * miles + 0.4 * minutes + random.normal(size=ROWS)).round(2)
trips = pl.DataFrame({
    "trip": np.arange(ROWS) + 100_000,
    "state": random.choice(STATES, ROWS),
    "miles": spoilt(miles, 0.003, (miles * 100).round()),
    "minutes": spoilt(minutes, 0.01, np.nan),
    "fare": spoilt(fare, 0.03, np.nan),
    "temperature": spoilt(random.normal(15, 7, ROWS).round(1), 0.02, -999),
}).fill_nan(None)  # fmt: skip
pl.concat([trips, trips.sample(fraction=0.02, seed=0)]).sort("trip").write_csv(sys.argv[1])
