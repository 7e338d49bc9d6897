import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

from synthony_eval import create_synthesizer, load_table
from tests.synthesis.synthesizers.awkward import related


@pytest.mark.slow
def test_the_rows_lie_on_the_same_segments_as_imbalanced_learns():
    over_sampling = pytest.importorskip("imblearn.over_sampling")
    points = np.random.default_rng(0).normal(size=(40, 3))
    points /= points.std(axis=0)
    labels = np.arange(40) % 2
    real = load_table(pd.DataFrame(points).assign(label=labels), target="label")
    ours = create_synthesizer("SMOTE").fit(real).sample(80_000)
    reference = over_sampling.SMOTE(sampling_strategy={0: 40_000, 1: 40_000}, random_state=0)
    theirs, their_labels = reference.fit_resample(points, labels)
    for label in (0, 1):
        mine, other = ours[ours.label == label].to_numpy()[:, :3], theirs[their_labels == label]
        assert KDTree(other).query(mine)[0].max() < 0.05
        assert KDTree(mine).query(other)[0].max() < 0.05


def test_classes_keep_their_shares_however_tiny_and_no_row_is_copied():
    real = related(200).assign(label=["one", "two", "two", *["many"] * 197])
    synthetic = create_synthesizer("SMOTE").fit(load_table(real, target="label")).sample(400)
    assert synthetic.label.value_counts().to_dict() == {"many": 394, "two": 4, "one": 2}
    assert synthetic[synthetic.label != "many"].merge(real).empty
    assert synthetic[synthetic.label == "two"].x.between(*sorted(real.x[1:3])).all()


@pytest.mark.parametrize("target", ["y", None])
def test_a_numeric_target_is_interpolated_like_any_number(target):
    real = related()
    synthetic = create_synthesizer("SMOTE").fit(load_table(real, target=target)).sample(600)
    assert synthetic.y.isin(real.y).mean() < 0.1
    assert synthetic.x.corr(synthetic.y) == pytest.approx(real.x.corr(real.y), abs=0.01)


def test_a_table_of_categories_keeps_its_relationships_and_gains_new_rows():
    real = pd.DataFrame(np.random.default_rng(0).choice(list("abcd"), (400, 8)))
    real[8] = real[9] = real[0]
    synthetic = create_synthesizer("SMOTE").fit(real).sample(2000)
    assert (synthetic[8] == synthetic[0]).mean() > 0.95
    assert len(synthetic.merge(real.drop_duplicates())) < 0.8 * len(synthetic)


def test_the_unit_of_a_column_does_not_choose_the_neighbours():
    real = related()
    plain, scaled = (
        create_synthesizer("SMOTE").fit(t).sample(200) for t in (real, real.assign(y=real.y * 1e20))
    )
    assert plain.x.equals(scaled.x)


@pytest.mark.slow
def test_a_class_that_is_searched_in_parts_still_mixes_near_rows():
    x = np.random.default_rng(0).uniform(-3, 3, 10_500)
    synthetic = create_synthesizer("SMOTE").fit(pd.DataFrame({"x": x, "y": x**2})).sample(2000)
    assert (synthetic.y - synthetic.x**2).abs().max() < 1e-3
