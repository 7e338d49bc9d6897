"""Checks that a run file agrees with itself and with its suite. No agent is run.

This is the part of `verify` that is cheap enough for every leaderboard.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from math import isclose
from pathlib import Path

from synthony_eval.agents.protocol import LLM_STRATEGY, Vote, borda
from synthony_eval.agents.reply_reader import READER_VERSION, ParsedRanking, read_reply
from synthony_eval.agents.tools import SUBMIT, read_submission
from synthony_eval.benchmark.benchmark import EvalCase, choose_cases
from synthony_eval.benchmark.cases import Case, Ranking, shuffled
from synthony_eval.benchmark.scorer import score_ranking
from synthony_eval.errors import InputError, StorageError
from synthony_eval.files.documents import Document
from synthony_eval.files.resources import cache_dir, digest, file_digest, write_atomically
from synthony_eval.llm.chat import Reply
from synthony_eval.reports.text import count
from synthony_eval.runs.records import FORMAT, CaseResult, OracleRecord, Slot, Summary, case_facts
from synthony_eval.runs.run_file import Run, read_run
from synthony_eval.runs.run_suite import Cases, run_cases, suite_digest

# Another processor may round a sum differently.
_TOLERANCE = 1e-9
# Most runs of a board share a seed, and shuffling would take a quarter of each one's audit.
_shown_cases: dict[tuple[int, Slot, Ranking], Case] = {}


def edited_runs(runs: Sequence[Run]) -> dict[Path, str]:
    """Return the file of each run that shows a sign of editing, with the first sign as a sentence.

    A run that is unfinished, or whose suite is missing, is checked as far as it can be. Published
    runs are not checked, since the project's CI verifies them. What is found is cached by the
    content of the run file, of its suite and of this package.
    """
    digests = {suite: suite_digest(suite) for suite in {run.header.oracle.suite for run in runs}}
    # A run that misnames its suite is held to the suite of any other run with its oracle.
    on_oracle: dict[str, dict[str | None, OracleRecord]] = defaultdict(dict)
    for run in runs:
        on_oracle[run.header.oracle.sha256][digests[run.header.oracle.suite]] = run.header.oracle
    signs = {}
    for run in (run for run in runs if not run.published):
        own, oracles = digests[run.header.oracle.suite], on_oracle[run.header.oracle.sha256]
        key = [_code_digest(), run.tally.sha256, own, sorted(map(str, oracles))]
        entry = cache_dir() / "audits" / digest(json.dumps(key))
        try:
            found = json.loads(entry.read_bytes())["sign"]
        except (OSError, ValueError, LookupError, TypeError):
            headers = (run.header.model_copy(update={"oracle": o}) for o in oracles.values())
            cases = next(filter(None, map(run_cases, headers)), {})
            # The migration completes old lines from the suite, which the run may not have found.
            audit = Audit(read_run(run.path, cases=cases) if len(oracles) > 1 else run, cases)
            found = next(audit.problems.sentences(), None)
            with suppress(StorageError):
                write_atomically(entry, json.dumps({"sign": found}).encode(), durable=False)
        if found:
            signs[run.path] = str(found)
    return signs


@cache
def _code_digest() -> str:
    """Return a hash of the package's source, which changes more often than its version."""
    return digest(" ".join(map(file_digest, sorted(Path(__file__).parents[1].rglob("*.py")))))


class Remarks:
    """Statements about a run, each with the cases that it holds for."""

    def __init__(self) -> None:
        self._slots: dict[str, dict[Slot, None]] = defaultdict(dict)

    def add(self, statement: str, *slots: Slot) -> None:
        self._slots[statement] |= dict.fromkeys(slots)

    def sentences(self) -> Iterator[str]:
        """Yield one sentence for each statement, which names the first of its cases."""
        for statement, slots in self._slots.items():
            cases = [f"{case} (repeat {repeat})" if repeat else case for case, repeat in slots]
            more = f" and {count(len(cases) - 1, 'other case')}" if cases[1:] else ""
            yield f"{statement}: {cases[0]}{more}." if cases else f"{statement}."


