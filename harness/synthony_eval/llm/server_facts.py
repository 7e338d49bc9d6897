"""What a user's own server says about the model that it serves."""

import json
import re
from urllib.parse import quote

from synthony_eval.files.resources import digest
from synthony_eval.llm.exchange import Exchange, value_at
from synthony_eval.llm.routes import OLLAMA_ADDRESS, Route

# The keys of a listed model that change while the model stays the same.
_VOLATILE = re.compile(r"created|permission|stat(e|us)|load|_at$")


def served_models(route: Route) -> str | None:
    """Return a digest of what the server lists for the model, or None if it cannot be asked.

    A server that does not list the name answers to any, so all that it lists counts.
    """
    path = "/api/tags" if route.provider == "ollama_chat" else "/models"
    answer = _get(route, (route.address or OLLAMA_ADDRESS) + path)
    if answer.status in (None, 401, 403):
        return None
    listed = value_at(answer.body, "data", "models")
    entries = [it for it in listed if isinstance(it, dict)] if isinstance(listed, list) else []
    names = (route.model, f"{route.model}:latest")
    named = [entry for entry in entries if entry.get("id", entry.get("name")) in names] or entries
    facts = ({k: v for k, v in entry.items() if not _VOLATILE.search(k)} for entry in named)
    return digest(json.dumps([answer.status, sorted(map(json.dumps, facts))]))


def drops_tools(route: Route) -> bool | None:
    """Return whether this is a llama-server whose chat template ignores tools.

    Such a server answers as if there were none. None means that it cannot be asked yet.
    """
    if route.provider not in ("openai", "llamafile") or not route.has_other_host:
        return False
    answer = _get(route, f"{route.address.removesuffix('/v1')}/props?model={quote(route.model)}")
    match answer.body.get("chat_template_caps"):
        case {"supports_tools": False} | {"supports_tool_calls": False}:
            return True
    return None if answer.status in (None, 503) else False  # A 503 says that it is still loading.


def _get(route: Route, address: str) -> Exchange:
    """Ask with the key and headers of the model's calls, which a gateway may need or route by."""
    # This imports httpx, which most commands can do without.
    from synthony_eval.llm.transport import Transport

    headers = {"authorization": f"Bearer {route.key}"} if route.key else {}
    if isinstance(extra := route.settings.params.get("extra_headers"), dict):
        headers |= {str(name).lower(): str(value) for name, value in extra.items()}
    sendable = {name: text for name, text in headers.items() if (name + text).isascii()}
    return Transport(route).get(address, sendable)
