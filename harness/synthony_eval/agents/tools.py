"""The tools of the agentic loop. Each but `run_trial` is a view of one variable of the context."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import Field

from synthony_eval.agents.pilot import TrialBudget
from synthony_eval.agents.prompt_variables import VARIABLES, Knowledge
from synthony_eval.benchmark.cases import Case
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.files.documents import Document, validate
from synthony_eval.llm.chat import Tool, ToolCall
from synthony_eval.oracle.cells import Size
from synthony_eval.parsing.reply import ParsedRanking, read_names

SUBMIT = "submit_ranking"


class _Nothing(Document):
    pass


class _Columns(Document):
    names: list[str] = Field(default=[], description="The columns to show. By default, all.")


class _Synthesizer(Document):
    name: str = Field(description="The name of one candidate.")


class _Trial(_Synthesizer):
    size: Size = Field(description="small, or large: more rows, and more time.")


class _Submission(Document):
    ranking: list[str] = Field(description="Every candidate exactly once, best first.")
    reason: str = Field(default="", description="Why, in a sentence or two.")


def _pick_columns(columns: list[dict[str, Any]], wanted: _Columns) -> object:
    by_name = {column["name"]: column for column in columns}
    return [_look_up("column", name, by_name) for name in wanted.names or by_name]


def _look_up(kind: str, name: str, entries: dict[str, Any]) -> object:
    if name not in entries:
        raise unknown_name(kind, name, entries)
    return entries[name]


@dataclass(frozen=True)
class _Definition:
    description: str
    variable: str
    arguments: type[Document] = _Nothing
    view: Callable[[Any, Any], object] = lambda value, _: value


TOOLS = {
    "inspect_profile": _Definition(
        "The table's size, its four stresses with the columns behind them, and its meta-features.",
        "profile",
    ),
    "inspect_columns": _Definition(
        "Summary figures of the table's columns.", "columns", _Columns, _pick_columns
    ),
    "look_up_synthesizer": _Definition(
        "One candidate's entry in the capability registry. Levels run from 0 (poor) to 4.",
        "registry",
        _Synthesizer,
        lambda registry, wanted: _look_up("synthesizer", wanted.name, registry),
    ),
    "ask_rule_engine": _Definition(
        "The ranking of a rule engine that matches capabilities to the table's stresses.", "engine"
    ),
    "similar_tables": _Definition(
        "The most similar other tables, with how the candidates really did for this intent.",
        "examples",
    ),
    "run_trial": _Definition(
        "Try one candidate on a sample of the table, with short training, and see its scores. "
        "Each trial spends CPU seconds from a small budget.",
        "trials",
        _Trial,
    ),
}


@dataclass(frozen=True)
class Toolbox:
    """The tools that an agent's file names, and with any of them the one that submits."""

    names: Sequence[str]

    def __post_init__(self) -> None:
        for name in self.names:
            if name not in (*TOOLS, SUBMIT):
                raise unknown_name("tool", name, (*TOOLS, SUBMIT))

    @cached_property
    def _offered(self) -> dict[str, _Definition]:
        return {name: TOOLS[name] for name in self.names if name != SUBMIT}

    @property
    def variables(self) -> set[str]:
        return {definition.variable for definition in self._offered.values()}

    @cached_property
    def declarations(self) -> tuple[Tool, ...]:
        tools = [_declare(n, tool.description, tool.arguments) for n, tool in self._offered.items()]
        submit = _declare(SUBMIT, "Give your final ranking. This ends the task.", _Submission)
        return (*tools, submit) if self.names else ()

    async def answer(
        self, call: ToolCall, case: Case, knowledge: Knowledge, meter: TrialBudget | None
    ) -> str:
        """The tool's result. A bad call gets an error that the model can act on."""
        try:
            if call.name not in self._offered:
                raise unknown_name("tool", call.name, (*self._offered, SUBMIT))
            tool = self._offered[call.name]
            arguments = validate(_arguments(call), tool.arguments, "Bad arguments")
            if meter and isinstance(arguments, _Trial):
                trial = await meter.run(arguments.name, arguments.size)
                result: object = {**trial.model_dump(), "seconds_left": meter.left}
            else:
                result = tool.view(VARIABLES[tool.variable](case, knowledge), arguments)
        except InputError as error:
            return as_error(str(error))
        return json.dumps(_brief(result), ensure_ascii=False)


def read_submission(call: ToolCall, candidates: Sequence[str]) -> ParsedRanking:
    try:
        arguments = _arguments(call)
    except InputError as error:
        return ParsedRanking(None, fault=str(error))
    reading = read_names(arguments.get("ranking"), candidates)
    reason = arguments.get("reason")
    return ParsedRanking(
        reading.ranking, reading.strict, reason if isinstance(reason, str) else None, reading.fault
    )


def as_error(message: str | None) -> str:
    return json.dumps({"error": message}, ensure_ascii=False)


def _arguments(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = json.loads(call.arguments.strip() or "{}")
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise InputError("The arguments must be one JSON object.")
    return arguments


def _declare(name: str, description: str, arguments: type[Document]) -> Tool:
    # Only the keywords that every provider takes.
    schema = arguments.model_json_schema()
    properties = {
        argument: {
            key: entry[key] for key in ("type", "items", "enum", "description") if key in entry
        }
        for argument, entry in schema["properties"].items()
    }
    parameters = {
        "type": "object",
        "properties": properties,
        "required": schema.get("required", []),
    }
    return Tool(name=name, description=description, parameters=parameters)


def _brief(value: object) -> object:
    """Without the digits and empty fields that would only cost tokens."""
    if isinstance(value, dict):
        return {key: _brief(item) for key, item in value.items() if item not in (None, (), {})}
    if isinstance(value, list | tuple):
        return [_brief(item) for item in value]
    return float(f"{value:.4g}") if isinstance(value, float) else value
