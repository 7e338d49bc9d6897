from dataclasses import replace

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from synthony_eval import Table
from synthony_eval.synthesis.oracle.holdout import SPLIT_VERSION, cut, split


def table_of(classes):
    frame = pd.DataFrame({"row": range(len(classes)), "y": classes})
    return Table(frame, {"row": "numeric", "y": "categorical"}, target="y")


@given(st.lists(st.sampled_from(["a", "b", "c", None]), min_size=10), st.integers(0, 99))
def test_every_row_lands_on_one_side_and_every_class_gets_its_share(classes, seed):
    train, held_out = (side.frame for side in split(table_of(classes), seed))
    assert sorted([*train["row"], *held_out["row"]]) == list(range(len(classes)))
    assert len(held_out) == round(0.3 * len(classes))
    for label in "abc":
        share = classes.count(label) * len(held_out) / len(classes)
        assert abs((held_out["y"] == label).sum() - share) <= 1


def test_the_split_does_not_change_without_its_version():
    picked = [list(split(table_of(["a", "b"] * 5), seed)[1].frame["row"]) for seed in (0, 1)]
    assert picked == {"1": [[0, 3, 8], [1, 6, 8]]}[SPLIT_VERSION]


def test_a_long_table_is_cut_to_the_same_5000_rows_unless_it_is_the_papers():
    table = table_of(["a"] * 6000)
    rows = cut(table).frame["row"]
    assert (rows.nunique(), rows.max() > 5900) == (5000, True)
    assert rows.equals(cut(table).frame["row"])
    assert len(cut(replace(table, group="paper")).frame) == 6000
