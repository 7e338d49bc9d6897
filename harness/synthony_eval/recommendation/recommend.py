"""`recommend`: rank the synthesizers for a user's table, from the benchmark's measurements."""

import asyncio
import logging
from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

import cloudpickle
from pydantic import PositiveFloat

from synthony_eval.agents.learned import Forecaster, Learned
from synthony_eval.agents.pilot import Posterior, failed_candidates
from synthony_eval.agents.protocol import Agent, Answer, ask
from synthony_eval.agents.spec import AgentLike, AgentSpec, NoModel, load_agent
from synthony_eval.benchmark.benchmark import load_benchmark
from synthony_eval.benchmark.cases import Case, SolvedCase, TrialResult, shuffled
from synthony_eval.benchmark.intents import Intent, find_intent
from synthony_eval.errors import InputError, SynthonyError
from synthony_eval.files.documents import validate
from synthony_eval.llm.cache import ReplyCache
from synthony_eval.llm.client import Client, ClientEvent
from synthony_eval.llm.settings import ModelSettings
from synthony_eval.recommendation.forecasts import (
    candidate_forecasts,
    expected_seconds,
    notes_for,
    synthesize_arguments,
    tied_groups,
    too_slow,
    warnings_for,
    without_dp,
)
from synthony_eval.recommendation.recommendation import Recommendation, SimilarTable
from synthony_eval.reports.console import show_log
from synthony_eval.runs.event_loop import wait_for
from synthony_eval.runs.experiment import (
    DEFAULT_LLM_AGENT,
    ModelLike,
    check_model_options,
    configure,
)
from synthony_eval.runs.run_plan import SampledModel
from synthony_eval.synthesis.oracle.cell_jobs import plan_trials
from synthony_eval.synthesis.oracle.cells import Size
from synthony_eval.synthesis.oracle.holdout import HELD_OUT_SHARE, cut
from synthony_eval.synthesis.oracle.measure import check_measurable
from synthony_eval.synthesis.protection.people import find_people
from synthony_eval.synthesis.scores.definitions import Score
from synthony_eval.synthesis.synthesizers.methods import create_synthesizer, is_installed
from synthony_eval.synthesis.tables.load import Source, load_table
from synthony_eval.synthesis.tables.stress import profile
from synthony_eval.synthesis.tables.table import Table
from synthony_eval.synthesis.workers.job import Limits
from synthony_eval.synthesis.workers.pool import WorkerPool

logger = logging.getLogger(__name__)

_SIMILAR_TABLES = 3
_TRIAL_LIMITS = Limits(seconds=600, memory_mb=4096)
# An extreme is some row's value, and so is the mean of a constant column.
_HIDDEN_FIGURES = dict.fromkeys(("mean", "sd", "min", "max"))


