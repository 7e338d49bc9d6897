"""The verdict: copied rows, what is kept and what is not, and the sample of a large table."""

import itertools
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import synthony_eval as api
from synthony_eval.synthesis.assessment import assess as assess_module
from tests.synthesis.assessment.survey import findings, survey
from tests.synthesis.scores.people import independent, people


def shuffled(frame):
    return frame.sample(frac=1, random_state=0)


def fifth_copied(real, honest):
    return shuffled(pd.concat([real[: len(real) // 5], honest[len(real) // 5 :]]))


def few_distinct(rows=1000, seed=0):
    """Four categorical columns, each of which nearly always follows the one before it."""
    random = np.random.default_rng(seed)
    columns = [random.choice(4, rows, p=[0.5, 0.3, 0.15, 0.05])]
    for _ in range(3):
        columns.append(np.where(random.random(rows) < 0.9, columns[-1], random.choice(4, rows)))
    return pd.DataFrame(dict(zip("abcd", np.array(list("wxyz"))[columns], strict=True)))


def numbered(frame):
    return frame.reset_index(drop=True).assign(patient_id=[f"P{n:04}" for n in range(len(frame))])


def described(result):
    """The columns that the verdict calls the releases fit to describe."""
    return result.fit_for[0].removeprefix("describing ").split(", ")


def copies(real, release):
    (finding,) = findings(real, release).copied_rows
    return finding


@pytest.mark.parametrize(
    "holdout", [(), pytest.param(("--holdout", "held.csv"), marks=pytest.mark.slow)]
)
def test_a_copy_is_the_first_thing_said_everywhere(cli, holdout):
    survey().to_csv("real.csv", index=False)
    survey(200, seed=9).to_csv("held.csv", index=False)
    command = ("assess", "real.csv", "real.csv", "--skip", "pmse", *holdout)
    opening = "Do not share real.csv: it discloses real people."
    done = cli(*command, "--html", "page.html")
    assert (done.code, done.out[: len(opening)]) == (1, opening)
    result = cli(*command, "--json").json
    assert result["verdict"].startswith(f"{opening}\nreal.csv copies the rows of 500 people")
    assert result["notes"][0] == (
        "real.csv copies real rows: it holds all 500 of them, each as often as the real table "
        "does, which is 500 beyond chance."
    )
    page = Path("page.html").read_text(encoding="utf-8")
    assert page.count(opening) == 1
    assert page.index(opening) < page.index('class="tiles"')


@pytest.mark.parametrize(
    ("release", "rows"),
    [
        (shuffled(survey()), 500),
        (survey()[:50], 50),
        (pd.concat([survey()] * 3), 1500),
        (survey().sample(500, replace=True, random_state=0), 500),
        (fifth_copied(survey(), survey(seed=1)), 100),
        (fifth_copied(survey(), independent(survey(), seed=1)), 100),
    ],
    ids=["shuffled", "part", "thrice", "bootstrap", "fifth", "fifth among noise"],
)
def test_copied_rows_are_counted(release, rows):
    finding = copies(survey(), release)
    assert (finding.copies, finding.beyond_chance) == (True, pytest.approx(rows, abs=2))


@pytest.mark.parametrize(
    "save",
    [
        lambda frame, path: frame.to_csv(path, index=False, float_format="%.2f"),
        lambda frame, path: frame.to_csv(path, index=False, float_format="%g"),
        lambda frame, path: frame.astype({"debt": "float32"}).to_csv(path, index=False),
        lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
        lambda frame, path: frame.assign(
            born=pd.to_datetime(frame.born, dayfirst=True),
            retired=frame.retired.map({True: "TRUE", False: "FALSE"}),
            ref=people(seed=1).ref.to_numpy(),
        ).to_csv(path, index=False),
    ],
    ids=["two decimals", "six digits", "32 bits", "decimal comma", "new dates and identifiers"],
)
@pytest.mark.filterwarnings("ignore:.*comma for decimals")
def test_saving_a_copy_again_does_not_hide_it(save):
    people().to_csv("real.csv", index=False)
    save(shuffled(people()), "release.csv")
    assert copies("real.csv", "release.csv").beyond_chance >= 590


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::synthony_eval.ReadingWarning")
def test_a_release_in_the_tables_own_form_is_read_back(cli):
    random = np.random.default_rng(0)
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 400, 200), "D")
    times = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 86_400, 200), "s")
    left = days + pd.to_timedelta(random.integers(0, 30, 200), "D")
    columns = {
        "admitted": days.strftime("%Y%m%d"),
        "left": left.strftime("%d-%b-%y").str.upper(),
        "clock": times.strftime("%H:%M:%S"),
        "fee": [f"{fee:.2f}" for fee in random.uniform(100, 900, 200)],
        "code": random.choice(["250.0", "250.00", "V45"], 200),
    }
    pd.DataFrame(columns).to_csv("real.csv", index=False)
    assert cli("synthesize", "real.csv", "--seed", 1, "--out", "r").code == 0
    result = findings("real.csv", "r", shares="clock >= 18")
    assert result.shares[0].real.estimate == (times.hour >= 18).mean()
    assert [column.name for column in result.divergence.columns] == list(columns)
    assert sorted(described(result)) == sorted(columns)
    assert result.broken_rules == []
    assert copies("real.csv", "real.csv").beyond_chance == 200


