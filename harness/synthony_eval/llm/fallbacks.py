"""How a call is changed when a server refuses it, or when our own limit cuts its reply."""

import re
from dataclasses import dataclass, replace

from synthony_eval.llm.calls import CallBuilder, PreparedCall
from synthony_eval.llm.chat import Reply
from synthony_eval.llm.faults import Fault
from synthony_eval.llm.reasoning import without_reasoning
from synthony_eval.llm.routes import Route
from synthony_eval.llm.settings import DEFAULT_MAX_TOKENS

_MOST_TOKENS, _SMALLEST_STEP = 32 * DEFAULT_MAX_TOKENS, 512
# Reasoning can repeat itself for a while and still end, so only this much of it counts as a loop.
_TOKENS_OF_A_REASONING_LOOP = 4 * DEFAULT_MAX_TOKENS
# No model has a context this small, so a shorter exchange cannot have filled one.
_SMALLEST_CONTEXT = 500

# How servers' errors name each part of a call that it can do without.
_NAMES_IN_ERRORS = {
    "temperature": r"temperature",
    "seed": r"seed\b",
    # LiteLLM renames it for some models, so the server may know it by either name.
    "max_tokens": r"max_?(output_?|completion_)?tokens|num_predict",
    "max_completion_tokens": r"max_completion_tokens",
    "reasoning_effort": r"reasoning[_. ]effort|think(ing)?",
    "response_format": r"response_?(format|(json_?)?schema|mime)|output_format|json.mode"
    r"|invalid format\b|(json_)?schema|structured.output|grammar|json_tool_call|text\.format",
    "grammar": r"grammar",
    "schema_bounds": r"m(in|ax)_?(items|length)|too (many states|complex)|repetitions",
    "prompt_caching": r"cache_?control|prompt.cach|cache_?point",
    "tool_choice": r"tool_choice",
    "tools": r"tools\b(?![.\[])|tool[ _-](use|call(ing|s)?|choice)\b(?![.\[])|function.call",
    "system": r"system\W+(role|message|prompt|instruction)|role.{0,30}system|developer instruction",
}
# How servers' errors ask for a part that calls go without at first.
_DEMANDS = {
    "responses_api": r"(use|only supported in)\W+(the )?(v1/responses|responses api)",
    "stream": r"only supports? stream|(requires?|must (use|have|set)|enable( the)?)\W+stream"
    r"|stream\w*\W+(mode )?(is|must be) (required|enabled|(set to )?\W?true)|non.stream",
}
_INSTEAD = {
    "response_format": "Asking for a plain reply instead",
    "schema_bounds": "Sending the schema without bounds instead",
    "tools": "Describing the tools in the prompt instead",
    "system": "Sending the system message as the user's instead",
    "responses_api": "Using the Responses API",
    "stream": "Asking for a stream",
}
_REFUSAL = (
    r"support|unknown|unrecogni[sz]ed|unexpected|not (allowed|permitted|enabled|available|implem)"
    r"|unavailable|requires|extra (inputs|fields)|disabled"
)
_PROMPT_TOO_LONG = (
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|max_model_len"
    r"|inputs?\W+tokens\W+\+"
)
_LIMIT_TOO_LOW = (
    r"max_\w*tokens\W+must be (greater|larger|at least)|(higher|larger)\W+max_\w*tokens"
)
_LIMIT_TOO_HIGH = (
    r"max_?\w*tokens.{0,60}(too (large|high|big)|exceed|at most|less than|maximum|range|<=)"
    r"|in the completion|\d output tokens|request too large.{0,200}per min"
)
# The server took the settings, and found fault with what the model then wrote.
_AFTER_WRITING = r"generated json|fail\w* to (generate|validate|call)|failed_generation"


@dataclass
class TokenLimit:
    """The limit on one request's reply: a search between what cut it and what was refused."""

    tokens: int
    too_low: int = 0
    too_high: int | None = None

    def move(self, *, up: bool) -> bool:
        """Go to the next limit to try, and return whether there was one."""
        if up:
            self.too_low = self.tokens
        else:
            self.too_high = self.tokens
        if self.too_high is None:
            self.tokens *= 2
            return self.tokens <= _MOST_TOKENS
        self.tokens = (self.too_low + self.too_high) // 2
        return self.too_high - self.too_low > max(_SMALLEST_STEP, self.too_high / 4)


