"""Protected releases, which `synthesize` gives by default."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from synthony_eval import InputError, Synthesizer, load_table, synthesize
from synthony_eval.synthesis.protection.nearness import Neighbours
from synthony_eval.synthesis.protection.people import find_people
from synthony_eval.synthesis.tables.catalogue import read_catalogue
from tests.synthesis.protection.planted import PERSONAL, TOP_SALARY, leaks, patients
from tests.synthesis.synthesizers.awkward import people

pytestmark = pytest.mark.filterwarnings("ignore:.*taken for an identifier")


@pytest.fixture(scope="module")
def visits():
    return patients(200, visits=4)


def survey(rows, seed):
    """Answers that depend on one hidden trait, so that some rows are common and many unique."""
    rng = np.random.default_rng(seed)
    answers = (rng.normal(size=(rows, 1)) + rng.normal(0, 0.7, (rows, 7))).round().clip(-2, 2)
    return pd.DataFrame(answers, columns=list("abcdefg")).map("level {:.0f}".format)


def matches(rows, real):
    """Return how many of `rows` equal a row that only one real row has."""
    return len(rows.merge(real.drop_duplicates(keep=False)))


@pytest.mark.parametrize("visits", [1, 4])
@pytest.mark.parametrize(("count", "seed"), [(12, 0), (40, 1), (40, 2), (300, 3)])
def test_no_planted_name_address_id_note_rare_level_or_extreme_comes_out(count, seed, visits):
    real = patients(count, seed, visits)
    releases = synthesize(real, m=2, seed=seed)
    assert releases.protection.people.count == count
    assert leaks(real, pd.concat(releases)) == []


@pytest.mark.parametrize("method", ["SMOTE", "BayesianNetwork", "CC", "PT", "Identity"])
def test_every_method_is_protected(visits, method):
    (release,) = synthesize(visits, method, seed=0)
    assert leaks(visits, release) == []
    assert release.dtypes.equals(visits.dtypes)


def test_the_command_protects_and_says_what_it_did_to_each_column(cli, visits):
    visits.to_csv("visits.csv", index=False)
    done = cli("synthesize", "visits.csv")
    assert leaks(visits, pd.read_csv("releases/release-001.csv")) == []
    assert "200 people, by the column 'nr'" in " ".join(done.err.split())
    did = dict(line.split(None, 1) for line in done.err.splitlines() if " " in line)
    assert {did[name] for name in PERSONAL} == {"replaced by stand-ins"}
    assert did["befund"] == "1 rare level replaced by common ones"
    assert "pooled as 'Other'" in did["notiz"]
    assert "extremes averaged" in did["lohn"]
    assert "safe" not in done.err.lower()


def test_without_protection_the_release_is_raw_and_says_so(cli, visits):
    visits.to_csv("visits.csv", index=False)
    assert "not protected" in cli("synthesize", "visits.csv", "--no-protection").err
    assert "wer" in leaks(visits, pd.read_csv("releases/release-001.csv"))


def test_a_persons_own_columns_come_out_together_no_more_than_by_chance(visits):
    real, own = visits[["nr", "geboren", "befund", "druck"]], ["geboren", "befund"]
    persons = real.drop_duplicates("nr")[own]
    assert matches(synthesize(real, seed=0, protection=False)[0][own], persons) > 300
    assert matches(synthesize(real, seed=0)[0][own], persons) <= 5


def test_the_mean_of_a_column_with_an_outlier_is_kept():
    real = patients(300)[["befund", "lohn", "druck"]]
    (release,) = synthesize(real, rows=20_000, seed=0)
    assert real.lohn.mean() > 1.15 * real.lohn[1:].mean()
    assert release.lohn.mean() == pytest.approx(real.lohn.mean(), rel=0.04)
    assert release.lohn.max() < TOP_SALARY / 4


def test_a_rare_number_moves_by_a_few_ranks():
    real = pd.DataFrame({"x": np.arange(200) * 1000.5})
    (release,) = synthesize(real, "Identity", seed=0)
    assert release.x.isin(real.x).mean() < 0.1
    assert (release.x.sort_values().to_numpy() - real.x).abs().max() < 40 * 1000


@pytest.mark.parametrize("shape", ["{}", "P{}"])
def test_stand_ins_tell_nothing_of_ids_that_fill_their_shape(shape):
    def stand_ins(seed):
        rng = np.random.default_rng(seed)
        ids = rng.choice(900, 600, replace=False) + 100
        real = pd.DataFrame({"id": ids if shape == "{}" else list(map(shape.format, ids))})
        (release,) = synthesize(real.assign(x=rng.normal(size=600)), seed=seed)
        assert not release.id.isin(real.id).any()
        return release.id

    assert stand_ins(0).equals(stand_ins(1))


@pytest.mark.parametrize("m", [1, 10])
def test_unique_rows_come_out_as_often_as_chance_gives_and_leave_no_holes(m):
    real, fresh = survey(600, 0), survey(6000, 1)
    chance = matches(fresh, real) / 6000
    raw, protected = (
        matches(pd.concat(synthesize(real, "CC", m=m, seed=0, protection=on)), real) / (600 * m)
        for on in (False, True)
    )
    assert raw > 3 * chance
    assert 0.5 * chance < protected < 1.25 * chance
    assert matches(synthesize(real, seed=0)[0], real) / 600 < 1.25 * chance


def test_a_table_without_repeats_leaves_no_holes_where_its_people_are():
    every_row = pd.DataFrame(product("abcd", repeat=6)).rename(columns=str)
    real = every_row.sample(600, random_state=0)
    (release,) = synthesize(real, rows=6000, seed=0)
    assert len(real.merge(release.drop_duplicates())) / 600 > 0.5


def test_a_release_is_filled_even_if_every_possible_row_is_one_persons():
    real = pd.DataFrame(product("abcde", repeat=2), columns=["x", "y"])
    assert len(synthesize(real, seed=0)[0]) == 25


def test_common_rows_do_not_take_the_place_of_thinned_ones():
    real = survey(600, 0)
    real.iloc[:300] = "no answer"
    (release,) = synthesize(real, seed=0, rows=2000)
    assert (release.a == "no answer").mean() == pytest.approx(0.5, abs=0.03)


def test_many_rows_get_larger_leaves_and_do_not_reveal_who_was_in_the_table():
    rows = np.random.default_rng(0).normal(size=(1000, 6)).cumsum(axis=1).round(2)
    real = pd.DataFrame(rows[:500], columns=list("abcdef"))

    def attack(releases):
        nearest = cdist(rows, pd.concat(releases), "cityblock").min(axis=1)
        return roc_auc_score(np.arange(1000) < 500, -nearest)

    many, long = synthesize(real, m=10, seed=0), synthesize(real, rows=5000, seed=0)
    assert many.synthesizer.min_leaf == long.synthesizer.min_leaf > 20
    assert attack(many) < 0.58 < attack(synthesize(real, m=10, seed=0, protection=False))


def test_a_leaf_holds_twenty_people_however_many_rows_they_have():
    person = np.arange(30).repeat(15)
    real = pd.DataFrame({"who": person, "x": person // 15, "y": person // 15})
    (by_row,), (by_person,) = (synthesize(real, person=key, seed=0) for key in ("none", "who"))
    assert by_row.x.equals(by_row.y)
    # Only thinning can relate the two, since thirty people make a single leaf.
    fitted = synthesize(real, person="who", seed=0).synthesizer.sample(1000)
    assert (fitted.x == fitted.y).mean() == pytest.approx(0.5, abs=0.06)
    assert by_person.who.max() < 0


def test_a_protected_release_repeats_whatever_was_drawn_before(visits):
    first, second = (synthesize(visits, m=3, seed=5) for _ in range(2))
    assert_frame_equal(list(first)[2], second[2], check_exact=True)


def test_public_columns_stay_and_dropped_ones_go_even_the_key(visits):
    releases = synthesize(visits, public=["wo", "lohn"], drop=["nr", "notiz"], seed=0)
    (release,) = releases
    assert list(release) == [name for name in visits if name not in ("nr", "notiz")]
    assert release.wo.isin(visits.wo).all()
    assert release.lohn.isin(visits.lohn).all()
    assert (releases.protection.people.count, releases.actions["nr"]) == (200, "dropped")


@pytest.mark.parametrize("key", ["nr", "konto", "wer", "post"])
def test_the_key_is_found_by_how_it_behaves(visits, key):
    found = find_people(load_table(visits[[key, "druck"]]))
    assert (found.key, found.personal) == (key, (key,))


def test_one_person_with_many_rows_is_still_one_person():
    real = patients(400)[["nr", "befund", "druck"]]
    real = pd.concat([real, *[real.head(1)] * 7])
    assert "kuru" not in set(synthesize(real, rows=2000, seed=0)[0].befund)


def test_repeated_people_without_a_clear_key_stop_the_command(cli, visits):
    visits[["geboren", "befund", "lohn", "druck"]].to_csv("visits.csv", index=False)
    stopped = cli("synthesize", "visits.csv")
    assert (stopped.code, Path("releases").exists()) == (2, False)
    assert "--person" in stopped.err
    assert cli("synthesize", "visits.csv", "--person", "geboren").code == 0
    assert "kuru" not in Path("releases/release-001.csv").read_text()
    assert cli("synthesize", "visits.csv", "--person", "none", "--out", "rows").code == 0


@pytest.mark.slow
def test_no_catalogued_table_is_asked_for_its_person(shared):
    names = [
        n for n, entry in read_catalogue().items() if (shared / "tables" / entry.file).exists()
    ]
    tables = (load_table(name, data_dir=shared / "tables") for name in names)
    assert len(names) >= 70
    assert [table.name for table in tables if find_people(table).possible_keys] == []


def test_too_few_people_are_refused():
    with pytest.raises(InputError, match="only 6 people"):
        synthesize(patients(6, visits=20), person="nr")


def test_every_dtype_is_kept_and_no_rare_level_hides_in_one():
    real = people(200)
    real["size"] = real["size"].cat.add_categories("giant")
    real.loc[0, "size"] = "giant"
    real["seldom"] = pd.Series([7.5, 8.25, 9.0]).reindex(real.index)
    (release,) = synthesize(real, seed=0)
    assert release.drop(columns="size").dtypes.equals(real.drop(columns="size").dtypes)
    assert list(release["size"].cat.categories) == ["small", "medium", "large"]
    assert release.seldom.isna().all()


def test_a_users_synthesizer_sees_nothing_that_is_planted(visits):
    class Bootstrap(Synthesizer):
        def _fit(self, table, rng):
            self.seen = table.frame

        def _sample(self, rows, rng):
            return self.seen.sample(rows, replace=True, random_state=rng)

    releases = synthesize(visits, Bootstrap(), seed=0)
    assert leaks(visits, releases.synthesizer.seen) == leaks(visits, releases[0]) == []


@pytest.mark.parametrize("method", ["AIM", "DPCART"])
def test_a_private_method_refuses_an_undeclared_domain_and_writes_blanks(cli, visits, method):
    visits[["wer", "geboren", "befund", "druck"]].to_csv("v.csv", index=False)
    with pytest.raises(InputError, match="needs the bounds or levels of 'geboren'"):
        synthesize("v.csv", method)
    command = ["synthesize", "v.csv", "--method", method, "--rows", 100, "--set", "epsilon=0.1"]
    assert (cli(*command).code, Path("releases").exists()) == (2, False)
    template = json.loads((path := Path("v-domain.json")).read_text())
    assert list(template) == ["geboren", "befund", "druck"]
    assert not any(value for blanks in template.values() for value in blanks.values())

    template["druck"] |= {"low": 50, "high": 250}
    path.write_text(half := json.dumps(template))
    assert "of 'geboren', 'befund' from" in cli(*command, "--domain", path).err
    assert path.read_text() == half

    template["geboren"] |= {"first": "1920-01-01", "last": "2010-01-01"}
    template["befund"]["levels"] = ["asthma", "copd"]
    path.write_text(json.dumps(template))
    assert "guarantee covers one row" in cli(*command, "--domain", path).err
    assert not pd.read_csv("releases/release-001.csv").wer.isin(visits.wer).any()


def test_nearness_equals_a_plain_search_and_finds_copies_in_a_large_table():
    rng = np.random.default_rng(0)
    points, persons = rng.random((6000, 3)), rng.integers(100, size=300)
    points[:2] = [[0], [1]]
    frame = pd.DataFrame(points, columns=list("abc"))
    small = Neighbours(load_table(frame[:300]), persons, list("abc"))
    distances = pd.DataFrame(cdist(points[:300], points[300:400], "cityblock"))
    by_person = np.sort(distances.groupby(persons).min(), axis=0)
    assert small.of(frame[300:400]).ratios == pytest.approx(by_person[0] / by_person[4], abs=1e-4)
    large = Neighbours(load_table(frame), np.arange(6000) // 2, list("abc"))
    assert (large.of(frame).rows == np.arange(6000)).all()
    assert large.left_out().ratios.min() > 0
