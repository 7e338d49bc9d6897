"""The public `verify` function: it audits a run file, and then runs its agent again.

A model is never called: an agent that asks one is answered with the logged replies. Code that a run
file names is never run, since the file may come from anyone.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from rich.console import Console, ConsoleOptions
from rich.text import Text

from synthony_eval.agents.parsing.reply import PARSER_VERSION
from synthony_eval.agents.prompts import PROMPTS
from synthony_eval.agents.protocol import Track, ask
from synthony_eval.agents.strategies import is_built_in
from synthony_eval.benchmark.benchmark import Benchmark, EvalCase, load_benchmark
from synthony_eval.benchmark.registry import REGISTRIES, Registry
from synthony_eval.benchmark.suites import SUITES
from synthony_eval.errors import InputError, SynthonyError
from synthony_eval.files.documents import read_document
from synthony_eval.leaderboards.audit import LLM_STRATEGY, Audit, audit_run, read_reply
from synthony_eval.llm.chat import Reply, Request
from synthony_eval.reports.console import show_log
from synthony_eval.reports.text import count, paragraph, verbatim
from synthony_eval.runs.records import Call, CaseResult, Header, package_versions
from synthony_eval.runs.resume import recorded_agent
from synthony_eval.runs.run import wait_for
from synthony_eval.runs.run_file import read_header
from synthony_eval.runs.run_plan import RunPlan
from synthony_eval.runs.run_search import RunSource, run_files

logger = logging.getLogger(__name__)

# The packages whose version can change an offline agent's answers.
_FITTERS = ("optuna", "scikit-learn")


@dataclass(frozen=True)
class RunVerdict:
    """What `verify` found in one run file."""

    path: Path
    problems: Sequence[str]
    unchecked: Sequence[str] = ()
    """What the file cannot prove, or this release cannot check."""

    @property
    def verified(self) -> bool:
        return not self.problems


@dataclass(frozen=True)
class Verification:
    """The verdicts on some run files, to print with rich."""

    runs: Sequence[RunVerdict]

    @property
    def verified(self) -> bool:
        """Whether every run is verified."""
        return all(run.verified for run in self.runs)

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return {
            "runs": [
                {
                    "path": str(run.path),
                    "verified": run.verified,
                    "problems": list(run.problems),
                    "unchecked": list(run.unchecked),
                }
                for run in self.runs
            ]
        }

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        width = options.max_width
        for run in self.runs:
            verdict, style = ("Verified", "green") if run.verified else ("NOT verified", "bold red")
            yield verbatim(f"{verdict}: {run.path}", style)
            for problem in run.problems:
                yield paragraph(problem, width, lead="  Problem: ")
            for limit in run.unchecked:
                yield paragraph(limit, width, "dim", lead="  Not checked: ")
        passed = sum(run.verified for run in self.runs)
        yield Text(f"\nVerified {passed} of {count(len(self.runs), 'run')}.", "bold")


def verify(
    runs: RunSource | Iterable[RunSource] = "runs",
    *,
    suite: str | Path | None = None,
    progress: bool = True,
) -> Verification:
    """Check run files against their suites and their own logs, with no model and no key.

    A run is verified if it has every case of its suite with the suite's oracle, each prompt renders
    again to what was sent, each ranking follows from its reply or from running a built-in agent
    again, the metrics follow from the rankings, and the track follows from what the agent reads.
    No file can prove that its replies came from the model that it names.

    Args:
        runs: Run files, folders of them, `Run`s, or names such as `latest`.
        suite: The suite's file, if it has moved or lies outside the working directory.
        progress: Whether to show progress on stderr.

    Raises:
        InputError: A name stands for no file, or `suite` cannot be read.
    """
    with show_log(progress):
        paths, suites, verdicts = run_files(runs), _Suites(suite), []
        for number, path in enumerate(paths, start=1):
            if len(paths) > 1:
                logger.info("Verifying %d of %d: %s", number, len(paths), path.name)
            try:
                verdicts.append(_verify(path, suites))
            except InputError as error:
                verdicts.append(RunVerdict(path, [str(error)]))
    return Verification(verdicts)


class _Suites:
    """Loads each suite, and works out its cases, once for all the runs on it."""

    def __init__(self, given: str | Path | None) -> None:
        self._given = load_benchmark(given) if given else None
        self._benchmarks: dict[Path, Benchmark] = {}
        self._cases: dict[tuple[object, ...], dict[str, EvalCase]] = {}

    def benchmark(self, header: Header) -> Benchmark | None:
        """Return the suite that was given if it has the run's oracle, or else the one it names."""
        if self._given and self._given.sha256 == header.oracle.sha256:
            return self._given
        if not (source := header.oracle.suite.find(SUITES)):
            return self._given
        if source.path not in self._benchmarks:
            self._benchmarks[source.path] = load_benchmark(source.path)
        return self._benchmarks[source.path]

    def cases(self, benchmark: Benchmark, header: Header) -> dict[str, EvalCase]:
        """Return the cases of a run's split by id, or none if the suite has another oracle."""
        if benchmark.sha256 != header.oracle.sha256:
            return {}
        key = id(benchmark), header.split, *(intent.model_dump_json() for intent in header.intents)
        if key not in self._cases:
            cases = benchmark.eval_cases(header.split, header.intents)
            self._cases[key] = {case.id: case for case in cases}
        return self._cases[key]


