import csv
import io

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastclean as fc
from fastclean.files.csv.block import Block
from fastclean.files.csv.dialect import Dialect
from fastclean.files.text import BadText


@pytest.fixture(params=["numpy", "numba"])
def cleaned(request, tmp_path, monkeypatch):
    monkeypatch.setattr("fastclean.kernels._patience", -1 if request.param == "numba" else 2**40)

    def cleaned(content, *steps, name="out.csv", **options):
        (tmp_path / "in.csv").write_bytes(content.encode())
        fc.clean(tmp_path / "in.csv", tmp_path / name, fc.Recipe(*steps), chunk_rows=2, **options)
        return (tmp_path / name).read_bytes().decode()

    return cleaned


def test_untouched_cells_keep_their_text(cleaned):
    content = '\ufeff"a", price ,note\r\n+1,1.50," x"\r\n1e3, 2.50 ,5" nail\r\nNA,{},""\r\n'
    assert cleaned(content.format(""), fc.Impute("price")) == content.format("2.0")


def test_changed_and_added_cells_follow_the_file(cleaned):
    content = "day;x\n13.01.2024;1,0\n;2,50\n15.01.2024;\n"
    assert cleaned(content, fc.Impute(["day", "x"], indicator=True)) == (
        "day;x;day_imputed;x_imputed\n13.01.2024;1,0;false;false\n"
        "14.01.2024;2,50;true;false\n15.01.2024;1,75;false;true\n"
    )


def test_new_cells_are_quoted_as_they_need(cleaned):
    steps = fc.Impute("x"), fc.Impute("t", value='a,"b"')
    assert cleaned('x,t\n"1,5",u\n,\t""\n2,\n', *steps).endswith('2,"a,""b"""\n')
    assert cleaned('x,t\n"1,5",u\n,v\n2,w\n', *steps) == 'x,t\n"1,5",u\n"1,75",v\n2,w\n'
    assert cleaned('"x","t"\n"1",""\n"","v"\n', *steps) == '"x","t"\n"1","a,""b"""\n"1","v"\n'


def test_an_untidy_file_comes_out_as_a_table(cleaned):
    assert cleaned("Title\n\na,b,\n1,2,\n\n1,2\r3\n4,5.0", fc.Dedupe()) == "a,b\n1,2\n3,\n4,5.0\n"


def test_codes_are_not_duplicates_of_numbers(cleaned):
    assert cleaned("zip\n02134\n2134\n00501\n", fc.Dedupe()) == "zip\n02134\n2134\n00501\n"


def test_a_file_without_a_header_gets_none(cleaned):
    assert cleaned("1,2\n,4\n", fc.Impute("column_1"), has_header=False) == "1,2\n1,4\n"


def test_another_separator_keeps_the_text(cleaned):
    found = cleaned('a,b\n1.50,"x,y"\n,p\tq\n', fc.Impute("a"), name="out.tsv")
    assert found == 'a\tb\n1.50\tx,y\n1.5\t"p\tq"\n'


def test_names_are_never_patterns(cleaned):
    found = cleaned("^a$,*\n1,2\n,3\n", fc.ValidRange("*", upper=2, action="clip"), name="o.tsv")
    assert found == "^a$\t*\n1\t2\n\t2\n"


def test_columns_that_csv_cannot_hold_are_refused(tmp_path):
    with pytest.raises(fc.FastcleanError, match="CSV cannot hold column 'a'"):
        fc.clean(pl.DataFrame({"a": [[1]]}), tmp_path / "out.csv", fc.Recipe(fc.Dedupe()))


@given(
    rows=st.lists(
        st.tuples(
            st.sampled_from(["1.50", "2", "", "9e0"]), st.text('a,"\n', min_size=1, max_size=3)
        )
    ),
    chunk_rows=st.integers(1, 9),
    kernels=st.booleans(),
)
def test_splicing_equals_rewriting_row_by_row(tmp_path_factory, rows, chunk_rows, kernels):
    def text(rows):
        buffer = io.StringIO()
        csv.writer(buffer, lineterminator="\n").writerows(rows)
        return buffer.getvalue()

    folder, rows = tmp_path_factory.getbasetemp(), [("0.5", "b"), *rows]
    (folder / "splice.csv").write_text(text([("x", "t"), *rows]))
    recipe = fc.Recipe(
        fc.ValidRange("x", upper=5, action="drop"), fc.Impute("x", value=7.5, indicator=True)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fastclean.kernels._patience", -1 if kernels else 2**40)
        fc.clean(folder / "splice.csv", folder / "spliced.csv", recipe, chunk_rows=chunk_rows)
    kept = [(x or "7.5", t, "false" if x else "true") for x, t in rows if x != "9e0"]
    assert (folder / "spliced.csv").read_text() == text([("x", "t", "x_imputed"), *kept])


fields = st.sampled_from(
    ["", "1", "0.5", "abcdefghijklm", '"a,\n""b"', '""', "07", '"07"', "+1", " a", "a\t", '" 1"']
)


@given(
    rows=st.lists(st.lists(fields, min_size=3, max_size=3).map(",".join), min_size=1, max_size=25),
    damage=st.sampled_from(["", "", "", ",", '"', "\r", "\n", " "]),
    at=st.integers(0, 200),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_the_grid_kernel_agrees_with_the_general_path(rows, damage, at, newline):
    text = newline.join(rows)
    data = (text[:at] + damage + text[at:] + newline).encode()

    def grid(patience):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("fastclean.kernels._patience", patience)
            try:
                block = Block.of(data, Dialect(newline=newline), 3)
            except BadText as bad:
                return bad.offset, bad.problem
        return block.data, block.ends.tolist(), block.strict, np.array(block.edges).tolist()

    assert grid(-1) == grid(2**40)
