"""What a reader must know before believing a run's figures."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from synthony_eval.agents.prompts import tuned_on
from synthony_eval.leaderboards.audit import edited_runs
from synthony_eval.leaderboards.usage import RunUsage, served_models
from synthony_eval.runs.run_file import Run

TRAIN_SPLIT = "--suite standard --split train"
"""Where to work on a prompt. No hint may send that work to a test table."""


def is_tuned_on_its_tables(run: Run) -> bool:
    """Return whether a run's prompt learned from the answers of a table that the run asks."""
    tuned = tuned_on(run.header.prompt.text) if run.header.prompt else ()
    return bool(tuned) and any(result.family in tuned for result in run.results)


def advantages(run: Run) -> list[str]:
    """Return the marks of a run that may know the answers. Its lead is never told without them."""
    applies = {"outside": run.header.outside, "tuned on these tables": is_tuned_on_its_tables(run)}
    return [mark for mark in applies if applies[mark]]


def caveats(run: Run, name: str) -> Iterator[str]:
    """Yield a sentence for each reason to distrust a run's figures. `name` begins the sentence."""
    if not (summary := run.summary).complete:
        yield f"{name} is incomplete: {summary.finished} of {summary.cases} are finished."
    if summary.dropped:
        yield f"{name} was dropped from a race after {summary.finished} of {summary.cases} cases."
    for sign in edited_runs([run]).values():
        yield f"{name} seems to have been edited. {sign}"
    if is_tuned_on_its_tables(run):
        yield f"{name} has a prompt that was tuned on these tables, so its figures are too good."
    if RunUsage(run).mixed_formats:
        yield f"{name} mixes reply formats: only some of its cases had a schema or a grammar."


def changed_models(runs: Iterable[Run]) -> list[str]:
    """Return a sentence for each model name and address whose server changed its model."""
    served: dict[tuple[str, str | None], dict[str, str]] = defaultdict(dict)
    for run in sorted(runs, key=lambda run: run.date):
        if model := run.header.model:
            for name in served_models(run):
                served[model.name, model.api_base].setdefault(name, run.date[:10])
    return [
        f"The model behind {asked} changed. The server reported "
        + ", then ".join(f"{name} on {day}" for name, day in names.items())
        + "."
        for (asked, _), names in served.items()
        if len(names) > 1
    ]
