import math
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest

from synthony_eval import InputError, UndeclaredDomainWarning, create_synthesizer
from synthony_eval.synthesis.synthesizers.methods import PRIVATE
from synthony_eval.synthesis.synthesizers.private.accounting import rho_for
from tests.synthesis.synthesizers.awkward import people, related

pytestmark = [
    pytest.mark.parametrize(
        "method", [partial(create_synthesizer, name) for name in PRIVATE], ids=PRIVATE
    ),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]
undeclared = pytest.mark.filterwarnings("ignore:.*outside its privacy guarantee")

DOMAIN = {
    "group": {"levels": ["a", "b"]},
    "x": {"low": -5, "high": 10, "decimals": 1},
    "y": {"low": 0, "high": 12},
    "noise": {"levels": ["p", "q", "r"]},
}
FRAMES = {
    "related": related(),
    "one row": related(1),
    "one column": related()[["x"]],
    "many types": people(80).iloc[:, :8],
}


@pytest.mark.slow
@undeclared
@pytest.mark.parametrize(
    ("shape", "epsilon"),
    # With many columns and almost no noise, AIM takes seconds.
    [case for case in product(FRAMES, [1e-6, 1, 30, 1e9]) if case != ("many types", 1e9)],
)
def test_the_budget_spent_never_exceeds_rho(method, shape, epsilon):
    fitted = method(epsilon=epsilon).fit(FRAMES[shape], seed=0)
    charges = [charge.rho for charge in fitted.ledger.charges]
    assert all(rho > 0 for rho in charges)
    assert math.fsum(charges) <= rho_for(epsilon, fitted.delta)
    fitted.sample(50)
    assert len(fitted.ledger.charges) == len(charges)


@pytest.mark.filterwarnings("error")
def test_the_whole_budget_is_used_and_epsilon_is_1_by_default(method):
    ledger = method(domain=DOMAIN).fit(related(3000), seed=0).ledger
    assert ledger.spent == pytest.approx(rho_for(1, 1e-9))


def test_reading_the_domain_from_the_rows_warns_once_and_names_the_columns(method):
    partly = method(domain={name: DOMAIN[name] for name in ("group", "x")})
    with pytest.warns(UndeclaredDomainWarning, match="of 'y', 'noise' from the rows") as caught:
        partly.fit(related(), seed=0).sample(5)
    assert [warning.filename for warning in caught] == [__file__]


def test_values_outside_a_declared_domain_neither_fail_nor_come_out(method):
    frame = related().astype({"noise": "category"})
    frame["noise"] = frame["noise"].cat.rename_categories({"r": "secret"})
    frame.loc[:99, "group"], frame.loc[100:150, "group"] = "secret", None
    frame.loc[:99, "x"], frame.loc[:99, "y"] = 1e9, np.nan
    before = frame.copy(deep=True)
    made = method(epsilon=1000, domain=DOMAIN).fit(frame, seed=0).sample(2000)
    assert set(made["group"]) == {"a", "b"}
    assert list(made["noise"].cat.categories) == ["p", "q", "r"]
    assert made.notna().all(axis=None)
    assert (made["x"] == 10).mean() == pytest.approx(100 / 600, abs=0.02)
    assert made["x"].equals(made["x"].round(1))
    assert made["y"].between(0, 12).all()
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.slow
def test_an_undeclared_level_becomes_a_gap_where_gaps_are_allowed(method):
    domain = {**DOMAIN, "noise": {"levels": ["p", "q"], "missing": True}}
    made = method(epsilon=1000, domain=domain).fit(related(), seed=0).sample(2000)
    assert made["noise"].isna().mean() == pytest.approx(
        (related()["noise"] == "r").mean(), abs=0.02
    )


def test_declared_dates_and_identifiers_owe_nothing_to_the_rows(method):
    domain = {"customer_id": {}, "joined": {"first": "2021-06-01", "last": "2021-06-30"}}
    made = method(domain=domain).fit(people()[list(domain)], seed=0).sample(100)
    assert made["customer_id"].tolist() == list(range(1, 101))
    assert made["joined"].between("2021-06-01", "2021-06-30").all()


def test_with_almost_no_budget_different_tables_give_the_same_rows(method):
    domain = {
        "a": {"levels": list("pqrs"), "missing": True},
        "b": {"levels": list("pqrs"), "missing": True},
    }
    first = pd.DataFrame({"a": ["p"] * 9, "b": ["q"] * 9})
    second = pd.DataFrame({"a": ["s", None] * 20, "b": ["z", "r"] * 20})
    for seed in range(5):
        made = [
            method(epsilon=1e-6, domain=domain).fit(frame, seed).sample(200)
            for frame in (first, second)
        ]
        pd.testing.assert_frame_equal(*made)


@pytest.mark.slow
def test_one_unusual_row_cannot_be_told_from_the_output(method):
    domain = {"x": {"low": 0, "high": 100, "decimals": 1, "missing": True}}
    usual = pd.DataFrame({"x": np.arange(60.0) % 10})

    def signs(frame):
        made = [method(domain=domain).fit(frame, seed).sample(60)["x"] for seed in range(60)]
        return np.mean([[x.max() > 90, x.isna().any(), (x == 97.3).any()] for x in made], axis=0)

    without = signs(usual)
    for unusual in (97.3, np.nan):
        extra = pd.concat([usual, pd.DataFrame({"x": [unusual]})], ignore_index=True)
        assert signs(extra) == pytest.approx(without, abs=0.25)


def test_without_a_seed_the_noise_is_secret(method):
    first, second = (method(domain=DOMAIN).fit(related()).sample(50, seed=0) for _ in range(2))
    assert not first.equals(second)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epsilon": 0}, "setting 'epsilon'"),
        ({"epsilon": math.inf}, "setting 'epsilon'"),
        ({"epsilon": math.nan}, "setting 'epsilon'"),
        ({"delta": 1}, "setting 'delta'"),
        ({"domain": {"x": {"low": 2, "high": 1}}}, "low must be less than high"),
        ({"domain": {"grup": {"levels": ["a"]}}}, "Did you mean 'group'"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(method, settings, message):
    with pytest.raises(InputError, match=message):
        method(**settings).fit(related(), seed=0)
