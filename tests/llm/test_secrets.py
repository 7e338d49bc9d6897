import logging
import traceback
from base64 import b64encode

import pytest
from pydantic import ValidationError

from synthony_eval import InputError, ModelSettings, ProviderError
from synthony_eval.llm.cache import ReplyCache
from synthony_eval.llm.client import Client
from synthony_eval.llm.routes import Route
from synthony_eval.llm.secrets import fill_settings, redact_settings
from tests.provider.script import Call, Fail, Raw, Say
from tests.provider.server import WIRES

KEY = "Zq7planted9Xw3key5Lm"
PLACES = {
    "variable": lambda url: {"api_key_env": "PLANTED"},
    "header": lambda url: {"params": {"extra_headers": {"X-Gate": KEY}}},
    "login": lambda url: {"api_base": url.replace("://", f"://me:{KEY}@")},
    "query": lambda url: {"api_base": f"{url}?k={KEY}"},
}


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("place", PLACES)
def test_a_planted_key_reaches_the_server_and_nothing_else(
    place, wire, provider, connect, ask, events, monkeypatch, tmp_path, caplog, capfd
):
    def all_of(seen):
        return f"You sent {KEY} to {seen.path} with {seen.headers}"

    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("PLANTED", KEY)
    provider.queue(
        lambda seen: Fail(500, all_of(seen)),
        lambda seen: Fail(400, f"temperature is not supported. {all_of(seen)}"),
        lambda seen: Say(all_of(seen), calls=(Call("look", {"key": KEY}),)),
        Raw("x" * 380 + KEY, 502),
        lambda seen: Fail(401, all_of(seen)),
    )
    client = connect(wire, cache=ReplyCache(), **PLACES[place](provider.settings(wire).api_base))
    reply = ask(client)
    with pytest.raises(ProviderError) as caught:
        ask(client, "Another")

    login = b64encode(f"me:{KEY}".encode()).decode()
    received = f"{provider.requests[0].path} {provider.requests[0].headers}"
    assert KEY in received or login in received
    assert caught.value.__context__ is None
    shown = [
        reply,
        events,
        client.settings,
        redact_settings(client.settings).model_dump(),
        traceback.format_exception(caught.value),
        caplog.text,
        capfd.readouterr(),
        [path.read_text() for path in tmp_path.rglob("*.json")],
    ]
    assert len(shown[-1]) == 1
    assert [each for each in shown if KEY[:8] in repr(each) or login[:16] in repr(each)] == []


