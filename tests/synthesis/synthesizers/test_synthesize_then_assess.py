"""`synthesize`, then `assess`, on files as users have them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import synthony_eval as api


@pytest.fixture
def visits():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "record": np.arange(100_001, 100_301),
            "patient_id": [f"p{n // 3}" for n in range(300)],
            "ssn": rng.choice(10**8, 300, replace=False) + 10**8,
            "age": rng.integers(20, 80, 300),
            "smoker": rng.integers(0, 2, 300),
        }
    )
    frame.to_csv("visits.csv", index=False)
    return frame


def test_named_identifiers_are_replaced_even_without_protection(cli, visits):
    named = ("--identifier", "patient_id", "--identifier", "ssn")
    done = cli("synthesize", "visits.csv", "--no-protection", *named)
    assert "not protected" in done.err
    assert done.err.count("replaced by stand-ins") == 3
    release = pd.read_csv("releases/release-001.csv")
    assert not any(release[name].isin(visits[name]).any() for name in visits.columns[:3])
    assessed = cli("assess", "visits.csv", "releases", *named, "--json").json
    assert [column["name"] for column in assessed["divergence"]["columns"]] == ["age", "smoker"]


def test_rows_with_nothing_in_them_survive_the_round_trip(cli):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=300).round(2), "y": rng.choice(["a", "b"], 300)})
    frame.mask(rng.random(frame.shape) < 0.4).to_csv("gaps.csv", index=False, na_rep="NA")
    cli("synthesize", "gaps.csv", "--seed", 0)
    assert cli("assess", "gaps.csv", "releases", "--json").json["release_rows"] == 300


def export(path, rows, seed):
    """As a German spreadsheet saves it. Every date fits both orders."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "Größe": rng.uniform(1, 2, rows).round(3),
            "Lohn": [f"{n:,} €".replace(",", ".") for n in rng.integers(900, 5000, rows)],
            "Tag": [f"{n:02}/02/2024" for n in rng.integers(1, 13, rows)],
            "Land": rng.choice(["NA", "DE", "k.A."], rows),
            "PLZ": rng.choice(["01067", "80331"], rows),
        }
    )
    text = frame.to_csv(sep=";", decimal=",", index=False)
    Path(path).write_bytes(f"Bericht\r\n\r\n{text}Summe;1;;;\r\n".encode("cp1252"))


@pytest.mark.slow
def test_releases_of_a_messy_export_are_read_back_with_the_same_flags(cli):
    export("real.csv", 200, seed=0)
    export("held.csv", 100, seed=1)
    flags = ["--header-row", 3, "--separator", ";", "--decimal", ",", "--encoding", "cp1252"]
    flags += ["--date-order", "day-first", "--missing", "k.A.", "--not-missing", "NA"]
    assert (
        cli("synthesize", "real.csv", "--method", "Identity", "--no-protection", *flags).code == 0
    )
    real, release = (
        pd.read_csv(path, sep=";", encoding="cp1252", skiprows=2, dtype=str, keep_default_na=False)
        for path in ("real.csv", "releases/release-001.csv")
    )
    for name in ("Lohn", "Tag", "Land", "PLZ"):
        assert sorted(release[name]) == sorted(real[name][:-1])

    flags += ["--skip", "pmse", "--json", "--share", "Größe < 2 & Lohn > 800 & Tag >= '2024-02-01'"]
    for synthetic in ("releases", "held.csv"):
        assessed = cli("assess", "real.csv", synthetic, "--holdout", "held.csv", *flags).json
        assert assessed["shares"][0]["synthetic"]["estimate"] == 1
        assert not any(column["new_levels"] for column in assessed["divergence"]["columns"])
        assert (assessed["scores"]["shapes"] == 1) == (synthetic == "releases")


def test_a_table_without_a_header_is_synthesized_and_assessed(cli, visits):
    visits[["age", "smoker"]].to_csv("bare.csv", index=False, header=False)
    assert cli("synthesize", "bare.csv", "--no-header").code == 0
    assessed = cli("assess", "bare.csv", "releases", "--no-header", "--skip", "pmse", "--json").json
    assert assessed["release_rows"] == 300


