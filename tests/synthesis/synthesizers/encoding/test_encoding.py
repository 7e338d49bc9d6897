from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from synthony_eval import InputError, Table, create_synthesizer, load_table
from synthony_eval.files.documents import validate
from synthony_eval.synthesis.synthesizers.encoding.domains import (
    DateDomain,
    Domain,
    LevelDomain,
    NumberDomain,
    read_domains,
)
from synthony_eval.synthesis.synthesizers.encoding.encoder import Encoder
from synthony_eval.synthesis.synthesizers.encoding.features import (
    Feature,
    Pooling,
    add_flags,
    remove_flags,
)
from tests.synthesis.synthesizers.awkward import people

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def column(values, kind, dtype=None):
    return Table(pd.DataFrame({"x": pd.Series(values, dtype=dtype)}), {"x": kind})


def encoder_of(table):
    return Encoder(table.frame, read_domains(table))


def assert_round_trip(table):
    encoder = encoder_of(table)
    decoded = encoder.decode(encoder.encode(table.frame), np.random.default_rng(0))
    assert_frame_equal(decoded, table.frame, check_exact=True)


def decode(table, values):
    matrix = np.array(values, dtype=float)[:, None]
    return encoder_of(table).decode(matrix, np.random.default_rng(0)).x.tolist()


def test_a_table_of_every_dtype_comes_back_exactly():
    frame = people().drop(columns=["customer_id", "email"])
    frame["note"] = frame.note.where(frame.note.notna(), np.nan)
    assert_round_trip(load_table(frame))


@pytest.mark.slow
@given(st.lists(st.floats(-1e32, 1e32) | st.just(np.nan), min_size=1))
def test_any_floats_come_back_exactly(values):
    assert_round_trip(column([value + 0.0 for value in values], "numeric"))


@given(st.lists(st.integers(-(2**53), 2**53) | st.none(), min_size=1))
def test_any_nullable_integers_come_back_exactly(values):
    assert_round_trip(column(values, "numeric", "Int64"))


@pytest.mark.slow
@given(st.lists(st.text(max_size=3) | st.none(), min_size=1))
def test_any_text_comes_back_exactly(values):
    assert_round_trip(column(values, "categorical", "string"))


@pytest.mark.slow
@given(st.lists(st.datetimes(datetime(1, 1, 1)) | st.none(), min_size=1))
def test_any_times_to_the_second_come_back_exactly(times):
    whole = [time and time.replace(microsecond=0) for time in times]
    assert_round_trip(column(whole, "date", "datetime64[s]"))


@pytest.mark.parametrize(
    ("values", "kind", "dtype"),
    [
        ([1, 5, None], "numeric", "int64[pyarrow]"),
        ([0.5, 1.25, None], "numeric", "Float32"),
        ([1, 5, np.nan], "numeric", object),
        ([1, 50, 7], "numeric", "category"),
        ([3, 1, 2], "categorical", "uint8"),
        ([True, False, np.nan], "categorical", object),
        (["a", "b", None], "categorical", "string[pyarrow]"),
        (["2020-01", "2020-02", None], "categorical", "period[M]"),
        (["2020-01-01", None], "date", "datetime64[ns, Asia/Tokyo]"),
        (["2020-01-01", "2021-07-01"], "date", "category"),
        ([date(2020, 1, 1), date(2021, 7, 1), None], "date", "date32[pyarrow]"),
        ([datetime(2020, 1, day, 5, tzinfo=UTC) for day in (1, 9)], "date", object),
    ],
)
def test_a_less_usual_dtype_is_kept(values, kind, dtype):
    assert_round_trip(column(values, kind, dtype))


@pytest.mark.parametrize(
    ("first", "second", "between"),
    [
        ("2020-01-01", "2020-01-14", "2020-01-03"),
        ("01/02/2020", "14/02/2020", "03/02/2020"),
        ("2/1/2020", "2/14/2020", "2/3/2020"),
        ("1 March 2020", "14 March 2020", "3 March 2020"),
        ("2020-01-01 10:00", "2020-01-01 10:07", "2020-01-01 10:02"),
        ("2020-01-01T00:00:00Z", "2020-01-01T00:00:07Z", "2020-01-01T00:00:02Z"),
        ("2020-01-01T00:00:00.001+02:00", "2020-01-01T00:00:00.008+02:00", None),
    ],
)
def test_a_date_in_text_is_written_as_the_column_writes_it(first, second, between):
    table = column([first, second, np.nan], "date")
    assert_round_trip(table)
    assert decode(table, [2.2]) == [between or first.replace("001", "003")]


