"""A suite with its measurements loaded: the source of cases and of their solutions."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, product
from pathlib import Path

from synthony_eval.benchmark.cases import (
    Case,
    Measurement,
    NamedCase,
    Ranking,
    Solution,
    SolvedCase,
    TableTrials,
    seed_from,
    shuffled,
)
from synthony_eval.benchmark.intents import Intent, find_intent
from synthony_eval.benchmark.scorer import Metrics, score_ranking
from synthony_eval.benchmark.solutions import best_fixed, remeasure, solve
from synthony_eval.benchmark.stored_results import Grid, build_grid, trials_by_table
from synthony_eval.benchmark.suites import MEASUREMENTS, TRIALS, Fold, Split, Suite, find_suite
from synthony_eval.errors import InputError, UnknownNameError, check_known
from synthony_eval.files.documents import names_from
from synthony_eval.files.resources import Resource, digest, read_file
from synthony_eval.synthesis.oracle import cells as stored
from synthony_eval.synthesis.tables.profiles import Profile


@dataclass(frozen=True)
class EvalCase:
    """A table and an intent under test, with the answer. An agent is given only its `case`."""

    table: str
    family: str
    intent: Intent
    profile: Profile
    fold: Fold
    solution: Solution
    measurements: Mapping[str, Measurement] = field(repr=False)
    fixed_order: Ranking | None
    """The order that did best on the fold's training tables, if it has any."""

    @cached_property
    def best_fixed(self) -> Metrics | None:
        return score_ranking(self.fixed_order, self.solution) if self.fixed_order else None

    @cached_property
    def remeasure(self) -> Metrics | None:
        return remeasure(self.measurements, self.intent)

    @property
    def measuring_seconds(self) -> float:
        """The CPU time of measuring every candidate once. A pilot's budget is a share of it."""
        return sum(measured.total_seconds for measured in self.measurements.values())

    @property
    def id(self) -> str:
        return f"{self.table}/{self.intent.name}"

    def case(self, seed: int, repeat: int) -> Case:
        """Return what the agent sees, with the candidates shuffled for this seed and repeat."""
        case_seed = seed_from(f"{seed}/{self.id}/{repeat}")
        candidates = shuffled(self.solution.ranking, f"shown/{case_seed}")
        return Case(self.profile, self.intent, candidates, case_seed, seed_from(f"{seed}/{repeat}"))


