"""The contract between an agent and a model: a `Request` goes in, and a `Reply` comes out."""

import zlib
from typing import Any, Literal, Protocol

from synthony_eval.files.documents import Document

Message = dict[str, Any]
"""A chat message in OpenAI's shape. It stays a dictionary so that unknown fields travel intact."""

Decoding = Literal["free", "schema", "constrained"]
"""What bound a reply: nothing, a JSON schema, or a rule that allows only valid rankings."""

# No model has a context this small, so a shorter exchange cannot have filled one.
_SMALLEST_CONTEXT = 500


class Tool(Document):
    """A tool as it is declared to a model. `parameters` is a JSON schema."""

    name: str
    description: str
    parameters: dict[str, Any]


class Request(Document):
    """One turn of a conversation whose answer is a ranking of `candidates`."""

    messages: tuple[Message, ...]
    candidates: tuple[str, ...]
    """In the order shown to the model."""
    seed: int
    """Differs between repeats, so that they never share a cached reply."""
    tools: tuple[Tool, ...] = ()
    must_answer: bool = False
    """The tools stay declared, as some providers require, but may no longer be called."""
    free_text: bool = False
    """The prompt asks for words before the ranking, so no schema may be imposed."""


class ToolCall(Document):
    """A model's request to run a tool."""

    id: str
    name: str
    arguments: str
    """As the model wrote them, which need not be valid JSON."""


class Usage(Document):
    """The tokens of one call, as the server counted them."""

    input_tokens: int
    output_tokens: int
    """Reasoning tokens included."""
    reasoning_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_tokens: int = 0
    """Input that the provider wrote to its prompt cache, which costs more than other input."""
    reported_cost: float | None = None
    """What the provider says that the call cost, in US dollars."""


class Reply(Document):
    """A model's reply and what it cost. A `usage` or `cost` of `None` is unknown, never free."""

    message: Message
    """The assistant's message, to be sent back as it is."""
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    cut_off: bool = False
    too_long: bool = False
    """It passed the limit on a reply's size, so only its start is kept, and it is not read."""
    finish_reason: str | None = None
    """Why the reply ended, in the provider's own word."""
    usage: Usage | None
    cost: float | None
    seconds: float
    cached: bool = False
    decoding: Decoding = "free"
    tool_protocol: Literal["native", "json"] | None = None
    sent: dict[str, Any] = {}
    """The settings that were really sent, less any that were refused, and the `api_base` used."""
    rejected: str | None = None
    """The server's error, if it could not read what the model wrote. The text is then empty."""
    served_model: str | None = None
    """The model's name as the server reports it."""
    fingerprint: str | None = None
    """The server's name for its own configuration or build, if it gives one."""

    @property
    def had_grammar(self) -> bool:
        """Whether our grammar of valid rankings was sent, and not one from the user's params."""
        return self.sent.get("grammar") is True

    @property
    def cut_off_advice(self) -> str:
        """The likely cause of a reply that was cut off, and the way out, in a sentence or two."""
        ending = self.text[-2000:].encode(errors="replace")
        if len(ending) > 500 and len(zlib.compress(ending)) < len(ending) / 10:
            return "The model was repeating itself, which more tokens would not mend."
        limit = self.sent.get("max_tokens") or self.sent.get("max_completion_tokens")
        if self.usage and limit and self.usage.output_tokens < 0.95 * limit:
            total = self.usage.input_tokens + self.usage.output_tokens
            if total >= _SMALLEST_CONTEXT:
                return (
                    f"The model's context was full at {total:,} tokens. Give its server a longer "
                    "context, or shorten the prompt."
                )
        return "Start a new run with a higher --max-tokens."


class Model(Protocol):
    """What an agent calls to ask a language model."""

    async def complete(self, request: Request) -> Reply:
        """Return the model's reply, or raise a `ProviderError`."""
        ...