def test_numbering_the_rows_anew_does_not_hide_a_copy():
    real, release = (rows.assign(visit=range(101, 601)) for rows in (survey(), shuffled(survey())))
    assert copies(api.load_table(real, kinds={"visit": "numeric"}), release).beyond_chance == 500


def test_one_copy_among_honest_releases_is_named():
    for name, seed in (("a", 1), ("b", 0), ("c", 2)):
        survey(seed=seed).to_csv(f"{name}.csv", index=False)
    result = findings(survey(), ["a.csv", "b.csv", "c.csv"])
    assert [release.copies for release in result.copied_rows] == [False, True, False]
    assert result.verdict.startswith("Do not share b.csv: it discloses")


def test_a_fifth_of_a_small_table_is_enough():
    assert copies(survey(60), fifth_copied(survey(60), survey(60, seed=1))).beyond_chance == 12


def test_a_fifth_is_found_where_chance_matches_a_third_of_the_rows():
    def draw(seed):
        codes = np.random.default_rng(seed).integers(9, size=(2500, 4))
        return pd.DataFrame(codes, columns=list("abcd")).map("level {}".format)

    finding = copies(draw(0), fifth_copied(draw(0), draw(1)))
    assert finding.by_chance == pytest.approx(800, abs=60)
    assert (finding.copies, finding.beyond_chance) == (True, pytest.approx(340, abs=70))
    assert not any(copies(draw(0), draw(seed)).copies for seed in (1, 2, 3))


def test_a_single_copied_row_counts_where_none_could_match_by_chance():
    real, new = (pd.DataFrame(np.random.default_rng(n).random((200, 8))) for n in (0, 1))
    assert copies(real, pd.concat([new, real[:1]])).beyond_chance == 1


@pytest.mark.parametrize("seed", range(1, 6))
def test_honest_releases_of_a_table_with_few_distinct_rows_are_not_flagged(seed):
    real = few_distinct()
    resampled = real.sample(1000, replace=True, random_state=seed)
    result = findings(real, [few_distinct(seed=seed), independent(real, seed), resampled])
    assert not any(release.copies or release.beyond_chance for release in result.copied_rows)
    assert result.verdict.startswith("No leak was found in the 3 releases")
    assert "could go unnoticed" in result.verdict
    assert not any("cop" in note for note in result.notes)


@pytest.mark.parametrize(
    ("rows", "columns", "follow"), [(100, 4, 0.9), (100, 8, 0.9), (1000, 8, 0.6)]
)
def test_new_rows_of_strongly_dependent_columns_with_many_levels_are_not_flagged(
    rows, columns, follow
):
    random = np.random.default_rng(0)

    def draw():
        codes = random.integers(30, size=(columns, rows))
        for place in range(1, columns):
            codes[place] = np.where(random.random(rows) < follow, codes[place - 1], codes[place])
        return pd.DataFrame(codes.T).map("level {}".format)

    result = findings(draw(), [draw() for _ in range(5)], person="none")
    assert not result.leaks


def test_a_whole_copy_of_a_table_with_few_distinct_rows_is_flagged():
    real = few_distinct()[["a", "b"]]
    assert copies(real, shuffled(real)).basis == "whole_table"
    assert findings(real, shuffled(real)).verdict.startswith("Do not share Release 1")


