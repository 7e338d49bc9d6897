"""The public `verify` function: it audits a run file, and then runs its agent again.

A model is never called: an agent that asks one is answered with the logged replies. Code that a run
file names is never run, since the file may come from anyone.
"""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_args

from synthony_eval.agents.prompts import PROMPTS
from synthony_eval.agents.protocol import LLM_STRATEGY, Answer, Track, ask
from synthony_eval.agents.reply_reader import READER_VERSION
from synthony_eval.benchmark.benchmark import Benchmark, load_benchmark
from synthony_eval.benchmark.registry import REGISTRIES, Registry
from synthony_eval.benchmark.suites import SUITES
from synthony_eval.errors import InputError, SynthonyError
from synthony_eval.files.documents import read_document
from synthony_eval.leaderboards.audit import Audit
from synthony_eval.llm.chat import Reply, Request
from synthony_eval.reports.console import show_log
from synthony_eval.reports.parts import Only, Report, Section, Sentence, Table, Verbatim
from synthony_eval.reports.reportable import Reportable
from synthony_eval.reports.text import count
from synthony_eval.runs.event_loop import wait_for
from synthony_eval.runs.records import Call, CaseResult, Header, package_versions, take_reply
from synthony_eval.runs.resume import recorded_agent
from synthony_eval.runs.run_file import read_run
from synthony_eval.runs.run_lines import read_header
from synthony_eval.runs.run_plan import RunPlan
from synthony_eval.runs.run_search import RunSource, run_files
from synthony_eval.runs.run_suite import run_cases

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunVerdict:
    """What `verify` found in one run file."""

    path: Path
    verified: bool
    problems: list[str]
    unchecked: list[str]
    """What the file cannot prove, or this release cannot check."""


@dataclass(frozen=True, repr=False)
class Verification(Reportable):
    """The verdicts on some run files."""

    runs: Sequence[RunVerdict]

    @property
    def verified(self) -> bool:
        """Whether every run is verified."""
        return all(run.verified for run in self.runs)

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return {"runs": [asdict(run) | {"path": str(run.path)} for run in self.runs]}

    def report(self) -> Report:
        lines: list[Sentence | Verbatim] = []
        rows = []
        for run in self.runs:
            verdict = "Verified" if run.verified else "NOT verified"
            lines.append(Verbatim(f"{verdict}: {run.path}", "good" if run.verified else "alarm"))
            lines += [Sentence(problem, lead="  Problem:") for problem in run.problems]
            lines += [Sentence(limit, "soft", lead="  Not checked:") for limit in run.unchecked]
            rows.append([str(run.path), verdict, " ".join(run.problems), " ".join(run.unchecked)])
        table = Table(["Run", "Verdict", "Problems", "Not checked"], rows)
        verdicts = [Only(["terminal"], lines), Only(["markdown", "html"], [table])]
        passed = sum(run.verified for run in self.runs)
        total = Sentence(f"Verified {passed} of {count(len(self.runs), 'run')}.", "strong")
        return Report([Section("", verdicts), total], title="Verification")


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
    No file can prove that its replies came from the model that it names. A run that a race dropped
    needs only the cases that it was asked. Replies that an earlier release read are not read again.

    Args:
        runs: Run files, folders of them, `Run`s, or names such as `latest`.
        suite: The suite's file, if it has moved or lies outside the working directory.
        progress: Whether to show progress on stderr.

    Raises:
        InputError: A name stands for no file, or `suite` cannot be read.
    """
    given, load = load_benchmark(suite) if suite else None, cache(load_benchmark)

    def benchmark_of(header: Header) -> Benchmark | None:
        """Return the suite that was given if it has the run's oracle, or else the one it names."""
        if given and given.sha256 == header.oracle.sha256:
            return given
        source = header.oracle.suite.find(SUITES)
        return load(source.path) if source else given

    with show_log(progress):
        paths, verdicts = run_files(runs), []
        for number, path in enumerate(paths, start=1):
            if len(paths) > 1:
                logger.info("Verifying %d of %d: %s", number, len(paths), path.name)
            try:
                header = read_header(path)
                verdicts.append(_verify(path, header, benchmark_of(header)))
            except InputError as error:
                verdicts.append(RunVerdict(path, False, [str(error)], []))
    return Verification(verdicts)


def _verify(path: Path, header: Header, benchmark: Benchmark | None) -> RunVerdict:
    cases = run_cases(header, benchmark) if benchmark else {}
    audit = Audit(read_run(path, cases=cases), cases)
    _check_complete(audit)
    if not benchmark:
        name = header.oracle.suite.name
        audit.problems.add(f"The suite {name} was not found. Give its file with --suite")
    elif not cases:
        audit.problems.add(
            f"The run names the oracle {header.oracle.sha256[:8]}, and {benchmark.source.label} "
            f"has {benchmark.sha256[:8]}. Give the suite that it was run on with --suite"
        )
    else:
        try:
            _check_trials(audit, benchmark)
            _check_agent(audit, benchmark)
        except InputError as error:
            audit.problems.add(f"The agent cannot be run again: {str(error).rstrip('.')}")
    _note_limits(audit)
    problems = list(audit.problems.sentences())
    return RunVerdict(path, not problems, problems, list(audit.unchecked.sentences()))


def _check_complete(audit: Audit) -> None:
    header, summary = audit.header, audit.run.summary
    if summary.cases < 1:
        audit.problems.add("The header lists no case")
    elif not summary.complete:
        finished = {result.slot for result in audit.finished}
        slots = ((case, repeat) for repeat in range(header.repeats) for case in header.case_ids)
        if missing := next((slot for slot in slots if slot not in finished), None):
            audit.problems.add(
                f"The run is unfinished, or a case was removed. It has {summary.finished:,} of "
                f"{count(summary.cases, 'case')}. The first missing case",
                missing,
            )


