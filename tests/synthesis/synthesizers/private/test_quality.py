from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

from synthony_eval import create_synthesizer, load_table
from synthony_eval.synthesis.oracle.holdout import cut, split
from synthony_eval.synthesis.scores.columns import align
from synthony_eval.synthesis.scores.utility import utility
from synthony_eval.synthesis.synthesizers.methods import PRIVATE
from tests.synthesis.synthesizers.awkward import many_levels, related

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore:.*outside its privacy guarantee"),
]
both = pytest.mark.parametrize(
    "method", [partial(create_synthesizer, name) for name in PRIVATE], ids=PRIVATE
)


def skewed(rows=2000):
    rng = np.random.default_rng(0)
    size = rng.normal(size=rows)
    return pd.DataFrame(
        {
            "income": np.exp(8 + 2.5 * size).round(2),
            "gain": np.where(size > 1.3, rng.gamma(2, 4000, rows), 0).round(),
            "ratio": np.where(rng.random(rows) < 0.4, 1 / 3, size + rng.normal(size=rows)),
            "half_life": 10 ** rng.uniform(0, 32, rows),
        }
    )


@both
def test_skewed_columns_and_point_masses_approach_the_real_ones_as_epsilon_grows(method):
    real, shapes, ranks = skewed(), [], []
    for epsilon in (0.05, 1, 1000):
        made = method(epsilon=epsilon).fit(real, seed=0).sample(len(real))
        shapes.append([ks_2samp(real[c], made[c], method="asymp").statistic for c in real])
        ranks.append((real.corr("spearman") - made.corr("spearman")).abs().max(axis=None))
    assert np.mean(shapes[0]) > np.mean(shapes[1]) > np.mean(shapes[2])
    assert max(shapes[2]) < 0.03
    assert ranks[2] < min(0.06, ranks[0])
    assert (made["gain"] == 0).mean() == pytest.approx((real["gain"] == 0).mean(), abs=0.01)
    assert (made["ratio"] == 1 / 3).mean() == pytest.approx(0.4, abs=0.03)


@both
def test_loose_bounds_do_not_fill_the_output_with_outliers(method):
    real = related(4000)[["x", "y"]]
    domain = {name: {"low": -1000, "high": 1000} for name in real}
    made = method(domain=domain).fit(real, seed=0).sample(4000)
    assert (made.abs() > 30).mean(axis=None) < 0.02
    assert made["x"].corr(made["y"], "spearman") > 0.7


@both
def test_gaps_keep_their_pattern(method):
    age = np.random.default_rng(0).integers(0, 60, 3000)
    real = pd.DataFrame({"income": np.where(age < 16, np.nan, 900.0 * age), "age": age})
    made = method(epsilon=100).fit(real, seed=0).sample(3000)
    assert (made["income"].isna() == (made["age"] < 16)).mean() > 0.96


@both
def test_thousands_of_levels_approach_their_real_shares(method):
    real = many_levels(3000, 9000)
    made = method(epsilon=1000).fit(real, seed=0).sample(len(real))
    errors = real["shop"].value_counts().sub(made["shop"].value_counts(), fill_value=0)
    assert errors.abs().sum() / (2 * len(real)) < 0.05


@both
@pytest.mark.parametrize(("name", "least"), [("abalone", 0.15), ("adult", 0.45)])
def test_a_model_learns_from_the_output_at_epsilon_1(method, name, least, shared):
    train, held_out = split(cut(load_table(name, data_dir=shared / "tables")), seed=0)
    made = method().fit(train, seed=0).sample(len(train.frame))
    assert utility(align(train, held_out, made), train.target, seed=0).score > least


def parity(rows=2000):
    bits = np.random.default_rng(0).random((rows, 2)) < 0.5
    return pd.DataFrame({"a": bits[:, 0], "b": bits[:, 1], "odd": bits[:, 0] ^ bits[:, 1]})


@pytest.mark.parametrize(
    ("settings", "kept"),
    [({"degree": 3}, 1), ({"degree": 2}, 0.5), ({"degree": 3, "max_model_mb": 5e-5}, 0.5)],
)
def test_aim_keeps_what_its_workload_asks_for_and_its_model_has_room_for(settings, kept):
    made = create_synthesizer("AIM", epsilon=10, **settings).fit(parity(), seed=0).sample(2000)
    assert (made["a"] ^ made["b"] == made["odd"]).mean() == pytest.approx(kept, abs=0.05)


def test_aim_quadruples_a_rounds_budget_once_measuring_stops_helping():
    charges = create_synthesizer("AIM").fit(related(), seed=0).ledger.charges
    rounds = np.array([c.rho for c in charges if c.purpose == "measure a marginal"])
    assert set((rounds[1:-1] / rounds[:-2]).round(6)) - {1} == {4}
