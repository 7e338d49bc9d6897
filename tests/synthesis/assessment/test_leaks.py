"""What `assess` calls a leak, what it lets pass, and what its own output gives away."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import synthony_eval as api
from tests.synthesis.assessment.clinic import patients, visits, with_notes
from tests.synthesis.assessment.survey import findings, survey

pytestmark = pytest.mark.filterwarnings("ignore::synthony_eval.ReadingWarning")

QUICK = ("--skip", "pmse", "--skip", "scores")
DIRECT = ["patient_id", "name", "email"]


def leaks(real, release, **options):
    found = findings(real, release, **options).leaks
    return {(leak.kind, *leak.columns): leak.people for leak in found}


def kinds(real, release, **options):
    return {kind for kind, *_ in leaks(real, release, **options)}


def test_a_raw_release_of_visits_opens_with_do_not_share_names_the_columns_and_exits_1(cli):
    visits().to_csv("visits.csv", index=False)
    api.synthesize("visits.csv", seed=1, protection=False).write("raw")
    done = cli("assess", "visits.csv", "raw", *QUICK)
    assert (done.code, done.out[:12]) == (1, "Do not share")
    assert re.search("holds real values of .*name, email", done.out)
    assert "describing" in done.out
    assert not re.search("describing.*(name|email)", done.out)
    result = cli("assess", "visits.csv", "raw", *QUICK, "--json").json
    assert (result["person"], result["people"]) == ("patient_id", 200)
    assert max(leak["people"] for leak in result["leaks"]) <= 200


def test_a_persons_own_columns_leak_though_every_visit_is_new():
    real = visits().drop(columns=["name", "email"])
    release = visits(seed=1).drop(columns=["name", "email"])
    own = ["district", "dob", "diagnosis", "salary"]
    release.loc[:99, own] = real.sample(100, random_state=0)[own].to_numpy()
    assert leaks(real, release)[("rare_combinations", *own)] > 40


def test_a_rare_combination_leaks_where_each_row_is_a_person():
    real, release = (patients(seed=seed).drop(columns=DIRECT) for seed in (0, 1))
    release[["dob", "salary"]] = real[["dob", "salary"]]
    assert leaks(real, release) == {("rare_combinations", "dob", "salary"): 300}
    assert not leaks(real, release, public="salary")


@pytest.mark.parametrize("rows", [500, 50, 8])
def test_nearly_copied_rows_are_found_without_held_out_rows(rows):
    nudged = survey().assign(income=lambda frame: frame.income + 1)
    release = pd.concat([nudged[:rows], survey(seed=1)[rows:]])
    assert leaks(survey(), release)[("near_rows", *survey())] == pytest.approx(
        rows, abs=min(rows / 4, 12)
    )


def test_near_copies_are_found_where_real_rows_repeat_exactly():
    real = pd.concat([survey(), survey()[:50]])
    assert "near_rows" in kinds(real, survey()[50:].assign(income=lambda frame: frame.income + 1))


def test_one_real_address_among_stand_ins_is_a_leak():
    release = patients(seed=1)
    release.loc[7, "email"] = patients().email[3]
    assert leaks(patients(), release) == {("personal_values", "email"): 1}
    assert not leaks(patients(), release, public="email")


def test_real_numbers_that_identify_people_are_a_leak():
    real, release = (
        patients(seed=n).assign(account=lambda f: f.patient_id.str[1:].astype(int) + 10**9)
        for n in (0, 1)
    )
    assert not leaks(real, release)
    release["account"] = real.account.sample(frac=1, random_state=0).to_numpy()
    assert leaks(real, release) == {("personal_values", "account"): 300}
    release.assign(account=release.account.shift()).to_csv("gap.csv", index=False)
    assert leaks(real, "gap.csv") == {("personal_values", "account"): 299}


def test_notes_that_one_person_wrote_are_a_leak():
    real, release = with_notes(patients()), with_notes(patients(seed=1))
    assert not leaks(real, release)
    release.loc[:39, "notes"] = real.notes[:40]
    assert leaks(real, release) == {("personal_values", "notes"): 8}


def test_postcodes_that_neighbours_share_are_a_leak_if_none_is_new():
    def draw(seed):
        codes = np.array([f"Z{n * 7919 % 99991}" for n in range(400)])
        return survey(seed=seed).assign(code=np.random.default_rng(seed).choice(codes, 500))

    assert not leaks(draw(0), draw(1), person="none")
    resampled = draw(1).assign(code=draw(0).code.sample(500, replace=True, random_state=0).array)
    assert list(leaks(draw(0), resampled, person="none")) == [("personal_values", "code")]


@pytest.mark.parametrize("space", [400, 1_000, 10_000, 1_000_000])
def test_made_up_identifiers_that_hit_real_ones_by_chance_are_no_leak(space):
    def numbered(seed):
        numbers = np.random.default_rng(seed).choice(space, 300, replace=False)
        return survey(300, seed).assign(patient_id=[f"P{n:06}" for n in numbers])

    assert not leaks(numbered(0), [numbered(seed) for seed in (1, 2, 3)])


def test_a_persons_many_rows_count_once():
    real = visits().drop(columns=["name", "email", "sbp", "seen"])
    assert (
        leaks(real, real[:40])[("copied_rows", *real.columns[1:])] == real[:40].patient_id.nunique()
    )
    assert findings(real, real[:40], person="none").people == len(real)


@pytest.mark.parametrize("draw", [visits, patients, lambda *a: with_notes(patients(*a)), survey])
def test_fresh_real_rows_pass(draw):
    assert not leaks(draw(200, 0), [draw(200, seed) for seed in range(1, 7)])


@pytest.mark.slow
def test_fresh_halves_of_real_tables_pass(shared):
    names = ["penguins", "auto_mpg", "insurance", "fast_food", "house_votes", "sacramento_homes"]
    for name in names:
        table = api.load_table(name, data_dir=shared / "tables")
        for seed in range(3):
            rows, half = table.frame.sample(frac=1, random_state=seed), len(table.frame) // 2
            real = api.Table(rows[:half].reset_index(drop=True), table.kinds)
            assert not leaks(real, rows[half:], person="none"), name


@pytest.mark.parametrize("place", ["contact", "notes", "diagnosis"])
def test_real_names_leak_inside_new_text_in_any_column_and_are_not_quoted(place):
    real, release = with_notes(patients()), with_notes(patients(seed=1))
    texts = "Spoke to " + real.name[:6].str.upper() + "'s son."
    release.loc[:29, place] = np.repeat(texts.to_numpy(), 5)
    release.to_csv("release.csv", index=False)
    result = findings(real, "release.csv")
    assert [(x.columns, x.found_in, x.people) for x in result.leaks] == [(["name"], place, 6)]
    assert f"name (within {place})" in result.verdict
    assert "Spoke" not in result.model_dump_json()


def test_real_names_leak_in_another_case_or_under_another_header():
    real, release = patients(), patients(seed=1)
    expected = {("personal_values", "name"): 300}
    assert leaks(real, release.assign(name=real.name.str.upper())) == expected
    assert leaks(real, release.drop(columns="name").assign(Patient=real.name)) == expected
    assert not leaks(real, release.rename(columns={"name": "Patient"}).assign(row=range(300)))
    assert not leaks(real, release.assign(name=None, remark=np.nan))


def test_a_renamed_column_that_would_go_uncompared_is_refused():
    with pytest.raises(api.InputError, match=r"lacks the column 'dob'.*adds 'born'"):
        findings(patients(), patients().rename(columns={"dob": "born"}))


def test_one_row_entered_twice_does_not_hide_copies(shared):
    real = api.load_table("insurance", data_dir=shared / "tables")
    assert real.frame.duplicated().sum() == 1
    assert "copied_rows" in kinds(real, api.synthesize(real, seed=1, protection=False))


def test_a_release_may_leave_columns_out():
    result = findings(visits(), visits(seed=1).drop(columns=["dob", "name"]))
    assert "The releases leave out dob." in result.notes
    assert not result.leaks
    assert "near_rows" in kinds(
        survey(), survey().drop(columns="sex").assign(income=lambda frame: frame.income + 1)
    )


def test_pooled_levels_and_stand_ins_are_neither_faults_nor_well_kept():
    real, release = with_notes(patients()), with_notes(patients(seed=1))
    release["notes"] = release.notes.mask(release.index % 5 == 0, "Other")
    release[DIRECT] = [[f"synthetic-{n}"] * 3 for n in range(300)]
    result = findings(real, release)
    assert (result.leaks, result.unfit_for) == ([], [])
    assert not re.search("name|email|patient_id", result.verdict)
    assert not any(
        column.new_levels or column.absent_levels for column in result.divergence.columns
    )


def test_a_rare_level_that_protection_replaces_with_common_ones_is_no_divergence():
    real = visits()
    is_rare = real.patient_id.isin(real.patient_id.value_counts().index[:3])
    result = findings(real.assign(diagnosis=real.diagnosis.mask(is_rare, "Addison's")), real)
    (diagnosis,) = (c for c in result.divergence.columns if c.name == "diagnosis")
    assert diagnosis.normalised < 1


@pytest.mark.parametrize("release", ["real.csv", "fresh.csv"])
def test_no_output_holds_a_value_that_fewer_than_five_people_hold(cli, release):
    real = with_notes(visits())
    one = real.patient_id == real.patient_id.value_counts().index[0]
    real.loc[one, ["diagnosis", "salary"]] = "Addison's", 7_654_321
    real["dose"] = np.where(one, 123_456.0, np.nan)
    real.to_csv("real.csv", index=False)
    with_notes(visits(seed=1)).assign(dose=np.nan).to_csv("fresh.csv", index=False)
    command = ["assess", "real.csv", release, *QUICK]
    asked = [
        *("--regression", "salary ~ diagnosis * district", "--regression", "sbp ~ notes"),
        *("--regression", "salary ~ I(salary > 10^6)", "--share", "sbp > 130 given salary > 10^6"),
    ]
    shown, as_json = cli(*command, *asked, "--html", "page.html"), cli(*command, *asked, "--json")
    errors = [
        cli(*command, "--share", "diagnosis == 'Adison'"),
        cli(*command, "--regression", "sbp ~ C(salary)"),
        cli(*command, "--regression", "logistic: salary ~ sbp"),
        cli(*command, "--share", "notes > 1"),
    ]
    assert [done.code for done in errors] == [2] * 4
    assert as_json.json["shares"][0]["real"] is None
    assert [c["name"] for c in as_json.json["regressions"][2]["coefficients"]] == ["Intercept"]
    page = Path("page.html").read_text(encoding="utf-8")
    text = page + "".join(done.out + done.err for done in (shown, as_json, *errors))
    text = text.replace(",", "")
    secrets = [*real.name, *real.email, *real.patient_id, "Addison", "7654321", "123456"]
    assert [secret for secret in (*secrets, f"> {real.salary.min():.0f}") if secret in text] == []
    assert "safe" not in (page + shown.out + as_json.out).lower().replace("unsafe-inline", "")


def test_the_page_draws_no_bar_for_one_person():
    real = survey().assign(children=[19, 11, *[0, 1, 2, 30] * 124, 0, 0])
    page = api.assess(real, real, skip=["pmse", "scores"]).to_html()
    chart = page[page.index("<h3>children") :].partition("</section>")[0]
    assert re.findall(r"<title>([^:]*):", chart) == ["from 0", "from 2", "from 30"]
    assert "too rare to draw: real 0.4%" in chart


def test_an_assessment_shows_as_tables_in_a_notebook():
    result = api.assess(survey(), survey(seed=1), skip=["pmse", "scores"])
    assert "<table" in result._repr_html_()
    assert repr(result).startswith("<Assessment: No leak was found")
