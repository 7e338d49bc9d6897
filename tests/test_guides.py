"""The two guides work as written, with the loopback provider in place of every model."""

import glob
import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from tests.conftest import ROOT
from tests.tuning import planted


def blocks(guide, language=""):
    text = (ROOT / "docs" / guide).read_text()
    return [
        body for kind, body in re.findall(r"```(\w*)\n(.*?)```", text, re.S) if kind == language
    ]


def follow(guide, cli, monkeypatch, language=""):
    outputs = {}
    for line in "".join(blocks(guide, language)).splitlines():
        program, *words = shlex.split(line)
        if program == "cd":
            monkeypatch.chdir(*words)
            continue
        args = [arg for word in words for arg in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
        outcome = cli(*args)
        assert outcome.code == 0, f"{line}\n{outcome.err}"
        outputs[args[0]] = outcome.out
    return outputs


HOSTED = Path("experiments/hosted-models.yaml")


def test_the_guide_quotes_the_hosted_experiment():
    [quoted] = map(yaml.safe_load, blocks("compare-providers.md", "yaml"))
    assert {"format": 1} | quoted == yaml.safe_load((ROOT / HOSTED).read_text())


@pytest.mark.slow
def test_compare_providers(cli, monkeypatch, provider, tiny_suite):
    experiment = yaml.safe_load((ROOT / HOSTED).read_text())
    for model in experiment["models"]:
        model["api_base"] = provider.settings(model["name"].partition("/")[0]).api_base
    HOSTED.parent.mkdir()
    HOSTED.write_text(yaml.safe_dump(experiment | {"suite": tiny_suite.name, "sample": 4}))

    outputs = follow("compare-providers.md", cli, monkeypatch)

    assert {seen.wire for seen in provider.requests} == {"openai", "anthropic", "gemini"}
    assert provider.count == 3 * 2 * 4
    assert "claude-haiku-5-5" in outputs["compare"]
    assert Path("providers.html").exists()


@pytest.mark.slow
def test_the_real_comparison_reads_as_the_guide_says(cli, monkeypatch):
    published = Path("runs/published/standard")
    published.mkdir(parents=True)
    for path in (ROOT / published).glob("*smollm*"):
        shutil.copy(path, published)

    outputs = follow("compare-providers.md", cli, monkeypatch, "sh")

    said = {command: " ".join(text.split()) for command, text in outputs.items()}
    assert re.search(r"lowest pair regret, \S+ but is worse than best-fixed", said["leaderboard"])
    assert "B is better beyond noise" in said["compare"]
    assert "repeat the order shown went from 80 of 84" in said["compare"]
    assert "It overrates DPCART" in said["diagnose"]
    assert "Nothing shows that it reads the table" in said["diagnose"]


def test_the_python_agent_of_the_manual_runs(cli, tiny_suite):
    [code] = blocks("agents.md", "python")
    Path("cautious.py").write_text(code)
    [run] = cli("run", "--agent", "cautious.py", "--suite", "tiny", "--json").json["runs"]
    assert (run["track"], run["finished"], run["failed"]) == ("registry", 9, 0)


@pytest.mark.slow
def test_iterate_on_a_prompt(cli, provider):
    suite = planted.write_suite()
    provider.script = planted.biased
    [template] = blocks("iterate-on-a-prompt.md", "jinja")
    Path("prompts").mkdir()
    Path("prompts/my-prompt.j2").write_text(template)
    smaller = {"standard": suite.name, "abalone/privacy": "t0/utility", "400": "40", "56": "8"}
    model = ("--model", provider.model, "--api-base", provider.url, "--price", "1,1")

    outputs = {}
    for line in "".join(blocks("iterate-on-a-prompt.md")).splitlines():
        _, command, *args = (smaller.get(word, word) for word in shlex.split(line))
        outcome = cli(command, *args, *(model if command in ("run", "optimize") else ()))
        assert outcome.code == 0, f"{line}\n{outcome.err}"
        outputs[command] = outcome.out

    assert f"It overrates {planted.FAVOURITE}" in outputs["diagnose"]
    assert template.splitlines()[-1] in outputs["prompt"]
    assert f"+{template.splitlines()[-1]}" in outputs["compare"]
    assert "tuned-on" in Path("prompts/briefed-tuned.j2").read_text()
    assert "my-prompt" in outputs["leaderboard"]
