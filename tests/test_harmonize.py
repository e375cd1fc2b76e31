import collections
import pickle
from unittest import mock

import polars as pl
import pycountry
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastclean as fc
from fastclean import kernels
from fastclean.engine.passes import Solver
from fastclean.rules.labels import codes
from tests.routes import by_every_route, cleaned
from tests.strategies import Squeeze, kernels_wanted, squeezes

EAGER = {"extract": True, "fuzzy": True}
ENDS = ["", "\0", "a", "é", "a" * 11, "a" * 12, "a" * 20]


def harmonized(cells, **options):
    return cleaned({"x": cells}, fc.Harmonize("x", **options))["x"].to_list()


def fit(cells, **options):
    return fc.Recipe(fc.Harmonize("x", **options)).fit(pl.DataFrame({"x": cells}))


@given(
    cells=st.lists(
        st.none() | st.from_regex(r" ?[aAbB]( {1,2}[a1])?\.? ?", fullmatch=True), max_size=40
    ),
    dtype=st.sampled_from([pl.String, pl.Categorical]),
    squeeze=squeezes,
)
def test_the_commonest_spelling_wins(cells, dtype, squeeze):
    def key(cell):
        return cell.lower().replace(".", "").split()

    counts = collections.Counter(filter(None, cells))
    ranked = sorted(counts, key=lambda cell: (-counts[cell], cell))
    expected = [cell and next(c for c in ranked if key(c) == key(cell)) for cell in cells]
    with squeeze():
        assert harmonized(pl.Series(cells, dtype=dtype)) == expected


@given(
    cells=st.lists(st.none() | st.builds(str.__add__, *[st.sampled_from(ENDS)] * 2), max_size=60),
    kernels=st.booleans(),
    few_rows=st.sampled_from([0, 1000]),
)
def test_text_is_numbered_by_all_of_its_bytes(cells, kernels, few_rows):
    column, cells = pl.Series(cells, dtype=pl.String).slice(3), cells[3:]
    distinct = [*dict.fromkeys(cells)]
    with kernels_wanted(kernels), mock.patch.object(codes, "_FEW_ROWS", few_rows):
        found = codes.encoded(column)
        places = codes.Known(found.distinct.head(4)).places(column)
    assert found.distinct.to_list() == distinct
    assert found.rows.tolist() == [*map(cells.count, distinct)]
    assert found.codes.tolist() == [*map(distinct.index, cells)]
    assert places.tolist() == [min(distinct.index(cell), 4) for cell in cells]


def test_more_labels_than_the_first_table_holds():
    cells = pl.int_range(60_000, eager=True) // 2
    with kernels_wanted(True):
        assert codes.encoded(cells).codes.tolist() == cells.to_list()


def test_names_and_codes_become_one_label():
    cells = ["OH", "Ohio", "OHIO", "US-OH", "OH-USA", "OK"]
    assert harmonized(cells, vocabulary="us_states") == ["Ohio"] * 5 + ["Oklahoma"]
    assert harmonized(cells, vocabulary="us_states", to="code") == ["OH"] * 5 + ["OK"]


@pytest.mark.parametrize("options", [{}, {"fuzzy": True}, {"vocabulary": "us_states", **EAGER}])
def test_names_within_names_stay_apart(options):
    cells = ["Virginia", "Kansas"] * 9 + ["West Virginia", "Arkansas"]
    assert harmonized(cells, **options) == cells


@pytest.mark.parametrize(
    ("common", "rare"),
    [
        ("5", "-5"), ("15", "1.5"), ("5", ".5"), ("5", "(5)"), ("A", "A-"), ("A", "A+"),
        ("12 oz", "16 oz"), ("C", "C#"), ("<5", ">5"), ("5", "5%"), ("1 to 2", "2 to 1"),
        ("a > b", "b > a"), ("?", "!"), ("5'", '5"'), ("$5", "€5"), ("мой", "мои"), ("कल", "काल"),
        ("Type A", "Type B"), ("Grade II", "Grade III"), ("hypertension", "hypotension"),
        ("female", "male"), ("A", "A*"), ("model 1200", "model 1201"),
    ],
)  # fmt: skip
def test_differences_of_meaning_are_never_folded(common, rare):
    cells = [common] * 9 + [rare]
    for options in [
        {},
        {"key": "fingerprint", "fuzzy": True},
        {"vocabulary": [common], "fuzzy": True},
    ]:
        assert harmonized(cells, **options) == cells


