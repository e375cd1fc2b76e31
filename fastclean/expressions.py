"""The `clean` namespace of Polars expressions.

`import fastclean` imports this module, so the steps load only when an expression is built.
"""

from typing import Any, Literal

import polars as pl

import fastclean
lazy from fastclean.columns.names import col
lazy from fastclean.recipe.columnwise import VALUES, expression_of

Side = Literal["both", "lower", "upper"]


@pl.api.register_expr_namespace("clean")
class CleanNamespace:
    """Steps as expressions. Each learns from the values that it is given, group by group."""

    def __init__(self, expr: pl.Expr) -> None:
        self._expr = expr

    def is_mad_outlier(
        self, threshold: float = 3.5, *, side: Side = "both", log: bool = False
    ) -> pl.Expr:
        """The flags of `MadOutliers`.

        >>> frame = pl.DataFrame({"x": [1, 2, 3, 90]})
        >>> frame.filter(pl.col("x").clean.is_mad_outlier()).item()
        90
        """
        step = fastclean.MadOutliers
        return self._apply(step, "_mad_outlier", threshold=threshold, side=side, log=log)

    def is_iqr_outlier(
        self,
        factor: float = 1.5,
        *,
        quartiles: Literal["linear", "hinges"] = "linear",
        side: Side = "both",
        log: bool = False,
    ) -> pl.Expr:
        """The flags of `IqrOutliers`.

        >>> frame = pl.DataFrame({"x": [1, 2, 3, 4, 5, 9]})
        >>> frame.filter(pl.col("x").clean.is_iqr_outlier()).item()
        9
        """
        options = {"factor": factor, "quartiles": quartiles, "side": side, "log": log}
        return self._apply(fastclean.IqrOutliers, "_iqr_outlier", **options)

    def is_sigma_outlier(
        self, threshold: float = 3.0, *, side: Side = "both", log: bool = False
    ) -> pl.Expr:
        """The flags of `SigmaOutliers`.

        >>> frame = pl.DataFrame({"x": [1, 2, 3, 4, 90]})
        >>> frame.filter(pl.col("x").clean.is_sigma_outlier(1.5)).item()
        90
        """
        step = fastclean.SigmaOutliers
        return self._apply(step, "_sigma_outlier", threshold=threshold, side=side, log=log)

    def modified_z(self, *, log: bool = False) -> pl.Expr:
        """0.6745 × (x − median) / MAD: the signed score of `MadOutliers`.

        >>> pl.DataFrame({"x": [1, 2, 3]}).select(pl.col("x").clean.modified_z())["x"].to_list()
        [-0.6745, 0.0, 0.6745]
        """
        return self._apply(fastclean.MadOutliers, "_mad_score", log=log, score=True)

    def cap(self, quantiles: tuple[float, float] = (0.01, 0.99)) -> pl.Expr:
        """The values, clipped as by `Cap`.

        >>> frame = pl.DataFrame({"x": [0, 1, 2, 3, 90]})
        >>> frame.select(pl.col("x").clean.cap((0, 0.75)))["x"].to_list()
        [0, 1, 2, 3, 3]
        """
        return self._apply(fastclean.Cap, quantiles=quantiles)

    def impute(
        self,
        strategy: Literal["median", "mean", "mode", "constant"] | None = None,
        *,
        value: Any = None,
        keep_dtype: bool = False,
    ) -> pl.Expr:
        """The values, with their gaps filled as by `Impute`.

        >>> frame = pl.DataFrame({"k": [1, 1, 2, 2], "x": [5, None, None, 7]})
        >>> frame.select(pl.col("x").clean.impute().over("k"))["x"].to_list()
        [5, 5, 7, 7]
        """
        return self._apply(fastclean.Impute, strategy=strategy, value=value, keep_dtype=keep_dtype)

    def _apply(self, step: Any, suffix: str = "", /, **options: Any) -> pl.Expr:
        return expression_of(step(VALUES, **options), self._expr, suffix)


def clean_expr(expr: pl.Expr | str) -> CleanNamespace:
    """`expr.clean`, in a form that type checkers can see. A string names a column.

    >>> pl.DataFrame({"x": [1, None, 3]}).select(fc.clean_expr("x").impute())["x"].to_list()
    [1, 2, 3]
    """
    return CleanNamespace(col(expr) if isinstance(expr, str) else expr)
