"""The guides work as written, with scripted models on loopback and a generated table.

A block introduced by "Save ... as `PATH`:" is written to that file. In a `console` block, each line
that starts with `$` is run, and the text under it must be what it prints. There, `...` stands for
one paragraph, or for all the rest if it comes last. To renew the blocks:

    REWRITE_GUIDES=1 pytest tests/test_guides.py
"""

import json
import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import synthony_eval as api
from synthony_eval.cli.output import out
from synthony_eval.reports.console import err
from tests.conftest import ROOT
from tests.provider.script import Call, Player, Say, ranking

BLOCK = re.compile(
    r"(?:Save\s[^`.]*\sas\s`(?P<file>[^`]+)`:\n\n)?```(?P<kind>\w*)\n(?P<body>[^\0]*?)```"
)
COMMAND = re.compile(r"(?ms)^\$ (.*?)(?<!\\)\n(.*?)(?=^\$ |\Z)")
SERVER = "http://localhost:8000/v1"
# Run ids, dates and times.
UNSTABLE = re.compile(r"\d{8}-\d{6}-\w{4}|\d{4}-\d\d-\d\d( \d\d:\d\d(:\d\d)?)?|<?[\d.]+ s\b")


def blocks(guide, kind):
    text = (ROOT / "docs" / guide).read_text(encoding="utf-8")
    return [block["body"] for block in BLOCK.finditer(text) if block["kind"] == kind]


def excerpt(outcome, shown):
    """Return the paragraphs of a command's output that the guide shows, and any exit code."""
    text = re.sub(r"(?m) +$", "", outcome.out or outcome.err)
    printed = text.strip("\n").split("\n\n")
    shown = re.sub(r"\[exit code \d+\]", "", shown).strip()
    pairs = zip(shown.split("\n\n") if shown else (), printed, strict=False)
    kept = [old if old == "..." else new for old, new in pairs]
    if kept and kept[-1] != "..." and len(kept) < len(printed):
        kept.append("...")
    lines = ["\n\n".join(kept), outcome.code and f"[exit code {outcome.code}]"]
    return "".join(f"{line}\n" for line in lines if line)


def stable(text):
    return UNSTABLE.sub("", " ".join(text.split())).split()


@pytest.fixture
def follow(cli, provider, monkeypatch):
    """Follows a guide from top to bottom, and returns the whole output of each command."""
    for console in (out, err):
        monkeypatch.setattr(console, "_width", 100)

    def follow(guide, before_command=lambda line: None):
        outputs = []

        def run_command(match):
            line, shown = match.groups()
            before_command(line)
            program, *args = shlex.split(line.replace("\\\n", "").replace(SERVER, provider.url))
            outcome = cli(*(next(ROOT.glob(arg)) if "*" in arg else arg for arg in args))
            assert (program, outcome.code < 2) == ("synthony-eval", True), outcome.err
            outputs.append(" ".join(outcome.out.split()))
            return f"$ {line}\n{excerpt(outcome, shown)}"

        def run_block(block):
            if block["file"]:
                Path(block["file"]).parent.mkdir(parents=True, exist_ok=True)
                Path(block["file"]).write_text(block["body"].replace(SERVER, provider.url))
            if block["kind"] != "console":
                return block[0]
            return f"```console\n{COMMAND.sub(run_command, block['body'])}```"

        path = ROOT / "docs" / guide
        written = path.read_text(encoding="utf-8")
        real = BLOCK.sub(run_block, written)
        if not os.environ.get("REWRITE_GUIDES"):
            assert stable(real) == stable(written), "Run this test with REWRITE_GUIDES=1."
        elif stable(real) != stable(written):
            path.write_text(real, encoding="utf-8")
        return outputs

    return follow


@pytest.fixture
def good_order():
    """Gives a prompt the order that `best-fixed` has for its intent."""
    [run] = api.run(agent="best-fixed", sample=7, runs_dir=".best-fixed", progress=False)
    intents = {case.id: case.intent.description for case in api.cases(sample=7)}
    orders = {intents[result.case]: result.ranking for result in run.results}
    return lambda seen: next(order for words, order in orders.items() if words in seen.text)


def serve_three_models(provider, order):
    provider.add("large", Player(1, order, delay=0.02))
    provider.add("medium", Player(0.9, order, delay=0.02, seed=1))
    provider.add("small", Player(0, order, delay=0.02))


def worsen_medium(provider):
    provider.add("medium", replace(provider.players["medium"], quality=0.3))


@pytest.mark.slow
def test_compare_providers(follow, provider, good_order):
    serve_three_models(provider, good_order)
    said = follow(
        "compare-providers.md", lambda line: "no-cache" in line and worsen_medium(provider)
    )
    _, race, comparison, *_, history, real = said
    assert re.match(r"Choose \S+ · medium", race)
    assert re.search(r"small \[[^]]*dropped", race)
    assert "do not separate A and B" in comparison
    assert "worse" in history
    assert Path("providers.html").exists()
    assert "B is better beyond noise" in real
    assert "repeat the order shown went from 80 of 84" in real


