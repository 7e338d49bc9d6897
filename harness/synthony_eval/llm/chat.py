"""The whole contract between an agent and a model."""

import json
import re
from typing import Any, Literal, Protocol

from pydantic import ConfigDict, Field, field_validator

from synthony_eval.files.documents import Document, Untyped

DEFAULT_MODEL = "local/HuggingFaceTB/SmolLM2-360M-Instruct"

KEY_LIKE = re.compile(r"\b(?:sk-|gsk_|xai-|hf_|AIza|AKIA|ghp_|nvapi-|pplx-|Bearer )[\w*.-]{12,}")
"""How well-known providers' keys begin."""

# The client sets these itself, or they would send calls that it cannot count.
_NOT_PARAMS = frozenset(
    {
        *("model", "messages", "tools", "tool_choice", "response_format", "seed", "stream", "n"),
        *("base_url", "client", "custom_llm_provider", "drop_params"),
        *("max_retries", "num_retries", "fallbacks", "model_list", "mock_response"),
    }
)
# Other names for the length of a reply, and for how many there are.
_LENGTHS = re.compile(
    r"max_?(output_?|new_?|completion_?)?tokens(_to_sample)?|max_(gen_len|length)|(num|n)_predict",
    re.IGNORECASE,
)
_COUNTS = re.compile(r"best_of|candidate_?count|num_return_sequences|models", re.IGNORECASE)
# Mappings whose entries are laid over the request's own.
_OVERLAYS = re.compile(
    r"extra_body|options|parameters|sampling_params|(generation|inference)_?config", re.IGNORECASE
)

Message = dict[str, Any]
"""A chat message in OpenAI's shape. It stays a dictionary so that unknown fields travel intact."""


class Price(Document):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached_input: float | None = Field(default=None, ge=0)
    """For input that the provider reads from its own prompt cache, if that is cheaper."""


class ModelSettings(Document):
    """One model, as an experiment names it. It holds the key's variable, never the key."""

    model_config = ConfigDict(hide_input_in_errors=True)

    name: str = Field(min_length=1)
    label: str | None = None
    api_base: str | None = Field(default=None, repr=False)
    api_key_env: str | None = None
    temperature: float | None = Field(default=0.0, ge=0)
    max_tokens: int = Field(default=4096, gt=0)
    reasoning_effort: str | None = None
    structured_output: bool = True
    params: dict[str, Untyped] = Field(default={}, repr=False)
    price: Price | None = None
    concurrency: int = Field(default=8, gt=0)
    requests_per_minute: float | None = Field(default=None, gt=0)
    timeout: float = Field(default=120, gt=0)
    attempts: int = Field(default=6, gt=0)
    retry_wait: float = Field(default=1, ge=0)
    """The longest wait in seconds before the first retry. It doubles with each one after."""

    @field_validator("api_key_env")
    @classmethod
    def _is_a_variable(cls, name: str | None) -> str | None:
        # A long run of letters and digits, or digits among letters of both cases.
        random = r"(?=[^_]*\d)[^_]{20,}|^(?=.*\d)(?=.*[a-z][A-Z]).{20,}"
        if name is not None and (
            not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
            or KEY_LIKE.match(name)
            or re.search(random, name)
        ):
            raise ValueError(
                "this should be the name of an environment variable, such as MY_API_KEY, "
                "and never the key itself"
            )
        return name

    @field_validator("params")
    @classmethod
    def _are_the_providers_own(cls, params: dict[str, Any]) -> dict[str, Any]:
        for name in params:
            if re.fullmatch(r"api[_-]?key", name, re.IGNORECASE):
                raise ValueError(
                    "a key does not belong in settings. Put it in an environment variable, "
                    "and give that variable's name as api_key_env"
                )
            if name in cls.model_fields:
                raise ValueError(f"{name!r} is a setting of its own. Move it out of params")
        _refuse_overrides(params)
        try:
            json.dumps(params, allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError(
                "only text, numbers, booleans, lists and mappings can be sent"
            ) from None
        return params


def _refuse_overrides(params: dict[str, Any]) -> None:
    """What is sent must be what the cost limit counts and the run file records."""
    for key, value in params.items():
        name = str(key)
        if _LENGTHS.fullmatch(name):
            raise ValueError(f"{name!r} would override the setting max_tokens. Use that instead")
        if name in ("temperature", "reasoning_effort"):
            raise ValueError(f"{name!r} is a setting of its own. Move it out of params")
        if name in _NOT_PARAMS or _COUNTS.fullmatch(name):
            raise ValueError(f"{name!r} is managed by synthony-eval. Remove it")
        if isinstance(value, dict) and _OVERLAYS.fullmatch(name):
            _refuse_overrides(value)


class Tool(Document):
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
    id: str
    name: str
    arguments: str
    """As the model wrote them, which need not be valid JSON."""


class Usage(Document):
    input_tokens: int
    output_tokens: int
    """Reasoning tokens included."""
    reasoning_tokens: int = 0
    cached_input_tokens: int = 0


class Reply(Document):
    """What came back, and what it cost. `None` means unknown, never free."""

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
    decoding: Literal["free", "schema", "constrained"] = "free"
    tool_protocol: Literal["native", "json"] | None = None
    sent: dict[str, Any] = {}
    """The settings that were really sent, less any that were refused, and the `api_base` used."""


class Model(Protocol):
    async def complete(self, request: Request) -> Reply:
        """The model's reply, or a `ProviderError`."""
        ...
