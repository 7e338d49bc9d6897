import pytest

from synthony_eval import create_synthesizer, load_table
from synthony_eval.synthesis.oracle.holdout import split
from synthony_eval.synthesis.scores.columns import align
from synthony_eval.synthesis.scores.fidelity import pairs
from synthony_eval.synthesis.scores.utility import utility

pytest.importorskip("torch", reason="needs the [synth] extra")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "steps"), [("AutoDiff", 400), ("NFlow", 120), ("TabDDPM", 300), ("TVAE", 1500)]
)
def test_a_network_beats_independent_on_abalone(shared, name, steps):
    train, held_out = split(load_table("abalone", data_dir=shared / "tables"), seed=0)
    methods = create_synthesizer(name, steps=steps), create_synthesizer("Independent")
    ours, control = (
        align(train, held_out, method.fit(train).sample(len(train.frame))) for method in methods
    )
    assert pairs(ours) > pairs(control) + 0.3
    assert utility(ours, train.target, seed=0).score > 0.35
