import pytest

import synthony_eval as api
from tests.leaderboards import made_up
from tests.leaderboards.made_up import HOSTILE, answer, write_run
from tests.provider.script import Call, Say, echo


def test_a_run_lists_its_settings_and_cases(cli):
    path = write_run("agent", made_up.invalid, model="m", repeats=2, finished=3)
    printed = cli("show", path).out
    for fact in ("Incomplete: 3 of 42", "model.temperature", "t0/fidelity #1", "(invalid)"):
        assert fact in printed
    assert [one["status"] for one in cli("show", path, "--json").json["results"]] == ["failed"] * 3


@pytest.mark.slow
def test_a_real_tool_loop_is_replayed_with_each_message_once(cli, tiny_suite, provider):
    def script(seen):
        if len(seen.messages) <= 2:
            return Say(calls=(Call("no_such_tool", {"name": "CART"}),))
        return echo(seen) if "No ranking yet" in seen.text else "No ranking yet"

    provider.script = script
    options = {"model": provider.model, "api_base": provider.url, "intent": "privacy"}
    (run,) = api.run(agent="agentic", suite="tiny", progress=False, **options)
    turns = cli("show", run.path, "t0/privacy", "--json").json["conversation"]
    roles = [turn["role"] for turn in turns if turn["role"] != "system"]
    assert roles == [
        "user",
        "assistant",
        "tool call",
        "tool result",
        "assistant",
        "user",
        "assistant",
    ]
    printed = cli("show", run.path, "t0/privacy").out
    assert 'no_such_tool({"name": "CART"})' in printed
    assert "--- result (ranked, repaired" in printed


def test_the_ranking_stands_beside_the_oracle(cli):
    path = write_run("backwards", made_up.backwards)
    solution = made_up.truth("t1", "privacy")[0]
    best, *_, worst = solution.ranking
    lines = [line.split() for line in cli("show", path, "t1/privacy").out.splitlines()]
    assert ["1", worst, "10", best, f"{solution.scores[best]:.4f}"] in lines


def test_a_case_begun_again_shows_both_attempts_and_replies_stay_text(cli):
    question = [{"role": "user", "content": "Rank."}]
    calls = [(question, answer(HOSTILE + "\ud800")), (question, answer("Again."))]
    path = write_run("agent", model="m", converse=lambda *_: calls, reason=HOSTILE)
    printed = cli("show", path, "t0/privacy").out
    assert printed.count("Rank.") == 2
    assert "--- restart" in printed
    assert printed.count(r"{{ 7*7 }} [bold red]x[/] a|b \x1b[2J\x9b\u202e") == 2


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["t0/privasy"], "Did you mean 't0/privacy'?"),
        (["t0/privacy", "--repeat", 1], "from 0 to 0"),
        (["--repeat", 0], "needs a case"),
        (["t6/privacy"], "`synthony-eval resume` finishes it"),
    ],
)
def test_what_a_run_does_not_hold_is_explained(cli, args, message):
    outcome = cli("show", write_run("agent", finished=3), *args)
    assert outcome.code == 2
    assert message in outcome.err
