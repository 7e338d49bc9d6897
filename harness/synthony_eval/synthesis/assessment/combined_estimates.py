"""Means, shares and regressions, each combined over the releases and compared with the real one."""

import math
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from synthony_eval.errors import InputError
from synthony_eval.synthesis.assessment.assessment_results import (
    FitProblem,
    MeansFinding,
    Quantity,
    QuantityInterval,
    RegressionFinding,
)
from synthony_eval.synthesis.assessment.coded_rows import CodedRows
from synthony_eval.synthesis.assessment.expressions import mask, truth
from synthony_eval.synthesis.assessment.overlap import (
    Estimates,
    OverlapRule,
    Z,
    finite,
    finite_or_none,
    overlaps,
    release_sums,
    usable,
)
from synthony_eval.synthesis.assessment.regression import Regression
from synthony_eval.synthesis.scores.columns import present
from synthony_eval.synthesis.tables.read.options import listed


class Means:
    """The mean of each numeric column.

    `wide` gives the intervals of Khan, Reje and Buchegger's code, which reach 1.96 standard
    deviations a side instead of standard errors, and so overlap whatever the release holds.
    """

    def __init__(self, real: CodedRows, *, wide: bool = False) -> None:
        self.names = tuple(real.table.columns("numeric"))
        self._wide = wide
        self.real = self.fit(real)

    def fit(self, rows: CodedRows) -> Estimates:
        means, variances = np.full((2, len(self.names)), np.nan)
        for place, name in enumerate(self.names):
            numbers = rows.columns[name].numbers
            if len(known := present(numbers)) > 1 and not rows.are_too_few(~np.isnan(numbers)):
                # Offsets from the first value give a constant column a variance of exactly 0.
                offsets = known - known[0]
                means[place] = known[0] + offsets.mean()
                variances[place] = offsets.var(ddof=1) / (1 if self._wide else len(known))
        return Estimates(finite(means), finite(variances), rows.size, rows.size)


class Share:
    """The share of rows that meet a condition, such as `smoke == "YES" given age > 60`.

    A row is not counted if a missing value leaves the condition unknown. A condition that cannot be
    read, or that applies to no real row, raises `InputError`.
    """

    def __init__(self, condition: str, real: CodedRows) -> None:
        self.names = (condition,)
        try:
            masked = mask(condition, real)
            self._trees = [masked.parse(p) for p in re.split(r"\bgiven\b", masked.text, maxsplit=1)]
            self.real = self.fit(real)
            if not self.real.used:
                raise InputError(f"it applies to no row of {real.table.name}.")
        except InputError as error:
            raise InputError(f"In the condition {condition!r}: {error}") from None

    def fit(self, rows: CodedRows) -> Estimates:
        holds, *given = (truth(tree, rows) for tree in self._trees)
        holds = np.where(given[0] == 1, holds, np.nan) if given else holds
        known = present(holds)
        is_withheld = rows.origin is None and any(rows.are_too_few(holds == x) for x in (0, 1))
        share = known.mean() if len(known) and not is_withheld else np.nan
        variance = share * (1 - share) / max(len(known), 1)
        return Estimates(finite([share]), finite([variance]), rows.size, len(known))


# A release has gaps of its own, so it uses a few rows more or fewer than the real table.
_USUAL_LOSS = 0.02


