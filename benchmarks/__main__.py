"""Compare fastclean with pandas, Polars, DuckDB and scikit-learn, once their answers agree."""

import argparse
import os
import sys
from pathlib import Path

import pytest

SUITES = ["kernels", "files", "steps", "shapes", "ways", "memory", "start", "cluster", "large"]


def main():
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument(
        "--rows",
        type=lambda text: int(float(text)),
        default=10**6,
        help="rows in a frame; files have 2 to 4 times as many (default 1e6; targets: 1e7)",
    )
    parser.add_argument(
        "--columns", type=int, help="columns in a frame; only the cases that can widen are run"
    )
    parser.add_argument(
        "--file", type=Path, help="run the standard job on your own CSV or Parquet file"
    )
    parser.add_argument(
        "--suite",
        nargs="+",
        choices=[*SUITES, "all"],
        default=SUITES[:2],
        help="default: kernels files",
    )
    parser.add_argument(
        "--only",
        nargs="+",
        metavar="TEXT",
        default=[""],
        help="only the cases whose names contain this",
    )
    parser.add_argument(
        "--without", nargs="+", metavar="PEER", default=[], help="leave these peers out"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--seconds",
        type=float,
        default=2,
        help="time to spend repeating each tool; a slow one, that takes ten times this, runs once",
    )
    parser.add_argument(
        "--chart", type=Path, default="benchmark.png", help="default: benchmark.png"
    )
    parser.add_argument("--save", type=Path, metavar="JSON", help="keep this run")
    parser.add_argument(
        "--compare", type=Path, metavar="JSON", help="show this run beside a kept one"
    )
    options = parser.parse_args()
    if "all" in options.suite:
        options.suite = SUITES[:-1]
    for name in ["file", "chart", "save", "compare"]:
        if path := getattr(options, name):
            setattr(options, name, path := path.absolute())
            if name in ("file", "compare") and not path.is_file():
                parser.error(f"there is no file {path}")

    from benchmarks.run import Run  # after --help, since it imports every peer

    here = Path(__file__).parent
    arguments = ["-q", "--tb=short", "-p", "no:cacheprovider", "--benchmark-quiet", "-W", "ignore"]
    sys.exit(pytest.main([*arguments, os.fspath(here / "bench.py")], plugins=[Run(options)]))


if __name__ == "__main__":
    main()
