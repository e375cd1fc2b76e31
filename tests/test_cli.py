import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from fastclean.cli import main
from fastclean.cli.terminal import show_table

RECIPE = """
[[step]]
kind = "dedupe"

[[step]]
kind = "mad_outliers"
columns = ["x"]
action = "null"

[[step]]
kind = "impute"
columns = "x"
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("x,s\n5,a\n5,a\n5,b\n5,c\n6,d\n900,e\n")
    Path("recipe.toml").write_text(RECIPE)


def run(command):
    main(command.split())


def test_clean_then_apply(capsys):
    run("clean in.csv out.csv --recipe recipe.toml --save-fit fit.json --changes log.csv")
    out, err = capsys.readouterr()
    assert Path("out.csv").read_text() == "x,s\n5,a\n5,b\n5,c\n6,d\n5,e\n"
    assert ["1", "mad_outliers", "x", "0", "1", "0"] in [line.split() for line in out.splitlines()]
    assert "6 rows in, 5 rows out" in out
    assert err.count("note:") == 1 and "zero spread" in err
    Path("next.csv").write_text("s;X\na;\nb;4000\n")
    run("apply next.csv out.csv --fit fit.json --quiet")
    assert Path("out.csv").read_text() == "s;X\na;5\nb;5\n"
    assert capsys.readouterr() == ("", "")


def test_imputations_are_pooled(capsys):
    Path("in.csv").write_text(
        "x,y\n" + "".join(f"{x},{2 * x + x % 3 if x % 7 else ''}\n" for x in range(60))
    )
    Path("recipe.toml").write_text('[[step]]\nkind = "impute_mice"\nm = 3\n')
    run("clean in.csv all.csv --recipe recipe.toml --imputation all --quiet")
    run("pool all.csv --response y --predictors x")
    [slope] = (
        line.split() for line in capsys.readouterr().out.splitlines() if line.split()[0] == "x"
    )
    assert float(slope[1]) == pytest.approx(2, abs=0.05)


def damaged(change):
    def prepare():
        run("clean in.csv other.csv --recipe recipe.toml --save-fit fit.json --quiet")
        Path("fit.json").write_text(change(Path("fit.json").read_text()))

    return prepare


def edited(old, new):
    return lambda: Path("recipe.toml").write_text(RECIPE.replace(old, new))


def without(*keys):
    def change(text):
        inner = document = json.loads(text)
        for key in keys[:-1]:
            inner = inner[key]
        del inner[keys[-1]]
        return json.dumps(document)

    return damaged(change)


CLEAN, APPLY = "clean in.csv out.csv --recipe recipe.toml", "apply in.csv out.csv --fit fit.json"


@pytest.mark.parametrize(
    ("prepare", "command", "message"),
    [
        (Path("in.csv").unlink, CLEAN, "in.csv"),
        (Path("recipe.toml").unlink, CLEAN, "cannot read the recipe"),
        (edited('["x"]', '["xx"]'), CLEAN, "step 1.*no column 'xx'"),
        (edited('["x"]', '["s"]'), CLEAN, "step 1.*'s'"),
        (edited("action", "acton"), CLEAN, "step 1.*Did you mean 'action'"),
        (edited("mad_outliers", "mad_outlier"), CLEAN, "Did you mean 'mad_outliers'"),
        (edited('"null"', '"null'), CLEAN, "recipe.toml.*line 8"),
        (edited("[[step]]", "[[steps]]"), CLEAN, "steps"),
        (damaged(lambda text: text[:200]), APPLY, "fit.json.*damaged"),
        (damaged(lambda text: "[]"), APPLY, "damaged"),
        (damaged(lambda text: text.replace('"format": 1', '"format": 9')), APPLY, "format 9"),
        (damaged(lambda text: text.replace('"upper": ', '"upper": "a", "b": ')), APPLY, "damaged"),
        (without("steps", 1, "rule", "constants", "overall", "x"), APPLY, "damaged"),
        (without("steps", 1, "rule", "constants", "overall", "x", "upper"), APPLY, "damaged"),
        (without("steps", 2, "rule", "axes", 0), APPLY, "damaged"),
        (str, CLEAN + " --memory-limit 50MB", "smallest that would do is (240|400)MB"),
        (str, CLEAN + " --memory-limit lots", "1GB"),
        (str, CLEAN + " --changes out.csv", "change log"),
        (str, CLEAN + " --save-fit recipe.toml", "recipe.toml"),
        (str, CLEAN + " --save-fit nowhere/fit.json", "nowhere"),
        (str, CLEAN + " --imputation 2", "imputation"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(prepare, command, message):
    prepare()
    Path("out.csv").write_text("the old output")
    before = sorted(Path().iterdir())
    with pytest.raises(SystemExit, match=f"^error: [^\n]*{message}[^\n]*$"):
        run(command)
    assert Path("out.csv").read_text() == "the old output"
    assert sorted(Path().iterdir()) == before


def test_names_stay_text_in_the_terminal(capsys):
    Path("in.csv").write_text("[red]\x1b[2Jx\n1\n2\n")
    Path("recipe.toml").write_text('[[step]]\nkind = "cap"\ncolumns = "[red]\\u001b[2Jx"')
    run(CLEAN)
    assert "[red]\\x1b[2Jx" in capsys.readouterr().out


def test_a_table_is_aligned_by_the_room_that_text_takes(capsys):
    show_table(pl.DataFrame({"column": ["名前", None], "n": [1, 2500]}))
    lines = ["column      n", "------  -----", "名前        1", "        2,500"]
    assert capsys.readouterr().out.splitlines() == lines


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "fastclean", *CLEAN.split()]
    subprocess.run(command, stderr=theirs, check=True, env=os.environ | {"TERM": "xterm"})
    assert b"Writing" in os.read(ours, 10**5)
    os.close(ours), os.close(theirs)


def test_a_fit_that_cannot_be_saved_leaves_the_old_output(monkeypatch):
    def full_disk(path, data):
        raise OSError(28, "No space left on device")

    Path("out.csv").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", full_disk)
    with pytest.raises(SystemExit, match=r"cannot write 'fit\.json': No space"):
        run("clean in.csv out.csv --recipe recipe.toml --save-fit fit.json")
    assert Path("out.csv").read_text() == "old"
    assert sorted(map(str, Path().iterdir())) == ["in.csv", "out.csv", "recipe.toml"]


def test_a_name_may_start_with_a_tilde():
    Path("in.csv").rename("~in.csv")
    run("clean ~in.csv ~out.csv --recipe recipe.toml")
    assert Path("~out.csv").read_text().startswith("x,s\n5,a\n")


@pytest.mark.parametrize("command", [CLEAN, "profile in.csv"])
def test_a_name_that_the_output_cannot_encode_is_spelt_out(command):
    Path("in.csv").write_text("x,名\n1,2\n", encoding="utf-8")
    Path("recipe.toml").write_text('[[step]]\nkind = "cap"\ncolumns = "名"', encoding="utf-8")
    shown = subprocess.check_output(
        [sys.executable, "-m", "fastclean", *command.split()],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert rb"\u540d" in shown


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "{clean,apply,profile,pool}"),
        ("clean in.csv out.csv", "usage: fastclean clean IN OUT --recipe TOML [options]\n"),
        ("clean in.csv - --recipe recipe.toml", "Name a file"),
    ],
)
def test_a_wrong_call_is_shown_the_right_one(command, message, capsys):
    with pytest.raises(SystemExit):
        run(command)
    assert message in capsys.readouterr().err


def test_a_missing_extra_comes_with_a_command_that_works_in_any_folder(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(SystemExit, match=r"python.* -m pip install 'fastclean\[dask\]'$"):
        run(CLEAN + " --scheduler tcp://127.0.0.1:8786")
