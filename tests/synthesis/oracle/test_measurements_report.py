from pathlib import Path

from synthony_eval.synthesis.oracle.cells import Trial
from synthony_eval.synthesis.oracle.measure import Measurements
from tests.tiny_suite import made_up_trials


def test_trials_of_two_sizes_are_not_averaged_in_the_terminal_or_a_notebook():
    trials = [Trial(**record) for record in made_up_trials("t0") if record["synthesizer"] == "CART"]
    measured = Measurements(Path("trials.jsonl"), tuple(trials), 0)
    lines = [line for line in str(measured).splitlines() if "CART" in line]
    assert len(lines) == 2
    for line, trial in zip(lines, trials, strict=True):
        assert f"CART, {trial.size}" in line
        assert f"{trial.scores['pairs']:.3f}" in line
    assert measured._repr_html_().count('<tr class="row"') == 2
