import pickle
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from synthony_eval import InputError
from synthony_eval.synthesis.assessment import regression
from synthony_eval.synthesis.assessment.regression import Regression
from tests.synthesis.assessment.survey import coded, findings, survey

REAL = coded(survey())
HOURS = "Q('hours-per-week')"


def fitted_model(formula, real=None, release=None, **options):
    real = survey() if real is None else real
    return findings(real, release, regressions=formula, **options).regressions[0]


def names(model):
    return tuple(coefficient.name for coefficient in model.coefficients)


def real_estimates(model):
    return [(term.real.estimate, term.real.standard_error) for term in model.coefficients]


def synthetic_estimates(model):
    return {term.name: term.synthetic and term.synthetic.estimate for term in model.coefficients}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("income ~ age + sex", None),
        ("log(income+1) ~ sex*region + sqrt(age)", "np.log(income+1) ~ sex*region + np.sqrt(age)"),
        ("np.log(income) ~ age + age:region", None),
        ("income ~ (age + sex + region)^2", "income ~ (age + sex + region)**2"),
        ("income ~ age + I(age^2) + I(age > 60)", "income ~ age + I(age**2) + I(age > 60)"),
        ("income ~ 0 + region + sex", None),
        ("income ~ age - 1", None),
        ("income ~ region/age", None),
        ("income ~ 1", None),
        ("income ~ . - smoke", f"income ~ age + sex + region + {HOURS}"),
        ("income ~ hours-per-week", f"income ~ {HOURS}"),
        ("`hours-per-week` ~ age", f"{HOURS} ~ age"),
        (f"{HOURS} ~ C(region, Treatment(reference='south'))", None),
        ("age ~ relevel(region, ref = 'north')", "age ~ C(region, Treatment('north'))"),
        ("income ~ as.factor(age // 20)", "income ~ C(age // 20)"),
        ("income ~ scale(age)", "income ~ standardize(age, ddof=1)"),
        ("smoke ~ age * sex", "I(1 * (smoke == 'yes')) ~ age * sex"),
        ("smoke ~ region + sex", "I(1 * (smoke == 'yes')) ~ region + sex"),
        ('region != "south" ~ income', "I(1 * (region != 'south')) ~ income"),
        ("region ~ income", "I(1 * (region != 'east')) ~ income"),
        ("income > 900 & age < 60 ~ region", "I(1 * ((income > 900) & (age < 60))) ~ region"),
        ("linear: smoke ~ age", "I(1 * (smoke == 'yes')) ~ age"),
    ],
)
def test_a_formula_gives_what_statsmodels_gives(ours, theirs):
    model, frame = fitted_model(ours), survey()
    is_logistic = (theirs or "").startswith("I(1 *") and not ours.startswith("linear")
    fitted = (
        smf.logit(theirs, frame).fit(disp=0)
        if is_logistic
        else smf.ols(theirs or ours, frame).fit()
    )
    assert model.family == ("logistic" if is_logistic else "linear")
    result = sorted(real_estimates(model))
    expected = sorted(zip(fitted.params, fitted.bse, strict=True))
    np.testing.assert_allclose(np.array(result)[:, 0], np.array(expected)[:, 0], rtol=1e-6)
    np.testing.assert_allclose(np.array(result)[:, 1], np.array(expected)[:, 1], rtol=1e-4)


def test_coefficients_are_named_for_their_levels():
    model = fitted_model(
        "smoke ~ sex * region + log(age)", references={"region": "south", "smoke": "yes"}
    )
    assert names(model) == (
        *("Intercept", "sex[M]", "region[east]", "region[north]", "log(age)"),
        *("sex[M]:region[east]", "sex[M]:region[north]"),
    )
    assert (model.outcome, model.references) == ('smoke == "no"', {"sex": "F", "region": "south"})


