"""Tells runs apart: their settings, which of them are duplicates, and a distinct label for each."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from synthony_eval.runs.records import Header
from synthony_eval.runs.run_file import Run

_HASH_DIGITS = 8
_LONGEST_HINT = 40
# These change what replies cost, how fast they come or what they are called, not what they say.
_DELIVERY_SETTINGS = {
    *("label", "price", "api_key_env"),
    *("concurrency", "requests_per_minute", "timeout", "attempts", "retry_wait"),
}


def settings_of(header: Header) -> dict[str, str]:
    """Return every setting that can change a run's rankings, as text under dotted keys."""
    agent, prompt, registry, model = header.agent, header.prompt, header.registry, header.model
    unused = [] if agent.track == "pilot" else ["trial_budget"]
    # Runs that are older than this setting lack it, and are no different for that.
    unused += [] if agent.file.settings.get("results_first") else ["results_first"]
    nested = {
        "agent": agent.name,
        "strategy": agent.file.strategy,
        "version": agent.version,
        "track": agent.track,
        "outside": header.outside or None,
        "tools": ", ".join(agent.file.tools) or None,
        "settings": {key: value for key, value in agent.file.settings.items() if key not in unused},
        "code": agent.code and agent.code.sha256[:_HASH_DIGITS],
        "prompt": prompt and f"{prompt.name}@{prompt.sha256[:_HASH_DIGITS]}",
        "registry": registry and f"{registry.name}@{registry.sha256[:_HASH_DIGITS]}",
        "model": model and model.model_dump(exclude=_DELIVERY_SETTINGS),
        "seed": header.seed,
        "repeats": header.repeats,
    }
    return dict(_flatten(nested, ""))


def _flatten(value: object, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _flatten(inner, f"{key}.{name}" if key else name)
    elif value is not None:
        yield key, value if isinstance(value, str) else json.dumps(value, default=str)


def without_duplicates(runs: Sequence[Run]) -> list[tuple[Run, list[Path]]]:
    """Return each distinct run, with the paths of its duplicates.

    A duplicate has the same settings and answers, as a copied file or a replay from the cache has,
    or is an earlier copy of a run that has since gone on. The user's own run is kept before a
    published one, then the run that paid for its replies, and then the oldest.
    """

    def precedence(run: Run) -> tuple[int, bool, int, str]:
        summary = run.summary
        return -summary.finished, run.published, summary.spend.cached_calls, run.header.created

    kept: list[tuple[Run, list[Path]]] = []
    for run in sorted(runs, key=precedence):
        if original := next((entry for entry in kept if _is_duplicate(run, entry[0])), None):
            original[1].append(run.path)
        else:
            kept.append((run, []))
    return kept


def _is_duplicate(run: Run, original: Run) -> bool:
    first, second = run.header, original.header
    if first.label != second.label or settings_of(first) != settings_of(second):
        return False
    answers, originals = (
        {(result.slot, result.ranking) for result in results if result.metrics}
        for results in (run.results, original.results)
    )
    return answers <= originals if first.id == second.id else answers == originals


def distinct_labels(runs: Sequence[Run]) -> list[str]:
    """Return a label for each run. Namesakes get the settings that differ, or else their ids."""
    namesakes = defaultdict(list)
    for run in runs:
        namesakes[run.header.label].append(run)
    labels = [_label(run, namesakes[run.header.label]) for run in runs]
    # A copied file keeps its id, and may keep its name.
    for marks in zip(*((run.header.id, run.path.name, run.path) for run in runs), strict=True):
        taken = Counter(labels)
        labels = [
            f"{run.header.label} ({mark})" if taken[label] > 1 else label
            for run, label, mark in zip(runs, labels, marks, strict=True)
        ]
    return labels


def _label(run: Run, namesakes: Sequence[Run]) -> str:
    others = [settings_of(other.header) for other in namesakes]
    hint = ", ".join(
        f"{key.rpartition('.')[2]} {value}"
        for key, value in settings_of(run.header).items()
        if any(other.get(key) != value for other in others)
    )
    if len(hint) > _LONGEST_HINT:
        hint = run.header.id
    return f"{run.header.label} ({hint})" if hint else run.header.label
