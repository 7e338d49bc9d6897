import gc
import json
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import synthony_eval as api
from synthony_eval.synthesis.scores.table_scores import score_table
from tests.browser import chromium
from tests.synthesis.assessment.survey import survey
from tests.synthesis.scores.people import halves, independent, people

QUICK = {"skip": ["pmse", "scores"]}
HOSTILE = "</title><script>alert(1)</script>{{ 7*7 }}[bold]\x1b[2J"


@pytest.fixture
def files():
    Path("releases").mkdir()
    survey().to_csv("real.csv", index=False)
    survey(200, seed=9).to_csv("held.csv", index=False)
    for seed in (1, 2, 3):
        survey(seed=seed).to_csv(f"releases/release-{seed}.csv", index=False)


def test_json_has_each_formula_and_its_overlap(files, cli):
    formulas = ["log(income+1) ~ age + region", 'smoke == "yes" ~ hours-per-week']
    done = cli("assess", "real.csv", "releases", "--regression", *formulas, "--json")
    assert (done.code, done.json["releases"]) == (0, 3)
    assert [model["formula"] for model in done.json["regressions"]] == formulas
    for result in done.json["regressions"]:
        values = [term["ci_overlap"] for term in result["coefficients"]]
        assert 0.3 < result["ci_overlap"] == pytest.approx(np.mean(values))
    assert (list(done.json["scores"]), done.json["classification"]) == (["shapes", "pairs"], None)


