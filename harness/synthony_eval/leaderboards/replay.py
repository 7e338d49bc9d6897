"""The public `show` function: a run's settings and cases, or one case beside the oracle."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rich.console import Console, ConsoleOptions
from rich.text import Text

from synthony_eval.benchmark.metrics import METRICS, pair_regret, spearman
from synthony_eval.errors import InputError, unknown_name
from synthony_eval.leaderboards import wording
from synthony_eval.leaderboards.run_labels import settings_of
from synthony_eval.leaderboards.run_metrics import usage_of
from synthony_eval.llm.chat import Message, Reply
from synthony_eval.reports.text import ListEntry, listing, paragraph, run_on, table, verbatim
from synthony_eval.runs.records import Call, CaseResult, Slot
from synthony_eval.runs.run_file import Run
from synthony_eval.runs.run_search import RunSource, open_run

_ROLE_STYLES = {"assistant": "bold green", "tool call": "bold magenta", "restart": "bold yellow"}


def show(
    run: RunSource, case: str | None = None, repeat: int | None = None
) -> "RunOverview | CaseReplay":
    """List a run's settings and cases, or replay one case beside the oracle.

    Print the result with rich, or call its `as_dict()`.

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
    if case not in run.header.case_ids:
        raise unknown_name("case", case, run.header.case_ids)
    slot = case, repeat or 0
    if slot[1] not in range(run.header.repeats):
        raise InputError(
            f"{run.path} has no repeat {repeat}. Its repeats go from 0 to {run.header.repeats - 1}."
        )
    calls = [call for call in run.calls() if call.slot == slot]
    result = next((result for result in run.results if result.slot == slot), None)
    if not (calls or result):
        raise InputError(f"{run.path} stopped before {case}. `synthony-eval resume` finishes it.")
    return CaseReplay(run, *slot, calls, result)


@dataclass(frozen=True)
class RunOverview:
    """A run's settings, metrics and cases."""

    run: Run

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        kept = {"case", "repeat", "status", "ranking", "read_as", "error", "metrics"}
        return {
            **self.run.as_dict(),
            "header": self.run.header.model_dump(mode="json", exclude={"type"}),
            "usage": asdict(usage_of(self.run)),
            "results": [result.model_dump(include=kept) for result in self.run.results],
        }

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        width, header, summary = options.max_width, self.run.header, self.run.summary
        yield paragraph(header.label, width, "bold")
        if not summary.complete:
            progress = f"Incomplete: {summary.finished} of {summary.cases}. {summary.stopped}"
            yield paragraph(progress, width, "yellow")
        facts = {
            "id": header.id,
            "created": header.created,
            "suite": f"{header.oracle.suite.name}, split {header.split}",
            "oracle": header.oracle.sha256[:8],
            **header.model_dump(include={"tag", "note"}, exclude_none=True),
            **settings_of(header),
        }
        yield from listing(facts, width)
        yield Text()
        yield from run_on(_metric_facts(summary.metrics), width)
        used = usage_of(self.run)
        if used.calls:
            yield from run_on(wording.usage(used), width)
        if used.trial_share is not None:
            yield from run_on({"Trials": wording.trials(used)}, width)
        yield Text()
        titles = ["Pair regret", "Top-3", "Spearman", "First pick", "Oracle's best"]
        heads = ListEntry("Case", titles, "bold")
        yield from table([heads, *map(self._entry, self.run.results)], width)

    def _entry(self, result: CaseResult) -> ListEntry:
        name = result.case + (f" #{result.repeat}" if self.run.header.repeats > 1 else "")
        metrics, best = result.metrics, result.oracle.ranking[0]
        if not metrics:
            return ListEntry(name, ["", "", "", "(unanswered)", best], "yellow")
        pick = result.ranking[0] if result.status == "ranked" and result.ranking else "(invalid)"
        hit = "hit" if metrics.top3_accuracy else "miss"
        figures = pair_regret.format(metrics.pair_regret), hit, spearman.format(metrics.spearman)
        return ListEntry(name, [*(figure.rjust(5) for figure in figures), pick, best])


