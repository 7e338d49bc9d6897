import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

from synthony_eval import InputError
from synthony_eval.synthesis.assessment.classification import Classification, ClassifierRecipe
from synthony_eval.synthesis.assessment.distributions import Divergence, normalised
from synthony_eval.synthesis.assessment.estimates import Means, OverlapRule, Share, combine
from synthony_eval.synthesis.assessment.propensity import logit_pmse, tree_pmse
from tests.synthesis.assessment.survey import coded, findings, survey
from tests.synthesis.scores.people import independent

REAL = coded(survey())


def classification(target, test, **options):
    return Classification(ClassifierRecipe(target=target, **options), REAL, REAL.like(test))


def agreement(task, release):
    return task.finding(task.measure(REAL.like(release)))


def test_a_shifted_mean_is_noticed_unless_the_intervals_are_wide():
    release = REAL.like(survey().assign(age=lambda rows: rows.age + 5))
    right, wide = Means(REAL), Means(REAL, wide=True)
    assert right.real.variances[0] == pytest.approx(survey().age.sem() ** 2)
    assert combine(right.real, [right.fit(release)], OverlapRule()).overlaps[0] == 0
    assert combine(wide.real, [wide.fit(release)], OverlapRule()).overlaps[0] > 0.8


@pytest.mark.parametrize(
    ("condition", "query"),
    [
        ('sex == "F" & age > 60', "sex == 'F' and age > 60"),
        ("!(sex == 'F') | hours-per-week <= 35", "sex != 'F' or `hours-per-week` <= 35"),
        ("region %in% c('east', 'south')", "region != 'north'"),
        ("region not in ['east'] and 30 < age <= 50", "region != 'east' and 30 < age <= 50"),
        ("income / age > 25", "income / age > 25"),
        ("cut(age, c(30, 50)) == '(30, 50]'", "30 < age <= 50"),
    ],
)
def test_a_share_is_what_pandas_counts(condition, query):
    (share,) = findings(survey(), shares=condition).shares
    assert share.real.estimate == pytest.approx(survey().eval(query).mean())


def test_a_share_can_be_of_a_group():
    expected = (survey().query("age > 60").smoke == "yes").mean()
    (share,) = findings(survey(), shares="smoke == 'yes' given age > 60").shares
    assert share.real.estimate == pytest.approx(expected)


@pytest.mark.parametrize(
    ("condition", "share", "known"),
    [
        ("x > 1", 1 / 2, 2),
        ("is.na(x)", 1 / 2, 4),
        ("x > 1 & flag", 0, 3),
        ("flag == FALSE", 1 / 2, 4),
        ("day >= '2024-02-01'", 3 / 4, 4),
    ],
)
def test_a_row_whose_condition_is_unknown_is_not_counted(condition, share, known):
    days = ["31/01/2024", "01/02/2024", "02/02/2024", "03/02/2024"]
    frame = pd.DataFrame({"x": [1, 2, None, None], "flag": [True, False, True, False], "day": days})
    result = Share(condition, coded(frame)).real
    assert (result.values[0], result.used) == (share, known)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("sex = 'F'", "compare with =="),
        ("age", "not true or false"),
        ("sex > 'F'", "holds levels"),
        ("age == 'old'", "Numbers take no quotes"),
        ("sex == 'F' given age > 200", "no row"),
    ],
)
def test_a_bad_condition_is_refused_with_the_way_out(condition, message):
    with pytest.raises(InputError, match=re.escape(message)):
        findings(survey(), shares=condition)


def test_kl_shares_its_support_and_adds_half_a_row():
    real = coded(pd.DataFrame({"x": [*"aaaabbc", None]}))
    release = real.like(pd.DataFrame({"x": [*"aaabbd"]}))
    expected = entropy(np.array([4, 2, 1, 1, 0]) + 0.5, np.array([3, 2, 0, 0, 1]) + 0.5)
    assert Divergence(real).measure(release) == pytest.approx([expected])


@pytest.mark.parametrize("unit_bins", [False, True])
def test_resampling_each_column_has_a_normalised_kl_of_one(unit_bins):
    divergence = Divergence(REAL, unit_bins=unit_bins)
    values = [divergence.measure(REAL.like(independent(survey(), seed))) for seed in range(1, 41)]
    ratios = normalised(np.mean(values, axis=0), divergence.of_sample(500))
    assert ratios.mean() == pytest.approx(1, abs=0.25)
    assert not divergence.measure(REAL).any()


def test_kl_sees_a_small_scale_that_unit_bins_cannot():
    real = coded(pd.DataFrame({"x": np.linspace(0.01, 0.5, 200)}))
    release = real.like(pd.DataFrame({"x": np.linspace(0.5, 0.99, 200)}))
    assert Divergence(real).measure(release) > 1
    assert Divergence(real, unit_bins=True).measure(release) == 0


def test_kl_sees_a_point_mass_that_was_smeared():
    values = np.concatenate([np.zeros(950), np.arange(100, 150)])
    real = coded(pd.DataFrame({"x": values}))
    assert Divergence(real).measure(real.like(pd.DataFrame({"x": values - 0.1}))) > 1


def test_lost_relations_need_interactions_or_the_tree_to_be_seen():
    real = coded(survey(2000))
    release = real.like(independent(survey(2000), seed=1))
    assert logit_pmse(release).ratio < 3
    assert logit_pmse(release, interactions=True).ratio > 10
    assert tree_pmse(release).ratio > 3


def test_a_bootstrap_has_a_pmse_ratio_near_one_and_a_copy_none():
    releases = [REAL.like(survey().sample(500, replace=True, random_state=n)) for n in range(12)]
    expected = tree_pmse(releases[0]).expected
    assert np.mean([logit_pmse(release).ratio for release in releases]) == pytest.approx(1, abs=0.4)
    ratios = [tree_pmse(release, expected=expected).ratio for release in releases]
    assert np.mean(ratios) == pytest.approx(1, abs=0.4)
    assert logit_pmse(REAL.like(survey())).pmse == pytest.approx(0, abs=1e-12)


def test_pmse_sees_lost_gaps():
    real = coded(survey().assign(income=lambda rows: rows.income.mask(rows.age < 40)))
    assert logit_pmse(real.like(survey())).ratio > 20


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [{}, {"model": "logistic"}, {"model": "logistic", "screened": True, "oversampled": True}],
)
def test_a_copy_classifies_as_the_real_rows_do_and_noise_does_not(options):
    task = classification("cut(income, [1200])", survey(seed=1), **options)
    copy, noise = (agreement(task, frame) for frame in (survey(), independent(survey(), 3)))
    assert (copy.accuracy, copy.same_class) == (task.real_accuracy, 1)
    assert task.real_accuracy > max(noise.accuracy, task.majority_accuracy) + 0.05
    assert noise.both_right + noise.only_real_right == pytest.approx(task.real_accuracy)
    assert noise.only_synthetic_right + noise.both_wrong == pytest.approx(1 - task.real_accuracy)


@pytest.mark.slow
def test_testing_on_rows_that_the_synthesizer_saw_flatters_a_copy():
    seen, unseen = (classification("region", survey(seed=n)) for n in (0, 1))
    assert agreement(seen, survey()).accuracy > agreement(unseen, survey()).accuracy + 0.2


def test_a_release_of_one_class_predicts_it():
    task = classification("smoke", survey(seed=1))
    result = agreement(task, survey().assign(smoke="yes"))
    assert result.accuracy == (survey(seed=1).smoke == "yes").mean()
