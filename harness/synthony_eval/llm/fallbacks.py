"""What a model's calls go without once its server has refused it, and what is sent instead."""

import re

from synthony_eval.llm.calls import CallBuilder, PreparedCall
from synthony_eval.llm.retries import Fault
from synthony_eval.llm.routes import Route

# How servers' errors name each part of a call that it can do without.
_NAMES_IN_ERRORS = {
    "temperature": r"temperature",
    "seed": r"seed\b",
    "max_tokens": r"max_?(output_?)?tokens|num_predict",
    "max_completion_tokens": r"max_completion_tokens",
    "reasoning_effort": r"reasoning[_. ]effort|think(ing)?",
    "response_format": r"response_?(format|(json_?)?schema|mime)|output_format|json.mode"
    r"|invalid format\b|(json_)?schema|structured.output|grammar|json_tool_call|text\.format",
    "schema_bounds": r"m(in|ax)_?(items|length)|too (many states|complex)|repetitions",
    "prompt_caching": r"cache_?control|prompt.cach|cache_?point",
    "tool_choice": r"tool_choice",
    "tools": r"tools\b(?![.\[])|tool[ _-](use|call(ing|s)?|choice)\b(?![.\[])|function.call",
    "system": r"system\W+(role|message|prompt|instruction)|role.{0,30}system|developer instruction",
}
_REFUSAL = re.compile(
    r"support|unknown|unrecogni[sz]ed|unexpected|not (allowed|permitted|enabled|available|implem)"
    r"|unavailable|requires|extra (inputs|fields)|disabled",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|max_model_len"
    r"|inputs?\W+tokens\W+\+",
    re.IGNORECASE,
)
_TOO_SHORT = re.compile(
    r"max_\w*tokens\W+must be (greater|larger|at least)|(higher|larger)\W+max_\w*tokens",
    re.IGNORECASE,
)
# The server took the settings, and found fault with what the model then wrote.
_AFTER_WRITING = re.compile(
    r"generated json|fail\w* to (generate|validate|call)|failed_generation|could not finish",
    re.IGNORECASE,
)
_INSTEAD = {
    "response_format": "Asking for a plain reply instead",
    "schema_bounds": "Sending the schema without bounds instead",
    "tools": "Describing the tools in the prompt instead",
    "system": "Sending the system message as the user's instead",
}
_MOST_GROWTH_OF_MAX_TOKENS = 16


class ParameterFallbacks:
    """Learns from a server's errors which parts of a call it refuses, and tells the builder."""

    def __init__(self, route: Route, builder: CallBuilder) -> None:
        self._route, self._builder = route, builder
        self._accepted: set[str] = set()

    def accept(self, call: PreparedCall) -> None:
        """Note that a call got a reply, so that its settings are never again left out."""
        self._accepted.update(call.parts)

    def refused_setting(self, call: PreparedCall, fault: Fault) -> str | None:
        """Return the setting that the server refuses: the first one that its error names."""
        if _TOO_LONG.search(fault.message) or _AFTER_WRITING.search(fault.message):
            return None
        is_outright = bool(_REFUSAL.search(fault.message))
        # Some servers refuse with a 404, 500 or 501; then only plain words are believed.
        if fault.status not in (400, 422) and not (is_outright and fault.status in (404, 500, 501)):
            return None
        words = {name: _NAMES_IN_ERRORS[name] for name in call.parts if name in _NAMES_IN_ERRORS}
        if "max_tokens" in words:
            # LiteLLM renames it for some models, so the server may know it by either name.
            words["max_tokens"] += "|max_completion_tokens"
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
        return None if name in self._accepted - self._builder.left_out else name

    def obstacle(self, name: str, call: PreparedCall, fault: Fault, *, is_capped: bool) -> str:
        """Return what the user must do if calls cannot go on without this setting, else nothing."""
        settings = self._route.settings
        if name in settings.params:
            return f"Check {name} in the model's params"
        if name == "tools" and settings.tool_protocol == "native":
            return "Set tool_protocol to json or auto"
        if name not in ("max_tokens", "max_completion_tokens") or self._is_renamed(name, fault):
            return ""
        if is_capped:
            way_out = length_advice(fault) or "Try a lower value"
            return f"--max-cost cannot hold without max_tokens. {way_out}"
        has_grown_enough = call.max_tokens >= _MOST_GROWTH_OF_MAX_TOKENS * settings.max_tokens
        return length_advice(fault) if has_grown_enough else ""

    def go_without(self, name: str, call: PreparedCall, fault: Fault) -> str | None:
        """Change the calls from now on. Return what happens instead, the first time only."""
        builder = self._builder
        if name in ("max_tokens", "max_completion_tokens") and _TOO_SHORT.search(fault.message):
            if builder.max_tokens > call.max_tokens:
                return None
            builder.max_tokens *= 2
            return f"Sending {builder.max_tokens} instead, to leave room for reasoning"
        if name in builder.left_out:
            return None
        is_renamed = self._is_renamed(name, fault)
        builder.left_out.add(name)
        if is_renamed:
            builder.left_out.discard("max_completion_tokens")
            return "Sending max_completion_tokens instead"
        return _INSTEAD.get(name, "Going on without it")

    def _is_renamed(self, name: str, fault: Fault) -> bool:
        """Return whether max_completion_tokens takes the place of this setting."""
        is_asked_for = re.search(r"\buse\W+max_completion_tokens", fault.message, re.IGNORECASE)
        is_in_use = "max_completion_tokens" not in self._builder.left_out
        return name == "max_tokens" and bool(is_asked_for or is_in_use)


def length_advice(fault: Fault) -> str:
    """Return which way to move max_tokens, or nothing if the error does not say."""
    if _TOO_LONG.search(fault.message):
        return "Shorten the prompt or lower max_tokens"
    if _TOO_SHORT.search(fault.message):
        return "Raise max_tokens or lower reasoning_effort"
    return ""
