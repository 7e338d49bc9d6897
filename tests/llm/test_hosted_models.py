"""What hosted providers need and report, played by the scripted server."""

import json
from pathlib import Path

import pytest

from synthony_eval.errors import FatalProviderError
from synthony_eval.llm.cache import ReplyCache
from synthony_eval.llm.chat import Tool
from synthony_eval.llm.cost import Budget
from synthony_eval.llm.settings import Price
from tests.provider.script import Call, Fail, Raw, Say, ranking

EXPERIMENT = Path(__file__).parents[2] / "experiments" / "hosted-models.yaml"
PRICE = Price(input=2, output=10)
TOOLS = (Tool(name="look", description="Looks at a column.", parameters={"type": "object"}),)
BRIEF = {"role": "system", "content": "All that stays the same. " * 200}
RESPONSES = {"name": "openai/gpt-6-luna", "reasoning_effort": "low", "temperature": None}


def answer(**more):
    message = {"role": "assistant", "content": "Done"}
    return Raw({"choices": [{"message": message, "finish_reason": "stop"}], **more})


def test_the_hosted_experiment_has_a_cost_without_any_key(tiny_suite, cli):
    outcome = cli("run", EXPERIMENT, "--suite", "tiny", "--sample", 4, "--dry-run", "--json")
    costs = [estimate["cost"] for estimate in outcome.json["estimates"] if estimate["calls"]]
    assert (len(costs), min(costs) > 0) == (6, True)


def test_a_dry_run_folds_no_models_name(tiny_suite, cli, monkeypatch):
    monkeypatch.setattr("synthony_eval.cli.run_commands.out.width", 80)
    lines = cli("run", EXPERIMENT, "--suite", "tiny", "--sample", 4, "--dry-run").out.splitlines()
    assert "briefed-scores · anthropic/claude-haiku-5-5" in lines


def test_the_responses_api_gets_the_login_and_query_and_stores_nothing(provider, connect, ask):
    api_base = provider.url.replace("://", "://me:planted-word@") + "?team=planted-team"
    reply = ask(connect(**RESPONSES, api_base=api_base), tools=TOOLS)
    (seen,) = provider.requests
    assert (seen.path, seen.body["store"]) == ("/v1/responses?team=planted-team", False)
    assert seen.headers["authorization"].startswith("Basic ")
    assert (reply.text, reply.usage.output_tokens, reply.cost > 0) == (ranking(), 20, True)
    assert ("seed" in reply.sent, reply.sent["reasoning_effort"]) == (False, "low")
    assert "planted" not in reply.model_dump_json()


@pytest.mark.parametrize("provider_name", ["openai", "azure"])
def test_a_tool_call_goes_there_and_back_over_the_responses_api(
    provider_name, provider, connect, ask, question
):
    provider.queue(Say(calls=(Call("look", {"column": "age"}),)))
    client = connect(**RESPONSES | {"name": f"{provider_name}/gpt-6-luna"})
    reply = ask(client, tools=TOOLS)
    result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "skew is 9"}
    messages = (*question().messages, reply.message, result)
    assert ask(client, tools=TOOLS, messages=messages, must_answer=True).text == ranking()
    body = provider.requests[1].body
    _, reasoning, call, output = body["input"]
    assert (reasoning["encrypted_content"][:8], call["name"]) == ("c2VhbGVk", "look")
    assert (output["call_id"], output["output"]) == (call["call_id"], "skew is 9")
    assert (body["tool_choice"], body["store"], body["max_output_tokens"]) == ("none", False, 4096)


@pytest.mark.parametrize("cut_off", [False, True])
def test_a_reply_of_reasoning_alone_is_paid_for_once(cut_off, provider, connect, ask):
    provider.queue(Say(reasoning_tokens=20, cut_off=cut_off))
    reply = ask(connect(name="openai/gpt-5.1-codex", price=PRICE, temperature=None, max_tokens=20))
    assert (reply.text, reply.cut_off, reply.cost) == ("", cut_off, pytest.approx(0.0004))
    assert (reply.usage.reasoning_tokens, provider.count) == (20, 1)
    assert provider.requests[0].body["text"]["format"]["type"] == "json_schema"


def test_faults_of_the_responses_api_are_judged_as_any_others(provider, connect, ask):
    failed = {"object": "response", "status": "failed", "error": {"message": "Oh"}, "output": []}
    provider.queue(Raw(failed), "Done", Raw("", 307, {"Location": provider.url}))
    client = connect(name="openai/responses/scripted")
    assert (ask(client).text, provider.count) == ("Done", 2)
    with pytest.raises(FatalProviderError, match="Redirects"):
        ask(client)


