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
from synthony_eval.llm.chat import Reply, Usage
from synthony_eval.llm.cost import cost_of, price_at
from synthony_eval.llm.faults import Fault, timed_out
from synthony_eval.llm.host_state import collector_paused, variables_set
from synthony_eval.llm.routes import Route
from synthony_eval.llm.secrets import Secrets

if TYPE_CHECKING:
    from synthony_eval.llm.constrained_decoding import RankingDecoder
    from synthony_eval.llm.language_model import Completion

# One call already uses every core.
_worker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="embedded-model")


class EmbeddedBackend:
    """Makes single attempts at calls to the embedded model."""

    def __init__(self, route: Route) -> None:
        self._route = route

    async def send(self, call: PreparedCall) -> Reply | Fault:
        """Return the model's reply: a ranking, or text if there is nothing to rank.

        The model is loaded on first use.
        """
        route, loop = self._route, asyncio.get_running_loop()
        source = str(route.folder or route.model)
        try:
            decoder = await loop.run_in_executor(_worker, _load, source, route.saved_files)
        except Exception as error:  # transformers, safetensors and the hub share no base class.
            cause = self._describe(error)
            cause = cause.replace(source, "its folder") if route.folder else cause
            raise FatalProviderError(
                f"{route.title} could not be loaded: {cause}. It must be an instruct model with "
                "safetensors weights, in a folder or on Hugging Face; the first use of a name "
                "needs the network."
            ) from None
        abandoned = threading.Event()
        try:
            work = loop.run_in_executor(_worker, self._decode, decoder, call, abandoned)
            decoded, seconds = await work
        except TimeoutError:
            return timed_out(route.timeout_for(call.max_tokens))
        except ProviderError as error:
            return Fault("request", str(error))
        except Exception as error:  # torch and the chat template may raise anything.
            return Fault("fatal", self._describe(error))
        finally:
            abandoned.set()
        usage = Usage(input_tokens=decoded.input_tokens, output_tokens=decoded.output_tokens)
        return Reply(
            message={"role": "assistant", "content": decoded.text},
            text=decoded.text,
            cut_off=decoded.cut_off,
            finish_reason="length" if decoded.cut_off else "stop",
            usage=usage,
            cost=cost_of(usage, price_at(route)),
            seconds=seconds,
            decoding=call.decoding,
            sent=call.sent | {"dtype": decoder.model.dtype},
            fingerprint=decoder.model.dtype,
        )

    async def aclose(self) -> None:
        """Do nothing: the weights stay loaded for the next run in this process."""

    def _decode(
        self, decoder: "RankingDecoder", call: PreparedCall, abandoned: threading.Event
    ) -> tuple["Completion", float]:
        """Return the model's answer, and the seconds that it took once its turn had come."""
        started = time.monotonic()
        # Only the seconds that this thread runs count, so a queue or a busy machine costs none.
        deadline = time.thread_time() + self._route.timeout_for(call.max_tokens)

        def keep_going() -> None:
            if abandoned.is_set() or time.thread_time() > deadline:
                raise TimeoutError

        sampling = call.sent["temperature"], call.sent["seed"], keep_going
        if candidates := call.request.candidates:
            answer = decoder.rank(call.messages, candidates, *sampling)
        else:
            answer = decoder.model.write(call.messages, call.max_tokens, *sampling)
        return answer, time.monotonic() - started

    def _describe(self, error: Exception) -> str:
        """Return an error's first line. That of a download may hold a proxy's password."""
        text = Secrets(self._route.settings, ()).hide_in_error(str(error))
        return text.strip().partition("\n")[0].rstrip(".")[:300] or type(error).__name__


@lru_cache(maxsize=3)
def _load(source: str, saved_files: object) -> "RankingDecoder":
    """Load a model. `saved_files` only keys the cache, so that new weights are read again."""
    # By default torch's threads spin while they wait, and on a busy machine they starve each other.
    # Both variables are read when their library is imported.
    defaults = {"OMP_WAIT_POLICY": "PASSIVE", "HF_HUB_DISABLE_TELEMETRY": "1"}
    unset = {name: value for name, value in defaults.items() if name not in os.environ}
    with variables_set({**unset}), collector_paused():
        from synthony_eval.llm.constrained_decoding import RankingDecoder
        from synthony_eval.llm.language_model import LanguageModel

        return RankingDecoder(LanguageModel.load(source))