def _verify(path: Path, suites: _Suites) -> RunVerdict:
    header = read_header(path)
    benchmark, name = suites.benchmark(header), header.oracle.suite.name
    audit = audit_run(path, header, suites.cases(benchmark, header) if benchmark else {})
    _check_complete(audit)
    if not benchmark:
        audit.problems.add(f"The suite {name} is not at hand. Give its file with --suite")
    elif benchmark.sha256 != header.oracle.sha256:
        audit.problems.add(
            f"The run names the oracle {header.oracle.sha256[:8]}, and {benchmark.source.label} "
            f"has {benchmark.sha256[:8]}. Give the suite that it was run on with --suite"
        )
    else:
        try:
            _check_trials(audit, benchmark)
            _check_agent(path, audit, benchmark)
        except InputError as error:
            audit.problems.add(f"The agent cannot be run again: {str(error).rstrip('.')}")
    _note_limits(audit)
    return RunVerdict(path, audit.problems.sentences(), audit.unchecked.sentences())


def _check_complete(audit: Audit) -> None:
    header = audit.header
    finished, cases = len(audit.results), len(header.case_ids) * header.repeats
    if cases < 1:
        audit.problems.add("The header lists no case")
    elif finished < cases and not audit.dropped:
        slots = ((case, repeat) for repeat in range(header.repeats) for case in header.case_ids)
        audit.problems.add(
            f"The run is unfinished, or a case was removed. It has {finished:,} of "
            f"{count(cases, 'case')}. The first missing case",
            next(slot for slot in slots if slot not in audit.results),
        )


def _check_trials(audit: Audit, benchmark: Benchmark) -> None:
    named = audit.header.oracle.trials_sha256
    if named and named != benchmark.trials_sha256:
        audit.problems.add("The run names other trials than its suite has")
    for slot, result in audit.results.items():
        stored = benchmark.trials.get(result.table, {}) if result.trials else {}
        if any(stored.get((trial.synthesizer, trial.size)) != trial for trial in result.trials):
            audit.problems.add("A trial's scores or time are not those of the suite", slot)


def _check_agent(path: Path, audit: Audit, benchmark: Benchmark) -> None:
    """Check the track of a built-in agent, and ask it every finished case again."""
    header, record = audit.header, audit.header.agent
    if record.code or not is_built_in(record.file.strategy):
        _check_least_track(audit)
        audit.unchecked.add(
            f"{record.name} is not a built-in agent, so its code was not run. Nothing shows where "
            "its rankings came from, or that it read no more than its track allows"
        )
        return
    spec = recorded_agent(path, header)
    if spec.track != record.track:
        audit.problems.add(
            f"The track is given as {record.track}, but what the agent reads makes it {spec.track}"
        )
    if spec.version != record.version:
        # A version that does not exist yet would otherwise excuse any ranking.
        is_earlier = 1 <= record.version < spec.version
        (audit.unchecked if is_earlier else audit.problems).add(
            f"The run is of version {record.version} of {record.name}, and this release has "
            f"version {spec.version}, so the agent was not run again"
        )
        return
    results = [result for result in audit.results.values() if result.case in audit.cases]
    cases = [audit.cases[case] for case in dict.fromkeys(result.case for result in results)]
    plan = RunPlan.prepare(path, header, None, spec, benchmark, cases)

    async def ask_all() -> None:
        for result in results:
            await _ask_again(audit, plan, result)

    wait_for(ask_all())


