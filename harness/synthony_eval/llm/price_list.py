"""What is known of listed models: prices by date from genai-prices, and the rest from LiteLLM.

LiteLLM's lists are read from its files, since its import takes seconds.
"""

import json
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache, lru_cache
from importlib.metadata import version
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


def list_price(
    provider: str, model: str, tier: str | None, tokens: int
) -> tuple[Price, str] | None:
    """Return the price at this minute for a prompt of so many tokens, and the list that gave it."""
    minute = datetime.now(UTC).replace(second=0, microsecond=0)
    # Long prompts cost more from some round number of tokens on, so rounding up loses nothing.
    return _list_price(provider, model, tier, -(-tokens // 1000) * 1000, minute)


@lru_cache(maxsize=256)
def _list_price(
    provider: str, model: str, tier: str | None, tokens: int, when: datetime
) -> tuple[Price, str] | None:
    sellers = [(provider, model)]
    if provider == "openrouter" and not model.endswith(":free"):
        # OpenRouter passes a maker's price on, and its own entry can lack a change of that price.
        sellers.append((model.partition("/")[0], model.partition("/")[2]))
    dated = filter(None, (_dated_price(*seller, tier, tokens, when) for seller in sellers))
    price = max(dated, key=lambda each: each.output, default=None)
    standard, tiered = (look_up(f"{provider}/{model}", each) for each in (None, tier))
    if not price:
        return (tiered.price, _source("litellm")) if tiered and tiered.price else None
    is_standard = price == _dated_price(provider, model, None, tokens, when)
    if (
        is_standard
        and standard
        and standard.price
        and standard.price.output
        and tiered
        and tiered.price
    ):
        # Only LiteLLM's list knows some providers' service tiers.
        share = tiered.price.output / standard.price.output
        price = Price(**{name: rate and rate * share for name, rate in price})
    return price, _source("genai-prices")


def _dated_price(
    provider: str, model: str, tier: str | None, tokens: int, when: datetime
) -> Price | None:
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

    if not (rate("input") and rate("output")):
        return None
    return Price(
        input=rate("input"),
        output=rate("output"),
        cached_input=rate("cache_read"),
        cache_write=rate("cache_write"),
    )


@cache
def _source(package: str) -> str:
    return f"{package} {version(package)}"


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


@cache
def _read(file: str) -> dict[str, Any]:
    spec = find_spec("litellm")
    if spec is None or spec.origin is None:
        return {}
    data: dict[str, Any] = json.loads(Path(spec.origin).with_name(file).read_bytes())
    return data
