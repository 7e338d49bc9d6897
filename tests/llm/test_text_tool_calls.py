"""Tool calls that a server passes on as text, in the forms that models are trained to write.

Qwen3-Coder's tags are those that vLLM's `qwen3_xml` parser reads, Llama's JSON that of its
`llama3_json` parser, and gpt-oss's header is from OpenAI's guide to the harmony format.
"""

import json

import pytest

from synthony_eval.llm.chat import Reply, Request, Tool
from synthony_eval.llm.json_tools import with_written_calls

PROPERTIES = {"name": {"type": "string"}, "count": {"type": "integer"}}
TOOL = Tool(name="look_up", description="Looks up.", parameters={"properties": PROPERTIES})
ARGUMENTS = {"name": "2020", "count": 3}
JSON = json.dumps(ARGUMENTS)
FORMS = {
    "ours": f'{{"tool": "look_up", "arguments": {JSON}}}',
    "hermes": f'<tool_call>\n{{"name": "look_up", "arguments": {JSON}}}\n</tool_call>',
    "llama": f'<|python_tag|>{{"name": "look_up", "parameters": {JSON}}}',
    "llama typed": f'{{"type": "function", "name": "look_up", "parameters": {JSON}}}',
    "llama tag": f"<function=look_up>{JSON}</function>",
    "qwen": "<tool_call>\n<function=look_up>\n<parameter=name>\n2020\n</parameter>\n"
    "<parameter=count>\n3\n</parameter>\n</function>\n</tool_call>",
    "gpt-oss": "<|channel|>analysis<|message|>Look.<|end|><|start|>assistant<|channel|>commentary"
    f" to=functions.look_up <|constrain|>json<|message|>{JSON}<|call|>",
    "gpt-oss stripped": f"analysisWe look.assistantcommentary to=functions.look_up json{JSON}",
}


def calls_in(text, protocol="native"):
    request = Request(messages=(), candidates=("A", "B"), seed=0, tools=(TOOL,))
    reply = Reply(message={}, text=text, usage=None, cost=None, seconds=0, tool_protocol=protocol)
    calls = with_written_calls(reply, request).tool_calls
    return [(call.name, json.loads(call.arguments)) for call in calls]


@pytest.mark.parametrize("protocol", ["native", "json"])
@pytest.mark.parametrize("form", FORMS)
def test_a_call_written_as_text_is_a_tool_call(form, protocol):
    assert calls_in(FORMS[form], protocol) == [("look_up", ARGUMENTS)]


@pytest.mark.parametrize("form", ["llama", "qwen"])
def test_every_call_in_a_reply_is_found(form):
    assert len(calls_in(f"I will look twice.\n{FORMS[form]}\n{FORMS[form]}")) == 2


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(TOOL.model_dump()),
        f"<think>{FORMS['qwen']}</think>No need.",
        FORMS["llama"].replace("look_up", "CART"),
    ],
)
def test_a_declaration_a_thought_and_an_unknown_name_are_no_calls(text):
    assert calls_in(text) == []
