"""The user's working folder: `init` writes starter files, and `available` lists what it offers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from synthony_eval.agents.prompts import PROMPTS, Prompt
from synthony_eval.agents.spec import AGENTS, AgentFile, load_agent
from synthony_eval.agents.strategies import plugin_names
from synthony_eval.agents.tools import TOOLS, declare
from synthony_eval.benchmark.intents import intents_in, named_intents
from synthony_eval.benchmark.metrics import pair_regret, skill
from synthony_eval.benchmark.registry import CALIBRATED, REGISTRIES, Registry, descriptions
from synthony_eval.benchmark.suites import SUITES, Suite
from synthony_eval.errors import InputError, check_known
from synthony_eval.files.documents import read_document
from synthony_eval.files.resources import BUILT_IN, REGISTRY_FILES, Resource, ResourceFolder
from synthony_eval.reports.parts import Cell, Report, Table
from synthony_eval.reports.reportable import Reportable
from synthony_eval.runs.records import Header, Summary
from synthony_eval.runs.run_file import read_summary
from synthony_eval.runs.run_search import latest_first, position_name
from synthony_eval.synthesis.synthesizers.methods import CANDIDATES, CONTROLS, STUDY_METHODS
from synthony_eval.synthesis.tables.catalogue import read_catalogue

_STARTER = Path(__file__).parent / "agents/starter"


def init(folder: str | Path = ".") -> list[Path]:
    """Write the starter files that `folder` lacks, and return them. Nothing is overwritten.

    Raises:
        InputError: A file cannot be written.
    """
    example = (BUILT_IN / "agents/example.py").read_text("utf-8")
    files = {
        "experiment.yaml": (_STARTER / "experiment.yaml").read_text("utf-8"),
        "agents/my-agent.yaml": (_STARTER / "my-agent.yaml").read_text("utf-8"),
        "agents/my-rules.py": example.replace("--agent example", "--agent my-rules"),
        "prompts/my-prompt.j2": (_STARTER / "my-prompt.j2").read_text("utf-8"),
    }
    missing = {Path(folder, name): files[name] for name in files if not Path(folder, name).exists()}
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

    def row(self) -> list[Cell]:
        origin = "" if self.origin == "built-in" else f"[{self.origin}]"
        return [Cell(self.name), Cell(self.description, aside=origin)]


@dataclass(frozen=True)
class ListedRun(ListedItem):
    """A run in `runs/`. Its name is its id."""

    alias: str
    """`latest`, `latest~1` and so on, until another run is made."""
    path: str

    def row(self) -> list[Cell]:
        return [Cell(self.alias), Cell(self.description, aside=self.path)]


def available(kind: str) -> "Listing":
    """List what can be named, whether built in or in the working directory.

    Args:
        kind: agents, prompts, tools, intents, suites, registries, tables, synthesizers or runs.
            Runs are listed with the latest first.

    Raises:
        InputError: The kind is unknown.
    """
    check_known("kind", _KINDS, kind)
    return Listing(_KINDS[kind]())


class Listing(Reportable, list[ListedItem]):
    """A list of items that prints as a table."""

    __repr__ = list.__repr__

    def report(self) -> Report:
        return Report([Table(["Name", "Description"], [item.row() for item in self])])


def _files(folder: ResourceFolder, describe: Callable[[Resource], str]) -> Iterator[ListedItem]:
    for name in folder.names():
        file = folder.find(name)
        try:
            yield ListedItem(name, file.origin, describe(file))
        except InputError as error:
            yield ListedItem(name, file.origin, f"Unusable: {error}")


def _agents() -> Iterator[ListedItem]:
    def describe(file: Resource) -> str:
        # Listing runs nobody's code, without which the track is unknown.
        if file.path.suffix == ".py":
            return "An agent in Python."
        content = read_document(file, AgentFile)
        if content.own_tools or ".py" in content.strategy:
            return content.description or "An agent in Python."
        agent = load_agent(file.name)
        return f"{agent.file.description} ({agent.track})".strip()

    yield from _files(AGENTS, describe)
    yield from (ListedItem(name, "entry point", "An agent in Python.") for name in plugin_names())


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
            description = _describe_run(header, read_summary(path))
        except InputError as error:
            description = f"Unusable: {error}"
        alias = position_name(position)
        yield ListedRun(header.id, "working directory", description, alias, str(path))


def _describe_run(header: Header, summary: Summary) -> str:
    cases = f"{summary.finished} of {summary.cases}" if not summary.complete else summary.cases
    parts = [f"{header.label} on {header.oracle.suite.name} ({header.split})", f"{cases} cases"]
    for metric in (pair_regret, skill):
        if (value := summary.metrics[metric.name]) is not None:
            parts.append(f"{metric.title.lower()} {metric.format(value)}")
    parts += [f"tag {header.tag}"] if header.tag else []
    return f"{', '.join(parts)}. {header.note or ''}".strip()


_KINDS: dict[str, Callable[[], Iterator[ListedItem]]] = {
    "agents": _agents,
    "prompts": lambda: _files(PROMPTS, lambda f: f"Uses {', '.join(sorted(Prompt(f).inputs))}."),
    "tools": lambda: (
        ListedItem(name, "built-in", declare(tool).description) for name, (tool, _) in TOOLS.items()
    ),
    "intents": _intents,
    "suites": lambda: _files(SUITES, lambda file: read_document(file, Suite).description),
    "registries": _registries,
    "tables": _tables,
    "synthesizers": _synthesizers,
    "runs": _runs,
}
