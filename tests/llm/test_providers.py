"""Real LiteLLM against the loopback server, in each provider's own format."""

import json

import pytest

from synthony_eval import InputError, ModelSettings, ProviderError
from synthony_eval.errors import FatalProviderError
from synthony_eval.llm.chat import Tool
from synthony_eval.llm.client import Client
from synthony_eval.llm.cost import Budget
from synthony_eval.llm.litellm_backend import LONGEST_REPLY
from synthony_eval.llm.settings import Price
from synthony_eval.llm.transport import LARGEST_ANSWER
from tests.provider.script import CANDIDATES, Call, Fail, Raw, Say, ranking, together
from tests.provider.server import WIRES

wires = pytest.mark.parametrize("wire", WIRES)
PRICE = Price(input=2, output=10)
TOOLS = (
    Tool(
        name="look",
        description="Looks at a column.",
        parameters={"type": "object", "properties": {"column": {"type": "string"}}},
    ),
)


def after_tool(question, reply):
    result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "skew is 9"}
    return (*question().messages, reply.message, result)


@wires
def test_a_reply_comes_back_with_its_tokens_and_cost(wire, provider, connect, ask, events, capfd):
    reply = ask(connect(wire, price=PRICE))
    assert json.loads(reply.text) == {"ranking": list(CANDIDATES)}
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (100, 20)
    assert (reply.cost, reply.cached, reply.decoding) == (pytest.approx(0.0004), False, "schema")
    assert (reply.sent["temperature"], reply.sent["max_tokens"]) == (0, 4096)
    assert reply.sent.get("seed") == (None if wire == "anthropic" else 7)
    assert [seen.wire for seen in provider.requests] == [wire]
    assert (provider.other_paths, events, tuple(capfd.readouterr())) == ([], [], ("", ""))


@pytest.mark.parametrize(
    "route", ["openrouter", "groq", "deepseek", "hosted_vllm", "mistral", "xai", "cerebras"]
)
def test_other_routes_reach_a_compatible_server(route, provider, connect, ask):
    client = connect(name=f"{route}/scripted")
    provider.queue(Fail(429, retry_after=0.05), "Hello")
    assert ask(client).text == "Hello"
    assert provider.requests[1].time - provider.requests[0].time >= 0.05
    provider.queue(Fail(401))
    with pytest.raises(FatalProviderError):
        ask(client)
    assert provider.count == 3


@pytest.mark.parametrize("wire", ["openai", "anthropic", "gemini"])
def test_reasoning_tokens_are_billed_once(wire, provider, connect, ask):
    provider.queue(Say("Done", input_tokens=0, output_tokens=482, reasoning_tokens=448))
    reply = ask(connect(wire, price=PRICE))
    assert (reply.usage.output_tokens, reply.cost) == (482, pytest.approx(0.00482))


@wires
def test_missing_usage_is_unknown_not_free(wire, provider, connect, ask):
    provider.queue(Say("Done", usage=False))
    reply = ask(connect(wire, price=PRICE))
    assert (reply.usage, reply.cost) == (None, None)


@wires
def test_an_empty_cut_off_reply_keeps_its_cost_and_brings_a_hint(
    wire, provider, connect, ask, events
):
    provider.queue(Say(cut_off=True))
    client = connect(wire, price=PRICE, max_tokens=20)
    reply = ask(client)
    assert (reply.text, reply.cut_off, reply.cost) == ("", True, pytest.approx(0.0004))
    assert "max_tokens" in events[0].message
    again = ({"role": "user", "content": "Rank."}, reply.message, {"role": "user", "content": "Go"})
    assert ask(client, messages=again).text


@wires
def test_a_refusal_by_the_model_is_a_reply(wire, provider, connect, ask):
    provider.queue(Say("I will not.", refusal=True))
    assert ask(connect(wire)).text in ("I will not.", "")
    assert provider.count == 1


def test_half_a_surrogate_pair_can_be_sent_back(provider, connect, ask, question):
    provider.queue("odd \ud83d text")
    client = connect()
    reply = ask(client)
    ask(client, messages=(*question().messages, reply.message, *question().messages))
    assert "odd ? text" in provider.requests[1].text


