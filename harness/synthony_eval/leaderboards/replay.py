"""The public `show` function: a run's settings and cases, or one case beside the oracle."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from synthony_eval.errors import InputError, check_known
from synthony_eval.leaderboards.run_labels import settings_of
from synthony_eval.leaderboards.usage import RunUsage
from synthony_eval.llm.chat import Message, Reply, reasoning_in
from synthony_eval.reports import parts
from synthony_eval.reports.parts import Part, Report, Section, Sentence, Tone, Verbatim
from synthony_eval.reports.reportable import Reportable
from synthony_eval.runs.records import Call, CaseResult
from synthony_eval.runs.run_file import Run, metric_facts
from synthony_eval.runs.run_search import RunSource, open_run

_ROLE_TONES: dict[str, Tone] = {"assistant": "good", "tool call": "strong", "restart": "caution"}


def show(
    run: RunSource, case: str | None = None, repeat: int | None = None
) -> "RunOverview | CaseReplay":
    """List a run's settings and cases, or replay one case beside the oracle.

    Print the result, or call its `as_dict()`.

    Args:
        run: A run file, the name of a run in `runs/`, or a `Run`.
        case: A case to replay, such as `"abalone/privacy"`.
        repeat: Which repeat of that case, counted from 0.

    Raises:
        InputError: The run has no such case or repeat, or stopped before it.
    """
    run = open_run(run)
    if case is None:
        if repeat is not None:
            raise InputError(f"--repeat needs a case, such as {run.header.case_ids[0]}.")
        return RunOverview(run)
    check_known("case", run.header.case_ids, case)
    slot = case, repeat or 0
    if slot[1] not in range(run.header.repeats):
        raise InputError(
            f"{run.path} has no repeat {repeat}. Its repeats go from 0 to {run.header.repeats - 1}."
        )
    calls = [call for call in run.calls() if call.slot == slot]
    result = next((result for result in run.results if result.slot == slot), None)
    if not (calls or result):
        why = run.summary.dropped or "`synthony-eval resume` finishes it."
        raise InputError(f"{run.path} stopped before {case}. {why}")
    return CaseReplay(run, *slot, calls, result)


@dataclass(frozen=True, repr=False)
class RunOverview(Reportable):
    """A run's settings, metrics and cases."""

    run: Run

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        kept = {"case", "repeat", "status", "ranking", "read_as", "error", "metrics"}
        return {
            **self.run.as_dict(),
            "header": self.run.header.model_dump(mode="json", exclude={"type"}),
            "usage": RunUsage(self.run).as_dict(),
            "results": [result.model_dump(include=kept) for result in self.run.results],
        }

    def report(self) -> Report:
        header, usage = self.run.header, RunUsage(self.run).facts()
        settings = {
            "id": header.id,
            "created": header.created,
            "suite": f"{header.oracle.suite.name}, split {header.split}",
            "oracle": header.oracle.sha256[:8],
            **header.model_dump(include={"tag", "note"}, exclude_none=True),
            **settings_of(header),
        }
        if price := self.run.in_force.price:
            rates = f"${price.input:g} in and ${price.output:g} out for a million tokens"
            settings["price"] = f"{rates} ({price.source})"
        return self.run.report(parts.Facts(usage, "inline"), Section("", [parts.Facts(settings)]))


@dataclass(frozen=True, repr=False)
class CaseReplay(Reportable):
    """One repeat of one case: its conversation, and its ranking beside the oracle's."""

    run: Run
    case: str
    repeat: int
    calls: Sequence[Call]
    result: CaseResult | None
    """A run that was stopped can hold calls for a case, and no result."""

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return {
            "id": self.run.header.id,
            "case": self.case,
            "repeat": self.repeat,
            "conversation": [turn._asdict() for turn in conversation(self.calls)],
            "calls": [call.model_dump(include={"request", "reply"}) for call in self.calls],
            "result": self.result and self.result.model_dump(exclude={"type", "case", "repeat"}),
        }

    def report(self) -> Report:
        title = f"{self.run.header.label}: {self.case}, repeat {self.repeat}"
        turns = [
            _block(role, note, [Verbatim(text)] if text else [])
            for role, text, note in conversation(self.calls)
        ]
        stopped = Sentence("The run stopped before this case ended.", "caution")
        outcome = _outcome(self.result) if self.result else [stopped]
        return Report([Sentence(title, "strong"), *turns, *outcome], title=title)


