"""The command line."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence

from fastclean.cli.arguments import parser
from fastclean.errors import FastcleanError
lazy from fastclean.cli import commands  # so that `--help` does not wait for the engine
lazy from fastclean.cli.terminal import printable


def main(arguments: Sequence[str] | None = None) -> None:
    options = vars(parser().parse_args(arguments))
    _set_up_process(short_of_memory="memory_limit" in options)
    try:
        getattr(commands, options.pop("command"))(**options)
        sys.stdout.flush()
    except FastcleanError as error:
        sys.exit(f"error: {printable(str(error))}")
    except BrokenPipeError:  # as under `| head`; Python would complain again as it flushes
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)


def _set_up_process(short_of_memory: bool) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that temporary files go too
    # The engine keeps BLAS to one thread, and the others would spin for a while as NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A name that the output's encoding lacks is spelt out, as it is on standard error.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Full collections would search the libraries' objects again and again as they load, and once
    # more on exit, for a quarter of a short run's time.
    atexit.register(gc.freeze)
    if not short_of_memory:  # they do free what compiling a kernel leaves behind
        gc.set_threshold(*gc.get_threshold()[:2], 1000)
