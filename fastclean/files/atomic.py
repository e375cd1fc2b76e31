"""Outputs that appear whole or not at all."""

import ctypes
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from fastclean.errors import FileError
from fastclean.files.finding import expanded, files_named

PathLike = str | os.PathLike[str]

_PART = re.compile(r"part-[0-9]{9}\.parquet")


def part_name(number: int) -> str:
    """Of a file in a folder of parts. The names sort as the numbers do."""
    return f"part-{number:09}.parquet"


def check_outputs(outputs: Mapping[str, PathLike | None], inputs: Iterable[PathLike]) -> None:
    """Refuse outputs, keyed by what users call them, that would harm an input or one another."""
    taken = {
        _real(file): "the source or another input"
        for path in inputs
        for file in files_named(path) or [Path(path)]
    }
    for role, path in outputs.items():
        if path is None:
            continue
        file, name = _real(path), f"the {role} {str(path)!r}"
        for other, use in taken.items():
            if file == other or (file.exists() and other.exists() and file.samefile(other)):
                raise FileError(f"{name} is also {use}. Choose another path.")
            if file in other.parents:
                raise FileError(f"{name} holds {use}. Choose another path.")
            if other in file.parents and use.removeprefix("the ") in outputs:
                raise FileError(f"{name} is inside {use}. Choose another path.")
        _check_replaceable(file, name)
        taken[file] = f"the {role}"


def _real(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise FileError(f"{path!r} is not a path.")
    return Path(os.path.realpath(expanded(path)))


def _check_replaceable(file: Path, name: str) -> None:
    if not file.parent.is_dir():
        raise FileError(f"the folder of {name} does not exist. Create it.")
    if not os.access(file.parent, os.W_OK) or (file.exists() and not os.access(file, os.W_OK)):
        raise FileError(f"there is no permission to write {name}. Choose another path.")
    if file.is_dir() and not file.suffix:
        for entry in file.iterdir():
            if not (_PART.fullmatch(entry.name) and entry.is_file()):
                raise FileError(
                    f"{name} is a folder that holds {entry.name!r}, which would be lost. "
                    "Choose a new or empty folder."
                )
    elif file.exists() and not file.is_file():
        raise FileError(f"{name} is not a regular file. Choose another path.")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A path for a file or folder, which takes the place of `path` if the block ends well."""
    final, name = _real(path), repr(str(path))
    try:
        _check_replaceable(final, name)
        # A private folder, so that no one sees what they could not see in the file it replaces.
        staging = Path(tempfile.mkdtemp(".partial", f".{final.name[:40]}.", final.parent))
        try:
            yield (partial := staging / f"new{final.suffix}")
            _check_replaceable(final, name)
            _take_place(partial, final)
        finally:
            _remove(staging)
    except OSError as error:
        raise FileError(f"cannot write {name}: {error.strerror or error}.") from None
    except pl.exceptions.ComputeError as error:  # as Polars' Parquet writer reports a full disk
        _, is_io, reason = str(error).partition("underlying IO error: ")
        if not is_io:
            raise
        raise FileError(f"cannot write {name}: {reason}.") from None


def _take_place(partial: Path, final: Path) -> None:
    if final.exists():
        if partial.is_dir() != final.is_dir():
            kind = "folder" if final.is_dir() else "file"
            raise FileError(f"{str(final)!r} is a {kind} already. Choose another path.")
        shutil.copymode(final, partial)
    if not final.is_dir():
        partial.replace(final)
    elif not _exchange(partial, final):
        _replace_in_two_steps(partial, final)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two absolute paths in one step, if the system can. A rename cannot replace a folder."""
    if sys.platform == "win32":
        return False
    system, first, second, swap = ctypes.CDLL(None), bytes(one), bytes(other), 2
    if hasattr(system, "renameat2"):  # Linux
        return not system.renameat2(0, first, 0, second, swap)
    return hasattr(system, "renamex_np") and not system.renamex_np(first, second, swap)  # macOS


def _replace_in_two_steps(partial: Path, final: Path) -> None:
    old = partial.with_name("old")
    try:
        final.rename(old)
        partial.rename(final)
    finally:
        if not final.exists():
            old.rename(final)


def _remove(folder: Path) -> None:
    try:
        shutil.rmtree(folder, ignore_errors=True)
    except KeyboardInterrupt:  # Polars raises one Ctrl-C twice
        _remove(folder)
        raise
