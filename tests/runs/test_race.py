"""`--race`, against loopback models of known quality, price and delay."""

import json
from pathlib import Path
from statistics import median

import httpx
import numpy as np
import pytest

import synthony_eval as api
from synthony_eval import InputError
from synthony_eval.runs.race import losses, round_ends
from tests.provider.script import Fail, Player
from tests.tuning.planted import GOOD_ORDER, write_suite

PRICE = (1, 1)


@pytest.fixture
def race(provider):
    """Races players on 19 families."""
    write_suite()

    def start(players, **options):
        models = [provider.add(name, player) for name, player in players.items()]
        agents = ["zero-shot", "random"]
        return api.run(agent=agents, model=models, suite="tiny", split="all", race=True, **options)

    return start


@pytest.fixture
def players():
    good, bad = Player(1, GOOD_ORDER, PRICE), Player(1, GOOD_ORDER[::-1], PRICE)
    return {"good": good, "equal": good, "bad": bad}


def finished(results):
    return [run.summary.finished for run in results]


def test_a_race_drops_the_worse_model_which_is_finished_marked_and_verifies(race, players, cli):
    results = race(players)
    assert (finished(results), results.complete) == ([19, 19, 6, 19], True)
    assert [bool(run.summary.dropped) for run in results] == [False, False, True, False]
    assert "openai/good" in results[2].summary.dropped
    assert cli("verify", "runs").code == 0
    assert finished(api.resume("runs")) == finished(sorted(results, key=lambda run: run.path))


def test_a_race_obeys_the_cost_limit_and_resumes_to_the_same_end(race, players, provider):
    stopped = race(players, max_cost=0.006, max_tokens=100)
    assert 0 < provider.billed <= 0.006
    assert not any(run.summary.complete for run in stopped[:3])
    assert finished(api.resume(stopped, max_cost=1)) == [19, 19, 6, 19]
    assert provider.count == 19 + 19 + 6


def test_a_run_that_is_resumed_alone_still_loses_to_the_others(race, players, provider):
    provider.queue(*[lambda seen: refuse_bad(seen)] * 100)

    def refuse_bad(seen):
        name = seen.body["model"]
        return Fail(401, "Bad key.") if is_down and name == "bad" else players[name](seen)

    is_down = True
    results = race(players)
    assert finished(results) == [19, 19, 0, 19]
    is_down = False
    [resumed] = api.resume(results[2])
    assert (resumed.summary.finished, resumed.summary.complete) == (6, True)


def test_a_race_needs_two_models(race, players):
    with pytest.raises(InputError, match="needs two runs"):
        race({"good": players["good"]})


def test_a_race_on_too_few_families_says_so(race, players, capsys):
    assert finished(race(players, sample=3)) == [3] * 4
    assert "too few families" in capsys.readouterr().err


def test_equal_models_are_rarely_dropped_however_often_they_are_tested():
    rng, ends = np.random.default_rng(0), round_ends(42)

    def drops_any(regrets):
        return any(any(losses(regrets[:, :end], range(end), 3, len(ends))) for end in ends)

    assert np.mean([drops_any(rng.random((3, 42))) for _ in range(400)]) <= 0.05


def median_delay(provider, name):
    """What a bare HTTP client measures for one of the provider's models."""
    body = {"model": name, "messages": [{"role": "user", "content": "Rank them."}]}
    with httpx.Client(trust_env=False) as client:
        replies = [client.post(f"{provider.url}/chat/completions", json=body) for _ in range(5)]
    return median(reply.elapsed.total_seconds() for reply in replies)


@pytest.mark.slow
def test_one_race_and_one_board_name_the_cheapest_good_model_live_and_cached(provider, cli):
    order = api.run(agent="best-fixed", intent="utility", runs_dir="other")[0].results[0].ranking
    players = {
        "cheap": Player(1, order, price=(1, 4), delay=0.3),
        "costly": Player(1, order, price=(10, 40), delay=0.1),
        **{f"poor{n}": Player(0, order, price=(0.1, 0.4), seed=n) for n in range(4)},
    }
    models = [provider.add(name, player) for name, player in players.items()]
    Path("e.yaml").write_text(json.dumps({"models": models, "intents": "utility"}))
    live, cached = (cli("run", "e.yaml", "--race", "--runs-dir", d, "--json") for d in "ab")
    assert (live.code, cached.code) == (0, 0)
    assert provider.count <= 6 * 42 / 2
    assert sum(run["spend"]["cost"] for run in live.json["runs"]) == pytest.approx(provider.billed)
    assert sum(run["spend"]["cost"] for run in cached.json["runs"]) == 0

    ledger, probe = dict(provider.ledger), median_delay(provider, "cheap")
    for folder in "ab":
        [board] = cli("leaderboard", folder, "--json").json["boards"]
        assert board["choice"]["label"].endswith("cheap")
        usage = {run["model"]: run["usage"] for run in board["runs"]}
        costs = {name: usage[f"openai/{name}"]["cost"] for name in players}
        assert costs == pytest.approx(ledger)
        # A busy machine adds to the delay, so only a gross error is caught here.
        assert 0.3 <= usage["openai/cheap"]["median_seconds"] < probe + 0.5