def _check_trials(audit: Audit, benchmark: Benchmark) -> None:
    named = audit.header.oracle.trials_sha256
    if named and named != benchmark.trials_sha256:
        audit.problems.add("The run names other trials than its suite has")
    for result in audit.finished:
        stored = benchmark.trials.get(result.table, {}) if result.trials else {}
        if any(stored.get((trial.synthesizer, trial.size)) != trial for trial in result.trials):
            audit.problems.add("A trial's scores or time are not those of the suite", result.slot)


def _check_agent(audit: Audit, benchmark: Benchmark) -> None:
    """Check the agent's track, and ask a built-in one every finished case again."""
    path, header, record = audit.run.path, audit.header, audit.header.agent
    claim = f"The track is given as {record.track}"
    if record.code or record.file.names_code:
        # Someone's own code is held to what the file shows that it was handed.
        least = "registry" if header.registry and header.registry.content else "zero-knowledge"
        if header.oracle.trials_sha256 or any(result.trials for result in audit.finished):
            least = "pilot"
        if get_args(Track).index(record.track) < get_args(Track).index(least):
            audit.problems.add(f"{claim}, but what the agent was handed makes it at least {least}")
        audit.unchecked.add(
            f"{record.name} is not all built in, and its code was not run. Nothing shows where "
            "its rankings came from, or that it read no more than its track allows"
        )
        return
    spec = recorded_agent(path, header)
    if spec.track != record.track:
        audit.problems.add(f"{claim}, but what the agent reads makes it {spec.track}")
    if spec.version != record.version:
        # A version that does not exist yet would otherwise excuse any ranking.
        is_earlier = 1 <= record.version < spec.version
        (audit.unchecked if is_earlier else audit.problems).add(
            f"The run is of version {record.version} of {record.name}, and this release has "
            f"version {spec.version}, so the agent was not run again"
        )
        return
    results = [result for result in audit.finished if result.case in audit.cases]
    cases = [audit.cases[case] for case in dict.fromkeys(result.case for result in results)]
    plan = RunPlan(path, header, None, spec, benchmark, cases)

    async def ask_all() -> None:
        for result in results:
            await _ask_again(audit, plan, result)

    wait_for(ask_all())


class _NotLoggedError(SynthonyError):
    """The agent made a request that the run file does not hold."""


@dataclass
class _LoggedModel:
    """Answers each request with the reply that it got in the run."""

    calls: list[Call]
    has_replied: bool = False

    async def complete(self, request: Request) -> Reply:
        if not (reply := take_reply(self.calls, request)):
            raise _NotLoggedError
        self.has_replied = True
        return reply


async def _ask_again(audit: Audit, plan: RunPlan, result: CaseResult) -> None:
    case, fault = audit.cases[result.case], None
    model, trials = _LoggedModel(list(audit.calls[result.slot])), plan.trial_runner(case)
    try:
        with plan.agent_for(case, model, trials) as agent:
            answer = await ask(agent, case.case(plan.header.seed, result.repeat))
        fault = _fault_in_answer(answer, result, plan.header)
        if not fault and tuple(trials.taken.values()) != result.trials:
            fault = "The agent takes other trials when run again"
    except _NotLoggedError:
        fault = "The prompt does not render again to what was sent"
        if model.has_replied:
            fault = "A tool's result or a later prompt does not follow from the reply before it"
    # All that follows a first reply depends on how it was read. The audit says that it was not.
    if fault and not (model.has_replied and result.parser_version < READER_VERSION):
        audit.problems.add(fault, result.slot)


def _fault_in_answer(answer: Answer, result: CaseResult, header: Header) -> str | None:
    is_same = answer.ranking == result.ranking
    is_same &= [vote.ranking for vote in answer.votes] == [vote.ranking for vote in result.votes]
    if header.agent.file.strategy != LLM_STRATEGY:
        # No other package's version can change an offline agent's answers.
        then, now = (v.get("scikit-learn") for v in (header.versions, package_versions()))
        remark = "" if then == now else f" (the run had scikit-learn {then})"
        return None if is_same else f"The agent gives another ranking when run again{remark}"
    if not is_same:
        return "The ranking does not follow from the logged reply"
    again, logged = (
        [(each.reason, each.read_as) for each in (whole, *whole.votes)]
        for whole in (answer, result)
    )
    fault = "The reason, or how the ranking was read, does not follow from the logged reply"
    return None if again == logged else fault


def _note_limits(audit: Audit) -> None:
    """Say what no file can prove, and where a built-in name does not stand for today's file."""
    header, note = audit.header, audit.unchecked.add
    if header.outside:
        note("It is an outside agent's run, so nothing shows that it did not read the answers")
    elif header.model:
        note(f"No file can prove that the replies came from {header.model.name}")
    if audit.run.summary.dropped:
        note("A race dropped the run. Its own file cannot show that it was behind the leader")
    replies = audit.run.replies
    served = {(r.served_model, r.fingerprint) for r in replies if r.served_model or r.fingerprint}
    if len(served) > 1:
        names = sorted(" ".join(filter(None, origin)) for origin in served)
        note(f"The server's model or fingerprint changed within the run: {', '.join(names[:5])}")

    prompt, registry = header.prompt, header.registry
    if prompt and prompt.origin == "built-in":
        current = prompt.find(PROMPTS)
        if not current or current.text != prompt.text:
            note(f"Its prompt differs from today's {prompt.name}. Its text is in the header")
    if registry and registry.content and registry.origin == "built-in":
        current = registry.find(REGISTRIES)
        if not current or read_document(current, Registry) != registry.content:
            note(f"Its registry differs from today's {registry.name}. Its content is in the header")
