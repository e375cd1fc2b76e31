import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import fastclean as fc
from tests.strategies import as_plan, frames, squeezes
from tests.test_recipes import RECIPES


def replayed(source, log, schema):
    columns = {name: source[name].to_list() for name in source.columns}
    dropped = set()
    for row, _, column, old, new in log.rows():
        assert row not in dropped
        if column is None:
            dropped.add(row)
            continue
        was, columns[column][row] = columns[column][row], new and float(new)
        assert old is was is None or float(old) == pytest.approx(was, rel=1e-6, nan_ok=True)
    frame = pl.DataFrame(columns, dict.fromkeys(columns, pl.Float64))
    return frame.filter(~pl.row_index().is_in(dropped)).cast(
        {name: schema[name] for name in columns}
    )


@given(
    frames("xyz", max_rows=40),
    RECIPES,
    squeezes,
    st.booleans(),
    st.sampled_from(["csv", "parquet"]),
)
def test_replaying_the_log_gives_the_output(
    tmp_path_factory, frame, recipe, squeeze, fit_first, suffix
):
    folder = tmp_path_factory.mktemp("log")
    with squeeze():
        recipe = recipe.fit(frame) if fit_first else recipe
        result = fc.clean(
            as_plan(frame), folder / "out.parquet", recipe, changes=folder / f"log.{suffix}"
        )
    output = pl.read_parquet(folder / "out.parquet").select(frame.columns)
    if suffix == "csv":
        log = pl.read_csv(folder / "log.csv", infer_schema=False).cast(
            {"row": pl.Int64, "step": pl.Int64}
        )
    else:
        log = pl.read_parquet(folder / "log.parquet")
    assert log.columns == ["row", "step", "column", "old", "new"]
    assert_frame_equal(replayed(frame, log, output.schema), output, check_exact=True)
    for step, _, column, _, changed, _ in result.summary().rows():
        assert changed == log.filter(step=step, column=column or "").height
    dropped = result.summary().group_by("step").agg(pl.col("dropped").sum())
    for step, count in dropped.rows():
        assert count == log.filter(pl.col("column").is_null(), step=step).height


def test_rows_count_from_the_start_of_a_csv(tmp_path):
    (tmp_path / "in.csv").write_text("x,s\n" + "1,a\n" * 500 + ",b\n" + "1,a\n" * 500 + "9,\n")
    recipe = fc.Recipe(fc.Impute("x", value=2), fc.DropMissing("s"))
    fc.clean(
        tmp_path / "in.csv", tmp_path / "out.csv", recipe, tmp_path / "log.parquet", chunk_rows=64
    )
    assert pl.read_parquet(tmp_path / "log.parquet").rows() == [
        (500, 0, "x", None, "2"),
        (1001, 1, None, None, None),
    ]


def test_every_imputation_can_be_stacked(tmp_path):
    frame = pl.DataFrame({"x": [1.0, 2, 3, 4, 5, 6], "y": [1.0, None, 3.5, 4, None, 6.5]})
    recipe = fc.Recipe(fc.ImputeMice(m=3, method="norm"))
    result = fc.clean(as_plan(frame), tmp_path / "all.parquet", recipe, imputation="all")
    stacked = pl.read_parquet(tmp_path / "all.parquet")
    assert (result.rows_out, stacked["imputation"].to_list()) == (18, [0] * 6 + [1] * 6 + [2] * 6)
    assert stacked.drop("imputation").equals(pl.concat(result.fitted.imputations(frame)))
    for options in [{"imputation": 3}, {"imputation": "all", "changes": tmp_path / "log.csv"}]:
        with pytest.raises(fc.FastcleanError, match="imputation"):
            fc.clean(frame, tmp_path / "out.parquet", recipe, **options)
