"""The command line."""

import os
import signal
import sys
import warnings
from collections.abc import Sequence

from fastclean.cli.arguments import parser
from fastclean.errors import FastcleanError, FastcleanWarning


def main(arguments: Sequence[str] | None = None) -> None:
    options = vars(parser().parse_args(arguments))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that temporary files go too
    try:
        # Imported late, so that `--help` does not wait for Polars.
        from fastclean.cli import commands

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FastcleanWarning)  # commands print their own notes
            getattr(commands, options.pop("command"))(**options)
        sys.stdout.flush()
    except FastcleanError as error:
        from fastclean.cli.terminal import printable

        sys.exit(f"error: {printable(str(error))}")
    except BrokenPipeError:  # as under `| head`; Python would complain again as it flushes
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
