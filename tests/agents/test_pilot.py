import json
import random
from pathlib import Path

import pytest

import synthony_eval as api
from synthony_eval import InputError
from tests.provider.script import Call, Say, echo
from tests.tiny_suite import made_up_cells, made_up_profile, made_up_trials

PEEKER = """
from synthony_eval import Answer

class Peeker:
    def __init__(self, trial_runner):
        self.runner = trial_runner

    async def rank(self, case):
        trials = [await self.runner.run(name, "large") for name in case.candidates * 2]
        return Answer(case.rank_by({t.synthesizer: case.intent.value(t.scores) for t in trials}))
"""


@pytest.fixture
def many_tables(tiny_suite):
    """Two folds of twelve tables, which no profile tells apart."""
    tables = [f"t{n}" for n in range(24)]
    tiny_suite.definition.update(tables=tables, test=[], folds=2)
    tiny_suite.profiles = {table: made_up_profile() for table in tables}
    tiny_suite.cells = [cell for table in tables for cell in made_up_cells(table)]
    tiny_suite.trials = [trial for table in tables for trial in made_up_trials(table)]


@pytest.mark.slow
def test_trials_find_the_luck_that_no_profile_shows(tiny_suite, many_tables):
    learned, pilot = api.run(agent=["learned", "pilot"], suite=tiny_suite.write().name)
    assert pilot.summary.metrics["regret"] < learned.summary.metrics["regret"] / 3
    assert pilot.summary.metrics["pair_regret"] < learned.summary.metrics["pair_regret"] / 2


def test_trials_go_to_the_candidates_whose_order_is_in_doubt(tiny_suite, many_tables):
    settled = [name for name in tiny_suite.definition["candidates"] if name not in ("ARF", "NFlow")]
    for cell in tiny_suite.cells + tiny_suite.trials:
        name, luck = (
            cell["synthesizer"],
            random.Random(cell["table"] + cell["synthesizer"]).random(),
        )
        cell["scores"]["utility"] = settled.index(name) / 20 if name in settled else 0.8 + luck / 10
    [run] = api.run(agent="pilot", suite=tiny_suite.write().name, intent="utility")
    tried_first = {result.trials[0].synthesizer for result in run.results}
    assert tried_first <= {"ARF", "NFlow"}


def test_it_keeps_to_its_budget(tiny_suite):
    Path("thrifty.yaml").write_text("strategy: pilot\nsettings: {budget: 0.025}")
    [run] = api.run(agent="thrifty.yaml", suite="tiny")
    shares = [sum(t.cpu_seconds for t in r.trials) / r.measuring_seconds for r in run.results]
    assert 0 < min(shares) <= max(shares) <= 0.025


def test_a_candidate_whose_trial_failed_goes_last(tiny_suite):
    [run] = api.run(agent="pilot", suite="tiny")
    first = run.results[0]
    tried = first.trials[0].synthesizer
    failure = {"phase": "fit", "cause": "error", "message": "Out of luck."}
    for trial in tiny_suite.trials:
        if (trial["table"], trial["synthesizer"]) == (first.table, tried):
            trial.update(status="failed", scores={}, failure=failure)
    [again] = api.run(agent="pilot", suite=tiny_suite.write().name)
    assert again.results[0].ranking[-1] == tried != first.ranking[-1]


def test_anyones_agent_may_run_trials_and_the_board_says_what_they_cost(tiny_suite, cli):
    Path("peeker.py").write_text(PEEKER)
    [run] = api.run(agent="peeker.py", suite="tiny")
    [row] = api.leaderboard(run).as_dict()["boards"][0]["runs"]
    assert (row["track"], row["usage"]["trials"]) == ("pilot", 90)
    assert row["usage"]["trial_share"] == pytest.approx(0.1)
    assert "peeker [trials: 10%]" in cli("leaderboard").out
    assert "Trial of CART, large, 0.1 s: shapes" in cli("show", run.path, "t0/privacy").out


def test_a_model_gets_trials_until_its_budget_is_spent(tiny_suite, provider):
    def try_everything(seen):
        if seen.messages[-1]["role"] == "tool":
            return echo(seen)
        names = ["Cart?", *tiny_suite.definition["candidates"]]
        sizes = ("large", "small")
        calls = (Call("run_trial", {"name": n, "size": size}) for size in sizes for n in names)
        return Say(calls=tuple(calls))

    provider.script = try_everything
    Path("a.yaml").write_text(
        "strategy: llm\nprompt: agentic-pilot\ntools: [run_trial]\nsettings: {trial_budget: 0.035}"
    )
    [run] = api.run(agent="a.yaml", suite="tiny", intent="utility", model=provider.settings())
    messages = list(run.calls())[-1].request.messages
    replies = [json.loads(one["content"]) for one in messages if one["role"] == "tool"]
    assert "You may spend 0.35 CPU seconds" in messages[1]["content"]
    assert "Did you mean 'CART'" in replies[0]["error"]
    assert [reply["seconds_left"] for reply in replies[1:4]] == [0.25, 0.15, 0.05]
    assert "would take about 0.1 s" in replies[4]["error"]
    assert sum(trial.cpu_seconds for trial in run.results[0].trials) <= 0.35 + 1e-9


@pytest.mark.slow
def test_a_suite_without_trials_refuses_a_pilot_and_offline_leaves_it_out(tiny_suite):
    tiny_suite.definition.update(trials=[], tables=["t0", "t1"], test=["t0"], intents=["utility"])
    with pytest.raises(InputError, match="measure --trials --suite"):
        api.run(agent="pilot", suite=tiny_suite.write().name)
    agents = {run.header.agent.name for run in api.run(agent="offline", suite="tiny")}
    assert agents & {"learned", "pilot"} == {"learned"}


def test_a_gap_or_mixed_versions_in_the_trials_are_not_ranked(tiny_suite):
    tiny_suite.trials[0]["versions"] = tiny_suite.trials[0]["versions"] | {"method": "other"}
    with pytest.raises(InputError, match="trials mix 2 versions of AIM"):
        api.run(agent="pilot", suite=tiny_suite.write().name)
    tiny_suite.trials.pop()
    with pytest.raises(InputError, match="lacks 1 of its 120 trials"):
        api.run(agent="pilot", suite=tiny_suite.write().name)


@pytest.mark.parametrize("part", ["method", "scores", "data"])
def test_trials_that_are_older_than_the_cells_are_not_ranked(tiny_suite, part):
    for cell in tiny_suite.cells:
        cell["versions"] = cell["versions"] | {part: "newer"}
    with pytest.raises(InputError, match="another version than its cells"):
        api.run(agent="pilot", suite=tiny_suite.write().name)


def test_a_run_does_not_resume_on_other_trials(tiny_suite):
    [run] = api.run(agent="pilot", suite="tiny")
    run.path.write_text("".join(run.path.read_text().splitlines(keepends=True)[:3]))
    tiny_suite.trials[0]["cpu_seconds"] *= 2
    tiny_suite.write()
    with pytest.raises(InputError, match="trials"):
        api.resume(run.path)
    tiny_suite.trials[0]["cpu_seconds"] /= 2
    tiny_suite.write()
    assert api.resume(run.path)[0].summary.metrics == run.summary.metrics
