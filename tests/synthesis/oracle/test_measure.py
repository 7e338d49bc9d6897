import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import pytest

from synthony_eval import InputError, Synthesizer, load_table, measure, measure_suite
from synthony_eval.synthesis.oracle.cell_jobs import plan_cells
from synthony_eval.synthesis.oracle.cells import read_cells, read_profiles
from synthony_eval.synthesis.scores.definitions import SCORES
from synthony_eval.synthesis.workers.job import Limits
from synthony_eval.synthesis.workers.pool import WorkerPool
from tests.synthesis.workers.inline import inline_jobs
from tests.synthesis.workers.waiting import is_gone, wait_until

# A worker cannot import a test module, just as it cannot import a user's script.
cloudpickle.register_pickle_by_value(sys.modules[__name__])

X = np.random.default_rng(0).random(60)
FRAME = pd.DataFrame({"x": X, "y": np.where(X > 0.5, "high", "low")})


@dataclass(kw_only=True, eq=False)
class Scripted(Synthesizer):
    """Resamples rows, after doing what its `act` says."""

    act: str = "behave"

    def _fit(self, table, rng):
        self._rows = table.frame.copy()
        match self.act:
            case "raise":
                raise ValueError("no luck")
            case "die":
                os.kill(os.getpid(), signal.SIGKILL)
            case "hog":
                self._hoard = np.ones(2**26)
                time.sleep(60)
            case "meddle":
                print("chatter")
                table.frame["x"] = 0.0

    def _sample(self, rows, rng):
        if self.act == "hang":
            time.sleep(60)
        return self._rows.sample(rows - (self.act == "skimp"), replace=True, random_state=rng)


def scripted(*acts):
    synthesizers = [Scripted(act=act) for act in acts]
    for synthesizer in synthesizers:
        synthesizer.name = synthesizer.act
    return synthesizers


@pytest.fixture(scope="module")
@inline_jobs()
def measured_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("measured")
    FRAME.to_csv(folder / "own.csv", index=False)
    methods = ["Identity", *scripted("behave", "raise")]
    measure(
        folder / "own.csv", synthesizers=methods, seeds=1, workers=1, out=folder / "first.jsonl"
    )
    return folder


@pytest.fixture
def first(measured_once):
    shutil.copytree(measured_once, Path(), dirs_exist_ok=True)
    return Path("first.jsonl")


@pytest.mark.slow
def test_a_cell_that_fails_records_phase_time_and_cause_and_the_rest_go_on(capfd):
    acts = scripted("raise", "skimp", "die", "hog", "meddle", "behave", "hang")
    limits = {"time_limit": 8, "memory_limit": 500}
    done = measure(FRAME, synthesizers=acts, seeds=1, workers=1, **limits)
    assert {cell.synthesizer: (cell.failure.phase, cell.failure.cause) for cell in done.failed} == {
        "raise": ("fit", "error"),
        "skimp": ("sample", "error"),
        "die": ("fit", "crash"),
        "hog": ("fit", "memory"),
        "hang": ("sample", "timeout"),
    }
    raised, _, _, hog, meddled, behaved, _ = done.cells
    assert raised.failure.message.startswith("ValueError: no luck (")
    assert hog.cpu_seconds > 0
    assert hog.peak_memory_mb > 500 > behaved.peak_memory_mb
    assert meddled.scores == behaved.scores
    assert read_cells(done.path) == list(done.cells)
    assert capfd.readouterr().out == ""


@inline_jobs()
def test_a_second_call_measures_only_what_is_missing_or_out_of_date(first):
    behaving, raising = scripted("behave", "raise")
    options = {"synthesizers": ["Identity", behaving, raising], "workers": 1, "out": first}
    before = first.read_bytes()
    assert measure("own.csv", seeds=1, **options).measured == 0

    first.write_bytes(before + b'{"table": "torn')
    behaving.act = "meddle"
    assert measure("own.csv", seeds=2, retry_failed=True, **options).measured == 5
    assert first.read_bytes().startswith(before)
    added = map(json.loads, first.read_bytes().splitlines()[-5:])
    assert {(cell["synthesizer"], cell["seed"]) for cell in added} == {
        ("behave", 0),
        ("raise", 0),
        *((name, 1) for name in ("Identity", "behave", "raise")),
    }


def test_the_rows_the_target_and_the_settings_are_all_versioned():
    def versions(frame=FRAME, target=None, act="behave"):
        tables = [load_table(frame, target=target)]
        return plan_cells(tables, [Scripted(act=act)], 1, Limits(1, 1))[0].versions

    changed = [versions(FRAME.assign(x=X + 1e-9)), versions(target="y"), versions(act="raise")]
    assert versions() == versions(FRAME.copy())
    assert len({versions(), *changed}) == 4


