"""`learned`: by the scores that the training tables lead it to expect."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import log, log1p, sqrt
from statistics import fmean
from typing import Literal, Self

import numpy as np

from synthony_eval.agents.gaussian_process import Average, Floats
from synthony_eval.agents.protocol import Answer
from synthony_eval.benchmark.cases import Case, Ranking, SolvedCase, TrialResult
from synthony_eval.benchmark.intents import Intent
from synthony_eval.oracle.cells import SCORES, TRIAL_ROWS, Score, Size
from synthony_eval.tables.profiles import Profile

# MERGED A profile as the numbers that scores are predicted from.


def features(profile: Profile) -> dict[str, float]:
    """Each on a scale on which tables spread evenly. One that the profile cannot give is absent."""
    columns = [column for column in profile.column_summaries if column.kind != "identifier"]
    numeric = [column for column in columns if column.kind != "categorical"]
    categorical = [column for column in columns if column.kind == "categorical"]
    rows, width = max(profile.rows, 1), max(len(columns), 1)
    found: dict[str, float | None] = {
        "rows": log(rows),
        "columns": log(width),
        "numeric columns": log1p(len(numeric)),
        "categorical columns": log1p(len(categorical)),
        "numeric share": len(numeric) / width,
        "distinct numbers": _mean(log1p(column.distinct) / log1p(rows) for column in numeric),
        "levels": log1p(_mean(column.distinct for column in categorical)),
        "most levels": log1p(max((column.distinct for column in categorical), default=0)),
        "skew": _mean(log1p(abs(column.skew or 0)) for column in numeric),
        "zipf": profile.zipf_five_levels,
        "missing values": sqrt(_mean(column.missing_share for column in columns)),
    }
    if traits := profile.traits:
        found |= {
            "repeated rows": sqrt(traits.repeated_share),
            "sparsity": sqrt(traits.sparsity),
            "mean association": traits.mean_association,
            "best association": traits.best_association,
            "point masses": traits.point_mass_share,
            "numeric target": traits.target_numeric,
            "target's association": traits.target_association,
            "target's top share": traits.target_top_share,
        }
    return {name: float(value) for name, value in found.items() if value is not None}


def _mean(values: Iterable[float]) -> float:
    return fmean(list(values) or [0.0])


# MERGED One outcome, such as `utility`, of every candidate, as a function of the table.

_TINY = 1e-9
# At the steepest, the scatter is all sampling noise, and falls with the root of the rows.
_SLOPES = -0.5, 0.0


class OutcomeModel:
    """A table's median and each candidate's lead over it, which are predicted apart.

    Tables differ far more than candidates do, and only the leads decide a ranking. The leads
    scatter more on small tables, which would drown out the rest, so that trend is divided out.
    """

    def __init__(self, average: Average, values: Floats, log_rows: Floats) -> None:
        """`values` has a row for each training table, and a column for each candidate."""
        median = np.median(values, axis=1, keepdims=True)
        leads = values - median
        self._usual_rows = log_rows.mean()
        sizes = log_rows - self._usual_rows
        scatter = np.log(np.abs(leads - leads.mean(axis=0)).mean(axis=1) + _TINY)
        self._slope = np.clip(sizes @ scatter / (sizes @ sizes + _TINY), *_SLOPES)
        scales = np.exp(self._slope * sizes)[:, None]
        self._usual_leads = np.average(leads, axis=0, weights=1 / scales[:, 0])
        self._fit = average.fit(np.hstack([median, (leads - self._usual_leads) / scales]))

    def scenarios(self, kinship: Floats, log_rows: float) -> Floats:
        """The prediction, plus each training table's error in turn."""
        drawn = self._fit.predict(kinship) + self._fit.errors
        scale = np.exp(self._slope * (log_rows - self._usual_rows))
        scenarios: Floats = drawn[:, :1] + self._usual_leads + scale * drawn[:, 1:]
        return scenarios


# MERGED What may happen on one table, as equally likely scenarios.  A scenario is the prediction
# MERGED plus the error that the model made on one training table, for every candidate and score
# MERGED at once. So errors that go together still do, under any weights of an intent.

Stage = Literal["cell"] | Size
Time = Literal["fit", "sample", "total"]
Quantity = Score | Time
Key = tuple[Stage, Quantity]