@dataclass(frozen=True)
class Benchmark:
    """A suite, the profiles of its tables, and what every candidate scored on each."""

    suite: Suite
    source: Resource
    measurement_files: tuple[Resource, ...]
    profiles: Mapping[str, Profile]
    grid: Grid
    _solved: dict[tuple[str, str], SolvedCase] = field(default_factory=dict, repr=False)
    _eval_cases: dict[tuple[str, ...], list[EvalCase]] = field(default_factory=dict, repr=False)

    @cached_property
    def sha256(self) -> str:
        """A hash of all that cases and solutions are made from, however the files spell it."""
        content = {table: self._hashed_content(table) for table in self.grid}
        return digest(json.dumps(content, sort_keys=True))

    @cached_property
    def trial_files(self) -> tuple[Resource, ...]:
        if not self.suite.trials:
            raise InputError(
                f"{self.source.label} has no trials for a pilot to look up. Add a line such as "
                "`trials: [trials.jsonl]`, and run `synthony-eval measure --trials --suite` on it."
            )
        try:
            return tuple(TRIALS.find(entry, self.source.path.parent) for entry in self.suite.trials)
        except UnknownNameError as error:
            raise InputError(
                f"{self.source.label}: {error} `synthony-eval measure --trials` writes a new one."
            ) from error

    @cached_property
    def trials(self) -> Mapping[str, TableTrials]:
        trials = (trial for file in self.trial_files for trial in stored.read_trials(file.path))
        return trials_by_table(trials, self.grid, self.profiles)

    @cached_property
    def trials_sha256(self) -> str:
        content = {
            table: [trial.model_dump() for trial in trials.values()]
            for table, trials in self.trials.items()
        }
        return digest(json.dumps(content, sort_keys=True))

    def intents(self, names: Sequence[str] = ()) -> tuple[Intent, ...]:
        """Return the intents of these names or weights, by default the suite's."""
        with names_from(None if names else self.source):
            intents = list(map(find_intent, names or self.suite.intents))
        return tuple({intent.name: intent for intent in intents}.values())

    def eval_cases(self, split: Split, intents: Sequence[Intent]) -> list[EvalCase]:
        """Return every case of a split, fold by fold."""
        key = split, *(intent.model_dump_json() for intent in intents)
        if key not in self._eval_cases:
            folds = self.suite.folds_of(split)
            self._eval_cases[key] = [case for f in folds for case in self._cases_of(f, intents)]
        return list(self._eval_cases[key])

    def _cases_of(self, fold: Fold, intents: Sequence[Intent]) -> Iterator[EvalCase]:
        orders = [best_fixed(self.solved(fold.training, [intent])) for intent in intents]
        for table, (intent, order) in product(fold.test, zip(intents, orders, strict=True)):
            family, profile = self.suite.family(table), self.profiles[table]
            solution = self._solve(table, intent).solution
            yield EvalCase(table, family, intent, profile, fold, solution, self.grid[table], order)

    def solved(
        self, tables: Sequence[str], intents: Sequence[Intent], *, trials: bool = False
    ) -> list[SolvedCase]:
        """Return these tables' cases with their answers, and with their trials if asked."""
        cases = [self._solve(table, intent) for table in tables for intent in intents]
        if trials:
            return [replace(case, trials=self.trials[case.table]) for case in cases]
        return cases

    def _solve(self, table: str, intent: Intent) -> SolvedCase:
        key = table, intent.model_dump_json()
        if key not in self._solved:
            measurements = self.grid[table]
            measured = measurements[self.suite.candidates[0]].scores
            if lacking := {*intent.weights, *intent.floors} - measured.keys():
                raise InputError(
                    f"The intent {intent.name} needs the {min(lacking)} score, which {table} "
                    "lacks. Measure the table with a --target, or choose another intent."
                )
            case = Case(self.profiles[table], intent, shuffled(measurements, table), seed=0)
            source = self.suite.family(table) if table in self.suite.derived else None
            self._solved[key] = SolvedCase(
                table, case, solve(measurements, intent), measurements, derived_from=source
            )
        return self._solved[key]

    def _hashed_content(self, table: str) -> dict[str, object]:
        # Measuring adds the traits to an older profile, whose runs must still resume.
        profile = self.profiles[table].model_dump(exclude={"traits"}, exclude_defaults=True)
        cells = {name: (m.seeds, m.preservation) for name, m in self.grid[table].items()}
        content = {"profile": profile, "test": table in self.suite.test_tables, "cells": cells}
        # These are left out where unset, so that a suite without them keeps its hash.
        optional = {
            "folds": self.suite.folds,
            "train_folds": self.suite.train_folds,
            "train": bool(self.suite.train),
            "family": table in self.suite.derived and self.suite.family(table),
        }
        return content | {key: value for key, value in optional.items() if value}


# A command often loads its suite again, as for the board after a run. The key is the files' hashes.
_last_loaded: dict[tuple[str, ...], Benchmark] = {}


