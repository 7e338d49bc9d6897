"""Does pruning explain why the study's CART variants overlap more than the published ones?

rpart, which synthpop uses, undoes a split of a category that classifies no more rows correctly.
Ours keeps it. This runs the CART variants with such splits undone, and prints their CIO in the
authors' way.

    python benchmarks/pruning.py --table polish adult --pool 20
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from synthony_eval.synthesis.study.study_plan import plan_study
from synthony_eval.synthesis.study.table_results import table_result
from synthony_eval.synthesis.synthesizers.encoding.features import Donors
from synthony_eval.synthesis.synthesizers.sequential.cart import CART, _Tree
from synthony_eval.synthesis.synthesizers.sequential.sequential_synthesizer import (
    ColumnTask,
    bootstrap,
)
from synthony_eval.synthesis.workers.job import choose_limits
from synthony_eval.synthesis.workers.loop import choose_executor, run_missing_jobs


class PrunedTree(_Tree):
    def __init__(self, task, min_leaf, rng):
        self._merged = None
        super().__init__(task, min_leaf, rng)
        if task.variable.categorical:
            self._merged = merged_nodes(self._tree)
            self._donors = Donors(self._leaves(task.inputs))

    def _leaves(self, inputs):
        leaves = super()._leaves(inputs)
        return leaves if self._merged is None else self._merged[leaves]


def merged_nodes(tree):
    """For each node, its highest ancestor whose subtree corrects no error, or else itself."""
    errors = np.rint(tree.n_node_samples * (1 - tree.value[:, 0].max(axis=1)))
    children = np.column_stack([tree.children_left, tree.children_right])
    splits = np.flatnonzero(tree.children_left >= 0)
    fewest, merged = errors.copy(), np.arange(tree.node_count)
    for node in splits[::-1]:
        fewest[node] = fewest[children[node]].sum()
    for node in splits:
        if fewest[node] == errors[node]:
            merged[children[node]] = merged[node]
    return merged


@dataclass(frozen=True)
class PrunedBootstrap:
    task: ColumnTask
    min_leaf: int

    def draw(self, inputs, rng):
        sample = self.task.take(bootstrap(len(self.task.response), rng))
        return PrunedTree(sample, self.min_leaf, rng).draw(inputs, rng)


class Pruned(CART):
    def _model(self, task, rng):
        if self.proper:
            return PrunedBootstrap(task, self.min_leaf)
        return PrunedTree(task, self.min_leaf, rng)


def with_pruned_trees(part):
    pruned = {
        code: Pruned(**synthesizer.settings)
        for code, synthesizer in part.synthesizers.items()
        if type(synthesizer) is CART and code in part.definition.published
    }
    definition = part.definition.model_copy(update={"classification": None})
    return replace(part, definition=definition, synthesizers=pruned)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--table", nargs="+")
    parser.add_argument("--variant", nargs="+")
    parser.add_argument("--pool", type=int, default=20)
    parser.add_argument("--data-dir")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    plan = plan_study("utility", args.table, args.variant, args.pool, args.data_dir)
    plan = replace(plan, tables=[with_pruned_trees(part) for part in plan.tables])
    jobs, executor = plan.jobs(choose_limits(1800, 4096)), choose_executor(args.workers, None)
    with TemporaryDirectory() as folder:
        store = Path(folder, "pruned.jsonl")
        records, _ = run_missing_jobs(jobs, store, list, executor, retry_failed=False)
    finished = list(zip(jobs, records, strict=True))
    print("table variant pruned published")
    for table in (table_result(plan, part, finished) for part in plan.tables):
        for variant in table.variants:
            print(table.name, variant.code, variant.figures["authors"].cio, variant.published.cio)


if __name__ == "__main__":
    main()
