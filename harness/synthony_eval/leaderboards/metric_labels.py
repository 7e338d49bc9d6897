"""How each metric is named, explained and bounded, in the order that reports show them."""

from dataclasses import dataclass

from synthony_eval.benchmark.statistics import CORRELATION, HIT, SHARE, Scale


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    meaning: str
    scale: Scale | None
    """The closed gap, a ratio of means, has no value for one case and no lower end."""
    lower_is_better: bool = False


METRICS = {
    metric.name: metric
    for metric in (
        Metric("top3_accuracy", "Top-3", "The oracle's best is among the first three.", HIT),
        Metric("spearman", "Spearman", "Rank correlation with the oracle's order.", CORRELATION),
        Metric("top1_accuracy", "Top-1", "The oracle's best is ranked first.", HIT),
        Metric("ndcg", "NDCG", "The whole order, with the first places counting most.", SHARE),
        Metric(
            "regret",
            "Regret",
            "The share of the best-to-worst score range that the first pick gives up.",
            SHARE,
            lower_is_better=True,
        ),
        Metric("closed_gap", "Closed gap", "The share of best-fixed's regret removed.", None),
        Metric(
            "top3_within_noise",
            "Top-3~",
            "One of the first three is within seed noise of the best.",
            HIT,
        ),
        Metric(
            "top1_within_noise", "Top-1~", "The first pick is within seed noise of the best.", HIT
        ),
    )
}

HEADLINE = ("top3_accuracy", "spearman")
"""Rows are ordered by these, and verdicts rest on these alone."""
