import base64
import html
import io
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import fastclean as fc
from fastclean import plot
from fastclean.cli import main
from tests.strategies import as_plan
from tests.test_findings import AGES, plus, switched_on

ODD = [
    "<script>document.title='ran'</script>",
    "<img src=x onerror=alert(1)>",
    r"$\nosuch$",
    "[red]x[/red]",
    "\x1b[31mx\x9b",
    "a\"b'c\\",
    'x\n[[step]]\nkind = "drop_missing"',
    "{{ 7 * 7 }}",
    "销量\u2028\u202e",
    "^.*$",
    "",
]


@pytest.fixture(scope="module")
def odd():
    coded = plus(AGES[:95], 999, 999, np.nan, 450, -999)
    labels = [label + end for label in ODD for end in ["", " "]] * 5
    return pl.DataFrame({**dict.fromkeys(ODD, coded), "labels": labels[:100]})


@pytest.fixture(scope="module")
def trips():
    random = np.random.default_rng(1)
    dist = random.lognormal(1, 0.6, 400)
    fare = np.where(np.arange(400) % 10 == 3, np.nan, 3 * dist + random.normal(size=400))
    return pl.DataFrame({"dist": plus(dist[:-1], 500), "fare": fare, "kind": ["a", "b"] * 200})


def words_on(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.split("</style>")[1])).split())


def pictures_in(page):
    return [base64.b64decode(data).decode() for data in re.findall(r"base64,([^\"]+)", page)]


def texts_of(figure):
    figure.savefig(io.BytesIO(), format="svg")
    return [text.get_text() for text in figure.findobj(lambda found: hasattr(found, "get_text"))]


def line(figure, label):
    return next(each for each in figure.axes[0].lines if label in each.get_label())


def test_names_and_values_stay_text_in_pages(odd, tmp_path):
    recipe = fc.Recipe(fc.MadOutliers(ODD, action="null"), fc.Impute(ODD), fc.Harmonize("labels"))
    fc.clean(odd, tmp_path / "out.parquet", recipe, report=tmp_path / "after.html")
    for page in [fc.profile(odd).to_html(), (tmp_path / "after.html").read_text(encoding="utf-8")]:
        assert page.count("<script") == 1 and "<img src=x" not in page
        assert all(text in words_on(page) for text in [*ODD[:4], "{{ 7 * 7 }}", r"\x1b[31mx\x9b"])
        assert not re.search("[\x1b\x9b\u202e]", page)
        assert not any("<script" in picture for picture in pictures_in(page))
        assert not re.search(r'(src|href)="(?!data:)', page)


def test_names_and_values_stay_text_in_the_terminal_and_the_recipe(odd, tmp_path, capsys):
    odd.write_parquet(tmp_path / "in.parquet")
    main(["profile", str(tmp_path / "in.parquet"), "--suggest", str(tmp_path / "r.toml")])
    shown, text = capsys.readouterr().out, (tmp_path / "r.toml").read_text(encoding="utf-8")
    assert "[red]x[/red]" in shown
    assert all(c.isprintable() or c == "\n" for c in shown + text)
    assert fc.Recipe.load(tmp_path / "r.toml") == fc.profile(odd).suggest()
    (tmp_path / "r.toml").write_text(switched_on(text), encoding="utf-8")
    steps = fc.Recipe.load(tmp_path / "r.toml").steps
    assert next(step for step in steps if step.kind == "mark_missing").columns == tuple(ODD)


def test_a_dollar_sign_in_a_name_is_no_formula(odd):
    name = r"$\nosuch$"
    frame = odd.select(name, other=name)
    for figure in [
        plot.box(frame, name),
        plot.scatter(frame, name, "other"),
        plot.missing_patterns(frame),
    ]:
        assert name in texts_of(figure)


