"""Derived tables, the splits that keep a family together, and even samples of cases."""

import hashlib
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import synthony_eval as api
from synthony_eval.benchmark.benchmark import choose_cases, load_benchmark
from synthony_eval.benchmark.cases import shuffled
from synthony_eval.benchmark.suites import find_suite
from synthony_eval.synthesis.tables.table import derive

SUITE = {"intents": ["privacy"], "candidates": ["CART", "SMOTE"], "measurements": ["own.jsonl"]}


def write_suite(**keys):
    Path("own.yaml").write_text(yaml.safe_dump(SUITE | keys))
    return "own.yaml"


@pytest.fixture
def people():
    """A catalogued table of 6,000 rows, to be read with `data_dir="."`."""
    values = np.random.default_rng(0).normal(size=(6000, 3)).cumsum(axis=1)
    pd.DataFrame(values, columns=["a", "b", "y"]).to_csv("people.csv", index=False)
    sha256 = hashlib.sha256(Path("people.csv").read_bytes()).hexdigest()
    entry = {"file": "people.csv", "url": "unused", "sha256": sha256, "format": "csv"}
    entry |= {"credit": "Made up.", "licence": "CC0", "target": "y"}
    Path("registry").mkdir()
    Path("registry/tables.yaml").write_text(yaml.safe_dump({"tables": {"people": entry}}))
    return api.load_table("people", data_dir=".")


def test_twins_differ_in_size_alone(people):
    small, large = (derive(people, "twin", rows=n, columns=(), seed=0) for n in (300, 5500))
    assert (len(small.frame), len(large.frame), small.kinds) == (300, 5500, people.kinds)
    assert set(small.frame["a"]) < set(large.frame["a"])


@pytest.mark.slow
def test_a_private_suite_of_derived_tables_is_measured_and_run(people):
    derived = {
        "narrow": {"source": "people", "rows": 60, "columns": ["b"], "seed": 7},
        "long": {"source": "people", "rows": 5100},
    }
    suite = write_suite(derived=derived)
    options = {"synthesizers": ["CART", "SMOTE"], "seeds": 1, "workers": 1, "data_dir": "."}
    assert api.measure_suite(suite, **options).measured == 4
    profiles = load_benchmark(suite).profiles
    assert [column.name for column in profiles["narrow"].column_summaries] == ["b", "y"]
    assert (profiles["narrow"].rows, profiles["long"].rows) == (60, 5100)
    [run] = api.run(agent="random", suite=suite)
    assert {result.table for result in run.results} == {"narrow", "long"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "tables is missing"),
        ({"derived": {"x": {"source": "peple"}}}, "line .*Did you mean 'people'"),
        ({"derived": {"x": {"source": "people", "columns": ["c"]}}}, "column of people 'c'"),
        ({"derived": {"people": {"source": "people"}}}, "both a derived table and a source"),
        ({"tables": ["people"], "train_folds": 2}, "greater number of folds"),
        ({"tables": ["people"], "test": ["people"], "folds": 3, "train_folds": 2}, "Keep one"),
        ({"tables": ["people"], "test": ["people"], "train": ["people"]}, "test and train both"),
        ({"tables": ["people"], "train": ["peple"]}, "train names 'peple'.*'people'"),
    ],
)
def test_a_faulty_suite_is_refused(people, keys, message):
    with pytest.raises(api.InputError, match=message):
        api.measure_suite(write_suite(**keys), data_dir=".")


def test_a_twin_follows_its_source_into_the_test_split():
    suite, _ = find_suite(
        write_suite(tables=["a", "b"], derived={"c": {"source": "a"}}, test=["a"])
    )
    [fold] = suite.folds_of("test")
    assert (fold.test, fold.training) == (("a", "c"), ("b",))


@pytest.mark.parametrize(
    ("name", "split", "families", "known"),
    [
        ("standard", "train", 28, None),
        ("standard", "test", 42, 56),
        ("standard", "all", 70, 56),
        ("extended", "train", 40, None),
        ("extended", "test", 100, 120),
        ("extended", "all", 140, 112),
    ],
)
def test_each_family_is_tested_once_and_never_learned_from(name, split, families, known):
    suite, _ = find_suite(name)
    tested = []
    for fold in suite.folds_of(split):
        own, learned = ({suite.family(t) for t in side} for side in (fold.test, fold.training))
        tested += own
        assert not own & learned
        if split == "train":
            assert not set(fold.training) & set(suite.test_tables)
        else:
            assert len(learned) == known
    assert len(tested) == len(set(tested)) == families


def test_extended_keeps_the_splits_of_standard_and_picks_no_family_by_hand():
    (standard, _), (extended, _) = find_suite("standard"), find_suite("extended")
    assert set(extended.test_tables) & set(standard.all_tables) == set(standard.test_tables)
    assert standard.derived.items() <= extended.derived.items()
    added = set(extended.tables) - set(standard.tables)
    assert added & set(extended.train) == set(shuffled(added, "folds")[:12])


def test_a_train_split_that_holds_nothing_back_says_so(cli, tiny_suite):
    del tiny_suite.definition["test"]
    outcome = cli(
        "run", "--agent", "random", "--suite", tiny_suite.write().name, "--split", "train"
    )
    assert outcome.code == 0
    assert outcome.err.count("--suite standard") == 1


@pytest.mark.slow
def test_a_sample_is_even_and_a_larger_one_holds_it():
    benchmark = load_benchmark("standard")
    cases = benchmark.eval_cases("test", benchmark.intents())
    smaller = set()
    for size in (7, 14, 42, 84, 100):
        sample = choose_cases(cases, sample=size)
        assert smaller < (smaller := {case.id for case in sample})
        assert len(sample) == size
        families = Counter(case.family for case in sample)
        intents = Counter(case.intent.name for case in sample)
        assert (len(families), len(intents)) == (min(size, 42), 7)
        assert max(families.values()) - min(families.values()) <= 1
        assert max(intents.values()) - min(intents.values()) <= 1
    assert choose_cases(cases, sample=14, seed=1) != choose_cases(cases, sample=14)
