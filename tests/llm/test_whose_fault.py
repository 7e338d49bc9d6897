"""A model is scored on its own answer only, never on our request, our limit or its server."""

import asyncio
import json

import pytest
from pydantic import BaseModel

from synthony_eval import ProviderError, resume, run
from synthony_eval.errors import BudgetError, FatalProviderError
from synthony_eval.llm.cache import ReplyCache
from synthony_eval.llm.cost import Budget
from synthony_eval.llm.settings import Price
from tests.provider import wires
from tests.provider.script import CANDIDATES, Call, Fail, Raw, Say, echo, ranking
from tests.provider.server import WIRES

PRICE = Price(input=0, output=10)
RESPONSES = {"name": "openai/responses/scripted"}
STREAMING = [("openai", {}), ("anthropic", {}), ("ollama", {}), ("openai", RESPONSES)]
STREAMING += [("openai", {"name": name}) for name in ("azure/mine", "mistral/x")]


def look(column: str, digits: int = 1) -> dict:
    """Looks at a column."""
    return {"column": column, "skew": round(9.04, digits)}


def reasons_for(tokens, *, allows=10**6, thoughts=""):
    """A model that needs so many tokens, on a server that refuses a limit above `allows`."""

    def script(seen):
        if seen.max_tokens > allows:
            return Fail(400, f"max_tokens is too large. This model supports at most {allows}.")
        if seen.max_tokens < tokens:
            return Say(cut_off=True, output_tokens=seen.max_tokens, reasoning=thoughts)
        return Say(echo(seen), output_tokens=tokens)

    return script


def limits(provider):
    return [seen.max_tokens for seen in provider.requests]


@pytest.mark.parametrize("wire", WIRES)
def test_a_default_limit_that_cuts_reasoning_is_raised_once_for_all_cases(
    wire, provider, connect, ask, events
):
    provider.script, budget = reasons_for(9000), Budget(5)
    client = connect(wire, price=PRICE, budget=budget, attempts=1)
    assert [ask(client, seed=seed).text for seed in (1, 2)] == [ranking()] * 2
    assert limits(provider) == [4096, 8192, 16384, 16384]
    charges = [event.cost for event in events if event.kind == "charge"]
    assert charges == pytest.approx([0.04096, 0.08192])
    assert budget.spent == pytest.approx(sum(charges) + 0.18)


def test_a_run_of_a_model_that_reasons_long_fails_no_case_and_counts_every_call(
    provider, tiny_suite
):
    provider.script, provider.price = reasons_for(5000), (0, 10)
    [logged] = run(agent="briefed", suite="tiny", model=provider.settings(price=PRICE))
    assert (logged.summary.complete, logged.summary.failed) == (True, 0)
    assert logged.summary.spend.cost == pytest.approx(provider.billed)


def test_the_limit_is_raised_only_within_the_cap_and_nothing_is_cached(
    provider, connect, ask, question
):
    provider.script = reasons_for(9000)
    client = connect(price=PRICE, budget=Budget(0.15), cache=ReplyCache())
    with pytest.raises(BudgetError):
        ask(client)
    assert (limits(provider), client.cached(question())) == ([4096, 8192], None)


def test_a_limit_that_the_user_set_stays_even_if_it_equals_the_default(provider, tiny_suite):
    provider.queue(Fail(401))
    provider.script = reasons_for(5000)
    model = provider.settings(max_tokens=4096)
    [logged] = resume(run(agent="briefed", suite="tiny", sample=1, model=model))
    assert (logged.summary.failed, set(limits(provider))) == (1, {4096})


def test_the_default_limit_is_still_the_default_after_a_resume(provider, tiny_suite):
    provider.queue(Fail(401))
    provider.script = reasons_for(5000)
    [logged] = resume(run(agent="briefed", suite="tiny", sample=1, model=provider.settings()))
    assert (logged.summary.failed, limits(provider)) == (0, [4096, 4096, 8192])


def test_a_resumed_run_starts_with_the_limit_that_its_model_needed(provider, tiny_suite):
    provider.script = script = reasons_for(5000)
    provider.queue(script, script, Fail(401))
    resume(run(agent="briefed", suite="tiny", sample=2, model=provider.settings(concurrency=1)))
    assert limits(provider) == [4096, 8192, 8192, 8192]


def test_one_reply_that_never_ends_raises_no_other_calls_limit_or_context(provider, connect, ask):
    provider.script, client = reasons_for(10**6), connect("ollama")
    with pytest.raises(ProviderError, match="No max_tokens"):
        ask(client)
    provider.script = echo
    sent = ask(client).sent
    assert (sent["max_tokens"], sent["num_ctx"]) == (4096, 8192)
    assert provider.requests[-2].body["options"]["num_ctx"] > 131_072


