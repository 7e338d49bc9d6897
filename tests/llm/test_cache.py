import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from synthony_eval import ModelSettings
from synthony_eval.llm.cache import ModelCache, ReplyCache
from synthony_eval.llm.chat import Tool
from synthony_eval.llm.client import Client
from synthony_eval.llm.cost import Budget
from synthony_eval.llm.routes import Route
from synthony_eval.llm.settings import Price
from tests.provider.server import Provider


def entries(cache):
    return list(cache.folder.rglob("*.json"))


def test_a_hit_is_marked_and_keeps_the_cost_and_seconds_of_its_call(provider, connect, ask):
    price = Price(input=1, output=1)
    first = ask(connect(cache=ReplyCache(), price=price))
    again = ask(connect(cache=ReplyCache(), price=price, budget=Budget(0)))
    assert first.cost > 0
    assert again == first.model_copy(update={"cached": True})
    assert provider.count == 1


def test_a_hit_of_unknown_cost_is_priced_once_a_price_is_given(connect, ask):
    assert ask(connect(cache=ReplyCache())).cost is None
    again = ask(connect(cache=ReplyCache(), price=Price(input=1, output=1)))
    assert (again.cached, again.cost) == (True, pytest.approx(0.00012))


def test_all_that_affects_a_reply_is_in_the_key(provider, connect, ask, question, monkeypatch):
    cache = ReplyCache()
    base = {"api_base": f"{provider.url}?pool=a", "params": {"extra_headers": {"X-Pool": "a"}}}
    ask(connect(cache=cache, **base))
    for change in (
        {"name": "openai/other"},
        {"name": "hosted_vllm/scripted"},
        {"api_base": f"{provider.origin}/v2?pool=a"},
        {"api_base": f"{provider.url}?pool=b"},
        {"params": {"extra_headers": {"X-Pool": "b"}}},
        {"params": {**base["params"], "top_p": 0.5}},
        {"temperature": 1},
        {"max_tokens": 9},
        {"reasoning_effort": "low"},
        {"structured_output": False},
    ):
        assert connect(cache=cache, **base | change).cached(question()) is None, change
    monkeypatch.setenv("NEW_KEY", "another-key")
    unrelated = {"label": "x", "concurrency": 1, "timeout": 5, "api_key_env": "NEW_KEY"}
    client = connect(cache=cache, **base, **unrelated)
    assert client.cached(question())
    for change in (
        {"text": "Another"},
        {"seed": 8},
        {"candidates": ("A", "B")},
        {"tools": (Tool(name="look", description="", parameters={}),)},
        {"must_answer": True},
        {"free_text": True},
    ):
        assert client.cached(question(**change)) is None, change


def test_an_endpoint_in_the_environment_is_in_the_key(provider, ask, question, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_BASE", provider.origin)
    ask(Client(ModelSettings(name="ollama/x"), cache=ReplyCache()))
    monkeypatch.setenv("OLLAMA_API_BASE", f"{provider.origin}/other")
    assert Client(ModelSettings(name="ollama/x"), cache=ReplyCache()).cached(question()) is None


@pytest.mark.parametrize("damage", [b"", b'{"format": 1, "ke', b"[]", b"\0\xff", b'{"format": 2}'])
def test_a_damaged_entry_is_a_miss_and_is_replaced(damage, provider, connect, ask):
    client = connect(cache=(cache := ReplyCache()))
    ask(client)
    entries(cache)[0].write_bytes(damage)
    assert [ask(client).cached for _ in range(2)] == [False, True]


def test_a_cache_that_cannot_be_written_loses_no_reply(connect, ask, events, tmp_path):
    (tmp_path / "file").touch()
    client = connect(cache=ReplyCache(tmp_path / "file"))
    assert all(ask(client).text for _ in range(2))
    assert ["not being cached" in event.message for event in events] == [True]


def test_a_reader_never_sees_half_an_entry(provider, connect, ask, question):
    reply, cache = ask(connect()).model_copy(update={"text": "x" * 200_000}), ReplyCache()

    def write_and_read(_):
        shared = ModelCache(cache, Route(provider.settings("anthropic")))
        shared.put(question(), reply)
        return shared.get(question())

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(write_and_read, range(64)))
    assert [path.suffix for path in cache.folder.rglob("*") if path.is_file()] == [".json"]


def age_entries(cache, days):
    for path in entries(cache):
        entry = json.loads(path.read_text())
        entry["created"] = (datetime.now(UTC) - timedelta(days)).isoformat()
        path.write_text(json.dumps(entry))


def test_a_reply_is_used_for_three_days_unless_told_otherwise(connect, ask, question):
    ask(connect(cache=(cache := ReplyCache())))
    age_entries(cache, 2.9)
    assert connect(cache=cache).cached(question())
    assert not connect(cache=ReplyCache(days=1)).cached(question())
    age_entries(cache, 3.1)
    assert connect(cache=ReplyCache(days=30)).cached(question())
    assert [ask(connect(cache=cache)).cached for _ in range(2)] == [False, True]


