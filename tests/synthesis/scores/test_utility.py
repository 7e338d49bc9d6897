import numpy as np
import pandas as pd
import pytest

from synthony_eval.synthesis.scores.columns import align
from synthony_eval.synthesis.scores.utility import utility
from tests.synthesis.scores.people import halves

X = np.random.default_rng(0).uniform(0, 3, 600)
CLASSES = pd.DataFrame({"x": X, "y": np.array(["a", "b", "c"])[X.astype(int)]})


def utility_of(frame, make=lambda train: train):
    train, held_out = halves(frame, "y")
    return utility(align(train, held_out, make(train.frame)), "y", seed=0)


def test_a_class_that_was_never_learned_counts_as_chance():
    result = utility_of(CLASSES, lambda train: train.replace({"y": {"c": "unheard of"}}))
    assert result.forest == pytest.approx(2 / 3, abs=0.02)


def test_a_single_synthetic_class_teaches_nothing():
    assert utility_of(CLASSES, lambda train: train.assign(y="a")).score == 0


def test_rows_without_a_target_are_left_out():
    assert utility_of(CLASSES.assign(y=CLASSES["y"].mask(CLASSES.index % 3 == 0))).score > 0.95


def test_one_wild_predictor_value_does_not_sink_the_linear_model():
    train, held_out = halves(pd.DataFrame({"x": X, "y": 2 * X}), "y")
    train.frame.loc[0, "x"] = held_out.frame.loc[0, "x"] = 1e32
    assert utility(align(train, held_out, train.frame), "y", seed=0).linear > 0.9


def test_a_misleading_table_is_floored_at_zero():
    result = utility_of(pd.DataFrame({"x": X, "y": X}), lambda train: train.assign(y=-train["y"]))
    assert result.linear < -1
    assert result.score == 0


def test_what_a_many_levelled_category_says_is_learned():
    level = np.arange(3000) % 300
    effect = np.random.default_rng(0).normal(size=300)
    assert utility_of(pd.DataFrame({"x": level.astype(str), "y": effect[level]})).score > 0.9
