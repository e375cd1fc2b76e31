import json

import numpy as np
import polars as pl
import pytest

import fastclean as fc


def test_rows_that_lack_a_predictor_are_noted_and_counted(tmp_path):
    frame = pl.DataFrame({
        "x": [1.0, 2.0, 3.0, None, float("inf"), 6.0],
        "constant": [1, 1, 1, 1, 1, None],
        "y": [2.0, 4.0, 6.0, None, None, None],
    })  # fmt: skip
    recipe = fc.Recipe(fc.ImputeLinear("y", ["x", "constant"]))
    with pytest.warns(fc.FastcleanWarning, match="'y' stays missing in 2 rows"):
        result = fc.clean(frame, tmp_path / "out.parquet", recipe, chunk_rows=2)
    assert result.summary().select("changed", "flagged").row(0) == (1, 2)
    filled = pl.read_parquet(tmp_path / "out.parquet")["y"].to_list()
    assert filled[3:] == [None, None, pytest.approx(12)]
    with pytest.raises(fc.FastcleanError, match="'x' is text"):
        result.fitted.transform(frame.with_columns(x=pl.lit("one")))


def test_sales_agree_with_r(reference_data):
    r = json.loads((reference_data / "r_results.json").read_text())["sales_impute"]
    model, path = r["lm_on_days_since_1970"], reference_data / "sales_impute.csv"
    cleaned = fc.Recipe(fc.ImputeLinear("sales", "date")).fit_transform(path).collect()
    filled = cleaned.filter(pl.col("row").is_in(r["missing_rows"]))["sales"]
    assert filled.to_list() == pytest.approx(model["imputed"], rel=1e-9)
    table = fc.regress(path, "sales", "date")
    assert table["estimate"].to_list() == pytest.approx(model["coef"], rel=1e-9)
    assert table["std_error"].to_list() == pytest.approx(model["std_error"], rel=1e-9)


def test_blocks_of_rows_with_different_means_are_merged():
    x = np.linspace(0, 3000, 100_000)
    y = np.sqrt(x)
    frame = pl.DataFrame({"x": [*x, 5000], "y": [*y, None]})
    filled = fc.Recipe(fc.ImputeLinear("y", "x")).fit_transform(frame)["y"][-1]
    assert filled == pytest.approx(np.polyval(np.polyfit(x, y, 1), 5000), rel=1e-10)


def fitted_on_labels(labels):
    frame = pl.DataFrame({"k": labels * 2, "y": [10.0, 20.0, 30.0][: len(labels)] * 2})
    return fc.Recipe(fc.ImputeLinear("y", "k")).fit(frame)


@pytest.mark.parametrize(
    ("labels", "cells", "expected"),
    [
        (["1.0", "2.50", "other"], pl.Series([2.5, 1.0, 3.0]), [20, 10, None]),
        (["0.10", "1e3"], pl.Series([0.1, 1000], dtype=pl.Float32), [10, 20]),
        (["1.0", "02", "2.6"], pl.Series([1, 2, 3]), [10, 20, None]),
        ([str(2**53), str(2**53 + 1)], pl.Series([2**53 + 1]), [20]),
        (["1", "2.26"], pl.Series(["1.0", "2.3"]).cast(pl.Decimal(5, 1)), [10, None]),
        (["True", "FALSE"], pl.Series([False, True]), [20, 10]),
        (["2024-01-05", "2024-01-06"], pl.Series(["2024-01-06"]).str.to_date(), [20]),
        (["a", "b"], pl.Series([float("nan")]), [None]),
    ],
)
def test_labels_match_the_values_that_they_spell(labels, cells, expected):
    frame = pl.DataFrame({"k": cells}).with_columns(y=pl.lit(None, pl.Float64))
    assert fitted_on_labels(labels).transform(frame)["y"].to_list() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("labels", "cells"),
    [
        (["1.1", "1.10"], pl.Series([1.1])),
        (["01/02/2024", "02/02/2024"], pl.Series(["2024-02-01"]).str.to_date()),
    ],
)
def test_labels_that_a_dtype_cannot_tell_apart_are_refused(labels, cells):
    with pytest.raises(fc.FastcleanError, match=r"'k' is .*Read it as text"):
        fitted_on_labels(labels).transform(pl.DataFrame({"k": cells, "y": [float("nan")]}))
