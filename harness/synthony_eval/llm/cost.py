"""Prices, estimates, and the cost limit that all of an experiment's models share."""

import asyncio
import json
import math

from synthony_eval.errors import BudgetError
from synthony_eval.llm import price_list
from synthony_eval.llm.chat import Request, Usage
from synthony_eval.llm.routes import Route
from synthony_eval.llm.settings import ModelSettings, Price

FREE = Price(input=0, output=0)
# Prompts here are dense with names and figures, so a token is shorter than the usual four bytes.
_BYTES_A_TOKEN = 3.5
# What providers add unseen: role markers, and their own words about tools and schemas.
_HIDDEN_TOKENS = 600
_ROUNDING = 1e-12
_CACHE_WRITE_SURCHARGE = 1.25
# Rough ranges of the tokens that a model spends on reasoning for one reply, by its effort.
_REASONING_TOKENS = {"none": (0, 0), "minimal": (0, 300), "low": (100, 1200), "medium": (300, 3000)}
_REASONING_TOKENS_AT_HIGH_EFFORT = (1000, 12000)


def price_of(settings: ModelSettings) -> Price | None:
    """Return the user's price, else zero for a local model, else today's list price, else None."""
    return _quote(Route(settings))[0]


def price_source(settings: ModelSettings) -> str | None:
    """Return where `price_of` finds the model's price, for a run file to record."""
    return _quote(Route(settings))[1]


def _quote(route: Route, tokens: int = 0, tier: object = None) -> tuple[Price | None, str | None]:
    """Return the price for a prompt of so many tokens, and its source."""
    if route.settings.price:
        return route.settings.price, "given"
    if route.is_self_hosted:
        return FREE, "self-hosted"
    # genai-prices matches names loosely, and would put a price on a model that the user serves.
    if route.is_own_server and not price_list.look_up(route.settings.name):
        return None, None
    tier = str(tier or route.settings.params.get("service_tier") or "")
    return price_list.list_price(route.provider, route.model, tier, tokens)


def cost_at(route: Route, usage: Usage | None, tier: object = None) -> float | None:
    """Return what a call to a model cost. The tier defaults to the one that the params name."""
    return cost_of(usage, _quote(route, usage.input_tokens if usage else 0, tier)[0])


def cost_of(usage: Usage | None, price: Price | None) -> float | None:
    """Return what a call cost in US dollars, or None if that is unknown."""
    if usage and usage.reported_cost is not None:
        return usage.reported_cost
    if price is None:
        return None
    if usage is None:
        return None if price.input or price.output else 0.0
    cached = min(usage.cached_input_tokens, usage.input_tokens)
    stored = min(usage.cache_write_tokens, usage.input_tokens - cached)
    write_price = price.cache_write
    return (
        (usage.input_tokens - cached - stored) * price.input
        + stored * (_CACHE_WRITE_SURCHARGE * price.input if write_price is None else write_price)
        + cached * (price.input if price.cached_input is None else price.cached_input)
        + usage.output_tokens * price.output
    ) / 1e6


def estimate_tokens(request: Request) -> int:
    """Return roughly how many input tokens a request has. No tokenizer is loaded."""
    return math.ceil(_size(request) / _BYTES_A_TOKEN)


def reasoning_tokens(settings: ModelSettings) -> tuple[int, int]:
    """Return a rough range for the tokens that a model spends on reasoning for one reply."""
    listed, effort = price_list.look_up(settings.name), settings.reasoning_effort
    reasons = listed.get("supports_reasoning")
    reasons_unasked = listed.get("thinking_on_by_default") if "claude" in settings.name else reasons
    if not effort and reasons_unasked and listed.get("default_reasoning_effort") != "none":
        effort = "medium"
    if not effort or (listed and not reasons) or Route(settings).is_embedded:
        return 0, 0
    low, high = _REASONING_TOKENS.get(effort, _REASONING_TOKENS_AT_HIGH_EFFORT)
    return min(low, settings.token_limit), min(high, settings.token_limit)


def worst_cost(request: Request, max_tokens: int, price: Price) -> float:
    """Return the most that a call can cost, given that no token is shorter than a byte."""
    input_price = max(price.input, price.cache_write or 0)
    return ((_size(request) + _HIDDEN_TOKENS) * input_price + max_tokens * price.output) / 1e6


def worst_cost_at(route: Route, request: Request, max_tokens: int) -> float | None:
    """Return a call's worst cost at the rate for a prompt of its length, if that is known."""
    price, _ = _quote(route, _size(request) + _HIDDEN_TOKENS)
    return worst_cost(request, max_tokens, price) if price else None


def _size(request: Request) -> int:
    tools = [tool.model_dump() for tool in request.tools]
    parts = [request.messages, tools, request.response_schema]
    return len(json.dumps(parts, ensure_ascii=False).encode(errors="replace"))


class Budget:
    """A cost limit in US dollars. A call starts only if its worst case fits beside all others'."""

    def __init__(self, limit: float | None, spent: float = 0) -> None:
        self.limit = limit
        self.spent = spent
        self.refused = 0.0
        """The largest worst case that did not fit."""
        self._in_flight: list[float] = []
        self._unsure = 0.0
        self._settled = asyncio.Event()

    async def reserve(self, worst: float) -> None:
        """Set a call's worst cost aside, waiting if calls in flight might leave room for it.

        `settle` must follow.

        Raises:
            BudgetError: The call cannot fit within the limit.
        """
        limit = math.inf if self.limit is None else self.limit
        while True:
            left = limit - self.spent - self._unsure + _ROUNDING
            if not worst or worst + sum(self._in_flight) <= left:
                self._in_flight.append(worst)
                return
            if worst > left:
                self.refused = max(self.refused, worst)
                raise self._exhausted(worst, limit)
            self._settled.clear()
            await self._settled.wait()

    def settle(self, worst: float, cost: float | None) -> None:
        """End a reservation. An unknown cost keeps its worst case counted against the limit."""
        self._in_flight.remove(worst)
        if cost is None:
            self._unsure += worst
        else:
            self.spent += cost
        self._settled.set()

    def _exhausted(self, worst: float, limit: float) -> BudgetError:
        unsure = f", calls with no known cost may add ${self._unsure:.4f}" if self._unsure else ""
        return BudgetError(
            f"Stopped at the cost limit of ${limit:g}: ${self.spent:.4f} is spent{unsure}, and "
            f"the next call could cost ${worst:.4f}. Raise --max-cost or lower max_tokens."
        )