@pytest.mark.slow
def test_the_published_small_models_read_as_the_manual_says(cli):
    runs = sorted((ROOT / "runs/published/standard").glob("*smollm*"))
    [best] = (path for path in runs if "acc2" in path.name)
    board, diagnosis = cli("leaderboard", *runs), cli("diagnose", best)
    assert "but is worse than best-fixed" in " ".join(board.out.split())
    assert "It overrates DPCART" in diagnosis.out
    assert "Nothing shows that it reads the table" in diagnosis.out


@pytest.mark.slow
def test_the_weekly_job_fails_only_when_a_model_gets_worse(cli, provider, good_order):
    serve_three_models(provider, good_order)
    experiment, workflow = map(yaml.safe_load, blocks("compare-providers.md", "yaml"))
    medium = experiment["models"][1] | {"api_base": provider.url}
    Path("models.yaml").write_text(json.dumps(experiment | {"models": [medium]}))
    [job] = workflow["jobs"].values()
    lines = [shlex.split(step["run"]) for step in job["steps"] if "run" in step]

    def week():
        return [cli(*args).code for program, *args in lines if program == "synthony-eval"]

    assert week() == week() == [0, 0]
    worsen_medium(provider)
    assert week() == [0, 1]


@pytest.mark.slow
def test_the_hosted_experiment_runs_on_each_providers_route(cli, provider, tiny_suite):
    experiment = yaml.safe_load((ROOT / "experiments/hosted-models.yaml").read_text())
    for model in experiment["models"]:
        model["api_base"] = provider.settings(model["name"].partition("/")[0]).api_base
    Path("hosted.yaml").write_text(json.dumps(experiment | {"suite": "tiny", "sample": 4}))

    assert cli("run", "hosted.yaml").code == 0
    assert {seen.wire for seen in provider.requests} == {"openai", "anthropic", "gemini"}
    assert provider.count == 3 * 2 * 4
    comparison = cli("compare", "briefed-gpt-6-luna", "briefed-claude-haiku-5-5")
    assert "claude-haiku-5-5" in comparison.out


@pytest.mark.slow
def test_iterate_on_a_prompt(follow, provider, good_order):
    def unsteady(seen):
        """Overrates DPCART unless it is told otherwise, and leans to the order shown."""
        good = good_order(seen)
        shown = re.search(r"in no particular order: (.*)\.", seen.text)[1].split(", ")
        order = sorted(good, key=lambda name: good.index(name) + 0.7 * shown.index(name))
        if "DPCART adds noise" not in seen.text:
            order.sort(key=lambda name: name != "DPCART")
        return ranking(order, reason=f"{order[0]} suits this intent.")

    provider.script = unsteady
    said = follow("iterate-on-a-prompt.md")
    _, diagnosis, _, _, edit, _, reasoning, _, votes, _, _, final = said
    assert "It overrates DPCART" in diagnosis
    assert "--votes 5" in diagnosis
    assert "do not separate A and B" in reasoning
    assert all("B is better beyond noise" in text for text in (edit, votes, final))


def write_visits():
    rng, people = np.random.default_rng(0), 300
    names = ["".join(rng.choice(list("aeioubdklmnrst"), 9)).title() for _ in range(people)]
    patients = pd.DataFrame(
        {
            "patient_id": [f"P{number}" for number in rng.choice(10**6, people, False) + 10**6],
            "name": names,
            "age": rng.integers(18, 90, people),
            "diagnosis": rng.choice(["asthma", "copd", "diabetes"], people),
        }
    )
    visits = patients.loc[patients.index.repeat(rng.integers(1, 6, people))]
    pressure = (100 + 0.6 * visits.age + rng.normal(0, 8, len(visits))).round().astype(int)
    visits.assign(pressure=pressure).to_csv("visits.csv", index=False)


@pytest.mark.slow
def test_your_own_data(follow):
    write_visits()
    _, _, protected, _, raw = follow("your-own-data.md")
    assert protected.startswith("No leak was found")
    assert raw.startswith("Do not share")


@pytest.mark.slow
def test_agents(follow, provider):
    def answer(seen):
        if "tools" not in seen.body:
            return json.dumps({"value": 0.5})
        if seen.messages[-1]["role"] != "tool":
            return Say(calls=(Call("rows_per_column"),))
        assert float(seen.messages[-1]["content"]) > 0
        return ranking()

    provider.script = answer
    assert len(follow("agents.md")) == 3
    runs = {run.header.agent.name: run for run in map(api.read_run, Path("runs").glob("*.jsonl"))}
    assert all((run.summary.complete, run.summary.failed) == (True, 0) for run in runs.values())
    assert runs["cautious"].header.agent.track == "registry"
    assert [runs[name].summary.spend.calls for name in ("curious", "per-candidate")] == [2, 10]
