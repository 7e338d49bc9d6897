import asyncio
import socket
import time
from contextlib import aclosing
from email.utils import formatdate
from itertools import pairwise

import pytest

from synthony_eval import ProviderError, Reply
from synthony_eval.errors import FatalProviderError
from synthony_eval.llm.cache import ReplyCache
from synthony_eval.llm.faults import http_fault
from synthony_eval.llm.settings import Price
from synthony_eval.llm.transport import Transport
from tests.provider.script import MIXED_FAULTS, Fail, Raw, Say, ranking, together
from tests.provider.server import WIRES, Provider

wires = pytest.mark.parametrize("wire", WIRES)


@wires
def test_every_passing_fault_is_retried_visibly(wire, provider, connect, ask, events, capfd):
    provider.queue(*MIXED_FAULTS)
    assert ask(connect(wire, attempts=10, retry_wait=0)).text == ranking()
    assert provider.count == len(MIXED_FAULTS) + 1
    assert [event.kind for event in events if event.kind != "charge"] == ["retry"] * len(
        MIXED_FAULTS
    )
    assert not any("Traceback" in event.message for event in events)
    assert tuple(capfd.readouterr()) == ("", "")


@wires
def test_steady_failure_ends_after_exactly_the_attempts_allowed(wire, provider, connect, ask):
    provider.queue(*[Fail(503, "Down.")] * 3)
    client = connect(wire, attempts=3)
    with pytest.raises(ProviderError, match=r"HTTP 503: Down\. Gave up after 3") as caught:
        ask(client)
    assert (caught.type, provider.count) == (ProviderError, 3)
    assert ask(client).text


@wires
def test_retry_after_is_obeyed_by_every_call_to_the_model(wire, provider, connect, ask):
    provider.queue(Fail(429, retry_after=0.15))
    client = connect(wire, attempts=1)
    with pytest.raises(ProviderError):
        ask(client)
    ask(client)
    assert provider.requests[1].time - provider.requests[0].time >= 0.15


def test_a_retry_waits_as_told(provider, connect, ask):
    provider.queue(Fail(503, retry_after=0.15))
    ask(connect())
    assert provider.requests[1].time - provider.requests[0].time >= 0.15


def test_retry_after_is_read_in_each_form():
    def wait(headers, body=""):
        return http_fault(429, "", body, headers).retry_after

    assert wait({"Retry-After": formatdate(time.time() + 100, usegmt=True)}) == pytest.approx(
        100, abs=5
    )
    assert wait({"retry-after-ms": "250", "retry-after": "1"}) == 0.25
    assert wait({}, 'You exceeded your current quota. "retryDelay": "12s"') == 12
    assert [wait({"Retry-After": odd}) for odd in ("soon", "nan", "-3")] == [None, None, 0]


@pytest.mark.parametrize(
    ("wire", "failure", "advice"),
    [
        *[(wire, Fail(401, "Who are you?"), "Check the key") for wire in WIRES],
        *[(wire, Fail(404, "No such model."), "model's name") for wire in WIRES],
        ("gemini", Fail(403, "Permission denied."), "Check the key"),
        ("gemini", Fail(400, "API key not valid. Please pass a valid API key."), "Check the key"),
        ("gemini", Fail(429, "Quota exceeded: GenerateRequestsPerDayPerProject"), "quota"),
        ("openai", Fail(429, "Pay up.", code="insufficient_quota"), "quota"),
        ("openai", Fail(400, "The model `scripted` does not exist."), "model's name"),
        ("openai", Fail(200, "No credit.", code=402), "quota"),
        ("openai", Fail(429, "Later.", retry_after=86400), "wait of 86400 s"),
        ("anthropic", Fail(400, "Your credit balance is too low."), "quota"),
    ],
)
def test_a_wrong_key_model_or_quota_stops_at_once(wire, failure, advice, provider, connect, ask):
    provider.queue(failure)
    client = connect(wire)
    for _ in range(2):
        with pytest.raises(FatalProviderError, match=advice) as caught:
            ask(client)
        assert failure.message in str(caught.value)
    assert provider.count == 1


