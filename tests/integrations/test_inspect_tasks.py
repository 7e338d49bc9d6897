"""Inspect cannot be installed beside our lock, so these tests need an environment of its own:

python -m venv ENV && ENV/bin/pip install inspect-ai -e .
INSPECT_PYTHON=ENV/bin/python pytest tests/integrations/test_inspect_tasks.py
"""

import json
import os
import subprocess
import zlib
from pathlib import Path

import pytest

import synthony_eval as api
from tests.provider.script import CANDIDATES, Call, Fail, Say, ranking

PYTHON = os.environ.get("INSPECT_PYTHON") and Path(os.environ["INSPECT_PYTHON"]).absolute()
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not PYTHON, reason="needs INSPECT_PYTHON, a Python that has inspect-ai"),
]


def uneven_model(seen):
    """The same conversation gets the same reply. Some need the repair turn, and some fail."""
    first = next(message["content"] for message in seen.messages if message["role"] == "user")
    luck, turn = zlib.crc32(first.encode()), sum(m["role"] != "system" for m in seen.messages)
    order = sorted(CANDIDATES, key=lambda name: zlib.crc32(f"{luck}{name}".encode()))
    if "tools" in seen.body:
        calls = [Call("look_up_mean_scores"), Call("inspect_traits", '{"broken')]
        submit = [Call("submit_ranking", {"ranking": order})]
        return Say(calls=tuple(submit if "lead_sd" in seen.text else calls))
    prose = f"Perhaps {', '.join(order)}. Who knows?"
    replies = [[ranking(order)], [prose, prose], ["", ranking(order)], ["No.", "No."]][luck % 4]
    return replies[turn > 1]


def inspect_eval(provider, **arguments):
    """Runs `inspect eval` against the provider, and returns its log."""
    flags = "--model openai-api/loopback/scripted --display none --log-format json --log-dir logs"
    subprocess.run(
        [PYTHON, "-m", "inspect_ai", "eval", "synthony_eval/standard", *flags.split()]
        + [f"-T{name}={value}" for name, value in arguments.items()],
        env=os.environ
        | {"LOOPBACK_API_KEY": "none", "LOOPBACK_BASE_URL": provider.settings().api_base},
        check=False,
        timeout=600,
    )
    [log] = Path("logs").glob("*_standard_*.json")
    return json.loads(log.read_text())


@pytest.mark.parametrize(
    "options",
    [
        {"sample": 42},
        {"prompt": "briefed-scores", "split": "train", "sample": 6, "votes": 3},
        {"agent": "briefed-agentic", "sample": 3},
    ],
    ids=["repairs", "votes", "tools"],
)
def test_inspect_reports_what_run_reports_for_the_same_replies(provider, options):
    provider.script = uneven_model
    [run] = api.run(suite="standard", model=provider.settings(), **{"agent": "briefed"} | options)
    log = inspect_eval(provider, **options)
    assert provider.count == 2 * run.summary.spend.calls > 2 * len(run.results)

    regrets = {
        one["id"]: one["scores"]["ranking"]["value"]["pair_regret"] for one in log["samples"]
    }
    assert regrets == {result.case: result.metrics.pair_regret for result in run.results}
    [metrics] = [s["metrics"] for s in log["results"]["scores"] if s["name"] == "pair_regret"]
    assert metrics["mean"]["value"] == pytest.approx(run.summary.metrics["pair_regret"])
    assert metrics["stderr"]["params"] == {"cluster": "family"}


@pytest.mark.parametrize(
    ("answer", "cause"),
    [(Fail(401, "Bad key."), "Bad key"), (Say("Let me think", cut_off=True), "--max-tokens")],
    ids=["provider", "default limit"],
)
def test_a_fault_that_is_not_the_models_is_an_error_and_no_score(provider, answer, cause):
    provider.script = answer
    log = inspect_eval(provider, sample=1)
    assert (log["status"], log.get("results")) == ("error", None)
    assert cause in log["error"]["message"]
