import polars as pl
import pytest

import fastclean as fc

LOWEST, FAR = -(2**127), 2**120 + 2**66


@pytest.mark.parametrize("base", [2**60, FAR, -FAR, 2**127 - 8, LOWEST])
def test_a_groups_median_among_128_bit_integers(base):
    cells = [LOWEST, base + 1, base + 2, base + 7, 2**127 - 1, None] + [0] * 9
    frame = pl.DataFrame({"x": pl.Series(cells, dtype=pl.Int128), "k": [1] * 6 + [0] * 9})
    assert fc.Recipe(fc.Impute("x", by="k")).fit_transform(frame)["x"][5] == base + 2


def test_quantiles_beside_the_largest_unsigned_integer():
    frame = pl.DataFrame({"x": pl.Series([5, 2**60 + 1, 2**128 - 1], dtype=pl.UInt128)})
    assert fc.quantiles(frame, "x", 0.5)["value"].item() == 2**60 + 1


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [([LOWEST, 2**126 + 1, 2**126 + 3], pl.Int128), ([5, 2**60 + 1, 2**128 - 1], pl.UInt128)],
)
def test_values_far_from_the_origin_keep_their_order(cells, dtype):
    frame = pl.DataFrame({"x": pl.Series([*cells, None], dtype=dtype)})
    assert fc.Recipe(fc.Impute("x")).fit_transform(frame)["x"][3] == cells[1]
