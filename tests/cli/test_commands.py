import json
import logging
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.provider.script import Fail, Say, echo

pytestmark = pytest.mark.usefixtures("tiny_suite")

KEY = "sk-planted-4f9a8b7c6d5e4f3a2b1c"
IMPORTS = """
import json, sys
from synthony_eval.cli import main
for args in json.loads(sys.argv[1]):
    try:
        main(args)
    except SystemExit as stop:
        assert not stop.code
    print("imported:", *sys.modules, file=sys.stderr)
"""


def imported_after(*commands):
    """The modules that a fresh process holds after each command."""
    command = [sys.executable, "-c", IMPORTS, json.dumps(commands)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return [set(line.split()) for line in lines if line.startswith("imported:")]


def test_run_prints_a_leaderboard_and_score_agrees_with_it(cli, provider):
    flags = ("--suite", "tiny", "--model", provider.model, "--api-base", provider.url)
    shown = cli("run", *flags)
    assert shown.code == 0
    assert all(name in shown.out for name in ("briefed", "random", "best-fixed", "remeasure"))

    for run in cli("run", *flags, "--json").json["runs"]:
        assert {"id", "path", "agent", "model", "complete", "cases", "failed"} <= run.keys()
        assert cli("score", run["path"], "--json").json["metrics"] == run["metrics"]


@pytest.mark.parametrize(
    "flags", [("--agent", "random", "knn"), ("--agent", "random", "--agent=knn")]
)
def test_a_flag_takes_several_values_either_way(cli, flags):
    runs = cli("run", *flags, "--suite", "tiny", "--json").json["runs"]
    assert [run["agent"] for run in runs] == ["random", "knn"]


def test_an_incomplete_run_exits_1_and_says_how_to_go_on(cli, provider):
    provider.queue(Fail(429, "You exceeded your current quota.", code="insufficient_quota"))
    flags = ("--model", provider.model, "--api-base", provider.url, "--concurrency", 1)
    stopped = cli("run", "--agent", "zero-shot", "--suite", "tiny", *flags, "--json")
    [run] = stopped.json["runs"]
    assert (stopped.code, run["complete"], run["failed"]) == (1, False, 0)
    assert f"synthony-eval resume {run['path']}" in stopped.err
    assert cli("score", run["path"]).code == 1

    resumed = cli("resume", run["path"], "--json")
    assert (resumed.code, resumed.json["runs"][0]["complete"]) == (0, True)


@pytest.mark.parametrize(
    ("gate", "code"), [("spearman=0.1", 0), ("spearman=0.999", 1), ("spearman", 2), ("rho=1", 2)]
)
def test_fail_under_gates_a_run(cli, gate, code):
    assert cli("run", "--agent", "best-fixed", "--suite", "tiny", "--fail-under", gate).code == code


@pytest.mark.parametrize(
    "args",
    [
        ("run", "nowhere.yaml"),
        ("run", "--suite", "tinny"),
        ("run", "--price", "cheap"),
        ("resume", "registry/measurements/tiny.jsonl"),
        ("score", "registry/suites/tiny.yaml", "--suite", "tiny"),
        ("prompt", "zero-shot", "--suite", "tiny", "--case", "t9/privacy"),
        ("prompt", "knn", "--suite", "tiny"),
        ("list", "agnets"),
    ],
)
def test_bad_input_exits_2_with_one_message(cli, args):
    refused = cli(*args, "--json")
    assert (refused.code, refused.out) == (2, "")
    assert refused.err.startswith("Error: ")
    assert "Traceback" not in refused.err


def test_a_broken_agent_says_why_and_its_prints_stay_out_of_the_json(cli):
    Path("a.py").write_text("class A:\n async def rank(self, case):\n  print('hi'); case.rows")
    done = cli("run", "--agent", "a.py", "--suite", "tiny", "--json")
    assert (done.code, done.json["runs"][0]["finished"]) == (1, 0)
    assert "no attribute 'rows'" in done.err
    assert "(a.py, line 3)" in done.err


def test_the_command_printed_at_the_cost_limit_finishes_the_runs(
    cli, provider, tmp_path, monkeypatch
):
    Path("work").mkdir()
    monkeypatch.chdir("work")
    provider.script = lambda seen: Say(echo(seen), input_tokens=500, output_tokens=100)
    flags = ("--model", provider.model, "--api-base", provider.url, "--price", "10,50")
    suite = tmp_path / "registry/suites/tiny.yaml"
    suite.write_text(suite.read_text().replace("- tiny", "- ../measurements/tiny.jsonl"))
    agents = ("--agent", "zero-shot", "vanilla")
    stopped = cli("run", *agents, "--suite", suite, *flags, "--max-cost", 0.3)
    assert (stopped.code, 0 < provider.count < 18) == (1, True)
    assert cli(*shlex.split(stopped.err.partition("To go on: synthony-eval")[2])).code == 0
    assert provider.count == 18


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("args", [["--version"], ["list", "intents"]])
def test_stdout_on_a_full_disk_gives_one_line(args):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "synthony_eval", *args]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert done.stderr == "Error: Cannot write the output: No space left on device.\n"


def test_score_reads_predictions_and_gold_files(cli):
    Path("gold.json").write_text(json.dumps({"t/privacy": ["a", "b", "c"]}))
    Path("mine.json").write_text(json.dumps({"t/privacy": ["c", "b", "a"]}))
    assert (
        cli("score", "mine.json", "--gold", "gold.json", "--json").json["metrics"]["spearman"] == -1
    )
    assert "-1.0000" in cli("score", "mine.json", "--gold", "gold.json").out


