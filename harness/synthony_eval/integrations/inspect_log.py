"""The public `export_inspect` function: runs as the JSON logs of Inspect AI.

The format is version 2, as inspect-ai 0.3.298 reads it. It is written as plain JSON, because that
package's requirements conflict with ours. Each metric of a case becomes one of Inspect's scorers.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from synthony_eval.benchmark.metrics import CASE_METRICS, RELATIVE_METRICS
from synthony_eval.errors import InputError
from synthony_eval.files.documents import decode_json
from synthony_eval.files.resources import digest, write_atomically
from synthony_eval.leaderboards.replay import exchanges
from synthony_eval.llm.chat import Message, reasoning_in
from synthony_eval.runs.records import Call, CaseResult, Header, Spend
from synthony_eval.runs.run_file import Run, read_run
from synthony_eval.runs.run_search import RunSource, run_files

_Json = dict[str, Any]

_CASE_FACTS = {"table", "family", "fold", "intent", "stresses", "shown"}
_ANSWER_FACTS = {"status", "trials", "votes"}
_ROLES = ("system", "user", "assistant", "tool")


def export_inspect(runs: RunSource | Iterable[RunSource], folder: str | Path) -> list[Path]:
    """Write each run as a log that Inspect AI's reader and viewer open, and return the files.

    Args:
        runs: Run files, folders of them, `Run`s, or names such as `latest`.
        folder: Where the logs go. A run's earlier export there is replaced.

    Raises:
        InputError: A run cannot be read, or `folder` is a file. Nothing has been written.
    """
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the logs.")
    by_file = {folder / _file_name(run.header): run for run in map(read_run, run_files(runs))}
    for path, run in by_file.items():
        text = json.dumps(_log(run), ensure_ascii=False)
        # Inspect's reader refuses half of a surrogate pair, which a reply can hold.
        write_atomically(path, text.encode(errors="replace"))
    return list(by_file)


def _file_name(header: Header) -> str:
    """Return a name of the form time_task_id, the only one under which Inspect lists a log."""
    parts = (header.created[:19], header.label[:100], _short_id(header))
    return "_".join(re.sub(r"[^A-Za-z0-9]+", "-", part) for part in parts) + ".json"


def _short_id(header: Header) -> str:
    return digest(header.id)[:22]


def _log(run: Run) -> _Json:
    header, summary, calls = run.header, run.summary, run.calls_by_slot()
    model = header.model.name if header.model else "none/none"
    # Inspect reads a log's header only as far as `samples`, so that key comes last.
    return {
        "version": 2,
        "status": "success" if summary.complete else "cancelled",
        "eval": {
            "eval_id": _short_id(header),
            "task_id": _short_id(header),
            "run_id": header.experiment,
            "created": header.created,
            "task": f"synthony-eval/{header.oracle.suite.name}",
            "task_display_name": header.label,
            "task_args": header.model_dump(include={"split", "sample", "seed"}),
            "solver": header.agent.name,
            "tags": [header.agent.track, *filter(None, [header.outside and "outside", header.tag])],
            "dataset": {
                "name": header.oracle.suite.name,
                "samples": len(header.case_ids),
                "sample_ids": header.case_ids,
            },
            "model": model,
            "config": {"epochs": header.repeats},
            "packages": header.versions,
            "metadata": header.model_dump(mode="json", include={"id", "note", "canary", "oracle"}),
        },
        "plan": {"name": header.label, "steps": [{"solver": header.agent.name}]},
        "results": {
            "total_samples": summary.cases,
            "completed_samples": summary.finished,
            "scores": list(_means(run)),
        },
        "stats": {"started_at": header.created, "model_usage": _usage(model, summary.spend)},
        "samples": [_sample(result, calls[result.slot], model) for result in run.results],
    }


def _means(run: Run) -> Iterator[_Json]:
    """Yield each metric's mean. Skill and closed gap stand beside the metric that they rest on."""
    means, scored = run.summary.metrics, run.summary.finished
    for name in CASE_METRICS:
        relative = {key: means[key] for key, m in RELATIVE_METRICS.items() if m.loss.name == name}
        values = {"mean": means[name], **relative}
        metrics = {k: {"name": k, "value": v} for k, v in values.items() if v is not None}
        if metrics:
            yield {"name": name, "scorer": name, "scored_samples": scored, "metrics": metrics}


def _usage(model: str, spend: Spend) -> _Json:
    """Return the tokens by model, or nothing if they are unknown."""
    if not spend.calls or spend.input_tokens is None or spend.output_tokens is None:
        return {}
    tokens = {"input_tokens": spend.input_tokens, "output_tokens": spend.output_tokens}
    return {model: tokens | {"total_tokens": sum(tokens.values()), "total_cost": spend.cost}}


def _sample(result: CaseResult, calls: Sequence[Call], model: str) -> _Json:
    functions: dict[object, str] = {}
    said = (new for sent, reply, _ in exchanges(calls) for new in (*sent, reply.message))
    messages = [_message(message, functions) for message in said]
    answer = ", ".join(result.ranking or ())
    last_reply = calls[-1].reply.text if calls and not result.votes else ""
    output = {"role": "assistant", "content": last_reply or answer}
    question = f"Rank {', '.join(result.shown)} for the intent {result.intent}."
    facts = result.model_dump(include=_CASE_FACTS | _ANSWER_FACTS)
    sample = {
        "id": result.case,
        "epoch": result.repeat + 1,
        "input": next((m["content"] for m in messages if m["role"] == "user"), question),
        "target": ", ".join(result.oracle.ranking),
        "messages": messages,
        "output": {"model": model, "choices": [{"message": output, "stop_reason": "stop"}]},
        "scores": {
            name: {"value": value, "answer": answer, "explanation": result.error or result.reason}
            for name, value in result.metrics or ()
            if value is not None
        },
        "metadata": facts | {"oracle_scores": result.oracle.scores},
        "model_usage": _usage(model, result.spend),
        "total_time": result.spend.seconds,
    }
    if result.status == "unanswered":
        traces = dict.fromkeys(("traceback", "traceback_ansi"), result.traceback or "")
        sample["error"] = {"message": result.error or "", **traces}
    return sample


def _message(message: Message, functions: dict[object, str]) -> _Json:
    """Convert a message. `functions` collects each tool call's name by id, for its result."""
    role, content = message.get("role"), message.get("content") or ""
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    converted: _Json = {"role": role if role in _ROLES else "user", "content": text}
    if role == "tool":
        call_id = str(message.get("tool_call_id"))
        converted |= {"tool_call_id": call_id, "function": functions.get(call_id)}
    if role == "assistant" and (reasoning := reasoning_in(message)):
        thought = {"type": "reasoning", "reasoning": reasoning}
        converted["content"] = [thought, {"type": "text", "text": text}]
    if role == "assistant" and isinstance(calls := message.get("tool_calls"), list):
        converted["tool_calls"] = [_tool_call(call) for call in calls if isinstance(call, dict)]
        functions |= {call["id"]: call["function"] for call in converted["tool_calls"]}
    return converted


def _tool_call(call: _Json) -> _Json:
    function = call["function"] if isinstance(call.get("function"), dict) else {}
    converted = {"id": str(call.get("id")), "function": str(function.get("name"))}
    arguments = written = function.get("arguments") or {}
    with suppress(ValueError):
        arguments = decode_json(written) if isinstance(written, str) else written
    if isinstance(arguments, dict):
        return converted | {"arguments": arguments}
    return converted | {"arguments": {}, "parse_error": f"Not a JSON object: {written}"}
