"""The tools that a model may call. Each but `run_trial` shows one prompt variable."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pydantic import Field

from synthony_eval.agents.parsing.reply import ParsedRanking, read_names
from synthony_eval.agents.prompt_variables import CaseContext
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.files.documents import Document, validate
from synthony_eval.llm.chat import Tool, ToolCall
from synthony_eval.synthesis.oracle.cells import Size

SUBMIT = "submit_ranking"


class _NoArguments(Document):
    pass


class _ColumnArguments(Document):
    names: list[str] = Field(default=[], description="The columns to show. By default, all.")


class _SynthesizerArguments(Document):
    name: str = Field(description="The name of one candidate.")


class _TrialArguments(_SynthesizerArguments):
    size: Size = Field(description="small, or large: more rows, and more time.")


class _SubmitArguments(Document):
    ranking: list[str] = Field(description="Every candidate exactly once, best first.")
    reason: str = Field(default="", description="Why, in a sentence or two.")


def _pick_columns(columns: list[dict[str, Any]], wanted: _ColumnArguments) -> object:
    by_name = {column["name"]: column for column in columns}
    return [_look_up("column", name, by_name) for name in wanted.names or by_name]


def _look_up(kind: str, name: str, entries: dict[str, Any]) -> object:
    if name not in entries:
        raise unknown_name(kind, name, entries)
    return entries[name]


@dataclass(frozen=True)
class _ToolDefinition:
    description: str
    variable: str
    """The prompt variable that the tool discloses."""
    arguments: type[Document] = _NoArguments
    view: Callable[[Any, Any], object] = lambda value, _: value
    """From the variable's value and the call's arguments to the result."""


TOOLS = {
    "inspect_profile": _ToolDefinition(
        "The table's size, its four stresses with the columns behind them, and its meta-features.",
        "profile",
    ),
    "inspect_columns": _ToolDefinition(
        "Summary figures of the table's columns.", "columns", _ColumnArguments, _pick_columns
    ),
    "inspect_traits": _ToolDefinition(
        "The table's traits: how its rows lie, and how its columns and its target go together.",
        "traits",
    ),
    "look_up_synthesizer": _ToolDefinition(
        "One candidate's entry in the capability registry. Levels run from 0 (poor) to 4.",
        "registry",
        _SynthesizerArguments,
        lambda registry, wanted: _look_up("synthesizer", wanted.name, registry),
    ),
    "ask_rule_engine": _ToolDefinition(
        "The ranking of a rule engine that matches capabilities to the table's stresses.", "engine"
    ),
    "similar_tables": _ToolDefinition(
        "The most similar other tables, with how the candidates really did for this intent.",
        "examples",
    ),
    "nearest_tables": _ToolDefinition(
        "The most similar other tables, with each candidate's value there for this intent.",
        "neighbours",
    ),
    "look_up_mean_scores": _ToolDefinition(
        "Each candidate's mean value for this intent on other tables, and the standard deviation "
        "of its lead over the mean candidate.",
        "mean_scores",
        view=lambda means, _: {name: scores["intent"] for name, scores in means.items()},
    ),
    "run_trial": _ToolDefinition(
        "Try one candidate on a sample of the table, with short training, and see its scores. "
        "Each trial spends CPU seconds from a small budget.",
        "trials",
        _TrialArguments,
    ),
}


@dataclass(frozen=True)
class Toolbox:
    """The tools that an agent's file names. If there are any, `submit_ranking` is added."""

    names: Sequence[str]

    def __post_init__(self) -> None:
        for name in self.names:
            if name not in (*TOOLS, SUBMIT):
                raise unknown_name("tool", name, (*TOOLS, SUBMIT))

    @cached_property
    def _offered(self) -> dict[str, _ToolDefinition]:
        return {name: TOOLS[name] for name in self.names if name != SUBMIT}

    @property
    def variables(self) -> set[str]:
        """The prompt variables that these tools disclose."""
        return {definition.variable for definition in self._offered.values()}

    @cached_property
    def declarations(self) -> tuple[Tool, ...]:
        """The tools as they are described to a model."""
        tools = [
            _declare(name, tool.description, tool.arguments) for name, tool in self._offered.items()
        ]
        submit = _declare(SUBMIT, "Give your final ranking. This ends the task.", _SubmitArguments)
        return (*tools, submit) if self.names else ()

    async def answer(self, call: ToolCall, context: CaseContext) -> str:
        """Return a call's result as JSON. A bad call gets an error that the model can act on."""
        try:
            if call.name not in self._offered:
                raise unknown_name("tool", call.name, (*self._offered, SUBMIT))
            tool = self._offered[call.name]
            arguments = validate(_arguments(call), tool.arguments, "Bad arguments")
            if isinstance(arguments, _TrialArguments):
                trial = await context.budget.run(arguments.name, arguments.size)
                result: object = {**trial.model_dump(), "seconds_left": context.budget.left}
            else:
                result = tool.view(context.value(tool.variable), arguments)
        except InputError as error:
            return as_error(str(error))
        return json.dumps(_compact(result), ensure_ascii=False)


def read_submission(call: ToolCall, candidates: Sequence[str]) -> ParsedRanking:
    """Return the ranking in a call of `submit_ranking`, or its fault."""
    try:
        arguments = _arguments(call)
    except InputError as error:
        return ParsedRanking(None, fault=str(error))
    reason = arguments.get("reason")
    parsed = read_names(arguments.get("ranking"), candidates)
    return replace(parsed, reason=reason if isinstance(reason, str) else None)


def as_error(message: str | None) -> str:
    """Return the tool result that reports an error."""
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


def _compact(value: object) -> object:
    """Return a value without the digits and empty fields that would only cost tokens."""
    if isinstance(value, dict):
        return {key: _compact(item) for key, item in value.items() if item not in (None, (), {})}
    if isinstance(value, list | tuple):
        return [_compact(item) for item in value]
    return float(f"{value:.4g}") if isinstance(value, float) else value
