"""What the runner's benchmarks share: a scripted provider, and a command that asks it cases."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from processes import COMMAND

ROOT = Path(__file__).resolve().parents[1]
INTENTS = ("fidelity", "privacy", "utility", "relationships", "balanced")
CASES_A_REPEAT = 4 * len(INTENTS)


@contextmanager
def provider(*flags: str) -> Iterator[str]:
    """The address of the tests' provider, in a process of its own."""
    command = [sys.executable, "-m", "tests.provider", *flags]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def run_command(url: str, cases: int) -> list[str]:
    """`zero-shot` on the paper suite's four training tables, repeated to make up the cases."""
    return [
        *(*COMMAND, "run", "--json", "--agent", "zero-shot", "--suite", "paper"),
        *("--split", "train", "--intent", *INTENTS, "--repeats", str(cases // CASES_A_REPEAT)),
        *("--model", "openai/scripted", "--api-base", url, "--concurrency", "64"),
    ]
