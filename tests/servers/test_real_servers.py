"""Whole runs against a real llama-server and a real Ollama, with SmolLM2-135M-Instruct.

So small a model follows no instruction, but it does repeat a pattern. Each prompt therefore shows
the wanted exchange first, in the model's own chat format. What it then writes is its own.
"""

import json
import threading
from pathlib import Path

import pytest
import yaml

from synthony_eval import read_run

pytestmark = pytest.mark.slow

NAMES = ["ARF", "CART", "SMOTE"]
QUESTION = 'Rank {{ candidates | join(", ") }}.'
ANSWER = json.dumps({"ranking": NAMES, "reason": "Fast."})
CALLS = {
    "json": '{"tool": "look_up_synthesizer", "arguments": {"name": "CART"}}',
    "native": '<tool_call>\n{"name": "look_up_synthesizer", "arguments": {"name": "CART"}}\n'
    "</tool_call>",
}
ENTRY = "{{ registry.CART | tojson }}"
RESULTS = {
    "json": f"Result of look_up_synthesizer:\n{ENTRY}",
    "native": f"<tool_response>\n{ENTRY}\n</tool_response>",
}


def showing(*turns):
    """A prompt that shows an exchange twice, and then asks its first question again."""
    roles = ("assistant", "user") * len(turns)
    shown = zip(turns * 2, roles, strict=True)
    return "".join(f"{text}<|im_end|>\n<|im_start|>{role}\n" for text, role in shown) + turns[0]


@pytest.fixture
def run(tiny_suite, cli):
    """Runs an agent on some cases with three candidates. Gives the outcome and the run."""
    tiny_suite.definition["candidates"] = NAMES
    tiny_suite.write()

    def call(server, prompt, *, cases=1, agent=None, **settings):
        Path("short.j2").write_text(prompt)
        agent = {"format": 1, "strategy": "llm", "prompt": "short.j2"} | (agent or {})
        Path("short.yaml").write_text(yaml.safe_dump(agent))
        model = server.settings | settings
        Path("experiment.yaml").write_text(yaml.safe_dump({"models": [model]}))
        flags = ("--agent", "short.yaml", "--suite", "tiny", "--sample", cases, "--json")
        outcome = cli("run", "experiment.yaml", *flags)
        assert outcome.code < 2, outcome.err
        return outcome, read_run(outcome.json["runs"][0]["path"])

    return call


def test_the_schema_gives_a_ranking_of_the_right_length(serve, run):
    # The pattern leads to a list that is too long, so only the schema's bounds can end it.
    too_many = json.dumps({"ranking": [*NAMES, *NAMES], "reason": "Fast."})
    outcome, logged = run(serve(), showing(QUESTION, too_many), cases=2)
    assert (outcome.code, "refused" in outcome.err) == (0, False)
    assert [result.read_as for result in logged.results] == ["strict"] * 2
    for call in logged.calls():
        reply = call.reply
        assert (reply.decoding, reply.sent["schema_bounds"]) == ("schema", True)
        assert reply.usage.input_tokens > 100 > reply.usage.output_tokens > 0
        assert "smollm2" in reply.served_model.lower()


def test_the_grammar_forbids_a_repeated_name_or_is_reported_as_ignored(serve, run):
    server, repeats = serve(), json.dumps({"ranking": ["CART"] * 3})
    outcome, logged = run(server, showing(QUESTION, repeats), structured_output="grammar")
    [result], first = logged.results, next(logged.calls())
    if server.settings["name"].startswith("ollama/"):
        assert (first.reply.decoding, "ignored the grammar" in outcome.err) == ("free", True)
    else:
        assert (first.reply.decoding, result.read_as) == ("constrained", "strict")
        assert result.ranking[0] == "CART"


@pytest.mark.parametrize("protocol", ["json", "native"])
def test_a_tool_runs_and_the_model_then_answers(protocol, serve, run):
    prompt = showing(QUESTION, CALLS[protocol], RESULTS[protocol], ANSWER)
    agent = {"tools": ["look_up_synthesizer"], "settings": {"tool_turns": 2}}
    outcome, logged = run(serve(has_tools=protocol == "native"), prompt, agent=agent)
    first, second, *_ = logged.calls()
    assert {call.reply.tool_protocol for call in logged.calls()} == {protocol}
    assert ("in the prompt instead" in outcome.err) == (protocol == "json")
    assert [call.name for call in first.reply.tool_calls] == ["look_up_synthesizer"]
    result = next(message for message in second.request.messages if message["role"] == "tool")
    assert json.loads(result["content"])["description"].startswith("Decision trees")
    assert [result.status for result in logged.results] == ["ranked"]


def test_too_long_a_prompt_is_an_error_and_is_never_cut(serve, run):
    # It passes the server's context, and also the 8,192 tokens that the model was trained for.
    outcome, logged = run(serve(), "word " * 9000 + QUESTION)
    (result,) = logged.results
    assert (outcome.code, result.status, list(logged.calls())) == (1, "unanswered", [])
    assert "Shorten the prompt" in result.error
    assert "Gave up" not in result.error


def test_a_run_whose_server_is_killed_resumes_without_asking_twice(serve, run, cli):
    server, finished = serve(), threading.Event()

    def kill_after_the_first_reply():
        while not finished.wait(0.02):
            if any('"type":"call"' in path.read_text() for path in Path().glob("runs/**/*.jsonl")):
                return server.kill()
        return None

    killer = threading.Thread(target=kill_after_the_first_reply)
    killer.start()
    try:
        outcome, stopped = run(server, showing(QUESTION, ANSWER), cases=3)
    finally:
        finished.set()
        killer.join()
    statuses = sorted(result.status for result in stopped.results)
    assert (outcome.code, statuses) == (1, ["ranked", "unanswered", "unanswered"])

    assert "Cannot connect to 127.0.0.1" in outcome.err

    server.start()
    assert cli("resume", stopped.path).code == 0
    resumed = read_run(stopped.path)
    assert [result.status for result in resumed.results] == ["ranked"] * 3
    assert len(list(resumed.calls())) == 3
