"""Changes to the whole process that large libraries need, each undone for the host program."""

import gc
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

from synthony_eval.llm.exchange import current_exchange

# With these LiteLLM fetches nothing and reads no .env file. It sets the last one itself.
_litellm_variables = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_OFFLINE_MODE": "true",
    "TIKTOKEN_CACHE_DIR": "",
}
_lock, _undo = threading.Lock(), ExitStack()
_users: list[object] = []


@contextmanager
def variables_set(variables: dict[str, str]) -> Iterator[None]:
    """Set environment variables for a while. Their last values are written back to `variables`."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update({name: value for name, value in variables.items() if value})
    try:
        yield
    finally:
        variables |= {name: last for name in before if (last := os.environ.pop(name, None))}
        os.environ.update({name: value for name, value in before.items() if value is not None})


@contextmanager
def collector_paused() -> Iterator[None]:
    """Collect no garbage for a while. Among an import's lasting objects it doubles the time."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


@contextmanager
def quiet_litellm() -> Iterator[Any]:
    """Yield the `litellm` module. What it takes to quiet it is undone when the last user leaves."""
    try:
        with _lock:
            _users.append(None)
            if len(_users) == 1:
                _make_litellm_quiet()
        yield import_module("litellm")
    finally:
        with _lock:
            _users.pop()
            if not _users:
                _undo.close()


def _make_litellm_quiet() -> None:
    _undo.enter_context(variables_set(_litellm_variables))
    with collector_paused():
        litellm = import_module("litellm")
        # It fetches this list at its first use, in a thread that may outlast the variables above.
        import_module("litellm.anthropic_beta_headers_manager").get_provider_name("anthropic")
        # A pass over its objects takes as long as 30 calls. Unfreezing would undo a host's freeze.
        if not gc.get_freeze_count():
            gc.freeze()
            _undo.callback(gc.unfreeze)
    for flag in ("suppress_debug_info", "disable_hf_tokenizer_download"):
        _undo.callback(setattr, litellm, flag, getattr(litellm, flag))
        setattr(litellm, flag, True)
    logger = logging.getLogger("LiteLLM")
    logger.filters.insert(0, _is_about_another_call)
    _undo.callback(logger.removeFilter, _is_about_another_call)


def _is_about_another_call(_: logging.LogRecord) -> bool:
    """Keep LiteLLM's log lines about our calls out, since they quote requests and keys whole."""
    return current_exchange.get(None) is None
