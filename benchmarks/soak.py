"""A run against a provider that fails 30% of requests, killed and resumed five times.

    python benchmarks/soak.py

Exits with 1 unless each case ends up in the file once, with the scores of a clean run.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from loopback import provider, run_command
from processes import COMMAND

from synthony_eval import read_run
from synthony_eval.runs.records import CaseResult
from synthony_eval.runs.run_lines import read_body

KILLS = 5
KEY = "sk-planted-4f9a8b7c6d5e4f3a2b1c"


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=2000)
    cases = parser.parse_args().cases
    with TemporaryDirectory() as name:
        folder = Path(name)
        with provider() as url:
            start(folder, [*run_command(url, cases), "--no-cache", "--runs-dir", "clean"]).wait()
        with provider("--fail", "0.3", "--delay", "0.05") as url:
            path, survivors = soak(folder, run_command(url, cases), cases)

        clean, soaked = read_run(*folder.glob("clean/*.jsonl")), read_run(path)
        lines = list(read_body(path, soaked.header))
        scored = Counter(one.slot for one in lines if isinstance(one, CaseResult) and one.metrics)
        calls = Counter(call.slot for call in soaked.calls())
        files = [file.read_bytes() for file in folder.rglob("*") if file.is_file()]
        checks = {
            f"all {cases} cases scored exactly once": list(scored.values()) == [1] * cases,
            "one logged call for each": calls == scored,
            "the rankings of a clean run": [one.ranking for one in soaked.results]
            == [one.ranking for one in clean.results],
            "the metrics of a clean run": soaked.summary.metrics == clean.summary.metrics,
            "finished lines kept byte for byte": all(map(path.read_bytes().startswith, survivors)),
            "the key in no file or stream": not any(KEY.encode() in file for file in files),
        }
    for check, passed in checks.items():
        print(f"{'ok' if passed else 'FAILED':8}{check}")
    print(json.dumps(soaked.summary.metrics))
    return all(checks.values())


def soak(folder: Path, command: list[str], cases: int) -> tuple[Path, list[bytes]]:
    """The run file, and the whole lines that it held at each kill."""
    survivors = []
    command = [*command, "--api-key-env", "SOAK_KEY"]
    for kill in range(1, KILLS + 1):
        process = start(folder, command)
        while finished(folder) < cases * kill / (KILLS + 1):
            if process.poll() is not None:
                sys.exit(f"The run ended by itself:\n{(folder / 'streams').read_text()}")
            time.sleep(0.1)
        process.kill()
        process.wait()
        [path] = folder.glob("runs/*.jsonl")
        survivors.append(path.read_bytes().rpartition(b"\n")[0])
        print(f"Killed with {finished(folder)} cases in the file.")
        with path.open("ab") as file:
            file.write(b'{"type":"call","case":"a line torn by the kill')
        command = [*COMMAND, "resume", str(path), "--json"]
    # A case may use up all its tries, and is then asked again.
    for _ in range(5):
        if start(folder, command).wait() == 0:
            break
    return path, survivors


def start(folder: Path, command: list[str]) -> subprocess.Popen[bytes]:
    variables = os.environ | {"SYNTHONY_CACHE_DIR": str(folder / "cache"), "SOAK_KEY": KEY}
    with (folder / "streams").open("ab") as streams:
        return subprocess.Popen(command, cwd=folder, env=variables, stdout=streams, stderr=streams)


def finished(folder: Path) -> int:
    return sum(file.read_bytes().count(b'{"type":"case"') for file in folder.glob("runs/*.jsonl"))


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
