"""Prompts: sandboxed Jinja templates, whose mistakes are reported with their file and line."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import fill
from traceback import walk_tb
from urllib.parse import quote, unquote

from jinja2 import TemplateSyntaxError, nodes

from synthony_eval.agents.baselines import TrainingSet
from synthony_eval.agents.prompt_variables import VARIABLES, CaseContext, evidence_in
from synthony_eval.agents.protocol import Evidence
from synthony_eval.agents.sandbox import JINJA, compile_template, render
from synthony_eval.agents.synthony import Synthony
from synthony_eval.benchmark.cases import Case, SolvedCase
from synthony_eval.benchmark.registry import Registry, descriptions
from synthony_eval.errors import InputError, UnknownNameError, unknown_name
from synthony_eval.files.resources import LARGEST_TYPED_FILE, Resource, ResourceFolder, read_file
from synthony_eval.llm.chat import Message

_INCLUDE = re.compile(r"""\s*\{%\s*include\s+(["'])(?P<name>[^"']+)\1\s*%\}\s*""")
_TUNED_ON = re.compile(r"\{#[-+]?\s*tuned[-_ ]on\s*:(.*?)[-+]?#\}", re.DOTALL | re.IGNORECASE)
_HOW_TO_REASON_FIRST = "Write {% set reason_first = true %}, outside any block or condition."
_HOW_TO_INCLUDE = (
    'A shared part is pasted in by a line that holds only {% include "parts/NAME.j2" %}, so that '
    "a run can record the whole text."
)

_Line = tuple[Resource, int, str]
"""A line's file, its number there, and its text."""


@dataclass(frozen=True)
class _WholePrompt(Resource):
    """A prompt with its shared parts pasted in."""

    places: tuple[str, ...]
    """The file and line that each line of the text came from."""


class _PromptFolder(ResourceFolder):
    """The folder of prompts. It returns each whole, so that its hash covers every part."""

    def find(self, name: str | Path, folder: Path = Path()) -> Resource:
        file = super().find(name, folder)
        lines, size = [], 0
        for line in self._lines(file, ()):
            lines.append(line)
            if (size := size + len(line[-1]) + 1) > LARGEST_TYPED_FILE + 1:
                raise InputError(f"{file.label} is too long with its parts. Include fewer.")
        files, numbers, texts = zip(*lines, strict=True)
        overridden = file.origin == "built-in" and any(f.origin != "built-in" for f in files)
        origin = "working directory" if overridden else file.origin
        places = tuple(map(_place, files, numbers))
        return _WholePrompt(file.name, file.path, origin, "\n".join(texts), places)

    def _lines(self, file: Resource, above: tuple[Path, ...]) -> Iterator[_Line]:
        """Yield each line of a file and of its parts. `above` are the files that include it."""
        text = file.text.removesuffix("\n") if above else file.text
        includes, above = _include_lines(text), (*above, file.path.resolve())
        for number, line in enumerate(text.split("\n"), start=1):
            if number in includes and (include := _INCLUDE.fullmatch(line)):
                try:
                    part = self._part(include["name"], file)
                except InputError as error:
                    raise InputError(f"{_place(file, number)}: {error}") from None
                if part.path.resolve() in above:
                    raise InputError(f"{_place(file, number)}: {part.label} would include itself.")
                yield from self._lines(part, above)
            else:
                yield file, number, line

    def _part(self, name: str, parent: Resource) -> Resource:
        """Find a part beside the file that includes it, or else among the prompts."""
        if not self.is_path(name):
            raise InputError(f"A part is a template, and its name ends in {self.suffixes[0]}.")
        if parent.origin != "built-in" and (parent.path.parent / name).is_file():
            return read_file(parent.path.parent / name)
        try:
            return super().find(Path(name).with_suffix("").as_posix())
        except UnknownNameError:
            raise InputError(f"There is no {name} beside it or in {self.folder}/.") from None


PROMPTS: ResourceFolder = _PromptFolder("prompt", "prompts", (".j2", ".jinja", ".jinja2"))


def _include_lines(text: str) -> set[int]:
    """Return the lines that hold an include, apart from those in comments and raw blocks."""
    try:
        tokens = list(JINJA.lex(text))
    except TemplateSyntaxError:  # `Prompt` reports it.
        return set()
    return {line for line, kind, value in tokens if (kind, value) == ("name", "include")}


def _place(file: Resource, line: int) -> str:
    return f"{file.label}, line {line}"


class Prompt:
    """A template for the user message. Its `{% set system %}` blocks make the system message."""

    def __init__(self, source: Resource) -> None:
        self.source = source
        try:
            tree, self.inputs, self._template = compile_template(source.text)
        except TemplateSyntaxError as error:
            is_curly = re.match("unexpected char '[\u2018-\u201e]", str(error.message))
            why = "Jinja does not know curly quotes. Use straight ones." if is_curly else None
            raise self._mistake(error.lineno, why or error.message) from None
        except (RecursionError, SyntaxError):
            raise InputError(f"{source.label} is nested too deeply. Flatten it.") from None

        for node in tree.find_all((nodes.Include, nodes.Extends, nodes.Import, nodes.FromImport)):
            raise self._mistake(node.lineno, _HOW_TO_INCLUDE)
        self.reason_first = False
        for assign in tree.find_all(nodes.Assign):
            if assign.target == nodes.Name("reason_first", "store"):
                # One schema serves a whole run, so this cannot depend on the case.
                if assign not in tree.body or not isinstance(assign.node, nodes.Const):
                    raise self._mistake(assign.lineno, _HOW_TO_REASON_FIRST)
                self.reason_first = bool(assign.node.value)
        names = list(tree.find_all(nodes.Name))
        # Jinja counts a name that is set inside an `if` as an input too.
        self.inputs -= {name.name for name in names if name.ctx == "store"} - set(VARIABLES)
        for name in names:
            if name.name in self.inputs and name.name not in VARIABLES:
                raise self._mistake(name.lineno, unknown_name("variable", name.name, VARIABLES))
        single = re.search(rf"(?<!\{{)\{{ ?({'|'.join(VARIABLES)})\b", source.text)
        if single and not self.inputs:
            line = source.text.count("\n", 0, single.start()) + 1
            raise self._mistake(line, f"A variable takes double braces: {{{{ {single[1]} }}}}.")

    def render(self, context: CaseContext) -> list[Message]:
        """Return the system message, if there is one, and the user message."""
        values = {name: getattr(context, name)() for name in self.inputs}
        try:
            system, user = render(self._template, values)
        except Exception as error:  # A template can raise whatever its expressions can.
            frames = walk_tb(error.__traceback__)
            lines = [line for frame, line in frames if "__jinja_template__" in frame.f_globals]
            line = self._template.get_corresponding_lineno(lines[-1]) if lines else 1
            raise self._mistake(line, error) from None
        if not user:
            raise InputError(f"{self.source.label} gives an empty message.")
        messages = [{"role": "system", "content": system}] if system else []
        return [*messages, {"role": "user", "content": user}]

    def _mistake(self, line: int, cause: object) -> InputError:
        places = self.source.places if isinstance(self.source, _WholePrompt) else ()
        place = places[line - 1] if line <= len(places) else _place(self.source, line)
        return InputError(f"{place}: {cause}")


def render_prompt(
    name: str | Path,
    case: Case,
    *,
    registry: Registry | None = None,
    solved: Sequence[SolvedCase] = (),
) -> list[Message]:
    """Return a prompt's messages for a case, for use in an agent of your own.

    It shows only evidence that it is given, so the agent's track stays true.

    Args:
        name: A prompt's name or file, such as `briefed`, or a part such as `parts/case`.
        case: The case to describe.
        registry: The agent's registry, if the prompt shows it.
        solved: What the agent's `fit` was given, if the prompt shows training results.

    Raises:
        InputError: The prompt has a mistake, or needs evidence that was not given.
    """
    prompt = Prompt(PROMPTS.find(name))
    engine = Synthony(registry or Registry(synthesizers={}))
    needed, label = evidence_in(prompt.inputs, engine), prompt.source.label
    if Evidence.TRIALS in needed:
        raise InputError(f"{label} uses `trials`, which only the strategy llm can fill in.")
    if Evidence.REGISTRY in needed and not registry:
        raise InputError(f"{label} shows the registry. Take a `registry`, and pass it on.")
    if (Evidence.TRAINING in needed or tuned_on(prompt.source.text)) and not solved:
        raise InputError(f"{label} holds training results. Define `fit(solved)`, and pass them on.")
    engine.fit(solved)
    context = CaseContext(case, engine, descriptions(engine.registry), TrainingSet(solved))
    return prompt.render(context)


def tuned_on(template: str) -> frozenset[str]:
    """Return the families that a template's `{# tuned-on: a, b #}` comments name.

    Such a prompt holds what was learned from their answers. So its runs are oracle-informed, and
    its score on those tables is too good. The comment is part of the text, which run files keep.
    """
    names = re.findall(r"[^\s,]+", " ".join(_TUNED_ON.findall(template)))
    return frozenset(map(unquote, names))


def tuning_record(families: Iterable[str]) -> str:
    """Return the comment that `tuned_on` reads."""
    names = ", ".join(quote(family) for family in sorted(families))
    return fill(f"{{# tuned-on: {names} #}}", 100, break_long_words=False, break_on_hyphens=False)