def test_poly_is_orthonormal_on_the_real_rows_and_keeps_their_basis():
    model = Regression("income ~ poly(age, 2)", REAL)
    frame, older = survey(), survey().assign(age=lambda rows: rows.age + 10)
    slope = np.polyfit(frame.age, frame.income, 1)[0] * frame.age.std() * np.sqrt(len(frame) - 1)
    assert model.real.values[:2] == pytest.approx([frame.income.mean(), slope])
    assert model.real.variances[1] == pytest.approx(model.real.variances[2])
    assert model.fit(REAL.like(older)).values[0] < 0.95 * model.real.values[0]


def test_a_model_and_its_estimates_can_be_sent_to_a_worker():
    model = Regression("smoke ~ log(age) + region", REAL)
    sent = pickle.loads(pickle.dumps(model))
    for estimates in (sent.real, sent.fit(REAL)):
        np.testing.assert_equal(vars(estimates), vars(model.real))


def test_a_missing_level_has_no_estimate_and_the_others_keep_their_names():
    release = survey().query("region != 'north'")
    result = synthetic_estimates(fitted_model("income ~ region + age", release=release))
    expected = smf.ols("income ~ region + age", release).fit().params
    assert result.pop("region[north]") is None
    assert list(result.values()) == pytest.approx(list(expected))


@pytest.mark.parametrize("response", ["income", "smoke"])
def test_a_missing_reference_level_does_not_shift_the_others(response):
    release = survey().query("region != 'east'")
    result = synthetic_estimates(fitted_model(f"{response} ~ region + sex", release=release))
    assert [name for name, value in result.items() if value is not None] == ["sex[M]"]


@pytest.mark.parametrize("constant", [0, 0.1, 1e9])
def test_a_constant_predictor_in_a_release_has_no_slope(constant):
    release = survey().assign(age=constant)
    result = synthetic_estimates(fitted_model("income ~ age + sex", release=release))
    assert result["age"] is None
    assert result["sex[M]"] is not None
    assert (result["Intercept"] is None) == (constant != 0)


def test_a_term_that_the_real_table_determines_costs_no_other_its_estimate():
    real = coded(survey().assign(months=lambda rows: rows.age * 12))
    model = Regression("income ~ age + months", real)
    result = model.fit(real.like(survey(seed=1).assign(months=lambda rows: rows.age * 12)))
    assert np.isnan(result.values).tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("rows", "infinite"),
    [
        ("region == 'north'", ["region[north]"]),
        ("region == 'east'", ["Intercept", "region[north]", "region[south]"]),
    ],
)
def test_separation_names_the_coefficients_that_are_infinite(rows, infinite):
    model, release = Regression("smoke ~ region + age", REAL), survey(seed=1)
    release.loc[release.eval(rows), "smoke"] = "no"
    result = model.fit(REAL.like(release))
    assert [model.names[place] for place in np.flatnonzero(result.separated)] == infinite
    rest = smf.logit("I(1 * (smoke == 'yes')) ~ region + age", release[~release.eval(rows)])
    assert result.values[-1] == pytest.approx(rest.fit(disp=0).params["age"], rel=1e-4)


@pytest.mark.parametrize("outcome", [lambda rows: np.where(rows.age > 50, "yes", "no"), "no"])
def test_complete_separation_leaves_no_finite_estimate(outcome):
    result = Regression("smoke ~ age", REAL).fit(REAL.like(survey().assign(smoke=outcome)))
    assert result.separated.tolist() == [True, True]


def test_one_wild_value_is_not_separation():
    release = survey(seed=1)
    release.loc[release.index[release.smoke == "no"][0], "age"] = 100_000
    result = Regression("smoke ~ age", REAL).fit(REAL.like(release))
    assert (result.separated.any(), result.converged) == (False, True)


def test_a_fit_that_runs_out_of_steps_says_so(monkeypatch):
    model = Regression("smoke ~ age", REAL)
    monkeypatch.setattr(regression, "_MAX_STEPS", 2)
    assert not model.fit(REAL.like(survey(seed=1))).converged


