"""Whether `--max-cost` holds when an experiment is stopped by signals and resumed.

    python benchmarks/kills.py [SEEDS]

Each seed starts two models under one limit, and stops them five times with SIGKILL, SIGTERM or
SIGHUP while calls are in flight. Exits with 1 if the server's ledger ever passes the limit.
"""

import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from loopback import ROOT
from printing import table

sys.path.append(str(ROOT))

from tests.provider.server import Provider
from tests.runs.kills import kill_and_resume

LIMIT, KILLS = 0.5, 5


def billed(seed):
    with TemporaryDirectory() as folder, Provider() as provider:
        os.environ["SYNTHONY_CACHE_DIR"] = folder
        with Path(os.devnull).open("w") as quiet, redirect_stdout(quiet), redirect_stderr(quiet):
            cases = ("--suite", "paper", "--repeats", 10)
            kill_and_resume(provider, seed, LIMIT, *cases, runs_dir=f"{folder}/runs", kills=KILLS)
        return round(provider.billed, 9)


def main(seeds=20):
    bills = [billed(seed) for seed in range(int(seeds))]
    dollars = (f"${amount:.2f}" for amount in (LIMIT, min(bills), max(bills)))
    table(["Experiments", "Limit", "Least billed", "Most billed"], [[str(len(bills)), *dollars]])
    return max(bills) <= LIMIT


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
