import json
import shutil
from pathlib import Path

import pytest

import synthony_eval as api
from synthony_eval import InputError

GOLD = {"a/privacy": ["x", "y", "z", "w"], "b/privacy": ["w", "z", "y", "x"]}


def test_predictions_are_scored_against_gold_rankings():
    card = api.score(dict.fromkeys(GOLD, GOLD["a/privacy"]), gold=GOLD)
    assert (card.cases, card.failed) == (2, 0)
    assert (card.metrics["top1_accuracy"], card.metrics["spearman"]) == (0.5, 0)
    assert card.metrics["regret"] is None


@pytest.mark.parametrize("second", [{}, {"b/privacy": None}, {"b/privacy": ["w", "z", "y"]}])
def test_a_missing_or_partial_prediction_stays_in_the_denominator(second):
    card = api.score({"a/privacy": GOLD["a/privacy"], **second}, gold=GOLD)
    assert (card.cases, card.failed, card.metrics["ndcg"]) == (2, 1, 0.5)
    assert list(card.faults) == ["b/privacy"]


def test_a_prediction_for_an_unknown_case_is_refused():
    with pytest.raises(InputError, match="Did you mean 'a/privacy'"):
        api.score({"a/privcy": ["x"]}, gold=GOLD)


def test_a_gold_ranking_with_a_repeat_is_refused():
    with pytest.raises(InputError, match="each once"):
        api.score({"a/b": ["x", "y"]}, gold={"a/b": ["x", "x"]})


@pytest.mark.parametrize("split", ["test", "train", "all"])
def test_a_runs_rankings_score_the_same_as_predictions_on_its_suite(tiny_suite, split):
    [run] = api.run(agent="heuristic", suite="tiny", split=split)
    predictions = {result.case: result.ranking for result in run.results}
    assert api.score(predictions, suite="tiny").metrics == run.summary.metrics
    assert api.score(run, suite="tiny").metrics == run.summary.metrics


def test_rankings_of_the_default_cases_are_scored_without_naming_their_suite():
    predictions = {case.id: case.candidates for case in api.cases(sample=12)}
    card = api.score(predictions, sample=12)
    assert (card.cases, card.failed) == (12, 0)


@pytest.mark.slow
def test_rankings_of_tables_that_only_extended_has_are_scored_on_it():
    predictions = {case.id: case.candidates for case in api.cases("extended", sample=12)}
    card = api.score(predictions, sample=12)
    assert (card.cases, card.failed) == (12, 0)


def test_weights_in_a_key_can_be_typed_in_any_order(tiny_suite):
    intent = "privacy=2,utility=1"
    [run] = api.run(agent="heuristic", suite="tiny", intent=intent)
    predictions = {f"{result.table}/{intent}": result.ranking for result in run.results}
    assert api.score(predictions, suite="tiny", intent=intent).metrics == run.summary.metrics


def test_a_run_file_alone_is_enough_to_score_it_again(tiny_suite):
    [run] = api.run(agent="random", suite="tiny", repeats=3)
    shutil.rmtree("registry")
    card = api.score(run.path)
    assert (card.cases, card.metrics) == (27, run.summary.metrics)


def test_files_saved_on_windows_score_the_same(tiny_suite):
    [run] = api.run(agent="random", suite="tiny")
    predictions = {result.case: result.ranking for result in run.results}
    Path("p.JSON").write_text(json.dumps(predictions, indent=1), "utf-16", newline="\r\n")
    Path("run.txt").write_text(run.path.read_text(), "utf-16", newline="\r\n")
    for file in ("p.JSON", "run.txt"):
        assert api.score(file, suite="tiny").metrics == run.summary.metrics


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["t0/privacy", "T1/privacy"], "line 3: Unknown case .*Did you mean 't1/privacy'"),
        (["t0/Privacy"], "line 2: Unknown intent .*Did you mean 'privacy'"),
        (["predictions"], "not of the form table/intent"),
        (["t0/privacy=2,utility=1", "t0/utility=1,privacy=2"], "given twice"),
    ],
)
def test_a_faulty_key_in_predictions_is_named_with_its_file(tiny_suite, keys, message):
    Path("p.json").write_text(json.dumps(dict.fromkeys(keys), indent=1))
    with pytest.raises(InputError, match=rf"^p\.json.*{message}"):
        api.score("p.json", suite="tiny")


def test_a_gold_ranking_that_is_not_a_list_is_named_with_its_file():
    Path("gold.json").write_text('{"a/b": "x, y"}')
    with pytest.raises(InputError, match=r"gold\.json: a/b: expected a list"):
        api.score({"a/b": ["x", "y"]}, gold="gold.json")


def test_a_run_with_more_repeats_than_its_header_says_is_refused(tiny_suite):
    [run] = api.run(agent="random", suite="tiny", repeats=2)
    run.path.write_text(run.path.read_text().replace('"repeats":2', '"repeats":1'))
    with pytest.raises(InputError, match="repeat 1, which its header does not list"):
        api.score(run.path)
