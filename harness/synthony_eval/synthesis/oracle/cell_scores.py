"""Measure one cell or trial, inside a worker: fit, sample and score."""

import random
import sys
import warnings

import numpy as np
import pandas as pd

from synthony_eval.synthesis.oracle.cell_jobs import CellJob, CellScores
from synthony_eval.synthesis.oracle.holdout import split
from synthony_eval.synthesis.scores.table_scores import four_scores, score_table
from synthony_eval.synthesis.synthesizers.private.private_synthesizer import UndeclaredDomainWarning
from synthony_eval.synthesis.tables.table import Table
from synthony_eval.synthesis.workers.job import Begin

_DETAIL_DIGITS = 4


def measure_cell(job: CellJob, begin: Begin) -> CellScores:
    scored = score_table(*_synthesize(job, begin), job.seed)
    # Only the scores are ranked by. With all their digits the details would double a file's size.
    details = {name: round(value, _DETAIL_DIGITS) for name, value in scored.details.items()}
    return CellScores(scored.scores, details, scored.preservation)


def measure_trial(job: CellJob, begin: Begin) -> CellScores:
    return CellScores(four_scores(*_synthesize(job, begin), job.seed), {}, {})


def _synthesize(job: CellJob, begin: Begin) -> tuple[Table, Table, pd.DataFrame]:
    """Fit and sample, and return the training, held-out and synthetic rows."""
    train, held_out = split(job.table, job.seed)
    # A copy of its own, in case the synthesizer changes what it is given.
    given, _ = split(job.table, job.seed)
    _seed_global_generators(job.seed)
    begin("fit")
    # The oracle compares methods on tables that it can read, and claims no guarantee.
    with warnings.catch_warnings(action="ignore", category=UndeclaredDomainWarning):
        job.synthesizer.fit(given, seed=job.seed)
    begin("sample")
    synthetic = job.synthesizer.sample(len(train.frame))
    begin("score")
    return train, held_out, synthetic


def _seed_global_generators(seed: int) -> None:
    """Seed the generators that a user's synthesizer may draw from in place of its own."""
    # Every fork starts from the same state, so every seed would otherwise give the same draws.
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
