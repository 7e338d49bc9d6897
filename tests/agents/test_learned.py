import random

import numpy as np
import pytest

import synthony_eval as api
from synthony_eval.agents.gaussian_process import ProcessAverage
from synthony_eval.agents.learned import Forecaster
from synthony_eval.benchmark.benchmark import load_benchmark
from tests.tiny_suite import made_up_cells, made_up_profile


@pytest.fixture
def lawful_suite(tiny_suite):
    """Thirty tables, on which CART's utility rises with the rows and passes SMOTE's halfway."""
    tables = [f"t{n}" for n in range(30)]
    tiny_suite.definition.update(tables=tables, test=[], trials=[], folds=3, intents=["utility"])
    tiny_suite.profiles, tiny_suite.cells = {}, []
    for n, table in enumerate(tables):
        luck = random.Random(table)
        tiny_suite.profiles[table] = made_up_profile(int(200 * 1.1**n), zipf=luck.random())
        for cell in made_up_cells(table):
            utility = {"CART": 0.6 + n / 100, "SMOTE": 0.745}.get(cell["synthesizer"], 0.3)
            cell["scores"]["utility"] = utility + luck.gauss(0, 0.01)
            tiny_suite.cells.append(cell)
    return tiny_suite.write()


def test_it_finds_the_feature_that_decides_the_winner(lawful_suite):
    [run] = api.run(agent="learned", suite="tiny")
    assert run.summary.metrics["closed_gap"] > 0.9


def test_its_ranges_hold_about_as_many_unseen_scores_as_they_claim(lawful_suite):
    benchmark = load_benchmark("tiny")
    fold = benchmark.suite.folds_of("all")[0]
    forecaster = Forecaster(benchmark.solved(fold.training, benchmark.intents()))
    inside = []
    for table in fold.test:
        forecast = forecaster.forecast(benchmark.profiles[table])
        for score in forecast.scores:
            low, high = np.quantile(forecast.scenarios(score), [0.1, 0.9], axis=0, method="weibull")
            truth = [benchmark.grid[table][name].scores[score] for name in forecast.candidates]
            inside += list((low <= truth) & (truth <= high))
    assert np.mean(inside) == pytest.approx(0.8, abs=0.1)


def test_it_ranks_for_weights_that_it_was_not_trained_on(lawful_suite):
    benchmark = load_benchmark("tiny")
    forecaster = Forecaster(benchmark.solved(benchmark.suite.tables, benchmark.intents()))
    forecast = forecaster.forecast(benchmark.profiles["t0"])
    [intent] = benchmark.intents(["utility=3,pairs=1"])
    expected = (3 * forecast.scenarios("utility") + forecast.scenarios("pairs")) / 4
    assert forecast.values(intent) == pytest.approx(expected)
    assert sum(forecast.chances(intent, forecast.candidates).values()) == pytest.approx(1)


@pytest.mark.parametrize("pooled_as", [None, 1.5])
@pytest.mark.parametrize("left_out", "abd")
def test_a_tables_error_is_what_a_fit_without_its_family_would_make(pooled_as, left_out):
    rng = np.random.default_rng(0)
    points, families = rng.normal(size=(12, 4)), np.array(list("abbcddceefdg"))
    outputs = np.column_stack([points[:, 0], np.zeros(12)]) + rng.normal(0, 0.3, size=(12, 2))
    kept = families != left_out
    without = ProcessAverage(points[kept], families[kept])
    fit = without.fit(outputs[kept], pooled_as)
    predicted = [fit.predict(without.covariances(point)) for point in points[~kept]]
    errors = ProcessAverage(points, families).fit(outputs, pooled_as).errors
    assert errors[~kept] == pytest.approx(outputs[~kept] - predicted)


@pytest.mark.parametrize("tables", [2, 3])
@pytest.mark.parametrize("agent", ["learned", "pilot"])
def test_it_works_with_few_tables_two_candidates_and_no_utility(tiny_suite, agent, tables):
    names = tiny_suite.definition["tables"][:tables]
    tiny_suite.definition.update(tables=names, test=[], candidates=["AIM", "CART"])
    for cell in tiny_suite.cells:
        if cell["table"] == "t1":
            del cell["scores"]["utility"]
    [run] = api.run(agent=agent, suite=tiny_suite.write().name, intent="privacy")
    assert (run.summary.cases, run.summary.failed) == (tables, 0)
