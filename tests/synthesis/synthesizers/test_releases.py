"""`synthesize`, from Python and as a command, and the study's variants in `measure`."""

import json
import warnings
import weakref
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import ANY

import pandas as pd
import pytest
import yaml
from pandas.testing import assert_frame_equal

from synthony_eval import InputError, Synthesizer, create_synthesizer, load_table, synthesize
from tests.synthesis.synthesizers.awkward import people, related


@dataclass(kw_only=True)
class Scripted(Synthesizer):
    """Counts its calls, and runs `during` in its second sample."""

    during: object = None

    def _fit(self, table, rng):
        self.frame, self.fits, self.samples = table.frame, getattr(self, "fits", 0) + 1, 0

    def _sample(self, rows, rng):
        self.samples += 1
        if self.during and self.samples == 2:
            self.during()
        return self.frame.head(rows).copy()


@pytest.fixture
def table():
    related(120).to_csv("real.csv", index=False)
    return "real.csv"


def contents(folder):
    return {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}


@pytest.mark.parametrize("method", ["CART", "PT", "DOT", "CPT", "S"])
def test_a_raw_release_is_the_same_however_many_there_are_and_when_drawn_alone(method):
    real = related(120)
    three = list(synthesize(real, method, m=3, seed=5, protection=False))
    many = synthesize(real, method, m=10**9, seed=5, protection=False)
    assert_frame_equal(many[2], three[2], check_exact=True)
    assert_frame_equal(many[1:][0], three[1], check_exact=True)
    assert not three[0].equals(three[1])
    assert not three[1].equals(synthesize(real, method, seed=6, protection=False)[0])


def test_one_fit_serves_all_releases_and_none_is_drawn_early_or_kept():
    releases = synthesize(related(), Scripted(), m=5, rows=7, protection=False)
    method = releases.synthesizer
    assert (len(releases), method.fits, method.samples) == (5, 1, 0)
    stream = iter(releases)
    first = weakref.ref(next(stream))
    assert first() is None
    assert [len(release) for release in stream] == [7] * 4
    assert (method.fits, method.samples) == (1, 5)


def test_releases_stay_the_same_when_their_instance_is_used_again():
    method = create_synthesizer("DO")
    releases = synthesize(related(60), method)
    before = releases[0]
    synthesize(related(60, seed=1), method)
    assert_frame_equal(releases[0], before)
    assert releases.synthesizer.name == "DO"


def test_without_a_seed_a_new_one_is_drawn_and_told():
    first, second = (synthesize(related(120)) for _ in range(2))
    assert not first[0].equals(second[0])
    assert_frame_equal(synthesize(related(120), seed=first.seed)[0], first[0])


@pytest.mark.filterwarnings("ignore:DPCART reads")
def test_a_private_method_gets_a_secret_seed_and_warns_of_what_would_leak():
    private = partial(synthesize, related(120), "DPCART", protection=False)
    first, second = (private(rows=50) for _ in range(2))
    assert first.seed is None
    assert not first.synthesizer.sample(50, seed=0).equals(second.synthesizer.sample(50, seed=0))
    with pytest.warns(UserWarning, match="guesses the seed"):
        private(rows=50, seed=0)
    with pytest.warns(UserWarning, match="gives away its size"):
        private()


def test_settings_go_with_a_name_and_not_with_an_instance():
    assert synthesize(related(50), "CC", min_leaf=29).synthesizer.min_leaf == 29
    with pytest.raises(InputError, match="when you create it"):
        synthesize(related(50), create_synthesizer("CC"), min_leaf=9)
    with pytest.raises(InputError, match="is not a synthesizer"):
        synthesize(related(50), Scripted)


def test_the_command_writes_the_releases_that_python_draws(cli, table):
    flags = [
        "--order",
        "y,x",
        "--predictors",
        "group=x, y",
        "--predictors",
        "noise=",
        "--set",
        "min_leaf=9",
    ]
    done = cli("synthesize", table, "--method", "dvtse", "-m", 2, "--seed", 3, *flags, "--json")
    files = ["releases/release-001.csv", "releases/release-002.csv"]
    told = {"table": "real", "method": "DVTSe", "rows": 120, "seed": 3, "rules": [], "files": files}
    told |= {"protected": True, "person": None, "people": 120, "columns": ANY}
    assert (done.code, done.err, done.json) == (0, "", told)
    assert list(contents("releases")) == [Path(file).name for file in files]
    settings = {"order": ["y", "x"], "predictors": {"group": ["x", "y"], "noise": []}}
    releases = synthesize(table, "DVTSe", m=2, seed=3, min_leaf=9, **settings)
    for file, release in zip(files, releases, strict=True):
        assert_frame_equal(load_table(file).frame, release, check_exact=True)


@pytest.mark.slow
def test_a_release_is_written_as_its_table_was(cli):
    people().drop(columns="note").to_csv("real.csv", index=False)
    assert cli("synthesize", "real.csv", "--method", "CP", "--rows", 300).code == 0
    assert load_table("releases/release-001.csv").kinds == load_table("real.csv").kinds
    written = pd.read_csv("releases/release-001.csv", dtype=str)
    assert written.children.dropna().str.isdigit().all()
    assert written.children.hasnans


def test_without_protection_an_undeclared_domain_is_one_clean_line_and_a_secret_seed_is_not_told(
    cli, table
):
    with warnings.catch_warnings(action="default"):
        done = cli(
            "synthesize", table, "--method", "DPCART", "--rows", 50, "--no-protection", "--json"
        )
    (line,) = done.err.splitlines()
    assert line.startswith("Warning: DPCART reads the bounds and levels of 'group'")
    assert (done.code, done.json["seed"]) == (0, None)