def test_fingerprints_fold_accents_punctuation_and_order():
    cells = ["José Müller", "José Müller", "muller, jose", "Jose-Muller"]
    assert harmonized(cells) == cells
    assert harmonized(cells, key="fingerprint") == ["José Müller"] * 4


@pytest.mark.parametrize(
    ("vocabulary", "labels"),
    [
        ("countries", {
            "UK": "GB", "U.S.A.": "US", "cote d'ivoire": "CI", "S. Korea": "KR", "NA": "NA",
            "the Netherlands": "NL", "Trinidad & Tobago": "TT", "St. Lucia": "LC", "deu": "DE",
            "Paris, France": "FR", "Chicago, IL, USA": "US", "Atlanta, Georgia, USA": "US",
            "Toronto, CA": "CA", "Tbilisi, Georgia": "GE", "Germny": "DE", "Untied States": "US",
        }),
        ("us_states", {
            "Chicago, IL": "IL", "Portland, OR 97201": "OR", "Kansas City, MO": "MO",
            "Washington, D.C.": "DC", "Washington County, Oregon": "OR", "Paris, Texas": "TX",
            "I live in Ohio": "OH", "Key West, Virginia": None, "W. Virginia": "WV",
            "West Virgina": "WV", "Wst Virginia": None, "Massachussets": "MA", "Calif.": "CA",
            "Austin Texas": "TX", "Seattle Washington": "WA", "Richmond Virginia USA": "VA",
            "from Georgia": "GA", "Ohio resident": "OH", "Virginia Fairfax County": "VA",
        }),
        ("subdivisions:CA", {"Québec": "QC", "B.C.": "BC", "London, Ontario, Canada": "ON"}),
        (["us_states", "subdivisions:AU"], {"WA": None, "Washington": "US-WA", "nsw": "NSW"}),
    ],
)  # fmt: skip
def test_everyday_ways_to_write_a_place(vocabulary, labels):
    found = harmonized([*labels], vocabulary=vocabulary, to="code", **EAGER)
    assert found == [label or value for value, label in labels.items()]


@pytest.mark.parametrize(
    ("vocabulary", "cells"),
    [
        ("countries", [
            "New Jersey", "New Mexico", "Chicago, IL", "Atlanta, Georgia", "Lebanon, PA", "n/a",
            "N.A.", "Holland MI", "South America", "Northern Ireland", "Indiana", "Siberia",
            "Congo, Democratic Republic", "Nigera", "join us", "this and that", "not Canada",
            "Korea",
        ]),
        ("us_states", [
            "Baja California", "Kansas City", "Virginia, West", "Toronto, CA", "Berlin, DE",
            "Perth, WA", "Tbilisi, Georgia", "Florida, Uruguay", "Washington, PA", "Delaware, oh",
            "Ohio or Indiana", "I'm OK", "Looks OK", "oh no", "call me", "Acme Co", "5 mi", "OJ",
            "Mainz",
        ]),
        ("subdivisions:CA", ["Ontario, California", "Ontario, OR", "Amsterdam, NL", "500 BC"]),
        (["California", "Virginia", "Ohio"], ["Baja California", "West Virginia", "not Ohio"]),
    ],
)  # fmt: skip
def test_nothing_moves_to_a_wrong_place(vocabulary, cells):
    assert harmonized(cells, vocabulary=vocabulary, **EAGER) == cells


