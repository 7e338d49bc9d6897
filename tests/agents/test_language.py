import json
from pathlib import Path

import pytest

import synthony_eval as api
from tests.provider.script import CANDIDATES, Call, Fail, Say, ranking


@pytest.fixture
def ask(tiny_suite, provider):
    """Runs an agent on one case, with the provider giving these answers in turn."""
    tiny_suite.definition.update(test=["t1"], intents=["privacy"])
    tiny_suite.write()

    def one_case(agent, *answers, wire="openai", **options):
        provider.queue(*answers)
        [run] = api.run(agent=agent, suite="tiny", model=provider.settings(wire), **options)
        [result] = run.results
        assert not provider.refusals, "A conversation broke a provider's rules."
        return result

    return one_case


def tool_results(provider):
    messages = provider.requests[-1].messages
    return [json.loads(message["content"]) for message in messages if message["role"] == "tool"]


def submit(names=CANDIDATES):
    return Say(calls=(Call("submit_ranking", {"ranking": list(names), "reason": "Because."}),))


@pytest.mark.parametrize(
    ("answers", "read_as"),
    [
        ([ranking()], "strict"),
        ([f"Here you are:\n```json\n{ranking()}\n```"], "lenient"),
        ([ranking(CANDIDATES[:8]), ranking()], "repaired"),
        (["", ranking()], "repaired"),
    ],
)
def test_how_a_reply_was_read_is_recorded(ask, answers, read_as):
    result = ask("zero-shot", *answers)
    assert (result.ranking, result.read_as) == (CANDIDATES, read_as)
    assert result.spend.calls == len(answers)


def test_the_one_repair_turn_names_the_fault_and_nothing_is_padded(ask, provider):
    result = ask("zero-shot", ranking(CANDIDATES[:9]), ranking(CANDIDATES[:9]))
    assert (result.status, result.ranking, result.metrics.regret) == ("failed", None, 1)
    assert len(provider.requests) == 2
    assert "TVAE" in provider.requests[1].messages[-1]["content"]


def test_a_reply_that_was_all_thought_is_cut_off_and_still_costs(ask):
    result = ask("zero-shot", Say("", cut_off=True, output_tokens=4096), max_tokens=4096)
    assert result.status == "failed"
    assert "cut off" in result.error
    assert "--max-tokens" in result.error
    assert (result.spend.calls, result.spend.output_tokens) == (1, 4096)


def test_every_tool_answers(ask, provider):
    calls = (
        Call("inspect_profile"),
        Call("inspect_columns", {"names": ["town"]}),
        Call("look_up_synthesizer", {"name": "AIM"}),
        Call("ask_rule_engine"),
        Call("similar_tables"),
    )
    result = ask("agentic", Say(calls=calls), submit())
    assert (result.ranking, result.read_as, result.reason) == (CANDIDATES, "strict", "Because.")

    profile, [town], aim, engine, similar = tool_results(provider)
    assert profile["stress"]["skew"] == {"value": 3.1, "stressed": True}
    assert town["top_shares"] == [0.3, 0.2]
    assert aim["levels"]["dp"] == 4
    assert sorted(verdict["name"] for verdict in engine) == sorted(CANDIDATES)
    assert [tuple(table["scores"]) for table in similar] == [result.shown] * 3


@pytest.mark.parametrize("wire", ["anthropic", "gemini", "ollama"])
def test_the_tool_loop_works_on_every_wire(ask, provider, wire):
    result = ask("agentic", Say(calls=(Call("inspect_profile"),)), submit(), wire=wire)
    assert result.ranking == CANDIDATES
    assert "zipf_five_levels" in json.dumps(provider.requests[-1].body)


def test_bad_tool_calls_go_back_as_errors(ask, provider):
    bad = (
        Call("inspect_profil"),
        Call("look_up_synthesizer", '{"name": '),
        Call("look_up_synthesizer", {}),
        Call("look_up_synthesizer", {"name": "CTGAN"}),
        Call("inspect_columns", {"names": ["salary"]}),
    )
    result = ask("agentic", Say(calls=bad), submit(CANDIDATES[1:]), submit())
    assert (result.ranking, result.read_as) == (CANDIDATES, "repaired")
    errors = [answer["error"] for answer in tool_results(provider)]
    wanted = ["Did you mean 'inspect_profile'", "JSON", "name", "CTGAN", "salary", "AIM"]
    assert all(word in error for word, error in zip(wanted, errors, strict=True))


