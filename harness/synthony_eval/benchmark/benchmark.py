"""A suite with its measurements loaded: the source of cases, and of their solutions."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from synthony_eval.benchmark.cases import Case, Solution, SolvedCase, TableTrials, shuffled
from synthony_eval.benchmark.intents import Intent, find_intent
from synthony_eval.benchmark.scorer import Metrics, score_ranking
from synthony_eval.benchmark.solutions import best_fixed, remeasure, solve
from synthony_eval.benchmark.stored_results import Grid, build_grid, by_table
from synthony_eval.benchmark.suites import MEASUREMENTS, TRIALS, Fold, Split, Suite, find_suite
from synthony_eval.errors import InputError, UnknownNameError
from synthony_eval.files.documents import names_from
from synthony_eval.files.resources import Resource, digest
from synthony_eval.oracle.cells import profiles_path, read_cells, read_profiles, read_trials
from synthony_eval.tables.profiles import Profile


@dataclass(frozen=True)
class EvalCase:
    """A table and an intent under test. An agent gets its `case` and nothing else of it."""

    table: str
    intent: Intent
    profile: Profile
    fold: Fold
    solution: Solution
    best_fixed: Metrics | None
    remeasure: Metrics | None
    measuring_seconds: float
    """The CPU time of measuring every candidate once, which trials are a share of."""

    @property
    def id(self) -> str:
        return f"{self.table}/{self.intent.name}"

    def case(self, seed: int, repeat: int) -> Case:
        # 31 bits: the widest seed that every provider accepts.
        own_seed = int(digest(f"{seed}/{self.id}/{repeat}")[:8], 16) >> 1
        candidates = shuffled(self.solution.ranking, f"shown/{own_seed}")
        return Case(self.profile, self.intent, candidates, own_seed)


@dataclass(frozen=True)
class Benchmark:
    suite: Suite
    source: Resource
    measurement_files: tuple[Resource, ...]
    profiles: Mapping[str, Profile]
    grid: Grid
    _known: dict[tuple[str, str], SolvedCase] = field(default_factory=dict, repr=False)

    @cached_property
    def sha256(self) -> str:
        """Of all that cases and solutions are made from, however the files order or spell it.

        Not of the traits: measuring adds them to an older profile, and its runs must still resume.
        """
        content = {
            table: {
                "profile": self.profiles[table].model_dump(
                    exclude={"traits"}, exclude_defaults=True
                ),
                "test": table in self.suite.test,
                **({"folds": self.suite.folds} if self.suite.folds else {}),
                "cells": {name: (one.seeds, one.preservation) for name, one in row.items()},
            }
            for table, row in self.grid.items()
        }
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
        stored = (trial for file in self.trial_files for trial in read_trials(file.path))
        return by_table(stored, self.grid, self.profiles)

    @cached_property
    def trials_sha256(self) -> str:
        content = {t: [one.model_dump() for one in own.values()] for t, own in self.trials.items()}
        return digest(json.dumps(content, sort_keys=True))

    def intents(self, names: Sequence[str] = ()) -> tuple[Intent, ...]:
        """The intents of these names or weights; by default the suite's."""
        with names_from(None if names else self.source):
            intents = list(map(find_intent, names or self.suite.intents))
        return tuple({intent.name: intent for intent in intents}.values())

    def problems(self, split: Split, intents: Sequence[Intent]) -> list[EvalCase]:
        problems = []
        for fold in self.suite.folds_of(split):
            orders = {i.name: best_fixed(self.solved(fold.training, [i]), i) for i in intents}
            for test in self.solved(fold.test, intents):
                intent = test.case.intent
                fixed = orders[intent.name]
                problems.append(
                    EvalCase(
                        table=test.table,
                        intent=intent,
                        profile=test.case.profile,
                        fold=fold,
                        solution=test.solution,
                        best_fixed=score_ranking(fixed, test.solution) if fixed else None,
                        remeasure=remeasure(test.measurements, intent),
                        measuring_seconds=sum(m.total_seconds for m in test.measurements.values()),
                    )
                )
        return problems

    def solved(
        self, tables: Sequence[str], intents: Sequence[Intent], *, trials: bool = False
    ) -> list[SolvedCase]:
        cases = [self._solved(table, intent) for table in tables for intent in intents]
        return [replace(one, trials=self.trials[one.table]) for one in cases] if trials else cases

    def _solved(self, table: str, intent: Intent) -> SolvedCase:
        key = table, intent.model_dump_json()
        if key not in self._known:
            self._known[key] = self._solve(table, intent)
        return self._known[key]

    def _solve(self, table: str, intent: Intent) -> SolvedCase:
        measurements = self.grid[table]
        if lacking := intent.weights.keys() - measurements[self.suite.candidates[0]].scores.keys():
            raise InputError(
                f"The intent {intent.name} needs the {min(lacking)} score, which {table} lacks. "
                "Measure the table with a --target, or choose another intent."
            )
        case = Case(self.profiles[table], intent, shuffled(measurements, table), seed=0)
        return SolvedCase(table, case, solve(measurements, intent), measurements)


def load_benchmark(name: str | Path) -> Benchmark:
    suite, source = find_suite(name)
    with names_from(source):
        files = tuple(MEASUREMENTS.find(one, source.path.parent) for one in suite.measurements)
    grid = build_grid(suite, (cell for file in files for cell in read_cells(file.path)))
    profiles = {table: p for file in files for table, p in read_profiles(file.path).items()}
    if missing := [table for table in suite.tables if table not in profiles]:
        raise InputError(
            f"{profiles_path(files[-1].path)} has no profile of {missing[0]}. "
            "`synthony-eval measure` writes it."
        )
    return Benchmark(suite, source, files, profiles, grid)