def test_the_default_timeout_grows_with_the_limit(provider, connect, ask, monkeypatch):
    monkeypatch.setattr("synthony_eval.llm.routes._TIMEOUT_OF_OWN_SERVER", 0.01)
    provider.script = Say("Late", delay=60)
    with pytest.raises(ProviderError, match=r"within 0\.04 s"):
        ask(connect(max_tokens=16384, attempts=1))


@pytest.mark.parametrize(
    ("needs", "allows", "tried"),
    [(9000, 13000, [4096, 8192, 16384, 12288, 12288]), (500, 3000, [4096, 2048, 2048])],
)
def test_the_default_limit_is_fitted_to_what_the_server_allows(
    needs, allows, tried, provider, connect, ask
):
    provider.script, client = reasons_for(needs, allows=allows), connect()
    assert ([ask(client).cut_off for _ in range(2)], limits(provider)) == ([False] * 2, tried)


@pytest.mark.parametrize(
    ("script", "advice"),
    [
        (reasons_for(10**6), "set max_tokens to score such replies"),
        (reasons_for(9000, allows=8192), "set max_tokens to score such replies"),
        (Say("Half", cut_off=True, input_tokens=4000, output_tokens=96), "longer context"),
    ],
)
def test_a_reply_that_gets_no_room_leaves_its_case_open(
    script, advice, provider, connect, ask, question
):
    provider.script, client = script, connect(cache=ReplyCache())
    with pytest.raises(ProviderError, match=advice):
        ask(client)
    assert client.cached(question()) is None


@pytest.mark.parametrize("loop", ["Wait, let me check. " * 900, str(7**1000) * 9], ids=len)
def test_a_model_that_loops_is_not_paid_to_loop_for_ever(loop, provider, connect, ask):
    provider.queue(Say(loop, cut_off=True, output_tokens=4096))
    provider.script = reasons_for(10**6, thoughts=loop)
    assert [ask(connect()).cut_off for _ in range(2)] == [True, True]
    assert limits(provider) == [4096, 4096, 8192, 16384]


def test_a_loop_inside_a_tool_call_is_the_models_own(provider, connect, ask):
    looping = Call("look", '{"columns": [' + '"age", ' * 900)
    provider.script = Say(calls=(looping,), cut_off=True, output_tokens=4096)
    assert (ask(connect(), tools=[look]).cut_off, provider.count) == (True, 1)


def test_json_that_groq_rejects_because_our_limit_cut_it_is_asked_for_again(provider, connect, ask):
    cause = "Failed to generate JSON: max completion tokens reached before a valid document"
    provider.queue(Fail(400, cause, code="json_validate_failed"))
    assert (ask(connect(name="groq/x")).text, limits(provider)) == (ranking(), [4096, 8192])


def test_groqs_limit_on_a_minutes_tokens_names_the_setting(provider, connect, ask, events):
    """The message is Groq's, as quoted in continuedev/continue#10218."""
    refusal = Fail(
        413,
        "Request too large for model `x` in organization `y` service tier `on_demand` on tokens "
        "per minute (TPM): Limit 6000, Requested 7096, please reduce your message size.",
    )
    provider.script = lambda seen: refusal if seen.max_tokens > 3000 else "Done"
    with pytest.raises(ProviderError, match="Lower max_tokens"):
        ask(connect(name="groq/x", max_tokens=4096))
    assert ask(connect(name="groq/x")).text == "Done"
    assert ["max_tokens" in event.message for event in events] == [True]


@pytest.mark.parametrize(
    ("reasoning", "asked", "text"),
    [
        (ranking(), {}, ranking()),
        (ranking(), {"free_text": True}, ranking()),
        (f"Perhaps {ranking()}", {"free_text": True}, ""),
    ],
)
def test_an_answer_that_the_server_took_for_reasoning_is_read(
    reasoning, asked, text, provider, connect, ask
):
    provider.queue(Say(reasoning=reasoning))
    reply = ask(connect(name="hosted_vllm/scripted"), **asked)
    assert reply.text == reply.message["content"] == text


@pytest.mark.parametrize("model", ["openai/scripted", "anthropic/claude-haiku-5-5"])
def test_every_order_of_the_candidates_sends_the_same_schema(
    model, provider, connect, complete, question
):
    client = connect(model.partition("/")[0], name=model)
    orders = [CANDIDATES[n:] + CANDIDATES[:n] for n in range(10)]
    complete(*((client, question(candidates=order)) for order in orders))
    assert (provider.count, len({json.dumps(seen.body) for seen in provider.requests})) == (10, 1)


