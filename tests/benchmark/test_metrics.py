import json
import subprocess
import sys
from pathlib import Path

import pytest

# The declaration must come before the scorer is imported, as it does in metrics.py.
WITH_A_NEW_METRIC = """
import json
from synthony_eval.benchmark.metrics import HIT, case_metric

@case_metric("Last pick", "The oracle's worst is ranked last.", HIT, decimals=4)
def last_pick(ranking, solution):
    return float(ranking[-1] == solution.ranking[-1])

import synthony_eval as api
a, b = api.run(agent=["heuristic", "random"], progress=False)
board = api.leaderboard()
outputs = {
    "run": a.as_dict(),
    "hits": [case.ranking[-1] == case.oracle.ranking[-1] for case in a.results],
    "board": board.as_dict(),
    "failures": board.failures("last_pick=2"),
    "compare": api.compare(a, b).as_dict(),
    "reports": [board.to_markdown(), board.to_html()],
    "csv": board.to_csv(),
}
print(json.dumps(outputs))
"""


@pytest.mark.slow
def test_one_declaration_brings_a_metric_to_run_files_gates_and_every_report():
    done = subprocess.run(
        [sys.executable, "-c", WITH_A_NEW_METRIC], capture_output=True, check=True
    )
    outputs = json.loads(done.stdout)
    expected = sum(outputs["hits"]) / len(outputs["hits"])
    assert outputs["run"]["metrics"]["last_pick"] == pytest.approx(expected)
    assert '"last_pick":' in Path(outputs["run"]["path"]).read_text()
    assert outputs["compare"]["metrics"]["last_pick"]["a"] == pytest.approx(expected)
    chance = outputs["board"]["boards"][0]["references"][-1]
    assert chance["intervals"]["last_pick"] == pytest.approx([0.1, 0.1])
    assert len(outputs["failures"]) == 2
    assert "last_pick_low" in outputs["csv"]
    for report in outputs["reports"]:
        assert "Last pick" in report
        assert f"{expected:.4f}" in report
