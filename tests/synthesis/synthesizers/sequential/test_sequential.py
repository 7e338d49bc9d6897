"""Order, predictors and proper synthesis, and the codes that name them."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from synthony_eval import InputError, create_synthesizer
from synthony_eval.synthesis.synthesizers.encoding.features import Feature
from synthony_eval.synthesis.synthesizers.sequential.sequential_synthesizer import visit_order
from tests.synthesis.synthesizers.awkward import people, related

STEMS = ["P", "D", "CP", "CC"]


def three_alike(rows=600):
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(rows, 1))
    return pd.DataFrame(shared + rng.normal(0, 0.5, (rows, 3)), columns=list("abc"))


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("original", "abcde"),
        ("opposite", "edcba"),
        ("most-levels-first", "cebad"),
        ("most-levels-last", "dabec"),
        (("d", "b"), "dbace"),
    ],
)
def test_columns_are_visited_in_the_order_asked_for(order, expected):
    features = [Feature(*pair) for pair in zip("abcde", [0, 2, 7, 0, 7], strict=True)]
    assert "".join("abcde"[place] for place in visit_order(order, features)) == expected


@pytest.mark.parametrize("stem", STEMS)
def test_an_order_models_the_table_as_if_its_columns_stood_in_that_order(stem):
    real = three_alike()
    moved = create_synthesizer(stem).fit(real[["c", "b", "a"]]).sample(50)
    for code, settings in (("O", {}), ("V", {"order": ["c", "b"]})):
        synthetic = create_synthesizer(stem + code, **settings).fit(real).sample(50)
        assert_frame_equal(synthetic, moved[["a", "b", "c"]])


@pytest.mark.parametrize("stem", STEMS)
@pytest.mark.parametrize("predictors", [{"b": [], "c": ["a"]}, {"a": ["c"], "b": [], "c": []}])
def test_only_partners_stay_related_whichever_of_them_lists_the_other(stem, predictors):
    method = create_synthesizer(f"{stem}Se", predictors=predictors)
    correlations = method.fit(three_alike()).sample(3000).corr()
    assert correlations.a.c > 0.7
    assert max(abs(correlations.a.b), abs(correlations.b.c)) < 0.07


def test_a_column_without_a_list_keeps_all_its_predictors():
    correlations = (
        create_synthesizer("PSe", predictors={"c": []}).fit(three_alike()).sample(3000).corr()
    )
    assert correlations.a.b > 0.7
    assert abs(correlations.a.c) < 0.07


def test_without_lists_the_related_columns_are_partners():
    real = related(2000)
    listed = {"group": ["x", "y"], "x": ["y"], "y": [], "noise": []}
    by_rule = create_synthesizer("DSe").fit(real).sample(100)
    by_list = create_synthesizer("DSe", predictors=listed).fit(real).sample(100)
    assert_frame_equal(by_rule, by_list)
    assert not by_rule.equals(create_synthesizer("D").fit(real).sample(100))


@pytest.mark.slow
@pytest.mark.parametrize("stem", STEMS)
def test_proper_releases_vary_about_twice_as_much(stem):
    real = related(200)[["noise", "x"]]

    def variances(code):
        method = create_synthesizer(code).fit(real)
        releases = (method.sample(200) for _ in range(150))
        return np.var(
            [[(release.noise == "p").mean(), release.x.mean()] for release in releases], axis=0
        )

    assert variances(f"{stem}T") / variances(stem) == pytest.approx([2, 2], abs=0.8)


def test_settings_may_name_identifiers_constants_and_numbered_columns():
    method = create_synthesizer("DVSe", order=["email", "rate"], predictors={"age": ["country"]})
    assert len(method.fit(people(100)).sample(5)) == 5
    unnamed = three_alike().set_axis([0, 1, 2], axis=1)
    assert len(create_synthesizer("PV", order=unnamed.columns[::-1]).fit(unnamed).sample(5)) == 5


@pytest.mark.parametrize(
    ("code", "name", "settings"),
    [
        ("D", "CART", {}),
        ("pot", "Parametric", {"order": "opposite", "proper": True}),
        ("DH", "CART", {"order": "most-levels-first"}),
        ("PLSe", "Parametric", {"order": "most-levels-last", "predictors": "related"}),
        ("CCT", "SaturatedCART", {"proper": True}),
        ("CP", "SaturatedPMM", {}),
        ("S", "Independent", {}),
        ("Sample", "Independent", {}),
    ],
)
def test_a_code_is_a_method_with_settings_under_its_own_name(code, name, settings):
    coded, plain = create_synthesizer(code), create_synthesizer(name, **settings)
    assert (type(coded), coded.settings) == (type(plain), plain.settings)
    assert (coded.name.lower(), plain.name) == (code.lower(), name)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("DV", {}, "--order A,B,C"),
        ("DV", {"order": "opposite"}, "your own order"),
        ("DO", {"order": ["x"]}, "already sets 'order'.*code with V"),
        ("D", {"proper": True}, "code with T, or name CART"),
        ("P", {"predictors": {}}, "code with Se"),
        ("DTO", {}, "such as DOT"),
        ("CART", {"order": "reversed"}, "one of original, opposite"),
        ("CART", {"order": {"x", "y"}}, "a list of columns"),
        ("CART", {"order": []}, "at least one column"),
        ("CART", {"order": ["x", "x"]}, "'x' is listed twice"),
        ("CART", {"predictors": {"x": "y"}}, "a list of partners"),
        ("DV", {"order": ["grup"]}, "Did you mean 'group'"),
        ("CCSe", {"predictors": {"x": ["z"]}}, "CCSe's settings 'z'"),
        ("CP", {"donors": 0}, "greater than 0"),
    ],
)
def test_a_bad_code_order_or_list_of_partners_is_explained(name, settings, message):
    with pytest.raises(InputError, match=message):
        create_synthesizer(name, **settings).fit(related(50))