def test_a_retired_model_brings_one_warning_with_its_successor(connect, ask, events):
    client = connect("anthropic", name="anthropic/claude-sonnet-4-5")
    client.check()
    ask(client)
    (warning,) = events
    assert "2026-11-30" in warning.message
    assert "claude-sonnet-5-5" in warning.message


def test_sent_holds_the_reasoning_setting_that_went_out(provider, connect, ask):
    sent = ask(connect("ollama", reasoning_effort="low")).sent
    assert (sent["think"], "reasoning_effort" in sent) == (True, False)
    sent = ask(connect(name="azure/my-deployment", reasoning_effort="low")).sent
    assert sent["reasoning_effort"] == provider.requests[-1].body["reasoning_effort"] == "low"


def test_max_tokens_grows_to_hold_a_thinking_budget_and_is_never_dropped(
    provider, connect, ask_many, events
):
    def as_anthropic(seen):
        fits = seen.body["max_tokens"] > seen.body["thinking"]["budget_tokens"]
        refusal = Fail(400, "`max_tokens` must be greater than `thinking.budget_tokens`.")
        return "Done" if fits else refusal

    provider.script = as_anthropic
    model = {"name": "anthropic/claude-haiku-4-5", "reasoning_effort": "high", "temperature": None}
    for reply in ask_many(connect("anthropic", **model), each=3):
        assert (reply.sent["max_tokens"], reply.sent["thinking"]["budget_tokens"]) == (8192, 4096)
    assert ["8192" in event.message for event in events] == [True]


def test_cache_writes_are_counted(provider, connect, ask):
    usage = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 10**6}
    content = [{"type": "text", "text": "Done"}]
    provider.script = Raw(
        {"model": "x", "content": content, "stop_reason": "end_turn", "usage": usage}
    )
    assert ask(connect("anthropic", price=PRICE)).cost == pytest.approx(2.5)
    details = {"cache_write_tokens": 1000, "cached_tokens": 1000}
    usage = {"prompt_tokens": 3000, "completion_tokens": 0, "prompt_tokens_details": details}
    provider.script = answer(usage=usage)
    assert ask(connect(name="openai/gpt-6-luna")).cost == pytest.approx((0.125 + 0.01 + 0.1) / 1000)


def test_the_price_is_that_of_the_tier_that_served_the_call(provider, connect, ask):
    usage = {"prompt_tokens": 1000, "completion_tokens": 1000}
    provider.queue(*(answer(usage=usage, service_tier=tier) for tier in ("flex", "default")))
    client = connect(name="openai/gpt-6-luna", params={"service_tier": "flex"})
    assert [ask(client).cost for _ in range(2)] == pytest.approx([0.0003, 0.0006])


@pytest.mark.parametrize(
    ("usage", "headers", "cost"),
    [
        ({"cost": 0.25}, {}, 0.25),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 1}}, {}, 1.25),
        ({}, {"x-litellm-response-cost": "0.5"}, 0.5),
        ({"cost": -1}, {"x-litellm-response-cost": "None"}, 0.0004),
    ],
)
def test_a_cost_that_the_provider_reports_wins(usage, headers, cost, provider, connect, ask):
    body = answer(usage={"prompt_tokens": 100, "completion_tokens": 20, **usage}).body
    provider.queue(Raw(body, headers=headers))
    budget = Budget(5)
    reply = ask(connect(name="openrouter/scripted", price=PRICE, budget=budget))
    assert reply.cost == budget.spent == pytest.approx(cost)


@pytest.mark.parametrize("name", ["lm_studio", "llamafile", "huggingface", "litellm_proxy"])
def test_more_providers_work_and_get_no_other_key(name, provider, connect, ask, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "planted-key")
    reply = ask(connect(name=f"{name}/owner/scripted"))
    assert (reply.text, reply.served_model) == (ranking(), "owner/scripted")
    assert "planted" not in repr(provider.requests)
    assert "max_retries" not in provider.requests[0].body


DEPLOYED = "/openai/deployments/mine"


@pytest.mark.parametrize(
    ("ending", "version", "path"),
    [
        ("/", "2024-10-21", f"{DEPLOYED}/chat/completions?api-version=2024-10-21"),
        (
            f"{DEPLOYED}?api-version=2025-01",
            None,
            f"{DEPLOYED}/chat/completions?api-version=2025-01",
        ),
        ("", "v1", "/openai/v1/chat/completions"),
        ("/openai/v1/", None, "/openai/v1/chat/completions"),
    ],
)
def test_each_form_of_an_azure_address_is_called(ending, version, path, provider, connect, ask):
    params = {"api_version": version} if version else {}
    ask(connect(name="azure/mine", api_base=provider.origin + ending, params=params))
    (seen,) = provider.requests
    assert (seen.path, "scripted-azure-key" in str(seen.headers)) == (path, True)


