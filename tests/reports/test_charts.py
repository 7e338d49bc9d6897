import re
from itertools import pairwise

from synthony_eval.reports.charts import Series, xy_chart


def label_heights(markup):
    return sorted(map(float, re.findall(r'<text x="[\d.]+" y="([\d.]+)" dy="0.35em">', markup)))


def test_lines_that_end_together_get_labels_that_do_not_cover_each_other():
    lines = [Series(f"run {n}", [(1, n), (10, 0)]) for n in range(8)]
    heights = label_heights(xy_chart(lines, "m", "overlap", log_x=True).draw())
    assert len(heights) == 8
    assert all(lower - upper >= 10 for upper, lower in pairwise(heights))


def test_a_chart_names_both_axes_and_keeps_a_label_as_text():
    markup = xy_chart([Series("<b>", [(3, 0.5)])], "day", "skill", x_ticks={3: "1 May"}).draw()
    assert all(f">{words}</text>" in markup for words in ("day", "skill", "1 May", "&lt;b&gt;"))


def test_there_is_no_chart_without_a_point():
    assert xy_chart([Series("empty", [])], "x", "y") is None
