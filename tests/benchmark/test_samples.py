import random
from collections import Counter
from types import SimpleNamespace

import pytest

from synthony_eval.benchmark.benchmark import choose_cases
from synthony_eval.benchmark.cases import shuffled


def uneven_cases(seed):
    """Families of one to three tables, each with only some of the intents."""
    rng = random.Random(seed)
    return [
        SimpleNamespace(
            id=f"{family}{number}/{intent}",
            family=family,
            table=f"{family}{number}",
            intent=SimpleNamespace(name=intent),
        )
        for family in "abcdef"
        for number in range(rng.randint(1, 3))
        for intent in rng.sample("wxyz", rng.randint(1, 4))
    ]


@pytest.mark.parametrize("seed", range(8))
def test_each_draw_takes_the_rarest_family_then_intent_then_table(seed):
    """Published runs are checked against this order, so it must never change."""
    cases = uneven_cases(seed)
    groups = {c.id: (c.family, c.intent.name, c.table, (c.family, c.intent.name)) for c in cases}
    left, counts = list(shuffled(groups, f"sample/{seed}")), Counter()
    for size in range(1, len(cases) + 1):
        drawn = min(left, key=lambda case_id: [counts[group] for group in groups[case_id]])
        left.remove(drawn)
        counts.update(groups[drawn])
        assert choose_cases(cases, sample=size, seed=seed) == [c for c in cases if c.id not in left]
