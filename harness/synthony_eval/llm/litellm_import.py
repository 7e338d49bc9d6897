"""LiteLLM, imported so that it fetches nothing, reads no .env and prints nothing."""

import gc
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from typing import Any

_SWITCHES = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
}


@cache
def litellm() -> Any:
    os.environ.update(_SWITCHES)
    # The import makes millions of lasting objects, and collecting among them doubles its time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        module: Any = import_module("litellm")
    finally:
        if was_collecting:
            gc.enable()
    module.suppress_debug_info = True
    module.disable_hf_tokenizer_download = True
    # Its log lines quote requests and errors whole, keys included.
    logging.getLogger("LiteLLM").disabled = True
    # pydantic remarks on LiteLLM's own types when the Anthropic or Gemini route is first used.
    warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier")
    return module


@contextmanager
def without_callbacks() -> Iterator[None]:
    """Skips LiteLLM's logging of a call: much of its CPU, in tasks that outlive the event loop."""
    flag = _internal_call()
    token = flag.set(True)
    try:
        yield
    finally:
        flag.reset(token)


def skip_pricing(details: dict[str, Any]) -> None:
    """A `logger_fn`. LiteLLM spends much CPU pricing a call, unless it was a cache hit."""
    details["cache_hit"] = True


@cache
def _internal_call() -> ContextVar[bool]:
    try:
        flag: ContextVar[bool] = import_module("litellm._internal_context").is_internal_call
    except (ImportError, AttributeError):
        # It is not public. Should it move, calls are only slower.
        return ContextVar("unused")
    return flag
