"""The `fastclean` command, which stands outside the package so that `--help` need not load Polars.

Importing the package does load it, to register expressions that no command uses.
"""

import sys


def main() -> None:
    usual = sys.get_lazy_imports()
    sys.set_lazy_imports("all")
    from fastclean import cli  # at once, since only a module's own imports can be lazy

    sys.set_lazy_imports(usual)
    cli.main()
