"""Replies on disk, one JSON file each, so that no question is paid for twice."""

import json
from pathlib import Path
from urllib.parse import parse_qsl

from synthony_eval.files.resources import cache_dir, digest, write_atomically
from synthony_eval.llm.chat import Reply, Request
from synthony_eval.llm.routes import Route
from synthony_eval.llm.secrets import SECRET_NAME, redact_settings

FORMAT = 1
"""Raise it when the same settings and request would be put to a model in another way."""

_AFFECT_A_REPLY = {
    *("api_base", "temperature", "max_tokens"),
    *("reasoning_effort", "structured_output", "params"),
}


def model_key(route: Route) -> str:
    """A digest of all about a model that can change its replies. A key cannot, so it may change."""
    unlabelled = route.settings.model_copy(update={"label": None})  # Placeholders hold the label.
    settings = redact_settings(unlabelled).model_dump(include=_AFFECT_A_REPLY)
    # Redaction errs towards hiding, and a header or query that it hides may choose the backend.
    query = parse_qsl((route.settings.api_base or "").partition("?")[2])
    public = _without_keys({"query": dict(query), "params": route.settings.params})
    model: object = route.model
    if folder := route.folder:
        files = [(path.name, path.stat()) for path in sorted(folder.glob("*")) if path.is_file()]
        model = [str(folder), [(name, stat.st_size, stat.st_mtime_ns) for name, stat in files]]
    return digest(json.dumps([route.provider, model, settings, public], sort_keys=True))


def _without_keys(value: object) -> object:
    if not isinstance(value, dict):
        return value
    return {str(k): _without_keys(v) for k, v in value.items() if not SECRET_NAME.search(str(k))}


def reply_key(model: str, request: Request) -> str:
    asked = request.model_dump(exclude_defaults=True)
    return digest(json.dumps([FORMAT, model, asked], sort_keys=True))


class ReplyCache:
    """Any number of processes may share it: an entry appears whole or not at all."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = (folder or cache_dir() / "replies").absolute()

    def get(self, key: str) -> Reply | None:
        """The stored reply, marked as cached and free. A damaged entry is a miss."""
        try:
            entry = json.loads(self._path(key).read_bytes())
            if (entry["format"], entry["key"]) != (FORMAT, key):
                return None
            return Reply.model_validate({**entry["reply"], "cached": True, "cost": 0.0})
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            return None

    def put(self, key: str, reply: Reply) -> None:
        """Stores a reply, or raises a `StorageError` and leaves nothing behind."""
        entry = json.dumps({"format": FORMAT, "key": key, "reply": reply.model_dump()})
        write_atomically(self._path(key), entry.encode(), durable=False)

    def _path(self, key: str) -> Path:
        return self.folder / f"{key[:2]}/{key[2:]}.json"