@pytest.mark.slow
def test_a_worker_that_does_not_fork_gives_the_same_cell():
    tables = [load_table(FRAME, target="y")]
    failing, job = plan_cells(tables, scripted("raise", "behave"), 1, Limits(60, 4096))
    cells = []
    for forks in (False, sys.platform == "linux"):
        worker = WorkerPool(forks=forks)
        try:
            assert worker.run(cloudpickle.dumps(failing), failing.limits).failure
            cells.append(job.record(worker.run(cloudpickle.dumps(job), job.limits)))
        finally:
            worker.close()
    assert set(cells[0].scores) == set(SCORES)
    assert (cells[0].scores, cells[0].details) == (cells[1].scores, cells[1].details)


@pytest.mark.slow
def test_the_command_measures_a_file_and_exits_with_one_while_a_cell_is_failed(cli):
    FRAME.to_csv("own.csv", index=False)
    chosen = ["--synthesizer", "identity", "--synthesizer", "DPCART"]
    command = ["measure", "own.csv", "--target", "y", *chosen, "--seeds", 1, "--out", "m/own.jsonl"]
    outcome = cli(*command, "--workers", 2, "--json")
    assert (outcome.code, outcome.json["measured"]) == (0, 2)
    assert outcome.json["cells"][0]["scores"]["privacy"] == 0
    assert "[2/2] own" in outcome.err
    assert read_profiles(Path("m/own.jsonl"))["own"].rows == 60
    assert "Identity" in cli(*command).out

    failure = {"phase": "fit", "cause": "error", "message": "no luck"}
    failed = outcome.json["cells"][0] | {"status": "failed", "scores": {}, "failure": failure}
    with Path("m/own.jsonl").open("a") as file:
        print(json.dumps(failed), file=file)
    outcome = cli(*command)
    assert outcome.code == 1
    assert "failed in fit: no luck" in outcome.out


def unsendable():
    synthesizer = Scripted()
    synthesizer.lock = threading.Lock()
    return synthesizer


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"synthesizers": "CRAT"}, "Did you mean 'CART'"),
        ({"synthesizers": ["Identity", "identity"]}, "Two synthesizers are named"),
        ({"synthesizers": [object()]}, "is not a synthesizer"),
        ({"synthesizers": unsendable()}, "cannot be sent"),
        ({"tables": [FRAME, FRAME]}, "Two tables are named"),
        ({"tables": FRAME[:5]}, "at least 10"),
        ({"tables": FRAME.assign(y="a"), "target": "y"}, "fewer than two"),
        ({"seeds": 0}, "seeds"),
        ({"workers": 0}, "workers"),
    ],
)
def test_a_mistake_is_reported_before_anything_is_written(options, message):
    with pytest.raises(InputError, match=message):
        measure(**{"tables": FRAME, "synthesizers": "Identity"} | options)
    assert not Path("measurements.jsonl").exists()


def test_another_kind_of_file_is_not_written_to():
    FRAME.to_csv("own.csv")
    with pytest.raises(InputError, match="Is this the right file"):
        measure(FRAME, synthesizers="Identity", out="own.csv")


SCRIPT = """
import os, signal, time
from pathlib import Path
import pandas as pd
from synthony_eval import measure
from synthony_eval import Synthesizer

class Mine(Synthesizer):
    def _fit(self, table, rng):
        self._rows = table.frame
    def _sample(self, rows, rng):
        return self._rows

class Stuck(Mine):
    def _fit(self, table, rng):
        Path("draft").write_text(f"{os.getpid()} {os.getppid()}")
        Path("draft").rename("pids")
        time.sleep(120)

signal.signal(signal.SIGINT, signal.default_int_handler)
measure(pd.DataFrame({"x": [0.5, 1.5] * 9}), synthesizers=[Mine, Stuck()], seeds=1, workers=1)
"""


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.slow
def test_a_script_without_a_main_guard_works_and_its_workers_end_with_it(ending):
    Path("script.py").write_text(SCRIPT)
    out = Path("measurements.jsonl")
    with subprocess.Popen([sys.executable, "script.py"]) as script:
        try:
            wait_until(lambda: Path("pids").exists() and out.read_text().endswith("\n"))
        finally:
            script.send_signal(ending)
    wait_until(lambda: all(is_gone(int(pid)) for pid in Path("pids").read_text().split()))
    cell = json.loads(out.read_text())
    assert (cell["synthesizer"], cell["status"]) == ("Mine", "ok")


@inline_jobs()
def test_a_suite_does_not_measure_what_its_earlier_files_hold(first):
    suite = {"tables": ["own.csv"], "intents": ["privacy"], "candidates": ["Identity", "CART"]}
    files = [first.name, "absent.jsonl", "last.jsonl"]
    Path("suite.yaml").write_text(json.dumps(suite | {"measurements": files}))
    done = measure_suite("suite.yaml", synthesizers="Identity", seeds=2, workers=1)
    assert [cell.seed for cell in done.cells] == [0, 1]
    assert [cell.seed for cell in read_cells(Path("last.jsonl"))] == [1]
