"""Drawing one column's model, given the other columns as they are now filled."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.linalg import lapack

from fastclean.columns.axis import Floats
from fastclean.errors import import_extra
from fastclean.rules.mice.samplers import (
    NEAREST,
    LabelMatching,
    Matching,
    Method,
    Normal,
    Pool,
    Sampler,
    Tree,
    halvings,
    predict,
)
from fastclean.rules.mice.variables import Variable

_UNEXPLAINED = 1e-11  # a term with less of its sum of squares left than this is redundant
_ROUNDING = 1e-14  # of the sums that the observed rows' products were subtracted from
_RIDGE = 1e-4  # keeps discriminants finite when predictors tell a label for certain
_LEAST_GAIN = 1e-4  # of a tree's split, as a share of the impurity at its root


@dataclass(frozen=True)
class Equation:
    """A column against its independent predictors, over the rows where it is observed."""

    variable: Variable
    products: Floats
    """Of all terms."""
    response: slice
    kept: list[int]
    """The intercept first."""
    root: Floats
    """The upper Cholesky factor of the kept terms' products."""

    @classmethod
    def of(
        cls,
        variable: Variable,
        products: Floats,
        totals: Floats,
        response: slice,
        predictors: Sequence[int],
    ) -> Self:
        """Drops each predictor that those before it explain. `totals` are over all rows."""
        squares = products.diagonal()
        least = _UNEXPLAINED * squares + _ROUNDING * totals.diagonal()
        kept = [0, *(term for term in predictors if squares[term] > least[term])]
        most = max(int(products[0, 0]) - 1, 1)  # leaves the residuals a degree of freedom
        while True:
            tried = kept[:most]
            root, failed = lapack.dpotrf(products.take(tried, 0).take(tried, 1))
            sound = failed - 1 if failed else len(tried)
            weak = np.flatnonzero(root.diagonal()[:sound] ** 2 <= least[tried[:sound]])
            if not (failed or len(weak)):
                return cls(variable, products, response, tried, root)
            del kept[weak[0] if len(weak) else sound]

    @property
    def count(self) -> float:
        return float(self.products[0, 0])

    def projections(self) -> Floats:
        """Of the response's terms, on an orthonormal basis of the kept ones."""
        found: Floats = lapack.dtrtrs(self.root, self.products[self.kept, self.response], trans=1)[
            0
        ]
        return found

    def coefficients(self, projections: Floats) -> Floats:
        """For all terms: a row for each column of `projections`."""
        coefficients = np.zeros((projections.shape[1], len(self.products)))
        coefficients[:, self.kept] = lapack.dtrtrs(self.root, projections)[0].T
        return coefficients


DesignOf = Callable[[NDArray[Any]], Floats]
"""The design of these donors."""


def draw_sampler(
    method: Method, equation: Equation, design_of: DesignOf, random: np.random.Generator
) -> Sampler:
    if method == "cart":
        return _tree(equation, design_of, random)
    if equation.variable.coding.labels:
        return _label_matching(equation, design_of, random)
    estimated, drawn, sd = _linear(equation, random)
    if method == "norm":
        return Normal(tuple(drawn.tolist()), sd)
    donors = _thinned(equation, random)
    return Matching(
        tuple(drawn.tolist()), Pool.of(predict(estimated, design_of(donors))[0], donors)
    )


def _linear(equation: Equation, random: np.random.Generator) -> tuple[Floats, Floats, float]:
    """The estimated coefficients, then coefficients and a spread drawn under a flat prior."""
    projections, variable = equation.projections(), equation.variable
    squares = equation.products[equation.response, equation.response].item()
    unexplained = max(squares - float(np.square(projections).sum()), 0.0)
    sd = math.sqrt(unexplained / random.chisquare(max(equation.count - len(projections), 1)))
    drawn = projections + sd * random.standard_normal(projections.shape)
    both = equation.coefficients(np.hstack([projections, drawn])) * variable.scale
    both[:, 0] += variable.centre
    return both[0], both[1], sd * variable.scale


def _thinned(equation: Equation, random: np.random.Generator) -> NDArray[Any]:
    """Donors for one draw: all of them, unless they are a sample of the observed rows.

    Every chain shares that sample's error, so pooling would not see it. Subsets of this size
    differ by just as much, which puts it in the variance between imputations.
    """
    donors = len(equation.variable.donors)
    if donors == equation.count:
        return np.arange(donors)
    return np.flatnonzero(random.random(donors) < 1 / (2 - donors / equation.count))


def _label_matching(
    equation: Equation, design_of: DesignOf, random: np.random.Generator
) -> LabelMatching:
    estimated, drawn = _discriminants(equation, random)
    donors = _thinned(equation, random)
    codes, scores = equation.variable.donated[donors], predict(estimated, design_of(donors))
    pools = []
    for halving in halvings(0, len(scores)):
        inside = np.flatnonzero((halving.low <= codes) & (codes < halving.high))
        pools.append(Pool.of(halving.log_odds(scores, inside), donors[inside]))
    return LabelMatching(tuple(map(tuple, drawn.tolist())), tuple(pools))


def _discriminants(equation: Equation, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Each label's linear discriminant: as estimated, and with its mean and share drawn."""
    counts, sums = equation.products[0, equation.response], equation.projections()[1:]
    means = sums / counts
    within = ((1 + _RIDGE) * np.eye(len(sums)) - means @ sums.T) / equation.count
    variances, axes = np.linalg.eigh(within)
    whitening = axes / np.sqrt(np.maximum(variances, _RIDGE / equation.count))

    def discriminants(centres: Floats, shares: Floats) -> Floats:
        coefficients = equation.coefficients(
            np.vstack([np.zeros(len(counts)), whitening @ centres])
        )
        coefficients[:, 0] += np.log(shares) - np.square(centres).sum(axis=0) / 2
        return coefficients

    centres = whitening.T @ means
    moved = centres + random.standard_normal(centres.shape) / np.sqrt(counts)
    return discriminants(centres, counts), discriminants(moved, random.gamma(counts))


def import_trees() -> Any:
    return import_extra("sklearn.tree", "sklearn", "method='cart'")


def _tree(equation: Equation, design_of: DesignOf, random: np.random.Generator) -> Tree:
    """Grown on a bootstrap sample of the donors, which stands for a draw of its parameters."""
    variable, trees = equation.variable, import_trees()
    resampled = random.integers(len(variable.donors), size=len(variable.donors))
    donors, inverse, weights = np.unique(resampled, return_inverse=True, return_counts=True)
    widest = np.finfo(np.float32).max
    features = design_of(donors)[equation.kept].T.clip(-widest, widest).astype(np.float32)
    terms = variable.terms(variable.donated[donors])
    labelled = bool(variable.coding.labels)
    tree = (trees.DecisionTreeClassifier if labelled else trees.DecisionTreeRegressor)(
        min_samples_leaf=NEAREST,
        min_impurity_decrease=_LEAST_GAIN * terms.var(axis=1).sum(),
        random_state=random.integers(2**31),
    ).fit(features, terms.argmax(axis=0) if labelled else terms[0], sample_weight=weights)
    nodes = tree.tree_
    return Tree(
        term=pl.Series(np.take(equation.kept, nodes.feature.clip(0))),
        threshold=pl.Series(np.array(nodes.threshold)),
        below=pl.Series(np.array(nodes.children_left)),
        above=pl.Series(np.array(nodes.children_right)),
        pool=Pool.of(tree.apply(features)[inverse], resampled),
    )
