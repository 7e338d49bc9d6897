"""Terminal views of the small results: an estimate, a request, a scorecard and a list."""

import json
from collections.abc import Sequence

from rich.console import Group
from rich.table import Column, Table

from synthony_eval.llm.chat import Request
from synthony_eval.render.text import one_line, printable
from synthony_eval.runs.dry_run import CostEstimate
from synthony_eval.runs.predictions import Scorecard
from synthony_eval.workspace import ListedItem, ListedRun


def show_estimates(estimates: Sequence[CostEstimate]) -> Group:
    figures = ("cases", "cached", "calls", "tokens in", "out", "cost", "most calls", "most cost")
    table = Table(
        Column("run", overflow="fold"),
        *(Column(name.replace(" ", "\n"), justify="right", no_wrap=True) for name in figures),
        box=None,
        pad_edge=False,
    )
    total = CostEstimate.total(estimates)
    for estimate in [*estimates, total]:
        counts = (
            estimate.cases,
            estimate.cached,
            estimate.calls,
            estimate.input_tokens,
            estimate.output_tokens,
        )
        most_calls = "unknown" if estimate.most_calls is None else f"{estimate.most_calls:,}"
        cost = _dollars(estimate.cost)
        if estimate.high_cost != estimate.cost:
            cost += f"\nto {_dollars(estimate.high_cost)}"
        costs = cost, most_calls, _dollars(estimate.most_cost)
        table.add_row(one_line(estimate.label), *(f"{count:,}" for count in counts), *costs)
    reasoning = (
        ", with little to much reasoning"
        if any(run.high_cost != run.cost for run in estimates)
        else ""
    )
    note = (
        f"Nothing was sent. The cost is for one short answer a case{reasoning}. The most is for "
        "every tool turn and repair, each as long as --max-tokens allows. --price sets an unknown "
        "price."
    )
    return Group(table, "", note, "", _what_can_be_detected(total))


def _what_can_be_detected(estimate: CostEstimate) -> str:
    if not (difference := estimate.detectable_difference):
        return (
            "These cases come from too few families of tables to show that any two agents differ. "
            "For that, use --suite standard, with a --sample of 14 or more."
        )
    return (
        f"These cases could show a difference in pair regret of {difference['strong_agents']:.3f} "
        f"between strong agents, and of {difference['weak_agents']:.3f} between agents near chance "
        "(four times in five, at the 5% level)."
    )


def _dollars(amount: float | None) -> str:
    return "unknown" if amount is None else f"${amount:,.4f}"


def request_text(request: Request) -> str:
    parts = [f"[{message['role']}]\n{message['content']}" for message in request.messages]
    for tool in request.tools:
        parts.append(f"[tool {tool.name}]\n{tool.description}\n{json.dumps(tool.parameters)}")
    return printable("\n\n".join(parts))


def show_scorecard(card: Scorecard) -> Group:
    table = Table.grid(Column(), Column(justify="right"), padding=(0, 2))
    for name, value in card.metrics.items():
        if value is not None:
            table.add_row(name, f"{value:.4f}")
    faults = (one_line(f"{case}: {fault}") for case, fault in card.faults.items())
    return Group(table, f"{card.cases} cases, {card.failed} with no valid ranking.", *faults)


def show_items(items: Sequence[ListedItem]) -> Table:
    table = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for item in items:
        if isinstance(item, ListedRun):
            table.add_row(item.alias, f"{one_line(item.description)}\n{one_line(item.path)}")
            continue
        origin = "" if item.origin == "built-in" else f" [{item.origin}]"
        table.add_row(one_line(item.name), one_line(item.description + origin))
    return table