class CombinedEstimates:
    """One analysis over any number of releases, of which only running sums are kept."""

    def __init__(self, analysis: Regression | Means | Share, rule: OverlapRule) -> None:
        self._analysis, self._rule = analysis, rule
        self._totals = 0 * release_sums(analysis.real, analysis.real, rule)
        self._releases = self._rows_left_out = 0
        self._problems: Counter[str] = Counter()
        self._affected: dict[str, set[int]] = {"separation": set(), "not_estimable": set()}

    def add(self, release: CodedRows) -> None:
        """Fit the analysis to a release, and note what went wrong."""
        real, estimates = self._analysis.real, self._analysis.fit(release)
        self._totals += release_sums(real, estimates, self._rule)
        self._releases += 1
        usual = real.used / real.rows - _USUAL_LOSS * (real.used < real.rows)
        if estimates.used / estimates.rows < usual:
            self._problems["rows_left_out"] += 1
            self._rows_left_out += estimates.rows - estimates.used
        self._problems["not_converged"] += not estimates.converged
        wanted = set(np.flatnonzero(~np.isnan(usable(real, self._rule)[0])).tolist())
        absent = {place for place, value in enumerate(estimates.values) if value is None}
        for kind, places in (("separation", set(estimates.separated)), ("not_estimable", absent)):
            self._problems[kind] += bool(places & wanted)
            self._affected[kind] |= places & wanted

    def quantities(self) -> list[Quantity]:
        """Return each quantity's real and synthetic interval, and their overlap."""
        combined = overlaps(self._analysis.real, self._totals, self._rule)
        values, variances = usable(self._analysis.real, self._rule)
        return [
            Quantity(
                name=name,
                real=_interval(values[place], math.sqrt(variances[place])),
                synthetic=_interval(combined.values[place], combined.errors[place]),
                ci_overlap=finite_or_none(combined.overlaps[place]),
                releases=int(combined.releases[place]),
            )
            for place, name in enumerate(self._analysis.names)
        ]

    def of_means(self) -> MeansFinding:
        combined = overlaps(self._analysis.real, self._totals, self._rule)
        return MeansFinding(
            ci_overlap=finite_or_none(combined.mean),
            high_overlap_share=finite_or_none(combined.high_share),
            columns=self.quantities(),
        )

    def of_regression(self, model: Regression) -> RegressionFinding:
        combined = overlaps(model.real, self._totals, self._rule)
        return RegressionFinding(
            ci_overlap=finite_or_none(combined.mean),
            high_overlap_share=finite_or_none(combined.high_share),
            formula=model.formula,
            family=model.family,
            outcome=model.outcome,
            references=model.references,
            rows=model.real.used,
            coefficients=self.quantities(),
            problems=[*_real_problems(model), *self._release_problems()],
        )

    def _release_problems(self) -> Iterator[FitProblem]:
        effect = "Each is estimated from the other releases, and overlaps 0 if there are none."
        if self._releases == 1:
            effect = "Each overlaps 0."
        for kind, cause in (
            ("separation", "the outcome is separated, so there is no finite estimate of"),
            (
                "not_estimable",
                "a level is missing or terms are collinear, so there is no estimate of",
            ),
        ):
            if count := self._problems[kind]:
                names = [self._analysis.names[place] for place in sorted(self._affected[kind])]
                message = f"In {self._subset(count)} {cause} {listed(names)}. {effect}"
                yield FitProblem(kind=kind, releases=count, coefficients=names, message=message)
        if count := self._problems["not_converged"]:
            message = f"In {self._subset(count)} the fit did not converge, and is not used."
            yield FitProblem(kind="not_converged", releases=count, message=message)
        if count := self._problems["rows_left_out"]:
            message = (
                f"In {self._subset(count)} the fit leaves out more rows than in the real table, "
                f"{self._rows_left_out:,} in all. They hold a gap, a new level, or a value that "
                "a transform cannot take."
            )
            yield FitProblem(kind="rows_left_out", releases=count, message=message)

    def _subset(self, count: int) -> str:
        """Return words for `count` of the releases, such as "2 of 5 releases"."""
        return "the release" if self._releases == 1 else f"{count} of {self._releases} releases"


def _real_problems(model: Regression) -> Iterator[FitProblem]:
    real, effect = model.real, "Each is left out of the overlap."
    if model.rare_rows:
        message = (
            f"The fit leaves out {model.rare_rows:,} of the real rows, whose level or combination "
            "of levels fewer than five people hold. Its coefficient would disclose them."
        )
        yield FitProblem(kind="rows_left_out", releases=0, message=message)
    if not real.converged:
        message = "On the real table the fit did not converge, so nothing is compared."
        yield FitProblem(kind="not_converged", releases=0, message=message)
    if names := [model.names[place] for place in real.separated]:
        message = (
            "In the real table the outcome is separated, so there is no finite estimate of "
            f"{listed(names)}. {effect} "
            "Merge rare levels, or choose a commoner reference level."
        )
        yield FitProblem(kind="separation", releases=0, coefficients=names, message=message)
    if names := [n for n, value in zip(model.names, real.values, strict=True) if value is None]:
        message = f"In the real table other terms already determine {listed(names)}. {effect}"
        yield FitProblem(kind="not_estimable", releases=0, coefficients=names, message=message)


def _interval(estimate: float, error: float) -> QuantityInterval | None:
    if not math.isfinite(estimate + error):
        return None
    reach = Z * error
    return QuantityInterval(
        estimate=estimate, standard_error=error, low=estimate - reach, high=estimate + reach
    )