def test_the_limit_on_new_schemas_is_waited_out_with_the_schema_kept(provider, connect, ask):
    provider.queue(Fail(400, "Grammar compilation rate limit exceeded. You can try again later."))
    reply = ask(connect("anthropic", name="anthropic/claude-haiku-5-5"))
    assert (reply.decoding, reply.retries) == ("schema", 1)


def test_a_resumed_run_does_not_drop_the_schema_that_it_has_used(provider, tiny_suite):
    provider.queue(echo, Fail(401))
    stopped = run(agent="briefed", suite="tiny", sample=2, model=provider.settings(concurrency=1))
    provider.queue(Fail(400, "This response_format type is unavailable now"))
    [logged] = resume(stopped)
    assert [call.reply.decoding for call in logged.calls()] == ["schema"]
    assert not logged.summary.complete


def called(arguments="{}", name="look"):
    call = {
        "id": "abcdefghi",
        "type": "function",
        "function": {"name": name, "arguments": arguments},
    }
    return {"role": "assistant", "tool_calls": [call]}


def says(role, content="Words."):
    return {"role": role, "content": content}


RESULT = {"role": "tool", "tool_call_id": "abcdefghi", "content": "Result."}


@pytest.mark.parametrize("protocol", ["native", "json"])
@pytest.mark.parametrize(
    "messages",
    [
        [says("user"), called(), RESULT, says("user", "No calls are left.")],
        [says("user"), says("assistant", ""), says("user", "Again.")],
        [says("user", [{"type": "text", "text": "Parts."}]), says("user")],
        [says("system"), says("system", "More."), says("user"), says("system", "Late.")],
        [says("system")],
        [says("assistant"), says("assistant", "More."), says("user")],
        [says("user"), called(), says("user", "Never mind.")],
        [says("user"), RESULT],
        [says("user"), called('{"column": '), RESULT],
        [says("user"), called("[1]", name=""), RESULT],
    ],
)
def test_any_agents_messages_are_sent_as_a_valid_conversation(
    messages, protocol, provider, connect, ask
):
    ask(connect(tool_protocol=protocol), messages=messages, tools=[look])
    (seen,) = provider.requests
    said = [each["content"] for each in messages if isinstance(each.get("content"), str)]
    assert [text for text in said if text not in seen.text] == []


@pytest.mark.parametrize(("wire", "model"), [("anthropic", {}), ("openai", RESPONSES)])
@pytest.mark.parametrize("stream", [False, True])
def test_interleaved_blocks_and_phases_go_back_unchanged(
    wire, model, stream, provider, connect, ask, question
):
    calls = (Call("look", {"column": "age"}), Call("look", {"column": "sex"}))
    provider.queue(Say("I will look.", calls, reasoning_tokens=5, stream=stream))
    client = connect(wire, **model)
    reply = ask(client, tools=[look])
    results = [RESULT | {"tool_call_id": call.id} for call in reply.tool_calls]
    ask(client, tools=[look], messages=(*question().messages, reply.message, *results))
    sent = provider.requests[1].messages
    if wire == "anthropic":
        kinds = [block["type"] for block in sent[1]["content"]]
        assert kinds == ["thinking", "text", "tool_use", "thinking", "tool_use"]
    else:
        assert sent[2]["phase"] == "commentary"


@pytest.mark.parametrize(("wire", "model"), STREAMING)
def test_a_stream_that_comes_unasked_is_read_and_bought_once(wire, model, provider, connect, ask):
    provider.queue(Say("Let me look.", (Call("look", {"column": "age"}),), stream=True))
    reply = ask(connect(wire, **model), tools=[look])
    (call,) = reply.tool_calls
    assert (reply.text, call.name, call.parse_arguments()) == (
        "Let me look.",
        "look",
        {"column": "age"},
    )
    assert (reply.usage.input_tokens, reply.usage.output_tokens, provider.count) == (100, 20, 1)


@pytest.mark.parametrize(("wire", "model"), [*STREAMING, ("openai", {"name": "cerebras/x"})])
@pytest.mark.parametrize(
    "demand",
    [
        # Alibaba's words, as quoted in infiniflow/ragflow#5912.
        "This model only support stream mode, please enable the stream parameter.",
        "Stream must be set to true",
    ],
)
def test_a_server_that_demands_a_stream_gets_one(demand, wire, model, provider, connect, ask):
    provider.script = lambda seen: ranking() if seen.body.get("stream") else Fail(400, demand)
    client = connect(wire, **model)
    for reply in (ask(client), ask(client)):
        assert (reply.text, reply.usage.output_tokens, reply.sent["stream"]) == (
            ranking(),
            20,
            True,
        )
    assert provider.count == 3