def test_the_command_matches_synthpop_given_its_conventions(shared, cli):
    folder = shared / "reference/synthpop"
    golden = json.loads((folder / "golden.json").read_text())
    done = cli(
        *("assess", folder / "original.csv", *sorted(folder.glob("synthetic_*.csv"))),
        *("--regression", golden["lm"]["formula"], "--variance", "synthpop", "--no-clip"),
        *("--reference", "sex=MALE", "edu=PRIMARY/NO EDUCATION", "--skip", "pmse", "--json"),
    )
    expected = golden["lm"]["population_inference_false"]["mean_ci_overlap"]
    assert done.json["regressions"][0]["ci_overlap"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
def test_the_terminal_shows_every_measure(files, cli):
    done = cli(
        *("assess", "real.csv", "releases/release-1.csv", "--holdout", "held.csv", "--proper"),
        *("--target", "smoke", "--regression", "income ~ sex", "--share", "age > 60"),
    )
    starts = {line.split("  ")[0] for line in done.out.splitlines()}
    assert {"regressions", "means", "KL", "logit pMSE", "tree pMSE", "accuracy"} <= starts
    assert {"shapes", "pairs", "utility", "privacy", "sex[M]", "age > 60"} <= starts
    assert "v (k/n + (1 + k/n)/m)" in done.out


@pytest.mark.slow
def test_the_scores_are_the_oracles():
    train, held_out = halves(people(), target="retired")
    release = independent(train.frame)
    result = api.assess(train, release, holdout=held_out, skip="pmse").findings
    assert result.scores == pytest.approx(score_table(train, held_out, release, seed=0).scores)
    assert result.notes[-1] == "Identifiers are not compared: ref."


def test_problems_are_reported_with_how_many_releases_have_them():
    separated = survey(seed=1).assign(smoke=lambda rows: rows.smoke.mask(rows.sex == "M", "no"))
    renamed = survey(seed=2).replace({"north": "North"})
    result = api.assess(
        survey(), [separated, renamed, survey(seed=3)], regressions="smoke ~ sex + region", **QUICK
    ).findings
    assert [(p.kind, p.releases, p.coefficients) for p in result.regressions[0].problems] == [
        ("separation", 1, ["sex[M]"]),
        ("not_estimable", 1, ["region[north]"]),
        ("rows_left_out", 1, []),
    ]
    assert [term.releases for term in result.regressions[0].coefficients] == [3, 2, 2, 3]
    assert result.notes == ["region has levels that the real table lacks: 'North'."]


def test_a_level_that_no_release_holds_overlaps_zero_and_leaves_kl_finite():
    release = survey().query("region != 'north'")
    result = api.assess(survey(), release, regressions="income ~ region", **QUICK).findings
    north, region = result.regressions[0].coefficients[1], result.divergence.columns[2]
    assert (north.name, north.synthetic, north.ci_overlap) == ("region[north]", None, 0)
    assert (region.absent_levels, 1 < region.kl < 3) == (["north"], True)


def test_separation_in_the_real_table_gives_no_overlap_rather_than_a_good_one():
    result = api.assess(survey(), survey(seed=1), regressions="age > 50 ~ age", **QUICK)
    model = result.as_dict()["regressions"][0]
    assert (model["ci_overlap"], model["problems"][0]["releases"]) == (None, 0)
    assert "no real estimate" in result.to_html()


@pytest.mark.filterwarnings("ignore:.*read as text")
def test_a_release_is_typed_as_the_real_table_is():
    real = pd.DataFrame(
        {
            "rooms": ["1", "2", "5 or more", "None"] * 10,
            "code": ["007", "1.50"] * 20,
            "flag": ["True", "False"] * 20,
            "day": ["13/01/2024", "01/02/2024"] * 20,
        }
    )
    real.to_csv("real.csv", index=False)
    lines = ["1.50;TRUE;01/02/2024;2.0;x"] * 38 + ["1.50;NA;;5 or more;x", "1.50;FALSE;;None;x"]
    Path("release.csv").write_text("\n".join(["code;flag;day;rooms;extra", *lines]))
    conditions = ["code == '1.50'", "day == '2024-02-01'", "rooms == 'None'", "is.na(flag)"]
    result = api.assess("real.csv", "release.csv", shares=conditions, **QUICK).findings
    assert [share.synthetic.estimate for share in result.shares] == pytest.approx(
        [1, 1, 0.025, 0.025]
    )
    assert not any(column.new_levels for column in result.divergence.columns)


def test_naming_a_target_does_not_change_a_regression():
    real, release = (survey(seed=n).assign(stars=lambda rows: rows.age // 20) for n in (0, 1))
    plain, named = (
        api.assess(real, release, regressions="stars ~ income", **QUICK, **more).findings
        for more in ({}, {"target": "stars", "holdout": release})
    )
    assert named.regressions == plain.regressions
    assert named.classification.accuracy > 0.5


def test_a_folder_gives_its_tables_but_not_the_real_ones(files):
    survey().to_parquet("one.parquet")
    survey().to_csv("two.tsv.gz", sep="\t", index=False)
    Path("notes.json").write_text("{}")
    result = api.assess("real.csv", ".", holdout="held.csv", **QUICK).findings
    assert (result.releases, result.divergence.kl) == (2, 0)


@pytest.mark.slow
def test_releases_are_not_kept():
    alive = []

    def releases():
        for seed in range(4):
            gc.collect()
            assert sum(reference() is not None for reference in alive) <= 1
            release = survey(seed=seed)
            alive.append(weakref.ref(release))
            yield release

    assert api.assess(survey(), releases(), **QUICK).findings.releases == 4


def test_held_out_rows_that_are_real_rows_are_pointed_out():
    result = api.assess(survey(), survey(seed=1), holdout=survey()[:100], skip="pmse").findings
    assert result.notes[0].startswith("Every held-out row equals a real one")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"a": [0.1] * 30, "b": ["x"] * 30, "c": [None] * 30, "d": [0] * 30}),
        pd.DataFrame({"a": [True, False] * 15, "b": [True, True, False] * 10}),
        pd.DataFrame({"a": np.geomspace(1, 1e32, 30), "b": np.geomspace(1e-30, 1e-20, 30)}),
        pd.DataFrame({"a": pd.date_range("1990-01-01", periods=30, freq="400D", tz="UTC")}),
        pd.DataFrame({0: [1.5], 1: ["x"]}),
        pd.DataFrame({"a": [f"level {n % 300}" for n in range(900)], "b": np.arange(900) % 7}),
        people(60).convert_dtypes(),
    ],
)
def test_awkward_tables_give_finite_figures_and_a_page(frame):
    emptied = frame.mask(np.ones(frame.shape, dtype=bool))
    result = api.assess(frame, [independent(frame), frame[:1], emptied])
    assert 0 <= result.findings.scores["pairs"] <= 1
    assert "nan%" not in result.to_html()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "Cannot read absent.csv"),
        (["empty"], "empty holds no release"),
        (["held.csv", "narrow.csv"], "narrow.csv lacks the column 'age' of real"),
        (["narrow.csv", "held.csv"], "held.csv has the column 'age', and the first release"),
        (["narrow.csv", "--target", "age"], "narrow.csv lacks the column 'age' of real"),
        (["releases", "--person", "agee"], "Did you mean 'age'?"),
        (["words.csv"], "words.csv, row 1, column 'age': the value is not a number"),
        (["releases", "--holdout", "narrow.csv"], "narrow.csv lacks the column"),
        (["releases", "--regression", "income ~ agee"], "Did you mean 'age'?"),
        (["releases", "--reference", "sex"], "such as sex=F"),
        (["releases", "--reference", "region=west"], "Unknown level of region 'west'"),
        (["releases", "--skip", "psme"], "Did you mean 'pmse'?"),
        (["releases", "--seed=-1"], "The seed must be"),
        (["held.csv", "--variance", "between"], "needs two"),
        (["--html", "held.csv", "releases"], "held.csv is not a page"),
    ],
)
def test_bad_input_gets_one_clear_message(files, cli, arguments, message):
    Path("empty").mkdir()
    survey().drop(columns="age").to_csv("narrow.csv", index=False)
    survey().assign(age="old").to_csv("words.csv", index=False)
    done = cli("assess", "real.csv", *arguments)
    assert (done.code, done.out) == (2, "")
    assert message in done.err


