"""Replies on disk, one JSON file each, so that no question is paid for twice."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from urllib.parse import parse_qsl

from synthony_eval.files.resources import cache_dir, digest, write_atomically
from synthony_eval.llm.chat import Reply, Request
from synthony_eval.llm.routes import Route
from synthony_eval.llm.secrets import SECRET_NAME, redact_settings
from synthony_eval.llm.server_facts import served_models
from synthony_eval.llm.settings import SETTINGS

FORMAT = 2
"""Raise it when the same settings and request would be put to a model in another way."""

DEFAULT_DAYS = 3

_IN_KEY = {name for name, setting in SETTINGS.items() if setting.in_cache_key}


@dataclass(frozen=True)
class ReplyCache:
    """A folder of replies. Processes may share it, since an entry appears whole or not at all."""

    folder: Path = field(default_factory=lambda: (cache_dir() / "replies").absolute())
    days: float | None = None
    """How long a reply is used. By default three days, since a model can change behind its name,
    and for ever for the embedded model. With 0, replies are only written."""


class ModelCache:
    """One model's part of a `ReplyCache`.

    For a server of the user's own, the key includes what the server says that it serves. Its last
    answer is kept, so that replies are still found while the server is off.
    """

    def __init__(self, cache: ReplyCache, route: Route) -> None:
        self._folder, self._route, self._key = cache.folder, route, _model_key(route)
        default = math.inf if route.is_embedded else DEFAULT_DAYS
        self._days = default if cache.days is None else cache.days
        self._last_served = cache.folder / f"{self._key}.served"
        self._names_replied: list[str | None] = []

    def get(self, request: Request) -> Reply | None:
        """Return the reply to a request, marked as cached. An old or damaged entry is a miss."""
        if not self._days:
            return None
        with suppress(OSError, ValueError, TypeError, RecursionError):
            entry = json.loads(self._path(request).read_bytes())
            reply = Reply.model_validate(entry | {"cached": True})
            age = datetime.now(UTC) - datetime.fromisoformat(reply.created or "")
            return reply if age.total_seconds() < self._days * 86_400 else None
        return None

    def put(self, request: Request, reply: Reply) -> None:
        """Store a reply, or raise a `StorageError`."""
        # The server is asked again at its first reply, and whenever a reply names another model.
        if self._route.is_own_server and self._names_replied != [reply.served_model]:
            self._names_replied = [reply.served_model]
            self._served = served_models(self._route) or ""
            write_atomically(self._last_served, self._served.encode(), durable=False)
        entry = json.dumps(reply.model_dump()).encode()
        write_atomically(self._path(request), entry, durable=False)

    @cached_property
    def _served(self) -> str:
        try:
            last = self._last_served.read_text(errors="replace")
        except OSError:
            return ""  # Nothing is cached for such a server, so it need not be asked.
        return served_models(self._route) or last

    def _path(self, request: Request) -> Path:
        asked = request.model_dump(exclude_defaults=True)
        key = digest(json.dumps([FORMAT, self._key, self._served, asked], sort_keys=True))
        return self._folder / key[:2] / f"{key[2:]}.json"


def _model_key(route: Route) -> str:
    """Return a digest of the settings that can change a reply. The API key is not part of it."""
    unlabelled = route.settings.model_copy(update={"label": None})  # Placeholders hold the label.
    settings = redact_settings(unlabelled).model_dump(include=_IN_KEY)
    # Redaction errs towards hiding, and a header or query that it hides may choose the backend.
    query = parse_qsl((route.settings.api_base or "").partition("?")[2])
    public = _without_keys({"query": dict(query), "params": route.settings.params})
    model = [str(route.folder or route.model), route.saved_files]
    return digest(json.dumps([route.provider, model, settings, public], sort_keys=True))


def _without_keys(value: object) -> object:
    if not isinstance(value, dict):
        return value
    return {str(k): _without_keys(v) for k, v in value.items() if not SECRET_NAME.search(str(k))}
