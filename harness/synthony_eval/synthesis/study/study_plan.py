"""Turn a study's definition into jobs. Every mistake is reported before any release is drawn."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import PositiveInt

from synthony_eval.errors import InputError, unknown_name
from synthony_eval.files.documents import validate
from synthony_eval.files.resources import Resource, digest
from synthony_eval.synthesis.assessment.classification import Classification, ClassifierRecipe
from synthony_eval.synthesis.oracle.cell_jobs import data_version, method_version
from synthony_eval.synthesis.study.study_definition import (
    StudyDefinition,
    TableDefinition,
    check_columns,
    find_definition,
    prepare_table,
)
from synthony_eval.synthesis.study.study_jobs import (
    HELD_OUT,
    JOBS_VERSION,
    SEEN,
    Analyses,
    StudyJob,
)
from synthony_eval.synthesis.synthesizers.base import Synthesizer
from synthony_eval.synthesis.synthesizers.methods import VARIANTS, create_synthesizer
from synthony_eval.synthesis.tables.table import Table
from synthony_eval.synthesis.workers.job import Limits

Names = str | Sequence[str] | None

_RELEASES_PER_JOB = 10
_MAX_CLASSES = 50


@dataclass(frozen=True)
class TablePlan:
    """One prepared table of a study, with its analyses and each variant's synthesizer."""

    table: Table
    definition: TableDefinition
    analyses: Analyses
    synthesizers: Mapping[str, Synthesizer]


@dataclass(frozen=True)
class StudyPlan:
    """A study, narrowed to the tables, variants and pool that were asked for."""

    definition: StudyDefinition
    source: Resource
    pool: int
    tables: Sequence[TablePlan]

    @property
    def sizes(self) -> list[int]:
        """The values of m that the pool allows."""
        return sorted({m for m in (*self.definition.m, self.compare_at) if m <= self.pool})

    @property
    def compare_at(self) -> int:
        """The m at which variants are compared."""
        return min(self.definition.compare_at, self.pool)

    def jobs(self, limits: Limits) -> list[StudyJob]:
        """Return the jobs, in which every variant gets ten releases before any gets more.

        A study that is cut short then has a whole, smaller pool.
        """
        jobs = [job for planned in self.tables for job in self._jobs(planned, limits)]
        return sorted(jobs, key=lambda job: job.releases.start)

    def _jobs(self, planned: TablePlan, limits: Limits) -> Iterator[StudyJob]:
        table, definition, seed = planned.table, planned.definition, self.definition.seed
        levels = [values.levels for values in planned.analyses.real.columns.values()]
        shared = [JOBS_VERSION, data_version(table), levels, seed]
        for code, synthesizer in planned.synthesizers.items():
            basis = [*shared, method_version(synthesizer)]
            for name, numbers, asked in self._tasks(definition, code):
                version = digest(json.dumps([basis, asked]))[:16]
                yield StudyJob(
                    table, definition, code, name, synthesizer, seed, numbers, version, limits
                )

    def _tasks(self, table: TableDefinition, code: str) -> Iterator[tuple[str, range, object]]:
        """Yield the name of each of a variant's jobs, its releases, and what it asks of them."""
        numbers = range(self.pool)
        # A share's name is only a caption, and changing it should cost nothing.
        asked = [table.regressions, [*table.shares.values()], table.distributions]
        for start in numbers[::_RELEASES_PER_JOB]:
            yield f"releases-{start + 1}", numbers[start : start + _RELEASES_PER_JOB], asked
        if (classifier := table.classification) and not is_selective(code):
            recipe = classifier.model_dump(exclude={"releases"})
            for name in (HELD_OUT, SEEN):
                yield name, numbers[: classifier.releases], recipe


def plan_study(
    name: str | Path, tables: Names, variants: Names, pool: int | None, data_dir: str | Path | None
) -> StudyPlan:
    """Read a study and prepare its tables, or raise `InputError`. See `run_study`."""
    definition, source = find_definition(name)
    pool = definition.pool if pool is None else validate(pool, PositiveInt, "pool")
    chosen = {key: definition.tables[key] for key in _narrow("table", [*definition.tables], tables)}
    known = [code for entry in chosen.values() for code in entry.codes]
    wanted = _narrow("variant", known, variants)
    plans = []
    for key, entry in chosen.items():
        if codes := [code for code in entry.codes if code in wanted]:
            try:
                table = prepare_table(key, entry, source.path.parent, data_dir)
                plans.append(_plan_table(table, entry, codes))
            except InputError as error:
                raise InputError(f"{source.label}, table {key}: {error}") from None
    return StudyPlan(definition, source, pool, plans)


def is_selective(code: str) -> bool:
    """Return whether a variant predicts each column from chosen columns only."""
    return code in VARIANTS and VARIANTS[code].selective


def _narrow(kind: str, known: Sequence[str], asked: Names) -> list[str]:
    """Return the known names that were asked for, in any case, or all if none was."""
    names = [asked] if isinstance(asked, str) else asked or known
    for name in names:
        if name.casefold() not in map(str.casefold, known):
            raise unknown_name(f"{kind} of the study", name, known)
    return [name for name in known if name.casefold() in map(str.casefold, names)]


def _plan_table(table: Table, definition: TableDefinition, codes: Sequence[str]) -> TablePlan:
    check_columns(definition.order, table.kinds, "order")
    for column, partners in definition.predictors.items():
        check_columns({column, *partners}, table.kinds, "predictors")
    analyses = Analyses(table, definition)
    if definition.classification:
        target = definition.classification.target
        if target in table.kinds and table.frame[target].nunique() > _MAX_CLASSES:
            raise InputError(
                f"{target!r} has over {_MAX_CLASSES} values, too many to classify. "
                f"Group them under `levels`, or write cut({target}, [10, 20])."
            )
        Classification(ClassifierRecipe(target=target, trees=1), analyses.real, analyses.real)
    synthesizers = {code: _synthesizer(code, definition) for code in codes}
    return TablePlan(table, definition, analyses, synthesizers)


def _synthesizer(code: str, definition: TableDefinition) -> Synthesizer:
    names = VARIANTS[code].open_settings if code in VARIANTS else ()
    if "order" in names and not definition.order:
        raise InputError(f"{code} visits the columns in your own order. List them under `order`.")
    settings = {name: value for name in names if (value := getattr(definition, name))}
    return create_synthesizer(code, **settings)
