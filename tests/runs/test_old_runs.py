"""A run file from before pair regret, families and folds gives them all when it is read."""

import json
import shutil

import pytest

import synthony_eval as api

pytestmark = pytest.mark.usefixtures("tiny_suite")

NEW_KEYS = {
    *("family", "fold", "traceback", "pair_regret", "skill", "version", "checksum"),
    *("tag", "note", "sample", "only_cases", "only_tables"),
}


def make_old(run, lines=None):
    def without_new_keys(record):
        return {key: value for key, value in record.items() if key not in NEW_KEYS}

    kept = run.path.read_text().splitlines()[:lines]
    old = (json.dumps(json.loads(line, object_hook=without_new_keys)) for line in kept)
    run.path.write_text("\n".join(old) + "\n")


@pytest.fixture
def run():
    [run] = api.run(agent="heuristic", suite="tiny", split="all")
    assert run.results
    return run


def test_with_its_suite_at_hand_it_reads_as_a_new_one(run, cli):
    make_old(run)
    before = run.path.read_bytes()
    old = api.read_run(run.path)
    assert old.summary == run.summary
    assert old.results == [result.model_copy(update={"checksum": None}) for result in run.results]
    assert run.path.read_bytes() == before
    skill = run.summary.metrics["skill"]
    assert cli("score", run.path, "--fail-under", f"skill={skill - 0.01}").code == 0
    assert cli("score", run.path, "--fail-under", f"skill={skill + 0.01}").code == 1


@pytest.mark.parametrize("suite", ["missing", "changed"])
def test_without_its_suite_it_has_pair_regret_but_no_skill(run, tiny_suite, suite):
    make_old(run)
    tiny_suite.cells[0]["scores"]["shapes"] += 0.1
    tiny_suite.write()
    if suite == "missing":
        shutil.rmtree("registry")
    old = api.read_run(run.path)
    assert old.summary.metrics == run.summary.metrics | {"skill": None}
    assert (old.results[0].family, old.results[0].fold) == ("t0", None)


def test_an_unfinished_one_resumes(run):
    make_old(run, lines=6)
    [resumed] = api.resume(run.path)
    assert resumed.summary == api.read_run(run.path).summary == run.summary


def test_a_run_of_another_version_of_its_agent_does_not_resume(run):
    header, first, *_ = run.path.read_text().splitlines(keepends=True)
    run.path.write_text(header.replace('"version":1', '"version":0') + first)
    with pytest.raises(api.InputError, match="version 0 of heuristic"):
        api.resume(run.path)
