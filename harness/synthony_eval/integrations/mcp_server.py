"""An MCP server on which an outside agent takes the benchmark.

The client stands in for the model of an ordinary tool-using agent: each of its tool calls is handed
to the runner as a model's reply. So the tools, the trial budget, the scorer, the run file and
resuming are those of every other run.
"""

import asyncio
import json
import logging
import os
import signal
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from time import monotonic
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from synthony_eval.agents.llm_agent import LanguageAgent
from synthony_eval.agents.prompt_variables import VARIABLES
from synthony_eval.agents.protocol import LLM_STRATEGY, Evidence
from synthony_eval.agents.spec import AgentFile, AgentSpec, assemble
from synthony_eval.agents.tools import SUBMIT, TOOLS, Toolbox, as_error
from synthony_eval.errors import InputError, SynthonyError, check_known
from synthony_eval.llm.chat import Reply, Request, Tool, ToolCall
from synthony_eval.llm.cost import Budget
from synthony_eval.runs.records import package_versions
from synthony_eval.runs.run_lines import read_header
from synthony_eval.runs.run_log import RunLog
from synthony_eval.runs.run_plan import RunPlan, plan_runs
from synthony_eval.runs.runner import Runner

logger = logging.getLogger(__name__)

_EVIDENCE = {
    "zero-knowledge": Evidence.NONE,
    "registry": Evidence.REGISTRY,
    "oracle-informed": Evidence.REGISTRY | Evidence.TRAINING,
    "pilot": Evidence.REGISTRY | Evidence.TRAINING | Evidence.TRIALS,
}
# A model may call many tools in each of its turns, but here each call is a turn.
_MOST_CALLS = 40
# It gives the same tables as `nearest_tables`.
_NOT_OFFERED = "similar_tables"
_CHANGE_THE_RUN = (SUBMIT, "run_trial")
_NEXT_CASE = Tool(
    name="next_case",
    description="Show the case that is to be ranked now. After the last case, show the scores. "
    "The first case comes with a briefing that holds for all. Set `briefing` to see it again.",
    parameters={"type": "object", "properties": {"briefing": {"type": "boolean"}}},
)
_INSTRUCTIONS = (
    "A benchmark of choosing synthesizers for tables. Call next_case, use the other tools to learn "
    f"about that case, and call {SUBMIT}. Repeat until next_case says done. A case allows "
    f"{_MOST_CALLS} calls before its last submission. No score is shown before the end."
)


