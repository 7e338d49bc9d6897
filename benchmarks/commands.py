"""Times every command and its Python function, on a small and a large input, beside a release.

    python benchmarks/commands.py FOLDER --released CHECKOUT [--rounds 2] [--only TEXT...]

CHECKOUT is a clone at the release to compare with. Each job is a whole process, and the two
versions take turns, since a shared machine's speed drifts. A unit is the CPU time of
`python -c "import pandas"`, which is measured again before each job. FOLDER keeps the inputs and
the finished timings, so the same command goes on where it stopped. `overhead.py` and
`profile_scale.py` time the work that has a peer. A child inherits this process's peak memory, so
smaller peaks do not show. Exits with 1 if a target is missed.
"""

import argparse
import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from loopback import ROOT, provider
from printing import table
from processes import COMMAND, Usage, usage_of
from profile_scale import make_table

MANY_RUNS = 300
FIRST_RUN = "run --agent briefed random best-fixed --suite standard --sample 14"
HOSTED = ROOT / "experiments" / "hosted-models.yaml"

# Each agent has a name and answers of its own, so that no run is a duplicate of another.
MAKE_RUNS = f"""
import random, synthony_eval as se
def agent(number):
    def rank(case):
        return random.Random(number + case.seed).sample(case.candidates, len(case.candidates))
    rank.__name__ = rank.__qualname__ = f"agent_{{number:03}}"
    return rank
se.run(agent=[agent(n) for n in range({MANY_RUNS})], suite="standard", runs_dir="many/runs")
"""
# The server is ready once it has listed its tools.
START_MCP = """
import asyncio, os, sys
from mcp import Client, StdioServerParameters
async def main():
    arguments = "-m synthony_eval mcp --suite standard --track pilot --runs-dir out".split()
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with Client(server) as client:
        await client.list_tools()
asyncio.run(main())
"""


@dataclass(frozen=True)
class Job:
    name: str
    command: str
    function: str = ""
    """The same work as a call on `synthony_eval`."""
    units: float | None = None
    """The most units that the command may take."""
    share: float | None = None
    """The largest share of the release's CPU time that it may take."""
    warm: bool = False
    """It is timed the second time, with what the first left in the cache."""
    long: bool = False
    """It takes minutes, so it gets one round."""
    folder: str = "."


def jobs(url: str) -> list[Job]:
    first, second = "twenty/0.jsonl", "twenty/1.jsonl"
    small, large = "small.csv", "large.csv"
    listed = [
        Job("`--help`", "--help"),
        Job("The README's first run", f"{FIRST_RUN} --runs-dir out", share=0.4, long=True),
        Job(
            "`run --dry-run`, hosted models",
            f"run {HOSTED} --dry-run",
            f"estimate({str(HOSTED)!r})",
            units=7,
        ),
        # Without a schema, since the release sends more of them than the strict server allows.
        Job(
            "`run`, 42 calls",
            f"run --agent briefed --suite standard --sample 42 --runs-dir out "
            f"--model openai/scripted --api-base {url} --structured-output false",
            f"run(agent='briefed', suite='standard', sample=42, runs_dir='out', "
            f"model='openai/scripted', api_base={url!r}, structured_output=False)",
        ),
        *(
            Job(
                f"`run`, `{agent}`, 546 cases",
                f"run --agent {agent} --suite standard --runs-dir out",
                f"run(agent={agent!r}, suite='standard', runs_dir='out')",
                units=units,
            )
            for agent, units in (("best-fixed", 4), ("synthony", 16))
        ),
        Job("`prompt`", "prompt briefed --suite standard", "preview('briefed', suite='standard')"),
        Job("`init`", "init out", "init('out')"),
        Job("`mcp --track pilot`, until it answers", "mcp", units=10),
        Job(
            "`export`, 546 cases",
            f"export {first} --inspect out",
            f"export_inspect({first!r}, 'out')",
        ),
        Job(
            "`leaderboard`, 20 runs, again",
            "leaderboard twenty",
            "leaderboard('twenty')",
            6,
            warm=True,
        ),
        Job(
            f"`leaderboard --html`, {MANY_RUNS} runs",
            "leaderboard many/runs --html out.html",
            share=0.2,
            long=True,
        ),
        Job(f"`list runs`, {MANY_RUNS}", "list runs", "available('runs')", 3, folder="many"),
        Job(
            "`measure`, one cell",
            f"measure {small} --synthesizer CART --seeds 1 --out out/cells.jsonl",
            f"measure({small!r}, synthesizers='CART', seeds=1, out='out/cells.jsonl')",
        ),
    ]
    for size, runs in (("42", ("few/0.jsonl", "few/1.jsonl")), ("546", (first, second))):
        for name, count, units in (("compare", 2, 3), ("diagnose", 1, 3)):
            call = f"{name}(*{runs[:count]!r})"
            listed.append(
                Job(f"`{name}`, {size} cases", f"{name} {' '.join(runs[:count])}", call, units)
            )
    listed += [
        Job(f"`{name}`, 546 cases", f"{name} {first}", f"{name}({first!r})")
        for name in ("show", "score", "verify", "resume")
    ]
    for rows, file in (("1,000", small), ("30,000", large)):
        release = f"releases/{file}"
        listed += [
            Job(f"`profile`, {rows} rows", f"profile {file}", f"profile({file!r})"),
            Job(
                f"`recommend`, {rows} rows",
                f"recommend {file} --intent fidelity",
                f"recommend({file!r}, 'fidelity')",
            ),
            Job(
                f"`synthesize`, {rows} rows",
                f"synthesize {file} --out out",
                f"synthesize({file!r}).write('out')",
            ),
            Job(
                f"`assess`, {rows} rows",
                f"assess {file} {release}",
                f"assess({file!r}, {release!r})",
            ),
        ]
    return listed


