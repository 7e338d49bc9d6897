"""Why an attempt gave no reply, and whether it is tried again.

A failure is judged by what the server said, not by LiteLLM's label for it.
"""

import math
import random
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Literal

from synthony_eval.llm.chat import Usage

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
_FLAGGED = re.compile(r"flagged|moderation|content[_ ](policy|filter)", re.IGNORECASE)
_BAD_OUTPUT = re.compile(
    r"does not match the expected \S+ format|(error parsing|failed to parse) (tool.call|input at)"
    r"|tool_use_failed|json_validate_failed|output_parse_failed",
    re.IGNORECASE,
)
# Anthropic's limit on new schemas, which comes as a 400 and lasts for up to a minute.
_SCHEMA_RATE_LIMIT = re.compile(r"compilation rate limit|compilations per minute", re.IGNORECASE)
_DAILY_LIMIT = re.compile(r"per[ _-]day|\bdaily\b|\b[RT]PD\b", re.IGNORECASE)
_BEYOND_CONTEXT = re.compile(r"(input|prompt|request).{0,40} exceeds .{0,30}context", re.IGNORECASE)
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")


@dataclass(frozen=True)
class Fault:
    """Why an attempt gave no reply."""

    kind: FaultKind
    message: str
    """What happened, with no secret in it."""
    status: int | None = None
    retry_after: float | None = None
    advice: str = ""
    may_be_billed: bool = False
    """The model may have done its work, though no reply came of it."""
    usage: Usage | None = None
    """The tokens that the server counted all the same."""

    def wait_before(self, retry: int, first_wait: float, *, has_replied: bool) -> float | None:
        """Return the seconds to wait before a retry, counted from 0, or None if none is made."""
        may_pass = self.kind == "misaddressed" and has_replied
        if not (may_pass or self.kind in ("transient", "unreachable")):
            return None
        if self.retry_after is not None:
            return self.retry_after + random.uniform(0, min(self.retry_after / 4, 5))
        first_wait *= 4 if _SCHEMA_RATE_LIMIT.search(self.message) else 1
        return min(first_wait * 2.0 ** min(retry, 30), _LONGEST_BACKOFF) * random.uniform(0.5, 1)

    @property
    def message_with_advice(self) -> str:
        return f"{self.message}. {self.advice}." if self.advice else f"{self.message}."

    def stops_model(self, *, has_replied: bool) -> bool:
        """Return whether no later call to the model should be made."""
        # A server that has never given a reply is most likely at a wrong address.
        is_wrong_address = self.kind in ("unreachable", "misaddressed", "unreadable")
        return self.kind == "fatal" or (is_wrong_address and not has_replied)


def http_fault(status: int, message: str, body: str, headers: Mapping[str, str]) -> Fault:
    """Return the fault behind an HTTP error. `body` is searched for causes, and never shown."""
    if status in (200, 400, 422, 500) and _BAD_OUTPUT.search(body):
        return Fault("output", message, status, may_be_billed=True)
    wait = _retry_after(headers, body)
    if _SCHEMA_RATE_LIMIT.search(body):
        return Fault("transient", message, 429, wait)
    if status == 429 and "Request too large" in body:
        return Fault("request", message, status)  # It passes a minute's tokens by itself.
    causes = _ADVICE_BY_WORDS.items()
    advice = next((advice for advice, words in causes if re.search(words, body, re.IGNORECASE)), "")
    # Gemini uses these words for a limit by the minute too, but then says how long to wait.
    if wait is None and "exceeded your current quota" in body:
        advice = _QUOTA
    if wait is None and status == 429 and _DAILY_LIMIT.search(body):
        advice = advice or "This is a daily limit, so resume the run once it has been reset"
    if (status == 403 and _FLAGGED.search(body)) or (
        status == 500 and _BEYOND_CONTEXT.search(body)
    ):
        return Fault("request", message, status)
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


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    """Return the seconds that the server asks us to wait, if it says."""
    headers = {name.lower(): value for name, value in headers.items()}
    try:
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        elif ":" in headers.get("retry-after", ""):
            seconds = parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
        elif "retry-after" in headers:
            seconds = float(headers["retry-after"])
        elif delay := _RETRY_DELAY.search(body):
            seconds = float(delay[1])
        else:
            return None
    except ValueError:
        return None
    return max(seconds, 0) if math.isfinite(seconds) else None