@pytest.mark.parametrize(
    ("settings", "asked"),
    [({"name": "openai/gpt-4"}, {}), ({"structured_output": False}, {}), ({}, {"free_text": True})],
)
def test_no_schema_is_sent_where_none_can_or_should_be(settings, asked, provider, connect, ask):
    assert ask(connect(**settings), **asked).decoding == "free"
    assert "response_format" not in provider.requests[0].body


def test_a_reasoning_model_goes_without_temperature(provider, connect, ask, events):
    reply = ask(connect(name="openai/gpt-5", reasoning_effort="low"))
    (body,) = (seen.body for seen in provider.requests)
    assert (body["reasoning_effort"], body["max_completion_tokens"]) == ("low", 4096)
    assert "temperature" not in body | reply.sent
    assert [event.kind for event in events if "temperature" in event.message] == ["warning"]


def test_a_self_hosted_model_gets_its_own_settings(provider, connect, ask):
    reply = ask(connect(reasoning_effort="high", params={"top_p": 0.5, "top_k": 3}))
    wanted = {"reasoning_effort": "high", "top_p": 0.5, "top_k": 3}.items()
    assert wanted <= provider.requests[0].body.items()
    assert wanted <= reply.sent.items()


@pytest.mark.parametrize(
    ("wire", "setting", "message"),
    [
        ("openai", "temperature", "Unsupported value: 'temperature' does not support 0."),
        ("openai", "seed", "Unrecognized request argument supplied: seed"),
        ("openai", "max_tokens", "Unknown parameter: max_tokens."),
        ("openai", "response_format", "This response_format type is unavailable now"),
        ("anthropic", "temperature", "`temperature` may only be set to 1 when thinking is enabled"),
        ("gemini", "response_format", "JSON mode is not enabled for this model"),
        ("ollama", "response_format", "invalid JSON schema in format"),
    ],
)
def test_a_refused_setting_is_left_out_with_one_warning(
    wire, setting, message, provider, connect, ask, ask_many, events
):
    provider.queue(*together(*[Fail(400, message)] * 3))
    client = connect(wire, attempts=1)
    replies = [*ask_many(client, each=3), ask(client)]
    assert all(setting not in reply.sent for reply in replies)
    assert setting not in provider.requests[-1].body
    assert provider.count == 7
    assert [(event.kind, setting in event.message) for event in events] == [("warning", True)]


