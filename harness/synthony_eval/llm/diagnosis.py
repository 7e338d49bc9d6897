"""Which fault an attempt met, from whatever came back: a reply, an answer or only an exception."""

from collections.abc import Iterator
from dataclasses import replace

import aiohttp
import httpx

from synthony_eval.errors import ProviderError
from synthony_eval.llm import response_bodies as bodies
from synthony_eval.llm.chat import Reply
from synthony_eval.llm.faults import Fault, judge
from synthony_eval.llm.routes import Route
from synthony_eval.llm.secrets import Secrets
from synthony_eval.llm.transport import Exchange

_LONGEST_MESSAGE = 400


class Diagnosis:
    def __init__(self, route: Route, secrets: Secrets) -> None:
        self._route, self._secrets = route, secrets

    def of_reply(self, reply: Reply, body: bodies.Body) -> Fault | None:
        """The fault in what only looks like a reply, and would be scored as a wrong answer."""
        reason = reply.finish_reason
        is_empty = not (reply.text.strip() or reply.tool_calls or reply.too_long)
        if bodies.broke_off(body, reason):
            what = "The reply broke off"
        elif is_empty and not bodies.explains_silence(body, reason, reply.usage):
            what = "The reply is empty"
        else:
            return None
        message = self._tidy(f"{what} inside HTTP 200 (finish reason: {reason or 'none'})")
        return Fault("passing", message, 200, may_be_billed=True, usage=reply.usage)

    def of_answer(self, seen: Exchange) -> Fault:
        """The fault in an answer that was an error, or that held no reply."""
        fault, usage = self._judged(seen), bodies.usage_in(seen.body)
        return replace(fault, may_be_billed=True, usage=usage) if usage else fault

    def _judged(self, seen: Exchange) -> Fault:
        body, text, status = seen.body, seen.start, seen.status or 200
        error = bodies.error_in(body)
        said = error.get("message") if isinstance(error, dict) else error
        if status >= 300:
            said = said or body.get("message") or text
            return judge(status, self._tidy(f"HTTP {status}: {said}"), text, seen.headers)
        if not error:
            if bodies.holds_work(body) and not bodies.broke_off(body, bodies.finish_reason(body)):
                message = self._tidy(f"The reply is in a shape that cannot be read: {text}")
                advice = "Check that api_base speaks the format of the model's provider"
                return Fault("unreadable", message, status, advice=advice, may_be_billed=True)
            return Fault(
                "passing",
                self._tidy(f"The answer holds no reply: {text}"),
                status,
                may_be_billed=True,
            )
        code = error.get("code") if isinstance(error, dict) else None
        status = code if isinstance(code, int) and 400 <= code < 600 else status
        message = self._tidy(f"An error inside HTTP 200: {said or error}")
        return judge(status, message, text, seen.headers)

    def of_error(self, error: Exception) -> Fault:
        """The fault when no answer was seen: none came, or LiteLLM kept it to itself."""
        for cause in _causes(error):
            if isinstance(cause, ProviderError):
                return Fault("request", str(cause))
            if isinstance(cause, TimeoutError | httpx.TimeoutException):
                waited = f"No reply within {self._route.settings.timeout:g} s"
                advice = "Raise the model's timeout if it is slow"
                return Fault("timeout", waited, advice=advice, may_be_billed=True)
            if isinstance(cause, aiohttp.ClientConnectorError):
                advice = "Check api_base, the network, and that the server is running"
                return Fault("unreachable", self._tidy(str(cause)), advice=advice)
            if isinstance(cause, aiohttp.ClientError | httpx.ReadError | httpx.RemoteProtocolError):
                return Fault(
                    "passing", self._tidy(f"The connection failed: {cause}"), may_be_billed=True
                )
        text = str(error).partition("\nTraceback")[0]
        if self._route.is_embedded or any(isinstance(e, ImportError) for e in _causes(error)):
            return Fault("fatal", self._tidy(text))
        status = getattr(error, "status_code", None)
        headers = getattr(error, "litellm_response_headers", None) or {}
        # LiteLLM's own advice names switches that users of this package do not have.
        message = self._tidy(text.partition("To drop")[0].split("Error: ", 1)[-1])
        body = f"{text} {getattr(error, 'body', '')}"
        return judge(status if isinstance(status, int) else 500, message, body, headers)

    def _tidy(self, text: str) -> str:
        # Secrets go first, or shortening could leave half of one.
        words = " ".join(self._secrets.out_of_error(text).split())[:_LONGEST_MESSAGE]
        return "".join(each for each in words if each.isprintable()).rstrip(".")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(20):  # LiteLLM re-raises in ways that can close the chain into a ring.
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__
