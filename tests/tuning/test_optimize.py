import os
import signal
import sys
import threading
from pathlib import Path

import pytest

import synthony_eval as api
from tests.provider.script import Fail, Say, ranking
from tests.runs import kills
from tests.tuning import planted
from tests.tuning.planted import FAVOURITE, GOOD_ORDER, biased, is_reflection, tables_in

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")]

OUT = Path("prompts/briefed-tuned.j2")


@pytest.fixture
def suite():
    return planted.write_suite()


@pytest.fixture
def flags(provider, suite):
    provider.script = biased
    return "--model", provider.model, "--api-base", provider.url, "--suite", suite.name


@pytest.fixture
def optimize(cli, flags):
    return lambda *more: cli("optimize", "--prompt", "briefed", *flags, "--max-calls", 60, *more)


def reflecting(text):
    return lambda seen: text if is_reflection(seen) else biased(seen)


def test_it_finds_the_guidance_that_removes_a_planted_bias(optimize, provider, cli, flags):
    outcome = optimize("--json")
    result = outcome.json
    assert (outcome.code, result["adopted"], result["path"]) == (0, True, str(OUT))
    assert result["guidance"] == f"Do not overrate {FAVOURITE}."
    assert result["after"] < result["before"] / 2
    assert result["interval"][1] < 0 < result["p_value"] <= 0.05
    assert result["calls"] == provider.count <= 60
    assert "Round 1" in outcome.err

    run = ("run", "--agent", "briefed", *flags, "--json", "--split")
    [plain] = cli(*run, "train").json["runs"]
    [tuned] = cli(*run, "train", "--prompt", OUT.stem).json["runs"]
    assert (plain["track"], tuned["track"]) == ("zero-knowledge", "oracle-informed")
    # The file sends what the search tested, so those replies are cached.
    assert tuned["spend"]["cached_calls"] >= result["held_out"]["cases"]
    assert "tuned on these tables" in cli("leaderboard", tuned["path"]).out
    assert "tuned on these tables" in cli("compare", plain["path"], tuned["path"]).out
    [tested] = cli(*run, "test", "--prompt", OUT.stem).json["runs"]
    assert "tuned on" not in cli("leaderboard", tested["path"]).out
    assert cli("verify", tested["path"]).code == 0


def test_each_guidance_that_was_tried_is_shown_with_its_score(optimize, provider):
    proposals = iter(["Think hard.", f"Do not overrate {FAVOURITE}."])
    provider.script = lambda seen: next(proposals, "") if is_reflection(seen) else biased(seen)
    shown, (useless, good) = optimize(), optimize("--json").json["tried"]
    assert (useless["after"], useless["validated"]) == (useless["before"], None)
    assert max(good["after"], good["validated"]) < good["before"]
    for tried in (useless, good):
        for stream in (shown.out, shown.err):
            line = next(line for line in stream.splitlines() if tried["guidance"] in line)
            assert f"{tried['after']:.3f}" in line


def test_the_search_sees_no_test_table_and_no_held_out_family(cli, flags, provider, suite):
    def reflections():
        provider.requests.clear()
        command = ("optimize", "--prompt", "briefed-scores", *flags, "--max-calls", 60, "--json")
        result = cli(*command, "--max-tokens", 1000 + provider.count).json
        return result, [seen.text for seen in provider.requests if is_reflection(seen)]

    result, first = reflections()
    unseen = {*result["held_out"]["families"], *planted.TEST_TABLES}
    assert len(unseen) == 8 + 3
    assert tables_in("".join(first))
    assert not tables_in("".join(first)) & unseen
    assert not tables_in("".join(s.text for s in provider.requests)) & set(planted.TEST_TABLES)
    # This prompt shows mean scores, which must owe nothing to those tables either.
    suite.cells = [
        cell | {"scores": {name: 1 - value for name, value in cell["scores"].items()}}
        if cell["table"] in unseen
        else cell
        for cell in suite.cells
    ]
    suite.write()
    assert reflections()[1] == first


def test_guidance_that_helps_only_on_the_searchs_own_tables_is_not_adopted(optimize, provider):
    held_out = set(optimize("--json").json["held_out"]["families"])
    OUT.unlink()
    worse = ranking([FAVOURITE, *GOOD_ORDER[:-1]])
    provider.script = lambda seen: worse if tables_in(seen.text) & held_out else biased(seen)
    outcome = optimize("--max-tokens", 1000)
    assert (outcome.code, OUT.exists()) == (0, False)
    assert "Found nothing that is better beyond noise" in outcome.out


@pytest.mark.parametrize("reply", ["Think hard.", "", Say("<think>Let me", cut_off=True)])
def test_useless_guidance_is_reported_as_nothing_found(optimize, provider, reply):
    provider.script = reflecting(reply)
    outcome = optimize("--json", "--max-tokens", 1000)
    assert (outcome.code, outcome.json["adopted"], outcome.json["path"]) == (0, False, None)
    assert (outcome.json["after"], outcome.json["rounds"] > 0, OUT.exists()) == (None, True, False)


def test_guidance_stays_text_and_a_prompt_needs_no_system_message(cli, flags, provider):
    Path("bare.j2").write_text("{{ table.rows }} rows. Rank {{ candidates }}.")
    text = f"Do not overrate {FAVOURITE}.\n" + '{{ registry }} {{{% endset %} {# {% include "a" %}'
    provider.script = reflecting(text)
    result = cli("optimize", "--prompt", "bare.j2", *flags, "--max-calls", 40, "--json").json
    system, user = api.preview(result["path"], "t0/utility", suite="tiny").messages
    assert system["content"].replace(" ", "") == f"# Guidance\n{text}".replace(" ", "")
    assert user["content"].startswith("7001 rows.")