class Audit:
    """The check of every line of a run. `cases` are its own, or none if its suite is missing."""

    def __init__(self, run: Run, cases: Cases) -> None:
        self.run, self.header, self.cases, self.calls = run, run.header, cases, run.calls_by_slot()
        self.finished = [r for r in run.results if r.status != "unanswered" or r.metrics]
        self.problems, self.unchecked = Remarks(), Remarks()
        self._check_header()
        self._check_drop()
        if again := run.tally.answered_again:
            self.problems.add("A case was answered again after it had been scored", *again)
        for result in self.finished:
            self._check_result(result)
        if isinstance(stored := run.tally.last_line, Summary):
            self._check_summary(stored, run.summary)

    def _check_header(self) -> None:
        header = self.header
        if header.prompt and digest(header.prompt.text) != header.prompt.sha256:
            self.problems.add("The prompt's text does not have the hash that the header gives")
        if not self.cases:
            return
        try:
            due = choose_cases(
                list(self.cases.values()),
                sample=header.sample,
                seed=header.seed,
                case_ids=header.only_cases,
                tables=header.only_tables,
            )
        except InputError:
            due = []
        listed, due_ids = set(header.case_ids), [case.id for case in due]
        if missing := [(case, 0) for case in due_ids if case not in listed]:
            self.problems.add("A case of the suite is missing from the header", *missing)
        elif len(header.case_ids) != len(due_ids):
            self.problems.add("The header lists other cases than its suite, split and sample give")

    def _check_drop(self) -> None:
        """Check that a dropped run was asked its race's first families, whole, and no others."""
        header, dropped = self.header, self.run.tally.dropped
        if not dropped:
            return
        if not header.race or dropped.leader not in set(header.race.runs) - {header.id}:
            self.problems.add("The run is marked as dropped, but was in no race with that leader")
        elif cases := [self.cases[case] for case in header.case_ids if case in self.cases]:
            order = shuffled({case.family for case in cases}, f"race/{header.seed}")
            due = {case.id for case in cases if case.family in order[: dropped.families]}
            asked = [result.case for result in self.run.results]
            if set(asked) != due or len(asked) != len(due) * header.repeats:
                self.problems.add("The cases are not those that the race asked before the drop")

    def _check_result(self, result: CaseResult) -> None:
        header, faults = self.header, list(_faults_in_scoring(result))
        if len(result.votes) != (header.votes if header.votes > 1 else 0):
            faults.append("The number of votes is not the one that the header gives")
        if case := self.cases.get(result.case):
            faults += _faults_against_suite(result, case, header.seed)
        if header.agent.file.strategy == LLM_STRATEGY:
            for answer in result.votes or [result]:
                faults += self._faults_in_replies(result, answer)

        if result.checksum is None and header.format < FORMAT:
            self.unchecked.add("The run is from an earlier release, whose lines have no checksum")
        elif result.checksum != result.checksum_in(header) and not faults:
            faults.append(
                "The ranking, the oracle's scores, or the run's agent or track no longer match the "
                "line's checksum"
            )
        for fault in faults:
            self.problems.add(fault, result.slot)

    def _faults_in_replies(self, result: CaseResult, answer: CaseResult | Vote) -> Iterator[str]:
        """Yield what is wrong between an answer, which may be one vote, and its replies."""
        calls = self.calls[result.slot]
        if isinstance(answer, Vote):
            calls = [call for call in calls if call.request.seed == answer.seed]
        if not calls:
            yield "The ranking has no logged reply"
            return
        if not all(_agrees_with_message(call.reply) for call in calls):
            yield "A reply differs from the copy that is logged beside it"
        parsed = _ranking_in(calls[-1].reply, answer.shown)
        if result.parser_version < READER_VERSION:
            self.unchecked.add(
                f"Version {result.parser_version} of the reply reader read these replies, and they "
                "were not read again. Only a ranking in plain JSON was compared with its reply",
                result.slot,
            )
            if not (answer.ranking and parsed.strict):
                return
        if answer.ranking not in (parsed.ranking, parsed.last_order or parsed.ranking):
            yield "The ranking does not follow from the logged reply"

    def _check_summary(self, stored: Summary, actual: Summary) -> None:
        if stored.finished > actual.finished:
            counts = f"the summary counts {stored.finished}, and the file holds {actual.finished}"
            self.problems.add(f"A case is missing: {counts}")
            return
        # A metric that needs the suite is `None` without it, and cannot be checked.
        known = [name for name in stored.metrics if actual.metrics.get(name) is not None]
        if wrong := [n for n in known if not _is_close(stored.metrics[n], actual.metrics[n])]:
            self.problems.add(f"The summary's metrics do not follow from the cases ({wrong[0]})")
        if wrong := [k for k in _differences(stored, actual) if k not in ("metrics", "stopped")]:
            self.problems.add(f"The summary's `{wrong[0]}` does not follow from the other lines")


