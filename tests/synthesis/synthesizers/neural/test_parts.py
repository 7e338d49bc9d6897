"""The transforms and the training loop that the networks share."""
# ruff: noqa: E402

import numpy as np
import pytest
from scipy import stats

torch = pytest.importorskip("torch", reason="needs the [synth] extra")

from synthony_eval import SynthonyError
from synthony_eval.synthesis.synthesizers.neural.networks import (
    LevelSoftmax,
    train,
)
from synthony_eval.synthesis.synthesizers.neural.neural_synthesizer import repeatable
from synthony_eval.synthesis.synthesizers.neural.transforms import (
    MixedNumber,
    NormalScores,
    Quantiles,
)
from synthony_eval.synthesis.synthesizers.neural.tvae import fit_modes

CPU = torch.device("cpu")
_rng = np.random.default_rng(0)
COLUMNS = {
    "two peaks": _rng.normal(_rng.choice([-20, 20], 1000), 1),
    "mostly zero": np.where(_rng.random(1000) < 0.9, 0, _rng.lognormal(8, 1, 1000)),
    "up to 1e32": 10 ** _rng.uniform(-9, 32, 1000),
    "only masses": _rng.choice([1.0, 2.0, 7.0], 1000),
    "one stray": np.r_[np.zeros(999), 5],
}
every_column = pytest.mark.parametrize("values", COLUMNS.values(), ids=COLUMNS)


@pytest.fixture(autouse=True)
def _seeded():
    with repeatable(0, CPU):
        yield


def test_softmax_and_cross_entropy_match_torchs_column_by_column():
    sizes = [2, 7, 1, 30]
    levels, logits = LevelSoftmax(sizes), 4 * torch.randn(50, sum(sizes))
    codes, parts = levels.any(50), logits.split(sizes, 1)
    shares = torch.cat([part.softmax(1) for part in parts], 1)
    losses = [
        torch.nn.functional.cross_entropy(part, column, reduction="none")
        for part, column in zip(parts, codes.T, strict=True)
    ]
    torch.testing.assert_close(levels.softmax(logits), shares)
    torch.testing.assert_close(
        levels.cross_entropy(levels.weights(logits), codes), torch.stack(losses, 1)
    )


def test_extreme_logits_give_finite_shares():
    shares = LevelSoftmax([2, 2]).softmax(torch.tensor([[1e4, -1e4, -1e4, -1e4]]))
    assert shares[0].tolist() == pytest.approx([1, 0, 0.5, 0.5])


def test_levels_are_drawn_as_often_as_their_shares():
    levels, shares = LevelSoftmax([2, 3]), torch.tensor([0.9, 0.1, 0.25, 0.0, 0.75])
    drawn = levels.one_hot(levels.draw(shares.expand(20_000, -1))).mean(0)
    assert drawn.tolist() == pytest.approx(shares.tolist(), abs=0.01)
    assert drawn[3] == 0


@every_column
def test_normal_scores_are_normal_whatever_the_ties_and_lead_back_to_the_values(values):
    scores = NormalScores(values[:, None], CPU).draw(torch.arange(len(values)))
    assert stats.kstest(scores[:, 0], "norm").statistic < 0.05
    assert (Quantiles(values[:, None]).nearest(scores)[:, 0] == values).mean() > 0.998


def test_numbers_between_the_training_values_are_new_but_a_point_mass_is_exact():
    values = COLUMNS["mostly zero"]
    drawn = Quantiles(values[:, None]).between(torch.randn(5000, 1))[:, 0]
    assert (drawn == 0).mean() == pytest.approx((values == 0).mean(), abs=0.02)
    assert np.isin(drawn[drawn > 0], values).mean() < 0.05


@every_column
def test_modes_and_offsets_lead_back_to_the_values(values):
    column, modes, offsets = fit_modes(values, np.random.default_rng(0))
    assert np.abs(offsets).max() < 1
    restored = column.restore(modes, offsets)
    assert np.isclose(restored, values, rtol=1e-6, atol=1e-12 * column.scale).mean() > 0.99


def test_separate_peaks_never_share_a_mode():
    values = COLUMNS["two peaks"]
    _, modes, _ = fit_modes(values, np.random.default_rng(0))
    assert not set(modes[values < 0]) & set(modes[values > 0])


@every_column
def test_a_dummy_and_a_score_lead_back_to_the_values(values):
    number = MixedNumber(values)
    np.testing.assert_allclose(number.join(*number.split(values)), values, rtol=1e-3, atol=1e-6)


def test_training_takes_its_steps_and_visits_every_row_equally():
    line, seen = torch.nn.Linear(1, 1), []
    x = torch.linspace(-1, 1, 30)[:, None]

    def loss(chosen):
        seen.append(chosen)
        return (line(x[chosen]) - (3 * x[chosen] + 1)).square().mean()

    train(line, loss, rows=30, steps=150, rate=0.2, batch=40)
    assert torch.cat(seen).bincount().tolist() == [200] * 30
    assert [line.weight.item(), line.bias.item()] == pytest.approx([3, 1], abs=0.01)


def test_training_that_diverges_is_an_error():
    line = torch.nn.Linear(1, 1)
    with pytest.raises(SynthonyError, match="diverged"):
        train(line, lambda _: line(torch.tensor([torch.nan])).sum(), rows=1, steps=2, rate=0.1)
