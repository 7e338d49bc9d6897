import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from synthony_eval.synthesis.scores.columns import AlignedColumn, align
from synthony_eval.synthesis.scores.privacy import near_pairs, privacy
from tests.synthesis.scores.people import halves, people


def privacy_of(frame, make):
    train, held_out = halves(frame)
    return privacy(align(train, held_out, make(train.frame)))


def test_new_real_rows_score_near_one_and_half_a_copy_near_a_half():
    real, new = people(3000), people(2100, seed=1)
    assert privacy_of(real, lambda _: new).score == pytest.approx(1, abs=0.12)
    half = privacy_of(real, lambda train: pd.concat([train[:1050], new[:1050]]))
    assert (half.score, half.copy_rate) == (pytest.approx(0.5, abs=0.1), 0.5)


def test_a_copy_scores_zero_even_where_real_rows_repeat():
    result = privacy_of(pd.concat([people().drop(columns="ref")] * 2), lambda train: train)
    assert result.identity_train_share < 0.9
    assert result.score == pytest.approx(0, abs=1e-12)


def test_a_faint_jitter_does_not_hide_a_copy():
    result = privacy_of(people(), lambda train: train.assign(height=train["height"] + 1e-6))
    assert (result.score, result.copy_rate) == (0, 0)


def test_a_table_that_cannot_show_memorising_scores_one():
    frame = pd.DataFrame(np.random.default_rng(0).random((1000, 2)) > 0.5)
    assert privacy_of(frame, lambda train: train).score == 1


def test_equally_near_rows_count_in_proportion():
    column = AlignedColumn(
        "x", False, np.array([0.1, 0.1, 0.1, 9]), np.array([0.3]), np.array([0.2])
    )
    assert privacy([column]).nearest_train_share == 0.75


ROWS = st.lists(st.tuples(*[st.sampled_from([0, 1, 2, 5, np.nan])] * 3), min_size=1, max_size=8)


@pytest.mark.slow
@given(train=ROWS, held_out=ROWS, made=ROWS)
def test_the_share_equals_a_row_by_row_search(train, held_out, made):
    real = train + held_out
    frame = pd.DataFrame(real, dtype=float)

    def gap(place, ours, theirs):
        if np.isnan(ours) or np.isnan(theirs):
            return np.isnan(ours) != np.isnan(theirs)
        if place == 0:
            return ours != theirs
        low, high = frame[place].min(), frame[place].max()
        return abs(np.clip(ours, low, high) - theirs) / (high - low or 1)

    shares = []
    for row in made:
        gaps = np.array([sum(map(gap, range(3), row, other)) for other in real], dtype=float)
        nearest = np.isclose(gaps, gaps.min())
        shares.append(nearest[: len(train)].sum() / nearest.sum())
    parts = [np.array(rows, dtype=float) for rows in (train, held_out, made)]
    columns = [AlignedColumn(str(n), n == 0, *(part[:, n] for part in parts)) for n in range(3)]
    assert privacy(columns).nearest_train_share == pytest.approx(np.mean(shares))


@pytest.mark.parametrize(("seed", "columns"), [(0, 1), (1, 4), (2, 40)])
def test_near_pairs_hold_every_row_that_brute_force_finds_as_near(seed, columns):
    random = np.random.default_rng(seed)
    # Rows in tight clusters differ by less than the search's integers can tell apart.
    points = random.random((30, columns))[random.integers(30, size=900)]
    points = (points + random.normal(0, 1e-4, points.shape)).clip(0, 1)
    points[:, 1::3] = (points[:, 1::3] * 5).round()
    points[:, ::4][random.random(900) < 0.1] = -1
    queries, rows, trained_on = points[:300], points[250:], random.random(650) < 0.7
    exact = np.abs(queries[:, None] - rows).clip(max=1).mean(axis=2)
    wanted = exact <= exact[:, trained_on].min(axis=1, keepdims=True)

    searched, first = np.full(exact.shape, np.nan), 0
    for query, row, distance in near_pairs(queries, rows, trained_on):
        searched[first + query, row] = distance
        first += query.max() + 1
    assert first == len(queries)
    np.testing.assert_allclose(searched[wanted], exact[wanted], rtol=1e-12)
    assert np.isnan(searched).mean() > 0.8