@pytest.mark.parametrize(
    ("vocabulary", "cells"),
    [
        ("countries", ["Americas", "America, Latin", "Dominican", "Guiana", "other than Canada"]),
        ("countries", ["US-based, company in Germany"]),
        ("us_states", ["L.A.", "Downtown LA", "West LA", "Tel Aviv, IL", "Belém, PA"]),
        ("us_states", ["Virginia Woolf", "virginia woolf", "Georgia O'Keeffe", "Kerry Washington"]),
        ("us_states", ["Indiana Jones", "Texas Instruments", "NEW YORK TIMES", "NY Times"]),
        ("countries", ["Michael Jordan", "Chad Smith", "Turkey sandwich", "Bank of America"]),
        ("countries", ["No", "and", "no.", "Are", "per", "it", "um"]),
        (["Virginia", "Ohio"], ["Virginia Woolf"]),
        (["Employed", "Manager"], ["Employee", "Employer", "Managed"]),
    ],
)
def test_lookalikes_stay_as_they_are(vocabulary, cells):
    assert harmonized(cells, vocabulary=vocabulary, extract=True, fuzzy=True) == cells


@pytest.mark.parametrize("dtype", [pl.String, pl.Enum(["de", "no", "No", "and", "us", "NO"])])
def test_a_word_is_a_code_where_the_column_writes_codes_that_way(dtype):
    cells = pl.Series(["de", "no", "No", "and", "us", "NO"], dtype=dtype)
    found = harmonized(cells, vocabulary="countries", to="code")
    assert found == ["DE", "NO", "No", "and", "US", "NO"]
    assert harmonized(cells[1:3], vocabulary="countries", aliases={"NO": "no"}) == ["Norway"] * 2
    suggested = fit(cells[1:2], vocabulary="countries").suggestions()
    assert suggested["value", "suggestion"].rows() == [("no", "Norway")]


def test_a_label_of_ones_own_is_no_place_by_chance():
    assert harmonized(["North Region"], vocabulary=["North", "South"], extract=True) == ["North"]


def test_every_country_is_found_by_its_names_and_codes():
    countries = list(pycountry.countries)
    for field in ["name", "alpha_2", "alpha_3"]:
        cells = [getattr(country, field).upper() for country in countries]
        found = harmonized(cells, vocabulary="countries", to="code", **EAGER)
        assert found == [country.alpha_2 for country in countries]


def test_the_two_republics_of_china_stay_apart():
    cells = ["Republic of China", "People's Republic of China"]
    assert harmonized(cells, vocabulary="countries", extract=True) == ["Taiwan", "China"]


def test_near_matches_are_suggested_in_a_form_for_aliases():
    cells = ["Michigin", "Michigin", "Chicago, IL", "Narnia", "Ohio", None]
    fitted = fit(cells, vocabulary="us_states")
    assert fitted.transform(pl.DataFrame({"x": cells}))["x"].to_list() == cells
    assert fitted.suggestions().rows() == [
        ("x", "Michigin", 2, "Michigan", 0.875),
        ("x", "Chicago, IL", 1, "Illinois", 1),
        ("x", "Narnia", 1, None, None),
    ]
    aliases = dict(fitted.suggestions().drop_nulls().group_by("suggestion").agg("value").rows())
    found = harmonized(cells, vocabulary="us_states", aliases=aliases)
    assert found == ["Michigan", "Michigan", "Illinois", "Narnia", "Ohio", None]


def test_without_a_vocabulary_a_slip_is_a_rare_spelling():
    cells = ["Birmingham"] * 5 + ["Birmingam", "Sheffield", "Shefield"]
    assert fit(cells).suggestions()["value", "suggestion"].rows() == [("Birmingam", "Birmingham")]
    assert harmonized(cells, fuzzy=True) == ["Birmingham"] * 6 + cells[-2:]


