import numpy as np
import pandas as pd
import pytest

from synthony_eval import create_synthesizer
from synthony_eval.synthesis.synthesizers.sequential.parametric import MeanMatching
from synthony_eval.synthesis.synthesizers.sequential.sequential_synthesizer import (
    ColumnTask,
    ModelledColumn,
)
from tests.synthesis.synthesizers.awkward import related


def parity(rows):
    """No pair of columns is related, and half of the cross-table is empty."""
    a, b = np.random.default_rng(0).random((2, rows)) < 0.5
    return pd.DataFrame({"a": a, "b": b, "c": a ^ b})


@pytest.mark.parametrize("code", ["CC", "CP", "CCT", "CPT"])
@pytest.mark.parametrize(("prior_rows", "unseen"), [(0, 0), (1, 0.005), (100, 0.25)])
def test_only_the_prior_fills_the_empty_cells_of_the_cross_table(code, prior_rows, unseen):
    synthetic = create_synthesizer(code, prior_rows=prior_rows).fit(parity(100)).sample(50_000)
    assert (synthetic.c != synthetic.a ^ synthetic.b).mean() == pytest.approx(unseen, rel=0.2)


def test_a_cross_table_of_any_size_is_drawn_from():
    real = pd.DataFrame(np.random.default_rng(0).choice(list("abcdefghij"), (300, 40)))
    assert len(create_synthesizer("CC").fit(real).sample(300).merge(real)) > 290


@pytest.mark.parametrize("code", ["CC", "CP", "CCT", "CPT"])
def test_numbers_follow_the_categories_wherever_they_stand_in_the_table(code):
    real = related()[["x", "y", "noise", "group"]]
    synthetic = create_synthesizer(code).fit(real).sample(3000)
    assert synthetic.y.isin(real.y).all()
    assert synthetic.x.corr(synthetic.y) == pytest.approx(real.x.corr(real.y), abs=0.02)
    assert synthetic.groupby("group").x.mean().tolist() == pytest.approx([0, 4], abs=0.3)


@pytest.mark.parametrize("donors", [1, 3, 10, 50])
def test_a_value_comes_evenly_from_the_rows_with_the_nearest_means(donors):
    x = ModelledColumn(np.sort(np.random.default_rng(0).normal(size=40)), categorical=False)
    real = np.arange(0, 40, 2)
    model = MeanMatching(ColumnTask([x], real[:, None], x, real), proper=False, donors=donors)
    for new in range(40):
        nearest = real[np.argsort(np.abs(x.values[real] - x.values[new]))[:donors]]
        drawn = model.draw(np.full((2000, 1), new), np.random.default_rng(new))
        values, counts = np.unique(drawn, return_counts=True)
        assert set(values) == set(nearest)
        assert counts / 2000 == pytest.approx(1 / len(nearest), abs=0.04)


def test_all_rows_with_the_same_mean_are_donors():
    real = related(301)[["group", "noise", "x"]]
    synthetic = create_synthesizer("CP", prior_rows=0).fit(real).sample(20_000)
    assert set(map(tuple, synthetic.to_numpy())) == set(map(tuple, real.to_numpy()))
