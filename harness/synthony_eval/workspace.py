"""What can be named on the command line."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from synthony_eval.agents.prompt_variables import VARIABLES
from synthony_eval.agents.prompts import PROMPTS, Prompt
from synthony_eval.agents.spec import AGENTS, load_agent
from synthony_eval.agents.strategies import plugin_names
from synthony_eval.agents.tools import TOOLS
from synthony_eval.benchmark.intents import intents_in, named_intents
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
from synthony_eval.synthesizers.methods import CANDIDATES, CONTROLS, STUDY_METHODS
from synthony_eval.tables.catalogue import read_catalogue

# MERGED A working folder with one of each file that a user edits.

_AGENT = """\
format: 1
description: A model with my own prompt.
strategy: llm
prompt: my-prompt
# registry: calibrated
# tools: [inspect_columns, look_up_synthesizer]
"""

_EXPERIMENT = """\
# Run it with: synthony-eval run experiment.yaml
format: 1
agents: [my-agent, my-rules, zero-shot, best-fixed, random]
suite: paper
split: train  # Keep the test split for when the prompt is settled.
repeats: 1
# With no models, the embedded one is used.
# models:
#   - openai/gpt-4o-mini
#   - name: openai/my-model
#     api_base: http://localhost:8000/v1
# max_cost: 1.00
"""


def init(folder: str | Path = ".") -> list[Path]:
    """Write the starter files that `folder` lacks, and return them. Nothing is overwritten."""
    example = read_text(BUILT_IN / "agents/example.py")
    files = {
        "experiment.yaml": _EXPERIMENT,
        "agents/my-agent.yaml": _AGENT,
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
class Item:
    name: str
    origin: str
    description: str


def available(kind: str) -> list[Item]:
    """The agents, prompts, tools, intents, suites, registries, tables or synthesizers."""
    if kind not in _KINDS:
        raise unknown_name("kind", kind, _KINDS)
    return list(_KINDS[kind]())


def _files(shelf: ResourceFolder, describe: Callable[[Resource], str]) -> Iterator[Item]:
    for name in shelf.names():
        file = shelf.find(name)
        try:
            yield Item(name, file.origin, describe(file))
        except InputError as error:
            yield Item(name, file.origin, f"Unusable: {error}")


def _agents() -> Iterator[Item]:
    def describe(file: Resource) -> str:
        if file.path.suffix == ".py":  # Listing runs nobody's script.
            return "An agent in Python."
        agent = load_agent(file.name)
        return f"{agent.file.description} ({agent.track})".strip()

    yield from _files(AGENTS, describe)
    yield from (Item(name, "entry point", "An agent in Python.") for name in plugin_names())


def _prompts() -> Iterator[Item]:
    return _files(
        PROMPTS, lambda file: f"Uses {', '.join(sorted(Prompt(file, VARIABLES).inputs))}."
    )


def _registries() -> Iterator[Item]:
    yield from _files(REGISTRIES, lambda file: read_document(file, Registry).credit)
    yield Item(CALIBRATED, "built-in", "Derived from the measurements of the training tables.")


def _intents() -> Iterator[Item]:
    file = REGISTRY_FILES.find("intents")
    in_file = intents_in(file)
    for name, intent in named_intents().items():
        yield Item(name, file.origin if name in in_file else "built-in", intent.description)


def _tables() -> Iterator[Item]:
    origin = REGISTRY_FILES.find("tables").origin
    return (Item(name, origin, entry.credit) for name, entry in read_catalogue().items())


def _synthesizers() -> Iterator[Item]:
    known = descriptions()
    yield from (Item(name, "built-in", known.get(name, "")) for name in CANDIDATES)
    yield from (Item(name, "built-in", "A control, never a candidate.") for name in CONTROLS)
    about = "From the utility study. Its variants go by the paper's codes, such as PT or CC."
    yield from (Item(name, "built-in", about) for name in STUDY_METHODS)


_KINDS: dict[str, Callable[[], Iterator[Item]]] = {
    "agents": _agents,
    "prompts": _prompts,
    "tools": lambda: (Item(name, "built-in", tool.description) for name, tool in TOOLS.items()),
    "intents": _intents,
    "suites": lambda: _files(SUITES, lambda file: read_document(file, Suite).description),
    "registries": _registries,
    "tables": _tables,
    "synthesizers": _synthesizers,
}
