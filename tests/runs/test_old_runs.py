"""Run files of every release open whole, resume and verify.

The samples whose names hold a commit were written by that release, against a scripted server.
"""

import json
import shutil
from pathlib import Path

import pytest

import synthony_eval as api
from tests.conftest import ROOT

pytestmark = pytest.mark.usefixtures("tiny_suite")

FORMATS = ROOT / "tests/formats"
SAMPLES = sorted(FORMATS.glob("run-*.jsonl"))
UNFINISHED = [path for path in SAMPLES if "unfinished" in path.name]
FINISHED = [path for path in SAMPLES if path not in UNFINISHED]
NEW_KEYS = {
    *("family", "fold", "traceback", "pair_regret", "skill", "version", "checksum"),
    *("tag", "note", "sample", "only_cases", "only_tables"),
}


def make_old(run, lines=None):
    def without_new_keys(record):
        return {key: value for key, value in record.items() if key not in NEW_KEYS}

    kept = run.path.read_text().splitlines()[:lines]
    old = (json.dumps(json.loads(line, object_hook=without_new_keys)) for line in kept)
    run.path.write_text("\n".join(old).replace('"format": 2', '"format": 1', 1) + "\n")


@pytest.fixture
def run():
    [run] = api.run(agent="heuristic", suite="tiny", split="all")
    assert run.results
    return run


def test_with_its_suite_a_first_release_run_reads_as_a_new_one(run, cli):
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


def lines_of(path, kind):
    lines = map(json.loads, path.read_text().splitlines())
    return [line for line in lines if line["type"] == kind]


def lost(stored, read, key=""):
    """The keys whose stored values are not in what was read."""
    if not isinstance(read, dict | list | str | float | int | None):
        read = read.model_dump(mode="json")
    if isinstance(stored, dict) and isinstance(read, dict):
        return {k for name, value in stored.items() for k in lost(value, read.get(name), name)}
    return set() if stored == (pytest.approx(read) if isinstance(read, float) else read) else {key}


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_a_stored_run_opens_whole_and_scores_as_it_did(sample):
    run, [header] = api.read_run(sample), lines_of(sample, "header")
    assert lost(header, run.header) <= {"results_first"}
    for stored, call in zip(lines_of(sample, "call"), run.calls(), strict=True):
        is_old_and_cached = header["format"] == 1 and call.reply.cached
        assert lost(stored, call) == ({"cost"} if is_old_and_cached else set())
    cases = {(line["case"], line["repeat"]): line for line in lines_of(sample, "case")}
    assert len(run.results) == len(cases)
    for result in run.results:
        assert not lost(cases[result.slot], result)
        assert result.status == "unanswered" or result.metrics.pair_regret is not None
    summary = lines_of(sample, "summary")[-1]
    assert not lost(summary, run.summary)
    assert not lost(summary["metrics"], api.score(sample).metrics)


@pytest.mark.slow
def test_every_finished_stored_run_is_verified():
    verdicts = api.verify(FINISHED, progress=False).runs
    assert {run.path.name: run.problems for run in verdicts} == {p.name: [] for p in FINISHED}


@pytest.mark.slow
@pytest.mark.parametrize("sample", UNFINISHED, ids=lambda path: path.stem)
def test_an_unfinished_stored_run_resumes_without_paying_twice_and_is_verified(sample, provider):
    path = Path(shutil.copy(sample, "run.jsonl"))
    before = api.read_run(path)
    [run] = api.resume(path, api_base=provider.url, progress=False)
    assert (run.summary.complete, provider.count) == (True, 2)
    assert run.results[0] == before.results[0]
    assert path.read_bytes().startswith(sample.read_bytes())
    # One case had a reply before the stop, and goes on from there.
    assert len(provider.requests[0].messages) != len(provider.requests[1].messages)
    assert run.summary.spend.cost == pytest.approx(before.summary.spend.cost + 2 * 0.00014)
    assert api.verify(path, progress=False).runs[0].problems == []


@pytest.mark.slow
def test_a_models_pilot_run_resumes_although_its_budget_is_forecast_anew(provider):
    lines = (FORMATS / "run-1-1053a4c-agentic-pilot.jsonl").read_text().splitlines(keepends=True)
    Path("run.jsonl").write_text("".join(lines[:3]))
    [run] = api.resume("run.jsonl", api_base=provider.url, progress=False)
    assert (run.summary.complete, provider.count) == (True, 1)
    assert api.verify("run.jsonl", progress=False).runs[0].problems == []


def test_an_old_cached_reply_has_an_unknown_cost_and_date():
    run = api.read_run(FORMATS / "run-1-1053a4c-prose.jsonl")
    facts = {(reply.cached, reply.cost, reply.created) for reply in run.replies}
    assert facts == {(True, None, None), (False, 0.00014, run.header.created)}
    assert run.summary.spend.cost == pytest.approx(3 * 0.00014)
