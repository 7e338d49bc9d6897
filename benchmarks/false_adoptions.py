"""How often `optimize` adopts a prompt for a model that ignores prompts. The target is 5% at most.

The model answers with noise, drawn anew for each prompt, so a search always finds guidance that
seems to help. Only the test on held-out families stands between that and adoption.

    python benchmarks/false_adoptions.py [SUITE] [SEEDS]
"""

import asyncio
import json
import random
import sys
from dataclasses import replace
from pathlib import Path

from printing import table

from synthony_eval.llm.chat import Reply
from synthony_eval.runs.run_plan import plan_runs
from synthony_eval.tuning.tuner import SearchBudget, Tuner

MAX_CALLS = 150
TARGET = 0.05


class Noise:
    """Gives a random order for a case, and meaningless words when it is asked for guidance."""

    def __init__(self, seed):
        self._random = random.Random(seed)

    async def complete(self, request):
        names = request.candidates
        text = f"Consider {self._random.random()}."
        if names:
            text = json.dumps({"ranking": self._random.sample(names, len(names))})
        message = {"role": "assistant", "content": text}
        return Reply(message=message, text=text, usage=None, cost=0.0, seconds=0.0)


def main(suite="standard", seeds=100):
    options = {"agent": "zero-shot", "model": "openai/noise", "suite": suite, "split": "train"}
    [plan] = plan_runs(None, options)
    results = []
    for seed in range(int(seeds)):
        # With no cost limit, nothing is written to the budget's file.
        model, budget = Noise(seed), SearchBudget(MAX_CALLS, None, Path("no-spend"))
        seeded = replace(plan, header=plan.header.model_copy(update={"seed": seed}))
        results.append(asyncio.run(Tuner(seeded, model, model, budget).run()))
    assert not any(result.stopped for result in results)

    tested = [result for result in results if result.change]
    adopted = sum(result.adopted for result in results)
    figures = {
        "Searches": len(results),
        "Most calls": max(result.calls for result in results),
        "Won on the search's cases": len(tested),
        "Also ahead on held-out cases": sum(result.after < result.before for result in tested),
        "Adopted": adopted,
    }
    table(list(figures), [list(map(str, figures.values()))])
    return adopted <= TARGET * len(results)


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
