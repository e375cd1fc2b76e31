"""One self-contained HTML page. Everything put into it is escaped."""

import base64
import functools
import hashlib
import io
import warnings
from dataclasses import dataclass
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from fastclean import __version__
from fastclean.columns.text import printable
from fastclean.report import words


@dataclass(frozen=True)
class Picture:
    source: str
    description: str

    @classmethod
    def of(cls, figure: Figure, description: str) -> Picture:
        """As an image, in which nothing can run. The browser draws the text, in any script."""
        file = io.BytesIO()
        style = {"svg.fonttype": "none", "svg.hashsalt": "fastclean"}
        with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure.savefig(file, format="svg", metadata=dict.fromkeys(_METADATA))
        encoded = base64.b64encode(file.getvalue()).decode()
        return cls(f"data:image/svg+xml;base64,{encoded}", description)


_METADATA = ["Creator", "Date", "Format", "Type"]


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fastclean.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # The page's policy lets only this script run, and nothing load.
    script = environment.get_template("filter.js").render()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals.update(version=__version__, script_digest=digest, words=words)
    environment.filters.update(printable=printable, short=words.name, commas="{:,}".format)
    return environment
