"""Whether one race and one leaderboard name the right model, with its true cost and latency.

    python benchmarks/latency.py

Six loopback models of known quality, price and delay run the default 42 cases, eight calls at a
time each. Their costs are compared with the server's ledger, and their median latency with that of
a bare HTTP client, first live and then from the cache. Exits with 1 if the choice or a cost is
wrong, or if a latency is off by more than both 10% and 20 ms.
"""

import http.client
import json
import math
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from loopback import ROOT
from printing import table
from processes import COMMAND

sys.path.append(str(ROOT))

from tests.provider.script import Player
from tests.provider.server import Provider

CONCURRENCY = 8
RIGHT_CHOICE = "cheap"
CASES = ("--intent", "utility")


def players(good_order):
    poor = {f"poor{n}": Player(0, good_order, (0.1, 0.4), delay=0.1, seed=n) for n in range(4)}
    return poor | {
        "cheap": Player(1, good_order, price=(1, 4), delay=0.3),
        "costly": Player(1, good_order, price=(10, 40), delay=0.03),
    }


def command(folder, *arguments):
    variables = os.environ | {"SYNTHONY_CACHE_DIR": f"{folder}/cache"}
    done = subprocess.run(
        [*COMMAND, *arguments, "--json"], cwd=folder, env=variables, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def best_fixed_order(folder):
    """The order that `best-fixed` gives, which stands for a good model's."""
    [run] = command(folder, "run", "--agent", "best-fixed", *CASES, "--runs-dir", "fixed")["runs"]
    lines = map(json.loads, Path(folder, run["path"]).read_text().splitlines())
    return next(line["ranking"] for line in lines if line.get("ranking"))


def probe(provider, name):
    """The median seconds of a model's calls, sent again with no code of the harness."""
    bodies = [json.dumps(seen.body) for seen in provider.requests if seen.body["model"] == name]

    def seconds(body):
        with closing(http.client.HTTPConnection(provider.origin.removeprefix("http://"))) as server:
            server.connect()
            started = time.perf_counter()
            server.request("POST", "/v1/chat/completions", body)
            server.getresponse().read()
            return time.perf_counter() - started

    with ThreadPoolExecutor(CONCURRENCY) as pool:
        return median(pool.map(seconds, bodies))


def main():
    with TemporaryDirectory() as folder, Provider() as provider:
        field = players(best_fixed_order(folder))
        models = [provider.add(name, player) for name, player in field.items()]
        Path(folder, "models.yaml").write_text(json.dumps({"models": models}))
        boards, calls = {}, {}
        for source in ("live", "cached"):
            before = provider.count
            flags = ("--race", "--concurrency", str(CONCURRENCY), "--runs-dir", source)
            command(folder, "run", "models.yaml", *flags, *CASES)
            calls[source] = provider.count - before
            [boards[source]] = command(folder, "leaderboard", source)["boards"]
        ledger = provider.ledger.copy()
        probed = {name: probe(provider, name) for name in field}

    rows, is_right = [], calls["cached"] == 0
    for source, board in boards.items():
        choice = board["choice"]["label"]
        print(f"The {source} race made {calls[source]} calls, and the choice is {choice}.\n")
        is_right &= choice.endswith(RIGHT_CHOICE)
        usages = {run["model"]: run["usage"] for run in board["runs"]}
        for name, true in probed.items():
            usage = usages[f"openai/{name}"]
            cost, seconds = usage["cost"], usage["median_seconds"]
            is_right &= math.isclose(cost, ledger[name])
            is_right &= abs(seconds - true) <= max(0.1 * true, 0.02)
            dollars = (f"${amount:.5f}" for amount in (cost, ledger[name]))
            rows.append([name, source, *dollars, *(f"{1000 * s:.0f} ms" for s in (seconds, true))])
    table(["Model", "Replies", "Cost", "Ledger", "Median latency", "Probe"], rows)
    return is_right


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