@pytest.mark.parametrize("rows", [1, 200_000])
def test_new_spellings_go_through_the_same_lookup(rows):
    later = pl.DataFrame({"x": ["ACME  inc.", "Other", None, "tx"] * rows})
    for fitted, expected in [
        (fit(["Acme Inc"]), ["Acme Inc", "Other", None, "tx"]),
        (fit(["OH"], vocabulary="us_states"), ["ACME  inc.", "Other", None, "Texas"]),
    ]:
        copy = pickle.loads(pickle.dumps(fitted))
        assert copy.transform(later)["x"].to_list() == expected * rows


@pytest.mark.parametrize(
    "dtype", [pl.String, pl.Categorical, pl.Enum(["oh", "buckeye state", "?"])]
)
def test_labels_keep_their_kind_of_dtype(dtype, tmp_path):
    frame = pl.DataFrame({"^x$": pl.Series(["oh", "buckeye state", None, "?"], dtype=dtype)})
    step = fc.Harmonize("^x$", vocabulary=["us_states"], aliases={"OH": ["Buckeye State"]})
    found = by_every_route(frame, tmp_path, step).to_series()
    assert found.to_list() == ["Ohio", "Ohio", None, "?"]
    assert found.dtype.base_type() == dtype.base_type()


def test_only_a_vocabulary_lifts_the_limit_on_spellings():
    cells = [f"label {i}" for i in range(3000)] + ["tx"]
    with Squeeze(chunk_rows=4000)():
        assert harmonized(cells, vocabulary="us_states") == [*cells[:-1], "Texas"]
        with pytest.raises(fc.FastcleanError, match="memory_limit"):
            harmonized(cells)


@pytest.mark.parametrize(
    "options",
    [
        {"vocabulary": "states"},
        {"vocabulary": "subdivisions:XX"},
        {"vocabulary": ["a"], "to": "code"},
        {"extract": True},
        {"aliases": {"a": ["x"], "b": ["x"]}},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(fc.FastcleanError, match="Harmonize"):
        fc.Harmonize("x", **options)


@pytest.mark.parametrize("fuzzy", [False, True])
def test_survey_answers(reference_data, fuzzy):
    answers = pl.read_csv(reference_data / "survey_states.model_labelled.csv")
    vocabulary = ["us_states", "subdivisions:CA"]
    found = harmonized(answers["value"], vocabulary=vocabulary, extract=True, fuzzy=fuzzy)
    right = answers["label"] == pl.Series(found)
    valid = answers["label"].is_in(
        [place.name for place in pycountry.subdivisions if place.country_code in ("US", "CA")]
    )
    assert (
        answers["count"].filter(valid & right).sum() >= 0.97 * answers["count"].filter(valid).sum()
    )
    assert (right | (answers["value"] == pl.Series(found))).all()


@pytest.mark.parametrize("known", [False, True])
def test_no_hospital_cell_moves_to_a_wrong_label(reference_data, known):
    dirty, clean = (
        pl.read_csv(reference_data / "hospital" / f"{name}.csv", infer_schema=False)
        for name in ["dirty", "clean"]
    )
    mended = 0
    for before, truth in zip(dirty, clean):
        vocabulary = truth.drop_nulls().unique().to_list() if known else None
        after = pl.Series(harmonized(before, vocabulary=vocabulary, fuzzy=True))
        assert ((after == before) | (after == truth)).all(), before.name
        mended += (after != before).sum()
    assert mended > 30


@pytest.mark.parametrize("step", [fc.Harmonize, fc.ToNumber])
@pytest.mark.parametrize(("columns", "wanted"), [(1, False), (50, True)])
def test_a_job_with_much_text_starts_with_kernels(step, columns, wanted, monkeypatch):
    frame = pl.DataFrame({f"x{i}": ["1"] * 1000 for i in range(columns)})
    monkeypatch.setattr(kernels, "_patience", 900_000)
    monkeypatch.setattr(Solver, "_pass", mock.Mock(side_effect=InterruptedError))
    with pytest.raises(InterruptedError):
        fc.Recipe(step(frame.columns)).fit(frame)
    assert kernels.wants_kernel(0) == wanted