_LEAST_GAP = 0.002
_LEAST_SECONDS = 0.001
_MOST_PRIVACY = 1.2
_STRUCTURE = 0.5


def encode(quantity: Quantity, values: Floats) -> Floats:
    """To the scale on which the errors are about as large on one table as on another."""
    if quantity in ("shapes", "pairs"):
        gaps: Floats = (1 - values).clip(min=0)
        return np.log(gaps + _LEAST_GAP)
    if quantity in SCORES:
        return values.clip(0, _MOST_PRIVACY)
    return np.log(values + _LEAST_SECONDS)


def _decode(quantity: Quantity, values: Floats) -> Floats:
    if quantity not in SCORES:
        return np.exp(values)
    return (1 + _LEAST_GAP - np.exp(values) if quantity in ("shapes", "pairs") else values).clip(
        0, 1
    )


@dataclass(frozen=True)
class Forecast:
    candidates: tuple[str, ...]
    encoded: Mapping[Key, Floats]
    """A row for each scenario, and a column for each candidate."""

    @property
    def scores(self) -> list[Score]:
        return [score for score in SCORES if ("cell", score) in self.encoded]

    def scenarios(self, quantity: Quantity, stage: Stage = "cell") -> Floats:
        return _decode(quantity, self.encoded[stage, quantity])

    def values(self, intent: Intent) -> Floats:
        """The scenarios of the intent's score."""
        weighted = [weight * self.scenarios(score) for score, weight in intent.weights.items()]
        values: Floats = np.sum(weighted, axis=0) / sum(intent.weights.values())
        return values

    def expected(self, scenarios: Floats) -> dict[str, float]:
        return dict(zip(self.candidates, scenarios.mean(axis=0).tolist(), strict=True))

    def chances(self, intent: Intent, among: Sequence[str]) -> dict[str, float]:
        """Of being the best of these. Those that tie in a scenario share it."""
        values = self.values(intent)[:, [self.candidates.index(name) for name in among]]
        best = values == values.max(axis=1, keepdims=True)
        shares = (best / best.sum(axis=1, keepdims=True)).mean(axis=0)
        return dict(zip(among, shares.tolist(), strict=True))

    def given(self, trials: Sequence[TrialResult]) -> Self:
        """Each scenario is moved by how far it was from these trials, as in a Kalman filter."""
        stages: list[Stage] = ["cell", *TRIAL_ROWS]
        encoded = dict(self.encoded)
        for score in self.scores:
            if (stages[-1], score) not in self.encoded:
                continue
            if not (seen := [trial for trial in trials if score in trial.scores]):
                continue
            joint = np.stack([self.encoded[stage, score] for stage in stages], axis=1)
            places = [
                stages.index(trial.size) * len(self.candidates)
                + self.candidates.index(trial.synthesizer)
                for trial in seen
            ]
            results = encode(score, np.array([trial.scores[score] for trial in seen]))
            surprise = results - joint.reshape(len(joint), -1)[:, places]
            links = _covariances(joint - joint.mean(axis=0))[:, places]
            gains = np.linalg.pinv(links[:, :, places], 1e-6) @ links[:, :, : len(self.candidates)]
            encoded["cell", score] = joint[:, 0] + np.einsum("st,stc->sc", surprise, gains)
        return replace(self, encoded=encoded)


def _covariances(errors: Floats) -> Floats:
    """For each scenario: between each two stages and candidates, up to a factor.

    Each comes from the other scenarios alone, or trials would seem to tell more than they do. A few
    dozen cannot pin down hundreds of entries. So half is a simpler structure: a shift that all
    candidates share, and errors that go together only within one candidate.
    """

    def products(values: Floats) -> Floats:
        flat = values.reshape(len(values), -1)
        return flat[:, :, None] * flat[:, None, :]

    _, stages, candidates = errors.shape
    shift = np.broadcast_to(np.median(errors, axis=2, keepdims=True), errors.shape)
    within = products(errors - shift) * np.tile(np.eye(candidates), (stages, stages))
    each = _STRUCTURE * (products(shift) + within) + (1 - _STRUCTURE) * products(errors)
    others: Floats = each.sum(axis=0) - each
    return others


# MERGED From the measurements of training tables to a forecast for any other.

_FAR = 0.5  # Standard deviations.


