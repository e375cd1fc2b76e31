"""Data kept between passes: in memory up to an allowance, and in private files past it."""

import secrets
import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.columns.names import col
from fastclean.errors import FileError
from fastclean.files.atomic import PathLike
from fastclean.files.source import FramePart, Part


@dataclass(eq=False)
class SpilledFrame(Part):
    path: Path
    rows: int

    def load(self, columns: Sequence[str]) -> pl.DataFrame:
        if not columns:
            return pl.DataFrame(height=self.rows)
        return pl.scan_ipc(self.path, glob=False).select(map(col, columns)).collect()


@dataclass(frozen=True)
class SpilledArray:
    path: Path


KeptArray = NDArray[Any] | SpilledArray


def read_rows(array: KeptArray, start: int, out: NDArray[Any]) -> None:
    """Fill `out` with a kept array's rows from `start`."""
    if not isinstance(array, SpilledArray):
        out[:] = array[start : start + len(out)]
    elif len(out):
        with array.path.open("rb") as file:
            file.seek(start * out.strides[0])
            if file.readinto(out.data) != out.nbytes:
                raise FileError(f"the temporary file {array.path} was cut short. Run again.")


def compacted(rows: pl.DataFrame) -> pl.DataFrame:
    """A few rows of a chunk, in a form that does not keep the text of all the others alive."""
    if any(dtype in (pl.String, pl.Binary) or dtype.is_nested() for dtype in rows.dtypes):
        return pl.DataFrame.deserialize(rows.serialize())
    return rows


class Scratch:
    """Shared by a job's threads. A copy in another process writes everything to the folder."""

    def __init__(self, allowance: int, parent: PathLike | None, folder: Path | None = None) -> None:
        if parent is not None and not Path(parent).is_dir():
            raise FileError(f"temp_dir {str(parent)!r} is not a folder. Create it first.")
        self._free, self._parent, self._folder = allowance, parent, folder
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Scratch, (0, None, self.folder)

    @property
    def folder(self) -> Path:
        with self._lock:
            if self._folder is None:
                self._folder = Path(
                    tempfile.mkdtemp(prefix="fastclean-", dir=self._parent)
                ).absolute()
            return self._folder

    def reserve(self, size: float) -> bool:
        """Claim bytes of the allowance, if there are that many left."""
        with self._lock:
            fits = size <= self._free
            self._free -= int(size) if fits else 0
            return fits

    def keep(self, frame: pl.DataFrame) -> Part:
        return FramePart(frame) if self.reserve(frame.estimated_size()) else self.spill(frame)

    def spill(self, frame: pl.DataFrame) -> SpilledFrame:
        with self._new_file() as path:
            frame.write_ipc(path)
        return SpilledFrame(path, frame.height)

    def keep_array(self, array: NDArray[Any]) -> KeptArray:
        if self.reserve(array.nbytes):
            return array
        with self._new_file() as path:
            path.write_bytes(np.ascontiguousarray(array).data)
        return SpilledArray(path)

    def close(self) -> None:
        if self._folder is None:
            return
        try:
            shutil.rmtree(self._folder, ignore_errors=True)
        except KeyboardInterrupt:  # Polars raises one Ctrl-C twice
            self.close()
            raise

    @contextmanager
    def _new_file(self) -> Iterator[Path]:
        try:
            yield self.folder / secrets.token_hex(8)
        except (OSError, pl.exceptions.PolarsError) as error:
            where = self._parent or tempfile.gettempdir()
            raise FileError(
                f"cannot spill to {str(where)!r}: {error}. Choose a temp_dir with more room."
            ) from None
