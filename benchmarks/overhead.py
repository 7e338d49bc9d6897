"""The runner's CPU and memory beside a bare LiteLLM loop and Inspect AI, on one loopback server.

    python benchmarks/overhead.py [--inspect-python PYTHON]

PYTHON is an interpreter that has inspect-ai and openai; without it that rival is left out. A shared
machine's speed drifts, so the three take turns and each keeps its best round. Exits with 1 if a
target is missed.
"""

import argparse
import json
import shutil
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from loopback import CASES_A_REPEAT, provider, run_command
from processes import COMMAND, Usage, usage_of

from synthony_eval import read_run

RIVALS = Path(__file__).resolve().parent / "rivals"
OURS = "synthony-eval"
FEW, MANY = CASES_A_REPEAT, 1000


def use(command: list[str], folder: Path) -> Usage:
    """With an empty reply cache."""
    with TemporaryDirectory() as cache:
        return usage_of(command, {"SYNTHONY_CACHE_DIR": cache}, folder)


def write_samples(folder: Path) -> str:
    """The prompts that our own run just sent, for a rival to send."""
    run = read_run(*folder.glob("runs/*.jsonl"))
    winners = {result.case: result.oracle.ranking[0] for result in run.results}
    samples = [{"messages": c.request.messages, "winner": winners[c.case]} for c in run.calls()]
    shutil.rmtree(folder / "runs")
    (folder / "samples.json").write_text(json.dumps(samples))
    return "samples.json"


def a_case(usages: dict[int, Usage], cases: int) -> float:
    """CPU milliseconds for one more case, with start-up and imports taken out."""
    return 1000 * (usages[cases].cpu - usages[FEW].cpu) / (cases - FEW)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--inspect-python")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    rivals = {"bare LiteLLM": (sys.executable, "bare_litellm.py", 1.0)}
    if args.inspect_python:
        rivals["Inspect AI"] = (args.inspect_python, "inspect_task.py", 0.5)

    rounds: dict[str, dict[int, list[Usage]]] = defaultdict(lambda: defaultdict(list))
    with TemporaryDirectory() as name, provider() as url:
        folder = Path(name)
        for cases in (FEW, MANY) * args.rounds:
            rounds[OURS][cases].append(use(run_command(url, cases), folder))
            samples = write_samples(folder)
            for rival, (python, script, _) in rivals.items():
                command = [python, str(RIVALS / script), url, samples]
                rounds[rival][cases].append(use(command, folder))
        help_, pandas = (
            min(use(list(command), folder).clock for _ in range(5))
            for command in ((*COMMAND, "--help"), (sys.executable, "-c", "import pandas"))
        )

    best = {who: {n: min(used) for n, used in sizes.items()} for who, sizes in rounds.items()}
    print(f"{'':16}{'cases':>8}{'CPU s':>8}{'ms a case':>11}{'peak MB':>9}  CPU s of each round")
    for who, usages in best.items():
        for cases, used in list(usages.items())[1:]:
            figures = f"{used.cpu:8.1f}{a_case(usages, cases):11.1f}{used.megabytes:9.0f}"
            each = " ".join(f"{one.cpu:.1f}" for one in rounds[who][cases])
            print(f"{who:16}{cases:8}{figures}  {each}")
    print(f"--help {help_:.2f} s, import pandas {pandas:.2f} s\n")

    ours, ratios = best[OURS], {}
    for rival, (*_, most) in rivals.items():
        other = best[rival]
        ratios[f"CPU over {rival}, whole process"] = ours[MANY].cpu / other[MANY].cpu, most
        ratios[f"CPU over {rival}, a case"] = a_case(ours, MANY) / a_case(other, MANY), most
    ratios["--help over import pandas"] = help_ / pandas, 1
    for what, (ratio, most) in ratios.items():
        print(f"{what:42}{ratio:5.2f}  at most {most}: {'met' if ratio <= most else 'MISSED'}")
    return all(ratio <= most for ratio, most in ratios.values())


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
