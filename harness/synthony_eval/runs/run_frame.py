"""The rows of `to_frame()`: all that an analysis needs of a case, in one record."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from synthony_eval.runs.run_file import Run


def frame_rows(run: "Run") -> Iterator[dict[str, Any]]:
    """Yield a row for each case and repeat of a run."""
    header, calls = run.header, run.calls_by_slot()
    model = header.model.model_dump() if header.model else {}
    of_run = {
        "run": header.id,
        **header.identity,
        "label": header.label,
        "suite": header.oracle.suite.name,
        **header.model_dump(include={"split", "seed", "tag", "note"}),
        **{name: model.get(name) for name in ("temperature", "reasoning_effort", "max_tokens")},
        "agent_settings": header.agent.file.settings,
        "model_settings": model,
    }
    apart = {"type", "checksum", "oracle", "metrics", "best_fixed", "remeasure", "spend"}
    for result in run.results:
        replies = [call.reply for call in calls[result.slot]]
        last = replies[-1] if replies else None
        costs = [reply.cost for reply in replies] or [result.spend.cost]
        usages = [reply.usage for reply in replies if reply.usage]
        yield {
            **of_run,
            **result.model_dump(exclude=apart),
            "reply": last and (last.text or "".join(call.arguments for call in last.tool_calls)),
            "replied": last and last.created,
            "served_model": last and last.served_model,
            **{f"oracle_{name}": value for name, value in result.oracle.model_dump().items()},
            **dict(result.metrics or {}),
            "best_fixed_pair_regret": result.best_fixed and result.best_fixed.pair_regret,
            **dict(result.spend),
            "model_cost": None if None in costs else sum(filter(None, costs), 0.0),
            "reasoning_tokens": sum(usage.reasoning_tokens for usage in usages) if usages else None,
            "retries": sum(reply.retries for reply in replies),
        }