def recommend(
    table: Source,
    intent: str | Mapping[Score, float] = "balanced",
    *,
    target: str | None = None,
    data_dir: str | Path | None = None,
    pilot: bool = False,
    require_dp: bool = False,
    time_limit: float | None = None,
    agent: AgentLike | None = None,
    model: ModelLike | None = None,
    share_column_names: bool = False,
    suite: str | Path = "extended",
    progress: bool = True,
    **options: Any,
) -> Recommendation:
    """Rank the synthesizers for a table, and say why.

    The agent is told no value of the table.

    Args:
        table: A file, a name in the catalogue, a DataFrame or a `Table`.
        intent: A name, a mapping of weights, or text such as `utility=1,privacy>=0.8`.
        target: The column that `utility` predicts.
        data_dir: A folder that holds the catalogue's files.
        pilot: Whether to run quick trials on the table first.
        require_dp: Whether to rule out the synthesizers without differential privacy.
        time_limit: Rules out those that are expected to need more CPU seconds.
        agent: The agent that ranks. By default `learned`, or `briefed` if there is a model.
        model: The agent's model, with `options` such as `api_base`.
        share_column_names: Whether the agent sees the columns' names, or only their numbers.
        suite: The suite to learn from.
        progress: Whether to show each trial on stderr as it ends.

    Raises:
        InputError: The table or an argument cannot be used, or every synthesizer is ruled out.
        SynthonyError: The agent gave no ranking.
    """
    aim = find_intent(intent if isinstance(intent, str) else _as_typed(intent))
    if time_limit is not None:
        time_limit = validate(time_limit, PositiveFloat, "time limit")
    spec, settings = _choose_agent(agent, model, pilot, options)
    typed = load_table(table, target=target, data_dir=data_dir)
    if spec.runs_trials and typed.target is None and "utility" in aim.weights | aim.floors:
        raise InputError("Trials of utility need a column to predict. Name one with --target.")
    # The benchmark knows tables of its own size only.
    sample, whole = cut(typed), profile(typed)
    check_measurable(sample if spec.runs_trials else typed)
    seen = whole if sample is typed else profile(sample)

    training = _training(suite, typed, aim, trials=spec.runs_trials)
    candidates = sorted(training[0].measurements)
    excluded = without_dp(candidates) if require_dp else {}
    allowed = [name for name in candidates if name not in excluded]
    with show_log(progress), closing(_LiveTrials(sample)) as trials:
        client = Client(settings, cache=ReplyCache(), on_event=_log_event) if settings else None
        # The suite may be the user's own, and its tables as private as this one.
        examples = [
            replace(example, case=_disclosed(example.case, names=share_column_names))
            for example in training
        ]
        built = spec.build(examples, allowed, SampledModel(client) if client else NoModel(), trials)
        by_forecast = isinstance(built, Learned)
        forecaster = built.forecaster if isinstance(built, Learned) else Forecaster(training)
        prior = forecaster.forecast(seen)
        longer = whole.rows / (seen.rows * (1 - HELD_OUT_SHARE))
        wider = max(whole.columns / max(example.case.profile.columns for example in training), 1)
        seconds = expected_seconds(prior, longer, wider)
        if time_limit is not None:
            excluded |= too_slow(allowed, seconds, time_limit)
        case = Case(seen, aim, shuffled(set(allowed) - excluded.keys(), "recommend"), seed=0)
        answer = wait_for(_ask(built, _disclosed(case, names=share_column_names), client, excluded))
    if not answer.ranking:
        raise SynthonyError(f"{spec.name} gave no ranking. {answer.error}")

    results = tuple(trials.results.values())
    forecast = Posterior(prior, results).forecast
    by_name = {example.table: example for example in training}
    similar = [by_name[name] for name in forecaster.nearest(seen)]
    groups = [[name] for name in answer.ranking]
    if by_forecast:
        sound = [name for name in answer.ranking if name not in failed_candidates(results)]
        groups = tied_groups(sound, forecast, aim, similar) + groups[len(sound) :]
    ranked = candidate_forecasts(groups, forecast, aim, seconds)
    people = find_people(typed)
    warnings = warnings_for(typed, people, aim, ranked[0], forecaster.unusual_features(whole))
    return Recommendation(
        table=typed.name,
        target=typed.target,
        profile=whole,
        intent=aim,
        agent=spec.name,
        reason=None if by_forecast else answer.reason,
        candidates=ranked,
        excluded=excluded,
        similar=tuple(map(_similar_table, similar[:_SIMILAR_TABLES])),
        trials=results,
        arguments=synthesize_arguments(ranked[0].name, people),
        warnings=(*trials.problems.values(), *warnings),
        notes=tuple(notes_for(typed, aim, ranked[0], seen.rows)),
    )


def _as_typed(weights: Mapping[Score, float]) -> str:
    pairs = validate(weights, dict[str, float], "The intent").items()
    return ",".join(f"{score}={weight}" for score, weight in pairs)


def _choose_agent(
    agent: AgentLike | None, model: ModelLike | None, pilot: bool, options: Mapping[str, Any]
) -> tuple[AgentSpec, ModelSettings | None]:
    check_model_options(options)
    with_model, without = ("agentic-pilot", "pilot") if pilot else (DEFAULT_LLM_AGENT, "learned")
    spec = load_agent(agent or (with_model if model else without))
    if pilot and not spec.runs_trials:
        raise InputError(f"The agent {spec.name} runs no trials. Leave out it or --pilot.")
    if not model:
        if spec.takes("model") or any(value is not None for value in options.values()):
            raise InputError("No model is named. Name one, such as --model openai/NAME.")
        return spec, None
    if not spec.takes("model"):
        raise InputError(f"The agent {spec.name} uses no model. Leave out it or --model.")
    given = {"name": model} if isinstance(model, str) else model
    return spec, configure(validate(given, ModelSettings, "The model"), options)


