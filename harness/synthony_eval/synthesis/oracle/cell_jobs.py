"""The jobs that measure a cell or a trial, and the versions that say when one is out of date.

A trial is a cheap stand-in for a cell, on fewer rows and with a tenth of the training.
"""

import copy
import inspect
import json
import random
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import partial
from itertools import product
from math import ceil

import numpy as np

from synthony_eval.files.resources import digest
from synthony_eval.synthesis.oracle.cells import TRIAL_ROWS, Cell, Size, Trial, Versions
from synthony_eval.synthesis.oracle.holdout import SPLIT_VERSION, split
from synthony_eval.synthesis.scores.definitions import SCORES_VERSION, TableScores
from synthony_eval.synthesis.synthesizers.base import ADDED_LATER, Synthesizer
from synthony_eval.synthesis.synthesizers.private.private_synthesizer import UndeclaredDomainWarning
from synthony_eval.synthesis.tables.table import Table, subsample
from synthony_eval.synthesis.workers.job import Begin, JobOutcome, Limits

# Far from the oracle's seeds, which count from 0: a trial shares no split or draw with a cell.
_TRIAL_SEEDS: dict[Size, int] = {"small": 1_000_001, "large": 1_000_002}
_TRIAL_STEPS_SHARE = 0.1
# Only the scores are ranked by. With all their digits the details would double a file's size.
_DETAIL_DIGITS = 4


@dataclass(frozen=True)
class CellJob:
    """All that is needed to measure one cell, in a form that can be sent to another process."""

    table: Table
    synthesizer: Synthesizer
    seed: int
    versions: Versions
    limits: Limits

    @property
    def key(self) -> tuple[str, str, int]:
        return self.table.name, self.synthesizer.name, self.seed

    def load(self) -> Callable[[Begin], TableScores]:
        from synthony_eval.synthesis.scores.table_scores import score_table

        def measure(begin: Begin) -> TableScores:
            train, held_out = split(self.table, self.seed)
            # A copy of its own, in case the synthesizer changes what it is given.
            given, _ = split(self.table, self.seed)
            _seed_global_generators(self.seed)
            begin("fit")
            # The oracle compares methods on tables that it can read, and claims no guarantee.
            with warnings.catch_warnings(action="ignore", category=UndeclaredDomainWarning):
                self.synthesizer.fit(given, seed=self.seed)
            begin("sample")
            synthetic = self.synthesizer.sample(len(train.frame))
            begin("score")
            is_trial = isinstance(self, TrialJob)
            return score_table(train, held_out, synthetic, self.seed, only_scores=is_trial)

        return measure

    def is_answered_by(self, record: Cell) -> bool:
        return record.versions == self.versions

    def record(self, outcome: JobOutcome) -> Cell:
        seconds, scored = outcome.phase_seconds, outcome.result or TableScores({}, {}, {})
        return Cell(
            table=self.table.name,
            synthesizer=self.synthesizer.name,
            seed=self.seed,
            status="failed" if outcome.failure else "ok",
            cpu_seconds=round(seconds.get("fit", 0) + seconds.get("sample", 0), 3),
            phase_seconds=seconds,
            peak_memory_mb=outcome.peak_memory_mb,
            scores=scored.scores,
            details={name: round(value, _DETAIL_DIGITS) for name, value in scored.details.items()},
            preservation=scored.preservation,
            versions=self.versions,
            failure=outcome.failure,
        )


@dataclass(frozen=True)
class TrialJob(CellJob):
    """The same for a trial, whose table and synthesizer are already shortened."""

    size: Size

    def record(self, outcome: JobOutcome) -> Trial:
        return Trial(**dict(super().record(outcome)), size=self.size)


def method_version(synthesizer: Synthesizer) -> str:
    """Return the declared version, with a hash of the settings and of a user's own code."""
    method = type(synthesizer)
    attributes = {key: value for key, value in vars(synthesizer).items() if key[0] != "_"}
    source = ""
    # A test holds the built-in ones to their versions. A user who edits a class seldom raises it.
    if not method.__module__.startswith("synthony_eval."):
        with suppress(OSError, TypeError):
            source = inspect.getsource(method)
    hashed = attributes | synthesizer.settings
    for field in fields(synthesizer):
        if field.metadata == ADDED_LATER and hashed[field.name] == field.default:
            del hashed[field.name]
    settings = json.dumps(hashed, sort_keys=True, default=repr)
    return f"{synthesizer.version}+{digest(settings + source)[:8]}"


def data_version(table: Table) -> str:
    """Return a hash of the rows, their kinds, the target and the way that they are split."""
    kinds = [table.kinds[name] for name in table.frame.columns]
    rows = table.frame.to_csv(index=False, lineterminator="\n")
    return digest(json.dumps([SPLIT_VERSION, table.target, kinds, rows], default=str))[:16]


def plan_cells(
    tables: Sequence[Table], synthesizers: Sequence[Synthesizer], seeds: int, limits: Limits
) -> list[CellJob]:
    """Return a job for every synthesizer on every table, with each seed."""
    methods = [(synthesizer, method_version(synthesizer)) for synthesizer in synthesizers]
    jobs = []
    for table in tables:
        versions = partial(Versions, scores=SCORES_VERSION, data=data_version(table))
        jobs += [
            CellJob(table, synthesizer, seed, versions(method=method), limits)
            for seed in range(seeds)
            for synthesizer, method in methods
        ]
    return jobs


def plan_trials(
    tables: Sequence[Table],
    synthesizers: Sequence[Synthesizer],
    limits: Limits,
    sizes: Sequence[Size] = tuple(TRIAL_ROWS),
) -> list[TrialJob]:
    """Return a job for every synthesizer on every table, at each size."""
    shortened, jobs = list(map(_shortened, synthesizers)), []
    for table, size in product(tables, sizes):
        seed = _TRIAL_SEEDS[size]
        cells = plan_cells([subsample(table, TRIAL_ROWS[size], seed)], shortened, 1, limits)
        jobs += [TrialJob(c.table, c.synthesizer, seed, c.versions, limits, size) for c in cells]
    return jobs


def _shortened(synthesizer: Synthesizer) -> Synthesizer:
    steps = synthesizer.settings.get("steps")
    if not isinstance(steps, int):
        return synthesizer
    short = copy.copy(synthesizer)
    vars(short)["steps"] = ceil(steps * _TRIAL_STEPS_SHARE)
    return short


def _seed_global_generators(seed: int) -> None:
    """Seed the generators that a user's synthesizer may draw from in place of its own."""
    # Every fork starts from the same state, so every seed would otherwise give the same draws.
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
