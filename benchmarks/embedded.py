"""The embedded model's CPU seconds a case, beside those of an earlier version.

    python benchmarks/embedded.py [--baseline CHECKOUT] [--suite standard]

It needs the [local] extra and takes about five CPU minutes. Start-up and loading are counted. The
baseline gets one thread, which is its cheapest, since the first release's threads spin while they
wait. Exits with 1 if 14 cases of `briefed` take longer than the baseline's 9 of `zero-shot`, or
half of its time a case, or if the two versions rank a case differently.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from printing import table
from processes import COMMAND, usage_of

from synthony_eval import read_run


@dataclass(frozen=True)
class Timing:
    cpu: float
    megabytes: float
    replies: dict[str, str]

    @property
    def a_case(self) -> float:
        return self.cpu / len(self.replies)


def timing_of(flags: list[str], **variables: str) -> Timing:
    """Run the command in an empty folder, without the reply cache."""
    with TemporaryDirectory() as folder:
        command = [*COMMAND, "run", *flags, "--no-cache", "--runs-dir", folder]
        usage = usage_of(command, variables, Path(folder))
        run = read_run(*Path(folder).rglob("*.jsonl"))
        replies = {call.case: call.reply.text for call in run.calls()}
    return Timing(usage.cpu, usage.megabytes, replies)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--baseline", type=Path, help="A checkout of the version to compare with.")
    parser.add_argument("--suite", default="standard")
    args = parser.parse_args()

    zero_shot = ["--agent", "zero-shot"]
    briefed = timing_of(["--agent", "briefed", "--suite", args.suite, "--sample", "14"])
    ours = timing_of(zero_shot)
    timings = {"`briefed`": briefed, "`zero-shot`": ours}
    if args.baseline:
        source = str(args.baseline.resolve() / "harness")
        baseline = timing_of(zero_shot, PYTHONPATH=source, OMP_NUM_THREADS="1")
        timings["`zero-shot`, baseline"] = baseline
    table(
        ["Agent", "Cases", "CPU s", "CPU s a case", "Peak MB"],
        (
            [name, str(len(t.replies)), f"{t.cpu:.0f}", f"{t.a_case:.1f}", f"{t.megabytes:.0f}"]
            for name, t in timings.items()
        ),
    )
    if not args.baseline:
        return True
    same = len(ours.replies.items() & baseline.replies.items())
    print(f"The two versions give the same ranking on {same} of {len(ours.replies)} cases.")
    is_quick = briefed.cpu < baseline.cpu and briefed.a_case < baseline.a_case / 2
    return is_quick and ours.replies == baseline.replies


if __name__ == "__main__":
    sys.exit(not main())
