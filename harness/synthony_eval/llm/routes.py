"""Where a model's calls go, and with which key. Nothing here touches the network."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from synthony_eval.errors import InputError, nearest, require_extra
from synthony_eval.llm import price_list
from synthony_eval.llm.secrets import PLACEHOLDER, SECRET_NAME, fill_settings, redact_settings
from synthony_eval.llm.settings import ModelSettings


@dataclass(frozen=True)
class Provider:
    """A provider whose host and key we know without asking LiteLLM."""

    variables: tuple[str, ...]
    """The environment variables that may hold its key."""
    host: str | None
    """The one host that `variables` are meant for; None where each user has an endpoint."""
    needs_key: bool = True


PROVIDERS = {
    "openai": Provider(("OPENAI_API_KEY",), "api.openai.com"),
    "anthropic": Provider(("ANTHROPIC_API_KEY",), "api.anthropic.com"),
    "gemini": Provider(("GEMINI_API_KEY", "GOOGLE_API_KEY"), "generativelanguage.googleapis.com"),
    "ollama_chat": Provider(("OLLAMA_API_KEY",), "ollama.com", needs_key=False),
    "openrouter": Provider(("OPENROUTER_API_KEY",), "openrouter.ai"),
    "groq": Provider(("GROQ_API_KEY",), "api.groq.com"),
    "deepseek": Provider(("DEEPSEEK_API_KEY",), "api.deepseek.com"),
    "hosted_vllm": Provider(("HOSTED_VLLM_API_KEY",), None, needs_key=False),
    "azure": Provider(("AZURE_API_KEY", "AZURE_OPENAI_API_KEY"), None),
}
# These sign requests with whatever credentials their cloud's own tools find.
SELF_SIGNING = ("bedrock", "sagemaker", "sagemaker_chat", "vertex_ai")
_VARIABLE = re.compile(r"(?:[A-Z]{0,15}+\d{0,4}+[A-Z]?+(?:_|$))+")
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


@dataclass(frozen=True)
class Route:
    """A model's settings, resolved against the environment."""

    title: str
    """How messages name the model."""
    provider: str
    model: str
    settings: ModelSettings
    """With placeholders filled, and the endpoint that the environment may have chosen."""
    variables: tuple[str, ...]
    """The environment variables that may hold its key."""
    key: str | None = field(repr=False)
    is_custom: bool
    """The user named a host that is not the provider's."""

    @property
    def is_embedded(self) -> bool:
        return self.provider == "local"

    @property
    def keys(self) -> list[str]:
        """Every key that might be sent, counting those that LiteLLM finds for itself."""
        prefix = ("AWS", "VERTEX") if self.provider in SELF_SIGNING else self.provider[:4].upper()
        names = filter(SECRET_NAME.search, (name for name in os.environ if name.startswith(prefix)))
        return [os.environ.get(name, "").strip() for name in (*self.variables, *names)]

    @property
    def folder(self) -> Path | None:
        """An embedded model's folder, unless it is named as on Hugging Face."""
        path = Path(os.path.expanduser(self.model))  # noqa: PTH111 (pathlib's raises on ~nobody)
        return path.resolve() if self.is_embedded and os.path.isdir(path) else None  # noqa: PTH112


def route_of(asked: ModelSettings) -> Route:
    """Return the provider, endpoint and key that a model's settings stand for."""
    settings, stored = fill_settings(asked), redact_settings(asked)
    provider, slash, model = settings.name.partition("/")
    if not slash:
        listed = price_list.look_up(settings.name)
        provider, model = listed.provider if listed else "", settings.name
    # LiteLLM's `ollama/` is Ollama's older API, which has neither roles nor tools.
    provider = "ollama_chat" if provider == "ollama" else provider

    known = PROVIDERS.get(provider)
    host = _host(settings.api_base) if settings.api_base else None
    is_custom = bool(settings.api_base) and not (known and host == known.host)
    variables: tuple[str, ...] = ()
    if settings.api_key_env:
        variables = (settings.api_key_env,)
    elif known and (known.host is None or not is_custom):
        variables = known.variables
    key = next(filter(None, (os.environ.get(name, "").strip() for name in variables)), None)

    # LiteLLM obeys these variables, so the cache and the secrets must know of them too.
    prefix = provider.removesuffix("_chat").upper()
    ambient = os.environ.get(f"{prefix}_BASE_URL") or os.environ.get(f"{prefix}_API_BASE")
    if ambient and not settings.api_base and provider != "local":
        settings = settings.model_copy(update={"api_base": ambient})
    return Route(stored.label or stored.name, provider, model, settings, variables, key, is_custom)


def check_route(route: Route) -> None:
    """Raise an `InputError` for whatever can be seen to be wrong before a call is made."""
    settings = route.settings
    if unset := PLACEHOLDER.search(json.dumps([settings.name, settings.api_base, settings.params])):
        raise InputError(
            f"{route.title}: set the environment variable {unset[1]}. It stands for a part of the "
            "model's settings that is never stored, such as a key or a folder."
        )
    if not route.model:
        raise InputError(f"{route.title}: the model's name is missing after the slash.")
    if route.is_embedded:
        _check_embedded(route)
        return
    # A server that hosts one model may answer to any name, even to two run together.
    if re.search(r"[,\s]\w+/", route.model):
        raise InputError(f"{route.title} names several models. Give each on its own, as in [a, b].")
    if route.provider not in PROVIDERS and route.provider not in price_list.providers():
        close = nearest(route.provider, [*price_list.providers(), "local"])
        hint = f" Did you mean {close}/{route.model}?" if close else ""
        raise InputError(
            f"{route.title} names no known provider.{hint} Write PROVIDER/NAME: openai/NAME with "
            "--api-base for any OpenAI-compatible server, or local/NAME to run one in process."
        )
    known = PROVIDERS.get(route.provider)
    if settings.api_base and not _host(settings.api_base):
        raise InputError(
            f"{route.title}: api_base must be a URL such as http://localhost:8000/v1, with any "
            "special characters in a password percent-encoded."
        )
    if known and known.host is None and not settings.api_base:
        raise InputError(f"{route.title} needs the address of its server. Give --api-base.")
    if not route.key and route.variables and (settings.api_key_env or (known and known.needs_key)):
        # Anything that does not read as a variable's name may be the key itself.
        is_plain = _VARIABLE.fullmatch(route.variables[0])
        raise missing_key(route, route.variables[0] if is_plain else "that api_key_env names")
    if route.key and not (route.key.isascii() and route.key.isprintable()):
        raise InputError(
            f"{route.title}: {route.variables[0]} holds a character that no key has. Copy it again."
        )


def missing_key(route: Route, variable: str) -> InputError:
    """Return the error for a model whose key is not in the environment."""
    return InputError(
        f"{route.title} needs a key: set the environment variable {variable}, or name another "
        "with api_key_env."
    )


def _check_embedded(route: Route) -> None:
    require_extra("local", f"The embedded model {route.title}")
    if route.settings.api_base:
        raise InputError(
            f"{route.title} runs in this process and takes no api_base. For a server, name the "
            "model openai/NAME."
        )
    if route.folder and not (route.folder / "config.json").is_file():
        raise InputError(f"{route.title}: that folder holds no model (it has no config.json).")
    if not route.folder and not _HUB_NAME.fullmatch(route.model):
        raise InputError(f"{route.title}: that is neither a folder nor a Hugging Face name.")


def _host(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        return parts.hostname if parts.scheme in ("http", "https") and parts.port != 0 else None
    except ValueError:
        return None