def _check_least_track(audit: Audit) -> None:
    """Check the track of someone's own code against what the file shows that it was handed."""
    header, tracks = audit.header, get_args(Track)
    least = "zero-knowledge"
    if header.registry and header.registry.content:
        least = "registry"
    if header.oracle.trials_sha256 or any(result.trials for result in audit.results.values()):
        least = "pilot"
    if tracks.index(header.agent.track) < tracks.index(least):
        audit.problems.add(
            f"The track is given as {header.agent.track}, but what the agent was handed makes it "
            f"at least {least}"
        )


class _NotLoggedError(SynthonyError):
    """The agent made a request that the run file does not hold."""


@dataclass
class _LoggedModel:
    """Answers each request with the reply that it got in the run."""

    calls: list[Call]
    given: list[Reply] = field(default_factory=list)

    async def complete(self, request: Request) -> Reply:
        for position, call in enumerate(self.calls):
            if call.request == request:
                self.given.append(self.calls.pop(position).reply)
                return self.given[-1]
        raise _NotLoggedError


async def _ask_again(audit: Audit, plan: RunPlan, result: CaseResult) -> None:
    case, slot = audit.cases[result.case], result.slot
    model, trials = _LoggedModel(list(audit.calls[slot])), plan.trial_runner(case)
    try:
        with plan.agent_for(case, model, trials) as agent:
            answer = await ask(agent, case.case(plan.header.seed, result.repeat))
    except _NotLoggedError:
        answer = None

    if answer is None and not model.given:
        fault = "The prompt does not render again to what was sent"
    elif answer is None:
        fault = "A tool's result or a later prompt does not follow from the reply before it"
    elif plan.header.agent.file.strategy != LLM_STRATEGY:
        is_same = answer.ranking == result.ranking
        fault = "" if is_same else f"The agent gives another ranking when run again{_drift(audit)}"
    elif answer.ranking != result.ranking:
        fault = "The ranking does not follow from the logged reply"
    elif (answer.reason, answer.read_as) != (result.reason, result.read_as):
        fault = "The reason, or how the ranking was read, does not follow from the logged reply"
    else:
        fault = ""
    if not fault and tuple(trials.taken.values()) != result.trials:
        fault = "The agent takes other trials when run again"

    if fault and _may_be_read_otherwise(result, model.given):
        audit.unchecked.add(
            "An earlier release read a reply differently, so the turns after it were not replayed",
            slot,
        )
    elif fault:
        audit.problems.add(fault, slot)


def _may_be_read_otherwise(result: CaseResult, replies: Sequence[Reply]) -> bool:
    """Return whether the replay ended on an answer that an earlier parser had to interpret."""
    if result.parser_version >= PARSER_VERSION or not replies:
        return False
    parsed = read_reply(replies[-1], result.shown)
    return bool(parsed.ranking or parsed.fault) and not parsed.strict


def _drift(audit: Audit) -> str:
    """Return a remark on the libraries that have changed since the run, if any has."""
    then, now = audit.header.versions, package_versions()
    changed = [f"{name} {then.get(name)}" for name in _FITTERS if then.get(name) != now.get(name)]
    return f" (the run had {', '.join(changed)})" if changed else ""


def _note_limits(audit: Audit) -> None:
    """Say what no file can prove, and where a built-in name does not stand for today's file."""
    header, note = audit.header, audit.unchecked.add
    if header.outside:
        note("It is an outside agent's run, so nothing shows that it did not read the answers")
    elif header.model:
        note(f"No file can prove that the replies came from {header.model.name}")
    replies = (call.reply for calls in audit.calls.values() for call in calls)
    served = {(r.served_model, r.fingerprint) for r in replies if r.served_model or r.fingerprint}
    if len(served) > 1:
        names = sorted(" ".join(filter(None, origin)) for origin in served)
        note(f"The server's model or fingerprint changed within the run: {', '.join(names[:5])}")

    prompt, registry = header.prompt, header.registry
    if prompt and prompt.origin == "built-in":
        current = prompt.find(PROMPTS)
        if not current or current.text != prompt.text:
            note(f"Its prompt is not the {prompt.name} that is at hand, so read it in the header")
    if registry and registry.content and registry.origin == "built-in":
        current = registry.find(REGISTRIES)
        if not current or read_document(current, Registry) != registry.content:
            note(f"Its registry is not the {registry.name} one at hand, so read it in the header")
