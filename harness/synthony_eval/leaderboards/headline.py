"""The sentences that say which cases a board has, and who did best on them."""

from collections.abc import Sequence

from synthony_eval.benchmark.metrics import pair_regret, skill
from synthony_eval.leaderboards.boards import BASELINE, Board, BoardRow
from synthony_eval.leaderboards.caveats import TRAIN_SPLIT, advantages
from synthony_eval.leaderboards.figures import extent, too_few
from synthony_eval.leaderboards.glossary import TRACKS
from synthony_eval.reports.text import count
from synthony_eval.runs.records import Header

_MOST_NAMES = 2


def title(board: Board) -> str:
    """Return the line that names a board's suite, cases and oracle."""
    header, intents = board.header, [intent.name for intent in board.header.intents]
    cases = count(len(header.case_ids), "case")
    if header.is_subset:
        cases = f"a sample of {cases}" if header.sample else f"a selection of {cases}"
    which = " and ".join(intents) if len(intents) <= _MOST_NAMES else count(len(intents), "intent")
    return (
        f"{header.oracle.suite.name}, split {header.split}: {cases} on "
        f"{extent(board.tables, board.families)}, for {which}, oracle {header.oracle.sha256[:8]}"
    )


def apart(board: Board) -> str:
    """Return what sets a board apart from the first. It is empty for the first."""
    if not board.apart_because:
        return ""
    ours, theirs = set(board.header.case_ids), board.first.case_ids
    shared = f" It has {count(len(ours), 'case')}, {len(ours & theirs):,} of them among the first"
    cases = f"{shared} board's {len(theirs):,}." if ours != theirs else ""
    return f"Not ranked with the first board: {'; '.join(board.apart_because)}.{cases}"


def results(board: Board) -> list[str]:
    """Return how the language models did, which run is best of all, and how the user's best did.

    The verdicts against `best-fixed` are given only on all the cases, where it is tested.
    """
    if not (ranked := [row for row in board.ranks if row not in board.superseded]):
        return ["No run has enough cases to be ranked. `synthony-eval resume` finishes them."]
    users = [row for row in ranked if not row.is_published]
    latest = "latest " if board.superseded else ""
    groups = (
        ([row for row in ranked if row.has_model], "Of the {} {}runs of language models, ", ""),
        (ranked, "Of the {} {}ranked runs, ", ""),
        (users, "Of your {} {}runs, ", "Your run "),
    )
    sentences: dict[BoardRow, str] = {}
    for rows, among, alone in groups:
        if rows and rows[0] not in sentences:
            start = among.format(len(rows), latest) if rows[1:] else alone
            sentences[rows[0]] = start + _standing(board, rows)
    if not board.group and (warning := too_few(board.tables, board.families)):
        return [*sentences.values(), f"{warning} {_how_to_get_more(board.header)}".rstrip()]
    return list(sentences.values())


def _standing(board: Board, rows: Sequence[BoardRow]) -> str:
    """Return a clause on the first of some runs: its pair regret, and its verdict if it has one."""
    row, *others = rows
    assert row.run
    means = row.answers.means
    own, *theirs = (round(r.answers.regret or 0, 9) for r in rows)
    regret = pair_regret.format(own)
    if not others:
        figure = f"has a pair regret of {regret}"
    elif own > min(theirs):
        figure = f"does best on the cases that they share, with a pair regret of {regret}"
    else:
        figure = f"{'shares' if own in theirs else 'has'} the lowest pair regret, {regret}"
    opening = f"{row.name}{''.join(f' [{mark}]' for mark in advantages(row.run))} {figure}"
    if not board.can_separate:
        return f"{opening}."
    if row.is_baseline:
        return f"{opening}, so none does better than one fixed order." if others else f"{opening}."
    if not (test := board.contrasts[row].get(pair_regret.name)):
        return f"{opening}. It cannot be tested against {BASELINE}, whose figures are missing."
    outcome = {
        "better": f"beats {BASELINE} beyond noise",
        "worse": f"is worse than {BASELINE} beyond noise",
        "not separated": f"is not separated from {BASELINE}",
    }[test.verdict]
    link = "but" if others and test.verdict != "better" else "and"
    gain = "" if means[skill.name] is None else f" (skill {skill.format(means[skill.name])})"
    return f"{opening}, {link} {outcome}{gain}."


def _how_to_get_more(header: Header) -> str:
    """Return how to run on more families, without sending a prompt's writer to the test tables."""
    if header.is_subset:
        return "Run more of the suite's cases."
    if header.split == "train":
        return f"For more, use {TRAIN_SPLIT}."
    return "Try --split all." if header.split == "test" else ""


def leaders(board: Board) -> dict[str, str]:
    """Return who leads each track, and whether beyond noise, if the board can say."""
    ranked = [row for row in board.ranks if row not in board.superseded]
    if not board.can_separate or len(ranked) < 2:
        return {}
    tracks = {track: [row for row in ranked if row.track == track] for track in TRACKS}
    return {track: _lead(board, *rows) for track, rows in tracks.items() if rows}


def _lead(board: Board, leader: BoardRow, *rest: BoardRow) -> str:
    if not rest:
        return f"{leader.name} has no rival on this track."
    if tied := [row for row in rest if board.ranks[row] == board.ranks[leader]]:
        return f"{leader.name} ties with {_names(tied)}."
    beaten = {row for row, test in board.versus[leader].items() if test.verdict == "better"}
    if close := [row for row in rest if row not in beaten]:
        return f"{leader.name} leads, but is not separated from {_names(close)}."
    return f"{leader.name} leads beyond noise, ahead of {rest[0].name}."


def _names(rows: Sequence[BoardRow]) -> str:
    names = [row.name for row in rows]
    if len(names) > _MOST_NAMES:
        names[1:] = [count(len(names) - 1, "other run")]
    return " and ".join(names)
