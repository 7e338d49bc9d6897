"""What is known of listed models: prices by date from genai-prices, and the rest from LiteLLM.

LiteLLM's lists are read from its files, since its import takes seconds.
"""

import json
import re
from collections.abc import Mapping
from datetime import UTC, date, datetime
from functools import cache, lru_cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from synthony_eval.llm.settings import Price

_version = cache(version)


def look_up(name: str) -> Mapping[str, Any]:
    """Return LiteLLM's entry for `provider/model` or a bare name. It is empty if there is none."""
    models = _read("model_prices_and_context_window_backup.json")
    provider, _, model = name.partition("/")
    is_bare = models.get(model, {}).get("litellm_provider", "").startswith(provider)
    return models.get(name) or (models[model] if is_bare and model in models else {})


def provider_of(name: str) -> str:
    """Return the provider under which a model is listed, or nothing."""
    return str(look_up(name).get("litellm_provider", "")).partition("-")[0]


@cache
def providers() -> frozenset[str]:
    """Return the names of the providers that serve chat models."""
    entries = _read("provider_endpoints_support_backup.json").get("providers", {})
    return frozenset(name for name in entries if entries[name]["endpoints"].get("chat_completions"))


def retirement_notice(name: str) -> str | None:
    """Return a warning if the list says that a model is retired, or will be within 90 days."""
    retires, successor = map(look_up(name).get, ("deprecation_date", "successor_model"))
    if not (retires and re.fullmatch(r"\d{4}-\d\d-\d\d", retires)):
        return None
    days = (date.fromisoformat(retires) - date.today()).days
    verb = "will be retired" if days > 0 else "was retired"
    notice = f"LiteLLM's price list says that this model {verb} on {retires}."
    return None if days > 90 else notice + (f" Its successor is {successor}." if successor else "")


def list_price(
    provider: str, model: str, tier: str, tokens: int
) -> tuple[Price | None, str | None]:
    """Return the price at this minute for a prompt of so many tokens, and the list that gave it.

    The price is that of the service tier, such as `flex`, if a list has one for it.
    """
    minute = datetime.now(UTC).replace(second=0, microsecond=0)
    # Long prompts cost more from some round number of tokens on, so rounding up loses nothing.
    tokens = -(-tokens // 1000) * 1000
    sellers = [(provider, model)]
    if provider == "openrouter" and not model.endswith(":free"):
        # OpenRouter passes a maker's price on, and its own entry can lack a change of that price.
        sellers.append((model.partition("/")[0], model.partition("/")[2]))
    dated = filter(None, (_dated_price(*seller, tier, tokens, minute) for seller in sellers))
    price = max(dated, key=lambda each: each.output, default=None)
    standard, tiered = (_litellm_price(f"{provider}/{model}", each) for each in ("", tier))
    if not price:
        return tiered, f"litellm {_version('litellm')}" if tiered else None
    is_standard = price == _dated_price(provider, model, "", tokens, minute)
    if is_standard and standard and standard.output and tiered:
        # Only LiteLLM's list knows some providers' service tiers.
        share = tiered.output / standard.output
        price = Price(**{name: rate and rate * share for name, rate in price})
    return price, f"genai-prices {_version('genai-prices')}"


@lru_cache(maxsize=256)
def _dated_price(provider: str, model: str, tier: str, tokens: int, when: datetime) -> Price | None:
    import genai_prices  # It takes a fifth of a second, and a free model needs no price.

    try:
        rates = genai_prices.calc_price(
            genai_prices.Usage(),
            model,
            provider_id=provider,
            genai_request_timestamp=when,
            price_context={"service_tier": tier} if tier else None,
        ).model_price
    except LookupError:
        return None

    def rate(name: str) -> Any:
        listed = getattr(rates, f"{name}_mtok")
        passed = [step.price for step in getattr(listed, "tiers", ()) if tokens > step.start]
        return passed[-1] if passed else getattr(listed, "base", listed)

    read, written, cached, stored = map(rate, ("input", "output", "cache_read", "cache_write"))
    if not (read and written):
        return None
    return Price(input=read, output=written, cached_input=cached, cache_write=stored)


@cache
def _litellm_price(name: str, tier: str) -> Price | None:
    entry = look_up(name)

    def rate(key: str) -> float | None:
        per_token = entry.get(f"{key}_{tier}", entry.get(key))
        return None if per_token is None else round(float(per_token) * 1e6, 9)

    read, written = rate("input_cost_per_token"), rate("output_cost_per_token")
    # The list gives 0 for models whose price it does not know, too.
    if read is None or written is None or not (read or written):
        return None
    cached, stored = rate("cache_read_input_token_cost"), rate("cache_creation_input_token_cost")
    return Price(
        input=read, output=written, cached_input=cached or None, cache_write=stored or None
    )


@cache
def _read(file: str) -> dict[str, Any]:
    spec = find_spec("litellm")
    if spec is None or spec.origin is None:
        return {}
    return dict(json.loads(Path(spec.origin).with_name(file).read_bytes()))
