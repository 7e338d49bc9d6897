"""`score`: scores rankings that were made elsewhere, or those of a run file again."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import PositiveInt

from synthony_eval.agents.reply_reader import read_names
from synthony_eval.benchmark.benchmark import EvalCase, choose_cases, load_benchmark
from synthony_eval.benchmark.cases import Solution
from synthony_eval.benchmark.intents import find_intent
from synthony_eval.benchmark.scorer import Metrics, score_ranking, summarise
from synthony_eval.benchmark.suites import find_suite
from synthony_eval.errors import InputError, check_known
from synthony_eval.files.documents import names_from, read_document, validate
from synthony_eval.files.resources import YAML, Resource, read_file
from synthony_eval.reports.parts import Bullets, Column, Report, Sentence, Table
from synthony_eval.reports.reportable import Reportable
from synthony_eval.runs.experiment import as_list
from synthony_eval.runs.run_file import Run, read_run
from synthony_eval.runs.run_lines import read_header
from synthony_eval.runs.run_search import open_run

Rankings = str | Path | Mapping[str, Sequence[str] | None]
"""`{"table/intent": [names]}`, or a JSON file of that."""
T = TypeVar("T")

_FORM = 'The form is {"table/intent": [names]}.'


@dataclass(frozen=True, repr=False)
class Scorecard(Reportable):
    """The mean metrics of a set of rankings."""

    cases: int
    failed: int
    complete: bool
    """False for a run file with cases still to be asked."""
    metrics: dict[str, float | None]
    faults: dict[str, str]
    """Why each failed case has no valid ranking."""

    def report(self) -> Report:
        rows = [[name, f"{mean:.4f}"] for name, mean in self.metrics.items() if mean is not None]
        parts: list[Table | Sentence | Bullets] = [
            Table(["Metric", Column("Mean", figure=True)], rows),
            Sentence(f"{self.cases} cases, {self.failed} with no valid ranking."),
            Bullets([f"{case}: {fault}" for case, fault in self.faults.items()]),
        ]
        return Report(parts, title="Scores")


@dataclass(frozen=True)
class _AnswerKey:
    """What one case is scored against."""

    solution: Solution
    best_fixed: Metrics | None = None


def score(
    predictions: Rankings | Run,
    *,
    gold: Rankings | None = None,
    suite: str | Path | None = None,
    split: str | None = None,
    intent: str | Iterable[str] | None = None,
    case: str | Iterable[str] | None = None,
    table: str | Iterable[str] | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> Scorecard:
    """Score rankings against `gold` ones, or against a suite's oracle.

    A case with no prediction, or with anything but a full ranking, fails and stays in the
    denominator. A run file is scored against the oracle that it holds, unless another is given.

    Args:
        predictions: `{"table/intent": [names, best first]}`, a JSON file of that, or a run, which
            may be given by a name such as `latest`.
        gold: The right rankings, in the same form, in place of a suite.
        suite: A suite's name or file. By default `paper`, `standard` or `extended`, by its tables.
        split: By default, the smallest one that has the predictions' tables.
        intent: One intent or several. By default, the suite's and the predictions'.
        case: Only these cases, as in `run`.
        table: Only the cases of these tables, as in `run`.
        sample: Only the cases that `run` draws with this `sample` and `seed`.
        seed: The seed of the sample.

    Raises:
        InputError: A file cannot be read, or names a case that is not among those to score.
    """
    sample = None if sample is None else validate(sample, PositiveInt, "sample")
    choosing = {"split": split, "intent": intent, "case": case, "table": table, "sample": sample}
    flags = [f"--{name}" for name, value in choosing.items() if value]
    if gold is not None and (extra := ["--suite"] * bool(suite) + flags):
        raise InputError(f"--gold says which cases there are. Leave out {', '.join(extra)}.")
    source = predictions.path if isinstance(predictions, Run) else predictions
    if not isinstance(source, Mapping) and (run := _run_named(source)):
        if flags:
            raise InputError(f"A run file says which cases it has. Leave out {', '.join(flags)}.")
        return _score_run(run, gold, suite)

    given, label, file = _read(source, dict[str, Any], "The predictions")
    keys = None if gold is None else _gold_keys(gold)
    with names_from(file):
        if keys is None:
            given = _by_case_id(given, label)
            cases = _suite_cases(suite, split, as_list(intent), given)
            chosen = choose_cases(
                cases, sample=sample, seed=seed, case_ids=as_list(case), tables=as_list(table)
            )
            keys = _keys_of(chosen)
            left_out = {case.id for case in cases} - keys.keys()
            given = {name: ranking for name, ranking in given.items() if name not in left_out}
        return _scorecard([(name, given.get(name)) for name in keys | given], keys, complete=True)


def _score_run(run: Run, gold: Rankings | None, suite: str | Path | None) -> Scorecard:
    header = run.header
    results = [result for result in run.results if result.metrics]
    if gold is not None:
        keys = _gold_keys(gold)
    elif suite:
        names = [intent.name for intent in header.intents]
        cases = _suite_cases(suite, header.split, names, header.case_ids)
        keys = _keys_of(cases)
    else:
        keys = {result.case: _AnswerKey(result.oracle, result.best_fixed) for result in results}
    answers = [(result.case, result.ranking) for result in results]
    if not (header.is_subset or run.summary.dropped):
        answers += [(case, None) for case in keys if case not in header.case_ids]
    return _scorecard(answers, keys, complete=run.summary.complete)


def _scorecard(
    answers: list[tuple[str, Any]], keys: Mapping[str, _AnswerKey], *, complete: bool
) -> Scorecard:
    metrics, faults, failed = [], {}, 0
    for case, names in answers:
        check_known("case", keys, case)
        solution = keys[case].solution
        parsed = read_names(names, solution.ranking)
        metrics.append(score_ranking(parsed.ranking, solution))
        if not parsed.ranking:
            failed += 1
            faults[case] = "No ranking was given." if names is None else str(parsed.fault)
    summary = summarise(metrics, [keys[case].best_fixed for case, _ in answers])
    return Scorecard(len(answers), failed, complete, summary, faults)


def _gold_keys(gold: Rankings) -> dict[str, _AnswerKey]:
    rankings, label, _ = _read(gold, dict[str, tuple[str, ...]], "The gold rankings")
    for case, ranking in rankings.items():
        if len(ranking) < 2 or len(set(ranking)) < len(ranking):
            raise InputError(f"{label}: the ranking of {case} must name two or more, each once.")
    return {case: _AnswerKey(Solution(ranking=ranking)) for case, ranking in rankings.items()}


def _by_case_id(given: Mapping[str, object], label: str) -> dict[str, object]:
    """Respell each key as its case's id, since weights can be typed in any order."""
    renamed = {}
    for key, names in given.items():
        table, _, intent = key.rpartition("/")
        if not table:
            raise InputError(f"{label}: the key {key!r} is not of the form table/intent. {_FORM}")
        case = f"{table}/{find_intent(intent).name}" if "=" in intent else key
        if case in renamed:
            raise InputError(f"{label}: the case {case} is given twice. Keep one.")
        renamed[case] = names
    return renamed


