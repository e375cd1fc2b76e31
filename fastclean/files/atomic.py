"""Outputs that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fastclean.errors import FileError

PathLike = str | os.PathLike[str]


def check_outputs(outputs: Mapping[str, PathLike | None], inputs: Iterable[PathLike]) -> None:
    """Refuse outputs, keyed by what users call them, that name an input or one another."""
    taken = {Path(path).resolve(): "an input" for path in inputs}
    for role, path in outputs.items():
        if path is None:
            continue
        file = Path(path).resolve()
        if file in taken:
            raise FileError(f"the {role} {str(path)!r} is also {taken[file]}. Choose another path.")
        if not file.parent.is_dir():
            raise FileError(f"the folder of the {role} {str(path)!r} does not exist. Create it.")
        taken[file] = f"the {role}"


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if the block ends without an error."""
    final = Path(path).resolve()
    partial = final.with_name(f".{final.name}.{secrets.token_hex(4)}.partial")
    try:
        yield partial
        partial.replace(final)
    except OSError as error:
        raise FileError(f"cannot write {str(path)!r}: {error.strerror or error}.") from None
    finally:
        partial.unlink(missing_ok=True)
