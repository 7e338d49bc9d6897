"""The figures that the manual quotes, from the committed runs of `standard`."""

import re
from functools import cache

import pytest

import synthony_eval as api
from synthony_eval.agents.spec import load_agent
from synthony_eval.leaderboards.answers import Answers
from synthony_eval.leaderboards.run_labels import settings_of
from tests.conftest import ROOT

pytestmark = pytest.mark.slow


@cache
def published(agent):
    (path,) = (ROOT / "runs" / "published" / "standard").glob(f"*[0-9a-f]-{agent}.jsonl")
    return api.read_run(path)


@cache
def rows():
    agents = ("synthony", "knn", "best-fixed", "learned", "pilot")
    (board,) = api.leaderboard(map(published, agents)).as_dict()["boards"]
    return {row["agent"]: row for row in board["runs"]}


@pytest.mark.parametrize(
    ("agent", "pair_regret", "skill", "verdict"),
    [
        ("synthony", "0.511", None, "worse"),
        ("knn", "0.0567", -0.08, "not separated"),
        ("best-fixed", "0.0526", 0, None),
        ("learned", "0.0362", 0.31, "better"),
        ("pilot", "0.0295", 0.44, "better"),
    ],
)
def test_pair_regret_and_skill(agent, pair_regret, skill, verdict):
    row = rows()[agent]
    assert f"{row['metrics']['pair_regret']:.3g}" == pair_regret
    assert skill in (None, round(row["metrics"]["skill"], 2))
    assert row["versus_best_fixed"].get("pair_regret", {}).get("verdict") == verdict


@pytest.mark.parametrize(
    ("agent", "interval"), [("learned", [0.24, 0.38]), ("pilot", [0.38, 0.49])]
)
def test_the_interval_of_skill(agent, interval):
    assert rows()[agent]["intervals"]["skill"] == pytest.approx(interval, abs=0.01)


@pytest.mark.parametrize(("agent", "swapped"), [("synthony", "0.513"), ("best-fixed", "0.0519")])
def test_swapped_onto_every_other_table(agent, swapped):
    in_one_fold = [result.model_copy(update={"fold": 0}) for result in published(agent).results]
    assert f"{Answers.of(in_one_fold).swapped_pair_regret:.3g}" == swapped


def test_an_interval_that_rules_out_0_is_not_rounded_to_0():
    table = api.compare(published("knn"), published("learned")).to_markdown()
    (regret,) = (line for line in table.splitlines() if line.startswith("| Regret"))
    assert re.search(r"-0\.02, -0\.000[4-6]\] \| 0\.005 ", regret)


def test_learned_reads_the_table_and_best_fixed_does_not():
    learned, fixed = rows()["learned"], rows()["best-fixed"]
    assert learned["swapped_pair_regret"] > 1.5 * learned["metrics"]["pair_regret"]
    assert fixed["swapped_pair_regret"] == pytest.approx(fixed["metrics"]["pair_regret"])


def test_a_released_run_has_the_settings_that_its_agent_has_today():
    (path,) = (ROOT / "runs" / "published" / "paper").glob("*-zero-shot-*.jsonl")
    then = api.read_run(path).header
    now = then.model_copy(
        update={"agent": then.agent.model_copy(update={"file": load_agent("zero-shot").file})}
    )
    assert now.agent.file.settings != then.agent.file.settings
    assert settings_of(now) == settings_of(then)
