"""LiteLLM's lists of models and providers, read from its files, since its import takes seconds."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from synthony_eval.llm.settings import Price

_MODELS = "model_prices_and_context_window_backup.json"
_PROVIDERS = "provider_endpoints_support_backup.json"


@dataclass(frozen=True)
class ListedModel:
    """A model's entry in the price list."""

    provider: str
    price: Price | None
    has_schemas: bool


@cache
def look_up(name: str) -> ListedModel | None:
    """Return the entry for `provider/model`, or for a bare name such as `gpt-4o`."""
    models = _read(_MODELS)
    provider, _, model = name.partition("/")
    entry = models.get(name)
    if entry is None and models.get(model, {}).get("litellm_provider", "").startswith(provider):
        entry = models[model]
    if entry is None:
        return None
    rates = [entry.get(f"{side}_cost_per_token") for side in ("input", "output")]
    price = None
    # The list gives 0 for models whose price it does not know, too.
    if None not in rates and any(rates):
        cached = entry.get("cache_read_input_token_cost")
        price = Price(
            input=_per_million(rates[0]),
            output=_per_million(rates[1]),
            cached_input=_per_million(cached) if cached else None,
        )
    listed_under = entry.get("litellm_provider", "").partition("-")[0]
    return ListedModel(listed_under, price, bool(entry.get("supports_response_schema")))


@cache
def providers() -> frozenset[str]:
    """Return the names of the providers that serve chat models."""
    entries = _read(_PROVIDERS).get("providers", {})
    return frozenset(
        name for name, entry in entries.items() if entry["endpoints"].get("chat_completions")
    )


def _per_million(rate: float) -> float:
    return round(rate * 1e6, 9)


def _read(file: str) -> dict[str, Any]:
    spec = find_spec("litellm")
    if spec is None or spec.origin is None:
        return {}
    data: dict[str, Any] = json.loads(Path(spec.origin).with_name(file).read_bytes())
    return data
