"""Importing and using LiteLLM offline and in silence, and leaving the host program as it was."""

import gc
import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

from synthony_eval.llm.host_state import collector_paused, variables_set
from synthony_eval.llm.transport import current_exchange

# With these LiteLLM fetches nothing and reads no .env file. It sets the last one itself.
_variables: dict[str, str | None] = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_OFFLINE_MODE": "true",
    "TIKTOKEN_CACHE_DIR": None,
}
_FLAGS = ("suppress_debug_info", "disable_hf_tokenizer_download")

_lock, _undo = threading.Lock(), ExitStack()
_users: list[object] = []


@contextmanager
def quiet_litellm() -> Iterator[Any]:
    """Yield the `litellm` module. What it takes to quiet it is undone when the last user leaves."""
    try:
        with _lock:
            _users.append(None)
            if len(_users) == 1:
                _prepare()
        yield import_module("litellm")
    finally:
        with _lock:
            _users.pop()
            if not _users:
                _undo.close()


def _prepare() -> None:
    _undo.enter_context(variables_set(_variables))
    with collector_paused():
        litellm = import_module("litellm")
        # It fetches this list at its first use, in a thread that may outlast the variables above.
        import_module("litellm.anthropic_beta_headers_manager").get_provider_name("anthropic")
        # A pass over its objects takes as long as 30 calls. Unfreezing would undo a host's freeze.
        if not gc.get_freeze_count():
            gc.freeze()
            _undo.callback(gc.unfreeze)
    for flag in _FLAGS:
        _undo.callback(setattr, litellm, flag, getattr(litellm, flag))
        setattr(litellm, flag, True)
    logger = logging.getLogger("LiteLLM")
    logger.filters.insert(0, _is_about_another_call)
    _undo.callback(logger.removeFilter, _is_about_another_call)


def _is_about_another_call(_: logging.LogRecord) -> bool:
    """Keep LiteLLM's log lines about our calls out, since they quote requests and keys whole."""
    return current_exchange.get(None) is None
