"""Gives a case line from an earlier release the keys that were added since. No file is changed."""

from collections.abc import Mapping
from contextlib import suppress

from synthony_eval.benchmark.benchmark import EvalCase, load_benchmark
from synthony_eval.benchmark.scorer import fill_in
from synthony_eval.benchmark.suites import SUITES
from synthony_eval.errors import InputError
from synthony_eval.runs.records import CaseResult, Header

# A leaderboard reads many runs of one suite, which is slow to load.
_loaded: dict[tuple[object, ...], dict[str, EvalCase]] = {}


def is_old(result: CaseResult) -> bool:
    """Return whether a line was written before its fold or one of today's metrics was logged."""
    stored = filter(None, (result.metrics, result.best_fixed, result.remeasure))
    return "fold" not in result.model_fields_set or any(metrics.lacks_some for metrics in stored)


def brought_up_to_date(result: CaseResult, header: Header, case: EvalCase | None) -> CaseResult:
    """Return an old line with what it lacks. Nothing that it holds is replaced.

    The agent's metrics follow from the line itself. Those of `best-fixed` and `remeasure`, and so
    skill, need the `case` from the run's suite, and stay `None` without it.
    """
    changes: dict[str, object] = {}
    if result.metrics:
        changes["metrics"] = fill_in(result.metrics, result.ranking, result.oracle)
    if result.fold is None:
        # Before folds were logged, a test split was always a single fold.
        changes["fold"] = case.fold.number if case else 0 if header.split == "test" else None
    for name in ("best_fixed", "remeasure"):
        if (stored := getattr(result, name)) and (current := case and getattr(case, name)):
            changes[name] = stored.filled_from(current)
    return result.model_copy(update=changes)


def cases_at_hand(header: Header) -> Mapping[str, EvalCase]:
    """Return a run's cases by id, or none if its suite is missing or has another hash."""
    suite = header.oracle.suite.find(SUITES)
    if not suite:
        return {}
    intents = tuple(intent.model_dump_json() for intent in header.intents)
    key = suite.path.resolve(), suite.sha256, header.oracle.sha256, header.split, intents
    if key not in _loaded:
        cases: list[EvalCase] = []
        with suppress(InputError):
            benchmark = load_benchmark(suite.path)
            if benchmark.sha256 == header.oracle.sha256:
                cases = benchmark.eval_cases(header.split, header.intents)
        _loaded[key] = {case.id: case for case in cases}
    return _loaded[key]