def test_a_table_that_lists_every_possible_row_once_is_not_copied_by_chance():
    grid = pd.DataFrame(itertools.product("xyz", repeat=6), columns=list("abcdef"))
    real = grid.assign(same=np.where(grid.a == grid.b, "yes", "no"))
    assert not copies(real, real.sample(len(real), replace=True, random_state=0)).copies
    assert copies(real, shuffled(real)[1:]).copies


def test_resampling_the_columns_of_a_narrow_table_is_not_copying():
    real = people()[["height", "retired"]]
    assert not copies(real, independent(real, seed=1)).copies


def test_a_synthesizer_that_is_stuck_on_one_common_row_is_not_flagged():
    real = few_distinct()
    assert not copies(real, real.iloc[[0] * 1000]).copies


def test_real_identifiers_beside_their_own_values_show_a_copy():
    real, honest = numbered(few_distinct()), numbered(few_distinct(seed=1))
    real.to_csv("real.csv", index=False)
    fifth_copied(real, honest).to_csv("release.csv", index=False)
    finding = copies("real.csv", "release.csv")
    assert (finding.basis, finding.beyond_chance) == ("identifiers", pytest.approx(170, abs=40))
    result = findings(real, honest)
    assert not result.copied_rows[0].copies
    assert result.notes[0] == "patient_id holds a real identifier in 100% of the synthetic rows."


def test_two_tables_that_are_sorted_and_numbered_alike_are_not_copies():
    real, honest = (
        few_distinct(seed=seed).sort_values(list("abcd")).assign(id=range(1, 1001))
        for seed in (0, 1)
    )
    result = findings(real, honest, identifiers="id")
    assert not result.copied_rows[0].copies
    assert not any("real identifier" in note for note in result.notes)


@pytest.mark.slow
def test_a_low_privacy_score_is_pointed_out_where_no_check_finds_a_leak():
    real, random = survey(1000), np.random.default_rng(0)
    release = real.assign(
        age=real.age + random.integers(-4, 5, 1000),
        income=(real.income * random.normal(1, 0.15, 1000)).round(),
        **{"hours-per-week": real["hours-per-week"] + random.normal(0, 2, 1000).round(1)},
    )
    result = api.assess(real, release, holdout=survey(500, seed=9), skip="pmse").findings
    assert not result.leaks
    assert "the synthetic rows lie nearer the real ones than the held-out ones" in result.verdict


@pytest.mark.parametrize("seed", range(1, 6))
def test_new_real_rows_keep_everything_and_are_not_called_safe(seed):
    result = findings(survey(), survey(seed=seed))
    assert result.verdict.startswith("No leak was found in Release 1")
    assert (sorted(described(result)), result.unfit_for) == (sorted(survey()), [])
    assert "\nFit for: describing" in result.verdict
    assert "; the relationship between " in result.verdict
    assert "cannot show that a release protects" in result.verdict
    assert "safe" not in result.verdict.lower()


def test_a_mean_that_a_few_rows_double_is_named():
    release = survey(seed=1)
    release.loc[:2, "income"] = release.income.sum() / 3
    result = findings(survey(), release)
    assert re.search(r"Unfit for: means and totals of income \([12]\.\d\d times", result.verdict)
    assert "income" not in described(result)
    assert findings(release, survey()).unfit_for[0].startswith("means and totals of income (0.")


@pytest.mark.parametrize(
    ("real", "synthetic"),
    [(0.2 - 0.1, 0.3 - 0.2), (0.0, 0.1 + 0.2 - 0.3), (0.1, float(np.float32(0.1)))],
)
@pytest.mark.parametrize("other", [None, -0.5])
def test_rounding_noise_is_no_difference(real, synthetic, other):
    def with_dose(value):
        dose = np.where(
            np.arange(500) % 2, value, 7 if other is None and not real else other or value
        )
        return survey().assign(dose=dose)

    result = api.assess(with_dose(real), with_dose(synthetic), skip="pmse").findings
    assert (result.divergence.kl, result.unfit_for, result.scores["shapes"]) == (0, [], 1)
    assert not any("range" in note for note in result.notes)


def test_the_worst_columns_come_first_in_the_verdict_and_on_the_page():
    release = survey(seed=1).assign(smoke="yes", age=lambda rows: rows.age + 12)
    assessment = api.assess(survey(), release, skip=["pmse", "scores"])
    assert "describing smoke, age (worst first)" in assessment.findings.unfit_for
    page = assessment.to_html()
    places = [page.index(f"<h3>{name} ") for name in ("smoke", "age", "sex")]
    assert places == sorted(places)
    assert "Release 1, compared with" in page


