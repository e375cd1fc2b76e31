"""The standard job in each tool, as a process: `jobs.py TOOL SOURCE DESTINATION COLUMNS [LIMIT]`.

It dedupes, blanks MAD outliers, drops IQR outliers, caps, fills medians and fills one column by
regression. COLUMNS is JSON that says which columns each step takes. Each tool imports only what
it needs, since the whole process is timed. It prints its peak memory in bytes.
"""

import json
import resource
import sys
from pathlib import Path
from types import SimpleNamespace

TAILS = [0.001, 0.999]


def recipe(job):
    import fastclean as fc

    return fc.Recipe(
        fc.Dedupe(),
        fc.MadOutliers(job.mad, action="null"),
        fc.IqrOutliers(job.iqr, action="drop"),
        fc.Cap(job.cap, quantiles=TAILS),
        fc.Impute(job.fill),
        fc.ImputeLinear(job.response, job.predictors),
    )


def run_fastclean(source, destination, job, memory_limit=None):
    import fastclean as fc

    fc.clean(source, destination, recipe(job), memory_limit=memory_limit)


def scan(source):
    import polars as pl

    return pl.scan_csv(source) if source.endswith(".csv") else pl.scan_parquet(source)


def _sink(plan, destination):
    (plan.sink_csv if destination.endswith(".csv") else plan.sink_parquet)(destination)


def run_copy(source, destination, job):
    """No cleaning: the floor for a tool that decodes every row."""
    _sink(scan(source), destination)


def _coefficients(products):
    """From the sums of products of each term, and of the response, with each term."""
    import numpy as np

    return np.linalg.solve(np.array(products[:-1], float), np.array(products[-1], float)).tolist()


def run_polars(source, destination, job):
    import polars as pl

    mad, iqr, cap, fill = map(pl.col, [job.mad, job.iqr, job.cap, job.fill])
    distance = (mad - mad.median()).abs()
    q1, q3 = (iqr.quantile(share, "linear") for share in [0.25, 0.75])
    outside = ~iqr.is_between(q1 - 1.5 * (q3 - q1), q3 + 1.5 * (q3 - q1))
    plan = scan(source).filter(pl.struct(pl.all()).is_first_distinct())
    plan = plan.with_columns(pl.when(0.6745 * distance <= 3.5 * distance.median()).then(mad))
    plan = plan.filter(~pl.any_horizontal(outside).fill_null(False))
    plan = plan.with_columns(cap.clip(*(cap.quantile(share, "linear") for share in TAILS)))
    frame = plan.with_columns(fill.fill_null(fill.median())).collect()
    complete = frame.select(pl.lit(1.0), *job.predictors, job.response).drop_nulls().get_columns()
    level, *slopes = _coefficients([[a.dot(b) for b in complete[:-1]] for a in complete])
    prediction = sum((slope * pl.col(name) for slope, name in zip(slopes, job.predictors)), level)
    _sink(frame.lazy().with_columns(pl.col(job.response).fill_null(prediction)), destination)


def run_pandas(source, destination, job):
    import numpy as np
    import pandas as pd

    frame = (
        pd.read_csv(source, engine="pyarrow")
        if source.endswith(".csv")
        else pd.read_parquet(source)
    )
    frame = frame.drop_duplicates(ignore_index=True)
    distance = (frame[job.mad] - frame[job.mad].median()).abs()
    frame[job.mad] = frame[job.mad].where(0.6745 * distance <= 3.5 * distance.median())
    del distance
    fenced = frame[job.iqr]
    q1, q3 = fenced.quantile([0.25, 0.75]).to_numpy()
    frame = frame[~((fenced < q1 - 1.5 * (q3 - q1)) | (fenced > q3 + 1.5 * (q3 - q1))).any(axis=1)]
    frame[job.cap] = frame[job.cap].clip(*frame[job.cap].quantile(TAILS).to_numpy(), axis=1)
    frame = frame.fillna(frame[job.fill].median().to_dict())
    gaps = frame[job.response].isna().to_numpy()
    design = np.insert(frame[job.predictors].to_numpy(float), 0, 1, axis=1)
    coefficients, *_ = np.linalg.lstsq(design[~gaps], frame[job.response].to_numpy()[~gaps])
    frame.loc[gaps, job.response] = design[gaps] @ coefficients
    if destination.endswith(".csv"):
        frame.to_csv(destination, index=False)
    else:
        frame.to_parquet(destination, compression="zstd", index=False)


def run_duckdb(source, destination, job):
    """DISTINCT does not keep the order of rows, which spares DuckDB some of the work."""
    import duckdb

    database = duckdb.connect()
    database.execute("set enable_progress_bar = false")
    database.execute("create table t as select distinct * from query_table(?)", [source])

    def quoted(name):
        return '"' + name.replace('"', '""') + '"'

    def learn(rows, *groups):
        """Aggregates for several groups of columns in one scan, by quoted name."""
        terms = [form.format(quoted(name)) for form, names in groups for name in names]
        found = iter(rows.aggregate(", ".join(terms)).fetchall()[0])
        return [{quoted(name): next(found) for name in names} for _, names in groups]

    def replaced(rows, columns):
        return rows.project(f"* replace ({', '.join(f'{e} as {c}' for c, e in columns.items())})")

    rows = database.table("t")
    mads, fences = learn(
        rows, ("[median({0}), mad({0})]", job.mad), ("quantile_cont({}, [0.25, 0.75])", job.iqr)
    )
    rows = replaced(
        rows,
        {
            c: f"if(0.6745 * abs({c} - {m:.17e}) <= {3.5 * d:.17e}, {c}, null)"
            for c, (m, d) in mads.items()
        },
    )
    for c, (q1, q3) in fences.items():
        reach = 1.5 * (q3 - q1)
        rows = rows.filter(f"({c} between {q1 - reach:.17e} and {q3 + reach:.17e}) is not false")
    # Capping leaves a median where it was, so one scan learns both.
    uncapped = [name for name in job.fill if name not in job.cap]
    caps, medians = learn(
        rows, (f"quantile_cont({{}}, {[*TAILS, 0.5]})", job.cap), ("median({})", uncapped)
    )
    medians |= {c: found[2] for c, found in caps.items() if c in map(quoted, job.fill)}
    rows = replaced(
        rows,
        {
            c: f"if({c} < {a:.17e}, {a:.17e}, if({c} > {b:.17e}, {b:.17e}, {c}))"
            for c, (a, b, _) in caps.items()
        },
    )
    rows = replaced(rows, {c: f"coalesce({c}, {median:.17e})" for c, median in medians.items()})
    terms, y = ["1e0", *map(quoted, job.predictors)], quoted(job.response)
    sums = (f"[{', '.join(f'sum({a} * {b})' for b in terms)}]" for a in [*terms, y])
    coefficients = _coefficients(
        rows.filter(f"{y} is not null").aggregate(", ".join(sums)).fetchall()[0]
    )
    prediction = " + ".join(f"{b:.17e} * {term}" for b, term in zip(coefficients, terms))
    rows = replaced(rows, {y: f"coalesce({y}, {prediction})"})
    rows.write_csv(destination) if destination.endswith(".csv") else rows.write_parquet(
        destination, compression="zstd"
    )


def peak_bytes():
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage would count the parent's peak too
        [line] = (line for line in status.read_text().splitlines() if line.startswith("VmHWM"))
        return int(line.split()[1]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


if __name__ == "__main__":
    tool, source, destination, columns, *limit = sys.argv[1:]
    globals()[f"run_{tool}"](source, destination, SimpleNamespace(**json.loads(columns)), *limit)
    print(peak_bytes())
