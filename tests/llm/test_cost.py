import asyncio
from contextlib import aclosing
from datetime import datetime
from types import SimpleNamespace

import pytest

from synthony_eval import InputError, ModelSettings, ProviderError, Reply
from synthony_eval.errors import BudgetError, StorageError
from synthony_eval.llm.cache import ReplyCache
from synthony_eval.llm.chat import Usage
from synthony_eval.llm.client import Client
from synthony_eval.llm.cost import (
    FREE,
    Budget,
    cost_of,
    estimate_tokens,
    price_of,
    price_source,
    reasoning_tokens,
)
from synthony_eval.llm.settings import Price
from tests.provider.script import Drop, Fail, Raw, Say
from tests.provider.wires import REPLIES

# Each output token costs a cent, so a call costs at most $1 and usually $0.20.
COSTLY = {"price": Price(input=0, output=10_000), "max_tokens": 100}
CACHE_USE = {"cached_tokens": 2, "cache_write_tokens": 4}


def price(name, **more):
    return price_of(ModelSettings(name=name, **more))


def test_a_price_is_the_users_then_the_lists_and_otherwise_unknown():
    assert price("openai/gpt-4o", price=FREE) == FREE
    assert (
        price("openai/gpt-4o") == price("gpt-4o") == Price(input=2.5, output=10, cached_input=1.25)
    )
    assert price("gemini/gemini-2.5-flash").output > 0
    assert price("local/any/model") == price("ollama/llama3") == FREE
    for name in ("openai/my-own", "groq/gpt-4o", "ollama/big:120b-cloud", "gemini/gemma-3-27b-it"):
        assert price(name) is None, name


@pytest.mark.parametrize("name", ["gemini/gemini-3.8-flash", "openrouter/google/gemini-3.8-flash"])
def test_a_price_is_that_of_the_day(name, monkeypatch):
    def output_price_on(*day):
        clock = SimpleNamespace(now=lambda zone: datetime(*day, tzinfo=zone))
        monkeypatch.setattr("synthony_eval.llm.price_list.datetime", clock)
        return price(name).output

    assert (output_price_on(2026, 12, 31), output_price_on(2027, 1, 1)) == (3.75, 7.5)
    assert price_source(ModelSettings(name=name)).startswith("genai-prices 0.")


@pytest.mark.parametrize("name", ["openai/gpt-6-luna", "gemini/gemini-3.8-flash"])
def test_the_flex_tier_halves_a_price(name):
    assert price(name, params={"service_tier": "flex"}).output == price(name).output / 2


def test_a_long_prompt_is_billed_at_its_higher_rate(provider, connect, ask):
    provider.queue(*(Say("Done", input_tokens=n, output_tokens=0) for n in (100_000, 200_000)))
    client = connect("anthropic", name="anthropic/claude-haiku-5-5")
    assert [ask(client).cost for _ in range(2)] == pytest.approx([0.01, 0.1])


def test_a_long_prompt_whose_reply_is_lost_is_charged_at_that_rate(provider, connect, ask, events):
    provider.queue(Raw({"error": "Lost", "usage": {"input_tokens": 200_000, "output_tokens": 0}}))
    ask(connect("anthropic", name="anthropic/claude-haiku-5-5"))
    assert charges(events) == [(pytest.approx(0.1), None)]


def test_a_lost_reply_is_charged_once_for_input_that_a_gateway_counts_in_two_formats(
    provider, connect, ask, events
):
    usage = {"prompt_tokens": 1000, "completion_tokens": 0, "cache_read_input_tokens": 800}
    provider.queue(Raw({"error": "Lost", "usage": usage}))
    ask(connect(price=Price(input=1000, output=0)))
    assert charges(events) == [(pytest.approx(1), None)]


@pytest.mark.parametrize(
    ("wire", "counts"),
    [
        ("openai", {"prompt_tokens": 7, "prompt_tokens_details": CACHE_USE}),
        ("openai", {"input_tokens": 7, "input_tokens_details": CACHE_USE}),
        (
            "anthropic",
            {"input_tokens": 1, "cache_read_input_tokens": 2, "cache_creation_input_tokens": 4},
        ),
    ],
)
def test_a_lost_reply_pays_the_prompt_caches_prices(wire, counts, provider, connect, ask, events):
    provider.queue(Raw({"error": "Lost", "usage": counts}))
    ask(connect(wire, price=Price(input=1000, output=0, cached_input=100, cache_write=2000)))
    assert charges(events) == [(pytest.approx(0.001 + 0.0002 + 0.008), None)]


