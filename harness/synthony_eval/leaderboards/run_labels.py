"""Finds the runs that a report is about, and gives each a label that tells it from the others."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from synthony_eval.errors import InputError
from synthony_eval.runs.records import Header
from synthony_eval.runs.run_file import Run, read_runs

RunSource = str | Path | Run

_DEFAULT_FOLDER = Path("runs")
_HASH_DIGITS = 8
_LONGEST_HINT = 40
# These change what replies cost, how fast they come or what they are called, not what they say.
_DELIVERY_SETTINGS = {
    *("label", "price", "api_key_env"),
    *("concurrency", "requests_per_minute", "timeout", "attempts", "retry_wait"),
}


def open_runs(sources: Iterable[RunSource]) -> list[Run]:
    """Open each run once, however often it is named."""
    runs: list[Run] = []
    for source in sources:
        runs += [source] if isinstance(source, Run) else read_runs([_locate(Path(source))])
    return list({run.path.resolve(): run for run in runs}.values())


def open_run(source: RunSource) -> Run:
    """Open one run. A folder may stand for it only if it holds no other."""
    first, *more = open_runs([source])
    if more:
        raise InputError(f"{source} holds {len(more) + 1} runs. Name one, such as {first.path}.")
    return first


def _locate(path: Path) -> Path:
    """Return the path if it exists, or else the run of that id in the default folder."""
    for place in (path, _DEFAULT_FOLDER / f"{path}.jsonl"):
        if place.exists():
            return place
    raise InputError(f"There is no run file or folder {path}. `synthony-eval run` makes one.")


def settings_of(header: Header) -> dict[str, str]:
    """Return every setting that can change a run's rankings, as text under dotted keys."""
    agent, prompt, registry, model = header.agent, header.prompt, header.registry, header.model
    unused = () if agent.track == "pilot" else ("trial_budget",)
    nested = {
        "agent": agent.name,
        "strategy": agent.file.strategy,
        "track": agent.track,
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
