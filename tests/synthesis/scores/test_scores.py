import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from synthony_eval import InputError
from synthony_eval.synthesis.scores.columns import align
from synthony_eval.synthesis.scores.definitions import SCORES_VERSION
from synthony_eval.synthesis.scores.fidelity import pairs, shapes
from synthony_eval.synthesis.scores.table_scores import score_table
from tests.synthesis.scores.people import halves, independent, people

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_a_copy_is_perfect_but_for_privacy():
    train, held_out = halves(people(), "retired")
    card = score_table(train, held_out, train.frame, 0)
    assert card.scores == {
        "shapes": 1,
        "pairs": 1,
        "utility": pytest.approx(1, abs=0.1),
        "privacy": 0,
    }
    assert card.preservation == {"skew": 1, "zipf": 1, "small": 1, "correlation": 1}
    assert (card.details["copy_rate"], card.details["dcr_ratio"]) == (1, 0)
    assert card.details["detection_auc"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.slow
def test_independent_columns_keep_shapes_and_privacy_and_lose_the_rest():
    train, held_out = halves(people(2000), "height")
    card = score_table(train, held_out, independent(train.frame), 0)
    assert card.scores["shapes"] > 0.95
    assert card.scores["privacy"] == pytest.approx(1, abs=0.2)
    assert card.scores["pairs"] < 0.8
    assert card.scores["utility"] < 0.1
    assert card.preservation["correlation"] < 0.1
    assert card.details["detection_auc"] > 0.9


def test_shapes_equals_sdmetrics_column_shapes():
    """SDMetrics needs pandas 2, so this is what its version 0.32.0 gave for these rows."""
    real, made = (people(seed=seed).drop(columns="ref") for seed in (0, 1))
    for frame in (real, made):
        frame["born"] = pd.to_datetime(frame["born"], dayfirst=True)
        frame.loc[::7, "town"] = None
    made.loc[:60, "town"] = "new"
    made["height"] += 5
    train, held_out = halves(real)
    expected = 0.9266914058412409
    assert shapes(align(train, held_out, made)) == pytest.approx(expected, abs=1e-8)


def test_pairs_equals_a_plain_cross_tabulation():
    names = ["income", "height", "town", "retired"]
    train, held_out = halves(people()[names])
    made = people(seed=1)[names]

    def binned(frame):
        deciles = train.frame[names[:2]].quantile(np.arange(1, 10) / 10)
        bins = {n: pd.cut(frame[n], [-np.inf, *deciles[n], np.inf]).cat.codes for n in deciles}
        return frame.assign(**bins)

    distances = []
    for pair in map(list, combinations(names, 2)):
        ours, theirs = (binned(f).value_counts(pair, normalize=True) for f in (train.frame, made))
        distances.append(ours.sub(theirs, fill_value=0).abs().sum() / 2)
    assert pairs(align(train, held_out, made)) == pytest.approx(1 - np.mean(distances))


def test_pairs_notices_lost_missingness_and_its_lost_pattern():
    train, held_out = halves(people()[["income", "age"]])
    frame = train.frame
    filled = frame.fillna({"income": frame["income"].median()})
    misplaced = filled.assign(income=filled["income"].mask(np.roll(frame["income"].isna(), 1)))
    for made in (filled, misplaced):
        assert pairs(align(train, held_out, made)) < 0.9


@pytest.mark.parametrize("common", [0.0, 1.0])
def test_pairs_sees_the_rare_value_of_a_lopsided_number(common):
    train, held_out = halves(pd.DataFrame({"x": [common] * 95 + [1 - common] * 5}))
    assert pairs(align(train, held_out, train.frame.assign(x=common))) < 0.98


def test_a_column_left_empty_scores_nothing_on_shapes():
    train, held_out = halves(people()[["age", "town"]])
    assert shapes(align(train, held_out, train.frame.assign(age=np.nan))) == 0.5


AWKWARD = {
    "constant": {"x": 1.5, "y": [0.5, 1.5] * 30},
    "two Booleans": {"x": [True, False] * 30, "y": [True, True, False] * 20},
    "huge": {"x": np.logspace(-22, 32, 60), "y": np.logspace(0, 32, 60)},
    "all missing": {"x": None, "z": np.nan, "y": [0.5, 1.5, None] * 20},
    "nullable and dated": {
        "x": pd.array([1, None, 3] * 20),
        "z": pd.Categorical(["a", None] * 30),
        "t": pd.to_datetime(["2020-01-01", None, "2021-06-01"] * 20, utc=True),
        "y": pd.array([True, False, None] * 20),
    },
    "the target alone": {"y": ["a", "b"] * 30},
}


@pytest.mark.slow
@pytest.mark.parametrize("case", AWKWARD)
def test_an_awkward_table_gets_finite_figures_whatever_is_synthesized(case):
    train, held_out = halves(pd.DataFrame(AWKWARD[case]), "y")
    frame = train.frame
    diverged = frame.assign(**dict.fromkeys(train.columns("numeric"), [np.inf, -1e300] * 21))
    for made in (independent(frame), frame.iloc[[0] * 42], frame.mask(frame.notna()), diverged):
        card = score_table(train, held_out, made, 0)
        assert len(card.scores) == 4
        assert all(map(math.isfinite, (card.scores | card.details | card.preservation).values()))


def test_three_thousand_levels_are_scored_and_their_loss_is_seen():
    levels = np.arange(4500) % 3000
    frame = pd.DataFrame(
        {"a": levels.astype(str), "b": (levels[::-1]).astype(str), "y": levels / 7}
    )
    train, held_out = halves(frame, "y")
    card = score_table(train, held_out, train.frame.assign(a="0"), 0)
    assert card.preservation["cardinality"] == pytest.approx(0.5, abs=0.01)
    assert card.scores["pairs"] < 0.4


def test_a_synthetic_table_without_a_column_is_refused():
    train, held_out = halves(people())
    with pytest.raises(InputError, match="lacks the column 'age'"):
        score_table(train, held_out, train.frame.drop(columns="age"), 0)


@pytest.mark.slow
def test_the_scores_do_not_change_without_their_version():
    train, held_out = halves(people(), "retired")
    made = pd.concat([train.frame[:100], people(320, seed=1)])
    scores = score_table(train, held_out, made, 0).scores
    skill = score_table(*halves(people(), "income"), made, 0).scores["utility"]
    recorded = {"1": [0.9634, 0.8595, 0.9667, 0.8175, 0.7577]}
    assert [*scores.values(), skill] == pytest.approx(recorded[SCORES_VERSION], abs=2e-3)
