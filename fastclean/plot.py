"""The figures of the reports, as Matplotlib figures.

Each is drawn from aggregates, so drawing costs the same at any size. Functions that read data take
the options of `profile`. None touches pyplot: save a figure with `savefig`, or end a cell with it.
"""

import functools
from collections.abc import Callable, Collection
from typing import Any, Literal, get_args

import polars as pl
from matplotlib.figure import Figure

import fastclean
from fastclean.columns.names import find
from fastclean.engine.inputs import Data, with_table
from fastclean.engine.passes import Solver
from fastclean.engine.questions import ask
from fastclean.engine.table import Chunk, Table
from fastclean.errors import DataError, OptionError, did_you_mean
from fastclean.recipe.fitted import FittedRecipe
from fastclean.recipe.fitting import prepare
from fastclean.recipe.watching import Traced
from fastclean.report import effect_figures, figures
from fastclean.report.columns import Column, Quantity, describe
from fastclean.report.effects import Effects, Seen
from fastclean.report.profile import Profile
from fastclean.rules.centres import Centres
from fastclean.rules.program import Program
from fastclean.stats.shapes import Plane
from fastclean.steps.base import require

Rule = Literal["mad", "iqr", "sigma"]


def histogram(data: Data | Profile, column: str, **options: Any) -> Figure:
    """The bulk of a column's values. The legend counts those that lie too far out to show.

    >>> fc.plot.histogram(pl.DataFrame({"x": [1, 2, 2, 3]}), "x").savefig(folder / "x.png")
    """
    quantity = _quantity(data, column, options)
    return figures.histograms(quantity.scale, {"rows": quantity.raw.histogram})


def box(data: Data | Profile, column: str, **options: Any) -> Figure:
    """A box plot with the mean ± sd, and the extreme values labelled.

    >>> figure = fc.plot.box(pl.DataFrame({"x": [1, 2, 3, 4, 100]}), "x")
    """
    quantity = _quantity(data, column, options)
    return figures.box(quantity.scale, quantity.raw)


def by_row(data: Data | Profile, column: str, *, rule: Rule = "mad", **options: Any) -> Figure:
    """Values against row number, with those outside the fences of `rule` marked.

    >>> figure = fc.plot.by_row(pl.DataFrame({"x": [1, 2, 100, 3, 4]}), "x", rule="iqr")
    """
    _check(rule)
    quantity = _quantity(data, column, options)
    return figures.fenced_by_row(quantity.scale, quantity.strip, quantity.raw.fences[rule], rule)


def scatter(
    data: Data, x: str, y: str, *, rule: Rule = "mad", flag: str | None = None, **options: Any
) -> Figure:
    """One column against another, with the rows outside either's fences marked.

    `flag` names a Boolean column that marks the rows instead.

    >>> figure = fc.plot.scatter(pl.DataFrame({"x": [1, 2, 3, 4], "y": [2, 4, 6, 80]}), "x", "y")
    """
    _check(rule)
    if flag is not None and rule != "mad":
        raise OptionError("rule has no effect with flag. Remove one.")

    def job(table: Table) -> Figure:
        schema = table.source.schema
        flags = [] if flag is None else [find(flag, schema)]
        require(schema, flags, lambda dtype: dtype == pl.Boolean, "a Boolean column")
        solver, (across, up) = _quantities(table, [x, y], flags)
        plane = Plane(
            (across.scale.axis, up.scale.axis),
            tuple((each.raw.five[0], each.raw.five[-1]) for each in (across, up)),
            tuple(each.raw.fences[rule] for each in (across, up)),
            next(iter(flags), None),
        )
        return figures.scatter(across.scale, up.scale, solver.solve(ask(plane)))

    return with_table(data, options, job)


def missing_patterns(data: Data | Profile, **options: Any) -> Figure:
    """A grid of the commonest patterns of gaps.

    >>> figure = fc.plot.missing_patterns(pl.DataFrame({"x": [1, None], "y": [None, None]}))
    """
    if isinstance(data, Profile):
        _refuse(options)
        return figures.missing_grid(data.missing_patterns)
    return figures.missing_grid(fastclean.missing_patterns(data, **options))


def before_and_after(data: Data, fitted: FittedRecipe, column: str, **options: Any) -> Figure:
    """Histograms of a column in `data`, and once `fitted` has cleaned it.

    >>> frame = pl.DataFrame({"x": [1.0, 2.0, 3.0, 4.0, 9.0]})
    >>> fitted = fc.Recipe(fc.IqrOutliers("x", action="clip")).fit(frame)
    >>> figure = fc.plot.before_and_after(frame, fitted, "x")
    """
    effects = _effects(data, fitted, [column], options)
    [name] = effects.scales
    return _drawn(effect_figures.before_and_after(effects, name), f"{name!r} has no finite values")