def test_a_lost_reply_of_gemini_pays_less_for_cached_input(provider, connect, ask, events):
    counts = {"promptTokenCount": 1000, "cachedContentTokenCount": 800}
    provider.queue(Raw({"error": "Lost", "usageMetadata": counts}))
    ask(connect("gemini", price=Price(input=1000, output=0, cached_input=100)))
    assert charges(events) == [(pytest.approx(0.28), None)]


def test_a_lost_reply_is_charged_at_the_tier_that_served_it(provider, connect, ask, events):
    lost = {"error": "Lost", "usage": {"prompt_tokens": 1000, "completion_tokens": 1000}}
    provider.queue(Raw(lost), Raw(lost | {"service_tier": "default"}))
    ask(connect(name="openai/gpt-6-luna", params={"service_tier": "flex"}))
    assert [cost for cost, _ in charges(events)] == pytest.approx([0.0003, 0.0006])


def test_a_lost_reply_costs_what_a_proxy_reports(provider, connect, ask, events):
    lost = {"error": "Lost", "usage": {"prompt_tokens": 9, "completion_tokens": 50}}
    provider.queue(Raw(lost, headers={"x-litellm-response-cost": "0.125"}))
    ask(connect(**COSTLY))
    assert charges(events) == [(0.125, None)]


def test_a_proxys_cost_of_zero_does_not_make_a_timeout_free(provider, connect, ask, events):
    provider.queue(Raw({"error": "Timed out"}, 504, {"x-litellm-response-cost": "0"}))
    ask(connect(**COSTLY))
    assert charges(events) == [(None, 1)]


def test_a_cost_that_is_reported_over_the_responses_api_wins(provider, connect, ask):
    body = REPLIES["responses"](Say("Done"), {"model": "scripted"})
    provider.queue(Raw(body), Raw(body | {"usage": body["usage"] | {"cost": 0.75}}))
    client = connect(name="openai/responses/scripted", **COSTLY)
    assert [ask(client).cost for _ in range(2)] == pytest.approx([0.2, 0.75])


def test_a_long_prompt_that_is_priced_from_the_cache_pays_its_higher_rate(
    provider, connect, ask, monkeypatch
):
    provider.queue(Say("Done", input_tokens=200_000, output_tokens=0))
    model = {"name": "anthropic/claude-haiku-5-5", "cache": ReplyCache()}
    with monkeypatch.context() as unlisted:
        unlisted.setattr("synthony_eval.llm.price_list.list_price", lambda *_: (None, None))
        assert ask(connect("anthropic", **model)).cost is None
    again = ask(connect("anthropic", **model))
    assert (again.cached, again.cost) == (True, pytest.approx(0.1))


def test_a_model_on_the_users_server_gets_no_price_from_a_similar_name():
    assert price("openai/gpt-oss-120b", api_base="http://127.0.0.1:1/v1") is None


def test_an_attempt_is_sent_only_once_the_host_has_its_worst_case(provider, ask):
    told = []

    def log(event):
        if len(told) == 4:
            raise StorageError("The disk is full.")
        told.append((event.kind, event.cost, event.at_most, provider.count))

    provider.queue(Fail(429))
    client = Client(provider.settings(retry_wait=0, **COSTLY), on_event=log)
    ask(client)
    with pytest.raises(StorageError):
        ask(client)
    reserved = [("reserve", None, 1, count) for count in (0, 1)]
    assert told == [reserved[0], ("charge", 0, None, 1), ("retry", None, None, 1), reserved[1]]
    assert provider.count == 2


def test_reasoning_is_allowed_for_where_a_model_reasons():
    def tokens(name, **more):
        return reasoning_tokens(ModelSettings(name=name, **more))

    assert tokens("openai/gpt-4o") == tokens("anthropic/claude-haiku-4-5") == (0, 0)
    assert tokens("openai/gpt-6-luna", reasoning_effort="none") == (0, 0)
    assert tokens("openai/gpt-6-luna") == tokens("anthropic/claude-haiku-5-5") == (300, 3000)
    assert tokens("openai/my-own", reasoning_effort="high", max_tokens=2000) == (1000, 2000)