def _faults_in_scoring(result: CaseResult) -> Iterator[str]:
    if result.status != ("ranked" if result.ranking else "failed"):
        yield "The status does not follow from the ranking"
    if wrong := _differences(result.metrics, score_ranking(result.ranking, result.oracle)):
        yield f"The metrics do not follow from the ranking ({wrong[0]})"
    rankings = [vote.ranking for vote in result.votes if vote.ranking]
    if result.votes and result.ranking != (borda(rankings, result.shown) if rankings else None):
        yield "The ranking does not follow from the votes"


def _faults_against_suite(result: CaseResult, case: EvalCase, seed: int) -> Iterator[str]:
    if _differences(result.oracle, case.solution):
        yield "The oracle's scores or order are not those of the suite"
    for name, label in (("best_fixed", "best-fixed"), ("remeasure", "remeasure")):
        if _differences(getattr(result, name), getattr(case, name)):
            yield f"The metrics of {label} are not those of the suite's oracle"
    asked = seed, result.slot, case.solution.ranking
    shown = _shown_cases[asked] = _shown_cases.get(asked) or case.case(seed, result.repeat)
    for key, value in (case_facts(case) | {"shown": shown.candidates}).items():
        if getattr(result, key) != value:
            yield f"The case's `{key}` is not what the suite gives"
    for number, vote in enumerate(result.votes):
        due = shown.for_vote(number)
        if (vote.seed, vote.shown) != (due.seed, due.candidates):
            yield "A vote's seed or order shown is not what the suite gives"


def _ranking_in(reply: Reply, candidates: Sequence[str]) -> ParsedRanking:
    """Return the ranking that a reply submits with a tool, or else gives in its text."""
    if not reply.tool_calls:
        return read_reply(reply, candidates)
    submissions = [call for call in reply.tool_calls if call.name == SUBMIT]
    return read_submission(submissions[-1], candidates) if submissions else ParsedRanking(None)


def _agrees_with_message(reply: Reply) -> bool:
    """Return whether a reply's text and tool calls are those of the message that they came from."""
    if not reply.tool_calls:
        return (reply.message.get("content") or "") == reply.text
    try:
        written = [call["function"].get("arguments", "") for call in reply.message["tool_calls"]]
    except (LookupError, TypeError, AttributeError):
        return False
    return written == [call.arguments for call in reply.tool_calls]


def _differences(stored: Document | None, actual: Document | None) -> list[str]:
    """Return the keys whose stored values are wrong."""
    if not (stored and actual):
        return [] if stored is actual else ["all of them"]
    if vars(stored) == vars(actual):
        return []
    return [key for key, value in stored if not _is_close(value, getattr(actual, key))]


def _is_close(a: object, b: object) -> bool:
    if isinstance(a, Document) and isinstance(b, Document):
        return not _differences(a, b)
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_is_close(a[key], b[key]) for key in a)
    if isinstance(a, float) and isinstance(b, float):
        return isclose(a, b, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
    return a == b
