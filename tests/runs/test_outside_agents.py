"""Agents in Python with a client of their own: outages, reported calls, cost limits, crashes."""

import asyncio
import shlex
from pathlib import Path

import pytest

import synthony_eval as api
from synthony_eval import ProviderError, ReportedCall

pytestmark = pytest.mark.usefixtures("tiny_suite")

KEY = "sk-planted-4f9a8b7c6d5e4f3a2b1c"
PAYING = """
from synthony_eval import Answer, ReportedCall

def rank(case):
    return Answer(case.candidates, calls=[ReportedCall(cost=0.1)])
"""


def reporting(**usage):
    def rank(case):
        messages = [{"role": "user", "content": f"Rank these.\n{KEY}"}]
        call = ReportedCall(messages=messages, reply="As shown.", **usage)
        return api.Answer(case.candidates, calls=[call])

    return rank


def test_an_agent_with_no_answer_yet_is_asked_again():
    def rank(case):
        if case.intent.name == "privacy" and Path("outage").exists():
            raise ProviderError("My provider is down.")
        return case.candidates

    Path("outage").touch()
    [run] = api.run(agent=rank, suite="tiny")
    assert (run.summary.finished, run.summary.failed) == (6, 0)
    assert run.summary.stopped == "My provider is down."
    [board] = api.leaderboard(run).as_dict()["boards"]
    assert [reference["cases"] for reference in board["references"]] == [6, 6, 6]
    Path("outage").unlink()
    assert api.resume(run, agent=rank).complete


def test_reported_calls_are_counted_and_kept_without_keys(cli):
    [run] = api.run(agent=reporting(input_tokens=7, output_tokens=2, cost=0.25), suite="tiny")
    spend = api.read_run(run.path).summary.spend
    assert (spend.calls, spend.input_tokens, spend.output_tokens, spend.cost) == (9, 63, 18, 2.25)
    assert all(call.reported for call in run.calls())
    assert "As shown." in cli("show", run.path, "t0/privacy").out
    assert KEY not in run.path.read_text()


def test_a_reported_call_without_messages_is_no_restart():
    Path("paying.py").write_text(PAYING)
    [run] = api.run(agent="paying.py", suite="tiny", case="t0/privacy")
    turns = api.show(run, "t0/privacy").as_dict()["conversation"]
    assert [turn["role"] for turn in turns] == ["assistant"]


def test_reported_costs_stop_a_run_and_the_printed_command_finishes_it(cli):
    Path("paying.py").write_text(PAYING)
    stopped = cli("run", "--agent", "paying.py", "--suite", "tiny", "--max-cost", 0.3, "--json")
    [run] = stopped.json["runs"]
    assert (stopped.code, run["finished"]) == (1, 3)
    assert "--max-cost cannot hold back calls" in stopped.err
    assert api.resume(run["path"])[0].summary.finished == 3
    assert cli(*shlex.split(stopped.err.partition("To go on: synthony-eval")[2])).code == 0


def test_a_cap_that_cannot_hold_is_said_once(capsys):
    [run] = api.run(agent=reporting(), suite="tiny", max_cost=1)
    assert (run.summary.complete, run.summary.spend.cost) == (True, None)
    assert capsys.readouterr().err.count("reports calls without a cost") == 1


def test_an_agent_that_always_crashes_stops_the_run_and_shows_where(cli, tmp_path):
    Path("a.py").write_text("def rank(case):\n return size(case)\ndef size(c):\n return c.rows")
    done = cli("run", "--agent", "a.py", "--suite", "tiny", "--repeats", 5, "--json")
    run = api.read_run(done.json["runs"][0]["path"])
    assert (done.code, run.summary.finished, len(run.results)) == (1, 0, 20)
    assert 'File "a.py", line 4, in size' in done.err
    assert "no attribute 'rows'" in run.results[0].traceback
    assert str(tmp_path) not in run.path.read_text()


def test_an_agent_that_crashes_on_some_cases_fails_those():
    def rank(case):
        return case.candidates if case.profile.rows > 1000 else 1 / 0

    [run] = api.run(agent=rank, suite="tiny")
    assert (run.summary.complete, run.summary.failed) == (True, 3)
    assert "ZeroDivisionError" in run.results[0].traceback


def test_an_agent_that_breaks_before_a_resume_loses_no_case():
    def rank(case):
        return Path("key").read_text() and case.candidates

    Path("key").write_text("present")
    [run] = api.run(agent=rank, suite="tiny")
    run.path.write_text("".join(run.path.read_text().splitlines(keepends=True)[:4]))
    Path("key").unlink()
    assert api.resume(run, agent=rank)[0].summary.finished == 3
    Path("key").write_text("present")
    assert api.resume(run, agent=rank)[0].summary == run.summary


def test_a_case_that_crashes_again_and_is_the_last_one_left_fails():
    def rank(case):
        return case.candidates if case.profile.rows < 2000 else 1 / 0

    [run] = api.run(agent=rank, suite="tiny", intent="privacy")
    run.path.write_text("".join(run.path.read_text().splitlines(keepends=True)[:3]))
    assert not api.resume(run, agent=rank).complete
    assert api.resume(run, agent=rank)[0].summary == run.summary


def test_an_async_agent_is_asked_as_many_cases_at_once_as_concurrency_says():
    waiting, most = [], []

    async def rank(case):
        waiting.append(case)
        await asyncio.sleep(0)
        most.append(len(waiting))
        waiting.remove(case)
        return case.candidates

    [run] = api.run(agent=rank, suite="tiny", concurrency=8)
    assert (max(most), run.summary.spend.cost) == (8, None)
    most.clear()
    api.run(agent=rank, suite="tiny")
    assert max(most) == 1


def test_reported_costs_stay_within_the_limit_with_many_cases_at_once():
    async def rank(case):
        await asyncio.sleep(0)
        return api.Answer(case.candidates, calls=[ReportedCall(cost=0.1)])

    [run] = api.run(agent=rank, suite="tiny", concurrency=8, max_cost=0.45)
    assert run.summary.spend.cost == pytest.approx(0.4)


def test_a_dry_run_says_that_it_cannot_count_the_calls_of_an_agents_own_client(cli):
    Path("paying.py").write_text(PAYING)
    done = cli("run", "--agent", "paying.py", "--suite", "tiny", "--dry-run", "--json")
    [estimate] = done.json["estimates"]
    assert (estimate["calls"], estimate["cost"]) == (None, None)
    assert "cannot count" in done.err


def test_a_failed_vote_keeps_no_key():
    def rank(case):
        return api.Answer(None, error=f"Refused {KEY}.")

    [run] = api.run(agent=rank, suite="tiny", sample=1, votes=2)
    assert KEY not in run.path.read_text()