def test_the_page_works_in_a_browser(odd, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("there is no Chromium on PATH")
    wide = odd.with_columns(pl.lit(1).alias(f"a long name {'x' * 50}{i}") for i in range(20))
    page = html.escape(fc.profile(wide).to_html())
    # A frame as narrow as a phone, which a script in the outer page measures.
    (tmp_path / "page.html").write_text(
        f"""<meta charset="utf-8"><body><script>function measure(page) {{
        const box = page.querySelector("input");
        box.value = "[RED]";
        box.dispatchEvent(new Event("input"));
        document.body.textContent = [
            page.title,
            page.documentElement.scrollWidth <= page.documentElement.clientWidth,
            [...page.images].map(image => image.naturalWidth > 0).filter(Boolean).length,
            page.querySelectorAll(".column:not([hidden])").length,
        ].join("|");
        }}</script><iframe width="360" onload="measure(this.contentDocument)" srcdoc="{page}">""",
        encoding="utf-8",
    )
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += [f"--user-data-dir={tmp_path / 'browser'}", "--dump-dom"]
    command = [browser, *flags, (tmp_path / "page.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<body>Data frame: data profile|true|13|1</body>" in shown


def test_a_wide_table_has_no_more_figures_than_a_narrow_one():
    found = fc.profile(pl.DataFrame(np.random.default_rng(0).lognormal(size=(100, 500))))
    page = found.to_html()
    assert (len(pictures_in(page)), page.count('class="column"')) == (12, 500)
    assert len(page) < 2_000_000


def test_a_notebook_gets_the_page_in_a_frame(trips):
    found = fc.profile(trips)
    [inner] = re.findall(r'^<iframe sandbox.*srcdoc="([^"]*)"></iframe>$', found._repr_html_())
    assert html.unescape(inner) == found.to_html()


@pytest.mark.parametrize("chunk_rows", [2, 1000])
def test_the_report_says_what_each_step_did(tmp_path, chunk_rows):
    (tmp_path / "in.csv").write_text("x,y\n1,a\n2,b\n2,b\n3,c\n,d\n4,e\n100,f\n")
    recipe = fc.Recipe(fc.Dedupe(), fc.IqrOutliers("x", action="clip"), fc.Impute("x"))
    paths = [tmp_path / name for name in ["in.csv", "out.csv"]]
    fc.clean(*paths, recipe, report=tmp_path / "after.html", chunk_rows=chunk_rows)
    page = (tmp_path / "after.html").read_text(encoding="utf-8")
    for said in [
        "Rows in 7 Rows out 6",
        "Step 0 Dedupe 1 row dropped",
        "lower -1, upper 7",
        "row 6 100 → 7",
        "row 4 missing → 3",
        "x 1 → 0 1 18.667 → 3.3333 100 → 7",
    ]:
        assert said in words_on(page)
    assert len(pictures_in(page)) == 2 and "random sample" not in page


@pytest.mark.parametrize("rows", [0, 400])
def test_every_kind_of_figure_reaches_the_report(trips, tmp_path, rows):
    frame = trips.head(rows)
    recipe = fc.Recipe(
        fc.MadOutliers("dist"),
        fc.Cap("dist", quantiles=(0, 0.5)),
        fc.ClusterOutliers(["dist", "fare"], k=2),
        fc.ImputeMice("fare", m=2, iterations=2, predictors=["dist"]),
    )
    fc.clean(frame, tmp_path / "out.parquet", recipe, report=tmp_path / "after.html")
    assert re.findall('alt="([^"]*)"', (tmp_path / "after.html").read_text(encoding="utf-8")) == [
        "Before and after: dist",
        "Before and after: fare",
        "Observed and imputed: fare",
        "Flagged rows: cluster_distance",
        "Flagged rows: dist",
        "Outlying rows: fare against dist",
        "Imputation chains: fare",
    ] * bool(rows)


def test_the_report_shows_values_as_each_step_saw_them(tmp_path):
    frame = pl.DataFrame({"x": [1, 2, 3, -7777, 2, 1], "y": [1, 2, 1, 2, 1, 2]})
    recipe = fc.Recipe(
        fc.MarkMissing("x", [-7777]),
        fc.Impute("x", value=50),
        fc.MadOutliers("x"),
        fc.JointMadOutliers(["x", "y"], action="drop"),
        fc.Bin("y", bins=2),
    )
    fc.clean(frame, tmp_path / "out.parquet", recipe, report=tmp_path / "after.html")
    page = (tmp_path / "after.html").read_text(encoding="utf-8")
    for said in ["values=[-7777]", "row 3 50 Step 3", "row 3 x 50 y 2", "Added y_bin."]:
        assert said in words_on(page)
    assert "no change" not in page
    *_, by_row, pair = pictures_in(page)
    assert ">40<" in by_row and "000<" not in by_row
    assert ">1 outlier<" in pair


@pytest.mark.parametrize("chunk_rows", [700, 50_000])
def test_a_scatter_of_many_rows_has_few_points_and_counts_every_outlier(tmp_path, chunk_rows):
    frame = pl.DataFrame(np.random.default_rng(0).lognormal(size=(30_000, 2)), ["x", "y"])
    recipe, report = fc.Recipe(fc.JointMadOutliers(["x", "y"], threshold=2)), tmp_path / "a.html"
    result = fc.clean(frame, tmp_path / "out.parquet", recipe, report=report, chunk_rows=chunk_rows)
    [picture] = pictures_in(report.read_text(encoding="utf-8"))
    assert f">{result.summary()['flagged'].item():,} outliers<" in picture
    assert 1000 < picture.count("<use") < 2100


@pytest.mark.parametrize("imputation", [1, "all"])
def test_the_report_says_when_imputations_are_stacked(tmp_path, imputation):
    frame, report = pl.DataFrame({"x": [1, 2, None, 4], "y": [1, 2, 3, 5]}), tmp_path / "a.html"
    recipe = fc.Recipe(fc.ImputeMice(m=2, method="norm"))
    fc.clean(frame, tmp_path / "out.parquet", recipe, report=report, imputation=imputation)
    said = words_on(report.read_text(encoding="utf-8"))
    assert ("stacks every imputation" in said) == (imputation == "all")
    assert f"missing → {pl.read_parquet(tmp_path / 'out.parquet')['x'][2]:.7g}" in said


def test_plots_show_the_data(trips):
    [bars] = plot.histogram(trips, "fare").axes[0].patches
    counts, edges, _ = bars.get_data()
    assert [*counts] == [*np.histogram(trips["fare"].drop_nans(), edges)[0]]
    assert "500" in texts_of(plot.box(fc.profile(trips), "DIST"))
    flags = fc.Recipe(fc.IqrOutliers("dist")).fit_transform(trips)["dist_iqr_outlier"]
    marked = line(plot.by_row(as_plan(trips), "dist", rule="iqr", chunk_rows=64), "outliers")
    assert [*marked.get_xdata()] == flags.arg_true().to_list()
    figure = plot.scatter(trips.with_columns(flags), "dist", "fare", flag=flags.name)
    assert f"{(flags & trips['fare'].is_not_nan()).sum()} outliers" in texts_of(figure)
    assert {"fare", "360", "40"} <= {*texts_of(plot.missing_patterns(trips))}


def test_plots_show_what_a_fit_does(trips):
    steps = [fc.Cap("fare", quantiles=(0, 0.5)), fc.ClusterOutliers(["dist", "fare"], k=2)]
    fitted = fc.Recipe(*steps, fc.ImputeMice("fare", m=3, iterations=4)).fit(trips)
    cleaned = fitted.transform(trips)
    _, after = plot.before_and_after(trips, fitted, "fare").axes[0].patches
    counts, edges, _ = after.get_data()
    assert [*counts] == [*np.histogram(cleaned["fare"], edges)[0]]
    _, filled = plot.imputed(trips, fitted, "fare").axes[0].patches
    shares, edges, _ = filled.get_data()
    assert 40 * shares == pytest.approx(np.histogram(cleaned["fare"][3::10], edges)[0])
    distances = plot.cluster_distance(as_plan(trips), fitted)
    far = cleaned["cluster_outlier"].arg_true()
    assert [*line(distances, "outliers").get_xdata()] == far.to_list()
    assert line(distances, "threshold").get_ydata()[0] == fitted.rules[1].threshold
    panels = plot.chains(fitted, "fare").axes[0].child_axes
    assert [[len(each.get_xdata()) for each in panel.lines] for panel in panels] == [[4] * 3] * 2


def test_a_plot_of_many_rows_has_few_points_and_keeps_the_extremes():
    values = np.random.default_rng(0).random(300_000)
    values[123_456] = 50
    frame = pl.DataFrame({"x": values})
    figure = plot.by_row(frame, "x", chunk_rows=10_000)
    assert len(line(figure, "values").get_xdata()) <= 6000
    [(row, value)] = line(figure, "outliers").get_xydata()
    assert (row, value) == (pytest.approx(123_456, abs=1000), 50)
    fitted = fc.Recipe(fc.MadOutliers("x", action="drop")).fit(frame)
    counts, edges, _ = plot.before_and_after(frame, fitted, "x").axes[0].patches[1].get_data()
    assert counts == pytest.approx(np.histogram(values, edges)[0], abs=1000)


def test_plots_leave_pyplot_alone():
    code = "import sys, polars as pl, fastclean as fc; fc.profile(pl.DataFrame({'x': [1, 2]}))"
    code += ".to_html(); fc.plot.box(pl.DataFrame({'x': [1]}), 'x')"
    code += "; assert 'matplotlib.pyplot' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_plots_say_why_there_is_nothing_to_draw(trips):
    recipe = fc.Recipe(fc.Cap("dist"))
    fitted = recipe.fit(trips)
    for draw, reason in [
        (lambda: plot.histogram(trips, "kind"), "is text"),
        (lambda: plot.histogram(trips, "fair"), "Did you mean 'fare'"),
        (lambda: plot.box(trips.clear(), "fare"), "no finite values"),
        (lambda: plot.box(fc.profile(trips), "fare", chunk_rows=5), "no effect"),
        (lambda: plot.by_row(trips, "fare", rule="z"), "rule cannot be"),
        (lambda: plot.scatter(trips, "dist", "fare", flag="kind"), "Boolean"),
        (lambda: plot.imputed(trips, fitted, "fare"), "no step fills"),
        (lambda: plot.imputed(trips, recipe, "fare"), "FittedRecipe"),
        (lambda: plot.cluster_distance(trips, fitted), "no ClusterOutliers"),
        (lambda: plot.chains(fitted, "fare"), "no ImputeMice"),
    ]:
        with pytest.raises(fc.FastcleanError, match=reason):
            draw()
