"""The commands and their options. An option that is not given is not passed on."""

import argparse

from fastclean import __version__
from fastclean.cli.scan_options import add_scan_options


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="fastclean", description="Clean tables of any size, exactly and in bounded memory."
    )
    root.add_argument("--version", action="version", version=f"fastclean {__version__}")
    commands = root.add_subparsers(dest="command", required=True)

    def command(name: str, required: str, purpose: str) -> argparse.ArgumentParser:
        added = commands.add_parser(
            name,
            usage=f"%(prog)s {required} [options]",
            help=purpose,
            description=purpose,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        added.add_argument("source", metavar="IN", help="a file, glob or folder")
        _add_run_options(added)
        add_scan_options(added)
        return added

    clean = command(
        "clean", "IN OUT --recipe TOML", "Fit a recipe on a file, and write the cleaned file."
    )
    clean.add_argument("--recipe", required=True, metavar="TOML", help="the steps to run")
    clean.add_argument("--save-fit", metavar="JSON", help="keep what was learned, for `apply`")
    _add_output_options(clean)

    apply = command("apply", "IN OUT --fit JSON", "Clean a file with what an earlier run learned.")
    apply.add_argument("--fit", required=True, metavar="JSON", help="from `clean --save-fit`")
    _add_output_options(apply)

    profile = command("profile", "IN", "Look at a file: its columns, and what needs cleaning.")
    profile.add_argument("--suggest", metavar="TOML", help="write a recipe to start from")
    profile.add_argument("--report", metavar="HTML", help="write the profile as a page")
    profile.add_argument("--json", action="store_true", help="print the profile as JSON")

    pool = command(
        "pool",
        "IN --response Y --predictors A,B",
        "Fit a model to each completion of `--imputation all`, and pool them.",
    )
    pool.add_argument("--response", required=True, metavar="Y", help="the column to explain")
    pool.add_argument("--predictors", required=True, metavar="A,B", help="the columns to use")
    pool.add_argument("--family", choices=["gaussian", "binomial"], help="binomial is logistic")
    return root


def _imputation(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _destination(text: str) -> str:
    if text == "-":  # it would name a folder
        raise argparse.ArgumentTypeError("standard output is for the summary. Name a file.")
    return text


def _add_output_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "destination",
        type=_destination,
        metavar="OUT",
        help="a file, whose extension sets the format, or a folder for Parquet parts",
    )
    command.add_argument("--changes", metavar="FILE", help="log each changed cell and dropped row")
    command.add_argument("--report", metavar="HTML", help="write a page about what changed")
    command.add_argument(
        "--imputation", type=_imputation, metavar="N|all", help="the completion of impute_mice"
    )


def _add_run_options(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("running")
    group.add_argument("--memory-limit", metavar="SIZE", help="for the whole process, such as 1GB")
    group.add_argument("--temp-dir", metavar="FOLDER", help="where data spills past that limit")
    group.add_argument("--chunk-rows", type=int, metavar="N", help="the most rows in a chunk")
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    group.add_argument("--quiet", action="store_true", help="print only errors")