def make_inputs(folder: Path, released: Path) -> None:
    """The release writes the run files, so that both versions can read them."""
    if (folder / "large.csv").exists():
        return
    for name in ("many", "twenty", "few", "releases"):
        shutil.rmtree(folder / name, ignore_errors=True)
        (folder / name).mkdir(parents=True)
    variables = {"PYTHONPATH": str(released / "harness")}
    usage_of([sys.executable, "-c", MAKE_RUNS], variables, folder)
    sample = "run --agent random best-fixed --suite standard --sample 42 --runs-dir few"
    usage_of([*COMMAND, *sample.split()], variables, folder)
    for number, path in enumerate(sorted(folder.glob("few/*.jsonl"))):
        path.rename(folder / "few" / f"{number}.jsonl")
    for number, path in enumerate(sorted(folder.glob("many/runs/*.jsonl"))[:20]):
        shutil.copy(path, folder / "twenty" / f"{number}.jsonl")
    for name, rows in (("small.csv", 1000), ("large.csv", 30_000)):
        # Fresh rows of the same kind stand for a release.
        frame = make_table(2 * rows).drop(columns=["label_300", "label_3000"])
        frame[rows:].to_csv(folder / "releases" / name, index=False)
        frame[:rows].to_csv(folder / name, index=False)


def time_once(job: Job, command: list[str], checkout: Path, folder: Path) -> Usage:
    """With an empty cache, unless the job is warm."""
    with TemporaryDirectory() as cache:
        variables = {"PYTHONPATH": str(checkout / "harness"), "SYNTHONY_CACHE_DIR": cache}
        for _ in range(1 + job.warm):
            shutil.rmtree(folder / "out", ignore_errors=True)
            used = usage_of(command, variables, folder / job.folder)
    return used


def time_job(job: Job, released: Path, folder: Path, rounds: int) -> dict[str, list[float]]:
    """The CPU seconds and peak megabytes of the best round of each way to do the job."""
    python = [sys.executable, "-c"]
    command = [*python, START_MCP] if job.command == "mcp" else [*COMMAND, *job.command.split()]
    ways = {
        "unit": ([*python, "import pandas"], ROOT),
        "release": (command, released),
        "command": (command, ROOT),
    }
    if job.function:
        ways["function"] = [*python, f"import synthony_eval as se; se.{job.function}"], ROOT
    if job.command == "mcp":
        ways["client"] = [*python, "from mcp import Client, StdioServerParameters"], ROOT
    timings = [
        {way: time_once(job, *how, folder) for way, how in ways.items()}
        for _ in range(1 if job.long else rounds)
    ]
    best = {way: min(timing[way] for timing in timings) for way in ways}
    client = best.pop("client").cpu if "client" in best else 0
    return {
        way: [used.cpu - (way != "unit") * client, used.megabytes] for way, used in best.items()
    }


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--released", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--only", nargs="+", default=[], help="Time the jobs so named again.")
    args = parser.parse_args()
    folder, released = args.folder.resolve(), args.released.resolve()
    make_inputs(folder, released)
    store = folder / "timings.json"
    timings = json.loads(store.read_text()) if store.exists() else {}
    rows, missed = [], False
    with provider() as url:
        for job in jobs(url):
            if (
                any(text in job.name for text in args.only)
                if args.only
                else job.name not in timings
            ):
                timings[job.name] = time_job(job, released, folder, args.rounds)
                store.write_text(json.dumps(timings))
            if job.name not in timings:
                continue
            timing = timings[job.name]
            units = {way: cpu / timing["unit"][0] for way, (cpu, _) in timing.items()}
            target = job.share * units["release"] if job.share else job.units
            is_missed = target is not None and units["command"] > target
            missed |= is_missed
            rows.append(
                [
                    job.name,
                    *(
                        f"{units[way]:.1f}" if way in units else ""
                        for way in ("release", "command", "function")
                    ),
                    "" if target is None else f"{target:.0f}{', missed' * is_missed}",
                    " / ".join(f"{timing[way][1]:.0f}" for way in ("release", "command")),
                ]
            )
    table(["Job", "Release", "Command", "Function", "Target", "Peak MB, release / command"], rows)
    unit = sorted(timing["unit"][0] for timing in timings.values())
    print(f"A unit was {unit[0]:.2f} to {unit[-1]:.2f} CPU seconds.")
    return not missed


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
