"""Which model to use, and the ranking of runs that a race or a cost limit stopped."""

from pathlib import Path

import pytest

import synthony_eval as api
from tests.leaderboards import made_up
from tests.leaderboards.made_up import one_turn, write_run


def write_model(name, noise, cost, seconds=0.5, **run):
    reply = one_turn(cost=cost, seconds=seconds)
    return write_run("p", made_up.noisy(noise), model=name, converse=reply, **{"tables": 12} | run)


def board():
    return api.leaderboard().as_dict()["boards"][0]


def test_the_choice_is_the_cheapest_model_not_shown_worse_and_opens_every_format(cli):
    paths = [write_model("large", 0.03, 0.02, 2.0), write_model("small", 0.035, 0.001, 0.25)]
    write_model("hopeless", 1.0, 0.0001)
    write_model("wasteful", 0.5, 0.03)
    write_run("free-and-perfect", tables=12)
    choice = board()["choice"]
    loss = api.compare(*paths).as_dict()["metrics"]["pair_regret"]["interval"][1]
    assert (choice["label"], choice["leader"]) == ("p · small", "p · large")
    assert choice["largest_loss"] == pytest.approx(loss)
    assert choice["frontier"] == ["p · large", "p · small", "p · hopeless"]
    assert choice["reason"] == (
        "Choose p · small, at $0.0010 a case and 0.25 s a call: it is the cheapest run not shown "
        "worse than the leader, p · large ($0.020 a case and 2.00 s a call), and it gives up at "
        f"most {loss:.3f} of pair regret to any other."
    )
    printed = " ".join(cli("leaderboard", "--markdown", "b.md").out.split())
    assert printed.startswith(choice["reason"])
    assert Path("b.md").read_text().replace("\\", "").startswith(f"**{choice['reason']}**")
    assert "p · small [choice, frontier]" in printed
    assert "p · wasteful [" not in printed


def test_a_leader_is_chosen_if_every_cheaper_model_is_worse_or_of_unknown_cost():
    write_model("large", 0.03, 0.02)
    write_model("small", 0.5, 0.001)
    write_model("unpriced", 0.035, None)
    assert board()["choice"]["label"] == "p · large"
    assert "it leads, every cheaper run is worse, and it gives up" in board()["choice"]["reason"]


def test_too_few_tables_set_no_bound_on_the_loss_and_never_favour_a_cheap_model():
    write_model("large", 0.03, 0.02, tables=3)
    write_model("small", 0.5, 0.001, tables=3)
    assert (board()["choice"]["label"], board()["choice"]["largest_loss"]) == ("p · large", None)
    assert "too few tables to bound" in board()["choice"]["reason"]


def test_a_model_is_judged_by_its_latest_run_and_never_by_one_that_saw_the_answers():
    write_model("steady", 0.03, 0.02)
    write_model("decayed", 0.031, 0.001, created="2026-01-01T00:00:00Z")
    write_model("decayed", 0.5, 0.001, created="2026-01-08T00:00:00Z")
    write_model("tuned", 0.001, 0.0001, prompt="{# tuned-on: t0 #} Rank.")
    assert board()["choice"]["label"] == "p · steady"
    assert "p · decayed (2026-01-01) [superseded]" in str(api.leaderboard())


def test_the_top_names_the_models_when_they_are_on_a_later_board(cli):
    write_run("baseline", tables=14)
    write_model("only", 0.03, 0.02)
    printed = " ".join(cli("leaderboard").out.split())
    assert printed.startswith("p · only is the only language model to choose from, at $0.020")
    assert "The language models are on board 2" in printed


def test_models_stopped_in_step_are_ranked_and_tested_on_the_cases_that_they_share(cli):
    good = write_model("good", 0.03, 0.02, tables=30, finished=36)
    hopeless = write_model("hopeless", 1.0, 0.001, tables=30, finished=33)
    first, second = board()["runs"]
    compared = api.compare(hopeless, good).as_dict()
    test = first["versus"]["p · hopeless"]
    assert [(row["rank"], row["complete"]) for row in (first, second)] == [(1, False), (2, False)]
    assert (test["verdict"], compared["better"], compared["cases"]) == ("better", "b", 33)
    assert test["difference"] == pytest.approx(compared["metrics"]["pair_regret"]["difference"])
    assert board()["choice"]["label"] == "p · good"
    assert "The chosen run is incomplete" in cli("leaderboard").out


def test_a_dropped_run_gains_nothing_from_its_easier_cases_and_is_never_chosen(cli):
    easy = [made_up.truth(f"t{n}", "utility")[0] for n in range(6)]

    def leader(solution, shown):
        return solution.ranking if solution in easy else shown

    run = {"tables": 14, "intents": ["utility"]}
    write_run("p", leader, model="leader", **run)
    write_model("dropped", 0.1, 0.0001, finished=6, dropped=True, **run)
    first, second = board()["runs"]
    assert (first["label"], second["rank"], second["complete"]) == ("p · leader", 2, True)
    assert second["metrics"]["pair_regret"] < first["metrics"]["pair_regret"]
    assert board()["choice"]["label"] == "p · leader"
    printed = " ".join(cli("leaderboard").out.split())
    assert "dropped: 6 of 14]" in printed
    assert "p · leader does best on the cases that they share" in printed


def test_a_cheap_run_that_barely_began_is_not_chosen_for_want_of_evidence():
    run = {"tables": 20, "intents": ["utility"]}
    write_model("whole", 0.03, 0.02, **run)
    write_model("stopped", 0.2, 0.001, finished=6, **run)
    assert board()["choice"]["label"] == "p · whole"


def test_the_largest_loss_allows_for_a_rival_that_is_behind_but_may_be_the_best():
    worst = [made_up.truth("t0", intent)[0] for intent in ("fidelity", "privacy", "utility")]
    chosen, steady = write_model("chosen", 0.05, 0.001), write_model("steady", 0.055, 0.02)
    reply = {"model": "erratic", "tables": 12, "converse": one_turn(cost=0.02)}
    erratic = write_run("p", lambda s, _: s.ranking[::-1] if s in worst else s.ranking, **reply)
    near, far = (
        api.compare(rival, chosen).as_dict()["largest_loss"]["b"] for rival in (steady, erratic)
    )
    assert board()["runs"][-1]["label"] == "p · erratic"
    assert board()["choice"]["largest_loss"] == pytest.approx(far)
    assert far > near
