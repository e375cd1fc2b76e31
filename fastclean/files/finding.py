"""The files that a path, folder or glob names."""

import glob
import os
import re
from pathlib import Path
from urllib.parse import unquote

from fastclean.files.formats import format_of

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def expanded(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 - pathlib raises for a name such as "~a.csv"


def files_named(path: str | os.PathLike[str]) -> list[Path]:
    """In order. A name that exists is never taken for a glob, even with brackets in it."""
    whole = expanded(path)
    root = _root(whole)
    if root == whole and not whole.is_dir():
        return [whole]
    if root == whole:
        found = [file for file in _matches(root, "**/*") if format_of(file)]
    else:
        found = _matches(root, str(whole.relative_to(root)))
    return sorted(found)


def partition_keys(path: str | os.PathLike[str], file: Path) -> dict[str, str | None]:
    """The `key=value` folders between what the user named and one of its files."""
    folders = file.relative_to(_root(expanded(path))).parent.parts
    pairs = (map(unquote, name.split("=", 1)) for name in folders if re.match("[^=]+=", name))
    return {key: None if value in ("", _NULL_PARTITION) else value for key, value in pairs}


def _root(path: Path) -> Path:
    """The longest start of the path that exists."""
    return next((each for each in (path, *path.parents) if os.path.exists(each)), Path())  # noqa: PTH110


def _matches(root: Path, pattern: str) -> list[Path]:
    """Hidden names, and those such as `_SUCCESS` and `_temporary`, hold no data."""
    names = map(Path, glob.iglob(pattern, root_dir=root, recursive=True))  # noqa: PTH207
    wanted = (
        name for name in names if pattern != "**/*" or not re.search(r"(^|/)[_~]", name.as_posix())
    )
    return [root / name for name in wanted if (root / name).is_file()]
