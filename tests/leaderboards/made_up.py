"""Run files of made-up agents on a made-up oracle, written from the records and scored for real."""

import json
import random
from functools import cache
from pathlib import Path

from synthony_eval import ModelSettings, Reply, Request
from synthony_eval.agents.spec import AgentFile
from synthony_eval.benchmark.cases import Measurement, shuffled
from synthony_eval.benchmark.intents import find_intent
from synthony_eval.benchmark.scorer import score_ranking
from synthony_eval.benchmark.solutions import remeasure, solve
from synthony_eval.files.resources import digest
from synthony_eval.llm.chat import Tool, Usage
from synthony_eval.runs import records
from synthony_eval.synthesis.scores.definitions import SCORES

CANDIDATES = ("CART", "ARF", "SMOTE", "TabDDPM", "AutoDiff")
CANDIDATES += ("BayesianNetwork", "TVAE", "NFlow", "AIM", "DPCART")
STRESSES = (("skew",), ("skew", "zipf"), (), ("small",), ("cardinality", "zipf"))
HOSTILE = (
    "</script><script>alert(1)</script><img src=x onerror=alert(1)><!-- {{ 7*7 }} "
    "[bold red]x[/] a|b \x1b[2J\x9b\u202e ```"
)


@cache
def truth(table, intent):
    """The solution of a case, and the metrics of `best-fixed` and `remeasure` on it."""
    draw = random.Random(table)
    measurements = {}
    for place, name in enumerate(CANDIDATES):
        own = {score: 0.8 - 0.04 * place + draw.gauss(0, 0.09) for score in SCORES}
        seeds = [{s: own[s] + draw.gauss(0, 0.03) for s in SCORES} for _ in range(3)]
        measurements[name] = Measurement(tuple(seeds), {}, 1.0)
    solution = solve(measurements, intent := find_intent(intent))
    return solution, score_ranking(CANDIDATES, solution), remeasure(measurements, intent)


def perfect(solution, shown):
    return solution.ranking


def backwards(solution, shown):
    return solution.ranking[::-1]


def echo(solution, shown):
    return shown


def fixed(solution, shown):
    return CANDIDATES


def invalid(solution, shown):
    return None


def noisy(noise):
    def rank(solution, shown):
        draw = random.Random(f"{noise}{shown}")
        return tuple(sorted(shown, key=lambda name: draw.gauss(-solution.scores[name], noise)))

    return rank


def one_turn(**reply):
    """A conversation of one question and its answer."""

    def converse(case, shown, ranking):
        question = {"role": "user", "content": f"Rank for {case}:\n" + "\n".join(shown)}
        return [([question], answer(json.dumps({"ranking": ranking}), **reply))]

    return converse


def answer(text, **fields):
    usual = {
        "message": {"role": "assistant", "content": text},
        "usage": Usage(input_tokens=100, output_tokens=20),
        "cost": 0.001,
        "seconds": 0.5,
    }
    return Reply(text=text, **usual | fields)


def write_run(
    name,
    rank=perfect,
    *,
    tables=7,
    intents=("fidelity", "privacy", "utility"),
    track="registry",
    model=None,
    prompt=None,
    converse=None,
    oracle="one",
    finished=None,
    reason=None,
    tools=(),
    only=None,
    dropped=False,
    **header,
):
    """Writes `runs/ID.jsonl`, and returns its path. `tables` is a number of tables, or names.

    A table named `t0+small` is of the family `t0`. `only` keeps some (table, intent) pairs.
    """
    tables = [f"t{n}" for n in range(tables)] if isinstance(tables, int) else tables
    cases = [(table, intent) for table in tables for intent in intents]
    cases = [case for case in cases if not only or case in only]
    source = {"origin": "built-in", "sha256": digest(oracle)}
    usual = {
        "id": f"run-{len(list(Path('runs').glob('*.jsonl')))}",
        "experiment": "made-up",
        "created": "2026-01-01T00:00:00Z",
        "agent": records.AgentRecord(name=name, track=track, file=AgentFile(strategy=name)),
        "prompt": prompt
        and records.PromptRecord(name=name, origin="file", sha256=digest(prompt), text=prompt),
        "model": ModelSettings(name=model) if isinstance(model, str) else model,
        "oracle": records.OracleRecord(
            suite=records.Source(name="made-up", **source), measurements=(), sha256=digest(oracle)
        ),
        "split": "all",
        "intents": tuple(map(find_intent, intents)),
        "case_ids": tuple(f"{table}/{intent}" for table, intent in cases),
        "repeats": 1,
        "seed": 0,
        "versions": {},
        "race": records.RaceRecord(runs=("run-0",)) if dropped else None,
    }
    head = records.Header(**usual | header)
    converse = converse or (one_turn() if model else lambda *_: [])
    offered = tuple(Tool(name=tool, description="", parameters={}) for tool in tools)
    lines = [head]
    slots = [(*case, repeat) for case in cases for repeat in range(head.repeats)]
    for table, intent, repeat in slots[:finished]:
        slot = {"case": f"{table}/{intent}", "repeat": repeat}
        solution, best_fixed, remeasured = truth(table, intent)
        shown = shuffled(CANDIDATES, f"{head.seed}{slot}")
        ranking, spend = rank(solution, shown), records.Spend()
        for messages, reply in converse(slot["case"], shown, ranking):
            request = Request(messages=messages, candidates=shown, seed=repeat, tools=offered)
            lines.append(records.Call(**slot, request=request, reply=reply))
            spend = spend.plus(reply)
        result = records.CaseResult(
            **slot,
            status="ranked" if ranking else "failed",
            table=table,
            family=table.partition("+")[0],
            fold=0,
            intent=intent,
            stresses=STRESSES[tables.index(table) % len(STRESSES)],
            shown=shown,
            ranking=ranking,
            reason=reason,
            read_as="strict" if model and ranking else None,
            error=None if ranking else "The reply holds no ranking.",
            oracle=solution,
            metrics=score_ranking(ranking, solution),
            best_fixed=best_fixed,
            remeasure=remeasured,
            spend=spend,
        )
        lines.append(result.model_copy(update={"checksum": result.checksum_in(head)}))
    if dropped:
        families = len({line.family for line in lines if isinstance(line, records.CaseResult)})
        lines.append(records.Dropped(leader="run-0", reason="It is worse.", families=families))
    path = Path("runs", f"{head.id}.jsonl")
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(line.model_dump()) + "\n" for line in lines))
    return path
