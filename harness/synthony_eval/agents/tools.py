"""The tools that a model may call: the built-in ones, and a user's typed functions.

A built-in tool's docstring is what the model reads, and older runs are checked against it.
"""

import asyncio
import inspect
import json
from collections.abc import Callable, Sequence
from functools import cache, partial, wraps
from typing import Annotated, Any

from pydantic import Field
from pydantic_core import to_jsonable_python

from synthony_eval.agents.prompt_variables import CaseContext
from synthony_eval.agents.reply_reader import ParsedRanking, read_names
from synthony_eval.agents.user_code import call_in_thread
from synthony_eval.errors import InputError, SynthonyError, check_known, unknown_name
from synthony_eval.llm.chat import Tool, ToolCall
from synthony_eval.synthesis.oracle.cells import Size

ToolFunction = Callable[..., object]
_Name = Annotated[str, Field(description="The name of one candidate.")]
_Columns = Annotated[Sequence[str], Field(description="The columns to show. By default, all.")]
_Size = Annotated[Size, Field(description="small, or large: more rows, and more time.")]

TOOLS: dict[str, tuple[ToolFunction, str]] = {}
"""Each built-in tool, and the prompt variable that it discloses, which decides its track."""


def _shows(variable: str) -> Callable[[ToolFunction], None]:
    return lambda tool: TOOLS.update({tool.__name__: (tool, variable)})


@_shows("profile")
def inspect_profile(context: CaseContext) -> object:
    """The table's size, its four stresses with the columns behind them, and its meta-features."""
    return context.profile()


@_shows("columns")
def inspect_columns(context: CaseContext, names: _Columns = ()) -> object:
    """Summary figures of the table's columns."""
    by_name = {column["name"]: column for column in context.columns()}
    return [_look_up("column", name, by_name) for name in names or by_name]


@_shows("traits")
def inspect_traits(context: CaseContext) -> object:
    """The table's traits: how its rows lie, and how its columns and its target go together."""
    return context.traits()


@_shows("registry")
def look_up_synthesizer(context: CaseContext, name: _Name) -> object:
    """One candidate's entry in the capability registry. Levels run from 0 (poor) to 4."""
    return _look_up("synthesizer", name, context.registry())


@_shows("engine")
async def ask_rule_engine(context: CaseContext) -> object:
    """The ranking of a rule engine that matches capabilities to the table's stresses."""
    # The engine is fitted on first use, which must not hold up the calls of other cases.
    return await asyncio.to_thread(context.engine)


@_shows("examples")
def similar_tables(context: CaseContext) -> object:
    """The most similar other tables, with how the candidates really did for this intent."""
    return _with_likeness(context, context.examples())


@_shows("neighbours")
def nearest_tables(context: CaseContext) -> object:
    """The most similar other tables, with each candidate's value there for this intent."""
    return _with_likeness(context, context.neighbours())


@_shows("mean_scores")
def look_up_mean_scores(context: CaseContext) -> object:
    """Each candidate's mean value for this intent on other tables, and the standard deviation
    of its lead over the mean candidate."""
    return {name: scores["intent"] for name, scores in context.mean_scores().items()}


@_shows("trials")
async def run_trial(context: CaseContext, name: _Name, size: _Size) -> object:
    """Try one candidate on a sample of the table, with short training, and see its scores.
    Each trial spends CPU seconds from a small budget."""
    assert context.budget
    trial = await context.budget.run(name, size)
    return {**trial.model_dump(), "seconds_left": context.budget.left}


def submit_ranking(
    ranking: Annotated[list[str], Field(description="Every candidate exactly once, best first.")],
    reason: Annotated[str, Field(description="Why, in a sentence or two.")] = "",
) -> None:
    """Give your final ranking. This ends the task."""


SUBMIT = submit_ranking.__name__


def _look_up(kind: str, name: str, entries: dict[str, Any]) -> object:
    check_known(kind, entries, name)
    return entries[name]


