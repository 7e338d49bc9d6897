"""Whole runs against the server that enforces every rule in `tests/provider/rules.py`."""

import json
from pathlib import Path

import httpx
import pytest
import yaml

from synthony_eval import resume, run
from tests.provider.script import Call, Fail, Say, echo

FILES = (Path(__file__).parents[2] / "agents").glob("*.yaml")
AGENTS = sorted(
    path.stem for path in FILES if yaml.safe_load(path.read_text())["strategy"] == "llm"
)
MODELS = {
    "chat": ("openai", {}),
    "claude": ("anthropic", {}),
    "responses": ("openai", {"name": "openai/responses/scripted"}),
}


def awkward(seen):
    """Uses up its tool turns, with broken calls among them, and is then silent before it ranks."""
    tools, choice = seen.body.get("tools"), json.dumps(seen.body.get("tool_choice"))
    if tools and "none" not in choice:
        name = tools[0].get("function", tools[0])["name"]
        broken = Call(name, '{"name": ' if seen.wire == "openai" else {"unknown": 1})
        if len(seen.messages) in (4, 5):
            return f'<tool_call>{{"name": "{name}", "arguments": {{}}}}</tool_call>'
        return Say("Let me look.", (Call(name), broken), reasoning_tokens=5)
    return Say()


@pytest.mark.parametrize(
    ("agent", "model"),
    [*((agent, "chat") for agent in AGENTS), *(("briefed-agentic", m) for m in list(MODELS)[1:])],
)
def test_every_built_in_agent_completes_through_a_repair_and_a_resume(
    agent, model, provider, tiny_suite
):
    def until_silent(seen):
        answer = awkward(seen)
        if answer == Say():
            provider.queue(Fail(401), echo)
        return answer

    provider.script, (wire, settings) = until_silent, MODELS[model]
    stopped = run(agent=agent, suite="tiny", sample=1, model=provider.settings(wire, **settings))
    assert [each.summary.complete for each in stopped] == [False]
    [logged] = resume(stopped)
    assert ([result.read_as for result in logged.results], provider.refusals) == (["repaired"], [])


USER = {"role": "user", "content": "Rank them."}


def tool_turn(arguments="{}", call_id="abcdefghi"):
    call = {"id": call_id, "function": {"name": "look", "arguments": arguments}}
    return {"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": "9"}


@pytest.mark.parametrize(
    "messages",
    [
        [USER, USER],
        [USER, *tool_turn(), USER],
        [USER, {"role": "assistant", "content": ""}, USER],
        [USER, *tool_turn("{oops")],
        [USER, *tool_turn(call_id="call_1_0")],
        [USER, tool_turn()[0], USER],
    ],
)
def test_the_server_refuses_an_invalid_conversation(messages, provider):
    body = {"model": "scripted", "messages": messages}
    answer = httpx.post(f"{provider.url}/chat/completions", json=body, trust_env=False)
    assert answer.status_code == 400


def test_the_server_refuses_the_21st_new_schema_in_a_minute(provider):
    with httpx.Client(trust_env=False) as client:
        body = {"model": "scripted", "messages": [USER]}
        address = f"{provider.url}/chat/completions"
        answers = [client.post(address, json=body | {"response_format": [n]}) for n in range(21)]
    assert [answer.status_code for answer in answers] == [200] * 20 + [400]