def test_asking_without_the_cache_replaces_the_entry(provider, connect, ask):
    provider.queue("Old", "New")
    texts = [ask(connect(cache=ReplyCache(days=days))).text for days in (None, 0, None)]
    assert texts == ["Old", "New", "New"]


@pytest.mark.parametrize("wire", ["openai", "ollama"])
def test_another_model_behind_the_same_name_and_address_misses_the_cache(
    wire, provider, connect, ask
):
    def is_cached(root, created, *others):
        provider.serves = [{"id": "scripted", "root": root, "created": created}, *others]
        return ask(connect(wire, cache=ReplyCache())).cached

    served = [("a", 1), ("a", 2, "unrelated"), ("b", 3), ("a", 4)]
    assert [is_cached(*each) for each in served] == [False, True, False, True]


def test_a_gateway_that_needs_a_header_is_asked_what_it_serves(provider, connect, ask):
    def is_cached(served):
        provider.serves, provider.listing_header = [served], "x-gate"
        return ask(connect(cache=ReplyCache(), params={"extra_headers": {"X-Gate": "open"}})).cached

    assert [is_cached(each) for each in "aab"] == [False, True, False]


def test_replies_are_found_while_their_server_is_off(ask, question):
    with Provider() as server:
        server.serves = ["a.gguf"]
        ask(Client(server.settings(), cache=ReplyCache()))
    assert Client(server.settings(), cache=ReplyCache()).cached(question())


def test_each_sample_of_one_request_is_cached_apart(provider, connect, ask):
    provider.queue("One", "Two")
    client = connect(cache=ReplyCache(), temperature=1)
    assert [ask(client, sample=n).text for n in (0, 1, 0, 1)] == ["One", "Two"] * 2
    assert [seen.body["seed"] for seen in provider.requests] == [7, 8]


FRESH_PROCESS = """
import asyncio, gc, logging, os, sys
from synthony_eval.llm.cache import ReplyCache
from synthony_eval.llm.client import Client
from synthony_eval.llm.cost import price_of
from synthony_eval.llm.chat import Request
from synthony_eval.llm.settings import ModelSettings

port, request = int(sys.argv[1]), Request.model_validate_json(sys.argv[2])
models = [ModelSettings.model_validate_json(each) for each in sys.argv[3:]]
strays = []

def only_the_provider(event, args):
    if event in ("socket.connect", "socket.getaddrinfo"):
        address = args[1] if event == "socket.connect" else args[:2]
        if tuple(address) != ("127.0.0.1", port):
            strays.append(address)
            raise OSError("refused by the test")

sys.addaudithook(only_the_provider)
client = Client(models[0], cache=ReplyCache())
client.check()
assert asyncio.run(client.complete(request)).cached
assert price_of(ModelSettings(name="openai/gpt-4o"))
assert not {"litellm", "openai", "aiohttp", "torch"} & set(sys.modules)

async def call(client):
    assert (await client.complete(request)).text
    await client.aclose()

gc.freeze()
variables, frozen = dict(os.environ), gc.get_freeze_count()
for settings in models:
    asyncio.run(call(Client(settings)))
    # As one of LiteLLM's threads would, if its call was cancelled and the client closed.
    sys.modules["litellm.anthropic_beta_headers_manager"].get_provider_name("anthropic")
assert not strays, strays
assert dict(os.environ) == variables, set(os.environ) - set(variables)
assert frozen / 2 < gc.get_freeze_count() <= frozen
record = logging.makeLogRecord({"msg": "The host's own", "levelno": logging.ERROR})
assert logging.getLogger("LiteLLM").filter(record) and not logging.getLogger("LiteLLM").disabled
"""


@pytest.mark.slow
def test_a_fresh_process_shares_the_cache_is_quiet_and_offline_and_is_left_as_it_was(
    provider, connect, ask, question, tmp_path
):
    ask(connect(cache=ReplyCache()))
    (tmp_path / ".env").write_text("FROM_DOTENV=1\n")
    wires = ("openai", "anthropic", "gemini", "ollama")
    models = [provider.settings(wire, retry_wait=0).model_dump_json() for wire in wires]
    models.append(provider.settings(name="cerebras/scripted").model_dump_json())
    port = provider.origin.rpartition(":")[2]
    done = subprocess.run(
        [sys.executable, "-c", FRESH_PROCESS, port, question().model_dump_json(), *models],
        env={name: value for name, value in os.environ.items() if "LITELLM" not in name},
        capture_output=True,
        text=True,
    )
    assert (done.stderr, done.stdout, done.returncode) == ("", "", 0)
    assert provider.count == 6
