import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import synthony_eval as api
from synthony_eval.benchmark.metrics import METRICS
from tests.tiny_suite import TABLES, made_up_cells

mcp = pytest.importorskip("mcp")

from synthony_eval.integrations.mcp_server import create_server  # noqa: E402

pytestmark = pytest.mark.usefixtures("tiny_suite")


def session(work, track="zero-knowledge", server=None, **options):
    """Connects the official client, and returns what `work(call, client)` does."""
    server = server or create_server("mine", track, {"suite": "tiny", "sample": 3} | options)

    async def connect():
        async with mcp.Client(server) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                content = json.loads(result.content[0].text)
                assert result.is_error == ("error" in content)
                return content

            return await work(call, client)

    return asyncio.run(connect())


async def finish(call, _=None):
    """Ranks every case by name, and returns all that the server said."""
    said = []
    while not (case := await call("next_case"))["done"]:
        traits = await call("inspect_profile")
        said += [case, traits, await call("submit_ranking", ranking=sorted(case["candidates"]))]
    return [*said, case]


def only_run():
    [path] = Path("runs").iterdir()
    return api.read_run(path)


@pytest.mark.slow
def test_the_official_client_finishes_a_sample_over_stdio_and_is_on_the_leaderboard(cli):
    flags = "--suite tiny --track registry --name mine --sample 3 --runs-dir runs".split()  # noqa: SIM905
    command = mcp.StdioServerParameters(
        command=sys.executable, args=["-m", "synthony_eval", "mcp", *flags], env=dict(os.environ)
    )
    *before, end = session(finish, server=command)
    assert not any(word in json.dumps(before) for word in (*METRICS, "oracle", "t0", "t1", "t2"))

    [same] = api.run(agent=lambda case: sorted(case.candidates), suite="tiny", sample=3)
    assert end["metrics"] == same.summary.metrics
    assert api.verify(end["path"]).verified
    [board] = cli("leaderboard", "--json").json["boards"]
    rows = {row["label"]: row for row in board["runs"]}
    assert (rows["mine"]["outside"], rows["mine"]["track"]) == (True, "registry")


@pytest.mark.parametrize(
    ("track", "has", "lacks"),
    [
        ("zero-knowledge", "inspect_traits", "look_up_synthesizer"),
        ("registry", "ask_rule_engine", "nearest_tables"),
        pytest.param("oracle-informed", "nearest_tables", "run_trial", marks=pytest.mark.slow),
    ],
)
def test_the_track_decides_the_tools(track, has, lacks):
    async def work(call, client):
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert {"next_case", "submit_ranking", has} <= names
        assert lacks not in names
        assert not Path("runs").exists()
        await call("next_case")
        assert "Unknown tool" in (await call(lacks))["error"]

    session(work, track)
    assert only_run().header.agent.track == track


def test_a_mistake_is_named_and_a_ranking_never_answers_an_unseen_case():
    async def work(call, _):
        assert "Call next_case" in (await call("inspect_profile"))["error"]
        case = await call("next_case")
        names = case["candidates"]
        assert "leaves out" in (await call("submit_ranking", ranking=names[1:]))["error"]
        assert await call("next_case") == case
        assert (await call("submit_ranking", ranking=names))["accepted"]
        assert "Call next_case" in (await call("submit_ranking", ranking=names))["error"]

    session(work)
    assert only_run().summary.finished == 1


def test_a_case_that_runs_out_of_calls_fails():
    async def work(call, _):
        await call("next_case")
        results = [await call("inspect_profile") for _ in range(41)]
        assert ["error" in result for result in results] == [False] * 40 + [True]
        assert (await call("next_case"))["number"] == 2

    session(work)
    assert only_run().summary.failed == 1


@pytest.mark.slow
def test_the_same_flags_go_on_with_the_run_and_give_no_fresh_budget():
    async def begin(call, _):
        await call("submit_ranking", ranking=(await call("next_case"))["candidates"])
        case = await call("next_case", briefing=True)
        return case, await call("run_trial", name="CART", size="small")

    async def go_on(call, _):
        assert await call("next_case") == case
        second = await call("run_trial", name="ARF", size="small")
        assert second["seconds_left"] < trial["seconds_left"]
        return await finish(call)

    case, trial = session(begin, "pilot")
    with pytest.raises(api.InputError, match="synthony-eval mcp"):
        api.resume("runs")
    assert session(go_on, "pilot")[-1]["complete"]
    assert sorted(len(result.trials) for result in only_run().results) == [0, 0, 2]
    assert api.verify("runs").verified