def test_input_from_the_providers_cache_has_its_own_price():
    usage = Usage(input_tokens=10**6, output_tokens=0, cached_input_tokens=500_000)
    assert cost_of(usage, Price(input=2, output=9, cached_input=1)) == 1.5
    assert cost_of(usage, Price(input=2, output=9)) == 2


def test_an_unknown_price_is_not_zero_and_cannot_be_capped(provider, connect, ask):
    with pytest.raises(InputError, match="price of openai/scripted is unknown"):
        ask(connect(budget=Budget(1)))
    assert provider.count == 0
    assert ask(connect()).cost is None


def test_tokens_are_estimated_from_length(question):
    assert 1000 <= estimate_tokens(question("word " * 1000)) <= 1500


def test_the_limit_holds_across_models_with_every_call_at_its_worst(provider, connect, ask_many):
    provider.script = Say("Done", output_tokens=100, delay=0.05)
    budget = Budget(4, spent=1)
    results = ask_many(*(connect(w, budget=budget, **COSTLY) for w in ("openai", "gemini")), each=6)
    assert sum(isinstance(each, Reply) for each in results) == provider.count == 3
    assert sum(isinstance(each, BudgetError) for each in results) == 9
    assert budget.spent == pytest.approx(4)


def test_a_call_waits_for_room_that_others_may_leave(provider, connect, ask_many):
    budget = Budget(1.9)
    results = ask_many(connect(budget=budget, **COSTLY), each=8)
    assert sum(isinstance(each, Reply) for each in results) == 5
    assert (provider.most_at_once, budget.spent) == (1, pytest.approx(1))


def test_errors_cost_nothing_but_a_call_of_unknown_cost_counts_at_its_worst(provider, connect, ask):
    budget = Budget(2.5)
    provider.queue(Fail(500), Fail(500), Say("Done", usage=False), Say("Late", delay=60))
    assert ask(connect(budget=budget, **COSTLY)).cost is None
    with pytest.raises(ProviderError, match="No reply"):
        ask(connect(budget=budget, timeout=0.2, attempts=1, **COSTLY))
    with pytest.raises(
        BudgetError, match=r"\$0\.0000 is spent, calls with no known cost may add \$2"
    ):
        ask(connect(budget=budget, **COSTLY))


def charges(events):
    return [(event.cost, event.at_most) for event in events if event.kind == "charge"]


@pytest.mark.parametrize("fault", [Drop(), Fail(504), Fail(200), Raw('{"choices": [{"mess')])
def test_an_attempt_that_may_be_billed_counts_at_its_worst(fault, provider, connect, ask, events):
    provider.script = fault
    with pytest.raises(BudgetError):
        ask(connect(budget=Budget(2.5), **COSTLY))
    assert (provider.count, charges(events)) == (2, [(None, 1), (None, 1)])


def test_only_faults_that_are_billed_are_charged(provider, connect, ask, events):
    billed = Raw({"error": "Lost", "usage": {"prompt_tokens": 9, "completion_tokens": 50}})
    provider.queue(Fail(429), Fail(500), Fail(503), billed, Drop(), "Done", Drop())
    ask(connect(budget=(budget := Budget(None)), **COSTLY))
    ask(connect())
    assert charges(events) == [(0.5, None), (None, 1), (None, None)]
    assert budget.spent == pytest.approx(0.7)


def test_a_cancelled_call_is_charged_only_if_it_was_sent(provider, connect, question, events):
    provider.script = Say("Late", delay=60)

    async def scene():
        async with aclosing(connect(requests_per_minute=1, **COSTLY)) as client:
            calls = asyncio.gather(*(client.complete(question()) for _ in range(2)))
            while not provider.count:
                await asyncio.sleep(0.01)
            calls.cancel()
            await asyncio.gather(calls, return_exceptions=True)

    asyncio.run(scene())
    assert charges(events) == [(None, 1)]


def test_a_free_model_goes_on_past_the_limit(connect, ask):
    assert ask(connect("ollama", budget=Budget(1, spent=2))).cost == 0


def test_a_cancelled_wait_reserves_nothing():
    async def scene():
        budget = Budget(1)
        await budget.reserve(1)
        waiting = asyncio.create_task(budget.reserve(1))
        await asyncio.sleep(0)
        waiting.cancel()
        budget.settle(1, 0)
        await asyncio.wait_for(budget.reserve(1), 5)
        return waiting.cancelled()

    assert asyncio.run(scene())
