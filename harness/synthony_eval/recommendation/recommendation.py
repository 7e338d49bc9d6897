"""What `recommend` returns, and its report."""

from dataclasses import dataclass
from typing import Any

from synthony_eval.benchmark.cases import TrialResult
from synthony_eval.benchmark.intents import Intent
from synthony_eval.files.documents import Document
from synthony_eval.recommendation.forecasts import COVERAGE, CandidateForecast
from synthony_eval.reports.parts import (
    Column,
    Facts,
    Note,
    Report,
    Row,
    Section,
    Sentence,
    Table,
    Verbatim,
    figure_columns,
)
from synthony_eval.reports.reportable import Reportable
from synthony_eval.synthesis.tables.profiles import Dimension, Profile, Stress
from synthony_eval.synthesis.tables.read.options import listed

_CAUSES_SHOWN = 3
_LIKELY_SHOWN = 3
_MEANINGS: dict[Dimension, str] = {
    "skew": "skewness up to {:,.1f}",
    "cardinality": "up to {:,.0f} levels",
    "zipf": "up to {:.0%} of the rows in a fifth of the levels",
    "small": "only {:,.0f} rows",
}


class SimilarTable(Document):
    """A benchmark table like the user's, and its best three candidates for the intent."""

    table: str
    rows: int
    columns: int
    best: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Recommendation(Reportable):
    """The synthesizers ranked for one table and intent, with the evidence for that ranking."""

    table: str
    target: str | None
    profile: Profile
    intent: Intent
    agent: str
    reason: str | None
    """The agent's own words. An agent that ranks by the forecast gives none."""
    candidates: tuple[CandidateForecast, ...]
    """The candidates that were not ruled out, best first."""
    excluded: dict[str, str]
    """Why each other candidate was ruled out."""
    similar: tuple[SimilarTable, ...]
    trials: tuple[TrialResult, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    arguments: dict[str, Any]
    """Arguments of `synthesize` that act on the advice. Empty if it needs more than those."""
    command: str | None = None
    """The same as a command line, which only the `recommend` command can give."""

    @property
    def ranking(self) -> list[str]:
        """The names of the candidates, best first."""
        return [candidate.name for candidate in self.candidates]

    def as_dict(self) -> dict[str, Any]:
        """Return the recommendation as `recommend --json` prints it."""
        profile = self.profile.model_dump(mode="json", include={"rows", "columns", "stress"})
        return {
            "ranking": self.ranking,
            "table": self.table,
            "target": self.target,
            "intent": self.intent.model_dump(),
            "agent": self.agent,
            "reason": self.reason,
            **profile,
            "candidates": [candidate.model_dump() for candidate in self.candidates],
            "excluded": self.excluded,
            "similar": [table.model_dump(mode="json") for table in self.similar],
            "trials": [trial.model_dump() for trial in self.trials],
            "warnings": list(self.warnings),
            "notes": list(self.notes),
            "command": self.command,
        }

    def report(self) -> Report:
        """Return the advice, its evidence and its warnings, and last the command."""
        first, profile = self.candidates[0], self.profile
        target = f", target {self.target}" if self.target else ""
        size = f"{profile.rows:,} rows, {profile.columns:,} columns"
        titles = ("Score", f"{COVERAGE:.0%} range", *first.scores, "Time")
        columns = [*figure_columns(""), Column(""), *figure_columns(*titles)]
        rows = [_row(place, candidate) for place, candidate in enumerate(self.candidates, start=1)]
        legend = (
            "All are forecasts of the raw method. Protection raises privacy, and lowers the other "
            "scores a little. Score is the intent's, and Time is CPU time."
        )
        if any(candidate.tied_with for candidate in self.candidates):
            legend += " =: within seed noise of the one above, so the other scores decide."
        warnings = [Sentence(text, "caution", lead="Warning:") for text in self.warnings]
        parts = [
            Sentence(f"Use {first.name} for {self.intent.name} on {self.table}", "strong"),
            Note(f"{size}{target}. Ranked by {self.agent}."),
            Section("", [Table(columns, rows, names=1), Note(legend)]),
            Section("", [Verbatim(self.reason)]) if self.reason else None,
            Section("", [Facts(_facts(self))]),
            Section("", [*warnings, *map(Note, self.notes)]),
            Verbatim(self.command, "strong") if self.command else None,
        ]
        return Report(parts, title=f"Synthesizers for {self.table}")


def _row(place: int, candidate: CandidateForecast) -> Row:
    cells = [
        "=" if candidate.tied_with else str(place),
        candidate.name,
        f"{candidate.score.mean:.3f}",
        f"{candidate.score.low:.2f} to {candidate.score.high:.2f}",
        *(f"{score.mean:.2f}" for score in candidate.scores.values()),
        _duration(candidate.seconds),
    ]
    return Row(cells, "good" if place == 1 else "")


def _duration(seconds: float) -> str:
    for unit, length in (("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 1 else "<1 s"


def _facts(result: Recommendation) -> dict[str, str]:
    stresses = {
        key: _stress(key, stress)
        for key, stress in result.profile.stress.items()
        if stress.stressed
    }
    facts = {f"Stress: {key}": text for key, text in stresses.items()} or {"Stress": "none"}
    likely = sorted(result.candidates, key=lambda candidate: -candidate.chance_best)[:_LIKELY_SHOWN]
    chances = (
        f"{candidate.name} {candidate.chance_best:.0%}"
        for candidate in likely
        if candidate.chance_best
    )
    facts["Chance of top score"] = ", ".join(chances)
    for similar in result.similar:
        size = f"{similar.rows:,} x {similar.columns}"
        facts[f"Like {similar.table}"] = f"{size}, where the best were {', '.join(similar.best)}"
    if result.trials:
        tried = ", ".join(dict.fromkeys(trial.synthesizer for trial in result.trials))
        seconds = sum(trial.cpu_seconds for trial in result.trials)
        facts["Trials"] = f"{len(result.trials)} in {seconds:.0f} CPU s, of {tried}"
    if result.excluded:
        by_reason: dict[str, list[str]] = {}
        for name, reason in result.excluded.items():
            by_reason.setdefault(reason, []).append(name)
        facts["Left out"] = "; ".join(
            f"{', '.join(names)} ({reason})" for reason, names in by_reason.items()
        )
    return facts


def _stress(dimension: Dimension, stress: Stress) -> str:
    columns = listed(stress.columns, _CAUSES_SHOWN)
    return _MEANINGS[dimension].format(stress.value) + (f", in {columns}" if columns else "")
