import json
import os
import re
import subprocess
from pathlib import Path
from statistics import fmean

import pytest

import synthony_eval as api
from synthony_eval.benchmark.metrics import CASE_METRICS
from tests.provider.script import CANDIDATES, Call, Fail, Say

READ_WITH_INSPECT = """
import json, sys
from inspect_ai.log import list_eval_logs, read_eval_log

def facts(log):
    means = {score.name: score.metrics["mean"].value for score in log.results.scores}
    return {"means": means, "messages": [len(sample.messages) for sample in log.samples]}

logs = map(read_eval_log, list_eval_logs(sys.argv[1]))
print(json.dumps({log.eval.solver: facts(log) for log in logs}))
"""


@pytest.fixture
def runs(tiny_suite, provider):
    """A tool-using run with a repair, a failure and an open case, and an offline one."""
    provider.queue(
        Say(calls=(Call("inspect_profile"), Call("inspect_columns", "{broken"))),
        Say(calls=(Call("submit_ranking", {"ranking": CANDIDATES, "reason": "Because."}),)),
        *("", "No idea \ud800."),
        Fail(500),
    )
    Path("asker.yaml").write_text(
        "strategy: llm\nprompt: agentic\ntools: [inspect_profile, inspect_columns]\n"
    )
    model = provider.settings(concurrency=1, attempts=1)
    return api.run(
        agent=["asker.yaml", "random"], model=model, suite="tiny", intent="privacy", repeats=2
    )


def test_a_log_holds_the_conversations_the_scores_and_the_same_means(runs, cli):
    files = cli("export", *(run.path for run in runs), "--inspect", "logs", "--json").json["files"]
    assert sorted(map(Path, files)) == sorted(Path("logs").iterdir())
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d_random_\w+\.json", Path(files[1]).name)
    logs = [json.loads(Path(file).read_text(encoding="utf-8")) for file in files]
    assert [log["status"] for log in logs] == ["cancelled", "success"]
    for run, log in zip(runs, logs, strict=True):
        scores = {score["name"]: score["metrics"] for score in log["results"]["scores"]}
        assert scores["pair_regret"]["skill"]["value"] == run.summary.metrics["skill"]
        for name in CASE_METRICS:
            values = [case["scores"][name]["value"] for case in log["samples"] if case["scores"]]
            assert scores[name]["mean"]["value"] == run.summary.metrics[name]
            assert fmean(values) == pytest.approx(run.summary.metrics[name])

    samples = {(sample["id"], sample["epoch"]): sample for sample in logs[0]["samples"]}
    tools, failed, unanswered = (samples[f"t{n}/privacy", 1] for n in range(3))
    roles = [message["role"] for message in tools["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "tool", "assistant"]
    assert tools["messages"][3]["function"] == "inspect_profile"
    assert "{broken" in tools["messages"][2]["tool_calls"][1]["parse_error"]
    assert tools["scores"]["spearman"]["explanation"] == "Because."
    assert [message["role"] for message in failed["messages"]][2:] == [
        *("assistant", "user", "assistant")
    ]
    assert (unanswered["scores"], bool(unanswered["error"]["message"])) == ({}, True)


def test_nothing_is_written_over_a_file_or_for_a_damaged_run(tiny_suite, cli):
    [run] = api.run(agent="random", suite="tiny")
    assert "is a file" in cli("export", run.path, "--inspect", run.path).err
    Path("runs/z.jsonl").write_text('{"type": "case"}\n')
    assert cli("export", "--inspect", "logs").code == 2
    assert not Path("logs").exists()


@pytest.mark.slow
@pytest.mark.skipif(
    not os.environ.get("INSPECT_PYTHON"),
    reason="needs INSPECT_PYTHON, the Python of an environment that has inspect-ai",
)
def test_inspects_own_reader_lists_and_opens_the_logs(runs):
    api.export_inspect(runs, "logs")
    command = [os.environ["INSPECT_PYTHON"], "-c", READ_WITH_INSPECT, "logs"]
    read = json.loads(subprocess.check_output(command, text=True))
    for run in runs:
        means = {name: run.summary.metrics[name] for name in CASE_METRICS}
        assert read[run.header.agent.name]["means"] == means
    assert read["asker"]["messages"][0] == 6
