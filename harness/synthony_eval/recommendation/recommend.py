"""`recommend`: the benchmark's lessons, applied to a table that it has not seen."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, closing
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any, Unpack

import cloudpickle
from pydantic import PositiveFloat

from synthony_eval.agents.learned import Forecaster, Learned
from synthony_eval.agents.pilot import Pilot, failed
from synthony_eval.agents.protocol import Answer
from synthony_eval.agents.spec import AgentLike, AgentSpec, NoModel, load_agent
from synthony_eval.benchmark.benchmark import load_benchmark
from synthony_eval.benchmark.cases import Case, SolvedCase, TrialResult, shuffled
from synthony_eval.benchmark.intents import Intent, find_intent
from synthony_eval.benchmark.stored_results import TrialRunner
from synthony_eval.errors import InputError, SynthonyError
from synthony_eval.files.documents import validate
from synthony_eval.llm.cache import ReplyCache
from synthony_eval.llm.chat import Model, ModelSettings
from synthony_eval.llm.client import Client, ClientEvent
from synthony_eval.oracle.cell_jobs import plan_trials
from synthony_eval.oracle.cells import Score, Size
from synthony_eval.oracle.holdout import HELD_OUT_SHARE, cut
from synthony_eval.oracle.measure import check_measurable
from synthony_eval.parsing.reply import read_names
from synthony_eval.recommendation import prospects as cautions
from synthony_eval.recommendation.prospects import (
    Neighbour,
    Recommendation,
    exclusions,
    expected_seconds,
    prospects,
    tiers,
)
from synthony_eval.render.console import say
from synthony_eval.runs.experiment import ModelLike, ModelOptions, check_model_options, configure
from synthony_eval.runs.run import wait_for
from synthony_eval.synthesizers.methods import create_synthesizer, is_installed
from synthony_eval.tables.load import Source, load_table
from synthony_eval.tables.stress import profile
from synthony_eval.tables.table import Table
from synthony_eval.workers.job import Limits
from synthony_eval.workers.pool import Worker

# MERGED Putting a user's table to an agent, which is told no value of it.

# An extreme is some row's value, and so is the mean of a constant column.
_VALUES = dict.fromkeys(("mean", "sd", "min", "max"))


def _disclosed(case: Case, *, names: bool) -> Case:
    """Counts, shares and shapes alone. Without `names`, the columns are numbered."""
    profile, columns = case.profile, case.profile.column_summaries
    alias = {c.name: c.name if names else f"column {n}" for n, c in enumerate(columns, start=1)}
    stress = {
        key: one.model_copy(update={"columns": tuple(alias[name] for name in one.columns)})
        for key, one in profile.stress.items()
    }
    summaries = tuple(c.model_copy(update={"name": alias[c.name], **_VALUES}) for c in columns)
    told = profile.model_copy(update={"stress": stress, "column_summaries": summaries})
    return replace(case, profile=told)


async def ask(
    blueprint: AgentSpec,
    training: Sequence[SolvedCase],
    case: Case,
    settings: ModelSettings | None,
    trials: TrialRunner,
    *,
    names: bool,
) -> tuple[list[str], str | None]:
    """Its ranking and its reason. Replies are cached, so none is paid twice."""
    case = _disclosed(case, names=names)
    # The suite may be the user's own, and its tables as private as this one.
    training = [replace(one, case=_disclosed(one.case, names=names)) for one in training]
    async with AsyncExitStack() as stack:
        model: Model = NoModel()
        if settings:
            model = client = Client(settings, cache=ReplyCache(), on_event=_report)
            stack.push_async_callback(client.aclose)
            client.check()
        agent = blueprint.build(training, case.candidates, model, trials)
        try:
            answer = await agent.rank(case)
        except SynthonyError:
            raise
        except Exception as error:
            answer = Answer(None, error=f"It raised {error!r}.")

    if not isinstance(answer, Answer):
        answer = Answer(None, error="Its `rank` must return an Answer.")
    # An agent that learned an order may still name a candidate that the user has ruled out.
    ruled_out = training[0].measurements.keys() - set(case.candidates)
    given = [str(name) for name in answer.ranking or () if name not in ruled_out]
    reading = read_names(given, case.candidates)
    if not reading.ranking:
        raise SynthonyError(f"{blueprint.name} gave no ranking. {answer.error or reading.fault}")
    return list(reading.ranking), None if answer.reason is None else str(answer.reason)


def _report(event: ClientEvent) -> None:
    if event.kind != "charge":
        say(f"{event.kind.capitalize()}: {event.message}")


# MERGED Trials that really run, on the user's table, exactly as the stored ones did.

_LIMITS = Limits(seconds=600, memory_mb=4096)


class LiveTrials:
    def __init__(self, table: Table, *, progress: bool) -> None:
        self._table, self._progress = table, progress
        self._worker, self._busy, self._closed = Worker(), asyncio.Lock(), Event()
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
        [job] = plan_trials([self._table], [create_synthesizer(name)], _LIMITS, [size])
        trial = job.record(self._worker.run(cloudpickle.dumps(job), _LIMITS, self._closed.is_set))
        result = TrialResult.of(trial)
        if failure := trial.failure:
            self.problems[name] = f"{name} failed its {size} trial: {failure.message}"
            result = result.model_copy(update={"error": f"{failure.cause} in {failure.phase}"})
        if self._progress:
            scores = ", ".join(f"{score} {value:.3f}" for score, value in result.scores.items())
            about = f"{name} on {len(job.table.frame):,} rows, {result.cpu_seconds:.1f} s"
            say(f"Trial {len(self.results) + 1}: {about}: {scores or 'failed'}")
        return result


_NEIGHBOURS = 3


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
    suite: str | Path = "wide",
    progress: bool = True,
    **options: Unpack[ModelOptions],
) -> Recommendation:
    """Rank the synthesizers for a table, by what `learned` expects of them, and say why.

    `intent` is a name or weights. `pilot` first runs quick trials on the table. `require_dp` and
    `time_limit` (in seconds) rule candidates out. Any other `agent` may rank instead, with a
    `model` and its settings, such as `api_base`. It learns from the tables of `suite`, and is told
    no value of this table, nor its column names unless `share_column_names` is set.
    """
    aim = find_intent(intent if isinstance(intent, str) else _spelt(intent))
    if time_limit is not None:
        time_limit = validate(time_limit, PositiveFloat, "time limit")
    blueprint, settings = _choose_agent(agent, model, pilot, options)
    typed = load_table(table, target=target, data_dir=data_dir)
    if blueprint.runs_trials and typed.target is None and "utility" in aim.weights:
        raise InputError("Trials of utility need a column to predict. Name one with --target.")
    # The benchmark knows tables of its own size only.
    sample, whole = cut(typed), profile(typed)
    check_measurable(sample if blueprint.runs_trials else typed)
    seen = whole if sample is typed else profile(sample)

    training = _training(suite, typed, aim, trials=blueprint.runs_trials)
    forecaster = Forecaster(training)
    prior = forecaster.forecast(seen)
    longer = whole.rows / (seen.rows * (1 - HELD_OUT_SHARE))
    wider = max(whole.columns / max(one.case.profile.columns for one in training), 1)
    seconds = expected_seconds(prior, longer, wider)
    excluded = exclusions(seconds, require_dp=require_dp, time_limit=time_limit)
    allowed = shuffled(seconds.keys() - excluded.keys(), "recommend")

    ranking, reason, by_forecast = list(allowed), None, blueprint.strategy in (Learned, Pilot)
    with closing(LiveTrials(sample, progress=progress)) as trials:
        # Asking `learned` would only fit the same forecaster again.
        if len(allowed) > 1 and blueprint.strategy is not Learned:
            case = Case(seen, aim, allowed, seed=0)
            asking = ask(blueprint, training, case, settings, trials, names=share_column_names)
            ranking, reason = wait_for(asking)

    results = tuple(trials.results.values())
    forecast, by_name = prior.given(results), {one.table: one for one in training}
    similar = [by_name[name] for name in forecaster.nearest(seen)]
    groups = [[name] for name in ranking]
    if by_forecast:
        sound = [name for name in ranking if name not in failed(results)]
        groups = tiers(sound, forecast, aim, similar) + groups[len(sound) :]
    candidates = prospects(groups, forecast, aim, seconds)
    warnings = cautions.warnings(typed, aim, candidates[0], forecaster.beyond(whole))
    return Recommendation(
        table=typed.name,
        target=typed.target,
        profile=whole,
        intent=aim,
        agent=blueprint.name,
        reason=None if by_forecast else reason,
        candidates=candidates,
        excluded=excluded,
        similar=tuple(map(_neighbour, similar[:_NEIGHBOURS])),
        trials=results,
        warnings=(*trials.problems.values(), *warnings),
        notes=tuple(cautions.notes(typed, candidates[0], seen.rows)),
    )


def _spelt(weights: Mapping[Score, float]) -> str:
    pairs = validate(weights, dict[str, float], "The intent").items()
    return ",".join(f"{score}={weight}" for score, weight in pairs)


def _choose_agent(
    agent: AgentLike | None, model: ModelLike | None, pilot: bool, options: Mapping[str, Any]
) -> tuple[AgentSpec, ModelSettings | None]:
    check_model_options(options)
    with_model, without = ("agentic-pilot", "pilot") if pilot else ("few-shot", "learned")
    blueprint = load_agent(agent or (with_model if model else without))
    if pilot and not blueprint.runs_trials:
        raise InputError(f"The agent {blueprint.name} runs no trials. Leave out it or --pilot.")
    if not model:
        if blueprint.takes("model") or any(value is not None for value in options.values()):
            raise InputError("No model is named. Name one, such as --model openai/NAME.")
        return blueprint, None
    if not blueprint.takes("model"):
        raise InputError(f"The agent {blueprint.name} uses no model. Leave out it or --model.")
    given = {"name": model} if isinstance(model, str) else model
    return blueprint, configure(validate(given, ModelSettings, "The model"), options)


def _training(suite: str | Path, table: Table, intent: Intent, *, trials: bool) -> list[SolvedCase]:
    """The suite's tables but for this one, which is known by its name and its columns."""
    benchmark = load_benchmark(suite)
    tables = list(benchmark.suite.tables)
    if table.name in tables:
        stored = {column.name for column in benchmark.profiles[table.name].column_summaries}
        if stored <= set(map(str, table.frame.columns)):
            tables.remove(table.name)
    if not tables:
        raise InputError(f"The suite has no table but {table.name} to learn from.")
    return benchmark.solved(tables, [intent], trials=trials)


def _neighbour(solved: SolvedCase) -> Neighbour:
    own = solved.case.profile
    best = solved.solution.ranking[:3]
    return Neighbour(table=solved.table, rows=own.rows, columns=own.columns, best=best)
