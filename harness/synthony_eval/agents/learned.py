"""The agent `learned`, and the forecast of each candidate's scores and times that it ranks by."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import log, log1p, sqrt
from statistics import fmean
from typing import ClassVar, Literal

import numpy as np

from synthony_eval.agents.gaussian_process import Floats, ProcessAverage
from synthony_eval.agents.protocol import Answer
from synthony_eval.benchmark.cases import Case, Ranking, SolvedCase
from synthony_eval.benchmark.intents import Intent
from synthony_eval.synthesis.oracle.cells import TRIAL_ROWS, Size
from synthony_eval.synthesis.scores.definitions import SCORES, Score
from synthony_eval.synthesis.tables.profiles import Profile

Stage = Literal["cell"] | Size
"""A full measurement, or a trial of one size."""
Quantity = Score | Literal["fit", "sample", "total"]
"""A score, or the CPU time of a phase."""
Key = tuple[Stage, Quantity]

_TINY = 1e-9
# The candidates' leads depend on the same features, but are far from independent evidence of that.
_INDEPENDENT_LEADS = 1.5
_LEAST_GAP = 0.002
_LEAST_SECONDS = 0.001
_MOST_PRIVACY = 1.2
_FAR_DEVIATIONS = 0.5
# A table on which the candidates hardly differ would otherwise have its noise blown up.
_SPREAD_FLOOR = 0.3
# The networks see no more levels of a category than this.
_MOST_LEVELS = 64


class Learned:
    """Ranks by the scores that it predicts from the table's profile."""

    version: ClassVar[int] = 3

    def fit(self, solved: Sequence[SolvedCase]) -> None:
        self.forecaster = Forecaster(solved)

    async def rank(self, case: Case) -> Answer:
        forecast = self.forecaster.forecast(case.profile)
        ranking = forecast.ranking(case)
        return Answer(ranking, forecast.explain(ranking, case.intent))


@dataclass(frozen=True)
class Forecast:
    """What may happen on one table, as equally likely scenarios.

    A scenario is the prediction plus the error that the model made on one training table, for every
    candidate and score at once. So errors that go together still do, under any intent.
    """

    candidates: tuple[str, ...]
    encoded: Mapping[Key, Floats]
    """Each has a row for each scenario, and a column for each candidate."""

    @property
    def scores(self) -> list[Score]:
        """The scores that every training table has, and that are therefore forecast."""
        return [score for score in SCORES if ("cell", score) in self.encoded]

    def scenarios(self, quantity: Quantity, stage: Stage = "cell") -> Floats:
        """Return a quantity's value in each scenario, for each candidate."""
        return _decode(quantity, self.encoded[stage, quantity])

    def values(self, intent: Intent) -> Floats:
        """Return the intent's score in each scenario, for each candidate."""
        weighted = [weight * self.scenarios(score) for score, weight in intent.weights.items()]
        values: Floats = np.sum(weighted, axis=0) / sum(intent.weights.values())
        for score, floor in intent.floors.items():
            values -= (floor - self.scenarios(score)).clip(min=0)
        return values

    def expected(self, scenarios: Floats) -> dict[str, float]:
        """Return each candidate's mean over the scenarios."""
        return dict(zip(self.candidates, scenarios.mean(axis=0).tolist(), strict=True))

    def chances(self, intent: Intent, among: Sequence[str]) -> dict[str, float]:
        """Return the chance that each of these candidates is their best. A tie is shared."""
        values = self.values(intent)[:, [self.candidates.index(name) for name in among]]
        best = values == values.max(axis=1, keepdims=True)
        shares = (best / best.sum(axis=1, keepdims=True)).mean(axis=0)
        return dict(zip(among, shares.tolist(), strict=True))

    def ranking(self, case: Case) -> Ranking:
        """Return the case's candidates in the order of their expected score."""
        return case.rank_by(self.expected(self.values(case.intent)))

    def explain(self, ranking: Ranking, intent: Intent) -> str:
        """Return a sentence with the forecast for the first three of a ranking."""
        expected, chances = self.expected(self.values(intent)), self.chances(intent, ranking)
        leaders = (f"{name} {expected[name]:.3f} ({chances[name]:.0%})" for name in ranking[:3])
        return f"Expected score (chance of being best): {', '.join(leaders)}."