def _block(role: str, note: str, body: Iterable[Part]) -> Section:
    heading = f"--- {role} ({note})" if note else f"--- {role}"
    return Section("", [Sentence(heading, _ROLE_TONES.get(role, "accent")), *body])


def _outcome(result: CaseResult) -> Iterator[Part]:
    echoed = "repeats the order shown" if result.ranking == result.shown else None
    body: list[Part] = [Verbatim(result.error, "bad")] if result.error else []
    body += [Verbatim(result.reason)] if result.reason else []
    for trial in result.trials:
        scores = ", ".join(f"{score} {value:.3f}" for score, value in trial.scores.items())
        about = f"{trial.synthesizer}, {trial.size}, {trial.cpu_seconds:.1f} s"
        body.append(parts.Note(f"Trial of {about}: {trial.error or scores}"))
    yield _block("result", ", ".join(filter(None, (result.status, result.read_as, echoed))), body)
    votes = [", ".join(vote.ranking or ()) or f"Failed: {vote.error}" for vote in result.votes]
    yield parts.Table(["Vote", "Ranking"], [[str(n), v] for n, v in enumerate(votes, start=1)])

    oracle, ranking, rows = result.oracle, result.ranking or (), []
    for place, name in enumerate(oracle.ranking):
        pick = ranking[place] if place < len(ranking) else ""
        rank = str(oracle.ranking.index(pick) + 1) if pick in oracle.ranking else ""
        score = f"{oracle.scores[name]:.4f}" if oracle.scores else ""
        tied = " ~" if place and name in oracle.contenders else ""
        rows.append([str(place + 1), pick, rank, name, score + tied])
    places, ranks = parts.figure_columns("#", "Oracle's rank")
    yield parts.Table([places, "Agent", ranks, "Oracle", "Score"], rows, names=1)
    yield parts.Note("~ within seed noise of the best" if len(oracle.contenders) > 1 else "")
    yield metric_facts(dict(result.metrics or {}))


class Turn(NamedTuple):
    """One message of a conversation, as it is shown."""

    role: str
    """`system`, `user`, `assistant`, `reasoning`, `tool call`, `tool result` or `restart`."""
    text: str
    note: str = ""


def conversation(calls: Iterable[Call]) -> Iterator[Turn]:
    """Yield a case's calls as the turns of one conversation."""
    for sent, reply, is_restart in exchanges(calls):
        if is_restart:
            yield Turn("restart", "A new conversation begins, as for another vote or try.")
        for message in sent:
            role, content = str(message.get("role")), message.get("content")
            if content or not message.get("tool_calls"):
                yield Turn("tool result" if role == "tool" else role, _text(content))
            yield from (Turn("tool call", _text(call)) for call in message.get("tool_calls") or ())
        if reasoning := reasoning_in(reply.message):
            yield Turn("reasoning", reasoning)
        used = reply.usage
        facts = [
            f"{used.input_tokens:,} tokens in, {used.output_tokens:,} out" if used else "",
            f"{reply.seconds:.2f} s",
            "cached" if reply.cached else "",
            "constrained" if reply.decoding == "constrained" else "",
            "cut off" if reply.cut_off else "",
        ]
        yield Turn("assistant", reply.text, ", ".join(filter(None, facts)))
        yield from (Turn("tool call", f"{c.name}({c.arguments})") for c in reply.tool_calls)


def exchanges(calls: Iterable[Call]) -> Iterator[tuple[list[Message], Reply, bool]]:
    """Yield each call's new messages, its reply, and whether it began the conversation again.

    The history that a request repeats is left out.
    """
    seen: list[Message] = []
    for call in calls:
        messages = list(call.request.messages)
        goes_on = len(messages) > len(seen) > 0 and messages[: len(seen)] == seen
        new = messages[len(seen) :] if goes_on else messages
        # The last reply, unless it was empty, is sent back too.
        repeats_reply = goes_on and new[0].get("role") == "assistant"
        yield new[repeats_reply:], call.reply, bool(seen) and not goes_on
        seen = messages


def _text(content: object) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    return json.dumps(content, ensure_ascii=False)
