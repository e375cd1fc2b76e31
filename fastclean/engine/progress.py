"""A progress bar on standard error, where that is a terminal."""

import sys
from typing import Any

lazy import rich.console
lazy import rich.progress


class Progress:
    def __init__(self, wanted: bool) -> None:
        self._bar: Any = None
        if wanted and sys.stderr.isatty():
            console = rich.console.Console(stderr=True)
            self._bar = rich.progress.Progress(console=console, transient=True)
            self._task = self._bar.add_task("Starting", total=None)
            self._bar.start()

    def begin(self, label: str, rows: int | None) -> None:
        if self._bar:
            self._bar.reset(self._task, description=label, total=rows)

    def advance(self, rows: int) -> None:
        if self._bar:
            self._bar.advance(self._task, rows)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
