"""The choice of a model: the cheapest run that is not shown worse than the leader."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from synthony_eval.benchmark.metrics import pair_regret
from synthony_eval.benchmark.statistics import FEWEST_FAMILIES
from synthony_eval.leaderboards.boards import Board, BoardRow
from synthony_eval.leaderboards.caveats import advantages
from synthony_eval.leaderboards.figures import bound, cost_and_latency


@dataclass(frozen=True)
class Choice:
    """The run to use, and what it was chosen from."""

    row: BoardRow
    contenders: Sequence[BoardRow]
    """The runs to choose from, best first."""
    largest_loss: float | None
    """The most pair regret that the 95% interval lets it give up to the best other contender.
    It is `None` if there is no other, or if there are too few families to set a bound."""
    frontier: Sequence[BoardRow]
    """The contenders that no other beats on both quality and cost."""

    @property
    def reason(self) -> str:
        """One sentence with the choice, its cost and latency, and its largest possible loss."""
        row, (leader, *others) = self.row, self.contenders
        if not others:
            kind = "language model" if row.has_model else "run"
            return f"{row.name} is the only {kind} to choose from, at {_terms(row)}."
        if row is not leader:
            why = f"it is the cheapest run not shown worse than the leader, {leader.name}"
            why, rival = f"{why} ({_terms(leader)})", "it"
        else:
            cheaper = [other for other in others if _cost(other) < _cost(row)]
            stopped = "" if all(other.complete for other in cheaper) else " or stopped early"
            rest = (
                f"every cheaper run is worse{stopped}" if cheaper else "none is known to cost less"
            )
            why, rival = f"it leads, {rest}", f"the next best, {others[0].name}"
        if self.largest_loss is None:
            loss = "but there are too few tables to bound what it may give up"
        elif self.largest_loss:
            most = bound(pair_regret, self.largest_loss)
            loss = f"and it gives up at most {most} of pair regret to {rival}"
        else:
            loss = f"and it gives up no pair regret to {rival}"
        return f"Choose {row.name}, at {_terms(row)}: {why}, {loss}."

    def as_dict(self) -> dict[str, object]:
        return {
            "label": self.row.label,
            "reason": self.reason,
            "leader": self.contenders[0].label,
            "largest_loss": self.largest_loss,
            "frontier": [row.label for row in self.frontier],
        }


def choose(board: Board) -> Choice | None:
    """Return a board's choice, or `None` if it ranks no run."""
    if not (contenders := _contenders(board)):
        return None
    running = [row for row in contenders if row.run and not row.run.summary.dropped] or contenders
    # A run that stopped early is hard to show worse, and shows little of the others if it leads.
    furthest = max(running, key=lambda row: len(row.answers) / row.cases)
    enough = len(furthest.answers) / furthest.cases / 2

    def is_good_enough(row: BoardRow) -> bool:
        tests = (board.versus[row].get(rival) for rival in (running[0], furthest))
        if any(test and test.verdict == "worse" for test in tests):
            return False
        return row is running[0] or len(row.answers) / row.cases >= enough

    chosen = min(filter(is_good_enough, running), key=_cost, default=furthest)
    contenders.sort(key=lambda row: row is not running[0])
    rival = next((row for row in contenders if row is not chosen), None)
    test = rival and board.grid.test(chosen.answers, rival.answers)
    is_bounded = test and test.gaps.families >= FEWEST_FAMILIES
    loss = max(test.interval.bounds[1], 0.0) if test and is_bounded else None
    return Choice(chosen, contenders, loss, _frontier(board, contenders))


def _contenders(board: Board) -> list[BoardRow]:
    """Return the ranked runs to choose from, best first.

    A superseded run never counts. Baselines, published runs and runs that may know the
    answers count only if nothing else does.
    """
    kinds = {
        row: (not row.has_model, bool(advantages(row.run)), row.is_published)
        for row in board.ranked
        if row.run and row not in board.superseded
    }
    preferred = min(kinds.values(), default=None)
    return [row for row, kind in kinds.items() if kind == preferred]


def _frontier(board: Board, contenders: Sequence[BoardRow]) -> list[BoardRow]:
    regrets = board.standings.regrets
    points = {row: (regrets[row], _cost(row)) for row in contenders if _cost(row) < inf}
    return [
        row
        for row, own in points.items()
        if not any(p != own and p[0] <= own[0] and p[1] <= own[1] for p in points.values())
    ]


def _cost(row: BoardRow) -> float:
    """Return the cost of a case. One that is unknown is never the cheaper."""
    return inf if row.usage.cost_per_case is None else round(row.usage.cost_per_case, 12)


def _terms(row: BoardRow) -> str:
    if not row.has_model and row.usage.cost == 0:
        return "no cost"
    return cost_and_latency(row.usage.cost_per_case, row.usage.median_seconds)
