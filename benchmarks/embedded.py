"""The CPU seconds of the README's first run, beside those of an earlier version.

    python benchmarks/embedded.py [--baseline CHECKOUT]

It needs the [local] extra and takes about two CPU minutes. Start-up and loading are counted. Exits
with 1 if the run takes more than 0.4 times the baseline's CPU time.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from printing import table
from processes import COMMAND, usage_of

from synthony_eval import read_run

FLAGS = ("--agent", "briefed", "random", "best-fixed", "--suite", "standard", "--sample", "14")
TARGET = 0.4


@dataclass(frozen=True)
class Timing:
    cpu: float
    megabytes: float
    replies: dict[str, str]


def timing_of(**variables: str) -> Timing:
    """Run the command in an empty folder, without the reply cache."""
    with TemporaryDirectory() as folder:
        command = [*COMMAND, "run", *FLAGS, "--no-cache", "--runs-dir", folder]
        usage = usage_of(command, {"SYNTHONY_CACHE_DIR": folder, **variables}, Path(folder))
        runs = map(read_run, Path(folder).glob("*.jsonl"))
        replies = {call.case: call.reply.text for run in runs for call in run.calls()}
    return Timing(usage.cpu, usage.megabytes, replies)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--baseline", type=Path, help="A checkout of the version to compare with.")
    args = parser.parse_args()

    timings = {"This version": timing_of()}
    if args.baseline:
        timings["Baseline"] = timing_of(PYTHONPATH=str(args.baseline.resolve() / "harness"))
    table(
        ["Version", "Cases", "CPU s", "Peak MB"],
        (
            [name, str(len(t.replies)), f"{t.cpu:.0f}", f"{t.megabytes:.0f}"]
            for name, t in timings.items()
        ),
    )
    if not args.baseline:
        return True
    ours, baseline = timings.values()
    same = len(ours.replies.items() & baseline.replies.items())
    print(f"The two versions give the same ranking on {same} of {len(ours.replies)} cases.")
    print(
        f"This version takes {ours.cpu / baseline.cpu:.2f} times the CPU. The target is {TARGET}."
    )
    return ours.cpu <= TARGET * baseline.cpu


if __name__ == "__main__":
    sys.exit(not main())