@pytest.mark.parametrize("limit", [30, 75])
@pytest.mark.parametrize("needs_repair", ["always", "with guidance", "never"])
def test_the_limit_on_calls_is_never_passed(optimize, provider, limit, needs_repair):
    def script(seen):
        is_slow = {"always": True, "with guidance": "# Guidance" in seen.text}.get(needs_repair)
        return "Hm." if is_slow and len(seen.messages) == 2 else biased(seen)

    provider.script = script
    outcome = optimize("--max-calls", limit, "--json")
    assert outcome.json["calls"] == provider.count <= limit
    assert outcome.code == bool(outcome.json["stopped"])
    assert outcome.json["adopted"] or needs_repair != "never"


@pytest.mark.parametrize(("limit", "adopted"), [(0.001, False), (0.01, False), (0.06, True)])
def test_the_limit_on_cost_holds_however_often_the_search_is_run(
    optimize, provider, limit, adopted
):
    # Only output is priced: each call costs $0.001, and could cost $0.002.
    priced = ("--price", "0,50", "--max-tokens", 40, "--max-calls", 400, "--max-cost", limit)
    first, again = optimize(*priced, "--json"), optimize(*priced, "--json")
    assert first.json["cost"] == pytest.approx(first.json["calls"] * 0.001)
    assert provider.count * 0.001 <= limit
    assert (first.json["adopted"], again.json["adopted"]) == (adopted, adopted)
    assert ("--max-cost" in first.err) == (first.code == 1) == (not adopted)


def test_a_failing_reflection_stops_the_search_and_no_call_is_paid_twice(optimize, provider):
    provider.script = reflecting(Fail(401, "Wrong key."))
    stopped = optimize("--json")
    assert (stopped.code, stopped.json["adopted"]) == (1, False)
    assert "Wrong key" in stopped.json["stopped"]
    provider.script = biased
    result = optimize("--json").json
    assert (result["adopted"], result["cached_calls"]) == (True, stopped.json["calls"])
    assert provider.count == result["calls"] + 1


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_killed_search_goes_on_from_the_cache(optimize, provider, flags, name):
    reached, killed = threading.Event(), threading.Event()

    def script(seen):
        if is_reflection(seen):
            reached.set()
            killed.wait(120)
        return biased(seen)

    provider.script = script
    search = kills.forked(["optimize", "--prompt", "briefed", *flags, "--max-calls", 60])
    search.start()
    try:
        assert reached.wait(120)
        os.kill(search.pid, getattr(signal, name))
        search.join(120)
        assert search.exitcode == (1 if name == "SIGINT" else -signal.SIGKILL)
    finally:
        search.kill()
        killed.set()
    answered = provider.count - 1
    result = optimize("--json").json
    assert (result["adopted"], result["cached_calls"]) == (True, answered)
    assert provider.count == result["calls"] + 1


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_calls_lost_to_a_kill_count_against_the_limit_of_the_next_start(cli, provider, flags):
    priced = ("--price", "0,100", "--max-tokens", 100, "--max-cost", 0.025, "--concurrency", 1)
    words = ["optimize", "--prompt", "briefed", *flags, *priced]
    for _ in range(2):
        kills.stop_by(provider, words, signal.SIGKILL, calls=1)
    outcome = cli(*words)
    assert (outcome.code, provider.count) == (1, 2)
    assert "$0.0200 is spent" in outcome.err


def test_attempts_without_a_reply_are_in_the_cost(optimize, provider):
    provider.price = (0, 1)
    provider.queue(*[Say("<think>Let me", cut_off=True, output_tokens=4096)] * 3)
    result = optimize("--price", "0,1", "--max-cost", 1, "--json").json
    assert (result["adopted"], provider.count) == (True, result["calls"] + 3)
    assert result["cost"] == pytest.approx(provider.billed)


def test_another_model_can_write_the_guidance(optimize, provider):
    writer = provider.settings("anthropic")
    assert optimize("--reflect-with", "openai/writer", "--json").json["adopted"]
    assert optimize("--reflect-with", writer.name, "--reflect-api-base", writer.api_base).code == 0
    asked = {(is_reflection(seen), seen.wire, seen.body["model"]) for seen in provider.requests}
    assert asked == {
        (False, "openai", "scripted"),
        (True, "openai", "writer"),
        (True, "anthropic", "scripted"),
    }


@pytest.mark.parametrize(
    ("more", "why"),
    [
        (("--max-calls", 29), "at least 30 calls"),
        (("--suite", "paper"), "Use --suite standard"),
        (("--agent", "knn"), "None of these agents uses a prompt"),
        (("--prompt", "agentic-pilot"), "has no trials"),
        (("--prompt", "breifed"), "Did you mean 'briefed'"),
        (("--prompt", "broken.j2"), "broken.j2, line 1"),
        (("--out", "tuned.txt"), "ends in .j2"),
        (("--out", "broken.j2"), "would be overwritten"),
        (("--max-cost", -1), "max_cost"),
    ],
)
def test_bad_input_is_refused_before_any_call(optimize, provider, more, why):
    Path("broken.j2").write_text("{{ table.colour }}")
    outcome = optimize(*more)
    assert (outcome.code, outcome.out, provider.count) == (2, "", 0)
    assert why in outcome.err


def test_without_the_extra_it_says_how_to_install_it(optimize, monkeypatch):
    monkeypatch.setitem(sys.modules, "gepa", None)
    outcome = optimize()
    assert (outcome.code, '".[optimize]"' in outcome.err) == (2, True)
