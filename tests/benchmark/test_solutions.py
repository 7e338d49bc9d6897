import pytest

from synthony_eval import InputError
from synthony_eval.benchmark.cases import Measurement
from synthony_eval.benchmark.intents import find_intent
from synthony_eval.benchmark.solutions import remeasure, solve


def measured(**scores):
    """Each score as one value or one a seed. The rest are 0.5."""
    scores = dict.fromkeys(("shapes", "pairs", "utility", "privacy"), 0.5) | scores
    columns = {k: v if isinstance(v, list) else [v] * 3 for k, v in scores.items()}
    return Measurement(tuple({k: v[seed] for k, v in columns.items()} for seed in range(3)), {}, 1)


def test_an_exact_tie_goes_by_the_other_scores_and_not_by_name():
    for strong, weak in ("ab", "ba"):
        table = {weak: measured(utility=0.0, pairs=0.2), strong: measured(utility=0.0, pairs=0.9)}
        assert solve(table, find_intent("utility")).ranking == (strong, weak)


def test_privacy_above_one_orders_that_intent_but_earns_nothing_more():
    table = {"lucky": measured(privacy=1.2), "useful": measured(privacy=1.0, utility=0.6)}
    privacy = solve(table, find_intent("privacy"))
    assert privacy.ranking == ("lucky", "useful")
    assert privacy.scores == {"lucky": 1.0, "useful": 1.0}
    assert solve(table, find_intent("privacy=5,utility=1")).ranking == ("useful", "lucky")


def test_contenders_are_those_that_the_seeds_cannot_tell_from_the_best():
    table = {
        "best": measured(shapes=[0.90, 0.80, 0.85]),
        "close": measured(shapes=[0.88, 0.83, 0.83]),
        "behind": measured(shapes=[0.84, 0.75, 0.77]),
        "far but erratic": measured(shapes=[0.89, 0.1, 0.84]),
    }
    assert solve(table, find_intent("fidelity")).contenders == ("best", "close")


def test_remeasure_scores_each_seed_against_the_others():
    table = {"a": measured(shapes=[0.9, 0.9, 0.5]), "b": measured(shapes=0.6)}
    assert remeasure(table, find_intent("fidelity")).top1_accuracy == pytest.approx(2 / 3)


def test_a_users_intents_add_to_the_built_in_ones(tmp_path):
    (tmp_path / "registry").mkdir()
    mine = "intents: {mine: {description: Mine., weights: {pairs: 1, privacy: 3}}}"
    (tmp_path / "registry/intents.yaml").write_text(mine)
    assert find_intent("mine").weights == {"pairs": 1, "privacy": 3}
    assert find_intent("fidelity").weights == {"shapes": 1}


def test_weights_have_one_name_however_they_are_typed():
    assert find_intent("privacy = 2.0, fidelity=1, pairs=0") == find_intent("shapes=1,privacy=2")


def test_a_floor_costs_its_shortfall_in_each_seed():
    table = {
        "steady": measured(utility=0.6, privacy=0.8),
        "erratic": measured(utility=0.65, privacy=[0.5, 1.0, 1.3]),
    }
    for name in ("private-utility", "utility=1,privacy>=0.8", " privacy ≥ .80, utility = 1"):
        solution = solve(table, find_intent(name))
        assert solution.ranking == ("steady", "erratic")
        assert solution.scores == pytest.approx({"steady": 0.6, "erratic": 0.55})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("privcy", "Did you mean 'privacy'"),
        ("privacy=0", "above 0"),
        ("privacy=-1", "greater than or equal to 0"),
        ("privacy=nan", "finite"),
        ("privacy=1,utility", "valid number"),
        ("speed=1", "Unknown score"),
        ("shapes=1,fidelity=2", "twice"),
        ("privacy>=0.8", "at least one weight"),
        ("utility=1,privacy>=80", "less than or equal to 1"),
        ("utility=1,privacy<0.8", "a floor as privacy>=0.8"),
        ("private-utility=1", "Unknown score"),
    ],
)
def test_a_bad_intent_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        find_intent(text)