def _suite_cases(
    suite: str | Path | None, split: str | None, intents: Sequence[str], cases: Iterable[str]
) -> list[EvalCase]:
    """Return the cases of a split: by default the smallest one that has these cases' tables."""
    named = [case.rpartition("/") for case in cases]
    tables = {table for table, _, _ in named}
    if not suite:
        # Of suites that know equally many of the tables, the smallest comes first.
        names = ("paper", "standard", "extended")
        suite = max(names, key=lambda name: len(tables & set(find_suite(name)[0].all_tables)))
    benchmark = load_benchmark(suite)
    definition = benchmark.suite
    chosen = benchmark.intents(intents or [*definition.intents, *(name for _, _, name in named)])
    return benchmark.eval_cases(definition.split(split or definition.split_of(tables)), chosen)


def _keys_of(cases: Iterable[EvalCase]) -> dict[str, _AnswerKey]:
    return {case.id: _AnswerKey(case.solution, case.best_fixed) for case in cases}


def _read(source: Rankings, shape: type[T], label: str) -> tuple[T, str, Resource | None]:
    """Return the rankings, what messages call them, and their file."""
    if isinstance(source, Mapping):
        rankings, file = validate(source, shape, label), None
    else:
        file = read_file(source)
        rankings, label = read_document(file, shape), file.label
    if not rankings:
        raise InputError(f"{label}: there is no case. {_FORM}")
    return rankings, label, file


def _run_named(source: str | Path) -> Run | None:
    """Open the run that this stands for, or return `None` if it is a file of predictions."""
    path = Path(source)
    if not path.exists() or path.is_dir():
        return None if path.suffix.lower() in (".json", *YAML) else open_run(source)
    try:
        read_header(path)
    except InputError:
        if path.suffix.lower() != ".jsonl":
            return None
    return read_run(path)
