import polars as pl
import pytest

import fastclean as fc


@pytest.fixture(autouse=True)
def _names_for_docstrings(doctest_namespace, tmp_path):
    doctest_namespace.update(fc=fc, pl=pl, folder=tmp_path)
