import json
import re
from pathlib import Path

import pytest

import synthony_eval as api
from tests.conftest import ROOT
from tests.provider.script import CANDIDATES, ranking

pytestmark = pytest.mark.usefixtures("tiny_suite")


def test_cases_are_those_that_a_run_shows_and_hold_no_answer():
    cases = api.cases("tiny", sample=4, seed=3)
    [run] = api.run(agent="random", suite="tiny", sample=4, seed=3)
    shown = [(result.case, result.family, result.shown) for result in run.results]
    assert [(case.id, case.family, case.candidates) for case in cases] == shown
    assert not hasattr(cases[0], "solution")


def test_read_ranking_takes_only_what_counts_at_once():
    assert api.read_ranking(f"Thinking.\n{ranking()}", CANDIDATES[::-1]).ranking == CANDIDATES
    assert "TVAE" in api.read_ranking(ranking(CANDIDATES[:-1]), CANDIDATES).fault


def test_a_rendered_prompt_is_what_the_built_in_agent_sends():
    case, *_ = api.cases("tiny")
    sent = api.preview("briefed", case.id, suite="tiny")
    assert tuple(api.render_prompt("briefed", case)) == sent.messages


@pytest.mark.parametrize(
    ("name", "lacking"),
    [
        ("zero-shot", "registry"),
        ("briefed-scores", "fit"),
        ("tuned.j2", "fit"),
        ("agentic-pilot", "trials"),
    ],
)
def test_a_rendered_prompt_shows_no_evidence_that_the_agent_was_not_handed(name, lacking):
    Path("tuned.j2").write_text("{# tuned-on: t4 #}CART wins.")
    with pytest.raises(api.InputError, match=lacking):
        api.render_prompt(name, api.cases("tiny")[0])


def test_an_agent_that_renders_training_results_is_oracle_informed():
    class Informed:
        def __init__(self, registry):
            self.registry = registry

        def fit(self, solved):
            self.solved = solved

        def rank(self, case):
            _, user = api.render_prompt("few-shot", case, **vars(self))
            return api.Answer(case.candidates, user["content"])

    [run] = api.run(agent=Informed, suite="tiny", case="t0/privacy")
    assert run.header.agent.track == "oracle-informed"
    sent = api.preview("few-shot", "t0/privacy", suite="tiny")
    assert run.results[0].reason == sent.messages[1]["content"]


def test_the_example_asks_about_each_candidate_in_under_thirty_lines(provider):
    def value(seen):
        [name] = re.findall(r"What value will (\w+) reach", seen.text)
        return json.dumps({"value": 1 - CANDIDATES.index(name) / 10})

    provider.script = value
    [run] = api.run(agent="per-candidate", suite="tiny", sample=1, model=provider.settings())
    assert (run.results[0].ranking, run.summary.spend.calls) == (CANDIDATES, 10)
    assert run.header.agent.track == "zero-knowledge"
    assert "ranking" not in json.dumps(provider.requests[0].body["response_format"])
    assert len((ROOT / "agents/per-candidate.py").read_text().splitlines()) < 30
