import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from synthony_eval import (
    InputError,
    Synthesizer,
    SynthonyError,
    Table,
    create_synthesizer,
    load_table,
)
from synthony_eval.errors import MissingExtraError
from synthony_eval.synthesis.synthesizers.base import EncodedSynthesizer
from synthony_eval.synthesis.synthesizers.methods import (
    CANDIDATES,
    CONTROLS,
    METHODS,
    NEURAL,
    PRIVATE,
)
from synthony_eval.synthesis.synthesizers.private.private_synthesizer import PrivateSynthesizer
from tests.synthesis.synthesizers.awkward import people, related


class Model:
    pass


@dataclass(kw_only=True)
class Bootstrap(Synthesizer):
    first_rows: int = 100
    model: Model | None = None

    def _fit(self, table, rng):
        self._frame = table.frame.head(self.first_rows)

    def _sample(self, rows, rng):
        return self._frame.sample(rows, replace=True, random_state=rng, ignore_index=True)


def python(code, **env):
    root = Path(__file__).parents[3]
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=root, env=os.environ | env, text=True)


def test_a_users_class_gets_a_name_a_version_and_settings():
    model = Model()
    method = Bootstrap(first_rows=3, model=model)
    assert (method.name, method.version) == ("Bootstrap", "1")
    assert method.settings == {"first_rows": 3, "model": model}
    assert method.fit(related()).sample(50).x.nunique() == 3


def test_a_users_class_may_have_a_plain_constructor():
    class Plain(Bootstrap):
        def __init__(self):
            self.first_rows = 1

    assert Plain().fit(related()).sample(5).x.nunique() == 1


def test_sampling_with_a_seed_leaves_the_stream_where_it_was():
    plain, interrupted = (Bootstrap().fit(related(), seed=7) for _ in range(2))
    assert_frame_equal(plain.sample(9), interrupted.sample(9))
    interrupted.sample(9, seed=1)
    assert_frame_equal(plain.sample(9), interrupted.sample(9))


def test_a_fit_that_fails_leaves_nothing_to_sample():
    method = create_synthesizer("CART").fit(related())
    with pytest.raises(InputError, match="nested"):
        method.fit(Table(pd.DataFrame({"x": [[1], [2]]}), {"x": "categorical"}))
    with pytest.raises(InputError, match="Call fit"):
        method.sample(1)


@pytest.mark.parametrize("bad", [-1, 2.5, "3", True])
def test_rows_and_seeds_must_be_whole_numbers(bad):
    method = Bootstrap().fit(related(), seed=np.int64(3))
    with pytest.raises(InputError, match="rows must be a whole number"):
        method.sample(bad)
    with pytest.raises(InputError, match="seed must be a whole number"):
        method.sample(1, seed=bad)
    with pytest.raises(InputError, match="seed must be a whole number"):
        method.fit(related(), seed=bad)


def test_only_a_table_can_be_fitted():
    with pytest.raises(InputError, match="a Table or a DataFrame"):
        Bootstrap().fit("adult.csv")


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("cort", {}, "Did you mean 'CART'"),
        ("CART", {"minleaf": 3}, "Did you mean 'min_leaf'"),
        ("CART", {"min_leaf": 0}, "CART, setting 'min_leaf'.*greater than 0"),
        ("smote", {"neighbours": "many"}, "SMOTE, setting 'neighbours'.*integer"),
        ("Identity", {"noise": 1}, "has no settings"),
    ],
)
def test_a_bad_name_or_setting_is_explained(name, settings, message):
    with pytest.raises(InputError, match=message):
        create_synthesizer(name, **settings)


def test_there_are_ten_candidates_and_two_controls_named_in_any_case():
    assert (len(CANDIDATES), CONTROLS) == (10, ("Identity", "Independent"))
    assert create_synthesizer("bayesiannetwork").name == "BayesianNetwork"


@pytest.mark.slow
@pytest.mark.parametrize("name", METHODS)
def test_a_declaration_agrees_with_its_class(name):
    method = create_synthesizer(name)
    assert (name in PRIVATE) == isinstance(method, PrivateSynthesizer)
    assert (name in NEURAL) == ({"steps", "device"} <= set(method.settings))


def test_only_the_networks_need_the_extra(monkeypatch):
    monkeypatch.setattr("synthony_eval.errors.find_spec", lambda module: None)
    for name in ("AutoDiff", "NFlow", "TabDDPM", "TVAE"):
        with pytest.raises(MissingExtraError, match=rf"{name} needs the \[synth\] extra"):
            create_synthesizer(name)
    assert create_synthesizer("SMOTE").name == "SMOTE"


def test_listing_the_methods_imports_nothing_heavy():
    loaded = python(
        "import sys, synthony_eval.synthesis.synthesizers.methods; print(*sys.modules)"
    ).split()
    assert not {"numpy", "pandas", "sklearn", "torch"} & set(loaded)


@pytest.mark.slow
def test_the_output_does_not_depend_on_the_hash_seed():
    code = """
from tests.synthesis.synthesizers.awkward import people
from tests.synthesis.synthesizers.quick import quick
for name in ("AIM", "ARF", "BayesianNetwork", "CART", "DPCART", "SMOTE"):
    print(quick(name, epsilon=10).fit(people(150).iloc[:, :11], seed=0).sample(20).to_csv())
"""
    first, second = (python(code, PYTHONHASHSEED=seed, PYTHONWARNINGS="ignore") for seed in "12")
    assert first == second


def test_a_model_that_draws_nan_fails_instead_of_returning_gaps():
    class Diverged(EncodedSynthesizer):
        flags_missing = True

        def _learn(self, matrix, features, rng):
            self._row = matrix[:1] * [1, np.nan]

        def _draw(self, rows, rng):
            return self._row.repeat(rows, axis=0)

    with pytest.raises(SynthonyError, match="Diverged drew nan for column 'income'"):
        Diverged().fit(people()[["income"]]).sample(3)


@pytest.mark.slow
def test_a_method_is_told_where_the_target_is_among_its_features():
    class Looks(EncodedSynthesizer):
        flags_missing = True

        def _learn(self, matrix, features, rng):
            self.target = features[self._target].name

        def _draw(self, rows, rng):
            raise NotImplementedError

    for target in ("income", "member", "children", "town"):
        assert Looks().fit(load_table(people(), target=target)).target == target
