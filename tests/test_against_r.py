"""The core steps on published data, beside what R gives. R counts rows from 1."""

import json

import polars as pl
import pytest

import fastclean as fc


@pytest.fixture(scope="module")
def r(reference_data):
    return json.loads((reference_data / "r_results.json").read_text())


def rows(flags):
    return (flags.arg_true() + 1).to_list()


@pytest.mark.parametrize("name", ["catering_sale", "rosner"])
def test_outliers_and_caps(reference_data, r, name):
    frame, r = fc.scan(reference_data / f"{name}.csv").collect(), r[name]
    column = frame.columns[-1]

    def last(step):
        return fc.Recipe(step).fit_transform(frame).to_series(-1)

    assert rows(last(fc.MadOutliers(column))) == r["modified_z_gt_3.5_rows"]
    assert rows(last(fc.IqrOutliers(column))) == r["type7_fence_out_rows"]
    assert rows(last(fc.IqrOutliers(column, quartiles="hinges"))) == r["boxplot_out_rows"]
    assert rows(last(fc.Cap(column)) != frame[column]) == r["capped_01_99_rows"]
    assert last(fc.Cap(column)).mean() == pytest.approx(r["capped_01_99_mean"], rel=1e-12)
    found = fc.quantiles(frame, column, r["quantile_probs"])["value"].to_list()
    assert found == pytest.approx(r["quantile_type7"], rel=1e-12)


def test_regression_on_dates(reference_data, r):
    recipe = fc.Recipe(fc.ImputeLinear("sales", "date", indicator=True))
    filled = (
        recipe.fit_transform(reference_data / "sales_impute.csv").filter("sales_imputed").collect()
    )
    expected = r["sales_impute"]["lm_on_days_since_1970"]["imputed"]
    assert filled["sales"].to_list() == pytest.approx(expected, rel=1e-10)


def test_cluster_outliers_for_any_seed(reference_data, r):
    frame, r = (
        fc.scan(reference_data / "consumption_data.csv").collect(),
        r["consumption"]["nstart50"],
    )
    for seed in range(40):
        cleaned = fc.Recipe(fc.ClusterOutliers(["R", "F", "M"], seed=seed)).fit_transform(frame)
        assert rows(cleaned["cluster_outlier"]) == r["rows_gt_2.5"]
        far = cleaned.filter("cluster_outlier")["cluster_distance"].to_list()
        assert far == pytest.approx(r["distances_gt_2.5"], rel=1e-9)


def test_mostly_constant_columns_flag_one_cell(reference_data):
    columns = ["mta_tax", "improvement_surcharge", "tolls_amount", "passenger_count"]
    flags = fc.Recipe(fc.MadOutliers(columns)).fit_transform(reference_data / "nyc_taxi.csv")
    assert sum(flags.select(pl.col("^.*_mad_outlier$").sum()).collect().row(0)) == 1
