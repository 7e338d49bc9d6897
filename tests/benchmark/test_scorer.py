from itertools import combinations, permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn.metrics import ndcg_score

from synthony_eval.benchmark.cases import Solution
from synthony_eval.benchmark.metrics import pair_costs
from synthony_eval.benchmark.scorer import (
    chance,
    mean_metrics,
    score_ranking,
    summarise,
)

TEN = tuple("abcdefghij")
FIVE = Solution(
    ranking=tuple("abcde"),
    scores={"a": 0.9, "b": 0.89, "c": 0.7, "d": 0.6, "e": 0.5},
    contenders=("a", "b"),
)


@given(st.permutations(TEN))
def test_spearman_and_ndcg_agree_with_scipy_and_scikit_learn(ranking):
    metrics = score_ranking(ranking, Solution(ranking=TEN))
    places = [ranking.index(name) for name in TEN]
    assert metrics.spearman == pytest.approx(spearmanr(places, range(10)).statistic)
    assert metrics.ndcg == pytest.approx(ndcg_score([range(10, 0, -1)], [[-p for p in places]]))
    assert (metrics.top1_accuracy, metrics.top3_accuracy) == (places[0] == 0, places[0] < 3)


def test_ndcg_of_a_random_and_a_reversed_order_are_the_published_ones():
    gold = Solution(ranking=TEN)
    assert round(chance(gold).ndcg, 2) == 0.83
    assert round(score_ranking(TEN[::-1], gold).ndcg, 2) == 0.67


def test_chance_is_the_mean_over_every_order():
    every = mean_metrics([score_ranking(order, FIVE) for order in permutations(FIVE.ranking)])
    assert dict(chance(FIVE)) == pytest.approx(dict(every))


def test_a_pick_within_seed_noise_counts_only_for_the_tie_aware_metrics():
    metrics = score_ranking("bcdae", FIVE)
    assert (metrics.top1_accuracy, metrics.top3_accuracy) == (0, 0)
    assert (metrics.top1_within_noise, metrics.top3_within_noise) == (1, 1)
    assert metrics.regret == pytest.approx(0.01 / 0.4)


@pytest.mark.parametrize("ranking", [None, "", "abcd", "abcdd", "abcdx", "abcdea"])
def test_anything_but_a_full_ranking_scores_the_worst_and_chance_on_pair_regret(ranking):
    metrics = dict(score_ranking(ranking, FIVE))
    assert (metrics.pop("regret"), metrics.pop("pair_regret")) == (1, 0.5)
    assert set(metrics.values()) == {0}


def test_there_is_no_regret_when_all_tie():
    tied = Solution(ranking=("a", "b"), scores={"a": 1.0, "b": 1.0}, contenders=("a", "b"))
    assert score_ranking("ba", tied).regret == 0
    assert score_ranking("ba", tied).pair_regret == chance(tied).pair_regret == 0


@pytest.mark.parametrize(("ranking", "expected"), [("ABC", 0), ("BAC", 0.125), ("CBA", 1)])
def test_pair_regret_weighs_each_wrong_pair_by_the_score_it_gives_up(ranking, expected):
    solution = Solution(ranking=tuple("ABC"), scores={"A": 0.9, "B": 0.8, "C": 0.5})
    assert score_ranking(ranking, solution).pair_regret == pytest.approx(expected)


@given(st.permutations(FIVE.ranking))
def test_the_costs_of_a_rankings_pairs_add_up_to_its_pair_regret(ranking):
    costs = pair_costs(FIVE)
    total = sum(costs.get(pair, 0) for pair in combinations(ranking, 2))
    assert total == pytest.approx(score_ranking(ranking, FIVE).pair_regret)


def test_without_scores_there_is_neither_pair_regret_nor_skill():
    metrics = score_ranking(TEN, Solution(ranking=TEN))
    summary = summarise([metrics], [metrics])
    assert (summary["pair_regret"], summary["skill"]) == (None, None)


def test_skill_is_a_ratio_of_means_and_needs_best_fixed_on_every_case():
    perfect, reverse = score_ranking("abcde", FIVE), score_ranking("edcba", FIVE)
    invalid = score_ranking(None, FIVE)
    assert summarise([perfect, invalid], [reverse, perfect])["skill"] == pytest.approx(0.5)
    assert summarise([perfect, invalid], [reverse, None])["skill"] is None


def test_closed_gap_is_the_share_of_best_fixeds_regret_removed():
    own, fixed = score_ranking("cabde", FIVE), score_ranking("eabcd", FIVE)
    assert summarise([own], [fixed])["closed_gap"] == pytest.approx(0.5)
    assert summarise([own], [score_ranking("abcde", FIVE)])["closed_gap"] is None
