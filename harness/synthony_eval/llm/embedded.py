"""The embedded model, `local/NAME`: a Hugging Face model that runs in this process."""

import asyncio
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TYPE_CHECKING

from synthony_eval.errors import FatalProviderError, ProviderError
from synthony_eval.llm.calls import PreparedCall
from synthony_eval.llm.chat import Reply
from synthony_eval.llm.cost import cost_at
from synthony_eval.llm.faults import Fault, timed_out
from synthony_eval.llm.host_state import collector_paused, variables_set
from synthony_eval.llm.routes import Route
from synthony_eval.llm.secrets import Secrets

if TYPE_CHECKING:
    from synthony_eval.llm.language_model import LanguageModel

# One call already uses every core.
_worker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="embedded-model")


class EmbeddedBackend:
    """Makes single attempts at calls to the embedded model."""

    def __init__(self, route: Route) -> None:
        self._route = route

    async def send(self, call: PreparedCall) -> Reply | Fault:
        """Return the model's reply: a ranking, or text if there is nothing to rank."""
        loop, abandoned = asyncio.get_running_loop(), threading.Event()
        model = await loop.run_in_executor(_worker, self._model)
        try:
            return await loop.run_in_executor(_worker, self._answer, model, call, abandoned)
        except TimeoutError:
            return timed_out(self._route.timeout_for(call.max_tokens))
        except ProviderError as error:
            return Fault("request", str(error))
        except Exception as error:  # torch and the chat template may raise anything.
            return Fault("fatal", self._describe(error))
        finally:
            abandoned.set()

    async def aclose(self) -> None:
        """Do nothing: the weights stay loaded for the next run in this process."""

    def _model(self) -> "LanguageModel":
        route = self._route
        source = str(route.folder or route.model)
        try:
            return _load(source, route.saved_files)
        except Exception as error:  # transformers, safetensors and the hub share no base class.
            cause = self._describe(error)
            cause = cause.replace(source, "its folder") if route.folder else cause
            raise FatalProviderError(
                f"{route.title} could not be loaded: {cause}. It must be an instruct model with "
                "safetensors weights, in a folder or on Hugging Face; the first use of a name "
                "needs the network."
            ) from None

    def _answer(
        self, model: "LanguageModel", call: PreparedCall, abandoned: threading.Event
    ) -> Reply:
        started = time.monotonic()
        # Only the seconds that this thread runs count, so a queue or a busy machine costs none.
        deadline = time.thread_time() + self._route.timeout_for(call.max_tokens)

        def stop_if_late(*_: object) -> None:
            if abandoned.is_set() or time.thread_time() > deadline:
                raise TimeoutError

        sampling = call.sent["temperature"], call.sent["seed"]
        with model.network.register_forward_pre_hook(stop_if_late):
            if candidates := call.request.candidates:
                text, usage = model.rank(call.messages, candidates, *sampling)
            else:
                text, usage = model.write(call.messages, call.max_tokens, *sampling)
        cut_off = not candidates and usage.output_tokens == call.max_tokens
        dtype = str(model.network.dtype).removeprefix("torch.")
        return Reply(
            message={"role": "assistant", "content": text},
            text=text,
            cut_off=cut_off,
            finish_reason="length" if cut_off else "stop",
            usage=usage,
            cost=cost_at(self._route, usage),
            seconds=time.monotonic() - started,
            decoding=call.decoding,
            sent=call.sent | {"dtype": dtype},
            fingerprint=dtype,
        )

    def _describe(self, error: Exception) -> str:
        """Return an error's first line. That of a download may hold a proxy's password."""
        text = Secrets(self._route.settings, ()).hide_in_error(str(error))
        return text.strip().partition("\n")[0].rstrip(".")[:300] or type(error).__name__


@lru_cache(maxsize=3)
def _load(source: str, saved_files: object) -> "LanguageModel":
    """Load a model. `saved_files` only keys the cache, so that new weights are read again."""
    # By default torch's threads spin while they wait, and on a busy machine they starve each other.
    # Both variables are read when their library is imported.
    defaults = {"OMP_WAIT_POLICY": "PASSIVE", "HF_HUB_DISABLE_TELEMETRY": "1"}
    unset = {name: value for name, value in defaults.items() if name not in os.environ}
    with variables_set(unset), collector_paused():
        from synthony_eval.llm.language_model import LanguageModel

        return LanguageModel(source)
