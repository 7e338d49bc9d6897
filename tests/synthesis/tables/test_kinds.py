from datetime import date

import numpy as np
import pandas as pd
import pytest

from synthony_eval import InputError, load_table
from synthony_eval.synthesis.tables.dates import text_format, to_seconds

ROWS = 60
DAYS = pd.date_range("2020-01-01", periods=ROWS)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("x", np.linspace(0, 1, ROWS), "numeric"),
        ("x", pd.array([1, None, 3] * 20), "numeric"),
        ("year", range(1900, 1960), "numeric"),
        ("paid", np.arange(ROWS) * 7, "numeric"),
        ("x", [True, False] * 30, "categorical"),
        ("x", [True, None, False] * 20, "categorical"),
        ("x", pd.Categorical([1, 2] * 30), "categorical"),
        ("x", ["May", "June"] * 30, "categorical"),
        ("x", ["1.2.3", "1.2.4"] * 30, "categorical"),
        ("x", [None] * ROWS, "categorical"),
        ("x", DAYS, "date"),
        ("x", DAYS.tz_localize("UTC"), "date"),
        ("x", DAYS.date, "date"),
        ("x", pd.array(DAYS, "timestamp[us][pyarrow]"), "date"),
        ("x", DAYS.strftime("%d %b %Y"), "date"),
        ("x", [f"P{n}" for n in range(ROWS)], "identifier"),
        ("x", range(ROWS), "identifier"),
        ("customerId", np.arange(ROWS) * 7, "identifier"),
        ("rownames", np.arange(ROWS) * 7, "identifier"),
        ("patient_id", np.arange(3 * ROWS) // 3, "identifier"),
        ("shop_id", np.arange(ROWS) % 5, "categorical"),
        ("x", ["2020-01-31", "9999-12-31"] * 30, "date"),
    ],
)
@pytest.mark.filterwarnings("ignore::synthony_eval.ReadingWarning")
def test_a_column_gets_its_kind(name, values, kind):
    assert load_table(pd.DataFrame({name: values})).kinds == {name: kind}


def test_a_target_of_a_few_whole_numbers_is_classes():
    frame = pd.DataFrame({"label": [0, 1, 2] * 20, "count": np.arange(ROWS) % 30})
    assert load_table(frame, target="label").kinds["label"] == "categorical"
    assert load_table(frame, target="count").kinds["count"] == "numeric"


@pytest.mark.parametrize(
    ("frame", "target", "message"),
    [
        (pd.DataFrame({"age": [1, 2]}), "Age ", "Did you mean 'age'"),
        (pd.DataFrame({"id": ["a", "b"]}), "id", "cannot be predicted"),
        (pd.DataFrame({"x": []}), None, "no rows"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), None, "two columns named 'x'"),
        (pd.DataFrame({"x": [1, np.inf]}), None, "'x', row 2, is infinite"),
        (pd.DataFrame({"x": [[1], [2]]}), None, "not numbers, dates or labels"),
    ],
)
def test_an_unusable_table_is_refused(frame, target, message):
    with pytest.raises(InputError, match=message):
        load_table(frame, target=target)


@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d/%m/%y"])
def test_a_text_date_is_read_in_the_format_that_fits_every_row(pattern):
    text = pd.Series(DAYS.strftime(pattern))
    assert text_format(text) == pattern
    assert list(to_seconds(text)) == [day.timestamp() for day in DAYS]


def test_a_distant_date_is_not_lost():
    seconds = to_seconds(pd.Series([date(1970, 1, 2), None, date(9999, 12, 31)]))
    np.testing.assert_equal(seconds, [86_400, np.nan, 253_402_214_400])
