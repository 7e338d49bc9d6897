"""The public `optimize` function: it checks its input, opens the clients and writes the prompt."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from synthony_eval.agents.prompts import PROMPTS, Prompt, tuned_on, tuning_record
from synthony_eval.agents.spec import AGENTS, AgentLike, AgentSpec, load_agent, with_prompt
from synthony_eval.benchmark.benchmark import load_benchmark
from synthony_eval.errors import InputError, require_extra
from synthony_eval.files.resources import read_text, write_atomically
from synthony_eval.llm.cache import ReplyCache
from synthony_eval.llm.client import Client
from synthony_eval.llm.cost import FREE, price_of
from synthony_eval.llm.routes import route_of
from synthony_eval.llm.settings import DEFAULT_MODEL, ModelSettings
from synthony_eval.reports.console import show_log
from synthony_eval.runs.experiment import (
    ModelLike,
    check_model_options,
    configure,
    read_experiment,
)
from synthony_eval.runs.progress import RetryNotes
from synthony_eval.runs.run import report_event, wait_for
from synthony_eval.tuning.allowance import Allowance, MeteredModel
from synthony_eval.tuning.evaluation import Evaluator
from synthony_eval.tuning.guidance import with_guidance
from synthony_eval.tuning.optimization import Optimization


def optimize(
    prompt: str | Path,
    *,
    model: ModelLike | None = None,
    reflect_with: ModelLike | None = None,
    agent: AgentLike | None = None,
    suite: str | Path = "standard",
    intent: str | list[str] | None = None,
    max_calls: int = 400,
    max_cost: float | None = None,
    out: str | Path | None = None,
    seed: int = 0,
    progress: bool = True,
    **settings: Any,
) -> Optimization:
    """Search for guidance that improves a prompt, on the suite's `train` split alone.

    The result is adopted and written only if it wins beyond noise on families of tables that the
    search never saw. Every reply is cached, so the same call goes on with a search that was
    stopped. A provider's failure raises nothing: the result's `stopped` names it.

    Args:
        prompt: The prompt to start from, by name or file.
        model: The model that ranks. By default, the embedded one.
        reflect_with: The model that writes the guidance. By default, the same.
        agent: The agent that sends the prompt. By default its namesake, or else `zero-shot`.
        suite: A suite's name or file.
        intent: One or several intents. By default, the suite's.
        max_calls: The most calls to both models, with repair turns and cached replies.
        max_cost: The most US dollars. A cached reply counts at what it once cost.
        out: The file for the new prompt. By default, `prompts/NAME-tuned.j2`.
        seed: Fixes the samples, the shuffles and the search.
        progress: Whether to show progress on stderr.
        **settings: Model settings such as `api_base`. They also hold for a `reflect_with` that is
            a name with the same provider.

    Raises:
        InputError: A file, name or option cannot be used, or the `optimize` extra is missing.
    """
    require_extra("optimize", "Optimizing a prompt")
    from synthony_eval.tuning.tuner import FEWEST_CALLS, Tuner, TuningCases

    check_model_options(settings)
    if settings.get("api_base") and not model:
        raise InputError("--api-base needs a model to ask for, such as --model openai/NAME.")
    options = {"suite": suite, "intent": intent, "max_cost": max_cost, "seed": seed}
    experiment = read_experiment(None, options)
    if max_calls < FEWEST_CALLS:
        raise InputError(
            f"--max-calls is {max_calls}, and a search with the test of its winner takes at least "
            f"{FEWEST_CALLS} calls. Raise it."
        )
    spec = _agent_with(prompt, agent)
    assert spec.prompt
    path = _free_path(out, spec.prompt)
    ranker = configure(_the_model(model or DEFAULT_MODEL), settings)
    reflector = _reflector(reflect_with, ranker, settings)
    allowance = Allowance(max_calls, experiment.max_cost)

    with show_log(progress):
        benchmark = load_benchmark(experiment.suite)
        intents = benchmark.intents(experiment.intents)
        cases = benchmark.eval_cases(benchmark.suite.split("train"), intents)
        divided = TuningCases.of(cases)

        async def tune() -> Optimization:
            async with AsyncExitStack() as stack:
                ranking, reflecting = _open_models([ranker, reflector], allowance, stack)
                evaluator = Evaluator(
                    spec, benchmark, intents, ranking, experiment.seed, ranker.concurrency
                )
                return await Tuner(divided, evaluator, reflecting, allowance).run()

        result = wait_for(tune())
    if not (result.adopted and result.guidance):
        return result
    record = tuning_record({case.family for case in cases})
    text = f"{record}\n{with_guidance(spec.prompt, result.guidance).source.text}"
    write_atomically(path, text.encode())
    return replace(result, path=path)


def _agent_with(prompt: str | Path, agent: AgentLike | None) -> AgentSpec:
    """Return the agent that sends this prompt."""
    if agent is None:
        has_namesake = prompt in AGENTS.names() and load_agent(prompt).prompt
        agent = prompt if has_namesake else "zero-shot"
    spec = load_agent(agent)
    if not (spec.takes("prompt") and spec.takes("model")):
        raise InputError(f"The agent {spec.name} sends no prompt. Use one that does: zero-shot.")
    if (spec := with_prompt(spec, prompt)).runs_trials:
        raise InputError(f"The agent {spec.name} runs trials, which a search cannot give it.")
    return spec


def _free_path(out: str | Path | None, prompt: Prompt) -> Path:
    """Return where the new prompt goes, unless a file that the user wrote is there."""
    path = Path(out or f"{PROMPTS.folder}/{prompt.source.name}-tuned.j2")
    if not PROMPTS.is_path(path):
        raise InputError(f"--out is {path}, and a prompt's name ends in {PROMPTS.suffixes[0]}.")
    if path.exists():
        text = read_text(path)
        if path.samefile(prompt.source.path) or (text.strip() and not tuned_on(text)):
            raise InputError(f"{path} would be overwritten. Give another file as --out.")
    return path


def _the_model(model: ModelLike) -> ModelSettings:
    models = read_experiment(None, {"model": model}).models
    if len(models) != 1:
        raise InputError("A prompt is tuned for one model, and by one model. Name one of each.")
    return models[0]


def _reflector(
    model: ModelLike | None, ranker: ModelSettings, settings: Mapping[str, Any]
) -> ModelSettings:
    """Return the reflecting model. One provider's address and key never go to another's model."""
    if model is None:
        return ranker
    reflector = _the_model(model)
    if not isinstance(model, str) or route_of(reflector).provider != route_of(ranker).provider:
        return reflector
    unpriced = configure(reflector, {**settings, "price": None})
    # The ranking model's price would hide what a dearer model is known to cost.
    return configure(reflector, settings) if price_of(unpriced) in (None, FREE) else unpriced


def _open_models(
    models: list[ModelSettings], allowance: Allowance, stack: AsyncExitStack
) -> list[MeteredModel]:
    """Return each model behind a checked client. The same model twice shares its rate limits."""
    on_event = partial(report_event, RetryNotes())
    opened: dict[str, MeteredModel] = {}
    for settings in models:
        if (key := settings.model_dump_json()) not in opened:
            client = Client(
                settings, cache=ReplyCache(), budget=allowance.budget, on_event=on_event
            )
            stack.push_async_callback(client.aclose)
            client.check()
            opened[key] = MeteredModel(client, allowance, price_of(settings), settings.token_limit)
    return [opened[settings.model_dump_json()] for settings in models]
