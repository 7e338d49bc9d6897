"""The settings of a model, each declared once.

A field of `ModelSettings` is a key in an experiment file and a value in the run file. The `Setting`
beside it says whether it is also a flag, a part of the cache key, and fixed for a whole run.
"""

import json
import re
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, field_validator, model_validator

from synthony_eval.files.documents import Document, Untyped

DEFAULT_MODEL = "local/HuggingFaceTB/SmolLM2-360M-Instruct"
DEFAULT_MAX_TOKENS = 4096

KEY_LIKE = re.compile(r"\b(?:sk-|gsk_|xai-|hf_|AIza|AKIA|ghp_|nvapi-|pplx-|Bearer )[\w*.-]{12,}")
"""How well-known providers' keys begin."""

_KEEPS_ITS_TEMPERATURE = re.compile(r"gemini-([3-9]|(flash|flash-lite|pro)-latest)")
"""The models that are sent no temperature unless one is given: Google advises against it."""

# The client sets these itself, or they would send calls that it cannot count.
_NOT_PARAMS = {
    *("model", "messages", "tools", "tool_choice", "response_format", "seed", "stream", "n"),
    *("base_url", "client", "custom_llm_provider", "drop_params"),
    *("max_retries", "num_retries", "fallbacks", "model_list", "mock_response"),
}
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


@dataclass(frozen=True)
class Setting:
    """How the rest of the program treats one field of `ModelSettings`."""

    help: str | None = None
    """The help text of its flag. A setting without one is given in a file or in Python only."""
    metavar: str | None = None
    in_cache_key: bool = False
    """It can change a reply, so replies are cached apart for each value."""
    fixed: bool = False
    """Another value would mix two models in one run, so `resume` cannot change it."""


class Price(Document):
    """What a model costs, in US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached_input: float | None = Field(default=None, ge=0)
    """For input that the provider reads from its own prompt cache, if that is cheaper."""
    cache_write: float | None = Field(default=None, ge=0)
    """For input that the provider writes to its prompt cache. Unless given, 1.25 times `input`."""


class ModelSettings(Document):
    """One model and how to call it. It holds the name of the key's variable, never the key."""

    model_config = ConfigDict(hide_input_in_errors=True)

    name: Annotated[str, Setting(fixed=True)] = Field(min_length=1)
    label: Annotated[str | None, Setting()] = None
    api_base: Annotated[str | None, Setting("The models' endpoint.", "URL", in_cache_key=True)] = (
        Field(default=None, repr=False)
    )
    api_key_env: Annotated[str | None, Setting("The variable that holds the key.", "NAME")] = None
    temperature: Annotated[float | None, Setting("Of sampling.", in_cache_key=True, fixed=True)] = (
        Field(default=0.0, ge=0)
    )
    max_tokens: Annotated[
        int | None,
        Setting("For one reply. By default 4096, raised if a reply needs more.", in_cache_key=True),
    ] = Field(None, gt=0)
    reasoning_effort: Annotated[
        str | None, Setting("Such as low or high.", in_cache_key=True, fixed=True)
    ] = None
    structured_output: Annotated[
        bool | Literal["grammar"],
        Setting(
            "true (a JSON schema), false, or grammar: llama-server allows only valid rankings.",
            "HOW",
            in_cache_key=True,
            fixed=True,
        ),
    ] = True
    params: Annotated[dict[str, Untyped], Setting(in_cache_key=True, fixed=True)] = Field(
        default={}, repr=False
    )
    price: Annotated[Price | None, Setting("US dollars a million tokens.", "IN,OUT")] = None
    concurrency: Annotated[int, Setting("Calls in flight, for each model.")] = Field(8, gt=0)
    requests_per_minute: Annotated[float | None, Setting("For each model.")] = Field(None, gt=0)
    timeout: Annotated[
        float | None,
        Setting(
            "For one try. By default 600, or 3600 on your own server, for 4096 tokens.", "SECONDS"
        ),
    ] = Field(None, gt=0)
    attempts: Annotated[int, Setting("Tries for one call.")] = Field(6, gt=0)
    retry_wait: Annotated[float, Setting()] = Field(1.0, ge=0)
    """The longest wait in seconds before the first retry. It doubles with each one after."""
    tool_protocol: Annotated[
        Literal["auto", "native", "json"],
        Setting(
            "native, json (described in the prompt), or auto: native if the server can.",
            "NAME",
            in_cache_key=True,
            fixed=True,
        ),
    ] = "auto"

    @property
    def token_limit(self) -> int:
        """The limit on a reply with which a run starts."""
        return self.max_tokens or DEFAULT_MAX_TOKENS

    @model_validator(mode="before")
    @classmethod
    def _default_temperature(cls, given: Any) -> Any:
        if isinstance(given, dict) and _KEEPS_ITS_TEMPERATURE.search(str(given.get("name"))):
            return {"temperature": None, **given}
        return given

    @field_validator("structured_output", mode="wrap")
    @classmethod
    def _has_one_message(cls, given: object, check: Callable[[object], object]) -> object:
        try:
            return check(given)
        except ValueError:
            raise ValueError("this should be true (a JSON schema), false or grammar") from None

    @field_validator("api_key_env")
    @classmethod
    def _names_a_variable(cls, name: str | None) -> str | None:
        # A long run of letters and digits, or digits among letters of both cases.
        looks_random = r"(?=[^_]*\d)[^_]{20,}|^(?=.*\d)(?=.*[a-z][A-Z]).{20,}"
        if name is not None and (
            not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
            or KEY_LIKE.match(name)
            or re.search(looks_random, name)
        ):
            raise ValueError(
                "this should be the name of an environment variable, such as MY_API_KEY, "
                "and never the key itself"
            )
        return name

    @field_validator("params")
    @classmethod
    def _can_be_sent(cls, params: dict[str, Any]) -> dict[str, Any]:
        if any(re.fullmatch(r"api[_-]?key", name, re.IGNORECASE) for name in params):
            raise ValueError(
                "a key does not belong in settings. Put it in an environment variable, "
                "and give that variable's name as api_key_env"
            )
        _refuse_overrides(params, cls.model_fields)
        try:
            json.dumps(params, allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError(
                "only text, numbers, booleans, lists and mappings can be sent"
            ) from None
        return params


def _refuse_overrides(params: dict[str, Any], settings: Container[str]) -> None:
    """Refuse params that would change what the cost limit counts or the run file records."""
    for key, value in params.items():
        name = str(key)
        if name in settings:
            raise ValueError(f"{name!r} is a setting of its own. Move it out of params")
        if _LENGTHS.fullmatch(name):
            raise ValueError(f"{name!r} would override the setting max_tokens. Use that instead")
        if name in _NOT_PARAMS or _COUNTS.fullmatch(name):
            raise ValueError(f"{name!r} is managed by synthony-eval. Remove it")
        if isinstance(value, dict) and _OVERLAYS.fullmatch(name):
            _refuse_overrides(value, ("temperature", "reasoning_effort"))


SETTINGS: dict[str, Setting] = {
    name: next(note for note in field.metadata if isinstance(note, Setting))
    for name, field in ModelSettings.model_fields.items()
}
"""The declaration of each field of `ModelSettings`, in order."""
