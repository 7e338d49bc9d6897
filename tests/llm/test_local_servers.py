"""What llama-server and Ollama do, played by the scripted server."""

import json
import re
import threading
import time
from itertools import permutations, product

import pytest

from synthony_eval import InputError, ModelSettings, ProviderError, Reply, read_run, run, show
from synthony_eval.errors import FatalProviderError
from synthony_eval.llm.cache import ReplyCache
from synthony_eval.llm.chat import Tool
from synthony_eval.llm.client import Client
from synthony_eval.llm.routes import Route
from tests.provider.script import CANDIDATES, Fail, Raw, Say, ranking

TOOLS = (Tool(name="look", description="Looks at a column.", parameters={"type": "object"}),)
WRITTEN_CALL = '<tool_call>\n{"name": "look", "arguments": {"column": "age"}}\n</tool_call>'


@pytest.mark.slow
def test_waiting_for_a_servers_one_slot_does_not_count_against_the_timeout(
    provider, connect, ask, ask_many
):
    slot = threading.Lock()

    def one_at_a_time(_seen):
        with slot:
            time.sleep(0.5)
            return "Done"

    ask(connect())
    provider.script = one_at_a_time
    models = [connect(name=f"openai/{name}", timeout=2, attempts=1) for name in "ab"]
    assert [type(reply) for reply in ask_many(*models, each=4)] == [Reply] * 8


@pytest.mark.slow
def test_a_call_that_hangs_times_out_although_others_go_on(provider, connect, ask, ask_many):
    ask(connect())
    provider.queue(Say("Never", delay=60))
    provider.script = Say("Done", delay=0.1)
    results = ask_many(connect(timeout=1, attempts=1, concurrency=2), each=30)
    assert sum(isinstance(result, ProviderError) for result in results) == 1
    assert provider.most_at_once == 3  # Its slot went to a new call while the server still held it.


def test_tools_that_the_template_would_drop_go_in_the_prompt(provider, connect, ask, events):
    provider.props = {"chat_template_caps": {"supports_tools": False}}
    client = connect()
    assert [ask(client, tools=TOOLS).tool_protocol for _ in range(2)] == ["json", "json"]
    assert "Looks at a column." in provider.requests[0].text
    assert ["template" in event.message for event in events] == [True]


def test_a_template_with_tools_keeps_them(provider, connect, ask, events):
    provider.props = {"chat_template_caps": {"supports_tools": True, "supports_tool_calls": True}}
    assert (ask(connect(), tools=TOOLS).tool_protocol, events) == ("native", [])


def test_a_setting_chooses_the_tool_protocol(provider, connect, ask, question):
    cache = ReplyCache()
    assert ask(connect(tool_protocol="json", cache=cache), tools=TOOLS).tool_protocol == "json"
    assert connect(cache=cache).cached(question(tools=TOOLS)) is None
    provider.queue(Fail(400, "scripted does not support tools"))
    with pytest.raises(FatalProviderError, match="tool_protocol"):
        ask(connect(tool_protocol="native"), tools=TOOLS)


@pytest.mark.parametrize(("protocol", "kept"), [("auto", ""), ("json", f"\n{WRITTEN_CALL}")])
def test_a_tool_call_written_as_text_is_a_call_shown_once(protocol, kept, provider, connect, ask):
    provider.queue(f"Let me look.\n{WRITTEN_CALL}\nA hypothetical ranking: {ranking()}")
    client = connect(tool_protocol=protocol, cache=ReplyCache())
    for reply in (ask(client, tools=TOOLS), ask(client, tools=TOOLS)):
        assert [(call.name, call.arguments) for call in reply.tool_calls] == [
            ("look", '{"column": "age"}')
        ]
        assert reply.message["content"] == f"Let me look.{kept}"


def test_text_is_no_call_if_it_names_no_tool_or_none_may_be_called(provider, connect, ask):
    provider.queue(WRITTEN_CALL.replace("look", "CART"), WRITTEN_CALL)
    assert not ask(connect(), tools=TOOLS).tool_calls
    assert not ask(connect(), tools=TOOLS, must_answer=True).tool_calls


def schema_in(seen):
    return seen.body["response_format"]["json_schema"]["schema"]["properties"]


