import asyncio
import os

import pytest

from synthony_eval import Request
from synthony_eval.llm.client import Client
from tests.provider.script import CANDIDATES


@pytest.fixture(autouse=True)
def _no_real_provider(monkeypatch):
    for name in os.environ:
        if name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL", "OLLAMA_HOST")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AZURE_API_KEY", "scripted-azure-key")


@pytest.fixture
def question():
    def build(text="Rank them.", **more):
        messages = ({"role": "user", "content": text},)
        return Request(**{"messages": messages, "candidates": CANDIDATES, "seed": 7, **more})

    return build


@pytest.fixture
def events():
    return []


@pytest.fixture
def connect(provider, events):
    """Makes a client of the loopback provider that retries without delay."""

    def keep(event):
        """Leaves out the bookkeeping of attempts that were not billed."""
        if event.kind != "reserve" and event.cost != 0:
            events.append(event)

    def build(wire="openai", *, cache=None, budget=None, **settings):
        settings = provider.settings(wire, **{"retry_wait": 0.001, **settings})
        return Client(settings, cache=cache, budget=budget, on_event=keep)

    return build


@pytest.fixture
def complete():
    """Makes calls at once, in the test's one event loop, and closes their clients after it."""
    used = set()

    async def gather(calls):
        return await asyncio.gather(*calls, return_exceptions=True)

    def run(*calls):
        used.update(client for client, _ in calls)
        return runner.run(gather(client.complete(request) for client, request in calls))

    with asyncio.Runner() as runner:
        yield run
        runner.run(gather(client.aclose() for client in used))


@pytest.fixture
def ask(complete, question):
    """One call."""

    def call(client, *text, **more):
        (result,) = complete((client, question(*text, **more)))
        if isinstance(result, BaseException):
            raise result
        return result

    return call


@pytest.fixture
def ask_many(complete, question):
    """So many calls at once. Gives the reply or the error of each."""
    return lambda *clients, each: complete(
        *((client, question(seed=n)) for n, client in enumerate(clients * each))
    )