def imputed(data: Data, fitted: FittedRecipe, column: str, **options: Any) -> Figure:
    """A column's observed values against those that `fitted` fills in.

    >>> frame = pl.DataFrame({"x": [1.0, None, 3.0, 4.0]})
    >>> figure = fc.plot.imputed(frame, fc.Recipe(fc.Impute("x")).fit(frame), "x")
    """
    effects = _effects(data, fitted, [column], options)
    [name] = effects.scales
    return _drawn(effect_figures.imputed(effects, name), f"no step fills a gap in {name!r}")


def cluster_distance(data: Data, fitted: FittedRecipe, **options: Any) -> Figure:
    """Each row's distance to its nearest centre, with the threshold of `ClusterOutliers`.

    >>> frame = pl.DataFrame({"x": [0, 1, 0, 1, 9], "y": [0, 0, 1, 1, 9]})
    >>> fitted = fc.Recipe(fc.ClusterOutliers(["x", "y"], k=1)).fit(frame)
    >>> figure = fc.plot.cluster_distance(frame, fitted)
    """
    _check_fitted(fitted)
    steps = [index for index, rule in enumerate(fitted.rules) if isinstance(rule, Centres)]
    if not steps:
        raise OptionError("there is nothing to draw: the fit has no ClusterOutliers step.")
    effects = _effects(data, fitted, [], options)
    index = next(i for i, trace in enumerate(effects.traces) if trace.step == steps[0])
    return _drawn(effect_figures.flagged(effects, index, fitted), "there are no distances")


def chains(fitted: FittedRecipe, column: str) -> Figure:
    """The mean and variance of a column's imputed values in each chain of `ImputeMice`.

    Chains that have converged cross one another, and show no trend.

    >>> frame = pl.DataFrame({"x": [1.0, 2, None, 4, None, 7], "y": [2.0, 3, 5, 9, 9, 13]})
    >>> figure = fc.plot.chains(fc.Recipe(fc.ImputeMice()).fit(frame), "x")
    """
    _check_fitted(fitted)
    traces = dict(effect_figures.chain_traces(fitted.summary()))
    if not traces:
        raise OptionError("there is nothing to draw: no ImputeMice step in the fit filled a gap.")
    name = find(column, traces)
    return figures.chains(name, traces[name])


def _quantity(data: Data | Profile, column: str, options: dict[str, Any]) -> Quantity:
    if not isinstance(data, Profile):
        return with_table(data, options, lambda table: _quantities(table, [column])[1][0])
    _refuse(options)
    columns = {each.name: each for each in data.described}
    found = columns[find(column, columns)]
    require(pl.Schema({found.name: found.dtype}), [found.name])
    return _finite(found)


def _quantities(
    table: Table, columns: list[str], also: Collection[str] = ()
) -> tuple[Solver, list[Quantity]]:
    names = [find(column, table.source.schema) for column in columns]
    require(table.source.schema, names)
    solver = Solver(table, [*names, *also])
    return solver, [_finite(column) for column in describe(solver, names)[0]]


def _finite(column: Column) -> Quantity:
    return _drawn(column.quantity, f"{column.name!r} has no finite values")


def _effects(
    data: Data, fitted: FittedRecipe, columns: list[str], options: dict[str, Any]
) -> Effects:
    """Run the fit over the data, and write nothing."""
    _check_fitted(fitted)

    def job(table: Table) -> Effects:
        source = table.source
        bound = fitted.bound_to(source)
        program = bound.program
        names = [find(column, source.schema) for column in columns]
        require(program.schema, names, lambda dtype: dtype.is_numeric() or dtype.is_temporal())
        store = () if source.repeatable else source.schema
        prepare(bound.plan, table, bound.rules, applying=True, store=store)
        table.store(())
        effects = Effects(table, program, fitted, names)
        work = functools.partial(_observed, program, effects.observe)
        for seen in table.scan(work, {*program.reads, *names}):
            effects.add(seen, 0)
        return effects

    return with_table(data, options, job, fitted.detected)


def _observed(program: Program, observe: Callable[[Traced], Seen], chunk: Chunk) -> Seen:
    return observe(Traced.of(chunk, program))


def _drawn[T](found: T | None, otherwise: str) -> T:
    if found is None:
        raise DataError(f"there is nothing to draw: {otherwise}.")
    return found


def _check(rule: str) -> None:
    if rule not in get_args(Rule):
        raise OptionError(f"rule cannot be {rule!r}. {did_you_mean(str(rule), get_args(Rule))}")


def _check_fitted(fitted: object) -> None:
    if not isinstance(fitted, FittedRecipe):
        raise OptionError(
            f"fitted must be a FittedRecipe, not a {type(fitted).__name__}. "
            "Pass recipe.fit(data), or result.fitted."
        )


def _refuse(options: dict[str, Any]) -> None:
    for name in options:
        raise OptionError(f"{name} has no effect on a Profile, which is read already. Remove it.")