def test_max_tokens_takes_the_name_that_the_server_asks_for(provider, connect, ask_many):
    refusal = Fail(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    provider.script = lambda seen: refusal if "max_tokens" in seen.body else "Done"
    replies = ask_many(connect(price=PRICE, budget=Budget(1)), each=3)
    assert [reply.sent["max_completion_tokens"] for reply in replies] == [4096] * 3


def test_max_tokens_is_not_left_out_under_a_cost_limit(provider, connect, ask):
    provider.queue(Fail(400, "Unknown parameter: max_tokens."))
    with pytest.raises(FatalProviderError, match="--max-cost"):
        ask(connect(price=PRICE, budget=Budget(1)))


def test_a_refused_param_of_the_users_is_never_left_out(provider, connect, ask):
    provider.queue(Fail(400, "Unrecognized request argument supplied: top_k"))
    with pytest.raises(FatalProviderError, match="top_k in the model's params"):
        ask(connect(params={"top_k": 3}))


@pytest.mark.parametrize(
    "message", ["Invalid message format.", "The prompt is too long.", "tools[0].name is wrong"]
)
def test_an_error_about_something_else_changes_no_setting(message, provider, connect, ask, events):
    provider.queue(Fail(400, message))
    with pytest.raises(ProviderError):
        ask(connect(), tools=TOOLS if "tools" in message else ())
    assert (provider.count, events) == (1, [])


def test_a_refused_system_message_joins_the_users(provider, connect, ask, question):
    provider.queue(Fail(400, "System role not supported"))
    ask(connect(), messages=({"role": "system", "content": "Be brief."}, *question().messages))
    assert provider.requests[1].messages == [{"role": "user", "content": "Be brief.\n\nRank them."}]


@wires
def test_a_native_tool_call_goes_there_and_back(wire, provider, connect, ask, question):
    provider.queue(Say(calls=(Call("look", {"column": "age"}),)))
    client = connect(wire)
    reply = ask(client, tools=TOOLS)
    (call,) = reply.tool_calls
    assert (call.name, json.loads(call.arguments)) == ("look", {"column": "age"})
    assert reply.tool_protocol == "native"
    last = ask(client, tools=TOOLS, messages=after_tool(question, reply), must_answer=True)
    body = json.dumps(provider.requests[1].body)
    assert (last.text, "skew is 9" in body) == (ranking(), True)
    assert '"none"' in body.lower() or '"tools"' not in body


@pytest.mark.parametrize(
    ("wire", "extra", "mark"),
    [
        ("openai", {"extra_content": {"google": {"signature": "U0lH"}}}, "U0lH"),
        ("gemini", {"thoughtSignature": "U0lH"}, "U0lH"),
        ("anthropic", {}, "c2lnbmVk"),
    ],
)
def test_opaque_fields_go_back_intact(wire, extra, mark, provider, connect, ask, question):
    provider.queue(Say(calls=(Call("look", {}, extra),), reasoning_tokens=5))
    client = connect(wire)
    reply = ask(client, tools=TOOLS)
    ask(client, tools=TOOLS, messages=after_tool(question, reply))
    assert mark in json.dumps(provider.requests[1].messages[1])


def test_an_unknown_field_of_the_message_goes_back_where_it_was(provider, connect, ask, question):
    call = {"id": "abcdefghi", "type": "function", "function": {"name": "look", "arguments": "{ }"}}
    message = {"role": "assistant", "tool_calls": [call], "state": {"blob": [1, 2]}}
    provider.queue(Raw({"choices": [{"message": message, "finish_reason": "tool_calls"}]}))
    client = connect()
    reply = ask(client, tools=TOOLS)
    ask(client, tools=TOOLS, messages=after_tool(question, reply))
    assert (reply.tool_calls[0].arguments, provider.requests[1].messages[1]) == ("{ }", message)


@pytest.mark.parametrize(
    ("wire", "refusal"),
    [
        ("ollama", Fail(400, "registry.ollama.ai/library/scripted does not support tools")),
        ("openai", Fail(400, '"auto" tool choice requires --enable-auto-tool-choice')),
        ("openai", Fail(404, "No endpoints found that support tool use.")),
        ("openai", Fail(500, "tools param requires --jinja flag")),
        ("gemini", Fail(400, "Function calling is not enabled for this model")),
    ],
)
def test_refused_tools_become_a_json_protocol(wire, refusal, provider, connect, ask, question):
    provider.queue(refusal, 'Sure.\n```json\n{"tool": "look", "arguments": {"column": "age"}}\n```')
    client = connect(wire)
    reply = ask(client, tools=TOOLS)
    (call,) = reply.tool_calls
    assert (call.name, call.arguments, reply.tool_protocol) == ("look", '{"column": "age"}', "json")
    last = ask(client, tools=TOOLS, messages=after_tool(question, reply), must_answer=True)
    seen = provider.requests[-1]
    assert (last.text, last.tool_calls, "tools" in seen.body) == (ranking(), (), False)
    assert "Looks at a column." in seen.text
    assert "Result of look:\nskew is 9" in seen.text
    assert "tool" not in {message["role"] for message in seen.messages}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "openai/gpt-4o"}, "OPENAI_API_KEY"),
        ({"name": "gpt-4o"}, "OPENAI_API_KEY"),
        ({"name": "anthropic/x"}, "ANTHROPIC_API_KEY"),
        ({"name": "gemini/x"}, "GEMINI_API_KEY"),
        ({"name": "mistral/x"}, "MISTRAL_API_KEY"),
        ({"name": "cerebras/x"}, "CEREBRAS_API_KEY"),
        ({"name": "ollama/x", "api_key_env": "MY_API_KEY"}, "MY_API_KEY"),
        ({"name": "antropic/x"}, "Did you mean anthropic/x"),
        ({"name": "my-model"}, "openai/NAME with --api-base"),
        ({"name": "openai/"}, "name is missing"),
        ({"name": "ollama/a, ollama/b"}, "several models"),
        ({"name": "hosted_vllm/x"}, "--api-base"),
        ({"name": "openai/x", "api_base": "localhost:8000"}, "must be a URL"),
    ],
)
def test_what_cannot_work_is_reported_before_anything_is_sent(settings, message):
    with pytest.raises(InputError, match=message):
        Client(ModelSettings(**settings)).check()


