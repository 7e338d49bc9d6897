"""What a reader of `diagnose` or `compare` must know of a run before acting on its figures."""

from collections.abc import Iterator

from synthony_eval.agents.tuning_record import tuned_on
from synthony_eval.leaderboards.audit import signs_of_editing
from synthony_eval.runs.run_file import Run

TRAIN_SPLIT = "--suite standard --split train"
"""Where to work on a prompt. No hint may send that work to a test table."""


def caveats(run: Run, name: str) -> Iterator[str]:
    """Yield a sentence for each reason to doubt a run's figures. `name` begins the sentence."""
    if not (summary := run.summary).complete:
        yield f"{name} is incomplete: {summary.finished} of {summary.cases} are finished."
    if signs := signs_of_editing(run.path):
        yield f"{name} seems to have been edited. {signs[0]}"
    tuned = tuned_on(run.header.prompt.text) if run.header.prompt else ()
    if any(result.family in tuned for result in run.results):
        yield f"{name} has a prompt that was tuned on these tables, so its figures are too good."
