"""The committed oracle and trials are whole, and are what today's code would measure."""

from functools import cache

import pytest

import synthony_eval as api
from synthony_eval.benchmark.benchmark import load_benchmark
from synthony_eval.synthesis.oracle.cell_jobs import data_version, method_version, plan_trials
from synthony_eval.synthesis.oracle.cells import read_cells, read_trials
from synthony_eval.synthesis.oracle.holdout import cut
from synthony_eval.synthesis.scores.definitions import SCORES_VERSION
from synthony_eval.synthesis.tables.table import derive
from synthony_eval.synthesis.workers.job import Limits
from tests.conftest import ROOT


@cache
def extended():
    """It holds every table and file of the other suites."""
    return load_benchmark("extended")


@cache
def cells():
    return {one.key: one for file in extended().measurement_files for one in read_cells(file.path)}


@cache
def trials():
    return {one.key: one for file in extended().trial_files for one in read_trials(file.path)}


@pytest.mark.slow
def test_every_cell_and_trial_is_there_and_none_failed():
    assert [cell.status for cell in cells().values()] == ["ok"] * 262 * 12 * 3
    assert [trial.status for trial in trials().values()] == ["ok"] * 262 * 10 * 2
    assert not cells().keys() & trials().keys()
    assert all(profile.traits for profile in extended().profiles.values())


@pytest.mark.slow
def test_no_cell_is_out_of_date():
    for name, versions in {(cell.synthesizer, cell.versions.method) for cell in cells().values()}:
        assert versions == method_version(api.create_synthesizer(name))
    assert {one.versions.scores for one in (cells() | trials()).values()} == {SCORES_VERSION}


@pytest.mark.slow
def test_the_controls_are_at_the_two_ends_of_privacy():
    def privacy(name):
        return [cell.scores["privacy"] for cell in cells().values() if cell.synthesizer == name]

    # Where real rows repeat so often that a copy looks like chance, everything scores 1.
    assert {round(score, 9) for score in privacy("Identity")} <= {0, 1}
    assert sum(privacy("Identity")) / 786 < 0.05
    assert sum(privacy("Independent")) / 786 == pytest.approx(1, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["paper", "standard", "extended"])
def test_the_published_runs_are_of_this_oracle(suite):
    runs = list(map(api.read_run, (ROOT / "runs" / "published" / suite).glob("*.jsonl")))
    assert {run.header.oracle.sha256 for run in runs} == {load_benchmark(suite).sha256}
    assert all(run.summary.complete for run in runs)


@pytest.mark.slow
def test_the_tables_still_read_as_they_did(shared):
    suite = load_benchmark("standard").suite
    sources = {name: api.load_table(name, data_dir=shared / "tables") for name in suite.tables}
    for name in suite.all_tables:
        table = sources[suite.family(name)]
        if recipe := suite.derived.get(name):
            table = derive(table, name, **recipe.model_dump(exclude={"source"}))
        table = cut(table)
        assert data_version(table) == cells()[name, "CART", 0].versions.data
        stored, now = extended().profiles[name], api.profile(table)
        assert dict(now.meta_features) == pytest.approx(dict(stored.meta_features))
        assert dict(now.traits) == pytest.approx(dict(stored.traits), abs=2e-4)


@pytest.mark.slow
def test_no_trial_is_out_of_date(shared):
    table = api.load_table("insurance", data_dir=shared / "tables")
    methods = [api.create_synthesizer(name) for name in extended().suite.candidates]
    for job in plan_trials([table], methods, Limits(1, 1)):
        assert job.versions == trials()[job.key].versions


@pytest.mark.slow
def test_measuring_a_cell_again_gives_its_scores(shared):
    done = api.measure("penguins", synthesizers="CART", seeds=1, data_dir=shared / "tables")
    [cell] = done.cells
    # Another processor may settle a tie in a scoring model's tree the other way.
    assert cell.scores == pytest.approx(cells()[cell.key].scores, abs=0.01)
