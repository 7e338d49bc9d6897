"""Every measure over a stream of releases. Nothing of a release is kept but a few sums."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np
import pandas as pd

from synthony_eval.assessment.coded_rows import Rows
from synthony_eval.assessment.combining_rules import Combination, some
from synthony_eval.assessment.distributions import Marginals
from synthony_eval.assessment.expressions import level_place
from synthony_eval.assessment.findings import (
    AssessmentFindings,
    ClassificationFinding,
    DivergenceFinding,
    PropensityFinding,
)
from synthony_eval.assessment.means import Means, Share
from synthony_eval.assessment.overlap import Rule
from synthony_eval.assessment.propensity import Propensity, logit_pmse, tree_pmse
from synthony_eval.assessment.regression import Regression
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.scores.columns import align
from synthony_eval.scores.fidelity import pairs, shapes
from synthony_eval.tables.profiles import Kind
from synthony_eval.tables.table import Table

# MERGED The oracle's scores for one release.

# Every synthetic and held-out row is measured against every real one.
MAX_SCORED_ROWS = 10_000


def oracle_scores(
    release: Rows, held_out: Rows | None, typed: Table, seed: int
) -> tuple[dict[str, float], dict[str, float]]:
    """The scores and their details. `typed` says whether the target is a class or a number."""
    kinds: dict[str, Kind] = {
        name: "numeric" if values.levels is None else "categorical"
        for name, values in release.columns.items()
    }
    target = None if typed.target is None else str(typed.target)
    if typed.target is not None and typed.kinds[typed.target] == "categorical":
        kinds[str(target)] = "categorical"
    real, synthetic = Table(_frame(release.real), kinds, typed.name, target), _frame(release)
    columns = align(real, real, synthetic)
    scores = {"shapes": shapes(columns), "pairs": pairs(columns)}
    if held_out is None:
        return scores, {}
    from synthony_eval.scores.table_scores import score_table

    test, synthetic = (
        frame.sample(MAX_SCORED_ROWS, random_state=seed) if len(frame) > MAX_SCORED_ROWS else frame
        for frame in (_frame(held_out), synthetic)
    )
    card = score_table(real, Table(test, kinds), synthetic, seed)
    return card.scores | scores, card.details


def _frame(rows: Rows) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: values.numbers
            if values.levels is None
            else pd.Categorical.from_codes(
                np.nan_to_num(values.numbers, nan=-1).astype(np.int64), pd.Index(values.levels)
            )
            for name, values in rows.columns.items()
        }
    )


Slow = Literal["pmse", "classification", "scores"]


@dataclass(frozen=True)
class AssessmentPlan:
    regressions: Sequence[str]
    shares: Sequence[str]
    references: Mapping[str, str]
    rule: Rule
    interactions: bool
    skip: Collection[Slow]
    seed: int


class Assessor:
    """Whatever is wrong with the plan is raised here, before any release is read."""

    def __init__(
        self, typed: Table, real: Rows, held_out: Rows | None, plan: AssessmentPlan
    ) -> None:
        self._typed, self._real, self._held_out, self._plan = typed, real, held_out, plan
        for name, level in plan.references.items():
            if name not in real.columns:
                raise unknown_name("column for a reference level", name, real.columns)
            if (levels := real.columns[name].levels) is not None:
                level_place(level, levels, name)
        self._models = [Regression(text, real, plan.references) for text in plan.regressions]
        self._fits = [Combination(model, plan.rule) for model in self._models]
        self._shares = [Combination(Share(condition, real), plan.rule) for condition in plan.shares]
        self._means = Combination(Means(real), plan.rule)
        self.marginals = Marginals(real)
        self._classification = None
        has_classes = typed.target is not None and typed.kinds[typed.target] == "categorical"
        if held_out and has_classes and "classification" not in plan.skip:
            from synthony_eval.assessment.classification import Classification

            self._classification = Classification(str(typed.target), real, held_out, seed=plan.seed)
        self._logit, self._tree, self._agreement = _Averages(), _Averages(), _Averages()
        self._scores, self._details = _Averages(), _Averages()
        self._tree_nulls: dict[int, float] = {}
        self._releases = self._rows = self._unconverged = 0

    def add(self, release: Rows) -> None:
        plan = self._plan
        self._releases += 1
        self._rows += release.size
        for combination in (*self._fits, *self._shares, self._means):
            combination.add(release)
        self.marginals.add(release)
        if "pmse" not in plan.skip:
            logit = logit_pmse(release, interactions=plan.interactions)
            tree = tree_pmse(release, plan.seed, expected=self._tree_nulls.get(release.size))
            self._tree_nulls[release.size] = tree.expected
            self._unconverged += not logit.converged
            self._logit.add(pmse=logit.pmse, expected=logit.expected)
            self._tree.add(pmse=tree.pmse, expected=tree.expected)
        if self._classification:
            self._agreement.add(**asdict(self._classification.measure(release)))
        if "scores" not in plan.skip:
            scores, details = oracle_scores(release, self._held_out, self._typed, plan.seed)
            self._scores.add(**scores)
            self._details.add(**details)

    def findings(self) -> AssessmentFindings:
        rule = self._plan.rule
        if not self._releases:
            raise InputError("There is no release to assess. Give a file, a folder or a DataFrame.")
        if rule.variance == "between" and self._releases < 2:
            raise InputError("The variance between releases needs two. Give more, or use raab.")
        divergence = self.marginals.finding()
        return AssessmentFindings(
            table=self._real.table.name,
            rows=self._real.size,
            releases=self._releases,
            release_rows=self._rows / self._releases,
            held_out_rows=self._held_out.size if self._held_out else None,
            variance=rule.variance,
            proper=rule.proper,
            clipped=rule.clip,
            regressions=list(map(Combination.of_regression, self._fits, self._models)),
            means=self._means.of_means(),
            shares=[share.quantities()[0] for share in self._shares],
            divergence=divergence,
            pmse=dict(self._propensities()),
            classification=self._classified(),
            scores=self._scores.means(),
            details=self._details.means(),
            notes=list(self._notes(divergence)),
        )

    def _propensities(self) -> Iterator[tuple[str, PropensityFinding]]:
        for model, averages in (("logit", self._logit), ("tree", self._tree)):
            if means := averages.means():
                mean = Propensity(means["pmse"], means["expected"])
                yield model, PropensityFinding(pmse=mean.pmse, ratio=mean.ratio)

    def _classified(self) -> ClassificationFinding | None:
        if not (model := self._classification):
            return None
        return ClassificationFinding(
            target=str(self._typed.target),
            test_rows=model.test_rows,
            majority_accuracy=model.majority_accuracy,
            real_accuracy=model.real_accuracy,
            **self._agreement.means(),
        )

    def _notes(self, divergence: DivergenceFinding) -> Iterator[str]:
        for column in divergence.columns:
            if column.new_levels:
                new = some(list(map(repr, column.new_levels)))
                yield f"{column.name} has levels that the real table lacks: {new}."
            if column.absent_levels:
                absent = some(list(map(repr, column.absent_levels)))
                yield f"{column.name} has real levels that no release holds: {absent}."
        for name, share in self.marginals.beyond_range().items():
            yield f"{name} is outside its real range in {share:.0%} of the synthetic rows."
        if names := self._real.table.columns("identifier"):
            yield f"Identifiers are not compared: {some(names)}."
        if self._unconverged:
            yield f"The logit pMSE's fit did not converge for {self._unconverged} of the releases."
        if self._details.means().get("held_out_copy_rate") == 1:
            yield (
                "Every held-out row equals a real one. If the synthesizer saw them, the figures "
                "that rest on them reward copying."
            )


class _Averages:
    """The mean of each named figure, over the releases that gave it."""

    def __init__(self) -> None:
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._counts: Counter[str] = Counter()

    def add(self, **figures: float) -> None:
        for name, figure in figures.items():
            self._sums[name] += figure
            self._counts[name] += 1

    def means(self) -> dict[str, float]:
        return {name: total / self._counts[name] for name, total in self._sums.items()}
