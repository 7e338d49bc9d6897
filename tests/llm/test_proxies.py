"""Proxies from the environment. The proxy and the model are both scripted servers on loopback."""

import logging
import os
from base64 import b64encode

import pytest

from synthony_eval import InputError
from synthony_eval.errors import FatalProviderError
from synthony_eval.llm.cost import Budget
from synthony_eval.llm.settings import Price
from tests.provider.script import Raw
from tests.provider.server import Provider

PASSWORD = "Tr0ub4dor-planted"
LOGIN = b64encode(f"ann:{PASSWORD}".encode()).decode()


@pytest.fixture
def provider(monkeypatch):
    """The model, at a loopback address that, unlike 127.0.0.1, may be reached through a proxy."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    try:
        server = Provider(host="127.0.0.2")
    except OSError:
        pytest.skip("needs 127.0.0.2 as a loopback address")
    with server:
        yield server


@pytest.fixture
def proxy():
    with Provider() as server:
        server.address = server.origin.replace("://", f"://ann:{PASSWORD}@")
        yield server


@pytest.mark.parametrize("status", [403, 407])
@pytest.mark.parametrize("name", ["openai/x", "anthropic/x", "cerebras/x", "azure/x"])
def test_a_proxy_that_refuses_stops_the_model_uncharged_and_shows_no_password(
    name, status, provider, proxy, connect, ask, events, monkeypatch, caplog, capfd
):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("HTTPS_PROXY", proxy.address)
    proxy.tunnel = Raw("No.", status)
    api_base = provider.url.replace("http:", "https:")
    client = connect(name=name, api_base=api_base, price=Price(input=1, output=1), budget=Budget(1))
    with pytest.raises(FatalProviderError, match=f"proxy.*{status}.*HTTPS_PROXY") as caught:
        ask(client)
    assert (len(proxy.other_paths), events) == (1, [])
    shown = f"{caught.value} {caplog.text} {capfd.readouterr()}"
    assert PASSWORD not in shown
    assert LOGIN not in shown


def test_a_proxy_that_fails_for_now_is_tried_again_uncharged(
    provider, proxy, connect, ask, events, monkeypatch
):
    monkeypatch.setenv("HTTPS_PROXY", proxy.address)
    proxy.tunnel = Raw("Busy.", 503)
    with pytest.raises(FatalProviderError, match="Gave up after 2"):
        ask(connect(api_base=provider.url.replace("http:", "https:"), attempts=2))
    assert [event.kind for event in events] == ["retry"]


def test_a_password_that_the_proxy_repeats_is_hidden(proxy, connect, ask, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy.address)
    proxy.queue(Raw(f"Wrong password {PASSWORD} in Basic {LOGIN}", 407))
    with pytest.raises(FatalProviderError, match=r"\[hidden\] in Basic \[hidden\].*proxy"):
        ask(connect())


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy", "ALL_PROXY"])
@pytest.mark.parametrize("scheme", ["http://", ""])
def test_the_proxy_gets_the_call_and_its_login(
    variable, scheme, provider, proxy, connect, ask, monkeypatch
):
    monkeypatch.setenv(variable, scheme + proxy.address.removeprefix("http://"))
    ask(connect())
    (seen,) = proxy.requests
    assert (seen.headers["proxy-authorization"], provider.count) == (f"Basic {LOGIN}", 0)


def test_no_proxy_may_name_a_port(provider, proxy, connect, ask, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy.address)
    monkeypatch.setenv("NO_PROXY", provider.origin.removeprefix("http://"))
    ask(connect())
    monkeypatch.setenv("NO_PROXY", "127.0.0.2:1")
    ask(connect())
    assert (provider.count, proxy.count) == (1, 1)


@pytest.mark.parametrize("name", ["openai/x", "cerebras/x"])
@pytest.mark.parametrize(
    ("old", "new", "cause"), [("http:", "socks5:", "SOCKS"), ("-", "/", "percent-encoded")]
)
def test_a_proxy_that_cannot_be_used_is_named_without_its_password(
    name, old, new, cause, provider, proxy, connect, ask, monkeypatch
):
    monkeypatch.setenv("HTTP_PROXY", proxy.address.replace(old, new))
    with pytest.raises(InputError, match=f"HTTP_PROXY.*{cause}") as caught:
        ask(connect(name=name))
    assert ("Tr0ub" in str(caught.value), provider.count) == (False, 0)
