"""Each feature as pandas and Polars users would write it: a function of one name in each module.

The modules import only their own library, since they are timed as whole processes too.
"""

import importlib

SHARES = [0.01, 0.25, 0.5, 0.75, 0.99]
EDGES = [-1.0, 0.0, 0.25, 0.5, 1.0, 2.0, 4.0]
STATES = {"oh": "Ohio", "ca": "California", "ny": "New York", "tx": "Texas"}
STATES |= {name.lower(): name for name in STATES.values()}
CODE = -200
CLUSTERS = 8
ITERATIONS = 2


def library(tool):
    return importlib.import_module(f"benchmarks.peers.with_{tool}")


def on_file(tool, name, source, destination=None):
    """Read Parquet and run a function. Its answer is written, if there is a destination."""
    module = library(tool)
    answer = getattr(module, name)(module.read(source))
    return answer if destination is None else module.write(answer, destination)