class Fallbacks:
    """Learns from one model's faults how its calls must change, and tells the builder."""

    def __init__(self, route: Route, builder: CallBuilder) -> None:
        self._route, self._builder = route, builder
        self.accepted: set[str] = set()
        """The parts of calls that have got a reply. They are never left out afterwards."""

    def unless_cut_short(self, result: Reply | Fault, call: PreparedCall) -> Reply | Fault:
        """Return a fault in place of a reply that our default limit or a full context cut off."""
        if isinstance(result, Fault) or not result.cut_off:
            return result
        is_reasoning = not (result.tool_calls or (without_reasoning(result.text) or "").strip())
        may_still_end = is_reasoning and call.max_tokens < _TOKENS_OF_A_REASONING_LOOP
        if result.is_looping and not may_still_end:
            return result
        if _is_cut_by_server(result):
            advice = "Give the server a longer context or limit on replies, or shorten the prompt"
            return Fault("request", "A reply was cut off by the server", advice=advice)
        if self._route.settings.max_tokens:
            return result
        return Fault("cut off", f"A reply was cut off at {call.max_tokens} tokens")

    def change_call(
        self, call: PreparedCall, fault: Fault, limit: TokenLimit, *, is_capped: bool
    ) -> str | Fault:
        """Change the call to avoid a fault and return a warning, or else return the fault."""
        is_too_low = fault.kind == "cut off" or _says(fault, _LIMIT_TOO_LOW)
        is_high = limit.too_low or limit.tokens > self._route.settings.token_limit
        is_too_high = _says(fault, _LIMIT_TOO_HIGH) or (is_high and _says(fault, "token|context"))
        if is_too_low or (is_too_high and fault.kind == "request"):
            return self._move_limit(fault, limit, up=is_too_low)
        if _says(fault, _PROMPT_TOO_LONG):
            return replace(fault, advice=fault.advice or "Shorten the prompt or lower max_tokens")
        for name, words in _DEMANDS.items():
            can_give = name == "stream" or self._route.has_responses_api
            is_new = can_give and name not in call.sent
            if is_new and fault.kind != "transient" and _says(fault, words):
                self._builder.demanded.add(name)
                return f"The server refused a plain chat completion. {_INSTEAD[name]}."
        if part := self._refused_part(call, fault):
            return self._go_without(part, fault, is_capped=is_capped)
        return fault

    def _move_limit(self, fault: Fault, limit: TokenLimit, *, up: bool) -> str | Fault:
        if self._route.settings.max_tokens:
            advice = "Raise max_tokens or lower reasoning_effort" if up else "Lower max_tokens"
            return replace(fault, advice=advice)
        if not limit.move(up=up):
            advice = "Shorten the prompt, or set a lower max_tokens"
            if limit.too_low:
                advice = "Lower reasoning_effort, or set max_tokens to score such replies as failed"
            return replace(fault, advice=f"No max_tokens that was tried works. {advice}")
        if up:
            return f"A reply needs more room. Raising max_tokens to {limit.tokens}."
        return f"The server refuses so high a max_tokens. Trying {limit.tokens}."

    def _refused_part(self, call: PreparedCall, fault: Fault) -> str | None:
        """Return the part of the call that the server refuses: the first that its error names."""
        is_outright = _says(fault, _REFUSAL)
        # Some servers refuse with a 404, 500 or 501; then only plain words are believed.
        statuses = (400, 422, 404, 500, 501) if is_outright else (400, 422)
        if fault.status not in statuses or _says(fault, _AFTER_WRITING):
            return None
        words = {name: _NAMES_IN_ERRORS[name] for name in call.parts if name in _NAMES_IN_ERRORS}
        if not is_outright:
            # An error that merely mentions these is about one conversation.
            words = {k: v for k, v in words.items() if k not in ("tools", "system")}
        words |= {name: re.escape(name) + r"\b" for name in self._route.settings.params}
        message = re.sub(rf"\b{re.escape(self._route.model)}\b", "", fault.message)
        mentions = [
            (match.start(), name)
            for name, pattern in words.items()
            if (match := re.search(rf"(?<![a-z])(?:{pattern})", message, re.IGNORECASE))
        ]
        name = min(mentions)[1] if mentions else None
        if any(name == "schema_bounds" for _, name in mentions):
            name = "schema_bounds"  # Such an error names the schema first.
        return None if name in self.accepted - self._builder.left_out else name

    def _go_without(self, name: str, fault: Fault, *, is_capped: bool) -> str | Fault:
        settings, left_out = self._route.settings, self._builder.left_out
        is_renamed = name == "max_tokens" and (
            _says(fault, r"\buse\W+max_completion_tokens")
            or "max_completion_tokens" not in left_out
        )
        advice = ""
        if name in settings.params:
            advice = f"Check {name} in the model's params"
        elif name == "grammar":
            advice = "The grammar needs llama-server. Start a new run with structured_output: true"
        elif name == "tools" and settings.tool_protocol == "native":
            advice = "Set tool_protocol to json or auto"
        elif name.startswith("max_") and is_capped and not is_renamed:
            advice = "--max-cost cannot hold without max_tokens"
        if advice:
            return replace(fault, kind="fatal", advice=advice)
        if name in left_out:
            return ""  # Another call met the same refusal first.
        left_out.add(name)
        instead = _INSTEAD.get(name, "Going on without it")
        if is_renamed:
            left_out.discard("max_completion_tokens")
            instead = "Sending max_completion_tokens instead"
        return f"{name} was refused ({fault.message}). {instead}."


def _is_cut_by_server(reply: Reply) -> bool:
    """Return whether a reply that was cut off had no limit of ours, or ended well before it."""
    if not (reply.token_limit and reply.usage):
        return not reply.token_limit
    read, written = reply.usage.input_tokens, reply.usage.output_tokens
    return written < 0.95 * reply.token_limit and read + written >= _SMALLEST_CONTEXT


def _says(fault: Fault, pattern: str) -> bool:
    return bool(re.search(pattern, fault.message, re.IGNORECASE))
