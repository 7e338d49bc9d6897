"""LiteLLM's lists of models and providers, read from its files, since its import takes seconds."""

import json
import re
from dataclasses import dataclass
from datetime import date
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from synthony_eval.llm.settings import Price

_MODELS = "model_prices_and_context_window_backup.json"
_PROVIDERS = "provider_endpoints_support_backup.json"
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class ListedModel:
    """A model's entry in the price list."""

    provider: str
    price: Price | None
    has_schemas: bool
    has_cache_breakpoints: bool
    """It caches a prefix of a prompt only up to a mark in OpenAI's format."""
    needs_responses_api: bool
    reasons: bool
    reasons_unasked: bool
    retires: date | None
    successor: str | None


@cache
def look_up(name: str, tier: str | None = None) -> ListedModel | None:
    """Return the entry for `provider/model`, or for a bare name such as `gpt-6-luna`.

    The price is that of the service tier, such as `flex`, if the list has one for it.
    """
    models = _read(_MODELS)
    provider, _, model = name.partition("/")
    entry = models.get(name)
    if entry is None and models.get(model, {}).get("litellm_provider", "").startswith(provider):
        entry = models[model]
    if entry is None:
        return None
    listed_under = entry.get("litellm_provider", "").partition("-")[0]
    reasons, retires = bool(entry.get("supports_reasoning")), entry.get("deprecation_date")
    unasked = entry.get("thinking_on_by_default") if "claude" in name else reasons
    return ListedModel(
        provider=listed_under,
        price=_price(entry, tier),
        has_schemas=bool(entry.get("supports_response_schema")),
        has_cache_breakpoints=listed_under in ("openai", "azure")
        and bool(entry.get("supports_prompt_cache_breakpoint")),
        needs_responses_api=entry.get("mode") == "responses",
        reasons=reasons,
        reasons_unasked=bool(unasked) and entry.get("default_reasoning_effort") != "none",
        retires=date.fromisoformat(retires) if _DATE.fullmatch(retires or "") else None,
        successor=entry.get("successor_model"),
    )


def retirement_notice(name: str) -> str | None:
    """Return a warning if the list says that a model is retired, or will be within 90 days."""
    listed = look_up(name)
    if not (listed and listed.retires) or (days := (listed.retires - date.today()).days) > 90:
        return None
    verb = "will be retired" if days > 0 else "was retired"
    successor = f" Its successor is {listed.successor}." if listed.successor else ""
    return f"LiteLLM's price list says that this model {verb} on {listed.retires}.{successor}"


@cache
def providers() -> frozenset[str]:
    """Return the names of the providers that serve chat models."""
    entries = _read(_PROVIDERS).get("providers", {})
    return frozenset(
        name for name, entry in entries.items() if entry["endpoints"].get("chat_completions")
    )


def _price(entry: dict[str, Any], tier: str | None) -> Price | None:
    def per_million(key: str) -> float | None:
        rate = entry.get(f"{key}_{tier}", entry.get(key))
        return None if rate is None else round(float(rate) * 1e6, 9)

    read, written = per_million("input_cost_per_token"), per_million("output_cost_per_token")
    # The list gives 0 for models whose price it does not know, too.
    if read is None or written is None or not (read or written):
        return None
    return Price(
        input=read,
        output=written,
        cached_input=per_million("cache_read_input_token_cost") or None,
        cache_write=per_million("cache_creation_input_token_cost") or None,
    )


def _read(file: str) -> dict[str, Any]:
    spec = find_spec("litellm")
    if spec is None or spec.origin is None:
        return {}
    data: dict[str, Any] = json.loads(Path(spec.origin).with_name(file).read_bytes())
    return data