class Forecaster:
    """Predicts each candidate's scores and times, and its trials if the training has them."""

    def __init__(self, solved: Sequence[SolvedCase]) -> None:
        tables = list({example.table: example for example in solved}.values())
        self.tables = [example.table for example in tables]
        self._families = [example.family for example in tables]
        self._candidates = tuple(sorted(tables[0].measurements))
        features = [_features(example.case.profile) for example in tables]
        self._names = [name for name in features[0] if all(name in row for row in features)]
        points = np.array([[row[name] for name in self._names] for row in features])
        self._range = points.min(axis=0), points.max(axis=0)
        self._centre = points.mean(axis=0)
        self._spread = np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), 1.0)
        self._points = self._standardise(points)
        self._processes = ProcessAverage(self._points, self._families)
        measured = [dict(self._measured(example)) for example in tables]
        self._models = {
            (stage, quantity): _OutcomeModel(
                self._processes,
                encode(quantity, np.array([row[stage, quantity] for row in measured])),
                pooled_as=_INDEPENDENT_LEADS if quantity in SCORES else None,
            )
            for stage, quantity in measured[0]
            if all((stage, quantity) in row for row in measured)
        }

    def forecast(self, profile: Profile) -> Forecast:
        """Return the forecast for a table."""
        # Nothing is known beyond the training tables, so no trend is carried past them.
        point = self._point(profile).clip(*self._range)
        covariances = self._processes.covariances(self._standardise(point))
        scenarios = {key: model.scenarios(covariances) for key, model in self._models.items()}
        return Forecast(self._candidates, scenarios)

    def nearest(self, profile: Profile) -> list[str]:
        """Return the most similar training table of each family, the most similar first."""
        gaps = self._points - self._standardise(self._point(profile))
        by_family: dict[str, str] = {}
        for place in np.argsort((gaps**2).sum(axis=1), kind="stable"):
            by_family.setdefault(self._families[place], self.tables[place])
        return list(by_family.values())

    def unusual_features(self, profile: Profile) -> dict[str, str]:
        """Return the features that are well `higher` or `lower` than in every training table."""
        point = self._point(profile)
        excesses = (point - point.clip(*self._range)) / self._spread
        return {
            name: "higher" if excess > 0 else "lower"
            for name, excess in zip(self._names, excesses, strict=True)
            if abs(excess) > _FAR_DEVIATIONS
        }

    def _point(self, profile: Profile) -> Floats:
        """Return a table's features. One that its profile lacks takes the training mean."""
        features = dict(zip(self._names, self._centre, strict=True)) | _features(profile)
        return np.array([features[name] for name in self._names])

    def _standardise(self, point: Floats) -> Floats:
        standard: Floats = (point - self._centre) / self._spread
        return standard

    def _measured(self, table: SolvedCase) -> Iterator[tuple[Key, list[float]]]:
        """Yield each quantity that was measured on a table, with its value for each candidate."""
        cells = [table.measurements[name] for name in self._candidates]
        scores = [score for score in SCORES if score in cells[0].scores]
        yield from ((("cell", score), [cell.scores[score] for cell in cells]) for score in scores)
        yield ("cell", "sample"), [cell.phase_seconds.get("sample", 0.0) for cell in cells]
        yield ("cell", "fit"), [cell.phase_seconds.get("fit", cell.cpu_seconds) for cell in cells]
        yield ("cell", "total"), [cell.total_seconds for cell in cells]
        for size in TRIAL_ROWS if table.trials else ():
            trials = [table.trials[name, size] for name in self._candidates]
            yield (size, "total"), [trial.cpu_seconds for trial in trials]
            for score in scores:
                # As in the oracle, a trial that failed takes the worst score.
                worst = min((t.scores[score] for t in trials if score in t.scores), default=0.0)
                yield (size, score), [trial.scores.get(score, worst) for trial in trials]


