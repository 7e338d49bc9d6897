"""The two guides work as written, with the loopback provider in place of every model."""

import glob
import re
import shlex
from pathlib import Path

import pytest
import yaml

from synthony_eval.llm.settings import DEFAULT_MODEL
from tests.conftest import ROOT


def blocks(guide, language=""):
    text = (ROOT / "docs" / guide).read_text()
    return [
        body for kind, body in re.findall(r"```(\w*)\n(.*?)```", text, re.S) if kind == language
    ]


def follow(guide, cli, monkeypatch, run_flags=()):
    outputs = {}
    for line in "".join(blocks(guide)).splitlines():
        program, *words = shlex.split(line)
        if program == "cd":
            monkeypatch.chdir(*words)
            continue
        args = [arg for word in words for arg in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
        outcome = cli(*args, *(run_flags if args[0] == "run" else ()))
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


def test_the_python_agent_of_the_manual_runs(cli, tiny_suite):
    [code] = blocks("agents.md", "python")
    Path("cautious.py").write_text(code)
    [run] = cli("run", "--agent", "cautious.py", "--suite", "tiny", "--json").json["runs"]
    assert (run["track"], run["finished"], run["failed"]) == ("registry", 9, 0)


def test_iterate_on_a_prompt(cli, monkeypatch, provider):
    flags = ("--model", f"openai/{Path(DEFAULT_MODEL).name}", "--api-base", provider.url)
    flags += ("--intent", "privacy")
    outputs = follow("iterate-on-a-prompt.md", cli, monkeypatch, flags)
    assert "Intent: privacy" in outputs["prompt"]
    assert "Intent: privacy" in outputs["show"]
    assert "my-prompt" in outputs["compare"]
