"""The figures of R synthpop 1.9-2 for three of its own releases."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from synthony_eval import load_table
from synthony_eval.synthesis.assessment.coded_rows import code_real_table
from synthony_eval.synthesis.assessment.estimates import OverlapRule, combine
from synthony_eval.synthesis.assessment.propensity import logit_pmse, tree_pmse
from synthony_eval.synthesis.assessment.regression import Regression

MODELS = ("lm", "glm", "glm_wkabint")


@pytest.fixture(scope="module")
def golden(shared):
    return json.loads((shared / "reference/synthpop/golden.json").read_text())


@pytest.fixture(scope="module")
def releases(shared, golden):
    def read(name):
        path = shared / f"reference/synthpop/{name}.csv"
        return pd.read_csv(path, keep_default_na=False, na_values=[""])

    types = {name: pd.CategoricalDtype(levels) for name, levels in golden["levels"].items()}
    real = code_real_table(load_table(read("original").astype(types)))
    return [real.like(read(f"synthetic_{number}")) for number in (1, 2, 3)]


def fitted(expected, releases):
    model = Regression(expected["formula"].split(";")[0], releases[0].real)
    return model, [model.fit(release) for release in releases]


def column(table, place):
    return [list(row.values())[place] for row in table.values()]


@pytest.mark.parametrize("name", MODELS)
def test_coefficients_and_variances_are_those_of_r(golden, releases, name):
    expected = golden[name]
    model, fits = fitted(expected, releases)
    real = expected["population_inference_false"]["coef_obs"]
    as_in_r = [n.replace("[", "").replace("]", "") for n in model.names]
    assert as_in_r[1:] == list(real)[1:]
    assert model.real.values == pytest.approx(column(real, 0), abs=1e-6)
    assert np.sqrt(model.real.variances) == pytest.approx(column(real, 1), abs=1e-6)
    for fit, key in zip(fits, expected["per_synthesis_coef"], strict=True):
        values, variances = (expected[f"per_synthesis_{x}"][key].values() for x in ("coef", "var"))
        assert fit.values == pytest.approx(list(values), abs=1e-6)
        assert fit.variances == pytest.approx(list(variances), rel=1e-6)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("key", "compared", "summarised"),
    [("false", "synthpop", "mean"), ("true", "synthpop-population", "raab")],
)
def test_overlaps_and_errors_are_those_of_r(golden, releases, name, key, compared, summarised):
    model, fits = fitted(golden[name], releases)
    expected = golden[name][f"population_inference_{key}"]
    result = combine(model.real, fits, OverlapRule(compared, clip=False))
    assert result.overlaps == pytest.approx(column(expected["ci_overlap"], 0), abs=1e-6)
    assert result.mean == pytest.approx(expected["mean_ci_overlap"], abs=1e-6)
    summary = combine(model.real, fits, OverlapRule(summarised))
    assert summary.values == pytest.approx(column(expected["summary"], 0), abs=1e-6)
    assert summary.errors == pytest.approx(column(expected["summary"], 1), abs=1e-6)


@pytest.mark.parametrize(
    "name",
    ["logit_main_complete", "logit_order1_complete", "logit_order1_income", "logit_main_all"],
)
def test_logit_pmse_is_that_of_r(golden, releases, name):
    expected = golden["utility_gen"][name]
    settings = expected["settings"]
    names = settings.get("vars") or releases[0].columns
    narrowed = [
        replace(release, columns={n: release.columns[n] for n in names}) for release in releases
    ]
    result = [logit_pmse(release, interactions=settings["maxorder"] == 1) for release in narrowed]
    assert [propensity.pmse for propensity in result] == pytest.approx(expected["pMSE"], rel=1e-6)
    assert [propensity.ratio for propensity in result] == pytest.approx(
        expected["S_pMSE"], rel=1e-6
    )


def test_tree_pmse_is_of_the_size_that_rpart_gives(golden, releases):
    ours = np.mean([tree_pmse(release, expected=1).pmse for release in releases])
    assert 0.3 < ours / np.mean(golden["utility_gen"]["cart_all"]["pMSE"]) < 3