class _OutcomeModel:
    """One quantity of every candidate, such as `utility`, as a function of the table.

    The table's mean, the spread of the candidates around it, and each one's lead in units of that
    spread are predicted apart. Only the leads decide a ranking, and in those units every table
    counts alike, as it does in pair regret. Otherwise the few tables on which the candidates differ
    most would drown out the rest.
    """

    def __init__(self, processes: ProcessAverage, values: Floats, pooled_as: float | None) -> None:
        """`values` has a row for each training table, and a column for each candidate."""
        mean = values.mean(axis=1, keepdims=True)
        spread = np.abs(values - mean).mean(axis=1, keepdims=True)
        spread += _SPREAD_FLOOR * np.median(spread) + _TINY
        self._fits = (
            processes.fit(mean),
            processes.fit(np.log(spread)),
            processes.fit((values - mean) / spread, pooled_as),
        )

    def scenarios(self, covariances: Floats) -> Floats:
        """Return the prediction plus each training table's error in turn."""
        mean, log_spread, leads = (fit.predict(covariances) + fit.errors for fit in self._fits)
        scenarios: Floats = mean + np.exp(log_spread) * leads
        return scenarios


def _features(profile: Profile) -> dict[str, float]:
    """Return the features that a profile gives, each on a scale where tables spread evenly.

    The rows come first, since the models single them out.
    """
    columns = [column for column in profile.column_summaries if column.kind != "identifier"]
    numeric = [column for column in columns if column.kind != "categorical"]
    categorical = [column for column in columns if column.kind == "categorical"]
    rows, width = max(profile.rows, 1), max(len(columns), 1)
    inputs = len(numeric) + sum(min(column.distinct, _MOST_LEVELS) for column in categorical)
    features: dict[str, float | None] = {
        "rows": log(rows),
        "columns": log(width),
        "numeric columns": log1p(len(numeric)),
        "categorical columns": log1p(len(categorical)),
        "numeric share": len(numeric) / width,
        "distinct numbers": _mean(log1p(column.distinct) / log1p(rows) for column in numeric),
        "levels": log1p(_mean(column.distinct for column in categorical)),
        "most levels": log1p(max((column.distinct for column in categorical), default=0)),
        "columns with categories expanded": log(max(inputs, 1)),
        "combinations of values": log1p(sum(log1p(column.distinct) for column in columns)),
        "distinct values": _mean(log1p(column.distinct) / log1p(rows) for column in columns),
        "skew": _mean(log1p(abs(column.skew or 0)) for column in numeric),
        "zipf": profile.zipf_five_levels,
        "missing values": sqrt(_mean(column.missing_share for column in columns)),
    }
    if traits := profile.traits:
        features |= {
            "repeated rows": sqrt(traits.repeated_share),
            "sparsity": sqrt(traits.sparsity),
            "mean association": traits.mean_association,
            "best association": traits.best_association,
            "point masses": traits.point_mass_share,
            "numeric target": traits.target_numeric,
            "target's association": traits.target_association,
            "target's top share": traits.target_top_share,
        }
    return {name: float(value) for name, value in features.items() if value is not None}


def _mean(values: Iterable[float]) -> float:
    return fmean(list(values) or [0.0])


def encode(quantity: Quantity, values: Floats) -> Floats:
    """Map values to a scale on which errors are about as large on one table as on another."""
    if quantity in ("shapes", "pairs"):
        gaps: Floats = (1 - values).clip(min=0)
        return np.log(gaps + _LEAST_GAP)
    if quantity in SCORES:
        return values.clip(0, _MOST_PRIVACY)
    return np.log(values + _LEAST_SECONDS)


def _decode(quantity: Quantity, values: Floats) -> Floats:
    if quantity not in SCORES:
        return np.exp(values)
    if quantity in ("shapes", "pairs"):
        values = 1 + _LEAST_GAP - np.exp(values)
    return values.clip(0, 1)