def create_server(name: str, track: str, options: Mapping[str, Any]) -> Server[Any]:
    """Return the server for one run. It goes on with the run of this name and these settings.

    Args:
        name: The outside agent's name on a leaderboard.
        track: The track, which decides the tools.
        options: Those options of `run` that choose the cases and name the run.

    Raises:
        InputError: The name, the track or an option cannot be used.
    """
    plan = _plan(name, track, options)
    session, offered = _OutsideSession(plan), Toolbox(plan.spec.file.tools).declarations
    tools = [_annotated(tool) for tool in (_NEXT_CASE, *offered)]

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            text = await session.call(params.name, params.arguments or {})
        except SynthonyError as error:
            text = as_error(str(error))
        content = types.TextContent(type="text", text=text)
        return types.CallToolResult(content=[content], is_error=text.startswith('{"error":'))

    return Server(
        "synthony-eval",
        version=package_versions().get("synthony-eval", ""),
        instructions=_INSTRUCTIONS,
        lifespan=session.lifespan,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def serve_on_stdio(server: Server[Any]) -> None:
    """Answer a client on stdin and stdout until it disconnects, or Ctrl-C is pressed."""
    # The thread that reads stdin cannot be cancelled. Each line of the run is already on disk.
    signal.signal(signal.SIGINT, lambda *_: os._exit(128 + signal.SIGINT))
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


def _annotated(tool: Tool) -> types.Tool:
    """Return a tool with its hints, without which a host takes it to be destructive."""
    is_read_only = tool.name not in _CHANGE_THE_RUN
    hints = types.ToolAnnotations(
        read_only_hint=is_read_only, destructive_hint=False, open_world_hint=False
    )
    about = tool.model_dump(exclude={"parameters"})
    return types.Tool(**about, input_schema=tool.parameters, annotations=hints)


def _plan(name: str, track: str, options: Mapping[str, Any]) -> RunPlan:
    """Plan a run in which nothing that one case shows helps with another.

    A client remembers what it was shown. So no family with a case in the run is a training table,
    and where trials show a table's results, its family has only one case.
    """
    check_known("track", _EVIDENCE, track)
    if not (name := name.strip()):
        raise InputError("--name is empty. Give the name that the leaderboard should show.")
    evidence = _EVIDENCE[track]
    # This agent fits nothing, so the cases are known quickly.
    [plan] = plan_runs(None, options, outside=_outside_agent(name, evidence & Evidence.REGISTRY))
    if Evidence.TRAINING not in evidence:
        return plan
    families, family_of = {case.family for case in plan.cases}, plan.benchmark.suite.family
    if any(set(map(family_of, case.fold.training)) <= families for case in plan.cases):
        raise InputError(
            f"The track {track} shows results on tables that are not cases of the run, and "
            "this run leaves none. Use --split test, a smaller --sample, or --track registry."
        )
    if Evidence.TRIALS in evidence and len(plan.cases) > len(families):
        logger.warning("The pilot track asks one case of each family: %d in all.", len(families))
        # A sample takes a case of every family before it takes a second of any.
        options = {**options, "sample": len(families)}
    spec = _outside_agent(name, evidence, ignored_families=sorted(families))
    return plan_runs(None, options, outside=spec)[0]


def _outside_agent(name: str, evidence: Evidence, **settings: object) -> AgentSpec:
    """Return a tool-using agent with every tool that shows no more than this evidence."""
    tools = [tool for tool, (_, variable) in TOOLS.items() if VARIABLES[variable] in evidence]
    settings |= {"tool_turns": _MOST_CALLS, "repairs": 0}
    file = AgentFile(
        description="An outside agent that takes the benchmark through the MCP server.",
        strategy=LLM_STRATEGY,
        prompt="outside-pilot" if Evidence.TRIALS in evidence else "outside",
        tools=tuple(tool for tool in tools if tool != _NOT_OFFERED),
        settings=settings | {"fit_factors": Evidence.TRAINING in evidence},
    )
    return assemble(name, file, LanguageAgent)


class _OutsideSession:
    """Plays the model of one run, by waiting for the client's next tool call."""

    def __init__(self, plan: RunPlan) -> None:
        self._plan, self._log = plan, RunLog(plan, Budget(None))
        self._runner: asyncio.Task[None] | None = None
        self._calls: asyncio.Queue[tuple[str, str]] = asyncio.Queue()
        self._request: Request | None = None
        """The request that awaits the client's next call."""
        self._is_waiting = asyncio.Event()
        """Set while there is such a request, and once the runner has ended."""
        self._one_at_a_time = asyncio.Lock()
        self._is_shown = False
        self._first_number: int | None = None
        """The number of the first case that this client was shown, which has the briefing."""

    @asynccontextmanager
    async def lifespan(self, _: object) -> AsyncIterator[None]:
        """Close the run file when the client leaves."""
        try:
            yield
        finally:
            if self._runner and self._runner.cancel():
                await asyncio.wait([self._runner])

    async def complete(self, request: Request) -> Reply:
        self._request, since = request, monotonic()
        self._is_waiting.set()
        tool, arguments = await self._calls.get()
        call = ToolCall(id=f"call_{len(request.messages)}", name=tool, arguments=arguments)
        return Reply(
            message={"role": "assistant", "tool_calls": [call.as_entry()]},
            text="",
            tool_calls=(call,),
            usage=None,
            cost=None,
            seconds=monotonic() - since,
            tool_protocol="native",
        )

    async def call(self, tool: str, arguments: Mapping[str, Any]) -> str:
        """Return the result of one of the client's tool calls, as JSON."""
        async with self._one_at_a_time:
            if tool == _NEXT_CASE.name:
                case = await self._next_case(bool(arguments.get("briefing")))
                return json.dumps(case, ensure_ascii=False)
            # Otherwise a ranking that is sent twice would answer the next case, unseen.
            if not (self._is_shown and (request := self._request)):
                raise InputError("No case is open. Call next_case.")
            failed, finished = len(self._log.tally.failed), len(self._log.tally.finished)
            self._request, self._is_shown = None, False
            self._is_waiting.clear()
            self._calls.put_nowait((tool, json.dumps(arguments)))

            following = await self._open_request()
            if len(self._log.tally.failed) > failed:
                raise InputError("The case has run out of calls, and failed. Call next_case.")
            if not following or len(self._log.tally.finished) > finished:
                return json.dumps({"accepted": True, "next": "Call next_case."})
            self._is_shown = True
            result: str = following.messages[len(request.messages) + 1]["content"]
            return result

    async def _next_case(self, wants_briefing: bool) -> dict[str, object]:
        # A host may start its servers long before it uses them, so no file is opened until now.
        if not self._runner or self._runner.done():
            self._is_waiting.clear()
            self._runner = asyncio.create_task(self._run())
        request = await self._open_request()
        run = self._log.run
        if request is None:
            return {"done": True, **run.as_dict()}
        self._is_shown = True
        number = run.summary.finished + 1
        self._first_number = self._first_number or number
        roles = ("system", "user") if wants_briefing or number == self._first_number else ("user",)
        prompt = [m["content"] for m in request.messages[:2] if m["role"] in roles]
        return {
            "done": False,
            "number": number,
            "cases": run.summary.cases,
            "candidates": request.candidates,
            "task": "\n\n".join(prompt),
        }

    async def _open_request(self) -> Request | None:
        """Return the request that awaits a reply, or `None` if the run is complete."""
        assert self._runner
        await self._is_waiting.wait()
        if not self._request:
            await self._runner
            if not (summary := self._log.run.summary).complete:
                raise SynthonyError(f"{summary.stopped} Call next_case to go on.")
        return self._request

    async def _run(self) -> None:
        try:
            self._log = RunLog(_continued(self._plan), Budget(None))
            is_new = not self._log.plan.path.exists()
            with self._log as log:
                if is_new:
                    log.append(log.plan.header)
                elif not log.run.summary.complete:
                    log.mark_resumed()
                await Runner(log, self).run()
        finally:
            self._is_waiting.set()


def _continued(plan: RunPlan) -> RunPlan:
    """Return the plan for the file that an earlier server began under the same settings, if any."""
    keys = ("format", "id", "experiment", "created", "note", "versions")
    # As in `resume`, another version of the agent changes only the forecast of a pilot's budget.
    incidental: dict[str, Any] = {**dict.fromkeys(keys, True), "agent": {"version"}}
    settings = plan.header.model_dump(exclude=incidental)
    for path in sorted(plan.path.parent.glob("*.jsonl"), reverse=True):
        with suppress(InputError):
            if (header := read_header(path)).model_dump(exclude=incidental) == settings:
                return replace(plan, path=path, header=header)
    return plan
