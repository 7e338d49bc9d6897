"""People who repeat with no id, and whom little but their name or number gives away."""

import numpy as np
import pandas as pd
import pytest

import synthony_eval as api

RANDOM = np.random.default_rng(0)
WORDS = ["".join(word).title() for word in RANDOM.choice(list("bdklmnraeiou"), (120, 6))]
PEOPLE = {
    "names": [f"{first} {last}" for first, last in zip(WORDS[:60], WORDS[60:], strict=True)],
    "chinese": ["".join(map(chr, codes)) for codes in RANDOM.integers(0x4E00, 0x5200, (60, 3))],
    "emails": [f"{word.lower()}@example.org" for word in WORDS[:60]],
    "phones": [*RANDOM.integers(10**8, 10**9, 30), *RANDOM.integers(10**10, 10**11, 30)],
}


@pytest.mark.parametrize("people", PEOPLE.values(), ids=PEOPLE)
@pytest.mark.parametrize("visits", [30, [1, 1, 1, 2, 3, 25] * 10], ids=["many", "uneven"])
def test_people_whose_rows_agree_in_nothing_else_get_stand_ins(people, visits):
    who = np.random.default_rng(0).permutation(np.repeat(people, visits))
    frame = pd.DataFrame({"Wer": who, "Puls": np.resize(range(60, 97), len(who))})
    releases = api.synthesize(frame, seed=0)
    assert releases.protection.people.key == "Wer"
    assert not releases[0].Wer.isin(people).any()


def visits_of(header, names):
    """Uneven visits, so that the names behave as any category does."""
    who = np.repeat(names, np.resize([5, 6, 7, 60], len(names)))
    return pd.DataFrame({header: who, "Puls": np.resize(range(60, 97), len(who))})


@pytest.mark.parametrize(
    "header",
    [
        *("Nachname", "nom", "Prénom", "nom_du_patient", "apellido", "Apellido paterno"),
        *("cognome", "naam", "Фамилия", "姓名", "患者氏名"),
    ],
)
def test_one_word_names_get_stand_ins_under_a_header_in_another_language(header):
    releases = api.synthesize(visits_of(header, WORDS[:20]), seed=0)
    assert releases.protection.people.key == header
    assert not releases[0][header].isin(WORDS).any()


@pytest.mark.parametrize("ending", ["sson", "ski", "ова"])
def test_surnames_are_known_by_their_endings_under_any_header(ending):
    names = [word + ending for word in WORDS[:20]]
    assert not api.synthesize(visits_of("Wer", names), seed=0)[0].Wer.isin(names).any()


def one_common_value(common, rare):
    who = [common] * 200 + rare * 2
    return pd.DataFrame({"Wer": who, "Puls": np.resize(range(60, 97), len(who))})


def test_one_common_town_that_ends_like_a_surname_is_not_a_person():
    releases = api.synthesize(one_common_value("Tucson", WORDS[:20]), seed=0)
    assert releases.protection.people.key is None
    assert (releases[0].Wer == "Tucson").any()


def test_one_common_surname_among_rare_ones_gets_stand_ins():
    names = [word + "sson" for word in WORDS[:20]]
    (release,) = api.synthesize(one_common_value(names[0], names[1:]), seed=0)
    assert not release.Wer.isin(names).any()


def test_a_few_names_get_stand_ins_if_the_header_can_mean_nothing_else():
    (release,) = api.synthesize(visits_of("Nachname", WORDS[:4]), seed=0)
    assert not release.Nachname.isin(WORDS).any()


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("Stadt", WORDS[:20]),
        ("nom_commune", WORDS[:20]),
        ("economy", WORDS[:20]),
        ("powiat", [word.lower() + "ski" for word in WORDS[:20]]),
        ("регион", [word + "ская" for word in WORDS[:20]]),
        ("cause", [word + "_reason" for word in WORDS[:20]]),
        ("nom", WORDS[:4]),
        ("nombre", range(20)),
    ],
)
def test_other_words_and_counts_are_not_taken_for_people(header, values):
    people = api.synthesize(visits_of(header, values), seed=0).protection.people
    assert (people.key, people.personal) == (None, ())


def test_every_column_of_repeated_names_gets_stand_ins():
    random, names = np.random.default_rng(0), PEOPLE["names"]
    columns = {"Kind": names[:30], "Arzt": names[30:45]}
    frame = pd.DataFrame({name: random.choice(people, 900) for name, people in columns.items()})
    (release,) = api.synthesize(frame.assign(Puls=random.integers(60, 90, 900)), seed=0)
    assert not release.isin(names).any(axis=None)


def test_a_level_that_no_row_holds_any_more_leaves_the_dtype():
    notes = pd.Categorical(["ok", "well"] * 20, categories=["ok", "well", "Ada Byron rang"])
    release = api.synthesize(pd.DataFrame({"note": notes, "pulse": [60, 61, 62, 63] * 10}))[0]
    assert list(release.note.cat.categories) == ["ok", "well"]