def _training(suite: str | Path, table: Table, intent: Intent, *, trials: bool) -> list[SolvedCase]:
    """Return the suite's cases, without the family of the user's table if the suite has it."""
    benchmark = load_benchmark(suite)
    family, columns = benchmark.suite.family, set(map(str, table.frame.columns))
    same_rows = {
        family(name)
        for name in benchmark.suite.all_tables
        if table.name in (name, family(name))
        and {column.name for column in benchmark.profiles[name].column_summaries} <= columns
    }
    tables = [name for name in benchmark.suite.all_tables if family(name) not in same_rows]
    if not tables:
        raise InputError(f"The suite has no table but {table.name} to learn from.")
    return benchmark.solved(tables, [intent], trials=trials)


def _disclosed(case: Case, *, names: bool) -> Case:
    """Return a case with counts, shares and shapes alone. Without `names`, columns are numbered."""
    columns = case.profile.column_summaries
    alias = {
        column.name: column.name if names else f"column {number}"
        for number, column in enumerate(columns, start=1)
    }
    stresses = {
        key: stress.model_copy(update={"columns": tuple(alias[name] for name in stress.columns)})
        for key, stress in case.profile.stress.items()
    }
    summaries = tuple(
        column.model_copy(update={"name": alias[column.name], **_HIDDEN_FIGURES})
        for column in columns
    )
    shown = case.profile.model_copy(update={"stress": stresses, "column_summaries": summaries})
    return replace(case, profile=shown)


async def _ask(
    agent: Agent, case: Case, client: Client | None, excluded: Collection[str]
) -> Answer:
    """Ask the agent, unless only one candidate is left, and close its model's connections."""
    try:
        if len(case.candidates) == 1:
            return Answer(case.candidates)
        if client:
            client.check()
        return await ask(agent, case, ruled_out=excluded)
    finally:
        if client:
            await client.aclose()


def _log_event(event: ClientEvent) -> None:
    if event.kind == "warning":
        logger.warning(event.message)
    elif event.kind == "retry":
        logger.info(f"Retry: {event.message}")


def _similar_table(solved: SolvedCase) -> SimilarTable:
    rows, columns = solved.case.profile.rows, solved.case.profile.columns
    return SimilarTable(
        table=solved.table, rows=rows, columns=columns, best=solved.solution.ranking[:3]
    )


class _LiveTrials:
    """A `TrialRunner` that really runs trials on the user's table, as the stored ones were run."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._worker, self._busy, self._closed = WorkerPool(), asyncio.Lock(), Event()
        self.results: dict[tuple[str, Size], TrialResult] = {}
        self.problems: dict[str, str] = {}
        """For the user alone: an error may quote the table, and the agent may be a model."""

    async def run(self, synthesizer: str, size: Size) -> TrialResult:
        async with self._busy:
            if not is_installed(synthesizer):
                self.problems[synthesizer] = f"{synthesizer} is not installed, and had no trial."
                return TrialResult(synthesizer=synthesizer, size=size, cpu_seconds=0)
            if (synthesizer, size) not in self.results:
                try:
                    result = await asyncio.to_thread(self._measure, synthesizer, size)
                except asyncio.CancelledError:
                    self._closed.set()
                    raise
                self.results[synthesizer, size] = result
        return self.results[synthesizer, size]

    def close(self) -> None:
        self._worker.close()

    def _measure(self, name: str, size: Size) -> TrialResult:
        [job] = plan_trials([self._table], [create_synthesizer(name)], _TRIAL_LIMITS, [size])
        trial = job.record(
            self._worker.run(cloudpickle.dumps(job), _TRIAL_LIMITS, self._closed.is_set)
        )
        result = TrialResult.of(trial)
        if failure := trial.failure:
            self.problems[name] = f"{name} failed its {size} trial: {failure.message}"
            result = result.model_copy(update={"error": f"{failure.cause} in {failure.phase}"})
        scores = ", ".join(f"{score} {value:.3f}" for score, value in result.scores.items())
        about = f"{name} on {len(job.table.frame):,} rows, {result.cpu_seconds:.1f} s"
        logger.info(f"Trial {len(self.results) + 1}: {about}: {scores or 'failed'}")
        return result
