"""From a definition to jobs. Every mistake is reported before any release is drawn."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import PositiveInt

from synthony_eval.assessment.classification import Classification, Recipe
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.files.documents import validate
from synthony_eval.files.resources import Resource, digest
from synthony_eval.oracle.cell_jobs import data_version, method_version
from synthony_eval.study.definition import Definition, Subject, find_definition
from synthony_eval.study.preparation import check_columns, prepare
from synthony_eval.study.study_jobs import (
    HELD_OUT,
    JOBS_VERSION,
    SEEN,
    Analyses,
    AnalysisJob,
    ClassificationJob,
    StudyJob,
)
from synthony_eval.synthesizers.base import Synthesizer
from synthony_eval.synthesizers.methods import VARIANTS, create_synthesizer
from synthony_eval.tables.table import Table
from synthony_eval.workers.job import Limits

Names = str | Sequence[str] | None

_BATCH = 10
_MAX_CLASSES = 50


@dataclass(frozen=True)
class Part:
    """One table of a study, ready for its releases."""

    table: Table
    subject: Subject
    analyses: Analyses
    synthesizers: Mapping[str, Synthesizer]


@dataclass(frozen=True)
class StudyPlan:
    definition: Definition
    source: Resource
    pool: int
    parts: Sequence[Part]

    @property
    def sizes(self) -> list[int]:
        """The values of m that the pool allows."""
        return sorted({m for m in (*self.definition.m, self.compare_at) if m <= self.pool})

    @property
    def compare_at(self) -> int:
        return min(self.definition.compare_at, self.pool)

    def jobs(self, limits: Limits) -> list[StudyJob]:
        """Ten releases of everything, then ten more, so that a study cut short has a whole pool."""
        jobs = [job for part in self.parts for job in self._jobs(part, limits)]
        return sorted(jobs, key=lambda job: job.releases.start)

    def _jobs(self, part: Part, limits: Limits) -> Iterator[StudyJob]:
        table, seed, questions = part.table, self.definition.seed, part.subject.questions
        levels = [values.levels for values in part.analyses.real.columns.values()]
        shared = [JOBS_VERSION, data_version(table), levels, seed]
        for code, synthesizer in part.synthesizers.items():
            basis = [*shared, method_version(synthesizer)]
            # A share's name is only a caption, and changing it should cost nothing.
            asked = [questions.regressions, [*questions.shares.values()], questions.distributions]
            for start in range(0, self.pool, _BATCH):
                name, numbers = f"releases-{start + 1}", range(self.pool)[start : start + _BATCH]
                version = _hash(basis, asked)
                yield AnalysisJob(
                    table, code, name, synthesizer, seed, numbers, version, limits, questions
                )
            if (classifier := part.subject.classification) and not is_selective(code):
                numbers = range(min(classifier.releases, self.pool))
                version = _hash(basis, classifier.model_dump(exclude={"releases"}))
                for name in (HELD_OUT, SEEN):
                    yield ClassificationJob(
                        table, code, name, synthesizer, seed, numbers, version, limits, classifier
                    )


def plan_study(
    name: str | Path, tables: Names, variants: Names, pool: int | None, data_dir: str | Path | None
) -> StudyPlan:
    definition, source = find_definition(name)
    pool = definition.pool if pool is None else validate(pool, PositiveInt, "pool")
    chosen = {key: definition.tables[key] for key in _narrow("table", [*definition.tables], tables)}
    known = [code for subject in chosen.values() for code in subject.codes]
    wanted = _narrow("variant", known, variants)
    parts = []
    for key, subject in chosen.items():
        if codes := [code for code in subject.codes if code in wanted]:
            try:
                table = prepare(key, subject, source.path.parent, data_dir)
                parts.append(_part(table, subject, codes))
            except InputError as error:
                raise InputError(f"{source.label}, table {key}: {error}") from None
    return StudyPlan(definition, source, pool, parts)


def is_selective(code: str) -> bool:
    return code in VARIANTS and VARIANTS[code].selective


def _narrow(kind: str, known: Sequence[str], asked: Names) -> list[str]:
    names = [asked] if isinstance(asked, str) else asked or known
    for name in names:
        if name.casefold() not in map(str.casefold, known):
            raise unknown_name(f"{kind} of the study", name, known)
    return [name for name in known if name.casefold() in map(str.casefold, names)]


def _part(table: Table, subject: Subject, codes: Sequence[str]) -> Part:
    check_columns(subject.order, table.kinds, "order")
    for column, partners in subject.predictors.items():
        check_columns({column, *partners}, table.kinds, "predictors")
    analyses = Analyses(table, subject.questions)
    if subject.classification:
        target = subject.classification.target
        if target in table.kinds and table.frame[target].nunique() > _MAX_CLASSES:
            raise InputError(
                f"{target!r} has over {_MAX_CLASSES} values, too many to classify. "
                f"Group them under `levels`, or write cut({target}, [10, 20])."
            )
        Classification(target, analyses.real, analyses.real, Recipe(trees=1))
    return Part(table, subject, analyses, {code: _synthesizer(code, subject) for code in codes})


def _synthesizer(code: str, subject: Subject) -> Synthesizer:
    settings = VARIANTS[code].open_settings if code in VARIANTS else ()
    if "order" in settings and not subject.order:
        raise InputError(f"{code} visits the columns in your own order. List them under `order`.")
    return create_synthesizer(
        code, **{name: value for name in settings if (value := getattr(subject, name))}
    )


def _hash(*parts: object) -> str:
    return digest(json.dumps(parts))[:16]