def test_a_time_that_the_clocks_skip_or_repeat_becomes_a_real_one():
    ends = pd.to_datetime(["2021-03-28 00:00", "2021-10-31 05:00"]).tz_localize("Europe/Oslo")
    times = decode(column(ends, "date"), [2, 217 * 24 + 2])
    assert [time.strftime("%d %H") for time in times] == ["28 03", "31 02"]


def test_numbers_are_clipped_and_rounded_to_the_columns_places():
    assert decode(column([-1.25, 3.5], "numeric"), [-9, 0.126, np.inf]) == [-1.25, 0.13, 3.5]
    assert decode(column([0.0, 10.0, np.nan], "numeric"), [3.6]) == [4.0]
    assert 0 < decode(column([0, 2**63 - 1], "numeric"), [1e19])[0] < 2**63


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Identity", "Independent", "CART"])
def test_three_hundred_thousand_identifiers_stay_out_of_the_model(name):
    rows = np.arange(300_000)
    real = pd.DataFrame({"id": [f"user-{row}" for row in rows], "paid": rows % 3 == 0})
    synthetic = create_synthesizer(name).fit(real).sample(1000)
    assert synthetic.id.is_unique
    assert not synthetic.id.isin(real.id).any()
    assert synthetic.paid.mean() == pytest.approx(1 / 3, abs=0.05)


def test_domains_do_not_depend_on_the_order_or_frequency_of_values():
    table = load_table(people())
    uneven = pd.concat([table.frame[::-1], *[table.frame.tail(5)] * 50], ignore_index=True)
    assert read_domains(Table(uneven, table.kinds)) == read_domains(table)


DECLARED = {
    "age": NumberDomain(low=0, high=50),
    "town": LevelDomain(levels=("Wem", "Rye", "Ely", "Ayr"), missing=True),
    "joined": DateDomain(first=datetime(2020, 1, 1), last=datetime(2030, 1, 1)),
}


def test_declared_domains_alone_decide_the_features_and_what_is_decoded(rng):
    frame = people()[list(DECLARED)]
    whole, part = Encoder(frame, DECLARED), Encoder(frame.head(1), DECLARED)
    assert whole.features == part.features
    assert whole.encode(frame)[:, 0].max() == 50
    decoded = part.decode(np.array([[0.4, 3, 1]]), rng)
    assert decoded.iloc[0].tolist() == [0, "Ayr", pd.Timestamp("2020-01-02")]


@pytest.mark.parametrize(
    ("name", "domain", "message"),
    [
        ("size", LevelDomain(levels=("small", "huge")), "cannot hold all the levels"),
        ("town", NumberDomain(low=0, high=1), "typed as numeric"),
        ("town", DECLARED["joined"], "typed as dates"),
    ],
)
def test_a_domain_that_does_not_fit_its_column_is_explained(name, domain, message):
    frame = people()[[name]]
    with pytest.raises(InputError, match=f"Column '{name}' .*{message}"):
        Encoder(frame, {name: domain}).encode(frame)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"low": 2, "high": 1}, "low must be less than high"),
        ({"levels": ["a", "a"]}, "listed twice"),
        ({"levels": ["a", None]}, "set missing to true"),
        ({"first": "2021-01-01", "last": "2020-01-01"}, "one step after first"),
        ({"first": "2020-01-01", "last": "2021-01-01", "step": 0}, "step: .*greater than 0"),
    ],
)
def test_a_domain_that_makes_no_sense_is_refused(typed, message):
    shape = next(s for s in Domain.__args__ if set(typed) <= set(s.model_fields))
    with pytest.raises(InputError, match=message):
        validate(typed, shape, "domain")


def test_pooled_levels_come_back_as_often_as_in_the_real_rows(rng):
    counts = [10, 400, 30, 500, 60]
    matrix = np.repeat(np.arange(5.0), counts)[:, None]
    pooling = Pooling(matrix, [Feature("x", levels=5)], max_levels=3)
    pooled = pooling.pool(matrix)
    assert pooling.features[0].levels == 3
    assert np.bincount(pooled[:, 0].astype(int)).tolist() == [400, 500, 100]
    restored = pooling.restore(pooled.repeat(100, axis=0), rng)[:, 0].astype(int)
    assert np.bincount(restored) / 100 == pytest.approx(counts, rel=0.1)


def test_flags_fill_gaps_with_real_values_and_restore_them(rng):
    table = load_table(people())
    encoder = encoder_of(table)
    matrix = encoder.encode(table.frame)
    filled, features = add_flags(matrix, encoder.features, rng)
    assert set(filled[:, 1]) == set(table.frame.income.dropna())
    assert not np.isnan(filled).any()
    np.testing.assert_array_equal(remove_flags(filled, features), matrix)