def test_the_schema_bounds_the_list_and_the_reason_and_sorts_the_names(provider, connect, ask):
    ask(connect(), candidates=("B", "A"))
    names = {"type": "string", "enum": ["A", "B"]}
    assert schema_in(provider.requests[0]) == {
        "ranking": {"type": "array", "items": names, "minItems": 2, "maxItems": 2},
        "reason": {"type": "string", "maxLength": 1000},
    }


def test_bounds_are_left_out_where_they_are_refused_and_the_schema_stays(provider, connect, ask):
    provider.queue(Fail(400, "Invalid schema for response_format: 'minItems' is not permitted."))
    assert ask(connect()).decoding == "schema"
    ask(connect(name="openrouter/anthropic/claude-scripted"))
    assert ["Items" in json.dumps(schema_in(seen)) for seen in provider.requests] == [
        *(True, False, False)
    ]


@pytest.mark.parametrize(
    ("say", "cause"),
    [
        (Say('{"ranking": [' + '"CART", ' * 900, cut_off=True, output_tokens=4096), "repeat"),
        (Say("Half", cut_off=True, output_tokens=4096), "higher --max-tokens"),
    ],
)
def test_a_reply_that_is_cut_off_is_given_its_true_cause(
    say, cause, provider, connect, ask, events
):
    provider.queue(say)
    advice = ask(connect(max_tokens=4096)).cut_off_advice
    assert (cause in advice, "higher --max-tokens" in advice) == (True, "higher" in cause)
    assert [advice in event.message for event in events] == [True]


def test_ollama_is_asked_for_enough_context_and_never_to_cut(provider, connect, ask):
    client = connect("ollama")
    for words in (10, 7000, 10):
        reply = ask(client, "word " * words)
    sizes = [seen.body["options"]["num_ctx"] for seen in provider.requests]
    # It never shrinks, since Ollama loads the model again for each new size.
    assert (sizes, reply.sent["num_ctx"]) == ([8192, 32768, 32768], 32768)
    ask(connect("ollama", params={"num_ctx": 2048, "extra_body": {"logprobs": True}}))
    body = provider.requests[-1].body
    assert (body["options"]["num_ctx"], body["logprobs"]) == (2048, True)
    assert (body["truncate"], body["shift"]) == (False, False)


@pytest.mark.parametrize("status", [400, 500])
def test_a_prompt_beyond_the_context_is_an_error_at_once(status, provider, connect, ask):
    provider.queue(Fail(status, "the input length exceeds the context length"))
    with pytest.raises(ProviderError, match="Shorten the prompt"):
        ask(connect("ollama"))


PEG = "The model produced output that does not match the expected peg-native format"


@pytest.mark.parametrize(
    ("name", "failure"),
    [
        ("openai/x", Fail(500, PEG)),
        ("openai/x", Fail(500, "Failed to parse tool call arguments as JSON: unexpected end")),
        ("ollama/x", Fail(500, "error parsing tool call: raw='{', err=unexpected end of JSON")),
        ("groq/x", Fail(400, "Failed to call a function.", code="tool_use_failed")),
        ("groq/x", Fail(400, "Failed to generate JSON.", code="json_validate_failed")),
    ],
)
def test_the_models_own_bad_output_is_a_reply_and_changes_no_setting(
    name, failure, provider, connect, ask
):
    provider.queue(failure)
    client = connect(name=name, api_base=provider.origin)
    reply = ask(client, tools=TOOLS)
    assert (reply.text, failure.message[:20] in reply.rejected, provider.count) == ("", True, 1)
    assert ask(client, tools=TOOLS).tool_protocol == "native"


def test_bad_output_gets_a_repair_turn_and_then_fails_the_case(provider, tiny_suite, cli):
    provider.script = Fail(500, PEG)
    model = ("--model", provider.model, "--api-base", provider.url)
    outcome = cli("run", "--agent", "zero-shot", "--suite", "tiny", *model, "--json")
    (run,) = outcome.json["runs"]
    assert (outcome.code, run["failed"], provider.count) == (0, run["cases"], 2 * run["cases"])