def test_a_dry_run_shows_the_total_and_an_unknown_price(cli, provider):
    flags = ("--suite", "tiny", "--model", provider.model, "--api-base", provider.url)
    shown = cli("run", *flags, "--dry-run")
    assert "unknown" in next(line for line in shown.out.splitlines() if line.startswith("total"))
    assert cli("run", *flags, "--dry-run", "--price", "1,2", "--json").json["estimates"][0]["cost"]
    assert provider.count == 0


@pytest.mark.slow
def test_the_folder_from_init_runs_as_it_is(cli, provider):
    cli("init")
    Path("prompts/my-prompt.j2").write_text("Mine: {{ candidates }}")
    assert cli("init", "--json").json == {"written": []}
    assert "[user]\nMine: [" in cli("prompt", "my-prompt", "--suite", "tiny").out
    assert "my-agent" in cli("list", "agents").out

    flags = ("--suite", "tiny", "--model", provider.model, "--api-base", provider.url)
    runs = cli("run", "experiment.yaml", *flags, "--json").json["runs"]
    assert [(run["complete"], run["failed"]) for run in runs] == [(True, 0)] * 5


@pytest.mark.parametrize(
    "kind", ["prompts", "tools", "intents", "suites", "registries", "tables", "synthesizers"]
)
def test_everything_listed_is_usable_and_described(cli, kind):
    items = cli("list", kind, "--json").json[kind]
    built_in = [item["description"] for item in items if item["origin"] == "built-in"]
    assert built_in
    assert all(text and not text.startswith("Unusable") for text in built_in)


def test_only_ones_own_intents_are_listed_as_ones_own(cli):
    Path("registry/intents.yaml").write_text("intents: {x: {description: X, weights: {pairs: 1}}}")
    origins = {
        item["name"]: item["origin"] for item in cli("list", "intents", "--json").json["intents"]
    }
    assert (origins["privacy"], origins["x"]) == ("built-in", "working directory")


def test_a_suite_of_ones_own_tables_says_how_to_measure_what_it_lacks(cli):
    Path("registry/trials/tiny.jsonl").unlink()
    assert "measure --trials" in cli("run", "--suite", "tiny", "--agent", "pilot").err
    refused = cli("measure", "--suite", "tiny", "--trials")
    assert refused.code == 2
    assert "measure FILE... --trials --out registry/trials/tiny.jsonl" in refused.err


def test_show_and_compare_say_what_a_pilots_trials_cost(cli):
    flags = ("--suite", "tiny", "--intent", "utility", "--json")
    paths = [run["path"] for run in cli("run", "--agent", "knn", "pilot", *flags).json["runs"]]
    used = cli("show", paths[1], "--json").json["usage"]
    cost = f"{used['trials']}, in {used['trial_share']:.0%} of the time"
    assert cost in cli("show", paths[1]).out
    assert cost in cli("compare", *paths).out


@pytest.mark.slow
def test_a_planted_key_appears_in_no_file_or_stream(cli, provider, monkeypatch, caplog):
    monkeypatch.setenv("MY_KEY", KEY)
    caplog.set_level(logging.DEBUG)
    provider.queue(
        Fail(500, f"Trouble with {KEY}"),
        lambda seen: Say(f"Your key is {KEY}. {echo(seen)}"),
        Fail(401, f"Incorrect API key provided: {KEY}"),
    )
    url = provider.url.replace("//", f"//user:{KEY}@")
    flags = ["--model", provider.model, "--api-base", url, "--api-key-env", "MY_KEY"]
    outcomes = [
        cli("run", "--suite", "tiny", "--concurrency", "1", *flags),
        cli("leaderboard", "--html", "page.html", "--csv", "board.csv"),
    ]
    assert "[hidden]" in outcomes[0].err
    streams = f"{outcomes} {caplog.text}".encode()
    assert provider.count == 3
    assert Path("page.html").exists()
    files = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    assert not any(KEY.encode() in content for content in [streams, *files])


@pytest.mark.slow
def test_help_imports_nothing_heavy_and_offline_or_cached_work_no_litellm(cli, provider):
    flags = ("--suite", "tiny", "--model", provider.model, "--api-base", provider.url)
    path = cli("run", *flags, "--json").json["runs"][0]["path"]
    helped, *_, worked = imported_after(
        ["--help"], ["run", *flags], ["score", path], ["leaderboard"]
    )
    assert not helped & {"numpy", "pydantic"}
    assert not worked & {"litellm", "torch", "pandas"}
    assert provider.count == 9


def test_a_run_that_finished_no_case_prints_why_and_no_board(cli, provider):
    model = ("--model", provider.model, "--api-base", provider.url, "--price", "10,50")
    outcome = cli("run", "--agent", "zero-shot", "--suite", "tiny", *model, "--max-cost", "0.0001")
    assert (outcome.code, outcome.out) == (1, "")
    assert "Stopped at the cost limit" in outcome.err


def test_a_flag_without_dots_in_its_help_leaves_the_next_word_alone(cli, tmp_path):
    table = tmp_path / "t.csv"
    table.write_text(
        "age,town\n" + "".join(f"{n},{'ab'[n % 2]}\n" for n in [*range(30)]) + "unknown,a\n"
    )
    assert cli("profile", "--missing", "unknown", str(table), "--json").code == 0