def test_cohere_works(provider, connect, ask):
    reply = ask(connect(name="cohere/command-scripted", api_base=f"{provider.origin}/v2/chat"))
    assert (reply.text, reply.usage.input_tokens, reply.served_model) == (ranking(), 100, None)


@pytest.mark.parametrize(
    ("model", "given", "temperature"),
    [
        ("3-flash-preview", {}, None),
        ("3-flash-preview", {"temperature": 0}, 0),
        ("3.8-flash", {"temperature": 0}, None),
        ("2.5-flash", {}, 0),
    ],
)
def test_gemini_3_keeps_its_own_temperature(model, given, temperature, provider, connect, ask):
    reply = ask(connect("gemini", name=f"gemini/gemini-{model}", **given))
    assert provider.requests[0].body["generationConfig"].get("temperature") == temperature
    assert reply.sent.get("temperature") == temperature


@pytest.mark.parametrize(
    "message", ["Rate limit reached on tokens per day (TPD).", "Limit: free-models-per-day"]
)
def test_a_daily_limit_stops_the_model_unless_the_wait_is_given(message, provider, connect, ask):
    provider.queue(Fail(429, message, retry_after=0), "Done", Fail(429, message))
    client = connect()
    ask(client)
    with pytest.raises(FatalProviderError, match="daily limit"):
        ask(client)
    assert provider.count == 3


@pytest.mark.parametrize(
    ("wire", "model", "tools", "marks"),
    [
        ("anthropic", {"name": "anthropic/claude-haiku-5-5"}, (), ["cache_control"]),
        ("anthropic", {"name": "anthropic/claude-haiku-5-5"}, TOOLS, ["cache_control"] * 2),
        ("openai", {"name": "openrouter/anthropic/claude-scripted"}, (), ["cache_control"]),
        ("openai", RESPONSES, (), ["prompt_cache_breakpoint"]),
        ("openai", RESPONSES, TOOLS, ["prompt_cache_breakpoint"]),
        ("openai", {}, (), []),
        ("gemini", {}, (), []),
    ],
)
def test_a_long_system_message_is_cached_where_the_provider_must_be_asked(
    wire, model, tools, marks, provider, connect, ask, question
):
    client = connect(wire, **model)
    ask(client, messages=(BRIEF, *question().messages), tools=tools)
    ask(client, messages=({**BRIEF, "content": "Be brief."}, *question().messages))
    long, short = (json.dumps(seen.body).split('"') for seen in provider.requests)
    assert [word for word in long if "cache" in word] == marks
    assert not [word for word in short if "cache" in word]


def test_a_server_that_refuses_prompt_caching_goes_without(provider, connect, ask, question):
    provider.queue(Fail(400, "messages.0: cache_control: Extra inputs are not permitted"))
    reply = ask(connect(name="openai/claude-scripted"), messages=(BRIEF, *question().messages))
    assert (provider.requests[1].messages[0], "prompt_caching" in reply.sent) == (BRIEF, False)


@pytest.mark.parametrize("wire", ["openai", "anthropic", "gemini", "ollama"])
def test_a_reply_holds_the_model_that_the_server_reports(wire, connect, ask):
    assert ask(connect(wire)).served_model == "scripted"


def test_a_change_of_model_or_fingerprint_brings_one_warning_each(provider, connect, ask, events):
    origins = [("a", "fp1"), ("a", None), ("a", "fp2"), ("a", "fp3"), ("/home/me/b.gguf", "fp3")]
    provider.queue(*(answer(model=name, system_fingerprint=mark) for name, mark in origins))
    client = connect()
    replies = [ask(client) for _ in origins]
    assert (replies[-1].served_model, replies[-1].fingerprint) == ("b.gguf", "fp3")
    first, second = (event.message for event in events)
    assert ("from 'fp1' to 'fp2'" in first, "from 'a' to 'b.gguf'" in second) == (True, True)


def test_a_cached_reply_from_another_model_is_noticed(provider, connect, ask, events):
    provider.queue(answer(model="old"), answer(model="new"))
    ask(connect(cache=ReplyCache()))
    client = connect(cache=ReplyCache())
    assert [ask(client, seed=seed).cached for seed in (7, 8)] == [True, False]
    assert ["from 'old' to 'new'" in event.message for event in events] == [True]