def _with_likeness(context: CaseContext, entries: Sequence[dict[str, Any]]) -> object:
    """Add to each neighbour's entry what tells how much it resembles the case's table."""
    return [
        {"distance": distance, "traits": to_jsonable_python(example.case.profile.traits), **entry}
        for (distance, example), entry in zip(context.nearest(), entries, strict=True)
    ]


class Toolbox:
    """An agent's tools, by built-in name or as functions. If it has any, it can also submit."""

    def __init__(self, tools: Sequence[str | ToolFunction]) -> None:
        names = [tool for tool in tools if isinstance(tool, str) and tool != SUBMIT]
        for name in set(names) - TOOLS.keys():
            hint = "A tool of your own is written as FILE.py:FUNCTION."
            raise InputError(f"{unknown_name('tool', name, (*TOOLS, SUBMIT))} {hint}")
        self._functions = {name: TOOLS[name][0] for name in names}
        self.variables = {TOOLS[name][1] for name in names}
        declared = list(map(declare, self._functions.values()))
        for tool in dict.fromkeys(tool for tool in tools if callable(tool)):
            if tool.__name__ in (*TOOLS, SUBMIT, *self._functions):
                raise InputError(f"Another tool is called {tool.__name__}. Rename your function.")
            self._functions[tool.__name__] = tool
            declared.append(Tool.from_function(tool, hidden=("case",)))
        self.declarations = (*declared, declare(submit_ranking)) if tools else ()

    async def answer(self, call: ToolCall, context: CaseContext) -> str:
        """Return a call's result as JSON. A bad call gets an error that the model can act on.

        Raises:
            SynthonyError: A user's tool crashed. That is no fault of the model's.
        """
        try:
            if not (tool := self._functions.get(call.name)):
                raise unknown_name("tool", call.name, [one.name for one in self.declarations])
            if call.name in TOOLS:
                result = _compact(await call.run(tool, context=context))
            else:
                result = await _run_own(call, tool, context)
        except InputError as error:
            return as_error(str(error))
        return json.dumps(result, ensure_ascii=False)


async def _run_own(call: ToolCall, tool: ToolFunction, context: CaseContext) -> object:
    hidden = {"case": context.case} if "case" in inspect.signature(tool).parameters else {}
    # A tool that blocks must not hold up other cases' calls, and count as the model's latency.
    in_thread = wraps(tool)(partial(call_in_thread, tool))
    try:
        return to_jsonable_python(await call.run(in_thread, **hidden), fallback=str)
    except SynthonyError:
        raise
    except (ValueError, LookupError) as error:  # How a function says that an argument is wrong.
        raise InputError(f"{type(error).__name__}: {error}") from error
    except Exception as error:
        raise SynthonyError(f"The tool {call.name} raised {error!r}.") from error


def read_submission(call: ToolCall, candidates: Sequence[str]) -> ParsedRanking:
    """Return the ranking in a call of `submit_ranking`, or its fault."""
    try:
        arguments = call.parse_arguments()
    except InputError as error:
        return ParsedRanking(None, fault=str(error))
    return read_names(arguments.get("ranking"), candidates, arguments.get("reason"))


def as_error(message: str) -> str:
    """Return the tool result that reports an error."""
    return json.dumps({"error": message}, ensure_ascii=False)


@cache
def declare(function: ToolFunction) -> Tool:
    """Declare a built-in tool, with only the keywords that every provider takes."""
    tool = Tool.from_function(function, hidden=("context",))
    properties = {
        name: {key: entry[key] for key in ("type", "items", "enum", "description") if key in entry}
        for name, entry in tool.parameters["properties"].items()
    }
    required = tool.parameters.get("required", [])
    parameters = {"type": "object", "properties": properties, "required": required}
    description = tool.description.replace("\n", " ")
    return Tool(name=tool.name, description=description, parameters=parameters)


def _compact(value: object) -> object:
    """Return a value without the digits and empty fields that would only cost tokens."""
    if isinstance(value, dict):
        return {key: _compact(item) for key, item in value.items() if item not in (None, (), {})}
    if isinstance(value, list | tuple):
        return [_compact(item) for item in value]
    return float(f"{value:.4g}") if isinstance(value, float) else value
