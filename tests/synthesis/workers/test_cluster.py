import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import psutil
import pytest

import synthony_eval
from synthony_eval import InputError, Synthesizer, SynthonyError, measure, run_study
from synthony_eval.synthesis.oracle.cells import read_cells
from tests.synthesis.study.patients import write_study
from tests.synthesis.workers.inline import inline_jobs
from tests.synthesis.workers.loopback import loopback_cluster
from tests.synthesis.workers.waiting import is_gone, wait_until

cloudpickle.register_pickle_by_value(sys.modules[__name__])

X = np.random.default_rng(0).random(60)
FRAME = pd.DataFrame({"x": X, "y": np.where(X > 0.5, "high", "low")})


@dataclass(kw_only=True, eq=False)
class Stalls(Synthesizer):
    """Hangs the first time, and leaves its process id in the Dask worker's own folder."""

    folder: str

    def _fit(self, table, rng):
        self._rows = table.frame
        if not any(Path(self.folder).glob("*/stalled")):
            Path("draft").write_text(str(os.getpid()))
            Path("draft").rename("stalled")
            time.sleep(300)

    def _sample(self, rows, rng):
        return self._rows.sample(rows, replace=True, random_state=rng)


class Raises(Stalls):
    def _fit(self, table, rng):
        raise ValueError("no luck")


@pytest.fixture
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cluster")


@pytest.fixture
def cluster(folder):
    with loopback_cluster(folder) as cluster:
        yield cluster


def stalled_process(folder):
    wait_until(lambda: any(folder.glob("*/stalled")))
    return psutil.Process(int(next(folder.glob("*/stalled")).read_text()))


def results(cells):
    return [(c.key, c.scores, c.details, c.preservation, c.versions, c.failure) for c in cells]


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_cells(cluster, folder):
    workers = [cluster.add_worker(), cluster.add_worker()]
    FRAME.to_csv("own.csv", index=False)
    methods = ["CART", Stalls(folder=str(folder)), Raises(folder="")]
    options = {"target": "y", "synthesizers": methods, "seeds": 1}
    with ThreadPoolExecutor(1) as pool:
        remote = pool.submit(measure, "own.csv", scheduler=cluster.address, **options)
        stalled = stalled_process(folder)
        ancestors = {parent.pid for parent in stalled.parents()}
        next(worker for worker in workers if worker.pid in ancestors).kill()
        cells = remote.result().cells
    wait_until(lambda: is_gone(stalled.pid))
    survivor = next(psutil.Process(one.pid) for one in workers if one.pid not in ancestors)
    assert survivor.children() == []

    local = measure("own.csv", out="local.jsonl", workers=1, **options)
    assert [cell.status for cell in cells] == ["ok", "ok", "failed"]
    assert results(cells) == results(local.cells)
    assert len(Path("measurements.jsonl").read_text().splitlines()) == 3


@pytest.mark.slow
def test_a_lost_scheduler_is_one_line_and_finished_cells_are_kept(cluster, folder):
    cluster.add_worker()
    methods = ["Identity", Stalls(folder=str(folder))]
    with ThreadPoolExecutor(1) as pool:
        remote = pool.submit(
            measure, FRAME, synthesizers=methods, seeds=1, scheduler=cluster.address
        )
        stalled_process(folder)
        wait_until(lambda: Path("measurements.jsonl").read_text().endswith("\n"))
        cluster.scheduler.kill()
        with pytest.raises(SynthonyError, match=r"^Lost the Dask scheduler .* does the rest\.$"):
            remote.result()
    assert [cell.synthesizer for cell in read_cells(Path("measurements.jsonl"))] == ["Identity"]


SCRIPT = """
import os, sys, time
from pathlib import Path
import pandas as pd
from synthony_eval import Synthesizer, measure

class Stuck(Synthesizer):
    def _fit(self, table, rng):
        Path("draft").write_text(str(os.getpid()))
        Path("draft").rename("stalled")
        time.sleep(300)
    def _sample(self, rows, rng): ...

measure(pd.DataFrame({"x": [0.5, 1.5] * 9}), synthesizers=Stuck, seeds=1, scheduler=sys.argv[1])
"""


@pytest.mark.slow
def test_a_job_ends_when_its_command_is_killed_and_the_cluster_then_serves_a_study(cluster, folder):
    cluster.add_worker()
    with subprocess.Popen([sys.executable, "-c", SCRIPT, cluster.address]) as script:
        try:
            stalled = stalled_process(folder)
        finally:
            script.kill()
    wait_until(lambda: is_gone(stalled.pid))

    study = write_study(variants=["D"])
    remote = run_study(study, out="remote.jsonl", scheduler=cluster.address)
    with inline_jobs():
        local = run_study(study)
    (there,), (here,) = (done.as_dict()["tables"][0]["variants"] for done in (remote, local))
    assert remote.ran == 4
    assert (there["figures"], there["shares"]) == (here["figures"], here["shares"])


@pytest.mark.slow
def test_a_worker_with_other_code_is_refused(cluster, folder):
    copy = folder / "other" / "synthony_eval"
    shutil.copytree(Path(synthony_eval.__file__).parent, copy)
    (copy / "synthesis/scores" / "older.py").write_text('SCORES_VERSION = "old"\n')
    cluster.add_worker(PYTHONPATH=str(copy.parent))
    with pytest.raises(InputError, match="has other code"):
        measure(FRAME, synthesizers="Identity", seeds=1, scheduler=cluster.address)
    assert read_cells(Path("measurements.jsonl")) == []


@pytest.mark.parametrize("scheme", ["tcp", "http", "tls"])
@pytest.mark.slow
def test_an_unreachable_scheduler_is_one_line(cli, monkeypatch, scheme):
    pytest.importorskip("distributed", reason="needs the [cluster] extra")
    monkeypatch.setattr("synthony_eval.synthesis.workers.cluster._CONNECT_SECONDS", 0.2)
    FRAME.to_csv("own.csv", index=False)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"{scheme}://127.0.0.1:{deaf.getsockname()[1]}"
        outcome = cli("measure", "own.csv", "--synthesizer", "Identity", "--scheduler", address)
    _, error = outcome.err.splitlines()
    assert outcome.code == 2
    assert error.startswith(f"Error: Cannot reach a Dask scheduler at {address}")


def test_a_missing_extra_is_one_line(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    Path("own.csv").write_text("x,y\n1,a\n2,b\n")
    outcome = cli("measure", "own.csv", "--scheduler", "tcp://127.0.0.1:1")
    (error,) = outcome.err.splitlines()
    assert outcome.code == 2
    assert "--scheduler needs the [cluster] extra" in error
