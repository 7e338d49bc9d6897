from rich.console import Console

from synthony_eval.cli.measure_commands import show_cells
from synthony_eval.synthesis.oracle.cells import Trial
from tests.tiny_suite import made_up_trials


def test_trials_of_two_sizes_are_not_averaged(capsys):
    trials = [Trial(**record) for record in made_up_trials("t0") if record["synthesizer"] == "CART"]
    Console().print(show_cells(trials))
    lines = [line for line in capsys.readouterr().out.splitlines() if "CART" in line]
    assert len(lines) == 2
    for line, trial in zip(lines, trials, strict=True):
        assert f"CART, {trial.size}" in line
        assert f"{trial.scores['pairs']:.3f}" in line
