"""What a failed call means. It is judged by what the server said, not by LiteLLM's label for it."""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Literal

from synthony_eval.llm.chat import Usage

Kind = Literal["passing", "timeout", "unreachable", "request", "unreadable", "fatal"]
"""The first three are worth another try. `request` is this call's own; `fatal` is every call's.
An `unreadable` reply was paid for, and another would most likely come in the same shape."""

LONGEST_WAIT = 600

_KEY = "Check the key"
_MODEL = "Check the model's name, and api_base if you gave one"
_QUOTA = "The account's quota or credit is used up"
_BY_STATUS = {401: _KEY, 402: _QUOTA, 403: _KEY, 404: _MODEL, 405: _MODEL, 407: _KEY}
_BY_WORDS = {
    _QUOTA: r"insufficient[_ ](quota|credits|balance)|credit balance is too low|billing_hard_limit"
    r"|PerDay|specified API usage limits",
    _KEY: r"api[_ -]?key[_ ](is )?(not valid|invalid|expired)|(invalid|incorrect)[_ ](x-)?api.key",
    _MODEL: r"model_not_found|(invalid|unknown|not a valid) model"
    r"|\bmodel\W{1,3}\S{1,99} (not found|does not exist)",
}
# A success with an error in it, and a gateway that stopped waiting for the model.
_MAY_BE_BILLED = (200, 504, 524)
_FLAGGED = re.compile(r"flagged|moderation|content[_ ](policy|filter)", re.IGNORECASE)
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")


@dataclass(frozen=True)
class Fault:
    kind: Kind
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
    def may_pass(self) -> bool:
        return self.kind in ("passing", "timeout", "unreachable")


def judge(status: int, message: str, body: str, headers: Mapping[str, str]) -> Fault:
    """The fault behind an HTTP error. `body` is searched for causes, and never shown."""
    wait = _retry_after(headers, body)
    advice = next(
        (advice for advice, words in _BY_WORDS.items() if re.search(words, body, re.IGNORECASE)), ""
    )
    # Gemini uses these words for a limit by the minute too, but then says how long to wait.
    if wait is None and "exceeded your current quota" in body:
        advice = _QUOTA
    if status == 403 and _FLAGGED.search(body):
        return Fault("request", message, status)
    if 300 <= status < 400:
        advice = "Redirects are not followed; give the final address as api_base"
    if status < 500 and (advice := advice or _BY_STATUS.get(status, "")):
        return Fault("fatal", message, status, advice=advice)
    if 400 <= status < 500 and status not in (408, 409, 425, 429, 499):
        return Fault("request", message, status)
    if wait is not None and wait > LONGEST_WAIT:
        return Fault("fatal", message, status, advice=f"It asks for a wait of {wait:.0f} s")
    return Fault("passing", message, status, wait, may_be_billed=status in _MAY_BE_BILLED)


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    told = {name.lower(): value for name, value in headers.items()}
    try:
        if "retry-after-ms" in told:
            seconds = float(told["retry-after-ms"]) / 1000
        elif ":" in told.get("retry-after", ""):
            seconds = parsedate_to_datetime(told["retry-after"]).timestamp() - time.time()
        elif "retry-after" in told:
            seconds = float(told["retry-after"])
        elif delay := _RETRY_DELAY.search(body):
            seconds = float(delay[1])
        else:
            return None
    except ValueError:
        return None
    return max(seconds, 0) if math.isfinite(seconds) else None
