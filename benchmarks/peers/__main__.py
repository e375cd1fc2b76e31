"""A peer as a script: `python -m benchmarks.peers TOOL FUNCTION SOURCE [DESTINATION]`."""

import sys

from benchmarks.peers import on_file

print(on_file(*sys.argv[1:]))
