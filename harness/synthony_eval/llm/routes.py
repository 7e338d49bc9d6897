"""Where a model's calls go, through which proxy, and with which key.

Nothing here touches the network.
"""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from synthony_eval.errors import InputError, nearest, require_extra
from synthony_eval.llm import price_list
from synthony_eval.llm.host_state import quiet_litellm
from synthony_eval.llm.secrets import PLACEHOLDER, SECRET_NAME, fill_settings, redact_settings
from synthony_eval.llm.settings import DEFAULT_MAX_TOKENS, ModelSettings


@dataclass(frozen=True)
class Provider:
    """A provider whose host and key we know without asking LiteLLM."""

    variables: tuple[str, ...]
    """The environment variables that may hold its key."""
    host: str | None
    """The one host that `variables` are meant for; None where each user has an endpoint."""
    needs_key: bool = True
    client: Literal["handler", "openai", "azure"] | None = "handler"
    """The kind of HTTP client that LiteLLM takes from us for chat, if it takes one."""


PROVIDERS = {
    "openai": Provider(("OPENAI_API_KEY",), "api.openai.com", client="openai"),
    "anthropic": Provider(("ANTHROPIC_API_KEY",), "api.anthropic.com"),
    "gemini": Provider(("GEMINI_API_KEY", "GOOGLE_API_KEY"), "generativelanguage.googleapis.com"),
    "ollama_chat": Provider(("OLLAMA_API_KEY",), "ollama.com", needs_key=False),
    "openrouter": Provider(("OPENROUTER_API_KEY",), "openrouter.ai"),
    "groq": Provider(("GROQ_API_KEY",), "api.groq.com"),
    "deepseek": Provider(("DEEPSEEK_API_KEY",), "api.deepseek.com"),
    "mistral": Provider(("MISTRAL_API_KEY",), "api.mistral.ai"),
    "xai": Provider(("XAI_API_KEY",), "api.x.ai"),
    "hosted_vllm": Provider(("HOSTED_VLLM_API_KEY",), None, needs_key=False),
    "azure": Provider(("AZURE_API_KEY", "AZURE_OPENAI_API_KEY"), None, client="azure"),
    "lm_studio": Provider(("LM_STUDIO_API_KEY",), None, needs_key=False, client="openai"),
    "llamafile": Provider(("LLAMAFILE_API_KEY",), None, needs_key=False, client="openai"),
    "litellm_proxy": Provider(("LITELLM_PROXY_API_KEY",), None, needs_key=False, client="openai"),
    "huggingface": Provider(("HF_TOKEN", "HUGGINGFACE_API_KEY"), "router.huggingface.co"),
    "cohere": Provider(("COHERE_API_KEY", "CO_API_KEY"), "api.cohere.com", client=None),
}
_UNKNOWN = Provider((), None, needs_key=False, client=None)
# These sign requests with whatever credentials their cloud's own tools find.
SELF_SIGNING = ("bedrock", "sagemaker", "sagemaker_chat", "vertex_ai")
_OLLAMA_PORT = 11434
OLLAMA_ADDRESS = f"http://localhost:{_OLLAMA_PORT}"
_SERVER_KINDS = ("openai", "hosted_vllm", "lm_studio", "llamafile", "litellm_proxy")
# Seconds for a reply of the default length. A server on a CPU can take minutes to read one prompt.
_TIMEOUT, _TIMEOUT_OF_OWN_SERVER = 600, 3600
_VARIABLE = re.compile(r"(?:[A-Z]{0,15}+\d{0,4}+[A-Z]?+(?:_|$))+")
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


