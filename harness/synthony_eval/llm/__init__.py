"""A request in, a reply out: LiteLLM, retries, the cache, cost and secrets."""
