"""Tells runs apart: their settings, which of them are duplicates, and a distinct label for each."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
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


def without_duplicates(runs: Sequence[Run]) -> list[list[Run]]:
    """Return each distinct run in a list, followed by its duplicates.

    A duplicate has the same settings and answers, as a copied file or a replay from the cache has,
    or is an earlier copy of a run that has since gone on. The user's own run is kept before a
    published one. Then a model's latest replies are kept, since its price and speed may have
    changed, then the run that paid for its replies, and then the oldest.
    """
    ordered = sorted(runs, key=lambda run: (run.summary.spend.cached_calls, run.header.created))
    ordered.sort(key=lambda run: run.date if run.replies else "", reverse=True)
    ordered.sort(key=lambda run: (-run.summary.finished, run.published))
    kept: list[tuple[object, list[Run]]] = []
    for run in ordered:
        setup = setup_of(run)
        if same := next((runs for of, runs in kept if of == setup and _repeats(run, runs[0])), []):
            same.append(run)
        else:
            kept.append((setup, [run]))
    return [same for _, same in kept]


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
    hints: list[list[str]] = [[] for _ in runs]

    def labels() -> list[str]:
        named = zip(runs, (", ".join(filter(None, own)) for own in hints), strict=True)
        return [run.header.label + (hint and f" ({hint})") for run, hint in named]

    for tell_apart in (_by_settings, _by_anything):
        namesakes = defaultdict(list)
        for place, label in enumerate(labels()):
            namesakes[label].append(place)
        for places in (places for places in namesakes.values() if len(places) > 1):
            for place, hint in zip(places, tell_apart([runs[p] for p in places]), strict=True):
                hints[place].append(hint)
    return labels()


def _by_settings(runs: Sequence[Run]) -> Iterator[str]:
    """Yield each run's settings that differ. Its note stands for the hash of a prompt or code."""
    settings = [settings_of(run.header) for run in runs]
    differing = {key for own in settings for key, _ in own.items() ^ settings[0].items()}
    for run, own in zip(runs, settings, strict=True):
        note = _note(run) if differing & _HASHES else ""
        keys = differing - _HASHES if note else differing
        hint = ", ".join(f"{k.rpartition('.')[2]} {v}" for k, v in own.items() if k in keys)
        fits = len(hint) <= _LONGEST_HINT
        yield ", ".join(filter(None, (note, hint))) if fits else note or run.header.id


def _by_anything(runs: Sequence[Run]) -> list[str]:
    """Return the first kind of fact in which all the runs differ."""
    kinds = zip(*map(_facts, runs), strict=True)
    return next((list(texts) for texts in kinds if len(set(texts)) == len(runs)), [""] * len(runs))


def _facts(run: Run) -> list[str]:
    served = ", ".join(served_models(run)) or run.header.id
    # A copied file keeps its id, and may keep its name.
    return [run.date[:10], _note(run), served, run.header.id, run.path.name, str(run.path)]


def _note(run: Run) -> str:
    return shorten(run.header.note or "", _LONGEST_NOTE, placeholder=" ...")


def display_name(label: str, header: Header) -> str:
    """Return a label for people. On one's own server, `openai/` names only the protocol."""
    is_own = header.model and header.model.api_base
    return label.replace(" · openai/", " · ", 1) if is_own else label
