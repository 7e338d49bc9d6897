import numpy as np
import pandas as pd
import pytest

from synthony_eval import create_synthesizer
from tests.synthesis.synthesizers.awkward import related


def test_numbers_are_new_and_keep_their_relationships():
    real = related()
    synthetic = create_synthesizer("ARF").fit(real).sample(3000)
    assert synthetic.x.isin(real.x).mean() < 0.05
    assert synthetic.x.corr(synthetic.y) > 0.95
    means = synthetic.groupby("group").x.mean()
    assert means.tolist() == pytest.approx(real.groupby("group").x.mean().tolist(), abs=0.15)


def test_the_adversarial_rounds_improve_on_the_first_forest():
    rng = np.random.default_rng(0)
    real = pd.DataFrame(rng.normal(size=(1000, 1)) + rng.normal(0, 0.02, (1000, 6)))
    first, last = (
        create_synthesizer("ARF", trees=10, max_rounds=n).fit(real).sample(2000) for n in (0, 10)
    )
    assert last.std(axis=1).mean() < 0.5 * first.std(axis=1).mean()


def test_numbers_stay_within_their_leaf():
    rng = np.random.default_rng(0)
    x = rng.random(1000)
    synthetic = (
        create_synthesizer("ARF", trees=10, min_leaf=100)
        .fit(pd.DataFrame({"x": x, "low": x < 0.5}))
        .sample(3000)
    )
    assert (synthetic.low == (synthetic.x < 0.5)).mean() > 0.95


def test_a_lone_outlier_is_not_copied():
    real = related(300)[["x", "y"]]
    real.loc[0] = [50.5, -70.5]
    real.loc[1] = [90.5, -99.5]
    synthetic = create_synthesizer("ARF").fit(real).sample(20_000)
    assert synthetic.merge(real.head(1)).empty


def test_a_column_of_mostly_zeros_keeps_them():
    rng = np.random.default_rng(0)
    real = related().assign(gain=np.where(rng.random(600) < 0.8, 0, rng.lognormal(8, 1, 600)))
    synthetic = create_synthesizer("ARF", trees=10).fit(real).sample(3000)
    assert (synthetic.gain == 0).mean() == pytest.approx((real.gain == 0).mean(), abs=0.04)
