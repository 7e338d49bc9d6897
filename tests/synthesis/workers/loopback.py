"""A real Dask scheduler and workers on 127.0.0.1, each in a process and a folder of its own."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.synthesis.workers.waiting import wait_until

_QUIET = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder):
        self._folder = folder
        self.processes = []

    def start_scheduler(self):
        file = self._folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def add_worker(self, **environment):
        return self._start("worker", self.address, "--nthreads", "1", "--no-nanny", **environment)

    def _start(self, role, *arguments, **environment):
        home = self._folder / f"{role}-{len(self.processes)}"
        home.mkdir()
        own = {"SYNTHONY_CACHE_DIR": str(home), "DASK_TEMPORARY_DIRECTORY": str(home)}
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *arguments, *_QUIET]
        with (home / "log").open("w") as log:
            process = subprocess.Popen(
                command, cwd=home, env=os.environ | own | environment, stdout=log, stderr=log
            )
        self.processes.append(process)
        return process


@contextmanager
def loopback_cluster(folder):
    pytest.importorskip("distributed", reason="needs the [cluster] extra")
    cluster = Cluster(folder)
    try:
        cluster.start_scheduler()
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()
