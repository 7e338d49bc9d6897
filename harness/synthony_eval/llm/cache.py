"""Replies on disk, one JSON file each, so that no question is paid for twice."""

import json
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qsl

from synthony_eval.files.resources import cache_dir, digest, write_atomically
from synthony_eval.llm.chat import Reply, Request
from synthony_eval.llm.routes import Route
from synthony_eval.llm.secrets import SECRET_NAME, redact_settings
from synthony_eval.llm.settings import KEEPS_ITS_TEMPERATURE, SETTINGS

FORMAT = 1
"""Raise it when the same settings and request would be put to a model in another way."""

_IN_KEY = {name for name, setting in SETTINGS.items() if setting.in_cache_key}


def model_key(route: Route) -> str:
    """Return a digest of all that can change a model's replies. The API key is not part of it."""
    unlabelled = route.settings.model_copy(update={"label": None})  # Placeholders hold the label.
    settings = redact_settings(unlabelled).model_dump(include=_IN_KEY)
    if settings["tool_protocol"] == "auto":
        del settings["tool_protocol"]  # The first release had no such setting.
    # Redaction errs towards hiding, and a header or query that it hides may choose the backend.
    query = parse_qsl((route.settings.api_base or "").partition("?")[2])
    public = _without_keys({"query": dict(query), "params": route.settings.params})
    model: object = route.model
    if folder := route.folder:
        files = [(path.name, path.stat()) for path in sorted(folder.glob("*")) if path.is_file()]
        model = [str(folder), [(name, stat.st_size, stat.st_mtime_ns) for name, stat in files]]
    return digest(json.dumps([route.provider, model, settings, public], sort_keys=True))


def former_model_key(route: Route) -> str | None:
    """Return the key that the first release used, if it sent this model another temperature."""
    if route.settings.temperature is not None or not KEEPS_ITS_TEMPERATURE.search(route.model):
        return None
    return model_key(
        replace(route, settings=route.settings.model_copy(update={"temperature": 0.0}))
    )


def _without_keys(value: object) -> object:
    if not isinstance(value, dict):
        return value
    return {str(k): _without_keys(v) for k, v in value.items() if not SECRET_NAME.search(str(k))}


def reply_key(model: str, request: Request) -> str:
    """Return the cache key of a request to the model whose `model_key` is given."""
    asked = request.model_dump(exclude_defaults=True)
    return digest(json.dumps([FORMAT, model, asked], sort_keys=True))


class ReplyCache:
    """A folder of replies. Processes may share it, since an entry appears whole or not at all."""

    def __init__(self, folder: Path | None = None, *, days: float | None = None) -> None:
        self.days = days
        self.folder = (folder or cache_dir() / "replies").absolute()

    def get(self, key: str) -> Reply | None:
        """Return the stored reply, marked as cached. A damaged entry is a miss."""
        if self.days == 0:
            return None
        try:
            entry = json.loads(self._path(key).read_bytes())
            if (entry["format"], entry["key"]) != (FORMAT, key):
                return None
            return Reply.model_validate({**entry["reply"], "cached": True})
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            return None

    def get_former(self, key: str) -> Reply | None:
        """Return the stored reply only if the first release stored it, with no `served_model`."""
        reply = self.get(key)
        return reply if reply and "served_model" not in reply.model_fields_set else None

    def put(self, key: str, reply: Reply) -> None:
        """Store a reply, or raise a `StorageError` and leave nothing behind."""
        entry = json.dumps({"format": FORMAT, "key": key, "reply": reply.model_dump()})
        write_atomically(self._path(key), entry.encode(), durable=False)

    def _path(self, key: str) -> Path:
        return self.folder / f"{key[:2]}/{key[2:]}.json"