@pytest.mark.parametrize("failure", [Fail(400, "Too long."), Fail(413), Fail(403, "Input flagged")])
def test_a_fault_of_one_request_is_not_retried_and_stops_no_other(failure, provider, connect, ask):
    provider.queue(failure)
    client = connect()
    with pytest.raises(ProviderError):
        ask(client)
    assert ask(client).text
    assert provider.count == 2


def test_a_stop_fails_waiting_calls_but_returns_those_in_flight(provider, connect, ask_many, ask):
    provider.queue(Say("Paid for", delay=0.8), Fail(503, retry_after=500), Fail(401, delay=0.3))
    results = ask_many(connect(concurrency=3), each=20)
    assert [each.text for each in results if isinstance(each, Reply)] == ["Paid for"]
    assert sum(isinstance(each, FatalProviderError) for each in results) == 19
    assert provider.count == 3
    assert ask(connect()).text


@pytest.mark.parametrize(
    "answer",
    [Fail(200), Raw({"choices": [{"message": {"content": "Half"}, "finish_reason": "error"}]})],
)
def test_an_error_inside_a_200_is_never_cached(answer, provider, connect, ask, question):
    provider.queue(answer)
    client = connect(attempts=1, cache=ReplyCache())
    with pytest.raises(ProviderError, match="inside HTTP 200"):
        ask(client)
    assert client.cached(question()) is None


def choice(content, finish, tokens=0):
    usage = {"prompt_tokens": tokens, "completion_tokens": tokens, "total_tokens": 2 * tokens}
    message = {"role": "assistant", "content": content}
    return Raw({"choices": [{"message": message, "finish_reason": finish}], "usage": usage})


READ = {"usageMetadata": {"promptTokenCount": 5, "totalTokenCount": 5}}


def gemini_ending(reason):
    content = {"role": "model", "parts": [{"text": '{"ranking": ["CA'}]}
    return Raw({"candidates": [{"content": content, "finishReason": reason}], **READ})


@pytest.mark.parametrize(
    ("wire", "outage"),
    [
        ("openai", choice(None, None)),
        ("openai", choice(None, None, tokens=5)),
        ("openai", choice("", "stop")),
        ("openai", choice('{"ranking": ["CA', "abort", tokens=5)),
        ("openai", choice('{"ranking": ["CA', "insufficient_system_resource")),
        ("openai", Raw({"choices": [{}]})),
        ("anthropic", Say(input_tokens=0, output_tokens=0)),
        ("gemini", Raw({"candidates": [{"finishReason": "OTHER", "index": 0}], **READ})),
        ("gemini", Raw(READ)),
        ("gemini", gemini_ending("OTHER")),
        ("ollama", Raw({"model": "", "message": {"role": "", "content": "Ha"}, "done": False})),
    ],
)
def test_an_outage_dressed_as_a_reply_is_retried(wire, outage, provider, connect, ask):
    provider.queue(outage)
    assert (ask(connect(wire)).text, provider.count) == (ranking(), 2)


@pytest.mark.parametrize(
    ("wire", "silence"), [*[(wire, Say()) for wire in WIRES], ("anthropic", Say(refusal=True))]
)
def test_the_models_own_silence_is_a_reply(wire, silence, provider, connect, ask):
    provider.queue(silence)
    assert (ask(connect(wire)).text, provider.count) == ("", 1)


@pytest.mark.parametrize(
    ("wire", "blocked"),
    [
        ("openai", choice(None, "content_filter", tokens=5)),
        ("openai", choice('{"ranking": ["CA', "content_filter", tokens=5)),
        ("gemini", gemini_ending("RECITATION")),
        ("gemini", Raw({"promptFeedback": {"blockReason": "OTHER"}, **READ})),
    ],
)
def test_a_reply_that_a_filter_blocks_is_paid_once_and_neither_scored_nor_cached(
    wire, blocked, provider, connect, ask, question, events
):
    provider.queue(blocked)
    client = connect(wire, cache=ReplyCache(), price=Price(input=1, output=1))
    with pytest.raises(ProviderError, match="content filter") as caught:
        ask(client)
    assert (caught.type, provider.count, client.cached(question())) == (ProviderError, 1, None)
    assert [event.cost > 0 for event in events] == [True]


