from functools import cache

import pytest

from synthony_eval import load_table
from synthony_eval.synthesis.oracle.holdout import cut, split
from synthony_eval.synthesis.scores.columns import align
from synthony_eval.synthesis.scores.fidelity import pairs
from synthony_eval.synthesis.scores.utility import utility
from tests.synthesis.synthesizers.quick import quick


@cache
def halves(table, folder):
    return split(cut(load_table(table, data_dir=folder)), seed=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ARF", "BayesianNetwork", "CART", "SMOTE"])
@pytest.mark.parametrize(
    ("table", "margin", "skill"), [("abalone", 0.3, 0.3), ("adult", 0.025, 0.7)]
)
def test_a_method_beats_independent_on_pairs_and_is_useful(shared, name, table, margin, skill):
    train, held_out = halves(table, shared / "tables")
    ours, control = (
        align(train, held_out, quick(method).fit(train).sample(len(train.frame)))
        for method in (name, "Independent")
    )
    assert pairs(ours) > pairs(control) + margin
    assert utility(ours, train.target, seed=0).score > skill
