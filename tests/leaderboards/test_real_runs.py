"""From `run` to `leaderboard` and `diagnose`, against models of known quality and price."""

from pathlib import Path

import pytest
import yaml

from tests.provider.script import Player
from tests.tuning.planted import GOOD_ORDER, write_suite

pytestmark = pytest.mark.slow


@pytest.fixture
def experiment(provider):
    """Writes `models.yaml`, which asks these players 19 families."""
    write_suite()

    def write(**players):
        models = [provider.add(name, player) for name, player in players.items()]
        document = {"suite": "tiny", "split": "all", "agents": ["zero-shot"], "models": models}
        Path("models.yaml").write_text(yaml.safe_dump(document))

    return write


def test_a_race_and_a_board_name_the_right_model_at_the_servers_cost(experiment, cli, provider):
    experiment(
        large=Player(1, GOOD_ORDER, (10, 10)),
        small=Player(1, GOOD_ORDER, (1, 1)),
        hopeless=Player(1, GOOD_ORDER[::-1], (0.1, 0.1)),
    )
    boards = []
    for folder in ("live", "cached"):
        assert cli("run", "models.yaml", "--race", "--runs-dir", folder).code == 0
        boards += cli("leaderboard", folder, "--json").json["boards"]
    for board in boards:
        assert board["choice"]["label"] == "zero-shot · openai/small"
        assert [bool(run["dropped"]) for run in board["runs"]] == [False, False, True]
        costs = {
            run["model"].removeprefix("openai/"): run["usage"]["cost"] for run in board["runs"]
        }
        assert costs == pytest.approx(dict(provider.ledger))
    live, cached = ([run["usage"]["median_seconds"] for run in board["runs"]] for board in boards)
    assert live == cached


def test_the_weekly_job_fails_when_a_model_gets_worse(experiment, cli):
    def week(order):
        experiment(hosted=Player(1, order, (1, 1)))
        assert cli("run", "models.yaml", "--no-cache").code == 0
        return cli("leaderboard", "--history", "--fail-if-worse", "--html", "history.html")

    assert week(GOOD_ORDER).code == 0
    worse = week(GOOD_ORDER[::-1])
    assert (worse.code, "is worse than the previous run" in worse.err) == (1, True)


def test_a_voting_run_is_labelled_and_diagnosed_by_its_votes(experiment, cli):
    experiment(unsteady=Player(0.6, GOOD_ORDER))
    assert cli("run", "models.yaml", "--votes", "3").code == 0
    diagnosis = cli("diagnose", "latest", "--json").json
    assert 0 < diagnosis["agreement"] < 0.9
    combined = diagnosis["voting"]["combined_pair_regret"]
    assert combined == pytest.approx(diagnosis["run"]["metrics"]["pair_regret"])
    assert combined < diagnosis["voting"]["single_pair_regret"]
    assert "3 votes" in cli("leaderboard").out
