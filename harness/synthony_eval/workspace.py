"""The user's working folder: `init` writes starter files, and `available` lists what it offers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.table import Column, Table

from synthony_eval.agents.prompt_variables import VARIABLES
from synthony_eval.agents.prompts import PROMPTS, Prompt
from synthony_eval.agents.spec import AGENTS, load_agent
from synthony_eval.agents.strategies import plugin_names
from synthony_eval.agents.tools import TOOLS
from synthony_eval.benchmark.intents import intents_in, named_intents
from synthony_eval.benchmark.metrics import METRICS
from synthony_eval.benchmark.registry import CALIBRATED, REGISTRIES, Registry, descriptions
from synthony_eval.benchmark.suites import SUITES, Suite
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.files.documents import read_document
from synthony_eval.files.resources import (
    BUILT_IN,
    REGISTRY_FILES,
    Resource,
    ResourceFolder,
    read_text,
)
from synthony_eval.reports.text import one_line
from synthony_eval.runs.run_file import Run, read_run
from synthony_eval.runs.run_search import latest_first, position_name
from synthony_eval.synthesis.synthesizers.methods import CANDIDATES, CONTROLS, STUDY_METHODS
from synthony_eval.synthesis.tables.catalogue import read_catalogue

_STARTER_AGENT = """\
format: 1
description: A model with my own prompt.
strategy: llm
prompt: my-prompt
# registry: calibrated
# tools: [inspect_columns, look_up_synthesizer]
"""

_STARTER_EXPERIMENT = """\
# Run it with: synthony-eval run experiment.yaml
format: 1
agents: [my-agent, my-rules, zero-shot, best-fixed, random]
suite: paper
split: train  # Keep the test split for when the prompt is settled.
repeats: 1
# With no models, the embedded one is used.
# models:
#   - openai/gpt-6-luna
#   - name: openai/my-model
#     api_base: http://localhost:8000/v1
# max_cost: 1.00
"""


def init(folder: str | Path = ".") -> list[Path]:
    """Write the starter files that `folder` lacks, and return them. Nothing is overwritten.

    Raises:
        InputError: A file cannot be written.
    """
    example = read_text(BUILT_IN / "agents/example.py")
    files = {
        "experiment.yaml": _STARTER_EXPERIMENT,
        "agents/my-agent.yaml": _STARTER_AGENT,
        "agents/my-rules.py": example.replace("--agent example", "--agent my-rules"),
        "prompts/my-prompt.j2": read_text(BUILT_IN / "prompts/zero-shot.j2"),
    }
    missing = {
        path: text for name, text in files.items() if not (path := Path(folder, name)).exists()
    }
    for path, text in missing.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    return list(missing)


@dataclass(frozen=True)
class ListedItem:
    """Something that can be named in a command, and where it was found."""

    name: str
    origin: str
    description: str


@dataclass(frozen=True)
class ListedRun(ListedItem):
    """A run in `runs/`. Its name is its id."""

    alias: str
    """`latest`, `latest~1` and so on, until another run is made."""
    path: str


def available(kind: str) -> list[ListedItem]:
    """List what can be named, whether built in or in the working directory.

    Args:
        kind: agents, prompts, tools, intents, suites, registries, tables, synthesizers or runs.
            Runs are listed with the latest first.

    Raises:
        InputError: The kind is unknown.
    """
    if kind not in _KINDS:
        raise unknown_name("kind", kind, _KINDS)
    return list(_KINDS[kind]())


def show_items(items: Sequence[ListedItem]) -> Table:
    """Return a table of names and descriptions, for the terminal."""
    table = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for item in items:
        if isinstance(item, ListedRun):
            table.add_row(item.alias, f"{one_line(item.description)}\n{one_line(item.path)}")
            continue
        origin = "" if item.origin == "built-in" else f" [{item.origin}]"
        table.add_row(one_line(item.name), one_line(item.description + origin))
    return table


def _files(folder: ResourceFolder, describe: Callable[[Resource], str]) -> Iterator[ListedItem]:
    for name in folder.names():
        file = folder.find(name)
        try:
            yield ListedItem(name, file.origin, describe(file))
        except InputError as error:
            yield ListedItem(name, file.origin, f"Unusable: {error}")


def _agents() -> Iterator[ListedItem]:
    def describe(file: Resource) -> str:
        if file.path.suffix == ".py":  # Listing runs nobody's script.
            return "An agent in Python."
        agent = load_agent(file.name)
        return f"{agent.file.description} ({agent.track})".strip()

    yield from _files(AGENTS, describe)
    yield from (ListedItem(name, "entry point", "An agent in Python.") for name in plugin_names())


def _prompts() -> Iterator[ListedItem]:
    return _files(
        PROMPTS, lambda file: f"Uses {', '.join(sorted(Prompt(file, VARIABLES).inputs))}."
    )


def _registries() -> Iterator[ListedItem]:
    yield from _files(REGISTRIES, lambda file: read_document(file, Registry).credit)
    yield ListedItem(
        CALIBRATED, "built-in", "Derived from the measurements of the training tables."
    )


def _intents() -> Iterator[ListedItem]:
    file = REGISTRY_FILES.find("intents")
    in_file = intents_in(file)
    for name, intent in named_intents().items():
        yield ListedItem(name, file.origin if name in in_file else "built-in", intent.description)


def _tables() -> Iterator[ListedItem]:
    origin = REGISTRY_FILES.find("tables").origin
    return (ListedItem(name, origin, entry.credit) for name, entry in read_catalogue().items())


def _synthesizers() -> Iterator[ListedItem]:
    known = descriptions()
    yield from (ListedItem(name, "built-in", known.get(name, "")) for name in CANDIDATES)
    yield from (ListedItem(name, "built-in", "A control, never a candidate.") for name in CONTROLS)
    about = "From the utility study. Its variants go by the paper's codes, such as PT or CC."
    yield from (ListedItem(name, "built-in", about) for name in STUDY_METHODS)


def _runs() -> Iterator[ListedItem]:
    for position, (path, header) in enumerate(latest_first().items()):
        try:
            description = _describe_run(read_run(path))
        except InputError as error:
            description = f"Unusable: {error}"
        alias = position_name(position)
        yield ListedRun(header.id, "working directory", description, alias, str(path))


def _describe_run(run: Run) -> str:
    header, summary = run.header, run.summary
    cases = f"{summary.finished} of {summary.cases}" if not summary.complete else summary.cases
    figures = {name: summary.metrics[name] for name in ("pair_regret", "skill")}
    parts = [
        f"{header.label} on {header.oracle.suite.name} ({header.split})",
        f"{cases} cases",
        *(
            f"{METRICS[name].title.lower()} {METRICS[name].format(value)}"
            for name, value in figures.items()
            if value is not None
        ),
        header.tag and f"tag {header.tag}",
    ]
    return f"{', '.join(filter(None, parts))}. {header.note or ''}".strip()


_KINDS: dict[str, Callable[[], Iterator[ListedItem]]] = {
    "agents": _agents,
    "prompts": _prompts,
    "tools": lambda: (
        ListedItem(name, "built-in", tool.description) for name, tool in TOOLS.items()
    ),
    "intents": _intents,
    "suites": lambda: _files(SUITES, lambda file: read_document(file, Suite).description),
    "registries": _registries,
    "tables": _tables,
    "synthesizers": _synthesizers,
    "runs": _runs,
}
