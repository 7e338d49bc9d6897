"""A suite's stored cells and trials, checked and arranged for look-up.

A gap or a mix of versions would rank the wrong thing, so either is refused.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from statistics import fmean
from typing import Protocol

from synthony_eval.benchmark.cases import Measurement, TableTrials, TrialResult
from synthony_eval.benchmark.suites import Suite
from synthony_eval.errors import InputError, nearest
from synthony_eval.synthesis.oracle.cells import TRIAL_ROWS, Cell, Size, Trial
from synthony_eval.synthesis.scores.definitions import SCORES, Score
from synthony_eval.synthesis.tables.profiles import Profile

Grid = Mapping[str, Mapping[str, Measurement]]
"""Measurements by table, then by candidate."""


def build_grid(suite: Suite, stored: Sequence[Cell]) -> Grid:
    """Return the suite's cells as a complete grid. A failed cell takes its seed's worst scores."""
    tables = set(suite.all_tables)
    cells = {c.key: c for c in stored if c.table in tables and c.synthesizer in suite.candidates}
    seeds = sorted({seed for _, _, seed in cells}) or [0]
    wanted = list(product(suite.all_tables, suite.candidates, seeds))
    if missing := [key for key in wanted if key not in cells]:
        table, synthesizer, seed = missing[0]
        raise InputError(
            f"The suite lacks {len(missing)} of its {len(wanted)} cells, such as {synthesizer} on "
            f"{table} with seed {seed}. Run `synthony-eval measure --suite` on it first."
            f"{_hint(table, {cell.table for cell in stored}, suite.all_tables)}"
            f"{_hint(synthesizer, {cell.synthesizer for cell in stored}, suite.candidates)}"
        )
    _check_versions(cells.values(), "cells")

    grid = {}
    for table in suite.all_tables:
        rows = {name: [cells[table, name, seed] for seed in seeds] for name in suite.candidates}
        worst = [_worst_scores(column) for column in zip(*rows.values(), strict=True)]
        grid[table] = {name: _measurement(row, worst) for name, row in rows.items()}
    return grid


def _check_versions(cells: Iterable[Cell], kind: str) -> None:
    versions = defaultdict(set)
    for cell in cells:
        versions["the scores"].add(cell.versions.scores)
        versions[cell.synthesizer].add(cell.versions.method)
        versions[f"the table {cell.table}"].add(cell.versions.data)
    for what, distinct in versions.items():
        if len(distinct) > 1:
            flags = "--trials --suite" if kind == "trials" else "--suite"
            raise InputError(
                f"The suite's {kind} mix {len(distinct)} versions of {what}. "
                f"Run `synthony-eval measure {flags}` on it to bring them up to date."
            )


def _hint(name: str, measured: set[str], listed: Sequence[str]) -> str:
    close = None if name in measured else nearest(name, measured - set(listed))
    return f" Or did you mean {close!r} for {name!r}?" if close else ""


def _worst_scores(cells: Sequence[Cell]) -> dict[Score, float]:
    done = [cell.scores for cell in cells if cell.status == "ok"]
    if not done:
        raise InputError(
            f"Every candidate failed on {cells[0].table} with seed {cells[0].seed}, so it cannot "
            "be ranked. Measure it again, or take it out of the suite."
        )
    return {s: min(scores[s] for scores in done) for s in SCORES if all(s in d for d in done)}


def _measurement(cells: Sequence[Cell], worst: Sequence[Mapping[Score, float]]) -> Measurement:
    shared = [score for score in SCORES if all(score in seed for seed in worst)]
    capabilities = dict.fromkeys(key for cell in cells for key in cell.preservation)
    phases = dict.fromkeys(phase for cell in cells for phase in cell.phase_seconds)
    return Measurement(
        seeds=tuple(
            {score: (cell.scores if cell.status == "ok" else floor)[score] for score in shared}
            for cell, floor in zip(cells, worst, strict=True)
        ),
        preservation={
            key: fmean([cell.preservation[key] for cell in cells if key in cell.preservation])
            for key in capabilities
        },
        cpu_seconds=fmean([cell.cpu_seconds for cell in cells]),
        phase_seconds={p: fmean([cell.phase_seconds.get(p, 0) for cell in cells]) for p in phases},
        versions=cells[0].versions,
    )


class TrialRunner(Protocol):
    """Tries a candidate on the current case's table. An agent that takes one is a pilot."""

    async def run(self, synthesizer: str, size: Size) -> TrialResult: ...


class StoredTrials:
    """Looks up one case's trials, and keeps those that the agent took, to charge it for them."""

    def __init__(self, stored: TableTrials) -> None:
        self._stored = stored
        self.taken: dict[tuple[str, Size], TrialResult] = {}

    async def run(self, synthesizer: str, size: Size) -> TrialResult:
        if (synthesizer, size) not in self._stored:
            raise LookupError(f"There is no {size!r} trial of {synthesizer!r}.")
        return self.taken.setdefault((synthesizer, size), self._stored[synthesizer, size])


def trials_by_table(
    stored: Iterable[Trial], grid: Grid, profiles: Mapping[str, Profile]
) -> Mapping[str, TableTrials]:
    """Return a trial of each size for every table and candidate of the grid."""
    trials = {(trial.table, trial.synthesizer, trial.size): trial for trial in stored}
    wanted = [(table, *pair) for table in grid for pair in product(grid[table], TRIAL_ROWS)]
    if missing := [key for key in wanted if key not in trials]:
        table, synthesizer, _ = missing[0]
        raise InputError(
            f"The suite lacks {len(missing)} of its {len(wanted)} trials, such as {synthesizer} on "
            f"{table}. Run `synthony-eval measure --trials --suite` on it first."
        )
    for size in TRIAL_ROWS:
        _check_versions((trials[key] for key in wanted if key[2] == size), "trials")
    results: dict[str, dict[tuple[str, Size], TrialResult]] = {table: {} for table in grid}
    for table, name, size in wanted:
        tried, measured = trials[table, name, size].versions, grid[table][name].versions
        # Shortened settings and subsampled rows always hash differently, and are not compared.
        if measured and not (
            tried.scores == measured.scores
            and tried.method.partition("+")[0] == measured.method.partition("+")[0]
            and (tried.data == measured.data or profiles[table].rows > TRIAL_ROWS[size])
        ):
            raise InputError(
                f"The trials of {name} on {table} are of another version than its cells. Run "
                "`synthony-eval measure --suite` on the suite, with and without --trials."
            )
        results[table][name, size] = TrialResult.of(trials[table, name, size])
    return results
