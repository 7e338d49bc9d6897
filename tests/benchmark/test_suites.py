from collections import Counter

import pytest

import synthony_eval as api
from synthony_eval import InputError, Registry
from synthony_eval.benchmark.benchmark import load_benchmark
from synthony_eval.benchmark.registry import REGISTRIES, calibrate
from synthony_eval.benchmark.suites import find_suite
from synthony_eval.files.documents import read_document


def run_on(tiny_suite, **options):
    """Write the suite as it now is, and run an agent on it."""
    [run] = api.run(agent="random", suite=tiny_suite.write().name, progress=False, **options)
    return run


@pytest.mark.parametrize(("split", "tables"), [("test", 3), ("train", 4), ("all", 7)])
def test_a_table_is_tested_once_and_never_on_both_sides(split, tables):
    suite, _ = find_suite("paper")
    folds = suite.folds_of(split)
    assert list(Counter(t for fold in folds for t in fold.test).values()) == [1] * tables
    assert not any(set(fold.test) & set(fold.training) for fold in folds)


def test_the_train_split_never_learns_from_a_test_table():
    suite, _ = find_suite("paper")
    assert not any(set(fold.training) & set(suite.test) for fold in suite.folds_of("train"))


def test_a_grid_with_a_gap_is_not_ranked(tiny_suite):
    tiny_suite.cells.pop()
    with pytest.raises(InputError, match="lacks 1 of its 180 cells, such as TVAE on t5"):
        run_on(tiny_suite)


@pytest.mark.parametrize("part", ["method", "scores", "data"])
def test_mixed_versions_are_not_ranked(tiny_suite, part):
    tiny_suite.cells[0]["versions"][part] = "other"
    with pytest.raises(InputError, match="mix 2 versions"):
        run_on(tiny_suite)


def test_a_failed_cell_takes_the_worst_scores_of_its_table_and_seed(tiny_suite):
    failed, *rest = [c for c in tiny_suite.cells if (c["table"], c["seed"]) == ("t0", 0)]
    failed.update(status="failed", scores={})
    row = load_benchmark(tiny_suite.write().name).grid["t0"][failed["synthesizer"]]
    assert row.seeds[0] == {s: min(c["scores"][s] for c in rest) for s in rest[0]["scores"]}


def test_the_oracles_hash_follows_the_scores_and_not_the_order_of_lines(tiny_suite):
    before = run_on(tiny_suite).header.oracle.sha256
    tiny_suite.cells.reverse()
    assert run_on(tiny_suite).header.oracle.sha256 == before
    tiny_suite.cells[0]["scores"]["pairs"] += 1e-6
    assert run_on(tiny_suite).header.oracle.sha256 != before


def test_an_intent_needs_its_scores(tiny_suite):
    for cell in tiny_suite.cells:
        del cell["scores"]["utility"]
    assert len(run_on(tiny_suite, intent="privacy").results) == 3
    with pytest.raises(InputError, match="--target"):
        run_on(tiny_suite)


def test_each_case_and_repeat_has_its_own_fair_shuffle(tiny_suite):
    benchmark = load_benchmark("tiny")
    problem = benchmark.eval_cases("test", benchmark.intents())[0]
    assert problem.case(0, 0) == problem.case(0, 0)
    assert problem.case(0, 0).candidates != problem.case(1, 0).candidates
    firsts = Counter(problem.case(0, repeat).candidates[0] for repeat in range(2000))
    assert len(firsts) == 10
    assert all(150 < count < 250 for count in firsts.values())


def test_calibration_reads_a_level_from_the_tables_under_that_stress(tiny_suite):
    for cell in tiny_suite.cells:
        stressed = tiny_suite.profiles[cell["table"]]["stress"]["skew"]["stressed"]
        cell["preservation"] = {"skew": 0.6 if stressed else 1.0, "correlation": 0.8}
    benchmark = load_benchmark(tiny_suite.write().name)
    published = read_document(REGISTRIES.find("published"), Registry)
    solved = benchmark.solved(["t0", "t1"], benchmark.intents())

    entry = calibrate(published, solved).synthesizers["AIM"]

    levels = {"skew": 2, "correlation": 3}
    assert dict(entry.levels) == dict(published.synthesizers["AIM"].levels) | levels
    own = [benchmark.grid[table]["AIM"].scores["utility"] for table in ("t0", "t1")]
    assert entry.scores["utility"] == pytest.approx(sum(own) / 2)


def test_the_wide_suite_tests_each_table_once_in_five_equal_folds():
    suite, _ = find_suite("wide")
    folds = suite.folds_of(suite.split(None))
    assert [(len(fold.test), len(fold.training)) for fold in folds] == [(14, 56)] * 5
    assert sorted(table for fold in folds for table in fold.test) == sorted(suite.tables)
    assert not any(set(fold.test) & set(fold.training) for fold in folds)


def test_other_folds_make_another_oracle(tiny_suite):
    before = run_on(tiny_suite).header.oracle.sha256
    tiny_suite.definition["folds"] = 2
    assert run_on(tiny_suite).header.oracle.sha256 != before