def test_rows_with_a_gap_a_new_level_or_no_logarithm_are_left_out():
    model, release = Regression("log(income) ~ region + age", REAL), survey().astype({"age": float})
    release.loc[0, "age"], release.loc[1, "region"], release.loc[2, "income"] = np.nan, "west", -5
    result = model.fit(REAL.like(release))
    assert (result.rows, result.used) == (500, 497)
    assert result.values == pytest.approx(model.fit(REAL.like(release[3:])).values)


@pytest.mark.parametrize(("scale", "shift"), [(1e30, 0), (1e-20, 0), (1, 1.7e9)])
def test_the_unit_of_a_predictor_does_not_matter(scale, shift):
    plain = Regression("smoke ~ age + sex", REAL).real
    moved = coded(survey().assign(age=lambda rows: rows.age * scale + shift))
    result = Regression("smoke ~ age + sex", moved).real
    assert (result.values[1] * scale, result.values[2]) == pytest.approx(plain.values[1:])


def test_zeros_and_ones_make_a_logistic_model():
    real = survey().assign(smoke=lambda rows: (rows.smoke == "yes").astype(int))
    assert (
        fitted_model("smoke ~ age", real).coefficients == fitted_model("smoke ~ age").coefficients
    )


@pytest.mark.parametrize("name", ["MR/IS", "class", "a b", "x (cm)", "log", "_1", "a~b", "it's"])
def test_any_column_name_works_bare_or_in_backticks(name):
    real = survey().rename(columns={"age": name})
    expected = real_estimates(fitted_model("income ~ log(age) + sex"))
    for written in (name, f"`{name}`"):
        assert real_estimates(fitted_model(f"income ~ log({written}) + sex", real)) == expected


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("income ~ agee", "Did you mean 'age'?"),
        ("income age", "response ~ predictors"),
        ("income ~ age +", "cannot be read"),
        ("income ~ log(age", "cannot be read"),
        ("income ~ (age > 30)", "inside I()"),
        ("income ~ age + (1 | region)", "cannot be read"),
        ("income ~ log(sex)", "holds levels"),
        ("income ~ log(age - 18)", "not a finite number"),
        ("income ~ spline(age)", "Unknown function"),
        ("income ~ poly(age, 2, raw=TRUE)", "a degree"),
        ("income ~ C(region, Sum())", "treatment contrasts"),
        ("region == 'sooth' ~ age", "Did you mean 'south'?"),
        ("region == south ~ age", "A level goes in quotes"),
        ("logistic: income ~ age", "two values"),
        ("linear: region ~ age", "holds levels"),
        ("age > 0 ~ sex", "never varies"),
        ("age ~ C(income) * region", "fewer than five people share"),
        ("age ~ 0", "no terms"),
    ],
)
def test_a_bad_formula_is_refused_with_the_way_out(formula, message):
    with pytest.raises(InputError, match=re.escape(message)) as refusal:
        fitted_model(formula)
    assert repr(formula) in str(refusal.value)


def test_a_formula_of_too_many_coefficients_is_refused():
    wide = survey(6000).assign(shop=np.arange(6000) // 5)
    with pytest.raises(InputError, match="over 1,000 coefficients"):
        findings(wide, regressions="age ~ C(shop)", person="none")


@pytest.mark.parametrize("call", ["open('made', 'w')", "I(__import__('os').mkdir('made'))"])
def test_a_formula_is_never_run_as_code(call, tmp_path):
    with pytest.raises(InputError):
        fitted_model(f"income ~ {call}")
    assert not (tmp_path / "made").exists()


def test_a_category_keeps_its_order():
    frame = survey().astype({"region": pd.CategoricalDtype(["south", "west", "east", "north"])})
    assert names(fitted_model("age ~ region", frame))[1:] == ("region[east]", "region[north]")
