"""The figures and sentences that the terminal, Markdown and the page share."""

from collections.abc import Mapping

from synthony_eval.benchmark.metrics import METRICS
from synthony_eval.benchmark.statistics import FEWEST_TABLES, Interval, smallest_p
from synthony_eval.leaderboards.boards import BASELINE, REFERENCE, Board, BoardRow, Contrast
from synthony_eval.leaderboards.usage import RunUsage
from synthony_eval.render.text import count, dollars
from synthony_eval.render.text import p_value as p_value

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
}

_LITTLE_REGRET = 0.05


def point(name: str, estimate: Interval | None) -> str:
    """Format a metric's value."""
    return METRICS[name].format(estimate.value if estimate else None)


def interval(name: str, estimate: Interval | None) -> str:
    """Format a metric's interval."""
    if estimate is None:
        return ""
    if estimate.low == estimate.high == estimate.value:
        return "exact"
    low, high = map(METRICS[name].format, estimate.bounds)
    return f"[{low}, {high}]"


def title(board: Board) -> str:
    """Return the line that names a board's suite, cases and oracle."""
    header = board.header
    return (
        f"{header.oracle.suite.name}, split {header.split}: {count(len(header.case_ids), 'case')} "
        f"on {count(board.tables, 'table')}, oracle {header.oracle.sha256[:8]}"
    )


def apart(board: Board) -> str | None:
    """Return why a board is apart from the first, unless it is the first."""
    if not board.apart_because:
        return None
    return f"Not ranked with the first board: {'; '.join(board.apart_because)}."


def too_few(tables: int) -> str | None:
    """Return a warning if no difference could be called real on so few tables."""
    if tables >= FEWEST_TABLES:
        return None
    return (
        f"With {count(tables, 'table')} the data cannot separate the agents: no difference can go "
        f"under p={smallest_p(tables):g}. That takes at least {FEWEST_TABLES} tables."
    )


def finding(board: Board) -> str:
    """Return how the runs compare with `best-fixed`, in a sentence or two."""
    if warning := too_few(board.tables):
        return warning + (" Try --split all." if board.header.split != "all" else "")
    tested = [row for row in board.rows if row.contrasts]
    if not tested:
        return f"No complete run here can be tested against {BASELINE}."
    verdicts = [{test.verdict for test in row.contrasts.values()} for row in tested]
    better, worse = (sum(side in sides for sides in verdicts) for side in ("better", "worse"))
    unclear = verdicts.count({"not separated"})
    rest = f", {unclear} not separated" if unclear else ""
    return (
        f"Of {count(len(tested), 'run')} tested against {BASELINE} on Top-3 and Spearman: "
        f"{better or 'none'} better, {worse or 'none'} worse{rest} "
        "(at the 5% level, adjusted for all the comparisons)."
    )


def verdict(contrasts: Mapping[str, Contrast]) -> str:
    """Return a row's verdicts against `best-fixed`, in a few words."""
    real = {
        name: test.verdict for name, test in contrasts.items() if test.verdict != "not separated"
    }
    if not real:
        return "not separated" if contrasts else ""
    if len(real) > 1 and len(sides := set(real.values())) == 1:
        return f"{sides.pop()} on both"
    return ", ".join(f"{side} {METRICS[name].title}" for name, side in real.items())


def marks(row: BoardRow) -> list[str]:
    """Return what a reader must know before believing a row's figures."""
    caveats = []
    if not row.complete:
        caveats.append(f"incomplete: {len(row.scored)} of {row.cases}")
    if row.usage and row.usage.constrained:
        caveats.append("constrained")
    if row.usage and row.usage.trial_share is not None:
        caveats.append(f"trials: {row.usage.trial_share:.0%}")
    if row.run and row.run.summary.failed:
        caveats.append(f"{row.run.summary.failed} invalid")
    return caveats


def name(row: BoardRow) -> str:
    """Return a row's label with its marks."""
    return f"{row.label} [{', '.join(caveats)}]" if (caveats := marks(row)) else row.label


def footnotes(board: Board) -> list[str]:
    """Return the notes that explain a board's columns, references and marks."""
    notes = [
        "Brackets hold 95% intervals over tables. Lower regret is better. Top-3~ and Top-1~ accept "
        "any pick within seed noise of the best."
    ]
    cases = [case.result for row in board.rows for case in row.scored]
    if cases and len(cases[0].shown) <= 3:
        notes.append("With three candidates or fewer, any valid ranking scores 1 on Top-3.")
    for row in [row for row in board.rows if row.is_baseline and row.complete][:1]:
        if (regret := row.figures.metrics["regret"]) and 0 < regret.value < _LITTLE_REGRET:
            notes.append(
                f"The closed gap is a share of {BASELINE}'s regret, which is only "
                f"{regret.value:.3f} here, so it swings widely."
            )
    notes += [f"{row.label}: {REFERENCES[row.label]}." for row in board.rows if not row.run]
    used = {mark.partition(":")[0] for row in board.rows for mark in marks(row)}
    notes += [f"{mark}: {meaning}." for mark, meaning in MARKS.items() if mark in used]
    return notes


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
        "Spearman of the order shown": METRICS["spearman"].format(used.echo_spearman),
        "Strict/lenient/repaired": "/".join(map(str, used.read_as.values())),
        "Calls": f"{used.calls:,}{cached}",
        "Tokens": tokens,
        "Cost": dollars(used.cost),
        "Median call": "n/a" if seconds is None else f"{seconds:.2f} s",
    }
