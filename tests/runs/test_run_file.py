"""What a run file says of money and time, how large it may be, and its frame and tables."""

import json
from pathlib import Path

import pytest

import synthony_eval as api
from tests.leaderboards.made_up import HOSTILE, write_run
from tests.provider.script import CANDIDATES, ranking


@pytest.fixture
def ask(tiny_suite, provider):
    """Runs a priced model on three cases. Each call costs $0.00014."""

    def run(**options):
        model = provider.settings(concurrency=1, price={"input": 1, "output": 2})
        return api.run(agent="zero-shot", model=model, suite="tiny", intent="privacy", **options)

    return run


@pytest.mark.parametrize("command", ["show", "score", "resume", "leaderboard"])
def test_a_line_of_3_gb_is_refused_at_the_limit(cli, command):
    path = write_run("agent", finished=1)
    with path.open("ab") as file:
        file.write(b'{"type":"call","case":"')
        file.truncate(3 * 10**9)  # A sparse file, which takes no room on the disk.
    outcome = cli(command, path)
    path.unlink()
    assert outcome.code == 2
    assert "line 3 is longer than the limit of 100 MB" in " ".join(outcome.err.split())


def test_an_attempt_that_was_never_settled_counts_at_its_worst():
    path = write_run("agent", model="m", finished=1)
    slot = {"case": "t0/privacy", "repeat": 0}
    lines = [
        *({"type": "reserve", **slot, "at_most": worst} for worst in (0.5, 0.2, 0.3)),
        {"type": "charge", **slot, "cause": "Rate limit.", "cost": 0.0, "at_most": None},
    ]
    with path.open("a") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)
    run = api.read_run(path)
    assert run.tally.most_spent == pytest.approx(0.001 + 0.5 + 0.3)
    assert (run.summary.spend.cost, run.summary.spend.unsure_attempts) == (0.001, 2)


def test_a_cached_run_pays_nothing_and_keeps_the_cost_and_date_of_its_replies(ask):
    [live], [cached] = ask(), ask()
    assert (live.summary.spend.cost, cached.summary.spend.cost) == (pytest.approx(0.00042), 0)
    assert cached.tally.most_spent == 0
    assert list(cached.to_frame()["model_cost"]) == pytest.approx([0.00014] * 3)
    cached.path.write_text(cached.path.read_text().replace(cached.header.created, "2099-01-01", 1))
    assert api.read_run(cached.path).date == live.date


def test_the_cost_of_own_code_that_reports_no_call_is_unknown(tiny_suite):
    Path("mine.py").write_text("def rank(case):\n    return sorted(case.candidates)\n")
    mine, built_in = api.run(agent=["mine.py", "random"], suite="tiny")
    assert (mine.summary.spend.cost, mine.results[0].spend.cost) == (None, None)
    assert built_in.summary.spend.cost == 0
    # As the releases of format 1 wrote it.
    old = mine.path.read_text().replace('"format":2', '"format":1')
    mine.path.write_text(old.replace('"cost":null', '"cost":0.0'))
    assert api.read_run(mine.path).results[0].spend.cost is None
    assert api.verify(mine.path).verified


def test_the_frame_holds_all_that_an_analysis_needs(ask, provider):
    provider.queue(reply := ranking(reason="Few rows."))
    results = ask(temperature=0.5, note="first try")
    row, result = results.to_frame().iloc[0], results[0].results[0]
    assert (row["reply"], row["reason"], row["ranking"]) == (reply, "Few rows.", CANDIDATES)
    assert (row["shown"], row["oracle_ranking"]) == (result.shown, result.oracle.ranking)
    assert row["oracle_scores"] == result.oracle.scores
    assert (row["temperature"], row["note"], row["suite"]) == (0.5, "first try", "tiny")
    assert row["agent_settings"]["repairs"] == 1
    assert (row["cost"], row["retries"]) == (pytest.approx(0.00014), 0)
    assert row["seconds"] == results[0].replies[0].seconds > 0
    votes = ask(votes=2).to_frame().iloc[0]["votes"]
    assert votes[0]["shown"] == result.shown != votes[1]["shown"]


def test_every_result_shows_in_a_notebook_and_a_reply_stays_text():
    path = write_run(HOSTILE, model="m", reason=HOSTILE)
    run = api.read_run(path)
    tables = [run, api.Results([run]), api.show(run), api.show(run, "t0/privacy"), api.score(run)]
    for result in [*tables, api.verify(path)]:
        html = result._repr_html_()
        assert "<table" in html
        assert "<script>alert" not in html
        assert len(repr(result)) < 250
