"""One analysis combined over a stream of releases, and what went wrong in which of them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from synthony_eval.assessment.coded_rows import Rows
from synthony_eval.assessment.findings import (
    FitProblem,
    MeansFinding,
    Quantity,
    QuantityInterval,
    RegressionFinding,
)
from synthony_eval.assessment.means import Means, Share
from synthony_eval.assessment.overlap import Rule, Z, overlaps, sums, usable
from synthony_eval.assessment.regression import Regression

_NAMES_SHOWN = 5
# A release has gaps of its own, so it uses a few rows more or fewer than the real table.
_USUAL_LOSS = 0.02


class Combination:
    """Keeps running sums of the estimates, and no release."""

    def __init__(self, analysis: Regression | Means | Share, rule: Rule) -> None:
        self._analysis, self._rule = analysis, rule
        self._totals = 0 * sums(analysis.real, analysis.real, rule)
        self._releases = self._lost = 0
        self._troubled: Counter[str] = Counter()
        self._places: dict[str, set[int]] = {"separation": set(), "not_estimable": set()}

    def add(self, release: Rows) -> None:
        real, found = self._analysis.real, self._analysis.fit(release)
        self._totals += sums(real, found, self._rule)
        self._releases += 1
        usual = real.used / real.rows - _USUAL_LOSS * (real.used < real.rows)
        if found.used / found.rows < usual:
            self._troubled["rows_left_out"] += 1
            self._lost += found.rows - found.used
        self._troubled["not_converged"] += not found.converged
        wanted = set(np.flatnonzero(~np.isnan(usable(real, self._rule)[0])).tolist())
        absent = {place for place, value in enumerate(found.values) if value is None}
        for kind, places in (("separation", set(found.separated)), ("not_estimable", absent)):
            self._troubled[kind] += bool(places & wanted)
            self._places[kind] |= places & wanted

    def quantities(self) -> list[Quantity]:
        found = overlaps(self._analysis.real, self._totals, self._rule)
        values, variances = usable(self._analysis.real, self._rule)
        return [
            Quantity(
                name=name,
                real=_interval(values[place], math.sqrt(variances[place])),
                synthetic=_interval(found.values[place], found.errors[place]),
                ci_overlap=known(found.overlaps[place]),
                releases=int(found.releases[place]),
            )
            for place, name in enumerate(self._analysis.names)
        ]

    def of_means(self) -> MeansFinding:
        found = overlaps(self._analysis.real, self._totals, self._rule)
        return MeansFinding(
            ci_overlap=known(found.mean),
            high_overlap_share=known(found.high_share),
            columns=self.quantities(),
        )

    def of_regression(self, model: Regression) -> RegressionFinding:
        found = overlaps(model.real, self._totals, self._rule)
        return RegressionFinding(
            ci_overlap=known(found.mean),
            high_overlap_share=known(found.high_share),
            formula=model.formula,
            family=model.family,
            outcome=model.outcome,
            references=model.references,
            rows=model.real.used,
            coefficients=self.quantities(),
            problems=[*_real_problems(model), *self._release_problems()],
        )

    def _release_problems(self) -> Iterator[FitProblem]:
        fate = "Each is estimated from the other releases, and overlaps 0 if there are none."
        if self._releases == 1:
            fate = "Each overlaps 0."
        for kind, cause in (
            ("separation", "the outcome is separated, so there is no finite estimate of"),
            (
                "not_estimable",
                "a level is missing or terms are collinear, so there is no estimate of",
            ),
        ):
            if count := self._troubled[kind]:
                names = [self._analysis.names[place] for place in sorted(self._places[kind])]
                message = f"In {self._which(count)} {cause} {some(names)}. {fate}"
                yield FitProblem(kind=kind, releases=count, coefficients=names, message=message)
        if count := self._troubled["not_converged"]:
            message = f"In {self._which(count)} the fit did not converge, and is not used."
            yield FitProblem(kind="not_converged", releases=count, message=message)
        if count := self._troubled["rows_left_out"]:
            message = (
                f"In {self._which(count)} the fit leaves out more rows than in the real table, "
                f"{self._lost:,} in all. They hold a gap, a new level, or a value that a "
                "transform cannot take."
            )
            yield FitProblem(kind="rows_left_out", releases=count, message=message)

    def _which(self, count: int) -> str:
        return "the release" if self._releases == 1 else f"{count} of {self._releases} releases"


def _real_problems(model: Regression) -> Iterator[FitProblem]:
    real, fate = model.real, "Each is left out of the overlap."
    if not real.converged:
        message = "On the real table the fit did not converge, so nothing is compared."
        yield FitProblem(kind="not_converged", releases=0, message=message)
    if names := [model.names[place] for place in real.separated]:
        message = (
            "In the real table the outcome is separated, so there is no finite estimate of "
            f"{some(names)}. {fate} Merge rare levels, or choose a commoner reference level."
        )
        yield FitProblem(kind="separation", releases=0, coefficients=names, message=message)
    if names := [n for n, value in zip(model.names, real.values, strict=True) if value is None]:
        message = f"In the real table other terms already determine {some(names)}. {fate}"
        yield FitProblem(kind="not_estimable", releases=0, coefficients=names, message=message)


def some(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def known(figure: float | np.ndarray) -> float | None:
    return float(figure) if np.isfinite(figure) else None


def _interval(estimate: float, error: float) -> QuantityInterval | None:
    if not math.isfinite(estimate + error):
        return None
    reach = Z * error
    return QuantityInterval(
        estimate=estimate, standard_error=error, low=estimate - reach, high=estimate + reach
    )
