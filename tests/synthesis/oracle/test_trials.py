from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import synthony_eval as api
from synthony_eval.synthesis.oracle.cell_jobs import plan_trials
from synthony_eval.synthesis.oracle.cells import read_trials
from synthony_eval.synthesis.workers.job import Limits
from tests.synthesis.workers.inline import inline_jobs


@dataclass(kw_only=True, eq=False)
class Resampler(api.Synthesizer):
    steps: int = 95

    def _fit(self, table, rng):
        self._rows = table.frame

    def _sample(self, rows, rng):
        return self._rows.sample(rows, replace=True, random_state=rng)


def made_up(rows, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, 2)).cumsum(axis=1)
    return pd.DataFrame(values, columns=["x", "y"])


def test_a_trial_has_fewer_rows_a_tenth_of_the_steps_and_no_seed_of_the_oracles():
    whole = Resampler()
    small, large = plan_trials([api.load_table(made_up(1200))], [whole], Limits(1, 1))
    assert (len(small.table.frame), len(large.table.frame)) == (1000, 1200)
    assert (small.synthesizer.steps, whole.steps) == (10, 95)
    assert 1000 < small.seed < large.seed


@pytest.mark.slow
@inline_jobs()
def test_own_tables_and_synthesizers_make_a_suite_that_a_pilot_is_evaluated_on():
    tables = {name: made_up(60, seed) for seed, name in enumerate("abc")}
    options = {"synthesizers": ["CART", Resampler], "workers": 1, "progress": False}
    api.measure(tables, seeds=1, **options)
    assert api.measure(tables, trials=True, **options).measured == 12
    assert api.measure(tables, trials=True, **options).measured == 0
    assert {trial.size for trial in read_trials(Path("trials.jsonl"))} == {"small", "large"}

    Path("mine.yaml").write_text(
        "tables: [a, b, c]\nintents: [privacy]\ncandidates: [CART, Resampler]\n"
        "measurements: [measurements.jsonl]\ntrials: [trials.jsonl]\nfolds: 3"
    )
    Path("lavish.yaml").write_text("strategy: pilot\nsettings: {budget: 10}")
    [run] = api.run(agent="lavish.yaml", suite="mine.yaml")
    assert [result.ranking[0] for result in run.results] == ["CART"] * 3
    tried = {trial.synthesizer for result in run.results for trial in result.trials}
    assert tried
    assert tried <= {"CART", "Resampler"}
