"""What a user's own server says about the model that it serves."""

import json
import re
from urllib.parse import quote

from synthony_eval.files.resources import digest
from synthony_eval.llm.routes import OLLAMA_ADDRESS, Route
from synthony_eval.llm.transport import Exchange, Transport, public_part

# The keys of a listed model that change while the model stays the same.
_VOLATILE = re.compile(r"created|permission|stat(e|us)|load|_at$")


def served_models(route: Route) -> str | None:
    """Return a digest of what the server lists for the model, or None if it cannot be asked.

    A server that does not list the name answers to any, so all that it lists counts.
    """
    path = "/api/tags" if route.provider == "ollama_chat" else "/models"
    answer = _get(route, public_part(route.settings.api_base or OLLAMA_ADDRESS) + path)
    if answer.status in (None, 401, 403):
        return None
    listed = answer.body.get("data") or answer.body.get("models")
    entries = (
        [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    )
    names = (route.model, f"{route.model}:latest")
    named = [entry for entry in entries if entry.get("id", entry.get("name")) in names]
    facts = (
        {k: v for k, v in each.items() if not _VOLATILE.search(k)} for each in named or entries
    )
    return digest(json.dumps([answer.status, sorted(map(json.dumps, facts))]))


def drops_tools(route: Route) -> bool | None:
    """Return whether this is a llama-server whose chat template ignores tools.

    Such a server answers as if there were none. None means that it cannot be asked yet.
    """
    api_base = route.settings.api_base
    if route.provider not in ("openai", "llamafile") or not (api_base and route.has_other_host):
        return False
    address = f"{public_part(api_base).removesuffix('/v1')}/props?model={quote(route.model)}"
    answer = _get(route, address)
    match answer.body.get("chat_template_caps"):
        case {"supports_tools": False} | {"supports_tool_calls": False}:
            return True
    return None if answer.status in (None, 503) else False  # A 503 says that it is still loading.


def _get(route: Route, address: str) -> Exchange:
    """Ask with the key and headers of the model's calls, which a gateway may need or route by."""
    headers = {"authorization": f"Bearer {route.key}"} if route.key else {}
    if isinstance(extra := route.settings.params.get("extra_headers"), dict):
        headers |= {str(name).lower(): str(value) for name, value in extra.items()}
    sendable = {name: text for name, text in headers.items() if (name + text).isascii()}
    return Transport(route.settings.api_base).get(address, sendable)
