"""The sentences, terms and formatted figures that the terminal, Markdown and the page share."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from synthony_eval.agents.prompts import tuned_on
from synthony_eval.benchmark.metrics import (
    METRICS,
    Metric,
    closed_gap,
    pair_regret,
    skill,
    spearman,
)
from synthony_eval.benchmark.statistics import FEWEST_FAMILIES, Interval, smallest_p
from synthony_eval.leaderboards.audit import signs_of_editing
from synthony_eval.leaderboards.boards import BASELINE, REFERENCE, Board, BoardRow
from synthony_eval.leaderboards.run_metrics import RunUsage
from synthony_eval.reports.text import count, dollars
from synthony_eval.runs.records import Header
from synthony_eval.runs.run_file import Run

TRACKS = {
    "zero-knowledge": "is given no registry and no results",
    "registry": "may read a capability registry",
    "oracle-informed": "may learn from the results of training tables",
    "pilot": "may run cheap trials on the table itself",
    REFERENCE: "worked out from the oracle, for scale",
}

REFERENCES = {
    "remeasure": "running every synthesizer once: one seed's order, scored against the others",
    BASELINE: "one order for each intent, learned on training tables and blind to this one",
    "chance": "the exact expectation of a random order",
}

MARKS = {
    "constrained": "decoding allowed only valid rankings, so none could be invalid",
    "trials": "their CPU time, as a share of measuring every candidate once for each case",
    "incomplete": "scored on its finished cases only, and neither ranked nor tested until resumed",
    "outside": "it took the benchmark through the MCP server, and could have read the answers",
    "tuned on these tables": "its prompt learned from their answers, so its figures are too good",
    "published": "one of the project's own runs, scored on the cases of this board",
    "no tool calls": "the agent was offered tools, and its model used none of them",
}

TERMS = {
    "Swapped": "Pair regret when each answer is scored on other tables. If it is no higher than "
    "the agent's own, the agent does not read the table. It is a diagnostic, never a rank.",
    "Letters": "Agents that share a letter are not separated on pair regret. The others differ "
    "beyond noise.",
    "Beyond noise": "A paired test rules out luck at the 5% level, adjusted for all the pairs of "
    "agents on the board. Agents that are not separated may still differ.",
    "Case": "One table with one intent, for which an agent ranks the synthesizers.",
    "Intent": "What the synthetic table is for, such as privacy or utility.",
    "Stress": "A trait that makes a table hard to synthesize, such as skew.",
    "Family": "A table with the tables derived from it. Intervals and tests count it once.",
    "Oracle": "The order found by running and scoring every synthesizer on the table.",
    "Registry": "A written account of what each synthesizer is good at.",
    "Track": "What an agent may know. Agents are ranked within their track.",
}

TRAIN_SPLIT = "--suite standard --split train"
"""Where to work on a prompt. No hint may send that work to a test table."""

_LITTLE_REGRET = 0.05
_MOST_DECIMALS = 5
_MOST_NAMES = 2


def point(name: str, estimate: Interval | None) -> str:
    """Format a metric's value."""
    return METRICS[name].format(estimate.value if estimate else None)


def interval(name: str, estimate: Interval | None) -> str:
    """Format a metric's interval."""
    if estimate is None:
        return ""
    if estimate.low == estimate.high == estimate.value:
        return "exact"
    low, high = (_bound(METRICS[name], bound) for bound in estimate.bounds)
    if estimate.low is None:
        # Skill and the closed gap cannot pass 1, so that bound says nothing.
        return "no bounds" if estimate.high in (None, 1) else f"at most {high}"
    return f"at least {low}" if estimate.high is None else f"[{low}, {high}]"


def _bound(metric: Metric, bound: float) -> str:
    """Format a bound, with more decimals if it would otherwise seem to reach 0 and does not."""
    decimals = range(metric.decimals, _MOST_DECIMALS + 1)
    enough = next((n for n in decimals if round(bound, n)), metric.decimals)
    return replace(metric, decimals=enough).format(bound)


def extent(tables: int, families: int) -> str:
    """Return a number of tables, with the number of their families if that is smaller."""
    in_families = f" in {count(families, 'family', 'families')}" if families < tables else ""
    return count(tables, "table") + in_families


def title(board: Board) -> str:
    """Return the line that names a board's suite, cases and oracle."""
    header = board.header
    return (
        f"{header.oracle.suite.name}, split {header.split}: {count(len(header.case_ids), 'case')} "
        f"on {extent(board.tables, board.families)}, oracle {header.oracle.sha256[:8]}"
    )


def date(row: BoardRow) -> str:
    """Return the day on which a row's run began."""
    return row.run.header.created.partition("T")[0] if row.run else ""


def dates(board: Board) -> str:
    """Return the day, or the first and last days, on which a board's runs began."""
    days = sorted({date(row) for row in board.rows if row.run})
    return days[0] if len(days) == 1 else f"{days[0]} to {days[-1]}"


def apart(board: Board) -> str | None:
    """Return why a board is apart from the first, unless it is the first."""
    if not board.apart_because:
        return None
    return f"Not ranked with the first board: {'; '.join(board.apart_because)}."


