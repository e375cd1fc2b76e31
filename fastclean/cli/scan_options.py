"""The options of `scan`, as flags. Polars is not imported yet, so that `--help` is quick."""

import argparse


def add_scan_options(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("reading")
    group.add_argument("--separator", metavar="CHAR")