class Route:
    """The provider, endpoint and key that a model's settings stand for in this environment."""

    def __init__(self, asked: ModelSettings) -> None:
        settings, stored = fill_settings(asked), redact_settings(asked)
        provider, slash, model = settings.name.partition("/")
        if not slash:
            provider, model = price_list.provider_of(settings.name), settings.name
        # LiteLLM's `ollama/` is Ollama's older API, which has neither roles nor tools.
        self.provider = provider = "ollama_chat" if provider == "ollama" else provider
        self.model, self.title = model, stored.label or stored.name
        self.known = known = PROVIDERS.get(provider, _UNKNOWN)
        self.is_embedded = provider == "local"
        self.has_responses_api = provider in ("openai", "azure")

        self.is_custom = bool(settings.api_base and _host(settings.api_base) != known.host)
        """The user named a host that is not the provider's."""
        usual = () if self.is_custom and known.host else known.variables
        self.variables = (settings.api_key_env,) if settings.api_key_env else usual
        """The environment variables that may hold its key."""
        self.key = next(filter(None, map(_read_key, self.variables)), None)

        api_base = settings.api_base or (None if self.is_embedded else _ambient_address(provider))
        self.settings = settings.model_copy(update={"api_base": api_base}) if api_base else settings
        """With placeholders filled, and the endpoint that the environment may have chosen."""
        is_in_domain = known.host and f".{_host(api_base or '')}".endswith(f".{known.host}")
        self.has_other_host = bool(api_base and not is_in_domain)
        """The user or the environment chose a host outside the provider's own domain."""
        is_cloud = model.endswith("cloud") or "ollama.com" in (api_base or "")
        is_own_ollama = provider == "ollama_chat" and not is_cloud
        self.is_self_hosted = self.is_embedded or is_own_ollama
        """It is the embedded model, or Ollama outside its cloud, and so costs nothing."""
        self.is_own_server = is_own_ollama or (provider in _SERVER_KINDS and self.has_other_host)
        """It is the user's Ollama, or an OpenAI-compatible server at an address of theirs."""

    @property
    def address(self) -> str:
        """Its `api_base`, if any, without the login and query, which the transport adds back."""
        scheme, authority, path, *_ = urlsplit(self.settings.api_base or "")
        return f"{scheme}://{authority.rpartition('@')[2]}{path.rstrip('/')}" if scheme else ""

    @property
    def keys(self) -> list[str]:
        """Every key that might be sent, counting those that LiteLLM finds for itself."""
        prefix = ("AWS", "VERTEX") if self.provider in SELF_SIGNING else self.provider[:4].upper()
        names = filter(SECRET_NAME.search, (name for name in os.environ if name.startswith(prefix)))
        return [_read_key(name) for name in (*self.variables, *names)]

    @property
    def folder(self) -> Path | None:
        """An embedded model's folder, unless it is named as on Hugging Face."""
        path = Path(os.path.expanduser(self.model))  # noqa: PTH111 (pathlib's raises on ~nobody)
        return path.resolve() if self.is_embedded and os.path.isdir(path) else None  # noqa: PTH112

    @property
    def saved_files(self) -> tuple[tuple[str, int, int], ...]:
        """The name, size and time of each file in `folder`, which change with the weights."""
        paths = sorted(self.folder.glob("*")) if self.folder else ()
        return tuple((p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in paths if p.is_file())

    def timeout_for(self, max_tokens: int) -> float:
        """Return the user's timeout in seconds, or else one that grows with the token limit."""
        default = _TIMEOUT_OF_OWN_SERVER if self.is_own_server else _TIMEOUT
        return self.settings.timeout or default * max(1, max_tokens / DEFAULT_MAX_TOKENS)


def check_route(route: Route) -> None:
    """Raise an `InputError` for whatever can be seen to be wrong before a call is made."""
    settings, title = route.settings, route.title
    if unset := PLACEHOLDER.search(json.dumps([settings.name, settings.api_base, settings.params])):
        raise InputError(
            f"{title}: set the environment variable {unset[1]}. It stands for a part of the "
            "model's settings that is never stored, such as a key or a folder."
        )
    if not route.model:
        raise InputError(f"{title}: the model's name is missing after the slash.")
    if route.is_embedded:
        _check_embedded(route)
        return
    # A server that hosts one model may answer to any name, even to two run together.
    if re.search(r"[,\s]\w+/", route.model):
        raise InputError(f"{title} names several models. Give each on its own, as in [a, b].")
    if route.provider not in PROVIDERS and route.provider not in price_list.providers():
        close = nearest(route.provider, [*price_list.providers(), "local"])
        hint = f" Did you mean {close}/{route.model}?" if close else ""
        raise InputError(
            f"{title} names no known provider.{hint} Write PROVIDER/NAME: openai/NAME with "
            "--api-base for any OpenAI-compatible server, or local/NAME to run one in process."
        )
    if settings.api_base and not _host(settings.api_base):
        raise InputError(
            f"{title}: api_base must be a URL such as http://localhost:8000/v1, with any "
            "special characters in a password percent-encoded."
        )
    if route.provider in PROVIDERS and not (route.known.host or settings.api_base):
        raise InputError(f"{title} needs the address of its server. Give --api-base.")
    if settings.api_base or not route.is_self_hosted:
        proxy_for(settings.api_base or f"https://{route.known.host or route.provider}")
    if variable := _missing_key(route):
        raise InputError(
            f"{title} needs a key: set the environment variable {variable}, or name another "
            "with api_key_env."
        )
    if route.key and not (route.key.isascii() and route.key.isprintable()):
        raise InputError(
            f"{title}: {route.variables[0]} holds a character that no key has. Copy it again."
        )


def proxy_for(address: str) -> str | None:
    """Return the proxy that the environment sets for an address. This machine never has one.

    Raises:
        InputError: The proxy cannot be used. The message does not repeat it, for its password.
    """
    url, proxies = urlsplit(address), getproxies()
    scheme = url.scheme if url.scheme in proxies else "all"
    port = url.port or (443 if url.scheme == "https" else 80)
    is_here = url.hostname in ("localhost", "127.0.0.1", "::1")
    if scheme not in proxies or is_here or proxy_bypass(f"{url.hostname}:{port}"):
        return None
    variable, proxy = f"{scheme.upper()}_PROXY", proxies[scheme]
    if proxy.lower().startswith("socks"):
        raise InputError(
            f"{variable} names a SOCKS proxy, and only HTTP proxies work. Name one in "
            f"{url.scheme.upper()}_PROXY, or add the model's host to NO_PROXY."
        )
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    # A slash or the like in a password ends the host early, and leaves the @ behind it.
    if _host(proxy) and proxy.count("@") == urlsplit(proxy).netloc.count("@"):
        return proxy
    raise InputError(
        f"{variable} must be a URL such as http://user:password@proxy:8080, with any special "
        "characters in the password percent-encoded."
    )


def _missing_key(route: Route) -> str:
    """Return how to name the variable that should hold the model's key and does not, if any."""
    if route.key:
        return ""
    if route.variables and (route.settings.api_key_env or route.known.needs_key):
        # Anything that does not read as a variable's name may be the key itself.
        is_plain = _VARIABLE.fullmatch(route.variables[0])
        return route.variables[0] if is_plain else "that api_key_env names"
    if route.is_custom or route.provider in (*PROVIDERS, *SELF_SIGNING):
        return ""
    with quiet_litellm() as litellm:
        report = litellm.validate_environment(f"{route.provider}/{route.model}")
    return " and ".join(report["missing_keys"])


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


def _read_key(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _ambient_address(provider: str) -> str | None:
    """Return the endpoint that the environment sets, unless it is Ollama's default.

    LiteLLM obeys these variables, so the cache and the secrets must know of them too.
    """
    prefix = provider.removesuffix("_chat").upper()
    address = os.environ.get(f"{prefix}_BASE_URL") or os.environ.get(f"{prefix}_API_BASE")
    if address or provider != "ollama_chat":
        return address
    scheme, _, rest = os.environ.get("OLLAMA_HOST", "").strip(" \"'").rpartition("://")
    authority, slash, path = rest.rstrip("/").partition("/")
    # The server reads the variable too, and to it these mean "listen everywhere".
    authority = re.sub(r"^(0\.0\.0\.0|\[::\]|)(?=:\d|$)", "localhost", authority)
    if not (scheme or re.search(r":\d+$", authority)):
        authority += f":{_OLLAMA_PORT}"
    address = f"{scheme or 'http'}://{authority}{slash}{path}"
    defaults = (f"http://{host}:{_OLLAMA_PORT}" for host in ("localhost", "127.0.0.1"))
    return None if address in defaults else address


def _host(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        return parts.hostname if parts.scheme in ("http", "https") and parts.port != 0 else None
    except ValueError:
        return None
