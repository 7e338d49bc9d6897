"""`local/NAME`: a Hugging Face model in this process, served as a LiteLLM custom provider."""

import asyncio
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from synthony_eval.errors import FatalProviderError
from synthony_eval.llm import litellm_import as library
from synthony_eval.llm.chat import Message
from synthony_eval.llm.fallbacks import Outgoing
from synthony_eval.llm.routes import Route

if TYPE_CHECKING:
    from synthony_eval.llm.constrained_decoding import Ranked, Ranker

_PROVIDER = "synthony_embedded"
# One call already uses every core.
_worker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="embedded-model")


@dataclass(frozen=True)
class _Job:
    ranker: "Ranker"
    call: Outgoing
    timeout: float
    abandoned: threading.Event = field(default_factory=threading.Event)

    def __deepcopy__(self, _: object) -> "_Job":
        return self  # LiteLLM copies its arguments, and this one holds the weights.

    def run(self, messages: list[Message]) -> "Ranked":
        deadline = time.monotonic() + self.timeout

        def keep_going() -> None:
            if self.abandoned.is_set() or time.monotonic() > deadline:
                raise TimeoutError

        sent, candidates = self.call.sent, self.call.request.candidates
        return self.ranker.rank(messages, candidates, sent["temperature"], sent["seed"], keep_going)


async def prepare(route: Route, call: Outgoing) -> dict[str, Any]:
    """Loads the model if need be, and gives the arguments that take a call to it."""
    _register()
    source = str(route.folder or route.model)
    loading = _worker.submit(_load, source, route.title, _stamp(route))
    ranker = await asyncio.wrap_future(loading)
    return {"model": f"{_PROVIDER}/ranker", "job": _Job(ranker, call, route.settings.timeout)}


def _stamp(route: Route) -> int:
    """Changes when a folder's model is saved again, so that old weights are not kept."""
    files = route.folder.glob("*") if route.folder else ()
    return max((path.stat().st_mtime_ns for path in files if path.is_file()), default=0)


@lru_cache(maxsize=3)
def _load(source: str, title: str, _stamp: int) -> "Ranker":
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from synthony_eval.llm.constrained_decoding import Ranker

    try:
        return Ranker.load(source)
    except Exception as error:  # transformers, safetensors and the hub share no base class.
        cause = str(error).strip().partition("\n")[0].rstrip(".")[:300]
    if Path(source).is_absolute():
        cause = cause.replace(source, "its folder")
    raise FatalProviderError(
        f"{title} could not be loaded: {cause}. It must be an instruct model with safetensors "
        "weights, in a folder or on Hugging Face; the first use of a name needs the network."
    )


@cache
def _register() -> None:
    litellm = library.litellm()

    class Handler(litellm.CustomLLM):  # type: ignore[misc, name-defined]
        async def acompletion(self, **given: Any) -> Any:
            job: _Job = given["optional_params"]["job"]
            try:
                ranked = await asyncio.wrap_future(_worker.submit(job.run, given["messages"]))
            finally:
                job.abandoned.set()
            text = json.dumps({"ranking": ranked.ranking}, ensure_ascii=False)
            return litellm.ModelResponse(
                choices=[
                    {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
                ],
                usage=litellm.Usage(
                    prompt_tokens=ranked.input_tokens,
                    completion_tokens=ranked.output_tokens,
                    total_tokens=ranked.input_tokens + ranked.output_tokens,
                ),
            )

    litellm.custom_provider_map.append({"provider": _PROVIDER, "custom_handler": Handler()})
    litellm.utils.custom_llm_setup()