def test_a_domain_is_declared_as_json(cli):
    pd.DataFrame({"smokes": ["YES", "NO"] * 200}).to_csv("real.csv", index=False)
    flags = ["--set", 'domain={"smokes": {"levels": ["YES", "NO"]}}', "--set", "delta=1e-6"]
    done = cli("synthesize", "real.csv", "--method", "AIM", "--rows", 50, *flags)
    assert done.err.splitlines() == [
        "Wrote 1 AIM release of 50 rows to releases, with a secret seed.",
        "AIM gives differential privacy for a row.",
    ]
    assert set(pd.read_csv("releases/release-001.csv").smokes) == {"YES", "NO"}


def test_earlier_releases_are_neither_replaced_nor_added_to(cli, table):
    assert cli("synthesize", table, "-m", 2, "--out", "out").code == 0
    Path("out/release-001.csv").unlink()
    before = contents("out")
    again = cli("synthesize", table, "--out", "out")
    assert again.code == 2
    assert "out already holds releases, such as release-002.csv" in again.err
    with pytest.raises(InputError, match="already holds"):
        synthesize(table).write("out")
    assert contents("out") == before


def test_two_writers_cannot_share_a_folder(table):
    def intrude():
        with pytest.raises(InputError, match="Another process"):
            synthesize(table).write("out")

    assert len(synthesize(table, Scripted(during=intrude), m=2, protection=False).write("out")) == 2


def test_running_out_of_memory_is_explained_and_leaves_only_whole_releases(table):
    def exhaust():
        raise MemoryError

    with pytest.raises(InputError, match="not enough memory for a release of 120 rows"):
        synthesize(table, Scripted(during=exhaust), m=3, protection=False).write("out")
    assert list(contents("out")) == ["release-001.csv"]


def test_an_interrupted_run_leaves_only_whole_releases(table):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        synthesize(table, Scripted(during=interrupt), m=3, protection=False).write("out")
    assert contents("out") == {"release-001.csv": Path(table).read_bytes()}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-m", 0], "number of releases"),
        (["--rows", 0], "rows"),
        (["--rows", 2 * 10**12], "A release of 2,000,000,000,000 rows needs about"),
        (["--seed", -1], "seed"),
        (["--method", "DV"], "--order"),
        (["--out", "real.csv"], "is a file"),
        (["--out", "real.csv/below"], "Cannot write"),
        (["--set", "min_leaf"], "NAME=VALUE"),
        (["--set", "epsilon=2"], "Unknown CART setting 'epsilon'"),
        (["--set", "m=2"], "Unknown CART setting 'm'"),
        (["--set", "min_leaf=2", "--set", "min_leaf=3"], "twice"),
        (["--set", "order=[x, y]"], "must be JSON"),
        (["--set", "order=opposite", "--order", "x"], "Keep one"),
        (["--order", "x,z"], "'z'"),
        (["--target", "z"], "'z'"),
        (["--person", "z"], "'z'"),
        (["--public", "z"], "'z'"),
        (["--drop", "z"], "'z'"),
        (["--drop", "y", "--target", "y"], "is the target"),
        (["--public", "y", "--no-protection"], "--no-protection"),
        (["--domain", "d.json"], "Unknown CART setting 'domain'"),
    ],
)
def test_bad_flags_get_one_line_and_write_nothing(cli, table, flags, message):
    done = cli("synthesize", table, *flags)
    (line,) = done.err.splitlines()
    assert (done.code, done.out) == (2, "")
    assert message in line
    assert not Path("releases").exists()


@pytest.mark.slow
def test_variants_are_measured_under_their_codes_and_ranked_in_a_users_suite(cli):
    codes = ["DVSe", "PT", "S"]
    for seed, name in enumerate(["north", "south"]):
        related(150, seed).to_csv(f"{name}.csv", index=False)
    flags = ["--order", "y,x", "--predictors", "noise=", "--seeds", 1, "--workers", 1]
    done = cli("measure", "north.csv", "south.csv", "--synthesizer", *codes, *flags, "--json")
    assert [cell["synthesizer"] for cell in done.json["cells"]] == codes * 2
    suite = {
        "tables": ["north", "south"],
        "intents": ["fidelity"],
        "candidates": codes,
        "measurements": ["measurements.jsonl"],
    }
    Path("mine.yaml").write_text(yaml.safe_dump(suite))
    (run,) = cli("run", "--agent", "best-fixed", "--suite", "mine.yaml", "--json").json["runs"]
    assert (run["complete"], run["cases"], run["failed"]) == (True, 2, 0)
    lines = map(json.loads, Path(run["path"]).read_text().splitlines())
    rankings = [line["ranking"] for line in lines if "ranking" in line]
    cells = sorted(done.json["cells"], key=lambda cell: -cell["scores"]["shapes"])
    learned = [[c["synthesizer"] for c in cells if c["table"] == t] for t in suite["tables"]]
    assert sorted(rankings) == sorted(learned)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--synthesizer", "DV"], "--order"),
        (["--synthesizer", "CART", "--synthesizer", "DV", "--order", "x,z"], "DV's settings 'z'"),
        (["--synthesizer", "CART", "--order", "x"], "--order is for a code with V"),
        (["--predictors", "x=y"], "--predictors is for a code with Se"),
    ],
)
def test_a_bad_order_is_refused_before_any_cell_is_measured(cli, table, flags, message):
    done = cli("measure", table, *flags)
    assert done.code == 2
    assert message in done.err
    assert not Path("measurements.jsonl").exists()
