"""`--sample`, `--case` and `--table` choose a run's cases, and all that follows honours them."""

from pathlib import Path

import pytest

import synthony_eval as api
from synthony_eval import InputError

pytestmark = pytest.mark.usefixtures("tiny_suite")


def test_a_sample_is_the_same_for_every_agent_and_complete_when_it_is_done(cli):
    done = cli("run", "--agent", "random", "knn", "--suite", "tiny", "--sample", 4, "--json")
    first, second = (api.read_run(run["path"]) for run in done.json["runs"])
    assert (done.code, first.summary.cases, first.summary.complete) == (0, 4, True)
    assert (first.header.sample, first.header.case_ids) == (4, second.header.case_ids)


def test_a_larger_sample_reuses_the_replies_of_a_smaller_one(provider):
    options = {"agent": "zero-shot", "suite": "tiny", "model": provider.settings()}
    api.run(**options, sample=3)
    [estimate] = api.estimate(**options, sample=5)
    assert (estimate.cases, estimate.cached, estimate.calls) == (5, 3, 2)


def test_a_sampled_run_resumes_and_scores_on_its_sample_alone():
    [run] = api.run(agent="heuristic", suite="tiny", sample=4, seed=3)
    predictions = {result.case: result.ranking for result in run.results}
    run.path.write_text("".join(run.path.read_text().splitlines(keepends=True)[:3]))
    [resumed] = api.resume(run)
    assert resumed.summary == run.summary
    assert api.score(run, suite="tiny").metrics == run.summary.metrics
    card = api.score(predictions, suite="tiny", sample=4, seed=3)
    assert (card.cases, card.metrics) == (4, run.summary.metrics)


def test_cases_and_tables_add_up_in_flags_and_in_a_file(cli):
    Path("e.yaml").write_text("{agents: random, suite: tiny, tables: t1, cases: [t0/privacy]}")
    flags = ("--agent", "random", "--suite", "tiny", "--table", "t1", "--case", "t0/privacy")
    for args in (["e.yaml"], flags):
        header = api.read_run(cli("run", *args, "--json").json["runs"][0]["path"]).header
        assert header.case_ids == ("t0/privacy", "t1/fidelity", "t1/privacy", "t1/utility")
        assert (header.only_cases, header.only_tables) == (("t0/privacy",), ("t1",))


def test_a_named_table_chooses_its_split():
    [run] = api.run(agent="random", suite="tiny", table="t4")
    assert (run.header.split, run.summary.cases) == ("train", 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample": 0}, "sample"),
        ({"table": "T4"}, "Did you mean 't4'"),
        ({"table": "t4", "split": "test"}, "Unknown table of this split"),
        ({"case": "t0/privcy"}, "Did you mean 't0/privacy'"),
    ],
)
def test_a_bad_choice_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        api.run(agent="random", suite="tiny", **options)


def test_a_run_file_takes_no_other_choice_of_cases():
    [run] = api.run(agent="random", suite="tiny")
    with pytest.raises(InputError, match="Leave out --sample"):
        api.score(run, sample=2)


def test_each_case_is_logged_with_its_family_and_fold(tiny_suite):
    tiny_suite.definition["tables"].remove("t5")
    tiny_suite.definition["derived"] = {"t5": {"source": "t4", "rows": 300}}
    tiny_suite.write()
    [run] = api.run(agent="random", suite="tiny", split="all", intent="privacy")
    logged = {result.table: (result.family, result.fold) for result in run.results}
    assert logged["t5"] == logged["t4"] == ("t4", 4)
    assert logged["t0"] == ("t0", 0)
