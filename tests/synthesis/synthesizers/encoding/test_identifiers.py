"""The stand-ins that replace identifiers."""

from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from synthony_eval import InputError, Table, create_synthesizer

pytestmark = pytest.mark.filterwarnings("error")

_rng = np.random.default_rng(0)
NAMES = ["ann", "bob", "carla", "dmitri", "eve", "farouk", "grace", "hal", "ines", "jo"]


def stand_ins(values, rows=None, dtype=None, method="Independent", **settings):
    table = Table(pd.DataFrame({"x": pd.Series(values, dtype=dtype)}), {"x": "identifier"})
    new = create_synthesizer(method, **settings).fit(table, seed=0).sample(rows or len(values)).x
    assert new.is_unique
    assert new.notna().all()
    return new


@pytest.mark.parametrize(
    ("values", "shape"),
    [
        ([f"P-{n:05}" for n in range(1, 301)], r"P-00\d{3}"),
        ([f"P{n}" for n in range(1, 121)], r"P\d{2,3}"),
        ([f"row {n}" for n in range(4)], r"row \d"),
        ([f"+4420555{n:03}" for n in range(600)], r"\+442055\d{4}"),
        ([str(n) for n in _rng.integers(4 * 10**15, 5 * 10**15, 200)], r"4\d{15}"),
        (
            [str(UUID(bytes=_rng.bytes(16), version=4)) for _ in range(100)],
            r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}",
        ),
        ([f"{a}.{b}@clinic.org" for a in NAMES for b in NAMES], r"[a-z]+\.[a-z]+@clinic\.org"),
        ([f"{name}@clinic.org" for name in NAMES], r"[a-z]+@clinic\.org"),
        ([f"{a.title()} {b.title()}é" for a in NAMES for b in NAMES], r"[A-Z][a-z]+ [A-Z][a-z]+é"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
@pytest.mark.parametrize("method", ["Independent", "Identity"])
def test_a_stand_in_has_the_shape_of_the_real_identifiers_and_is_none_of_them(
    values, shape, method
):
    new = stand_ins(values, method=method)
    assert new.str.fullmatch(shape).all()
    assert not new.isin(values).any()


def test_several_shapes_come_as_often_as_in_the_real_column():
    values = [f"AB-{n:06}" for n in range(0, 3 * 10**5, 1000)] + [
        f"{n}/7" for n in range(1000, 9000, 80)
    ]
    assert stand_ins(values, 800).str.startswith("AB-").mean() == pytest.approx(0.75, abs=0.05)


def test_a_shape_that_runs_out_grows_by_a_digit():
    new = stand_ins([f"P{n:03}" for n in range(500)], 3000)
    assert new.str.fullmatch(r"P\d{3,4}").all()
    assert new.str.len().value_counts()[4] == 500


def test_nothing_that_only_a_few_people_share_comes_through():
    common = [f"{n:05}" for n in range(10_000, 90_000, 800)]
    new = stand_ins([*common, "Featherstone, A", "Featherstone, B", "Featherstone, C"], 500)
    assert new.str.fullmatch(r"\d{5}").all()
    alone = stand_ins(["Featherstone, A", "Featherstone, B", "Montgomery-Smythe"], 200)
    assert not alone.str.contains("Feather").any()


def test_no_stand_in_would_be_read_as_a_missing_value():
    assert "NA" not in set(stand_ins([a + b for a in "AMZ" for b in "ACNXZ"], 700))


@given(st.lists(st.text(max_size=4) | st.none(), min_size=1), st.integers(1, 40))
def test_any_text_gets_stand_ins(values, rows):
    assert not stand_ins(values, rows, object).isin(values).any()


def test_numbers_count_on_unless_that_would_add_a_digit():
    assert stand_ins(range(1001, 1101)).tolist() == list(range(1101, 1201))
    values = [*range(100_000, 999_999, 5000), 999_990]
    new = stand_ins(values)
    assert new.between(100_000, 999_999).all()
    assert not new.isin(values).any()


@pytest.mark.parametrize("dtype", ["int8", "Int64", "float64", "string", "category"])
def test_stand_ins_avoid_the_real_identifiers_in_any_dtype(dtype):
    new = stand_ins(list(range(100)), dtype=dtype)
    assert (new.dtype.name, len(new)) == (dtype, 100)
    assert not set(map(int, new)) & set(range(100))


def test_a_dtype_with_no_room_for_stand_ins_is_explained():
    with pytest.raises(InputError, match="no room for 200 new ones"):
        stand_ins(list(range(200)), dtype="uint8")


def test_a_private_method_takes_the_shape_from_a_declared_pattern_and_not_from_the_rows():
    settings = {"rows": 50, "method": "DPCART", "domain": {"x": {"pattern": "P-??###"}}}
    new = stand_ins(["a1", "b2"], **settings)
    assert new.str.fullmatch(r"P-[A-Z]{2}\d{3}").all()
    assert new.equals(stand_ins(list(new), **settings))


def test_a_private_method_shows_nothing_of_undeclared_identifiers_but_a_range():
    settings = {"rows": 400, "method": "DPCART"}
    clinic, other = ([f"{n:03}@{host}" for n in range(60)] for host in ("hiv.org", "a.example"))
    for first, second in ((clinic, other), (list(range(101, 1000, 2)), [101, 500, 999])):
        with pytest.warns(UserWarning, match="outside its privacy guarantee"):
            assert stand_ins(first, **settings).equals(stand_ins(second, **settings))


def test_the_shape_of_identifiers_changes_no_draw_of_another_column():
    def second_sample(shape):
        frame = pd.DataFrame({"id": [shape.format(n) for n in range(60)], "x": np.arange(60) % 7})
        method = create_synthesizer("Independent").fit(frame)
        method.sample(30)
        return method.sample(30).x

    assert second_sample("P{}").equals(second_sample("{:08}@clinic.org"))