def test_a_lost_relationship_is_named_though_every_column_is_kept():
    release = survey(2000, seed=1).assign(income=survey(2000, seed=2).income)
    result = findings(survey(2000), release, regressions="log(income) ~ age")
    assert result.relationships.worst == [
        ("age", "income"),
        ("region", "income"),
        ("income", "smoke"),
    ]
    poorly, well = result.verdict.split("\n")[1:3]
    assert "between age and income, between region and income, between income and smoke;" in poorly
    assert "the model log(income) ~ age (overlap 0.00)" in poorly
    assert well.startswith("Fit for: describing")
    assert sorted(described(result)) == sorted(survey())


def test_a_rule_of_order_that_a_release_breaks_is_reported():
    def stays(seed):
        random = np.random.default_rng(seed)
        start = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, 200), "D")
        end = start + pd.to_timedelta(random.integers(0, 9, 200), "D")
        return pd.DataFrame({"start": start, "end": end})

    stays(0).to_csv("real.csv", index=False, date_format="%d/%m/%Y")
    release = stays(1)
    honest = findings("real.csv", release)
    assert (honest.broken_rules, honest.relationships.changed) == ([], 0)
    longer = findings("real.csv", release.assign(end=release.end + (release.end - release.start)))
    assert "Unfit for: the relationship between start and end." in longer.verdict
    release.loc[:49, "end"] = release.start[:50] - pd.Timedelta(days=1)
    release.loc[50:59, "end"] = pd.NaT
    release.to_csv("release.csv", index=False, date_format="%d/%m/%Y")
    result = findings("real.csv", "release.csv")
    assert [(broken.rule, broken.share) for broken in result.broken_rules] == [
        ("start <= end", 0.25)
    ]
    assert "Unfit for: relying on start <= end (broken in 25% of rows)" in result.verdict
    assert "Every real row obeys start <= end, and 50 synthetic rows broke it." in result.notes


@pytest.mark.slow
def test_a_large_table_is_sampled_openly_and_a_copy_still_scores_no_privacy(monkeypatch, capsys):
    for name, rows in (("MODELLED_ROWS", 400), ("SCORED_ROWS", 300), ("PRIVACY_QUERIES", 200)):
        monkeypatch.setattr(assess_module, f"_MAX_{name}", rows)
    real, options = survey(3000), {"holdout": survey(1500, seed=9), "target": "smoke", "seed": 3}
    result = api.assess(real, shuffled(real), **options).findings
    assert "Release 1, 3,000 rows: measuring pMSE" in capsys.readouterr().err
    assert (result.copied_rows[0].matching_rows, result.scores["privacy"]) == (3000, 0)
    assert result.classification.test_rows == 400
    assert result.notes[-2].startswith("A random sample of at most 400 rows of each table (seed 3)")
    assert "1,000 held-out and 300 synthetic rows" in result.notes[-1]
    assert api.assess(real, shuffled(real), progress=False, **options).findings == result
    assert capsys.readouterr().err == ""


@pytest.mark.slow
def test_the_pmse_ratio_of_a_correct_synthesizer_stays_near_one_in_a_sample(monkeypatch):
    monkeypatch.setattr(assess_module, "_MAX_MODELLED_ROWS", 300)
    real, ratios = survey(3000), []
    for seed in range(10):
        release = real.sample(3000, replace=True, random_state=seed)
        result = api.assess(real, release, skip="scores", seed=seed, progress=False).findings
        ratios.append([model.ratio for model in result.pmse.values()])
    assert np.mean(ratios, axis=0) == pytest.approx([1, 1], abs=0.35)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["penguins", "contraceptive_choice", "comma_survey", "uk_smoking"])
def test_on_real_tables_only_copies_are_flagged(shared, name):
    table = api.load_table(name, data_dir=shared / "tables")
    rows, half = shuffled(table.frame), len(table.frame) // 2
    real, unseen = api.Table(rows[:half], table.kinds), rows[half:]
    releases = [unseen, independent(real.frame), fifth_copied(real.frame, unseen), real.frame]
    flagged = [release.copies for release in findings(real, releases).copied_rows]
    assert flagged == [False, False, True, True]
