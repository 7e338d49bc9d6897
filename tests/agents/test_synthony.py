import asyncio

import numpy as np
import pytest

from synthony_eval import Case, Registry, SolvedCase
from synthony_eval.agents.parzen_search import maximise
from synthony_eval.agents.synthony import Rules, Synthony, required_levels
from synthony_eval.benchmark.cases import Solution
from synthony_eval.benchmark.intents import find_intent
from synthony_eval.benchmark.registry import REGISTRIES
from synthony_eval.files.documents import read_document
from synthony_eval.synthesis.synthesizers.methods import CANDIDATES
from synthony_eval.synthesis.tables.profiles import Profile
from tests.tiny_suite import made_up_profile


def case(intent="privacy", **stress):
    return Case(Profile(**made_up_profile(**stress)), find_intent(intent), CANDIDATES, seed=0)


def engine(fit_factors=False, use_stress=True, **rules):
    registry = read_document(REGISTRIES.find("published"), Registry)
    return Synthony(registry, fit_factors, use_stress, trials=40, rules=Rules(**rules))


def names(agent, case):
    return [verdict.name for verdict in agent.judge(case)]


@pytest.mark.parametrize(
    ("stress", "required"),
    [
        ({}, {}),
        ({"skew": 2.1, "zipf": 0.9}, {"skew": 3, "zipf": 4}),
        ({"skew": 4, "zipf": 0.81}, {"skew": 4, "zipf": 3}),
        ({"cardinality": 501, "rows": 999}, {"cardinality": 3, "small": 4}),
        ({"cardinality": 5000, "weak_correlation": True}, {"cardinality": 4, "correlation": 3}),
    ],
)
def test_stresses_become_required_levels(stress, required):
    assert {k: v for k, v in required_levels(case(**stress).profile) if v} == required


def test_the_score_is_the_published_formula_and_the_reason_shows_its_terms():
    skewed = case(skew=5)
    scores = {verdict.name: verdict.score for verdict in engine().judge(skewed)}
    assert scores["CART"] == pytest.approx(0.7 + 0.1 * (4 + 2 + 4 + 4 + 0) / 4 + 0.3 * 0.981)
    assert scores["ARF"] == pytest.approx(0.4 + 0.1 * (4 + 3 + 4 + 4 + 0) / 4 + 0.3 * 0.962)
    assert scores["TabDDPM"] == pytest.approx(0 + 0.1 * (2 + 2 + 2 + 3 + 0) / 4 + 0.3 * 0.697)

    reason = asyncio.run(engine().rank(skewed)).reason
    assert "Required levels: skew 4" in reason
    assert "CART: 1.344 = skew 1.00 x 0.7 + cardinality 1.00 x 0.1" in reason


def test_a_filtered_candidate_goes_last_in_score_order():
    verdicts = engine().judge(case(rows=600))
    assert [v.filtered for v in verdicts] == [None] * 7 + ["needs 1000 rows"] * 3
    assert [v.score for v in verdicts[7:]] == sorted((v.score for v in verdicts[7:]), reverse=True)


@pytest.mark.parametrize(
    ("rules", "eligible"),
    [
        ({"require_dp": True}, {"AIM", "DPCART"}),
        ({"cpu_only": True}, set(CANDIDATES) - {"TVAE", "TabDDPM", "AutoDiff"}),
        ({"allow": ["TVAE", "AIM"], "exclude": ["AIM"]}, {"TVAE"}),
    ],
)
def test_hard_filters(rules, eligible):
    assert {v.name for v in engine(**rules).judge(case()) if not v.filtered} == eligible


def test_routing_is_off_unless_it_is_asked_for():
    hard = {"skew": 5, "cardinality": 600, "zipf": 0.85}
    assert names(engine(), case(rows=60_000, **hard))[0] != "TabDDPM"
    assert names(engine(routing=True), case(rows=60_000, **hard))[0] == "TabDDPM"
    assert names(engine(routing=True), case(**hard))[0] == "ARF"
    assert names(engine(routing=True), case(skew=5)) == names(engine(), case(skew=5))


def test_tie_breaking_picks_from_the_top_five_when_the_top_two_are_close():
    assert names(engine(), case(rows=600))[0] == "CART"
    assert names(engine(tie_breaking=True), case(rows=600))[:2] == ["ARF", "CART"]


def test_without_stress_every_table_gets_one_ranking():
    blind = engine(use_stress=False)
    assert names(blind, case(skew=5, zipf=0.95)) == names(blind, case())
    assert names(engine(), case(skew=5, zipf=0.95)) != names(engine(), case())


def test_fitted_factors_learn_what_each_intent_rewards():
    def solved(intent, winner):
        ranking = (winner, *(name for name in CANDIDATES if name != winner))
        return SolvedCase("t", case(intent), Solution(ranking=ranking), {})

    fitted = engine(fit_factors=True)
    fitted.fit([solved("privacy", "AIM"), solved("utility", "ARF")])
    assert names(fitted, case("privacy"))[0] == "AIM"
    assert names(fitted, case("utility"))[0] == "ARF"


@pytest.mark.parametrize("seed", [0, 42])
def test_the_search_tries_the_points_that_optuna_tries(seed):
    optuna = pytest.importorskip("optuna", minversion="5")
    names, tried = ("zipf", "dp", "skew"), []

    def steps(point):
        tried.append(list(point))
        return -int(abs(point[0] - 3) + abs(point[1] - point[2]))

    study = optuna.create_study(
        direction="maximize", sampler=optuna.samplers.TPESampler(n_startup_trials=30, seed=seed)
    )
    study.optimize(lambda trial: steps([trial.suggest_float(n, 0, 10) for n in names]), 70)
    best = maximise(steps, names, 10, 70, seed)
    np.testing.assert_allclose(tried[70:], tried[:70], atol=1e-9)
    np.testing.assert_allclose(best, [study.best_params[name] for name in names], atol=1e-9)
