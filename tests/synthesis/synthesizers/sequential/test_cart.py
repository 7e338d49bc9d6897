import numpy as np
import pandas as pd
import pytest

from synthony_eval import create_synthesizer
from tests.synthesis.synthesizers.awkward import many_levels, people, related


def test_every_value_is_a_donors_but_the_rows_are_new():
    real = related()
    synthetic = create_synthesizer("CART").fit(real).sample(2000)
    assert synthetic.x.isin(real.x).all()
    assert synthetic.y.isin(real.y).all()
    assert len(synthetic.merge(real)) < 0.2 * len(synthetic)
    assert synthetic.x.corr(synthetic.y) == pytest.approx(real.x.corr(real.y), abs=0.01)


@pytest.mark.parametrize("min_leaf", [5, 20])
def test_a_value_is_drawn_from_at_least_a_leaf_of_donors(min_leaf):
    real = pd.DataFrame({"x": np.arange(200) / 2, "y": np.arange(200) / 4})
    donors = (
        create_synthesizer("CART", min_leaf=min_leaf)
        .fit(real)
        .sample(60_000)
        .groupby("x")
        .y.nunique()
    )
    assert min_leaf <= donors.min() <= donors.max() < 3 * min_leaf


def test_a_category_is_split_by_its_effect_and_not_by_the_order_of_its_names():
    shop = np.repeat(np.arange(100), 3)
    real = pd.DataFrame({"shop": [f"s{n:02}" for n in shop], "odd": shop % 2 == 1})
    synthetic = create_synthesizer("CART").fit(real).sample(1000)
    assert (synthetic.shop.str[1:].astype(int) % 2 == synthetic.odd).all()


def test_a_column_of_any_scale_is_modelled_throughout_its_range():
    x = np.random.default_rng(0).uniform(-12, 32, 600)
    synthetic = (
        create_synthesizer("CART")
        .fit(pd.DataFrame({"x": x, "power": 10**x, "again": x}))
        .sample(1000)
    )
    assert (np.log10(synthetic.power) - synthetic.again).abs().max() < 3
    assert (np.log10(synthetic.power) - synthetic.x).abs().max() < 3


@pytest.mark.parametrize("order", [["income", "age"], ["age", "income"]])
def test_a_pattern_of_missing_values_is_kept_exactly(order):
    synthetic = create_synthesizer("CART").fit(people()[order]).sample(2000)
    assert synthetic.income.isna().equals(synthetic.age < 16)


def test_a_response_with_thousands_of_levels_keeps_its_relationship():
    real = many_levels(3000, rows=5000)[["spent", "shop"]]
    synthetic = create_synthesizer("CART").fit(real).sample(5000)
    assert np.log1p(synthetic.shop.str[5:].astype(int)).corr(synthetic.spent) > 0.8
    assert synthetic.shop.nunique() > 1500
