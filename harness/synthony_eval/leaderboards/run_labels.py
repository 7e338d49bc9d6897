"""Telling runs apart: by what differs in their settings, and at last by their ids."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from synthony_eval.errors import InputError
from synthony_eval.runs.records import Header
from synthony_eval.runs.run_file import Run, read_runs

# MERGED Finding the runs that a report is about.

RunSource = str | Path | Run

_DEFAULT_FOLDER = Path("runs")


def open_runs(sources: Iterable[RunSource]) -> list[Run]:
    """Each run once, however often it is named."""
    runs: list[Run] = []
    for source in sources:
        runs += [source] if isinstance(source, Run) else read_runs([_locate(Path(source))])
    return list({run.path.resolve(): run for run in runs}.values())


def open_run(source: RunSource) -> Run:
    first, *more = open_runs([source])
    if more:
        raise InputError(f"{source} holds {len(more) + 1} runs. Name one, such as {first.path}.")
    return first


def _locate(path: Path) -> Path:
    """A path, or the id of a run in the default folder."""
    for place in (path, _DEFAULT_FOLDER / f"{path}.jsonl"):
        if place.exists():
            return place
    raise InputError(f"There is no run file or folder {path}. `synthony-eval run` makes one.")


_HASH_DIGITS = 8
_LONGEST_HINT = 40
# These change what replies cost, how fast they come or what they are called, not what they say.
_BESIDE_THE_POINT = {
    *("label", "price", "api_key_env"),
    *("concurrency", "requests_per_minute", "timeout", "attempts", "retry_wait"),
}


def settings_of(header: Header) -> dict[str, str]:
    """All that can change a run's rankings, as flat text."""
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
        "model": model and model.model_dump(exclude=_BESIDE_THE_POINT),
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
    own, others = settings_of(run.header), [settings_of(other.header) for other in namesakes]
    hint = ", ".join(
        f"{key.rpartition('.')[2]} {value}"
        for key, value in own.items()
        if any(other.get(key) != value for other in others)
    )
    if len(hint) > _LONGEST_HINT:
        hint = run.header.id
    return f"{run.header.label} ({hint})" if hint else run.header.label