@pytest.mark.parametrize("wire", WIRES)
def test_a_providers_key_is_not_sent_to_another_host(wire, provider, connect, ask, monkeypatch):
    for name in ("OPENAI", "ANTHROPIC", "GEMINI", "GOOGLE", "OLLAMA"):
        monkeypatch.setenv(f"{name}_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    ask(connect(wire))
    (seen,) = provider.requests
    assert KEY not in repr(seen)
    assert not {"authorization", "x-api-key", "x-goog-api-key"} & set(seen.headers)


def test_a_providers_key_is_for_its_own_host(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f" {KEY}\n")
    for api_base in (None, "https://api.openai.com/v1"):
        assert Route(ModelSettings(name="openai/x", api_base=api_base)).key == KEY


def test_an_endpoint_chosen_in_the_environment_gets_the_key(provider, ask, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    assert ask(Client(ModelSettings(name="openai/x"))).sent["api_base"] == provider.url
    assert provider.requests[0].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    "settings",
    [
        {"params": {"api_key": KEY}},
        {"api_key": KEY},
        {"api_key_env": KEY},
        {"api_key_env": f"sk-{KEY}"},
        {"api_key_env": f"gsk_{KEY}"},
        {"api_key_env": "new1abcDEF_ghi2JKL_mno3PQR_stu4"},
    ],
)
def test_a_key_typed_into_settings_is_refused_and_not_repeated(settings):
    with pytest.raises(ValidationError, match="api_key") as caught:
        ModelSettings(name="openai/x", **settings)
    assert KEY not in str(caught.value)


@pytest.mark.parametrize("name", ["temperature", "stream", "num_retries", "api_base"])
def test_params_cannot_override_what_the_client_manages(name):
    with pytest.raises(ValidationError, match=name):
        ModelSettings(name="openai/x", params={name: 1})


def test_stored_settings_work_again_once_their_variables_are_set(monkeypatch):
    settings = ModelSettings(
        name="openai/x",
        api_base=f"http://me:{KEY}@127.0.0.1/v1?api-version=2&key={KEY}",
        params={"top_p": 0.5, "extra_headers": {"Authorization": f"Bearer {KEY}", "X-Title": "t"}},
    )
    stored = redact_settings(settings)
    assert redact_settings(stored) == stored
    own = "SYNTHONY_127_0_0_1_OPENAI_X"
    assert stored.api_base == (
        f"http://${{{own}_API_BASE_LOGIN}}@127.0.0.1/v1?api-version=2&key=${{{own}_API_BASE_KEY}}"
    )
    with pytest.raises(InputError, match=f"set the environment variable {own}_API_BASE_LOGIN"):
        Client(stored).check()
    monkeypatch.setenv(f"{own}_API_BASE_LOGIN", f"me:{KEY}")
    monkeypatch.setenv(f"{own}_API_BASE_KEY", KEY)
    monkeypatch.setenv(f"{own}_AUTHORIZATION", f"Bearer {KEY}")
    assert fill_settings(stored) == settings


def test_no_two_models_share_a_placeholder():
    base = {"name": "openai/x", "params": {"extra_headers": {"Authorization": KEY}}}
    hosts = [{"api_base": f"http://127.0.0.1:{port}/v1"} for port in (8000, 8001)]
    others = [{}, {"name": "openai/y"}, {"label": "mine"}, *hosts]
    stored = {str(redact_settings(ModelSettings(**base | each)).params) for each in others}
    assert len(stored) == len(others)


def test_a_key_in_an_address_and_a_path_in_params_are_not_stored(
    provider, connect, ask, monkeypatch
):
    monkeypatch.setenv("PLANTED", KEY)
    params = {"extra_body": {"template": "/home/someone/chat.j2"}, "stop": ["/end"]}
    client = connect(api_base=f"{provider.origin}/{KEY}/v1", api_key_env="PLANTED", params=params)
    for stored in (repr(ask(client).sent), redact_settings(client.settings).model_dump_json()):
        assert (KEY in stored, "/home" in stored, "/end" in stored) == (False, False, True)
    assert KEY in provider.requests[0].path


@pytest.mark.parametrize("typed", ["new_9f8e7d6c_5b4a3928", "A1B2C3_D4E5F6_G7H8", "hunter_two"])
def test_the_missing_key_error_repeats_only_what_reads_as_a_variable(typed):
    with pytest.raises(InputError, match="that api_key_env names") as caught:
        Client(ModelSettings(name="openai/x", api_key_env=typed)).check()
    assert typed not in str(caught.value)


@pytest.mark.parametrize(
    "params",
    [
        {"num_predict": 9},
        {"extra_body": {"max_tokens": 9}},
        {"extra_body": {"n": 4}},
        {"extra_body": {"model": "costlier"}},
        {"extra_body": {"generationConfig": {"maxOutputTokens": 9}}},
    ],
)
def test_nothing_in_params_escapes_the_cost_limit(params):
    with pytest.raises(ValidationError, match=r"would override|is managed"):
        ModelSettings(name="openai/x", params=params)


def test_a_thinking_budget_is_the_providers_own():
    params = {"extra_body": {"reasoning": {"max_tokens": 900}}}
    assert ModelSettings(name="openrouter/x", params=params).params == params


def test_only_this_packages_variables_are_filled_in(monkeypatch):
    monkeypatch.setenv("OTHER", KEY)
    settings = ModelSettings(name="openai/x", params={"user": "${OTHER}"})
    assert fill_settings(settings) == settings


def test_a_model_folders_path_is_not_stored(tmp_path):
    stored = redact_settings(ModelSettings(name=f"local/{tmp_path}/tiny"))
    assert (stored.name, stored.label) == ("local/${SYNTHONY_MODELS_DIR}/tiny", "local/tiny")
    for name in ("local/owner/model", "local/models/tiny"):
        assert redact_settings(ModelSettings(name=name)).name == name