def too_few(tables: int, families: int) -> str | None:
    """Return a warning if no difference could be called real on so few families."""
    if families >= FEWEST_FAMILIES:
        return None
    return (
        f"With {extent(tables, families)} the data cannot separate the agents: no difference can "
        f"go under p={smallest_p(families):g}. That takes at least {FEWEST_FAMILIES} "
        f"{'families' if families < tables else 'tables'}."
    )


def answer(board: Board) -> str:
    """Return which run is best, and whether it beats `best-fixed` beyond noise.

    If that is a published run, the same is said of the user's best.
    """
    if not (ranked := board.ranked):
        return "No run is complete, so none is ranked. `synthony-eval resume` finishes them."
    sentences = [_standing(board, ranked[0], is_lowest=len(ranked) > 1)]
    users = [row for row in ranked if row.run and not row.run.published]
    if users and users[0] is not ranked[0]:
        whose = "Your best run" if users[1:] else "Your run"
        sentences.append(f"{whose} {_standing(board, users[0], is_lowest=False)}")
    if warning := too_few(board.tables, board.families):
        sentences += [warning, _how_to_get_more(board.header)]
    return " ".join(sentences).rstrip()


def _standing(board: Board, row: BoardRow, *, is_lowest: bool) -> str:
    """Return a sentence on a run's pair regret and, if the board can say, on its skill."""
    regret = point(pair_regret.name, row.figures.metrics[pair_regret.name])
    figure = f"the lowest pair regret, {regret}" if is_lowest else f"a pair regret of {regret}"
    mark = "".join(f" [{advantage}]" for advantage in _advantages(row))
    opening = f"{row.label}{mark} has {figure}"
    if not board.can_separate:
        return f"{opening}."
    if row.is_baseline:
        return f"{opening}, so no run here beats one fixed order." if is_lowest else f"{opening}."
    if not (contrast := row.contrasts.get(pair_regret.name)):
        return f"{opening}. It cannot be tested against {BASELINE}, whose figures are missing."
    outcome = {
        "better": f"beats {BASELINE} beyond noise",
        "worse": f"is worse than {BASELINE} beyond noise",
        "not separated": f"is not separated from {BASELINE}",
    }[contrast.verdict]
    link = "but" if is_lowest and contrast.verdict != "better" else "and"
    estimate = row.figures.metrics[skill.name]
    by_how_much = f" (skill {point(skill.name, estimate)})" if estimate else ""
    return f"{opening}, {link} {outcome}{by_how_much}."


def _how_to_get_more(header: Header) -> str:
    """Return how to run on more families, without sending a prompt's writer to the test tables."""
    if header.is_subset:
        return "Run more of the suite's cases."
    if header.split == "train":
        return "For more, use --suite standard --split train."
    return "Try --split all." if header.split == "test" else ""


def leaders(board: Board) -> dict[str, str]:
    """Return who leads each track, and whether beyond noise, if the board can say."""
    if not board.can_separate or len(board.ranked) < 2:
        return {}
    tracks = {track: [row for row in board.ranked if row.track == track] for track in TRACKS}
    return {track: _lead(*rows) for track, rows in tracks.items() if rows}


def _lead(leader: BoardRow, *rest: BoardRow) -> str:
    if not rest:
        return f"{leader.label} has no rival on this track."
    if tied := [row for row in rest if row.rank == leader.rank]:
        return f"{leader.label} ties with {_names(tied)}."
    beaten = {label for label, contrast in leader.versus.items() if contrast.verdict == "better"}
    if close := [row for row in rest if row.label not in beaten]:
        return f"{leader.label} leads, but is not separated from {_names(close)}."
    return f"{leader.label} leads beyond noise, ahead of {rest[0].label}."


def _names(rows: Sequence[BoardRow]) -> str:
    labels = [row.label for row in rows]
    if len(labels) > _MOST_NAMES:
        labels[1:] = [count(len(labels) - 1, "other run")]
    return " and ".join(labels)


def marks(row: BoardRow) -> list[str]:
    """Return what a reader must know before believing a row's figures."""
    notes = _advantages(row)
    if not row.complete:
        notes.append(f"incomplete: {len(row.scored)} of {row.cases}")
    if row.run and row.run.published:
        notes.append("published")
    if row.usage and row.usage.constrained:
        notes.append("constrained")
    if row.usage and row.usage.tool_calls == 0:
        notes.append("no tool calls")
    if row.usage and row.usage.trial_share is not None:
        notes.append(f"trials: {row.usage.trial_share:.0%}")
    if row.run and row.run.summary.failed:
        notes.append(f"{row.run.summary.failed} invalid")
    return notes


def _advantages(row: BoardRow) -> list[str]:
    """Return the marks of a run that may know the answers. Its lead is never told without them."""
    outside = bool(row.run and row.run.header.outside)
    applies = {"outside": outside, "tuned on these tables": row.tuned_on_these_tables}
    return [mark for mark in applies if applies[mark]]