@dataclass(frozen=True)
class CaseReplay:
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
            "conversation": [asdict(turn) for turn in conversation(self.calls)],
            "calls": [call.model_dump(include={"request", "reply"}) for call in self.calls],
            "result": self.result and self.result.model_dump(exclude={"type", "case", "repeat"}),
        }

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        width = options.max_width
        yield paragraph(
            f"{self.run.header.label}: {self.case}, repeat {self.repeat}", width, "bold"
        )
        for turn in conversation(self.calls):
            yield Text()
            heading = f"--- {turn.role}" + (f" ({turn.note})" if turn.note else "")
            yield verbatim(heading, _ROLE_STYLES.get(turn.role, "bold cyan"))
            if turn.text:
                yield verbatim(turn.text)
        yield Text()
        if self.result:
            yield from _outcome(self.result, width)
        else:
            yield paragraph("The run stopped before this case ended.", width, "yellow")


def _outcome(result: CaseResult, width: int) -> Iterator[Text]:
    read_as = f", {result.read_as}" if result.read_as else ""
    echoed = ", repeats the order shown" if result.ranking == result.shown else ""
    yield verbatim(f"--- result ({result.status}{read_as}{echoed})", "bold cyan")
    if result.error:
        yield verbatim(result.error, "red")
    if result.reason:
        yield verbatim(result.reason)
    for trial in result.trials:
        scores = ", ".join(f"{score} {value:.3f}" for score, value in trial.scores.items())
        about = f"{trial.synthesizer}, {trial.size}, {trial.cpu_seconds:.1f} s"
        yield paragraph(f"Trial of {about}: {trial.error or scores}", width, "dim")
    oracle, ranking = result.oracle, result.ranking or ()
    entries = [ListEntry("#", ["Agent", "Oracle's rank", "Oracle", "Score"], "bold")]
    for place, name in enumerate(oracle.ranking):
        pick = ranking[place] if place < len(ranking) else ""
        rank = str(oracle.ranking.index(pick) + 1) if pick in oracle.ranking else ""
        score = f"{oracle.scores[name]:.4f}" if oracle.scores else ""
        tied = " ~" if place and name in oracle.contenders else ""
        entries.append(ListEntry(str(place + 1), [pick, rank, name, score + tied]))
    yield Text()
    yield from table(entries, width)
    if len(oracle.contenders) > 1:
        yield paragraph("~ within seed noise of the best", width, "dim")
    if result.metrics:
        yield Text()
        yield from run_on(_metric_facts(dict(result.metrics)), width)


def _metric_facts(metrics: dict[str, float | None]) -> dict[str, str]:
    return {m.title: m.format(metrics[n]) for n, m in METRICS.items() if n in metrics}


@dataclass(frozen=True)
class Turn:
    """One message of a conversation, as it is shown."""

    role: str
    """`system`, `user`, `assistant`, `reasoning`, `tool call`, `tool result` or `restart`."""
    text: str
    note: str = ""


def conversation(calls: Iterable[Call]) -> list[Turn]:
    """Return a case's calls as the turns of one conversation."""
    turns: list[Turn] = []
    for sent, reply, is_restart in exchanges(calls):
        if is_restart:
            turns.append(Turn("restart", "The conversation began again."))
        turns += [turn for message in sent for turn in _sent(message)]
        turns += _received(reply)
    return turns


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


def calls_by_slot(run: Run) -> dict[Slot, list[Call]]:
    """Return the calls of each case and repeat. One that made none has an empty list."""
    calls = defaultdict(list)
    for call in run.calls() if run.summary.spend.calls else ():
        calls[call.slot].append(call)
    return calls


def _sent(message: Message) -> Iterator[Turn]:
    role, content = str(message.get("role")), message.get("content")
    if content or not message.get("tool_calls"):
        yield Turn("tool result" if role == "tool" else role, _text(content))
    for call in message.get("tool_calls") or ():
        yield Turn("tool call", _text(call))


def _received(reply: Reply) -> Iterator[Turn]:
    if reasoning := reply.message.get("reasoning_content"):
        yield Turn("reasoning", _text(reasoning))
    facts = [
        f"{reply.usage.input_tokens:,} tokens in, {reply.usage.output_tokens:,} out"
        if reply.usage
        else "",
        "cached" if reply.cached else f"{reply.seconds:.2f} s",
        "constrained" if reply.decoding == "constrained" else "",
        "cut off" if reply.cut_off else "",
    ]
    yield Turn("assistant", reply.text, ", ".join(filter(None, facts)))
    for call in reply.tool_calls:
        yield Turn("tool call", f"{call.name}({call.arguments})")


def _text(content: object) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    return json.dumps(content, ensure_ascii=False)
