"""Measure tables x synthesizers x seeds into a measurements file, doing only what it lacks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import cloudpickle
from pydantic import PositiveInt

from synthony_eval.errors import InputError
from synthony_eval.files.documents import validate
from synthony_eval.reports import parts
from synthony_eval.reports.console import show_log
from synthony_eval.reports.reportable import Reportable
from synthony_eval.synthesis.oracle.cell_jobs import CellJob, plan_cells, plan_trials
from synthony_eval.synthesis.oracle.cells import Cell, Trial, add_profiles, read_cells, read_trials
from synthony_eval.synthesis.oracle.holdout import cut
from synthony_eval.synthesis.scores.definitions import SCORES
from synthony_eval.synthesis.synthesizers.base import Synthesizer
from synthony_eval.synthesis.synthesizers.methods import CANDIDATES, CONTROLS, create_synthesizer
from synthony_eval.synthesis.synthesizers.sequential.sequential_synthesizer import (
    SequentialSynthesizer,
)
from synthony_eval.synthesis.tables.load import Source, load_table
from synthony_eval.synthesis.tables.stress import profile
from synthony_eval.synthesis.tables.table import Table
from synthony_eval.synthesis.workers.job import choose_limits
from synthony_eval.synthesis.workers.loop import choose_executor, run_missing_jobs

Tables = Source | Sequence[Source] | Mapping[str, Source]
Method = str | Synthesizer | type[Synthesizer]
Methods = Method | Sequence[Method]

_MIN_ROWS = 10


@dataclass(frozen=True, repr=False)
class Measurements(Reportable):
    """The cells that were asked for, whether they were measured now or before."""

    path: Path
    cells: tuple[Cell, ...]
    measured: int
    """How many of them this call measured."""

    @property
    def failed(self) -> tuple[Cell, ...]:
        return tuple(cell for cell in self.cells if cell.status == "failed")

    def as_dict(self) -> dict[str, Any]:
        """Return the cells as `--json` prints them."""
        return {
            "path": str(self.path),
            "measured": self.measured,
            "failed": len(self.failed),
            "cells": [cell.model_dump(mode="json") for cell in self.cells],
        }

    def report(self) -> parts.Report:
        """Return the means over the seeds that worked, then each failure."""
        by_name = defaultdict(list)
        for cell in self.cells:
            size = f", {cell.size}" if isinstance(cell, Trial) else ""
            by_name[cell.table, cell.synthesizer + size].append(cell)
        rows = []
        for names, cells in by_name.items():
            by_score = ([c.scores[name] for c in cells if name in c.scores] for name in SCORES)
            means = (f"{fmean(scores):.3f}" if scores else "-" for scores in by_score)
            rows.append([*names, *means, f"{fmean(cell.cpu_seconds for cell in cells):.1f}"])
        notes = [
            f"{cell.table}, {cell.synthesizer}, seed {cell.seed} failed in {cell.failure.phase}: "
            f"{cell.failure.message}"
            for cell in self.cells
            if cell.failure
        ]
        if notes:
            notes.append("Add --retry-failed to measure the failed cells again.")
        if any(cell.scores and "utility" not in cell.scores for cell in self.cells):
            notes.append("Utility needs a column to predict: name one with --target.")
        figures = parts.figure_columns(*SCORES, "CPU s")
        grid = parts.Table(["table", "synthesizer", *figures], rows)
        return parts.Report([grid, *map(parts.Sentence, notes)], title="Measurements")


def measure(
    tables: Tables,
    *,
    synthesizers: Methods | None = None,
    seeds: int = 3,
    trials: bool = False,
    target: str | None = None,
    data_dir: str | Path | None = None,
    out: str | Path | None = None,
    reuse: Sequence[str | Path] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    device: str | None = None,
    time_limit: float = 1800,
    memory_limit: float = 4096,
    retry_failed: bool = False,
    progress: bool = True,
) -> Measurements:
    """Fit, sample and score each synthesizer on each table, with seeds 0 to `seeds` - 1.

    A table is a catalogue name, a path or a DataFrame; a mapping gives each a name. A synthesizer
    is a built-in one's name, a class or an instance; the default is the ten and the two controls.
    `device` goes to the named ones that use torch. On a cluster, only the workers need to have it.

    Each cell is appended to `out` (measurements.jsonl) as it ends, and is not measured again while
    it is up to date. One that raises, or passes `time_limit` seconds or `memory_limit` MB, is
    recorded as failed. Cells of the files in `reuse` count too, unless a later file or `out` holds
    the same cell.

    With `trials`, measure instead the quick trials that agents of the `pilot` track look up. They
    have seeds of their own, leave out the controls, and go to trials.jsonl.

    Cells run on `workers` processes, or on the Dask cluster whose scheduler has this address.
    A mistake in any argument raises `InputError` before a cell is measured.
    """
    seeds = validate(seeds, PositiveInt, "seeds")
    executor = choose_executor(workers, scheduler)
    limits = choose_limits(time_limit, memory_limit)
    chosen = _choose_tables(tables, target, data_dir)
    if synthesizers is None:
        synthesizers = CANDIDATES if trials else (*CANDIDATES, *CONTROLS)
    elif isinstance(synthesizers, str) or not isinstance(synthesizers, Sequence):
        synthesizers = [synthesizers]
    methods = [_synthesizer(method, device) for method in synthesizers]
    _check_unique_names("synthesizer", methods, "Leave one out, or set its `name`")
    if scheduler is None:
        for method in methods:
            method.check_device()
    jobs: Sequence[CellJob]
    if trials:
        jobs = plan_trials(chosen, methods, limits)
    else:
        for table, synthesizer in product(chosen, methods):
            if isinstance(synthesizer, SequentialSynthesizer):
                synthesizer.check_columns(table)
        jobs = plan_cells(chosen, methods, seeds, limits)
    path = Path(out or ("trials.jsonl" if trials else "measurements.jsonl")).expanduser()
    read, noun = (read_trials, "trials") if trials else (read_cells, "cells")

    def read_stored() -> Iterable[Cell]:
        cells = {cell.key: cell for file in (*reuse, path) for cell in read(Path(file))}
        if not trials:
            add_profiles(path, {table.name: profile(table) for table in chosen})
        return cells.values()

    heading = f"Measuring {{}} {noun}"
    with show_log(progress):
        cells, measured = run_missing_jobs(
            jobs, path, read_stored, executor, retry_failed=retry_failed, heading=heading
        )
    return Measurements(path, tuple(cells), measured)


def _choose_tables(tables: Tables, target: str | None, data_dir: str | Path | None) -> list[Table]:
    """Load the tables as cells see them: typed, named and cut."""
    load = partial(load_table, target=target, data_dir=data_dir)
    if isinstance(tables, Mapping):
        chosen = [replace(cut(load(source)), name=name) for name, source in tables.items()]
    else:
        chosen = [cut(load(one)) for one in ([tables] if isinstance(tables, Source) else tables)]
    _check_unique_names("table", chosen, "Rename one, or pass {name: table}")
    for table in chosen:
        check_measurable(table)
    return chosen


def _synthesizer(method: Method, device: str | None) -> Synthesizer:
    if isinstance(method, str):
        built_in = create_synthesizer(method)
        uses_device = device and "device" in built_in.settings
        return create_synthesizer(method, device=device) if uses_device else built_in
    synthesizer = method() if isinstance(method, type) else method
    if not isinstance(synthesizer, Synthesizer):
        raise InputError(
            f"{method!r} is not a synthesizer. Give a built-in one's name, "
            "or a subclass of Synthesizer or an instance of it."
        )
    try:
        cloudpickle.dumps(synthesizer)
    except Exception as error:
        raise InputError(
            f"{synthesizer.name} cannot be sent to a worker process: {error}. "
            "Open files, connections and locks in `_fit`, not before."
        ) from error
    return synthesizer


def _check_unique_names(kind: str, named: Sequence[Table | Synthesizer], way_out: str) -> None:
    if not named:
        raise InputError(f"There is nothing to measure. Name at least one {kind}.")
    [(name, count)] = Counter(each.name for each in named).most_common(1)
    if count > 1:
        raise InputError(f"Two {kind}s are named {name!r}, so their cells would mix. {way_out}.")


def check_measurable(table: Table) -> None:
    """Raise `InputError` unless synthetic copies of the table can be scored."""
    if len(table.frame) < _MIN_ROWS:
        raise InputError(
            f"{table.name} has {len(table.frame)} rows, and scoring needs at least {_MIN_ROWS}."
        )
    if not table.columns("numeric", "categorical", "date"):
        raise InputError(f"{table.name} has only identifiers, so there is nothing to score.")
    if table.target is not None and table.frame[table.target].nunique() < 2:
        raise InputError(
            f"{table.name}: the target {table.target!r} has fewer than two different values. "
            "Choose another target."
        )
