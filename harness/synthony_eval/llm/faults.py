"""Why an attempt gave no reply, and whether it is tried again.

A failure is judged by what the server said, not by LiteLLM's label for it.
"""

import math
import random
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Literal

from synthony_eval.errors import FatalProviderError, ProviderError
from synthony_eval.llm.chat import Usage
from synthony_eval.llm.exchange import Body, Exchange, error_in, error_text, finish_reason, value_at
from synthony_eval.llm.routes import Route

FaultKind = Literal[
    "transient",  # It may pass, so the call is retried.
    "unreachable",  # Likewise, but a server that is never reached stops the model.
    "misaddressed",  # Something other than the API answered. Retried only if the API has answered.
    "request",  # It concerns this call alone.
    "cut off",  # Our default token limit ended the reply.
    "unreadable",  # A reply was paid for, and another would most likely come in the same shape.
    "output",  # The server could not read what the model wrote, which is the model's wrong answer.
    "fatal",  # It concerns every call.
]

_LONGEST_BACKOFF = 60
_LONGEST_RETRY_AFTER = 600

_KEY = "Check the key"
_MODEL = "Check the model's name, and api_base if you gave one"
_QUOTA = "The account's quota or credit is used up"
_PROXY = "Check the proxy and its login in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY"
_ADVICE_BY_STATUS = {401: _KEY, 402: _QUOTA, 403: _KEY, 404: _MODEL, 405: _MODEL, 407: _PROXY}
_ADVICE_BY_WORDS = {
    _QUOTA: r"insufficient[_ ](quota|credits|balance)|credit balance is too low|billing_hard_limit"
    r"|PerDay|specified API usage limits",
    _KEY: r"api[_ -]?key[_ ](is )?(not valid|invalid|expired)|(invalid|incorrect)[_ ](x-)?api.key",
    _MODEL: r"model_not_found|(invalid|unknown|not a valid) model"
    r"|\bmodel\W{1,3}\S{1,99} (not found|does not exist)",
}
# A success with an error in it, and a gateway that stopped waiting for the model.
_MAY_BE_BILLED = (200, 504, 524)
# Errors that concern one request, although their status usually means something else.
_OF_ONE_REQUEST = {
    403: r"flagged|moderation|content[_ ](policy|filter)",
    429: r"Request too large",  # It passes a minute's tokens by itself.
    500: r"(input|prompt|request).{0,40} exceeds .{0,30}context",
}
_BAD_OUTPUT = (
    r"does not match the expected \S+ format|(error parsing|failed to parse) (tool.call|input at)"
    r"|tool_use_failed|json_validate_failed|output_parse_failed"
)
# Anthropic's limit on new schemas, which comes as a 400 and lasts for up to a minute.
_SCHEMA_RATE_LIMIT = r"compilation rate limit|compilations per minute"
_DAILY_LIMIT = r"per[ _-]day|\bdaily\b|\b[RT]PD\b"

# Providers' finish reasons: those that the model causes, those of a filter, and outages.
_ORDINARY = r"^(stop|end_turn|stop_sequence|eos|eos_token|tool_calls|tool_use)$"
_MODELS_OWN = r"refusal|malformed|_tool_call"
_FILTERED = r"filter|safety|recitation|blocklist|prohibited|spii|language|guardrail|sensitive|toxic"
_BROKE_OFF = (
    r"error|abort|cancel|fail|time_?out|overload|insufficient|unload|missing|^(load|other)$"
)


@dataclass(frozen=True)
class Fault:
    """Why an attempt gave no reply. A backend hides the secrets in its message."""

    kind: FaultKind
    message: str
    status: int | None = None
    retry_after: float | None = None
    advice: str = ""
    may_be_billed: bool = False
    """The model may have done its work, though no reply came of it."""
    usage: Usage | None = None
    """The tokens that the server counted all the same."""
    service_tier: object = None

    def says(self, pattern: str) -> bool:
        """Return whether the message holds a pattern, in any case."""
        return _holds(self.message, pattern)

    def wait_before(self, retry: int, first_wait: float, *, has_replied: bool) -> float | None:
        """Return the seconds to wait before a retry, counted from 0, or None if none is made."""
        may_pass = self.kind == "misaddressed" and has_replied
        if not (may_pass or self.kind in ("transient", "unreachable")):
            return None
        if self.retry_after is not None:
            return self.retry_after + random.uniform(0, min(self.retry_after / 4, 5))
        first_wait *= 4 if self.says(_SCHEMA_RATE_LIMIT) else 1
        return min(first_wait * 2.0 ** min(retry, 30), _LONGEST_BACKOFF) * random.uniform(0.5, 1)

    def as_error(self, title: str, *, has_replied: bool) -> ProviderError:
        """Return the error to raise, which is fatal if no later call should be made."""
        # A server that has never given a reply is most likely at a wrong address.
        is_wrong_address = self.kind in ("unreachable", "misaddressed", "unreadable")
        is_fatal = self.kind == "fatal" or (is_wrong_address and not has_replied)
        text = f"{title}: {self.message}." + (f" {self.advice}." if self.advice else "")
        return FatalProviderError(text) if is_fatal else ProviderError(text)


TOO_LARGE = Fault("request", "The server's answer is too large to store", may_be_billed=True)


