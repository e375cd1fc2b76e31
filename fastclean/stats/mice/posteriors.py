"""Drawing one column's model, given the other columns as they are now filled."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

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
from fastclean.stats.mice.cholesky import Root

_UNEXPLAINED = 1e-11  # a term with less of its sum of squares left than this is redundant
_ROUNDING = 1e-14  # of the sums that the observed rows' products were subtracted from
_SPARE_ROWS = 10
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
    root: Root
    """Of the kept terms' products."""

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
        # With few degrees of freedom left to the residuals, the draws would be wild.
        count = int(products[0, 0])
        most = count - min(max((count - 1) // 2, 1), _SPARE_ROWS) or 1
        while True:
            tried = kept[:most]
            root = Root.of(products.take(tried, 0).take(tried, 1))
            if not len(weak := np.flatnonzero(root.pivots <= least[tried])):
                return cls(variable, products, response, tried, root)
            del kept[weak[0]]

    @property
    def count(self) -> float:
        return float(self.products[0, 0])

    def projections(self) -> Floats:
        """Of each of the response's terms, on an orthonormal basis of the kept ones."""
        return self.root.solve(self.products[self.response, self.kept], transposed=True)

    def coefficients(self, projections: Floats) -> Floats:
        """For all terms: a row for each row of `projections`."""
        coefficients = np.zeros((len(projections), len(self.products)))
        coefficients[:, self.kept] = self.root.solve(projections)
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
    scores = _shortened(predict(estimated, design_of(donors))[0], equation.variable.scale)
    return Matching(tuple(drawn.tolist()), Pool.of(scores, donors))


def _shortened(scores: Floats, scale: float) -> Floats:
    """To a millionth of their scale, since scores are most of a saved fit."""
    return scores.round(min(6 - math.floor(math.log10(scale)), 300))


def _linear(equation: Equation, random: np.random.Generator) -> tuple[Floats, Floats, float]:
    """The estimated coefficients, then coefficients and a spread drawn under a flat prior."""
    projections, variable = equation.projections(), equation.variable
    squares = equation.products[equation.response, equation.response].item()
    unexplained = max(squares - float(np.square(projections).sum()), 0.0)
    sd = math.sqrt(unexplained / random.chisquare(max(equation.count - len(equation.kept), 1)))
    drawn = projections + sd * random.standard_normal(projections.shape)
    both = equation.coefficients(np.vstack([projections, drawn])) * variable.scale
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
        pools.append(Pool.of(_shortened(halving.log_odds(scores, inside), 1), donors[inside]))
    return LabelMatching(tuple(map(tuple, drawn.tolist())), tuple(pools))


def _discriminants(equation: Equation, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Each label's linear discriminant: as estimated, and with its mean and share drawn."""
    counts, sums = equation.products[0, equation.response], equation.projections()[:, 1:]
    means = sums / counts[:, None]
    between, ridge = np.einsum("ki,kj->ij", means, sums), _RIDGE
    while not (within := Root.of((1 + ridge) * np.eye(len(between)) - between)).pivots.all():
        ridge *= 10
    unit = math.sqrt(equation.count)  # turns sums of squares within the labels into variances

    def discriminants(centres: Floats, shares: Floats) -> Floats:
        slopes = np.column_stack([np.zeros(len(counts)), unit * within.solve(centres)])
        coefficients = equation.coefficients(slopes)
        coefficients[:, 0] += np.log(shares) - np.square(centres).sum(axis=1) / 2
        return coefficients

    centres = unit * within.solve(means, transposed=True)
    moved = centres + random.standard_normal(centres.shape) / np.sqrt(counts)[:, None]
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