def test_a_tool_that_the_agent_lacks_cannot_be_called(ask, provider):
    Path("a.yaml").write_text("strategy: llm\nprompt: agentic\ntools: [inspect_profile]")
    ask("a.yaml", Say(calls=(Call("similar_tables"),)), submit())
    [refusal] = tool_results(provider)
    assert "Unknown tool" in refusal["error"]


def test_a_ranking_in_plain_text_counts_as_submitted(ask):
    assert ask("agentic", Say(calls=(Call("inspect_profile"),)), ranking()).ranking == CANDIDATES


def test_a_model_that_never_submits_is_stopped(ask, provider):
    provider.script = Say(calls=(Call("inspect_profile"),))
    result = ask("agentic")
    assert (result.status, result.spend.calls) == ("failed", 8 + 1 + 1)
    assert provider.requests[-1].body["tool_choice"] == "none"


def test_a_server_that_refuses_tools_still_gets_the_loop(ask, provider):
    look = json.dumps({"tool": "look_up_synthesizer", "arguments": {"name": "AIM"}})
    result = ask("agentic", Fail(400, "This model does not support tools."), look, ranking())
    assert result.ranking == CANDIDATES
    assert "tools" not in provider.requests[-1].body
    assert "noisy marginals" in provider.requests[-1].text


def test_output_that_the_server_cannot_read_gets_the_repair_turn_and_then_fails(ask, provider):
    unreadable = Fail(500, "error parsing tool call: unexpected end of JSON input")
    assert ask("agentic", unreadable, submit()).read_as == "repaired"
    assert "could not read your reply" in provider.requests[-1].text

    result = ask("briefed-agentic", unreadable, unreadable)
    assert result.status == "failed"
    assert "error parsing tool call" in result.error


def test_tool_calls_that_arrive_as_text_really_run(ask, provider):
    call = '<tool_call>\n{"name": "look_up_mean_scores", "arguments": {}}\n</tool_call>'
    guess = f"A hypothetical ranking: {ranking(CANDIDATES[::-1])}"
    result = ask("briefed-agentic", f"{call}\n{guess}", submit())
    assert result.ranking == CANDIDATES
    assert "lead_sd" in provider.requests[-1].text


@pytest.mark.parametrize("setting", ["", "settings: {results_first: false}"])
def test_a_ranking_made_before_the_tools_have_answered_is_sent_back(ask, provider, setting):
    tools = "tools: [look_up_mean_scores, inspect_profile]"
    Path("a.yaml").write_text(f"strategy: llm\nprompt: agentic\n{tools}\n{setting}")
    means, profile = Call("look_up_mean_scores"), Call("inspect_profile")
    early, final = submit(CANDIDATES[::-1]).calls, submit().calls
    turns = [(means, *early), (profile, *early), (profile, *final)]
    result = ask("a.yaml", *(Say(calls=calls) for calls in turns))
    assert (result.ranking, result.read_as, result.spend.calls) == (CANDIDATES, "strict", 3)
    scores, refusal, _, second_refusal = tool_results(provider)
    assert "lead_sd" in json.dumps(scores)
    assert "before you had seen" in refusal["error"]
    assert second_refusal == refusal


def test_a_reason_is_never_interpreted(ask):
    reason = "Ordered with the lowest risk first"
    result = ask("briefed", ranking(reason=reason))
    assert (result.ranking, result.read_as, result.reason) == (CANDIDATES, "strict", reason)


@pytest.mark.parametrize(
    ("again", "expected"), [(CANDIDATES, CANDIDATES), (CANDIDATES[::-1], None)]
)
def test_an_order_among_words_counts_only_if_the_repair_turn_repeats_it(ask, again, expected):
    first, second = (f"Je dirais {', '.join(names)}. Voilà." for names in (CANDIDATES, again))
    result = ask("briefed", first, second)
    assert (result.ranking, result.spend.calls) == (expected, 2)


def test_a_submitted_ranking_is_checked_like_a_written_one(ask, provider):
    result = ask("agentic", submit([*CANDIDATES[1:], "CART"]), submit())
    assert (result.ranking, result.read_as) == (CANDIDATES, "repaired")
    [refusal] = tool_results(provider)
    assert "CART" in refusal["error"]
    assert "AIM" in refusal["error"]