def name(row: BoardRow) -> str:
    """Return a row's label with its marks."""
    return f"{row.label} [{', '.join(notes)}]" if (notes := marks(row)) else row.label


def legend(board: Board) -> str:
    """Return the shortest account of a board's leading columns."""
    letters = " Agents that share a letter are not separated." if shows_letters(board) else ""
    swapped = (
        " Swapped scores each answer on other tables: it is well above pair regret if the agent "
        "reads the table."
    )
    return (
        f"Pair regret is 0 for the oracle's order and 0.5 for chance.{letters} Skill is the share "
        f"removed of the pair regret of {BASELINE}, which gives one order for every table. "
        f"Brackets hold 95% intervals.{swapped if shows_swapped(board) else ''}"
    )


def shows_swapped(board: Board) -> bool:
    """Return whether any of a board's runs has a swapped pair regret."""
    return any(row.swapped is not None for row in board.rows)


def shows_letters(board: Board) -> bool:
    """Return whether a board's letters say anything."""
    return board.can_separate and any(row.versus for row in board.rows)


def cautions(board: Board) -> list[str]:
    """Return the notes that only some boards need: their marks, and figures that mislead."""
    used = {mark.partition(":")[0] for row in board.rows for mark in marks(row)}
    notes = [f"{mark}: {meaning}." for mark, meaning in MARKS.items() if mark in used]
    if board.cases and len(board.cases[0].shown) <= 3:
        notes.append("With three candidates or fewer, any valid ranking scores 1 on Top-3.")
    if any(row.run and _lacks_skill(row) for row in board.rows):
        notes.append(
            "Skill is n/a for a run that is older than that metric, unless the suite that it names "
            "is at hand with the same measurements."
        )
    if duplicates := sum(len(row.duplicates) for row in board.rows):
        notes.append(
            f"Left out: {count(duplicates, 'duplicate')}, with the settings and answers of a run "
            "that is shown."
        )
    return notes


def _lacks_skill(row: BoardRow) -> bool:
    baselines = (case.result.best_fixed for case in row.scored)
    return any(metrics and metrics.lacks_some for metrics in baselines)


def closed_gap_caution(board: Board) -> str | None:
    """Return a warning if `best-fixed` has so little regret that the closed gap is unsteady."""
    baseline = next((row for row in board.rows if row.is_baseline and row.complete), None)
    regret = baseline.figures.metrics[closed_gap.loss.name] if baseline else None
    if not (regret and 0 < regret.value < _LITTLE_REGRET):
        return None
    return (
        f"The closed gap is a share of {BASELINE}'s regret, which is only "
        f"{closed_gap.loss.format(regret.value)} here, so it swings widely."
    )


def provenance(row: BoardRow) -> dict[str, str]:
    """Return the tag and the note of a row's run, where it has them."""
    header = row.run and row.run.header
    facts = {"Tag": header.tag, "Note": header.note} if header else {}
    return {title: text for title, text in facts.items() if text}


def trials(used: RunUsage) -> str:
    """Return the number and the cost of a run's trials."""
    if used.trial_share is None:
        return "none"
    return f"{used.trials:,}, in {used.trial_share:.0%} of the time to measure"


def model_usage(board: Board) -> dict[str, dict[str, str]]:
    """Return the usage of each run that called a model, by its label."""
    return {row.label: usage(row.usage) for row in board.rows if row.usage and row.usage.calls}


def usage(used: RunUsage) -> dict[str, str]:
    """Return a run's usage as titled, formatted figures."""

    def rate(share: float | None) -> str:
        return "n/a" if share is None else f"{share:.1%}".replace(".0%", "%")

    tokens = "unknown"
    if used.input_tokens is not None and used.output_tokens is not None:
        tokens = f"{used.input_tokens:,} in, {used.output_tokens:,} out"
    cached = f" ({used.cached_calls:,} cached)" if used.cached_calls else ""
    seconds = used.median_seconds
    return {
        "Invalid": rate(used.invalid_rate),
        "Echo": rate(used.echo_rate),
        "Spearman of the order shown": spearman.format(used.echo_spearman),
        "Strict/lenient/repaired": "/".join(map(str, used.read_as.values())),
        "Calls": f"{used.calls:,}{cached}",
        "Tool calls": "n/a" if used.tool_calls is None else f"{used.tool_calls:,}",
        "Tokens": tokens,
        "Cost": dollars(used.cost),
        "Median call": "n/a" if seconds is None else f"{seconds:.2f} s",
    }


def caveats(run: Run, name: str) -> Iterator[str]:
    """Yield a sentence for each reason to doubt a run's figures. `name` begins the sentence."""
    if not (summary := run.summary).complete:
        yield f"{name} is incomplete: {summary.finished} of {summary.cases} are finished."
    if signs := signs_of_editing(run.path):
        yield f"{name} seems to have been edited. {signs[0]}"
    tuned = tuned_on(run.header.prompt.text) if run.header.prompt else ()
    if any(result.family in tuned for result in run.results):
        yield f"{name} has a prompt that was tuned on these tables, so its figures are too good."
