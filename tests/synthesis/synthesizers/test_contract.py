"""What every built-in synthesizer promises."""

import pickle
import tracemalloc
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from synthony_eval import InputError
from synthony_eval.synthesis.synthesizers.methods import CANDIDATES, CONTROLS, STUDY_METHODS
from synthony_eval.synthesis.tables.kinds import as_table
from tests.synthesis.synthesizers.awkward import many_levels, people
from tests.synthesis.synthesizers.quick import quick, slow_unless

pytestmark = pytest.mark.filterwarnings("error", "ignore::synthony_eval.UndeclaredDomainWarning")

REAL = people()
FAST = ["CART", "Identity"]
STUDY = [*STUDY_METHODS, "PLT", "DOTSe", "CPT", "CCT"]


@pytest.fixture(params=slow_unless(FAST, [*CANDIDATES, *CONTROLS, *STUDY]))
def name(request):
    return request.param


def fit(name, frame):
    return quick(name, epsilon=10).fit(as_table(frame, target="member"), seed=1)


@cache
def fitted(name):
    return fit(name, REAL)


@cache
def drawn(name):
    return fitted(name).sample(200, seed=2)


def test_a_method_carries_its_name_and_is_made_again_from_its_settings(name):
    method = quick(name)
    assert method.name == name
    assert type(method)(**method.settings).settings == method.settings


@pytest.mark.parametrize("rows", [0, 1, len(REAL) + 1])
def test_any_number_of_rows_has_the_columns_and_dtypes_of_the_input(name, rows):
    synthetic = fitted(name).sample(rows)
    assert synthetic.index.equals(pd.RangeIndex(rows))
    assert list(synthetic.dtypes.items()) == list(REAL.dtypes.items())


def test_a_seed_repeats_exactly_and_the_input_is_left_alone(name):
    frame = REAL.copy()
    again = fit(name, frame)
    assert_frame_equal(frame, REAL, check_exact=True)
    frame.iloc[:, 1] = 0
    assert_frame_equal(again.sample(200, seed=2), drawn(name), check_exact=True)


def test_another_seed_or_another_call_gives_other_rows(name):
    method = fitted(name)
    assert not method.sample(200, seed=3).age.equals(drawn(name).age)
    assert not method.sample(50).age.equals(method.sample(50).age)


def test_fitting_again_forgets_the_first_table(name):
    first, second = REAL[["size", "height"]], REAL[["age", "town"]]
    reused = quick(name).fit(first, seed=0)
    reused.sample(5)
    fresh = quick(name).fit(second, seed=4)
    assert_frame_equal(reused.fit(second, seed=4).sample(30), fresh.sample(30), check_exact=True)


def test_a_fitted_method_can_be_sent_to_another_process(name):
    copy = pickle.loads(pickle.dumps(fitted(name)))
    assert_frame_equal(copy.sample(200, seed=2), drawn(name), check_exact=True)


def test_sampling_before_fitting_and_an_empty_table_are_refused(name):
    with pytest.raises(InputError, match="Call fit"):
        quick(name).sample(1)
    with pytest.raises(InputError, match="rows"):
        quick(name).fit(REAL.head(0), seed=0)


def test_identifiers_are_unique_and_never_copied(name):
    for column in ("customer_id", "email"):
        assert drawn(name)[column].is_unique
        assert not drawn(name)[column].isin(REAL[column]).any()


def test_values_stay_within_the_real_bounds_levels_and_decimal_places(name):
    synthetic = drawn(name)
    for column in ("income", "age", "children", "height", "half_life", "fee"):
        assert synthetic[column].dropna().between(REAL[column].min(), REAL[column].max()).all()
    for column in ("size", "town", "note", "country", "rate"):
        assert set(synthetic[column].dropna()) <= set(REAL[column].dropna())
    assert synthetic.income.equals(synthetic.income.round(2))


def test_values_are_missing_only_in_columns_that_had_gaps(name):
    assert drawn(name).loc[:, REAL.notna().all()].notna().all(axis=None)
    assert drawn(name)["empty"].isna().all()


def test_dates_come_back_as_dates_written_the_same_way(name):
    synthetic, span = drawn(name), (REAL.joined.min(), REAL.joined.max())
    assert synthetic.joined.between(*span).all()
    assert (synthetic.joined.dt.normalize() == synthetic.joined).all()
    assert (synthetic.seen.dropna().dt.hour == 9).all()
    assert synthetic.renewed.str.fullmatch(r"\d\d/\d\d/\d{4}").all()
    assert pd.to_datetime(synthetic.renewed, format="%d/%m/%Y").between(*span).all()
    assert {type(day) for day in synthetic.born} == {type(REAL.born[0])}


@pytest.mark.parametrize("name", slow_unless(FAST, [*CANDIDATES, "Identity", *STUDY]))
def test_income_stays_missing_for_children_and_present_for_adults(name):
    real = people(2000)[["income", "age"]]
    synthetic = quick(name, trained=True).fit(real, seed=0).sample(2000)
    missing, child = synthetic.income.isna(), synthetic.age < 16
    assert missing.mean() == pytest.approx(real.income.isna().mean(), abs=0.06)
    assert missing[child].mean() > 0.8
    assert missing[~child].mean() < 0.08


def test_three_thousand_levels_take_little_memory_and_keep_their_rare_ones(name):
    real, method = many_levels(3000, rows=5000), quick(name)
    tracemalloc.start()
    try:
        synthetic = method.fit(real, seed=0).sample(1000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # One-hot, the column alone would take 120 MB.
    assert peak < 60e6
    assert synthetic.shop.isin(real.shop).all()
    assert synthetic.shop.nunique() > 60


_rng = np.random.default_rng(0)
DEGENERATE = {
    "one row": pd.DataFrame({"x": [1.5], "kind": ["a"]}),
    "two rows": pd.DataFrame({"x": [1.5, 2.5], "kind": ["a", "b"]}),
    "one number": pd.DataFrame({"x": _rng.normal(size=40)}),
    "two Booleans": pd.DataFrame(_rng.random((40, 2)) < 0.5, columns=["p", "q"]),
    "constants": pd.DataFrame({"x": [7] * 40, "kind": "a", "empty": np.nan}),
    "an identifier": pd.DataFrame({"id": [f"u{row}" for row in range(40)]}),
    "nearly all missing": pd.DataFrame({"x": [1, 2, *[np.nan] * 38], "y": _rng.normal(size=40)}),
    "one outlier": pd.DataFrame({"x": [1e32, *[0.0] * 39], "y": [-1e32, 1e-30, *[1.0] * 38]}),
    "no names": pd.DataFrame(_rng.normal(size=(40, 2)), index=[3] * 40),
}


@pytest.mark.parametrize("shape", DEGENERATE)
def test_a_degenerate_table_is_synthesized(name, shape):
    real = DEGENERATE[shape]
    synthetic = quick(name).fit(real, seed=0).sample(20)
    assert len(synthetic) == 20
    assert list(synthetic.dtypes.items()) == list(real.dtypes.items())
    assert np.isfinite(synthetic.loc[:, real.notna().all()].select_dtypes("number")).all(axis=None)
