import re

import pytest

import synthony_eval as api
from tests.tiny_suite import TABLES, made_up_profile


def rankings(agent, **options):
    [run] = api.run(agent=agent, suite="tiny", **options)
    return {result.case: result.ranking for result in run.results}


@pytest.fixture
def two_kinds_of_table(tiny_suite):
    """TVAE wins the two skewed training tables, and CART the three others."""
    tiny_suite.definition["test"] = ["t0"]
    skewed = {"t0", "t1", "t2"}
    for table in TABLES:
        tiny_suite.profiles[table] = made_up_profile(skew=9 if table in skewed else 1)
    for cell in tiny_suite.cells:
        if cell["synthesizer"] == ("TVAE" if cell["table"] in skewed else "CART"):
            cell["scores"]["shapes"] = 1.0
    return tiny_suite.write()


@pytest.mark.parametrize("agent", ["logistic", "tree"])
def test_a_meta_learner_follows_the_similar_tables(two_kinds_of_table, agent):
    assert rankings(agent)["t0/fidelity"][0] == "TVAE"


def test_majority_counts_wins(two_kinds_of_table):
    assert rankings("majority")["t0/fidelity"][:2] == ("CART", "TVAE")


def test_knn_with_one_neighbour_copies_the_nearest_table(tiny_suite, tmp_path):
    tiny_suite.profiles["t0"] = tiny_suite.profiles["t4"]
    tiny_suite.write()
    (tmp_path / "one.yaml").write_text("strategy: knn\nsettings: {k: 1}")
    [everything] = api.run(agent="random", suite="tiny", split="all")
    oracle = {result.case: result.oracle.ranking for result in everything.results}
    assert rankings("one.yaml")["t0/privacy"] == oracle["t4/privacy"]


def test_best_fixed_has_one_order_an_intent_and_closes_none_of_its_own_gap(tiny_suite):
    [run] = api.run(agent="best-fixed", suite="tiny")
    assert len({(result.intent, result.ranking) for result in run.results}) == 3
    assert all(result.metrics == result.best_fixed for result in run.results)
    assert run.summary.metrics["spearman"] > 0.5


def test_random_scores_as_chance_and_does_not_echo(tiny_suite):
    [run] = api.run(agent="random", suite="tiny", repeats=100)
    assert run.summary.metrics["top3_accuracy"] == pytest.approx(0.3, abs=0.05)
    assert run.summary.metrics["spearman"] == pytest.approx(0, abs=0.04)
    assert run.summary.echoed == 0


def test_the_heuristic_keeps_the_authors_order_of_their_six(tiny_suite):
    found = rankings("heuristic", intent=["privacy", "fidelity", "balanced"])
    theirs = {
        "t0/privacy": ["DPCART", "AIM", "TVAE", "ARF", "AutoDiff", "TabDDPM"],
        "t1/privacy": ["AIM", "DPCART", "AutoDiff", "TabDDPM", "TVAE", "ARF"],
        "t1/fidelity": ["ARF", "TabDDPM", "AutoDiff", "TVAE", "AIM", "DPCART"],
    }
    for case, order in theirs.items():
        assert [name for name in found[case] if name in order] == order
    assert found["t1/privacy"][-2:] == ("CART", "SMOTE")
    assert found["t1/balanced"][0] == "ARF"


def test_a_floor_on_privacy_moves_the_copiers_down_the_heuristics_order(tiny_suite):
    plain, floored = (
        rankings("heuristic", intent=intent)[f"t1/{intent}"]
        for intent in ("utility", "utility=1,privacy>=0.8")
    )
    assert plain.index("SMOTE") < plain.index("AIM")
    assert floored.index("SMOTE") > floored.index("AIM")


def test_a_family_gives_one_neighbour(tiny_suite):
    tiny_suite.definition["derived"] = {"t4": {"source": "t3"}}
    tiny_suite.definition["tables"].remove("t4")
    [run] = api.run(agent="knn", suite=tiny_suite.write().name)
    for result in run.results:
        assert set(re.findall(r"t\d", result.reason)) in ({"t3", "t5"}, {"t4", "t5"})