def test_a_paid_reply_that_cannot_be_read_is_not_bought_again(provider, connect, ask):
    odd = Raw({"output": "CART", "usage": {"prompt_tokens": 5, "completion_tokens": 5}})
    provider.queue(odd, "Fine", odd)
    with pytest.raises(FatalProviderError, match="cannot be read"):
        ask(connect())
    ask(client := connect())
    with pytest.raises(ProviderError, match="cannot be read") as caught:
        ask(client)
    assert (caught.type, provider.count) == (ProviderError, 3)


@wires
def test_a_silent_server_times_out(wire, provider, connect, ask):
    provider.script = Say("Late", delay=60)
    with pytest.raises(ProviderError, match=r"No reply within 0\.05 s\. Gave up after 2"):
        ask(connect(wire, timeout=0.05, attempts=2))


def test_a_server_that_never_answered_stops_the_model(connect, ask):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        client = connect(api_base=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1", attempts=2)
        with pytest.raises(FatalProviderError, match="server is running"):
            ask(client)


def test_a_redirect_is_not_followed(provider, connect, ask):
    with Provider() as other:
        provider.queue(Raw("", 307, {"Location": f"{other.url}/chat/completions"}))
        with pytest.raises(FatalProviderError, match="Redirects"):
            ask(connect())
        assert other.count == 0


@pytest.mark.parametrize("name", ["openai/x", "azure/x", "mistral/x", "xai/x"])
def test_latency_leaves_out_retries_and_work_on_the_event_loop(name, provider, connect, question):
    provider.queue(Fail(503, delay=0.5), Say("Done", delay=0.03))

    async def scene():
        async with aclosing(connect(name=name)) as client:
            call = asyncio.create_task(client.complete(question()))
            while provider.count < 2:
                await asyncio.sleep(0.001)
            time.sleep(0.5)  # As fitting a fold or importing a module would.
            return await call

    reply = asyncio.run(scene())
    assert (0.03 <= reply.seconds < 0.5, reply.retries) == (True, 1)


def test_concurrency_is_bounded(provider, connect, ask_many):
    provider.queue(*together(*[Say("Done", delay=0.1)] * 3))
    assert all(reply.text for reply in ask_many(connect(concurrency=3), each=7))
    assert provider.most_at_once == 3


def test_requests_a_minute_are_spread_out_retries_included(provider, connect, ask_many):
    provider.queue(Fail(500), Fail(500))
    started = time.monotonic()
    ask_many(connect(requests_per_minute=600), each=4)
    assert provider.count == 6
    assert all(seen.time - started >= n * 0.1 for n, seen in enumerate(provider.requests))


def test_waits_between_retries_grow(provider, connect, ask):
    provider.queue(*[Fail(500)] * 3)
    ask(connect(retry_wait=0.04))
    gaps = [b.time - a.time for a, b in pairwise(provider.requests)]
    assert all(gap >= least for gap, least in zip(gaps, (0.02, 0.04, 0.08), strict=True))


@wires
def test_a_cancellation_cannot_lose_a_reply_that_has_arrived(wire, connect, question, monkeypatch):
    receive = Transport.handle_async_request

    async def receive_then_cancel(self, request):
        response = await receive(self, request)
        asyncio.current_task().cancel()  # It takes effect at the next real await.
        return response

    monkeypatch.setattr(Transport, "handle_async_request", receive_then_cancel)
    replies = []

    async def call():
        async with aclosing(connect(wire, cache=ReplyCache())) as client:
            replies.append(await client.complete(question()))

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(call())
    assert [reply.text for reply in replies] == [ranking()]
