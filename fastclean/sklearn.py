"""A recipe as a scikit-learn transformer."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fastclean.engine.inputs import as_source, is_pandas
from fastclean.errors import ColumnError, DataError, OptionError, import_extra
from fastclean.recipe.recipe import Recipe
from fastclean.recipe.stages import label, plan

if not TYPE_CHECKING:
    import_extra("sklearn.base", "sklearn", "fastclean.sklearn")

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data


class Cleaner(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Learns from the training rows alone. Takes pandas and Polars frames, and arrays.

    An array's columns are called x0, x1 and so on. `fitted_` is the `FittedRecipe`.

    >>> cleaner = Cleaner(fc.Recipe(fc.Impute("x0"))).fit([[1.0], [3.0]])
    >>> cleaner.transform([[float("nan")]])
    array([[2.]])
    """

    def __init__(
        self, recipe: Recipe, *, imputation: int = 0, memory_limit: int | str | None = None
    ) -> None:
        self.recipe = recipe
        self.imputation = imputation
        self.memory_limit = memory_limit

    def fit(self, X: Any, y: Any = None) -> Self:
        if not isinstance(self.recipe, Recipe):
            raise OptionError(f"recipe must be a Recipe, not {self.recipe!r}.")
        frame = self._frame(X, reset=True)
        schema = as_source(frame).schema
        planned = plan(self.recipe.steps, schema)
        for each in planned.steps:
            if each.footprint.drops_rows:
                raise OptionError(
                    f"{label(each.index, each.step)} drops rows, and a scikit-learn transformer "
                    "cannot drop the same rows of y. Give it action='flag', or run it before "
                    "the pipeline."
                )
        self.fitted_ = self.recipe.fit(frame, memory_limit=self.memory_limit)
        self._names_in, self._names_out = schema.names(), planned.schema.names()
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self, "fitted_")
        options: dict[str, Any] = {"imputation": self.imputation, "memory_limit": self.memory_limit}
        cleaned = self.fitted_.transform(self._frame(X, reset=False), **options)
        return cleaned if _is_frame(X) else cleaned.to_numpy(writable=True)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The input's columns, then those that steps add."""
        check_is_fitted(self, "fitted_")
        given = self._names_in if input_features is None else [*input_features]
        named = hasattr(self, "feature_names_in_")
        if len(given) != len(self._names_in) or (named and given != self._names_in):
            raise ColumnError(f"input_features must match those fitted, {self._names_in}.")
        return np.array([*given, *self._names_out[len(given) :]], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _frame(self, X: Any, reset: bool) -> Any:
        try:
            if not _is_frame(X):
                X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
            validate_data(self, X, reset=reset, skip_check_array=True)
        except ValueError as error:
            raise DataError(str(error)) from None
        if _is_frame(X):
            if reset or hasattr(self, "feature_names_in_"):
                return X
            names = self._names_in  # fitted without names, so columns go by position
            return (
                X.set_axis(names, axis=1) if is_pandas(X) else X.rename(dict(zip(X.columns, names)))
            )
        names = [f"x{index}" for index in range(X.shape[1])] if reset else self._names_in
        return pl.DataFrame(dict(zip(names, map(_column, X.T))))


def _is_frame(data: Any) -> bool:
    return isinstance(data, pl.DataFrame) or is_pandas(data)


def _column(cells: NDArray[Any]) -> pl.Series:
    if cells.dtype != object:
        return pl.Series(cells)
    pandas = import_extra("pandas", "pandas", "An array of objects")
    return as_source(pandas.DataFrame({"": cells})).lazy().collect().to_series()
