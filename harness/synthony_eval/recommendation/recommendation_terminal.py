"""A recommendation as the terminal shows it."""

from collections.abc import Iterator

from rich.text import Text

from synthony_eval.recommendation.recommendation import COVERAGE, CandidateForecast, Recommendation
from synthony_eval.reports.text import ListEntry, listing, paragraph, table, verbatim
from synthony_eval.synthesis.tables.profile_terminal import causes
from synthony_eval.synthesis.tables.profiles import Dimension, Stress

_CAUSES_SHOWN = 3
_LIKELY_SHOWN = 3
_MEANINGS: dict[Dimension, str] = {
    "skew": "skewness up to {:,.1f}",
    "cardinality": "up to {:,.0f} levels",
    "zipf": "up to {:.0%} of the rows in a fifth of the levels",
    "small": "only {:,.0f} rows",
}


def show_recommendation(result: Recommendation, command: str | None, width: int) -> Iterator[Text]:
    """Yield the lines of a recommendation, ending with the `command` that acts on it."""
    first, profile = result.candidates[0], result.profile
    yield paragraph(f"Use {first.name} for {result.intent.name} on {result.table}", width, "bold")
    target = f", target {result.target}" if result.target else ""
    about = f"{profile.rows:,} rows, {profile.columns:,} columns{target}. Ranked by {result.agent}."
    yield paragraph(about, width, "dim")
    yield Text()
    heads = ["Score", f"{COVERAGE:.0%} range", *first.scores, "Time"]
    rows = (_entry(place, candidate) for place, candidate in enumerate(result.candidates, start=1))
    yield from table([ListEntry("", heads, "bold"), *rows], width)
    yield paragraph(_legend(result), width, "dim")
    yield Text()
    if result.reason:
        yield verbatim(result.reason)
        yield Text()
    yield from listing(_facts(result), width)
    yield Text()
    yield from (paragraph(warning, width, "yellow", "Warning: ") for warning in result.warnings)
    yield from (paragraph(note, width, "dim") for note in result.notes)
    if command:
        yield Text()
        yield verbatim(command, "bold")


def _entry(place: int, candidate: CandidateForecast) -> ListEntry:
    cells = [
        f"{candidate.score.mean:.3f}",
        f"{candidate.score.low:.3f}-{candidate.score.high:.3f}",
        *(f"{score.mean:.2f}" for score in candidate.scores.values()),
        _duration(candidate.seconds),
    ]
    name = f"{'=' if candidate.tied_with else place:>2} {candidate.name}"
    return ListEntry(name, cells, "green" if place == 1 else "")


def _duration(seconds: float) -> str:
    for unit, length in (("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 1 else "<1 s"


def _legend(result: Recommendation) -> str:
    legend = "All are forecasts. Score is the intent's, and Time is CPU time."
    if any(candidate.tied_with for candidate in result.candidates):
        legend += " =: within seed noise of the one above, so the other scores decide."
    return legend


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
    columns = causes(stress, _CAUSES_SHOWN)
    return _MEANINGS[dimension].format(stress.value) + (f", in {columns}" if columns else "")