@pytest.mark.parametrize(("wire", "model"), STREAMING)
def test_a_stream_that_breaks_off_is_retried(wire, model, provider, connect, ask):
    def first_half(seen):
        whole = wires.as_stream(seen.wire, wires.REPLIES[seen.wire](Say(ranking()), seen.body))
        return Raw(whole[: len(whole) // 2])

    provider.queue(first_half)
    assert (ask(connect(wire, **model)).text, provider.count) == (ranking(), 2)


@pytest.mark.parametrize(
    "answer",
    [
        Raw({"error": "Unexpected endpoint or method. (POST /chat/completions)"}),
        Raw("<!doctype html><title>Chat</title>"),
        Raw({"detail": "Not Found"}, 404),
    ],
)
def test_an_address_without_v1_stops_the_model_and_is_named(answer, provider, connect, ask_many):
    provider.script = answer
    errors = ask_many(connect(api_base=provider.origin, concurrency=2), each=9)
    assert {type(error) for error in errors} == {FatalProviderError}
    assert ("needs /v1" in str(errors[0]), provider.count <= 2) == (True, True)


def test_a_web_page_in_the_middle_of_a_run_is_retried(provider, connect, ask):
    provider.queue("Done", Raw("<html>Please wait</html>"))
    client = connect()
    assert [ask(client).retries for _ in range(2)] == [0, 1]


@pytest.mark.parametrize(("params", "penalty"), [({}, 1), ({"repeat_penalty": 1.2}, 1.2)])
def test_ollama_penalises_no_repeat_unless_the_user_asks(params, penalty, provider, connect, ask):
    ask(connect("ollama", params=params))
    assert provider.requests[0].body["options"]["repeat_penalty"] == penalty


def test_the_cause_behind_openrouters_error_is_read(provider, connect, ask):
    """The shape is OpenRouter's, as quoted in charmbracelet/crush#279."""
    raw = json.dumps({"error": {"message": "response_format is not supported"}})
    error = {"message": "Provider returned error", "code": 400, "metadata": {"raw": raw}}
    provider.queue(Raw({"error": error}, 400))
    assert ask(connect(name="openrouter/scripted")).decoding == "free"


@pytest.mark.parametrize("effort", [None, "low"])
def test_an_azure_deployment_that_is_told_to_use_the_responses_api_does(
    effort, provider, connect, ask
):
    """The message is Azure's, as quoted in aaif-goose/goose#9825."""
    refusal = Fail(
        400,
        "Function tools with reasoning_effort are not supported for gpt-5.5-2026-04-24 in "
        "/v1/chat/completions. Please use /v1/responses instead.",
    )
    provider.script = lambda seen: "Done" if seen.wire == "responses" else refusal
    reply = ask(connect(name="azure/team-prod", reasoning_effort=effort), tools=[look])
    body = provider.requests[-1].body
    assert (reply.tool_protocol, body["tools"][0]["name"]) == ("native", "look")
    assert body.get("reasoning", {}).get("effort") == effort


def test_a_route_without_the_responses_api_describes_its_tools_instead(provider, connect, ask):
    provider.queue(Fail(400, "Function tools are not supported. Please use /v1/responses instead."))
    reply = ask(connect(name="openrouter/scripted"), tools=[look])
    assert (reply.tool_protocol, "responses_api" in reply.sent) == ("json", False)


class Verdict(BaseModel):
    better: str


def test_a_request_gets_the_form_of_answer_that_it_asks_for(provider, connect, ask):
    client = connect()
    ask(client, candidates=())
    ask(client, candidates=(), response_schema=Verdict)
    ask(client, reason_first=True)
    ask(connect(structured_output=False), candidates=(), response_schema=Verdict)
    plain, *bound, in_words = provider.requests
    schemas = [seen.body["response_format"]["json_schema"]["schema"] for seen in bound]
    assert [list(each["properties"]) for each in schemas] == [["better"], ["reason", "ranking"]]
    assert ("response_format" in plain.body, '"better"' in in_words.text) == (False, True)


def test_a_typed_function_is_a_tool(provider, connect, ask):
    calls = (Call("look", {"column": "age"}), Call("look", {"digits": "many"}), Call("peek"))
    provider.queue(Say(calls=calls))
    results = asyncio.run(ask(connect(), tools=[look]).tool_results(look))
    declared = provider.requests[0].body["tools"][0]["function"]
    assert (declared["description"], declared["parameters"]["required"]) == (
        look.__doc__,
        ["column"],
    )
    good, bad, unknown = (json.loads(result["content"]) for result in results)
    assert good == {"column": "age", "skew": 9.0}
    assert ("digits" in bad["error"], "peek" in unknown["error"]) == (True, True)