def test_a_prompt_asks_for_reasoning_first_and_the_starter_shows_how(ask, provider):
    api.init()
    reasoned = json.dumps({"reason": "Step 1.", "ranking": CANDIDATES})
    assert ask("my-agent", "No.", reasoned).reason == "Step 1."
    schema = provider.requests[0].body["response_format"]["json_schema"]["schema"]
    assert list(schema["properties"]) == ["reason", "ranking"]
    assert '{"reason": "...", "ranking": [...]}' in provider.requests[1].messages[-1]["content"]


OWN_TOOLS = """
from pathlib import Path
Path("ran").touch()

def seconds(case, name: str, rounds: int = 1) -> dict:
    'How long a synthesizer takes.'
    return {"seconds": rounds * case.profile.rows * {"CART": 1}[name]}

def broken() -> str:
    return Path("nowhere").read_text()
"""


@pytest.fixture
def own_tools():
    Path("mine.py").write_text(OWN_TOOLS)
    tools = "[inspect_profile, mine.py:seconds, mine.py:broken]"
    Path("a.yaml").write_text(f"strategy: llm\nprompt: agentic\ntools: {tools}")
    return "a.yaml"


def test_a_typed_function_is_a_tool(ask, provider, own_tools):
    arguments = [{"name": "CART", "rounds": 2}, {"name": "CART", "rounds": "x"}, {"name": "AIM"}]
    calls = tuple(Call("seconds", each) for each in arguments)
    assert ask(own_tools, Say(calls=calls), submit()).ranking == CANDIDATES
    declared = provider.requests[0].body["tools"][1]["function"]
    assert declared["description"] == "How long a synthesizer takes."
    assert list(declared["parameters"]["properties"]) == ["name", "rounds"]
    good, mistyped, unknown = tool_results(provider)
    assert good == {"seconds": 3200}
    assert "rounds" in mistyped["error"]
    assert "KeyError" in unknown["error"]


def test_tools_of_one_file_share_it_may_be_decorated_and_do_not_block_the_calls(ask, provider):
    Path("mine.py").write_text("""
import functools, threading
NOTES = []
def write(text: str): NOTES.append(text)
@functools.cache
def read(): return [*NOTES, threading.current_thread() is threading.main_thread()]
""")
    Path("a.yaml").write_text(
        "strategy: llm\nprompt: agentic\ntools: [mine.py:write, mine.py:read]"
    )
    ask("a.yaml", Say(calls=(Call("write", {"text": "A"}), Call("read"))), submit())
    assert tool_results(provider) == [None, ["A", False]]


def test_two_tools_of_one_name_are_refused(ask):
    for name in "xy":
        Path(f"{name}.py").write_text(f"def look(): return {name!r}")
    Path("a.yaml").write_text("strategy: llm\nprompt: agentic\ntools: [x.py:look, y.py:look]")
    with pytest.raises(api.InputError, match="Another tool is called look"):
        ask("a.yaml")


def test_a_crash_in_ones_own_tool_is_not_scored_against_the_model(ask, own_tools):
    result = ask(own_tools, Say(calls=(Call("broken"),)))
    assert result.status == "unanswered"
    assert "The tool broken raised FileNotFoundError" in result.error


def test_neither_verify_nor_list_runs_a_tools_file(ask, own_tools):
    ask(own_tools, submit())
    Path("agents").mkdir()
    Path("agents/b.yaml").write_text("strategy: llm\nprompt: agentic\ntools: [../mine.py:seconds]")
    Path("ran").unlink()
    assert api.verify("runs").verified
    assert "b" in [item.name for item in api.available("agents")]
    assert not Path("ran").exists()


def test_a_run_with_ones_own_tool_resumes_only_while_the_tool_is_unchanged(
    ask, provider, own_tools
):
    assert ask(own_tools, Fail(401, "Bad key.")).status == "unanswered"
    Path("mine.py").write_text(OWN_TOOLS.replace("1}", "2}"))
    with pytest.raises(api.InputError, match="has changed"):
        api.resume("runs")
    Path("mine.py").write_text(OWN_TOOLS)
    provider.queue(submit())
    assert api.resume("runs").complete
