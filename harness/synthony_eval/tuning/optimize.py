"""The public `optimize` function: it checks its input, opens the clients and writes the prompt."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from synthony_eval.agents.prompts import PROMPTS, Prompt, tuned_on, tuning_record
from synthony_eval.agents.spec import AGENTS, AgentLike, load_agent
from synthony_eval.errors import InputError, require_extra
from synthony_eval.files.resources import cache_dir, digest, read_text, write_atomically
from synthony_eval.llm.cost import FREE, price_of
from synthony_eval.llm.routes import Route
from synthony_eval.llm.settings import ModelSettings
from synthony_eval.reports.console import show_log
from synthony_eval.runs.event_loop import wait_for
from synthony_eval.runs.experiment import (
    DEFAULT_SUITE,
    ModelLike,
    check_model_options,
    configure,
    read_experiment,
)
from synthony_eval.runs.run import Clients
from synthony_eval.runs.run_plan import plan_runs
from synthony_eval.tuning.guidance import with_guidance
from synthony_eval.tuning.optimization import Optimization

_ONE_MODEL = "A prompt is tuned for one model, and by one model. Name one of each."


def optimize(
    prompt: str | Path,
    *,
    model: ModelLike | None = None,
    reflect_with: ModelLike | None = None,
    agent: AgentLike | None = None,
    suite: str | Path = DEFAULT_SUITE,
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
        max_cost: The most US dollars, with all that a stopped search may have spent before.
        out: The file for the new prompt. By default, `prompts/NAME-tuned.j2`.
        seed: Fixes the samples, the shuffles and the search.
        progress: Whether to show progress on stderr.
        **settings: Model settings such as `api_base`. They also hold for a `reflect_with` that is
            a name with the same provider.

    Raises:
        InputError: A file, name or option cannot be used, or the `optimize` extra is missing.
    """
    require_extra("optimize", "Optimizing a prompt")
    from synthony_eval.tuning.tuner import FEWEST_CALLS, SearchBudget, Tuner

    check_model_options(settings)
    if max_calls < FEWEST_CALLS:
        raise InputError(
            f"--max-calls is {max_calls}, and a search with the test of its winner takes at least "
            f"{FEWEST_CALLS} calls. Raise it."
        )
    if agent is None:
        has_namesake = prompt in AGENTS.names() and load_agent(prompt).prompt
        agent = prompt if has_namesake else "zero-shot"
    asked = {"agent": agent, "prompt": prompt, "model": model, "max_cost": max_cost, "seed": seed}
    cases = {"suite": suite, "split": "train", "intent": intent}
    with show_log(progress):
        plan, *more = plan_runs(None, asked | cases | settings)
        if more or not (plan.model and plan.spec.prompt):
            raise InputError(_ONE_MODEL)
        path, header = _free_path(out, plan.spec.prompt), plan.header
        models = plan.model, _reflector(reflect_with, plan.model, settings)
        search = header.model_dump_json(include={"agent", "prompt", "oracle", "intents", "seed"})
        spend_file = cache_dir() / "searches" / digest(f"{header.model_name} {search}")
        budget = SearchBudget(max_calls, header.max_cost, spend_file)

        async def tune() -> Optimization:
            async with Clients() as clients:
                ranker, reflector = (clients.get(each, budget, plan.cache_days) for each in models)
                tuner = Tuner(plan, ranker, reflector, budget)
                await plan.first_request(plan.cases[0], 0)  # It raises if the prompt is faulty.
                ranker.check()
                reflector.check()
                return await tuner.run()

        result = wait_for(tune())
    if not result.stopped:
        spend_file.unlink(missing_ok=True)
    if result.adopted and result.guidance:
        record = tuning_record({case.family for case in plan.cases})
        text = f"{record}\n{with_guidance(plan.spec.prompt, result.guidance).source.text}"
        write_atomically(path, text.encode())
        result.path = path
    return result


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


def _reflector(
    model: ModelLike | None, ranker: ModelSettings, settings: Mapping[str, Any]
) -> ModelSettings:
    """Return the reflecting model. One provider's address and key never go to another's model."""
    if model is None:
        return ranker
    named = read_experiment(None, {"model": model}).models
    if len(named) != 1:
        raise InputError(_ONE_MODEL)
    [reflector] = named
    if not isinstance(model, str) or Route(reflector).provider != Route(ranker).provider:
        return reflector
    unpriced = configure(reflector, {**settings, "price": None})
    # The ranking model's price would hide what a more expensive one is known to cost.
    return configure(reflector, settings) if price_of(unpriced) in (None, FREE) else unpriced
