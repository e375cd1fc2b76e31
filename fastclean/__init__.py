"""Clean tables of any size: exact, in bounded memory, with every change accounted for."""

from typing import TYPE_CHECKING

import lazy_loader

__version__ = "0.1.0"

if not TYPE_CHECKING:
    # The public names are listed in __init__.pyi. Each loads on first use, which keeps this
    # import and `fastclean --help` quick.
    __getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
    __getattr__("clean_expr")  # its module registers the `clean` namespace with Polars