def test_a_finished_run_is_not_taken_again_under_its_name():
    session(finish)
    stored = only_run().path.read_text()
    assert len(session(finish)) == 1
    assert only_run().path.read_text() == stored
    assert len(session(finish, seed=1)) > 1


def test_a_new_forecast_does_not_let_a_pilot_take_its_run_again(monkeypatch):
    session(finish, "pilot")
    stored = only_run().path.read_text()
    monkeypatch.setattr("synthony_eval.agents.pilot.Pilot.version", 99)
    assert len(session(finish, "pilot")) == 1
    assert only_run().path.read_text() == stored


def test_bad_flags_are_refused_before_anything_is_served(cli):
    outcome = cli("mcp", "--suite", "tiny", "--track", "pilots")
    assert (outcome.code, outcome.out) == (2, "")
    assert "Did you mean 'pilot'?" in outcome.err


@pytest.mark.parametrize("track", ["oracle-informed", "pilot"])
def test_nothing_that_a_case_shows_depends_on_the_answer_to_another(tiny_suite, track):
    tiny_suite.definition.update(test=[], intents=["privacy"], candidates=["AIM", "CART", "TVAE"])

    async def look_at_everything(call, _):
        said = []
        while not (case := await call("next_case"))["done"]:
            tools = ("nearest_tables", "look_up_mean_scores", "ask_rule_engine")
            said += [case, *[await call(tool) for tool in tools]]
            await call("submit_ranking", ranking=case["candidates"])
        return said

    tiny_suite.write()
    before = session(look_at_everything, track)
    assert api.verify("runs").verified
    asked = {result.table for result in only_run().results}
    tiny_suite.cells = [
        cell | {"cpu_seconds": 1.0 + (table in asked)}
        for table in TABLES
        for cell in made_up_cells(table, world=int(table in asked))
    ]
    tiny_suite.write()
    assert session(look_at_everything, track) == before


@pytest.mark.parametrize("sample", [None, 5])
def test_no_trial_can_be_carried_to_another_case_of_its_family(sample):
    assert session(finish, "pilot", sample=sample)[-1]["complete"]
    assert sorted(result.family for result in only_run().results) == ["t0", "t1", "t2"]
    assert api.verify("runs").verified


def test_a_run_that_leaves_no_table_to_learn_from_is_refused():
    with pytest.raises(api.InputError, match="leaves none"):
        create_server("mine", "oracle-informed", {"suite": "tiny", "split": "all"})


def test_one_tool_gives_the_neighbours_with_their_distance_and_traits():
    async def work(call, client):
        assert "similar_tables" not in {tool.name for tool in (await client.list_tools()).tools}
        await call("next_case")
        return await call("nearest_tables")

    neighbours = session(work, "oracle-informed", suite="paper")
    distances = [neighbour["distance"] for neighbour in neighbours]
    assert 0 < distances[0] <= distances[1] <= distances[2]
    assert all("sparsity" in neighbour["traits"] for neighbour in neighbours)


def test_every_tool_says_that_it_is_harmless_and_nothing_is_fitted_before_it_is_needed(monkeypatch):
    monkeypatch.setitem(sys.modules, "synthony_eval.agents.parzen_search", None)

    async def work(call, client):
        assert not (await call("next_case"))["done"]
        return {tool.name: tool.annotations for tool in (await client.list_tools()).tools}

    hints = session(work, "pilot", seed=5, intent="privacy=3,utility=1")
    assert {(hint.destructive_hint, hint.open_world_hint) for hint in hints.values()} == {
        (False, False)
    }
    writing = {name for name, hint in hints.items() if not hint.read_only_hint}
    assert writing == {"submit_ranking", "run_trial"}


def test_the_briefing_comes_once_for_each_client_or_on_request():
    async def work(call, _):
        first = await call("next_case")
        await call("submit_ranking", ranking=first["candidates"])
        cases = first, await call("next_case"), await call("next_case", briefing=True)
        return ["How a synthesizer is measured" in case["task"] for case in cases]

    assert session(work) == session(work) == [True, False, True]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_the_server():
    command = [sys.executable, "-m", "synthony_eval", "mcp", "--suite", "tiny"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        server.stdin.flush()
        assert server.stdout.readline()
        server.send_signal(signal.SIGINT)
        assert server.wait(timeout=30) == 130