def load_benchmark(name: str | Path) -> Benchmark:
    """Load the suite of this name or path. Raise `InputError` if its measurements are not whole."""
    suite, source = find_suite(name)
    with names_from(source):
        files = tuple(MEASUREMENTS.find(entry, source.path.parent) for entry in suite.measurements)
    beside = [stored.profiles_path(file.path) for file in files]
    profile_files = [read_file(path) for path in beside if path.exists()]
    key = tuple(file.sha256 for file in (source, *files, *profile_files))
    if key not in _last_loaded:
        grid = build_grid(suite, [cell for file in files for cell in stored.read_cells(file.path)])
        profiles = {t: p for file in files for t, p in stored.read_profiles(file.path).items()}
        if missing := [table for table in suite.all_tables if table not in profiles]:
            problem = f"{beside[-1]} has no profile of {missing[0]}."
            raise InputError(f"{problem} `synthony-eval measure` writes it.")
        _last_loaded.clear()
        _last_loaded[key] = Benchmark(suite, source, files, profiles, grid)
    # The copy shares the solved cases, and finds its trials anew.
    return replace(_last_loaded[key], source=source, measurement_files=files)


def cases(
    suite: str | Path = "standard",
    split: str | None = None,
    *,
    sample: int | None = None,
    seed: int = 0,
    repeat: int = 0,
) -> list[NamedCase]:
    """Return a suite's cases as `run` shows them, each with its `id`, `table` and `family`.

    They hold no answers. `score` scores your rankings of them.

    Args:
        suite: A suite's name or file.
        split: `test`, `train` or `all`. By default `test`, if the suite has one.
        sample: Only so many cases: those that `run` draws.
        seed: The run's seed, which fixes the sample and the shuffles.
        repeat: Which repeat's shuffles, counted from 0.

    Raises:
        InputError: The suite or the split is unknown, or the sample is below 1.
    """
    if sample is not None and sample < 1:
        raise InputError(f"A sample has at least 1 case, not {sample}.")
    benchmark = load_benchmark(suite)
    pool = benchmark.eval_cases(benchmark.suite.split(split), benchmark.intents())
    return [
        NamedCase(**vars(case.case(seed, repeat)), id=case.id, table=case.table, family=case.family)
        for case in choose_cases(pool, sample=sample, seed=seed)
    ]


def choose_cases(
    cases: Sequence[EvalCase],
    *,
    sample: int | None = None,
    seed: int = 0,
    case_ids: Sequence[str] = (),
    tables: Sequence[str] = (),
) -> list[EvalCase]:
    """Return the cases that `--case` and `--table` name, or all, and of those a `sample`."""
    check_known("case of this split", dict.fromkeys(case.id for case in cases), *case_ids)
    check_known("table of this split", dict.fromkeys(case.table for case in cases), *tables)
    if case_ids or tables:
        ids, names_of_tables = set(case_ids), set(tables)
        cases = [case for case in cases if case.id in ids or case.table in names_of_tables]
    if sample is None or sample >= len(cases):
        return list(cases)
    drawn = set(islice(_draws(cases, seed), max(sample, 0)))
    return [case for case in cases if case.id in drawn]


def _draws(cases: Sequence[EvalCase], seed: int) -> Iterator[str]:
    """Yield the cases' ids in the order in which a sample of any size draws them.

    Each round draws one case of every family, and each draw takes the rarest intent so far.
    """
    left, counts = {case.id: case for case in cases}, Counter[tuple[str, ...]]()
    places = {case_id: place for place, case_id in enumerate(shuffled(left, f"sample/{seed}"))}

    def groups(case: EvalCase) -> list[tuple[str, ...]]:
        return [(case.intent.name,), ("table", case.table), (case.family, case.intent.name)]

    def sort_key(case: EvalCase) -> list[int]:
        return [*(counts[group] for group in groups(case)), places[case.id]]

    while left:
        # No draw reorders the other families' cases of an intent, so one sort serves a round.
        queues: dict[str, dict[str, EvalCase]] = defaultdict(dict)
        for case in sorted(left.values(), key=sort_key):
            queues[case.intent.name].setdefault(case.family, case)
        while firsts := [next(iter(queue.values())) for queue in queues.values() if queue]:
            case = left.pop(min(firsts, key=sort_key).id)
            counts.update(groups(case))
            for queue in queues.values():
                queue.pop(case.family, None)
            yield case.id
