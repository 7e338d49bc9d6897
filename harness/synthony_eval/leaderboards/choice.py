"""The choice of a model: the cheapest run that is not shown worse than the leader."""

from math import inf

from synthony_eval.benchmark.metrics import pair_regret
from synthony_eval.benchmark.statistics import FEWEST_FAMILIES, PairedTest
from synthony_eval.leaderboards.boards import Board, BoardRow
from synthony_eval.leaderboards.caveats import advantages
from synthony_eval.leaderboards.figures import bound, cost_and_latency


class Choice:
    """The run to use on a board that ranks at least one, and the contenders, the leader first."""

    def __init__(self, board: Board) -> None:
        contenders = _contenders(board)
        running = [r for r in contenders if r.run and not r.run.summary.dropped] or contenders
        # A run that has barely begun is hard to show worse, and may lead by luck.
        furthest = max(len(row.answers) / row.cases for row in running)
        leader, *rest = (row for row in running if len(row.answers) / row.cases >= furthest / 2)
        # Where no test could show a run worse, passing one is no reason to prefer it to the leader.
        tests = {row: board.versus[row].get(leader) for row in rest if _paired(board, row, leader)}
        passed = (row for row, test in tests.items() if test and test.verdict != "worse")
        self.row = min([leader, *passed], key=_cost)
        self.contenders = sorted(contenders, key=lambda row: row is not leader)

        # The loss is to any rival, since the truly best one need not be the leader. It is `None`
        # if there is no rival, or if there are too few families to set a bound.
        paired = (_paired(board, self.row, rival) for rival in contenders if rival is not self.row)
        losses = (max(test.interval.bounds[1], 0.0) for test in paired if test)
        self.largest_loss = max(losses, default=None)

        # The frontier holds the contenders that no other beats on both quality and cost.
        points = {r: (board.regrets[r], _cost(r)) for r in self.contenders if _cost(r) < inf}
        self.frontier = [
            row
            for row, own in points.items()
            if not any(p != own and p[0] <= own[0] and p[1] <= own[1] for p in points.values())
        ]

    @property
    def reason(self) -> str:
        """One sentence with the choice, its cost and latency, and its largest possible loss."""
        row, (leader, *others) = self.row, self.contenders
        if not others:
            kind = "language model" if row.has_model else "run"
            return f"{row.name} is the only {kind} to choose from, at {_terms(row)}."
        cheaper = [other for other in others if _cost(other) < _cost(row)]
        if row is not leader:
            why = "it is the cheapest run not shown worse than the leader"
            why = f"{why}, {leader.name} ({_terms(leader)})"
        elif self.largest_loss is None:
            why = "it leads"
        elif cheaper:
            stopped = "" if all(other.complete for other in cheaper) else " or stopped early"
            why = f"it leads, every cheaper run is worse{stopped}"
        else:
            why = "it leads, no run is known to cost less"
        if self.largest_loss is None:
            loss = "but there are too few tables to bound what it may give up, or to test any other"
        elif self.largest_loss:
            most = bound(pair_regret, self.largest_loss)
            loss = f"and it gives up at most {most} of pair regret to any other"
        else:
            loss = "and it gives up no pair regret to any other"
        return f"Choose {row.name}, at {_terms(row)}: {why}, {loss}."

    def as_dict(self) -> dict[str, object]:
        return {
            "label": self.row.label,
            "reason": self.reason,
            "leader": self.contenders[0].label,
            "largest_loss": self.largest_loss,
            "frontier": [row.label for row in self.frontier],
        }


def _paired(board: Board, row: BoardRow, rival: BoardRow) -> PairedTest | None:
    """Return the test of one run against another, if they share enough families to differ."""
    test = board.grid.test(row.answers, rival.answers)
    return test if test and test.gaps.families >= FEWEST_FAMILIES else None


def _contenders(board: Board) -> list[BoardRow]:
    """Return the runs to choose from, best first.

    Baselines, published runs and runs that may know the answers count only if nothing else does.
    """
    kinds = {
        row: (not row.has_model, bool(row.run and advantages(row.run)), row.is_published)
        for row in board.current
    }
    preferred = min(kinds.values())
    return [row for row, kind in kinds.items() if kind == preferred]


def _cost(row: BoardRow) -> float:
    """Return the cost of a case. One that is unknown is never the cheaper."""
    return inf if row.usage.cost_per_case is None else round(row.usage.cost_per_case, 12)


def _terms(row: BoardRow) -> str:
    if not row.has_model and row.usage.cost == 0:
        return "no cost"
    return cost_and_latency(row.usage.cost_per_case, row.usage.median_seconds)