def test_a_stray_word_in_a_release_is_noted_beside_the_report_and_not_in_it(files, cli):
    release = survey(seed=1)
    release.assign(age=[20, 30, "ancient", *release.age[3:]]).to_csv("stray.csv", index=False)
    done = cli("assess", "real.csv", "stray.csv", "--skip", "pmse")
    assert (done.code, "ancient" in done.out) == (0, False)
    assert "stray.csv, column 'age'" in done.err
    assert "'ancient' in line 4" in done.err


@pytest.fixture
def hostile_page(cli):
    for name, seed in (("real.csv", 0), ("release.csv", 1)):
        frame = survey(seed=seed).replace({"south": HOSTILE})
        frame.rename(columns={"age": HOSTILE}).to_csv(name, index=False)
    done = cli(
        *("assess", "real.csv", "release.csv", "--skip", "pmse"),
        *("--regression", f"income ~ `{HOSTILE}` + region", "--html", "page.html"),
    )
    return done, Path("page.html").resolve()


def test_hostile_names_stay_text(hostile_page):
    done, path = hostile_page
    assert "{{ 7*7 }}[bold]\\x1b[2J" in done.out
    assert "\x1b" not in done.out + path.read_text(encoding="utf-8")
    assert "<script" not in path.read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_page_draws_offline_and_fits_a_phone(hostile_page):
    address, trouble = hostile_page[1].as_uri(), []
    with chromium() as browser:
        page = browser.new_page(offline=True, viewport={"width": 375, "height": 700})
        for event in ("console", "pageerror", "dialog"):
            page.on(event, trouble.append)
        page.on("request", lambda sent: sent.url == address or trouble.append(sent))
        page.goto(address)
        assert page.locator(".panels > *").count() == 6
        assert page.locator(".estimates").first.locator(".synthetic.span").count() == 4
        assert "<script>alert(1)</script>{{ 7*7 }}" in page.inner_text(".panels h3 >> text=alert")
        assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert trouble == []
