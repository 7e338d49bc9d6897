"""Each synthesizer with settings that are quick, and that suit a table of a few hundred rows."""

import pytest

from synthony_eval import create_synthesizer


def slow_unless(fast, names):
    """The names as parameters of a test, all marked as slow but those in `fast`."""
    return [pytest.param(name, marks=() if name in fast else pytest.mark.slow) for name in names]


def quick(name, trained=False, epsilon=100):
    """A network takes a few steps, or if `trained` just enough to learn one plain pattern.

    At the default epsilon a small table is mostly noise, as it has to be. A larger one makes AIM
    take more rounds.
    """
    settings = {
        "steps": 300 if trained else 10,
        "trees": 10,
        "max_model_mb": 0.05,
        "epsilon": epsilon,
    }
    if trained and name == "TVAE":
        # It needs its default number of steps to tie a flag to a number.
        del settings["steps"]
    known = create_synthesizer(name).settings
    return create_synthesizer(
        name, **{key: value for key, value in settings.items() if key in known}
    )
