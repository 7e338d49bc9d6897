"""How a call is changed when a server refuses it, or when our own limit cuts its reply."""

import re
from dataclasses import replace

from synthony_eval.llm.calls import CallBuilder, PreparedCall
from synthony_eval.llm.chat import Reply
from synthony_eval.llm.faults import Fault
from synthony_eval.llm.reasoning import without_reasoning
from synthony_eval.llm.settings import DEFAULT_MAX_TOKENS, ModelSettings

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
_USE_OTHER_NAME = r"\buse\W+max_completion_tokens"
# The server took the settings, and found fault with what the model then wrote.
_AFTER_WRITING = r"generated json|fail\w* to (generate|validate|call)|failed_generation"


class Fallbacks:
    """Learns from one request's faults how its call, and the model's later ones, must change."""

    def __init__(self, builder: CallBuilder) -> None:
        self._builder, self._route, self._settings = builder, builder.route, builder.route.settings
        self.max_tokens = builder.max_tokens
        """The limit to try next: a search between what cut the reply and what was refused."""
        self._too_low = self._too_high = 0

    def note_reply(self, call: PreparedCall) -> None:
        """Keep the form of a call that got a reply, and its limit if a higher one was refused."""
        self._builder.accepted.update(call.parts)
        if self._too_high:
            self._builder.max_tokens = self.max_tokens

    def change_call(self, call: PreparedCall, fault: Fault, *, is_capped: bool) -> str | Fault:
        """Change the call to avoid a fault and return a warning, or else return the fault."""
        is_too_low = fault.kind == "cut off" or fault.says(_LIMIT_TOO_LOW)
        is_high = self._too_low or self.max_tokens > self._settings.token_limit
        is_too_high = fault.says(_LIMIT_TOO_HIGH) or (is_high and fault.says("token|context"))
        if is_too_low or (is_too_high and fault.kind == "request"):
            return self._move_limit(fault, up=is_too_low)
        if fault.says(_PROMPT_TOO_LONG):
            return replace(fault, advice=fault.advice or "Shorten the prompt or lower max_tokens")
        for name, words in _DEMANDS.items():
            can_give = name == "stream" or self._route.has_responses_api
            is_new = can_give and name not in call.sent
            if is_new and fault.kind != "transient" and fault.says(words):
                self._builder.demanded.add(name)
                return f"The server refused a plain chat completion. {_INSTEAD[name]}."
        if part := self._refused_part(call, fault):
            return self._go_without(part, fault, is_capped=is_capped)
        return fault

    def _move_limit(self, fault: Fault, *, up: bool) -> str | Fault:
        if self._settings.max_tokens:
            advice = "Raise max_tokens or lower reasoning_effort" if up else "Lower max_tokens"
            return replace(fault, advice=advice)
        low, high = (self.max_tokens, self._too_high) if up else (self._too_low, self.max_tokens)
        self._too_low, self._too_high = low, high
        self.max_tokens = (low + high) // 2 if high else 2 * low
        has_room = high - low > max(_SMALLEST_STEP, high / 4) if high else 2 * low <= _MOST_TOKENS
        if has_room and up:
            return f"A reply needs more room. Raising max_tokens to {self.max_tokens}."
        if has_room:
            return f"The server refuses so high a max_tokens. Trying {self.max_tokens}."
        advice = "Shorten the prompt, or set a lower max_tokens"
        if low:
            advice = "Lower reasoning_effort, or set max_tokens to score such replies as failed"
        return replace(fault, advice=f"No max_tokens that was tried works. {advice}")

    def _refused_part(self, call: PreparedCall, fault: Fault) -> str | None:
        """Return the part of the call that the server refuses: the first that its error names."""
        is_outright = fault.says(_REFUSAL)
        # Some servers refuse with a 404, 500 or 501; then only plain words are believed.
        statuses = (400, 422, 404, 500, 501) if is_outright else (400, 422)
        if fault.status not in statuses or fault.says(_AFTER_WRITING):
            return None
        # An error that merely mentions the tools or the system message is about one conversation.
        parts = set(call.parts) if is_outright else set(call.parts) - {"tools", "system"}
        words = {name: pattern for name, pattern in _NAMES_IN_ERRORS.items() if name in parts}
        words |= {name: re.escape(name) + r"\b" for name in self._settings.params}
        message = re.sub(rf"\b{re.escape(self._route.model)}\b", "", fault.message)
        # An error about the bounds names their schema first.
        mentions = [
            (name != "schema_bounds", match.start(), name)
            for name, pattern in words.items()
            if (match := re.search(rf"(?<![a-z])(?:{pattern})", message, re.IGNORECASE))
        ]
        name = min(mentions)[-1] if mentions else None
        return None if name in self._builder.accepted - self._builder.left_out else name

    def _go_without(self, name: str, fault: Fault, *, is_capped: bool) -> str | Fault:
        settings, left_out = self._settings, self._builder.left_out
        has_other_name = "max_completion_tokens" not in left_out
        is_renamed = name == "max_tokens" and (has_other_name or fault.says(_USE_OTHER_NAME))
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


def unless_cut_short(
    result: Reply | Fault, call: PreparedCall, settings: ModelSettings
) -> Reply | Fault:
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
    if settings.max_tokens:
        return result
    return Fault("cut off", f"A reply was cut off at {call.max_tokens} tokens")


def _is_cut_by_server(reply: Reply) -> bool:
    """Return whether a reply that was cut off had no limit of ours, or ended well before it."""
    if not (reply.token_limit and reply.usage):
        return not reply.token_limit
    read, written = reply.usage.input_tokens, reply.usage.output_tokens
    return written < 0.95 * reply.token_limit and read + written >= _SMALLEST_CONTEXT
