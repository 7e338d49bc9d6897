import pytest

from synthony_eval import create_synthesizer, load_table
from tests.synthesis.synthesizers.awkward import related


def test_identity_returns_every_real_row_before_it_repeats_one():
    real = related(100).assign(big=range(2**60, 2**60 + 100))
    method = create_synthesizer("Identity").fit(load_table(real, kinds={"big": "numeric"}))
    assert method.sample(100).sort_values("big", ignore_index=True).equals(real)
    assert set(method.sample(250).value_counts()) == {2, 3}


def test_independent_keeps_each_column_and_no_relationship():
    real = related()
    synthetic = create_synthesizer("Independent").fit(real).sample(5000)
    assert synthetic.x.isin(real.x).all()
    assert synthetic.x.std() == pytest.approx(real.x.std(), rel=0.03)
    assert abs(synthetic.x.corr(synthetic.y)) < 0.05