def fault_in_answer(route: Route, exchange: Exchange) -> Fault:
    """Return the fault in an answer that was an error, or that held no reply."""
    body, text, status = exchange.body, exchange.start, exchange.status or 200
    detail, holds_output = error_text(body), _holds_output(body, exchange.usage())
    is_openai_style = route.is_own_server and route.provider != "ollama_chat"
    lacks_path = is_openai_style and route.address.count("/") == 2
    check = "Check api_base" + (", which most likely needs /v1 at its end" if lacks_path else "")
    if status >= 300:
        fault = http_fault(status, f"HTTP {status}: {detail or text}", text, exchange.headers)
        return replace(fault, advice=check) if lacks_path and status in (404, 405) else fault
    if not exchange.is_whole:
        return TOO_LARGE
    # LM Studio answers 200 at any path, and many servers answer with their web page.
    is_page = text.lstrip().startswith("<") or "Unexpected endpoint" in detail
    if is_page or (lacks_path and not holds_output):
        message = f"The answer is not from a chat API: {detail or text}"
        return Fault("misaddressed", message, status, advice=check)
    if error := error_in(body):
        code = value_at(error, "code")
        status = code if isinstance(code, int) and 400 <= code < 600 else status
        return http_fault(status, f"An error inside HTTP 200: {detail}", text, exchange.headers)
    if ending := fault_in_ending(body, finish_reason(body), None, is_empty=False):
        return ending
    if holds_output:
        message = f"The reply is in a shape that cannot be read: {text}"
        advice = "Check that api_base speaks the format of the model's provider"
        return Fault("unreadable", message, status, advice=advice, may_be_billed=True)
    return Fault("transient", f"The answer holds no reply: {text}", status, may_be_billed=True)


def fault_in_ending(
    body: Body, reason: str | None, usage: Usage | None, *, is_empty: bool
) -> Fault | None:
    """Return the fault in a reply that a filter or an outage ended, and not the model."""
    kind: FaultKind = "transient"
    reason = reason or "none"
    if value_at(body, "promptFeedback.blockReason") or _holds(reason, _FILTERED):
        kind, what = "request", "The provider's content filter blocked the reply"
    elif body.get("done") is False or _holds(reason, _BROKE_OFF):
        what = "The reply broke off"
    elif is_empty and not (_holds(reason, _MODELS_OWN) or (usage and _holds(reason, _ORDINARY))):
        what = "The reply is empty"
    else:
        return None
    message = f"{what} inside HTTP 200 (finish reason: {reason})"
    return Fault(kind, message, 200, may_be_billed=True, usage=usage)


def http_fault(status: int, message: str, body: str, headers: Mapping[str, str]) -> Fault:
    """Return the fault behind an HTTP error. `body` is searched for causes, and never shown."""
    if status in (200, 400, 422, 500) and _holds(body, _BAD_OUTPUT):
        return Fault("output", message, status, may_be_billed=True)
    wait = _retry_after(headers, body)
    if _holds(body, _SCHEMA_RATE_LIMIT):
        return Fault("transient", message, 429, wait)
    if status in _OF_ONE_REQUEST and _holds(body, _OF_ONE_REQUEST[status]):
        return Fault("request", message, status)
    advice = next((each for each, words in _ADVICE_BY_WORDS.items() if _holds(body, words)), "")
    # Gemini uses these words for a limit by the minute too, but then says how long to wait.
    if wait is None and "exceeded your current quota" in body:
        advice = _QUOTA
    if wait is None and status == 429 and _holds(body, _DAILY_LIMIT):
        advice = advice or "This is a daily limit, so resume the run once it has been reset"
    if 300 <= status < 400:
        advice = "Redirects are not followed; give the final address as api_base"
    if status < 500 and (advice := advice or _ADVICE_BY_STATUS.get(status, "")):
        return Fault("fatal", message, status, advice=advice)
    if 400 <= status < 500 and status not in (408, 409, 425, 429, 499):
        return Fault("request", message, status, may_be_billed="Could not finish" in body)
    if wait is not None and wait > _LONGEST_RETRY_AFTER:
        return Fault("fatal", message, status, advice=f"It asks for a wait of {wait:.0f} s")
    return Fault("transient", message, status, wait, may_be_billed=status in _MAY_BE_BILLED)


def proxy_fault(status: int) -> Fault:
    """Return the fault of a call that a proxy would not pass on, and so nobody bills."""
    kind: FaultKind = "unreachable" if status >= 500 or status in (408, 429) else "fatal"
    return Fault(kind, f"The proxy refused the connection with HTTP {status}", advice=_PROXY)


def timed_out(seconds: float) -> Fault:
    """Return the fault of a call that got no reply in time."""
    advice = "Raise the model's timeout if it is slow"
    return Fault("transient", f"No reply within {seconds:g} s", advice=advice, may_be_billed=True)


def connection_fault(cause: object, *, unreached: str | None) -> Fault:
    """Return the fault of a connection that broke, or that was never made to `unreached`."""
    if unreached:
        advice = "Check api_base, the network, and that the server is running"
        return Fault("unreachable", f"Cannot connect to {unreached}: {cause}", advice=advice)
    return Fault("transient", f"The connection failed: {cause}", may_be_billed=True)


def _holds(text: str, pattern: str) -> bool:
    return bool(re.search(pattern, text, re.IGNORECASE))


def _holds_output(body: Body, usage: Usage | None) -> bool:
    """Return whether the model wrote something, in whatever shape."""
    content = value_at(body, "choices.0.message.content", "message.content", "content")
    has_no_choice = [] in (body.get("choices"), body.get("candidates"))
    return not has_no_choice and bool(content or (usage and usage.output_tokens))


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    """Return the seconds that the server asks us to wait, if it says."""
    headers, seconds = {name.lower(): value for name, value in headers.items()}, math.nan
    with suppress(ValueError):
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        elif ":" in headers.get("retry-after", ""):
            seconds = parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
        elif "retry-after" in headers:
            seconds = float(headers["retry-after"])
        elif delay := re.search(r"retryDelay\W+(\d+(?:\.\d+)?)s", body):
            seconds = float(delay[1])
    return max(seconds, 0) if math.isfinite(seconds) else None