def test_held_out_rows_without_a_header_keep_their_separator(visits):
    visits[["age", "smoker"]].to_csv("bare.csv", sep=";", index=False, header=False)
    assessed = api.assess("bare.csv", "bare.csv", holdout="bare.csv", header=False, skip="pmse")
    assert assessed.findings.divergence.kl == 0


@pytest.mark.filterwarnings("ignore:.*9999-12-31")
def test_a_distant_date_survives_the_round_trip():
    ends = [f"2020-01-{day:02}" for day in range(1, 31)] + ["9999-12-31"] * 30
    Path("real.csv").write_text("\n".join(["end", *ends]))
    (path,) = api.synthesize("real.csv", seed=0).write("releases")
    assert "9999-12-31" in path.read_text()
    assessed = api.assess("real.csv", path, shares="end > '2030-01-01'", skip="pmse").findings
    assert assessed.shares[0].synthetic.estimate == pytest.approx(0.5, abs=0.2)
    fitted = api.create_synthesizer("CART").fit(pd.DataFrame({"end": ends}))
    assert fitted.sample(50).end.max() == "9999-12-31"


def test_a_dataframe_is_read_with_the_real_tables_options():
    frame = pd.DataFrame(
        {"day": ["01/02/2024", "03/02/2024", "never"] * 9, "x": ["a", "A", "b"] * 9}
    )
    options = {"date_order": "day-first", "missing": "never", "merge_labels": True}
    assessed = api.assess(frame, frame, skip="pmse", **options).findings
    assert (assessed.divergence.kl, assessed.scores["pairs"]) == (0, 1)


@pytest.mark.parametrize(
    "labels", [["a;b", "c;d"], ["x y", "Total"], [" a", "b\rc"], ["NA", None], ["+", "-"]]
)
def test_awkward_labels_are_read_back_as_themselves(labels):
    real = pd.DataFrame({"the label": labels[:1] * 19 + labels[1:]})
    files = api.synthesize(real, "Identity", protection=False).write("releases")
    assessed = api.assess(real, files, skip="pmse").findings
    assert (assessed.release_rows, assessed.divergence.kl) == (20, 0)


def test_a_release_that_is_named_twice_counts_once(cli, visits):
    cli("synthesize", "visits.csv", "--order", "opposite")
    files = ("releases", "releases/release-001.csv")
    assert cli("assess", "visits.csv", *files, "--json").json["releases"] == 1


def test_a_page_never_replaces_a_table(cli, visits):
    table = Path("visits.csv").rename("visits.txt")
    before = table.read_bytes()
    assert cli("assess", table, table, "--html", table).code == 2
    assert cli("study", "--html", table, "--data-dir", ".").code == 2
    assert table.read_bytes() == before


def test_values_beyond_the_real_range_are_noticed(visits):
    real = visits[["age", "smoker"]]
    assessed = api.assess(real, real.assign(smoker=1000 * real["smoker"]), skip="pmse").findings
    assert assessed.divergence.columns[1].kl > 1
    assert any("smoker is outside its real range" in note for note in assessed.notes)


@pytest.mark.parametrize(("method", "proper"), [("D", False), ("DT", True)])
def test_assess_knows_whether_releases_are_proper(visits, method, proper):
    real = visits[["age", "smoker"]]
    assert api.assess(real, api.synthesize(real, method), skip="pmse").findings.proper is proper


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(lambda rows: rows[:3], "gave 3 rows"), (lambda rows: rows[["age"]], "lacks the column")],
)
def test_a_users_synthesizer_must_give_what_was_asked_for(visits, spoil, message):
    class Careless(api.Synthesizer):
        def _fit(self, table, rng):
            self.rows = table.frame

        def _sample(self, rows, rng):
            return spoil(self.rows)

    with pytest.raises(api.InputError, match=message):
        api.synthesize(visits[["age", "smoker"]], Careless(), protection=False)[0]
