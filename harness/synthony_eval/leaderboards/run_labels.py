"""Tells runs apart: their settings, which of them are duplicates, and a distinct label for each."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from textwrap import shorten

from synthony_eval.leaderboards.usage import served_models
from synthony_eval.runs.records import Header
from synthony_eval.runs.run_file import Run

_HASH_DIGITS = 8
_LONGEST_HINT = 40
_LONGEST_NOTE = 60
_HASHES = {"prompt", "code"}
# These change what replies cost, how fast they come or what they are called, not what they say.
_DELIVERY_SETTINGS = {
    *("label", "price", "api_key_env"),
    *("concurrency", "requests_per_minute", "timeout", "attempts", "retry_wait"),
}


def settings_of(header: Header) -> dict[str, str]:
    """Return every setting that can change a run's rankings, as text under dotted keys."""
    agent, prompt, registry, model = header.agent, header.prompt, header.registry, header.model
    unused = [] if agent.track == "pilot" else ["trial_budget"]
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


def setup_of(run: Run) -> tuple[object, ...]:
    """Return what two runs share if one is the other made again."""
    return run.header.label, *sorted(settings_of(run.header).items())


def without_duplicates(runs: Sequence[Run]) -> list[tuple[Run, list[Run]]]:
    """Return each distinct run, with its duplicates.

    A duplicate has the same settings and answers, as a copied file or a replay from the cache has,
    or is an earlier copy of a run that has since gone on. The user's own run is kept before a
    published one. Then a model's latest replies are kept, since its price and speed may have
    changed, then the run that paid for its replies, and then the oldest.
    """
    ordered = sorted(runs, key=lambda run: (run.summary.spend.cached_calls, run.header.created))
    ordered.sort(key=lambda run: run.date if run.replies else "", reverse=True)
    ordered.sort(key=lambda run: (-run.summary.finished, run.published))
    kept: list[tuple[Run, list[Run]]] = []
    alike: dict[object, list[tuple[Run, list[Run]]]] = defaultdict(list)
    for run in ordered:
        entries = alike[setup_of(run)]
        if original := next((entry for entry in entries if _repeats(run, entry[0])), None):
            original[1].append(run)
        else:
            kept.append((run, []))
            entries.append(kept[-1])
    return kept


def _repeats(run: Run, original: Run) -> bool:
    """Return whether a run holds the same answers as another of its setup."""
    is_copy = run.header.id == original.header.id
    if not is_copy and run.summary.metrics != original.summary.metrics:
        return False
    answers, originals = (
        {(result.slot, result.ranking) for result in results if result.metrics}
        for results in (run.results, original.results)
    )
    return answers <= originals if is_copy else answers == originals


def distinct_labels(runs: Sequence[Run]) -> list[str]:
    """Return a label for each run. Namesakes also get the first thing that tells them apart."""
    labels, shown = [run.header.label for run in runs], defaultdict[int, list[str]](list)
    for places in _namesakes(labels):
        settings = [settings_of(runs[place].header) for place in places]
        keys = {key for own in settings for key in own}
        differing = {key for key in keys if len({own.get(key) for own in settings}) > 1}
        for place, own in zip(places, settings, strict=True):
            shown[place] = _settings_hints(runs[place], own, differing)
            labels[place] = _label(runs[place], shown[place])
    for places in _namesakes(labels):
        hints = ([hint(runs[place]) for place in places] for hint in _OTHER_HINTS)
        distinct = next((texts for texts in hints if len(set(texts)) == len(texts)), [])
        for place, text in zip(places, distinct, strict=False):
            shown[place].append(text)
            labels[place] = _label(runs[place], shown[place])
    return labels


def display_name(label: str, header: Header) -> str:
    """Return a label for people. On one's own server, `openai/` names only the protocol."""
    return (
        label.replace(" · openai/", " · ", 1) if header.model and header.model.api_base else label
    )


def _namesakes(labels: Sequence[str]) -> list[list[int]]:
    places = defaultdict(list)
    for place, label in enumerate(labels):
        places[label].append(place)
    return [group for group in places.values() if len(group) > 1]


def _settings_hints(run: Run, settings: Mapping[str, str], differing: set[str]) -> list[str]:
    """Return the settings that differ. The run's note stands for the hash of a prompt or code."""
    note = _note(run) if differing & _HASHES else ""
    keys = differing - _HASHES if note else differing
    hint = ", ".join(f"{k.rpartition('.')[2]} {v}" for k, v in settings.items() if k in keys)
    return [note, hint] if len(hint) <= _LONGEST_HINT else [note or run.header.id]


def _label(run: Run, hints: Sequence[str]) -> str:
    hint = ", ".join(filter(None, hints))
    return f"{run.header.label} ({hint})" if hint else run.header.label


def _note(run: Run) -> str:
    return shorten(run.header.note or "", _LONGEST_NOTE, placeholder=" ...")


_OTHER_HINTS: Sequence[Callable[[Run], str]] = (
    lambda run: run.date[:10],
    _note,
    lambda run: ", ".join(served_models(run)) or run.header.id,
    lambda run: run.header.id,
    # A copied file keeps its id, and may keep its name.
    lambda run: run.path.name,
    lambda run: str(run.path),
)
