"""Whether a failed call is tried again, and after how long.

A failure is judged by what the server said, not by LiteLLM's label for it.
"""

import math
import random
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Literal

from tenacity import AsyncRetrying, RetryCallState, retry_if_result, stop_after_attempt

from synthony_eval.llm.chat import Reply, Usage
from synthony_eval.llm.rate_limit import RateLimiter
from synthony_eval.llm.settings import ModelSettings

FaultKind = Literal[
    "transient", "timeout", "unreachable", "request", "unreadable", "output", "fatal"
]
"""The first three are retried. A `request` fault concerns one call, and a `fatal` one every call.
An `unreadable` reply was paid for, and another would most likely come in the same shape. With an
`output` fault the server could not read what the model wrote, which is the model's wrong answer."""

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

    @property
    def is_retried(self) -> bool:
        return self.kind in ("transient", "timeout", "unreachable")

    @property
    def message_with_advice(self) -> str:
        return f"{self.message}. {self.advice}." if self.advice else f"{self.message}."

    def stops_model(self, *, has_replied: bool) -> bool:
        """Return whether no later call to the model should be made."""
        # A server that has never given a reply is most likely at a wrong address.
        is_wrong_address = self.kind in ("unreachable", "unreadable") and not has_replied
        return self.kind == "fatal" or is_wrong_address


async def with_retries(
    attempt: Callable[[], Awaitable[Reply | Fault]],
    settings: ModelSettings,
    limiter: RateLimiter,
    on_retry: Callable[[str], None],
) -> Reply | Fault:
    """Repeat an attempt until it gives a reply or a lasting fault, or the attempts run out."""

    def backoff(state: RetryCallState) -> float:
        if (asked := _last_fault(state).retry_after) is not None:
            return asked + random.uniform(0, min(asked / 4, 5))
        longest = settings.retry_wait * 2.0 ** min(state.attempt_number - 1, 30)
        return min(longest, _LONGEST_BACKOFF) * random.uniform(0.5, 1)

    def announce(state: RetryCallState) -> None:
        number = f"attempt {state.attempt_number + 1} of {settings.attempts}"
        wait = f"Trying again in {state.upcoming_sleep:.1f} s ({number})."
        on_retry(f"{_last_fault(state).message}. {wait}")

    def give_up(state: RetryCallState) -> Fault:
        fault, attempts = _last_fault(state), settings.attempts
        message = f"{fault.message}. Gave up after {attempts} attempts"
        return replace(fault, message=message) if attempts > 1 else fault

    retrying = AsyncRetrying(
        retry=retry_if_result(lambda result: isinstance(result, Fault) and result.is_retried),
        stop=stop_after_attempt(settings.attempts),
        wait=backoff,
        sleep=limiter.sleep,
        before_sleep=announce,
        retry_error_callback=give_up,
    )
    return await retrying(attempt)


def http_fault(status: int, message: str, body: str, headers: Mapping[str, str]) -> Fault:
    """Return the fault behind an HTTP error. `body` is searched for causes, and never shown."""
    if status in (200, 400, 422, 500) and _BAD_OUTPUT.search(body):
        return Fault("output", message, status, may_be_billed=True)
    wait = _retry_after(headers, body)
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
        return Fault("request", message, status)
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
    return Fault("timeout", f"No reply within {seconds:g} s", advice=advice, may_be_billed=True)


def _last_fault(state: RetryCallState) -> Fault:
    assert state.outcome is not None
    fault: Fault = state.outcome.result()
    return fault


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
