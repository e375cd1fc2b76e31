"""Every way to run a recipe, which must all give the same frame."""

import polars as pl
from polars.testing import assert_frame_equal

import fastclean as fc
from tests.strategies import as_plan


def cleaned(frame, *steps):
    return fc.Recipe(*steps).fit_transform(pl.DataFrame(frame))


def by_every_route(frame, folder, *steps):
    """In memory; lazily; from TOML and JSON; and from file to file, in small chunks."""
    expected = cleaned(frame, *steps)
    fc.Recipe(*steps).save(folder / "recipe.toml")
    recipe = fc.Recipe.load(folder / "recipe.toml")
    recipe.fit(as_plan(frame)).save(folder / "fit.json")
    fitted = fc.FittedRecipe.load(folder / "fit.json")
    assert_frame_equal(fitted.transform(frame.lazy()).collect(), expected)
    assert_frame_equal(fitted.transform(frame.clear()), expected.clear())
    assert fitted.summary().columns[:2] == ["step", "kind"]
    frame.write_parquet(folder / "in.parquet")
    fc.clean(folder / "in.parquet", folder / "out.parquet", recipe, chunk_rows=2)
    assert_frame_equal(pl.read_parquet(folder / "out.parquet"), expected)
    return expected
