"""A recommendation in the terminal."""

from collections.abc import Iterator

from rich.text import Text

from synthony_eval.recommendation.prospects import COVERAGE, Prospect, Recommendation
from synthony_eval.render.text import ListEntry, listing, paragraph, table, verbatim
from synthony_eval.tables.profile_terminal import causes
from synthony_eval.tables.profiles import Dimension, Stress

_CAUSES_SHOWN = 3
_LIKELY_SHOWN = 3
_MEANINGS: dict[Dimension, str] = {
    "skew": "skewness up to {:,.1f}",
    "cardinality": "up to {:,.0f} levels",
    "zipf": "up to {:.0%} of the rows in a fifth of the levels",
    "small": "only {:,.0f} rows",
}


def show_recommendation(advice: Recommendation, command: str | None, width: int) -> Iterator[Text]:
    first, profile = advice.candidates[0], advice.profile
    yield paragraph(f"Use {first.name} for {advice.intent.name} on {advice.table}", width, "bold")
    target = f", target {advice.target}" if advice.target else ""
    about = f"{profile.rows:,} rows, {profile.columns:,} columns{target}. Ranked by {advice.agent}."
    yield paragraph(about, width, "dim")
    yield Text()
    heads = ["Score", f"{COVERAGE:.0%} range", *first.scores, "Time"]
    rows = (_entry(place, one) for place, one in enumerate(advice.candidates, start=1))
    yield from table([ListEntry("", heads, "bold"), *rows], width)
    yield paragraph(_legend(advice), width, "dim")
    yield Text()
    if advice.reason:
        yield verbatim(advice.reason)
        yield Text()
    yield from listing(_facts(advice), width)
    yield Text()
    yield from (paragraph(warning, width, "yellow", "Warning: ") for warning in advice.warnings)
    yield from (paragraph(note, width, "dim") for note in advice.notes)
    if command:
        yield Text()
        yield verbatim(command, "bold")


def _entry(place: int, one: Prospect) -> ListEntry:
    cells = [
        f"{one.score.mean:.3f}",
        f"{one.score.low:.3f}-{one.score.high:.3f}",
        *(f"{score.mean:.2f}" for score in one.scores.values()),
        _duration(one.seconds),
    ]
    name = f"{'=' if one.tied_with else place:>2} {one.name}"
    return ListEntry(name, cells, "green" if place == 1 else "")


def _duration(seconds: float) -> str:
    for unit, length in (("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 1 else "<1 s"


def _legend(advice: Recommendation) -> str:
    legend = "All are forecasts. Score is the intent's, and Time is CPU time."
    if any(one.tied_with for one in advice.candidates):
        legend += " =: within seed noise of the one above, so the other scores decide."
    return legend


def _facts(advice: Recommendation) -> dict[str, str]:
    stresses = {
        key: _stress(key, one) for key, one in advice.profile.stress.items() if one.stressed
    }
    facts = {f"Stress: {key}": text for key, text in stresses.items()} or {"Stress": "none"}
    likely = sorted(advice.candidates, key=lambda one: -one.chance_best)[:_LIKELY_SHOWN]
    chances = (f"{one.name} {one.chance_best:.0%}" for one in likely if one.chance_best)
    facts["Chance of top score"] = ", ".join(chances)
    for one in advice.similar:
        size = f"{one.rows:,} x {one.columns}"
        facts[f"Like {one.table}"] = f"{size}, where the best were {', '.join(one.best)}"
    if advice.trials:
        tried = ", ".join(dict.fromkeys(trial.synthesizer for trial in advice.trials))
        seconds = sum(trial.cpu_seconds for trial in advice.trials)
        facts["Trials"] = f"{len(advice.trials)} in {seconds:.0f} CPU s, of {tried}"
    if advice.excluded:
        facts["Left out"] = "; ".join(
            f"{', '.join(n for n, own in advice.excluded.items() if own == why)} ({why})"
            for why in dict.fromkeys(advice.excluded.values())
        )
    return facts


def _stress(dimension: Dimension, stress: Stress) -> str:
    columns = causes(stress, _CAUSES_SHOWN)
    return _MEANINGS[dimension].format(stress.value) + (f", in {columns}" if columns else "")
