"""Keeping keys out of everything that is stored or shown.

A secret in a model's settings is stored as `${SYNTHONY_...}`, and such a placeholder is filled
from the environment. So stored settings hold no secret and can still resume a run.
"""

import os
import re
from base64 import b64encode
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote
from urllib.request import getproxies

from synthony_eval.llm.settings import KEY_LIKE, ModelSettings

HIDDEN = "[hidden]"
PLACEHOLDER = re.compile(r"\$\{(SYNTHONY_\w+)\}")
SECRET_NAME = re.compile(
    r"((?<!cache_)key|key_id|(?<!eos_)(?<!stop_)token|secret|password|passwd|credentials?|auth"
    r"|authorization|cookie|signature)$|^(sig|code|pwd|pass)$",
    re.IGNORECASE,
)
_USERINFO = re.compile(r"^((?:\w+://)?)([^?#]*)@(?=[^@/]*(?:[/?#]|$))")
_PROXY_LOGIN = re.compile(r"(?:\w+://)?+(.+)@")
_HOST = re.compile(r"\w+://([\w.-]+(?::\d+)?)(?:[/?#]|$)")
_PATH = re.compile(r"(?:~|/[\w.-]+)/\S|[A-Za-z]:\\|file://")
_QUERY = re.compile(r"(?<=[?&])([^=&#]+)=([^&#]+)")
# A key can go by any name in a query or a header, so there all but these count as secret.
_PUBLIC = re.compile(r"(version|model|deployment|beta|referer|title|user-agent)$", re.IGNORECASE)
# Shorter keys are stand-ins such as "EMPTY", and hiding those would spoil ordinary words.
_SHORTEST_IN_A_REPLY, _SHORTEST_IN_AN_ERROR = 8, 4


def redact_settings(settings: ModelSettings) -> ModelSettings:
    """Return the settings as a run file may store them: no secret, and no path of this machine."""
    return _redact(settings, [])


def fill_settings(settings: ModelSettings) -> ModelSettings:
    """Return the settings with each placeholder filled whose variable is set."""

    def fill(text: str) -> str:
        return PLACEHOLDER.sub(lambda match: os.environ.get(match[1]) or match[0], text)

    fields = {"name": settings.name, "api_base": settings.api_base, "params": settings.params}
    return settings.model_copy(update=map_texts(fields, fill))


class Secrets:
    """The secrets of a model and of the proxies, in each form that a server might repeat."""

    def __init__(self, settings: ModelSettings, keys: Iterable[str]) -> None:
        logins = (_PROXY_LOGIN.match(address) for address in getproxies().values())
        secrets = [*keys, *(login[1] for login in logins if login)]
        _redact(settings, secrets)
        forms = {
            form
            for secret in secrets
            for plain in (secret, unquote(secret))
            for part in (plain, plain.split(" ")[-1], plain.partition(":")[2])
            for form in (part, quote(part, safe=""), part.replace("/", "\\/"), _base64(part))
            if len(part) >= _SHORTEST_IN_AN_ERROR
        }
        self._forms = sorted(forms, key=len, reverse=True)

    def hide_in_error(self, text: str) -> str:
        """Return an error's text without the secrets, or anything else that looks like a key."""
        for form in self._forms:
            text = text.replace(form, HIDDEN)
        # Providers also quote keys in part, as "sk-abc***xyz".
        return KEY_LIKE.sub(HIDDEN, text)

    def hide_in_reply(self, value: Any) -> Any:
        """Return a text, or lists and mappings of them, without the secrets."""
        return map_texts(value, self._clean)

    def _clean(self, text: str) -> str:
        for form in self._forms:
            if len(form) >= _SHORTEST_IN_A_REPLY:
                text = text.replace(form, HIDDEN)
        # Half a surrogate pair could be neither printed nor sent back.
        return text if text.isascii() else text.encode(errors="replace").decode()


def _redact(settings: ModelSettings, secrets: list[str]) -> ModelSettings:
    """Return the settings with placeholders, and append what they replace to `secrets`."""

    def hide(place: str, secret: str) -> str:
        if PLACEHOLDER.fullmatch(secret.split(" ")[-1]):
            return secret
        secrets.append(secret)
        return "${" + "_".join(re.findall(r"[A-Z0-9]+", f"SYNTHONY {owner} {place}".upper())) + "}"

    def in_query(place: str, name: str, value: str) -> str:
        return f"{name}={value if _PUBLIC.search(name) else hide(f'{place}_{name}', value)}"

    def in_url(place: str, url: str) -> str:
        url = _USERINFO.sub(lambda part: f"{part[1]}{hide(f'{place}_login', part[2])}@", url)
        url = _QUERY.sub(lambda part: in_query(place, part[1], part[2]), url)
        for key in filter(None, (api_key, quote(api_key, safe=""))):
            if key in url:
                url = url.replace(key, hide(f"{place}_path", key))
        return KEY_LIKE.sub(lambda part: hide(f"{place}_path", part[0]), url)

    def in_params(name: str, value: Any, is_secret: bool) -> Any:
        is_secret = is_secret or bool(SECRET_NAME.search(name))
        if isinstance(value, dict):
            hidden = {k for k in value if name.endswith("headers") and not _PUBLIC.search(str(k))}
            return {k: in_params(str(k), v, is_secret or k in hidden) for k, v in value.items()}
        if isinstance(value, list | tuple):
            return [in_params(f"{name}_{n}", item, is_secret) for n, item in enumerate(value)]
        if not isinstance(value, str) or not value:
            return value
        holds_key = KEY_LIKE.search(value) or (api_key and api_key in value)
        if is_secret or holds_key or _PATH.match(value):
            return hide(name, value)
        return in_url(name, value) if "://" in value else value

    api_key = os.environ.get(settings.api_key_env or "", "").strip()
    api_key = api_key if len(api_key) >= _SHORTEST_IN_A_REPLY else ""
    changes: dict[str, Any] = {}
    source = settings.name.removeprefix("local/")
    if source != settings.name and (source.startswith("~") or Path(source).is_absolute()):
        folder = Path(source).name
        changes["name"] = f"local/${{SYNTHONY_MODELS_DIR}}/{folder}"
        changes["label"] = settings.label or f"local/{folder}"
    # Each model has variables of its own, or a resumed run could send one's secret to another.
    host = _HOST.match(_USERINFO.sub(r"\1", settings.api_base or ""))
    owner = f"{host[1] if host else ''} {changes.get('label') or settings.label or settings.name}"
    owner = owner.replace(api_key, "") if api_key else owner
    changes["api_base"] = settings.api_base and in_url("api_base", settings.api_base)
    changes["params"] = in_params("params", settings.params, False)
    return settings.model_copy(update=changes)


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Return a value with each text in it changed, however deep in its lists and mappings."""
    if isinstance(value, dict):
        return {key: map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _base64(text: str) -> str:
    return b64encode(text.encode(errors="replace")).decode().rstrip("=")
