import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from synthony_eval import create_synthesizer
from synthony_eval.synthesis.synthesizers.sequential.parametric import Logit
from synthony_eval.synthesis.synthesizers.sequential.sequential_synthesizer import (
    ColumnTask,
    ModelledColumn,
)

pytestmark = pytest.mark.filterwarnings("error")


def classes_by_level(classes, levels, rows):
    rng = np.random.default_rng(0)
    level, x = rng.integers(levels, size=rows), rng.integers(5, size=rows)
    logits = rng.normal(size=(levels, classes))[level] + np.outer(x, rng.normal(0, 0.3, classes))
    response = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    predictors = [
        ModelledColumn(np.arange(float(levels)), True),
        ModelledColumn(np.arange(5.0), False),
    ]
    inputs = np.column_stack([level, x])
    return ColumnTask(predictors, inputs, ModelledColumn(np.arange(float(classes)), True), response)


def shares_drawn(model, row, classes, count, rng):
    return np.bincount(model.draw(np.tile(row, (count, 1)), rng), minlength=classes) / count


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "levels"), [(2, 3), (5, 3), (30, 40)])
def test_classes_are_drawn_as_by_the_maximum_likelihood_of_scikit_learn(classes, levels):
    task = classes_by_level(classes, levels, rows=10_000)
    terms = np.column_stack([np.eye(levels)[task.inputs[:, 0]], task.inputs[:, 1]])
    reference = LogisticRegression(C=1e4, solver="newton-cg").fit(terms, task.response)
    model, rng = Logit(task, proper=False), np.random.default_rng(0)
    for row, expected in zip(task.inputs[:4], reference.predict_proba(terms[:4]), strict=True):
        assert shares_drawn(model, row, classes, 40_000, rng) == pytest.approx(expected, abs=0.012)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_proper_draw_has_the_sampling_error_of_the_fit(classes):
    rng = np.random.default_rng(0)
    level = np.repeat([0, 1], [900, 100])
    response = rng.permutation(1000) % classes
    variable = ModelledColumn(np.arange(float(classes)), True)
    model = Logit(
        ColumnTask([ModelledColumn(np.arange(2.0), True)], level[:, None], variable, response), True
    )
    shares = [shares_drawn(model, [1], classes, 5000, rng)[0] for _ in range(200)]
    share = (response[level == 1] == 0).mean()
    assert np.mean(shares) == pytest.approx(share, abs=0.012)
    assert np.std(shares) == pytest.approx(np.sqrt(share * (1 - share) / 100), rel=0.2)


def test_a_skewed_number_keeps_its_values_its_shape_and_its_rank_correlation():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    real = pd.DataFrame({"x": x, "y": np.exp(3 * x + rng.normal(0, 2, 2000))})
    synthetic = create_synthesizer("P").fit(real).sample(20_000)
    assert synthetic.y.isin(real.y).all()
    below = [(synthetic.y < real.y.quantile(q)).mean() for q in (0.1, 0.5, 0.9)]
    assert below == pytest.approx([0.1, 0.5, 0.9], abs=0.015)
    assert synthetic.corr("spearman").x.y == pytest.approx(real.corr("spearman").x.y, abs=0.015)


def test_a_relationship_that_is_not_linear_is_lost():
    x = np.linspace(-1, 1, 1000)
    synthetic = create_synthesizer("P").fit(pd.DataFrame({"x": x, "y": x**2})).sample(5000)
    assert abs((synthetic.x**2).corr(synthetic.y)) < 0.05


@pytest.mark.parametrize("code", ["P", "PT"])
def test_separated_classes_and_collinear_terms_keep_their_relationships(code):
    rng = np.random.default_rng(0)
    x = rng.normal(size=1500)
    band = pd.Series(np.digitize(x, [-1, 0, 1])).map("band {}".format)
    real = pd.DataFrame({"x": x, "band": band, "copy": band, "sign": x > 0, "y": x + 1})
    real.loc[0, "copy"] = "once"
    synthetic = create_synthesizer(code).fit(real).sample(3000)
    assert (synthetic.band.str[-1].astype(int) == np.digitize(synthetic.x, [-1, 0, 1])).mean() > 0.9
    assert (synthetic.band == synthetic["copy"]).mean() > 0.95
    assert (synthetic.sign == (synthetic.x > 0)).mean() > 0.9
    assert (synthetic["copy"] == "once").mean() < 0.01
    assert synthetic.x.corr(synthetic.y) > 0.98


@pytest.mark.parametrize("code", ["P", "PT"])
def test_an_outlier_or_a_vast_scale_does_not_derail_a_logistic_fit(code):
    rng = np.random.default_rng(0)
    x = np.r_[400, rng.normal(size=2999)]
    kind = np.log(softmax(np.outer(x.clip(-9, 9), [-1, 0, 1]), 1)) + rng.gumbel(size=(3000, 3))
    real = pd.DataFrame({"x": x * 1e200, "kind": kind.argmax(axis=1).astype(str)})
    real["yes"] = rng.random(3000) < expit(2 * x)
    synthetic = create_synthesizer(code).fit(real).sample(20_000)

    def among_positive(frame):
        return [(frame.kind[frame.x > 0] == "2").mean(), frame.yes[frame.x > 0].mean()]

    # The pseudo-rows lie half a standard deviation out, which the outlier has stretched.
    assert among_positive(synthetic) == pytest.approx(among_positive(real), abs=0.05)


def test_a_table_wider_than_it_is_long_is_not_copied():
    real = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 60)))
    synthetic = create_synthesizer("P").fit(real).sample(200)
    agreement = (synthetic.to_numpy()[:, None] == real.to_numpy()).mean(axis=2)
    assert agreement.max() < 0.5