class Forecaster:
    """Predicts each candidate's scores and times, and its trials where the training has them."""

    def __init__(self, solved: Sequence[SolvedCase]) -> None:
        tables = list({one.table: one for one in solved}.values())
        self.tables = [one.table for one in tables]
        self._candidates = tuple(sorted(tables[0].measurements))
        known = [features(one.case.profile) for one in tables]
        self._names = [name for name in known[0] if all(name in own for own in known)]
        points = np.array([[own[name] for name in self._names] for own in known])
        self._range = points.min(axis=0), points.max(axis=0)
        self._centre = points.mean(axis=0)
        self._spread = np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), 1.0)
        self._points = (points - self._centre) / self._spread
        self._average = Average(self._points)

        self._rows = self._names.index("rows")
        measured = [dict(self._measured(one)) for one in tables]
        self._outcomes = {
            key: OutcomeModel(
                self._average,
                encode(key[1], np.array([own[key] for own in measured])),
                points[:, self._rows],
            )
            for key in measured[0]
            if all(key in own for own in measured)
        }

    def forecast(self, profile: Profile) -> Forecast:
        # Nothing is known beyond the training tables, so no trend is carried past them.
        point = self._locate(profile).clip(*self._range)
        kinship, rows = self._average.kinship(self._standardise(point)), point[self._rows]
        scenarios = {key: one.scenarios(kinship, rows) for key, one in self._outcomes.items()}
        return Forecast(self._candidates, scenarios)

    def nearest(self, profile: Profile) -> list[str]:
        """The training tables, the most similar first."""
        gaps = self._points - self._standardise(self._locate(profile))
        return [self.tables[place] for place in np.argsort((gaps**2).sum(axis=1), kind="stable")]

    def beyond(self, profile: Profile) -> dict[str, str]:
        """The features that are well `higher` or `lower` than in every training table."""
        point = self._locate(profile)
        excess = zip(self._names, (point - point.clip(*self._range)) / self._spread, strict=True)
        return {name: "higher" if by > 0 else "lower" for name, by in excess if abs(by) > _FAR}

    def _locate(self, profile: Profile) -> Floats:
        """A feature that the profile lacks is taken to be usual."""
        own = features(profile)
        return np.array([own.get(*usual) for usual in zip(self._names, self._centre, strict=True)])

    def _standardise(self, point: Floats) -> Floats:
        standard: Floats = (point - self._centre) / self._spread
        return standard

    def _measured(self, table: SolvedCase) -> Iterator[tuple[Key, list[float]]]:
        cells = [table.measurements[name] for name in self._candidates]
        means = [cell.scores for cell in cells]
        scores = [score for score in SCORES if score in means[0]]
        yield from ((("cell", score), [own[score] for own in means]) for score in scores)
        sampling = [cell.phase_seconds.get("sample", 0.0) for cell in cells]
        yield ("cell", "sample"), sampling
        yield ("cell", "fit"), [c.phase_seconds.get("fit", c.cpu_seconds) for c in cells]
        yield ("cell", "total"), [cell.total_seconds for cell in cells]
        for size in TRIAL_ROWS if table.trials else ():
            trials = [table.trials[name, size] for name in self._candidates]
            yield (size, "total"), [trial.cpu_seconds for trial in trials]
            for score in scores:
                # As in the oracle, one that failed takes the worst score.
                worst = min((t.scores[score] for t in trials if score in t.scores), default=0.0)
                yield (size, score), [trial.scores.get(score, worst) for trial in trials]


class Learned:
    def fit(self, solved: Sequence[SolvedCase]) -> None:
        self.forecaster = Forecaster(solved)

    async def rank(self, case: Case) -> Answer:
        forecast = self.forecaster.forecast(case.profile)
        return explained(by_expected_score(forecast, case), forecast, case)


def by_expected_score(forecast: Forecast, case: Case) -> Ranking:
    return case.rank_by(forecast.expected(forecast.values(case.intent)))


def explained(ranking: Ranking, forecast: Forecast, case: Case) -> Answer:
    expected = forecast.expected(forecast.values(case.intent))
    chances = forecast.chances(case.intent, case.candidates)
    leaders = (f"{name} {expected[name]:.3f} ({chances[name]:.0%})" for name in ranking[:3])
    return Answer(ranking, f"Expected score (chance of being best): {', '.join(leaders)}.")