def test_an_answer_without_choices_is_retried_although_it_counts_tokens(provider, connect, ask):
    provider.queue(Raw({"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 5}}))
    assert json.loads(ask(connect()).text) == {"ranking": list(CANDIDATES)}


def test_ollama_host_chooses_the_server(provider, ask, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", provider.origin.removeprefix("http://"))
    settings = ModelSettings(name="ollama/x")
    assert Route(settings).settings.api_base == provider.origin
    assert ask(Client(settings)).sent["api_base"] == provider.origin


@pytest.mark.parametrize(
    ("host", "api_base"),
    [
        ("0.0.0.0", None),
        ("http://localhost:11434/", None),
        (":9000", "http://localhost:9000"),
        ("gpu.example", "http://gpu.example:11434"),
        ("https://gpu.example/ollama", "https://gpu.example/ollama"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(host, api_base, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert Route(ModelSettings(name="ollama/x")).settings.api_base == api_base


def sentences_of(grammar, symbol="root"):
    """Every text that a grammar without recursion allows."""
    [rule] = re.findall(rf"(?m)^{symbol} ::= (.*)$", grammar)
    for choice in rule.split(" | "):
        parts = [
            [json.loads(part)] if part.startswith('"') else list(sentences_of(grammar, part))
            for part in re.findall(r'"(?:\\.|[^"])*"|\w+', choice)
        ]
        yield from map("".join, product(*parts))


def test_the_grammar_allows_each_valid_ranking_and_nothing_else(provider, connect, ask, events):
    names = ("CART", "DPCART", 'my "own"', "Bäume\\2")
    provider.queue("\n" + json.dumps({"ranking": names[::-1]}, ensure_ascii=False))
    client = connect(structured_output="grammar", params={"extra_body": {"top_k": 1}})
    reply = ask(client, candidates=names)
    body = provider.requests[0].body
    allowed = [tuple(json.loads(text)["ranking"]) for text in sentences_of(body["grammar"])]
    assert sorted(allowed) == sorted(permutations(names))
    assert (body["top_k"], "response_format" in body) == (1, False)
    assert (reply.decoding, reply.sent["grammar"], events) == ("constrained", True, [])


def test_a_server_that_ignores_the_grammar_is_noticed(provider, connect, ask, events):
    provider.queue(ranking(CANDIDATES[:9]))
    assert ask(connect(structured_output="grammar")).decoding == "free"
    assert ["ignored the grammar" in event.message for event in events] == [True]


def test_a_run_is_not_marked_constrained_if_one_reply_broke_the_grammar(provider, tiny_suite):
    provider.script = json.dumps({"ranking": CANDIDATES})
    provider.queue(Say("Let me see", cut_off=True))
    model = provider.settings("openai", structured_output="grammar", max_tokens=20)
    [logged] = run(agent="briefed", suite="tiny", sample=1, model=model)
    assert [call.reply.decoding for call in logged.calls()] == ["free", "constrained"]
    assert show(logged).as_dict()["usage"]["constrained"] is False


def test_a_server_that_refuses_the_grammar_stops_the_model(provider, connect, ask):
    provider.queue(Fail(400, "Unrecognized request argument supplied: grammar"))
    with pytest.raises(FatalProviderError, match="structured_output: true"):
        ask(connect(structured_output="grammar"))


def test_a_users_own_grammar_draws_no_warning(connect, ask, events):
    ask(connect(structured_output=False, params={"grammar": 'root ::= "Yes"'}))
    assert events == []


def test_an_unknown_structured_output_is_told_the_choices(cli):
    outcome = cli("run", "--structured-output", "schema", "--dry-run")
    assert (outcome.code, "false or grammar" in outcome.err) == (2, True)


@pytest.mark.parametrize("asked", [{"tools": TOOLS}, {"free_text": True}])
def test_the_grammar_leaves_tools_and_free_text_alone(asked, provider, connect, ask):
    assert ask(connect(structured_output="grammar"), **asked).decoding == "free"
    assert "grammar" not in provider.requests[0].body


def test_too_many_candidates_for_a_grammar_stop_the_run(provider, connect, ask):
    with pytest.raises(InputError, match="12 candidates, and this case has 13"):
        ask(connect(structured_output="grammar"), candidates=tuple("ABCDEFGHIJKLM"))
    assert provider.requests == []


@pytest.mark.parametrize(("how", "decoding"), [("grammar", "constrained"), ("false", "free")])
def test_a_flag_chooses_the_structured_output(how, decoding, cli, provider, tiny_suite):
    provider.script = json.dumps({"ranking": CANDIDATES})
    flags = ("--suite", "tiny", "--sample", "1", "--structured-output", how, "--json")
    flags += ("--model", provider.model, "--api-base", provider.url)
    path = cli("run", "--agent", "briefed", *flags).json["runs"][0]["path"]
    assert [call.reply.decoding for call in read_run(path).calls()] == [decoding]
    assert cli("verify", path).code == 0