@pytest.mark.parametrize(
    "message",
    ["'temperature' is out of range here", "top_k failed", "The schema could not be compiled"],
)
def test_a_setting_that_has_worked_is_never_left_out(message, provider, connect, ask, events):
    client = connect(params={"top_k": 3})
    first = ask(client)
    provider.queue(Fail(400, message))
    with pytest.raises(ProviderError) as caught:
        ask(client)
    assert (caught.type, ask(client).sent, events) == (ProviderError, first.sent, [])


@pytest.mark.parametrize(
    ("message", "advice"),
    [
        (
            "The maximum context length is 4096 (904 in the messages, 4096 in the completion)",
            "Lower max_tokens",
        ),
        ("input length and `max_tokens` exceed context limit", "Lower max_tokens"),
        (
            "Could not finish the message. Please try again with higher max_tokens.",
            "Raise max_tokens",
        ),
        ("Generated JSON does not match the expected schema.", "expected schema"),
    ],
)
def test_one_requests_length_or_output_changes_no_setting(message, advice, provider, connect, ask):
    provider.queue(Fail(400, message))
    client = connect(max_tokens=4096)
    with pytest.raises(ProviderError, match=advice):
        ask(client)
    assert {"max_tokens", "response_format"} <= set(ask(client).sent)


def test_a_thinking_budget_above_max_tokens_asks_for_more(provider, connect, ask):
    provider.queue(Fail(400, "`max_tokens` must be greater than `thinking.budget_tokens`."))
    with pytest.raises(ProviderError, match="Raise max_tokens or lower reasoning_effort"):
        ask(connect("anthropic", max_tokens=1000))


@pytest.mark.parametrize("route", ["openai", "hosted_vllm", "openrouter"])
def test_content_in_parts_is_joined(route, provider, connect, ask):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    parts = [thought, {"type": "text", "text": "Hel"}, {"type": "text", "text": "lo"}]
    provider.queue(Raw({"choices": [{"message": {"content": parts}, "finish_reason": "stop"}]}))
    assert (ask(connect(name=f"{route}/scripted")).text, provider.count) == ("Hello", 1)


@pytest.mark.parametrize(
    ("wire", "word"),
    [
        ("openai", "length"),
        ("anthropic", "max_tokens"),
        ("gemini", "MAX_TOKENS"),
        ("ollama", "length"),
    ],
)
def test_the_finish_reason_is_the_providers_own_word(wire, word, provider, connect, ask):
    provider.queue(Say("Half", cut_off=True))
    assert ask(connect(wire, max_tokens=20)).finish_reason == word


DEEP = {"content": "Hello", "state": json.loads("[" * 300 + "]" * 300)}


@pytest.mark.parametrize(
    ("wire", "answer", "cost"),
    [
        *((wire, lambda _: "x" * LARGEST_ANSWER, None) for wire in WIRES),
        ("openai", lambda _: "x" * LONGEST_REPLY, pytest.approx(0.0004)),
        ("openai", Raw({"choices": [{"message": DEEP, "finish_reason": "stop"}]}), None),
    ],
)
def test_an_answer_too_large_to_store_is_charged_once_and_is_not_scored(
    wire, answer, cost, provider, connect, ask, events
):
    provider.queue(answer)
    client = connect(wire, price=PRICE)
    with pytest.raises(ProviderError, match="too large to store"):
        ask(client)
    assert [(event.kind, event.cost) for event in events] == [("charge", cost)]
    assert (ask(client).text, provider.count) == (ranking(), 2)


def test_a_huge_error_is_still_an_error(provider, connect, ask):
    provider.queue(Raw("Bad gateway. " * (LARGEST_ANSWER // 12), 502))
    assert (ask(connect()).text, provider.count) == (ranking(), 2)
